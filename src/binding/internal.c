/* What the parts of Tycho that are written in Lua need, and scripts do not. */
#include "binding/binding.h"

#include <string.h>
#include <sys/ioctl.h>

/* ---- Functions written in Lua get their arguments checked, and their errors placed, as those in C do ---- */

static void push_options(call *c) {
  lua_newtable(c->L);
  for (int index = c->options_start + 1; index < c->top; index += 2) {
    lua_pushvalue(c->L, index);
    lua_pushvalue(c->L, index + 1);
    lua_rawset(c->L, -3);
  }
}

static ty_status call_lua(call *c) {
  lua_State *L = c->L;
  int count = c->function->variadic ? c->count : c->function->listed;
  bool takes_options = !c->function->variadic || c->function->row.options;
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  lua_pushvalue(L, lua_upvalueindex(EXTRA_UPVALUE));
  for (int index = 1; index <= count; index++) lua_pushvalue(L, index);
  if (takes_options) push_options(c);

  bool draws = c->function->row.options && strstr(c->function->row.options, "generator");
  ty_draw_mark mark = draws ? ty_mark_draws(generator_option(c)) : (ty_draw_mark){NULL};
  bool was_in_library = c->state->in_library;
  c->state->in_library = true;
  int outcome = lua_pcall(L, count + takes_options, LUA_MULTRET, 0);
  c->state->in_library = was_in_library;
  if (outcome == LUA_OK) return TY_OK;
  if (draws) ty_give_back_draws(mark);
  if (lua_type(L, -1) != LUA_TSTRING) lua_error(L);
  refuse(c, "%s", lua_tostring(L, -1));
}

/* The body gets one argument for each parameter, then a table of the options; with "...", all that were given, and
 * that table only if there are options. It raises bare causes. With false for the options, the fields of its tables are
 * its own to read. */
static ty_status define(call *c) {
  enum { NAME = 1, PARAMETERS, OPTIONS, BODY, MOST_PARAMETERS = LUA_MINSTACK / 2 };
  lua_State *L = c->L;
  function_row row = {text_at(c, NAME), call_lua, text_at(c, PARAMETERS), .flags = RUNS_LUA};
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
  if (defined->listed > MOST_PARAMETERS) refuse_value(c, PARAMETERS, "fewer names");
  lua_pushvalue(L, lua_upvalueindex(TENSOR_METATABLE_UPVALUE));
  lua_pushvalue(L, BODY);
  lua_pushcclosure(L, trampoline, EXTRA_UPVALUE);
  return TY_OK;
}

/* Growing a table costs more than filling it. */
static ty_status new_table(call *c) {
  enum { MOST_ROOM = 1 << 16 };
  int64_t entries = count_at(c, 1), fields = count_at(c, 2);
  lua_createtable(c->L, entries < MOST_ROOM ? (int)entries : MOST_ROOM, fields < MOST_ROOM ? (int)fields : MOST_ROOM);
  return TY_OK;
}

/* ---- Questions ---- */

static ty_status describe(call *c) {
  lua_pushstring(c->L, describe_value(c->L, 1).text);
  return TY_OK;
}

static ty_status is_freed(call *c) {
  const object *tensor = to_object(c->L, 1, &tensor_kind);
  lua_pushboolean(c->L, tensor && !tensor->pointer);
  return TY_OK;
}

static ty_status count_keeps(call *c) {
  const object *tensor = to_object(c->L, 1, &tensor_kind);
  lua_pushinteger(c->L, tensor ? tensor->keeps : 0);
  return TY_OK;
}

static ty_status cpu_info(call *c) {
  lua_pushstring(c->L, ty_cpu_isa());
  lua_pushinteger(c->L, ty_threads());
  return TY_OK;
}

static ty_status blas_info(call *c) {
  const char *version, *kernel;
  TRY(ty_blas_info(&version, &kernel));
  lua_pushstring(c->L, version);
  lua_pushstring(c->L, kernel);
  return TY_OK;
}

static ty_status collections(call *c) {
  const collector *tally = &c->state->collector;
  lua_pushnumber(c->L, tally->seconds);
  lua_pushinteger(c->L, tally->minor_count);
  lua_pushinteger(c->L, tally->full_count);
  return TY_OK;
}

/* Gives the columns and the rows, which may be 0, or nothing if it is not a terminal. */
static ty_status terminal_size(call *c) {
  struct winsize size;
  if (ioctl((int)integer_at(c, 1), TIOCGWINSZ, &size) != 0) return TY_OK;
  lua_pushinteger(c->L, size.ws_col);
  lua_pushinteger(c->L, size.ws_row);
  return TY_OK;
}

const function_row internal_functions[] = {
    {"define", define, "name parameters options body"},
    {"new_table", new_table, "entries fields"},
    {"describe", describe, "value", .flags = ANY_TABLES},
    {"is_freed", is_freed, "value"},
    {"count_keeps", count_keeps, "value", .flags = ANY_TABLES},
    {"terminal_size", terminal_size, "descriptor"},
    {"sources", push_sources, ""},
    {"cpu_info", cpu_info, ""},
    {"blas_info", blas_info, ""},
    {"collections", collections, ""},
    {NULL},
};
