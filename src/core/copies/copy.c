/* Copies, casts and moves. */
#include "core/copies/copy.h"

#include "core/copies/transfer.h"
#include "core/maps.h"
#include "core/recorder.h"

enum { ANY_TENSOR = TY_TAKES_ANY_DTYPE | TY_UNMANAGED };

typedef struct {
  ty_dtype dtype;
  bool non_blocking;
} copy_options;

/* ---- Into a tensor that exists ---- */

static ty_status check_copy(const ty_tensor *target, const ty_tensor *source) {
  if ((target->dtype == TY_STRING) != (source->dtype == TY_STRING))
    return TY_REFUSE("cannot convert %s to %s", ty_dtype_name(source->dtype), ty_dtype_name(target->dtype));
  if (ty_is_complex(source->dtype) && !ty_is_complex(target->dtype) && target->dtype != TY_BOOL)
    return ty_refuse_dropping_imaginary(target->dtype);
  return ty_check_broadcasts_to(&source->shape, &target->shape);
}

static ty_status copy_on_one_device(ty_job *job) {
  const ty_tensor *source = ty_input(job, 0);
  TY_TRY(check_copy(job->out, source));
  if (!ty_may_overlap(job->out, source)) return ty_run_copy(job, job->out, source);
  if (ty_same_elements(job->out, source) && job->out->dtype == source->dtype) return TY_OK;
  ty_tensor *read_first;
  TY_TRY(ty_clone(source, source->dtype, NULL, false, &read_first));
  return ty_run_copy(job, job->out, read_first);
}

/* Only contiguous bytes travel. Casting is left to the GPU, whichever end it is. */
static ty_status copy_between_devices(ty_job *job) {
  const copy_options *options = job->call->arguments;
  const ty_tensor *source = ty_input(job, 0);
  ty_tensor *target = job->out, *packed, *arrived;
  TY_TRY(check_copy(target, source));
  TY_TRY(ty_begin_write(target));
  TY_TRY(ty_packed_as(source, ty_is_on_cpu(source) ? source->dtype : target->dtype, &packed));
  if (packed->dtype == target->dtype && ty_numel(packed) == ty_numel(target) && ty_tensor_is_contiguous(target))
    return ty_transfer(target, packed, options->non_blocking);
  TY_TRY(ty_temporary(job, &packed->shape, packed->dtype, &arrived));
  TY_TRY(ty_transfer(arrived, packed, options->non_blocking));
  return ty_copy(target, arrived, false);
}

ty_status ty_copy(ty_tensor *target, const ty_tensor *source, bool non_blocking) {
  static const ty_op within = {"copy_", copy_on_one_device, TY_TAKES_ANY_DTYPE | TY_TAKES_HOST_VALUES};
  static const ty_op between = {"copy_", copy_between_devices, ANY_TENSOR};
  bool travels = target && source && !ty_same_device(ty_device_of(target), ty_device_of(source)) &&
                 (!ty_is_host_value(source) || ty_is_compiling());
  return ty_dispatch(&(ty_call){travels ? &between : &within, TY_OPERANDS(TY_TENSOR(source)), target, .in_place = true,
                                .arguments = &(copy_options){.non_blocking = non_blocking}},
                     NULL);
}

static ty_status fill(ty_job *job) { return ty_run_fill(job, job->out, job->operands[0].scalar); }

ty_status ty_fill(ty_tensor *target, ty_scalar value) {
  static const ty_op op = {"fill_", fill, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_NUMBER(value)), target, .in_place = true}, NULL);
}

/* ---- Into a new tensor ---- */

static ty_status make_clone(ty_job *job) {
  const copy_options *options = job->call->arguments;
  const ty_tensor *source = ty_input(job, 0);
  TY_TRY(ty_prepare_result(job, &source->shape, ty_dtype_or(options->dtype, source->dtype)));
  return ty_copy(job->result, source, options->non_blocking);
}

ty_status ty_clone(const ty_tensor *tensor, ty_dtype dtype, ty_arena *arena, bool non_blocking, ty_tensor **result) {
  static const ty_op op = {"clone", make_clone, ANY_TENSOR};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arena = arena,
                                .arguments = &(copy_options){dtype, non_blocking}},
                     result);
}

static ty_status alias(ty_job *job) { return ty_return(job, ty_input(job, 0)); }

static ty_status same_memory(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"alias", alias, ANY_TENSOR};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor))}, result);
}

ty_status ty_to(const ty_tensor *tensor, ty_device device, ty_dtype dtype, bool non_blocking, ty_tensor **result) {
  TY_TRY(ty_check_alive(tensor));
  TY_TRY(ty_resolve_device(&device));
  bool stays = ty_same_device(device, ty_device_of(tensor));
  if (stays && ty_dtype_or(dtype, tensor->dtype) == tensor->dtype) return same_memory(tensor, result);
  ty_arena *arena; /* only a copy into pinned memory can be left running */
  TY_TRY(ty_arena_default(device, non_blocking && !stays && device.kind == TY_CPU, &arena));
  return ty_clone(tensor, dtype, arena, non_blocking, result);
}

ty_status ty_pin(const ty_tensor *tensor, ty_tensor **result) {
  TY_TRY(ty_check_alive(tensor));
  if (tensor->storage->location.pinned) return same_memory(tensor, result);
  ty_arena *pinned;
  TY_TRY(ty_arena_default(TY_CPU_DEVICE, true, &pinned));
  return ty_clone(tensor, TY_DEFAULT_DTYPE, pinned, false, result);
}

ty_status ty_contiguous(const ty_tensor *tensor, ty_tensor **result) {
  TY_TRY(ty_check_alive(tensor));
  if (ty_tensor_is_contiguous(tensor)) return same_memory(tensor, result);
  return ty_clone(tensor, TY_DEFAULT_DTYPE, NULL, false, result);
}

ty_status ty_packed_as(const ty_tensor *tensor, ty_dtype dtype, ty_tensor **result) {
  return dtype == tensor->dtype ? ty_contiguous(tensor, result) : ty_clone(tensor, dtype, NULL, false, result);
}
