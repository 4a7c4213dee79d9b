/* A stand-in for the CUDA backend, for tests alone. It is as unforgiving as a GPU may be: device memory cannot be
 * touched from the host, and work runs as late as the rules allow, so a missing wait gives wrong numbers. */
#pragma once

#include "plans/gpu_backend.h"

enum { MOCK_DEVICES = 2 };
#define MOCK_DEVICE_BYTES ((size_t)4 << 30)

/* ---- Memory ---- */

ty_status mock_memory_source(int device, ty_memory_source *source);
/* Checks that `device` can reach `bytes` from the pointer at `pointer`, and replaces it by where they really are.
 * NULL stays NULL. */
ty_status mock_reach(int device, void *pointer, int64_t bytes);
bool mock_is_pinned(const char *address);

/* ---- Queues ---- */

typedef ty_status mock_action(int device, void *payload);

/* Copies the payload, and runs the action on the copy once a wait depends on it. */
ty_status mock_enqueue(const ty_queue *queue, mock_action *action, const void *payload, size_t size);
/* For a running action: leaves a fault for the thread that queued it. */
ty_status mock_leave_fault(ty_fault fault);
/* Whether that thread has one. */
bool mock_is_spoilt(void);

ty_status mock_queue_new(ty_queue *queue);
ty_status mock_event_new(int device, bool timed, void **event);
void mock_event_free(void *event);
ty_status mock_record(const ty_queue *queue, void *event);
ty_status mock_queue_waits(const ty_queue *queue, void *event);
ty_status mock_host_waits(const ty_queue *queue, void *event);
ty_status mock_is_done(const ty_queue *queue, void *event, bool *done);
ty_status mock_elapsed_ms(void *earlier, void *later, double *milliseconds);
bool mock_has_fault(void);
ty_status mock_take_fault(ty_fault *fault);

/* ---- Graphs ---- */

/* While a step is captured, what is queued goes there. */
bool mock_is_capturing(void);
ty_status mock_capture(mock_action *action, const void *payload, size_t size);
bool mock_is_library_call(mock_action *action);

ty_status mock_graph_new(int device, const ty_graph_steps *steps, void **graph);
ty_status mock_graph_renew(void *graph, const ty_graph_steps *steps, int step);
ty_status mock_graph_launch(const ty_queue *queue, void *graph);
void mock_graph_free(void *graph);

/* ---- Plans ---- */

/* Only a plan that a GPU runs otherwise than the CPU needs a mock_run_NAME or a mock_supports_NAME of its own. */
#define X(name)                                                                                                        \
  ty_status mock_queue_##name(const ty_queue *queue, const ty_##name##_plan *plan);                                    \
  ty_status mock_run_##name(const ty_queue *none, const ty_##name##_plan *plan);                                       \
  bool mock_supports_##name(const ty_##name##_plan *plan);
TY_PLANS(X)
#undef X

#define MOCK_SUPPORTS_ALL(name)                                                                                        \
  bool mock_supports_##name(const ty_##name##_plan *plan) { return (void)plan, true; }

bool mock_supports(ty_device device, ty_plan_kind kind, const void *plan);
ty_status mock_convert(ty_walk walk, ty_plan_operand to, ty_plan_operand from);
/* One part of the projections, without their norm and their chain. */
ty_status mock_run_linear(const ty_projections_plan *rows, const ty_projection *part);

/* ---- scratch.c ---- */

/* While the action runs, ty_scratch gives host memory. */
ty_status mock_run_with_scratch(mock_action *action, int device, void *payload);
