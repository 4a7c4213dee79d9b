/* Between complex numbers and their parts. */
#include "core/complex_maps.h"
#include "ops/compose.h"
#include "ops/promotion.h"

/* ---- Views ---- */

enum { VIEWING = TY_TAKES_COMPLEX | TY_UNMANAGED };

static ty_status dispatch_view(const ty_op *op, const ty_tensor *tensor, ty_tensor **result) {
  return ty_dispatch(&(ty_call){op, TY_OPERANDS(TY_TENSOR(tensor))}, result);
}

static ty_status real_part(ty_job *job) {
  ty_tensor view = *ty_input(job, 0);
  if (ty_is_complex(view.dtype)) ty_view_part(&view, TY_REAL_PART);
  return ty_return(job, &view);
}

ty_status ty_real_part(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"real", real_part, VIEWING};
  return dispatch_view(&op, tensor, result);
}

/* The zeros of a real tensor are read-only, as a write to them would be lost. */
static ty_status imaginary_part(ty_job *job) {
  ty_tensor view = *ty_input(job, 0);
  if (ty_is_complex(view.dtype)) {
    ty_view_part(&view, TY_IMAGINARY_PART);
    return ty_return(job, &view);
  }
  ty_arena *arena;
  TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_zeros(&view.shape, view.dtype, arena, &job->result));
  job->result->read_only = true;
  return TY_OK;
}

ty_status ty_imaginary_part(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"imag", imaginary_part, VIEWING};
  return dispatch_view(&op, tensor, result);
}

static ty_status view_as_real(ty_job *job) {
  ty_tensor view = *ty_input(job, 0);
  if (!ty_is_complex(view.dtype)) return TY_REFUSE("expected complex numbers, got %s", ty_dtype_name(view.dtype));
  TY_TRY(ty_check_ndim(ty_ndim(&view) + 1));
  ty_view_as_pairs(&view);
  return ty_return(job, &view);
}

ty_status ty_view_as_real(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"view_as_real", view_as_real, VIEWING};
  return dispatch_view(&op, tensor, result);
}

static ty_status view_as_complex(ty_job *job) {
  ty_tensor view = *ty_input(job, 0);
  int last = ty_ndim(&view) - 1;
  if ((view.dtype != TY_FLOAT32 && view.dtype != TY_FLOAT64) || last < 0 || view.shape.sizes[last] != 2)
    return TY_REFUSE("expected float32 or float64 with a last size of 2, got %s %s", ty_dtype_name(view.dtype),
                     ty_shape_text(&view.shape).text);
  bool are_pairs = view.strides[last] == 1;
  for (int axis = 0; axis < last; axis++) {
    are_pairs &= view.strides[axis] % 2 == 0 || view.shape.sizes[axis] == 1;
    view.strides[axis] /= 2;
  }
  if (!are_pairs && ty_numel(&view) > 0)
    return TY_REFUSE("the last stride must be 1 and the others even: use contiguous() first");
  view.shape.ndim = last;
  view.dtype = ty_complex_dtype(view.dtype);
  return ty_return(job, &view);
}

ty_status ty_view_as_complex(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"view_as_complex", view_as_complex, VIEWING};
  return dispatch_view(&op, tensor, result);
}

/* ---- Joining ---- */

/* Two numbers keep all their digits. Being 0-d, the result does not widen a tensor that it meets. */
static ty_status join(ty_job *job) {
  ty_shape shape = {0};
  ty_dtype dtype;
  for (int i = 0; i < 2; i++) {
    const ty_tensor *tensor = ty_input(job, i);
    if (ty_is_complex(tensor ? tensor->dtype : ty_scalar_dtype(job->operands[i].scalar)))
      return TY_REFUSE("not defined for complex numbers");
    if (tensor) TY_TRY(ty_broadcast(&shape, &tensor->shape));
  }
  TY_TRY(ty_common_dtype(job->operands, 2, &dtype));
  dtype = ty_complex_dtype(ty_input(job, 0) || ty_input(job, 1) ? ty_float_or_default(dtype) : TY_FLOAT64);
  TY_TRY(ty_prepare_result(job, &shape, dtype));
  return ty_run_complex_map(job, *(const ty_op_id *)job->call->arguments, dtype, job->result, job->operands, 2);
}

ty_status ty_from_parts(ty_operand real, ty_operand imaginary, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"complex", join, TY_TAKES_HOST_VALUES | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(real, imaginary), out, .arguments = &(ty_op_id){TY_OP_from_parts}},
                     result);
}

ty_status ty_from_polar(ty_operand length, ty_operand angle, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"polar", join, TY_TAKES_HOST_VALUES | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(length, angle), out, .arguments = &(ty_op_id){TY_OP_from_polar}},
                     result);
}
