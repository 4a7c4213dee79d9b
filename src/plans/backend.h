/* What a device must be able to do. Everything here has been checked, promoted, broadcast and aligned above, and has
 * at least one element. A plan is a plain value, so a backend may copy it and run it later. Strides are in bytes. */
#pragma once

#include "base/dtype.h"
#include "base/formulas/update_list.h"
#include "base/op_table.h"
#include "plans/linalg_plans.h"
#include "plans/nn_plans.h"
#include "plans/scratch.h"

/* One more than a tensor has, for the bytes of an unaligned element. */
enum { TY_PLAN_AXES = TY_MAX_DIMS + 1, TY_PLAN_OPERANDS = 1 + TY_MOST_OP_OPERANDS };

typedef struct {
  char *data;     /* NULL: `value` stands for every element */
  uint64_t value; /* the bytes of one element */
  ty_dtype dtype;
  int64_t strides[TY_PLAN_AXES];
} ty_plan_operand;

/* A walk over operands of one shape. Axis 0 is the fastest, and axes that can be walked as one are merged. */
typedef struct {
  int64_t numel;
  int ndim, operand_count; /* ndim is at least 1 */
  int64_t sizes[TY_PLAN_AXES];
  ty_plan_operand operands[TY_PLAN_OPERANDS];
} ty_walk;

/* Operand 0 becomes op(the others, each converted to `math`). Its dtype is `math`, or a half type for float32, or
 * bool for a test. It shares memory with an input only element for element. */
typedef struct {
  ty_op_id op;
  ty_dtype math;
  const char *blame; /* the operation that a fault is to name */
  ty_walk walk;
} ty_map_plan;

/* Moves elements between a plain operand and one whose address is displaced by the int64 bytes in a third. A negative
 * displacement is a bad position: it gathers zeros and scatters nothing. */
enum { TY_PLAIN, TY_DISPLACED, TY_DISPLACEMENTS };

typedef struct {
  bool scatters;
  int64_t granule; /* every displacement is a multiple of this */
  ty_walk walk;
} ty_index_plan;

typedef struct {
  int64_t size, stride;
  int64_t out_step; /* in elements */
} ty_reduce_axis;

/* Folds `along` away for each index of `outer` and `inner`, in an order that depends on the layout alone. */
typedef struct {
  int fold;
  ty_dtype dtype, math;
  const char *data;
  const int64_t *given_positions; /* where each element of `data` came from, laid out alike; or NULL */
  ty_reduce_axis outer, inner, along;
  char *values;          /* or NULL */
  ty_dtype values_dtype; /* `math`, or a half type for float32 */
  double divisor;        /* of the values, for a mean; or 0 */
  int64_t *positions;    /* of the first minimum or maximum, from 1; or NULL */
} ty_reduce_plan;

/* Writes the indices, from 0, of the true elements of a contiguous mask. */
typedef struct {
  const char *mask;
  int64_t count;
  int64_t *indices;
  int64_t capacity; /* how many are true */
} ty_compact_plan;

/* Contiguous elements as three axes, around the one that an operation works along. */
typedef struct {
  int64_t outer, along, inner;
} ty_around_axis;

/* So many floats may be added one by one. */
enum { TY_FEW_TERMS = 32 };

/* Adds slice j of `source` to slice indices[j] of `target`, with the same bits on every run. Long sums must not drift.
 */
typedef struct {
  ty_dtype dtype; /* neither bool nor a half type */
  ty_around_axis sizes;
  const char *source;     /* NULL for ones */
  const int64_t *indices; /* from 0; a negative one adds nothing */
  bool index_per_element; /* `indices` is laid out as `source`, rather than along the one axis */
  char *target;
  int64_t target_along;
} ty_accumulate_plan;

