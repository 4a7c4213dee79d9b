/* Calling CUDA: its errors, its current device, and the few functions that only the driver has. */
#pragma once

#include "cuda/compiler.h"
#include "cuda/kernel.h"
#include "cuda/toolkit.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

/* Linking libcuda would make this library fail to load, with a poor message, where there is no driver. */
#define GPU_DRIVER_FUNCTIONS(X)                                                                                        \
  X(cuCtxGetCurrent)                                                                                                   \
  X(cuDeviceGetAttribute)                                                                                              \
  X(cuFuncGetAttribute)                                                                                                \
  X(cuFuncSetAttribute)                                                                                                \
  X(cuGraphDestroy)                                                                                                    \
  X(cuGraphExecDestroy)                                                                                                \
  X(cuGraphGetNodes)                                                                                                   \
  X(cuGraphInstantiateWithFlags)                                                                                       \
  X(cuGraphLaunch)                                                                                                     \
  X(cuGraphNodeGetType)                                                                                                \
  X(cuLaunchKernelEx)                                                                                                  \
  X(cuStreamBeginCapture)                                                                                              \
  X(cuStreamEndCapture)                                                                                                \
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
  X(cuModuleUnload)                                                                                                    \
  X(cuTensorMapEncodeTiled)

/* Later toolkits declare these with other parameters, and the driver is asked for those of CUDA 12.0. */
#define GPU_REVISED_FUNCTIONS(X)                                                                                       \
  X(cuGraphExecKernelNodeSetParams, v12000)                                                                            \
  X(cuStreamGetCaptureInfo, v11030)                                                                                    \
  X(cuStreamUpdateCaptureDependencies, v11030)
#define GPU_POINTER_TO_REVISED(name, version) PFN_##name##_##version name;

/* Filled in by gpu_device_count, which the engine calls first. */
extern struct gpu_driver {
  GPU_DRIVER_FUNCTIONS(GPU_POINTER_TO) GPU_REVISED_FUNCTIONS(GPU_POINTER_TO_REVISED)
} gpu_driver;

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

typedef struct {
  CUfunction function;
  unsigned blocks, threads, shared_bytes;
  void **parameters;
} gpu_kernel_call;

/* Every launch of one of Tycho's own kernels ends here. Each has one parameter. */
ty_status gpu_queue_kernel(const ty_queue *queue, const gpu_kernel_call *call);

bool gpu_is_capturing(void);
/* Calls `release` when the graph that is being captured is freed. */
ty_status gpu_keep_for_graph(void *object, void (*release)(void *object));

/* ---- The rest of ty_gpu_backend ---- */

void gpu_load_kernels(int device, const ty_graph_steps *steps);
ty_status gpu_graph_new(int device, const ty_graph_steps *steps, void **graph);
ty_status gpu_graph_renew(void *graph, const ty_graph_steps *steps, int step);
ty_status gpu_graph_launch(const ty_queue *queue, void *graph);
void gpu_graph_free(void *graph);
ty_status gpu_memory_source(int device, ty_memory_source *source);
ty_status gpu_blas_handle(const ty_queue *queue, void **handle);
ty_status gpu_compile_users(int device, const char *source, const char *name, const ty_kernel **kernel);
ty_status gpu_launch_users(const ty_queue *queue, const ty_kernel *kernel, const ty_launch *launch,
                           uint64_t *arguments);
