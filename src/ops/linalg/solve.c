/* What follows from the LU factorization: solutions, inverses and determinants. */
#include "ops/linalg/condition.h"

#include <math.h>

/* ---- Scaling rows and columns by powers of two, which is exact, and keeps the pivots well chosen and in range ---- */

/* Exponents: a column of those for the rows, and a row of those for the columns. */
typedef struct {
  ty_tensor *rows, *columns, *scaled;
} scaling;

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

/* Scales the largest elements high enough that an element which was subnormal beside them becomes normal. */
static ty_status equilibrate(const ty_tensor *a, scaling *s) {
  ty_tensor *own;
  int target = ty_dtypes[a->dtype].precision + 6;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(a)));
  TY_TRY(find_exponents(own, NULL, -1, target, &s->rows));
  TY_TRY(find_exponents(own, s->rows, -2, target, &s->columns));
  return TY_APPLY(rescale, &s->scaled, TY_TENSOR(a), TY_TENSOR(s->rows), TY_TENSOR(s->columns));
}

/* A right-hand side takes the rows' exponents, and one of its own if those would take it out of range. */
static ty_status find_shifts(const ty_tensor *b, const scaling *s, ty_tensor **shifts) {
  ty_tensor *own, *spare;
  int highest = b->dtype == TY_FLOAT32 ? 110 : 1000;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(b)));
  TY_TRY(find_exponents(own, s->rows, -2, 0, shifts));
  TY_TRY(TY_APPLY(clamp, &spare, TY_TENSOR(*shifts), TY_NUMBER(ty_integer(-highest)), TY_NUMBER(ty_integer(0))));
  return TY_APPLY_INTO(sub, *shifts, TY_TENSOR(*shifts), TY_TENSOR(spare));
}

/* ---- solve and inv ---- */

typedef struct {
  bool left, checks;
} solving;

/* One matrix is factored once, and the batches of b, which lie one after the other, are more columns. */
static bool can_share_factors(const ty_tensor *a, const ty_tensor *b) {
  return ty_numel(a) == ty_rows_of(a) * ty_rows_of(a) && ty_numel(b) > 0 && ty_numel(b) <= TY_MAX_MATRIX_ELEMENTS;
}

static ty_status solve_sides(const ty_job *job, const ty_tensor *given, const ty_sides *sides, ty_tensor **solution) {
  int64_t n = ty_rows_of(given), columns = ty_columns_of(&sides->b);
  ty_shape shape = ty_matrices_shape(sides->batch, n, n), by_columns = ty_matrices_shape(sides->batch, columns, n);
  ty_tensor *room, *shifts;
  ty_factors f;
  scaling s;
  TY_TRY(ty_temporary(job, &by_columns, given->dtype, &room));
  TY_TRY(equilibrate(given, &s));
  TY_TRY(find_shifts(&sides->b, &s, &shifts));
  ty_tensor a = *s.scaled, of_unknowns = ty_transposed(*s.columns);
  bool shared = can_share_factors(&a, room);
  if (!shared) ty_broadcast_view(&a, &shape);
  TY_TRY(ty_begin_factors(job, TY_LU, &a, &f));
  f.b = ty_transposed(*room);
  f.plan.columns = (int)(shared ? ty_numel(room) / n : columns);
  TY_TRY(TY_APPLY_INTO(rescale, &f.b, TY_TENSOR(&sides->b), TY_TENSOR(s.rows), TY_TENSOR(shifts)));
  TY_TRY(ty_run_factors(&f));
  if (((const solving *)job->call->arguments)->checks) TY_TRY(ty_mark_doubtful_factors(&f, &a));
  TY_TRY(ty_check_factors(&f));
  TY_TRY(TY_APPLY_INTO(neg, shifts, TY_TENSOR(shifts)));
  TY_TRY(TY_APPLY_INTO(rescale, &f.b, TY_TENSOR(&f.b), TY_TENSOR(&of_unknowns), TY_TENSOR(shifts)));
  return ty_nan_unless_finite(&f, &f.b, solution);
}

