/* Flattening nested tables, which lua/tycho/trees/structure.lua describes. Each gradient and each step of an
 * optimiser takes several, so these skip the trampoline. */
#include "binding/quantized.h"

/* An edge is three entries of a list. */
enum { HOLDER, KEY, HELD, EDGE_LENGTH };

/* It leaves the position on the stack. The loops clear that once for each edge, as a pop costs more than a read. */
static lua_Integer push_position(lua_State *L, int list, lua_Integer index) {
  lua_rawgeti(L, list, index);
  return lua_tointeger(L, -1);
}

/* ---- Taking apart ---- */

/* So many nodes are found faster by looking at each than by a table of their positions. */
enum { FEW_NODES = 32 };

typedef struct {
  lua_State *L;
  lua_Integer node_count, edge_end;
  bool has_shared;
  const void *first_nodes[FEW_NODES];
} flattening;

enum { ROOT = 1, RULE, NODES, EDGES, LATER_POSITIONS, TABLE, SKIPS, FURTHER, ENTRY_KEY, ENTRY_VALUE };

/* 0 for one that is new. */
static lua_Integer find_node(const flattening *f, int value) {
  const void *address = lua_topointer(f->L, value);
  for (int i = 0; i < f->node_count && i < FEW_NODES; i++)
    if (f->first_nodes[i] == address) return i + 1;
  if (f->node_count <= FEW_NODES) return 0;
  lua_rawgetp(f->L, LATER_POSITIONS, address);
  lua_Integer position = lua_tointeger(f->L, -1);
  lua_pop(f->L, 1);
  return position;
}

static lua_Integer add_node(flattening *f, int value) {
  lua_State *L = f->L;
  lua_Integer position = find_node(f, value);
  f->has_shared |= position != 0 && lua_istable(L, value);
  if (position != 0) return position;
  lua_pushvalue(L, value);
  lua_rawseti(L, NODES, position = ++f->node_count);
  if (position <= FEW_NODES) {
    f->first_nodes[position - 1] = lua_topointer(L, value);
    return position;
  }
  if (position == FEW_NODES + 1) lua_createtable(L, 0, 4 * FEW_NODES), lua_replace(L, LATER_POSITIONS);
  lua_pushinteger(L, position);
  lua_rawsetp(L, LATER_POSITIONS, lua_topointer(L, value));
  return position;
}

static bool can_be_node(lua_State *L, int value) {
  int type = lua_type(L, value);
  return type == LUA_TTABLE || type == LUA_TUSERDATA;
}

static bool is_skipped(lua_State *L) {
  if (lua_isnil(L, SKIPS)) return false;
  lua_pushvalue(L, SKIPS);
  lua_pushvalue(L, ENTRY_KEY);
  lua_pushvalue(L, ENTRY_VALUE);
  lua_call(L, 2, 1);
  return lua_toboolean(L, -1);
}

static void add_entries(flattening *f, lua_Integer holder) {
  lua_State *L = f->L;
  for (lua_pushnil(L); lua_next(L, TABLE); lua_settop(L, ENTRY_KEY)) {
    if (!can_be_node(L, ENTRY_VALUE) || is_skipped(L)) continue;
    lua_pushinteger(L, add_node(f, ENTRY_VALUE));
    lua_pushvalue(L, ENTRY_KEY);
    lua_pushinteger(L, holder);
    for (int part = 0; part < EDGE_LENGTH; part++) lua_rawseti(L, EDGES, ++f->edge_end);
  }
}

