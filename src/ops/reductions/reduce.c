/* Reductions that are one fold. */
#include "ops/complex/products.h"
#include "ops/compose.h"
#include "ops/reductions/fold.h"

#include <inttypes.h>
#include <math.h>

typedef enum { OWN_DTYPE, WIDE_INTEGERS, FLOATS, POSITIONS, TRUTHS } result_kind;

typedef struct {
  ty_op op;
  int fold;
  result_kind gives;
  bool has_identity; /* so that it is defined for no elements, as */
  double identity;
} reduction_op;

typedef struct {
  const int64_t *dims;
  int count;
  bool keepdim;
  ty_dtype dtype;
} reduce_arguments;

static ty_status choose_dtype(const ty_job *job, const reduction_op *op, ty_dtype asked, ty_dtype *dtype) {
  ty_dtype own = ty_input(job, 0)->dtype;
  if (asked != TY_DEFAULT_DTYPE) {
    TY_TRY(ty_check_dtype(asked));
    *dtype = asked;
    bool possible = op->gives == FLOATS ? ty_is_inexact(asked) : op->gives == WIDE_INTEGERS && asked != TY_STRING;
    return possible ? TY_OK : TY_REFUSE("the result cannot have dtype %s", ty_dtype_name(asked));
  }
  switch (op->gives) {
  case OWN_DTYPE: *dtype = own; break;
  case WIDE_INTEGERS: *dtype = ty_as_wide_as_out(job, ty_total_dtype(own)); break;
  case FLOATS: *dtype = ty_as_wide_as_out(job, ty_inexact_or_default(own)); break;
  case POSITIONS: *dtype = TY_INT64; break;
  default: *dtype = TY_BOOL;
  }
  return TY_OK;
}

static ty_status check_holds_positions(ty_dtype dtype, int64_t count) {
  if (ty_is_float(dtype) ? count <= 1LL << ty_dtypes[dtype].precision : ty_integer_fits(count, dtype)) return TY_OK;
  return TY_REFUSE("an out of %s cannot hold positions up to %" PRId64, ty_dtype_name(dtype), count);
}

/* Products of numbers near 1 tend to round downwards, so in float32 a million of them would drift by percents. */
static ty_dtype math_for(const reduction_op *op, ty_dtype own, ty_dtype dtype, int64_t count) {
  enum { LONGEST_FLOAT32_PRODUCT = 256 };
  if (op->fold == TY_FOLD_PRODUCT && ty_is_float(dtype) && count > LONGEST_FLOAT32_PRODUCT) return TY_FLOAT64;
  return op->gives == FLOATS ? ty_math_from(own, dtype) : ty_math_dtype(op->gives == POSITIONS ? own : dtype);
}

/* Bools add as `or`, and multiply as `and`. */
static int fold_for(int fold, ty_dtype dtype) {
  if (dtype != TY_BOOL) return fold;
  return fold == TY_FOLD_SUM || fold == TY_FOLD_MAX ? TY_FOLD_MAX : TY_FOLD_MIN;
}

static ty_scalar result_of_nothing(const reduction_op *op, ty_dtype dtype) {
  return ty_is_complex(dtype) && isnan(op->identity) ? ty_complex_scalar(NAN, NAN) : ty_real(op->identity);
}

/* The tensor or the result is complex. A sum is that of the pairs. */
static ty_status fold_complex(const ty_job *job, ty_folding folding, const ty_tensor *tensor, ty_axes axes) {
  ty_tensor result = *job->result, *terms;
  bool are_complex = ty_is_complex(tensor->dtype) && ty_is_complex(result.dtype);
  TY_TRY(ty_cast(tensor, are_complex ? tensor->dtype : result.dtype, &terms));
  if (result.dtype == TY_BOOL) return ty_fold(job, &folding, terms, axes, &result);
  if (folding.fold == TY_FOLD_PRODUCT) return ty_multiply_complex(job, terms, axes, &result);
  if (ty_ndim(terms) == TY_MAX_DIMS)
    return TY_REFUSE("a sum of complex numbers takes at most %d dimensions: flatten two first", TY_MAX_DIMS - 1);
  axes &= (1U << ty_ndim(terms)) - 1;
  ty_view_as_pairs(terms);
  ty_view_as_pairs(&result);
  folding.math = result.dtype;
  return ty_fold(job, &folding, terms, axes, &result);
}

