/* BLAS on matrices. The products are all addmm, on views. */
#include "ops/linalg/factor.h"

typedef struct {
  ty_scalar alpha, beta;
  bool upper, left, has_unit_diagonal;
} options;

/* `ndims` has a digit for each operand. */
static ty_status check_ndims(const ty_job *job, const char *names, const char *ndims) {
  for (int i = 0; ndims[i]; i++)
    if (ty_ndim(ty_input(job, i)) != ndims[i] - '0')
      return TY_REFUSE("expected a %s for %c, got shape %s", ndims[i] == '1' ? "vector" : "matrix", names[i],
                       ty_shape_text(&ty_input(job, i)->shape).text);
  return TY_OK;
}

static ty_status refuse_shapes(const ty_job *job, const char *rule) {
  bool has_third = job->call->operand_count > 2;
  return TY_REFUSE("expected %s, got %s, %s%s%s", rule, ty_shape_text(&job->out->shape).text,
                   ty_shape_text(&ty_input(job, 1)->shape).text, has_third ? ", " : "",
                   has_third ? ty_shape_text(&ty_input(job, 2)->shape).text : "");
}

static ty_tensor as_matrix(const ty_tensor *vector, bool is_row) {
  ty_tensor view = *vector;
  ty_insert_axis(&view, is_row ? 0 : 1, 1, 0);
  return view;
}

/* ---- Products ---- */

/* `rule` says what shapes the operands should have had. Unless `in_place`, the sum becomes the job's result. */
static ty_status accumulate(ty_job *job, const char *rule, ty_tensor c, ty_tensor a, ty_tensor b, bool in_place) {
  const options *given = job->call->arguments;
  if (ty_rows_of(&a) != ty_rows_of(&c) || ty_columns_of(&b) != ty_columns_of(&c) || ty_columns_of(&a) != ty_rows_of(&b))
    return refuse_shapes(job, rule);
  if (in_place && c.strides[0] < c.strides[1] && ty_columns_of(&c) > 1) {
    ty_tensor by_rows = ty_transposed(c), left = ty_transposed(b), right = ty_transposed(a);
    return ty_addmm(&by_rows, &left, &right, given->alpha, given->beta, &by_rows, NULL);
  }
  return ty_addmm(&c, &a, &b, given->alpha, given->beta, in_place ? &c : NULL, &job->result);
}

static ty_status ger(ty_job *job) {
  TY_TRY(check_ndims(job, "axy", "211"));
  return accumulate(job, "a of {m,n}, x of {m} and y of {n}", *job->out, as_matrix(ty_input(job, 1), false),
                    as_matrix(ty_input(job, 2), true), true);
}

static ty_status gemv(ty_job *job) {
  TY_TRY(check_ndims(job, "yax", "121"));
  return accumulate(job, "y of {m}, a of {m,n} and x of {n}", as_matrix(job->out, false), *ty_input(job, 1),
                    as_matrix(ty_input(job, 2), false), true);
}

static ty_status gemm(ty_job *job) {
  TY_TRY(check_ndims(job, "cab", "222"));
  return accumulate(job, "c of {m,n}, a of {m,k} and b of {k,n}", *job->out, *ty_input(job, 1), *ty_input(job, 2),
                    true);
}

static ty_status syrk(ty_job *job) {
  const options *given = job->call->arguments;
  ty_tensor *truth, *triangle;
  TY_TRY(check_ndims(job, "ca", "22"));
  TY_TRY(accumulate(job, "c of {n,n} and a of {n,k}", *job->out, *ty_input(job, 1), ty_transposed(*ty_input(job, 1)),
                    false));
  TY_TRY(ty_temporary(job, &job->out->shape, TY_BOOL, &truth));
  TY_TRY(ty_run_fill(job, truth, ty_truth(true)));
  TY_TRY((given->upper ? ty_triu : ty_tril)(truth, 0, NULL, &triangle));
  return TY_APPLY_INTO(where, job->result, TY_TENSOR(triangle), TY_TENSOR(job->result), TY_TENSOR(job->out));
}

/* ---- trsm ---- */

/* The backend takes only so many columns at a time. */
static ty_status substitute(const ty_job *job, ty_factor_plan plan, const ty_tensor *columns) {
  int64_t count = ty_numel(columns) / plan.n, most = TY_MAX_MATRIX_ELEMENTS / plan.n;
  for (int64_t done = 0; done < count; done += most) {
    plan.b = ty_address(columns) + done * ty_byte_stride(columns, 0);
    plan.columns = (int)ty_min(most, count - done);
    TY_TRY(job->backend->factor(job->queue, &plan));
  }
  return TY_OK;
}

