/* The quick test, before each replay, that the Lua values which a compiled function read are still the very same.
 *
 * `places` lists a subject and a selector for each place. Of a function, the selector is the number of an upvalue. Of
 * a table it is a list of keys, or a string with a byte for each entry in the order of `next`: "1" if its value counts,
 * and not only its key. Objects are known by address, so the caller keeps them alive. */
#include "binding/binding.h"

#include <string.h>

typedef struct {
  uint64_t type, bits;
} identity;

/* With no `known` it only counts. */
typedef struct {
  lua_State *L;
  identity *known;
  size_t count, room;
  bool is_taking, differs;
} fingerprint;

static void add(fingerprint *f, identity found) {
  size_t at = f->count++;
  if (at >= f->room) return;
  if (f->is_taking) f->known[at] = found;
  f->differs |= f->known[at].type != found.type || f->known[at].bits != found.bits;
}

static identity identity_of(lua_State *L, int index) {
  enum { FLOAT = LUA_NUMTYPES, FREED, TENSOR };
  int type = lua_type(L, index);
  if (type == LUA_TBOOLEAN) return (identity){type, (uint64_t)lua_toboolean(L, index)};
  if (type == LUA_TNUMBER && lua_isinteger(L, index)) return (identity){type, (uint64_t)lua_tointeger(L, index)};
  if (type == LUA_TNUMBER) {
    identity number = {FLOAT};
    memcpy(&number.bits, &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
    return number;
  }
  const object *tensor = type == LUA_TUSERDATA ? to_object(L, index, &tensor_kind) : NULL;
  return (identity){!tensor            ? type
                    : tensor->released ? FREED
                                       : TENSOR + tensor->role,
                    (uintptr_t)lua_topointer(L, index)};
}

static void add_top(fingerprint *f) {
  add(f, identity_of(f->L, -1));
  lua_pop(f->L, 1);
}

static void add_fields(fingerprint *f, int table, int keys) {
  lua_Integer count = (lua_Integer)lua_rawlen(f->L, keys);
  add(f, (identity){LUA_TNUMBER, lua_rawlen(f->L, table)});
  for (lua_Integer i = 1; i <= count; i++) {
    lua_rawgeti(f->L, keys, i);
    lua_rawget(f->L, table);
    add_top(f);
  }
}

static void add_entries(fingerprint *f, int table, int selector) {
  size_t length, count = 0;
  const char *counts = lua_tolstring(f->L, selector, &length);
  for (lua_pushnil(f->L); count <= length && lua_next(f->L, table); lua_pop(f->L, 1)) {
    add(f, identity_of(f->L, -2));
    if (counts[count++] == '1') add(f, identity_of(f->L, -1));
  }
  add(f, (identity){LUA_TNUMBER, count});
}

static void add_places(fingerprint *f, int places) {
  lua_State *L = f->L;
  int top = lua_gettop(L), subject = top + 1, selector = top + 2;
  lua_Integer count = (lua_Integer)lua_rawlen(L, places);
  for (lua_Integer i = 1; i < count && !f->differs; i += 2, lua_settop(L, top)) {
    int type = lua_rawgeti(L, places, i), way = lua_rawgeti(L, places, i + 1);
    if (type == LUA_TFUNCTION && lua_getupvalue(L, subject, (int)lua_tointeger(L, selector))) add_top(f);
    if (type != LUA_TTABLE) continue;
    add(f, (identity){LUA_TTABLE, lua_getmetatable(L, subject) ? (uintptr_t)lua_topointer(L, -1) : 0});
    if (way == LUA_TTABLE) add_fields(f, subject, selector);
    if (way == LUA_TSTRING) add_entries(f, subject, selector);
  }
}

enum { PLACES = 1, KNOWN };

/* It skips the trampoline, and allocates nothing. */
static int is_unchanged(lua_State *L) {
  size_t room = lua_rawlen(L, lua_upvalueindex(KNOWN)) / sizeof(identity);
  fingerprint f = {L, lua_touserdata(L, lua_upvalueindex(KNOWN)), .room = room};
  add_places(&f, lua_upvalueindex(PLACES));
  lua_pushboolean(L, !f.differs && f.count == room);
  return 1;
}

/* Gives a function that says whether the places still hold what they hold now. */
static ty_status take_fingerprint(call *c) {
  lua_State *L = c->L;
  if (!lua_istable(L, PLACES)) refuse_value(c, PLACES, "a table");
  fingerprint counted = {L};
  add_places(&counted, PLACES);
  lua_pushvalue(L, PLACES);
  identity *known = memset(lua_newuserdatauv(L, counted.count * sizeof *known, 0), 0, counted.count * sizeof *known);
  add_places(&(fingerprint){L, known, .room = counted.count, .is_taking = true}, PLACES);
  lua_pushcclosure(L, is_unchanged, KNOWN);
  return TY_OK;
}

const function_row fingerprint_functions[] = {
    {"take_fingerprint", take_fingerprint, "places", .flags = ANY_TABLES},
    {NULL},
};
