/* Rounding seldom leaves a singular matrix a pivot of exactly 0, so this estimates Skeel's condition number, which
 * counts each element's error relative to that element, and so does not grow with bad scaling.
 *
 * Three solutions take turns between the system and its transpose, each for the signs of the one before, and the first
 * for an arbitrary side. The second, x, points where the matrix is nearest to singular, and the third, y, does so on
 * the left. With x of 1-norm 1, the estimate is |y|' |a| |x|, and y' times the residual is the error that elimination
 * has left in x. Its terms may cancel by chance, so their length counts too. A matrix is refused if that leaves x no
 * digit.
 */
#include "ops/linalg/condition.h"

#include <math.h>

/* Solves for a small multiple of one column, with the factors that are there. */
static ty_status solve_again(const ty_factors *f, const ty_tensor *column, bool transposes, ty_tensor *solution) {
  ty_factors again = *f;
  again.plan.is_factored = true;
  again.plan.transposes = transposes;
  TY_TRY(ty_add_columns(&again, 1));
  ty_tensor spread = *column;
  ty_broadcast_view(&spread, &again.b.shape);
  TY_TRY(TY_APPLY_INTO(mul, &again.b, TY_TENSOR(&spread), TY_NUMBER(ty_real(TY_PROBE_SIZE))));
  *solution = again.b;
  return ty_run_factors(&again);
}

/* The elements of ty_probe_element. */
static ty_status make_probe(const ty_factors *f, ty_tensor **column) {
  ty_tensor *steps, *wide;
  TY_TRY(ty_steps(f->job, 1, 1, f->plan.n, &steps));
  TY_TRY(TY_APPLY_INTO(mul, steps, TY_TENSOR(steps), TY_TENSOR(steps)));
  TY_TRY(ty_cast(steps, ty_real_dtype(f->plan.dtype), &wide));
  TY_TRY(TY_APPLY(sin, column, TY_TENSOR(wide)));
  ty_insert_axis(*column, 1, 1, 1);
  return TY_OK;
}

/* The factors of magnitude 1 that make each element real and positive. */
static ty_status find_signs(const ty_tensor *column, ty_tensor **signs) {
  ty_tensor conjugate;
  TY_TRY(ty_conjugated(column, &conjugate));
  return TY_APPLY(sign, signs, TY_TENSOR(&conjugate));
}

static ty_status norm_of_column(const ty_tensor *column, double p, ty_tensor **norm) {
  return ty_norm(column, &(int64_t){-2}, 1, true, p, NULL, norm);
}

/* Sets `info` to `word` where `measure` is NaN or not below the limit. A matrix that has already failed keeps its
 * code. */
static ty_status mark_unless_below(ty_factors *f, const ty_tensor *measure, double limit, int word) {
  ty_tensor *passes;
  TY_TRY(TY_APPLY(lt, &passes, TY_TENSOR(measure), TY_NUMBER(ty_real(limit))));
  TY_TRY(TY_APPLY_INTO(logical_or, passes, TY_TENSOR(passes), TY_TENSOR(f->info)));
  return TY_APPLY_INTO(where, f->info, TY_TENSOR(passes), TY_TENSOR(f->info), TY_NUMBER(ty_integer(word)));
}

/* The residual, relative to the largest of `sizes`, which is |a| |x|. */
static ty_status find_backward_error(const ty_tensor *residual, const ty_tensor *sizes, ty_tensor **error) {
  ty_tensor *largest;
  TY_TRY(norm_of_column(residual, INFINITY, error));
  TY_TRY(norm_of_column(sizes, INFINITY, &largest));
  return TY_APPLY_INTO(div, *error, TY_TENSOR(*error), TY_TENSOR(largest));
}

static ty_status find_forward_error(const ty_tensor *y, const ty_tensor *residual, const ty_tensor *sizes,
                                    double epsilon, ty_tensor **error) {
  ty_tensor *terms, *condition, *length;
  TY_TRY(TY_APPLY(mul, &terms, TY_TENSOR(y), TY_TENSOR(sizes)));
  TY_TRY(norm_of_column(terms, 1, &condition));
  TY_TRY(TY_APPLY_INTO(mul, terms, TY_TENSOR(y), TY_TENSOR(residual)));
  TY_TRY(ty_reduce(TY_SUM, terms, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, error));
  TY_TRY(ty_take_magnitudes(error));
  TY_TRY(norm_of_column(terms, 2, &length));
  TY_TRY(TY_APPLY_INTO(add, *error, TY_TENSOR(*error), TY_TENSOR(length)));
  TY_TRY(TY_APPLY_INTO(mul, *error, TY_TENSOR(*error), TY_NUMBER(ty_real(TY_ERROR_WEIGHT))));
  return TY_APPLY_INTO(add_scaled, *error, TY_TENSOR(*error), TY_TENSOR(condition), TY_NUMBER(ty_real(epsilon)));
}

ty_status ty_mark_doubtful_factors(ty_factors *f, const ty_tensor *a) {
  if (ty_numel(a) == 0) return TY_OK;
  double epsilon = ty_traits_of_parts(a)->epsilon;
  ty_tensor x, y, *given, *b, *length, *signs, *magnitudes, *of_x, *sizes, *residual, *error;
  TY_TRY(make_probe(f, &given));
  TY_TRY(solve_again(f, given, true, &y));
  TY_TRY(find_signs(&y, &given));
  TY_TRY(solve_again(f, given, false, &x));
  TY_TRY(norm_of_column(&x, 1, &length));
  TY_TRY(TY_APPLY_INTO(div, &x, TY_TENSOR(&x), TY_TENSOR(length)));
  TY_TRY(TY_APPLY(div, &b, TY_TENSOR(given), TY_TENSOR(length)));
  TY_TRY(find_signs(&x, &signs));
  TY_TRY(solve_again(f, signs, true, &y));

  TY_TRY(TY_APPLY(abs, &magnitudes, TY_TENSOR(a)));
  TY_TRY(TY_APPLY(abs, &of_x, TY_TENSOR(&x)));
  TY_TRY(ty_precise_matmul(magnitudes, of_x, &sizes));
  TY_TRY(ty_precise_matmul(a, &x, &residual));
  TY_TRY(TY_APPLY_INTO(sub_scaled, residual, TY_TENSOR(residual), TY_TENSOR(b), TY_NUMBER(ty_real(TY_PROBE_SIZE))));

  TY_TRY(find_forward_error(&y, residual, sizes, epsilon, &error));
  TY_TRY(mark_unless_below(f, error, 0.5 * TY_PROBE_SIZE, TY_ILL_CONDITIONED));
  TY_TRY(find_backward_error(residual, sizes, &error));
  return mark_unless_below(f, error, sqrt(epsilon), TY_UNSTABLE);
}
