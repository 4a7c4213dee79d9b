/* Shows lua/tycho/compiling each function that runs while another is recorded. It is a hook in C because only C can
 * pass events on to the hook that was there, such as a host's limit on instructions. */
#include "binding/binding.h"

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

/* Of a function that has a kind, it shows the tables and coroutines that go in, and the strings that come out. */
static void observe(lua_State *L, int observers, lua_Debug *event) {
  bool returns = event->event == LUA_HOOKRET;
  lua_getinfo(L, "fr", event);
  if (lua_tocfunction(L, -1) == stop) return;
  push_kind(L, observers);
  int kind = lua_gettop(L);
  for (int i = 0; lua_toboolean(L, kind) && i < event->ntransfer; i++) {
    lua_rawgeti(L, observers, returns ? ON_TEXT : ON_ARGUMENT);
    int type = lua_getlocal(L, event, event->ftransfer + i) ? lua_type(L, -1) : LUA_TNONE;
    lua_pushvalue(L, kind);
    if (returns ? type == LUA_TSTRING : type == LUA_TTABLE || type == LUA_TTHREAD) lua_call(L, 2, 0);
    lua_settop(L, kind);
  }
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
