/* The toolkit's large libraries, each loaded when it is first needed. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

#define GPU_QUOTE_EXPANDED(text) #text
#define GPU_QUOTE(text) GPU_QUOTE_EXPANDED(text)

/* For a list of functions X(name): a struct of pointers to them, and their symbols in the same order. */
#define GPU_POINTER_TO(name) __typeof__(name) *name;
#define GPU_SYMBOL_OF(name) GPU_QUOTE(name),

typedef struct {
  const char *stem; /* "cublas" for libcublas.so.N */
  int major;
  const char *const *symbols; /* up to a NULL */
  void *pointers;
  atomic_bool loaded;
} gpu_library;

/* Fills in the library's pointers, unless that is done. */
ty_status gpu_load_library(gpu_library *library);
/* Where the CUDA runtime was loaded from. The other libraries lie beside it. */
const char *gpu_toolkit_folder(void);
