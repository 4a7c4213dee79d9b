/* Tensors in files. A file's names are flat: lua/tycho/trees goes between those and nested tables. */
#include "binding/quantized.h"
#include "io/contents.h"

#include <string.h>

#define NAMES "tycho.trees.names"
#define GGUF "tycho.gguf"

static void release_contents(object *self) { ty_contents_free(self->pointer); }

const object_kind contents_kind = {"contents", "a file's contents", release_contents};

/* ---- The options that only some formats take. Their rows, in io/formats.c, say which. ---- */

#define LOAD_OPTIONS "encoding delimiter decimal header skip strings missing"
#define SAVE_OPTIONS "columns compress quality sample_rate bits"

/* The list is copied, so that its strings live on, whatever a finalizer does to the caller's table. */
static ty_named_values values_at(call *c, const char *name, int index) {
  lua_State *L = c->L;
  bool is_list = lua_istable(L, index);
  int64_t count = is_list ? list_length(c, index) : 1, entries = 0;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  ty_scalar *values = lua_newuserdatauv(L, (size_t)count * sizeof *values, 0);
  if (!is_list) {
    *values = scalar_at(c, index);
    return (ty_named_values){name, false, 1, values};
  }
  lua_createtable(L, (int)count, 0);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) entries++;
  for (int64_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    if (!to_scalar(L, -1, &values[i])) refuse_value(c, index, "a list of strings or numbers");
    lua_rawseti(L, -2, i + 1);
  }
  if (entries != count) refuse_value(c, index, "a list");
  return (ty_named_values){name, true, count, values};
}

/* Allocates, so call it before any other reader. */
static ty_options format_options(call *c, const char *names) {
  lua_State *L = c->L;
  ty_named_values *given = lua_newuserdatauv(L, (size_t)(c->options_end - c->options_start) * sizeof *given, 0);
  ty_options options = {given};
  for (size_t length; *(names += strspn(names, " ")); names += length) {
    length = strcspn(names, " ");
    int index = option(c, lua_pushlstring(L, names, length));
    lua_pop(L, 1);
    if (index != ABSENT) given[options.count++] = values_at(c, lua_tostring(L, index - 1), index);
  }
  return options;
}

static const char *format_option(call *c) {
  return option(c, "format") == ABSENT ? NULL : text_at(c, option(c, "format"));
}

/* ---- Loading ---- */

/* Allocates, so call it before any other reader. */
static const char **keys_option(call *c, int64_t *count) {
  int list = option(c, "keys");
  if (list == ABSENT) return NULL;
  *count = list_length(c, list);
  const char **keys = lua_newuserdatauv(c->L, (size_t)(*count + 1) * sizeof *keys, 0);
  int64_t entries = 0;
  for (lua_pushnil(c->L); lua_next(c->L, list); lua_pop(c->L, 1)) entries++;
  if (entries != *count) refuse_value(c, list, "a list of names");
  for (int64_t i = 0; i < *count; i++, lua_pop(c->L, 1)) {
    lua_rawgeti(c->L, list, i + 1);
    keys[i] = text_at(c, -1);
  }
  return keys;
}

/* Takes it from the contents. */
static void push_stored(call *c, ty_full_contents *full, int64_t index) {
  const ty_weight *weight = &full->weights[index];
  *push_result(c) = full->plain.tensors[index].tensor;
  full->plain.tensors[index].tensor = NULL;
  if (weight->is_quantized) wrap_strips(c->L, weight->format, weight->rows);
}

static void push_tensors(call *c, ty_full_contents *full, bool nested) {
  ty_contents *contents = &full->plain;
  if (contents->count == 1 && !contents->tensors[0].name) {
    push_stored(c, full, 0);
    return;
  }
  lua_newtable(c->L);
  for (int64_t i = 0; i < contents->count; i++) {
    push_stored(c, full, i);
    lua_setfield(c->L, -2, contents->tensors[i].name);
  }
  if (nested) convert_in_lua(c, NAMES, "nested", text_at(c, 1));
}

static void push_metadata(lua_State *L, const ty_full_contents *full) {
  lua_newtable(L);
  for (int64_t i = 0; i < full->plain.metadata_count; i++) {
    push_scalar(L, full->plain.metadata[i].value);
    lua_setfield(L, -2, full->plain.metadata[i].name);
  }
  for (int64_t i = 0; i < full->list_count; i++) {
    lua_newtable(L);
    for (int64_t position = 1; position <= full->lists[i].count; position++) {
      push_scalar(L, full->lists[i].values[position - 1]);
      lua_rawseti(L, -2, position);
    }
    lua_setfield(L, -2, full->lists[i].name);
  }
}

