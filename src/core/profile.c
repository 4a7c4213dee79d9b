/* Profiling: an interceptor that times each operation, by the host's clock and, on a GPU, by two events. */
#include "core/dispatch.h"
#include "memory/budget.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_ENTRIES = 1000000 };

typedef struct {
  ty_event *before, *after;
} event_pair;

struct ty_profile {
  ty_interceptor interceptor;
  ty_interceptor *outer;
  bool is_running;
  double origin;
  int64_t count, capacity;
  ty_profile_entry *entries;
  event_pair *events; /* of each entry */
  ty_budget *budget;
  size_t charged;
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* ---- What a call touches ---- */

/* A copy between the host and a GPU counts as the GPU's work. One between two GPUs counts as the source's. */
static ty_device device_of(const ty_call *call) {
  for (const ty_operand *operand = call->operands; operand && operand < call->operands + call->operand_count; operand++)
    if (operand->tensor && !ty_is_on_cpu(operand->tensor)) return ty_device_of(operand->tensor);
  return call->out ? ty_device_of(call->out) : ty_arena_location(call->arena).device;
}

static int64_t distinct_bytes(const ty_tensor *tensor) {
  return tensor ? ty_min(ty_nbytes(tensor), ty_span(tensor)) : 0;
}

static int64_t bytes_of(const ty_call *call, const ty_tensor *result) {
  if (call->op->flags & TY_NO_TRAFFIC) return 0;
  int64_t bytes = distinct_bytes(call->out) + distinct_bytes(result);
  for (int i = 0; i < call->operand_count; i++) {
    const ty_tensor *operand = call->operands[i].tensor;
    if (operand && result && operand->storage == result->storage) return 0; /* a view */
    bytes += distinct_bytes(operand);
  }
  for (int i = 0; i < TY_FURTHER_RESULTS; i++)
    if (call->further[i]) bytes += distinct_bytes(*call->further[i]);
  return bytes;
}

/* ---- Recording ---- */

static ty_status make_room(ty_profile *profile) {
  if (profile->count == MOST_ENTRIES) return TY_REFUSE("a profile holds at most %d operations", MOST_ENTRIES);
  if (profile->count < profile->capacity) return TY_OK;
  size_t capacity = (size_t)ty_max(2 * profile->capacity, 64);
  size_t bytes = capacity * (sizeof(ty_profile_entry) + sizeof(event_pair));
  if (profile->budget) TY_TRY(ty_budget_charge(profile->budget, TY_CPU, bytes - profile->charged));
  profile->charged = bytes;
  ty_profile_entry *entries = realloc(profile->entries, capacity * sizeof *entries);
  if (entries) profile->entries = entries;
  event_pair *events = entries ? realloc(profile->events, capacity * sizeof *events) : NULL;
  if (!events) return TY_NO_HOST_MEMORY();
  profile->events = events;
  profile->capacity = (int64_t)capacity;
  return TY_OK;
}

static void free_events(event_pair *events) {
  ty_event_free(events->before);
  ty_event_free(events->after);
}

/* Both events are recorded once now, which allocates them. So nothing can run out of memory after the operation has
 * run. */
static ty_status begin_on_gpu(int device, event_pair *events, ty_stream **stream) {
  TY_TRY(ty_cuda_current_stream(device, stream));
  TY_TRY(ty_event_new(&events->after));
  TY_TRY(ty_event_record(events->after, *stream));
  TY_TRY(ty_event_new(&events->before));
  return ty_event_record(events->before, *stream);
}

static ty_status time_call(ty_interceptor *interceptor, const ty_call *call, ty_tensor **result,
                           ty_status (*proceed)(const ty_call *call, ty_tensor **result)) {
  ty_profile *profile = (ty_profile *)interceptor;
  TY_TRY(make_room(profile));
  ty_device device = device_of(call);
  event_pair events = {NULL};
  ty_stream *stream = NULL;
  ty_status status = device.kind == TY_CUDA ? begin_on_gpu(device.index, &events, &stream) : TY_OK;
  double start = now();
  if (status == TY_OK)
    status = profile->outer ? profile->outer->around(profile->outer, call, result, proceed) : proceed(call, result);
  double seconds = now() - start;
  if (status != TY_OK) {
    free_events(&events);
    return status;
  }
  if (stream) (void)ty_event_record(events.after, stream); /* a lost GPU shows when the profile stops */
  start -= profile->origin;
  profile->events[profile->count] = events;
  profile->entries[profile->count++] = (ty_profile_entry){
      call->op->name, device, bytes_of(call, result && !call->out ? *result : NULL), start, seconds, start, seconds};
  return TY_OK;
}

ty_status ty_profile_start(ty_profile **result) {
  TY_TRY(ty_synchronize());
  ty_profile *profile = *result = calloc(1, sizeof *profile);
  if (!profile) return TY_NO_HOST_MEMORY();
  *profile = (ty_profile){{time_call}, .is_running = true, .origin = now(), .budget = ty_budget_selected()};
  ty_budget_retain(profile->budget);
  profile->outer = ty_set_interceptor(&profile->interceptor);
  return TY_OK;
}

static void stop_intercepting(ty_profile *profile) {
  if (profile->is_running) ty_set_interceptor(profile->outer);
  profile->is_running = false;
}

/* ---- Reading ---- */

/* A GPU was idle when its first operation started, so at that moment its clock and the host's can be lined up. */
static ty_status read_gpu_times(ty_profile *profile, int64_t index, int64_t first_on_its_gpu) {
  ty_profile_entry *entry = &profile->entries[index];
  double since_first, milliseconds;
  TY_TRY(ty_event_elapsed_ms(profile->events[first_on_its_gpu].before, profile->events[index].before, &since_first));
  TY_TRY(ty_event_elapsed_ms(profile->events[index].before, profile->events[index].after, &milliseconds));
  entry->start = profile->entries[first_on_its_gpu].host_start + since_first * 1e-3;
  entry->seconds = milliseconds * 1e-3;
  return TY_OK;
}

ty_status ty_profile_stop(ty_profile *profile, const ty_profile_entry **entries, int64_t *count) {
  int64_t firsts[TY_MAX_GPUS] = {0}; /* counted from 1 */
  stop_intercepting(profile);
  for (int64_t i = 0; i < profile->count; i++) {
    ty_device device = profile->entries[i].device;
    if (device.kind == TY_CPU) continue;
    if (firsts[device.index] == 0) firsts[device.index] = i + 1;
    TY_TRY(read_gpu_times(profile, i, firsts[device.index] - 1));
  }
  *entries = profile->entries;
  *count = profile->count;
  return TY_OK;
}

void ty_profile_free(ty_profile *profile) {
  if (!profile) return;
  stop_intercepting(profile);
  for (int64_t i = 0; i < profile->count; i++) free_events(&profile->events[i]);
  if (profile->budget) ty_budget_let_go(profile->budget, TY_CPU, profile->charged);
  free(profile->entries);
  free(profile->events);
  free(profile);
}
