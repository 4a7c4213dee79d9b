/* cuFFT, whose plans take milliseconds to make. All threads and streams share those that were used last. A plan's work
 * area is scratch, so only its tables last, and kernels only read those. */
#include "cuda/fft/cufft.h"
#include "cuda/runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_PLANS = 256 };

/* ---- The library, whose header the build does not need ---- */

enum { SUCCESS = 0, ALLOC_FAILED = 2, FORWARD = -1, INVERSE = 1 };
enum { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, IN_DOUBLE = 0x40 };

/* clang-format off */
#define FUNCTIONS(X) \
  X(cufftCreate, (int *handle)) \
  X(cufftDestroy, (int handle)) \
  X(cufftSetAutoAllocation, (int handle, int allocates)) \
  X(cufftMakePlanMany64, (int handle, int rank, int64_t *lengths, int64_t *input_sizes, int64_t input_stride, \
                          int64_t input_distance, int64_t *output_sizes, int64_t output_stride, \
                          int64_t output_distance, int type, int64_t batch, size_t *work_bytes)) \
  X(cufftSetStream, (int handle, cudaStream_t stream)) \
  X(cufftSetWorkArea, (int handle, void *work)) \
  X(cufftXtExec, (int handle, void *input, void *output, int direction))
/* clang-format on */

#define POINTER(name, parameters) int(*name) parameters;
#define SYMBOL(name, parameters) #name,
static struct { FUNCTIONS(POINTER) } cufft;
/* Its major version is one behind the toolkit's. */
static gpu_library library = {"cufft", CUDART_VERSION / 1000 - 1, (const char *[]){FUNCTIONS(SYMBOL) NULL}, &cufft};

static ty_status check(const ty_queue *queue, int status) {
  if (status == SUCCESS) return TY_OK;
  cudaError_t state = cudaStreamQuery(queue->native); /* the GPU may be lost */
  if (state != cudaErrorNotReady) TY_TRY(gpu_check(state, "use cuFFT"));
  if (status == ALLOC_FAILED) return TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on the GPU, in cuFFT");
  return TY_FAIL(TY_DEVICE_ERROR, "cuFFT failed with cufftResult %d", status);
}

/* ---- Plans ---- */

/* It is compared as bytes. */
typedef struct {
  int64_t device, type, rank, lengths[TY_FFT_MOST_AXES], bins, outer, inner;
} problem;

typedef struct {
  problem problem;
  int handle;
  size_t work_bytes;
  int users; /* the cache, and each graph whose kernels read its tables */
} cufft_plan;

/* The lock is held while a plan is in use too, as its stream and its work area are set for each call. */
static struct {
  pthread_mutex_t lock;
  int count;
  cufft_plan *plans[MOST_PLANS]; /* the latest first */
} cache = {PTHREAD_MUTEX_INITIALIZER};

static problem problem_of(int device, const ty_fft_plan *plan) {
  static const int types[] = {[TY_COMPLEX_TO_COMPLEX] = C2C, [TY_REAL_TO_COMPLEX] = R2C, [TY_COMPLEX_TO_REAL] = C2R};
  problem p = {device,      types[plan->domains] | (plan->dtype == TY_FLOAT64 ? IN_DOUBLE : 0),
               plan->axes,  .bins = plan->bins,
               plan->outer, plan->inner};
  memcpy(p.lengths, plan->lengths, (size_t)plan->axes * sizeof *p.lengths);
  return p;
}

