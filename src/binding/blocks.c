/* Settings that hold until a block ends, such as those of ty.cuda.use and ty.autocast. Each coroutine has a stack of
 * them for each kind, and a call looks at the top one. So nothing has to happen when a coroutine yields, dies or is
 * dropped. */
#include "binding/binding.h"

/* The registry's key for a weak table from coroutines to their stacks. The kind's own address is its metatable's. */
static const void *key_of(const object_kind *kind) { return &kind->release; }

/* Drops closed objects from the stack on top of Lua's, until one is open. */
static void *topmost_open(lua_State *L, const object_kind *kind) {
  for (lua_Integer depth = (lua_Integer)lua_rawlen(L, -1); depth > 0; depth--) {
    lua_rawgeti(L, -1, depth);
    const object *entry = to_object(L, -1, kind);
    lua_pop(L, 1);
    if (entry && entry->pointer) return entry->pointer;
    lua_pushnil(L);
    lua_rawseti(L, -2, depth);
  }
  return NULL;
}

void *innermost_block(lua_State *L, const object_kind *kind) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, key_of(kind));
  lua_pushthread(L);
  void *found = lua_rawget(L, -2) == LUA_TTABLE ? topmost_open(L, kind) : NULL;
  lua_pop(L, 2);
  return found;
}

static void push_own_stack(lua_State *L, const object_kind *kind) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key_of(kind)) != LUA_TTABLE) {
    push_weak_table(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key_of(kind));
  }
  lua_pushthread(L);
  if (lua_rawget(L, -2) == LUA_TTABLE) return;
  lua_newtable(L);
  lua_pushthread(L);
  lua_pushvalue(L, -2);
  lua_rawset(L, -5);
}

void begin_block(call *c) {
  lua_State *L = c->L;
  push_own_stack(L, c->made->kind);
  topmost_open(L, c->made->kind);
  lua_pushvalue(L, c->top + 1);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}
