/* Reads Lua values as the engine's, and pushes them back. No reader converts a string to a number or the reverse. */
#include "binding/complex_values.h"
#include "binding/quantized.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* ---- Saying what is wrong ---- */

short_text describe_value(lua_State *L, int index) {
  short_text result;
  const object_kind *kind = kind_of(L, index);
  if (lua_isinteger(L, index))
    snprintf(result.text, sizeof result.text, LUA_INTEGER_FMT, lua_tointeger(L, index));
  else if (lua_type(L, index) == LUA_TNUMBER)
    snprintf(result.text, sizeof result.text, "%.17g", lua_tonumber(L, index));
  else if (lua_type(L, index) == LUA_TSTRING)
    snprintf(result.text, sizeof result.text, "the string '%.60s'", lua_tostring(L, index));
  else if (kind)
    snprintf(result.text, sizeof result.text, "%s", kind->phrase);
  else if (is_quantized_at(L, index))
    snprintf(result.text, sizeof result.text, "a quantised matrix");
  else if (lua_isnoneornil(L, index))
    snprintf(result.text, sizeof result.text, "nil");
  else
    snprintf(result.text, sizeof result.text, "a %s", luaL_typename(L, index));
  return result;
}

void refuse_value(call *c, int index, const char *expected) {
  short_text got = describe_value(c->L, index);
  index = lua_absindex(c->L, index);
  bool is_entry = index > c->top;
  if (is_entry) index = c->list;
  const char *name = index > c->options_start ? lua_tostring(c->L, index - 1) : c->function->row.parameters;
  for (; index > 1 && strchr(name, ' '); index--) name = strchr(name, ' ') + 1;
  refuse(c, "expected %s %s '%.*s', got %s", expected, is_entry ? "in" : "for", (int)strcspn(name, " ?."), name,
         got.text);
}

void refuse_freed(call *c, const object_kind *kind) { refuse(c, "cannot use %s that has been freed", kind->phrase); }

/* ---- Objects ---- */

void *object_at(call *c, int index, const object_kind *kind) {
  const object *found = to_object(c->L, index, kind);
  if (!found) refuse_value(c, index, kind->phrase);
  if (!found->pointer) refuse_freed(c, kind);
  return found->pointer;
}

void *optional_object_at(call *c, int index, const object_kind *kind) {
  return is_given(c, index) ? object_at(c, index, kind) : NULL;
}

ty_tensor *tensor_at(call *c, int index) { return object_at(c, index, &tensor_kind); }

ty_tensor *out_of(call *c) {
  return c->function->gives_self ? self_of(c) : optional_object_at(c, option(c, "out"), &tensor_kind);
}

/* ---- Plain values ---- */

int64_t integer_or(call *c, int index, int64_t otherwise) {
  return is_given(c, index) ? integer_at(c, index) : otherwise;
}

int64_t count_at(call *c, int index) {
  int64_t count = integer_at(c, index);
  if (count < 0) refuse_value(c, index, "0 or more");
  return count;
}

double real_at(call *c, int index) {
  if (lua_type(c->L, index) != LUA_TNUMBER) refuse_value(c, index, "a number");
  return lua_tonumber(c->L, index);
}

double real_or(call *c, int index, double otherwise) { return is_given(c, index) ? real_at(c, index) : otherwise; }

double magnitude_at(call *c, int index) {
  if (lua_type(c->L, index) != LUA_TNUMBER || !(lua_tonumber(c->L, index) >= 0))
    refuse_value(c, index, "a number that is not negative");
  return lua_tonumber(c->L, index);
}

bool boolean_at(call *c, int index) {
  if (!lua_isboolean(c->L, index)) refuse_value(c, index, "true or false");
  return lua_toboolean(c->L, index);
}

bool flag_option(call *c, const char *name) {
  int index = option(c, name);
  return index != ABSENT && boolean_at(c, index);
}