/* Each result is the fold of the elements up to its own. Long sums must not drift, as for a reduction. */
typedef struct {
  int fold;
  ty_dtype dtype, math;  /* of `data`, and what it is converted to: for an extreme of integers, one of 64 bits */
  ty_dtype result_dtype; /* `math`, a half type for float32, or `dtype` for an extreme */
  ty_around_axis sizes;
  const char *data;
  char *result;
} ty_scan_plan;

/* Sorts each contiguous row, stably, and keeps its first `kept`. NaN is the largest, and the two zeros are equal. */
typedef struct {
  ty_dtype dtype;
  bool descending;
  int64_t rows, length, kept;
  const char *data;
  char *values;       /* or NULL */
  int64_t *positions; /* from 1; or NULL */
} ty_sort_plan;

typedef enum { TY_SOFTMAX, TY_LOG_SOFTMAX, TY_LAYER_NORM, TY_RMS_NORM } ty_normalization;

/* Scales each contiguous row by statistics of its own, which are taken in the math dtype. All arrays have `dtype`. */
typedef struct {
  ty_normalization rule;
  ty_dtype dtype; /* a float */
  int64_t rows, length;
  const char *data;
  char *result;
  const char *weight, *bias; /* a row each, or NULL; these and `epsilon` are for the two norms */
  double epsilon;
} ty_normalize_plan;

typedef struct {
  int rule;
  ty_fill_parameters fill;
  ty_dtype dtype;
  char *data; /* contiguous */
} ty_fill_plan;

/* Row-major, or column-major if transposed. `leading` and `batch_step` are in elements. */
typedef struct {
  char *data;
  bool transposed;
  int64_t leading, batch_step;
  bool is_steady; /* no step of the program writes it, so it may be read before the earlier steps are done */
} ty_matrix;

/* c = alpha * a * b + beta * c + bias, for a of m by k and b of k by n. c is not transposed. */
typedef struct {
  ty_dtype dtype;
  int64_t batches, m, n, k;
  ty_matrix a, b, c;
  uint64_t alpha, beta; /* the bytes of one element of the math dtype */
  const char *bias;     /* a row of n, or NULL; only for a backend that `adds_bias` */
} ty_product_plan;

typedef struct {
  int rule;
  ty_dtype dtype; /* a float */
  ty_update_list list;
} ty_update_plan;

/* ---- Plans that a compiled program joins from those above ---- */

enum { TY_CHAIN_OPERANDS = 32, TY_CHAIN_LINKS = 64 };

/* A map, whose inputs are values of the chain: operand i is value i, and link j gives value TY_CHAIN_OPERANDS + j. A
 * value is the bytes that memory would have held, so it is rounded to `dtype`, and may be read as any dtype of that
 * size. */
typedef struct {
  uint16_t op;
  uint8_t math, dtype;
  uint8_t inputs[TY_PLAN_OPERANDS - 1], input_dtypes[TY_PLAN_OPERANDS - 1]; /* 0 past the op's arity */
} ty_link;

/* Maps over one walk, run as one. The first `output_count` operands are written, and the rest read. An output shares
 * memory with an input only element for element, and gets its value after all inputs have been read. At most one
 * link can meet a fault, and none on the CPU. */
typedef struct {
  int link_count, output_count, operand_count, ndim;
  ty_link links[TY_CHAIN_LINKS];
  uint8_t stored[TY_CHAIN_OPERANDS]; /* the link that each output takes */
  const char *blame;                 /* NULL if no link can meet a fault */
  int64_t numel, sizes[TY_PLAN_AXES];
  ty_plan_operand operands[TY_CHAIN_OPERANDS];
} ty_chain;

/* A chain beside a reduction or a product is unused if it has no links, and never meets a fault. One of its operands
 * stands for an array that is never in memory. That has no `data`, and is dense over the walk. It is operand 0 of a
 * chain that comes before, and the first input of one that comes after. */

/* With `before`, there is no `plan.data`: the strides count from the start of that chain's array, and the reduction
 * takes each of its elements once. With `after`, there are no `plan.values` and no positions. What `before` reads or
 * writes is not written by `after`, nor read by it if written. */
