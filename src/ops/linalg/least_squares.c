/* lstsq, pinv and matrix_rank go through the singular values, in float64, so they are right for any shape and rank, on
 * every device. Complex matrices are in complex128, and conjugated with each transpose. Where it is sure that none
 * would be dropped, they take the shorter way of full_rank.c.
 *
 * By default a singular value counts as 0 only if rounding can explain it. A fixed fraction of the largest value is
 * no safe cutoff: columns of very different scale, such as years and ones, give small values that are accurate. */
#include "ops/linalg/full_rank.h"
#include "ops/linalg/saving.h"
#include "ops/products/multiply.h"

#include <float.h>
#include <math.h>

/* Each element is assumed to be off by as many epsilons as the longer side has elements, within these bounds. The upper
 * bound allows for an earlier subtraction, such as centring, which leaves the errors of larger numbers. */
enum { FEWEST_ROUNDINGS = 4, USUAL_ROUNDINGS = 16, MOST_ROUNDINGS = 128 };
/* Elements that are smaller than the rest by this factor are assumed to be in other units. */
enum { FAR_SMALLER = 16 };
/* If the lengths of the columns differ by more than this factor, the columns are also tried at unit length. */
#define WIDEST_SPREAD 0x1p20

typedef struct {
  double atol, rtol; /* a negative `rtol` asks for the default */
  bool hermitian;
} cutoff;

/* The matrix is 2^`exponent` times `tall`, or its transpose. That is q r, where a square one has no q. An exponent of
 * NULL stands for 0. */
typedef struct {
  ty_tensor tall, *exponent, *q, *r;
  double usual_error, most_error, arithmetic_error; /* relative: two of the data, and one of float64 */
} reduced;

/* The pseudoinverse of `tall` is v, its columns divided by `values` where those are `kept`, times u's transpose. */
typedef struct {
  ty_tensor *u, *v;
  ty_tensor *values, *kept; /* a row for each matrix */
} pseudoinverse;

static ty_status reduce_dim(ty_reduction reduction, const ty_tensor *terms, int64_t dim, ty_tensor **result) {
  return ty_reduce(reduction, terms, &dim, 1, true, TY_DEFAULT_DTYPE, NULL, result);
}

static ty_status norm_along(const ty_tensor *matrices, int64_t dim, double p, ty_tensor **norms) {
  return ty_norm(matrices, &dim, 1, true, p, NULL, norms);
}

static ty_status times_power_of_two(const ty_tensor *x, const ty_tensor *exponent, int sign, ty_tensor **result) {
  ty_tensor *signed_exponent;
  if (!exponent) return ty_cast(x, x->dtype, result);
  TY_TRY(TY_APPLY(mul, &signed_exponent, TY_TENSOR(exponent), TY_NUMBER(ty_integer(sign))));
  return TY_APPLY(rescale, result, TY_TENSOR(x), TY_TENSOR(signed_exponent), TY_NUMBER(ty_integer(0)));
}

/* ---- Reducing to a square ---- */

static ty_status mirror_lower(const ty_tensor *a, ty_tensor **symmetric) {
  ty_tensor *strict, upper;
  TY_TRY(ty_check_square_matrices(a));
  TY_TRY(ty_tril(a, -1, NULL, &strict));
  TY_TRY(ty_lower_of_hermitian(a, symmetric));
  TY_TRY(ty_adjoint(strict, &upper));
  return TY_APPLY_INTO(add, *symmetric, TY_TENSOR(*symmetric), TY_TENSOR(&upper));
}

static bool is_wide(const ty_tensor *a) { return ty_rows_of(a) < ty_columns_of(a); }

