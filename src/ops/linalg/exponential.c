/* The exponential of a matrix: Taylor's series for a / 2^s, which is then squared s times. Each matrix has its own s.
 * That follows from the norms of its powers, after Al-Mohy and Higham, as those may be far smaller than its own.
 *
 * For the derivative, each matrix has its tangent beside it, as further columns. Only products treat those apart. */
#include "ops/linalg/factor.h"
#include "ops/linalg/saving.h"

#include <math.h>

/* The series is a polynomial in the last power, whose coefficients are blocks of terms (Paterson and Stockmeyer). */
enum { POWERS = 4, FEWEST_BLOCKS = 2, MOST_BLOCKS = 5 };
/* Each squaring can double the errors. For more than this, greater care is taken. */
enum { FEW_SQUARINGS = 8 };
enum { NOT_FINITE = -1 };

/* Its matrices have one batch dimension. */
typedef struct {
  const ty_job *job;
  int64_t count, n;
  ty_tensor given;         /* the matrices, with their tangents */
  ty_tensor *powers;       /* along a first dimension */
  ty_tensor *term, *spare; /* room for a tangent, and for a matrix with its tangent */
  ty_tensor *squarings;    /* for each matrix, as a float64 on the host */
  int fewest, most;        /* of the squarings */
  double largest;          /* of the scaled matrices' sizes, which are at most 1 */
} series;

static ty_tensor item_of(const ty_tensor *stack, int index) {
  ty_tensor view = *stack;
  ty_slice_axis(&view, 0, index, 1, 1);
  ty_remove_axis(&view, 0);
  return view;
}

static ty_tensor tangents_of(ty_tensor matrices) {
  ty_slice_axis(&matrices, 2, ty_rows_of(&matrices), ty_rows_of(&matrices), 1);
  return matrices;
}

static ty_status multiply(const series *s, ty_tensor x, ty_tensor y, ty_tensor product) {
  ty_tensor left = ty_first_columns(&x, s->n), right = ty_first_columns(&y, s->n);
  TY_TRY(ty_matmul(&left, &y, &product, NULL));
  if (!s->term) return TY_OK;
  ty_tensor tangents = tangents_of(x), sums = tangents_of(product);
  TY_TRY(ty_matmul(&tangents, &right, s->term, NULL));
  return TY_APPLY_INTO(add, &sums, TY_TENSOR(&sums), TY_TENSOR(s->term));
}

/* ---- Scaling ---- */

/* Of the matrices times 2 to the `exponents`, unless those are NULL. */
static ty_status find_powers(series *s, ty_dtype dtype, const ty_tensor *exponents) {
  int64_t columns = ty_columns_of(&s->given);
  TY_TRY(ty_temporary(s->job, &(ty_shape){4, {POWERS, s->count, s->n, columns}}, dtype, &s->powers));
  TY_TRY(ty_temporary(s->job, &s->given.shape, dtype, &s->spare));
  if (columns > s->n) TY_TRY(ty_temporary(s->job, &(ty_shape){3, {s->count, s->n, s->n}}, dtype, &s->term));
  ty_tensor first = item_of(s->powers, 0);
  TY_TRY(ty_run_copy(s->job, &first, &s->given));
  if (exponents)
    TY_TRY(TY_APPLY_INTO(rescale, &first, TY_TENSOR(&first), TY_TENSOR(exponents), TY_NUMBER(ty_integer(0))));
  for (int i = 1; i < POWERS; i++) TY_TRY(multiply(s, item_of(s->powers, i - 1), first, item_of(s->powers, i)));
  return TY_OK;
}

/* No power from the sixth on has a norm above that power of this. A power that overflowed says nothing. */
static double size_from(double first, double third, double fourth) {
  return isfinite(third + fourth) ? fmin(first, fmax(cbrt(third), sqrt(sqrt(fourth)))) : first;
}

