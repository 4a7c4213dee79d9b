/* ty.blas and ty.linalg. */
#include "binding/binding.h"

static ty_scalar alpha_of(call *c) { return number_or(c, option(c, "alpha"), 1); }
static ty_scalar beta_of(call *c) { return number_or(c, option(c, "beta"), 0); }

/* ---- ty.blas ---- */

static ty_status dot(call *c) { return ty_dot(tensor_at(c, 1), tensor_at(c, 2), NULL, result_of(c)); }
static ty_status nrm2(call *c) { return ty_blas_nrm2(tensor_at(c, 1), result_of(c)); }
static ty_status asum(call *c) { return ty_blas_asum(tensor_at(c, 1), result_of(c)); }
static ty_status iamax(call *c) { return ty_blas_iamax(tensor_at(c, 1), result_of(c)); }
static ty_status axpy(call *c) { return ty_blas_axpy(tensor_at(c, 1), number_at(c, 2), tensor_at(c, 3)); }
static ty_status scal(call *c) { return ty_blas_scal(tensor_at(c, 1), number_at(c, 2)); }
static ty_status ger(call *c) {
  return ty_blas_ger(tensor_at(c, 1), number_at(c, 2), tensor_at(c, 3), tensor_at(c, 4));
}

static ty_status gemv(call *c) {
  return ty_blas_gemv(tensor_at(c, 1), tensor_at(c, 2), tensor_at(c, 3), alpha_of(c), beta_of(c));
}

static ty_status gemm(call *c) {
  return ty_blas_gemm(tensor_at(c, 1), tensor_at(c, 2), tensor_at(c, 3), alpha_of(c), beta_of(c));
}

static ty_status syrk(call *c) {
  return ty_blas_syrk(tensor_at(c, 1), tensor_at(c, 2), alpha_of(c), beta_of(c), flag_option(c, "upper"));
}

static ty_status trsm(call *c) {
  return ty_blas_trsm(tensor_at(c, 1), tensor_at(c, 2), alpha_of(c), flag_option(c, "upper"),
                      true_unless_denied(c, "left"), flag_option(c, "unitriangular"));
}

const function_row blas_functions[] = {
    {"dot", dot, "x y", NULL, &tensor_kind},
    {"nrm2", nrm2, "x", NULL, &tensor_kind},
    {"asum", asum, "x", NULL, &tensor_kind},
    {"iamax", iamax, "x", NULL, &tensor_kind},
    {"axpy_", axpy, "y alpha x"},
    {"scal_", scal, "x alpha"},
    {"ger_", ger, "a alpha x y"},
    {"gemv_", gemv, "y a x", "alpha beta"},
    {"gemm_", gemm, "c a b", "alpha beta"},
    {"syrk_", syrk, "c a", "alpha beta upper"},
    {"trsm_", trsm, "b a", "alpha upper left unitriangular"},
    {NULL},
};

/* ---- ty.linalg ---- */

static double tolerance_option(call *c, const char *name, double otherwise) {
  int index = option(c, name);
  if (index == ABSENT) return otherwise;
  if (!(real_at(c, index) >= 0)) refuse_value(c, index, "a number that is not negative");
  return real_at(c, index);
}

static ty_status solve(call *c) {
  return (true_unless_denied(c, "check") ? ty_solve : ty_solve_unchecked)(
      tensor_at(c, 1), tensor_at(c, 2), true_unless_denied(c, "left"), out_of(c), result_of(c));
}

static ty_status inv(call *c) {
  return (true_unless_denied(c, "check") ? ty_inv : ty_inv_unchecked)(tensor_at(c, 1), out_of(c), result_of(c));
}

static ty_status det(call *c) { return ty_det(tensor_at(c, 1), out_of(c), result_of(c)); }

static ty_status slogdet(call *c) {
  ty_tensor **sign = push_result(c), **logarithm = push_result(c);
  return ty_slogdet(tensor_at(c, 1), sign, logarithm);
}

static ty_status cholesky(call *c) {
  return ty_cholesky(tensor_at(c, 1), flag_option(c, "upper"), out_of(c), result_of(c));
}

static ty_status qr(call *c) {
  ty_tensor **q = push_result(c), **r = push_result(c);
  int mode =
      choice_option(c, "mode", (const char *[]){"reduced", "complete", "r", NULL}, "'reduced', 'complete' or 'r'");
  return ty_qr(tensor_at(c, 1), (ty_qr_mode)mode, q, r);
}

static ty_status svd(call *c) {
  ty_tensor **u = push_result(c), **values = push_result(c), **vh = push_result(c);
  return ty_svd(tensor_at(c, 1), true_unless_denied(c, "full_matrices"), u, values, vh);
}

static ty_status eigh(call *c) {
  ty_tensor **values = push_result(c), **vectors = push_result(c);
  bool upper = choice_option(c, "UPLO", (const char *[]){"L", "U", NULL}, "'L' or 'U'");
  return ty_eigh(tensor_at(c, 1), upper, values, vectors);
}

static ty_status lstsq(call *c) {
  ty_tensor **solution = push_result(c), **residuals = push_result(c), **rank = push_result(c);
  ty_tensor **values = push_result(c);
  return ty_lstsq(tensor_at(c, 1), tensor_at(c, 2), tolerance_option(c, "rcond", TY_DEFAULT_TOLERANCE), solution,
                  residuals, rank, values);
}

static ty_status pinv(call *c) {
  return ty_pinv(tensor_at(c, 1), tolerance_option(c, "atol", 0), tolerance_option(c, "rtol", TY_DEFAULT_TOLERANCE),
                 flag_option(c, "hermitian"), out_of(c), result_of(c));
}

static ty_status matrix_rank(call *c) {
  return ty_matrix_rank(tensor_at(c, 1), tolerance_option(c, "atol", 0),
                        tolerance_option(c, "rtol", TY_DEFAULT_TOLERANCE), result_of(c));
}

const function_row linalg_functions[] = {
    {"solve", solve, "a b", "left check out", &tensor_kind},
    {"inv", inv, "a", "check out", &tensor_kind},
    {"det", det, "a", "out", &tensor_kind},
    {"slogdet", slogdet, "a"},
    {"cholesky", cholesky, "a", "upper out", &tensor_kind},
    {"qr", qr, "a", "mode"},
    {"svd", svd, "a", "full_matrices"},
    {"eigh", eigh, "a", "UPLO"},
    {"lstsq", lstsq, "a b", "rcond"},
    {"pinv", pinv, "a", "atol rtol hermitian out", &tensor_kind},
    {"matrix_rank", matrix_rank, "a", "atol rtol", &tensor_kind},
    {NULL},
};
