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
  cublasHandle_t handle;
  cudaStream_t stream;
  void *workspace;
  size_t workspace_bytes;
} gpu_blas_session;

/* The workspace is scratch, of about `useful_bytes` within fixed bounds. */
ty_status gpu_blas_begin(const ty_queue *queue, int64_t useful_bytes, gpu_blas_session *session);
ty_status gpu_blas_check(cudaStream_t stream, cublasStatus_t status);
