/* Raw buffers, which the engine knows as vectors of uint8. */
#include "binding/binding.h"

const object_kind buffer_kind = {"buffer", "a buffer", release_tensor};

static ty_status length(call *c) {
  lua_pushinteger(c->L, ty_tensor_numel(self_of(c)));
  return TY_OK;
}

static ty_status fill(call *c) {
  return ty_fill(self_of(c), (ty_scalar){TY_SCALAR_INTEGER, .integer = integer_at(c, 2)});
}

static ty_status copy(call *c) {
  ty_tensor *target = self_of(c);
  const ty_tensor *source = object_at(c, 2, &buffer_kind);
  if (ty_tensor_numel(source) != ty_tensor_numel(target))
    refuse(c, "cannot copy %lld bytes into a buffer of %lld", (long long)ty_tensor_numel(source),
           (long long)ty_tensor_numel(target));
  return ty_copy(target, source, flag_option(c, "non_blocking"));
}

static ty_status write_bytes(call *c) {
  size_t size;
  const char *bytes = bytes_at(c, 2, &size);
  ty_shape shape = {1, {(int64_t)size}};
  ty_tensor *window;
  TRY(ty_from_buffer(self_of(c), integer_or(c, 3, 0), &shape, TY_UINT8, &window));
  ty_status status = ty_write_bytes(window, bytes, size);
  ty_free(&window);
  return status;
}

static ty_status to_text(call *c) {
  const ty_tensor *bytes = c->self->tensor;
  if (!bytes) return push_freed_text(c);
  lua_pushfstring(c->L, "buffer of %I bytes on %s", (lua_Integer)ty_tensor_numel(bytes),
                  ty_device_name(ty_tensor_location(bytes).device));
  return TY_OK;
}

static ty_status from_buffer(call *c) {
  const ty_tensor *buffer = object_at(c, 1, &buffer_kind);
  ty_shape shape = shape_at(c, 2);
  return ty_from_buffer(buffer, integer_or(c, option(c, "byte_offset"), 0), &shape, dtype_option(c, TY_FLOAT32),
                        result_of(c));
}

const function_row buffer_functions[] = {
    {"from_buffer", from_buffer, "buffer shape...", "dtype byte_offset", &tensor_kind},
    {NULL},
};

const function_row buffer_methods[] = {
    {"fill_", fill, "buffer byte"},
    {"copy_", copy, "buffer source", "non_blocking"},
    {"write_", write_bytes, "buffer bytes byte_offset?"},
    {"tobytes", push_bytes, "buffer"},
    {"data_ptr", push_data_pointer, "buffer"},
    {"free", free_self, "buffer"},
    {"__close", free_self, "buffer", .flags = ANY_TABLES | UNTAPED},
    {"__len", length, "buffer"},
    {"__tostring", to_text, "buffer"},
    {NULL},
};
