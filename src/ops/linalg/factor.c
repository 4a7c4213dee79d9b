#include "ops/linalg/factor.h"

#include "cpu/floats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Past this, the size of the workspace of eigh or SVD does not fit an int. */
enum { LARGEST_ITERATED = 23000, LARGEST_ITERATED_COMPLEX = 20000 };

/* ---- Real and complex matrices alike ---- */

ty_status ty_conjugated(const ty_tensor *matrices, ty_tensor *conjugate) {
  ty_tensor *computed = NULL;
  if (ty_is_complex(matrices->dtype)) TY_TRY(TY_APPLY(conj, &computed, TY_TENSOR(matrices)));
  *conjugate = computed ? *computed : *matrices;
  return TY_OK;
}

ty_status ty_adjoint(const ty_tensor *matrices, ty_tensor *adjoint) {
  TY_TRY(ty_conjugated(matrices, adjoint));
  *adjoint = ty_transposed(*adjoint);
  return TY_OK;
}

ty_status ty_lower_of_hermitian(const ty_tensor *matrices, ty_tensor **lower) {
  ty_tensor *diagonal;
  TY_TRY(ty_tril(matrices, 0, NULL, lower));
  if (!ty_is_complex(matrices->dtype)) return TY_OK;
  TY_TRY(ty_diagonal(*lower, 0, -2, -1, &diagonal));
  ty_view_part(diagonal, TY_IMAGINARY_PART);
  return ty_fill(diagonal, ty_integer(0));
}

ty_status ty_take_magnitudes(ty_tensor **tensor) {
  if (ty_is_complex((*tensor)->dtype)) return TY_APPLY(abs, tensor, TY_TENSOR(*tensor));
  return TY_APPLY_INTO(abs, *tensor, TY_TENSOR(*tensor));
}

ty_status ty_room_for_lapack(const ty_job *job, const ty_shape *shape, ty_dtype dtype, ty_tensor **room) {
  int64_t numel;
  TY_TRY(ty_shape_numel(shape, &numel));
  if (numel == 0 || !ty_is_complex(dtype)) return ty_temporary(job, shape, dtype, room);
  TY_TRY(ty_temporary(job, &(ty_shape){1, {numel + shape->sizes[shape->ndim - 1]}}, dtype, room));
  ty_set_contiguous_shape(*room, shape);
  return TY_OK;
}

/* ---- Checks ---- */

ty_status ty_check_matrix_size(int64_t rows, int64_t columns) {
  if ((double)ty_max(rows, 1) * (double)ty_max(columns, 1) <= TY_MAX_MATRIX_ELEMENTS) return TY_OK;
  return TY_REFUSE("a matrix of {%" PRId64 ",%" PRId64 "} is too large: it must have fewer than 2^31 elements", rows,
                   columns);
}

ty_status ty_check_matrices(const ty_tensor *a) {
  if (ty_ndim(a) < 2) return TY_REFUSE("expected matrices, got shape %s", ty_shape_text(&a->shape).text);
  if (a->dtype != TY_FLOAT32 && a->dtype != TY_FLOAT64 && !ty_is_complex(a->dtype))
    return TY_REFUSE("expected float32, float64 or complex numbers, got %s: cast it with :to()",
                     ty_dtype_name(a->dtype));
  return ty_check_matrix_size(ty_rows_of(a), ty_columns_of(a));
}

ty_status ty_check_square_matrices(const ty_tensor *a) {
  TY_TRY(ty_check_matrices(a));
  if (ty_rows_of(a) == ty_columns_of(a)) return TY_OK;
  return TY_REFUSE("expected square matrices, got shape %s", ty_shape_text(&a->shape).text);
}

ty_status ty_check_iterated_order(int64_t order, ty_dtype dtype) {
  int largest = ty_is_complex(dtype) ? LARGEST_ITERATED_COMPLEX : LARGEST_ITERATED;
  if (order <= largest) return TY_OK;
  return TY_REFUSE("a matrix of order %" PRId64 " is too large: the limit is %d", order, largest);
}

/* ---- Right-hand sides ---- */

ty_status ty_match_sides(const ty_tensor *a, const ty_tensor *b, ty_sides *sides) {
  TY_TRY(ty_check_same_dtypes(a, b));
  TY_TRY(ty_check_matrices(b));
  if (ty_rows_of(b) != ty_rows_of(a))
    return TY_REFUSE("the matrix has %" PRId64 " equations, but the right-hand side has %" PRId64, ty_rows_of(a),
                     ty_rows_of(b));
  *sides = (ty_sides){*b, false, ty_batch_of(a)};
  ty_shape own_batch = ty_batch_of(b);
  return ty_broadcast(&sides->batch, &own_batch);
}

