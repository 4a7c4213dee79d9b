#include "ops/linalg/scaled_lu.h"

#include "ops/linalg/blocks.h"
#include "ops/linalg/condition.h"
#include "ops/linalg/matching.h"
#include "ops/linalg/residuals.h"

/* ---- Scaling by elementwise operations ---- */

/* The exponents that bring the largest element along that dimension to about 2^`target`, once `earlier` have been
 * applied. */
static ty_status find_exponents(const ty_tensor *own, const ty_tensor *earlier, int64_t dim, int target,
                                ty_tensor **exponents) {
  ty_tensor *shifted = (ty_tensor *)own;
  if (earlier) TY_TRY(TY_APPLY(add, &shifted, TY_TENSOR(own), TY_TENSOR(earlier)));
  ty_reduction largest = ty_numel(shifted) > 0 ? TY_MAX : TY_SUM; /* which takes an empty dimension */
  TY_TRY(ty_reduce(largest, shifted, &dim, 1, true, TY_DEFAULT_DTYPE, NULL, exponents));
  return TY_APPLY_INTO(sub, *exponents, TY_NUMBER(ty_integer(target)), TY_TENSOR(*exponents));
}

/* It finds the rows' exponents unless they are set. */
static ty_status begin_composed(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, ty_scaled_lu *lu) {
  ty_tensor *own, *scaled;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(a)));
  if (!lu->rows) TY_TRY(find_exponents(own, NULL, -1, ty_target_exponent(a->dtype), &lu->rows));
  TY_TRY(find_exponents(own, lu->rows, -2, ty_target_exponent(a->dtype), &lu->columns));
  TY_TRY(TY_APPLY(rescale, &scaled, TY_TENSOR(a), TY_TENSOR(lu->rows), TY_TENSOR(lu->columns)));
  lu->scaled = *scaled;
  ty_broadcast_view(&lu->scaled, matrices);
  return ty_begin_factors(job, TY_LU, &lu->scaled, &lu->f);
}

/* A right-hand side takes the rows' exponents, and one of its own if those would take it out of range. */
static ty_status find_shifts(const ty_tensor *b, const ty_tensor *rows, ty_tensor **shifts) {
  ty_tensor *own, *spare;
  int highest = ty_highest_side_exponent(b->dtype);
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(b)));
  TY_TRY(find_exponents(own, rows, -2, 0, shifts));
  TY_TRY(TY_APPLY(clamp, &spare, TY_TENSOR(*shifts), TY_NUMBER(ty_integer(-highest)), TY_NUMBER(ty_integer(0))));
  return TY_APPLY_INTO(sub, *shifts, TY_TENSOR(*shifts), TY_TENSOR(spare));
}

static ty_status solve_composed(ty_scaled_lu *lu, const ty_tensor *b) {
  ty_tensor *x = &lu->f.b, of_unknowns = ty_transposed(*lu->columns), *shifts;
  TY_TRY(find_shifts(b, lu->rows, &shifts));
  TY_TRY(TY_APPLY_INTO(rescale, x, TY_TENSOR(b), TY_TENSOR(lu->rows), TY_TENSOR(shifts)));
  TY_TRY(ty_run_factors(&lu->f));
  if (lu->checks) TY_TRY(ty_mark_doubtful_factors(&lu->f, &lu->scaled));
  TY_TRY(TY_APPLY_INTO(neg, shifts, TY_TENSOR(shifts)));
  return TY_APPLY_INTO(rescale, x, TY_TENSOR(x), TY_TENSOR(&of_unknowns), TY_TENSOR(shifts));
}

/* ---- Scaling by the backend ---- */

static bool can_fuse(const ty_job *job, const ty_shape *matrices, ty_dtype dtype, int columns) {
  int n = (int)matrices->sizes[matrices->ndim - 1];
  int64_t batches = ty_size_between(matrices, 0, matrices->ndim - 2);
  ty_factor_plan plan = {TY_LU, dtype, batches, n, n, columns, .exponents = &(char){0}};
  return n > 0 && batches > 0 && job->backend->supports(job->device, TY_PLAN_factor, &plan);
}