/* This waits for the GPU. */
static ty_status count_squarings(series *s) {
  ty_tensor powers = ty_first_columns(s->powers, s->n), *found, *on_host;
  TY_TRY(ty_norm(&powers, (int64_t[]){-2, -1}, 2, false, 2, NULL, &found));
  TY_TRY(ty_to(found, TY_CPU_DEVICE, TY_FLOAT64, false, &on_host));
  TY_TRY(ty_empty(&(ty_shape){3, {s->count, 1, 1}}, TY_FLOAT64, NULL, &s->squarings));
  const double *norms = (const double *)ty_address(on_host);
  double *squarings = (double *)ty_address(s->squarings);
  s->fewest = INT32_MAX, s->most = 0, s->largest = 0;
  for (int64_t i = 0; i < s->count; i++) {
    double size = size_from(norms[i], norms[2 * s->count + i], norms[3 * s->count + i]);
    int count = isfinite(size) ? 0 : NOT_FINITE;
    if (isfinite(size)) s->largest = fmax(s->largest, size > 1 ? frexp(size, &count) : size);
    squarings[i] = count;
    s->fewest = (int)ty_min(s->fewest, count), s->most = (int)ty_max(s->most, count);
  }
  return TY_OK;
}

static ty_status scale_powers(series *s) {
  ty_tensor *on_host, *factors;
  if (s->most == 0) return TY_OK;
  TY_TRY(ty_empty(&(ty_shape){4, {POWERS, s->count, 1, 1}}, TY_FLOAT64, NULL, &on_host));
  const double *squarings = (const double *)ty_address(s->squarings);
  double *each = (double *)ty_address(on_host);
  for (int64_t i = 0; i < s->count; i++) each[i] = ldexp(1, -(int)squarings[i]);
  for (int64_t i = s->count; i < POWERS * s->count; i++) each[i] = each[i - s->count] * each[i % s->count];
  TY_TRY(ty_to(on_host, s->job->device, ty_real_dtype(s->powers->dtype), false, &factors));
  return TY_APPLY_INTO(mul, s->powers, TY_TENSOR(s->powers), TY_TENSOR(factors));
}

/* The powers of a large matrix may have overflowed, so they are found again. */
static ty_status start_again_wide(series *s) {
  ty_tensor *negated, *exponents;
  TY_TRY(TY_APPLY(neg, &negated, TY_TENSOR(s->squarings)));
  TY_TRY(ty_to(negated, s->job->device, TY_FLOAT64, false, &exponents));
  return find_powers(s, ty_wide_dtype(s->given.dtype), exponents);
}

/* ---- The series, less its first term ---- */

/* Enough that the last term is within rounding, as the derivative has one fewer. */
static ty_status list_coefficients(const series *s, ty_tensor **coefficients) {
  double values[MOST_BLOCKS * POWERS], coefficient = 1, term = 1;
  int degree = 0;
  while (degree < FEWEST_BLOCKS * POWERS || degree % POWERS || term > ty_traits_of_parts(s->powers)->epsilon) {
    values[degree] = coefficient /= degree + 1;
    term *= s->largest / ++degree;
  }
  ty_tensor *on_host;
  ty_shape shape = {2, {degree / POWERS, POWERS}};
  TY_TRY(ty_from_bytes(values, (size_t)degree * sizeof *values, &shape, TY_FLOAT64, NULL, &on_host));
  return ty_to(on_host, s->job->device, ty_real_dtype(s->powers->dtype), false, coefficients);
}

static ty_tensor as_real_rows(ty_tensor stack) {
  int64_t rows = stack.shape.sizes[0], length = ty_numel(&stack) / rows * (ty_is_complex(stack.dtype) ? 2 : 1);
  stack.dtype = ty_real_dtype(stack.dtype);
  ty_set_contiguous_shape(&stack, &(ty_shape){2, {rows, length}});
  return stack;
}

