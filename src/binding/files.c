/* Tensors in files. A file's names are flat: the keys of nested tables are joined by dots, and lists count from 0. */
#include "binding/binding.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_NESTING = 100, MOST_DIGITS = 18 };

static void release_contents(object *self) { ty_contents_free(self->pointer); }

const object_kind contents_kind = {"contents", "a file's contents", release_contents};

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

static void push_taken(call *c, ty_named_tensor *named) {
  *push_result(c) = named->tensor;
  named->tensor = NULL;
}

/* Only a number that saving would write the same way is a position. */
static void push_key(lua_State *L, const char *part, size_t length) {
  bool is_number = length > 0 && length <= MOST_DIGITS && strspn(part, "0123456789") == length;
  if (is_number && (part[0] != '0' || length == 1))
    lua_pushinteger(L, strtoll(part, NULL, 10) + 1);
  else
    lua_pushlstring(L, part, length);
}

static _Noreturn void refuse_nesting(call *c, const char *name, int length) {
  refuse(c, "%s: '%.*s' is both a tensor and the start of other names, so they cannot be nested", text_at(c, 1), length,
         name);
}

static void push_listed_table(lua_State *L, int list) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Into the table on top of the stack. Each table that it makes joins the list at `made`. */
static void put_nested(call *c, ty_named_tensor *named, int made) {
  lua_State *L = c->L;
  int root = lua_gettop(L);
  const char *part = named->name;
  lua_pushvalue(L, root);
  for (size_t length;; part += length + 1) {
    length = strcspn(part, ".");
    bool is_last = part[length] == '\0';
    push_key(L, part, length);
    lua_pushvalue(L, -1);
    int found = lua_rawget(L, root + 1);
    if (found != LUA_TNIL && (is_last || found != LUA_TTABLE))
      refuse_nesting(c, named->name, (int)(part + length - named->name));
    if (found == LUA_TNIL) {
      is_last ? push_taken(c, named) : push_listed_table(L, made);
      lua_copy(L, -1, -2);
      lua_pushvalue(L, -3);
      lua_insert(L, -2);
      lua_rawset(L, root + 1);
    }
    lua_copy(L, -1, root + 1);
    lua_settop(L, is_last ? root : root + 1);
    if (is_last) return;
  }
}

/* A layer with no tensors leaves a gap in its list, which would end `ipairs` and mislead `#`. But numbers that lie far
 * apart are not a list's. Returns how many empty tables it put in, which is at most `most`. */
static int64_t fill_gaps(lua_State *L, int table, int64_t most) {
  enum { GAPS_IN_ANY_LIST = 64, GAPS_PER_ENTRY = 8 };
  int64_t count = 0, last = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    count += lua_isinteger(L, -2);
    if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > last) last = lua_tointeger(L, -2);
  }
  if (last - count > most || last - count > GAPS_IN_ANY_LIST + GAPS_PER_ENTRY * count) return 0;
  for (int64_t position = 1; position < last; position++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, table, position) != LUA_TNIL) continue;
    lua_newtable(L);
    lua_rawseti(L, table, position);
  }
  return last - count;
}

static void push_nested(call *c, ty_contents *contents) {
  enum { GAPS_PER_TENSOR = 128 };
  lua_State *L = c->L;
  lua_newtable(L);
  int made = lua_gettop(L);
  push_listed_table(L, made);
  for (int64_t i = 0; i < contents->count; i++) put_nested(c, &contents->tensors[i], made);
  int64_t gaps_left = GAPS_PER_TENSOR * contents->count;
  for (lua_Integer i = 1; lua_rawgeti(L, made, i) != LUA_TNIL; i++, lua_pop(L, 1))
    gaps_left -= fill_gaps(L, lua_gettop(L), gaps_left);
  lua_pop(L, 1);
  lua_remove(L, made);
}

static void push_tensors(call *c, ty_contents *contents, bool nested) {
  if (contents->count == 1 && !contents->tensors[0].name) {
    push_taken(c, &contents->tensors[0]);
  } else if (nested) {
    push_nested(c, contents);
  } else {
    lua_newtable(c->L);
    for (int64_t i = 0; i < contents->count; i++) {
      push_taken(c, &contents->tensors[i]);
      lua_setfield(c->L, -2, contents->tensors[i].name);
    }
  }
}

static void push_metadata(lua_State *L, const ty_contents *contents) {
  lua_newtable(L);
  for (int64_t i = 0; i < contents->metadata_count; i++) {
    push_scalar(L, contents->metadata[i].value);
    lua_setfield(L, -2, contents->metadata[i].name);
  }
}