static ty_status reduce(ty_job *job) {
  const reduction_op *op = (const reduction_op *)job->call->op;
  const reduce_arguments *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  ty_axes axes;
  ty_dtype dtype;
  if (op->gives == POSITIONS && given->count > 1) return TY_REFUSE("expected one dimension, got %d", given->count);
  TY_TRY(ty_resolve_axes(given->dims, given->count, (int)ty_max(ty_ndim(tensor), 1), &axes));
  TY_TRY(choose_dtype(job, op, given->dtype, &dtype));
  int64_t count = ty_folded_count(&tensor->shape, axes);
  if (count == 0 && !op->has_identity)
    return TY_REFUSE("there are no elements to choose from in shape %s", ty_shape_text(&tensor->shape).text);

  ty_shape shape = ty_folded_shape(&tensor->shape, axes, given->keepdim);
  TY_TRY(ty_prepare_result(job, &shape, dtype));
  if (op->gives == POSITIONS && job->out) TY_TRY(check_holds_positions(job->out->dtype, count));
  if (ty_numel(tensor) == 0) return ty_run_fill(job, job->result, result_of_nothing(op, dtype));
  ty_folding folding = {fold_for(op->fold, dtype), math_for(op, tensor->dtype, dtype, count),
                        op->gives == FLOATS ? (double)count : 0, op->gives == POSITIONS};
  if (ty_is_complex(tensor->dtype) || ty_is_complex(dtype)) return fold_complex(job, folding, tensor, axes);
  return ty_fold(job, &folding, tensor, axes, job->result);
}

static const reduction_op reductions[] = {
    [TY_SUM] = {{"sum", reduce, TY_TAKES_COMPLEX}, TY_FOLD_SUM, WIDE_INTEGERS, true, 0},
    [TY_MEAN] = {{"mean", reduce, TY_TAKES_COMPLEX}, TY_FOLD_SUM, FLOATS, true, NAN},
    [TY_MIN] = {{"min", reduce}, TY_FOLD_MIN, OWN_DTYPE},
    [TY_MAX] = {{"max", reduce}, TY_FOLD_MAX, OWN_DTYPE},
    [TY_ARGMIN] = {{"argmin", reduce}, TY_FOLD_MIN, POSITIONS},
    [TY_ARGMAX] = {{"argmax", reduce}, TY_FOLD_MAX, POSITIONS},
    [TY_PROD] = {{"prod", reduce, TY_TAKES_COMPLEX}, TY_FOLD_PRODUCT, WIDE_INTEGERS, true, 1},
    [TY_ANY] = {{"any", reduce, TY_TAKES_COMPLEX}, TY_FOLD_MAX, TRUTHS, true, 0},
    [TY_ALL] = {{"all", reduce, TY_TAKES_COMPLEX}, TY_FOLD_MIN, TRUTHS, true, 1},
};

ty_status ty_reduce(ty_reduction reduction, const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim,
                    ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  if ((unsigned)reduction >= TY_COUNT_OF(reductions)) return TY_REFUSE("%d is not a reduction", reduction);
  reduce_arguments given = {dims, count, keepdim, dtype};
  return ty_dispatch(&(ty_call){&reductions[reduction].op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given},
                     result);
}

static ty_status trace(ty_job *job) {
  ty_tensor diagonal = *ty_input(job, 0);
  if (ty_ndim(&diagonal) != 2) return TY_REFUSE("expected a matrix, got shape %s", ty_shape_text(&diagonal.shape).text);
  diagonal.shape = (ty_shape){1, {ty_min(diagonal.shape.sizes[0], diagonal.shape.sizes[1])}};
  diagonal.strides[0] += diagonal.strides[1];
  return ty_reduce(TY_SUM, &diagonal, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &job->result);
}

ty_status ty_trace(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"trace", trace, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor))}, result);
}
