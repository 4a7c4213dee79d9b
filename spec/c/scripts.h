/* What the tests that are Lua hosts share. */
#pragma once

#include "harness.h"
#include "tycho_lua.h"

#include <lauxlib.h>
#include <lualib.h>

#define CHECK_LUA(L, outcome) ((outcome) == LUA_OK ? (void)0 : FAIL("%s", lua_tostring(L, -1)))
#define CHECK_RUNS(L, script) CHECK_LUA(L, luaL_dostring(L, script))
/* `words` must be in the message. */
#define CHECK_RAISES(L, script, words) check_raises(__FILE__, __LINE__, L, script, words)

void check_raises(const char *file, int line, lua_State *L, const char *script, const char *words);
/* A state with the base library alone, and Tycho as the global `ty`. */
lua_State *new_sandbox(unsigned permissions, ty_budget *budget);
void set_tensor(lua_State *L, const char *name, const ty_tensor *tensor);
/* Sets the global `place` to the options that put a tensor there. */
void set_place(lua_State *L, ty_location where);
