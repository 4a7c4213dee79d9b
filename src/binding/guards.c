/* ty.cuda.use. Each coroutine has a stack of guards, and the trampoline selects the top one for the length of a call,
 * so nothing has to happen when a coroutine yields, dies or is dropped. */
#include "binding/binding.h"

#include <stdlib.h>

struct guard {
  ty_cuda_selection selection;
};

/* Its address is the registry's key for a weak table from coroutines to their stacks. */
static const char stacks_key;

static void release_guard(object *self) {
  self->state->open_guards--;
  ty_stream_release(self->guard->selection.stream);
  free(self->guard);
}

const object_kind guard_kind = {"guard", "a guard", release_guard};

ty_cuda_selection *selection_of(guard *self) { return &self->selection; }

/* Drops closed guards from the stack on top of Lua's, until one is open. */
static guard *topmost_open(lua_State *L) {
  for (lua_Integer depth = (lua_Integer)lua_rawlen(L, -1); depth > 0; depth--) {
    lua_rawgeti(L, -1, depth);
    const object *entry = to_object(L, -1, &guard_kind);
    lua_pop(L, 1);
    if (entry && entry->guard) return entry->guard;
    lua_pushnil(L);
    lua_rawseti(L, -2, depth);
  }
  return NULL;
}

guard *current_guard(call *c) {
  lua_State *L = c->L;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &stacks_key);
  lua_pushthread(L);
  guard *found = lua_rawget(L, -2) == LUA_TTABLE ? topmost_open(L) : NULL;
  lua_pop(L, 2);
  return found;
}

static void push_own_stack(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &stacks_key) != LUA_TTABLE) {
    push_weak_table(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &stacks_key);
  }
  lua_pushthread(L);
  if (lua_rawget(L, -2) == LUA_TTABLE) return;
  lua_newtable(L);
  lua_pushthread(L);
  lua_pushvalue(L, -2);
  lua_rawset(L, -5);
}

static ty_cuda_selection selection_asked_for(call *c) {
  if (lua_type(c->L, 1) == LUA_TNUMBER) return (ty_cuda_selection){gpu_at(c, 1), ty_cuda_selected().stream};
  if (!to_object(c->L, 1, &stream_kind)) refuse_value(c, 1, "a GPU's number or a stream");
  ty_stream *stream = object_at(c, 1, &stream_kind);
  return (ty_cuda_selection){ty_stream_device(stream), stream};
}

static ty_status use(call *c) {
  lua_State *L = c->L;
  push_own_stack(L);
  topmost_open(L);
  lua_pushvalue(L, c->top + 1);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);

  ty_cuda_selection before = ty_cuda_selected(), selection = selection_asked_for(c);
  TRY(ty_cuda_select(selection)); /* only to learn whether that GPU exists */
  TRY(ty_cuda_select(before));
  c->made->guard = malloc(sizeof(guard));
  if (!c->made->guard) refuse(c, "out of memory");
  c->made->guard->selection = selection;
  ty_stream_retain(selection.stream);
  c->state->open_guards++;
  return TY_OK;
}

static ty_status to_text(call *c) {
  if (c->self->guard)
    lua_pushfstring(c->L, "guard of cuda:%d", c->self->guard->selection.device);
  else
    lua_pushliteral(c->L, "guard (closed)");
  return TY_OK;
}

const function_row guard_functions[] = {
    {"use", use, "device_or_stream", NULL, &guard_kind},
    {NULL},
};

const function_row guard_methods[] = {
    {"__close", free_self, "guard", .flags = ANY_TABLES | UNTAPED},
    {"__tostring", to_text, "guard"},
    {NULL},
};