static ty_status load(call *c) {
  object *holder = push_object(c, &contents_kind);
  ty_load_request request = {.options = format_options(c, LOAD_OPTIONS)};
  request.keys = keys_option(c, &request.key_count);
  bool nested = flag_option(c, "nested");
  request.path = text_at(c, 1);
  request.arena = arena_option(c, CPU);
  request.skips_metadata = option(c, "metadata") != ABSENT && !flag_option(c, "metadata");
  request.format = format_option(c);
  request.dtype = dtype_option(c, TY_DEFAULT_DTYPE);
  request.converts = request.dtype != TY_DEFAULT_DTYPE;
  ty_full_contents *contents;
  TRY(ty_load_full(&request, &contents));
  holder->pointer = contents;
  lua_settop(c->L, c->top + 1);
  push_tensors(c, contents, nested);
  if (contents->plain.metadata) push_metadata(c->L, contents);
  if (contents->plain.metadata && contents->has_dotted_metadata && nested)
    convert_in_lua(c, NAMES, "nested", text_at(c, 1));
  if (contents->encoded_metadata) {
    lua_pushlstring(c->L, contents->encoded_metadata, (size_t)contents->encoded_size);
    convert_in_lua(c, GGUF, "decode", text_at(c, 1));
  }
  release_object(holder);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

/* Gives a list of them, and reads none of the tensors. */
ty_status push_tensor_names(call *c) {
  need_permission(c, TY_LUA_FILES);
  object *holder = push_object(c, &contents_kind);
  ty_load_request request = {text_at(c, 1), &(const char *){NULL}, 0, arena_option(c, CPU), true, true};
  ty_full_contents *contents;
  TRY(ty_load_full(&request, &contents));
  holder->pointer = contents;
  lua_newtable(c->L);
  for (int64_t i = 0; i < contents->plain.count; i++) {
    lua_pushstring(c->L, contents->plain.tensors[i].name);
    lua_rawseti(c->L, -2, i + 1);
  }
  release_object(holder);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

/* Gives some rows of one tensor, on the CPU, and the number that it has. */
ty_status push_stored_rows(call *c) {
  enum { PATH = 1, KEY, SKIPPED, COUNT };
  need_permission(c, TY_LUA_FILES);
  object *holder = push_object(c, &contents_kind);
  const char *key = text_at(c, KEY);
  ty_row_range rows = {count_at(c, SKIPPED), count_at(c, COUNT)};
  ty_full_contents *contents;
  TRY(ty_load_full(&(ty_load_request){text_at(c, PATH), &key, 1, arena_option(c, CPU), true, .rows = &rows},
                   &contents));
  holder->pointer = contents;
  push_stored(c, contents, 0);
  lua_pushinteger(c->L, rows.total);
  release_object(holder);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

/* ---- Saving ---- */

/* Each of these leaves on the stack what keeps the names alive, whatever a finalizer does to the caller's tables. */

static void gather_metadata(call *c, int given, ty_contents *contents) {
  lua_State *L = c->L;
  if (!lua_istable(L, given)) refuse_value(c, given, "a table of strings by name");
  lua_newtable(L);
  int copy = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, given); contents->metadata_count++) {
    if (lua_type(L, -2) != LUA_TSTRING || strlen(lua_tostring(L, -2)) != lua_rawlen(L, -2))
      refuse(c, "a key of the metadata must be a string without zero bytes, got %s", describe_value(L, -2).text);
    if (lua_type(L, -1) != LUA_TSTRING)
      refuse(c, "expected a string for the metadata '%.200s', got %s", lua_tostring(L, -2), describe_value(L, -1).text);
    lua_setfield(L, copy, lua_tostring(L, -2));
  }
  ty_metadata_entry *entry = contents->metadata =
      lua_newuserdatauv(L, (size_t)contents->metadata_count * sizeof *entry, 0);
  for (lua_pushnil(L); lua_next(L, copy); lua_pop(L, 1))
    *entry++ = (ty_metadata_entry){lua_tostring(L, -2), scalar_at(c, -1)};
}

static void encode_metadata(call *c, int given, ty_full_contents *contents) {
  size_t size;
  lua_pushvalue(c->L, given);
  convert_in_lua(c, GGUF, "encode", NULL);
  contents->encoded_metadata = (char *)bytes_at(c, -1, &size);
  contents->encoded_size = (int64_t)size;
}

static void gather_tensors(call *c, int table, ty_full_contents *full) {
  lua_State *L = c->L;
  ty_contents *contents = &full->plain;
  lua_pushvalue(L, table);
  convert_in_lua(c, NAMES, "for_file", NULL);
  int flat = lua_gettop(L);
  luaL_checktype(L, flat, LUA_TTABLE);
  contents->count = 0;
  for (lua_pushnil(L); lua_next(L, flat); lua_pop(L, 1)) contents->count++;
  ty_named_tensor *named = contents->tensors = lua_newuserdatauv(L, (size_t)contents->count * sizeof *named, 0);
  full->weights = lua_newuserdatauv(L, (size_t)contents->count * sizeof *full->weights, 0);
  lua_pushnil(L);
  for (int64_t i = 0; i < contents->count && lua_next(L, flat); i++, lua_pop(L, 1)) {
    full->weights[i] = weight_at(c, -1);
    named[i] = (ty_named_tensor){text_at(c, -2), (ty_tensor *)full->weights[i].tensor};
  }
}

static ty_status save(call *c) {
  enum { PATH = 1, VALUE };
  const char *path = text_at(c, PATH);
  ty_named_tensor alone = {NULL};
  ty_full_contents contents = {{&alone, 1}};
  ty_save_request request = {path, &contents, format_option(c), format_options(c, SAVE_OPTIONS)};
  int metadata = option(c, "metadata");
  if (metadata != ABSENT && ty_saves_as_gguf(path, request.format))
    encode_metadata(c, metadata, &contents);
  else if (metadata != ABSENT)
    gather_metadata(c, metadata, &contents.plain);
  if (is_quantized_at(c->L, VALUE)) refuse(c, "a quantised matrix goes in .gguf, in a table that names it");
  if (lua_istable(c->L, VALUE))
    gather_tensors(c, VALUE, &contents);
  else if (to_object(c->L, VALUE, &tensor_kind))
    alone.tensor = tensor_at(c, VALUE);
  else
    refuse_value(c, VALUE, "a tensor or a table of them");
  TRY(ty_save_full(&request));
  lua_settop(c->L, c->top);
  return TY_OK;
}

const function_row file_functions[] = {
    {"load", load, "path", PLACE_OPTIONS " format dtype keys nested metadata " LOAD_OPTIONS},
    {"save", save, "path value", "format metadata " SAVE_OPTIONS, .flags = OPTIONS_APART},
    {NULL},
};
