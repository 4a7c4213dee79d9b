/* What the C tests share. They print TAP. A failed check, from any thread, ends the program. */
#pragma once

#include "tycho.h"

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define CPU ((ty_device){TY_CPU, 0})
#define GPU(index) ((ty_device){TY_CUDA, index})
#define INTEGER(value) ((ty_scalar){TY_SCALAR_INTEGER, .integer = (value)})
#define VECTOR(size) (&(ty_shape){1, {size}})

/* ---- Checks ---- */

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_OK(call) ((call) == TY_OK ? (void)0 : FAIL("%s failed: %s", #call, ty_error_message()))
#define CHECK_EQUAL(got, want) check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
/* `words` must be in the message. */
#define CHECK_FAILS(call, status, words) check_failure(__FILE__, __LINE__, call, status, words)
#define CHECK_FILLED(tensor, value) check_filled(__FILE__, __LINE__, tensor, value)

_Noreturn void fail_at(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, int64_t got, int64_t want);
void check_failure(const char *file, int line, ty_status got, ty_status want, const char *words);
void check_filled(const char *file, int line, const ty_tensor *tensor, int64_t value);

/* ---- Running. A test that needs an absent GPU is skipped, or fails if TYCHO_REQUIRE_CUDA=1. ---- */

typedef enum { NO_GPU, A_GPU, TWO_GPUS, A_CARD } need;

/* The function's name is the test's. */
#define RUN(test, needs) run_test(#test, test, needs)
/* On pageable and pinned memory, and on the first two GPUs. */
#define RUN_EVERYWHERE(test) run_everywhere(#test, test)

void run_test(const char *name, void (*test)(void), need needs);
void run_everywhere(const char *name, void (*test)(ty_location where));
/* Prints the plan, and gives the exit status. */
int finish(void);

/* ---- Helpers, which check what they call ---- */

/* Calls `work` on that many threads at once, with their numbers from 0. */
void on_threads(int count, void (*work)(int thread, void *context), void *context);
ty_arena *new_arena(ty_location where);
ty_arena *default_arena(ty_device device);
/* A vector of int32. */
ty_tensor *filled(ty_arena *arena, int64_t count, int64_t value);
/* Goes into `out` and gives NULL, if there is an `out`. */
ty_tensor *plus(const ty_tensor *tensor, int64_t value, ty_tensor *out);
/* Makes it this thread's stream; NULL for the thread's own. */
void use_stream(ty_stream *stream);