static ty_status sum_series(const series *s, ty_tensor *sum) {
  ty_tensor *coefficients, *blocks;
  TY_TRY(list_coefficients(s, &coefficients));
  ty_shape shape = s->powers->shape;
  shape.sizes[0] = ty_rows_of(coefficients);
  TY_TRY(ty_temporary(s->job, &shape, s->powers->dtype, &blocks));
  ty_tensor terms = as_real_rows(*s->powers), sums = as_real_rows(*blocks);
  TY_TRY(ty_matmul(coefficients, &terms, &sums, NULL));
  for (int i = (int)shape.sizes[0] - 1; i > 0; i--) {
    TY_TRY(multiply(s, item_of(s->powers, POWERS - 1), item_of(blocks, i), *s->spare));
    *sum = item_of(blocks, i - 1);
    TY_TRY(TY_APPLY_INTO(add, sum, TY_TENSOR(sum), TY_TENSOR(s->spare)));
  }
  return TY_OK;
}

/* ---- Squaring ----
 *
 * Adding the identity at once would round away the slow rates of a stiff matrix: exp(diag(-1e20, 1)) would end in 1. So
 * where there are many squarings, each 1 of the diagonal is held apart until its element has moved away from it. */

/* A matrix is x plus a diagonal of `held`, which has a row of ones and zeros for each, or is NULL. */
typedef struct {
  ty_tensor x, next;
  ty_tensor *held, *distances, *released, *weights;
} squaring;

static ty_tensor diagonals_of(ty_tensor matrices) {
  matrices.strides[2] += matrices.strides[1];
  matrices.shape.sizes[2] = matrices.shape.sizes[1];
  matrices.shape.sizes[1] = 1;
  return matrices;
}

static ty_status hold_ones(const series *s, squaring *q) {
  ty_shape rows = {3, {s->count, 1, s->n}};
  TY_TRY(ty_temporary(s->job, &rows, TY_FLOAT64, &q->held));
  TY_TRY(ty_temporary(s->job, &rows, TY_FLOAT64, &q->distances));
  TY_TRY(ty_temporary(s->job, &rows, TY_FLOAT64, &q->released));
  TY_TRY(ty_temporary(s->job, &(ty_shape){3, {s->count, s->n, s->n}}, TY_FLOAT64, &q->weights));
  return ty_run_fill(s->job, q->held, ty_integer(1));
}

static ty_status release_ones(const squaring *q) {
  ty_tensor diagonals = diagonals_of(q->x);
  TY_TRY(TY_APPLY_INTO(abs, q->distances, TY_TENSOR(&diagonals)));
  TY_TRY(TY_APPLY_INTO(gt, q->released, TY_TENSOR(q->distances), TY_NUMBER(ty_real(0.5))));
  TY_TRY(TY_APPLY_INTO(mul, q->released, TY_TENSOR(q->released), TY_TENSOR(q->held)));
  TY_TRY(TY_APPLY_INTO(add, &diagonals, TY_TENSOR(&diagonals), TY_TENSOR(q->released)));
  return TY_APPLY_INTO(sub, q->held, TY_TENSOR(q->held), TY_TENSOR(q->released));
}

/* (d + x)^2 = d + (x^2 + d x + x d) */
static ty_status add_products_with_ones(const series *s, const squaring *q) {
  ty_tensor of_rows = ty_transposed(*q->held);
  TY_TRY(TY_APPLY_INTO(add, q->weights, TY_TENSOR(&of_rows), TY_TENSOR(q->held)));
  for (int64_t first = 0; first < ty_columns_of(&q->x); first += s->n) {
    ty_tensor x = q->x, sums = q->next;
    ty_slice_axis(&x, 2, first, s->n, 1);
    ty_slice_axis(&sums, 2, first, s->n, 1);
    TY_TRY(TY_APPLY_INTO(add_scaled, &sums, TY_TENSOR(&sums), TY_TENSOR(&x), TY_TENSOR(q->weights)));
  }
  return TY_OK;
}

static ty_status square(const series *s, const ty_tensor *counts, int done, squaring *q) {
  ty_tensor *is_due, x = q->x;
  if (q->held) TY_TRY(release_ones(q));
  TY_TRY(multiply(s, x, x, q->next));
  if (q->held) TY_TRY(add_products_with_ones(s, q));
  q->x = q->next, q->next = x;
  if (done < s->fewest) return TY_OK;
  TY_TRY(TY_APPLY(gt, &is_due, TY_TENSOR(counts), TY_NUMBER(ty_integer(done))));
  return TY_APPLY_INTO(where, &q->x, TY_TENSOR(is_due), TY_TENSOR(&q->x), TY_TENSOR(&x));
}

