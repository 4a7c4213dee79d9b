/* What a reader calls: which tensors are wanted, and the contents that they are gathered in. */
#include "core/dispatch.h"
#include "io/formats.h"

#include <stdlib.h>
#include <string.h>

/* ---- Contents ---- */

void ty_contents_free(ty_contents *contents) {
  if (!contents) return;
  for (int64_t i = 0; i < contents->count; i++) {
    free((char *)contents->tensors[i].name);
    ty_free(&contents->tensors[i].tensor);
  }
  for (int64_t i = 0; i < contents->metadata_count; i++) free((char *)contents->metadata[i].name);
  free(contents->tensors);
  free(contents->metadata);
  ty_full_contents *full = (ty_full_contents *)contents;
  for (int64_t i = 0; i < full->list_count; i++) free((ty_scalar *)full->lists[i].values);
  free(full->lists);
  free(full->weights);
  free(full->encoded_metadata);
  free(full);
}

/* The name, and after its zero the text, in one block. */
static char *copy_of(const char *name, const char *text, size_t length) {
  size_t size = strlen(name) + 1;
  char *copy = calloc(size + length + 1, 1);
  if (copy) memcpy(mempcpy(copy, name, size), text, length);
  return copy;
}

static ty_status add_name(ty_loader *loader, const char *name, ty_weight weight) {
  ty_full_contents *contents = loader->contents;
  if (contents->plain.count == loader->capacity) {
    size_t capacity = (size_t)(2 * loader->capacity + 1);
    ty_named_tensor *tensors = realloc(contents->plain.tensors, capacity * sizeof *tensors);
    if (tensors) contents->plain.tensors = tensors;
    ty_weight *weights = realloc(contents->weights, capacity * sizeof *weights);
    if (weights) contents->weights = weights;
    if (!tensors || !weights) return TY_NO_HOST_MEMORY();
    loader->capacity = (int64_t)capacity;
  }
  contents->weights[contents->plain.count] = weight;
  ty_named_tensor *added = &contents->plain.tensors[contents->plain.count++];
  *added = (ty_named_tensor){name ? copy_of(name, "", 0) : NULL};
  return name && !added->name ? TY_NO_HOST_MEMORY() : TY_OK;
}

ty_status ty_narrow_to_rows(ty_row_range *rows, ty_shape *shape, int64_t *skipped) {
  if (shape->ndim == 0) return TY_BAD_FILE("it is a single number, and has no rows");
  rows->total = shape->sizes[0];
  *skipped = ty_min(rows->first, rows->total);
  shape->sizes[0] = ty_min(rows->count, rows->total - *skipped);
  return TY_OK;
}

static ty_status narrow_to_rows(ty_row_range *rows, ty_source *source, ty_encoding *encoding) {
  ty_shape *shape = &encoding->shape;
  int64_t unit = encoding->blocks.is_quantized ? TY_STRIP_ROWS : 1, skipped;
  if (rows->first % unit != 0) return TY_REFUSE("the rows must start on a strip");
  if (encoding->blocks.is_quantized) shape->sizes[0] = encoding->blocks.rows;
  TY_TRY(ty_narrow_to_rows(rows, shape, &skipped));
  source->position += skipped / unit * ty_size_between(shape, 1, shape->ndim) * encoding->element_bytes;
  encoding->blocks.rows = shape->sizes[0];
  shape->sizes[0] = ty_ceil_div(shape->sizes[0], unit);
  return TY_OK;
}

ty_status ty_loader_add(ty_loader *loader, const char *name, ty_source *source, const ty_encoding *encoding) {
  ty_contents *contents = &loader->contents->plain;
  ty_encoding wanted = *encoding;
  if (loader->only_checks) return TY_OK;
  if (loader->rows) TY_TRY(narrow_to_rows(loader->rows, source, &wanted));
  TY_TRY(add_name(loader, name, wanted.blocks));
  return ty_decode(&loader->decoder, source, &wanted, &contents->tensors[contents->count - 1].tensor);
}

ty_status ty_loader_new(ty_loader *loader, const char *name, const ty_shape *shape, ty_dtype dtype,
                        ty_tensor **tensor) {
  ty_contents *contents = &loader->contents->plain;
  TY_TRY(add_name(loader, name, (ty_weight){0}));
  ty_tensor **added = &contents->tensors[contents->count - 1].tensor;
  TY_TRY(ty_tensor_new(shape, dtype, ty_arena_to_fill(&loader->decoder, dtype), added));
  *tensor = *added;
  /* Pinned memory may have had an owner whose copy is still running. */
  return ty_storage_await((*added)->storage, NULL, true);
}

ty_status ty_loader_share(ty_loader *loader, const char *name, const ty_tensor *filled) {
  ty_contents *contents = &loader->contents->plain;
  TY_TRY(add_name(loader, name, (ty_weight){0}));
  return ty_new_handle(filled, &contents->tensors[contents->count - 1].tensor);
}

