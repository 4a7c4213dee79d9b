/* While a gradient is being taken, a call that is given a tracked tensor is shown to lua/tycho/gradients, before and
 * after it runs. A gradient guard in the engine fails whatever reaches such a tensor by any other way. */
#include "binding/binding.h"
#include "core/gradients.h"

#include <stdlib.h>

/* Their addresses are keys in the registry: for the state's `tapes`, the hooks, and what is known of each function: in
 * calls on reals, and in those with a complex tensor. */
static const char tapes_key, hooks_key, treatments_keys[2];

enum { TREAT = 1, BEFORE, AFTER, BEFORE_ANY, SHARED_CAST }; /* the hooks */

/* The upvalues of call_as_step, after those of the function that it stands for. */
enum { RULE_UPVALUE = EXTRA_UPVALUE + 1, POSITIONS_UPVALUE, BEFORE_UPVALUE, AFTER_UPVALUE };

/* ---- What is tracked ---- */

typedef struct {
  lua_State *tapes;
  module_state *state;
  ty_gradient_guard *guard;
  bool was_taping;
} watcher;

static bool is_tracked(lua_State *tapes, uint64_t alias_group) {
  bool found = false;
  for (int tape = lua_gettop(tapes); tape > 0 && !found; tape--) {
    found = lua_rawgeti(tapes, tape, (lua_Integer)alias_group) != LUA_TNIL;
    lua_pop(tapes, 1);
  }
  return found;
}

/* Tape:watch stores false under the key ~group. That becomes true once the group is used. */
static void note_use(lua_State *tapes, uint64_t alias_group) {
  lua_Integer key = ~(lua_Integer)alias_group;
  bool is_asked = lua_rawgeti(tapes, 1, key) != LUA_TNIL;
  lua_pop(tapes, 1);
  if (!is_asked) return;
  lua_pushboolean(tapes, true);
  lua_rawseti(tapes, 1, key);
}

static bool is_guarded(void *context, uint64_t alias_group) {
  const watcher *self = context;
  note_use(self->tapes, alias_group);
  return self->state->taping && is_tracked(self->tapes, alias_group);
}

static bool is_tracked_at(lua_State *L, int index, lua_State *tapes) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->tensor && is_tracked(tapes, ty_tensor_origin(found->tensor).alias_group);
}

/* A long list that does not start with a tensor is data. */
static bool holds_tracked(lua_State *L, int table, lua_State *tapes) {
  enum { LONGEST_LIST_WALKED = 64 };
  int top = lua_gettop(L);
  bool found = false;
  if (lua_rawgeti(L, table, 1) == LUA_TUSERDATA || lua_rawlen(L, table) <= LONGEST_LIST_WALKED)
    for (lua_pushnil(L); !found && lua_next(L, table); lua_pop(L, 1)) found = is_tracked_at(L, -1, tapes);
  lua_settop(L, top);
  return found;
}

bool is_on_a_tape(lua_State *L, int index) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->state->taping && is_tracked_at(L, index, found->state->tapes);
}

bool is_tracked_by_a_tape(const call *c, int index) {
  return c->state->tapes && is_tracked_at(c->L, index, c->state->tapes);
}

static bool is_given_tracked(lua_State *L, int count, lua_State *tapes) {
  for (int index = 1; index <= count; index++)
    if (lua_istable(L, index) ? holds_tracked(L, index, tapes) : is_tracked_at(L, index, tapes)) return true;
  return false;
}

static bool is_complex_at(lua_State *L, int index) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->tensor && ty_is_complex(ty_tensor_dtype(found->tensor));
}

/* Operations on lists only move elements, which needs no other derivative. */
static bool is_given_complex(lua_State *L, const function *called, int count) {
  bool found = false;
  for (int index = 1; index <= count && !found; index++) {
    found = is_complex_at(L, index);
    if (!called->row.options || !lua_istable(L, index)) continue;
    lua_pushliteral(L, "out");
    lua_rawget(L, index);
    found = is_complex_at(L, -1);
    lua_pop(L, 1);
  }
  return found;
}

/* ---- Calling ---- */

static void push_hook(lua_State *L, int hook) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hooks_key);
  lua_rawgeti(L, -1, hook);
  lua_remove(L, -2);
}

/* Adds the function's name and the caller's line to a hook's error. */
static void call_hook(call *c, int count, int results) {
  if (lua_pcall(c->L, count, results, 0) == LUA_OK) return;
  if (lua_type(c->L, -1) != LUA_TSTRING) lua_error(c->L);
  refuse(c, "%s", lua_tostring(c->L, -1));
}