int choice_at(call *c, int index, const char *const *choices) {
  char expected[256] = "";
  size_t length = 0;
  for (int i = 0; choices[i]; i++)
    if (lua_type(c->L, index) == LUA_TSTRING && strcmp(text_at(c, index), choices[i]) == 0) return i;
  for (int i = 0; choices[i] && length < sizeof expected; i++)
    length += (size_t)snprintf(expected + length, sizeof expected - length, "%s'%s'",
                               i == 0           ? ""
                               : choices[i + 1] ? ", "
                                                : " or ",
                               choices[i]);
  refuse_value(c, index, expected);
}

const char *bytes_at(call *c, int index, size_t *length) {
  if (lua_type(c->L, index) != LUA_TSTRING) refuse_value(c, index, "a string");
  return lua_tolstring(c->L, index, length);
}

const char *text_at(call *c, int index) {
  size_t length;
  const char *text = bytes_at(c, index, &length);
  if (strlen(text) != length) refuse_value(c, index, "a string without zero bytes");
  return text;
}

bool to_scalar(lua_State *L, int index, ty_scalar *scalar) {
  switch (lua_type(L, index)) {
  case LUA_TNUMBER:
    if (lua_isinteger(L, index))
      *scalar = (ty_scalar){TY_SCALAR_INTEGER, .integer = lua_tointeger(L, index)};
    else
      *scalar = (ty_scalar){TY_SCALAR_FLOAT, .real = lua_tonumber(L, index)};
    return true;
  case LUA_TBOOLEAN: *scalar = (ty_scalar){TY_SCALAR_BOOLEAN, .integer = lua_toboolean(L, index)}; return true;
  case LUA_TSTRING:
    scalar->kind = TY_SCALAR_STRING;
    scalar->bytes = lua_tolstring(L, index, &scalar->length);
    return true;
  default: return false;
  }
}

ty_scalar scalar_at(call *c, int index) {
  ty_scalar scalar;
  if (!to_scalar(c->L, index, &scalar) && !to_complex_value(c, index, &scalar))
    refuse_value(c, index, "a number, a boolean or a string");
  return scalar;
}

ty_scalar number_at(call *c, int index) {
  real_at(c, index);
  return scalar_at(c, index);
}

ty_operand operand_at(call *c, int index) {
  ty_operand operand;
  read_operand(c, index, &operand);
  return operand;
}

/* ---- Dtypes and places ---- */

ty_dtype dtype_at(call *c, int index) {
  ty_dtype dtype;
  must(c, ty_dtype_parse(text_at(c, index), &dtype));
  return dtype;
}

ty_dtype dtype_option(call *c, ty_dtype otherwise) {
  int index = option(c, "dtype");
  return index == ABSENT ? otherwise : dtype_at(c, index);
}

ty_device device_option(call *c, ty_device otherwise) {
  int index = option(c, "device");
  if (index != ABSENT) must(c, ty_device_parse(text_at(c, index), &otherwise));
  return otherwise;
}

int gpu_at(call *c, int index) {
  if (!is_given(c, index)) return TY_CURRENT_GPU;
  int64_t gpu = integer_at(c, index);
  if (gpu < 0 || gpu > INT_MAX) refuse_value(c, index, "a GPU's number, counted from 0,");
  return (int)gpu;
}

static void check_agreement(call *c, ty_location given) {
  ty_device device = device_option(c, given.device);
  if (device.kind != given.device.kind || (device.index != given.device.index && device.index != TY_CURRENT_GPU))
    refuse(c, "the allocator is on %s, but the device asked for is %s", ty_device_name(given.device),
           ty_device_name(device));
  if (option(c, "pinned") != ABSENT && flag_option(c, "pinned") != given.pinned)
    refuse(c, "the option 'pinned' disagrees with the allocator");
}

ty_arena *arena_option(call *c, ty_device otherwise) {
  ty_arena *arena = optional_object_at(c, option(c, "allocator"), &arena_kind);
  if (arena) {
    check_agreement(c, ty_arena_location(arena));
  } else {
    bool pinned = flag_option(c, "pinned");
    must(c, ty_arena_default(device_option(c, pinned ? CPU : otherwise), pinned, &arena));
  }
  return arena;
}

/* ---- Lists ---- */

