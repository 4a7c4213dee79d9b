/* lstsq and pinv go through the singular values, so they are right for any shape and rank, on every device. */
#include "ops/factor.h"

#include <float.h>
#include <math.h>

typedef struct {
  double atol, rtol; /* a negative `rtol` asks for the default */
  bool hermitian;
} cutoff;

/* The pseudoinverse is v, its columns divided by `divisors`, times `ut`. */
typedef struct {
  ty_tensor v, ut;
  ty_tensor *values, *kept; /* a vector for each matrix */
  ty_tensor *divisors;      /* a row for each: the values that are kept, and infinity for the rest */
} pseudoinverse;

static ty_status refuse_overflow(const void *overflows, const void *dtype) {
  if (!*(const bool *)overflows) return TY_OK;
  return TY_REFUSE("a singular value overflows %s: scale the matrix down", ty_dtype_name(*(const ty_dtype *)dtype));
}

/* Beside an infinite value, all would count as 0. */
static ty_status check_finite(const ty_tensor *values) {
  ty_tensor *each, *any;
  TY_TRY(TY_APPLY(isinf, &each, TY_TENSOR(values)));
  TY_TRY(ty_reduce(TY_ANY, each, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &any));
  return ty_inspect(any, refuse_overflow, &values->dtype, sizeof values->dtype);
}

static ty_status find_kept(const ty_tensor *a, const cutoff *given, pseudoinverse *p) {
  double epsilon = a->dtype == TY_FLOAT32 ? FLT_EPSILON : DBL_EPSILON, rtol = given->rtol;
  if (rtol < 0) rtol = given->atol > 0 ? 0 : epsilon * (double)ty_max(ty_rows_of(a), ty_columns_of(a));
  ty_tensor *magnitudes, *least;
  TY_TRY(TY_APPLY(abs, &magnitudes, TY_TENSOR(p->values)));
  TY_TRY(ty_norm(p->values, &(int64_t){-1}, 1, true, INFINITY, NULL, &least));
  TY_TRY(TY_APPLY_INTO(mul, least, TY_TENSOR(least), TY_NUMBER(ty_real(rtol))));
  TY_TRY(TY_APPLY_INTO(maximum, least, TY_TENSOR(least), TY_NUMBER(ty_real(fmax(given->atol, 0)))));
  return TY_APPLY(gt, &p->kept, TY_TENSOR(magnitudes), TY_TENSOR(least));
}

static ty_status decompose(const ty_tensor *a, const cutoff *given, pseudoinverse *p) {
  ty_tensor *u, *vh = NULL;
  if (isnan(given->atol) || isnan(given->rtol)) return TY_REFUSE("expected a tolerance, got NaN");
  TY_TRY(given->hermitian ? ty_eigh(a, false, &p->values, &u) : ty_svd(a, false, &u, &p->values, &vh));
  p->v = vh ? ty_turned(vh) : *u;
  p->ut = ty_turned(u);
  TY_TRY(check_finite(p->values));
  TY_TRY(find_kept(a, given, p));
  TY_TRY(TY_APPLY(where, &p->divisors, TY_TENSOR(p->kept), TY_TENSOR(p->values), TY_NUMBER(ty_real(INFINITY))));
  ty_insert_axis(p->divisors, ty_ndim(a) - 2, 1, 0);
  return TY_OK;
}

/* v times `projected`, its rows divided first. */
static ty_status apply(const pseudoinverse *p, const ty_tensor *projected, ty_tensor **result) {
  ty_tensor divisors = ty_turned(p->divisors), *divided;
  TY_TRY(TY_APPLY(div, &divided, TY_TENSOR(projected), TY_TENSOR(&divisors)));
  return ty_precise_matmul(&p->v, divided, result);
}

static ty_status pinv(ty_job *job) {
  pseudoinverse p;
  ty_tensor *inverse;
  TY_TRY(decompose(ty_input(job, 0), job->call->arguments, &p));
  TY_TRY(apply(&p, &p.ut, &inverse));
  return ty_deliver(job, inverse);
}

ty_status ty_pinv(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"pinv", pinv};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &(cutoff){atol, rtol, hermitian}},
                     result);
}

/* ---- lstsq ---- */

static ty_status find_residuals(const ty_tensor *a, const ty_tensor *x, const ty_tensor *b, ty_tensor **residuals) {
  ty_tensor *errors;
  TY_TRY(ty_precise_matmul(a, x, &errors));
  TY_TRY(TY_APPLY_INTO(sub, errors, TY_TENSOR(errors), TY_TENSOR(b)));
  TY_TRY(TY_APPLY_INTO(mul, errors, TY_TENSOR(errors), TY_TENSOR(errors)));
  return ty_reduce(TY_SUM, errors, &(int64_t){-2}, 1, false, TY_DEFAULT_DTYPE, NULL, residuals);
}

/* Repeats the vectors of a's batch for that of the solution. */
static ty_tensor spread(const ty_tensor *vectors, ty_shape batch) {
  ty_tensor view = *vectors;
  batch.sizes[batch.ndim++] = vectors->shape.sizes[ty_ndim(vectors) - 1];
  ty_broadcast_view(&view, &batch);
  return view;
}

static ty_status lstsq(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *projected;
  ty_sides sides;
  pseudoinverse p;
  TY_TRY(ty_check_matrices(a));
  TY_TRY(ty_read_sides(a, ty_input(job, 1), &sides));
  TY_TRY(decompose(a, job->call->arguments, &p));
  TY_TRY(ty_precise_matmul(&p.ut, &sides.b, &projected));
  TY_TRY(apply(&p, projected, &job->result));
  if (job->call->further[0]) TY_TRY(find_residuals(a, job->result, &sides.b, &job->further[0]));
  if (sides.is_vectors) ty_remove_axis(job->result, sides.batch.ndim + 1);
  ty_tensor kept = spread(p.kept, sides.batch), values = spread(p.values, sides.batch);
  TY_TRY(ty_reduce(TY_SUM, &kept, &(int64_t){-1}, 1, false, TY_DEFAULT_DTYPE, NULL, &job->further[1]));
  return ty_contiguous(&values, &job->further[2]);
}

ty_status ty_lstsq(const ty_tensor *a, const ty_tensor *b, double rcond, ty_tensor **solution, ty_tensor **residuals,
                   ty_tensor **rank, ty_tensor **singular_values) {
  static const ty_op op = {"lstsq", lstsq};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), .arguments = &(cutoff){0, rcond},
                                .further = {residuals, rank, singular_values}},
                     solution);
}
