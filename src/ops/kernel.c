/* Users' own GPU kernels: their arguments are checked against their parameters, and ordered against other streams. */
#include "core/recorder.h"

#include <math.h>

typedef struct {
  const ty_kernel *kernel;
  const ty_launch *launch;
} kernel_call;

ty_status ty_kernel_compile(const char *source, const char *name, const ty_kernel **kernel) {
  int device = TY_CURRENT_GPU;
  TY_TRY(ty_resolve_gpu(&device));
  return ty_gpu->kernel_compile(device, source, name, kernel);
}

/* A kernel without the toolkit's headers has only integers to name the bits of a half, or of a bool. */
static bool can_point_to(const ty_kernel_parameter *parameter, ty_dtype dtype) {
  if (parameter->dtype == TY_DEFAULT_DTYPE || parameter->dtype == dtype) return true;
  return (ty_is_half(dtype) || dtype == TY_BOOL) && ty_is_integer(parameter->dtype) &&
         parameter->size == ty_size_of(dtype);
}

static ty_status pass_tensor(const ty_kernel_parameter *parameter, const ty_tensor *tensor, int device,
                             uint64_t *bytes) {
  enum { WIDEST_ALIGNMENT = 16 };
  if (!tensor) return TY_REFUSE("expected a tensor for a pointer");
  if (!ty_same_device(ty_device_of(tensor), ty_gpu_device(device)))
    return TY_REFUSE("expected a tensor on cuda:%d, got one on %s", device, ty_device_name(ty_device_of(tensor)));
  if (!can_point_to(parameter, tensor->dtype))
    return TY_REFUSE("expected a %s tensor, got %s", ty_dtype_name(parameter->dtype), ty_dtype_name(tensor->dtype));
  if (!ty_tensor_is_contiguous(tensor)) return TY_REFUSE("the tensor must be contiguous");
  *bytes = ty_numel(tensor) > 0 ? (uintptr_t)ty_address(tensor) : 0;
  int alignment = parameter->size > 0 ? 1 << __builtin_ctz((unsigned)parameter->size | WIDEST_ALIGNMENT) : 1;
  if (!ty_is_aligned(tensor) || *bytes % (uint64_t)alignment != 0)
    return TY_REFUSE("the tensor's address is not aligned for the parameter's type: clone it first");
  return parameter->is_const ? TY_OK : ty_begin_write(tensor);
}

static ty_status pass_number(const ty_kernel_parameter *parameter, const ty_operand *argument, uint64_t *bytes) {
  ty_scalar scalar = argument->scalar;
  if (parameter->dtype == TY_DEFAULT_DTYPE) return TY_REFUSE("only pointers and numbers can be passed to a kernel");
  if (argument->tensor) return TY_REFUSE("expected a number for a %s, got a tensor", ty_dtype_name(parameter->dtype));
  if (!ty_is_float(parameter->dtype) && scalar.kind == TY_SCALAR_FLOAT && scalar.real != floor(scalar.real))
    return TY_REFUSE("expected an integer, got %g", scalar.real);
  return ty_store_scalar(bytes, parameter->dtype, scalar);
}

static ty_status pass_arguments(const ty_job *job, const ty_kernel *kernel, ty_stream *stream, uint64_t *arguments) {
  if (job->call->operand_count != kernel->parameter_count)
    return TY_REFUSE("expected %d arguments, got %d", kernel->parameter_count, job->call->operand_count);
  for (int i = 0; i < kernel->parameter_count; i++) {
    const ty_kernel_parameter *parameter = &kernel->parameters[i];
    ty_status status = parameter->is_pointer
                           ? pass_tensor(parameter, ty_input(job, i), stream->queue.device, &arguments[i])
                           : pass_number(parameter, &job->operands[i], &arguments[i]);
    if (status != TY_OK) return TY_FAIL(status, "argument %d: %s", i + 1, ty_error_message());
    if (ty_input(job, i)) TY_TRY(ty_storage_await(ty_input(job, i)->storage, stream, true));
  }
  return TY_OK;
}

static ty_status launch_kernel(ty_job *job) {
  const kernel_call *call = job->call->arguments;
  uint64_t arguments[TY_MAX_KERNEL_PARAMETERS] = {0};
  ty_stream *stream;
  TY_TRY(ty_cuda_current_stream(job->device.kind == TY_CUDA ? job->device.index : TY_CURRENT_GPU, &stream));
  TY_TRY(pass_arguments(job, call->kernel, stream, arguments));
  if (ty_is_compiling())
    return ty_thread_recorder()->kernel(stream->queue.device, call->kernel, call->launch, arguments);
  TY_TRY(ty_gpu->kernel_launch(&stream->queue, call->kernel, call->launch, arguments));
  ty_mark mark = ty_stream_mark(stream);
  for (int i = 0; i < job->call->operand_count; i++)
    if (ty_input(job, i)) TY_TRY(ty_storage_used(ty_input(job, i)->storage, mark, true));
  return TY_OK;
}

ty_status ty_kernel_launch(const ty_kernel *kernel, const ty_launch *launch, const ty_operand *arguments, int count) {
  static const ty_op op = {"kernel", launch_kernel, TY_UNMANAGED | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, arguments, count, .arguments = &(kernel_call){kernel, launch}}, NULL);
}