static ty_status add_determinants(ty_scaled_lu *lu) {
  ty_shape each = ty_matrices_shape(lu->f.batch, 1, 1);
  TY_TRY(ty_temporary(lu->f.job, &each, TY_FLOAT64, &lu->fractions));
  TY_TRY(ty_temporary(lu->f.job, &each, TY_FLOAT64, &lu->powers));
  lu->f.plan.fractions = (double *)ty_address(lu->fractions);
  lu->f.plan.powers = (double *)ty_address(lu->powers);
  return TY_OK;
}

static ty_status begin_fused(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, ty_scaled_lu *lu) {
  ty_tensor spread = *a;
  ty_broadcast_view(&spread, matrices);
  TY_TRY(ty_begin_unchecked_factors(job, &spread, &lu->f));
  ty_shape shape = ty_matrices_shape(lu->f.batch, 1, 2 * ty_rows_of(a));
  TY_TRY(ty_temporary(job, &shape, a->dtype, &lu->exponents));
  lu->f.plan.exponents = ty_address(lu->exponents);
  lu->f.plan.spreads = (int32_t *)ty_address(lu->f.info) + lu->f.plan.batches;
  lu->f.plan.estimates_condition = lu->checks;
  return lu->wants_determinants ? add_determinants(lu) : TY_OK;
}

/* One wait brings all that the host has to know. `b` may be NULL. */
static ty_status run_fused(ty_scaled_lu *lu, const ty_tensor *b) {
  ty_tensor *on_host;
  if (b) TY_TRY(ty_run_copy(lu->f.job, &lu->f.b, b));
  TY_TRY(ty_run_factors(&lu->f));
  TY_TRY(ty_to(lu->f.info, TY_CPU_DEVICE, TY_INT32, false, &on_host));
  lu->info = (const int32_t *)ty_address(on_host);
  lu->spreads = lu->info + lu->f.plan.batches;
  return TY_OK;
}

/* ---- Graded matrices ----
 *
 * Rows also differ in size if the unknowns are in different units, and dividing each by its largest element then spoils
 * the pivots. So such a matrix is scaled by a matching. Small unknowns of a sparse one may still lose their digits,
 * which only the residuals show. Its rows are then scaled by the size of their terms, which Skeel showed to be best.
 * Each round of that gains up to the dtype's digits. */

enum { ALLOWED_ROUNDINGS = 2, LEAST_CHANGE = 2, MOST_ROUNDS = 40 };

static ty_tensor row_exponents(const ty_scaled_lu *lu) {
  return lu->rows ? *lu->rows : ty_transposed(ty_first_columns(lu->exponents, lu->f.plan.n));
}

/* Whether a matrix's exponents are further apart than that, for each matrix. It is NULL if none are, which waits for
 * the GPU. */
static ty_status find_spread(const ty_tensor *exponents, int widest, ty_tensor **is_wider) {
  ty_tensor *least, *spread, *truths;
  bool is_any;
  TY_TRY(ty_reduce(TY_MIN, exponents, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, &least));
  TY_TRY(ty_reduce(TY_MAX, exponents, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, &spread));
  TY_TRY(TY_APPLY_INTO(sub, spread, TY_TENSOR(spread), TY_TENSOR(least)));
  TY_TRY(TY_APPLY(gt, &truths, TY_TENSOR(spread), TY_NUMBER(ty_integer(widest))));
  TY_TRY(ty_may_be_any(truths, &is_any));
  *is_wider = is_any ? truths : NULL;
  return TY_OK;
}

/* Right-hand sides that share one matrix become its columns, as the plan sees them. */
static ty_tensor as_in_plan(const ty_unknowns *x) {
  ty_tensor view = x->b;
  ty_shape by_columns = x->matrices;
  by_columns.sizes[by_columns.ndim - 2] = x->columns;
  ty_set_contiguous_shape(&view, &by_columns);
  return ty_transposed(view);
}

typedef struct {
  const ty_tensor *a;
  ty_shape matrices;
  ty_tensor b, x, *errors; /* of the best solutions so far */
  ty_tensor *is_open;      /* for each solution, whether it may yet be bettered */
  ty_tensor *rows;
  ty_residuals latest;
  bool is_over;
} retrial;

static ty_status keep_better(retrial *r, const ty_tensor *solution) {
  ty_tensor *is_better;
  TY_TRY(TY_APPLY(lt, &is_better, TY_TENSOR(r->latest.errors), TY_TENSOR(r->errors)));
  TY_TRY(TY_APPLY_INTO(logical_and, is_better, TY_TENSOR(is_better), TY_TENSOR(r->is_open)));
  TY_TRY(TY_APPLY_INTO(where, &r->x, TY_TENSOR(is_better), TY_TENSOR(solution), TY_TENSOR(&r->x)));
  return TY_APPLY_INTO(where, r->errors, TY_TENSOR(is_better), TY_TENSOR(r->latest.errors), TY_TENSOR(r->errors));
}

