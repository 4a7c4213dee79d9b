/* The GPUs themselves. */
#include "binding/binding.h"

static ty_status is_available(call *c) {
  int count;
  bool available = ty_cuda_device_count(&count) == TY_OK;
  lua_pushboolean(c->L, available);
  if (!available) lua_pushstring(c->L, ty_error_message());
  return TY_OK;
}

static ty_status device_count(call *c) {
  int count;
  lua_pushinteger(c->L, ty_cuda_device_count(&count) == TY_OK ? count : 0);
  return TY_OK;
}

static ty_status current_device(call *c) {
  int count;
  TRY(ty_cuda_device_count(&count));
  lua_pushinteger(c->L, ty_cuda_selected().device);
  return TY_OK;
}

/* Under a guard the change lasts as long as the guard. */
static ty_status set_device(call *c) {
  if (!c->guard) need_permission(c, TY_LUA_SETTINGS);
  integer_at(c, 1);
  TRY(ty_cuda_select((ty_cuda_selection){gpu_at(c, 1), ty_cuda_selected().stream}));
  if (c->guard) selection_of(c->guard)->device = ty_cuda_selected().device;
  return TY_OK;
}

static ty_status properties(call *c) {
  ty_gpu_properties found;
  TRY(ty_cuda_properties(gpu_at(c, 1), &found));
  push_record(c->L, 5);
  set_string_field(c->L, "name", found.name);
  set_integer_field(c->L, "total_memory", (int64_t)found.total_memory);
  set_integer_field(c->L, "major", found.major);
  set_integer_field(c->L, "minor", found.minor);
  set_integer_field(c->L, "multiprocessors", found.multiprocessors);
  return TY_OK;
}

static ty_status mem_info(call *c) {
  size_t free_bytes, total_bytes;
  TRY(ty_cuda_mem_info(gpu_at(c, 1), &free_bytes, &total_bytes));
  lua_pushinteger(c->L, (lua_Integer)free_bytes);
  lua_pushinteger(c->L, (lua_Integer)total_bytes);
  return TY_OK;
}

static ty_status synchronize(call *c) { return ty_cuda_synchronize(gpu_at(c, 1)); }

static ty_status allow_tf32(call *c) {
  need_permission(c, TY_LUA_SETTINGS);
  if (c->was_recording) refuse(c, "a compiled function runs with one setting throughout: set this outside it");
  lua_pushboolean(c->L, ty_cuda_allow_tf32(boolean_at(c, 1)));
  return TY_OK;
}

static ty_status context(call *c) {
  ty_stream *current;
  void *cublas;
  push_record(c->L, 3);
  object *handle = push_object(c, &stream_kind);
  TRY(ty_cuda_current_stream(TY_CURRENT_GPU, &current));
  TRY(ty_cuda_cublas(&cublas));
  ty_stream_retain(current);
  handle->stream = current;
  lua_setfield(c->L, -2, "stream");
  set_integer_field(c->L, "device", ty_stream_device(current));
  if (!cublas) return TY_OK;
  lua_pushlightuserdata(c->L, cublas);
  lua_setfield(c->L, -2, "cublas");
  return TY_OK;
}

const function_row gpu_functions[] = {
    {"is_available", is_available, ""},
    {"device_count", device_count, ""},
    {"current_device", current_device, ""},
    {"set_device", set_device, "index"},
    {"properties", properties, "index?"},
    {"mem_info", mem_info, "index?"},
    {"synchronize", synchronize, "index?"},
    {"allow_tf32", allow_tf32, "allow"},
    {"context", context, ""},
    {NULL},
};
