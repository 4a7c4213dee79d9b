/* Streams, and points in their work.
 *
 * A stream counts what is queued on it, so remembering a point costs no call to the GPU: an event is recorded only
 * when something else has to wait for one. Streams are pooled and never destroyed, so a mark cannot dangle. */
#pragma once

#include "devices/device.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TY_STREAM_EVENTS = 8 };

typedef struct {
  void *event;
  uint64_t tick; /* the event comes after this much work */
} ty_stream_event;

struct ty_stream {
  ty_queue queue;
  _Atomic uint64_t issued;
  _Atomic uint64_t finished; /* as far as is known */
  atomic_int references;
  pthread_mutex_t lock; /* over the events */
  ty_stream_event events[TY_STREAM_EVENTS];
  ty_stream *next_made, *next_idle;
};

/* A point on a stream: the end of its first `tick` pieces of work. A mark without a stream has always passed. */
typedef struct {
  ty_stream *stream;
  uint64_t tick;
} ty_mark;

/* Call this after queueing the work. */
static inline ty_mark ty_stream_mark(ty_stream *stream) {
  return (ty_mark){stream, atomic_fetch_add(&stream->issued, 1) + 1};
}

/* Goes by what is known already, with no call to the GPU. */
static inline bool ty_mark_is_pending(ty_mark mark) {
  return mark.stream && mark.tick > atomic_load_explicit(&mark.stream->finished, memory_order_acquire);
}

/* Asks the GPU whether the mark has passed. */
void ty_mark_poll(ty_mark mark);
/* Makes `waiter`, or the host if it is NULL, wait for the mark. */
ty_status ty_mark_await(ty_mark mark, ty_stream *waiter);
/* Records an event at the mark now, so that a later wait for it is not a wait for all that was queued since. */
ty_status ty_mark_pin_down(ty_mark mark);

/* The same wait, by a stream that is not Tycho's. */
ty_status ty_mark_await_foreign(ty_mark mark, const ty_queue *waiter);
/* Later work on `stream` waits for what is now queued on a stream that is not Tycho's, on the same GPU. */
ty_status ty_stream_wait_foreign(ty_stream *stream, void *native);

/* The error for a fault that a kernel found. */
ty_status ty_fault_error(const ty_fault *fault, bool late);
/* To be called after each wait that the user asked for. */
ty_status ty_report_late_fault(void);
