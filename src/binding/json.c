/* JSON as Lua values. A null is nil, except in a list, where it is false. */
#include "binding/binding.h"
#include "io/python_json.h"

#include <math.h>
#include <string.h>

static void push_unescaped(lua_State *L, const char *text) {
  if (!strchr(text, TY_JSON_ESCAPE)) {
    lua_pushstring(L, text);
    return;
  }
  luaL_Buffer bytes;
  luaL_buffinit(L, &bytes);
  for (; *text; text++) luaL_addchar(&bytes, *text == TY_JSON_ESCAPE ? (char)(*++text == '1') : *text);
  luaL_pushresult(&bytes);
}

static void push_string_or_number(lua_State *L, const char *text) {
  if (text[0] == TY_JSON_ESCAPE && text[1] != '0' && text[1] != '1')
    lua_pushnumber(L, text[1] == 'n' ? NAN : text[1] == '-' ? -INFINITY : INFINITY);
  else
    push_unescaped(L, text);
}

/* Jansson has limited the depth. */
static void push_value(lua_State *L, json_t *value) {
  luaL_checkstack(L, 4, NULL);
  switch (json_typeof(value)) {
  case JSON_OBJECT:
    lua_createtable(L, 0, (int)json_object_size(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
      push_unescaped(L, json_object_iter_key(at));
      push_value(L, json_object_iter_value(at));
      lua_rawset(L, -3);
    }
    break;
  case JSON_ARRAY:
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      json_t *entry = json_array_get(value, i);
      push_value(L, json_typeof(entry) == JSON_NULL ? json_false() : entry);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    break;
  case JSON_STRING: push_string_or_number(L, json_string_value(value)); break;
  case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
  case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
  case JSON_NULL: lua_pushnil(L); break;
  default: lua_pushboolean(L, json_is_true(value));
  }
}

static void release_json(object *self) { json_decref(self->pointer); }

const object_kind json_kind = {"json", "parsed JSON", release_json};

enum { FROM_TEXT, FROM_FILE };

static ty_status read_json(call *c) {
  object *holder = push_object(c, &json_kind);
  json_t *value;
  if (c->function->row.variant == FROM_FILE) {
    need_permission(c, TY_LUA_FILES);
    TRY(ty_load_python_json(text_at(c, 1), &value));
  } else {
    size_t size;
    const char *text = bytes_at(c, 1, &size);
    TRY(ty_parse_python_json(text, size, &value));
  }
  holder->pointer = value;
  push_value(c->L, value);
  release_object(holder);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

const function_row json_functions[] = {
    {"parse_json", read_json, "text", .variant = FROM_TEXT},
    {"read_json", read_json, "path", .variant = FROM_FILE},
    {NULL},
};
