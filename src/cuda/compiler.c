#include "cuda/compiler.h"

#include "cuda/toolkit.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                                             \
  X(nvrtcGetErrorString)                                                                                               \
  X(nvrtcCreateProgram)                                                                                                \
  X(nvrtcDestroyProgram)                                                                                               \
  X(nvrtcAddNameExpression)                                                                                            \
  X(nvrtcCompileProgram)                                                                                               \
  X(nvrtcGetProgramLogSize)                                                                                            \
  X(nvrtcGetProgramLog)                                                                                                \
  X(nvrtcGetLoweredName)                                                                                               \
  X(nvrtcGetCUBINSize)                                                                                                 \
  X(nvrtcGetCUBIN)

static struct { NVRTC_FUNCTIONS(GPU_POINTER_TO) } nvrtc;
static gpu_library library = {"nvrtc", CUDA_VERSION / 1000, (const char *[]){NVRTC_FUNCTIONS(GPU_SYMBOL_OF) NULL},
                              &nvrtc};

typedef struct {
  int count;
  const char *list[8];
  char architecture[32], headers[PATH_MAX + 32];
} options;

static void choose_options(const gpu_program *program, options *chosen) {
  const char **next = chosen->list;
  /* The suffix admits Hopper's own instructions, such as wgmma. */
  snprintf(chosen->architecture, sizeof chosen->architecture, "-arch=sm_%d%s", program->architecture,
           program->architecture == 90 ? "a" : "");
  *next++ = chosen->architecture;
  *next++ = "-std=c++17";
  *next++ = "-w"; /* so that a log starts with the first error */
  if (program->is_users) {
    snprintf(chosen->headers, sizeof chosen->headers, "-I%s/../include", gpu_toolkit_folder());
    *next++ = chosen->headers;
  } else {
    *next++ = "-fmad=false"; /* each operation rounds, as on the CPU */
#if CUDA_VERSION >= 12040
    *next++ = "-minimal";
#endif
  }
  chosen->count = (int)(next - chosen->list);
}

static gpu_hash hash_text(gpu_hash hash, const char *text) { return gpu_hash_more(hash, text, strlen(text) + 1); }

/* The runtime tells the toolkit's version, so that a process whose kernels are all cached never loads NVRTC. */
static gpu_hash cache_key(const gpu_program *program, const options *chosen) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  gpu_hash hash = gpu_hash_more(0, &version, sizeof version);
  for (int i = 0; i < chosen->count; i++) hash = hash_text(hash, chosen->list[i]);
  return hash_text(hash_text(hash, program->name), program->source);
}

static ty_status check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return TY_OK;
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return TY_NO_HOST_MEMORY();
  return TY_FAIL(TY_DEVICE_ERROR, "the CUDA compiler failed: %s", nvrtc.nvrtcGetErrorString(result));
}

static ty_status fail_with_log(nvrtcProgram unit, const gpu_program *program, nvrtcResult result) {
  size_t size;
  TY_TRY(check(nvrtc.nvrtcGetProgramLogSize(unit, &size)));
  char *log = calloc(size + 1, 1);
  if (!log) return TY_NO_HOST_MEMORY();
  nvrtc.nvrtcGetProgramLog(unit, log);
  ty_set_error("cannot compile the kernel %.200s for sm_%d:\n%s", program->name, program->architecture,
               log[0] ? log : nvrtc.nvrtcGetErrorString(result));
  free(log);
  return program->is_users ? TY_BAD_ARGUMENT : TY_DEVICE_ERROR;
}

static ty_status build(nvrtcProgram unit, const gpu_program *program, const options *chosen, gpu_binary *binary) {
  TY_TRY(check(nvrtc.nvrtcAddNameExpression(unit, program->name)));
  nvrtcResult result = nvrtc.nvrtcCompileProgram(unit, chosen->count, chosen->list);
  if (result != NVRTC_SUCCESS) return fail_with_log(unit, program, result);

  const char *symbol;
  size_t cubin_size;
  TY_TRY(check(nvrtc.nvrtcGetLoweredName(unit, program->name, &symbol)));
  TY_TRY(check(nvrtc.nvrtcGetCUBINSize(unit, &cubin_size)));
  binary->size = gpu_cubin_offset(symbol) + cubin_size;
  binary->bytes = calloc(binary->size, 1);
  if (!binary->bytes) return TY_NO_HOST_MEMORY();
  memcpy(binary->bytes, symbol, strlen(symbol));
  ty_status status = check(nvrtc.nvrtcGetCUBIN(unit, binary->bytes + gpu_cubin_offset(symbol)));
  if (status != TY_OK) free(binary->bytes);
  return status;
}

ty_status gpu_compile(const gpu_program *program, gpu_binary *binary) {
  options chosen;
  choose_options(program, &chosen);
  gpu_hash key = cache_key(program, &chosen);
  /* The key would not notice a change to an included file. */
  bool cacheable = !program->is_users || !strstr(program->source, "include");
  if (cacheable && gpu_cache_read(key, binary)) return TY_OK;

  nvrtcProgram unit;
  TY_TRY(gpu_load_library(&library));
  TY_TRY(check(nvrtc.nvrtcCreateProgram(&unit, program->source, "kernel", 0, NULL, NULL)));
  ty_status status = build(unit, program, &chosen, binary);
  nvrtc.nvrtcDestroyProgram(&unit);
  if (status == TY_OK && cacheable) gpu_cache_write(key, binary);
  return status;
}