static ty_status add_to_diagonals(const ty_tensor *matrices, ty_operand addend) {
  ty_tensor diagonals = diagonals_of(*matrices);
  return TY_APPLY_INTO(add, &diagonals, TY_TENSOR(&diagonals), addend);
}

static ty_status undo_scaling(const series *s, ty_tensor *x) {
  squaring q = {*x, *s->spare};
  ty_tensor *counts = NULL, *is_finite;
  if (s->fewest < s->most) TY_TRY(ty_to(s->squarings, s->job->device, TY_FLOAT64, false, &counts));
  TY_TRY(s->most > FEW_SQUARINGS ? hold_ones(s, &q) : add_to_diagonals(x, (ty_operand)TY_NUMBER(ty_integer(1))));
  for (int done = 0; done < s->most; done++) TY_TRY(square(s, counts, done, &q));
  *x = q.x;
  if (q.held) TY_TRY(add_to_diagonals(x, (ty_operand)TY_TENSOR(q.held)));
  if (s->fewest != NOT_FINITE) return TY_OK;
  TY_TRY(TY_APPLY(ne, &is_finite, TY_TENSOR(counts), TY_NUMBER(ty_integer(NOT_FINITE))));
  return TY_APPLY_INTO(where, x, TY_TENSOR(is_finite), TY_TENSOR(x), TY_NUMBER(ty_real(NAN)));
}

/* ---- The operations ---- */

static ty_status read_matrices(const ty_job *job, series *s) {
  const ty_tensor *operands[] = {ty_input(job, 0), job->call->operand_count > 1 ? ty_input(job, 1) : NULL};
  ty_tensor *joined = NULL, *flat;
  int64_t n = ty_rows_of(operands[0]), count = ty_numel(operands[0]) / n / n;
  if (operands[1]) TY_TRY(ty_cat(operands, 2, -1, NULL, &joined));
  TY_TRY(ty_reshape(joined ? joined : operands[0], &(ty_shape){3, {count, n, joined ? 2 * n : n}}, &flat));
  *s = (series){job, count, n, *flat};
  return TY_OK;
}

/* Products of float32 might be rounded to TF32, and its norms may overflow. */
static ty_status start(series *s) {
  ty_dtype own = s->given.dtype, wide = ty_wide_dtype(own);
  bool may_round = own == TY_FLOAT32 && s->job->device.kind == TY_CUDA && ty_tf32_allowed();
  TY_TRY(find_powers(s, may_round ? wide : own, NULL));
  TY_TRY(count_squarings(s));
  if (s->fewest == NOT_FINITE && s->powers->dtype != wide) {
    TY_TRY(find_powers(s, wide, NULL));
    TY_TRY(count_squarings(s));
  }
  return s->most > FEW_SQUARINGS ? start_again_wide(s) : scale_powers(s);
}

static ty_status exponential(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor x;
  series s;
  TY_TRY(ty_check_square_matrices(a));
  if (job->call->operand_count > 1) TY_TRY(ty_check_gradient(ty_input(job, 1), &a->shape, a->dtype));
  if (ty_is_compiling() && ty_numel(a) > 0) return ty_defer(job, &a->shape, a->dtype, 0);
  TY_TRY(ty_prepare_result(job, &a->shape, a->dtype));
  if (ty_numel(a) == 0) return TY_OK;
  TY_TRY(read_matrices(job, &s));
  TY_TRY(start(&s));
  TY_TRY(sum_series(&s, &x));
  TY_TRY(undo_scaling(&s, &x));
  if (s.term) x = tangents_of(x);
  ty_tensor result = *job->result;
  ty_set_contiguous_shape(&result, &x.shape);
  return ty_run_copy(job, &result, &x);
}

static const ty_op op = {"matrix_exp", exponential, TY_TAKES_COMPLEX};

ty_status ty_matrix_exp(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}

ty_status ty_matrix_exp_derivative(const ty_tensor *a, const ty_tensor *direction, ty_tensor **result) {
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(direction))}, result);
}
