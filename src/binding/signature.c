/* What a compiled function's arguments are like, apart from what the engine checks of each tensor. This is done for
 * every call, and a model's tables may hold hundreds of tensors. */
#include "binding/binding.h"

#include <string.h>

enum { MOST_LEVELS = 100, FIRST_ROOM = 2048, FIRST_SLOTS = 32 };

typedef struct {
  const void *address;
  lua_Integer position; /* in the list, or 0 */
} sighting;

typedef struct {
  call *c;
  int spilled_key, objects, spilled_seen; /* on the stack: a list, and where the two buffers go once they are long */
  lua_Integer object_count;
  char *key;
  size_t length, room;
  sighting *seen;
  size_t slots;
} describer;

static void write_bytes(describer *d, char tag, const void *bytes, size_t size) {
  if (d->length + size >= d->room) {
    check_room(d->c, 2.0 * (double)(d->length + size));
    d->room = 2 * (d->length + size);
    d->key = memcpy(lua_newuserdatauv(d->c->L, d->room, 0), d->key, d->length);
    lua_replace(d->c->L, d->spilled_key);
  }
  d->key[d->length] = tag;
  memcpy(d->key + d->length + 1, bytes, size);
  d->length += 1 + size;
}

static void write_tag(describer *d, char tag) { write_bytes(d, tag, "", 0); }
static void write_integer(describer *d, char tag, lua_Integer value) { write_bytes(d, tag, &value, sizeof value); }

/* ---- The objects seen so far, by address. A Lua table for them would take half of the time. ---- */

static sighting *sighting_of(const describer *d, const void *address) {
  size_t slot = (uintptr_t)address * 0x9E3779B97F4A7C15 >> 32;
  while (d->seen[slot &= d->slots - 1].position && d->seen[slot].address != address) slot++;
  return &d->seen[slot];
}

static void add_slots(describer *d) {
  const sighting *old = d->seen, *end = old + d->slots;
  size_t bytes = (d->slots *= 4) * sizeof *old;
  check_room(d->c, (double)bytes);
  d->seen = memset(lua_newuserdatauv(d->c->L, bytes, 0), 0, bytes);
  for (; old < end; old++)
    if (old->position) *sighting_of(d, old->address) = *old;
  lua_replace(d->c->L, d->spilled_seen);
}

/* Lists the object, or else writes where in the list it is. */
static bool is_new(describer *d, int index) {
  lua_State *L = d->c->L;
  const void *address = lua_topointer(L, index);
  sighting *found = sighting_of(d, address);
  if (found->position) {
    write_integer(d, '=', found->position);
    return false;
  }
  *found = (sighting){address, ++d->object_count};
  lua_pushvalue(L, index);
  lua_rawseti(L, d->objects, d->object_count);
  if (2 * (size_t)d->object_count > d->slots) add_slots(d);
  return true;
}

/* ---- Values ---- */

static void write_identity(describer *d, int index) {
  if (is_new(d, index)) write_integer(d, '@', (lua_Integer)(uintptr_t)lua_topointer(d->c->L, index));
}

static void describe(describer *d, int index, int level);

static void describe_table(describer *d, int table, int level) {
  lua_State *L = d->c->L;
  int top = lua_gettop(L);
  if (level == MOST_LEVELS) refuse(d->c, "the arguments have more than %d levels of tables", MOST_LEVELS);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  write_tag(d, '{');
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_istable(L, top + 1)) write_integer(d, '@', (lua_Integer)(uintptr_t)lua_topointer(L, top + 1));
    describe(d, top + 1, level + 1);
    describe(d, top + 2, level + 1);
  }
  write_tag(d, '}');
  if (lua_getmetatable(L, table)) write_identity(d, top + 1);
  lua_settop(L, top);
}

static void describe(describer *d, int index, int level) {
  lua_State *L = d->c->L;
  size_t length;
  switch (lua_type(L, index)) {
  case LUA_TNIL: write_tag(d, '-'); break;
  case LUA_TBOOLEAN: write_tag(d, lua_toboolean(L, index) ? 'y' : 'n'); break;
  case LUA_TNUMBER:
    if (lua_isinteger(L, index))
      write_integer(d, 'i', lua_tointeger(L, index));
    else
      write_bytes(d, 'f', &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
    break;
  case LUA_TSTRING: {
    const char *text = lua_tolstring(L, index, &length);
    write_integer(d, '#', (lua_Integer)length);
    write_bytes(d, 's', text, length);
    break;
  }
  case LUA_TTABLE:
    if (is_new(d, index)) describe_table(d, index, level);
    break;
  default:
    if (!to_object(L, index, &tensor_kind))
      write_identity(d, index);
    else if (is_new(d, index))
      write_tag(d, "tzb"[to_object(L, index, &tensor_kind)->role]);
  }
}

/* Gives a string that is the same for arguments that are alike under one autocast and default dtype, and a list of
 * the tensors, tables and other objects in them, each once. Tables count by their contents, and functions, metatables
 * and userdata by their addresses. */
static ty_status signature(call *c) {
  lua_State *L = c->L;
  char first_room[FIRST_ROOM];
  sighting first_slots[FIRST_SLOTS] = {{NULL}};
  describer d = {c, c->top + 1, c->top + 2, c->top + 3, 0, first_room, 0, FIRST_ROOM, first_slots, FIRST_SLOTS};
  lua_pushnil(L);
  lua_createtable(L, c->count, 0);
  lua_pushnil(L);
  write_tag(&d, (char)autocast_setting(L, c->state));
  write_tag(&d, (char)default_dtype_of(L, c->state));
  for (int index = 1; index <= c->count; index++) describe(&d, index, 0);
  lua_pushlstring(L, d.key, d.length);
  lua_replace(L, d.spilled_key);
  lua_pop(L, 1);
  return TY_OK;
}

const function_row signature_functions[] = {
    {"signature", signature, "arguments?...", .flags = ANY_TABLES},
    {NULL},
};