static ty_status solve(ty_job *job) {
  bool left = ((const solving *)job->call->arguments)->left;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), *solution;
  ty_sides sides;
  TY_TRY(ty_check_square_matrices(&a));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_transposed(a);
    b = ty_transposed(b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  TY_TRY(solve_sides(job, &a, &sides, &solution));
  ty_tensor x = left ? *solution : ty_transposed(*solution);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

static ty_status dispatch_solve(const ty_tensor *a, const ty_tensor *b, solving how, ty_tensor *out,
                                ty_tensor **result) {
  static const ty_op op = {"solve", solve};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out, .arguments = &how}, result);
}

ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return dispatch_solve(a, b, (solving){left, true}, out, result);
}

ty_status ty_solve_unchecked(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return dispatch_solve(a, b, (solving){left, false}, out, result);
}

static ty_status inv(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *identity, *inverse;
  ty_arena *arena;
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_eye(ty_rows_of(a), ty_rows_of(a), a->dtype, arena, &identity));
  TY_TRY(solve_sides(job, a, &(ty_sides){*identity, false, ty_batch_of(a)}, &inverse));
  return ty_deliver(job, inverse);
}

static ty_status dispatch_inv(const ty_tensor *a, bool checks, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"inv", inv};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &(solving){true, checks}}, result);
}

ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result) { return dispatch_inv(a, true, out, result); }

ty_status ty_inv_unchecked(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  return dispatch_inv(a, false, out, result);
}

/* ---- det and slogdet, in float64. Neither waits for the GPU. ---- */

/* Each matrix's determinant is the product of its row of `terms`, times 2 to its `exponent`. */
typedef struct {
  ty_tensor *terms, *exponent;
} determinants;

/* Where a pivot has overflowed, what follows from it may be finite but wrong, so that matrix counts as not finite,
 * unless it was found singular. */
static ty_status note_overflows(ty_factors *f, const ty_tensor *diagonals) {
  ty_tensor *each, *usable;
  TY_TRY(TY_APPLY(isfinite, &each, TY_TENSOR(diagonals)));
  TY_TRY(ty_along_rows(TY_ALL, each, &usable));
  TY_TRY(TY_APPLY_INTO(logical_or, usable, TY_TENSOR(usable), TY_TENSOR(f->info)));
  return TY_APPLY_INTO(logical_and, f->finite, TY_TENSOR(f->finite), TY_TENSOR(usable));
}

static ty_status find_exponent(const scaling *s, ty_tensor **exponent) {
  ty_tensor of_rows = ty_transposed(*s->rows), *both;
  TY_TRY(TY_APPLY(add, &both, TY_TENSOR(&of_rows), TY_TENSOR(s->columns)));
  TY_TRY(ty_reduce(TY_SUM, both, &(int64_t){-1}, 1, true, TY_FLOAT64, NULL, exponent));
  return TY_APPLY_INTO(neg, *exponent, TY_TENSOR(*exponent));
}

/* Moves each term's power of two into the exponent, so that neither the product nor a sum of logarithms has to undo the
 * scaling. */
static ty_status normalize_terms(determinants *d) {
  ty_tensor *own, *total;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_SUM, own, &total));
  TY_TRY(TY_APPLY_INTO(add, d->exponent, TY_TENSOR(d->exponent), TY_TENSOR(total)));
  TY_TRY(TY_APPLY_INTO(neg, own, TY_TENSOR(own)));
  return TY_APPLY_INTO(rescale, d->terms, TY_TENSOR(d->terms), TY_TENSOR(own), TY_NUMBER(ty_integer(0)));
}

