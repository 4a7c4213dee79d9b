/* Arenas, and the report on all of them. */
#include "binding/binding.h"

#include <string.h>

static void release_arena(object *self) { ty_arena_release(self->arena); }

const object_kind arena_kind = {"arena", "an arena", release_arena};

void push_location(lua_State *L, ty_location location) {
  push_record(L, 4);
  set_string_field(L, "name", location.pinned ? "pinned" : location.device.kind == TY_CUDA ? "cuda" : "cpu");
  set_integer_field(L, "id", location.device.index);
  set_string_field(L, "mem_type", location.pinned ? "cpu_output" : "default");
  set_string_field(L, "type", location.external ? "external" : "arena");
}

static size_t limit_at(call *c, int index) { return is_given(c, index) ? (size_t)count_at(c, index) : TY_NO_LIMIT; }

static ty_status default_arena(call *c) {
  const char *name = text_at(c, 1);
  bool pinned = strcmp(name, "pinned") == 0;
  ty_device device = CPU;
  if (!pinned && ty_device_parse(name, &device) != TY_OK) refuse_value(c, 1, "cpu, pinned, cuda or cuda:N");
  return ty_arena_default(device, pinned, &c->made->arena);
}

static ty_status own_arena(call *c) {
  size_t limit = limit_at(c, option(c, "limit"));
  TRY(ty_arena_new(device_option(c, CPU), flag_option(c, "pinned"), &c->made->arena));
  ty_arena_set_limit(c->made->arena, limit);
  return TY_OK;
}

static ty_status info(call *c) {
  push_location(c->L, ty_arena_location(self_of(c)));
  return TY_OK;
}

static ty_status stats(call *c) {
  lua_State *L = c->L;
  ty_arena_stats now = ty_arena_get_stats(self_of(c));
  push_record(L, 9);
  set_integer_field(L, "in_use", (int64_t)now.in_use);
  set_integer_field(L, "reserved", (int64_t)now.reserved);
  set_integer_field(L, "peak_in_use", (int64_t)now.peak_in_use);
  set_integer_field(L, "peak_reserved", (int64_t)now.peak_reserved);
  set_integer_field(L, "largest_free", (int64_t)now.largest_free);
  if (now.limit != TY_NO_LIMIT) set_integer_field(L, "limit", (int64_t)now.limit);
  set_integer_field(L, "allocs", (int64_t)now.allocs);
  set_integer_field(L, "frees", (int64_t)now.frees);
  set_integer_field(L, "system_allocs", (int64_t)now.system_allocs);
  return TY_OK;
}

static ty_status trim(call *c) {
  ty_arena_trim(self_of(c));
  return TY_OK;
}

static ty_status set_limit(call *c) {
  ty_location location = ty_arena_location(self_of(c));
  ty_arena *shared;
  TRY(ty_arena_default(location.device, location.pinned, &shared));
  if (shared == self_of(c)) need_permission(c, TY_LUA_SETTINGS);
  ty_arena_set_limit(self_of(c), limit_at(c, 2));
  return TY_OK;
}

static ty_status reset_peak(call *c) {
  ty_arena_reset_peak(self_of(c));
  return TY_OK;
}

static ty_status alloc(call *c) { return ty_arena_alloc(self_of(c), count_at(c, 2), result_of(c)); }

static ty_status to_text(call *c) {
  if (!c->self->pointer) return push_freed_text(c);
  ty_location location = ty_arena_location(self_of(c));
  ty_arena_stats now = ty_arena_get_stats(self_of(c));
  lua_pushfstring(c->L, "arena %s: %I bytes in use, %I reserved",
                  location.pinned ? "pinned" : ty_device_name(location.device), (lua_Integer)now.in_use,
                  (lua_Integer)now.reserved);
  return TY_OK;
}

/* ---- ty.memory ---- */

static ty_status trace(call *c) {
  c->state->tracing = boolean_at(c, 1);
  return TY_OK;
}

/* Another thread may lengthen the report between measuring and writing it. */
static ty_status report(call *c) {
  luaL_Buffer text;
  luaL_buffinit(c->L, &text);
  size_t length = LUAL_BUFFERSIZE - 1, capacity;
  do {
    capacity = length + 1;
    length = ty_memory_report(c->state->tracing, luaL_prepbuffsize(&text, capacity), capacity);
  } while (length >= capacity);
  luaL_pushresultsize(&text, length);
  return TY_OK;
}

const function_row arena_functions[] = {
    {"allocator", default_arena, "memory", NULL, &arena_kind},
    {"arena", own_arena, "", "device pinned limit", &arena_kind},
    {NULL},
};

const function_row arena_methods[] = {
    {"info", info, "arena"},
    {"stats", stats, "arena"},
    {"trim", trim, "arena"},
    {"set_limit", set_limit, "arena bytes?"},
    {"reset_peak", reset_peak, "arena"},
    {"alloc", alloc, "arena bytes", NULL, &buffer_kind},
    {"__eq", hold_the_same, "a b", .flags = UNTAPED},
    {"__tostring", to_text, "arena"},
    {NULL},
};

const function_row memory_functions[] = {
    {"trace", trace, "on"},
    {"report", report, ""},
    {NULL},
};