/* The tape makes its step of this list: the parameters, and each option at the place that the rule has for it. */
static void push_inputs(call *c) {
  enum { STEP_FIELDS = 8 };
  lua_State *L = c->L;
  lua_createtable(L, c->function->listed + c->function->option_count, STEP_FIELDS);
  int inputs = lua_gettop(L);
  for (int index = c->options_start + 1; index < c->options_end; index += 2) {
    lua_pushvalue(L, index);
    lua_rawget(L, lua_upvalueindex(POSITIONS_UPVALUE));
    lua_pushvalue(L, index + 1);
    lua_rawset(L, inputs);
  }
  for (int index = 1; index <= c->function->listed; index++) {
    push_argument(c, index);
    if (lua_isnil(L, -1))
      lua_pop(L, 1);
    else
      lua_rawseti(L, inputs, index);
  }
}

/* The trampoline, with the tape's two hooks around the body. */
static int call_as_step(lua_State *L) {
  const function *called = lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE));
  if (is_off_budget(called->state)) return call_on_budget(L, called->state);
  call c;
  begin_call(&c, L, called);
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  lua_pushvalue(L, lua_upvalueindex(AFTER_UPVALUE));
  lua_pushvalue(L, lua_upvalueindex(BEFORE_UPVALUE));
  lua_pushvalue(L, lua_upvalueindex(RULE_UPVALUE));
  push_inputs(&c);
  call_hook(&c, 2, 1);
  c.top += 2;
  int count = finish_call(&c);
  lua_rotate(L, c.top + 1, count);
  lua_settop(L, c.top + count);
  call_hook(&c, 1 + count, LUA_MULTRET);
  return count;
}

/* Replaces the rule on top of the stack, or true for none, by a C function that makes the running call. */
static void wrap_rule(lua_State *L) {
  int rule = lua_gettop(L);
  for (int upvalue = 1; upvalue <= EXTRA_UPVALUE; upvalue++) lua_pushvalue(L, lua_upvalueindex(upvalue));
  if (lua_istable(L, rule)) {
    lua_pushvalue(L, rule);
    lua_getfield(L, rule, "places");
    push_hook(L, BEFORE);
    push_hook(L, AFTER);
  }
  lua_pushcclosure(L, lua_istable(L, rule) ? call_as_step : call_untaped, lua_gettop(L) - rule);
  lua_replace(L, rule);
}

static bool call_off_tape(lua_State *L, module_state *state, int count, int results) {
  state->taping = false;
  int outcome = lua_pcall(L, count, results, 0);
  state->taping = true;
  return outcome == LUA_OK;
}

/* What to do in place of the running call, as rules.make says: false to make it with the tape on, a string to refuse
 * it, a Lua function to call with the tape on, or a C function to call with the tape off. */
static void push_new_treatment(lua_State *L, const function *called, bool is_complex) {
  const function_row *row = &called->row;
  if (!row->module && row->flags & (UNTAPED | RUNS_LUA)) {
    lua_pushboolean(L, row->flags & UNTAPED);
  } else {
    push_hook(L, TREAT);
    lua_pushstring(L, called->title);
    lua_pushstring(L, row->module);
    lua_pushstring(L, row->declared_name);
    lua_pushboolean(L, is_complex);
    if (!call_off_tape(L, called->state, 4, 1)) lua_error(L);
  }
  if (lua_istable(L, -1) || (lua_isboolean(L, -1) && lua_toboolean(L, -1))) wrap_rule(L);
}

static int push_treatment(lua_State *L, const function *called, bool is_complex) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &treatments_keys[is_complex]);
  lua_pushvalue(L, lua_upvalueindex(FUNCTION_UPVALUE));
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pop(L, 1);
    push_new_treatment(L, called, is_complex);
    lua_pushvalue(L, lua_upvalueindex(FUNCTION_UPVALUE));
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
  return lua_type(L, -1);
}

static int call_treated(lua_State *L, const function *called) {
  int count = lua_gettop(L);
  if (!is_given_tracked(L, count, called->state->tapes)) return call_untaped(L);
  int kind = push_treatment(L, called, is_given_complex(L, called, count));
  if (kind == LUA_TSTRING)
    refuse(&(call){.L = L, .function = called, .state = called->state}, "%s", lua_tostring(L, -1));
  if (kind == LUA_TBOOLEAN) {
    lua_pop(L, 1);
    return call_untaped(L);
  }
  lua_insert(L, 1);
  if (!lua_iscfunction(L, 1))
    lua_call(L, count, LUA_MULTRET);
  else if (!call_off_tape(L, called->state, count, LUA_MULTRET))
    lua_error(L);
  return lua_gettop(L);
}

static int call_own_function_treated(lua_State *L) {
  return call_treated(L, lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE)));
}

