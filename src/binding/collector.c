/* Lua's collector sees a few bytes for each tensor, so this tells it when to run.
 *
 * Once the bytes in use outgrow what was live, it takes a step: in generational mode that is a minor collection, whose
 * cost does not depend on the old heap. A full collection follows only if the step gave back too little. Incremental
 * mode has nothing but full ones, so where those cost too much the collector is changed to generational. */
#include "binding/binding.h"

#include <time.h>

#define MIB ((size_t)1 << 20)

/* Memory that is reused soon is still in the CPU's cache, so its floor is lower while Lua's heap is quick to collect.
 */
#define USUAL_FLOOR (384 * MIB)
#define LOWEST_FLOOR (32 * MIB)
/* The garbage that is put up with however full the device is. */
#define LEAST_HEADROOM (16 * MIB)
/* A full collection of a smaller heap takes about a millisecond at most. */
#define SMALL_HEAP (2 * MIB)
/* About what a core's own cache holds. */
#define CACHED_BYTES MIB
/* Rough seconds: saved on a byte that is written to the cache, and spent on a byte of heap by a full collection. */
#define SAVED_PER_BYTE 5e-11
#define SPENT_PER_HEAP_BYTE 1e-9
#define MOST_SAVINGS 1e-2
#define LONGEST_PAUSE (2048 * MIB)

