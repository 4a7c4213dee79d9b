/* What the parts of Tycho that are written in Lua need, and scripts do not. */
#include "binding/binding.h"
#include "io/atomic_file.h"

#include <sys/ioctl.h>

static int room_at(lua_State *L, int index) {
  enum { MOST_ROOM = 1 << 16 };
  return (int)ty_max(0, ty_min(lua_tointeger(L, index), MOST_ROOM));
}

/* Growing a table costs more than filling it. This is called often, so it skips the trampoline. */
static int new_table(lua_State *L) {
  lua_createtable(L, room_at(L, 1), room_at(L, 2));
  return 1;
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

static ty_status write_file(call *c) {
  need_permission(c, TY_LUA_FILES);
  size_t size;
  const char *path = text_at(c, 1), *bytes = bytes_at(c, 2, &size);
  if (ty_save_bytes(path, bytes, (int64_t)size) != TY_OK) refuse(c, "%s: %s", path, ty_error_message());
  return TY_OK;
}

const function_row internal_functions[] = {
    {"new_table", NULL, "entries fields", .shortcut = new_table},
    {"describe", describe, "value", .flags = ANY_TABLES | UNTAPED},
    {"is_freed", is_freed, "value", .flags = UNTAPED},
    {"count_keeps", count_keeps, "value", .flags = ANY_TABLES},
    {"terminal_size", terminal_size, "descriptor"},
    {"write_file", write_file, "path bytes"},
    {"sources", push_sources, ""},
    {"tensor_names", push_tensor_names, "path"},
    {"load_rows", push_stored_rows, "path key skipped count"},
    {"cpu_info", cpu_info, ""},
    {"blas_info", blas_info, ""},
    {"collections", collections, ""},
    {NULL},
};
