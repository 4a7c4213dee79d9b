/* cuBLAS and its handles. */
#pragma once

#include "cuda/runtime.h"

#include <cublasLt.h>
#include <cublas_v2.h>

/* libcublas brings libcublasLt with it. */
#define GPU_BLAS_FUNCTIONS(X)                                                                                          \
  X(cublasCreate)                                                                                                      \
  X(cublasDestroy)                                                                                                     \
  X(cublasGetStatusString)                                                                                             \
  X(cublasSetMathMode)                                                                                                 \
  X(cublasSetPointerMode)                                                                                              \
  X(cublasSetStream)                                                                                                   \
  X(cublasSetWorkspace)                                                                                                \
  X(cublasDotEx_64)                                                                                                    \
  X(cublasSgemv_64)                                                                                                    \
  X(cublasDgemv_64)                                                                                                    \
  X(cublasStrsm_64)                                                                                                    \
  X(cublasDtrsm_64)                                                                                                    \
  X(cublasStrsmBatched)                                                                                                \
  X(cublasDtrsmBatched)                                                                                                \
  X(cublasSgetrfBatched)                                                                                               \
  X(cublasDgetrfBatched)                                                                                               \
  X(cublasSgetrsBatched)                                                                                               \
  X(cublasDgetrsBatched)                                                                                               \
  X(cublasGemmEx_64)                                                                                                   \
  X(cublasGemmStridedBatchedEx_64)                                                                                     \
  X(cublasLtMatmul)                                                                                                    \
  X(cublasLtMatmulAlgoGetHeuristic)                                                                                    \
  X(cublasLtMatmulDescCreate)                                                                                          \
  X(cublasLtMatmulDescDestroy)                                                                                         \
  X(cublasLtMatmulDescSetAttribute)                                                                                    \
  X(cublasLtMatmulPreferenceCreate)                                                                                    \
  X(cublasLtMatmulPreferenceDestroy)                                                                                   \
  X(cublasLtMatmulPreferenceSetAttribute)                                                                              \
  X(cublasLtMatrixLayoutCreate)                                                                                        \
  X(cublasLtMatrixLayoutDestroy)

/* Filled in once there is a handle. */
extern struct gpu_blas { GPU_BLAS_FUNCTIONS(GPU_POINTER_TO) } gpu_blas;

/* What one operation calls cuBLAS with. The handle is in host pointer mode, and must be left so. */
typedef struct {
  int device;
  cublasHandle_t handle;
  cudaStream_t stream;
  void *workspace;
  size_t workspace_bytes;
} gpu_blas_session;

/* The workspace is scratch, of about `useful_bytes` within fixed bounds. */
ty_status gpu_blas_begin(const ty_queue *queue, int64_t useful_bytes, gpu_blas_session *session);
ty_status gpu_blas_check(cudaStream_t stream, cublasStatus_t status);

/* Calls the routine for float32 or float64, and gives a ty_status. */
#define GPU_BLAS(session, dtype, name, ...)                                                                            \
  gpu_blas_check((session)->stream, (dtype) == TY_FLOAT32 ? gpu_blas.cublasS##name((session)->handle, __VA_ARGS__)     \
                                                          : gpu_blas.cublasD##name((session)->handle, __VA_ARGS__))

/* The bytes of a factor for such a routine. */
static inline uint64_t gpu_blas_number(ty_dtype dtype, double value) {
  uint64_t bytes;
  memcpy(&bytes, &value, sizeof bytes);
  return dtype == TY_FLOAT64 ? bytes : bits_of_float((float)value);
}
