#include "ops/compose.h"

#include <math.h>

ty_status ty_packed_address(const ty_tensor *tensor, const char **address) {
  ty_tensor *packed = NULL;
  if (!ty_tensor_is_contiguous(tensor)) TY_TRY(ty_contiguous(tensor, &packed));
  *address = ty_address(packed ? packed : tensor);
  return TY_OK;
}

ty_status ty_steps(const ty_job *job, int64_t first, int64_t step, int64_t count, ty_tensor **result) {
  ty_arena *arena;
  TY_TRY(ty_arena_default(job->device, false, &arena));
  return ty_range(ty_integer(first), ty_integer(first + (count - 1) * step), ty_integer(step), TY_INT64, arena, result);
}

ty_status ty_reduce_to_scalar(ty_reduction reduction, const ty_tensor *tensor, ty_scalar *value) {
  ty_tensor *reduced;
  TY_TRY(ty_reduce(reduction, tensor, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &reduced));
  return ty_item(reduced, value);
}

ty_status ty_inspect(const ty_tensor *tensor, ty_inspector *inspector, const void *context, size_t size) {
  ty_tensor *on_host;
  TY_TRY(ty_to(tensor, TY_CPU_DEVICE, tensor->dtype, false, &on_host));
  if (ty_is_compiling()) return ty_thread_recorder()->inspection(on_host, inspector, context, size);
  return inspector(ty_address(on_host), context);
}

ty_status ty_defer(ty_job *job, const ty_shape *shape, ty_dtype dtype, size_t argument_bytes) {
  ty_tensor *tensors[TY_MOST_DEFERRED_TENSORS];
  int count = job->call->operand_count;
  for (int i = 0; i < count; i++) TY_TRY(ty_contiguous(ty_input(job, i), &tensors[i]));
  TY_TRY(ty_prepare_result(job, shape, dtype));
  tensors[count++] = job->result;
  if (job->call->further[0]) {
    TY_TRY(ty_temporary(job, shape, dtype, &job->further[0]));
    tensors[count++] = job->further[0];
  }
  return ty_thread_recorder()->deferral((const ty_tensor *const *)tensors, count, argument_bytes);
}

ty_status ty_check_same_dtypes(const ty_tensor *a, const ty_tensor *b) {
  if (a->dtype == b->dtype) return TY_OK;
  return TY_REFUSE("the dtypes differ, %s and %s: cast one with :to()", ty_dtype_name(a->dtype),
                   ty_dtype_name(b->dtype));
}

ty_status ty_check_gradient(const ty_tensor *gradient, const ty_shape *shape, ty_dtype dtype) {
  if (gradient->dtype == dtype && ty_same_shape(&gradient->shape, shape)) return TY_OK;
  return TY_REFUSE("expected a gradient of %s %s, got %s %s", ty_dtype_name(dtype), ty_shape_text(shape).text,
                   ty_dtype_name(gradient->dtype), ty_shape_text(&gradient->shape).text);
}

ty_status ty_read_scale(const char *name, ty_scalar given, ty_dtype dtype, ty_scalar *scale) {
  uint64_t element = 0;
  *scale = given;
  if (given.kind == TY_SCALAR_STRING) return TY_REFUSE("%s must be a number", name);
  if (given.kind == TY_SCALAR_COMPLEX && !ty_is_complex(dtype)) return ty_refuse_dropping_imaginary(dtype);
  if (ty_is_inexact(dtype)) return TY_OK;
  if (given.kind == TY_SCALAR_FLOAT && given.real != floor(given.real))
    return TY_REFUSE("%s must be an integer for %s, got %g", name, ty_dtype_name(dtype), given.real);
  TY_TRY(ty_store_scalar(&element, dtype, given));
  *scale = ty_load_scalar(&element, dtype);
  return TY_OK;
}