/* The list of nodes stands in for recursion, as tables may nest without end. */
static int flatten(lua_State *L) {
  enum { USUAL_NODES = 16 }; /* as growing a table costs more than filling it */
  lua_settop(L, RULE);
  lua_createtable(L, USUAL_NODES, 0);
  lua_createtable(L, USUAL_NODES * EDGE_LENGTH, 0);
  lua_pushnil(L);
  flattening f = {L};
  if (can_be_node(L, ROOT)) add_node(&f, ROOT);
  for (lua_Integer holder = 1; holder <= f.node_count; holder++, lua_settop(L, LATER_POSITIONS)) {
    if (lua_rawgeti(L, NODES, holder) != LUA_TTABLE) continue;
    if (!lua_isnil(L, RULE)) {
      lua_pushvalue(L, RULE);
      lua_pushvalue(L, TABLE);
      lua_call(L, 1, 2);
    }
    lua_settop(L, FURTHER);
    if (!lua_isboolean(L, SKIPS)) add_entries(&f, holder);
    for (lua_Integer i = 1; lua_istable(L, FURTHER) && lua_rawgeti(L, FURTHER, i) != LUA_TNIL; i++, lua_pop(L, 1))
      add_node(&f, FURTHER + 1);
  }
  lua_settop(L, EDGES);
  lua_createtable(L, 0, 3);
  lua_insert(L, NODES);
  lua_setfield(L, NODES, "edges");
  lua_setfield(L, NODES, "nodes");
  lua_pushboolean(L, f.has_shared);
  lua_setfield(L, NODES, "has_shared");
  return 1;
}

/* ---- Putting together. These take a structure, and a table of new nodes by position. ---- */

enum { FLAT = 1, MADE, SETTING, OLD_NODES, OLD_EDGES };

/* Returns the length of the list of edges. */
static lua_Integer open_structure(lua_State *L) {
  luaL_checktype(L, FLAT, LUA_TTABLE);
  lua_settop(L, SETTING);
  lua_getfield(L, FLAT, "nodes");
  lua_getfield(L, FLAT, "edges");
  luaL_checktype(L, OLD_NODES, LUA_TTABLE);
  luaL_checktype(L, OLD_EDGES, LUA_TTABLE);
  return (lua_Integer)lua_rawlen(L, OLD_EDGES);
}

static int push_made(lua_State *L, lua_Integer edge, int end) {
  return lua_rawgeti(L, MADE, push_position(L, OLD_EDGES, edge + end));
}

/* Sets the edge's key in the table to the value on top of the stack. */
static void set_entry(lua_State *L, int table, lua_Integer edge) {
  lua_rawgeti(L, OLD_EDGES, edge + KEY);
  lua_pushvalue(L, -2);
  lua_rawset(L, table);
}

static int unflatten(lua_State *L) {
  enum { NEW_HOLDER = OLD_EDGES + 2 };
  lua_Integer length = open_structure(L);
  luaL_checktype(L, MADE, LUA_TTABLE);
  bool clears = lua_toboolean(L, SETTING);
  for (lua_Integer edge = 1; edge < length; edge += EDGE_LENGTH, lua_settop(L, OLD_EDGES))
    if (push_made(L, edge, HOLDER) == LUA_TTABLE && (push_made(L, edge, HELD) != LUA_TNIL || clears))
      set_entry(L, NEW_HOLDER, edge);
  lua_rawgeti(L, MADE, 1);
  return 1;
}

static bool add_holder(lua_State *L, lua_Integer edge) {
  lua_Integer holder = push_position(L, OLD_EDGES, edge + HOLDER);
  if (lua_rawgeti(L, MADE, holder) != LUA_TNIL || push_made(L, edge, HELD) == LUA_TNIL) return false;
  lua_pushvalue(L, SETTING);
  lua_rawgeti(L, OLD_NODES, holder);
  lua_call(L, 1, 1);
  luaL_checktype(L, -1, LUA_TTABLE);
  lua_rawseti(L, MADE, holder);
  return true;
}

/* From the inside out, one pass is enough unless tables are shared. */
static int add_holders(lua_State *L) {
  lua_Integer length = open_structure(L);
  lua_getfield(L, FLAT, "has_shared");
  bool has_shared = lua_toboolean(L, -1), has_grown, goes_outwards = true;
  luaL_checktype(L, MADE, LUA_TTABLE);
  do {
    has_grown = false;
    for (lua_Integer edge = 1; edge < length; edge += EDGE_LENGTH, lua_settop(L, OLD_EDGES))
      has_grown |= add_holder(L, goes_outwards ? length - 1 - edge : edge);
    goes_outwards = !goes_outwards;
  } while (has_grown && has_shared);
  return 0;
}

