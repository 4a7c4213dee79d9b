/* Shows lua/tycho/compiling each function that runs while another is recorded. It is a hook in C because only C can
 * pass events on to the hook that was there, such as a host's limit on instructions. */
#include "binding/binding.h"

/* Its address is the registry's key for the state's tracer. */
static const char tracer_key;

/* The tracer's user values. KINDS has, by function, what ON_FUNCTION gave at its first call. */
enum { KINDS = 1, ON_FUNCTION, ON_ARGUMENT, ON_TEXT, OBSERVERS = ON_TEXT };

typedef struct {
  bool is_on;
  lua_Hook outer;
  int outer_mask, outer_count;
} tracer;

/* Pushes the function and its kind. */
static void push_kind(lua_State *L, int self, lua_Debug *event) {
  lua_getinfo(L, "fr", event);
  lua_getiuservalue(L, self, KINDS);
  lua_pushvalue(L, -2);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_getiuservalue(L, self, ON_FUNCTION);
    lua_pushvalue(L, -4);
    lua_call(L, 1, 1);
    lua_replace(L, -2);
    lua_pushvalue(L, -3);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
}

/* Of a function that has a kind, it shows the tables and coroutines that go in, and the strings that come out. */
static void observe(lua_State *L, int self, lua_Debug *event) {
  bool returns = event->event == LUA_HOOKRET;
  push_kind(L, self, event);
  int kind = lua_gettop(L);
  for (int i = 0; lua_toboolean(L, kind) && i < event->ntransfer; i++) {
    lua_getiuservalue(L, self, returns ? ON_TEXT : ON_ARGUMENT);
    int type = lua_getlocal(L, event, event->ftransfer + i) ? lua_type(L, -1) : LUA_TNONE;
    lua_pushvalue(L, kind);
    if (returns ? type == LUA_TSTRING : type == LUA_TTABLE || type == LUA_TTHREAD) lua_call(L, 2, 0);
    lua_settop(L, kind);
  }
}

static void hook(lua_State *L, lua_Debug *event) {
  int top = lua_gettop(L), bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tracer_key);
  const tracer *self = lua_touserdata(L, -1);
  /* A coroutine inherits the hook, and may outlive the recording. */
  if (!self->is_on) lua_sethook(L, self->outer, self->outer_mask, self->outer_count);
  if (self->is_on && (bit & (LUA_MASKCALL | LUA_MASKRET))) observe(L, top + 1, event);
  lua_settop(L, top);
  if (self->outer_mask & bit) self->outer(L, event);
}

static int stop(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tracer_key);
  tracer *self = lua_touserdata(L, -1);
  self->is_on = false;
  if (lua_gethook(L) == hook) lua_sethook(L, self->outer, self->outer_mask, self->outer_count);
  for (int observer = KINDS; observer <= OBSERVERS; observer++) {
    lua_pushnil(L);
    lua_setiuservalue(L, -2, observer);
  }
  return 0;
}

static tracer *push_tracer(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &tracer_key) == LUA_TUSERDATA) return lua_touserdata(L, -1);
  lua_pop(L, 1);
  tracer *self = lua_newuserdatauv(L, sizeof *self, OBSERVERS);
  *self = (tracer){false};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, stop);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, -2);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &tracer_key);
  return self;
}

/* Traces this coroutine, and those that it makes, until the result is closed. */
static ty_status trace_calls(call *c) {
  lua_State *L = c->L;
  tracer *self = push_tracer(L);
  if (self->is_on) refuse(c, "calls are being traced already");
  push_weak_table(L);
  lua_setiuservalue(L, -2, KINDS);
  for (int observer = ON_FUNCTION; observer <= OBSERVERS; observer++) {
    lua_pushvalue(L, observer - KINDS);
    lua_setiuservalue(L, -2, observer);
  }
  if (lua_gethook(L) != hook) *self = (tracer){false, lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L)};
  self->is_on = true;
  lua_sethook(L, hook, self->outer_mask | LUA_MASKCALL | LUA_MASKRET, self->outer_count);
  return TY_OK;
}

const function_row tracing_functions[] = {
    {"trace_calls", trace_calls, "on_function on_argument on_text"},
    {NULL},
};
