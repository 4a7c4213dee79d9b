/* Shows lua/tycho/compile each function that runs while another is recorded. It is a hook in C because only C can
 * pass events on to the hook that was there, such as a host's limit on instructions. */
#include "binding/binding.h"

#include <string.h>

/* Its address is the registry's key for the state's tracer. That holds the observers weakly, as a trace that runs out
 * of memory may never be closed. */
static const char tracer_key;

/* The observers. KINDS has, by function, what ON_FUNCTION gave at its first call. */
enum { KINDS = 1, ON_FUNCTION, ON_ARGUMENT, ON_TEXT };

typedef struct {
  lua_Hook outer;
  int outer_mask, outer_count;
} tracer;

/* Pushes the tracer and the set that has its observers, if it is on. */
static tracer *push_tracer(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tracer_key);
  lua_getiuservalue(L, -1, 1);
  return lua_touserdata(L, -2);
}

/* Of the function on top of the stack. */
static void push_kind(lua_State *L, int observers) {
  lua_rawgeti(L, observers, KINDS);
  lua_pushvalue(L, -2);
  if (lua_gettable(L, -2) == LUA_TNIL) {
    lua_rawgeti(L, observers, ON_FUNCTION);
    lua_pushvalue(L, -4);
    lua_call(L, 1, 1);
    lua_replace(L, -2);
    lua_pushvalue(L, -3);
    lua_pushvalue(L, -2);
    lua_settable(L, -4);
  }
  lua_remove(L, -2);
}

static int stop(lua_State *L);

/* Gives the observer, if any, of a value that goes into a function of that kind or comes out. */
static int observer_of(int type, const char *kind, bool returns) {
  if (strcmp(kind, "script") == 0) return type == LUA_TSTRING && !returns ? ON_TEXT : 0;
  if (returns) return type == LUA_TSTRING ? ON_TEXT : 0;
  if (strcmp(kind, "frees") == 0) return type == LUA_TUSERDATA ? ON_ARGUMENT : 0;
  return type == LUA_TTABLE || type == LUA_TTHREAD ? ON_ARGUMENT : 0;
}

/* With the kind on top of the stack. Says whether there is such a local. */
static bool show_local(lua_State *L, int observers, lua_Debug *event, int local) {
  int kind = lua_gettop(L);
  if (!lua_getlocal(L, event, local)) return false;
  int observer = observer_of(lua_type(L, -1), lua_tostring(L, kind), event->event == LUA_HOOKRET);
  if (observer) {
    lua_rawgeti(L, observers, observer);
    lua_insert(L, -2);
    lua_pushvalue(L, kind);
    lua_call(L, 2, 0);
  }
  lua_settop(L, kind);
  return true;
}

static void observe(lua_State *L, int observers, lua_Debug *event) {
  lua_getinfo(L, "fr", event);
  if (lua_tocfunction(L, -1) == stop) return;
  push_kind(L, observers);
  if (lua_type(L, -1) != LUA_TSTRING) return;
  for (int i = 0; i < event->ntransfer; i++) show_local(L, observers, event, event->ftransfer + i);
  for (int vararg = -1; event->event != LUA_HOOKRET && show_local(L, observers, event, vararg);) vararg--;
}

static void hook(lua_State *L, lua_Debug *event) {
  int top = lua_gettop(L), bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
  const tracer *self = push_tracer(L);
  lua_pushnil(L);
  if (!lua_next(L, -2)) /* A coroutine inherits the hook, and may outlive the trace. */
    lua_sethook(L, self->outer, self->outer_mask, self->outer_count);
  else if (bit & (LUA_MASKCALL | LUA_MASKRET))
    observe(L, lua_gettop(L) - 1, event);
  lua_settop(L, top);
  if (self->outer_mask & bit) self->outer(L, event);
}

static int stop(lua_State *L) {
  const tracer *self = push_tracer(L);
  if (lua_gethook(L) == hook) lua_sethook(L, self->outer, self->outer_mask, self->outer_count);
  lua_pushvalue(L, 1);
  lua_pushnil(L);
  lua_rawset(L, -3);
  return 0;
}

/* Traces this coroutine, and those that it makes, until the list of observers is closed. */
static ty_status trace_calls(call *c) {
  lua_State *L = c->L;
  if (!lua_istable(L, 1)) refuse_value(c, 1, "a table");
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, stop);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, 1);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tracer_key);
  const tracer *earlier = lua_touserdata(L, -1);
  tracer *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = lua_gethook(L) == hook ? *earlier : (tracer){lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L)};
  push_weak_table(L);
  lua_pushvalue(L, 1);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_setiuservalue(L, -2, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &tracer_key);
  lua_sethook(L, hook, self->outer_mask | LUA_MASKCALL | LUA_MASKRET, self->outer_count);
  lua_pushvalue(L, 1);
  lua_replace(L, -2);
  return TY_OK;
}

const function_row tracing_functions[] = {
    {"trace_calls", trace_calls, "observers", .flags = ANY_TABLES},
    {NULL},
};