enum {
  GARBAGE_PER_HEAP_BYTE = 8, /* a full collection's cost grows with Lua's heap, so it waits for this much */
  FLOOR_PER_HEAP_BYTE = 256,
  USERDATA_BYTES = sizeof(object) + 32, /* with Lua's header */
  MOST_PATIENCE = 8,
  MOST_STRAIN = 16, /* a few slow collections may be the system's doing */
  SMALLEST_BATCH = 1000,
  LARGEST_BATCH = 128000,
  HEAP_BYTES_PER_HANDLE = 256, /* a full collection is cheap beside making a handle for each so many bytes of heap */
  HANDLES_PER_SECOND = 500000  /* a step that is slow, as after writes to a huge table, has to cover this many */
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

double monotonic_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The first look at the bytes only learns how much room there is. */
void open_collector(collector *self) {
  byte_account first = {0, LEAST_HEADROOM, LOWEST_FLOOR, 1};
  *self = (collector){.bytes = {first, first}, .batch = SMALLEST_BATCH, .handles_due = SMALLEST_BATCH};
}

static size_t bytes_in_use(const collector *self, ty_device_kind kind) {
  return ty_memory_in_use(kind) + (kind == TY_CPU ? (size_t)self->handles * HANDLE_BYTES : 0);
}

static size_t heap_bytes(lua_State *L) { return (size_t)lua_gc(L, LUA_GCCOUNT) * 1024; }

/* ---- Collecting ---- */

/* A step of size 0 would put off Lua's own major collections for ever. One of size 1 on no debt does not. */
static double collect_minor(lua_State *L, collector *self) {
  double start = monotonic_seconds();
  bool running = lua_gc(L, LUA_GCISRUNNING) > 0;
  if (running) lua_gc(L, LUA_GCRESTART);
  lua_gc(L, LUA_GCSTEP, running ? 1 : 0);
  double seconds = monotonic_seconds() - start;
  self->seconds += seconds;
  self->minor_count++;
  return seconds;
}

static void note_full(collector *self, double start) {
  self->full_ended_at = monotonic_seconds();
  self->seconds += self->full_ended_at - start;
  self->full_count++;
  self->live_handles = self->handles;
  for (ty_device_kind kind = TY_CPU; kind <= TY_CUDA; kind++) self->bytes[kind].live = bytes_in_use(self, kind);
}

static void collect_full(lua_State *L, collector *self) {
  double start = monotonic_seconds();
  lua_gc(L, LUA_GCCOLLECT);
  note_full(self, start);
}

/* The change takes a full collection. */
static bool turns_generational(lua_State *L, collector *self) {
  double start = monotonic_seconds();
  bool was_incremental = lua_gc(L, LUA_GCGEN, 0, 0) == LUA_GCINC;
  if (was_incremental) note_full(self, start);
  return was_incremental;
}

static int do_nothing(lua_State *L) {
  (void)L;
  return 0;
}

bool make_room(lua_State *L, collector *self, int attempt) {
  /* Lua drops a finalizer that it has no memory to call. This call leaves a frame for them, or fails first. */
  lua_pushcfunction(L, do_nothing);
  lua_call(L, 0, 0);
  switch (attempt) {
  case 1: collect_minor(L, self); return true;
  case 2: collect_full(L, self); return true;
  case 3:
    collect_full(L, self); /* for what the finalizers of the first let go of */
    ty_memory_trim();
    return true;
  default: return false;
  }
}

/* ---- Many small tensors: collecting them young keeps their memory in the cache ---- */

static void collect_handles(lua_State *L, collector *self) {
  int64_t before = self->handles;
  size_t batch = (size_t)(collect_minor(L, self) * HANDLES_PER_SECOND);
  if (before - self->handles < self->batch / 2) batch = 2 * (size_t)self->batch;

  int64_t survivors = self->handles - self->live_handles;
  if (survivors >= self->batch / 2 && (size_t)survivors * HEAP_BYTES_PER_HANDLE >= heap_bytes(L)) {
    collect_full(L, self);
    batch = 2 * heap_bytes(L) / HEAP_BYTES_PER_HANDLE;
  }
  self->batch = (int64_t)smaller(larger(batch, SMALLEST_BATCH), LARGEST_BATCH);
  self->handles_due = self->handles + self->batch;
}

/* ---- Large tensors ---- */

/* Handles are quick to collect, as they refer to nothing. */
static size_t floor_for(lua_State *L, const collector *self, ty_device_kind kind) {
  size_t heap = heap_bytes(L), others = heap - smaller((size_t)self->handles * USERDATA_BYTES, heap);
  return kind == TY_CPU ? smaller(larger(others * FLOOR_PER_HEAP_BYTE, LOWEST_FLOOR), USUAL_FLOOR) : USUAL_FLOOR;
}

static size_t usual_headroom(size_t live, const byte_account *account) {
  return larger(live / 2 * account->patience, account->floor - smaller(live, account->floor));
}

/* Garbage may take half of what the device could still give. */
static size_t within_capacity(size_t live, size_t headroom, size_t capacity) {
  return live + smaller(headroom, larger((capacity - smaller(live, capacity)) / 2, LEAST_HEADROOM));
}

static size_t usual_due(const byte_account *account, size_t capacity) {
  return within_capacity(account->live, usual_headroom(account->live, account), capacity);
}

static void collect_bytes(lua_State *L, collector *self, ty_device_kind kind, size_t capacity) {
  byte_account *account = &self->bytes[kind];
  size_t live = account->live, half_headroom = (account->due - live) / 2;
  collect_minor(L, self);
  size_t survivors = bytes_in_use(self, kind);
  if (survivors <= live + half_headroom) return;

  if (heap_bytes(L) * GARBAGE_PER_HEAP_BYTE > USUAL_FLOOR && turns_generational(L, self)) {
    account->due = usual_due(account, capacity);
    return;
  }
  size_t worth_a_full = within_capacity(live, heap_bytes(L) * GARBAGE_PER_HEAP_BYTE, capacity);
  if (survivors < worth_a_full) {
    account->due = larger(account->due, smaller(survivors + half_headroom, worth_a_full));
    return;
  }
  double previous = self->full_ended_at, start = monotonic_seconds();
  collect_full(L, self);
  /* What lives through two minor collections takes a full one to free. If those take most of the time, the minor ones
   * are spaced out. */
  bool has_aged = survivors - smaller(account->live, survivors) > half_headroom / 2;
  bool is_costly = has_aged && self->full_ended_at - start > 2 * (start - previous);
  account->patience = heap_bytes(L) > SMALL_HEAP ? smaller(account->patience << is_costly, MOST_PATIENCE) : 1;
  account->due = usual_due(account, capacity);
}

/* A collection that takes over a tenth of the time counts double, as quick steps come between the full ones. */
static void note_cost(lua_State *L, collector *self, double start) {
  double end = monotonic_seconds();
  bool is_costly = (end - start) * 10 > end - self->large_ended_at;
  self->strain += is_costly ? 2 : -(self->strain > 0);
  self->large_ended_at = end;
  if (self->strain < MOST_STRAIN) return;
  self->strain = 0;
  turns_generational(L, self);
}

static void review_bytes(lua_State *L, collector *self, ty_device_kind kind) {
  byte_account *account = &self->bytes[kind];
  size_t in_use = bytes_in_use(self, kind), capacity = in_use + smaller(ty_memory_room(kind), SIZE_MAX / 2);
  account->floor = floor_for(L, self, kind);
  account->due = usual_due(account, capacity);
  if (in_use < account->due) return;

  double start = monotonic_seconds();
  collect_bytes(L, self, kind, capacity);
  note_cost(L, self, start);
}

/* What a collection keeps may grow old, and then brings the next full one nearer. So whenever early collections have
 * cost more than they saved they pause, for twice as long each time until they pay again. */
static void collect_early_if_it_pays(lua_State *L, collector *self, size_t heap, size_t made) {
  if (self->early_pause_left > 0) {
    self->early_pause_left -= smaller(made, self->early_pause_left);
    if (self->early_pause_left == 0) collect_minor(L, self); /* The backlog is not charged to the new trial. */
    return;
  }
  double seconds = collect_minor(L, self);
  size_t in_use = ty_memory_in_use(TY_CPU), kept = smaller(in_use - smaller(self->least_cpu_bytes, in_use), made);
  seconds += (double)kept / USUAL_FLOOR * (double)heap * SPENT_PER_HEAP_BYTE;
  self->early_savings += (double)(made - kept) * SAVED_PER_BYTE - seconds;
  if (self->early_savings > MOST_SAVINGS) self->early_savings = MOST_SAVINGS, self->early_pause = 0;
  if (self->early_savings >= 0) return;
  self->early_savings = MOST_SAVINGS / 20;
  self->early_pause_left = self->early_pause = smaller(larger(2 * self->early_pause, LOWEST_FLOOR), LONGEST_PAUSE);
}

/* Writing to memory that is still in the cache is about twice as fast, so the CPU's results are collected as soon as
 * they may have died. That ages those which live a little longer, and beside a huge heap they would pile up. */
static void collect_early(lua_State *L, collector *self) {
  size_t in_use = ty_memory_in_use(TY_CPU);
  self->least_cpu_bytes = smaller(self->least_cpu_bytes, in_use);
  if (in_use - self->least_cpu_bytes < CACHED_BYTES) return;
  size_t heap = heap_bytes(L);
  if (heap <= 2 * SMALL_HEAP)
    collect_minor(L, self);
  else if (heap * GARBAGE_PER_HEAP_BYTE <= USUAL_FLOOR)
    collect_early_if_it_pays(L, self, heap, in_use - self->least_cpu_bytes);
  self->least_cpu_bytes = ty_memory_in_use(TY_CPU);
}

void collect_if_due(lua_State *L, collector *self) {
  if (self->handles < self->live_handles) self->live_handles = self->handles;
  if (self->handles + self->batch < self->handles_due) self->handles_due = self->handles + self->batch;
  if (self->handles >= self->handles_due) collect_handles(L, self);
  collect_early(L, self);

  for (ty_device_kind kind = TY_CPU; kind <= TY_CUDA; kind++) {
    byte_account *account = &self->bytes[kind];
    size_t in_use = bytes_in_use(self, kind);
    if (in_use < account->live) account->live = in_use;
    if (account->due > account->floor && in_use < account->due / 4)
      account->due = smaller(account->due, in_use + usual_headroom(in_use, account));
    if (in_use >= account->due) review_bytes(L, self, kind);
  }
}