/* Each table is made with room for its entries. Those of one table lie together among the edges. A quantised matrix is
 * a leaf, so it gets none. */
static int plain(lua_State *L) {
  enum { OLD_NODE = OLD_EDGES + 1 };
  lua_Integer length = open_structure(L), count = (lua_Integer)lua_rawlen(L, OLD_NODES), edge = 1;
  luaL_checktype(L, MADE, LUA_TTABLE);
  for (lua_Integer position = 1; position <= count; position++, lua_settop(L, OLD_EDGES)) {
    if (lua_rawgeti(L, OLD_NODES, position) != LUA_TTABLE) continue;
    int entries = 0, fields = 0;
    for (; edge < length && push_position(L, OLD_EDGES, edge + HOLDER) == position; edge += EDGE_LENGTH, lua_pop(L, 2))
      lua_rawgeti(L, OLD_EDGES, edge + KEY) == LUA_TNUMBER ? entries++ : fields++;
    if (lua_rawgeti(L, MADE, position) != LUA_TNIL || is_quantized_at(L, OLD_NODE)) continue;
    lua_createtable(L, entries, fields);
    lua_rawseti(L, MADE, position);
  }
  lua_settop(L, MADE);
  return unflatten(L);
}

/* ---- Comparing ---- */

static int is_intact(lua_State *L) {
  lua_Integer length = open_structure(L);
  bool is_same = true;
  for (lua_Integer edge = 1; is_same && edge < length; edge += EDGE_LENGTH, lua_settop(L, OLD_EDGES)) {
    if (lua_rawgeti(L, OLD_NODES, push_position(L, OLD_EDGES, edge + HOLDER)) != LUA_TTABLE) return 0;
    lua_rawgeti(L, OLD_EDGES, edge + KEY);
    lua_rawget(L, -2);
    lua_rawgeti(L, OLD_NODES, push_position(L, OLD_EDGES, edge + HELD));
    is_same = lua_rawequal(L, -1, -3);
  }
  lua_pushboolean(L, is_same);
  return 1;
}

static lua_Integer count_held_nodes(lua_State *L, int table) {
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count += can_be_node(L, -1);
  return count;
}

static int align(lua_State *L) {
  enum { OTHER = MADE, FOUND = OLD_EDGES + 1 };
  lua_Integer length = open_structure(L), unmatched = 0;
  lua_createtable(L, (int)lua_rawlen(L, OLD_NODES), 0);
  lua_pushvalue(L, OTHER);
  lua_rawseti(L, FOUND, 1);
  if (lua_istable(L, OTHER)) unmatched = count_held_nodes(L, OTHER);
  for (lua_Integer edge = 1; edge < length; edge += EDGE_LENGTH, lua_settop(L, FOUND)) {
    lua_Integer held = push_position(L, OLD_EDGES, edge + HELD);
    if (lua_rawgeti(L, FOUND, push_position(L, OLD_EDGES, edge + HOLDER)) != LUA_TTABLE) continue;
    lua_rawgeti(L, OLD_EDGES, edge + KEY);
    int type = lua_rawget(L, -2), value = lua_gettop(L);
    if (type != LUA_TTABLE && type != LUA_TUSERDATA) continue;
    if (type != lua_rawgeti(L, OLD_NODES, held)) return 0;
    unmatched--;
    if (lua_rawgeti(L, FOUND, held) != LUA_TNIL) {
      if (lua_rawequal(L, -1, value)) continue;
      return 0;
    }
    if (type == LUA_TTABLE) unmatched += count_held_nodes(L, value);
    lua_pushvalue(L, value);
    lua_rawseti(L, FOUND, held);
  }
  return unmatched == 0;
}

static ty_status push_tools(call *c) {
  static const luaL_Reg tools[] = {{"flatten", flatten}, {"unflatten", unflatten}, {"add_holders", add_holders},
                                   {"plain", plain},     {"is_intact", is_intact}, {"align", align},
                                   {NULL, NULL}};
  lua_newtable(c->L);
  luaL_setfuncs(c->L, tools, 0);
  return TY_OK;
}

const function_row tree_functions[] = {
    {"tree_tools", push_tools, ""},
    {NULL},
};