/* The largest element becomes about 1, so that no singular value overflows. Those of float32 cannot. */
static ty_status widen(const ty_tensor *a, bool hermitian, reduced *m) {
  ty_tensor *wide, *largest;
  TY_TRY(ty_check_matrices(a));
  TY_TRY(ty_check_iterated_order(ty_min(ty_rows_of(a), ty_columns_of(a)), a->dtype));
  double epsilon = ty_traits_of_parts(a)->epsilon;
  double longer = (double)ty_max(ty_max(ty_rows_of(a), ty_columns_of(a)), FEWEST_ROUNDINGS);
  *m = (reduced){.usual_error = epsilon * fmin(longer, USUAL_ROUNDINGS),
                 .most_error = epsilon * fmin(longer, MOST_ROUNDINGS),
                 .arithmetic_error = DBL_EPSILON * longer};
  TY_TRY(ty_cast(a, ty_wide_dtype(a->dtype), &wide));
  if (hermitian) TY_TRY(mirror_lower(wide, &wide));
  if (a->dtype == wide->dtype) {
    TY_TRY(ty_norm(wide, (int64_t[]){-2, -1}, 2, true, INFINITY, NULL, &largest));
    TY_TRY(TY_APPLY(exponent, &m->exponent, TY_TENSOR(largest)));
  }
  TY_TRY(times_power_of_two(wide, m->exponent, -1, &m->r));
  m->tall = *m->r;
  return is_wide(a) ? ty_adjoint(m->r, &m->tall) : TY_OK;
}

/* It uses the factors of an earlier try, if they are there. */
static ty_status reduce(const ty_triangulated *earlier, reduced *m) {
  if (ty_rows_of(&m->tall) == ty_columns_of(&m->tall)) return TY_OK;
  if (!earlier->q) return ty_qr(&m->tall, TY_QR_REDUCED, &m->q, &m->r);
  m->q = earlier->q;
  m->r = earlier->r;
  return TY_OK;
}

/* Of `square`, which is r or has its columns in other sizes. */
static ty_status decompose(const reduced *m, const ty_tensor *square, pseudoinverse *p) {
  TY_TRY(ty_svd(square, false, &p->u, &p->values, &p->v));
  if (ty_is_complex(square->dtype)) TY_TRY(TY_APPLY_INTO(conj, p->v, TY_TENSOR(p->v)));
  ty_swap_axes(p->v, ty_ndim(p->v) - 2, ty_ndim(p->v) - 1);
  ty_insert_axis(p->values, ty_ndim(square) - 2, 1, 0);
  return m->q ? ty_matmul(m->q, p->u, NULL, &p->u) : TY_OK;
}

/* ---- Which values are kept ---- */

static ty_status share_of_largest(const ty_tensor *values, double share, ty_tensor **result) {
  TY_TRY(norm_along(values, -1, INFINITY, result));
  return TY_APPLY_INTO(mul, *result, TY_TENSOR(*result), TY_NUMBER(ty_real(share)));
}

static ty_status keep_above_cutoff(const reduced *m, const cutoff *given, pseudoinverse *p) {
  ty_tensor *least, *unscaled, *is_large;
  TY_TRY(share_of_largest(p->values, fmax(given->rtol, 0), &least));
  TY_TRY(TY_APPLY(gt, &p->kept, TY_TENSOR(p->values), TY_TENSOR(least)));
  TY_TRY(times_power_of_two(p->values, m->exponent, 1, &unscaled));
  TY_TRY(TY_APPLY(gt, &is_large, TY_TENSOR(unscaled), TY_NUMBER(ty_real(fmax(given->atol, 0)))));
  return TY_APPLY_INTO(logical_and, p->kept, TY_TENSOR(p->kept), TY_TENSOR(is_large));
}

/* Relative errors in the elements move a value by at most that share of |u|' |a| |v|. Unless those elements are far
 * smaller than the rest, they may also have errors of the largest value's size. */
static ty_status find_noise_in_data(const reduced *m, const pseudoinverse *p, const ty_tensor *v, ty_tensor **noise) {
  ty_tensor *a, *terms, *largest, *sizes, *nearness, *of_largest;
  TY_TRY(TY_APPLY(abs, &a, TY_TENSOR(&m->tall)));
  TY_TRY(ty_matmul(a, v, NULL, &terms));
  TY_TRY(TY_APPLY(mul, &terms, TY_TENSOR(terms), TY_TENSOR(p->u)));
  TY_TRY(norm_along(terms, -2, 1, &sizes));
  TY_TRY(norm_along(p->values, -1, INFINITY, &largest));
  TY_TRY(TY_APPLY_INTO(minimum, sizes, TY_TENSOR(sizes), TY_TENSOR(largest)));
  TY_TRY(TY_APPLY(mul, noise, TY_TENSOR(sizes), TY_NUMBER(ty_real(m->usual_error))));

  TY_TRY(TY_APPLY(div, &nearness, TY_TENSOR(sizes), TY_TENSOR(largest)));
  TY_TRY(TY_APPLY_INTO(mul, nearness, TY_TENSOR(nearness), TY_NUMBER(ty_real(FAR_SMALLER))));
  TY_TRY(TY_APPLY_INTO(minimum, nearness, TY_TENSOR(nearness), TY_NUMBER(ty_real(1))));
  TY_TRY(TY_APPLY_INTO(mul, nearness, TY_TENSOR(nearness), TY_TENSOR(nearness)));
  TY_TRY(share_of_largest(p->values, m->most_error, &of_largest));
  TY_TRY(TY_APPLY_INTO(mul, nearness, TY_TENSOR(nearness), TY_TENSOR(of_largest)));
  return TY_APPLY_INTO(maximum, *noise, TY_TENSOR(*noise), TY_TENSOR(nearness));
}

