/* BLAS and linear algebra. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_LINALG_H
#define TYCHO_LINALG_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- BLAS. A first argument that is not const is written. With a beta of 0, its old values are not read. ---- */

ty_status ty_blas_nrm2(const ty_tensor *x, ty_tensor **result);
ty_status ty_blas_asum(const ty_tensor *x, ty_tensor **result);
/* The position of the first largest magnitude, or of the first NaN. */
ty_status ty_blas_iamax(const ty_tensor *x, ty_tensor **result);
ty_status ty_blas_scal(ty_tensor *x, ty_scalar alpha);
/* y += alpha * x */
ty_status ty_blas_axpy(ty_tensor *y, ty_scalar alpha, const ty_tensor *x);
/* a += alpha * (the outer product of x and y) */
ty_status ty_blas_ger(ty_tensor *a, ty_scalar alpha, const ty_tensor *x, const ty_tensor *y);
/* The target becomes beta times itself, plus alpha times the product. */
ty_status ty_blas_gemv(ty_tensor *y, const ty_tensor *a, const ty_tensor *x, ty_scalar alpha, ty_scalar beta);
ty_status ty_blas_gemm(ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta);
/* Likewise for a times its transpose, in one triangle of c. */
ty_status ty_blas_syrk(ty_tensor *c, const ty_tensor *a, ty_scalar alpha, ty_scalar beta, bool upper);
/* b becomes the x of a x = alpha b, or of x a = alpha b unless `left`. Only one triangle of a is read. */
ty_status ty_blas_trsm(ty_tensor *b, const ty_tensor *a, ty_scalar alpha, bool upper, bool left, bool unitriangular);

/* ---- Linear algebra, on batches of float32, float64 or complex matrices. A result but the first may be NULL. ---- */

/* The x of a x = b, or of x a = b unless `left`. These two refuse a matrix that is singular to within rounding. */
ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result);
ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result);
/* The same with no estimate of the condition: only a pivot of exactly 0 is refused. */
ty_status ty_solve_unchecked(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result);
ty_status ty_inv_unchecked(const ty_tensor *a, ty_tensor *out, ty_tensor **result);
ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result);
/* The determinant's sign, and the logarithm of its magnitude. */
ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm);
/* These two read one triangle. Eigenvalues ascend, and their vectors are columns. */
ty_status ty_cholesky(const ty_tensor *a, bool upper, ty_tensor *out, ty_tensor **result);
ty_status ty_eigh(const ty_tensor *a, bool upper, ty_tensor **values, ty_tensor **vectors);

/* The values and the vectors are complex, and in no particular order. */
ty_status ty_eig(const ty_tensor *a, ty_tensor **values, ty_tensor **vectors);
/* a = p l u, where p is a permutation and l has ones on its diagonal. */
ty_status ty_lu(const ty_tensor *a, ty_tensor **p, ty_tensor **l, ty_tensor **u);
/* These two read one triangle, and refuse a zero on its diagonal. b is matrices, or one vector. */
ty_status ty_solve_triangular(const ty_tensor *a, const ty_tensor *b, bool upper, bool left, bool unitriangular,
                              ty_tensor *out, ty_tensor **result);
ty_status ty_cholesky_solve(const ty_tensor *b, const ty_tensor *factor, bool upper, ty_tensor *out,
                            ty_tensor **result);
ty_status ty_matrix_exp(const ty_tensor *a, ty_tensor *out, ty_tensor **result);

/* For TY_QR_R, q is an empty vector. */
typedef enum { TY_QR_REDUCED, TY_QR_COMPLETE, TY_QR_R } ty_qr_mode;

ty_status ty_qr(const ty_tensor *a, ty_qr_mode mode, ty_tensor **q, ty_tensor **r);
/* a = u diag(values) vh, and the values descend. */
ty_status ty_svd(const ty_tensor *a, bool full_matrices, ty_tensor **u, ty_tensor **values, ty_tensor **vh);
ty_status ty_svdvals(const ty_tensor *a, ty_tensor **values);

/* For `rcond` and `rtol`: drops only the singular values that rounding can explain. It is 0 beside a positive `atol`.
 */
#define TY_DEFAULT_TOLERANCE (-1.0)

/* The shortest x that brings a x nearest to b. Singular values up to `rcond` times the largest count as 0. */
ty_status ty_lstsq(const ty_tensor *a, const ty_tensor *b, double rcond, ty_tensor **solution, ty_tensor **residuals,
                   ty_tensor **rank, ty_tensor **singular_values);
/* Singular values up to `atol`, or `rtol` times the largest, count as 0. `hermitian` reads the lower triangle. */
ty_status ty_pinv(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out, ty_tensor **result);
/* How many singular values ty_pinv keeps. */
ty_status ty_matrix_rank(const ty_tensor *a, double atol, double rtol, ty_tensor **result);

TY_END_PUBLIC

#endif
