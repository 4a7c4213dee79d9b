/* The clock and the CPU's threads. */
#include "binding/binding.h"

static ty_status read_clock(call *c) {
  lua_pushnumber(c->L, monotonic_seconds());
  return TY_OK;
}

static ty_status set_threads(call *c) {
  need_permission(c, TY_LUA_SETTINGS);
  return ty_set_threads(integer_at(c, 1));
}

const function_row system_functions[] = {
    {"clock", read_clock, ""},
    {"set_threads", set_threads, "count"},
    {NULL},
};