/* QR's errors are relative to the `lengths` of the columns, and the SVD's to the largest value. */
static ty_status keep_above_noise(const reduced *m, const ty_tensor *lengths, pseudoinverse *p) {
  ty_tensor *v, *noise, *of_qr, *of_svd;
  TY_TRY(TY_APPLY(abs, &v, TY_TENSOR(p->v)));
  TY_TRY(find_noise_in_data(m, p, v, &noise));
  TY_TRY(ty_matmul(lengths, v, NULL, &of_qr));
  TY_TRY(share_of_largest(p->values, DBL_EPSILON * (double)ty_rows_of(m->r), &of_svd));
  TY_TRY(TY_APPLY_INTO(add, noise, TY_TENSOR(noise), TY_TENSOR(of_svd)));
  TY_TRY(TY_APPLY_INTO(add_scaled, noise, TY_TENSOR(noise), TY_TENSOR(of_qr), TY_NUMBER(ty_real(m->arithmetic_error))));
  return TY_APPLY(gt, &p->kept, TY_TENSOR(p->values), TY_TENSOR(noise));
}

/* ---- Columns that differ in size by 1e15 are too much even for float64's SVD, so they are brought to length 1 ---- */

/* Rows of lengths, in which a column of zeros has that of the longest; and a truth for each matrix. */
typedef struct {
  ty_tensor *lengths, *shortest, *is_wide_apart;
} column_sizes;

static ty_status compare_columns(const ty_tensor *lengths, column_sizes *c) {
  ty_tensor *longest, *is_zero;
  TY_TRY(norm_along(lengths, -1, INFINITY, &longest));
  TY_TRY(TY_APPLY_INTO(maximum, longest, TY_TENSOR(longest), TY_NUMBER(ty_real(DBL_MIN))));
  TY_TRY(TY_APPLY(lt, &is_zero, TY_TENSOR(lengths), TY_NUMBER(ty_real(DBL_MIN))));
  TY_TRY(TY_APPLY(where, &c->lengths, TY_TENSOR(is_zero), TY_TENSOR(longest), TY_TENSOR(lengths)));
  TY_TRY(norm_along(c->lengths, -1, -INFINITY, &c->shortest));
  TY_TRY(TY_APPLY_INTO(div, longest, TY_TENSOR(longest), TY_NUMBER(ty_real(WIDEST_SPREAD))));
  return TY_APPLY(lt, &c->is_wide_apart, TY_TENSOR(c->shortest), TY_TENSOR(longest));
}

/* Orthonormal columns, and others of zeros, that span what the matrix itself takes to 0. Parts of the dropped vectors
 * that are only `noise` go first, as a short column would magnify them. */
static ty_status find_null_space(const pseudoinverse *unit, const column_sizes *c, double noise, ty_tensor **basis) {
  ty_tensor *vectors, *is_kept, *magnitudes, *is_real, *factors, *r;
  TY_TRY(ty_flip(unit->v, &(int64_t){-1}, 1, &vectors));
  TY_TRY(ty_flip(unit->kept, &(int64_t){-1}, 1, &is_kept));
  TY_TRY(TY_APPLY(abs, &magnitudes, TY_TENSOR(vectors)));
  TY_TRY(TY_APPLY(gt, &is_real, TY_TENSOR(magnitudes), TY_NUMBER(ty_real(noise))));
  TY_TRY(TY_APPLY_INTO(mul, vectors, TY_TENSOR(vectors), TY_TENSOR(is_real)));
  TY_TRY(TY_APPLY(div, &factors, TY_TENSOR(c->shortest), TY_TENSOR(c->lengths)));
  ty_tensor of_rows = ty_transposed(*factors);
  TY_TRY(TY_APPLY_INTO(mul, vectors, TY_TENSOR(vectors), TY_TENSOR(&of_rows)));
  TY_TRY(ty_qr(vectors, TY_QR_REDUCED, basis, &r));
  return TY_APPLY_INTO(where, *basis, TY_TENSOR(is_kept), TY_NUMBER(ty_real(0)), TY_TENSOR(*basis));
}

