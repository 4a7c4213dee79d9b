/* Distances between rows. They come from the differences, as the usual product of matrices cancels for close points. */
#include "ops/compose.h"

#include <math.h>

static ty_status check_points(const ty_tensor *a, const ty_tensor *b) {
  TY_TRY(ty_check_same_dtypes(a, b));
  if (!ty_is_float(a->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(a->dtype));
  if (ty_ndim(a) < 2 || ty_ndim(b) < 2 || a->shape.sizes[ty_ndim(a) - 1] != b->shape.sizes[ty_ndim(b) - 1])
    return TY_REFUSE("expected matrices whose rows have one length, got shapes %s and %s",
                     ty_shape_text(&a->shape).text, ty_shape_text(&b->shape).text);
  return TY_OK;
}

static ty_shape with_matrices(ty_shape batches, int64_t rows, int64_t columns) {
  batches.sizes[batches.ndim++] = rows;
  batches.sizes[batches.ndim++] = columns;
  return batches;
}

/* All but the addresses. */
static ty_status describe(const ty_tensor *a, const ty_tensor *b, double p, ty_cdist_plan *plan, ty_shape *batches) {
  TY_TRY(check_points(a, b));
  ty_shape other = b->shape;
  *batches = a->shape;
  batches->ndim -= 2, other.ndim -= 2;
  TY_TRY(ty_broadcast(batches, &other));
  *plan = (ty_cdist_plan){
      .dtype = ty_math_dtype(a->dtype),
      .norm = p == 0     ? TY_NORM_0
              : p == 1   ? TY_NORM_1
              : p == 2   ? TY_NORM_2
              : isinf(p) ? TY_NORM_INFINITY
                         : TY_NORM_P,
      .rows = a->shape.sizes[ty_ndim(a) - 2],
      .other_rows = b->shape.sizes[ty_ndim(b) - 2],
      .length = a->shape.sizes[ty_ndim(a) - 1],
      .p = p,
  };
  return TY_OK;
}

static ty_status pack(const ty_tensor *tensor, ty_shape shape, ty_dtype dtype, const char **address) {
  ty_tensor *wide, *expanded;
  TY_TRY(ty_cast(tensor, dtype, &wide));
  TY_TRY(ty_expand(wide, &shape, &expanded));
  return ty_packed_address(expanded, address);
}

static ty_status pack_points(const ty_tensor *a, const ty_tensor *b, const ty_shape *batches, ty_cdist_plan *plan) {
  plan->batches = ty_size_between(batches, 0, batches->ndim);
  TY_TRY(pack(a, with_matrices(*batches, plan->rows, plan->length), plan->dtype, &plan->a));
  return pack(b, with_matrices(*batches, plan->other_rows, plan->length), plan->dtype, &plan->b);
}

static ty_status cdist(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0), *b = ty_input(job, 1);
  ty_cdist_plan plan;
  ty_shape batches;
  ty_tensor *distances;
  TY_TRY(describe(a, b, *(const double *)job->call->arguments, &plan, &batches));
  ty_shape shape = with_matrices(batches, plan.rows, plan.other_rows);
  TY_TRY(ty_temporary(job, &shape, plan.dtype, &distances));
  if (ty_numel(distances) == 0 || plan.length == 0) {
    TY_TRY(ty_fill(distances, ty_integer(0)));
  } else {
    plan.distances = ty_address(distances);
    TY_TRY(pack_points(a, b, &batches, &plan));
    TY_TRY(job->backend->cdist(job->queue, &plan));
  }
  return ty_cast(distances, a->dtype, &job->result);
}

ty_status ty_cdist(const ty_tensor *tensor, const ty_tensor *other, double p, ty_tensor **result) {
  static const ty_op op = {"cdist", cdist};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(other)), .arguments = &p}, result);
}

/* ---- The gradient ---- */

typedef struct {
  double p;
  bool transposed;
} gradient_arguments;

/* Runs give threads work when the result is small, and keep a long sum from drifting. */
static void choose_runs(ty_cdist_gradient_plan *plan) {
  enum { SIDE = 64, ENOUGH_TILES = 256, SHORTEST = 128, LONGEST = 1 << 15 };
  const ty_cdist_plan *of = &plan->of;
  int64_t tiles = of->batches * ty_ceil_div(of->rows, SIDE) * ty_ceil_div(of->length, SIDE);
  plan->run_length =
      ty_min(ty_ceil_div(of->other_rows, ty_ceil_div(ENOUGH_TILES, tiles) * SHORTEST) * SHORTEST, LONGEST);
  plan->runs = ty_ceil_div(of->other_rows, plan->run_length);
}

static ty_status cdist_gradient(ty_job *job) {
  const gradient_arguments *given = job->call->arguments;
  const ty_tensor *a = ty_input(job, 2), *b = ty_input(job, 3);
  ty_cdist_gradient_plan plan = {.transposed = given->transposed};
  ty_cdist_plan *of = &plan.of;
  ty_shape batches;
  ty_tensor *sums;
  TY_TRY(describe(a, b, given->p, of, &batches));
  ty_shape shape = with_matrices(batches, of->rows, of->length);
  ty_shape of_pairs = given->transposed ? with_matrices(batches, of->other_rows, of->rows)
                                        : with_matrices(batches, of->rows, of->other_rows);
  TY_TRY(ty_check_gradient(ty_input(job, 0), &of_pairs, ty_input(job, 0)->dtype));
  if (ty_numel(ty_input(job, 0)) == 0 || of->length == 0 || of->norm == TY_NORM_0 || of->norm == TY_NORM_INFINITY)
    return TY_REFUSE("expected some points, and a p that is neither 0 nor infinite");

  TY_TRY(pack_points(a, b, &batches, of));
  TY_TRY(pack(ty_input(job, 0), of_pairs, of->dtype, &plan.gradient));
  TY_TRY(pack(ty_input(job, 1), of_pairs, of->dtype, (const char **)&of->distances));
  choose_runs(&plan);
  TY_TRY(ty_temporary(job, &(ty_shape){3, {of->batches, plan.runs, of->rows * of->length}}, of->dtype, &sums));
  plan.result = ty_address(sums);
  TY_TRY(job->backend->cdist_gradient(job->queue, &plan));
  if (plan.runs > 1) TY_TRY(ty_reduce(TY_SUM, sums, &(int64_t){2}, 1, false, TY_DEFAULT_DTYPE, NULL, &sums));
  return ty_reshape(sums, &shape, &job->result);
}

ty_status ty_cdist_gradient(const ty_tensor *gradient, const ty_tensor *distances, const ty_tensor *tensor,
                            const ty_tensor *other, double p, bool transposed, ty_tensor **result) {
  static const ty_op op = {"cdist", cdist_gradient};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(gradient), TY_TENSOR(distances), TY_TENSOR(tensor), TY_TENSOR(other)),
                 .arguments = &(gradient_arguments){p, transposed}},
      result);
}
