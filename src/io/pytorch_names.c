/* A checkpoint's nested containers become flat names, as Tycho's own do: keys are joined by dots, and lists count from
 * 0. A shared value gets a name for each way to it, so a few bytes could stand for any number of names. Therefore a
 * first walk only adds up what they would take. */
#include "io/pytorch.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_LEVELS = 100, LONGEST_NAME = 4095 };
/* About the bytes that each takes by the time a script has it. */
enum { TENSOR_COST = 512, NAME_COST = 64, ITEM_COST = sizeof(ty_scalar) };
enum { ALWAYS_ALLOWED = 32 << 20, ALLOWED_PER_BYTE = 64 };

typedef struct {
  ty_loader *loader;
  json_t *shard_names;
  ty_pickle *pickle;
  int64_t allowance;
  ty_torch_tensor *tensors; /* NULL in the first walk */
  int64_t count;
  int level, length;
  char name[LONGEST_NAME + 1];
} walk;

static ty_status spend(walk *w, int64_t bytes) {
  if (w->tensors || (w->allowance -= bytes) >= 0) return TY_OK;
  return TY_BAD_FILE("its shared values unfold to over %d MiB and %d times the size of its pickle, which is the limit",
                     ALWAYS_ALLOWED >> 20, ALLOWED_PER_BYTE);
}

static ty_status failing_here(const walk *w, ty_status status) {
  return w->level > 0 ? ty_failing_in("entry", w->name, status) : status;
}

/* ---- Plain values ---- */

static bool to_scalar(const ty_py *value, ty_scalar *scalar) {
  const char *dtype = ty_torch_dtype_name(value);
  switch (value->kind) {
  case TY_PY_BOOL: *scalar = (ty_scalar){TY_SCALAR_BOOLEAN, .integer = value->integer}; return true;
  case TY_PY_INT: *scalar = (ty_scalar){TY_SCALAR_INTEGER, .integer = value->integer}; return true;
  case TY_PY_FLOAT: *scalar = (ty_scalar){TY_SCALAR_FLOAT, .real = value->real}; return true;
  case TY_PY_STR:
  case TY_PY_BYTES:
    *scalar = (ty_scalar){TY_SCALAR_STRING, .bytes = value->text, .length = (size_t)value->count};
    return true;
  default: *scalar = (ty_scalar){TY_SCALAR_STRING, .bytes = dtype, .length = dtype ? strlen(dtype) : 0}; return dtype;
  }
}

/* Each value that is looked at passes here. */
static ty_status look_at(walk *w, ty_py *value) {
  TY_TRY(failing_here(w, ty_make_plain(w->pickle, value)));
  return spend(w, ITEM_COST + value->count);
}

static bool gives_values(const walk *w) {
  return w->tensors && !w->shard_names && !w->loader->only_checks && !w->loader->skips_metadata;
}

/* A list of nothing but plain values stays one list. */
static ty_status try_as_list(walk *w, const ty_py *list, bool *is_done) {
  ty_scalar scalar, *scalars = NULL;
  for (int64_t i = 0; i < list->count; i++) {
    TY_TRY(look_at(w, list->items[i]));
    if (!to_scalar(list->items[i], &scalar)) return TY_OK;
  }
  *is_done = true;
  if (!gives_values(w)) return TY_OK;
  TY_TRY(ty_pickle_allocate(w->pickle, list->count * (int64_t)sizeof scalar, &scalars));
  for (int64_t i = 0; i < list->count; i++) to_scalar(list->items[i], &scalars[i]);
  return ty_loader_add_list(w->loader, w->name, scalars, list->count);
}

/* ---- Names ---- */

static ty_status add_part(walk *w, const char *part, int64_t length) {
  if (w->length + 1 + length > LONGEST_NAME) return TY_BAD_FILE("a name has over %d bytes", LONGEST_NAME);
  if (memchr(part, 0, (size_t)length)) return TY_BAD_FILE("a key has a zero byte");
  if (w->level > 0) w->name[w->length++] = '.';
  memcpy(w->name + w->length, part, (size_t)length);
  w->name[w->length += (int)length] = 0;
  return TY_OK;
}