/* Solutions become the shortest when v loses its part in the null space. */
static ty_status invert_at_unit_length(const reduced *m, const column_sizes *c, pseudoinverse *unit) {
  ty_tensor *square, *least, *basis, *overlaps, *excess;
  double noise = m->most_error + m->arithmetic_error;
  TY_TRY(TY_APPLY(div, &square, TY_TENSOR(m->r), TY_TENSOR(c->lengths)));
  TY_TRY(decompose(m, square, unit));
  TY_TRY(share_of_largest(unit->values, noise, &least));
  TY_TRY(TY_APPLY(gt, &unit->kept, TY_TENSOR(unit->values), TY_TENSOR(least)));
  TY_TRY(find_null_space(unit, c, noise, &basis));
  ty_tensor of_rows = ty_transposed(*c->lengths), transposed_basis;
  TY_TRY(ty_adjoint(basis, &transposed_basis));
  TY_TRY(TY_APPLY_INTO(div, unit->v, TY_TENSOR(unit->v), TY_TENSOR(&of_rows)));
  TY_TRY(ty_matmul(&transposed_basis, unit->v, NULL, &overlaps));
  TY_TRY(ty_matmul(basis, overlaps, NULL, &excess));
  return TY_APPLY_INTO(sub, unit->v, TY_TENSOR(unit->v), TY_TENSOR(excess));
}

static ty_status prefer_unit_columns(const reduced *m, const ty_tensor *lengths, pseudoinverse *p) {
  ty_tensor *ranks[2], *is_better;
  column_sizes c;
  pseudoinverse unit;
  bool is_needed;
  TY_TRY(compare_columns(lengths, &c));
  TY_TRY(ty_may_be_any(c.is_wide_apart, &is_needed));
  if (!is_needed) return TY_OK;
  TY_TRY(invert_at_unit_length(m, &c, &unit));
  TY_TRY(reduce_dim(TY_SUM, unit.kept, -1, &ranks[0]));
  TY_TRY(reduce_dim(TY_SUM, p->kept, -1, &ranks[1]));
  TY_TRY(TY_APPLY(ge, &is_better, TY_TENSOR(ranks[0]), TY_TENSOR(ranks[1])));
  TY_TRY(TY_APPLY_INTO(logical_and, is_better, TY_TENSOR(is_better), TY_TENSOR(c.is_wide_apart)));
  TY_TRY(TY_APPLY_INTO(where, p->u, TY_TENSOR(is_better), TY_TENSOR(unit.u), TY_TENSOR(p->u)));
  TY_TRY(TY_APPLY_INTO(where, p->v, TY_TENSOR(is_better), TY_TENSOR(unit.v), TY_TENSOR(p->v)));
  TY_TRY(TY_APPLY(where, &p->values, TY_TENSOR(is_better), TY_TENSOR(unit.values), TY_TENSOR(p->values)));
  return TY_APPLY_INTO(where, p->kept, TY_TENSOR(is_better), TY_TENSOR(unit.kept), TY_TENSOR(p->kept));
}

/* ---- The three operations ---- */

/* The pseudoinverse of the matrix itself is that of `triangle` or else `p`, over 2^`exponent`. */
typedef struct {
  bool has_full_rank;
  ty_triangulated triangle;
  pseudoinverse p;
  ty_tensor *exponent, *singular_values; /* the values are unscaled, and NULL at full rank */
} inversion;

static bool is_default(const cutoff *given) { return given->rtol < 0 && given->atol <= 0; }

/* As a share of the Frobenius norm, the SVD's route takes at most `most_error` and two arithmetic errors for noise. Six
 * more cover the rounding in this test and in the SVD, so that both routes find the same rank. */
