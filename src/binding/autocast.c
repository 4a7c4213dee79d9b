/* ty.autocast. While one is open, the trampoline has an operation's arguments cast as its declaration says. The casts
 * are calls of `to`, which the tape and a recording see as any other.
 *
 * It holds only for the calls that a script makes itself. Tycho's own Lua, such as the body of an operation or the
 * backward pass, chooses its dtypes. */
#include "binding/binding.h"

/* Its address is the registry's key for the method `to`. */
static const char cast_key;

/* What an open block points to. The first one switches it off. */
static const ty_dtype settings[] = {TY_FLOAT32, TY_BFLOAT16, TY_FLOAT16};

static void release_autocast(object *self) { self->state->open_autocasts--; }

const object_kind autocast_kind = {"autocast", "an autocast", release_autocast};

ty_dtype autocast_setting(lua_State *L, const module_state *state) {
  const ty_dtype *setting = state->open_autocasts ? innermost_block(L, &autocast_kind) : NULL;
  return setting && ty_is_half(*setting) ? *setting : TY_DEFAULT_DTYPE;
}

static ty_dtype dtype_in_force(lua_State *L, const module_state *state) {
  return state->in_library ? TY_DEFAULT_DTYPE : autocast_setting(L, state);
}

ty_dtype autocast_of(call *c) {
  if (!c->state->open_autocasts || c->function->gives_self || option(c, "out") != ABSENT) return TY_DEFAULT_DTYPE;
  return dtype_in_force(c->L, c->state);
}

ty_dtype widened_by_autocast(call *c, const ty_tensor *tensor) {
  return autocast_of(c) != TY_DEFAULT_DTYPE && ty_is_half(ty_tensor_dtype(tensor)) ? TY_FLOAT32 : TY_DEFAULT_DTYPE;
}

void push_autocast(lua_State *L, ty_dtype dtype) {
  if (dtype == TY_DEFAULT_DTYPE)
    lua_pushnil(L);
  else
    push_dtype(L, dtype);
}

/* ---- Casting arguments ---- */

static ty_dtype dtype_of(lua_State *L, int index) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->tensor ? ty_tensor_dtype(found->tensor) : TY_DEFAULT_DTYPE;
}

static bool is_to_cast(ty_dtype own, ty_dtype target) {
  return own != TY_DEFAULT_DTYPE && own != target && ty_math_dtype(own) == TY_FLOAT32;
}

/* A call with `out` has been told its dtype, and one with float64 or complex numbers needs that precision. Options are
 * not cast. */
static bool needs_casts(lua_State *L, const function *called, ty_dtype target) {
  bool needs = false, is_exempt = false, has_float32 = false;
  for (int index = lua_gettop(L); index > 0; index--) {
    bool is_table = lua_istable(L, index);
    if (is_table) {
      is_exempt |= lua_getfield(L, index, "out") != LUA_TNIL;
      lua_pop(L, 1);
    }
    for (lua_Integer entry = is_table ? (lua_Integer)lua_rawlen(L, index) : 1; entry > 0; entry--) {
      is_table ? (void)lua_rawgeti(L, index, entry) : lua_pushvalue(L, index);
      ty_dtype own = dtype_of(L, -1);
      needs |= is_to_cast(own, target);
      has_float32 |= own == TY_FLOAT32;
      is_exempt |= own == TY_FLOAT64 || own == TY_COMPLEX64 || own == TY_COMPLEX128;
      lua_pop(L, 1);
    }
  }
  return needs && !is_exempt && (has_float32 || !(called->row.flags & TAKES_WIDEST));
}

/* Replaces the value on top of the stack if need be, and then lists the copy. */
static void cast_top(lua_State *L, ty_dtype target, int copies) {
  if (!is_to_cast(dtype_of(L, -1), target)) return;
  module_state *state = to_object(L, -1, &tensor_kind)->state;
  if (!state->taping || !push_shared_cast(L, state, target)) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &cast_key);
    lua_pushvalue(L, -2);
    push_dtype(L, target);
    lua_call(L, 2, 1);
  }
  lua_remove(L, -2);
  lua_pushvalue(L, -1);
  lua_rawseti(L, copies, (lua_Integer)lua_rawlen(L, copies) + 1);
}

static void push_cast(lua_State *L, int index, ty_dtype target, int copies) {
  if (!lua_istable(L, index) || lua_rawlen(L, index) == 0) {
    lua_pushvalue(L, index);
    cast_top(L, target, copies);
    return;
  }
  lua_newtable(L);
  int list = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, index); lua_rawset(L, list)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    if (lua_isinteger(L, -2)) cast_top(L, target, copies);
  }
  if (lua_getmetatable(L, index)) lua_setmetatable(L, list);
}

static void free_copies(lua_State *L, int copies) {
  for (lua_Integer entry = 1; lua_rawgeti(L, copies, entry) != LUA_TNIL; entry++, lua_pop(L, 1)) {
    object *copy = to_object(L, -1, &tensor_kind);
    if (copy) release_object(copy);
  }
  lua_pop(L, 1);
}

int call_autocast(lua_State *L, const function *called) {
  ty_dtype target = called->gives_self ? TY_DEFAULT_DTYPE : dtype_in_force(L, called->state);
  if (target != TY_DEFAULT_DTYPE && !(called->row.flags & TAKES_HALF)) target = TY_FLOAT32;
  if (target == TY_DEFAULT_DTYPE || !needs_casts(L, called, target)) return call_uncast(L);

  int count = lua_gettop(L), copies = count + 1;
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  lua_createtable(L, count, 0);
  for (int upvalue = 1; upvalue <= EXTRA_UPVALUE; upvalue++) lua_pushvalue(L, lua_upvalueindex(upvalue));
  lua_pushcclosure(L, call_uncast, EXTRA_UPVALUE);
  for (int index = 1; index <= count; index++) push_cast(L, index, target, copies);
  lua_call(L, count, LUA_MULTRET);
  luaL_checkstack(L, 1, NULL);
  free_copies(L, copies);
  return lua_gettop(L) - copies;
}

/* ---- Blocks ---- */

void open_autocast(lua_State *L, int methods) {
  lua_getfield(L, methods, tensor_kind.noun);
  lua_getfield(L, -1, "to");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &cast_key);
  lua_pop(L, 1);
}

static ty_status autocast(call *c) {
  bool is_false = c->count > 0 && !lua_toboolean(c->L, 1);
  const ty_dtype *setting = &settings[is_false ? 0 : CHOICE_AT(c, 1, "float32", "bfloat16", "float16")];
  begin_block(c);
  c->made->pointer = (void *)setting;
  c->state->open_autocasts++;
  return TY_OK;
}

static ty_status autocast_dtype(call *c) {
  push_autocast(c->L, autocast_setting(c->L, c->state));
  return TY_OK;
}

static ty_status to_text(call *c) {
  const ty_dtype *setting = c->self->pointer;
  lua_pushfstring(c->L, setting ? "autocast to %s" : "autocast (closed)", setting ? ty_dtype_name(*setting) : "");
  return TY_OK;
}

const function_row autocast_functions[] = {
    {"autocast", autocast, "dtype", NULL, &autocast_kind},
    {"autocast_dtype", autocast_dtype, ""},
    {NULL},
};

const function_row autocast_methods[] = {
    {"__close", free_self, "autocast", .flags = ANY_TABLES | UNTAPED},
    {"__tostring", to_text, "autocast"},
    {NULL},
};
