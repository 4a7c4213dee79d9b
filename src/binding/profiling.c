/* What ty.bench and ty.profile, which are written in Lua, need of the engine. */
#include "binding/binding.h"

static void release_profile(object *self) { ty_profile_free(self->pointer); }

const object_kind profile_kind = {"profile", "a profile", release_profile};

static void set_number_field(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

static void push_entries(lua_State *L, const ty_profile_entry *entries, int64_t count) {
  lua_createtable(L, (int)count, 0);
  for (const ty_profile_entry *entry = entries; entry < entries + count; entry++) {
    lua_createtable(L, 0, 7);
    set_string_field(L, "name", entry->name);
    set_string_field(L, "device", ty_device_name(entry->device));
    set_integer_field(L, "bytes", entry->bytes);
    set_number_field(L, "start", entry->start);
    set_number_field(L, "seconds", entry->seconds);
    set_number_field(L, "host_start", entry->host_start);
    set_number_field(L, "host_seconds", entry->host_seconds);
    lua_rawseti(L, -2, entry - entries + 1);
  }
}

/* Gives the list of the operations that `f` ran, then its results. No yield crosses the call, so profiles nest. */
static ty_status record(call *c) {
  lua_State *L = c->L;
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  object *holder = push_object(c, &profile_kind);
  ty_profile *profile;
  TRY(ty_profile_start(&profile));
  holder->pointer = profile;
  lua_toclose(L, c->top + 1);
  call_first_argument(c, c->top + 1);

  const ty_profile_entry *entries;
  int64_t count;
  must(c, ty_profile_stop(object_at(c, c->top + 1, &profile_kind), &entries, &count));
  push_entries(L, entries, count);
  lua_closeslot(L, c->top + 1);
  lua_replace(L, c->top + 1);
  return TY_OK;
}

static ty_status synchronize(call *c) {
  (void)c;
  return ty_synchronize();
}

const function_row profiling_functions[] = {
    {"record", record, "f arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {"synchronize", synchronize, ""},
    {NULL},
};

const function_row profile_methods[] = {
    {"__close", free_self, "profile", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
