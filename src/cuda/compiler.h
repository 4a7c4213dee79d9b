/* From CUDA C to machine code, by NVRTC or from the disk. This needs no GPU. */
#pragma once

#include "base/base.h"

#include <string.h>

typedef struct {
  const char *source;
  const char *name; /* of the kernel, as the source spells it */
  int architecture; /* 90 for compute capability 9.0 */
  bool is_users;    /* compiled with CUDA's defaults, and with the toolkit's headers in reach */
} gpu_program;

/* The kernel's symbol, padded, and then the cubin. */
typedef struct {
  char *bytes;
  size_t size;
} gpu_binary;

static inline size_t gpu_cubin_offset(const char *symbol) { return ty_round_up(strlen(symbol) + 1, 16); }

/* The caller frees the bytes. */
ty_status gpu_compile(const gpu_program *program, gpu_binary *binary);

/* ---- disk_cache.c. It never fails: what cannot be read is a miss, and what cannot be written is not kept. ---- */

typedef __uint128_t gpu_hash;

/* Start from 0. */
gpu_hash gpu_hash_more(gpu_hash hash, const void *bytes, size_t size);
bool gpu_cache_read(gpu_hash key, gpu_binary *binary);
void gpu_cache_write(gpu_hash key, const gpu_binary *binary);