int64_t list_length(call *c, int index) {
  if (!lua_istable(c->L, index) || is_quantized_at(c->L, index)) refuse_value(c, index, "a list");
  if (index <= c->top) c->list = index;
  return (int64_t)lua_rawlen(c->L, index);
}

/* Walking all entries would cost as much as reading them. Lua gives the keys of a list first, so only those after the
 * last entry are looked at. */
void check_is_list(call *c, int index, int64_t length, const char *what) {
  lua_State *L = c->L;
  index = lua_absindex(L, index);
  if (length > 0)
    lua_pushinteger(L, length);
  else
    lua_pushnil(L);
  for (; lua_next(L, index); lua_pop(L, 1))
    if (!lua_isinteger(L, -2) || (lua_Unsigned)lua_tointeger(L, -2) - 1 >= (lua_Unsigned)length)
      refuse(c, "%s is not a list: it has the key %s", what, describe_value(L, -2).text);
}

int64_t integer_in(call *c, int list, int64_t position) {
  lua_rawgeti(c->L, list, position);
  int64_t value = integer_at(c, -1);
  lua_pop(c->L, 1);
  return value;
}

static bool takes_the_rest(const call *c, int index) { return c->function->variadic && index == c->function->listed; }

ty_shape shape_at(call *c, int index) {
  bool is_list = lua_istable(c->L, index), is_last = takes_the_rest(c, index);
  if (!is_list && lua_type(c->L, index) != LUA_TNUMBER) refuse_value(c, index, "integers or a list of them");
  if (is_list && is_last && c->count > index) refuse_surplus(c, index + 1);
  int64_t count = is_list ? list_length(c, index) : is_last ? c->count - index + 1 : 1;
  if (count > TY_MAX_DIMS) refuse(c, "a tensor has at most %d dimensions, got %lld", TY_MAX_DIMS, (long long)count);
  ty_shape shape;
  shape.ndim = (int)count;
  for (int i = 0; i < count; i++) shape.sizes[i] = is_list ? integer_in(c, index, i + 1) : integer_at(c, index + i);
  return shape;
}

pair pair_at(call *c, int index) {
  bool is_list = lua_istable(c->L, index);
  if (is_list ? list_length(c, index) != 2 : lua_type(c->L, index) != LUA_TNUMBER)
    refuse_value(c, index, "an integer or a list of two");
  pair read;
  for (int i = 0; i < 2; i++) read.both[i] = is_list ? integer_in(c, index, i + 1) : integer_at(c, index);
  return read;
}

static ty_tensor *tensor_in(call *c, int list, int64_t position) {
  lua_rawgeti(c->L, list, position);
  ty_tensor *tensor = tensor_at(c, -1);
  lua_pop(c->L, 1);
  return tensor;
}

tensor_list tensor_list_at(call *c, int index) {
  int64_t length = list_length(c, index);
  if (length > INT_MAX) refuse_value(c, index, "a shorter list");
  tensor_list list = {lua_newuserdatauv(c->L, (size_t)length * sizeof(ty_tensor *), 0), (int)length};
  for (int i = 0; i < length; i++) list.items[i] = tensor_in(c, index, i + 1);
  return list;
}

void check_tensors_at(call *c, int index) {
  if (takes_the_rest(c, index) && !lua_istable(c->L, index)) {
    do tensor_at(c, index);
    while (++index <= c->count);
    return;
  }
  if (takes_the_rest(c, index) && c->count > index) refuse_surplus(c, index + 1);
  for (int64_t position = 1; position <= list_length(c, index); position++) tensor_in(c, index, position);
}

void push_argument(call *c, int index) {
  if (!takes_the_rest(c, index) || lua_istable(c->L, index)) {
    lua_pushvalue(c->L, index);
    return;
  }
  lua_createtable(c->L, c->count < index ? 0 : c->count - index + 1, 0);
  for (int each = index; each <= c->count; each++) {
    lua_pushvalue(c->L, each);
    lua_rawseti(c->L, -2, each - index + 1);
  }
}

/* ---- Results ---- */

void set_integer_field(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

void set_string_field(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}
