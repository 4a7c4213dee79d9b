/* Triangular systems. */
#include "ops/linalg/triangular.h"

#include "ops/linalg/saving.h"
#include "ops/products/multiply.h"

#include <math.h>

/* ---- Substitution ---- */

/* The backend sees matrices by columns, so one that lies by rows is given as its transpose, and is not copied. */
static ty_status describe_triangles(ty_tensor a, const ty_shape *matrices, ty_factor_plan *plan) {
  ty_broadcast_view(&a, matrices);
  ty_tensor by_columns = ty_transposed(a);
  plan->transposes = !ty_tensor_is_contiguous(&by_columns);
  plan->upper ^= plan->transposes;
  plan->batches = ty_size_between(matrices, 0, matrices->ndim - 2);
  return ty_packed_address(plan->transposes ? &a : &by_columns, (const char **)&plan->a);
}

/* Sides that lie by rows stay so, as a x = b is x' a' = b'. */
ty_status ty_solve_by_triangle(const ty_job *job, const ty_tensor *a, ty_triangle triangle, const ty_tensor *b,
                               ty_tensor *x) {
  ty_sides sides;
  ty_unknowns room;
  TY_TRY(ty_match_sides(a, b, &sides));
  TY_TRY(ty_make_unknowns(job, a, &sides, &room));
  bool by_rows = room.columns == ty_columns_of(b) && room.columns > 1 && b->strides[ty_ndim(b) - 1] == 1;
  *x = room.b;
  if (by_rows) ty_set_contiguous_shape(x, &room.b.shape);
  if (ty_numel(x) == 0) return TY_OK;

  int n = (int)ty_rows_of(a);
  ty_factor_plan plan = {TY_TRIANGULAR, a->dtype, 0, n, n, room.columns, .b = ty_address(x), .is_right = by_rows};
  plan.upper = triangle.upper != by_rows;
  plan.has_unit_diagonal = triangle.has_unit_diagonal;
  TY_TRY(describe_triangles(by_rows ? ty_transposed(*a) : *a, &room.matrices, &plan));
  TY_TRY(ty_run_copy(job, x, b));
  return job->backend->factor(job->queue, &plan);
}

/* Solves x r = 1 and not r x = 1, as x is applied on the left, and x r must be the nearer to the identity. */
static ty_status invert_upper(ty_job *job) {
  const ty_tensor *r = ty_input(job, 0);
  ty_tensor *identity, x;
  TY_TRY(ty_check_square_matrices(r));
  if (ty_numel(r) == 0) return ty_prepare_result(job, &r->shape, r->dtype);
  ty_tensor lower = ty_transposed(*r);
  TY_TRY(ty_identity_for(job, r, &identity));
  TY_TRY(ty_solve_by_triangle(job, &lower, (ty_triangle){.upper = false}, identity, &x));
  x = ty_transposed(x);
  return ty_contiguous(&x, &job->result);
}

ty_status ty_invert_upper(const ty_tensor *r, ty_tensor **result) {
  static const ty_op op = {"inv", invert_upper, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(r))}, result);
}

/* ---- Checks ---- */

/* A zero or subnormal diagonal, and NaN or infinity off it, show in the solution. So a sum tells that all is well, and
 * the triangle need not be read again. */
static ty_status may_have_failed(const ty_job *job, const ty_tensor *x, const ty_tensor *a, bool *is_possible) {
  ty_tensor *diagonals, *sums;
  *is_possible = ty_numel(a) > 0;
  if (ty_numel(x) == 0) return TY_OK;
  TY_TRY(ty_diagonal(a, 0, -2, -1, &diagonals));
  const ty_tensor *terms[] = {x, diagonals};
  ty_scalar found[TY_COUNT_OF(terms)];
  TY_TRY(ty_temporary(job, &(ty_shape){1, {TY_COUNT_OF(terms)}}, x->dtype, &sums));
  for (int i = 0; i < TY_COUNT_OF(terms); i++) {
    ty_tensor sum = *sums;
    ty_slice_axis(&sum, 0, i, 1, 1);
    ty_remove_axis(&sum, 0);
    TY_TRY(ty_reduce(TY_SUM, terms[i], NULL, 0, false, TY_DEFAULT_DTYPE, &sum, NULL));
  }
  TY_TRY(ty_to(sums, TY_CPU_DEVICE, sums->dtype, false, &sums));
  TY_TRY(ty_read_scalars(sums, 0, TY_COUNT_OF(terms), found));
  double total = 0;
  for (int i = 0; i < TY_COUNT_OF(terms); i++) total += ty_scalar_real(found[i]) + ty_scalar_imaginary(found[i]);
  *is_possible = !isfinite(total);
  return TY_OK;
}

static ty_status refuse_zeros(const ty_tensor *diagonals, ty_shape batch) {
  ty_tensor *is_zero, *any, *first, *words;
  TY_TRY(TY_APPLY(eq, &is_zero, TY_TENSOR(diagonals), TY_NUMBER(ty_integer(0))));
  TY_TRY(ty_along_rows(TY_ANY, is_zero, &any));
  TY_TRY(ty_along_rows(TY_ARGMAX, is_zero, &first));
  TY_TRY(TY_APPLY_INTO(mul, first, TY_TENSOR(first), TY_TENSOR(any)));
  TY_TRY(ty_cast(first, TY_INT32, &words));
  return ty_check_words(words, TY_TRIANGULAR, batch);
}

