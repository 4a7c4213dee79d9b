/* The life of a userdata. Releasing one empties it, so a second release does nothing and any later use is an error. */
#include "binding/binding.h"

const object_kind *const all_kinds[] = {
    &tensor_kind,   &shape_kind,   &arena_kind,     &buffer_kind,  &generator_kind, &synced_kind,
    &stream_kind,   &event_kind,   &kernel_kind,    &guard_kind,   &profile_kind,   &watcher_kind,
    &contents_kind, &program_kind, &recording_kind, &journal_kind, &autocast_kind,  &dtype_block_kind,
    &json_kind,     &encoder_kind, &download_kind,  NULL};

/* Their addresses are keys in the registry. */
static const char state_key, latecomers_key;

void release_tensor(object *self) { ty_free(&self->tensor); }

const object_kind tensor_kind = {"tensor", "a tensor", release_tensor};

const object_kind *kind_of(lua_State *L, int index) {
  const object_kind *const *kind = all_kinds;
  while (*kind && !to_object(L, index, *kind)) kind++;
  return *kind;
}

void release_object(object *self) {
  if (self->released) return;
  self->released = true;
  self->state->collector.handles--;
  if (self->charged && self->state->budget) ty_budget_refund(self->state->budget, TY_CPU, HANDLE_BYTES);
  if (self->pointer) self->kind->release(self);
  self->pointer = NULL;
}

static int finalize(lua_State *L) {
  object *self = to_object(L, 1, lua_touserdata(L, lua_upvalueindex(1)));
  if (self) release_object(self);
  return 0;
}

void push_weak_table(lua_State *L) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  set_string_field(L, "__mode", "k");
  lua_setmetatable(L, -2);
}

/* Lua never finalizes what a finalizer makes while the state closes, so those objects are remembered. */
static void remember_latecomer(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &latecomers_key);
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

static int close_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
  module_state *state = lua_touserdata(L, -1);
  state->closed = true;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &latecomers_key);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) release_object(lua_touserdata(L, -2));
  give_budget(state, NULL);
  return 0;
}

module_state *open_state(lua_State *L) {
  push_weak_table(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &latecomers_key);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");

  module_state *state = lua_newuserdatauv(L, sizeof *state, 0);
  *state = (module_state){0};
  open_collector(&state->collector);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
  lua_insert(L, -2);
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
  return state;
}

void open_kind(lua_State *L, const object_kind *kind) {
  lua_newtable(L);
  lua_newtable(L);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  lua_pushfstring(L, "tycho.%s", kind->noun);
  lua_setfield(L, -2, "__name");
  if (kind->release) {
    lua_pushlightuserdata(L, (void *)kind);
    lua_pushcclosure(L, finalize, 1);
    lua_setfield(L, -2, "__gc");
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, kind);
}

object *push_unscoped_object(call *c, const object_kind *kind) {
  lua_State *L = c->L;
  module_state *state = c->state;
  if (state->closed) refuse(c, "the Lua state is closing");
  int running = lua_gc(L, LUA_GCISRUNNING); /* negative inside a finalizer */
  if (running > 0) collect_if_due(L, &state->collector);

  object *made = lua_newuserdatauv(L, sizeof *made, 0);
  *made = (object){kind, state};
  if (kind == &tensor_kind)
    lua_pushvalue(L, lua_upvalueindex(TENSOR_METATABLE_UPVALUE));
  else
    lua_rawgetp(L, LUA_REGISTRYINDEX, kind);
  lua_setmetatable(L, -2);
  state->collector.handles++;

  if (running < 0) remember_latecomer(L);
  if (state->budget) charge_handle(c, made);
  return made;
}

object *push_object(call *c, const object_kind *kind) {
  object *made = push_unscoped_object(c, kind);
  if (c->state->in_scope && kind == &tensor_kind) join_scope(c);
  return made;
}

/* ---- Bodies that several kinds share ---- */

ty_status free_self(call *c) {
  release_object(c->self);
  return TY_OK;
}

ty_status hold_the_same(call *c) {
  const object_kind *kind = kind_of(c->L, 1);
  const object *a = to_object(c->L, 1, kind), *b = to_object(c->L, 2, kind);
  lua_pushboolean(c->L, kind && a && b && a->pointer && a->pointer == b->pointer);
  return TY_OK;
}
