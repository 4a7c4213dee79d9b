/* Loaded kernels, found by key. The table only grows, so a launch reads it without a lock. */
#include "base/threads.h"
#include "cuda/runtime.h"

#include <pthread.h>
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

bool gpu_is_hopper(int device) { return gpu_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 9; }

int gpu_multiprocessors(int device) { return gpu_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT); }

int gpu_most_shared_bytes(int device) {
  return gpu_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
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
  if (status != TY_OK || key->shared_kib == 0) return status;
  return gpu_check(
      gpu_driver.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, key->shared_kib * 1024),
      "give a kernel its shared memory");
}

static entry *new_entry(int device, const gpu_key *key, const gpu_chains *chains) {
  entry *made = malloc(sizeof *made + (chains ? sizeof *chains : 0));
  if (made) *made = (entry){*key, chains != NULL, device};
  if (made && chains) made->chains[0] = *chains;
  return made;
}

static entry *find(entry *list, int device, const gpu_key *key, const gpu_chains *chains) {
  while (list && !matches(list, device, key, chains)) list = list->next;
  return list;
}

/* Two threads may both add a kernel. That wastes a little, where a lock would make all wait for the compiler. */
static ty_status load_or_free(entry *made) {
  const gpu_chains *chains = made->has_chains ? made->chains : NULL;
  ty_status status = gpu_enter(made->device);
  if (status == TY_OK) status = load_own(made->device, &made->key, chains, &made->function);
  if (status != TY_OK) {
    free(made);
    return status;
  }
  entry *_Atomic *bucket = bucket_of(&made->key, chains);
  made->next = *bucket;
  while (!atomic_compare_exchange_weak(bucket, &made->next, made)) continue;
  return TY_OK;
}

/* ---- All the kernels of a program at once ---- */

typedef struct {
  pthread_mutex_t lock;
  entry *missing;
  int count;
} rehearsal;

static _Thread_local rehearsal *rehearsing;

bool gpu_is_rehearsing(void) { return rehearsing != NULL; }

static ty_status note_missing(int device, const gpu_key *key, const gpu_chains *chains) {
  if (find(rehearsing->missing, device, key, chains)) return TY_OK;
  entry *made = new_entry(device, key, chains);
  if (!made) return TY_NO_HOST_MEMORY();
  made->next = rehearsing->missing;
  rehearsing->missing = made;
  rehearsing->count++;
  return TY_OK;
}

/* Kernels differ tenfold in how long they take, so each thread goes on until none is left. */
static void load_missing(void *context, int64_t begin, int64_t end) {
  (void)begin, (void)end;
  for (rehearsal *r = context;;) {
    pthread_mutex_lock(&r->lock);
    entry *next = r->missing;
    if (next) r->missing = next->next;
    pthread_mutex_unlock(&r->lock);
    if (!next) return;
    (void)load_or_free(next);
  }
}

void gpu_load_kernels(int device, const ty_graph_steps *steps) {
  rehearsal r = {PTHREAD_MUTEX_INITIALIZER};
  rehearsing = &r;
  for (int i = 0; i < steps->count; i++) (void)steps->queue(steps->context, i, &(ty_queue){device});
  rehearsing = NULL;
  if (r.count > 0) ty_parallel(r.count, 1, load_missing, &r);
}

/* ---- Launching ---- */

ty_status gpu_launch_chains(const ty_queue *queue, const gpu_key *key, const gpu_chains *chains, int64_t blocks,
                            void *parameters) {
  if (blocks > INT32_MAX) return TY_REFUSE("the tensors are too large for one GPU kernel");
  TY_TRY(gpu_enter(queue->device));
  entry *found = find(*bucket_of(key, chains), queue->device, key, chains);
  if (rehearsing) return found ? TY_OK : note_missing(queue->device, key, chains);
  if (!found && !(found = new_entry(queue->device, key, chains))) return TY_NO_HOST_MEMORY();
  if (!found->function) TY_TRY(load_or_free(found));
  return gpu_queue_kernel(queue, &(gpu_kernel_call){found->function, (unsigned)blocks, (unsigned)gpu_block_size(key),
                                                    key->shared_kib * 1024U, &parameters});
}
