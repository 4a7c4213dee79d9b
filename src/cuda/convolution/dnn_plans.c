/* Choosing cuDNN's engine for a convolution: the first that its heuristic names, of those that give the same bits on
 * every run. Nothing is timed. Engines that transform their operands (FFT, Winograd) are left out, as they lose
 * precision and spread a NaN. */
#include "cuda/convolution/dnn.h"

#define DNN_TRY(call)                                                                                                  \
  do {                                                                                                                 \
    int tried = (call);                                                                                                \
    if (tried != DNN_SUCCESS) return tried;                                                                            \
  } while (0)

enum { MOST_CANDIDATES = 128, MOST_NOTES = 32 };

/* ---- Descriptors ---- */

typedef struct {
  int name, type;
  int64_t count;
  const void *values;
} attribute;

static int make_descriptor(int kind, const attribute *attributes, int count, void **made) {
  DNN_TRY(gpu_dnn.cudnnBackendCreateDescriptor(kind, made));
  for (const attribute *one = attributes; one < attributes + count; one++)
    DNN_TRY(gpu_dnn.cudnnBackendSetAttribute(*made, one->name, one->type, one->count, one->values));
  return gpu_dnn.cudnnBackendFinalize(*made);
}

/* The caller destroys `made`, even after a failure. */
#define MAKE(kind, made, ...)                                                                                          \
  make_descriptor(kind, (attribute[]){__VA_ARGS__}, TY_COUNT_OF(((attribute[]){__VA_ARGS__})), made)

static void destroy(void **descriptors, int count) {
  for (int i = count - 1; i >= 0; i--) {
    if (descriptors[i]) gpu_dnn.cudnnBackendDestroyDescriptor(descriptors[i]);
    descriptors[i] = NULL;
  }
}

/* ---- The graph, which has one operation ---- */

enum { CONVOLUTION = TY_CONV_ARRAYS, OPERATION, GRAPH, GRAPH_PARTS };

static int type_of(ty_dtype dtype) {
  static const int types[TY_DTYPE_COUNT] = {
      [TY_FLOAT32] = DNN_FLOAT, [TY_FLOAT64] = DNN_DOUBLE, [TY_FLOAT16] = DNN_HALF, [TY_BFLOAT16] = DNN_BFLOAT16};
  return types[dtype];
}

static int make_tensor(const gpu_dnn_problem *problem, int64_t array, void **made) {
  const ty_convolution *c = &problem->convolution;
  const int64_t shapes[TY_CONV_ARRAYS][4] = {
      [TY_CONV_INPUT] = {problem->images, c->channels, c->down.input, c->across.input},
      [TY_CONV_WEIGHT] = {c->filters, c->channels / c->groups, c->down.size, c->across.size},
      [TY_CONV_OUTPUT] = {problem->images, c->filters, c->down.output, c->across.output}};
  const int64_t *sizes = shapes[array], channels = sizes[1], width = sizes[3], area = sizes[2] * width;
  const int64_t in_planes[] = {channels * area, area, width, 1};
  const int64_t in_pixels[] = {channels * area, 1, width * channels, channels};
  return MAKE(DNN_TENSOR, made, {DNN_DATA_TYPE, DNN_OF_DATA_TYPE, 1, &(int){type_of(c->dtype)}},
              {DNN_SIZES, DNN_OF_INT64, 4, sizes},
              {DNN_STRIDES, DNN_OF_INT64, 4, c->has_channels_last ? in_pixels : in_planes},
              {DNN_ID, DNN_OF_INT64, 1, &array}, {DNN_ALIGNMENT, DNN_OF_INT64, 1, &(int64_t){TY_CONV_ALIGNMENT}});
}

static int make_convolution(const ty_convolution *c, void **made) {
  const int64_t padding[] = {c->down.padding, c->across.padding}, strides[] = {c->down.stride, c->across.stride};
  const int64_t dilations[] = {c->down.dilation, c->across.dilation};
  return MAKE(DNN_CONVOLUTION, made, {DNN_MATH, DNN_OF_DATA_TYPE, 1, &(int){type_of(ty_math_dtype(c->dtype))}},
              {DNN_MODE, DNN_OF_MODE, 1, &(int){DNN_CROSS_CORRELATION}}, {DNN_AXES, DNN_OF_INT64, 1, &(int64_t){2}},
              {DNN_PADDING_BEFORE, DNN_OF_INT64, 2, padding}, {DNN_PADDING_AFTER, DNN_OF_INT64, 2, padding},
              {DNN_DILATIONS, DNN_OF_INT64, 2, dilations}, {DNN_WINDOW_STRIDES, DNN_OF_INT64, 2, strides});
}

