#include "ops/products/multiply.h"

#include "core/walk.h"
#include "ops/compose.h"

ty_status ty_join_complex(ty_tensor *a, ty_tensor *b) {
  if (a->dtype == b->dtype || ty_real_dtype(a->dtype) != ty_real_dtype(b->dtype)) return TY_OK;
  ty_tensor *real = ty_is_complex(a->dtype) ? b : a, *cast;
  TY_TRY(ty_cast(real, ty_complex_dtype(real->dtype), &cast));
  *real = *cast;
  return TY_OK;
}

/* ---- Describing a factor ---- */

static bool describe_matrix(const ty_tensor *tensor, ty_matrix *matrix) {
  int last = ty_ndim(tensor) - 1;
  int64_t rows = tensor->shape.sizes[last - 1], row_step = tensor->strides[last - 1];
  int64_t columns = tensor->shape.sizes[last], column_step = tensor->strides[last];
  bool by_rows = (columns == 1 || column_step == 1) && (rows == 1 || row_step >= columns);
  bool by_columns = (rows == 1 || row_step == 1) && (columns == 1 || column_step >= rows);
  matrix->data = ty_address(tensor);
  matrix->transposed = !by_rows;
  if (by_rows)
    matrix->leading = rows == 1 ? columns : row_step;
  else
    matrix->leading = columns == 1 ? rows : column_step;
  return by_rows || by_columns;
}

/* Whether the first `ndim` axes can be walked with one step. */
static bool find_single_step(const ty_tensor *tensor, int ndim, int64_t *step) {
  ty_tensor leading = *tensor;
  ty_walk walk;
  leading.shape.ndim = ndim;
  ty_walk_start(&walk, &leading.shape);
  ty_walk_add(&walk, &leading);
  ty_walk_merge(&walk);
  *step = walk.operands[0].strides[0] / ty_size_of(tensor->dtype);
  return walk.ndim == 1;
}

static ty_status describe(const ty_tensor *factor, const ty_shape *result_shape, ty_matrix *matrix) {
  ty_tensor *packed = NULL;
  if (!describe_matrix(factor, matrix))
    TY_TRY(ty_clone(factor, TY_DEFAULT_DTYPE, NULL, false, &packed));
  else if (result_shape->ndim == 2)
    return TY_OK;

  ty_tensor batched = packed ? *packed : *factor;
  ty_shape shape = *result_shape;
  for (int from_end = 1; from_end <= 2; from_end++)
    shape.sizes[shape.ndim - from_end] = factor->shape.sizes[ty_ndim(factor) - from_end];
  ty_broadcast_view(&batched, &shape);
  if (!find_single_step(&batched, shape.ndim - 2, &matrix->batch_step)) {
    TY_TRY(ty_clone(&batched, TY_DEFAULT_DTYPE, NULL, false, &packed));
    batched = *packed;
    matrix->batch_step = ty_size_between(&shape, shape.ndim - 2, shape.ndim);
  }
  describe_matrix(&batched, matrix);
  return TY_OK;
}

/* Matrices that lie one below the other, and share their right factor, are one tall matrix. */
static void stack_batches(ty_product_plan *plan) {
  if (plan->batches == 1 || plan->b.batch_step != 0 || plan->a.transposed) return;
  if (plan->m == 1 && plan->a.batch_step >= plan->k) plan->a.leading = plan->a.batch_step;
  if (plan->a.batch_step != plan->m * plan->a.leading) return;
  plan->m *= plan->batches;
  plan->batches = 1;
}

/* ---- The addend ---- */

static ty_dtype dtype_of_scales(const ty_product_plan *plan) { return ty_math_dtype(ty_real_dtype(plan->dtype)); }

