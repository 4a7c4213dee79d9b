/* What a compiled function's arguments are like, apart from what the engine checks of each tensor. This is done for
 * every call, and a model's tables may hold hundreds of tensors. */
#include "binding/binding.h"

#include <string.h>

enum { MOST_LEVELS = 100, FIRST_ROOM = 2048 };

typedef struct {
  call *c;
  int objects, seen, spill; /* on the stack: a list, its inverse, and where the key goes once it is long */
  lua_Integer object_count;
  char *key;
  size_t length, room;
} describer;

static void write_bytes(describer *d, char tag, const void *bytes, size_t size) {
  if (d->length + size >= d->room) {
    check_room(d->c, 2.0 * (double)(d->length + size));
    d->room = 2 * (d->length + size);
    d->key = memcpy(lua_newuserdatauv(d->c->L, d->room, 0), d->key, d->length);
    lua_replace(d->c->L, d->spill);
  }
  d->key[d->length] = tag;
  memcpy(d->key + d->length + 1, bytes, size);
  d->length += 1 + size;
}

static void write_tag(describer *d, char tag) { write_bytes(d, tag, "", 0); }
static void write_integer(describer *d, char tag, lua_Integer value) { write_bytes(d, tag, &value, sizeof value); }

/* Lists the object, or else writes where in the list it is. */
static bool is_new(describer *d, int index) {
  lua_State *L = d->c->L;
  lua_pushvalue(L, index);
  bool is_known = lua_rawget(L, d->seen) != LUA_TNIL;
  if (is_known) write_integer(d, '=', lua_tointeger(L, -1));
  lua_pop(L, 1);
  if (is_known) return false;
  lua_pushvalue(L, index);
  lua_rawseti(L, d->objects, ++d->object_count);
  lua_pushvalue(L, index);
  lua_pushinteger(L, d->object_count);
  lua_rawset(L, d->seen);
  return true;
}

static void write_identity(describer *d, int index) {
  if (is_new(d, index)) write_integer(d, '@', (lua_Integer)(uintptr_t)lua_topointer(d->c->L, index));
}

static void describe(describer *d, int index, int level);

/* A module's mode is in its metatable. */
static void describe_metatable(describer *d, int level) {
  lua_State *L = d->c->L;
  write_identity(d, lua_gettop(L));
  lua_pushliteral(L, "__module");
  if (lua_rawget(L, -2) == LUA_TTABLE) {
    lua_pushliteral(L, "training");
    lua_rawget(L, -2);
    describe(d, lua_gettop(L), level);
  }
}

static void describe_table(describer *d, int table, int level) {
  lua_State *L = d->c->L;
  int top = lua_gettop(L);
  if (level == MOST_LEVELS) refuse(d->c, "the arguments have more than %d levels of tables", MOST_LEVELS);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  write_tag(d, '{');
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_istable(L, top + 1) || lua_isuserdata(L, top + 1))
      write_integer(d, '@', (lua_Integer)(uintptr_t)lua_topointer(L, top + 1));
    describe(d, top + 1, level + 1);
    describe(d, top + 2, level + 1);
  }
  write_tag(d, '}');
  if (lua_getmetatable(L, table)) describe_metatable(d, level);
  lua_settop(L, top);
}

static void describe(describer *d, int index, int level) {
  lua_State *L = d->c->L;
  size_t length;
  switch (lua_type(L, index)) {
  case LUA_TNIL: write_tag(d, '-'); break;
  case LUA_TBOOLEAN: write_tag(d, lua_toboolean(L, index) ? 'y' : 'n'); break;
  case LUA_TNUMBER:
    if (lua_isinteger(L, index))
      write_integer(d, 'i', lua_tointeger(L, index));
    else
      write_bytes(d, 'f', &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
    break;
  case LUA_TSTRING: {
    const char *text = lua_tolstring(L, index, &length);
    write_integer(d, '#', (lua_Integer)length);
    write_bytes(d, 's', text, length);
    break;
  }
  case LUA_TTABLE:
    if (is_new(d, index)) describe_table(d, index, level);
    break;
  default:
    if (!to_object(L, index, &tensor_kind))
      write_identity(d, index);
    else if (is_new(d, index))
      write_tag(d, 't');
  }
}

/* Gives a string that is the same for arguments that are alike, and a list of the tensors, tables and other objects in
 * them, each once. Tables count by their contents, and functions, metatables and userdata by their addresses. */
static ty_status signature(call *c) {
  lua_State *L = c->L;
  char first_room[FIRST_ROOM];
  describer d = {c, c->top + 2, c->top + 3, c->top + 1, 0, first_room, 0, sizeof first_room};
  lua_pushnil(L);
  lua_createtable(L, c->count, 0);
  lua_createtable(L, 0, c->count);
  for (int index = 1; index <= c->count; index++) describe(&d, index, 0);
  lua_pushlstring(L, d.key, d.length);
  lua_replace(L, d.spill);
  lua_pop(L, 1);
  return TY_OK;
}

const function_row signature_functions[] = {
    {"signature", signature, "arguments?...", .flags = ANY_TABLES},
    {NULL},
};
