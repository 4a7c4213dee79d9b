/* Lua's collector sees a few bytes for each tensor, so this tells it when to run, in whichever mode it is.
 *
 * Once the bytes in use outgrow what was live, it takes a step: in generational mode that is a minor collection, whose
 * cost does not depend on the old heap. A full collection follows only if the step gave back too little. */
#include "binding/binding.h"

#include <time.h>

#define MIB ((size_t)1 << 20)

/* Below this many bytes in use, garbage is not worth a collection. */
#define FLOOR (384 * MIB)
/* The garbage that is put up with however full the device is. */
#define LEAST_HEADROOM (16 * MIB)

enum {
  HANDLE_BYTES = 512,        /* about what the engine keeps for a handle, outside any arena */
  GARBAGE_PER_HEAP_BYTE = 8, /* a full collection costs as Lua's heap is large, so it waits for this much to gain */
  SMALLEST_BATCH = 1000,
  LARGEST_BATCH = 128000,
  HANDLES_PER_SECOND = 2500000 /* a step that is slow, as after writes to a huge table, has to cover this many */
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
  *self = (collector){.bytes = {{0, LEAST_HEADROOM}, {0, LEAST_HEADROOM}}, .batch = SMALLEST_BATCH};
}

static size_t bytes_in_use(const collector *self, ty_device_kind kind) {
  return ty_memory_in_use(kind) + (kind == TY_CPU ? (size_t)self->handles * HANDLE_BYTES : 0);
}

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
  self->fewest_handles = self->handles;
  return seconds;
}

static void collect_full(lua_State *L, collector *self) {
  double start = monotonic_seconds();
  lua_gc(L, LUA_GCCOLLECT);
  self->seconds += monotonic_seconds() - start;
  self->full_count++;
  self->fewest_handles = self->handles;
  for (ty_device_kind kind = TY_CPU; kind <= TY_CUDA; kind++) self->bytes[kind].live = bytes_in_use(self, kind);
}

bool make_room(lua_State *L, collector *self, int attempt) {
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
  double seconds = collect_minor(L, self);
  bool paid_off = before - self->handles >= self->batch / 4;
  size_t batch = paid_off ? (size_t)(seconds * HANDLES_PER_SECOND) : 2 * (size_t)self->batch;
  self->batch = (int64_t)smaller(larger(batch, SMALLEST_BATCH), LARGEST_BATCH);
}

/* ---- Large tensors ---- */

static size_t usual_headroom(size_t live) { return larger(live / 2, FLOOR - smaller(live, FLOOR)); }

/* Garbage may take half of what the device could still give. */
static size_t within_capacity(size_t live, size_t headroom, size_t capacity) {
  return live + smaller(headroom, larger((capacity - smaller(live, capacity)) / 2, LEAST_HEADROOM));
}

static size_t usual_due(size_t live, size_t capacity) { return within_capacity(live, usual_headroom(live), capacity); }

static void collect_bytes(lua_State *L, collector *self, ty_device_kind kind) {
  byte_account *account = &self->bytes[kind];
  size_t in_use = bytes_in_use(self, kind), capacity = in_use + smaller(ty_memory_room(kind), SIZE_MAX / 2);
  account->due = usual_due(account->live, capacity);
  if (in_use < account->due) return;

  size_t live = account->live, half_headroom = (account->due - live) / 2;
  collect_minor(L, self);
  size_t survivors = bytes_in_use(self, kind);
  if (survivors <= live + half_headroom) return;

  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) * 1024;
  size_t worth_a_full = within_capacity(live, heap * GARBAGE_PER_HEAP_BYTE, capacity);
  if (survivors < worth_a_full) {
    account->due = larger(account->due, smaller(survivors + half_headroom, worth_a_full));
    return;
  }
  collect_full(L, self);
  account->due = usual_due(account->live, capacity);
}

void collect_if_due(lua_State *L, collector *self) {
  if (self->handles < self->fewest_handles) self->fewest_handles = self->handles;
  if (self->handles - self->fewest_handles >= self->batch) collect_handles(L, self);

  for (ty_device_kind kind = TY_CPU; kind <= TY_CUDA; kind++) {
    byte_account *account = &self->bytes[kind];
    size_t in_use = bytes_in_use(self, kind);
    if (in_use < account->live) account->live = in_use;
    if (in_use < account->due / 4) account->due = smaller(account->due, in_use + usual_headroom(in_use));
    if (in_use >= account->due) collect_bytes(L, self, kind);
  }
}
