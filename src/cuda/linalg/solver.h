/* cuSOLVER, its handles, and what the factorizations share. */
#pragma once

#include "cuda/cublas.h"

#include <cusolverDn.h>

/* Some routines have another name for complex numbers. */
#define GPU_SOLVER_NAMES(X, real, complex)                                                                             \
  X(cusolverDnS##real) X(cusolverDnD##real) X(cusolverDnC##complex) X(cusolverDnZ##complex)
#define GPU_SOLVER_ROUTINES(X, real, complex)                                                                          \
  GPU_SOLVER_NAMES(X, real, complex) GPU_SOLVER_NAMES(X, real##_bufferSize, complex##_bufferSize)

#define GPU_SOLVER_FUNCTIONS(X)                                                                                        \
  X(cusolverDnCreate)                                                                                                  \
  X(cusolverDnDestroy)                                                                                                 \
  X(cusolverDnSetStream)                                                                                               \
  X(cusolverDnCreateSyevjInfo)                                                                                         \
  X(cusolverDnDestroySyevjInfo)                                                                                        \
  X(cusolverDnCreateGesvdjInfo)                                                                                        \
  X(cusolverDnDestroyGesvdjInfo)                                                                                       \
  X(cusolverDnXgesvdp)                                                                                                 \
  X(cusolverDnXgesvdp_bufferSize)                                                                                      \
  GPU_FOR_EACH_DTYPE(X, cusolverDn, getrs)                                                                             \
  GPU_FOR_EACH_DTYPE(X, cusolverDn, potrfBatched)                                                                      \
  GPU_SOLVER_ROUTINES(X, getrf, getrf)                                                                                 \
  GPU_SOLVER_ROUTINES(X, potrf, potrf)                                                                                 \
  GPU_SOLVER_ROUTINES(X, geqrf, geqrf)                                                                                 \
  GPU_SOLVER_ROUTINES(X, orgqr, ungqr)                                                                                 \
  GPU_SOLVER_ROUTINES(X, syevd, heevd)                                                                                 \
  GPU_SOLVER_ROUTINES(X, gesvd, gesvd)                                                                                 \
  GPU_SOLVER_ROUTINES(X, syevjBatched, heevjBatched)                                                                   \
  GPU_SOLVER_ROUTINES(X, gesvdjBatched, gesvdjBatched)

/* Filled in once there is a handle. */
extern struct gpu_solver { GPU_SOLVER_FUNCTIONS(GPU_POINTER_TO) } gpu_solver;

typedef struct {
  cusolverDnHandle_t handle;
  syevjInfo_t eigh_settings; /* of the Jacobi methods, left as they come: full precision, and sorted values */
  gesvdjInfo_t svd_settings;
} gpu_solver_handles;

/* What one plan calls cuSOLVER and cuBLAS with. It starts with the first two fields alone. */
typedef struct {
  const ty_queue *queue;
  ty_dtype dtype;
  gpu_solver_handles own;
  int *unread_info; /* on the GPU, for calls that can only report bad arguments */
  int room;         /* that the next call needs, in elements */
  void *work;
  int64_t work_bytes;
  gpu_blas_session blas; /* begun once, as each beginning takes a workspace */
} gpu_solver_session;

/* Loads the library and finds this thread's handles, unless the session has them. */
ty_status gpu_solver_begin(gpu_solver_session *session);
ty_status gpu_solver_begin_blas(gpu_solver_session *session, int64_t useful_bytes);
ty_status gpu_solver_check(const gpu_solver_session *session, cusolverStatus_t status);
/* Makes `work` hold `room` elements. Calls on one stream can share it. */
ty_status gpu_solver_reserve(gpu_solver_session *session);

ty_status gpu_solver_copy(const gpu_solver_session *session, void *to, const void *from, int64_t bytes);
/* Copies to the host, and waits for that. */
ty_status gpu_solver_read(const gpu_solver_session *session, void *to, const void *from, int64_t bytes);
/* Fills the plan's `right` from V, which some routines give in place of its transpose. */
ty_status gpu_give_right_vectors(const gpu_solver_session *session, const ty_factor_plan *plan, char *v);

/* Calls the routine for the session's dtype, and gives a ty_status. */
#define GPU_SOLVE(session, name, ...) GPU_SOLVE_EITHER(session, name, name, __VA_ARGS__)
#define GPU_SOLVE_EITHER(session, real, complex, ...)                                                                  \
  gpu_solver_check(session,                                                                                            \
                   GPU_BY_DTYPE((session)->dtype, gpu_solver.cusolverDnS##real((session)->own.handle, __VA_ARGS__),    \
                                gpu_solver.cusolverDnD##real((session)->own.handle, __VA_ARGS__),                      \
                                gpu_solver.cusolverDnC##complex((session)->own.handle, __VA_ARGS__),                   \
                                gpu_solver.cusolverDnZ##complex((session)->own.handle, __VA_ARGS__)))

static inline cusolverEigMode_t gpu_vectors_if(bool are_wanted) {
  return are_wanted ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

/* What cuBLAS's triangular solvers for one matrix and for a batch both take. */
#define GPU_TRSM_ARGUMENTS(p, one, a, b)                                                                               \
  (p)->is_right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, (p)->upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,  \
      (p)->transposes ? CUBLAS_OP_T : CUBLAS_OP_N, (p)->has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,   \
      (p)->is_right ? (p)->columns : (p)->n, (p)->is_right ? (p)->n : (p)->columns, (void *)(one), (void *)(a),        \
      (p)->n, (void *)(b), (p)->is_right ? (p)->columns : (p)->n

/* ---- factor.c ---- */

/* For a plan of one matrix. */
ty_status gpu_factor_one(gpu_solver_session *session, const ty_factor_plan *plan);

/* ---- polar.c ---- */

/* For a plan of one matrix. Unless it `is_done`, `a` and `info` are as they were. */
ty_status gpu_try_polar_svd(gpu_solver_session *session, const ty_factor_plan *plan, bool *is_done);

/* ---- eig.c ---- */

bool gpu_suits_eig(const ty_factor_plan *plan);
/* For a plan of one matrix. */
ty_status gpu_eig(gpu_solver_session *session, const ty_factor_plan *plan);

/* ---- factor_batch.c ---- */

bool gpu_factors_together(const ty_factor_plan *plan);
ty_status gpu_factor_together(gpu_solver_session *session, const ty_factor_plan *plan);