/* The batch is either `outer` or `inner`. */
static int set_up(cufft_plan *made) {
  problem p = made->problem;
  int64_t type = p.type & ~IN_DOUBLE, sizes[2][TY_FFT_MOST_AXES], distances[2] = {1, 1};
  for (int side = 0; side < 2; side++) {
    memcpy(sizes[side], p.lengths, sizeof p.lengths);
    if (type == (side ? R2C : C2R)) sizes[side][p.rank - 1] = p.bins;
    for (int axis = 0; axis < p.rank && p.inner == 1; axis++) distances[side] *= sizes[side][axis];
  }
  bool is_packed = p.inner == 1 && (type == C2C || p.bins == p.lengths[p.rank - 1] / 2 + 1);
  int status = cufft.cufftSetAutoAllocation(made->handle, false);
  if (status != SUCCESS) return status;
  return cufft.cufftMakePlanMany64(made->handle, (int)p.rank, p.lengths, is_packed ? NULL : sizes[0], p.inner,
                                   distances[0], is_packed ? NULL : sizes[1], p.inner, distances[1], (int)p.type,
                                   p.outer * p.inner, &made->work_bytes);
}

/* cuFFT waits for the kernels that still read the tables. */
static void drop(cufft_plan *plan) {
  if (--plan->users > 0) return;
  int current = 0;
  gpu_ignore(cudaGetDevice(&current));
  if (gpu_enter((int)plan->problem.device) == TY_OK) cufft.cufftDestroy(plan->handle);
  (void)gpu_enter(current);
  free(plan);
}

static void drop_for_graph(void *plan) {
  pthread_mutex_lock(&cache.lock);
  drop(plan);
  pthread_mutex_unlock(&cache.lock);
}

/* Adds it at the end of the cache. */
static ty_status make_plan(const ty_queue *queue, const problem *wanted) {
  if (gpu_is_capturing()) return TY_REFUSE("cuFFT cannot plan while a graph is captured");
  if (cache.count == MOST_PLANS) drop(cache.plans[--cache.count]);
  int handle;
  TY_TRY(check(queue, cufft.cufftCreate(&handle)));
  cufft_plan *made = malloc(sizeof *made);
  if (!made) return cufft.cufftDestroy(handle), TY_NO_HOST_MEMORY();
  *made = (cufft_plan){*wanted, handle, .users = 1};
  ty_status status = check(queue, set_up(made));
  if (status != TY_OK) return drop(made), status;
  cache.plans[cache.count++] = made;
  return TY_OK;
}

static ty_status find_plan(const ty_queue *queue, problem wanted, cufft_plan **found) {
  int at = 0;
  while (at < cache.count && memcmp(&cache.plans[at]->problem, &wanted, sizeof wanted) != 0) at++;
  if (at == cache.count) {
    TY_TRY(make_plan(queue, &wanted));
    at = cache.count - 1;
  }
  *found = cache.plans[at];
  memmove(cache.plans + 1, cache.plans, (size_t)at * sizeof *cache.plans);
  cache.plans[0] = *found;
  return TY_OK;
}

/* ---- Transforming ---- */

static ty_status execute(const ty_queue *queue, const ty_fft_plan *plan, cufft_plan *found, void *work) {
  if (gpu_is_capturing()) {
    TY_TRY(gpu_keep_for_graph(found, drop_for_graph));
    found->users++;
  }
  TY_TRY(check(queue, cufft.cufftSetStream(found->handle, queue->native)));
  if (work) TY_TRY(check(queue, cufft.cufftSetWorkArea(found->handle, work)));
  return check(
      queue, cufft.cufftXtExec(found->handle, (void *)plan->input, plan->output, plan->is_inverse ? INVERSE : FORWARD));
}

ty_status gpu_transform_by_cufft(const ty_queue *queue, const ty_fft_plan *plan) {
  if (gpu_is_rehearsing()) return TY_OK;
  TY_TRY(gpu_enter(queue->device));
  TY_TRY(gpu_load_library(&library));
  cufft_plan *found;
  void *work = NULL;
  pthread_mutex_lock(&cache.lock);
  ty_status status = find_plan(queue, problem_of(queue->device, plan), &found);
  if (status == TY_OK && found->work_bytes > 0) status = ty_scratch((int64_t)found->work_bytes, &work);
  if (status == TY_OK) status = execute(queue, plan, found, work);
  pthread_mutex_unlock(&cache.lock);
  return status;
}
