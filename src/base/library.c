#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

static ty_status load(const ty_library *library) {
  void *handle = NULL;
  for (int i = 0; i < TY_COUNT_OF(library->files) && library->files[i] && !handle; i++)
    handle = dlopen(library->files[i], RTLD_NOW | RTLD_LOCAL);
  for (const ty_symbol *symbol = library->symbols; symbol->name; symbol++) {
    void *address = handle ? dlsym(handle, symbol->name) : NULL;
    if (!address)
      return TY_FAIL(TY_DEVICE_ERROR, "cannot load %s (Debian's package %s): %s", library->name, library->package,
                     dlerror());
    memcpy(symbol->function, &address, sizeof address);
  }
  return library->prepare ? library->prepare() : TY_OK;
}

ty_status ty_load_library(ty_library *library) {
  ty_acquire(&library->lock);
  ty_status status = library->is_loaded ? TY_OK : load(library);
  library->is_loaded = status == TY_OK;
  ty_release(&library->lock);
  return status;
}
