#include "shortage.h"

#include "devices/stream.h"

#include <errno.h>
#include <sys/mman.h>

static atomic_bool is_on, is_lasting;
static atomic_long until_failure, live;

void start_shortage(long spared, bool lasts) {
  until_failure = spared;
  is_lasting = lasts;
  is_on = true;
}

bool end_shortage(void) {
  is_on = false;
  return until_failure < 0;
}

long live_blocks(void) { return live; }

static bool runs_short(void) {
  long left = is_on ? until_failure-- : 1;
  bool fails = left == 0 || (left < 0 && is_lasting);
  if (fails) errno = ENOMEM;
  return fails;
}

/* ---- The host ---- */

static void *counted(void *block) {
  live += block != NULL;
  return block;
}

#define WRAP(type, name, parameters, result)                                                                           \
  type __real_##name parameters;                                                                                       \
  type __wrap_##name parameters { return result; }

/* clang-format off */
WRAP(void *, malloc, (size_t size), runs_short() ? NULL : counted(__real_malloc(size)))
WRAP(void *, calloc, (size_t count, size_t size), runs_short() ? NULL : counted(__real_calloc(count, size)))
WRAP(void *, aligned_alloc, (size_t align, size_t size),
     runs_short() ? NULL : counted(__real_aligned_alloc(align, size)))
WRAP(void *, realloc, (void *block, size_t size),
     !block ? __wrap_malloc(size) : runs_short() ? NULL : __real_realloc(block, size))
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     runs_short() ? MAP_FAILED : __real_mmap(at, size, access, flags, file, offset))
WRAP(int, mprotect, (void *at, size_t size, int access),
     access != PROT_NONE && runs_short() ? -1 : __real_mprotect(at, size, access))
WRAP(int, pthread_create, (pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *), void *context),
     runs_short() ? EAGAIN : __real_pthread_create(thread, options, run, context))
/* clang-format on */

void __real_free(void *block);

void __wrap_free(void *block) {
  live -= block != NULL;
  __real_free(block);
}

/* Lua counts on a block being able to shrink. It also drops a finalizer that it has no memory to call, which no module
 * can make up for; so nothing fails while the collector, which is stopped just then, calls one. */
static void *allocate_for_lua(void *state, void *block, size_t old_size, size_t size) {
  bool can_fail = state && (!block || size > old_size) && lua_gc(state, LUA_GCISRUNNING) > 0;
  if (size > 0) return can_fail && runs_short() ? NULL : __real_realloc(block, size);
  __real_free(block);
  return NULL;
}

lua_State *new_scarce_state(void) {
  lua_State *state = lua_newstate(allocate_for_lua, NULL);
  lua_setallocf(state, allocate_for_lua, state);
  return state;
}

/* ---- The GPU. The mock's sources call the real mmap, so they are wrapped as a whole. ---- */

static const ty_gpu_backend *real_gpu;
static ty_memory_source real_sources[1 + TY_MAX_GPUS]; /* pinned memory's comes first */

#define UNLESS_SHORT(call) (runs_short() ? TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on purpose") : (call))

static ty_status reserve_pinned(int device, size_t bytes, char **address) {
  return UNLESS_SHORT(real_sources[0].reserve(device, bytes, address));
}

static ty_status reserve(int device, size_t bytes, char **address) {
  return UNLESS_SHORT(real_sources[1 + device].reserve(device, bytes, address));
}

static ty_status map(int device, char *address, size_t bytes) {
  return UNLESS_SHORT(real_sources[1 + device].map(device, address, bytes));
}

static ty_status memory_source(int device, ty_memory_source *source) {
  TY_TRY(real_gpu->memory_source(device, source));
  real_sources[1 + device] = *source;
  source->reserve = device == TY_HOST ? reserve_pinned : reserve;
  if (source->map) source->map = map;
  return TY_OK;
}

static ty_status queue_new(ty_queue *queue) { return UNLESS_SHORT(real_gpu->queue_new(queue)); }

static ty_status event_new(int device, bool timed, void **event) {
  return UNLESS_SHORT(real_gpu->event_new(device, timed, event));
}

static ty_status record(const ty_queue *queue, void *event) { return UNLESS_SHORT(real_gpu->record(queue, event)); }

void include_gpu_in_shortage(void) {
  static ty_gpu_backend scarce;
  if (ty_check_gpu_in_reach() != TY_OK || ty_gpu == &scarce) return;
  real_gpu = ty_gpu;
  scarce = *real_gpu;
  scarce.memory_source = memory_source;
  scarce.queue_new = queue_new;
  scarce.event_new = event_new;
  scarce.record = record;
  ty_gpu = &scarce;
}
