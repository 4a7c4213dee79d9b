/* The Lua half of Tycho, for hosts. It is part of this library, and runs with standard libraries of its own, so it
 * needs nothing of a state and gives a script nothing that the host left out. */
#include "binding/binding.h"

#include <lualib.h>
#include <string.h>

/* ---- The files: a path and a text for each, then an empty path. The Makefile lists them. ---- */

#define EMBED(folder, path) ".asciz \"" path "\"\n.incbin \"" folder path "\"\n.byte 0\n"
__asm__(".pushsection .rodata\nlua_files:\n" LUA_FILES ".byte 0\n.popsection");
extern const char lua_files[] __attribute__((visibility("hidden")));

static void push_module_name(lua_State *L, const char *path) {
  luaL_gsub(L, luaL_gsub(L, luaL_gsub(L, path + strlen("lua/"), "/init.lua", ""), ".lua", ""), "/", ".");
  lua_replace(L, -3);
  lua_pop(L, 1);
}

static void push_texts_by_name(lua_State *L) {
  lua_newtable(L);
  for (const char *path = lua_files, *text; *path; path = text + strlen(text) + 1) {
    text = path + strlen(path) + 1;
    push_module_name(L, path);
    lua_pushstring(L, text);
    lua_rawset(L, -3);
  }
}

ty_status push_sources(call *c) {
  push_texts_by_name(c->L);
  return TY_OK;
}

/* ---- The environment ---- */

/* luaopen_base fills whichever table the registry has for the globals. */
static void push_base_library(lua_State *L) {
  lua_pushglobaltable(L);
  lua_newtable(L);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_pushcfunction(L, luaopen_base);
  int outcome = lua_pcall(L, 0, 1, 0);
  lua_insert(L, -2);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  if (outcome != LUA_OK) lua_error(L);
}

/* Opening these two again would reset the strings' metatable and the default files. */
static bool push_if_shared(lua_State *L, int loaded, const luaL_Reg *library) {
  if (library->func != luaopen_string && library->func != luaopen_io) return false;
  if (lua_getfield(L, loaded, library->name) == LUA_TTABLE) return true;
  lua_pop(L, 1);
  return false;
}

static void push_environment(lua_State *L, int loaded) {
  static const luaL_Reg libraries[] = {
      {"coroutine", luaopen_coroutine}, {"debug", luaopen_debug}, {"io", luaopen_io},
      {"math", luaopen_math},           {"os", luaopen_os},       {"string", luaopen_string},
      {"table", luaopen_table},         {"utf8", luaopen_utf8},   {NULL}};
  push_base_library(L);
  for (const luaL_Reg *library = libraries; library->name; library++) {
    if (!push_if_shared(L, loaded, library)) {
      lua_pushcfunction(L, library->func);
      lua_call(L, 0, 1);
    }
    lua_setfield(L, -2, library->name);
  }
}

/* ---- Opening ---- */

static int open_lua_half(lua_State *L, unsigned permissions) {
  int core = lua_gettop(L), loaded = core + 1, sources = core + 2;
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  push_texts_by_name(L);
  lua_getfield(L, sources, "tycho.embedded");
  if (luaL_loadbuffer(L, lua_tostring(L, -1), lua_rawlen(L, -1), "=tycho.embedded") != LUA_OK) return lua_error(L);
  push_environment(L, loaded);
  lua_setupvalue(L, -2, 1);
  lua_call(L, 0, 1);
  lua_pushvalue(L, core);
  lua_pushvalue(L, sources);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushglobaltable(L);
  lua_pushboolean(L, (permissions & TY_LUA_FILES) != 0);
  lua_call(L, 5, 1);
  return 1;
}

typedef struct {
  unsigned permissions;
  ty_budget *budget;
} terms;

static int open_on_terms(lua_State *L) {
  const terms *given = lua_touserdata(L, 1);
  if (!ty_lua_open_core(L, given->permissions, given->budget))
    return luaL_error(L, "Tycho is already open in this state");
  return open_lua_half(L, given->permissions);
}

int ty_lua_open(lua_State *L, unsigned permissions, ty_budget *budget) {
  terms given = {permissions, budget};
  lua_pushcfunction(L, open_on_terms);
  lua_pushlightuserdata(L, &given);
  return lua_pcall(L, 1, 1, 0);
}

int luaopen_tycho(lua_State *L) { return ty_lua_open(L, TY_LUA_EVERYTHING, NULL) == LUA_OK ? 1 : lua_error(L); }