static bool is_bias(const ty_job *job, const ty_product *product, const ty_product_plan *plan) {
  const ty_tensor *addend = product->addend;
  ty_product_plan with_bias = *plan;
  with_bias.bias = ty_address(addend);
  return ty_is_float(addend->dtype) && ty_scalar_real(product->beta) == 1 && ty_ndim(addend) > 0 &&
         ty_numel(addend) == plan->n && addend->shape.sizes[ty_ndim(addend) - 1] == plan->n &&
         ty_tensor_is_contiguous(addend) && TY_SUPPORTS(job, product, &with_bias);
}

static ty_status plan_addend(const ty_job *job, const ty_product *product, const ty_tensor *result,
                             ty_product_plan *plan) {
  bool is_in_place = ty_same_elements(product->addend, result);
  if (!is_in_place && is_bias(job, product, plan)) {
    plan->bias = ty_address(product->addend);
    return TY_OK;
  }
  TY_TRY(ty_store_scalar(&plan->beta, dtype_of_scales(plan), product->beta));
  return is_in_place ? TY_OK : ty_run_copy(job, result, product->addend);
}

/* ---- Halves whose lines do not start on words, as with a vocabulary of 50,257 ---- */

static ty_status copy_lines(const ty_job *job, ty_matrix to, ty_matrix from, int64_t lines, int64_t length) {
  enum { SIZE = sizeof(uint16_t) };
  ty_plan_operand target = {to.data, 0, TY_UINT16, {SIZE, to.leading * SIZE}};
  ty_plan_operand source = {from.data, 0, TY_UINT16, {SIZE, from.leading * SIZE}};
  ty_walk walk = {lines * length, 2, 2, {length, lines}, {target, source}};
  return ty_run_map(job, &(ty_map_plan){TY_OP_copy, TY_UINT16, .walk = walk});
}

/* Lines start on whole sectors, which a GPU writes faster. */
static ty_status space_lines(const ty_job *job, ty_matrix *matrix, int64_t rows, int64_t columns, bool is_read) {
  if (ty_has_lines_on_words(*matrix)) return TY_OK;
  int64_t lines = matrix->transposed ? columns : rows, length = matrix->transposed ? rows : columns;
  int64_t leading = (int64_t)ty_round_up((size_t)length, 2 * TY_HALVES_IN_A_WORD);
  ty_matrix given = *matrix;
  ty_tensor *spaced;
  TY_TRY(ty_temporary(job, &(ty_shape){2, {lines, leading}}, TY_UINT16, &spaced));
  *matrix = (ty_matrix){ty_address(spaced), given.transposed, leading};
  return is_read ? copy_lines(job, *matrix, given, lines, length) : TY_OK;
}

static ty_status multiply_on_words(const ty_job *job, ty_product_plan *plan) {
  ty_matrix result = plan->c;
  TY_TRY(space_lines(job, &plan->a, plan->m, plan->k, true));
  TY_TRY(space_lines(job, &plan->b, plan->k, plan->n, true));
  TY_TRY(space_lines(job, &plan->c, plan->m, plan->n, plan->beta != 0));
  TY_TRY(job->backend->product(job->queue, plan));
  return plan->c.data == result.data ? TY_OK : copy_lines(job, result, plan->c, plan->m, plan->n);
}

/* ---- Multiplying ---- */

/* The factors stay as they are unless it `casts` them. */
static ty_status multiply_in_float32(const ty_job *job, const ty_product *product, bool casts, ty_tensor *result) {
  ty_tensor *a, *b, *addend = NULL, *wide = result;
  TY_TRY(ty_cast(product->a, casts ? TY_FLOAT32 : product->a->dtype, &a));
  TY_TRY(ty_cast(product->b, casts ? TY_FLOAT32 : product->b->dtype, &b));
  if (product->addend) TY_TRY(ty_cast(product->addend, TY_FLOAT32, &addend));
  if (result->dtype != TY_FLOAT32) TY_TRY(ty_temporary(job, &result->shape, TY_FLOAT32, &wide));
  TY_TRY(ty_multiply(job, &(ty_product){a, b, addend, product->alpha, product->beta}, wide));
  return wide == result ? TY_OK : ty_run_copy(job, result, wide);
}

