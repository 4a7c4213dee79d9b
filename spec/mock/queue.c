/* Queues that run nothing until the host waits, and then only what that wait depends on. The waiting thread does the
 * work, under one lock. */
#include "mock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A real queue also gets on by itself when it is full, or while it is polled. */
enum { QUEUE_BYTES = 64 << 20, POLLS_IGNORED = 100 };

typedef struct work {
  struct work *next;
  mock_action *action;
  uint64_t thread;
  size_t size;
  max_align_t payload[];
} work;

typedef struct line {
  int device, polls;
  work *first, *last;
  uint64_t queued, done;
  size_t bytes;
  struct line *next_made;
} line;

/* The end of the first `count` pieces of work. Without a line, a point that has passed. */
typedef struct {
  line *line;
  uint64_t count;
} point;

typedef struct {
  int device, references, polls;
  bool timed;
  point recorded;
  double milliseconds;
} event;

typedef struct left_fault {
  struct left_fault *next;
  uint64_t thread;
  ty_fault fault;
} left_fault;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static line *lines;
static left_fault *faults;
static uint64_t running_for; /* the thread that queued the running work */
static char loss[256];       /* why work failed; as with a card, that is for good */

/* Not pthread_self, which a later thread can have again. */
static uint64_t this_thread(void) {
  static uint64_t threads;
  /* Sanitizers now and then misread so small a block of dynamic thread-local storage, and crash. */
  static _Thread_local __attribute__((tls_model("initial-exec"))) uint64_t number;
  if (!number) number = ++threads;
  return number;
}

static ty_status unlock_with(ty_status status) {
  if (loss[0]) status = TY_FAIL(TY_DEVICE_ERROR, "the mock GPU is lost: %s", loss);
  pthread_mutex_unlock(&lock);
  return status;
}

/* ---- Running ---- */

static bool has_passed(point at) { return !at.line || at.line->done >= at.count; }

static point end_of(line *on) { return (point){on, on->queued}; }

static void run_next(line *on) {
  work *next = on->first;
  on->first = next->next;
  running_for = next->thread;
  if (mock_run_with_scratch(next->action, on->device, next->payload) != TY_OK && !loss[0])
    snprintf(loss, sizeof loss, "%s", ty_error_message());
  on->done++;
  on->bytes -= next->size;
  free(next);
}

static void run_until(point at) {
  while (!has_passed(at)) run_next(at.line);
}

static ty_status append(line *on, mock_action *action, const void *payload, size_t size) {
  while (on->bytes > QUEUE_BYTES) run_next(on);
  work *added = malloc(sizeof *added + size);
  if (!added) return TY_NO_HOST_MEMORY();
  *added = (work){NULL, action, this_thread(), size};
  memcpy(added->payload, payload, size);
  *(on->first ? &on->last->next : &on->first) = added;
  on->last = added;
  on->queued++;
  on->bytes += size;
  on->polls = 0;
  return TY_OK;
}

ty_status mock_enqueue(const ty_queue *queue, mock_action *action, const void *payload, size_t size) {
  if (mock_is_capturing()) return mock_capture(action, payload, size);
  pthread_mutex_lock(&lock);
  return unlock_with(append(queue->native, action, payload, size));
}

ty_status mock_queue_new(ty_queue *queue) {
  line *made = malloc(sizeof *made);
  if (!made) return TY_NO_HOST_MEMORY();
  pthread_mutex_lock(&lock);
  *made = (line){queue->device, .next_made = lines};
  queue->native = lines = made;
  pthread_mutex_unlock(&lock);
  return TY_OK;
}

/* ---- Events ---- */

ty_status mock_event_new(int device, bool timed, void **handle) {
  event *made = malloc(sizeof *made);
  if (!made) return TY_NO_HOST_MEMORY();
  *made = (event){device, .references = 1, .timed = timed};
  *handle = made;
  return TY_OK;
}

static void let_go(event *held) {
  if (--held->references == 0) free(held);
}

