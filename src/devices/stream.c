#include "devices/stream.h"

#include <math.h>
#include <stdlib.h>

/* ---- The pool ---- */

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static ty_stream *_Atomic all_streams;
static ty_stream *idle_streams[TY_MAX_GPUS];

static ty_status make_stream(int device, ty_stream **made) {
  ty_stream *stream = calloc(1, sizeof *stream);
  if (!stream) return TY_NO_HOST_MEMORY();
  stream->queue.device = device;
  ty_status status = ty_gpu->queue_new(&stream->queue);
  if (status != TY_OK) {
    free(stream);
    return status;
  }
  pthread_mutex_init(&stream->lock, NULL);
  stream->next_made = all_streams;
  all_streams = *made = stream;
  return TY_OK;
}

ty_status ty_stream_new(int device, ty_stream **stream) {
  TY_TRY(ty_resolve_gpu(&device));
  ty_status status = TY_OK;
  pthread_mutex_lock(&pool_lock);
  *stream = idle_streams[device];
  if (*stream)
    idle_streams[device] = (*stream)->next_idle;
  else
    status = make_stream(device, stream);
  pthread_mutex_unlock(&pool_lock);
  if (status == TY_OK) atomic_store(&(*stream)->references, 1);
  return status;
}

void ty_stream_retain(ty_stream *stream) {
  if (stream) atomic_fetch_add(&stream->references, 1);
}

void ty_stream_release(ty_stream *stream) {
  if (!stream || atomic_fetch_sub(&stream->references, 1) != 1 || ty_gpu_is_out_of_reach()) return;
  pthread_mutex_lock(&pool_lock);
  stream->next_idle = idle_streams[stream->queue.device];
  idle_streams[stream->queue.device] = stream;
  pthread_mutex_unlock(&pool_lock);
}

int ty_stream_device(const ty_stream *stream) { return stream->queue.device; }

void *ty_stream_native(const ty_stream *stream) { return stream->queue.native; }

/* ---- Marks ---- */

static void note_finished(ty_stream *stream, uint64_t tick) {
  uint64_t known = atomic_load(&stream->finished);
  while (known < tick && !atomic_compare_exchange_weak(&stream->finished, &known, tick)) continue;
}

/* The earliest event that comes after the mark. If there is none, the oldest is recorded again: whoever still holds
 * that one then waits longer than need be, which is safe. */
static ty_status event_after(ty_mark mark, ty_stream_event *found) {
  ty_stream *stream = mark.stream;
  ty_status status = TY_OK;
  pthread_mutex_lock(&stream->lock);
  ty_stream_event *earliest = NULL, *oldest = stream->events;
  for (ty_stream_event *point = stream->events; point < stream->events + TY_STREAM_EVENTS; point++) {
    if (point->tick >= mark.tick && (!earliest || point->tick < earliest->tick)) earliest = point;
    if (point->tick < oldest->tick) oldest = point;
  }
  if (!earliest) {
    earliest = oldest;
    uint64_t tick = atomic_load(&stream->issued);
    if (!oldest->event) status = ty_gpu->event_new(stream->queue.device, false, &oldest->event);
    if (status == TY_OK) status = ty_gpu->record(&stream->queue, oldest->event);
    if (status == TY_OK) oldest->tick = tick;
  }
  *found = *earliest;
  pthread_mutex_unlock(&stream->lock);
  return status;
}

ty_status ty_mark_pin_down(ty_mark mark) {
  ty_stream_event point;
  return event_after(mark, &point);
}

static bool has_reached(ty_stream *stream, ty_stream_event point) {
  bool done = false;
  if (ty_gpu->is_done(&stream->queue, point.event, &done) == TY_OK && done) note_finished(stream, point.tick);
  return done;
}

void ty_mark_poll(ty_mark mark) {
  if (!ty_mark_is_pending(mark) || ty_gpu_is_out_of_reach()) return;
  /* An event takes a moment to complete even on an idle stream, so the stream is asked first. */
  ty_stream_event point = {NULL, atomic_load(&mark.stream->issued)};
  if (!has_reached(mark.stream, point) && event_after(mark, &point) == TY_OK) has_reached(mark.stream, point);
}

static ty_status host_awaits(ty_stream *stream, ty_stream_event point) {
  TY_TRY(ty_gpu->host_waits(&stream->queue, point.event));
  note_finished(stream, point.tick);
  return TY_OK;
}

/* If there is no event to be had, the host waits for the whole stream. So this fails only when the GPU is lost. */
ty_status ty_mark_await_foreign(ty_mark mark, const ty_queue *waiter) {
  if (!ty_mark_is_pending(mark)) return TY_OK;
  TY_TRY(ty_check_gpu_in_reach());
  ty_stream_event end = {NULL, atomic_load(&mark.stream->issued)}, point;
  if ((waiter || end.tick > mark.tick) && event_after(mark, &point) == TY_OK) {
    if (!waiter) return host_awaits(mark.stream, point);
    if (ty_gpu->queue_waits(waiter, point.event) == TY_OK) return TY_OK;
  }
  return host_awaits(mark.stream, end);
}