static bool takes_halves(const ty_job *job, const ty_product_plan *plan) {
  return (ty_is_half(plan->dtype) || job->device.kind == TY_CPU) && TY_SUPPORTS(job, product, plan);
}

static ty_status only_the_addend(const ty_product *product, ty_tensor *result) {
  ty_tensor addend = *product->addend;
  ty_broadcast_view(&addend, &result->shape);
  return TY_APPLY_INTO(mul, result, TY_TENSOR(&addend), TY_NUMBER(product->beta));
}

/* ---- A library adds the terms of each result in order, which drifts over a long inner dimension ---- */

static ty_status multiply(const ty_job *job, const ty_product *product, ty_tensor *result, bool may_cut);

static bool are_dense_along_the_sum(const ty_product *product) {
  return product->a->strides[ty_ndim(product->a) - 1] == 1 && product->b->strides[ty_ndim(product->b) - 2] == 1;
}

/* Gives the length of the runs that are summed apart, or 0. Their sums take less room than the factors. The backends
 * already sum a row times a wide matrix in runs, and a dot product. The runs of a few dot products only give threads
 * their work, so they are long. */
static int64_t run_length_for(const ty_job *job, const ty_product *product, const ty_product_plan *plan, int ndim) {
  enum {
    SHORTEST_RUN = 256,
    RUN_OF_DOTS = 1 << 12,
    LONG_FOR_FEW = 1 << 12,
    LONG = 1 << 15,
    FEW_SUMS = 1024,
    WIDE = 32
  };
  int64_t sums = plan->m * plan->n, shorter = ty_min(plan->m, plan->n);
  bool are_dots = shorter == 1 && are_dense_along_the_sum(product) && job->device.kind == TY_CPU;
  int64_t length = are_dots ? RUN_OF_DOTS : ty_max(SHORTEST_RUN, 16 * shorter);
  bool are_few = !are_dots && (sums < WIDE || (shorter > 1 && sums <= FEW_SUMS));
  bool can_sum = ty_is_float(ty_real_dtype(plan->dtype)) && (!ty_is_half(plan->dtype) || job->device.kind == TY_CPU);
  bool gains = can_sum && (sums > 1 || are_dots);
  bool is_long = plan->k > (are_few ? LONG_FOR_FEW : LONG) && plan->k >= 2 * length;
  return gains && is_long && ndim < TY_MAX_DIMS ? length : 0;
}

/* The whole runs along the axis that is `from_end`, as a batch, and what is left over. */
static void cut_into_runs(const ty_tensor *factor, int from_end, int64_t length, ty_tensor *runs, ty_tensor *rest) {
  int axis = ty_ndim(factor) - from_end;
  int64_t count = factor->shape.sizes[axis] / length;
  *runs = *rest = *factor;
  ty_slice_axis(rest, axis, count * length, factor->shape.sizes[axis] % length, 1);
  runs->shape.sizes[axis] = length;
  ty_insert_axis(runs, ty_ndim(factor) - 2, count, length * factor->strides[axis]);
}

static ty_status multiply_in_runs(const ty_job *job, const ty_product *product, int64_t length, ty_tensor *result) {
  ty_tensor a, b, a_rest, b_rest, like_sums = *result, *sums, *total;
  int axis = ty_ndim(result) - 2;
  cut_into_runs(product->a, 1, length, &a, &a_rest);
  cut_into_runs(product->b, 2, length, &b, &b_rest);
  ty_insert_axis(&like_sums, axis, a.shape.sizes[ty_ndim(&a) - 3], 0);
  TY_TRY(ty_temporary(job, &like_sums.shape, result->dtype, &sums));
  TY_TRY(multiply(job, &(ty_product){&a, &b, NULL, product->alpha}, sums, false));
  TY_TRY(ty_reduce(TY_SUM, sums, &(int64_t){axis + 1}, 1, false, TY_DEFAULT_DTYPE, NULL, &total));
  if (product->addend && ty_scalar_real(product->beta) != 0)
    TY_TRY(TY_APPLY_INTO(add_scaled, total, TY_TENSOR(total), TY_TENSOR(product->addend), TY_NUMBER(product->beta)));
  return multiply(job, &(ty_product){&a_rest, &b_rest, total, product->alpha, ty_integer(1)}, result, false);
}