static ty_status load(call *c) {
  object *holder = push_object(c, &contents_kind);
  int64_t key_count = 0;
  const char **keys = keys_option(c, &key_count);
  bool nested = flag_option(c, "nested");
  ty_contents *contents;
  TRY(ty_load(text_at(c, 1), keys, key_count, arena_option(c, CPU), &contents));
  holder->pointer = contents;
  lua_settop(c->L, c->top + 1);
  push_tensors(c, contents, nested);
  if (contents->metadata) push_metadata(c->L, contents);
  release_object(holder);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

/* ---- Saving ---- */

typedef struct {
  call *c;
  int flat; /* the table of tensors by their whole names */
  int64_t count;
  int depth;
  const void *open_tables[DEEPEST_NESTING];
} flattening;

/* The name for the key at that index. `parent` is NULL for the outermost table. */
static const char *push_name(call *c, const char *parent, int key) {
  lua_State *L = c->L;
  const char *start = parent ? parent : "", *dot = parent ? "." : "";
  if (lua_isinteger(L, key) && lua_tointeger(L, key) >= 1)
    return lua_pushfstring(L, "%s%s%I", start, dot, lua_tointeger(L, key) - 1);
  if (lua_type(L, key) == LUA_TSTRING && strlen(lua_tostring(L, key)) == lua_rawlen(L, key))
    return lua_pushfstring(L, "%s%s%s", start, dot, lua_tostring(L, key));
  refuse(c, "a key must be a string without zero bytes or a position from 1, got %s%s%.200s%s",
         describe_value(L, key).text, parent ? " in '" : "", start, parent ? "'" : "");
}

/* The value and its name are on top of the stack. */
static void add_tensor(flattening *f, const char *name) {
  lua_State *L = f->c->L;
  const object *found = to_object(L, -2, &tensor_kind);
  if (!found) refuse(f->c, "expected a tensor or a table for '%.200s', got %s", name, describe_value(L, -2).text);
  if (!found->tensor) refuse(f->c, "the tensor '%.200s' has been freed", name);
  if (lua_getfield(L, f->flat, name) != LUA_TNIL) refuse(f->c, "two tensors would be named '%.200s'", name);
  lua_pushvalue(L, -3);
  lua_setfield(L, f->flat, name);
  f->count++;
}

/* Its fields are not its state, and the error would otherwise name one of them. */
static bool is_optimizer(lua_State *L, int table) {
  int top = lua_gettop(L);
  bool found = luaL_getmetafield(L, table, "__name") == LUA_TSTRING && !strcmp(lua_tostring(L, -1), "tycho.optimizer");
  lua_settop(L, top);
  return found;
}

static void flatten(flattening *f, int table, const char *parent) {
  lua_State *L = f->c->L;
  for (int level = 0; level < f->depth; level++)
    if (f->open_tables[level] == lua_topointer(L, table)) refuse(f->c, "the table '%.200s' contains itself", parent);
  if (f->depth == DEEPEST_NESTING) refuse(f->c, "tables are nested more than %d deep", DEEPEST_NESTING);
  f->open_tables[f->depth++] = lua_topointer(L, table);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (is_optimizer(L, table)) refuse(f->c, "an optimiser cannot be saved as it is: save optimizer:state()");
  int key = lua_gettop(L) + 1;
  for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
    const char *name = push_name(f->c, parent, key);
    if (lua_istable(L, key + 1))
      flatten(f, key + 1, name);
    else
      add_tensor(f, name);
  }
  f->depth--;
}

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

static void gather_tensors(call *c, int table, ty_contents *contents) {
  lua_State *L = c->L;
  lua_newtable(L);
  flattening f = {c, lua_gettop(L)};
  flatten(&f, table, NULL);
  contents->count = f.count;
  ty_named_tensor *named = contents->tensors = lua_newuserdatauv(L, (size_t)f.count * sizeof *named, 0);
  for (lua_pushnil(L); lua_next(L, f.flat); lua_pop(L, 1))
    *named++ = (ty_named_tensor){lua_tostring(L, -2), tensor_at(c, -1)};
}

static ty_status save(call *c) {
  enum { PATH = 1, VALUE };
  const char *path = text_at(c, PATH);
  ty_named_tensor alone = {NULL};
  ty_contents contents = {&alone, 1};
  if (option(c, "metadata") != ABSENT) gather_metadata(c, option(c, "metadata"), &contents);
  if (lua_istable(c->L, VALUE))
    gather_tensors(c, VALUE, &contents);
  else if (to_object(c->L, VALUE, &tensor_kind))
    alone.tensor = tensor_at(c, VALUE);
  else
    refuse_value(c, VALUE, "a tensor or a table of them");
  TRY(ty_save(path, &contents, flag_option(c, "compress")));
  lua_settop(c->L, c->top);
  return TY_OK;
}

const function_row file_functions[] = {
    {"load", load, "path", PLACE_OPTIONS " keys nested"},
    {"save", save, "path value", "metadata compress", .flags = OPTIONS_APART},
    {NULL},
};
