/* Tensors on the stack of a C host. */
#include "binding/binding.h"

/* Its address is the registry's key for the function that makes a host's tensor an object. */
static const char receive_key;

static ty_status receive(call *c) {
  if (!c->state->arriving) must(c, TY_BAD_ARGUMENT); /* for the reason that ty_share gave */
  return ty_share(c->state->arriving, result_of(c));
}

void open_host_functions(lua_State *L, module_state *state) {
  function *self = new_functions(L, 1);
  prepare_function(self, &(function_row){"ty_lua_push_tensor", receive, "", NULL, &tensor_kind}, state, NULL);
  lua_pushlightuserdata(L, self);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tensor_kind);
  lua_pushcclosure(L, trampoline, TENSOR_METATABLE_UPVALUE);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &receive_key);
}

static int refuse_closed(lua_State *L) { return luaL_error(L, "ty_lua_push_tensor: Tycho is not open in this state"); }

/* The tensor may be a script's, which a finalizer could free while the object is made. Hence the handle in between. */
int ty_lua_push_tensor(lua_State *L, const ty_tensor *tensor) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &receive_key) != LUA_TFUNCTION) {
    lua_pop(L, 1);
    lua_pushcfunction(L, refuse_closed);
    return lua_pcall(L, 0, 1, 0);
  }
  lua_getupvalue(L, -1, FUNCTION_UPVALUE);
  module_state *state = ((const function *)lua_touserdata(L, -1))->state;
  lua_pop(L, 1);

  ty_tensor *held = NULL;
  const ty_tensor *outer = state->arriving;
  state->arriving = ty_share(tensor, &held) == TY_OK ? held : NULL;
  int outcome = lua_pcall(L, 0, 1, 0);
  state->arriving = outer;
  ty_free(&held);
  return outcome;
}

/* A host must not get a tensor during a recording, as replays would not repeat the host's work. */
static bool is_being_recorded(lua_State *L, const object *tensor) {
  return tensor->state->recording && !is_in_finalizer(L);
}

ty_tensor *ty_lua_to_tensor(lua_State *L, int index) {
  const object *found = to_object(L, index, &tensor_kind);
  if (!found || !found->tensor || ty_tensor_is_revoked(found->tensor)) return NULL;
  return is_on_a_tape(L, index) || is_being_recorded(L, found) ? NULL : found->tensor;
}

ty_tensor *ty_lua_check_tensor(lua_State *L, int argument) {
  const object *found = to_object(L, argument, &tensor_kind);
  luaL_argexpected(L, found, argument, "tensor");
  luaL_argcheck(L, !is_on_a_tape(L, argument), argument,
                "the tensor depends on the parameters, and this function has no derivative: use detach(), "
                "or ty.custom_vjp");
  luaL_argcheck(L, !is_being_recorded(L, found), argument, "a function that is written in C cannot be compiled");
  ty_tensor *tensor = ty_lua_to_tensor(L, argument);
  luaL_argcheck(L, tensor, argument,
                found->tensor ? "the tensor's memory has been revoked" : "the tensor has been freed");
  return tensor;
}
