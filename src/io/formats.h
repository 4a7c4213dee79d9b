/* What each format has to do, and what loading and saving do for it. A format's errors leave out the path. */
#pragma once

#include "io/atomic_file.h"
#include "io/contents.h"
#include "io/json.h"

/* Puts "kind 'name': " before the message of a failure, or with a NULL kind the bare name. */
ty_status ty_failing_in(const char *kind, const char *name, ty_status status);

/* ---- Loading ---- */

typedef struct {
  const char *path;
  ty_options options;
  bool only_checks;                         /* see TY_CHECKS_FIRST */
  bool is_full, skips_metadata, only_names; /* as ty_load_full was asked */
  ty_row_range *rows;
  ty_decoder decoder;
  ty_full_contents *contents;
  int64_t capacity, metadata_capacity, list_capacity;
  json_t *keys, *names; /* sets: those asked for, or NULL for all, and those met so far */
} ty_loader;

/* To be asked once for each name in the file. */
ty_status ty_loader_wants(ty_loader *loader, const char *name, bool *wanted);
/* Reads the elements that come next in the source. A file's only tensor has NULL for its name. */
ty_status ty_loader_add(ty_loader *loader, const char *name, ty_source *source, const ty_encoding *encoding);
/* Or gives a contiguous tensor on the CPU, which the reader fills and does not free. Once the reader has returned, it
 * gets the dtype and the place that were asked for. */
ty_status ty_loader_new(ty_loader *loader, const char *name, const ty_shape *shape, ty_dtype dtype, ty_tensor **tensor);
/* Or takes a new handle on such a tensor, or on a view of what ty_decode gave. */
ty_status ty_loader_share(ty_loader *loader, const char *name, const ty_tensor *filled);
/* Cuts the shape down to those rows, and says how many it passed over. */
ty_status ty_narrow_to_rows(ty_row_range *rows, ty_shape *shape, int64_t *skipped);

/* These copy what they are given. `object` may be NULL or null. */
ty_status ty_loader_set_metadata(ty_loader *loader, json_t *object);
ty_status ty_loader_add_metadata(ty_loader *loader, const char *name, ty_scalar value);
ty_status ty_loader_add_list(ty_loader *loader, const char *name, const ty_scalar *values, int64_t count);
/* Says that the file has metadata, even if that turns out to be empty. */
ty_status ty_loader_start_metadata(ty_loader *loader);

/* ---- A format ---- */

/* Whether a file that starts with these bytes has the format. They are its first 4096, or all that it has. */
typedef bool ty_recogniser(const uint8_t *start, int64_t size);
typedef ty_status ty_reader(ty_loader *loader, ty_source *file);
/* Named tensors come sorted, under distinct names of valid UTF-8, in a list that the writer may reorder. */
typedef ty_status ty_writer(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request);

enum {
  TY_HOLDS_ONE = 1, /* tensor, with no name */
  TY_HOLDS_NAMES = 2,
  TY_HOLDS_QUANTIZED = 4,
  /* The reader is called twice, first only to check, so that a fault in the last tensor costs no time or memory. */
  TY_CHECKS_FIRST = 8,
  /* A float `dtype` is not for its integers and bools, which are ids, counts and masks. */
  TY_KEEPS_INTEGERS = 16,
  TY_HOLDS_MODELS = TY_HOLDS_NAMES | TY_CHECKS_FIRST | TY_KEEPS_INTEGERS,
  TY_READS_ROWS = 32, /* see ty_row_range */
  TY_STREAMS = 64,    /* the reader takes a source that `is_stream` */
  TY_IS_TEXT = 128    /* with no signature, so it gets no file that ty_recognise knows */
};

typedef struct {
  const char *name;
  const char *extensions;    /* a list of words, as are the options */
  ty_recogniser *recognises; /* NULL if another row reads its files */
  ty_reader *read;
  ty_writer *write; /* or NULL */
  int flags;
  const char *load_options, *save_options;
} ty_format;

ty_recogniser ty_is_csv, ty_is_gguf, ty_is_idx, ty_is_npy, ty_is_pytorch, ty_is_safetensors, ty_is_zip;
ty_reader ty_read_gguf, ty_read_idx, ty_read_npy, ty_read_npz, ty_read_pytorch, ty_read_safetensors, ty_read_shards;
ty_reader ty_read_csv, ty_read_tsv;
ty_writer ty_write_csv, ty_write_tsv;
ty_writer ty_write_gguf, ty_write_npy, ty_write_npz, ty_write_safetensors;

/* Orders ty_named_tensors by name, for qsort. */
int ty_compare_names(const void *a, const void *b);

/* ---- All formats ---- */

bool ty_has_extension(const char *path, const char *extension);
/* NULL if none has it. */
const ty_format *ty_format_by_extension(const char *path);
/* An extension without its dot also names a format. */
ty_status ty_format_named(const char *name, const ty_format **found);
ty_status ty_format_of_contents(const char *path, const uint8_t *start, int64_t size, const ty_format **found);
/* For a zip archive whose first member does not say what it is. */
ty_status ty_format_of_archive(const ty_source *file, const ty_format **found);
/* `name` may be NULL. */
ty_status ty_format_to_save(const char *path, const char *name, const ty_format **found);
ty_status ty_check_takes(const ty_format *format, bool is_saving, const char *option);

/* If the path is a folder's, makes it that of the model's weights in it. `room` has PATH_MAX bytes. */
ty_status ty_find_weights(const char **path, char *room);

/* ---- What .npz needs of .npy ---- */

typedef struct {
  ty_encoding encoding;
  int64_t size, elements_size;
  char bytes[512];
} ty_npy_header;

ty_status ty_make_npy_header(const ty_tensor *tensor, ty_npy_header *header);
ty_status ty_read_npy_as(ty_loader *loader, const char *name, ty_source *source);

/* ---- What an index needs of its shards ---- */

/* These read exactly the tensors in the set `names`, and no metadata. */
ty_status ty_read_pytorch_shard(ty_loader *loader, ty_source *file, json_t *names);
ty_status ty_read_safetensors_shard(ty_loader *loader, ty_source *file, json_t *names);
ty_status ty_shard_lacks(const char *name);
