/* Casts, and moves between devices. */
#include "binding/declared.h"

ty_device gpu_for(call *c, const ty_tensor *tensor, int index) {
  ty_device device = ty_tensor_location(tensor).device;
  return device.kind == TY_CPU || is_given(c, index) ? (ty_device){TY_CUDA, gpu_at(c, index)} : device;
}

ty_status move_to(call *c, const ty_tensor *tensor, int target, ty_dtype dtype, bool non_blocking, ty_tensor **result) {
  ty_device device = ty_tensor_location(tensor).device, named_device;
  ty_dtype named_dtype = ty_tensor_dtype(tensor);
  if (is_given(c, target)) {
    const char *name = text_at(c, target);
    if (ty_device_parse(name, &named_device) == TY_OK)
      device = named_device;
    else if (ty_dtype_parse(name, &named_dtype) != TY_OK)
      refuse_value(c, target, "a dtype such as float32 or a device such as cuda:0");
  }
  return ty_to(tensor, device_option(c, device), ty_dtype_or(dtype, named_dtype), non_blocking, result);
}