static int make_operation(const ty_convolution *c, void **parts) {
  static const struct {
    int kind, alpha, input, weight, output;
  } operations[TY_CONV_ARRAYS] = {
      [TY_CONV_OUTPUT] = {DNN_FORWARD, DNN_FORWARD_ALPHA, DNN_FORWARD_X, DNN_FORWARD_W, DNN_FORWARD_Y},
      [TY_CONV_INPUT] = {DNN_BACKWARD_DATA, DNN_BY_DATA_ALPHA, DNN_BY_DATA_X, DNN_BY_DATA_W, DNN_BY_DATA_Y},
      [TY_CONV_WEIGHT] = {DNN_BACKWARD_FILTER, DNN_BY_FILTER_ALPHA, DNN_BY_FILTER_X, DNN_BY_FILTER_W, DNN_BY_FILTER_Y}};
  __typeof__(operations[0]) names = operations[c->written];
  bool is_double = c->dtype == TY_FLOAT64;
  int real = is_double ? DNN_OF_DOUBLE : DNN_OF_FLOAT;
  return MAKE(names.kind, &parts[OPERATION], {names.alpha, real, 1, is_double ? (void *)&(double){1} : &(float){1}},
              {names.alpha + DNN_BETA_AFTER_ALPHA, real, 1, is_double ? (void *)&(double){0} : &(float){0}},
              {names.alpha + DNN_CONVOLUTION_AFTER_ALPHA, DNN_OF_DESCRIPTOR, 1, &parts[CONVOLUTION]},
              {names.input, DNN_OF_DESCRIPTOR, 1, &parts[TY_CONV_INPUT]},
              {names.weight, DNN_OF_DESCRIPTOR, 1, &parts[TY_CONV_WEIGHT]},
              {names.output, DNN_OF_DESCRIPTOR, 1, &parts[TY_CONV_OUTPUT]});
}

static int make_graph(void *handle, const gpu_dnn_problem *problem, void **parts) {
  for (int array = 0; array < TY_CONV_ARRAYS; array++) DNN_TRY(make_tensor(problem, array, &parts[array]));
  DNN_TRY(make_convolution(&problem->convolution, &parts[CONVOLUTION]));
  DNN_TRY(make_operation(&problem->convolution, parts));
  return MAKE(DNN_GRAPH, &parts[GRAPH], {DNN_GRAPH_HANDLE, DNN_OF_HANDLE, 1, &handle},
              {DNN_GRAPH_OPERATIONS, DNN_OF_DESCRIPTOR, 1, &parts[OPERATION]});
}

/* ---- Engines ---- */

typedef struct {
  void *handle, *graph;
  unsigned unwanted_numerics, unwanted_behavior; /* a bit for each note */
  int64_t unwanted_engine, workspace_limit;
} search;

static bool has_note(void *engine, int name, int type, unsigned unwanted) {
  int notes[MOST_NOTES];
  int64_t count = 0;
  if (gpu_dnn.cudnnBackendGetAttribute(engine, name, type, MOST_NOTES, &count, notes) != DNN_SUCCESS) return true;
  for (int i = 0; i < ty_min(count, MOST_NOTES); i++)
    if (notes[i] < MOST_NOTES && (unwanted >> notes[i] & 1)) return true;
  return false;
}

static bool has_wanted_engine(const search *s, void *configuration) {
  void *engine = NULL;
  int64_t index = -1;
  bool is_wanted = gpu_dnn.cudnnBackendCreateDescriptor(DNN_ENGINE, &engine) == DNN_SUCCESS &&
                   gpu_dnn.cudnnBackendGetAttribute(configuration, DNN_CONFIGURATION_ENGINE, DNN_OF_DESCRIPTOR, 1,
                                                    &(int64_t){0}, &engine) == DNN_SUCCESS &&
                   gpu_dnn.cudnnBackendGetAttribute(engine, DNN_ENGINE_INDEX, DNN_OF_INT64, 1, &(int64_t){0}, &index) ==
                       DNN_SUCCESS &&
                   index != s->unwanted_engine &&
                   !has_note(engine, DNN_NUMERICAL_NOTES, DNN_OF_NUMERICAL_NOTE, s->unwanted_numerics) &&
                   !has_note(engine, DNN_BEHAVIOR_NOTES, DNN_OF_BEHAVIOR_NOTE, s->unwanted_behavior);
  destroy(&engine, 1);
  return is_wanted;
}

/* Only a lack of memory ends the search, as passing over an engine for that would change the bits. */
static bool rules_out(int status) {
  return status != DNN_SUCCESS && status != DNN_NO_HOST_MEMORY && status != DNN_NO_DEVICE_MEMORY;
}

