/* Functions written in Lua get their arguments checked, and their errors placed, as those in C do. */
#include "binding/declared.h"

#include <string.h>

/* Its address is the registry's key for the function that runs a declared body, given its module and its name. */
static const char runner_key;

/* What lies above the call's top is a function and its arguments. A failure takes back the random numbers it drew. */
ty_status end_lua_body(call *c) {
  lua_State *L = c->L;
  bool draws = c->function->row.options && strstr(c->function->row.options, "generator");
  ty_draw_mark mark = draws ? ty_mark_draws(generator_option(c)) : (ty_draw_mark){NULL};
  bool was_in_library = c->state->in_library;
  c->state->in_library = true;
  int outcome = lua_pcall(L, lua_gettop(L) - c->top - 1, LUA_MULTRET, 0);
  c->state->in_library = was_in_library;
  if (outcome == LUA_OK) return TY_OK;
  if (draws) ty_give_back_draws(mark);
  if (lua_type(L, -1) != LUA_TSTRING) lua_error(L);
  refuse(c, "%s", lua_tostring(L, -1));
}

/* ---- Declared operations, and the parts of other functions that are in Lua ---- */

static void push_runner(lua_State *L, const char *module, const char *name) {
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &runner_key);
  lua_pushstring(L, module);
  lua_pushstring(L, name);
}

void begin_lua_body(call *c) { push_runner(c->L, c->function->row.module, c->function->row.declared_name); }

void convert_in_lua(call *c, const char *module, const char *name, const char *subject) {
  lua_State *L = c->L;
  push_runner(L, module, name);
  lua_rotate(L, -4, -1);
  if (lua_pcall(L, 3, 1, 0) == LUA_OK) return;
  if (lua_type(L, -1) != LUA_TSTRING) lua_error(L);
  refuse(c, "%s%s%s", subject ? subject : "", subject ? ": " : "", lua_tostring(L, -1));
}

static ty_status set_body_runner(call *c) {
  lua_pushvalue(c->L, 1);
  lua_rawsetp(c->L, LUA_REGISTRYINDEX, &runner_key);
  return TY_OK;
}

/* ---- Other functions ---- */

static void push_options(call *c) {
  lua_newtable(c->L);
  for (int index = c->options_start + 1; index < c->options_end; index += 2) {
    lua_pushvalue(c->L, index);
    lua_pushvalue(c->L, index + 1);
    lua_rawset(c->L, -3);
  }
}

static ty_status call_defined(call *c) {
  lua_State *L = c->L;
  int count = c->function->variadic ? c->count : c->function->listed;
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  lua_pushvalue(L, lua_upvalueindex(EXTRA_UPVALUE));
  for (int index = 1; index <= count; index++) lua_pushvalue(L, index);
  if (!c->function->variadic) push_options(c);
  return end_lua_body(c);
}

/* The body gets one argument for each parameter, then a table of the options; or with "...", all that were given. Its
 * errors get the name and the line here. With false for the options, the fields of its tables are its own to read. */
static ty_status define(call *c) {
  enum { NAME = 1, PARAMETERS, OPTIONS, BODY, IS_UNTAPED, MOST_PARAMETERS = LUA_MINSTACK / 2 };
  lua_State *L = c->L;
  function_row row = {text_at(c, NAME), call_defined, text_at(c, PARAMETERS), .flags = RUNS_LUA};
  if (lua_toboolean(L, IS_UNTAPED)) row.flags |= UNTAPED;
  if (lua_isboolean(L, OPTIONS))
    row.flags |= ANY_TABLES;
  else if (is_given(c, OPTIONS))
    row.options = text_at(c, OPTIONS);
  if (!*row.name) refuse_value(c, NAME, "a name");

  function *defined = lua_newuserdatauv(L, sizeof *defined, OPTIONS);
  for (int text = NAME; text <= OPTIONS; text++) {
    lua_pushvalue(L, text);
    lua_setiuservalue(L, -2, text);
  }
  prepare_function(defined, &row, c->state, &tensor_kind);
  defined->gives_self = false; /* the body says what it gives */
  if (defined->listed > MOST_PARAMETERS) refuse_value(c, PARAMETERS, "fewer names");
  lua_pushvalue(L, lua_upvalueindex(TENSOR_METATABLE_UPVALUE));
  lua_pushvalue(L, BODY);
  lua_pushcclosure(L, trampoline, EXTRA_UPVALUE);
  return TY_OK;
}

/* For the script's own function, when Tycho's Lua calls it. Its errors then get their lines as usual. */
static ty_status call_as_script(call *c) {
  lua_State *L = c->L;
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  for (int index = 1; index <= c->count; index++) lua_pushvalue(L, index);
  bool was_in_library = c->state->in_library;
  c->state->in_library = false;
  int outcome = lua_pcall(L, c->count - 1, LUA_MULTRET, 0);
  c->state->in_library = was_in_library;
  return outcome == LUA_OK ? TY_OK : (ty_status)lua_error(L);
}

const function_row lua_body_functions[] = {
    {"set_body_runner", set_body_runner, "runner"},
    {"call_as_script", call_as_script, "f arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {"define", define, "name parameters options body is_untaped?"},
    {NULL},
};
