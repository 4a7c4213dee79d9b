/* Reading and writing files. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_FILES_H
#define TYCHO_FILES_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

typedef struct {
  const char *name; /* NULL for the one tensor of a file that has no names */
  ty_tensor *tensor;
} ty_named_tensor;

typedef struct {
  const char *name;
  ty_scalar value; /* a string in .safetensors; other formats also give numbers and booleans */
} ty_metadata_entry;

/* What a file holds. Names are UTF-8. */
typedef struct {
  ty_named_tensor *tensors;
  int64_t count;
  ty_metadata_entry *metadata; /* NULL if there is none */
  int64_t metadata_count;
} ty_contents;

/* Reads a file of any format in docs/files.md, by its contents, or the weights in a model's folder. Only the tensors
 * named in `keys` are read, unless that is NULL. A quantised tensor is refused, and lists are left out of the metadata.
 * The caller frees the contents with ty_contents_free. */
ty_status ty_load(const char *path, const char *const *keys, int64_t key_count, ty_arena *arena,
                  ty_contents **contents);
/* Frees what ty_load gave, and the tensors still in it: to keep one, take it and leave NULL. Accepts NULL. */
void ty_contents_free(ty_contents *contents);
/* Writes the format that the extension names, but no sound, and only borrows the contents. On failure a file that was
 * there is as it was. Only .npz can be compressed, and only .safetensors takes metadata. */
ty_status ty_save(const char *path, const ty_contents *contents, bool compress);
/* Reads an IDX file, plain or gzipped, whatever its name. */
ty_status ty_load_idx(const char *path, ty_arena *arena, ty_tensor **result);

TY_END_PUBLIC

#endif
