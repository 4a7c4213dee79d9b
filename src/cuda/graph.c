/* CUDA graphs, captured from the code that launches eagerly. Each step is captured after just the nodes that it needs,
 * so steps that have nothing to do with each other run side by side. Tycho's own kernels all come through here: that
 * lets one start while the one before it ends, and lets its node be given new parameters. */
#include "cuda/runtime.h"

#include <pthread.h>
#include <stdlib.h>

/* A library may end its work in several nodes. */
enum { MOST_ENDS = 4 };

typedef struct {
  int first_launch, launch_count;
  bool has_foreign_nodes;
  int end_count;
  CUgraphNode ends[MOST_ENDS];
} graph_step;

typedef struct kept_object {
  void *object;
  void (*release)(void *object);
  struct kept_object *next;
} kept_object;

typedef struct {
  ty_queue queue; /* that it was captured on */
  bool overlaps_launches;
  CUgraph graph;
  CUgraphExec executable;
  CUgraphNode *launches;
  int launch_count, launch_capacity;
  kept_object *kept;
  graph_step steps[];
} gpu_graph;

/* Whether this thread's launches run, or go into a graph. */
static _Thread_local struct {
  gpu_graph *capturing, *renewing;
  int next_launch, end_of_launches;
} redirection;

typedef struct {
  CUgraph graph;
  const CUgraphNode *ends;
  size_t end_count;
} capture_state;

static ty_status ask_about_capture(const gpu_graph *self, capture_state *state) {
  CUstreamCaptureStatus status;
  TY_TRY(gpu_check(gpu_driver.cuStreamGetCaptureInfo(self->queue.native, &status, NULL, &state->graph, &state->ends,
                                                     &state->end_count),
                   "capture a graph"));
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? TY_OK : TY_FAIL(TY_DEVICE_ERROR, "the work cannot be captured");
}

/* ---- Tycho's own kernels ---- */

static bool follows_one_kernel(const capture_state *state) {
  CUgraphNodeType type;
  return state->end_count == 1 && gpu_driver.cuGraphNodeGetType(state->ends[0], &type) == CUDA_SUCCESS &&
         type == CU_GRAPH_NODE_TYPE_KERNEL;
}

static ty_status make_room_for_launch(gpu_graph *self) {
  if (self->launch_count < self->launch_capacity) return TY_OK;
  int capacity = 2 * self->launch_capacity + 16;
  CUgraphNode *launches = realloc(self->launches, (size_t)capacity * sizeof *launches);
  if (!launches) return TY_NO_HOST_MEMORY();
  self->launches = launches;
  self->launch_capacity = capacity;
  return TY_OK;
}

static ty_status capture_launch(gpu_graph *self, const gpu_kernel_call *call) {
  capture_state state;
  TY_TRY(make_room_for_launch(self));
  TY_TRY(ask_about_capture(self, &state));
  CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  CUlaunchConfig launch = {call->blocks, 1, 1, call->threads, 1, 1, call->shared_bytes, self->queue.native, &early};
  launch.numAttrs = self->overlaps_launches && follows_one_kernel(&state);
  TY_TRY(gpu_check(gpu_driver.cuLaunchKernelEx(&launch, call->function, call->parameters, NULL), "capture a kernel"));
  TY_TRY(ask_about_capture(self, &state));
  self->launches[self->launch_count++] = state.ends[0];
  return TY_OK;
}

static ty_status renew_launch(const gpu_graph *self, const gpu_kernel_call *call) {
  if (redirection.next_launch == redirection.end_of_launches) return TY_REFUSE("the step has more kernels than it had");
  CUDA_KERNEL_NODE_PARAMS launch = {call->function,     call->blocks,    1, 1, call->threads, 1, 1,
                                    call->shared_bytes, call->parameters};
  return gpu_check(
      gpu_driver.cuGraphExecKernelNodeSetParams(self->executable, self->launches[redirection.next_launch++], &launch),
      "renew a graph");
}

ty_status gpu_queue_kernel(const ty_queue *queue, const gpu_kernel_call *call) {
  if (redirection.capturing) return capture_launch(redirection.capturing, call);
  if (redirection.renewing) return renew_launch(redirection.renewing, call);
  return gpu_check(gpu_driver.cuLaunchKernel(call->function, call->blocks, 1, 1, call->threads, 1, 1,
                                             call->shared_bytes, queue->native, call->parameters, NULL),
                   "launch a kernel");
}

/* ---- Capturing ---- */

bool gpu_is_capturing(void) { return redirection.capturing != NULL; }

ty_status gpu_keep_for_graph(void *object, void (*release)(void *object)) {
  kept_object *kept = malloc(sizeof *kept);
  if (!kept) return TY_NO_HOST_MEMORY();
  *kept = (kept_object){object, release, redirection.capturing->kept};
  redirection.capturing->kept = kept;
  return TY_OK;
}

