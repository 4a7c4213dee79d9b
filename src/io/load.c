/* Loading any format: the file is opened and recognised, and its reader is run. */
#include "core/dispatch.h"
#include "io/archive.h"
#include "io/formats.h"
#include "io/input.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Keys ---- */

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

static ty_status gather_keys(ty_loader *loader, const ty_load_request *asked) {
  loader->names = json_object();
  loader->keys = asked->keys ? json_object() : NULL;
  if (!loader->names || (asked->keys && !loader->keys)) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; asked->keys && i < asked->key_count; i++)
    TY_TRY(ty_json_put(loader->keys, asked->keys[i], json_null()));
  return TY_OK;
}

/* ---- Loading ---- */

typedef struct {
  const ty_load_request *asked;
  ty_loader *loader;
} loading;

static ty_status check_request(const ty_format *format, const ty_load_request *asked) {
  if (asked->keys && !(format->flags & TY_HOLDS_NAMES))
    return TY_REFUSE("the format has no names, so 'keys' cannot pick from it");
  if (asked->rows && !(format->flags & TY_READS_ROWS)) return TY_REFUSE("the format's tensors can only be read whole");
  for (int i = 0; i < asked->options.count; i++) TY_TRY(ty_check_takes(format, false, asked->options.given[i].name));
  return TY_OK;
}

static ty_status check_first(ty_loader *loader, const ty_format *format, ty_source file) {
  loader->only_checks = true;
  TY_TRY(format->read(loader, &file));
  TY_TRY(check_keys_were_met(loader));
  loader->only_checks = false;
  json_object_clear(loader->names);
  return TY_OK;
}

static ty_status open_input(const char *path, const char *format_name, ty_input_file *input, const ty_format **format) {
  if (format_name) TY_TRY(ty_format_named(format_name, format));
  /* A pipe under the name of a file is a mistake, and waiting for its writer could take for ever. */
  TY_TRY(ty_open_input(path, !ty_format_by_extension(path), input));
  if (!format_name) TY_TRY(ty_format_of_contents(path, input->start, input->start_size, format));
  if (!((*format)->flags & TY_STREAMS)) TY_TRY(ty_make_seekable(input));
  if (format_name || (*format)->read != ty_read_npz || ty_first_member_ends_in(input->start, input->start_size, ".npy"))
    return TY_OK;
  return ty_format_of_archive(&input->source, format);
}

/* Among others, a tensor of strings or of complex numbers keeps its dtype. Alone, it would ignore the option. */
static ty_status settle_all(ty_loader *loader) {
  ty_contents *contents = &loader->contents->plain;
  for (int64_t i = 0; i < contents->count; i++) {
    ty_named_tensor *named = &contents->tensors[i];
    if (!named->tensor || loader->contents->weights[i].is_quantized) continue;
    TY_TRY(ty_settle(&loader->decoder, &named->tensor));
    ty_dtype dtype = named->tensor->dtype, asked = ty_dtype_or(loader->decoder.dtype, dtype);
    if (!named->name && dtype != asked)
      return TY_REFUSE("cannot convert its %s elements to %s", ty_dtype_name(dtype), ty_dtype_name(asked));
  }
  return TY_OK;
}

static ty_status read_input(ty_loader *loader, const ty_load_request *asked, ty_input_file *input) {
  const ty_format *format;
  TY_TRY(open_input(loader->path, asked->format, input, &format));
  TY_TRY(check_request(format, asked));
  TY_TRY(gather_keys(loader, asked));
  loader->decoder.keeps_integers = format->flags & TY_KEEPS_INTEGERS;
  if (format->flags & TY_CHECKS_FIRST) TY_TRY(check_first(loader, format, input->source));
  TY_TRY(format->read(loader, &input->source));
  TY_TRY(check_keys_were_met(loader));
  return settle_all(loader);
}

static ty_status load(ty_job *job) {
  const loading *self = job->call->arguments;
  ty_input_file input = {.descriptor = -1};
  ty_status status = read_input(self->loader, self->asked, &input);
  ty_close_input(&input);
  return status;
}

static ty_status load_as(const ty_load_request *asked, bool is_full, ty_full_contents **contents) {
  static const ty_op op = {"load", load, TY_NEEDS_VALUES | TY_UNMANAGED};
  if (asked->converts && asked->dtype == TY_STRING) return TY_REFUSE("the option 'dtype' cannot be string");
  ty_loader loader = {.path = asked->path,
                      .options = asked->options,
                      .is_full = is_full,
                      .skips_metadata = asked->skips_metadata,
                      .only_names = asked->only_names,
                      .rows = asked->rows,
                      .decoder = {asked->arena, asked->converts ? asked->dtype : TY_DEFAULT_DTYPE},
                      .contents = calloc(1, sizeof **contents)};
  if (!loader.contents) return TY_NO_HOST_MEMORY();
  char room[PATH_MAX];
  ty_status status = ty_find_weights(&loader.path, room);
  if (status == TY_OK)
    status = ty_dispatch(&(ty_call){&op, .arena = asked->arena, .arguments = &(loading){asked, &loader}}, NULL);
  ty_decoder_close(&loader.decoder);
  json_decref(loader.keys);
  json_decref(loader.names);
  if (status == TY_OK)
    *contents = loader.contents;
  else
    ty_contents_free(&loader.contents->plain);
  return ty_failing_in(NULL, loader.path, status);
}

ty_status ty_load_full(const ty_load_request *asked, ty_full_contents **contents) {
  return load_as(asked, true, contents);
}

ty_status ty_load(const char *path, const char *const *keys, int64_t key_count, ty_arena *arena,
                  ty_contents **contents) {
  ty_full_contents *full = NULL;
  TY_TRY(load_as(&(ty_load_request){path, keys, key_count, arena}, false, &full));
  *contents = (ty_contents *)full;
  return TY_OK;
}

ty_status ty_load_idx(const char *path, ty_arena *arena, ty_tensor **result) {
  ty_full_contents *contents = NULL;
  TY_TRY(load_as(&(ty_load_request){path, .arena = arena, .format = "idx"}, false, &contents));
  *result = contents->plain.tensors[0].tensor;
  contents->plain.tensors[0].tensor = NULL;
  ty_contents_free(&contents->plain);
  return TY_OK;
}