/* Refuses a singular triangle, and makes the solution NaN for one that is not finite. */
static ty_status check_solution(const ty_tensor *a, ty_triangle triangle, ty_tensor *x) {
  ty_tensor *diagonals, *read, *largest, *is_finite;
  if (ty_numel(a) == 0) return TY_OK;
  TY_TRY(ty_diagonal(a, 0, -2, -1, &diagonals));
  if (!triangle.has_unit_diagonal) TY_TRY(refuse_zeros(diagonals, ty_batch_of(a)));
  int64_t offset = triangle.has_unit_diagonal;
  TY_TRY(triangle.upper ? ty_triu(a, offset, NULL, &read) : ty_tril(a, -offset, NULL, &read));
  TY_TRY(ty_norm(read, (int64_t[]){-2, -1}, 2, true, INFINITY, NULL, &largest));
  TY_TRY(TY_APPLY(isfinite, &is_finite, TY_TENSOR(largest)));
  return TY_APPLY_INTO(where, x, TY_TENSOR(is_finite), TY_TENSOR(x), TY_NUMBER(ty_real(NAN)));
}

/* ---- solve_triangular and cholesky_solve ---- */

typedef struct {
  ty_triangle triangle;
  bool is_right;
  bool is_cholesky; /* the matrix is the product of the lower triangle and the upper one that is its adjoint */
} system_kind;

typedef ty_status triangle_solver(const ty_job *job, const ty_tensor *a, ty_triangle triangle, const ty_tensor *b,
                                  ty_tensor *x);

/* Scales up the equations whose diagonal is subnormal. */
static ty_status solve_with_lifted_rows(const ty_job *job, const ty_tensor *a, ty_triangle triangle, const ty_tensor *b,
                                        ty_tensor *x) {
  ty_tensor *diagonals, *lifts, *lifted_a, *lifted_b;
  ty_sides sides;
  if (triangle.has_unit_diagonal) return ty_solve_by_triangle(job, a, triangle, b, x);
  TY_TRY(ty_match_sides(a, b, &sides));
  TY_TRY(ty_diagonal(a, 0, -2, -1, &diagonals));
  TY_TRY(TY_APPLY(abs, &lifts, TY_TENSOR(diagonals)));
  TY_TRY(ty_choose_lifts(lifts, ty_dtypes[lifts->dtype].smallest_normal));
  ty_insert_axis(lifts, ty_ndim(lifts), 1, 1);
  TY_TRY(TY_APPLY(mul, &lifted_a, TY_TENSOR(a), TY_TENSOR(lifts)));
  TY_TRY(TY_APPLY(mul, &lifted_b, TY_TENSOR(b), TY_TENSOR(lifts)));
  return ty_solve_by_triangle(job, lifted_a, triangle, lifted_b, x);
}

static ty_status substitute(const ty_job *job, triangle_solver *solver, const ty_tensor *a, system_kind kind,
                            const ty_tensor *b, ty_tensor *x) {
  if (!kind.is_cholesky) return solver(job, a, kind.triangle, b, x);
  ty_tensor adjoint, halfway;
  TY_TRY(ty_adjoint(a, &adjoint));
  TY_TRY(solver(job, kind.triangle.upper ? &adjoint : a, (ty_triangle){.upper = false}, b, &halfway));
  return solver(job, kind.triangle.upper ? a : &adjoint, (ty_triangle){.upper = true}, &halfway, x);
}

static ty_status solve(ty_job *job) {
  system_kind kind = *(const system_kind *)job->call->arguments;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), x;
  bool is_vector = ty_ndim(&b) == 1 && !kind.is_right;
  TY_TRY(ty_check_square_matrices(&a));
  TY_TRY(ty_join_complex(&a, &b));
  if (is_vector) ty_insert_axis(&b, 1, 1, 1);
  TY_TRY(ty_check_matrices(&b));
  if (kind.is_right) a = ty_transposed(a), b = ty_transposed(b), kind.triangle.upper ^= true;
  bool needs_care = ty_is_compiling();
  if (!needs_care) {
    TY_TRY(substitute(job, ty_solve_by_triangle, &a, kind, &b, &x));
    TY_TRY(may_have_failed(job, &x, &a, &needs_care));
  }
  if (needs_care) {
    TY_TRY(substitute(job, solve_with_lifted_rows, &a, kind, &b, &x));
    TY_TRY(check_solution(&a, kind.triangle, &x));
  }
  if (kind.is_right) x = ty_transposed(x);
  if (is_vector) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

ty_status ty_solve_triangular(const ty_tensor *a, const ty_tensor *b, bool upper, bool left, bool unitriangular,
                              ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"solve_triangular", solve, TY_TAKES_COMPLEX};
  system_kind kind = {{upper, unitriangular}, .is_right = !left};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out, .arguments = &kind}, result);
}

ty_status ty_cholesky_solve(const ty_tensor *b, const ty_tensor *factor, bool upper, ty_tensor *out,
                            ty_tensor **result) {
  static const ty_op op = {"cholesky_solve", solve, TY_TAKES_COMPLEX};
  system_kind kind = {{upper}, .is_cholesky = true};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(factor), TY_TENSOR(b)), out, .arguments = &kind}, result);
}
