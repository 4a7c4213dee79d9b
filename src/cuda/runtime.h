/* Calling CUDA: its errors, its current device, and the few functions that only the driver has. */
#pragma once

#include "cuda/compiler.h"
#include "cuda/kernel.h"
#include "cuda/toolkit.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

/* Linking libcuda would make this library fail to load, with a poor message, where there is no driver. */
#define GPU_DRIVER_FUNCTIONS(X)                                                                                        \
  X(cuCtxGetCurrent)                                                                                                   \
  X(cuDeviceGetAttribute)                                                                                              \
  X(cuFuncGetAttribute)                                                                                                \
  X(cuFuncSetAttribute)                                                                                                \
  X(cuLaunchKernel)                                                                                                    \
  X(cuMemAddressFree)                                                                                                  \
  X(cuMemAddressReserve)                                                                                               \
  X(cuMemCreate)                                                                                                       \
  X(cuMemGetAllocationGranularity)                                                                                     \
  X(cuMemMap)                                                                                                          \
  X(cuMemRelease)                                                                                                      \
  X(cuMemSetAccess)                                                                                                    \
  X(cuMemUnmap)                                                                                                        \
  X(cuModuleGetFunction)                                                                                               \
  X(cuModuleGetGlobal)                                                                                                 \
  X(cuModuleLoadData)                                                                                                  \
  X(cuModuleUnload)

/* Filled in by gpu_device_count, which the engine calls first. */
extern struct gpu_driver { GPU_DRIVER_FUNCTIONS(GPU_POINTER_TO) } gpu_driver;

ty_status gpu_device_count(int *count);

/* Sets the message for a failed call of the runtime or the driver, which number their errors alike. */
void gpu_set_error(int error, const char *action) __attribute__((cold));

/* `action` completes "cannot ...". */
static inline ty_status gpu_check(int error, const char *action) {
  if (error == cudaSuccess) return TY_OK;
  gpu_set_error(error, action);
  return error == cudaErrorMemoryAllocation ? TY_OUT_OF_MEMORY : TY_DEVICE_ERROR;
}

/* For calls whose failure changes nothing, as when memory is given back by a lost GPU or while the process exits. */
void gpu_ignore(int error);

/* Makes `device` CUDA's current one on this thread, and leaves it so. */
ty_status gpu_enter(int device);
/* 0 if the driver does not say. */
int gpu_attribute(int device, CUdevice_attribute attribute);

/* ---- launch.c ---- */

/* Compiles for `device`, which must be current, whatever architecture the program names. */
ty_status gpu_load(int device, gpu_program program, CUmodule *module, CUfunction *function);

/* ---- graph.c ---- */

/* Every launch of one of Tycho's own kernels ends here. Each has one parameter. */
ty_status gpu_queue_kernel(const ty_queue *queue, CUfunction function, unsigned blocks, unsigned threads,
                           void **parameters);

/* ---- The rest of ty_gpu_backend ---- */

ty_status gpu_memory_source(int device, ty_memory_source *source);
ty_status gpu_blas_handle(const ty_queue *queue, void **handle);
ty_status gpu_compile_users(int device, const char *source, const char *name, const ty_kernel **kernel);
ty_status gpu_launch_users(const ty_queue *queue, const ty_kernel *kernel, const ty_launch *launch,
                           uint64_t *arguments);
