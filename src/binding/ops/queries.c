/* Questions about a tensor. */
#include "binding/declared.h"

ty_status push_sizes(call *c, const int64_t *sizes) {
  ty_shape shape;
  shape.ndim = ty_tensor_shape(self_of(c))->ndim;
  for (int axis = 0; axis < shape.ndim; axis++) shape.sizes[axis] = sizes[axis];
  push_shape(c->L, &shape);
  return TY_OK;
}

ty_status push_size(call *c, int64_t dim) {
  int64_t size;
  TRY(ty_tensor_size(self_of(c), dim, &size));
  lua_pushinteger(c->L, size);
  return TY_OK;
}

ty_status push_data_pointer(call *c) {
  if (c->was_recording)
    refuse(c, "a function that is being compiled cannot see addresses, which change from run to run");
  if (ty_tensor_is_revoked(self_of(c))) refuse(c, "the tensor's memory has been revoked by its owner");
  void *data = ty_tensor_data(self_of(c));
  if (data)
    lua_pushlightuserdata(c->L, data);
  else
    lua_pushnil(c->L);
  return TY_OK;
}

static ty_status is_tensor(call *c) {
  lua_pushboolean(c->L, to_object(c->L, 1, &tensor_kind) != NULL);
  return TY_OK;
}

const function_row query_functions[] = {
    {"is_tensor", is_tensor, "value", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