typedef struct {
  ty_reduce_plan plan;
  ty_chain before, after;
} ty_fused_reduce_plan;

/* With `after`, there is no `plan.c.data` and beta is 0; its outputs share no memory with the factors. If it
 * `normalizes`, there is no `plan.a.data`: a is the one row that the layer or RMS norm would have written. */
typedef struct {
  ty_product_plan plan;
  bool normalizes;
  ty_normalize_plan norm;
  ty_chain after;
} ty_fused_product_plan;

/* An ordered line of work on one GPU. The CPU's functions get NULL, and are done when they return. */
typedef struct {
  int device;
  void *native;
} ty_queue;

typedef struct {
  ty_status (*map)(const ty_queue *queue, const ty_map_plan *plan);
  ty_status (*index)(const ty_queue *queue, const ty_index_plan *plan);
  ty_status (*reduce)(const ty_queue *queue, const ty_reduce_plan *plan);
  ty_status (*compact)(const ty_queue *queue, const ty_compact_plan *plan);
  ty_status (*accumulate)(const ty_queue *queue, const ty_accumulate_plan *plan);
  ty_status (*scan)(const ty_queue *queue, const ty_scan_plan *plan);
  ty_status (*sort)(const ty_queue *queue, const ty_sort_plan *plan);
  ty_status (*normalize)(const ty_queue *queue, const ty_normalize_plan *plan);
  ty_status (*update)(const ty_queue *queue, const ty_update_plan *plan);
  ty_status (*fill)(const ty_queue *queue, const ty_fill_plan *plan);
  ty_status (*product)(const ty_queue *queue, const ty_product_plan *plan);
  ty_status (*vector)(const ty_queue *queue, const ty_vector_plan *plan);
  ty_status (*factor)(const ty_queue *queue, const ty_factor_plan *plan);
  ty_status (*pool)(const ty_queue *queue, const ty_pool_plan *plan);
  ty_status (*batch_norm)(const ty_queue *queue, const ty_batch_norm_plan *plan);
  ty_status (*cross_entropy)(const ty_queue *queue, const ty_cross_entropy_plan *plan);
  /* These may be NULL: the work is then done in pieces, by products. So is attention that the backend turns down. */
  ty_status (*convolve)(const ty_queue *queue, const ty_convolve_plan *plan);
  ty_status (*attend)(const ty_queue *queue, const ty_attend_plan *plan);
  bool (*can_attend)(int device, const ty_attend_plan *plan);
  ty_status (*chain)(const ty_queue *queue, const ty_chain *plan);
  /* These may be NULL too. A product is fused only if the backend says, by all but its addresses, that it can. */
  ty_status (*fused_reduce)(const ty_queue *queue, const ty_fused_reduce_plan *plan);
  ty_status (*fused_product)(const ty_queue *queue, const ty_fused_product_plan *plan);
  bool (*can_fuse_product)(const ty_fused_product_plan *plan);
  bool multiplies_halves, adds_bias;
} ty_backend;

/* Where an arena gets its memory. `device` is a GPU's number, and 0 for the host. */
typedef struct {
  size_t page_size;
  /* How many addresses to reserve at a time. If 0, `reserve` gives usable memory, which goes back only whole, and
   * there is no `map` or `unmap`. */
  size_t region_size;
  ty_status (*reserve)(int device, size_t bytes, char **address);
  void (*release)(int device, char *address, size_t bytes);
  ty_status (*map)(int device, char *address, size_t bytes);
  void (*unmap)(int device, char *address, size_t bytes);
  /* Bytes that the system could still give. */
  size_t (*available)(int device);
} ty_memory_source;

#define TY_HOST (-1)

/* An address, and the GPU it is on or TY_HOST. */
typedef struct {
  char *data;
  int device;
} ty_place;

