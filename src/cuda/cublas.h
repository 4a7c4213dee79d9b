/* cuBLAS and its handles. */
#pragma once

#include "cuda/runtime.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#define GPU_FOR_EACH_DTYPE(X, prefix, name) X(prefix##S##name) X(prefix##D##name) X(prefix##C##name) X(prefix##Z##name)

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
  GPU_FOR_EACH_DTYPE(X, cublas, gemv_64)                                                                               \
  GPU_FOR_EACH_DTYPE(X, cublas, trsm_64)                                                                               \
  GPU_FOR_EACH_DTYPE(X, cublas, trsmBatched)                                                                           \
  GPU_FOR_EACH_DTYPE(X, cublas, getrfBatched)                                                                          \
  GPU_FOR_EACH_DTYPE(X, cublas, getrsBatched)                                                                          \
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

/* One of four calls, by the dtype. */
#define GPU_BY_DTYPE(dtype, of_float32, of_float64, of_complex64, of_complex128)                                       \
  ((dtype) == TY_FLOAT32     ? (of_float32)                                                                            \
   : (dtype) == TY_FLOAT64   ? (of_float64)                                                                            \
   : (dtype) == TY_COMPLEX64 ? (of_complex64)                                                                          \
                             : (of_complex128))

/* Calls the routine for a dtype, and gives a cublasStatus_t. */
#define GPU_CALL_BLAS(dtype, name, ...)                                                                                \
  GPU_BY_DTYPE(dtype, gpu_blas.cublasS##name(__VA_ARGS__), gpu_blas.cublasD##name(__VA_ARGS__),                        \
               gpu_blas.cublasC##name(__VA_ARGS__), gpu_blas.cublasZ##name(__VA_ARGS__))
/* The same, but it gives a ty_status. */
#define GPU_BLAS(session, dtype, name, ...)                                                                            \
  gpu_blas_check((session)->stream, GPU_CALL_BLAS(dtype, name, (session)->handle, __VA_ARGS__))

/* A factor for such a routine, which is real even if the dtype is not. */
typedef struct {
  _Alignas(cuDoubleComplex) uint64_t real;
  uint64_t rest;
} gpu_blas_factor;

static inline gpu_blas_factor gpu_blas_one(ty_dtype dtype) {
  return (gpu_blas_factor){ty_real_dtype(dtype) == TY_FLOAT64 ? 0x3ff0000000000000 : bits_of_float(1)};
}

static inline cudaDataType gpu_type_of(ty_dtype dtype) {
  static const cudaDataType types[TY_DTYPE_COUNT] = {
      [TY_FLOAT16] = CUDA_R_16F, [TY_BFLOAT16] = CUDA_R_16BF, [TY_FLOAT32] = CUDA_R_32F,
      [TY_FLOAT64] = CUDA_R_64F, [TY_COMPLEX64] = CUDA_C_32F, [TY_COMPLEX128] = CUDA_C_64F};
  return types[dtype];
}
