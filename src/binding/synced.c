/* One array on the host and on a GPU. */
#include "binding/binding.h"

static void release_synced(object *self) { ty_synced_free(self->synced); }

const object_kind synced_kind = {"synced", "synced memory", release_synced};

static const char *const head_names[] = {[TY_HEAD_UNINITIALIZED] = "uninitialized",
                                         [TY_HEAD_CPU] = "cpu",
                                         [TY_HEAD_CUDA] = "cuda",
                                         [TY_HEAD_SYNCED] = "synced"};

static ty_device_kind side_of(const call *c) { return (ty_device_kind)c->function->row.variant; }

static ty_status synced(call *c) {
  ty_shape shape = shape_at(c, 1);
  ty_device gpu = device_option(c, (ty_device){TY_CUDA, TY_CURRENT_GPU});
  return ty_synced_new(&shape, dtype_option(c, ty_default_float()), gpu, &c->made->synced);
}

static ty_status readable_side(call *c) { return ty_synced_side(self_of(c), side_of(c), false, result_of(c)); }

static ty_status writable_side(call *c) { return ty_synced_side(self_of(c), side_of(c), true, result_of(c)); }

static ty_status adopt(call *c) { return ty_synced_adopt(self_of(c), side_of(c), tensor_at(c, 2)); }

static ty_status push(call *c) { return ty_synced_push(self_of(c), optional_object_at(c, 2, &stream_kind)); }

static ty_status head(call *c) {
  lua_pushstring(c->L, head_names[ty_synced_get_state(self_of(c)).head]);
  return TY_OK;
}

static ty_status nbytes(call *c) {
  lua_pushinteger(c->L, ty_synced_get_state(self_of(c)).nbytes);
  return TY_OK;
}

static ty_status copies(call *c) {
  ty_synced_state state = ty_synced_get_state(self_of(c));
  lua_pushinteger(c->L, state.copies_to_gpu);
  lua_pushinteger(c->L, state.copies_to_host);
  return TY_OK;
}

static ty_status to_text(call *c) {
  if (!c->self->pointer) return push_freed_text(c);
  ty_synced_state state = ty_synced_get_state(self_of(c));
  push_shape(c->L, &state.shape);
  lua_pushfstring(c->L, "synced %s %s %s, head: %s", luaL_tolstring(c->L, -1, NULL), ty_dtype_name(state.dtype),
                  ty_device_name(state.gpu), head_names[state.head]);
  lua_replace(c->L, c->top + 1);
  lua_settop(c->L, c->top + 1);
  return TY_OK;
}

const function_row synced_functions[] = {
    {"synced", synced, "shape...", "dtype device", &synced_kind},
    {NULL},
};

const function_row synced_methods[] = {
    {"cpu", readable_side, "synced", NULL, &tensor_kind, TY_CPU},
    {"cuda", readable_side, "synced", NULL, &tensor_kind, TY_CUDA},
    {"mutable_cpu", writable_side, "synced", NULL, &tensor_kind, TY_CPU},
    {"mutable_cuda", writable_side, "synced", NULL, &tensor_kind, TY_CUDA},
    {"set_cpu", adopt, "synced tensor", .variant = TY_CPU},
    {"set_cuda", adopt, "synced tensor", .variant = TY_CUDA},
    {"push", push, "synced stream?"},
    {"head", head, "synced"},
    {"nbytes", nbytes, "synced"},
    {"copies", copies, "synced"},
    {"__tostring", to_text, "synced"},
    {NULL},
};