ty_status ty_read_sides(const ty_tensor *a, const ty_tensor *b, ty_sides *sides) {
  ty_tensor matrices = *b;
  ty_shape vectors = a->shape;
  vectors.ndim--;
  bool is_vectors = ty_ndim(b) == 1 || ty_same_shape(&b->shape, &vectors);
  if (is_vectors) ty_insert_axis(&matrices, ty_ndim(b), 1, 1);
  TY_TRY(ty_match_sides(a, &matrices, sides));
  sides->is_vectors = is_vectors;
  return TY_OK;
}

/* One matrix is factored once, and the batches of b, which lie one after the other, are more columns. */
static bool can_share_factors(const ty_tensor *a, const ty_tensor *b) {
  return ty_numel(a) == ty_rows_of(a) * ty_rows_of(a) && ty_numel(b) > 0 && ty_numel(b) <= TY_MAX_MATRIX_ELEMENTS;
}

ty_status ty_make_unknowns(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_unknowns *x) {
  int64_t n = ty_rows_of(a), columns = ty_columns_of(&sides->b);
  ty_shape by_columns = ty_matrices_shape(sides->batch, columns, n);
  ty_tensor *room;
  TY_TRY(ty_room_for_lapack(job, &by_columns, a->dtype, &room));
  bool shared = can_share_factors(a, room);
  *x = (ty_unknowns){ty_transposed(*room), (int)(shared ? ty_numel(room) / n : columns),
                     shared ? a->shape : ty_matrices_shape(sides->batch, n, n)};
  return TY_OK;
}

ty_status ty_identity_for(const ty_job *job, const ty_tensor *squares, ty_tensor **identity) {
  ty_arena *arena;
  TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_eye(ty_rows_of(squares), ty_rows_of(squares), squares->dtype, arena, identity));
  ty_swap_axes(*identity, 0, 1);
  return TY_OK;
}

/* ---- Factoring ---- */

static ty_status one_for_each(const ty_factors *f, int64_t rows, int64_t columns, ty_dtype dtype, ty_tensor **result) {
  ty_shape shape = ty_matrices_shape(f->batch, rows, columns);
  return ty_temporary(f->job, &shape, dtype, result);
}

static ty_status column_major(const ty_factors *f, int64_t rows, int64_t columns, ty_tensor *view) {
  ty_shape shape = ty_matrices_shape(f->batch, columns, rows);
  ty_tensor *room;
  TY_TRY(ty_room_for_lapack(f->job, &shape, f->plan.dtype, &room));
  *view = ty_transposed(*room);
  return TY_OK;
}

/* Exactly 1, unless the squares of the largest elements might overflow or vanish. */
static ty_status choose_scale(ty_factors *f, ty_tensor *largest) {
  double safe = largest->dtype == TY_FLOAT32 ? 0x1p24 : 0x1p200, least = ty_dtypes[largest->dtype].smallest_normal;
  TY_TRY(TY_APPLY_INTO(maximum, largest, TY_TENSOR(largest), TY_NUMBER(ty_real(least))));
  TY_TRY(TY_APPLY(clamp, &f->scale, TY_TENSOR(largest), TY_NUMBER(ty_real(1 / safe)), TY_NUMBER(ty_real(safe))));
  return TY_APPLY_INTO(div, f->scale, TY_TENSOR(largest), TY_TENSOR(f->scale));
}

static ty_status copy_matrices(ty_factors *f, const ty_tensor *a) {
  ty_tensor *largest;
  TY_TRY(ty_norm(a, (int64_t[]){-2, -1}, 2, true, INFINITY, NULL, &largest));
  TY_TRY(TY_APPLY(isfinite, &f->finite, TY_TENSOR(largest)));
  TY_TRY(column_major(f, f->plan.m, f->plan.n, &f->a));
  if (ty_is_known_to_be_one(f->finite))
    TY_TRY(ty_run_copy(f->job, &f->a, a));
  else
    TY_TRY(TY_APPLY_INTO(where, &f->a, TY_TENSOR(f->finite), TY_TENSOR(a), TY_NUMBER(ty_integer(0))));
  if (f->plan.method == TY_LU || f->plan.method == TY_CHOLESKY || f->plan.method == TY_EIG) return TY_OK;
  TY_TRY(TY_APPLY_INTO(where, largest, TY_TENSOR(f->finite), TY_TENSOR(largest), TY_NUMBER(ty_integer(1))));
  TY_TRY(choose_scale(f, largest));
  if (ty_is_known_to_be_one(f->scale)) return TY_OK;
  return TY_APPLY_INTO(div, &f->a, TY_TENSOR(&f->a), TY_TENSOR(f->scale));
}

