/* What linear algebra needs of OpenBLAS. LAPACK is Fortran: every argument is passed by address, and the lengths of the
 * character arguments come last. */
#pragma once

#include <stddef.h>

#define TY_IN const int *
#define TY_LETTER const char *

#define TY_LINALG_FUNCTIONS_FOR(X, letter, real)                                                                       \
  X(void, cblas_##letter##trsm,                                                                                        \
    (int order, int side, int triangle, int form, int diagonal, int m, int n, real alpha, const void *a,               \
     int a_leading, void *b, int b_leading))                                                                           \
  X(void, letter##getrf_, (TY_IN m, TY_IN n, void *a, TY_IN leading, int *pivots, int *info))                          \
  X(void, letter##getrs_,                                                                                              \
    (TY_LETTER form, TY_IN n, TY_IN columns, const void *a, TY_IN a_leading, TY_IN pivots, void *b, TY_IN b_leading,   \
     int *info, size_t))                                                                                               \
  X(void, letter##potrf_, (TY_LETTER triangle, TY_IN n, void *a, TY_IN leading, int *info, size_t))                    \
  X(void, letter##geqrf_, (TY_IN m, TY_IN n, void *a, TY_IN leading, void *tau, void *work, TY_IN room, int *info))    \
  X(void, letter##orgqr_,                                                                                              \
    (TY_IN m, TY_IN n, TY_IN k, void *a, TY_IN leading, const void *tau, void *work, TY_IN room, int *info))           \
  X(void, letter##syevd_,                                                                                              \
    (TY_LETTER job, TY_LETTER triangle, TY_IN n, void *a, TY_IN leading, void *values, void *work, TY_IN room,         \
     int *integers, TY_IN integer_room, int *info, size_t, size_t))                                                    \
  X(void, letter##gesdd_,                                                                                              \
    (TY_LETTER job, TY_IN m, TY_IN n, void *a, TY_IN a_leading, void *values, void *u, TY_IN u_leading, void *vt,      \
     TY_IN vt_leading, void *work, TY_IN room, int *integers, int *info, size_t))

#define TY_LINALG_FUNCTIONS(X) TY_LINALG_FUNCTIONS_FOR(X, s, float) TY_LINALG_FUNCTIONS_FOR(X, d, double)

/* Calls the routine for the dtype of `plan`, within ty_with_openblas. */
#define TY_ROUTINE(plan, prefix, name, ...)                                                                            \
  ((plan)->dtype == TY_FLOAT32 ? ty_openblas.prefix##s##name(__VA_ARGS__) : ty_openblas.prefix##d##name(__VA_ARGS__))
