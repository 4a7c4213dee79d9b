#include "scripts.h"

#include <string.h>

void check_raises(const char *file, int line, lua_State *L, const char *script, const char *words) {
  if (luaL_dostring(L, script) == LUA_OK) fail_at(file, line, "%s raises no error", script);
  if (!strstr(lua_tostring(L, -1), words)) fail_at(file, line, "'%s' lacks '%s'", lua_tostring(L, -1), words);
  lua_pop(L, 1);
}

lua_State *new_sandbox(unsigned permissions, ty_budget *budget) {
  lua_State *L = luaL_newstate();
  CHECK(L);
  luaL_requiref(L, LUA_GNAME, luaopen_base, false);
  CHECK_LUA(L, ty_lua_open(L, permissions, budget));
  lua_setglobal(L, "ty");
  lua_settop(L, 0);
  return L;
}

void set_tensor(lua_State *L, const char *name, const ty_tensor *tensor) {
  CHECK_LUA(L, ty_lua_push_tensor(L, tensor));
  lua_setglobal(L, name);
}

void set_place(lua_State *L, ty_location where) {
  lua_newtable(L);
  lua_pushstring(L, ty_device_name(where.device));
  lua_setfield(L, -2, "device");
  lua_pushboolean(L, where.pinned);
  lua_setfield(L, -2, "pinned");
  lua_setglobal(L, "place");
}