static ty_factors factors_of(const ty_job *job, ty_factoring method, const ty_tensor *a) {
  ty_shape batch = ty_batch_of(a);
  int m = (int)ty_rows_of(a), n = (int)ty_columns_of(a);
  return (ty_factors){job, {method, a->dtype, ty_size_between(&batch, 0, batch.ndim), m, n}, batch};
}

static ty_status add_arrays(ty_factors *f, ty_shape of_info) {
  const ty_factor_plan *plan = &f->plan;
  if (plan->method == TY_LU) TY_TRY(one_for_each(f, 1, ty_min(plan->m, plan->n), TY_INT32, &f->pivots));
  if (f->scale || plan->method == TY_EIG)
    TY_TRY(one_for_each(f, 1, ty_min(plan->m, plan->n), ty_dtype_of_values(plan), &f->values));
  if (plan->method == TY_SVD) TY_TRY(column_major(f, plan->n, plan->n, &f->right));
  TY_TRY(ty_temporary(f->job, &of_info, TY_INT32, &f->info));
  return ty_run_fill(f->job, f->info, ty_integer(0));
}

ty_status ty_begin_factors(const ty_job *job, ty_factoring method, const ty_tensor *a, ty_factors *f) {
  *f = factors_of(job, method, a);
  if (method == TY_EIGH || method == TY_SVD || method == TY_EIG) TY_TRY(ty_check_iterated_order(f->plan.n, a->dtype));
  TY_TRY(copy_matrices(f, a));
  return add_arrays(f, ty_matrices_shape(f->batch, 1, 1));
}

ty_status ty_begin_unchecked_factors(const ty_job *job, const ty_tensor *a, ty_factors *f) {
  *f = factors_of(job, TY_LU, a);
  TY_TRY(column_major(f, f->plan.m, f->plan.n, &f->a));
  TY_TRY(ty_run_copy(job, &f->a, a));
  return add_arrays(f, (ty_shape){2, {2, f->plan.batches}});
}

ty_status ty_add_columns(ty_factors *f, int64_t columns) {
  f->plan.columns = (int)columns;
  return column_major(f, f->plan.m, columns, &f->b);
}

ty_status ty_run_factors(ty_factors *f) {
  ty_factor_plan *plan = &f->plan;
  if (ty_numel(&f->a) == 0) return TY_OK;
  plan->a = ty_address(&f->a);
  plan->info = (int32_t *)ty_address(f->info);
  if (plan->columns > 0) plan->b = ty_address(&f->b);
  if (plan->method == TY_SVD) plan->right = ty_address(&f->right);
  if (f->values) plan->values = ty_address(f->values);
  if (f->pivots) plan->pivots = (int32_t *)ty_address(f->pivots);
  return f->job->backend->factor(f->job->queue, plan);
}

/* ---- Failures ---- */

static ty_text name_matrix(const ty_shape *batch, int64_t index) {
  ty_text name = {"the matrix"};
  ty_shape position = *batch;
  for (int axis = batch->ndim - 1; axis >= 0; index /= batch->sizes[axis--])
    position.sizes[axis] = index % batch->sizes[axis] + 1;
  if (batch->ndim > 0)
    snprintf(name.text, sizeof name.text, "matrix %.320s of the batch", ty_shape_text(&position).text);
  return name;
}

typedef struct {
  ty_factoring method;
  ty_shape batch;
} factored;

_Static_assert(sizeof(factored) <= TY_INSPECTION_BYTES, "a program keeps it");

static ty_status refuse_matrix(const factored *f, int64_t index, int info) {
  ty_text name = name_matrix(&f->batch, index);
  if (info == TY_NOT_FINITE) return TY_REFUSE("%s holds NaN or infinity", name.text);
  if (info == TY_ILL_CONDITIONED) return TY_REFUSE("%s is singular to within rounding: use lstsq or pinv", name.text);
  if (info == TY_UNSTABLE) return TY_REFUSE("elimination loses the digits of %s: use lstsq or pinv", name.text);
  switch (f->method) {
  case TY_TRIANGULAR: return TY_REFUSE("%s is singular: element %d of its diagonal is zero", name.text, info);
  case TY_LU: return TY_REFUSE("%s is singular: pivot %d is zero", name.text, info);
  case TY_CHOLESKY:
    return TY_REFUSE("%s is not positive definite: its leading minor of order %d is not", name.text, info);
  default: return TY_REFUSE("the iteration did not converge for %s", name.text);
  }
}