static ty_status find_terms(const ty_job *job, ty_factors *f, determinants *d) {
  ty_tensor *diagonals, *negated, *rows, *unswapped, *singular;
  scaling s;
  TY_TRY(ty_check_square_matrices(ty_input(job, 0)));
  TY_TRY(equilibrate(ty_input(job, 0), &s));
  TY_TRY(find_exponent(&s, &d->exponent));
  TY_TRY(ty_begin_factors(job, TY_LU, s.scaled, f));
  TY_TRY(ty_run_factors(f));
  TY_TRY(ty_diagonals_of(f, &diagonals));
  TY_TRY(note_overflows(f, diagonals));
  TY_TRY(ty_clone(diagonals, TY_FLOAT64, NULL, false, &d->terms));
  if (f->plan.n == 0) return TY_OK;
  TY_TRY(ty_steps(job, 1, 1, f->plan.n, &rows));
  TY_TRY(TY_APPLY(eq, &unswapped, TY_TENSOR(f->pivots), TY_TENSOR(rows)));
  TY_TRY(TY_APPLY(neg, &negated, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(where, d->terms, TY_TENSOR(unswapped), TY_TENSOR(d->terms), TY_TENSOR(negated)));
  TY_TRY(ty_cast(f->info, TY_BOOL, &singular));
  TY_TRY(ty_masked_fill(d->terms, singular, (ty_operand)TY_NUMBER(ty_integer(0)), d->terms, NULL));
  return normalize_terms(d);
}

static ty_status sign_and_logarithm(const determinants *d, ty_tensor **sign, ty_tensor **logarithm) {
  ty_tensor *each;
  TY_TRY(TY_APPLY(sign, &each, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_PROD, each, sign));
  TY_TRY(TY_APPLY_INTO(abs, each, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(log, each, TY_TENSOR(each)));
  TY_TRY(ty_along_rows(TY_SUM, each, logarithm));
  return TY_APPLY_INTO(add_scaled, *logarithm, TY_TENSOR(*logarithm), TY_TENSOR(d->exponent),
                       TY_NUMBER(ty_real(M_LN2)));
}

static ty_status finish(const ty_factors *f, const ty_tensor *computed, ty_tensor **result) {
  ty_tensor *marked;
  TY_TRY(ty_nan_unless_finite(f, computed, &marked));
  ty_set_contiguous_shape(marked, &f->batch);
  return ty_cast(marked, f->plan.dtype, result);
}

static ty_status slogdet(ty_job *job) {
  ty_factors f;
  ty_tensor *sign, *logarithm;
  determinants d;
  TY_TRY(find_terms(job, &f, &d));
  TY_TRY(sign_and_logarithm(&d, &sign, &logarithm));
  TY_TRY(finish(&f, sign, &job->result));
  return finish(&f, logarithm, &job->further[0]);
}

ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm) {
  static const ty_op op = {"slogdet", slogdet};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {logarithm}}, sign);
}

/* The product is the more precise, but that of over a thousand terms between 1 and 2 may overflow. */
static ty_status det(ty_job *job) {
  ty_factors f;
  ty_tensor *product, *sign, *estimate, *fits, *determinant;
  determinants d;
  TY_TRY(find_terms(job, &f, &d));
  TY_TRY(ty_along_rows(TY_PROD, d.terms, &product));
  TY_TRY(TY_APPLY(isfinite, &fits, TY_TENSOR(product)));
  TY_TRY(TY_APPLY_INTO(rescale, product, TY_TENSOR(product), TY_TENSOR(d.exponent), TY_NUMBER(ty_integer(0))));
  TY_TRY(sign_and_logarithm(&d, &sign, &estimate));
  TY_TRY(TY_APPLY_INTO(exp, estimate, TY_TENSOR(estimate)));
  TY_TRY(TY_APPLY_INTO(mul, estimate, TY_TENSOR(estimate), TY_TENSOR(sign)));
  TY_TRY(TY_APPLY_INTO(where, product, TY_TENSOR(fits), TY_TENSOR(product), TY_TENSOR(estimate)));
  TY_TRY(finish(&f, product, &determinant));
  return ty_deliver(job, determinant);
}

ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"det", det};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}
