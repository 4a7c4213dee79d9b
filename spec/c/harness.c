#include "harness.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 8 };

static int test_count;
static char title[160];

/* ---- Checks ---- */

void fail_at(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  flockfile(stdout);
  printf("not ok %d - %s\n# %s:%d: ", test_count, title, file, line);
  vprintf(format, arguments);
  va_end(arguments);
  printf("\n1..%d\n", test_count);
  fflush(stdout);
  _Exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *what, int64_t got, int64_t want) {
  if (got != want) fail_at(file, line, "%s is %lld, not %lld", what, (long long)got, (long long)want);
}

void check_failure(const char *file, int line, ty_status got, ty_status want, const char *words) {
  check_equal(file, line, "the status", got, want);
  if (!strstr(ty_error_message(), words)) fail_at(file, line, "'%s' lacks '%s'", ty_error_message(), words);
}

void check_filled(const char *file, int line, const ty_tensor *tensor, int64_t value) {
  for (ty_reduction extreme = TY_MIN; extreme <= TY_MAX; extreme++) {
    ty_tensor *result;
    ty_scalar got;
    CHECK_OK(ty_reduce(extreme, tensor, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &result));
    CHECK_OK(ty_item(result, &got));
    ty_free(&result);
    check_equal(file, line, "an element", got.kind == TY_SCALAR_FLOAT ? (int64_t)got.real : got.integer, value);
  }
}

/* ---- Running ---- */

static const char *what_is_missing(need needs) {
  int count;
  ty_gpu_properties gpu;
  if (needs == NO_GPU) return NULL;
  if (ty_cuda_device_count(&count) != TY_OK) {
    const char *required = getenv("TYCHO_REQUIRE_CUDA");
    if (required && strcmp(required, "1") == 0) FAIL("TYCHO_REQUIRE_CUDA=1, but %s", ty_error_message());
    return "a GPU";
  }
  CHECK_OK(ty_cuda_properties(0, &gpu));
  if (needs == A_CARD && strcmp(gpu.name, "Tycho mock GPU") == 0) return "a real card";
  return needs == TWO_GPUS && count < 2 ? "two GPUs" : NULL;
}

static bool begin(const char *name, const char *suffix, need needs) {
  if (test_count++ == 0) setvbuf(stdout, NULL, _IOLBF, 0);
  snprintf(title, sizeof title, "%s%s", name, suffix);
  for (char *space = title; (space = strchr(space, '_'));) *space = ' ';
  const char *missing = what_is_missing(needs);
  if (missing) printf("ok %d - %s # SKIP needs %s\n", test_count, title, missing);
  return !missing;
}

static void pass(void) { printf("ok %d - %s\n", test_count, title); }

void run_test(const char *name, void (*test)(void), need needs) {
  if (!begin(name, "", needs)) return;
  test();
  pass();
}

void run_everywhere(const char *name, void (*test)(ty_location where)) {
  const struct {
    const char *suffix;
    ty_location where;
    need needs;
  } places[] = {{" (cpu)", {CPU}, NO_GPU},
                {" (pinned)", {CPU, true}, A_GPU},
                {" (cuda:0)", {GPU(0)}, A_GPU},
                {" (cuda:1)", {GPU(1)}, TWO_GPUS}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    if (!begin(name, places[i].suffix, places[i].needs)) continue;
    test(places[i].where);
    pass();
  }
}

int finish(void) {
  printf("1..%d\n", test_count);
  return EXIT_SUCCESS;
}

/* ---- Helpers ---- */

typedef struct {
  void (*work)(int thread, void *context);
  void *context;
  int number;
  pthread_t thread;
} worker;

static void *start_worker(void *self) {
  worker *own = self;
  own->work(own->number, own->context);
  return NULL;
}

void on_threads(int count, void (*work)(int thread, void *context), void *context) {
  worker workers[MOST_THREADS];
  CHECK(count <= MOST_THREADS);
  for (int i = 0; i < count; i++) {
    workers[i] = (worker){work, context, i};
    CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, start_worker, &workers[i]), 0);
  }
  for (int i = 0; i < count; i++) pthread_join(workers[i].thread, NULL);
}

ty_arena *new_arena(ty_location where) {
  ty_arena *arena;
  CHECK_OK(ty_arena_new(where.device, where.pinned, &arena));
  return arena;
}

ty_arena *default_arena(ty_device device) {
  ty_arena *arena;
  CHECK_OK(ty_arena_default(device, false, &arena));
  return arena;
}

ty_tensor *filled(ty_arena *arena, int64_t count, int64_t value) {
  ty_tensor *tensor;
  CHECK_OK(ty_full(VECTOR(count), INTEGER(value), TY_INT32, arena, &tensor));
  return tensor;
}

ty_tensor *plus(const ty_tensor *tensor, int64_t value, ty_tensor *out) {
  ty_tensor *sum = NULL;
  CHECK_OK(ty_elementwise(ty_elementwise_named("add"), (ty_operand[]){{tensor}, {NULL, INTEGER(value)}}, out, &sum));
  return sum;
}

void use_stream(ty_stream *stream) { CHECK_OK(ty_cuda_select((ty_cuda_selection){ty_cuda_selected().device, stream})); }