static ty_status check_words(const void *words, const void *context) {
  const factored *f = context;
  const int32_t *info = words;
  for (int64_t index = 0, count = ty_size_between(&f->batch, 0, f->batch.ndim); index < count; index++)
    if (info[index] != 0) return refuse_matrix(f, index, info[index]);
  return TY_OK;
}

ty_status ty_check_info(const ty_factors *f, const int32_t *info) {
  return check_words(info, &(factored){f->plan.method, f->batch});
}

ty_status ty_check_words(const ty_tensor *words, ty_factoring method, ty_shape batch) {
  return ty_inspect(words, check_words, &(factored){method, batch}, sizeof(factored));
}

ty_status ty_check_factors(const ty_factors *f) {
  ty_tensor *words;
  if (ty_numel(&f->a) == 0) return TY_OK;
  ty_scalar unless_finite = ty_integer(f->plan.method == TY_LU ? 0 : TY_NOT_FINITE);
  TY_TRY(TY_APPLY(where, &words, TY_TENSOR(f->finite), TY_TENSOR(f->info), TY_NUMBER(unless_finite)));
  return ty_check_words(words, f->plan.method, f->batch);
}

/* ---- Results ---- */

bool ty_is_known_to_be_one(const ty_tensor *tensor) {
  if (!ty_is_at_hand(tensor)) return false;
  const char *data = ty_address(tensor);
  for (int64_t i = 0, count = ty_numel(tensor); i < count; i++)
    if (tensor->dtype == TY_BOOL ? !data[i] : ty_load_float(tensor->dtype, data, i) != 1) return false;
  return true;
}

ty_status ty_may_be_any(const ty_tensor *truths, bool *is_possible) {
  ty_scalar found = ty_truth(true);
  if (!ty_is_compiling()) TY_TRY(ty_reduce_to_scalar(TY_ANY, truths, &found));
  *is_possible = found.integer != 0;
  return TY_OK;
}

ty_status ty_diagonals_of(const ty_factors *f, ty_tensor **diagonals) {
  TY_TRY(ty_diagonal(&f->a, 0, -2, -1, diagonals));
  ty_insert_axis(*diagonals, f->batch.ndim, 1, 0);
  return TY_OK;
}

ty_status ty_along_rows(ty_reduction reduction, const ty_tensor *terms, ty_tensor **result) {
  return ty_reduce(reduction, terms, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, NULL, result);
}

ty_status ty_nan_unless_finite(const ty_factors *f, const ty_tensor *computed, ty_tensor **result) {
  if (ty_is_known_to_be_one(f->finite)) return ty_contiguous(computed, result);
  return TY_APPLY(where, result, TY_TENSOR(f->finite), TY_TENSOR(computed), TY_NUMBER(ty_real(NAN)));
}

ty_status ty_precise_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor **result) {
  if (ty_is_on_cpu(a) || ty_is_complex(a->dtype) || !ty_tf32_allowed()) return ty_matmul(a, b, NULL, result);
  ty_tensor *wide_a, *wide_b, *product;
  TY_TRY(ty_cast(a, TY_FLOAT64, &wide_a));
  TY_TRY(ty_cast(b, TY_FLOAT64, &wide_b));
  TY_TRY(ty_matmul(wide_a, wide_b, NULL, &product));
  return ty_cast(product, a->dtype, result);
}

ty_status ty_deliver(ty_job *job, const ty_tensor *view) {
  TY_TRY(ty_check_out(job, &view->shape, view->dtype));
  return job->out ? ty_return(job, view) : ty_contiguous(view, &job->result);
}

ty_status ty_choose_lifts(ty_tensor *sizes, double limit) {
  ty_tensor *is_small;
  TY_TRY(TY_APPLY(lt, &is_small, TY_TENSOR(sizes), TY_NUMBER(ty_real(limit))));
  double lift = ldexp(1, ty_target_exponent(sizes->dtype));
  return TY_APPLY_INTO(where, sizes, TY_TENSOR(is_small), TY_NUMBER(ty_real(lift)), TY_NUMBER(ty_real(1)));
}
