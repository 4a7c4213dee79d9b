#include "cuda/toolkit.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static char folder[PATH_MAX];

static void find_folder(void) {
  Dl_info runtime;
  const char *slash = dladdr((void *)cudaGetDeviceCount, &runtime) ? strrchr(runtime.dli_fname, '/') : NULL;
  if (slash) snprintf(folder, sizeof folder, "%.*s", (int)(slash - runtime.dli_fname), runtime.dli_fname);
}

const char *gpu_toolkit_folder(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_folder);
  return folder;
}

static ty_status load(gpu_library *library) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/lib%s.so.%d", gpu_toolkit_folder(), library->stem, library->major);
  const char *name = strrchr(path, '/') + 1;
  void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!handle) handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (!handle) return TY_FAIL(TY_DEVICE_ERROR, "cannot load %s of the CUDA toolkit: %s", name, dlerror());
  for (int i = 0; library->symbols[i]; i++) {
    void *function = dlsym(handle, library->symbols[i]);
    if (!function) return TY_FAIL(TY_DEVICE_ERROR, "%s lacks %s", name, library->symbols[i]);
    memcpy((void **)library->pointers + i, &function, sizeof function);
  }
  library->loaded = true;
  return TY_OK;
}

ty_status gpu_load_library(gpu_library *library) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (library->loaded) return TY_OK;
  pthread_mutex_lock(&lock);
  ty_status status = library->loaded ? TY_OK : load(library);
  pthread_mutex_unlock(&lock);
  return status;
}