static ty_status try_full_rank(const ty_job *job, const reduced *m, bool wants_q, inversion *found) {
  enum { ARITHMETIC_ERRORS = 8 };
  const cutoff *given = job->call->arguments;
  double share = (is_default(given) ? m->most_error : fmax(given->rtol, 0)) + ARITHMETIC_ERRORS * m->arithmetic_error;
  ty_tensor *least = NULL;
  if (given->atol > 0) {
    TY_TRY(ty_temporary(job, &(ty_shape){0}, TY_FLOAT64, &least));
    TY_TRY(ty_run_fill(job, least, ty_real(given->atol)));
    TY_TRY(times_power_of_two(least, m->exponent, -1, &least));
  }
  return ty_try_full_rank(&m->tall, wants_q, share, least, &found->triangle, &found->has_full_rank);
}

static ty_status invert_by_svd(const cutoff *given, reduced *m, inversion *found) {
  pseudoinverse *p = &found->p;
  ty_tensor *lengths;
  TY_TRY(reduce(&found->triangle, m));
  TY_TRY(decompose(m, m->r, p));
  found->singular_values = p->values;
  if (!is_default(given)) return keep_above_cutoff(m, given, p);
  TY_TRY(norm_along(m->r, -2, 2, &lengths));
  TY_TRY(keep_above_noise(m, lengths, p));
  return ty_numel(&m->tall) > 0 ? prefer_unit_columns(m, lengths, p) : TY_OK;
}

/* Unless it `is_applied`, only the rank is wanted. */
static ty_status invert(const ty_job *job, const ty_tensor *a, bool is_applied, inversion *found) {
  const cutoff *given = job->call->arguments;
  pseudoinverse *p = &found->p;
  reduced m;
  if (isnan(given->atol) || isnan(given->rtol)) return TY_REFUSE("expected a tolerance, got NaN");
  TY_TRY(widen(a, given->hermitian, &m));
  *found = (inversion){.exponent = m.exponent};
  if (!ty_is_compiling() && ty_numel(a) > 0) TY_TRY(try_full_rank(job, &m, is_applied, found));
  if (found->has_full_rank) return TY_OK;
  TY_TRY(invert_by_svd(given, &m, found));
  if (is_wide(a)) *p = (pseudoinverse){p->v, p->u, p->values, p->kept};
  return TY_OK;
}

static ty_status apply_vectors(const pseudoinverse *p, const ty_tensor *b, ty_tensor **result) {
  ty_tensor ut, *projected = &ut, *divisors, *divided;
  TY_TRY(ty_adjoint(p->u, &ut));
  if (b) TY_TRY(ty_matmul(&ut, b, NULL, &projected));
  TY_TRY(TY_APPLY(where, &divisors, TY_TENSOR(p->kept), TY_TENSOR(p->values), TY_NUMBER(ty_real(INFINITY))));
  ty_tensor of_rows = ty_transposed(*divisors);
  TY_TRY(TY_APPLY(div, &divided, TY_TENSOR(projected), TY_TENSOR(&of_rows)));
  return ty_matmul(p->v, divided, NULL, result);
}

/* The pseudoinverse times b, or with NULL the pseudoinverse itself, in float64. */
static ty_status apply(const ty_job *job, const inversion *found, const ty_tensor *b, ty_tensor **result) {
  ty_tensor *product;
  TY_TRY(found->has_full_rank ? ty_apply_full_rank(job, &found->triangle, is_wide(ty_input(job, 0)), b, &product)
                              : apply_vectors(&found->p, b, &product));
  return times_power_of_two(product, found->exponent, -1, result);
}

static ty_status pinv(ty_job *job) {
  inversion found;
  ty_tensor *wide, *inverse;
  TY_TRY(invert(job, ty_input(job, 0), true, &found));
  TY_TRY(apply(job, &found, NULL, &wide));
  TY_TRY(ty_cast(wide, ty_as_wide_as_out(job, ty_input(job, 0)->dtype), &inverse));
  job->further[0] = wide;
  if (job->call->further[0] && inverse->dtype == wide->dtype)
    TY_TRY(ty_clone(wide, wide->dtype, NULL, false, &job->further[0]));
  return ty_deliver(job, inverse);
}

ty_status ty_pinv_saving(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out,
                         ty_tensor **result, ty_tensor **wide) {
  static const ty_op op = {"pinv", pinv, TY_TAKES_COMPLEX};
  cutoff given = {atol, rtol, hermitian};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &given, .further = {wide}}, result);
}

ty_status ty_pinv(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out, ty_tensor **result) {
  return ty_pinv_saving(a, atol, rtol, hermitian, out, result, NULL);
}

