/* The part of cuDNN 9 that convolution uses. It is no part of the toolkit, so its headers may be missing. */
#pragma once

#include "cuda/convolution/convolve.h"

enum { DNN_MAJOR = 9 };
enum {
  DNN_SUCCESS,
  DNN_NOT_SUPPORTED = 3000,
  DNN_STATUS_FAMILY = 1000,
  DNN_NO_HOST_MEMORY = 4003,
  DNN_NO_DEVICE_MEMORY
};
enum { DNN_FLOAT, DNN_DOUBLE, DNN_HALF, DNN_BFLOAT16 = 9 };
enum { DNN_CROSS_CORRELATION = 1 };
enum { DNN_FALLBACK_HEURISTIC = 2, DNN_USUAL_HEURISTIC };

/* Everything is a descriptor, which gets its attributes and is then finalized. These are its kinds. */
enum {
  DNN_CONVOLUTION = 1,
  DNN_ENGINE,
  DNN_CONFIGURATION,
  DNN_HEURISTIC,
  DNN_PLAN,
  DNN_FORWARD = 10,
  DNN_BACKWARD_FILTER,
  DNN_BACKWARD_DATA,
  DNN_GRAPH = 15,
  DNN_ADDRESSES,
  DNN_TENSOR
};

/* The types of attributes. */
enum {
  DNN_OF_HANDLE,
  DNN_OF_DATA_TYPE,
  DNN_OF_INT64 = 3,
  DNN_OF_FLOAT,
  DNN_OF_DOUBLE,
  DNN_OF_POINTER,
  DNN_OF_MODE,
  DNN_OF_HEURISTIC,
  DNN_OF_NUMERICAL_NOTE = 11,
  DNN_OF_DESCRIPTOR = 15,
  DNN_OF_BEHAVIOR_NOTE = 19
};

/* Their names. */
enum { DNN_MATH = 100, DNN_MODE, DNN_DILATIONS, DNN_WINDOW_STRIDES, DNN_PADDING_AFTER, DNN_PADDING_BEFORE, DNN_AXES };
enum { DNN_HEURISTIC_MODE = 200, DNN_HEURISTIC_GRAPH, DNN_HEURISTIC_RESULTS };
enum { DNN_CONFIGURATION_ENGINE = 300 };
enum { DNN_PLAN_HANDLE = 400, DNN_PLAN_CONFIGURATION, DNN_PLAN_WORKSPACE };
enum { DNN_FORWARD_ALPHA = 700, DNN_FORWARD_W = 703, DNN_FORWARD_X, DNN_FORWARD_Y };
enum { DNN_BY_DATA_ALPHA = 706, DNN_BY_DATA_W = 709, DNN_BY_DATA_X, DNN_BY_DATA_Y };
enum { DNN_BY_FILTER_ALPHA = 712, DNN_BY_FILTER_W = 715, DNN_BY_FILTER_X, DNN_BY_FILTER_Y };
enum { DNN_BETA_AFTER_ALPHA = 1, DNN_CONVOLUTION_AFTER_ALPHA };
enum { DNN_GRAPH_HANDLE = 800, DNN_GRAPH_OPERATIONS };
enum { DNN_ALIGNMENT = 900, DNN_DATA_TYPE, DNN_SIZES, DNN_STRIDES, DNN_ID = 906 };
enum { DNN_IDS = 1000, DNN_POINTERS, DNN_WORKSPACE = 1003 };
enum { DNN_ENGINE_INDEX = 1301, DNN_NUMERICAL_NOTES = 1303, DNN_BEHAVIOR_NOTES = 1305 };

/* What the numerical notes of an engine, and its notes of behavior, may say. */
enum { DNN_TENSOR_CORES, DNN_NARROWS_INPUTS, DNN_NARROWS_SUMS, DNN_FFT, DNN_NONDETERMINISTIC, DNN_WINOGRAD };
enum { DNN_COMPILES };
/* The engine for a weight's gradient that is Winograd's, although no note says so. */
enum { DNN_UNMARKED_WINOGRAD = 17 };

/* X(result, symbol, parameters) */
#define DNN_FUNCTIONS(X)                                                                                               \
  X(const char *, cudnnGetErrorString, (int status))                                                                   \
  X(int, cudnnCreate, (void **handle))                                                                                 \
  X(int, cudnnDestroy, (void *handle))                                                                                 \
  X(int, cudnnSetStream, (void *handle, void *stream))                                                                 \
  X(int, cudnnBackendCreateDescriptor, (int kind, void **descriptor))                                                  \
  X(int, cudnnBackendDestroyDescriptor, (void *descriptor))                                                            \
  X(int, cudnnBackendSetAttribute, (void *descriptor, int name, int type, int64_t count, const void *values))          \
  X(int, cudnnBackendGetAttribute, (void *descriptor, int name, int type, int64_t room, int64_t *count, void *values)) \
  X(int, cudnnBackendFinalize, (void *descriptor))                                                                     \
  X(int, cudnnBackendExecute, (void *handle, void *plan, void *addresses))

extern struct gpu_dnn {
#define X(result, symbol, parameters) result(*symbol) parameters;
  DNN_FUNCTIONS(X)
#undef X
} gpu_dnn;

/* ---- dnn_plans.c, whose functions give cuDNN's statuses ---- */

/* All that a plan depends on. Compared as bytes. */
typedef struct {
  ty_convolution convolution;
  int images, allows_tf32;
} gpu_dnn_problem;

typedef struct {
  void *configuration, *plan;
  int64_t workspace_bytes;
} gpu_dnn_plan;

int gpu_dnn_make_plan(void *handle, const gpu_dnn_problem *problem, int64_t workspace_limit, gpu_dnn_plan *made);
int gpu_dnn_run_plan(void *handle, const gpu_dnn_plan *plan, char *const arrays[TY_CONV_ARRAYS], void *workspace);
void gpu_dnn_free_plan(gpu_dnn_plan *plan);
