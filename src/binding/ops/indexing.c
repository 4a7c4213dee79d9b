/* t[key] and t[key] = value, in every form. */
#include "binding/declared.h"

enum { KEY = 2, VALUE };

typedef struct {
  int count;
  bool only_positions;
  ty_index_entry entries[TY_MAX_DIMS];
  int64_t positions[TY_MAX_DIMS];
} parsed_key;

static ty_index_entry range_at(call *c, int index) {
  int64_t length = list_length(c, index);
  if (length == 1 || length > 3) refuse(c, "a range is {first, last}, {first, last, step}, or {} for everything");
  check_is_list(c, index, length, "a range");
  if (length == 0) return (ty_index_entry){TY_INDEX_ALL};
  int64_t first = integer_in(c, index, 1), last = integer_in(c, index, 2);
  return (ty_index_entry){TY_INDEX_RANGE, first, last, length == 3 ? integer_in(c, index, 3) : 1};
}

static void add_entry(call *c, parsed_key *key, int index) {
  ty_index_entry *entry = &key->entries[key->count];
  if (lua_type(c->L, index) == LUA_TNUMBER)
    *entry = (ty_index_entry){TY_INDEX_POSITION, integer_at(c, index)};
  else if (lua_istable(c->L, index))
    *entry = range_at(c, index);
  else if (to_object(c->L, index, &tensor_kind))
    *entry = (ty_index_entry){TY_INDEX_TENSOR, .tensor = tensor_at(c, index)};
  else
    refuse_value(c, index, "a position, a table or a tensor");
  key->only_positions &= entry->kind == TY_INDEX_POSITION;
  key->positions[key->count++] = entry->first;
}

static void parse_key(call *c, parsed_key *key) {
  key->count = 0;
  key->only_positions = true;
  if (!lua_istable(c->L, KEY)) {
    add_entry(c, key, KEY);
    return;
  }
  int64_t length = list_length(c, KEY);
  if (length > TY_MAX_DIMS) refuse(c, "a tensor has at most %d dimensions, got %lld", TY_MAX_DIMS, (long long)length);
  for (int position = 1; position <= length; position++) {
    lua_rawgeti(c->L, KEY, position);
    add_entry(c, key, lua_gettop(c->L));
    lua_pop(c->L, 1);
  }
}

static bool names_one_element(call *c, const parsed_key *key) {
  return key->only_positions && key->count == ty_tensor_shape(self_of(c))->ndim;
}

static bool holds_tensors(const parsed_key *key) {
  for (int i = 0; i < key->count; i++)
    if (key->entries[i].kind == TY_INDEX_TENSOR) return true;
  return false;
}

static bool is_just_past_the_end(call *c, const parsed_key *key) {
  const ty_shape *shape = ty_tensor_shape(self_of(c));
  return lua_type(c->L, KEY) == LUA_TNUMBER && shape->ndim > 0 && key->positions[0] == shape->sizes[0] + 1;
}

/* The metatable's __advice, which is written in Lua, gives the end of the message. */
static _Noreturn void refuse_method(call *c) {
  lua_State *L = c->L;
  const char *advice = NULL;
  if (luaL_getmetafield(L, 1, "__advice") != LUA_TNIL) {
    lua_pushvalue(L, KEY);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK) advice = lua_tostring(L, -1);
  }
  refuse(c, "a tensor has no method '%.60s'%s", lua_tostring(L, KEY), advice ? advice : "");
}

/* An index gives one Lua value, so that is a 0-d tensor. It is a copy, as a real element would be. */
static ty_status push_complex_element(call *c, const parsed_key *key) {
  object *result = push_object(c, &tensor_kind);
  ty_tensor *view;
  TRY(ty_index(self_of(c), key->entries, key->count, &view));
  ty_status status = ty_clone(view, TY_DEFAULT_DTYPE, NULL, false, &result->tensor);
  ty_free(&view);
  return status;
}

ty_status push_indexed(call *c) {
  if (lua_type(c->L, KEY) == LUA_TSTRING) refuse_method(c);
  parsed_key key;
  parse_key(c, &key);
  if (is_just_past_the_end(c, &key)) {
    lua_pushnil(c->L);
    return TY_OK;
  }
  if (names_one_element(c, &key)) {
    if (ty_is_complex(ty_tensor_dtype(self_of(c)))) return push_complex_element(c, &key);
    ty_scalar value;
    TRY(ty_get(self_of(c), key.positions, key.count, &value));
    push_scalar(c->L, value);
    return TY_OK;
  }
  object *result = push_object(c, &tensor_kind);
  if (holds_tensors(&key)) parse_key(c, &key);
  return ty_index(self_of(c), key.entries, key.count, &result->tensor);
}

/* Methods are looked up far more often than elements, so they skip the trampoline. */
int index_tensor(lua_State *L) {
  if (lua_type(L, KEY) != LUA_TSTRING) return get_element(L);
  lua_pushvalue(L, KEY);
  if (lua_rawget(L, lua_upvalueindex(EXTRA_UPVALUE)) != LUA_TNIL) return 1;
  lua_pop(L, 1);
  return trampoline(L);
}

static ty_status assign_table(call *c) {
  object *values = push_object(c, &tensor_kind), *staging = push_object(c, &tensor_kind);
  parsed_key key;
  parse_key(c, &key);
  ty_tensor *target = self_of(c);
  ty_arena *arena;
  TRY(ty_arena_default(ty_tensor_location(target).device, false, &arena));
  TRY(tensor_from_lua(c, VALUE, ty_tensor_dtype(target), arena, staging, &values->tensor));
  ty_status status = ty_index_assign(target, key.entries, key.count, (ty_operand){values->tensor});
  release_object(values);
  return status;
}

ty_status assign_indexed(call *c) {
  if (lua_type(c->L, KEY) == LUA_TSTRING) refuse(c, "a tensor takes no field '%.60s'", lua_tostring(c->L, KEY));
  if (lua_istable(c->L, VALUE)) return assign_table(c);
  parsed_key key;
  parse_key(c, &key);
  ty_operand value = operand_at(c, VALUE);
  if (!value.tensor && names_one_element(c, &key)) return ty_set(self_of(c), key.positions, key.count, value.scalar);
  return ty_index_assign(self_of(c), key.entries, key.count, value);
}

static int next_row(lua_State *L) {
  lua_Integer position = luaL_intop(+, luaL_checkinteger(L, 2), 1);
  lua_pushinteger(L, position);
  return lua_geti(L, 1, position) == LUA_TNIL ? 1 : 2;
}

static ty_status iterate(call *c) {
  if (ty_tensor_shape(self_of(c))->ndim == 0) refuse(c, "a 0-d tensor has no rows");
  lua_pushcfunction(c->L, next_row);
  lua_pushvalue(c->L, 1);
  lua_pushinteger(c->L, 0);
  return TY_OK;
}

const function_row indexing_methods[] = {
    {"__pairs", iterate, "tensor", .flags = UNTAPED},
    {NULL},
};

void check_padding(call *c, ty_weight weight, int padding) {
  if (!is_given(c, padding) || (!weight.is_quantized && ty_ndim(weight.tensor) != 2)) return;
  int64_t row = integer_at(c, padding), count = weight.is_quantized ? weight.rows : weight.tensor->shape.sizes[0];
  if (row == 0 || row > count || row < -count) refuse_value(c, padding, "the position of a row");
}
