#include "cuda/runtime.h"

struct gpu_driver gpu_driver;

/* ---- Errors ---- */

/* After one of these, CUDA refuses all work for good. */
static bool is_fatal(int error) {
  switch (error) {
  case cudaErrorECCUncorrectable:
  case cudaErrorIllegalAddress:
  case cudaErrorLaunchTimeout:
  case cudaErrorAssert:
  case cudaErrorHardwareStackError:
  case cudaErrorIllegalInstruction:
  case cudaErrorMisalignedAddress:
  case cudaErrorInvalidAddressSpace:
  case cudaErrorInvalidPc:
  case cudaErrorLaunchFailure: return true;
  default: return false;
  }
}

static atomic_int fatal_error;

/* The runtime keeps a thread's last error, which a C host or cuBLAS would take for its own. */
void gpu_ignore(int error) {
  if (is_fatal(error)) fatal_error = error;
  if (error != cudaSuccess) cudaGetLastError();
}

void gpu_set_error(int error, const char *action) {
  gpu_ignore(error);
  if (fatal_error)
    ty_set_error("the GPU is lost until the process restarts, as a kernel faulted: %s",
                 cudaGetErrorString((cudaError_t)fatal_error));
  else
    ty_set_error("cannot %s: %s (CUDA error %d)", action, cudaGetErrorString((cudaError_t)error), error);
}

/* ---- Starting ---- */

/* The driver picks the variant of a function by version, so these names have no _v2. */
#define PLAIN_NAME_OF(name) #name,
#define PLAIN_NAME_OF_REVISED(name, version) #name,

static ty_status find_driver_functions(void) {
  static const char *const names[] = {GPU_DRIVER_FUNCTIONS(PLAIN_NAME_OF) GPU_REVISED_FUNCTIONS(PLAIN_NAME_OF_REVISED)};
  for (int i = 0; i < TY_COUNT_OF(names); i++) {
    void *function = NULL;
#if CUDART_VERSION >= 12050
    cudaError_t error = cudaGetDriverEntryPointByVersion(names[i], &function, 12000, cudaEnableDefault, NULL);
#else
    cudaError_t error = cudaGetDriverEntryPoint(names[i], &function, cudaEnableDefault, NULL);
#endif
    TY_TRY(gpu_check(error, "reach the NVIDIA driver"));
    if (!function) return TY_FAIL(TY_DEVICE_ERROR, "the NVIDIA driver lacks %s", names[i]);
    memcpy((void **)&gpu_driver + i, &function, sizeof function);
  }
  return TY_OK;
}

static ty_status explain_unfit_driver(void) {
  int version = 0;
  gpu_ignore(cudaDriverGetVersion(&version));
  if (version == 0) return TY_FAIL(TY_DEVICE_ERROR, "no NVIDIA driver is installed");
  return TY_FAIL(TY_DEVICE_ERROR, "the NVIDIA driver is for CUDA %d.%d, but Tycho was built with CUDA %d",
                 version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
}

ty_status gpu_device_count(int *count) {
  *count = 0;
  cudaError_t error = cudaGetDeviceCount(count);
  if (error == cudaErrorInsufficientDriver) return explain_unfit_driver();
  if (error == cudaErrorStubLibrary) return TY_FAIL(TY_DEVICE_ERROR, "only a stub of the NVIDIA driver is installed");
  if (error == cudaErrorNoDevice || (error == cudaSuccess && *count == 0))
    return TY_FAIL(TY_DEVICE_ERROR, "the NVIDIA driver sees no GPU");
  TY_TRY(gpu_check(error, "start CUDA"));
  return find_driver_functions();
}

/* ---- Devices ---- */

/* A C host may change the device too, so the driver is asked each time; that is far cheaper than setting it. */
ty_status gpu_enter(int device) {
  static _Atomic(CUcontext) contexts[TY_MAX_GPUS];
  CUcontext current = NULL;
  gpu_driver.cuCtxGetCurrent(&current);
  if (current && current == contexts[device]) return TY_OK;
  TY_TRY(gpu_check(cudaSetDevice(device), "use the GPU"));
  gpu_driver.cuCtxGetCurrent(&current);
  contexts[device] = current;
  return TY_OK;
}

int gpu_attribute(int device, CUdevice_attribute attribute) {
  int value = 0;
  gpu_driver.cuDeviceGetAttribute(&value, attribute, device);
  return value;
}
