/* Loading any format: which tensors are wanted, and the contents that they are gathered in. */
#include "core/dispatch.h"
#include "io/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
  free(((ty_full_contents *)contents)->weights);
  free(((ty_full_contents *)contents)->encoded_metadata);
  free(contents);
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

static ty_status narrow_to_rows(ty_row_range *rows, ty_source *source, ty_encoding *encoding) {
  ty_shape *shape = &encoding->shape;
  int64_t unit = encoding->blocks.is_quantized ? TY_STRIP_ROWS : 1;
  if (shape->ndim == 0) return TY_BAD_FILE("it is a single number, and has no rows");
  if (rows->first % unit != 0) return TY_REFUSE("the rows must start on a strip");
  rows->total = encoding->blocks.is_quantized ? encoding->blocks.rows : shape->sizes[0];
  int64_t first = ty_min(rows->first, rows->total), count = ty_min(rows->count, rows->total - first);
  source->position += first / unit * ty_size_between(shape, 1, shape->ndim) * encoding->element_bytes;
  shape->sizes[0] = ty_ceil_div(count, unit);
  encoding->blocks.rows = count;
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

ty_status ty_loader_start_metadata(ty_loader *loader, size_t count) {
  loader->contents->plain.metadata = calloc(count + 1, sizeof(ty_metadata_entry));
  return loader->contents->plain.metadata ? TY_OK : TY_NO_HOST_MEMORY();
}

ty_status ty_loader_add_metadata(ty_loader *loader, const char *name, ty_scalar value) {
  ty_contents *contents = &loader->contents->plain;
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
  TY_TRY(ty_loader_start_metadata(loader, json_object_size(object)));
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

static ty_text some_names(json_t *names) {
  enum { SHOWN = 5 };
  ty_text list = {"none"};
  int count = 0, length = 0;
  for (void *at = json_object_iter(names); at && count < SHOWN; at = json_object_iter_next(names, at), count++)
    length += sprintf(list.text + length, "%s'%.60s'", count > 0 ? ", " : "", json_object_iter_key(at));
  if (json_object_size(names) > SHOWN) sprintf(list.text + length, " and %zu more", json_object_size(names) - SHOWN);
  return list;
}

static ty_status check_keys_were_met(const ty_loader *loader) {
  for (void *at = json_object_iter(loader->keys); at; at = json_object_iter_next(loader->keys, at))
    if (!json_object_get(loader->names, json_object_iter_key(at)))
      return TY_REFUSE("no tensor is named '%.200s'; the file has %s", json_object_iter_key(at),
                       some_names(loader->names).text);
  return TY_OK;
}

/* ---- Loading ---- */

typedef struct {
  const ty_format *format;
  const char *const *keys;
  int64_t key_count;
  ty_loader *loader;
} request;

static ty_status check_first(const request *asked, ty_source file) {
  ty_loader *loader = asked->loader;
  loader->names = json_object();
  loader->keys = asked->keys ? json_object() : NULL;
  if (!loader->names || (asked->keys && !loader->keys)) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; asked->keys && i < asked->key_count; i++)
    TY_TRY(ty_json_put(loader->keys, asked->keys[i], json_null()));
  loader->only_checks = true;
  TY_TRY(asked->format->read(loader, &file));
  TY_TRY(check_keys_were_met(loader));
  loader->only_checks = false;
  json_object_clear(loader->names);
  return TY_OK;
}

static ty_status load(ty_job *job) {
  const request *asked = job->call->arguments;
  const ty_format *format = asked->format;
  if (asked->keys && !format->has_names) return TY_REFUSE("the format has no names, so 'keys' cannot pick from it");
  if (asked->loader->rows && !format->seeks) return TY_REFUSE("the format's tensors can only be read whole");
  if (format->read == ty_read_idx) return ty_read_idx(asked->loader, NULL);
  ty_source file;
  TY_TRY(ty_open_source(asked->loader->path, &file));
  ty_status status = format->has_names ? check_first(asked, file) : TY_OK;
  if (status == TY_OK) status = format->read(asked->loader, &file);
  close(file.descriptor);
  return status;
}

static ty_status load_as(const ty_format *format, const ty_load_request *asked, bool is_full,
                         ty_full_contents **contents) {
  static const ty_op op = {"load", load, TY_NEEDS_VALUES | TY_UNMANAGED};
  ty_loader loader = {.path = asked->path,
                      .is_full = is_full,
                      .skips_metadata = asked->skips_metadata,
                      .only_names = asked->only_names,
                      .rows = asked->rows,
                      .decoder = {asked->arena},
                      .contents = calloc(1, sizeof **contents)};
  if (!loader.contents) return TY_NO_HOST_MEMORY();
  request arguments = {format, asked->keys, asked->key_count, &loader};
  ty_status status = ty_dispatch(&(ty_call){&op, .arena = asked->arena, .arguments = &arguments}, NULL);
  ty_decoder_close(&loader.decoder);
  json_decref(loader.keys);
  json_decref(loader.names);
  if (status == TY_OK)
    *contents = loader.contents;
  else
    ty_contents_free(&loader.contents->plain);
  return ty_failing_in(NULL, asked->path, status);
}

ty_status ty_load_full(const ty_load_request *asked, ty_full_contents **contents) {
  return load_as(ty_format_of(asked->path), asked, true, contents);
}

ty_status ty_load(const char *path, const char *const *keys, int64_t key_count, ty_arena *arena,
                  ty_contents **contents) {
  ty_full_contents *full = NULL;
  TY_TRY(load_as(ty_format_of(path), &(ty_load_request){path, keys, key_count, arena}, false, &full));
  *contents = (ty_contents *)full;
  return TY_OK;
}

ty_status ty_load_idx(const char *path, ty_arena *arena, ty_tensor **result) {
  ty_full_contents *contents = NULL;
  TY_TRY(load_as(ty_format_of(""), &(ty_load_request){path, .arena = arena}, false, &contents));
  *result = contents->plain.tensors[0].tensor;
  contents->plain.tensors[0].tensor = NULL;
  ty_contents_free(&contents->plain);
  return TY_OK;
}
