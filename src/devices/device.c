#include "devices/device.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Names ---- */

static char gpu_names[TY_MAX_GPUS][24];

static void write_gpu_names(void) {
  for (int i = 0; i < TY_MAX_GPUS; i++) snprintf(gpu_names[i], sizeof gpu_names[i], "cuda:%d", i);
}

const char *ty_device_name(ty_device device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (device.kind == TY_CPU) return "cpu";
  if (device.index < 0 || device.index >= TY_MAX_GPUS) return "cuda";
  pthread_once(&once, write_gpu_names);
  return gpu_names[device.index];
}

ty_status ty_device_parse(const char *name, ty_device *device) {
  if (strcmp(name, "cpu") == 0) {
    *device = TY_CPU_DEVICE;
    return TY_OK;
  }
  for (int index = TY_CURRENT_GPU; index < TY_MAX_GPUS; index++) {
    *device = ty_gpu_device(index);
    if (strcmp(name, ty_device_name(*device)) == 0) return TY_OK;
  }
  return TY_REFUSE("unknown device '%.80s': expected cpu, cuda, or cuda:0 to cuda:%d", name, TY_MAX_GPUS - 1);
}

/* ---- Loading the backend ---- */

const ty_gpu_backend *ty_gpu;
static atomic_int gpu_count; /* of those in reach */
static char no_gpu_reason[512];
static bool forked;
static char backend_path[PATH_MAX + 32];

/* The backend lies beside this library. That is worked out at once, as the path may be relative to a working folder
 * that the program then leaves. */
__attribute__((constructor)) static void locate_backend(void) {
  Dl_info self;
  char folder[PATH_MAX];
  if (!dladdr(&gpu_count, &self) || !realpath(self.dli_fname, folder)) return;
  *strrchr(folder, '/') = '\0';
  snprintf(backend_path, sizeof backend_path, "%s/libtycho_cuda.so", folder);
}

static void note_fork(void) {
  forked = true;
  gpu_count = 0;
}

static ty_status open_backend(void) {
  if (access(backend_path, F_OK) != 0)
    return TY_FAIL(TY_DEVICE_ERROR, "this Tycho was built without a CUDA toolkit; install one, then Tycho again");
  void *library = dlopen(backend_path, RTLD_NOW | RTLD_LOCAL);
  const ty_gpu_backend *backend = library ? dlsym(library, "ty_cuda_backend") : NULL;
  if (!backend) return TY_FAIL(TY_DEVICE_ERROR, "cannot load the CUDA backend: %s", dlerror());
  if (strcmp(backend->version, TY_VERSION) != 0)
    return TY_FAIL(TY_DEVICE_ERROR, "the CUDA backend is version %s, but the engine is %s", backend->version,
                   TY_VERSION);
  int count;
  TY_TRY(backend->device_count(&count));
  pthread_atfork(NULL, NULL, note_fork);
  ty_gpu = backend;
  gpu_count = (int)ty_min(count, TY_MAX_GPUS);
  return TY_OK;
}

static void load_backend(void) {
  if (open_backend() != TY_OK) snprintf(no_gpu_reason, sizeof no_gpu_reason, "%s", ty_error_message());
}

bool ty_gpu_is_out_of_reach(void) { return forked; }

__attribute__((cold)) static ty_status load_or_explain(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_backend);
  if (!ty_gpu) return TY_FAIL(TY_DEVICE_ERROR, "no GPU is available: %s", no_gpu_reason);
  if (forked) return TY_FAIL(TY_DEVICE_ERROR, "no GPU is available: CUDA was in use before this process was forked");
  return TY_OK;
}

ty_status ty_check_gpu_in_reach(void) { return gpu_count > 0 ? TY_OK : load_or_explain(); }

ty_status ty_cuda_device_count(int *count) {
  ty_status status = ty_check_gpu_in_reach();
  *count = gpu_count;
  return status;
}

__attribute__((noinline)) static ty_status resolve_any_gpu(int *index) {
  int count;
  TY_TRY(ty_cuda_device_count(&count));
  if (*index == TY_CURRENT_GPU) *index = ty_cuda_selected().device;
  if (*index < 0 || *index >= count)
    return TY_FAIL(TY_DEVICE_ERROR, "there is no device cuda:%d: this machine has %d GPU%s, numbered from 0", *index,
                   count, count == 1 ? "" : "s");
  return TY_OK;
}

ty_status ty_resolve_gpu(int *index) { return *index >= 0 && *index < gpu_count ? TY_OK : resolve_any_gpu(index); }

ty_status ty_resolve_device(ty_device *device) {
  if (device->kind == TY_CUDA) return ty_resolve_gpu(&device->index);
  *device = TY_CPU_DEVICE;
  return TY_OK;
}

ty_status ty_resolve_location(ty_location *location) {
  if (location->pinned && location->device.kind != TY_CPU) return TY_REFUSE("only CPU memory can be pinned");
  if (location->pinned) TY_TRY(ty_check_gpu_in_reach());
  return ty_resolve_device(&location->device);
}

/* ---- Questions and settings ---- */

ty_status ty_cuda_properties(int device, ty_gpu_properties *properties) {
  TY_TRY(ty_resolve_gpu(&device));
  return ty_gpu->properties(device, properties);
}

ty_status ty_cuda_mem_info(int device, size_t *free_bytes, size_t *total_bytes) {
  ty_gpu_properties properties;
  ty_memory_source source;
  TY_TRY(ty_resolve_gpu(&device));
  TY_TRY(ty_gpu->properties(device, &properties));
  TY_TRY(ty_gpu->memory_source(device, &source));
  *free_bytes = source.available(device);
  *total_bytes = properties.total_memory;
  return TY_OK;
}

static atomic_bool tf32_allowed;

bool ty_cuda_allow_tf32(bool allow) { return atomic_exchange(&tf32_allowed, allow); }

bool ty_tf32_allowed(void) { return atomic_load(&tf32_allowed); }
