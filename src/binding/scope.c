/* Releasing tensors at a known point. A scope is a weak set, so what is dropped inside one is still collected.
 * No yield crosses the call of its function, so scopes nest strictly even among coroutines. */
#include "binding/binding.h"

/* Its address is the registry's key for the current scope, which is false outside any. */
static const char scope_key;

static void add_to_set(lua_State *L, int set, int member) {
  lua_pushvalue(L, member);
  lua_pushboolean(L, true);
  lua_rawset(L, set);
}

static void remove_from_set(lua_State *L, int set, int member) {
  lua_pushvalue(L, member);
  lua_pushnil(L);
  lua_rawset(L, set);
}

static bool is_in_set(lua_State *L, int set, int member) {
  lua_pushvalue(L, member);
  bool found = lua_rawget(L, set) != LUA_TNIL;
  lua_pop(L, 1);
  return found;
}

void join_scope(call *c) {
  int tensor = lua_gettop(c->L);
  lua_rawgetp(c->L, LUA_REGISTRYINDEX, &scope_key);
  add_to_set(c->L, tensor + 1, tensor);
  lua_pop(c->L, 1);
}

static void make_current(lua_State *L, module_state *state, int scope) {
  bool exists = lua_istable(L, scope);
  if (exists)
    lua_pushvalue(L, scope);
  else
    lua_pushboolean(L, false);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &scope_key);
  state->in_scope = exists;
}

/* ---- Finding what is returned. A list of tables to visit stands in for recursion, as they may nest without end. ----
 */

typedef struct {
  lua_State *L;
  int scope, outer, seen, waiting;
  lua_Integer waiting_count;
} rescue;

static void rescue_value(rescue *r, int value) {
  lua_State *L = r->L;
  if (lua_istable(L, value) && !is_in_set(L, r->seen, value)) {
    add_to_set(L, r->seen, value);
    lua_pushvalue(L, value);
    lua_rawseti(L, r->waiting, ++r->waiting_count);
  } else if (lua_isuserdata(L, value) && is_in_set(L, r->scope, value)) {
    if (lua_istable(L, r->outer)) add_to_set(L, r->outer, value);
    remove_from_set(L, r->scope, value);
  }
}

static void rescue_results(lua_State *L, int scope, int outer, int first) {
  int last = lua_gettop(L), table = last + 3;
  bool has_tables = false;
  for (int index = first; index <= last; index++) has_tables |= lua_istable(L, index);
  if (has_tables) lua_newtable(L), lua_newtable(L);
  rescue r = {L, scope, outer, .seen = last + 1, .waiting = last + 2};
  for (int index = first; index <= last; index++) rescue_value(&r, index);
  for (; r.waiting_count > 0; lua_pop(L, 1)) {
    lua_rawgeti(L, r.waiting, r.waiting_count--);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
      rescue_value(&r, table + 1);
      rescue_value(&r, table + 2);
    }
  }
  lua_settop(L, last);
}

static void free_member(lua_State *L, int index) {
  object *member = to_object(L, index, &tensor_kind);
  if (member && !member->keeps) release_object(member);
}

static void free_members(lua_State *L, int scope) {
  for (lua_pushnil(L); lua_next(L, scope); lua_pop(L, 1)) free_member(L, -2);
}

bool leave_scope(call *c, int index) {
  lua_State *L = c->L;
  int scope = lua_gettop(L) + 1;
  bool is_member = lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key) == LUA_TTABLE && is_in_set(L, scope, index);
  if (is_member) remove_from_set(L, scope, index);
  lua_pop(L, 1);
  return is_member;
}

ty_status sweep_scope(call *c) {
  lua_State *L = c->L;
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key) != LUA_TTABLE) refuse(c, "there is no scope");
  int scope = lua_gettop(L);
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, scope); lua_rawset(L, scope), count++) {
    free_member(L, -2);
    lua_copy(L, -2, -1);
    lua_pushnil(L);
  }
  lua_pushinteger(L, count);
  lua_replace(L, scope);
  return TY_OK;
}

static int close_scope(lua_State *L) {
  enum { STATE = 1, OUTER };
  luaL_checktype(L, 1, LUA_TTABLE);
  make_current(L, lua_touserdata(L, lua_upvalueindex(STATE)), lua_upvalueindex(OUTER));
  lua_settop(L, 1);
  free_members(L, 1);
  return 0;
}

/* Pushes a scope that ends when it is closed, and then the one around it. */
static void push_scope_and_outer(call *c) {
  enum { FIRST_ROOM = 16 }; /* as growing a table costs more than filling it */
  lua_State *L = c->L;
  lua_createtable(L, 0, FIRST_ROOM);
  lua_createtable(L, 0, 2);
  set_string_field(L, "__mode", "k");
  lua_pushlightuserdata(L, c->state);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key);
  lua_pushcclosure(L, close_scope, 2);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, -2);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key);
}

static ty_status run_in_scope(call *c) {
  lua_State *L = c->L;
  if (!lua_isfunction(L, 1)) {
    if (luaL_getmetafield(L, 1, "__call") == LUA_TNIL) refuse_value(c, 1, "a function");
    lua_pop(L, 1);
  }
  int scope = c->top + 1, outer = c->top + 2;
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  push_scope_and_outer(c);
  make_current(L, c->state, scope);
  lua_toclose(L, scope);
  call_first_argument(c, scope);

  make_current(L, c->state, outer); /* first, as the rescue may run out of memory */
  rescue_results(L, scope, outer, outer + 1);
  lua_closeslot(L, scope);
  lua_remove(L, outer);
  lua_remove(L, scope);
  return TY_OK;
}

static ty_status keep(call *c) {
  self_of(c);
  c->self->keeps = c->self->keeps % UINT32_MAX + 1;
  lua_pushvalue(c->L, 1);
  return TY_OK;
}

/* None of the trampoline's settings bears on freeing. */
static int free_at_once(lua_State *L) {
  object *self = lua_gettop(L) == 1 ? to_object(L, 1, &tensor_kind) : NULL;
  if (!self || self->state->taping || is_off_budget(self->state)) return trampoline(L);
  release_object(self);
  return 0;
}

const function_row scope_functions[] = {
    {"scope", run_in_scope, "f arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {NULL},
};

const function_row lifetime_methods[] = {
    {"free", free_self, "tensor", .flags = UNTAPED, .shortcut = free_at_once},
    {"__close", free_self, "tensor", .flags = ANY_TABLES | UNTAPED},
    {"keep", keep, "tensor", .flags = UNTAPED},
    {NULL},
};
