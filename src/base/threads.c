/* One pool, which serves one caller at a time: any other works alone rather than wait.
 *
 * Each thread starts on the same share of every job, whose data its cache may still hold, and then helps with the
 * others. So the caller never waits for a worker that is slow to wake, or that could not be started. */
#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* Waking threads is slow, as it goes one by one. So a worker spins long enough to outlast the end of a job and a
 * garbage collection. */
enum { SPIN_NANOSECONDS = 500000 };
enum { PIECES_PER_SHARE = 32, SPINS_PER_LOOK = 64, CACHE_LINE = 64 };
enum { SPINNING, CALLED, ASLEEP };
enum { OPEN = 1 << 30 };

typedef struct {
  _Alignas(CACHE_LINE) atomic_int state;
  sem_t alarm;
} worker;

typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t end;
} share;

static struct {
  worker workers[TY_MAX_THREADS]; /* from 1: the caller is number 0 */
  share shares[TY_MAX_THREADS];
  atomic_bool taken;
  int started;
  atomic_int door; /* OPEN while workers may join the job, plus how many are in it */
  int threads;
  int64_t piece;
  ty_work *work;
  void *context;
} pool;

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Yields between looks, as the thread that is to change the word may need this processor. */
static bool becomes_soon(const atomic_int *word, int wanted) {
  for (int64_t deadline = nanoseconds() + SPIN_NANOSECONDS; nanoseconds() < deadline; sched_yield())
    for (int i = 0; i < SPINS_PER_LOOK; i++, relax())
      if (*word == wanted) return true;
  return false;
}

static void take_pieces(int number) {
  for (int i = 0; i < pool.threads; i++) {
    share *from = &pool.shares[(number + i) % pool.threads];
    for (int64_t begin; from->next < from->end && (begin = atomic_fetch_add(&from->next, pool.piece)) < from->end;)
      pool.work(pool.context, begin, ty_min(begin + pool.piece, from->end));
  }
}

/* ---- Workers ---- */

static void await_call(worker *self) {
  int expected = SPINNING;
  if (!becomes_soon(&self->state, CALLED) && atomic_compare_exchange_strong(&self->state, &expected, ASLEEP))
    while (sem_wait(&self->alarm) != 0) continue;
  self->state = SPINNING;
}

static bool join_job(void) {
  for (int door = pool.door; door & OPEN;)
    if (atomic_compare_exchange_weak(&pool.door, &door, door + 1)) return true;
  return false;
}

static void *serve(void *argument) {
  worker *self = argument;
  int number = (int)(self - pool.workers);
  for (;;) {
    await_call(self);
    if (!join_job()) continue;
    if (number < pool.threads) take_pieces(number);
    pool.door--;
  }
  return NULL;
}

/* Signals are for the host's own threads. */
static bool start(worker *new_worker) {
  new_worker->state = SPINNING;
  sem_init(&new_worker->alarm, 0, 0);
  sigset_t all, kept;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &kept);
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, serve, new_worker) == 0;
  pthread_sigmask(SIG_SETMASK, &kept, NULL);
  if (started) pthread_setname_np(thread, "tycho"), pthread_detach(thread);
  return started;
}

static void forget_workers(void) {
  pool.started = 0;
  pool.door = 0;
  pool.taken = false;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* ---- The caller ---- */

static void call_workers(void) {
  for (int number = 1; number < pool.threads; number++) {
    worker *called = &pool.workers[number];
    if (number > pool.started && !start(called)) return;
    pool.started = (int)ty_max(pool.started, number);
    if (atomic_exchange(&called->state, CALLED) == ASLEEP) sem_post(&called->alarm);
  }
}

static void share_out(int64_t count, int64_t grain, int threads) {
  int64_t each = count / threads, extra = count % threads;
  pool.threads = threads;
  pool.piece = ty_ceil_div(each + (extra > 0), ty_min(each / grain, PIECES_PER_SHARE));
  for (int64_t i = 0, begin = 0; i < threads; begin = pool.shares[i++].end) {
    atomic_store_explicit(&pool.shares[i].next, begin, memory_order_relaxed);
    pool.shares[i].end = begin + each + (i < extra);
  }
}

void ty_parallel(int64_t count, int64_t grain, ty_work *work, void *context) {
  grain = ty_max(grain, 1);
  int threads = count < 2 * grain ? 1 : (int)ty_min(count / grain, ty_threads());
  if (threads == 1 || atomic_exchange(&pool.taken, true)) {
    work(context, 0, count);
    return;
  }
  share_out(count, grain, threads);
  pool.work = work;
  pool.context = context;
  pool.door = OPEN;
  call_workers();
  take_pieces(0);
  pool.door -= OPEN;
  while (pool.door != 0 && !becomes_soon(&pool.door, 0)) continue;
  pool.taken = false;
}