/* A round may meet no more equations than the last, and still be nearer. So the rounds go on while the scaling moves.
 */
static ty_status choose_rows(retrial *r, ty_tensor **rows) {
  ty_scalar allowed = ty_real(ALLOWED_ROUNDINGS * (double)ty_rows_of(r->a) * ty_traits_of_parts(r->a)->epsilon);
  ty_tensor *is_unmet, *change, *has_moved;
  TY_TRY(TY_APPLY(gt, &is_unmet, TY_TENSOR(r->errors), TY_NUMBER(allowed)));
  TY_TRY(TY_APPLY_INTO(logical_and, r->is_open, TY_TENSOR(r->is_open), TY_TENSOR(is_unmet)));
  TY_TRY(ty_level_equations(&r->latest, r->is_open, rows));
  TY_TRY(TY_APPLY(sub, &change, TY_TENSOR(*rows), TY_TENSOR(r->rows)));
  TY_TRY(find_spread(change, LEAST_CHANGE, &has_moved));
  r->is_over = !has_moved;
  return has_moved ? TY_APPLY_INTO(logical_and, r->is_open, TY_TENSOR(r->is_open), TY_TENSOR(has_moved)) : TY_OK;
}

/* It runs as an operation, so that each round frees its temporaries. */
static ty_status try_again(ty_job *job) {
  retrial *r = (retrial *)job->call->arguments;
  ty_scaled_lu lu = {.rows = r->rows};
  ty_residuals found;
  TY_TRY(choose_rows(r, &lu.rows));
  if (r->is_over) return TY_OK;
  TY_TRY(begin_composed(job, r->a, &r->matrices, &lu));
  TY_TRY(ty_add_columns(&lu.f, ty_columns_of(&r->b)));
  TY_TRY(solve_composed(&lu, &r->b));
  TY_TRY(ty_find_residuals(r->a, &lu.f.b, &r->b, &found));
  TY_TRY(ty_run_copy(job, r->rows, lu.rows));
  TY_TRY(ty_run_copy(job, r->latest.sizes, found.sizes));
  TY_TRY(ty_run_copy(job, r->latest.errors, found.errors));
  return keep_better(r, &lu.f.b);
}

static ty_status improve(const ty_scaled_lu *lu, const ty_tensor *a, const ty_sides *sides, const ty_unknowns *x,
                         ty_tensor *is_graded) {
  static const ty_op op = {"solve", try_again, TY_TAKES_COMPLEX};
  ty_unknowns b;
  TY_TRY(ty_make_unknowns(lu->f.job, a, sides, &b));
  TY_TRY(ty_run_copy(lu->f.job, &b.b, &sides->b));
  retrial r = {a, x->matrices, as_in_plan(&b), as_in_plan(x)};
  ty_tensor rows = row_exponents(lu), open = *is_graded;
  ty_shape of_rows = ty_matrices_shape(lu->f.batch, ty_rows_of(a), 1);
  ty_broadcast_view(&rows, &of_rows);
  TY_TRY(ty_clone(&rows, ty_real_dtype(a->dtype), NULL, false, &r.rows));
  TY_TRY(ty_find_residuals(a, &r.x, &r.b, &r.latest));
  TY_TRY(ty_clone(r.latest.errors, TY_FLOAT64, NULL, false, &r.errors));
  ty_broadcast_view(&open, &r.errors->shape);
  TY_TRY(ty_clone(&open, TY_BOOL, NULL, false, &r.is_open));
  for (int round = 0; round < MOST_ROUNDS && !r.is_over; round++)
    TY_TRY(ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &r}, NULL));
  return TY_OK;
}

/* ---- Either ---- */

/* Factors, and solves if there is an `x`. */
static ty_status attempt(const ty_job *job, const ty_tensor *a, const ty_tensor *b, const ty_unknowns *x,
                         ty_scaled_lu *lu) {
  const ty_shape *matrices = x ? &x->matrices : &a->shape;
  bool is_fused = !lu->rows && can_fuse(job, matrices, a->dtype, x ? x->columns : 0);
  TY_TRY((is_fused ? begin_fused : begin_composed)(job, a, matrices, lu));
  if (x) lu->f.b = x->b, lu->f.plan.columns = x->columns;
  return is_fused ? run_fused(lu, b) : x ? solve_composed(lu, b) : ty_run_factors(&lu->f);
}

