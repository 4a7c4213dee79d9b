/* Copying and comparing tables. A gradient does that to each table of its parameters, so these skip the trampoline. */
#include "binding/binding.h"

#include <string.h>

static int count_entries(lua_State *L, int table) {
  int count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
  return count;
}

/* The copy starts with room for all keys, as growing a table costs more than filling it. */
static int copy_table(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  int count = count_entries(L, 1);
  int entries = lua_rawlen(L, 1) <= (lua_Unsigned)count ? (int)lua_rawlen(L, 1) : 0;
  lua_createtable(L, entries, count - entries);
  for (lua_pushnil(L); lua_next(L, 1); lua_rawset(L, -4)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  return 1;
}

/* Lua looks for a finalizer only as the metatable is set, and a copy must not get the original's. */
static void set_metatable_without_finalizer(lua_State *L, int table, int metatable) {
  lua_pushliteral(L, "__gc");
  int key = lua_gettop(L);
  lua_pushvalue(L, key);
  bool has_finalizer = lua_rawget(L, metatable) != LUA_TNIL;
  if (has_finalizer) {
    lua_pushvalue(L, key);
    lua_pushnil(L);
    lua_rawset(L, metatable);
  }
  lua_pushvalue(L, metatable);
  lua_setmetatable(L, table);
  if (has_finalizer) lua_rawset(L, metatable);
}

static int with_metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  if (lua_istable(L, 2)) set_metatable_without_finalizer(L, 1, 2);
  lua_settop(L, 1);
  return 1;
}

static int clone_table(lua_State *L) {
  lua_settop(L, 1);
  copy_table(L);
  if (lua_getmetatable(L, 1)) set_metatable_without_finalizer(L, 2, 3);
  lua_settop(L, 2);
  return 1;
}

/* 1 is not 1.0, nor 0.0 the same as -0.0, but NaN is itself. */
static bool are_same_at(lua_State *L, int a, int b) {
  if (lua_type(L, a) != LUA_TNUMBER || lua_type(L, b) != LUA_TNUMBER) return lua_rawequal(L, a, b);
  if (lua_isinteger(L, a) || lua_isinteger(L, b))
    return lua_isinteger(L, a) == lua_isinteger(L, b) && lua_rawequal(L, a, b);
  uint64_t bits[2] = {0};
  memcpy(&bits[0], &(lua_Number){lua_tonumber(L, a)}, sizeof(lua_Number));
  memcpy(&bits[1], &(lua_Number){lua_tonumber(L, b)}, sizeof(lua_Number));
  return bits[0] == bits[1];
}

static int are_same(lua_State *L) {
  lua_settop(L, 2);
  lua_pushboolean(L, are_same_at(L, 1, 2));
  return 1;
}

enum { BEFORE = 1, AFTER, CHANGES, KEY };

/* Notes the keys of `table` that have another value in the other. Returns how many have one there at all. */
static int compare_entries(lua_State *L, int table) {
  int shared = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_settop(L, KEY)) {
    lua_pushvalue(L, KEY);
    shared += lua_rawget(L, BEFORE + AFTER - table) != LUA_TNIL;
    if (are_same_at(L, -1, -2)) continue;
    if (lua_isnil(L, CHANGES)) {
      lua_newtable(L);
      lua_replace(L, CHANGES);
    }
    lua_pushvalue(L, KEY);
    lua_pushboolean(L, true);
    lua_rawset(L, CHANGES);
  }
  return shared;
}

/* Gives the set of the keys whose values differ in two tables, or nil if there are none. */
static int find_changes(lua_State *L) {
  luaL_checktype(L, BEFORE, LUA_TTABLE);
  luaL_checktype(L, AFTER, LUA_TTABLE);
  lua_settop(L, AFTER);
  lua_pushnil(L);
  if (compare_entries(L, AFTER) != count_entries(L, BEFORE)) compare_entries(L, BEFORE);
  return 1;
}

static ty_status push_tools(call *c) {
  static const luaL_Reg tools[] = {{"copy", copy_table},   {"with_metatable", with_metatable}, {"clone", clone_table},
                                   {"are_same", are_same}, {"changes", find_changes},          {NULL, NULL}};
  lua_newtable(c->L);
  luaL_setfuncs(c->L, tools, 0);
  return TY_OK;
}

const function_row table_functions[] = {
    {"table_tools", push_tools, ""},
    {NULL},
};
