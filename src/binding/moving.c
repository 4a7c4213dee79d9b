/* Copies, casts and moves between devices. */
#include "binding/binding.h"

static ty_status move_to(call *c, ty_device device, ty_dtype dtype) {
  return ty_to(self_of(c), device, dtype, flag_option(c, "non_blocking"), result_of(c));
}

static ty_status to_cpu(call *c) { return move_to(c, CPU, ty_tensor_dtype(self_of(c))); }

static ty_status to_cuda(call *c) {
  ty_device device = ty_tensor_location(self_of(c)).device;
  if (device.kind == TY_CPU || is_given(c, 2)) device = (ty_device){TY_CUDA, gpu_at(c, 2)};
  return move_to(c, device, ty_tensor_dtype(self_of(c)));
}

static ty_status to(call *c) {
  ty_device device = ty_tensor_location(self_of(c)).device, named_device;
  ty_dtype dtype = ty_tensor_dtype(self_of(c));
  if (is_given(c, 2)) {
    const char *target = text_at(c, 2);
    if (ty_device_parse(target, &named_device) == TY_OK)
      device = named_device;
    else if (ty_dtype_parse(target, &dtype) != TY_OK)
      refuse_value(c, 2, "a dtype such as float32 or a device such as cuda:0");
  }
  return move_to(c, device_option(c, device), dtype_option(c, dtype));
}

static ty_status pin(call *c) { return ty_pin(self_of(c), result_of(c)); }

static ty_status contiguous(call *c) { return ty_contiguous(self_of(c), result_of(c)); }

static ty_status duplicate(call *c) {
  return ty_clone(self_of(c), ty_tensor_dtype(self_of(c)), NULL, false, result_of(c));
}

static ty_status copy(call *c) { return ty_copy(self_of(c), tensor_at(c, 2), flag_option(c, "non_blocking")); }

static ty_status fill(call *c) { return ty_fill(self_of(c), scalar_at(c, 2)); }

const function_row moving_methods[] = {
    {"cpu", to_cpu, "tensor", "non_blocking", &tensor_kind},
    {"cuda", to_cuda, "tensor index?", "non_blocking", &tensor_kind},
    {"to", to, "tensor target?", "device dtype non_blocking", &tensor_kind},
    {"pin", pin, "tensor", NULL, &tensor_kind},
    {"contiguous", contiguous, "tensor", NULL, &tensor_kind},
    {"clone", duplicate, "tensor", NULL, &tensor_kind},
    {"copy_", copy, "tensor source", "non_blocking"},
    {"fill_", fill, "tensor value"},
    {NULL},
};
