/* The trampoline that every call passes, and the errors that leave it. */
#include "binding/binding.h"

#include <stdarg.h>
#include <stdio.h>

/* The nearest Lua line: pcall, ipairs and the like have none. */
static bool find_caller(lua_State *L, lua_Debug *caller) {
  for (int level = 1; lua_getstack(L, level, caller); level++)
    if (lua_getinfo(L, "Sl", caller) && caller->currentline > 0) return true;
  return false;
}

/* ---- The engine's settings belong to the thread, so those of a coroutine hold only while a body runs ---- */

/* A finalizer is the only place where a call can start inside the body of another. */
bool is_in_finalizer(lua_State *L) { return lua_gc(L, LUA_GCISRUNNING) < 0; }

static void apply_settings(call *c) {
  module_state *state = c->state;
  lua_Debug caller;
  /* A memory error of Lua's skips a body's clean-up, and may have left a guard's GPU selected. */
  if (state->is_guarding && !is_in_finalizer(c->L)) {
    ty_cuda_select(state->unguarded);
    state->is_guarding = false;
  }
  /* What a finalizer does is no part of the function that is being compiled. */
  if (state->recording && !(c->function->row.flags & RUNS_LUA))
    c->was_recording = ty_record_into(is_in_finalizer(c->L) ? NULL : state->recording);
  if (state->tracing && !state->in_library && find_caller(c->L, &caller)) {
    char site[LUA_IDSIZE + 16];
    snprintf(site, sizeof site, "%s:%d", caller.short_src, caller.currentline);
    c->traced = ty_memory_trace(site) == TY_OK;
  }
  if (state->open_guards && !(c->function->row.flags & RUNS_LUA)) c->guard = innermost_block(c->L, &guard_kind);
  if (!c->guard) return;
  c->unguarded = ty_cuda_selected();
  c->is_outermost = !state->is_guarding;
  if (c->is_outermost) state->unguarded = c->unguarded;
  state->is_guarding = true;
  must(c, ty_cuda_select(*selection_of(c->guard)));
}

static void restore_settings(call *c) {
  if (c->traced) ty_memory_trace(NULL);
  if (c->was_recording && c->state->recording) ty_record_into(c->was_recording);
  if (c->guard) ty_cuda_select(c->unguarded);
  if (c->guard && c->is_outermost) c->state->is_guarding = false;
  c->traced = false;
  c->guard = NULL;
  c->was_recording = NULL;
}

/* ---- Errors ---- */

