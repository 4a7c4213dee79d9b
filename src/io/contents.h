/* Loading and saving with what ty_contents has no room for: quantised matrices, lists and options. */
#pragma once

#include "io/options.h"
#include "ops/quantized/quantized.h"

typedef struct {
  ty_contents plain;  /* the tensor of a quantised matrix is its strips */
  ty_weight *weights; /* NULL, or what each tensor is; their own `tensor` is not used */
  /* NULL, or GGUF's metadata as the file has it, after the number of its keys in 8 bytes. */
  char *encoded_metadata;
  int64_t encoded_size;
  ty_named_values *lists; /* the metadata that has several values */
  int64_t list_count;
  bool has_dotted_metadata; /* its names stand for nested tables, as those of tensors do */
} ty_full_contents;

/* Some rows of a tensor, or as many of them as it has. Of a quantised matrix, they start on a strip. */
typedef struct {
  int64_t first, count;
  int64_t total; /* is set to the number that the tensor has */
} ty_row_range;

typedef struct {
  const char *path;
  const char *const *keys;
  int64_t key_count;
  ty_arena *arena;
  bool skips_metadata;
  bool only_names;    /* with no `keys` to read: the contents have every name, and no tensors */
  ty_row_range *rows; /* NULL for all */
  const char *format; /* NULL to go by the contents */
  bool converts;      /* to `dtype` */
  ty_dtype dtype;
  ty_options options;
} ty_load_request;

typedef struct {
  const char *path;
  const ty_full_contents *contents;
  const char *format; /* NULL to go by the extension */
  ty_options options;
} ty_save_request;

/* The caller gives `plain` to ty_contents_free, which frees the rest too. */
TY_FOR_BACKENDS ty_status ty_load_full(const ty_load_request *request, ty_full_contents **contents);
TY_FOR_BACKENDS ty_status ty_save_full(const ty_save_request *request);
TY_FOR_BACKENDS bool ty_saves_as_gguf(const char *path, const char *format);