void mock_event_free(void *handle) {
  pthread_mutex_lock(&lock);
  let_go(handle);
  pthread_mutex_unlock(&lock);
}

typedef struct {
  event *event;
  point at;
} stamp;

static ty_status run_stamp(int device, void *payload) {
  (void)device;
  stamp *mark = payload;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  bool is_latest = mark->event->recorded.line == mark->at.line && mark->event->recorded.count == mark->at.count;
  if (is_latest) mark->event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
  let_go(mark->event);
  return TY_OK;
}

ty_status mock_record(const ty_queue *queue, void *handle) {
  event *target = handle;
  static line default_stream; /* on which nothing works */
  line *on = queue->native ? queue->native : &default_stream;
  if (target->device != queue->device)
    return TY_FAIL(TY_DEVICE_ERROR, "an event of mock GPU %d was recorded on GPU %d", target->device, queue->device);
  pthread_mutex_lock(&lock);
  ty_status status = append(on, run_stamp, &(stamp){target, {on, on->queued + 1}}, sizeof(stamp));
  if (status == TY_OK) {
    target->references++;
    target->polls = 0;
    target->recorded = end_of(on);
  }
  if (on == &default_stream) run_until(end_of(on));
  return unlock_with(status);
}

ty_status mock_elapsed_ms(void *earlier, void *later, double *milliseconds) {
  const event *start = earlier, *end = later;
  pthread_mutex_lock(&lock);
  *milliseconds = end->milliseconds - start->milliseconds;
  bool known = start->timed && end->timed && has_passed(start->recorded) && has_passed(end->recorded);
  return unlock_with(known ? TY_OK : TY_FAIL(TY_DEVICE_ERROR, "the mock GPU has no time for these events"));
}

/* ---- Waiting ---- */

static ty_status run_wait(int device, void *payload) {
  (void)device;
  run_until(*(point *)payload);
  return TY_OK;
}

ty_status mock_queue_waits(const ty_queue *queue, void *handle) {
  pthread_mutex_lock(&lock);
  return unlock_with(append(queue->native, run_wait, &((event *)handle)->recorded, sizeof(point)));
}

static point awaited(const ty_queue *queue, const event *until) {
  return until ? until->recorded : end_of(queue->native);
}

ty_status mock_host_waits(const ty_queue *queue, void *handle) {
  pthread_mutex_lock(&lock);
  run_until(awaited(queue, handle));
  return unlock_with(TY_OK);
}

ty_status mock_is_done(const ty_queue *queue, void *handle, bool *done) {
  pthread_mutex_lock(&lock);
  int *polls = handle ? &((event *)handle)->polls : &((line *)queue->native)->polls;
  point at = awaited(queue, handle);
  if (!has_passed(at) && ++*polls > POLLS_IGNORED) run_until(at);
  *done = has_passed(at);
  return unlock_with(TY_OK);
}

/* ---- Faults: each thread keeps its first ---- */

static left_fault **fault_of(uint64_t thread) {
  left_fault **link = &faults;
  while (*link && (*link)->thread != thread) link = &(*link)->next;
  return link;
}

ty_status mock_leave_fault(ty_fault fault) {
  left_fault **link = fault_of(running_for);
  if (*link) return TY_OK;
  *link = malloc(sizeof **link);
  if (!*link) return TY_NO_HOST_MEMORY();
  **link = (left_fault){NULL, running_for, fault};
  return TY_OK;
}

bool mock_is_spoilt(void) { return *fault_of(running_for) != NULL; }

bool mock_has_fault(void) {
  pthread_mutex_lock(&lock);
  bool has = *fault_of(this_thread()) != NULL;
  pthread_mutex_unlock(&lock);
  return has;
}

ty_status mock_take_fault(ty_fault *fault) {
  pthread_mutex_lock(&lock);
  left_fault **link = fault_of(this_thread()), *found = *link;
  if (!found) abort(); /* the engine asks only when there is one */
  *fault = found->fault;
  *link = found->next;
  free(found);
  pthread_mutex_unlock(&lock);
  return TY_OK;
}