static bool may_be_graded(const ty_scaled_lu *lu) {
  for (int64_t i = 0; lu->spreads && i < lu->f.plan.batches; i++)
    if (lu->spreads[i] > TY_WIDEST_SPREAD) return true;
  return !lu->spreads && ty_numel(&lu->f.a) > 0;
}

static ty_status factor(const ty_job *job, const ty_tensor *a, const ty_tensor *b, const ty_unknowns *x,
                        ty_scaled_lu *lu, ty_tensor **is_graded) {
  ty_tensor *rows = NULL;
  TY_TRY(attempt(job, a, b, x, lu));
  ty_tensor first_rows = row_exponents(lu);
  *is_graded = NULL;
  if (may_be_graded(lu)) TY_TRY(find_spread(&first_rows, TY_WIDEST_SPREAD, is_graded));
  if (*is_graded) TY_TRY(ty_scale_by_matching(a, &rows));
  if (!rows) return TY_OK;
  *lu = (ty_scaled_lu){lu->checks, lu->is_lenient, lu->wants_determinants, .rows = rows};
  return attempt(job, a, b, x, lu);
}

ty_status ty_factor_scaled(const ty_job *job, const ty_tensor *a, ty_scaled_lu *lu) {
  ty_tensor *is_graded;
  return factor(job, a, NULL, NULL, lu, &is_graded);
}

ty_status ty_solve_in_order(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                            ty_tensor *solution) {
  ty_unknowns x;
  ty_tensor *is_graded, *marked = &x.b;
  TY_TRY(ty_make_unknowns(job, a, sides, &x));
  TY_TRY(factor(job, a, &sides->b, &x, lu, &is_graded));
  if (!lu->is_lenient) TY_TRY(lu->info ? ty_check_info(&lu->f, lu->info) : ty_check_factors(&lu->f));
  if (is_graded && ty_numel(&x.b) > 0) TY_TRY(improve(lu, a, sides, &x, is_graded));
  if (!lu->exponents) TY_TRY(ty_nan_unless_finite(&lu->f, &x.b, &marked));
  *solution = *marked;
  return TY_OK;
}

/* Zeros let a solution be far larger than its right-hand side and yet right. Its products with the scaled matrix may
 * then overflow, so those elements are found again from a smaller side. */
static ty_status mend_overflows(const ty_job *job, const ty_tensor *a, ty_sides sides, ty_tensor *solution) {
  ty_scaled_lu lu = {.is_lenient = true};
  ty_scalar is_whole, room = ty_real((double)(1ULL << ty_target_exponent(a->dtype)));
  ty_tensor *is_finite, *smaller, again;
  TY_TRY(TY_APPLY(isfinite, &is_finite, TY_TENSOR(solution)));
  TY_TRY(ty_reduce_to_scalar(TY_ALL, is_finite, &is_whole));
  if (is_whole.integer) return TY_OK;
  TY_TRY(TY_APPLY(div, &smaller, TY_TENSOR(&sides.b), TY_NUMBER(room)));
  sides.b = *smaller;
  TY_TRY(ty_solve_in_order(job, a, &sides, &lu, &again));
  TY_TRY(TY_APPLY_INTO(mul, &again, TY_TENSOR(&again), TY_NUMBER(room)));
  return TY_APPLY_INTO(where, solution, TY_TENSOR(is_finite), TY_TENSOR(solution), TY_TENSOR(&again));
}

ty_status ty_solve_scaled(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                          ty_tensor *solution) {
  ty_tensor *blocks, *ordered, *unknowns;
  TY_TRY(ty_find_blocks(job, a, &blocks));
  if (!blocks) return ty_solve_in_order(job, a, sides, lu, solution);
  TY_TRY(ty_order_columns(a, blocks, &ordered));
  TY_TRY(ty_solve_in_order(job, ordered, sides, lu, solution));
  TY_TRY(mend_overflows(job, ordered, *sides, solution));
  TY_TRY(ty_restore_unknowns(solution, blocks, &unknowns));
  *solution = *unknowns;
  lu->blocks = blocks;
  return TY_OK;
}