static ty_status follow_needs(const gpu_graph *self, const ty_graph_steps *steps, int index) {
  int needs[TY_GRAPH_NEEDS], need_count = steps->list_needs(steps->context, index, needs);
  CUgraphNode nodes[TY_GRAPH_NEEDS * MOST_ENDS];
  size_t count = 0;
  for (int i = 0; i < need_count; i++)
    for (int end = 0; end < self->steps[needs[i]].end_count; end++) nodes[count++] = self->steps[needs[i]].ends[end];
  return gpu_check(gpu_driver.cuStreamUpdateCaptureDependencies(self->queue.native, nodes, count,
                                                                CU_STREAM_SET_CAPTURE_DEPENDENCIES),
                   "capture a graph");
}

static ty_status capture_step(gpu_graph *self, const ty_graph_steps *steps, int index, size_t *node_count) {
  graph_step *step = &self->steps[index];
  capture_state state;
  size_t nodes_before = *node_count;
  step->first_launch = self->launch_count;
  TY_TRY(follow_needs(self, steps, index));
  TY_TRY(steps->queue(steps->context, index, &self->queue));
  TY_TRY(ask_about_capture(self, &state));
  if (state.end_count > MOST_ENDS) return TY_FAIL(TY_DEVICE_ERROR, "a step ends in too many nodes");
  for (; (size_t)step->end_count < state.end_count; step->end_count++)
    step->ends[step->end_count] = state.ends[step->end_count];
  TY_TRY(gpu_check(gpu_driver.cuGraphGetNodes(state.graph, NULL, node_count), "capture a graph"));
  step->launch_count = self->launch_count - step->first_launch;
  step->has_foreign_nodes = *node_count != nodes_before + (size_t)step->launch_count;
  return TY_OK;
}

/* Relaxed, so that other threads, and libraries that set themselves up, can go on calling CUDA. */
static ty_status capture(gpu_graph *self, const ty_graph_steps *steps) {
  TY_TRY(gpu_check(gpu_driver.cuStreamBeginCapture(self->queue.native, CU_STREAM_CAPTURE_MODE_RELAXED),
                   "capture a graph"));
  ty_status status = TY_OK;
  size_t node_count = 0;
  redirection.capturing = self;
  for (int i = 0; i < steps->count && status == TY_OK; i++) status = capture_step(self, steps, i, &node_count);
  redirection.capturing = NULL;
  CUresult ended = gpu_driver.cuStreamEndCapture(self->queue.native, &self->graph);
  TY_TRY(status);
  TY_TRY(gpu_check(ended, "capture a graph"));
  return gpu_check(gpu_driver.cuGraphInstantiateWithFlags(&self->executable, self->graph, 0), "make a graph");
}

/* No other work may come onto a stream that is being captured, so each GPU has one for nothing else. */
static ty_status capture_in_turn(gpu_graph *self, const ty_graph_steps *steps) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static cudaStream_t streams[TY_MAX_GPUS];
  cudaStream_t *stream = &streams[self->queue.device];
  pthread_mutex_lock(&lock);
  ty_status status =
      *stream ? TY_OK : gpu_check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "make a stream");
  self->queue.native = *stream;
  if (status == TY_OK) status = capture(self, steps);
  pthread_mutex_unlock(&lock);
  return status;
}

static bool can_overlap_launches(int device) {
  int driver = 0;
  gpu_ignore(cudaDriverGetVersion(&driver));
  return driver >= 12030 && gpu_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9;
}

ty_status gpu_graph_new(int device, const ty_graph_steps *steps, void **graph) {
  TY_TRY(gpu_enter(device));
  gpu_graph *self = calloc(1, sizeof *self + (size_t)steps->count * sizeof(graph_step));
  if (!self) return TY_NO_HOST_MEMORY();
  self->queue.device = device;
  self->overlaps_launches = can_overlap_launches(device);
  ty_status status = capture_in_turn(self, steps);
  if (status == TY_OK)
    *graph = self;
  else
    gpu_graph_free(self);
  return status;
}

/* ---- Using ---- */

ty_status gpu_graph_renew(void *graph, const ty_graph_steps *steps, int index) {
  gpu_graph *self = graph;
  const graph_step *step = &self->steps[index];
  if (step->has_foreign_nodes) return TY_REFUSE("the step's kernels are not all Tycho's");
  redirection.renewing = self;
  redirection.next_launch = step->first_launch;
  redirection.end_of_launches = step->first_launch + step->launch_count;
  ty_status status = steps->queue(steps->context, index, &self->queue);
  redirection.renewing = NULL;
  TY_TRY(status);
  return redirection.next_launch == redirection.end_of_launches ? TY_OK
                                                                : TY_REFUSE("the step has fewer kernels than it had");
}

ty_status gpu_graph_launch(const ty_queue *queue, void *graph) {
  TY_TRY(gpu_enter(queue->device));
  return gpu_check(gpu_driver.cuGraphLaunch(((gpu_graph *)graph)->executable, queue->native), "launch a graph");
}

/* The driver keeps what a launch still needs. */
void gpu_graph_free(void *graph) {
  gpu_graph *self = graph;
  if (self->executable) gpu_ignore(gpu_driver.cuGraphExecDestroy(self->executable));
  if (self->graph) gpu_ignore(gpu_driver.cuGraphDestroy(self->graph));
  for (kept_object *next; self->kept; self->kept = next) {
    next = self->kept->next;
    self->kept->release(self->kept->object);
    free(self->kept);
  }
  free(self->launches);
  free(self);
}
