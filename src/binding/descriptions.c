/* What objects and tables of figures print, where the engine has nothing to ask. */
#include "binding/binding.h"

/* Its address is the registry's key for a weak table from objects to their descriptions. */
static const char descriptions_key;

static void push_descriptions(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &descriptions_key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  push_weak_table(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &descriptions_key);
}

void describe_made(call *c) {
  push_descriptions(c->L);
  lua_pushvalue(c->L, c->top + 1);
  lua_pushvalue(c->L, -3);
  lua_rawset(c->L, -3);
  lua_pop(c->L, 2);
}

ty_status push_description(call *c) {
  if (!c->self->pointer) return push_freed_text(c);
  push_descriptions(c->L);
  lua_pushvalue(c->L, 1);
  lua_rawget(c->L, -2);
  lua_remove(c->L, -2);
  return TY_OK;
}

ty_status push_freed_text(call *c) {
  lua_pushfstring(c->L, "%s (freed)", c->self->kind->noun);
  return TY_OK;
}

void push_record_metatable(lua_State *L) { luaL_newmetatable(L, "tycho.record"); }

void push_record(lua_State *L, int field_count) {
  lua_createtable(L, 0, field_count);
  push_record_metatable(L);
  lua_setmetatable(L, -2);
}
