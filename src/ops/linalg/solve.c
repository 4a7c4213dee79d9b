/* Solutions and inverses, by the LU factorization. */
#include "ops/linalg/blocks.h"
#include "ops/linalg/scaled_lu.h"
#include "ops/products/multiply.h"

typedef struct {
  bool left, checks;
} solving;

static bool is_checked(const ty_job *job) { return ((const solving *)job->call->arguments)->checks; }

/* ---- A small complex system is solved as a real one of twice the order. That takes twice the arithmetic, but the
 * backend then scales, solves and checks it in one pass. ---- */

static ty_tensor with_parts_as_columns(ty_tensor contiguous) {
  ty_shape shape = ty_matrices_shape(ty_batch_of(&contiguous), ty_rows_of(&contiguous), 2 * ty_columns_of(&contiguous));
  contiguous.dtype = ty_real_dtype(contiguous.dtype);
  ty_set_contiguous_shape(&contiguous, &shape);
  return contiguous;
}

/* Each x + iy becomes {{x, -y}, {y, x}}, whose rows are its conjugate and i times that. */
static ty_status as_real_matrices(const ty_job *job, const ty_tensor *a, ty_tensor *real) {
  int64_t n = ty_rows_of(a);
  ty_shape shape = ty_matrices_shape(ty_batch_of(a), 2 * n, n);
  ty_tensor *rows;
  TY_TRY(ty_temporary(job, &shape, a->dtype, &rows));
  ty_tensor firsts = *rows, seconds = *rows;
  ty_slice_axis(&firsts, shape.ndim - 2, 0, n, 2);
  ty_slice_axis(&seconds, shape.ndim - 2, 1, n, 2);
  TY_TRY(TY_APPLY_INTO(conj, &firsts, TY_TENSOR(a)));
  TY_TRY(TY_APPLY_INTO(times_conj, &seconds, TY_NUMBER(ty_complex_scalar(0, 1)), TY_TENSOR(a)));
  *real = with_parts_as_columns(*rows);
  return TY_OK;
}

static ty_status solve_as_real(const ty_job *job, const ty_tensor *a, ty_sides sides, ty_tensor *x) {
  ty_scaled_lu lu = {.checks = is_checked(job)};
  ty_tensor real, by_columns = ty_transposed(sides.b), *packed;
  TY_TRY(as_real_matrices(job, a, &real));
  TY_TRY(ty_contiguous(&by_columns, &packed));
  sides.b = ty_transposed(with_parts_as_columns(*packed));
  TY_TRY(ty_solve_in_order(job, &real, &sides, &lu, x));
  by_columns = ty_transposed(*x);
  TY_TRY(ty_contiguous(&by_columns, &packed));
  ty_shape shape = ty_matrices_shape(sides.batch, ty_columns_of(x), ty_rows_of(a));
  packed->dtype = a->dtype;
  ty_set_contiguous_shape(packed, &shape);
  *x = ty_transposed(*packed);
  return TY_OK;
}

/* A sparse matrix goes the other way, to be ordered. So does one that is refused, for a message about its own pivots.
 */
static ty_status solve_any(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_tensor *x) {
  enum { SMALL_ORDER = 64 };
  ty_scaled_lu lu = {.checks = is_checked(job)};
  ty_tensor *blocks = NULL;
  bool is_small = ty_is_complex(a->dtype) && ty_rows_of(a) <= SMALL_ORDER;
  if (is_small) TY_TRY(ty_find_blocks(job, a, &blocks));
  if (is_small && !blocks) {
    ty_status status = solve_as_real(job, a, *sides, x);
    if (status != TY_BAD_ARGUMENT) return status;
  }
  return ty_solve_scaled(job, a, sides, &lu, x);
}

/* ---- The operations ---- */

static ty_status solve(ty_job *job) {
  bool left = ((const solving *)job->call->arguments)->left;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), x;
  ty_sides sides;
  TY_TRY(ty_check_square_matrices(&a));
  TY_TRY(ty_join_complex(&a, &b));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_transposed(a);
    b = ty_transposed(b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  if (ty_is_compiling()) {
    int64_t n = ty_rows_of(&a), columns = ty_columns_of(&sides.b);
    ty_shape shape = ty_matrices_shape(sides.batch, left ? n : columns, left ? columns : n);
    shape.ndim -= sides.is_vectors;
    return ty_defer(job, &shape, a.dtype, sizeof(solving));
  }
  TY_TRY(solve_any(job, &a, &sides, &x));
  if (!left) x = ty_transposed(x);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

static ty_status dispatch_solve(const ty_tensor *a, const ty_tensor *b, solving how, ty_tensor *out,
                                ty_tensor **result) {
  static const ty_op op = {"solve", solve, TY_TAKES_COMPLEX};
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
  ty_tensor *identity, inverse;
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  if (ty_is_compiling()) return ty_defer(job, &a->shape, a->dtype, sizeof(solving));
  TY_TRY(ty_identity_for(job, a, &identity));
  TY_TRY(solve_any(job, a, &(ty_sides){*identity, false, ty_batch_of(a)}, &inverse));
  return ty_deliver(job, &inverse);
}

static ty_status dispatch_inv(const ty_tensor *a, bool checks, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"inv", inv, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &(solving){true, checks}}, result);
}

ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result) { return dispatch_inv(a, true, out, result); }

ty_status ty_inv_unchecked(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  return dispatch_inv(a, false, out, result);
}
