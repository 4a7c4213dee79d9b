/* The default dtype of a Lua state, and the blocks that change it for one coroutine. The engine's own belongs to the
 * thread, which hosts and other states share. So the trampoline selects it for the length of a call. */
#include "binding/binding.h"

/* What an open block points to. */
static const ty_dtype settings[] = {TY_FLOAT32, TY_FLOAT64};

static void release_block(object *self) { self->state->dtype_settings--; }

const object_kind dtype_block_kind = {"dtype_block", "a block's default dtype", release_block};

ty_dtype default_dtype_of(lua_State *L, const module_state *state) {
  bool has_blocks = state->dtype_settings > state->prefers_float64;
  const ty_dtype *of_block = has_blocks ? innermost_block(L, &dtype_block_kind) : NULL;
  return of_block ? *of_block : settings[state->prefers_float64];
}

/* A call on a float or complex tensor follows that, and so it is spared the cost. */
static bool has_dtype_to_follow(lua_State *L) {
  const object *first = to_object(L, 1, &tensor_kind);
  return first && first->tensor && ty_is_float(ty_real_dtype(ty_tensor_dtype(first->tensor)));
}

bool is_off_default_dtype(lua_State *L, const function *called) {
  if (called->row.flags & RUNS_LUA || has_dtype_to_follow(L)) return false;
  return default_dtype_of(L, called->state) != ty_default_float();
}

int call_with_default_dtype(lua_State *L, const module_state *state) {
  ty_dtype before = ty_select_default_float(default_dtype_of(L, state));
  int outcome = call_again_protected(L);
  ty_select_default_float(before);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static const ty_dtype *setting_at(call *c, int index) { return &settings[CHOICE_AT(c, index, "float32", "float64")]; }

static ty_status default_dtype(call *c) {
  if (c->count > 0)
    refuse(c, "this only reads it: use ty.set_default_dtype for a program, or ty.use_dtype for a block");
  push_dtype(c->L, default_dtype_of(c->L, c->state));
  return TY_OK;
}

static ty_status set_default_dtype(call *c) {
  module_state *state = c->state;
  bool prefers_float64 = *setting_at(c, 1) == TY_FLOAT64;
  push_dtype(c->L, settings[state->prefers_float64]);
  state->dtype_settings += prefers_float64 - state->prefers_float64;
  state->prefers_float64 = prefers_float64;
  return TY_OK;
}

static ty_status use_dtype(call *c) {
  const ty_dtype *setting = setting_at(c, 1);
  begin_block(c);
  c->made->pointer = (void *)setting;
  c->state->dtype_settings++;
  return TY_OK;
}

static ty_status to_text(call *c) {
  const ty_dtype *setting = c->self->pointer;
  lua_pushfstring(c->L, "default dtype %s", setting ? ty_dtype_name(*setting) : "(closed)");
  return TY_OK;
}

const function_row default_dtype_functions[] = {
    {"default_dtype", default_dtype, "unwanted?", .flags = UNTAPED},
    {"set_default_dtype", set_default_dtype, "dtype"},
    {"use_dtype", use_dtype, "dtype", NULL, &dtype_block_kind},
    {NULL},
};

const function_row dtype_block_methods[] = {
    {"__close", free_self, "dtype_block", .flags = ANY_TABLES | UNTAPED},
    {"__tostring", to_text, "dtype_block"},
    {NULL},
};
