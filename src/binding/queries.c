/* Questions about a tensor. */
#include "binding/binding.h"

typedef enum { DIM, NUMEL, ELEMENT_SIZE, NBYTES, BYTE_OFFSET } measure;
typedef enum { IS_CPU, IS_CUDA, IS_PINNED, IS_CONTIGUOUS } property;

static int64_t measure_of(const ty_tensor *tensor, measure which) {
  switch (which) {
  case DIM: return ty_tensor_shape(tensor)->ndim;
  case NUMEL: return ty_tensor_numel(tensor);
  case ELEMENT_SIZE: return (int64_t)ty_dtype_size(ty_tensor_dtype(tensor));
  case NBYTES: return ty_tensor_numel(tensor) * measure_of(tensor, ELEMENT_SIZE);
  default: return ty_tensor_byte_offset(tensor);
  }
}

static bool has_property(const ty_tensor *tensor, property which) {
  switch (which) {
  case IS_CPU: return ty_tensor_location(tensor).device.kind == TY_CPU;
  case IS_CUDA: return ty_tensor_location(tensor).device.kind == TY_CUDA;
  case IS_PINNED: return ty_tensor_location(tensor).pinned;
  default: return ty_tensor_is_contiguous(tensor);
  }
}

static ty_status ask_measure(call *c) {
  lua_pushinteger(c->L, measure_of(self_of(c), (measure)c->function->row.variant));
  return TY_OK;
}

static ty_status ask_property(call *c) {
  lua_pushboolean(c->L, has_property(self_of(c), (property)c->function->row.variant));
  return TY_OK;
}

static ty_status shape(call *c) {
  push_shape(c->L, ty_tensor_shape(self_of(c)));
  return TY_OK;
}

static ty_status strides(call *c) {
  ty_shape steps = *ty_tensor_shape(self_of(c));
  for (int axis = 0; axis < steps.ndim; axis++) steps.sizes[axis] = ty_tensor_strides(self_of(c))[axis];
  push_shape(c->L, &steps);
  return TY_OK;
}

static ty_status size(call *c) {
  if (!is_given(c, 2)) return shape(c);
  int64_t found;
  TRY(ty_tensor_size(self_of(c), integer_at(c, 2), &found));
  lua_pushinteger(c->L, found);
  return TY_OK;
}

static ty_status length(call *c) {
  const ty_shape *sizes = ty_tensor_shape(self_of(c));
  if (sizes->ndim == 0) refuse(c, "a 0-d tensor has no length");
  lua_pushinteger(c->L, sizes->sizes[0]);
  return TY_OK;
}

static ty_status dtype(call *c) {
  lua_pushstring(c->L, ty_dtype_name(ty_tensor_dtype(self_of(c))));
  return TY_OK;
}

static ty_status device(call *c) {
  lua_pushstring(c->L, ty_device_name(ty_tensor_location(self_of(c)).device));
  return TY_OK;
}

static ty_status location(call *c) {
  push_location(c->L, ty_tensor_location(self_of(c)));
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
    {"is_tensor", is_tensor, "value", .flags = ANY_TABLES},
    {NULL},
};

const function_row query_methods[] = {
    {"shape", shape, "tensor"},
    {"strides", strides, "tensor"},
    {"size", size, "tensor dim?"},
    {"__len", length, "tensor"},
    {"dim", ask_measure, "tensor", .variant = DIM},
    {"numel", ask_measure, "tensor", .variant = NUMEL},
    {"element_size", ask_measure, "tensor", .variant = ELEMENT_SIZE},
    {"nbytes", ask_measure, "tensor", .variant = NBYTES},
    {"byte_offset", ask_measure, "tensor", .variant = BYTE_OFFSET},
    {"is_cpu", ask_property, "tensor", .variant = IS_CPU},
    {"is_cuda", ask_property, "tensor", .variant = IS_CUDA},
    {"is_pinned", ask_property, "tensor", .variant = IS_PINNED},
    {"is_contiguous", ask_property, "tensor", .variant = IS_CONTIGUOUS},
    {"dtype", dtype, "tensor"},
    {"device", device, "tensor"},
    {"location", location, "tensor"},
    {"data_ptr", push_data_pointer, "tensor"},
    {NULL},
};
