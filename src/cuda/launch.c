/* Loaded kernels, found by key. The table only grows, so a launch reads it without a lock. */
#include "cuda/runtime.h"

#include <stdlib.h>

enum { BUCKET_BITS = 12 };

typedef struct entry {
  gpu_key key;
  CUfunction function;
  struct entry *next;
} entry;

static entry *_Atomic buckets[1 << BUCKET_BITS];

ty_status gpu_load(int device, gpu_program program, CUmodule *module, CUfunction *function) {
  program.architecture = 10 * gpu_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         gpu_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  gpu_binary binary;
  TY_TRY(gpu_compile(&program, &binary));
  CUresult result = gpu_driver.cuModuleLoadData(module, binary.bytes + gpu_cubin_offset(binary.bytes));
  if (result == CUDA_SUCCESS) {
    result = gpu_driver.cuModuleGetFunction(function, *module, binary.bytes);
    if (result != CUDA_SUCCESS) gpu_driver.cuModuleUnload(*module);
  }
  free(binary.bytes);
  return gpu_check(result, "load a kernel");
}

bool gpu_has_tensor_cores(int device) {
  return gpu_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8;
}

static entry *_Atomic *bucket_of(const gpu_key *key) {
  uint64_t words[(sizeof *key + 7) / 8] = {0}, hash = 0;
  memcpy(words, key, sizeof *key);
  for (int i = 0; i < TY_COUNT_OF(words); i++) hash = (hash ^ hash >> 32 ^ words[i]) * 0x9E3779B97F4A7C15;
  return &buckets[hash >> (64 - BUCKET_BITS)];
}

static ty_status load_own(const gpu_key *key, CUfunction *function) {
  char *source;
  CUmodule module;
  TY_TRY(gpu_kernel_source(key, &source));
  ty_status status = gpu_load(key->device, (gpu_program){source, gpu_kernel_name(key)}, &module, function);
  free(source);
  return status;
}

/* Two threads may both add a kernel. That wastes a little, where a lock would make all wait for the compiler. */
static ty_status add(const gpu_key *key, entry **added) {
  entry *made = malloc(sizeof *made);
  if (!made) return TY_NO_HOST_MEMORY();
  ty_status status = load_own(key, &made->function);
  if (status != TY_OK) {
    free(made);
    return status;
  }
  entry *_Atomic *bucket = bucket_of(key);
  made->key = *key;
  made->next = *bucket;
  while (!atomic_compare_exchange_weak(bucket, &made->next, made)) continue;
  *added = made;
  return TY_OK;
}

ty_status gpu_launch(const ty_queue *queue, gpu_key key, int64_t blocks, void *parameters) {
  if (blocks > INT32_MAX) return TY_REFUSE("the tensors are too large for one GPU kernel");
  TY_TRY(gpu_enter(queue->device));
  key.device = (uint8_t)queue->device;
  entry *found = *bucket_of(&key);
  while (found && memcmp(&found->key, &key, sizeof key) != 0) found = found->next;
  if (!found) TY_TRY(add(&key, &found));
  return gpu_queue_kernel(queue, found->function, (unsigned)blocks, (unsigned)gpu_block_size(&key), &parameters);
}