/* The rows of a's batch as vectors, repeated for a batch that may be larger. */
static ty_tensor spread(const ty_tensor *rows, ty_shape batch) {
  ty_tensor view = *rows;
  ty_remove_axis(&view, ty_ndim(rows) - 2);
  batch.sizes[batch.ndim++] = ty_columns_of(rows);
  ty_broadcast_view(&view, &batch);
  return view;
}

static ty_status count_kept(const ty_job *job, const inversion *found, ty_shape batch, ty_tensor **rank) {
  if (found->has_full_rank) {
    TY_TRY(ty_temporary(job, &batch, TY_INT64, rank));
    return ty_run_fill(job, *rank, ty_integer(ty_rows_of(found->triangle.r)));
  }
  ty_tensor kept = spread(found->p.kept, batch);
  return ty_reduce(TY_SUM, &kept, &(int64_t){-1}, 1, false, TY_DEFAULT_DTYPE, NULL, rank);
}

static ty_status matrix_rank(ty_job *job) {
  inversion found;
  TY_TRY(invert(job, ty_input(job, 0), false, &found));
  return count_kept(job, &found, ty_batch_of(ty_input(job, 0)), &job->result);
}

ty_status ty_matrix_rank(const ty_tensor *a, double atol, double rtol, ty_tensor **result) {
  static const ty_op op = {"matrix_rank", matrix_rank, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &(cutoff){atol, rtol}}, result);
}

static ty_status find_residuals(const ty_tensor *a, const ty_tensor *x, const ty_tensor *b, ty_tensor **residuals) {
  ty_tensor *wide, *errors, *sums;
  TY_TRY(ty_cast(a, x->dtype, &wide));
  TY_TRY(ty_matmul(wide, x, NULL, &errors));
  TY_TRY(TY_APPLY_INTO(sub, errors, TY_TENSOR(errors), TY_TENSOR(b)));
  if (ty_is_complex(errors->dtype)) TY_TRY(ty_take_magnitudes(&errors));
  TY_TRY(TY_APPLY_INTO(mul, errors, TY_TENSOR(errors), TY_TENSOR(errors)));
  TY_TRY(ty_reduce(TY_SUM, errors, &(int64_t){-2}, 1, false, TY_DEFAULT_DTYPE, NULL, &sums));
  return ty_cast(sums, ty_real_dtype(a->dtype), residuals);
}

static ty_status give_singular_values(const ty_job *job, const inversion *found, ty_shape batch, ty_tensor **result) {
  ty_tensor *values = found->singular_values;
  if (found->has_full_rank) {
    TY_TRY(ty_svdvals(found->triangle.r, &values));
    ty_insert_axis(values, ty_ndim(values) - 1, 1, 0);
  }
  TY_TRY(times_power_of_two(values, found->exponent, 1, &values));
  ty_tensor vectors = spread(values, batch);
  return ty_packed_as(&vectors, ty_real_dtype(ty_input(job, 0)->dtype), result);
}

static ty_status lstsq(ty_job *job) {
  ty_tensor a = *ty_input(job, 0), given = *ty_input(job, 1), *b, *x;
  ty_sides sides;
  inversion found;
  TY_TRY(ty_check_matrices(&a));
  TY_TRY(ty_join_complex(&a, &given));
  TY_TRY(ty_read_sides(&a, &given, &sides));
  TY_TRY(invert(job, &a, true, &found));
  TY_TRY(ty_cast(&sides.b, ty_wide_dtype(a.dtype), &b));
  TY_TRY(apply(job, &found, b, &x));
  if (job->call->further[0]) TY_TRY(find_residuals(&a, x, b, &job->further[0]));
  TY_TRY(ty_cast(x, a.dtype, &job->result));
  if (sides.is_vectors) ty_remove_axis(job->result, sides.batch.ndim + 1);
  TY_TRY(count_kept(job, &found, sides.batch, &job->further[1]));
  return job->call->further[2] ? give_singular_values(job, &found, sides.batch, &job->further[2]) : TY_OK;
}

ty_status ty_lstsq(const ty_tensor *a, const ty_tensor *b, double rcond, ty_tensor **solution, ty_tensor **residuals,
                   ty_tensor **rank, ty_tensor **singular_values) {
  static const ty_op op = {"lstsq", lstsq, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), .arguments = &(cutoff){0, rcond},
                                .further = {residuals, rank, singular_values}},
                     solution);
}
