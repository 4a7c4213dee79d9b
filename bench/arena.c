/* What an allocation costs, and how much of a GPU is left after long random use. */
#include "../spec/c/random.h"
#include "tycho.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_CUDART
#include <cuda_runtime_api.h>
#endif

enum { PAIRS = 200000, REPEATS = 9, MANY = 1000, RANDOM_STEPS = 1000000, MOST_LIVE = 1 << 16 };
#define GIB 0x1p30

static void need(ty_status status) {
  if (status == TY_OK) return;
  fprintf(stderr, "%s\n", ty_error_message());
  exit(EXIT_FAILURE);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* ---- Pairs ---- */

typedef struct {
  ty_arena *arena;
  int64_t bytes;
  int held; /* how many are made before they are freed */
  ty_tensor *original;
  void *stream;
} workload;

static void allocate_and_free(const workload *load) {
  ty_tensor *tensors[MANY];
  for (int i = 0; i < load->held; i++) need(ty_arena_alloc(load->arena, load->bytes, &tensors[i]));
  for (int i = 0; i < load->held; i++) ty_free(&tensors[i]);
}

static void share_and_free(const workload *load) {
  ty_tensor *tensors[MANY];
  for (int i = 0; i < load->held; i++) need(ty_share(load->original, &tensors[i]));
  for (int i = 0; i < load->held; i++) ty_free(&tensors[i]);
}

static int by_value(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* Prints and returns the median, in nanoseconds. */
static double time_pairs(const char *name, void (*run)(const workload *load), workload load) {
  double times[REPEATS];
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    double start = seconds();
    for (int done = 0; done < PAIRS; done += load.held) run(&load);
    times[repeat] = (seconds() - start) / PAIRS * 1e9;
  }
  qsort(times, REPEATS, sizeof *times, by_value);
  printf("%-32s %8lld bytes, %4d at a time %8.1f ns\n", name, (long long)load.bytes, load.held, times[REPEATS / 2]);
  return times[REPEATS / 2];
}

static void time_cpu(void) {
  ty_tensor *original;
  need(ty_arena_alloc(NULL, 64, &original));
  for (int held = 1; held <= MANY; held *= MANY) {
    time_pairs("cpu: allocate and free", allocate_and_free, (workload){NULL, 64, held});
    time_pairs("cpu: allocate and free", allocate_and_free, (workload){NULL, 65536, held});
    time_pairs("cpu: share and free", share_and_free, (workload){NULL, 64, held, original});
  }
  ty_free(&original);
}

#ifdef WITH_CUDART
static void allocate_and_free_with_cuda(const workload *load) {
  void *block;
  if (cudaMallocAsync(&block, (size_t)load->bytes, load->stream) || cudaFreeAsync(block, load->stream)) abort();
}

/* CUDA's pool is told to keep its memory, as an arena does. */
static void compare_with_cuda(int64_t bytes, double own_time) {
  cudaMemPool_t pool;
  ty_stream *stream;
  if (cudaDeviceGetDefaultMemPool(&pool, 0) != cudaSuccess) return;
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX});
  need(ty_cuda_current_stream(0, &stream));
  double time = time_pairs("cudaMallocAsync, cudaFreeAsync", allocate_and_free_with_cuda,
                           (workload){NULL, bytes, 1, .stream = ty_stream_native(stream)});
  printf("  Tycho is %.1f times as fast\n", time / own_time);
  need(ty_stream_synchronize(stream));
  cudaMemPoolTrimTo(pool, 0);
}
#else
static void compare_with_cuda(int64_t bytes, double own_time) { (void)bytes, (void)own_time; }
#endif

static void time_gpu(ty_arena *arena) {
  for (int64_t bytes = 256; bytes <= 4 << 20; bytes *= 128)
    compare_with_cuda(bytes, time_pairs("gpu: allocate and free", allocate_and_free, (workload){arena, bytes, 1}));
}

/* ---- Fragmentation ---- */

static ty_tensor *live[MOST_LIVE];
static uint32_t live_count;

static void free_one(uint32_t index) {
  ty_free(&live[index]);
  live[index] = live[--live_count];
}

/* Frees only to make room, so the card stays as full as is allowed. */
static void churn(ty_arena *arena, size_t most_bytes) {
  uint64_t random = 1;
  for (int step = 0; step < RANDOM_STEPS; step++) {
    int64_t bytes = random_size(&random, 256, 256 << 20);
    while (live_count == MOST_LIVE || (live_count > 0 && ty_memory_in_use(TY_CUDA) + (size_t)bytes > most_bytes))
      free_one(random_below(&random, live_count));
    need(ty_arena_alloc(arena, bytes, &live[live_count++]));
  }
}

static bool survives_random_use(ty_arena *arena) {
  size_t free_bytes, total;
  need(ty_cuda_mem_info(0, &free_bytes, &total));
  double start = seconds();
  churn(arena, total / 2);
  ty_arena_stats stats = ty_arena_get_stats(arena);
  printf("%d random allocations: %.2f s; %.2f of %.2f GiB live in %u blocks, %.2f GiB reserved\n", RANDOM_STEPS,
         seconds() - start, (double)stats.in_use / GIB, (double)total / GIB, live_count, (double)stats.reserved / GIB);

  start = seconds();
  int64_t bytes = (int64_t)((total - stats.in_use) / 10 * 9);
  ty_tensor *large;
  need(ty_arena_alloc(arena, bytes, &large));
  printf("one block of 90%% of the rest, %.2f GiB: %.2f s\n", (double)bytes / GIB, seconds() - start);

  start = seconds();
  ty_free(&large);
  while (live_count > 0) free_one(0);
  ty_arena_trim(arena);
  size_t reserved = ty_arena_get_stats(arena).reserved;
  printf("freeing all and trimming: %.2f s; %zu bytes reserved\n", seconds() - start, reserved);
  return reserved == 0;
}

int main(void) {
  ty_gpu_properties gpu;
  ty_arena *arena;
  setvbuf(stdout, NULL, _IOLBF, 0);
  time_cpu();
  if (ty_cuda_properties(0, &gpu) != TY_OK) {
    puts(ty_error_message());
    return EXIT_SUCCESS;
  }
  puts(gpu.name);
  need(ty_arena_default((ty_device){TY_CUDA, 0}, false, &arena));
  time_gpu(arena);
  return survives_random_use(arena) ? EXIT_SUCCESS : EXIT_FAILURE;
}