/* x a = b is a' x' = b'. And a matrix by columns, as the backend wants it, is its transpose by rows. The side is
 * chosen so that b need not be transposed. */
static ty_status trsm(ty_job *job) {
  const options *given = job->call->arguments;
  const ty_tensor *a = ty_input(job, 1);
  ty_tensor *packed, *columns;
  ty_scalar alpha;
  TY_TRY(check_ndims(job, "ba", "22"));
  TY_TRY(ty_check_same_dtypes(job->out, a));
  if (!ty_is_float(ty_real_dtype(a->dtype)))
    return TY_REFUSE("expected floats, got %s: cast with :to()", ty_dtype_name(a->dtype));
  ty_tensor transposed_a = given->left ? ty_transposed(*a) : *a,
            transposed_b = given->left ? ty_transposed(*job->out) : *job->out;
  int64_t n = ty_columns_of(&transposed_b);
  if (ty_rows_of(a) != n || ty_columns_of(a) != n)
    return refuse_shapes(job, given->left ? "b of {n,k} and a of {n,n}" : "b of {k,n} and a of {n,n}");
  TY_TRY(ty_check_matrix_size(n, n));
  TY_TRY(ty_read_scale("alpha", given->alpha, ty_real_dtype(a->dtype), &alpha));
  if (ty_numel(job->out) == 0) return TY_OK;

  ty_dtype math = ty_math_dtype(a->dtype);
  bool is_right = !ty_tensor_is_contiguous(&transposed_b) && ty_numel(job->out) <= TY_MAX_MATRIX_ELEMENTS;
  if (is_right) transposed_a = ty_transposed(transposed_a), transposed_b = ty_transposed(transposed_b);
  TY_TRY(ty_packed_as(&transposed_a, math, &packed));
  TY_TRY(ty_room_for_lapack(job, &transposed_b.shape, math, &columns));
  TY_TRY(ty_run_copy(job, columns, &transposed_b));
  if (ty_scalar_real(alpha) != 1) TY_TRY(TY_APPLY_INTO(mul, columns, TY_TENSOR(columns), TY_NUMBER(alpha)));
  ty_factor_plan plan = {TY_TRIANGULAR, math, 1, (int)n, (int)n, .a = ty_address(packed)};
  plan.upper = (given->upper == given->left) != is_right;
  plan.is_right = is_right;
  plan.has_unit_diagonal = given->has_unit_diagonal;
  TY_TRY(substitute(job, plan, columns));
  return ty_run_copy(job, &transposed_b, columns);
}

/* ---- The target is the first operand too ---- */

#define RETURN_IN_PLACE(name, given, target, ...)                                                                      \
  static const ty_op op = {#name, name, TY_TAKES_COMPLEX};                                                             \
  return ty_dispatch(                                                                                                  \
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(target), __VA_ARGS__), target, true, .arguments = &(given)}, NULL)

ty_status ty_blas_ger(ty_tensor *a, ty_scalar alpha, const ty_tensor *x, const ty_tensor *y) {
  options given = {alpha, ty_integer(1)};
  RETURN_IN_PLACE(ger, given, a, TY_TENSOR(x), TY_TENSOR(y));
}

ty_status ty_blas_gemv(ty_tensor *y, const ty_tensor *a, const ty_tensor *x, ty_scalar alpha, ty_scalar beta) {
  options given = {alpha, beta};
  RETURN_IN_PLACE(gemv, given, y, TY_TENSOR(a), TY_TENSOR(x));
}

ty_status ty_blas_gemm(ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta) {
  options given = {alpha, beta};
  RETURN_IN_PLACE(gemm, given, c, TY_TENSOR(a), TY_TENSOR(b));
}

ty_status ty_blas_syrk(ty_tensor *c, const ty_tensor *a, ty_scalar alpha, ty_scalar beta, bool upper) {
  options given = {alpha, beta, upper};
  RETURN_IN_PLACE(syrk, given, c, TY_TENSOR(a));
}

ty_status ty_blas_trsm(ty_tensor *b, const ty_tensor *a, ty_scalar alpha, bool upper, bool left, bool unitriangular) {
  options given = {alpha, .upper = upper, left, unitriangular};
  RETURN_IN_PLACE(trsm, given, b, TY_TENSOR(a));
}
