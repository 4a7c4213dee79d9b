/* What linear algebra needs of OpenBLAS. LAPACK is Fortran: every argument is passed by address, and the lengths of the
 * character arguments come last. */
#pragma once

#include <stddef.h>

#define TY_IN const int *
#define TY_LETTER const char *

#define TY_FUNCTIONS_OF_ANY(X, letter, factor, orthogonal)                                                             \
  X(void, cblas_##letter##trsm,                                                                                        \
    (int order, int side, int triangle, int form, int diagonal, int m, int n, factor alpha, const void *a,             \
     int a_leading, void *b, int b_leading))                                                                           \
  X(void, cblas_##letter##trsv,                                                                                        \
    (int order, int triangle, int form, int diagonal, int n, const void *a, int leading, void *x, int step))           \
  X(void, letter##getrf_, (TY_IN m, TY_IN n, void *a, TY_IN leading, int *pivots, int *info))                          \
  X(void, letter##getrs_,                                                                                              \
    (TY_LETTER form, TY_IN n, TY_IN columns, const void *a, TY_IN a_leading, TY_IN pivots, void *b, TY_IN b_leading,   \
     int *info, size_t))                                                                                               \
  X(void, letter##potrf_, (TY_LETTER triangle, TY_IN n, void *a, TY_IN leading, int *info, size_t))                    \
  X(void, letter##geqrf_, (TY_IN m, TY_IN n, void *a, TY_IN leading, void *tau, void *work, TY_IN room, int *info))    \
  X(void, letter##orthogonal##gqr_,                                                                                    \
    (TY_IN m, TY_IN n, TY_IN k, void *a, TY_IN leading, const void *tau, void *work, TY_IN room, int *info))

#define TY_FUNCTIONS_OF_REALS(X, letter, real)                                                                         \
  TY_FUNCTIONS_OF_ANY(X, letter, real, or)                                                                             \
  X(void, letter##syevd_,                                                                                              \
    (TY_LETTER job, TY_LETTER triangle, TY_IN n, void *a, TY_IN leading, void *values, void *work, TY_IN room,         \
     int *integers, TY_IN integer_room, int *info, size_t, size_t))                                                    \
  X(void, letter##gesdd_,                                                                                              \
    (TY_LETTER job, TY_IN m, TY_IN n, void *a, TY_IN a_leading, void *values, void *u, TY_IN u_leading, void *vt,      \
     TY_IN vt_leading, void *work, TY_IN room, int *integers, int *info, size_t))                                      \
  X(void, letter##geev_,                                                                                               \
    (TY_LETTER left_job, TY_LETTER right_job, TY_IN n, void *a, TY_IN a_leading, void *real_parts,                     \
     void *imaginary_parts, void *left, TY_IN left_leading, void *right, TY_IN right_leading, void *work, TY_IN room,  \
     int *info, size_t, size_t))

#define TY_FUNCTIONS_OF_COMPLEX(X, letter)                                                                             \
  TY_FUNCTIONS_OF_ANY(X, letter, const void *, un)                                                                     \
  X(void, letter##heevd_,                                                                                              \
    (TY_LETTER job, TY_LETTER triangle, TY_IN n, void *a, TY_IN leading, void *values, void *work, TY_IN room,         \
     void *reals, TY_IN real_room, int *integers, TY_IN integer_room, int *info, size_t, size_t))                      \
  X(void, letter##gesdd_,                                                                                              \
    (TY_LETTER job, TY_IN m, TY_IN n, void *a, TY_IN a_leading, void *values, void *u, TY_IN u_leading, void *vt,      \
     TY_IN vt_leading, void *work, TY_IN room, void *reals, int *integers, int *info, size_t))                         \
  X(void, letter##geev_,                                                                                               \
    (TY_LETTER left_job, TY_LETTER right_job, TY_IN n, void *a, TY_IN a_leading, void *values, void *left,             \
     TY_IN left_leading, void *right, TY_IN right_leading, void *work, TY_IN room, void *reals, int *info, size_t,     \
     size_t))

#define TY_LINALG_FUNCTIONS(X)                                                                                         \
  TY_FUNCTIONS_OF_REALS(X, s, float)                                                                                   \
  TY_FUNCTIONS_OF_REALS(X, d, double)                                                                                  \
  TY_FUNCTIONS_OF_COMPLEX(X, c)                                                                                        \
  TY_FUNCTIONS_OF_COMPLEX(X, z)

/* These call the routine for the dtype of `plan`, within ty_with_openblas. */
#define TY_REAL_ROUTINE(plan, prefix, name, ...)                                                                       \
  ((plan)->dtype == TY_FLOAT32 ? ty_openblas.prefix##s##name(__VA_ARGS__) : ty_openblas.prefix##d##name(__VA_ARGS__))
#define TY_COMPLEX_ROUTINE(plan, prefix, name, ...)                                                                    \
  ((plan)->dtype == TY_COMPLEX64 ? ty_openblas.prefix##c##name : ty_openblas.prefix##z##name)(__VA_ARGS__)
#define TY_ROUTINE(plan, ...)                                                                                          \
  (ty_is_complex((plan)->dtype) ? TY_COMPLEX_ROUTINE(plan, __VA_ARGS__) : TY_REAL_ROUTINE(plan, __VA_ARGS__))
