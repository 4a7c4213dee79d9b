/* Loaded kernels, found by key. The table only grows, so a launch reads it without a lock. */
#include "cuda/runtime.h"

#include <stdlib.h>

enum { BUCKET_BITS = 12 };

typedef struct entry {
  gpu_key key;
  bool has_chains;
  int device;
  CUfunction function;
  struct entry *next;
  gpu_chains chains[];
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

static uint64_t hash_more(uint64_t hash, uint64_t word) { return (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15; }

static entry *_Atomic *bucket_of(const gpu_key *key, const gpu_chains *chains) {
  uint64_t words[(sizeof *key + 7) / 8] = {0}, hash = 0;
  memcpy(words, key, sizeof *key);
  for (int i = 0; i < TY_COUNT_OF(words); i++) hash = hash_more(hash, words[i]);
  for (int role = 0; chains && role < GPU_CHAIN_ROLES; role++) {
    const gpu_chain_key *chain = &chains->in_role[role];
    for (int i = 0; i < chain->link_count; i++)
      hash = hash_more(hash, chain->links[i].op << 8 | chain->links[i].inputs[0]);
  }
  return &buckets[hash >> (64 - BUCKET_BITS)];
}

static bool matches(const entry *known, int device, const gpu_key *key, const gpu_chains *chains) {
  return memcmp(&known->key, key, sizeof *key) == 0 && known->device == device &&
         known->has_chains == (chains != NULL) && (!chains || memcmp(known->chains, chains, sizeof *chains) == 0);
}

static ty_status load_own(int device, const gpu_key *key, const gpu_chains *chains, CUfunction *function) {
  char *source;
  CUmodule module;
  TY_TRY(gpu_kernel_source(key, chains, &source));
  ty_status status = gpu_load(device, (gpu_program){source, gpu_kernel_name(key)}, &module, function);
  free(source);
  return status;
}

/* Two threads may both add a kernel. That wastes a little, where a lock would make all wait for the compiler. */
static ty_status add(int device, const gpu_key *key, const gpu_chains *chains, entry **added) {
  CUfunction function;
  TY_TRY(load_own(device, key, chains, &function));
  entry *made = malloc(sizeof *made + (chains ? sizeof *chains : 0));
  if (!made) return TY_NO_HOST_MEMORY();
  entry *_Atomic *bucket = bucket_of(key, chains);
  *made = (entry){*key, chains != NULL, device, function, *bucket};
  if (chains) made->chains[0] = *chains;
  while (!atomic_compare_exchange_weak(bucket, &made->next, made)) continue;
  *added = made;
  return TY_OK;
}

ty_status gpu_launch_chains(const ty_queue *queue, const gpu_key *key, const gpu_chains *chains, int64_t blocks,
                            void *parameters) {
  if (blocks > INT32_MAX) return TY_REFUSE("the tensors are too large for one GPU kernel");
  TY_TRY(gpu_enter(queue->device));
  entry *found = *bucket_of(key, chains);
  while (found && !matches(found, queue->device, key, chains)) found = found->next;
  if (!found) TY_TRY(add(queue->device, key, chains, &found));
  return gpu_queue_kernel(queue, found->function, (unsigned)blocks, (unsigned)gpu_block_size(key), &parameters);
}