static ty_status add_key(walk *w, const ty_py *key) {
  enum { FLOAT_STYLE = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) };
  char text[32] = "";
  json_auto_t *real = key->kind == TY_PY_FLOAT ? json_real(key->real) : NULL; /* JSON ignores the locale. */
  ty_scalar scalar;
  if (to_scalar(key, &scalar) && scalar.kind == TY_SCALAR_STRING)
    return add_part(w, scalar.bytes, (int64_t)scalar.length);
  if (real) json_dumpb(real, text, sizeof text - 1, FLOAT_STYLE);
  if (key->kind == TY_PY_INT) snprintf(text, sizeof text, "%" PRId64, key->integer);
  if (key->kind == TY_PY_BOOL) snprintf(text, sizeof text, "%s", key->integer ? "True" : "False");
  if (key->kind == TY_PY_NONE) snprintf(text, sizeof text, "None");
  return *text ? add_part(w, text, (int64_t)strlen(text)) : TY_BAD_FILE("a key is neither a string nor a number");
}

/* ---- Walking ---- */

static ty_status add_tensor(walk *w, const ty_py *value) {
  char *name = NULL;
  bool is_wanted = w->shard_names ? json_object_get(w->shard_names, w->name) != NULL : !w->loader->keys;
  if (!w->tensors) {
    w->count++;
    return spend(w, TENSOR_COST);
  }
  TY_TRY(ty_check_utf8(w->name, (size_t)w->length, "name") == TY_OK ? TY_OK : failing_here(w, TY_FILE_ERROR));
  if (w->level > 0 && !w->shard_names) TY_TRY(ty_loader_wants(w->loader, w->name, &is_wanted));
  if (!is_wanted) return TY_OK;
  if (w->level > 0) TY_TRY(ty_pickle_allocate(w->pickle, w->length + 1, &name));
  w->tensors[w->count++] = (ty_torch_tensor){name ? memcpy(name, w->name, (size_t)w->length) : NULL, value};
  return TY_OK;
}

static ty_status visit(walk *w, ty_py *value);

static ty_status visit_items(walk *w, ty_py *container) {
  bool is_dict = container->kind == TY_PY_DICT;
  int length = w->length;
  if (container->is_open) return failing_here(w, TY_BAD_FILE("it contains itself"));
  if (w->level == MOST_LEVELS) return TY_BAD_FILE("it has more than %d levels of lists and dicts", MOST_LEVELS);
  container->is_open = true;
  for (int64_t i = 0; i < container->count; i++) {
    ty_py *key = is_dict ? container->items[i++] : &(ty_py){TY_PY_INT, .integer = i};
    TY_TRY(look_at(w, key));
    TY_TRY(failing_here(w, add_key(w, key)));
    w->level++;
    TY_TRY(visit(w, container->items[i]));
    w->level--;
    w->name[w->length = length] = 0;
  }
  container->is_open = false;
  return TY_OK;
}

static ty_status visit(walk *w, ty_py *value) {
  ty_scalar scalar;
  bool is_done = false;
  TY_TRY(spend(w, NAME_COST + w->length));
  if (ty_is_torch_tensor(value)) return add_tensor(w, value);
  TY_TRY(look_at(w, value));
  if (value->kind == TY_PY_ARRAY) return add_tensor(w, value);
  bool is_list = ty_py_is_sequence(value);
  if (is_list && w->level > 0) TY_TRY(try_as_list(w, value, &is_done));
  if (is_list || value->kind == TY_PY_DICT) return is_done ? TY_OK : visit_items(w, value);
  if (value->kind == TY_PY_NONE || to_scalar(value, &scalar)) {
    if (w->level == 0) return TY_BAD_FILE("it holds a single Python value, and no tensors");
    return value->kind != TY_PY_NONE && gives_values(w) ? ty_loader_add_metadata(w->loader, w->name, scalar) : TY_OK;
  }
  /* As in other formats, `keys` can pass over what does not load. */
  json_t *keys = w->loader->keys;
  return w->level > 0 && keys && !json_object_get(keys, w->name) ? TY_OK : failing_here(w, ty_refuse_object(value));
}

ty_status ty_list_torch_tensors(ty_loader *loader, json_t *shard_names, ty_pickle *pickle, int64_t size,
                                ty_torch_tensor **tensors, int64_t *count) {
  walk w = {loader, shard_names, pickle, ALWAYS_ALLOWED + ALLOWED_PER_BYTE * size};
  TY_TRY(visit(&w, pickle->root));
  TY_TRY(ty_pickle_allocate(pickle, w.count * (int64_t)sizeof **tensors, &w.tensors));
  w.count = 0;
  TY_TRY(visit(&w, pickle->root));
  *tensors = w.tensors;
  *count = w.count;
  return TY_OK;
}
