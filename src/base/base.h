/* What every engine file needs: failing with a message, and a few small helpers. */
#pragma once

#include "tycho.h"

/* Exported for the GPU backend, which is a shared object of its own. Not part of the public interface. */
#define TY_FOR_BACKENDS __attribute__((visibility("default")))

#define TY_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define TY_TRY(call)                                                                                                   \
  do {                                                                                                                 \
    ty_status tried = (call);                                                                                          \
    if (tried != TY_OK) return tried;                                                                                  \
  } while (0)

/* Sets this thread's message. The arguments may include ty_error_message(), to add to it. */
TY_FOR_BACKENDS void ty_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Macros, so that the compiler and the analyser see that the status is not TY_OK. */
#define TY_FAIL(status, ...) (ty_set_error(__VA_ARGS__), (status))
#define TY_REFUSE(...) TY_FAIL(TY_BAD_ARGUMENT, __VA_ARGS__)
#define TY_NO_HOST_MEMORY() TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on the host")

/* Wraps the address of a thread-local variable. In a shared library, finding it takes a call, which GCC would otherwise
 * repeat at each use. */
static inline void *ty_found_once(void *address) {
  __asm__("" : "+r"(address));
  return address;
}

/* A short string by value, for use within one expression. */
typedef struct {
  char text[352];
} ty_text;

/* "1.50 GiB (1610612736 bytes)", or without the exact count. */
ty_text ty_bytes_text(size_t bytes, bool exact);

static inline int64_t ty_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ty_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ty_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline size_t ty_round_up(size_t size, size_t power_of_two) {
  return (size + power_of_two - 1) & ~(power_of_two - 1);
}