void refuse(call *c, const char *format, ...) {
  char cause[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  restore_settings(c);

  lua_Debug caller;
  if (c->state->in_library)
    lua_pushstring(c->L, cause);
  else if (find_caller(c->L, &caller))
    lua_pushfstring(c->L, "%s:%d: %s: %s", caller.short_src, caller.currentline, c->function->title, cause);
  else
    lua_pushfstring(c->L, "%s: %s", c->function->title, cause);
  lua_error(c->L);
  __builtin_unreachable();
}

void must(call *c, ty_status status) {
  if (status != TY_OK) refuse(c, "%s", ty_error_message());
}

void check_room(call *c, double bytes) {
  enum { WORTH_ASKING = 64 << 20 };
  size_t limit = c->state->budget ? ty_budget_limit(c->state->budget, TY_CPU) : TY_NO_LIMIT;
  if (c->state->budget && bytes > (double)limit)
    refuse(c, "out of memory: the result needs %.0f bytes, and the budget is %zu", bytes, limit);
  if (bytes < WORTH_ASKING) return;
  size_t room = ty_memory_room(TY_CPU);
  if (bytes > (double)room) refuse(c, "out of memory: the result needs %.0f bytes, and %zu are free", bytes, room);
}

/* ---- Calling ---- */

/* The main thread calls directly, so that an error keeps its traceback. A coroutine that dies closes no variables, so
 * there the error is caught, to close the slot. */
void call_first_argument(call *c, int closing) {
  lua_State *L = c->L;
  bool is_main = lua_pushthread(L) && !lua_isyieldable(L);
  lua_pop(L, 1);
  for (int index = 1; index <= c->count; index++) lua_pushvalue(L, index);
  if (is_main) {
    lua_call(L, c->count - 1, LUA_MULTRET);
  } else if (lua_pcall(L, c->count - 1, LUA_MULTRET, 0) != LUA_OK) {
    lua_closeslot(L, closing);
    lua_error(L);
  }
  if (lua_checkstack(L, LUA_MINSTACK)) return;
  lua_settop(L, c->top);
  refuse(c, "too many results");
}

int call_again_protected(lua_State *L) {
  lua_Debug running;
  lua_getstack(L, 0, &running);
  lua_getinfo(L, "f", &running);
  lua_insert(L, 1);
  return lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
}

static inline ty_status run_body(call *c, const object_kind *makes) {
  if (makes) c->made = push_object(c, makes);
  const module_state *state = c->state;
  if (!state->open_guards && !state->tracing && !state->is_guarding && !state->recording)
    return c->function->row.body(c);
  apply_settings(c);
  ty_status status = c->function->row.body(c);
  restore_settings(c);
  return status;
}

/* Whether there is one argument for each parameter, and none of them can hold options. */
static inline bool is_arranged(const call *c) {
  const function *called = c->function;
  if (c->count != called->required || c->count != called->listed) return false;
  if (called->row.flags & ANY_TABLES) return true;
  for (int index = c->self ? 2 : 1; index <= c->count; index++)
    if (lua_istable(c->L, index)) return false;
  return true;
}

__attribute__((always_inline)) inline void begin_call(call *c, lua_State *L, const function *called) {
  *c = (call){.L = L, .function = called, .state = called->state, .count = lua_gettop(L)};
  if (called->self_kind) {
    c->self = to_object(L, 1, called->self_kind);
    if (!c->self) refuse(c, "expected %s, got %s", called->self_kind->phrase, describe_value(L, 1).text);
  }
  if (is_arranged(c))
    c->options_start = c->options_end = c->top = c->count;
  else
    arrange_arguments(c);
}

__attribute__((always_inline)) inline int finish_call(call *c) {
  lua_State *L = c->L;
  const function *called = c->function;
  int out = option(c, "out");
  ty_status status;
  for (int attempt = 1; (status = run_body(c, out == ABSENT ? called->row.makes : NULL)) != TY_OK; attempt++) {
    if (status != TY_OUT_OF_MEMORY) must(c, status);
    lua_settop(L, c->top);
    if (!make_room(L, &c->state->collector, attempt)) must(c, status);
  }

  if (out != ABSENT || called->gives_self) {
    lua_pushvalue(L, called->gives_self ? 1 : out);
    return 1;
  }
  if (!c->made) return lua_gettop(L) - c->top;
  if (lua_gettop(L) != c->top + 1) lua_settop(L, c->top + 1);
  return 1;
}

static int call_function(lua_State *L, const function *called) {
  if (is_off_budget(called->state)) return call_on_budget(L, called->state);
  call c;
  begin_call(&c, L, called);
  return finish_call(&c);
}

int call_untaped(lua_State *L) { return call_function(L, lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE))); }

int call_uncast(lua_State *L) {
  const function *called = lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE));
  return called->state->taping ? call_taped(L, called) : call_function(L, called);
}

int trampoline(lua_State *L) {
  const function *called = lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE));
  if (called->state->dtype_settings && is_off_default_dtype(L, called))
    return call_with_default_dtype(L, called->state);
  if (called->state->open_autocasts && called->row.flags & (TAKES_HALF | TAKES_FLOAT32 | TAKES_WIDEST))
    return call_autocast(L, called);
  return called->state->taping ? call_taped(L, called) : call_function(L, called);
}