ty_status ty_mark_await(ty_mark mark, ty_stream *waiter) {
  return mark.stream == waiter ? TY_OK : ty_mark_await_foreign(mark, waiter ? &waiter->queue : NULL);
}

/* ---- Waiting. A fresh mark also covers work that a C host queued by itself. ---- */

ty_status ty_stream_wait(ty_stream *stream, ty_stream *other) { return ty_mark_await(ty_stream_mark(other), stream); }

ty_status ty_stream_wait_foreign(ty_stream *stream, void *native) {
  if (native == stream->queue.native) return TY_OK;
  void *event;
  TY_TRY(ty_gpu->event_new(stream->queue.device, false, &event));
  ty_status status = ty_gpu->record(&(ty_queue){stream->queue.device, native}, event);
  if (status == TY_OK) status = ty_gpu->queue_waits(&stream->queue, event);
  ty_gpu->event_free(event);
  return status;
}

ty_status ty_stream_synchronize(ty_stream *stream) {
  TY_TRY(ty_stream_wait(NULL, stream));
  return ty_report_late_fault();
}

ty_status ty_cuda_synchronize(int device) {
  TY_TRY(ty_resolve_gpu(&device));
  for (ty_stream *stream = all_streams; stream; stream = stream->next_made)
    if (stream->queue.device == device) TY_TRY(ty_stream_wait(NULL, stream));
  return ty_report_late_fault();
}

static ty_status wait_for_all_streams(void) {
  for (ty_stream *stream = all_streams; stream; stream = stream->next_made) TY_TRY(ty_stream_wait(NULL, stream));
  return TY_OK;
}

ty_status ty_synchronize(void) {
  if (!all_streams || ty_gpu_is_out_of_reach()) return TY_OK;
  TY_TRY(wait_for_all_streams());
  return ty_report_late_fault();
}

static void describe_bad_parameter(int64_t kind, double value, double bound) {
  if (kind == TY_FAULT_PROBABILITY)
    ty_set_error("a probability must be from 0 to 1, got %.9g", value);
  else if (kind == TY_FAULT_POISSON_RATE && value > bound && value < INFINITY)
    ty_set_error("the counts for a rate of %g may not fit their dtype, which takes rates up to %g", value, bound);
  else if (kind == TY_FAULT_POISSON_RATE)
    ty_set_error("a rate must be finite and not negative, got %g", value);
  else
    ty_set_error("a %s must be finite and above 0, got %g", kind == TY_FAULT_CONCENTRATION ? "concentration" : "rate",
                 value);
}

ty_status ty_fault_error(const ty_fault *fault, bool late) {
  if (fault->kind >= TY_FAULT_PROBABILITY)
    describe_bad_parameter(fault->kind, double_from_bits(fault->value), double_from_bits(fault->bound));
  else if (fault->kind == TY_FAULT_DIVISION)
    ty_set_error("integer division by zero");
  else if (fault->kind == TY_FAULT_RATE)
    ty_set_error("the function for 'lr' gave a rate that is negative or not finite");
  else if (fault->kind == TY_FAULT_ORDER)
    ty_set_error("the points to search among must be in ascending order, and not NaN");
  else if (fault->kind == TY_FAULT_RANGE)
    ty_set_error("the elements have no finite range: give the option 'range', which leaves NaN and infinities out");
  else if (fault->kind == TY_FAULT_LENGTH)
    ty_set_error("the length %lld is out of range for %lld keys", fault->value, fault->bound);
  else if (fault->kind == TY_FAULT_LABEL && fault->value < 1)
    ty_set_error("%lld is no label: labels count from 1, so add 1 to ids that count from 0", fault->value);
  else if (fault->kind == TY_FAULT_LABEL)
    ty_set_error("label %lld is out of range for %lld classes", fault->value, fault->bound);
  else if (fault->value == 0)
    ty_set_error("position 0 does not exist: positions count from 1");
  else
    ty_set_error("position %lld is out of range for size %lld", fault->value, fault->bound);
  if (late) ty_set_error("an earlier %s failed on the GPU: %s", fault->operation, ty_error_message());
  return TY_BAD_ARGUMENT;
}

/* An optimiser's step that is still queued must find the fault there, so all streams finish first. */
ty_status ty_report_late_fault(void) {
  ty_fault fault;
  if (!ty_gpu->has_fault()) return TY_OK;
  TY_TRY(wait_for_all_streams());
  TY_TRY(ty_gpu->take_fault(&fault));
  return ty_fault_error(&fault, true);
}
