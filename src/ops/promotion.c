#include "ops/promotion.h"

#include <math.h>

enum { SCALARS, LONE_VALUES, ARRAYS, RANKS };

static int rank_of(const ty_operand *operand) {
  if (!operand->tensor) return SCALARS;
  return ty_ndim(operand->tensor) == 0 ? LONE_VALUES : ARRAYS;
}

static bool are_tensors_of_one_dtype(const ty_operand *operands, int count) {
  for (int i = 0; i < count; i++)
    if (!operands[i].tensor || operands[i].tensor->dtype != operands[0].tensor->dtype) return false;
  return count > 0;
}

ty_status ty_common_dtype(const ty_operand *operands, int count, ty_dtype *common) {
  if (are_tensors_of_one_dtype(operands, count)) {
    *common = operands[0].tensor->dtype;
    return TY_OK;
  }
  ty_dtype by_rank[RANKS] = {TY_DEFAULT_DTYPE, TY_DEFAULT_DTYPE, TY_DEFAULT_DTYPE};
  for (const ty_operand *operand = operands; operand < operands + count; operand++) {
    ty_dtype own = operand->tensor ? operand->tensor->dtype : ty_scalar_dtype(operand->scalar);
    ty_dtype *so_far = &by_rank[rank_of(operand)];
    if (*so_far == TY_DEFAULT_DTYPE)
      *so_far = own;
    else if (*so_far != own)
      TY_TRY(ty_promote(*so_far, own, so_far));
  }
  *common = TY_DEFAULT_DTYPE;
  for (int rank = RANKS - 1; rank >= 0; rank--) {
    ty_dtype own = by_rank[rank];
    if (own == TY_DEFAULT_DTYPE) continue;
    if (*common == TY_DEFAULT_DTYPE)
      *common = own;
    else if (ty_is_complex(own) && ty_is_float(*common))
      *common = ty_complex_dtype(*common);
    else if (*common == TY_STRING || ty_category_of(own) > ty_category_of(*common))
      TY_TRY(ty_promote(*common, own, common));
  }
  return TY_OK;
}

/* Negative, zero or positive. `real` is a whole number. */
static int compare_with_integer(double real, int64_t integer) {
  if (fabs(real) >= 0x1p63 && real != -0x1p63) return real > 0 ? 1 : -1;
  return ((int64_t)real > integer) - ((int64_t)real < integer);
}

static bool float_holds(ty_dtype dtype, ty_scalar integer) {
  uint64_t element = 0;
  (void)ty_store_scalar(&element, dtype, integer); /* any number can be stored in a float */
  return compare_with_integer(ty_load_scalar(&element, dtype).real, integer.integer) == 0;
}

/* An integer that falls between two doubles equals neither. For an ordering, one of the two gives the same answer as it
 * would. */
static double stand_in_for(int64_t integer, ty_op_id op, bool on_the_right) {
  double nearest = (double)integer;
  int side = compare_with_integer(nearest, integer);
  if (side == 0) return nearest;
  if (op == TY_OP_eq || op == TY_OP_ne) return NAN;
  bool rounds_up = (op == TY_OP_lt || op == TY_OP_ge) == on_the_right;
  return rounds_up == (side > 0) ? nearest : nextafter(nearest, rounds_up ? INFINITY : -INFINITY);
}

ty_status ty_make_comparison_exact(ty_op_id op, ty_operand operands[2], ty_dtype *dtype) {
  for (int i = 0; i < 2; i++) {
    ty_scalar *scalar = &operands[i].scalar;
    const ty_tensor *tensor = operands[i].tensor;
    if (tensor) {
      if (ty_is_integer(*dtype) && *dtype != TY_UINT64) TY_TRY(ty_promote(*dtype, tensor->dtype, dtype));
    } else if (scalar->kind == TY_SCALAR_INTEGER && !ty_integer_fits(scalar->integer, *dtype)) {
      *dtype = TY_INT64;
    } else if (scalar->kind == TY_SCALAR_INTEGER && ty_is_float(*dtype) && !float_holds(*dtype, *scalar)) {
      *dtype = TY_FLOAT64;
      *scalar = ty_real(stand_in_for(scalar->integer, op, i == 1));
    }
  }
  return TY_OK;
}
