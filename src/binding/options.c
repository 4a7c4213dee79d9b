/* Sorts what a call was given into arguments and options, and refuses what its row does not list. */
#include "binding/quantized.h"

#include <string.h>

/* Longer lists are data, and walking them only to find names would cost as much as reading them. */
enum { LONGEST_LIST_WALKED = 64 };

/* The words are so short that plain loops beat the C library's. */
static const char *next_word(const char *words) {
  while (*words && *words++ != ' ') continue;
  return words;
}

/* Lua ends the word with a zero, so the comparison stops there. */
static bool has_word(const char *words, const char *word, size_t length) {
  while (words && *words) {
    size_t same = 0;
    while (words[same] > ' ' && words[same] == word[same]) same++;
    if (same == length && words[same] <= ' ') return true;
    words = next_word(words + same);
  }
  return false;
}

/* Keeps the name and the value on top of the stack there, as an option. */
static void accept_option(call *c) {
  const char *known = c->function->row.options;
  size_t length;
  const char *name = lua_tolstring(c->L, -2, &length);
  if (!has_word(known, name, length))
    refuse(c, "unknown option '%.60s'; %s%s", name, known ? "the options are: " : "there are none", known ? known : "");
  c->initials |= initial_bit(name);
  luaL_checkstack(c->L, LUA_MINSTACK, NULL);
}

static void look_options_up(call *c, int table) {
  lua_State *L = c->L;
  for (const char *name = c->function->row.options; name && *name; name = next_word(name)) {
    lua_pushlstring(L, name, strcspn(name, " "));
    lua_pushvalue(L, -1);
    if (lua_gettable(L, table) == LUA_TNIL)
      lua_pop(L, 2);
    else
      accept_option(c);
  }
}

static void take_options(call *c, int table) {
  lua_State *L = c->L;
  lua_Unsigned length = lua_rawlen(L, table);
  if (length > LONGEST_LIST_WALKED) {
    lua_pushinteger(L, (lua_Integer)length);
  } else {
    lua_pushnil(L);
  }
  while (lua_next(L, table)) {
    if (lua_type(L, -2) == LUA_TSTRING) {
      accept_option(c);
      lua_pushvalue(L, -2);
    } else if (lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < length) {
      lua_pop(L, 1);
    } else {
      refuse(c, "argument %d is not a list: it has the key %s", table, describe_value(L, -2).text);
    }
  }
  /* The walk misses options that are inherited, and may have started after some. */
  bool has_metatable = lua_getmetatable(L, table);
  if (has_metatable) lua_pop(L, 1);
  if (has_metatable || length > LONGEST_LIST_WALKED) look_options_up(c, table);
  if (has_metatable && (lua_Unsigned)luaL_len(L, table) != length)
    refuse(c, "argument %d is not a plain list: its __len disagrees with its entries", table);
}

/* A nil among plain sizes is a mistake, and no stand-in for a table of options. */
static bool is_only_options(const call *c, int index) {
  const function *called = c->function;
  int type = lua_type(c->L, index);
  if (type == LUA_TNIL) return !called->variadic || (called->row.options && lua_istable(c->L, index - 1));
  return type == LUA_TTABLE && called->row.options && lua_rawlen(c->L, index) == 0 && !is_quantized_at(c->L, index);
}

void refuse_surplus(call *c, int index) {
  refuse(c, "argument %d (%s) is one too many", index, describe_value(c->L, index).text);
}

void arrange_arguments(call *c) {
  lua_State *L = c->L;
  const function *called = c->function;
  int given = c->count;
  c->options_start = c->options_end = c->top = given < called->listed ? called->listed : given;
  if (given < called->listed) lua_settop(L, called->listed);

  if (given > called->required && is_only_options(c, given)) c->count--;
  if (c->count > called->listed && !called->variadic && !called->is_metamethod) refuse_surplus(c, called->listed + 1);
  if (called->row.flags & ANY_TABLES) return;

  int first = called->row.flags & OPTIONS_APART ? called->listed + 1 : c->self ? 2 : 1;
  for (int index = first; index <= given; index++) {
    if (!lua_istable(L, index) || is_quantized_at(L, index)) continue;
    take_options(c, index);
    c->options_end = c->top = lua_gettop(L);
  }
  if (c->count == given) return;
  lua_pushnil(L);
  lua_replace(L, given);
}

int find_option(const call *c, const char *name) {
  for (int index = c->options_end; index > c->options_start; index -= 2)
    if (strcmp(lua_tostring(c->L, index - 1), name) == 0) return index;
  return ABSENT;
}
