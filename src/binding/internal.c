/* What the parts of Tycho that are written in Lua need, and scripts do not. */
#include "binding/binding.h"

#include <sys/ioctl.h>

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
    {"new_table", new_table, "entries fields"},
    {"describe", describe, "value", .flags = ANY_TABLES | UNTAPED},
    {"is_freed", is_freed, "value", .flags = UNTAPED},
    {"count_keeps", count_keeps, "value", .flags = ANY_TABLES},
    {"terminal_size", terminal_size, "descriptor"},
    {"sources", push_sources, ""},
    {"cpu_info", cpu_info, ""},
    {"blas_info", blas_info, ""},
    {"collections", collections, ""},
    {NULL},
};
