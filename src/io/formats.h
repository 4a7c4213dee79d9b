/* What each format has to do, and what loading and saving do for it. A format's errors leave out the path. */
#pragma once

#include "io/atomic_file.h"
#include "io/contents.h"
#include "io/json.h"

/* Puts "kind 'name': " before the message of a failure, or with a NULL kind the bare name. */
ty_status ty_failing_in(const char *kind, const char *name, ty_status status);

/* ---- Loading. A file of many tensors is gone through twice: first only to check it, so that a fault in its last
 * tensor costs no time or memory. ---- */

typedef struct {
  const char *path;
  bool only_checks;
  bool is_full, skips_metadata, only_names; /* as ty_load_full was asked */
  ty_row_range *rows;
  ty_decoder decoder;
  ty_full_contents *contents;
  int64_t capacity;
  json_t *keys, *names; /* sets: those asked for, or NULL for all, and those met so far */
} ty_loader;

/* To be asked once for each name in the file. */
ty_status ty_loader_wants(ty_loader *loader, const char *name, bool *wanted);
/* Reads the elements that come next in the source. */
ty_status ty_loader_add(ty_loader *loader, const char *name, ty_source *source, const ty_encoding *encoding);
/* `object` may be NULL or null. */
ty_status ty_loader_set_metadata(ty_loader *loader, json_t *object);
/* Or room is made for that many entries, which are then added one by one. */
ty_status ty_loader_start_metadata(ty_loader *loader, size_t count);
ty_status ty_loader_add_metadata(ty_loader *loader, const char *name, ty_scalar value);

ty_status ty_read_gguf(ty_loader *loader, ty_source *file);
ty_status ty_read_idx(ty_loader *loader, ty_source *unopened);
ty_status ty_read_npy(ty_loader *loader, ty_source *file);
ty_status ty_read_npz(ty_loader *loader, ty_source *file);
ty_status ty_read_safetensors(ty_loader *loader, ty_source *file);
ty_status ty_read_shards(ty_loader *loader, ty_source *index);

/* ---- Saving. The tensors come sorted, under distinct names of valid UTF-8, in a list that a format may reorder. ----
 */

ty_status ty_write_npy(ty_atomic_file *file, ty_contents *contents, bool compress);
ty_status ty_write_npz(ty_atomic_file *file, ty_contents *contents, bool compress);
ty_status ty_write_safetensors(ty_atomic_file *file, ty_contents *contents, bool compress);
/* This one gets them as they were given. */
ty_status ty_write_gguf(ty_atomic_file *file, const ty_full_contents *contents);

/* Orders ty_named_tensors by name, for qsort. */
int ty_compare_names(const void *a, const void *b);

/* ---- All formats ---- */

typedef struct {
  const char *extension;
  ty_status (*read)(ty_loader *loader, ty_source *file);
  ty_status (*write)(ty_atomic_file *file, ty_contents *contents, bool compress);
  bool has_names, has_metadata, compresses, seeks;
} ty_format;

/* IDX, which has no extension, if no other fits. */
const ty_format *ty_format_of(const char *path);
bool ty_has_extension(const char *path, const char *extension);

/* ---- What .npz needs of .npy ---- */

typedef struct {
  ty_encoding encoding;
  int64_t size, elements_size;
  char bytes[512];
} ty_npy_header;

ty_status ty_make_npy_header(const ty_tensor *tensor, ty_npy_header *header);
ty_status ty_read_npy_as(ty_loader *loader, const char *name, ty_source *source);

/* ---- What an index of shards needs of .safetensors ---- */

/* Reads exactly the tensors in the set `names`, and no metadata. */
ty_status ty_read_shard(ty_loader *loader, ty_source *file, json_t *names);