static void push_copies(lua_State *L, int first, int last) {
  luaL_checkstack(L, last - first + LUA_MINSTACK, NULL);
  for (int index = first; index <= last; index++) lua_pushvalue(L, index);
}

/* Shows the arguments to a hook, and the results to the function that the hook gives. */
static int call_observed(lua_State *L, const function *called) {
  int count = lua_gettop(L), observer = count + 1;
  push_hook(L, BEFORE_ANY);
  lua_pushlightuserdata(L, (void *)called);
  push_copies(L, 1, count);
  if (!call_off_tape(L, called->state, 1 + count, 1)) return lua_error(L);

  for (int upvalue = 1; upvalue <= EXTRA_UPVALUE; upvalue++) lua_pushvalue(L, lua_upvalueindex(upvalue));
  lua_pushcclosure(L, call_own_function_treated, EXTRA_UPVALUE);
  push_copies(L, 1, count);
  lua_call(L, count, LUA_MULTRET);

  int results = lua_gettop(L) - observer;
  push_copies(L, observer, observer + results);
  return call_off_tape(L, called->state, results, 0) ? results : lua_error(L);
}

/* A function such as ty.scope only makes other calls, which are observed themselves. */
int call_taped(lua_State *L, const function *called) {
  bool only_calls = !called->row.module && called->row.flags & RUNS_LUA;
  return called->state->open_journals > 0 && !only_calls ? call_observed(L, called) : call_treated(L, called);
}

bool push_shared_cast(lua_State *L, module_state *state, ty_dtype dtype) {
  push_hook(L, SHARED_CAST);
  lua_pushvalue(L, -2);
  push_dtype(L, dtype);
  if (!call_off_tape(L, state, 2, 1)) lua_error(L);
  if (!lua_isnil(L, -1)) return true;
  lua_pop(L, 1);
  return false;
}

/* ---- Opening a tape ---- */

static lua_State *open_tapes(call *c) {
  if (c->state->tapes) return c->state->tapes;
  lua_State *tapes = lua_newthread(c->L);
  lua_rawsetp(c->L, LUA_REGISTRYINDEX, &tapes_key);
  return c->state->tapes = tapes;
}

/* They change when a test runner, say, loads the Lua modules again. */
static void adopt_hooks(call *c, int hooks, lua_State *tapes) {
  lua_State *L = c->L;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hooks_key);
  bool are_new = !lua_rawequal(L, -1, hooks);
  lua_pop(L, 1);
  if (!are_new) return;
  if (lua_gettop(tapes) > 0) refuse(c, "gradients from two loads of Tycho cannot be nested");
  for (int i = 0; i < TY_COUNT_OF(treatments_keys); i++) {
    push_weak_table(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &treatments_keys[i]);
  }
  lua_pushvalue(L, hooks);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &hooks_key);
}

static void release_watcher(object *holder) {
  watcher *self = holder->pointer;
  if (self->guard) {
    self->state->taping = self->was_taping;
    lua_pop(self->tapes, 1);
    ty_gradient_guard_free(self->guard);
  }
  free(self);
}

const object_kind watcher_kind = {"watcher", "a watcher", release_watcher};

/* Calls `f` on the other arguments, with the keys of `alias_groups` tracked. No yield crosses the call, so tapes nest.
 */
static ty_status call_watched(call *c) {
  enum { HOOKS = 2, ALIAS_GROUPS };
  lua_State *L = c->L;
  for (int index = HOOKS; index <= ALIAS_GROUPS; index++)
    if (!lua_istable(L, index)) refuse_value(c, index, "a table");
  lua_State *tapes = open_tapes(c);
  adopt_hooks(c, HOOKS, tapes);
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  object *holder = push_object(c, &watcher_kind);
  watcher *self = holder->pointer = malloc(sizeof *self);
  if (self) *self = (watcher){tapes, c->state, .was_taping = c->state->taping};
  if (!self || !lua_checkstack(tapes, LUA_MINSTACK)) refuse(c, "out of memory");
  TRY(ty_gradient_guard_start(is_guarded, self, &self->guard));
  lua_pushvalue(L, ALIAS_GROUPS);
  lua_xmove(L, tapes, 1);
  c->state->taping = true;

  lua_toclose(L, c->top + 1);
  call_first_argument(c, c->top + 1);
  lua_closeslot(L, c->top + 1);
  lua_remove(L, c->top + 1);
  return TY_OK;
}

const function_row watcher_methods[] = {
    {"__close", free_self, "watcher", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};

const function_row tape_functions[] = {
    {"call_watched", call_watched, "f hooks alias_groups arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {NULL},
};
