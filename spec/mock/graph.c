/* Graphs that run their steps in the least likely order: always the latest one whose needs are met. As with a library
 * on a card, a plain product cannot be renewed. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  mock_action *action;
  void *payload;
  size_t size;
  bool is_queued;
  int need_count, needs[TY_GRAPH_NEEDS];
} node;

typedef struct {
  int device, count;
  node nodes[];
} mock_graph;

static _Thread_local node *capturing;

bool mock_is_capturing(void) { return capturing != NULL; }

ty_status mock_capture(mock_action *action, const void *payload, size_t size) {
  if (capturing->payload) return TY_FAIL(TY_DEVICE_ERROR, "the mock captures one plan for each step");
  if (!(capturing->payload = malloc(size))) return TY_NO_HOST_MEMORY();
  memcpy(capturing->payload, payload, size);
  capturing->action = action;
  capturing->size = size;
  return TY_OK;
}

static ty_status capture_step(mock_graph *self, const ty_graph_steps *steps, int step) {
  capturing = &self->nodes[step];
  free(capturing->payload);
  capturing->payload = NULL;
  ty_status status = steps->queue(steps->context, step, &(ty_queue){self->device});
  capturing = NULL;
  return status;
}

ty_status mock_graph_new(int device, const ty_graph_steps *steps, void **graph) {
  mock_graph *self = calloc(1, sizeof *self + (size_t)steps->count * sizeof(node));
  if (!self) return TY_NO_HOST_MEMORY();
  *self = (mock_graph){device, steps->count};
  ty_status status = TY_OK;
  for (int i = 0; i < steps->count && status == TY_OK; i++) {
    self->nodes[i].need_count = steps->list_needs(steps->context, i, self->nodes[i].needs);
    status = capture_step(self, steps, i);
  }
  if (status == TY_OK)
    *graph = self;
  else
    mock_graph_free(self);
  return status;
}

ty_status mock_graph_renew(void *graph, const ty_graph_steps *steps, int step) {
  mock_graph *self = graph;
  if (mock_is_library_call(self->nodes[step].action)) return TY_REFUSE("the step is a library's");
  return capture_step(self, steps, step);
}

static bool is_ready(const mock_graph *self, const node *candidate) {
  for (int i = 0; i < candidate->need_count; i++)
    if (!self->nodes[candidate->needs[i]].is_queued) return false;
  return !candidate->is_queued;
}

ty_status mock_graph_launch(const ty_queue *queue, void *graph) {
  mock_graph *self = graph;
  for (int i = 0; i < self->count; i++) self->nodes[i].is_queued = false;
  for (int left = self->count; left > 0; left--) {
    node *next = &self->nodes[self->count - 1];
    while (!is_ready(self, next)) next--;
    next->is_queued = true;
    TY_TRY(mock_enqueue(queue, next->action, next->payload, next->size));
  }
  return TY_OK;
}

void mock_graph_free(void *graph) {
  mock_graph *self = graph;
  for (int i = 0; i < self->count; i++) free(self->nodes[i].payload);
  free(self);
}
