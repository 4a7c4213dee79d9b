/* OpenBLAS reads its settings from the environment as it loads. We add ours, and leave the user's as they are. */
#include "cpu/openblas.h"

#include "base/threads.h"
#include "cpu/loops.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libopenblas.so.0"

enum { SETTINGS = 3 };

ty_openblas_functions ty_openblas;

/* Shared while the library runs, and exclusive while it is loaded or its number of threads changes. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static bool loaded;
static int threads_applied; /* the last of ty_set_threads that the library was told */

/* Only a pthreads build allows several callers at once, and only as many as it has buffers for. A serial build shares
 * its buffers with no lock, and an OpenMP build changes its number of threads to suit each caller. */
enum { SERIAL_BUILD, PTHREAD_BUILD, OPENMP_BUILD };
static int build, most_callers;
static atomic_int callers; /* that share the lock */
static bool is_forked;     /* after loading, which leaves OpenMP waiting for threads that are gone */

static void forget_users(void) {
  lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  callers = 0;
  is_forked = loaded;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_users); }

/* ---- Loading ---- */

/* A copy of the environment with our settings at the end, so that getenv finds the user's first. setenv could free the
 * environment while other threads read it, so this copy replaces it and is never freed. */
static struct {
  char **entries, **kernel_setting;
  char threads_setting[32];
} environment;

static ty_status copy_environment(void) {
  size_t count = 0;
  while (environ && environ[count]) count++;
  free(environment.entries);
  char **next = environment.entries = calloc(count + SETTINGS + 1, sizeof *next);
  if (!next) return TY_NO_HOST_MEMORY();
  for (size_t i = 0; i < count; i++) *next++ = environ[i];
  /* Of the names for the number of threads, the library looks at this one last. */
  snprintf(environment.threads_setting, sizeof environment.threads_setting, "OMP_NUM_THREADS=%d", ty_threads());
  *next++ = environment.threads_setting;
  /* Idle threads spin for 2^18 cycles, not 2^26, and then leave the cores to ours. */
  *next++ = "OPENBLAS_THREAD_TIMEOUT=18";
  environment.kernel_setting = next;
  return TY_OK;
}

/* The threads that it starts inherit the blocked signals. */
static void *open_library(void) {
  sigset_t all, kept;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &kept);
  char **own = environ;
  environ = environment.entries;
  void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
  environ = own;
  pthread_sigmask(SIG_SETMASK, &kept, NULL);
  return library;
}

static ty_status find(void *library, const char *symbol, void *function) {
  void *address = library ? dlsym(library, symbol) : NULL;
  if (!address)
    return TY_FAIL(TY_DEVICE_ERROR, "cannot load OpenBLAS (Debian's package libopenblas0-pthread): %s", dlerror());
  memcpy(function, &address, sizeof address);
  return TY_OK;
}

static ty_status find_functions(void *library) {
#define X(result, symbol, parameters) TY_TRY(find(library, #symbol, &ty_openblas.symbol));
  TY_OPENBLAS_FUNCTIONS(X)
#undef X
  return TY_OK;
}

/* On a processor that is newer than itself, the library falls back to one of these kernels. */
static char *better_kernel_than(const char *kernel) {
  static const struct {
    const char *name;
    ty_isa isa;
  } fallbacks[] = {{"Prescott", TY_BASELINE}, {"Barcelona", TY_BASELINE}, {"Haswell", TY_AVX2}, {"Zen", TY_AVX2}};
  for (int i = 0; i < TY_COUNT_OF(fallbacks); i++)
    if (strcasecmp(kernel, fallbacks[i].name) == 0 && fallbacks[i].isa < ty_processor_isa())
      return ty_processor_isa() == TY_AVX512 ? "OPENBLAS_CORETYPE=SkylakeX" : "OPENBLAS_CORETYPE=Haswell";
  return NULL;
}

static ty_status load(void) {
  TY_TRY(copy_environment());
  void *library = open_library();
  TY_TRY(find_functions(library));
  char *kernel_setting = getenv("OPENBLAS_CORETYPE") ? NULL : better_kernel_than(ty_openblas.openblas_get_corename());
  if (kernel_setting) {
    dlclose(library);
    *environment.kernel_setting = kernel_setting;
    TY_TRY(find_functions(open_library()));
  }
  const char *limit = strstr(ty_openblas.openblas_get_config(), "MAX_THREADS=");
  build = ty_openblas.openblas_get_parallel();
  most_callers = build == PTHREAD_BUILD && limit ? (int)ty_max(strtol(strchr(limit, '=') + 1, NULL, 10), 1) : 1;
  loaded = true;
  return TY_OK;
}

/* ---- Using ---- */

static ty_status use_exclusively(bool threaded, void (*use)(void *context), void *context) {
  if (!loaded) TY_TRY(load());
  int asked_for = ty_threads_asked_for();
  if (asked_for != threads_applied) ty_openblas.openblas_set_num_threads(threads_applied = asked_for);
  int threads = ty_openblas.openblas_get_num_threads();
  bool is_alone = !threaded || (build == OPENMP_BUILD && is_forked);
  /* OpenMP keeps a number for each calling thread. */
  if (is_alone || build == OPENMP_BUILD) ty_openblas.openblas_set_num_threads(is_alone ? 1 : threads);
  use(context);
  if (is_alone) ty_openblas.openblas_set_num_threads(threads);
  return TY_OK;
}

int ty_openblas_callers(void) { return most_callers; }

ty_status ty_with_openblas(bool threaded, void (*use)(void *context), void *context) {
  pthread_rwlock_rdlock(&lock);
  bool has_room = ++callers <= most_callers;
  bool ready = threaded && has_room && build == PTHREAD_BUILD && threads_applied == ty_threads_asked_for();
  if (ready) use(context);
  callers--;
  pthread_rwlock_unlock(&lock);
  if (ready) return TY_OK;

  pthread_rwlock_wrlock(&lock);
  ty_status status = use_exclusively(threaded, use, context);
  pthread_rwlock_unlock(&lock);
  return status;
}

/* The library builds its text anew at each call, in one buffer. It starts "OpenBLAS 0.3.21 ". */
static void describe(void *context) {
  static char version[64];
  if (!version[0]) sscanf(ty_openblas.openblas_get_config(), "OpenBLAS %54s", stpcpy(version, "OpenBLAS "));
  const char **texts = context;
  texts[0] = version;
  texts[1] = ty_openblas.openblas_get_corename();
}

ty_status ty_blas_info(const char **version, const char **kernel) {
  const char *texts[2];
  TY_TRY(ty_with_openblas(false, describe, texts));
  *version = texts[0];
  *kernel = texts[1];
  return TY_OK;
}
