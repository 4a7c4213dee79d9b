/* A child of fork has one thread, whatever the others were doing at that moment. */
#include "harness.h"

#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough elements to be shared among the pool's threads. A child that hangs is ended by an alarm. */
enum { LARGE = 1 << 20, FORKS = 20, PATIENCE_SECONDS = 30 };

static void check_in_child(void (*work)(void)) {
  int status;
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(PATIENCE_SECONDS);
    work();
    _exit(0);
  }
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
}

static void compute(void) {
  ty_tensor *tensor = filled(NULL, LARGE, 1);
  plus(tensor, 2, tensor);
  CHECK_FILLED(tensor, 3);
  ty_free(&tensor);
}

/* The lengths are many, so that the cache of their tables keeps changing. */
static void transform(void) {
  static atomic_int calls;
  int64_t length = 1 + calls++ % 100;
  ty_tensor *ones = filled(NULL, length, 1), *spectrum;
  ty_scalar mean;
  CHECK_OK(ty_fft(TY_RFFT, ones, NULL, NULL, 1, TY_FFT_FORWARD, &spectrum));
  CHECK_OK(ty_get(spectrum, (int64_t[]){1}, 1, &mean));
  CHECK(mean.real > 0.999 && mean.real < 1.001);
  ty_free(&ones);
  ty_free(&spectrum);
}

static void trace_and_compute(void) {
  CHECK_OK(ty_memory_trace("a site"));
  compute();
  transform();
  ty_memory_trim();
}

/* Unlike the C library's allocator, ASan's stays locked in a child if another thread was in it. */
#ifdef __SANITIZE_ADDRESS__
enum { BUSY_THREADS = 0 };
#else
enum { BUSY_THREADS = 2 };
#endif

static void fork_or_keep_busy(int thread, void *context) {
  atomic_int *forks = context;
  while (*forks < FORKS) {
    if (thread > 0) {
      trace_and_compute();
    } else {
      check_in_child(trace_and_compute);
      ++*forks;
    }
  }
}

static void a_child_computes_though_threads_were_busy(void) {
  atomic_int forks = 0;
  CHECK_OK(ty_set_threads(3));
  compute();
  on_threads(1 + BUSY_THREADS, fork_or_keep_busy, &forks);
}

static ty_tensor *on_gpu;
static ty_event *event;

static void meet_no_gpu(void) {
  int count;
  ty_scalar value;
  ty_arena *arena;
  CHECK_FAILS(ty_cuda_device_count(&count), TY_DEVICE_ERROR, "forked");
  CHECK_EQUAL(count, 0);
  CHECK_FAILS(ty_get(on_gpu, (int64_t[]){1}, 1, &value), TY_DEVICE_ERROR, "forked");
  CHECK_FAILS(ty_event_synchronize(event), TY_DEVICE_ERROR, "forked");
  CHECK_FAILS(ty_arena_default(CPU, true, &arena), TY_DEVICE_ERROR, "forked");
  ty_event_free(event);
  ty_free(&on_gpu);
  trace_and_compute();
}

static void a_child_is_refused_the_gpu_that_its_parent_used(void) {
  ty_arena *arena = new_arena((ty_location){GPU(0)});
  on_gpu = filled(arena, 100, 4);
  ty_arena_release(arena);
  CHECK_OK(ty_event_new(&event));
  CHECK_OK(ty_event_record(event, NULL));
  check_in_child(meet_no_gpu);
  CHECK_FILLED(on_gpu, 4);
  ty_event_free(event);
  ty_free(&on_gpu);
}

int main(void) {
  RUN(a_child_computes_though_threads_were_busy, NO_GPU);
  RUN(a_child_is_refused_the_gpu_that_its_parent_used, A_GPU);
  return finish();
}
