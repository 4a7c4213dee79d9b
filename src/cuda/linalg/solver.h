/* cuSOLVER, its handles, and what the factorizations share. */
#pragma once

#include "cuda/cublas.h"

#include <cusolverDn.h>

#define GPU_SOLVER_ROUTINE(X, name)                                                                                    \
  X(cusolverDnS##name) X(cusolverDnD##name) X(cusolverDnS##name##_bufferSize) X(cusolverDnD##name##_bufferSize)

#define GPU_SOLVER_FUNCTIONS(X)                                                                                        \
  X(cusolverDnCreate)                                                                                                  \
  X(cusolverDnDestroy)                                                                                                 \
  X(cusolverDnSetStream)                                                                                               \
  X(cusolverDnCreateSyevjInfo)                                                                                         \
  X(cusolverDnDestroySyevjInfo)                                                                                        \
  X(cusolverDnCreateGesvdjInfo)                                                                                        \
  X(cusolverDnDestroyGesvdjInfo)                                                                                       \
  X(cusolverDnSgetrs)                                                                                                  \
  X(cusolverDnDgetrs)                                                                                                  \
  X(cusolverDnSpotrfBatched)                                                                                           \
  X(cusolverDnDpotrfBatched)                                                                                           \
  GPU_SOLVER_ROUTINE(X, getrf)                                                                                         \
  GPU_SOLVER_ROUTINE(X, potrf)                                                                                         \
  GPU_SOLVER_ROUTINE(X, geqrf)                                                                                         \
  GPU_SOLVER_ROUTINE(X, orgqr)                                                                                         \
  GPU_SOLVER_ROUTINE(X, syevd)                                                                                         \
  GPU_SOLVER_ROUTINE(X, gesvd)                                                                                         \
  GPU_SOLVER_ROUTINE(X, syevjBatched)                                                                                  \
  GPU_SOLVER_ROUTINE(X, gesvdjBatched)

/* Filled in once there is a handle. */
extern struct gpu_solver { GPU_SOLVER_FUNCTIONS(GPU_POINTER_TO) } gpu_solver;

typedef struct {
  cusolverDnHandle_t handle;
  syevjInfo_t eigh_settings; /* of the Jacobi methods, left as they come: full precision, and sorted values */
  gesvdjInfo_t svd_settings;
} gpu_solver_handles;

/* What one plan calls cuSOLVER with. It starts with the first two fields alone. */
typedef struct {
  const ty_queue *queue;
  ty_dtype dtype;
  gpu_solver_handles own;
  int *unread_info; /* on the GPU, for calls that can only report bad arguments */
  int room;         /* that the next call needs, in elements */
  void *work;
  int64_t work_bytes;
} gpu_solver_session;

/* Loads the library and finds this thread's handles, unless the session has them. */
ty_status gpu_solver_begin(gpu_solver_session *session);
ty_status gpu_solver_check(const gpu_solver_session *session, cusolverStatus_t status);
/* Makes `work` hold `room` elements. Calls on one stream can share it. */
ty_status gpu_solver_reserve(gpu_solver_session *session);

/* Calls the routine for the session's dtype, and gives a ty_status. */
#define GPU_SOLVE(session, name, ...)                                                                                  \
  gpu_solver_check(session, (session)->dtype == TY_FLOAT32                                                             \
                                ? gpu_solver.cusolverDnS##name((session)->own.handle, __VA_ARGS__)                     \
                                : gpu_solver.cusolverDnD##name((session)->own.handle, __VA_ARGS__))

/* ---- factor.c ---- */

/* For a plan of one matrix. */
ty_status gpu_factor_one(gpu_solver_session *session, const ty_factor_plan *plan);

/* ---- factor_batch.c ---- */

bool gpu_factors_together(const ty_factor_plan *plan);
ty_status gpu_factor_together(gpu_solver_session *session, const ty_factor_plan *plan);
