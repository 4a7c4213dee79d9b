/* Each thread's context, and tensors that cross streams. */
#include "harness.h"
#include "random.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

enum { THREADS = 4, COUNT = 1000 };

/* ---- Contexts ---- */

typedef struct {
  void *(*get)(void);
  pthread_barrier_t all_have_one;
  void *got[THREADS];
} survey;

static void answer(int thread, void *context) {
  survey *asked = context;
  asked->got[thread] = asked->get();
  pthread_barrier_wait(&asked->all_have_one);
  CHECK(asked->got[thread] && asked->get() == asked->got[thread]);
  for (int other = 0; other < thread; other++) CHECK(asked->got[other] != asked->got[thread]);
}

static void check_each_thread_has_its_own(void *(*get)(void)) {
  survey asked = {get};
  pthread_barrier_init(&asked.all_have_one, NULL, THREADS);
  on_threads(THREADS, answer, &asked);
  pthread_barrier_destroy(&asked.all_have_one);
}

static void *native_stream(void) {
  ty_stream *stream;
  CHECK_OK(ty_cuda_current_stream(TY_CURRENT_GPU, &stream));
  return ty_stream_native(stream);
}

static void *cublas_handle(void) {
  void *handle;
  CHECK_OK(ty_cuda_cublas(&handle));
  return handle;
}

static void each_thread_has_its_own_stream(void) { check_each_thread_has_its_own(native_stream); }

static void each_thread_has_its_own_cublas_handle(void) { check_each_thread_has_its_own(cublas_handle); }

static void work_on_own_device(int thread, void *unused) {
  (void)unused;
  CHECK(ty_cuda_selected().device == 0 && !ty_cuda_selected().stream);
  CHECK_OK(ty_cuda_select((ty_cuda_selection){thread % 2}));
  ty_tensor *tensor = filled(default_arena(GPU(TY_CURRENT_GPU)), COUNT, thread);
  CHECK_EQUAL(ty_tensor_location(tensor).device.index, thread % 2);
  CHECK_FILLED(tensor, thread);
  ty_free(&tensor);
}

static void each_thread_has_its_own_device(void) {
  CHECK_OK(ty_cuda_select((ty_cuda_selection){1}));
  on_threads(THREADS, work_on_own_device, NULL);
  CHECK_EQUAL(ty_cuda_selected().device, 1);
  CHECK_OK(ty_cuda_select((ty_cuda_selection){0}));
}

/* Using the cuBLAS that Tycho has loaded lets this file build without a toolkit. */
static int find_cublas(struct dl_phdr_info *object, size_t size, void *path) {
  (void)size;
  *(const char **)path = object->dlpi_name;
  return strstr(object->dlpi_name, "libcublas.so") != NULL;
}

static void a_c_caller_can_use_the_cublas_handle(void) {
  void *handle = cublas_handle();
  const char *path;
  CHECK(dl_iterate_phdr(find_cublas, &path));
  int (*sdot)(void *, int, const float *, int, const float *, int, float *) =
      dlsym(dlopen(path, RTLD_NOW), "cublasSdot_v2");
  CHECK(sdot);

  ty_tensor *x, *y;
  float dot = 0;
  CHECK_OK(ty_range(INTEGER(-1), INTEGER(10), INTEGER(1), TY_FLOAT32, default_arena(GPU(0)), &x));
  CHECK_OK(ty_range(INTEGER(1), INTEGER(12), INTEGER(1), TY_FLOAT32, default_arena(GPU(0)), &y));
  CHECK_EQUAL(sdot(handle, 12, ty_tensor_data(x), 1, ty_tensor_data(y), 1, &dot), 0);
  CHECK(dot == 494);
  ty_free(&x), ty_free(&y);
}

/* ---- Crossing streams ---- */

/* More streams than a storage has room to remember, and more waits than a stream has events. */
static void random_work_on_many_streams_keeps_its_order(void) {
  enum { STREAMS = 7, TENSORS = 6, STEPS = 4000 };
  ty_stream *streams[STREAMS];
  ty_tensor *tensors[TENSORS];
  int64_t values[TENSORS] = {0};
  uint64_t random = 4;
  for (int i = 0; i < STREAMS; i++) CHECK_OK(ty_stream_new(0, &streams[i]));
  for (int i = 0; i < TENSORS; i++) tensors[i] = filled(default_arena(GPU(0)), COUNT, 0);
  for (int step = 0; step < STEPS; step++) {
    uint32_t chance = random_below(&random, 100), to = random_below(&random, TENSORS);
    uint32_t from = chance % 2 ? 0 : random_below(&random, TENSORS);
    use_stream(streams[random_below(&random, STREAMS)]);
    ty_tensor *fresh = plus(tensors[from], step, chance < 50 ? tensors[to] : NULL);
    values[to] = values[from] + step;
    if (fresh) {
      ty_free(&tensors[to]);
      tensors[to] = fresh;
    }
    if (chance >= 95) CHECK_FILLED(tensors[to], values[to]);
  }
  use_stream(NULL);
  for (int i = 0; i < TENSORS; i++) CHECK_FILLED(tensors[i], values[i]), ty_free(&tensors[i]);
  for (int i = 0; i < STREAMS; i++) ty_stream_release(streams[i]);
}

static void small_pinned_blocks_in_flight_share_a_page(void) {
  ty_arena *pinned = new_arena((ty_location){CPU, true});
  ty_tensor *target = filled(default_arena(GPU(0)), COUNT, 0);
  for (int round = 1; round <= 200; round++) {
    ty_tensor *source = filled(pinned, COUNT, round);
    CHECK_OK(ty_copy(target, source, true));
    ty_free(&source);
  }
  CHECK_EQUAL(ty_arena_get_stats(pinned).system_allocs, 1);
  CHECK_FILLED(target, 200);
  ty_free(&target);
  ty_arena_release(pinned);
}

static void leave_work_behind(int thread, void *tensor) { plus(tensor, thread + 1, tensor); }

static void work_outlives_the_thread_that_queued_it(void) {
  ty_tensor *tensor = filled(default_arena(GPU(0)), COUNT, 0);
  for (int round = 0; round < 20; round++) on_threads(1, leave_work_behind, tensor);
  CHECK_FILLED(tensor, 20);
  ty_free(&tensor);
}

int main(void) {
  RUN(each_thread_has_its_own_stream, A_GPU);
  RUN(each_thread_has_its_own_device, TWO_GPUS);
  RUN(each_thread_has_its_own_cublas_handle, A_CARD);
  RUN(a_c_caller_can_use_the_cublas_handle, A_CARD);
  RUN(random_work_on_many_streams_keeps_its_order, A_GPU);
  RUN(small_pinned_blocks_in_flight_share_a_page, A_GPU);
  RUN(work_outlives_the_thread_that_queued_it, A_GPU);
  return finish();
}