static int try_configuration(const search *s, void **configuration, gpu_dnn_plan *made) {
  if (!has_wanted_engine(s, *configuration)) return DNN_NOT_SUPPORTED;
  int status = MAKE(DNN_PLAN, &made->plan, {DNN_PLAN_HANDLE, DNN_OF_HANDLE, 1, &s->handle},
                    {DNN_PLAN_CONFIGURATION, DNN_OF_DESCRIPTOR, 1, configuration});
  if (status == DNN_SUCCESS)
    status = gpu_dnn.cudnnBackendGetAttribute(made->plan, DNN_PLAN_WORKSPACE, DNN_OF_INT64, 1, &(int64_t){0},
                                              &made->workspace_bytes);
  if (status == DNN_SUCCESS && made->workspace_bytes > s->workspace_limit) status = DNN_NOT_SUPPORTED;
  if (status != DNN_SUCCESS) return destroy(&made->plan, 1), status;
  made->configuration = *configuration;
  *configuration = NULL;
  return DNN_SUCCESS;
}

static int try_candidates(const search *s, int mode, void **heuristic, void **candidates, gpu_dnn_plan *made) {
  int64_t count = 0;
  DNN_TRY(MAKE(DNN_HEURISTIC, heuristic, {DNN_HEURISTIC_GRAPH, DNN_OF_DESCRIPTOR, 1, &s->graph},
               {DNN_HEURISTIC_MODE, DNN_OF_HEURISTIC, 1, &mode}));
  for (int i = 0; i < MOST_CANDIDATES; i++)
    DNN_TRY(gpu_dnn.cudnnBackendCreateDescriptor(DNN_CONFIGURATION, &candidates[i]));
  DNN_TRY(gpu_dnn.cudnnBackendGetAttribute(*heuristic, DNN_HEURISTIC_RESULTS, DNN_OF_DESCRIPTOR, MOST_CANDIDATES,
                                           &count, candidates));
  int status = DNN_NOT_SUPPORTED;
  for (int i = 0; i < ty_min(count, MOST_CANDIDATES) && rules_out(status); i++)
    status = try_configuration(s, &candidates[i], made);
  return status;
}

static int try_heuristics(const search *s, gpu_dnn_plan *made) {
  static const int modes[] = {DNN_USUAL_HEURISTIC, DNN_FALLBACK_HEURISTIC};
  int status = DNN_NOT_SUPPORTED;
  for (int i = 0; i < TY_COUNT_OF(modes) && rules_out(status); i++) {
    void *heuristic = NULL, *candidates[MOST_CANDIDATES] = {NULL};
    status = try_candidates(s, modes[i], &heuristic, candidates, made);
    destroy(candidates, MOST_CANDIDATES);
    destroy(&heuristic, 1);
  }
  return status;
}

/* An engine that takes seconds to compile, or a huge workspace, is the last resort. */
static int choose_engine(void *handle, void *graph, const gpu_dnn_problem *problem, int64_t limit, gpu_dnn_plan *made) {
  unsigned unwanted = 1U << DNN_NARROWS_INPUTS | 1U << DNN_NARROWS_SUMS | 1U << DNN_FFT | 1U << DNN_NONDETERMINISTIC |
                      1U << DNN_WINOGRAD;
  if (problem->convolution.dtype == TY_FLOAT32 && !problem->allows_tf32) unwanted |= 1U << DNN_TENSOR_CORES;
  int64_t engine = problem->convolution.written == TY_CONV_WEIGHT ? DNN_UNMARKED_WINOGRAD : -1;
  int status = try_heuristics(&(search){handle, graph, unwanted, 1U << DNN_COMPILES, engine, limit}, made);
  return rules_out(status) ? try_heuristics(&(search){handle, graph, unwanted, 0, engine, INT64_MAX}, made) : status;
}

/* ---- Plans ---- */

int gpu_dnn_make_plan(void *handle, const gpu_dnn_problem *problem, int64_t workspace_limit, gpu_dnn_plan *made) {
  void *parts[GRAPH_PARTS] = {NULL};
  int status = make_graph(handle, problem, parts);
  if (status == DNN_SUCCESS) status = choose_engine(handle, parts[GRAPH], problem, workspace_limit, made);
  destroy(parts, GRAPH_PARTS);
  return status;
}

int gpu_dnn_run_plan(void *handle, const gpu_dnn_plan *plan, char *const arrays[TY_CONV_ARRAYS], void *workspace) {
  static const int64_t ids[] = {TY_CONV_INPUT, TY_CONV_WEIGHT, TY_CONV_OUTPUT};
  void *addresses = NULL;
  int status =
      MAKE(DNN_ADDRESSES, &addresses, {DNN_IDS, DNN_OF_INT64, TY_CONV_ARRAYS, ids},
           {DNN_POINTERS, DNN_OF_POINTER, TY_CONV_ARRAYS, arrays}, {DNN_WORKSPACE, DNN_OF_POINTER, 1, &workspace});
  if (status == DNN_SUCCESS) status = gpu_dnn.cudnnBackendExecute(handle, plan->plan, addresses);
  destroy(&addresses, 1);
  return status;
}

void gpu_dnn_free_plan(gpu_dnn_plan *plan) {
  destroy(&plan->plan, 1);
  destroy(&plan->configuration, 1);
}