typedef struct {
  bool is_pointer, is_const;
  ty_dtype dtype; /* of the number, or of what is pointed to; TY_DEFAULT_DTYPE if there is no such dtype */
  int size;       /* of the same; 0 for void */
} ty_kernel_parameter;

enum { TY_MAX_KERNEL_PARAMETERS = 64 };

struct ty_kernel {
  int parameter_count;
  ty_kernel_parameter parameters[TY_MAX_KERNEL_PARAMETERS];
};

enum { TY_GRAPH_NEEDS = 64 };

/* The work of a graph. `list_needs` is asked about each step in turn, and gives the earlier ones that it waits for. */
typedef struct {
  int count;
  ty_status (*queue)(void *context, int step, const ty_queue *queue);
  int (*list_needs)(void *context, int step, int needs[TY_GRAPH_NEEDS]);
  void *context;
} ty_graph_steps;

typedef struct {
  const char *version; /* first, so that an engine of any version can read it */
  ty_backend compute;

  ty_status (*device_count)(int *count);
  ty_status (*properties)(int device, ty_gpu_properties *properties);
  /* For TY_HOST, the source of pinned memory. */
  ty_status (*memory_source)(int device, ty_memory_source *source);

  /* Queues last as long as the process. */
  ty_status (*queue_new)(ty_queue *queue);
  ty_status (*event_new)(int device, bool timed, void **event);
  void (*event_free)(void *event);
  ty_status (*record)(const ty_queue *queue, void *event);
  ty_status (*queue_waits)(const ty_queue *queue, void *event);
  /* These two concern `event`, or the whole queue if it is NULL. */
  ty_status (*host_waits)(const ty_queue *queue, void *event);
  ty_status (*is_done)(const ty_queue *queue, void *event, bool *done);
  ty_status (*elapsed_ms)(void *earlier, void *later, double *milliseconds);
  /* Whether this thread's finished work has left a fault. Until that is taken, the thread's updates take no step. */
  bool (*has_fault)(void);
  ty_status (*take_fault)(ty_fault *fault);

  /* Pageable host memory is read before this returns, but written only by the time the queue is waited for. */
  ty_status (*copy)(const ty_queue *queue, ty_place to, ty_place from, size_t bytes);

  ty_status (*blas_handle)(const ty_queue *queue, void **handle);
  ty_status (*kernel_compile)(int device, const char *source, const char *name, const ty_kernel **kernel);
  /* Each argument is the bytes of its parameter. */
  ty_status (*kernel_launch)(const ty_queue *queue, const ty_kernel *kernel, const ty_launch *launch,
                             uint64_t *arguments);

  /* Compiles side by side the kernels that the steps will need, and runs none. What fails here fails again then. */
  void (*load_kernels)(int device, const ty_graph_steps *steps);
  /* A graph is work that is queued once, without running, and launched as a whole many times. Renewing a step queues
   * it again, with other addresses or numbers, for later launches. If that fails the graph is fit only to be freed. */
  ty_status (*graph_new)(int device, const ty_graph_steps *steps, void **graph);
  ty_status (*graph_renew)(void *graph, const ty_graph_steps *steps, int step);
  ty_status (*graph_launch)(const ty_queue *queue, void *graph);
  void (*graph_free)(void *graph);
} ty_gpu_backend;

/* The one symbol that libtycho_cuda.so exports. */
TY_FOR_BACKENDS extern const ty_gpu_backend ty_cuda_backend;

/* ---- What the engine offers a backend ---- */

TY_FOR_BACKENDS extern const ty_backend ty_cpu_backend;

TY_FOR_BACKENDS bool ty_tf32_allowed(void);

/* Prepares to fold `along` in `runs` pieces. The backend is to write piece r of `first` at r * outputs past where
 * that plan says, and then to run `second`, which folds the pieces. */
TY_FOR_BACKENDS ty_status ty_split_reduction(const ty_reduce_plan *plan, int64_t runs, ty_reduce_plan *first,
                                             ty_reduce_plan *second);