/* ---- Many dot products, which a library would take as that many matrices ---- */

static bool suits_elementwise(const ty_job *job, const ty_product *product, const ty_product_plan *plan) {
  enum { MANY = 256, SHORT_FOR_A_GPU = 256 };
  if (plan->m > 1 || plan->n > 1 || plan->batches < MANY || !ty_is_float(ty_real_dtype(plan->dtype))) return false;
  if (product->addend || ty_scalar_real(product->alpha) != 1) return false;
  return !are_dense_along_the_sum(product) || (job->device.kind == TY_CUDA && plan->k <= SHORT_FOR_A_GPU);
}

static ty_status multiply_elementwise(const ty_product *product, ty_tensor *result) {
  ty_tensor row = ty_transposed(*product->b), *wide, *terms;
  TY_TRY(ty_cast(product->a, ty_math_dtype(result->dtype), &wide));
  TY_TRY(TY_APPLY(mul, &terms, TY_TENSOR(wide), TY_TENSOR(&row)));
  return ty_reduce(TY_SUM, terms, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, result, NULL);
}

static ty_status multiply(const ty_job *job, const ty_product *product, ty_tensor *result, bool may_cut) {
  const ty_shape *shape = &result->shape;
  ty_product_plan plan = {result->dtype, ty_size_between(shape, 0, shape->ndim - 2), shape->sizes[shape->ndim - 2],
                          shape->sizes[shape->ndim - 1], product->a->shape.sizes[ty_ndim(product->a) - 1]};
  bool adds = product->addend && ty_scalar_real(product->beta) != 0;
  if (ty_numel(result) == 0) return TY_OK;
  if (plan.k == 0 || ty_scalar_real(product->alpha) == 0)
    return adds ? only_the_addend(product, result) : ty_run_fill(job, result, ty_integer(0));
  if (product->a->dtype != plan.dtype) plan.a.stored = product->a->dtype;
  if (product->b->dtype != plan.dtype) plan.b.stored = product->b->dtype;
  if (ty_is_half(product->b->dtype) && !takes_halves(job, &plan))
    return multiply_in_float32(job, product, true, result);
  if (may_cut && suits_elementwise(job, product, &plan)) return multiply_elementwise(product, result);
  int64_t run_length = may_cut ? run_length_for(job, product, &plan, shape->ndim) : 0;
  if (run_length && ty_is_half(plan.dtype)) return multiply_in_float32(job, product, false, result);
  if (run_length) return multiply_in_runs(job, product, run_length, result);

  TY_TRY(describe(product->a, shape, &plan.a));
  TY_TRY(describe(product->b, shape, &plan.b));
  int64_t leading = shape->ndim == 2 && plan.m > 1 ? result->strides[0] : plan.n;
  plan.c = (ty_matrix){ty_address(result), false, leading, plan.m * plan.n};
  stack_batches(&plan);
  TY_TRY(ty_store_scalar(&plan.alpha, dtype_of_scales(&plan), product->alpha));
  if (adds) TY_TRY(plan_addend(job, product, result, &plan));
  if (job->device.kind == TY_CUDA && ty_gains_from_words(&plan)) return multiply_on_words(job, &plan);
  return job->backend->product(job->queue, &plan);
}

ty_status ty_multiply(const ty_job *job, const ty_product *product, ty_tensor *result) {
  return multiply(job, product, result, true);
}