/* ---- Metadata ---- */

/* Makes room for one more entry in the array at `address`. */
static ty_status grow(void *address, size_t entry_size, int64_t count, int64_t *capacity) {
  void **entries = address;
  if (count < *capacity) return TY_OK;
  void *grown = realloc(*entries, (size_t)(2 * count + 1) * entry_size);
  if (!grown) return TY_NO_HOST_MEMORY();
  *entries = grown;
  *capacity = 2 * count + 1;
  return TY_OK;
}

ty_status ty_loader_start_metadata(ty_loader *loader) {
  ty_contents *contents = &loader->contents->plain;
  if (loader->only_checks || loader->skips_metadata) return TY_OK;
  return grow(&contents->metadata, sizeof *contents->metadata, contents->metadata_count, &loader->metadata_capacity);
}

ty_status ty_loader_add_list(ty_loader *loader, const char *name, const ty_scalar *values, int64_t count) {
  ty_full_contents *contents = loader->contents;
  if (loader->only_checks || loader->skips_metadata || !loader->is_full) return TY_OK;
  TY_TRY(ty_loader_start_metadata(loader));
  TY_TRY(grow(&contents->lists, sizeof *contents->lists, contents->list_count, &loader->list_capacity));
  size_t size = (size_t)count * sizeof *values + strlen(name) + 1;
  for (int64_t i = 0; i < count; i++) size += values[i].kind == TY_SCALAR_STRING ? values[i].length + 1 : 0;
  /* The values, the name and the texts are one block. */
  ty_scalar *copies = malloc(size);
  if (!copies) return TY_NO_HOST_MEMORY();
  char *text = (char *)(copies + count);
  contents->lists[contents->list_count++] = (ty_named_values){text, true, count, copies};
  text = stpcpy(text, name) + 1;
  for (int64_t i = 0; i < count; i++) {
    copies[i] = values[i];
    if (values[i].kind != TY_SCALAR_STRING) continue;
    copies[i].bytes = text;
    text = mempcpy(text, values[i].bytes, values[i].length);
    *text++ = 0;
  }
  return TY_OK;
}

ty_status ty_loader_add_metadata(ty_loader *loader, const char *name, ty_scalar value) {
  ty_contents *contents = &loader->contents->plain;
  if (loader->only_checks || loader->skips_metadata) return TY_OK;
  TY_TRY(ty_loader_start_metadata(loader));
  bool is_text = value.kind == TY_SCALAR_STRING;
  char *copy = copy_of(name, is_text ? value.bytes : "", is_text ? value.length : 0);
  if (!copy) return TY_NO_HOST_MEMORY();
  if (is_text) value.bytes = copy + strlen(name) + 1;
  contents->metadata[contents->metadata_count++] = (ty_metadata_entry){copy, value};
  return TY_OK;
}

/* What is neither text, a number nor a boolean is given as its JSON. */
static ty_status add_json(ty_loader *loader, const char *name, const json_t *value) {
  ty_scalar scalar = {TY_SCALAR_STRING, .bytes = json_string_value(value), .length = json_string_length(value)};
  char *dumped = NULL;
  if (json_is_integer(value)) scalar = (ty_scalar){TY_SCALAR_INTEGER, .integer = json_integer_value(value)};
  if (json_is_real(value)) scalar = (ty_scalar){TY_SCALAR_FLOAT, .real = json_real_value(value)};
  if (json_is_boolean(value)) scalar = (ty_scalar){TY_SCALAR_BOOLEAN, .integer = json_is_true(value)};
  if (scalar.kind == TY_SCALAR_STRING && !scalar.bytes) {
    scalar.bytes = dumped = ty_json_text(value);
    if (!dumped) return TY_NO_HOST_MEMORY();
    scalar.length = strlen(dumped);
  }
  ty_status status = ty_loader_add_metadata(loader, name, scalar);
  free(dumped);
  return status;
}

ty_status ty_loader_set_metadata(ty_loader *loader, json_t *object) {
  if (!object || json_is_null(object)) return TY_OK;
  if (!json_is_object(object)) return TY_BAD_FILE("the metadata is not a JSON object");
  if (loader->only_checks || loader->skips_metadata) return TY_OK;
  TY_TRY(ty_loader_start_metadata(loader));
  const char *name;
  json_t *value;
  json_object_foreach(object, name, value) TY_TRY(add_json(loader, name, value));
  return TY_OK;
}

/* ---- Names ---- */

ty_status ty_loader_wants(ty_loader *loader, const char *name, bool *wanted) {
  *wanted = !loader->keys || json_object_get(loader->keys, name);
  if (json_object_get(loader->names, name)) return TY_BAD_FILE("two tensors are named '%.200s'", name);
  if (loader->only_names && !loader->only_checks) TY_TRY(add_name(loader, name, (ty_weight){0}));
  return ty_json_put(loader->names, name, json_null());
}
