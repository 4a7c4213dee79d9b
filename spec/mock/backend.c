/* The mock's entry points. Addresses are checked when work is queued, and again when it runs. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

/* ---- The memory that each plan touches ---- */

static ty_status reach_operands(int device, ty_plan_operand *operands, int count, const int64_t *sizes, int ndim) {
  for (ty_plan_operand *operand = operands; operand < operands + count; operand++) {
    int64_t bytes = ty_size_of(operand->dtype);
    for (int axis = 0; axis < ndim; axis++) bytes += (sizes[axis] - 1) * operand->strides[axis];
    if ((uintptr_t)operand->data % (uintptr_t)ty_size_of(operand->dtype) != 0)
      return TY_FAIL(TY_DEVICE_ERROR, "mock GPU %d was given a misaligned address", device);
    TY_TRY(mock_reach(device, &operand->data, bytes));
  }
  return TY_OK;
}

static ty_status reach_walk(int device, ty_walk *walk) {
  return reach_operands(device, walk->operands, walk->operand_count, walk->sizes, walk->ndim);
}

static ty_status reach_map(int device, ty_map_plan *plan) { return reach_walk(device, &plan->walk); }

static ty_status reach_index(int device, ty_index_plan *plan) { return reach_walk(device, &plan->walk); }

static ty_status reach_reduce(int device, ty_reduce_plan *plan) {
  ty_reduce_axis outer = plan->outer, inner = plan->inner, along = plan->along;
  int64_t last = (outer.size - 1) * outer.stride + (inner.size - 1) * inner.stride + (along.size - 1) * along.stride;
  int64_t outputs = (outer.size - 1) * outer.out_step + (inner.size - 1) * inner.out_step + 1;
  TY_TRY(mock_reach(device, &plan->data, last + ty_size_of(plan->dtype)));
  TY_TRY(mock_reach(device, &plan->given_positions, (last / ty_size_of(plan->dtype) + 1) * ty_size_of(TY_INT64)));
  if (plan->values) TY_TRY(mock_reach(device, &plan->values, outputs * ty_size_of(plan->values_dtype)));
  return mock_reach(device, &plan->positions, outputs * ty_size_of(TY_INT64));
}

static ty_status reach_compact(int device, ty_compact_plan *plan) {
  TY_TRY(mock_reach(device, &plan->mask, plan->count));
  return mock_reach(device, &plan->indices, plan->capacity * ty_size_of(TY_INT64));
}

static ty_status reach_accumulate(int device, ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  int64_t slice = sizes.outer * sizes.inner, size = ty_size_of(plan->dtype);
  TY_TRY(mock_reach(device, &plan->source, slice * sizes.along * size));
  TY_TRY(
      mock_reach(device, &plan->indices, (plan->index_per_element ? slice : 1) * sizes.along * ty_size_of(TY_INT64)));
  return mock_reach(device, &plan->target, slice * plan->target_along * size);
}

static ty_status reach_scan(int device, ty_scan_plan *plan) {
  int64_t numel = plan->sizes.outer * plan->sizes.along * plan->sizes.inner;
  TY_TRY(mock_reach(device, &plan->data, numel * ty_size_of(plan->dtype)));
  return mock_reach(device, &plan->result, numel * ty_size_of(plan->result_dtype));
}

static ty_status reach_sort(int device, ty_sort_plan *plan) {
  TY_TRY(mock_reach(device, &plan->data, plan->rows * plan->length * ty_size_of(plan->dtype)));
  TY_TRY(mock_reach(device, &plan->values, plan->rows * plan->kept * ty_size_of(plan->dtype)));
  return mock_reach(device, &plan->positions, plan->rows * plan->kept * ty_size_of(TY_INT64));
}

static ty_status reach_normalize(int device, ty_normalize_plan *plan) {
  int64_t row_bytes = plan->length * ty_size_of(plan->dtype);
  TY_TRY(mock_reach(device, &plan->weight, row_bytes));
  TY_TRY(mock_reach(device, &plan->bias, row_bytes));
  TY_TRY(mock_reach(device, &plan->data, plan->rows * row_bytes));
  return mock_reach(device, &plan->result, plan->rows * row_bytes);
}

static ty_status reach_update(int device, ty_update_plan *plan) {
  ty_update_list *list = &plan->list;
  for (ty_update_array *array = list->arrays; array < list->arrays + list->count; array++) {
    TY_TRY(mock_reach(device, &array->values, array->count * ty_size_of(plan->dtype)));
    TY_TRY(mock_reach(device, &array->gradients, array->count * ty_size_of(plan->dtype)));
    TY_TRY(mock_reach(device, &array->master, array->count * ty_size_of(TY_FLOAT32)));
    for (int i = 0; i < TY_MOST_MOMENTS; i++)
      TY_TRY(mock_reach(device, &array->moments[i], array->count * ty_size_of(ty_math_dtype(plan->dtype))));
  }
  TY_TRY(mock_reach(device, &list->rate, sizeof *list->rate));
  TY_TRY(mock_reach(device, &list->steps, sizeof *list->steps));
  return mock_reach(device, &list->squares,
                    (plan->rule == TY_UPDATE_SQUARES ? list->chunks : 1) * ty_size_of(TY_FLOAT64));
}

static ty_status update_unless_spoilt(const ty_queue *none, const ty_update_plan *plan) {
  return plan->list.steps && mock_is_spoilt() ? TY_OK : ty_cpu_backend.update(none, plan);
}

static ty_status reach_fill(int device, ty_fill_plan *plan) {
  return mock_reach(device, &plan->data, plan->fill.count * ty_size_of(plan->dtype));
}

static ty_status reach_product(int device, ty_product_plan *plan) {
  int64_t size = ty_size_of(plan->dtype);
  TY_TRY(mock_reach(device, &plan->a.data, mock_matrix_span(&plan->a, plan->batches, plan->m, plan->k) * size));
  TY_TRY(mock_reach(device, &plan->b.data, mock_matrix_span(&plan->b, plan->batches, plan->k, plan->n) * size));
  TY_TRY(mock_reach(device, &plan->c.data, mock_matrix_span(&plan->c, plan->batches, plan->m, plan->n) * size));
  return mock_reach(device, &plan->bias, plan->n * size);
}

static ty_status reach_vector(int device, ty_vector_plan *plan) {
  int64_t size = ty_size_of(plan->dtype), written = plan->routine == TY_AXPY ? plan->count : 1;
  TY_TRY(mock_reach(device, &plan->x, ((plan->count - 1) * plan->x_step + 1) * size));
  return mock_reach(device, &plan->y, ((written - 1) * plan->y_step + 1) * size);
}

static ty_status reach_factor(int device, ty_factor_plan *plan) {
  int64_t size = plan->batches * ty_size_of(plan->dtype), word = plan->batches * ty_size_of(TY_INT32);
  TY_TRY(mock_reach(device, &plan->a, size * plan->m * plan->n));
  TY_TRY(mock_reach(device, &plan->b, size * plan->m * plan->columns));
  TY_TRY(mock_reach(device, &plan->right, size * plan->n * plan->n));
  TY_TRY(mock_reach(device, &plan->values, size * ty_min(plan->m, plan->n)));
  TY_TRY(mock_reach(device, &plan->pivots, word * plan->n));
  return mock_reach(device, &plan->info, word);
}

typedef ty_chain ty_chain_plan; /* as DEFER spells it */

static ty_status reach_chain(int device, ty_chain *chain) {
  if (chain->link_count == 0) return TY_OK;
  return reach_operands(device, chain->operands, chain->operand_count, chain->sizes, chain->ndim);
}

static ty_status reach_fused_reduce(int device, ty_fused_reduce_plan *fused) {
  TY_TRY(reach_chain(device, &fused->before));
  TY_TRY(reach_chain(device, &fused->after));
  return reach_reduce(device, &fused->plan);
}

static ty_status reach_fused_product(int device, ty_fused_product_plan *fused) {
  if (fused->normalizes) TY_TRY(reach_normalize(device, &fused->norm));
  TY_TRY(reach_chain(device, &fused->after));
  return reach_product(device, &fused->plan);
}

/* Defines queue_NAME, from reach_NAME and a function that runs a ty_NAME_plan on the host. */
#define DEFER(name, run)                                                                                               \
  static ty_status run_##name(int device, void *plan) {                                                                \
    TY_TRY(reach_##name(device, plan));                                                                                \
    return (run)(NULL, plan);                                                                                          \
  }                                                                                                                    \
  static ty_status queue_##name(const ty_queue *queue, const ty_##name##_plan *plan) {                                 \
    ty_##name##_plan trial = *plan;                                                                                    \
    TY_TRY(reach_##name(queue->device, &trial));                                                                       \
    return mock_enqueue(queue, run_##name, plan, sizeof *plan);                                                        \
  }

DEFER(map, mock_run_map)
DEFER(index, ty_cpu_backend.index)
DEFER(reduce, ty_cpu_backend.reduce)
DEFER(compact, ty_cpu_backend.compact)
DEFER(accumulate, ty_cpu_backend.accumulate)
DEFER(scan, ty_cpu_backend.scan)
DEFER(sort, ty_cpu_backend.sort)
DEFER(normalize, ty_cpu_backend.normalize)
DEFER(update, update_unless_spoilt)
DEFER(fill, ty_cpu_backend.fill)
DEFER(product, mock_run_product)
DEFER(vector, ty_cpu_backend.vector)
DEFER(factor, ty_cpu_backend.factor)
DEFER(convolve, mock_run_convolve)
DEFER(pool, ty_cpu_backend.pool)
DEFER(batch_norm, ty_cpu_backend.batch_norm)
DEFER(cross_entropy, mock_run_cross_entropy)
DEFER(chain, mock_run_chain)
DEFER(fused_reduce, mock_run_fused_reduce)
DEFER(fused_product, mock_run_fused_product)

static bool can_fuse_product(const ty_fused_product_plan *plan) {
  (void)plan;
  return true;
}

bool mock_is_library_call(mock_action *action) { return action == run_product; }

/* ---- Copies ---- */

typedef struct {
  ty_place to, from; /* with no `from.data`, the source is `staged` */
  size_t bytes;
  char staged[];
} transfer;

static ty_status reach_place(ty_place *place, size_t bytes, bool pinned_only) {
  bool pageable = place->device == TY_HOST && !pinned_only;
  return pageable ? TY_OK : mock_reach(place->device, &place->data, (int64_t)bytes);
}

static ty_status reach_transfer(transfer *job) {
  TY_TRY(reach_place(&job->to, job->bytes, false));
  return reach_place(&job->from, job->bytes, true);
}

static ty_status run_transfer(int device, void *payload) {
  (void)device;
  transfer *job = payload;
  TY_TRY(reach_transfer(job));
  memmove(job->to.data, job->from.data ? job->from.data : job->staged, job->bytes);
  return TY_OK;
}

static ty_status queue_copy(const ty_queue *queue, ty_place to, ty_place from, size_t bytes) {
  bool stages = from.device == TY_HOST && !mock_is_pinned(from.data);
  transfer header = {to, {stages ? NULL : from.data, from.device}, bytes}, trial = header;
  TY_TRY(reach_transfer(&trial));
  size_t size = sizeof header + (stages ? bytes : 0);
  transfer *job = malloc(size);
  if (!job) return TY_NO_HOST_MEMORY();
  *job = header;
  if (stages) memcpy(job->staged, from.data, bytes);
  ty_status status = mock_enqueue(queue, run_transfer, job, size);
  free(job);
  return status;
}

/* ---- The rest ---- */

static ty_status device_count(int *count) {
  *count = MOCK_DEVICES;
  return TY_OK;
}

static ty_status properties(int device, ty_gpu_properties *result) {
  (void)device;
  *result = (ty_gpu_properties){"Tycho mock GPU", MOCK_DEVICE_BYTES, .major = 1, .minor = 0, .multiprocessors = 1};
  return TY_OK;
}

static ty_status blas_handle(const ty_queue *queue, void **handle) {
  (void)queue;
  *handle = NULL;
  return TY_OK;
}

static ty_status kernel_compile(int device, const char *source, const char *name, const ty_kernel **kernel) {
  (void)device, (void)source, (void)name, (void)kernel;
  return TY_FAIL(TY_DEVICE_ERROR, "the mock GPU cannot run CUDA C: kernels need a real card");
}

static void load_kernels(int device, const ty_graph_steps *steps) { (void)device, (void)steps; }

/* With no kernel to be had, nothing reaches kernel_launch. */
const ty_gpu_backend ty_cuda_backend = {
    .version = TY_VERSION,
    .compute = {.map = queue_map,
                .index = queue_index,
                .reduce = queue_reduce,
                .compact = queue_compact,
                .accumulate = queue_accumulate,
                .scan = queue_scan,
                .sort = queue_sort,
                .normalize = queue_normalize,
                .update = queue_update,
                .fill = queue_fill,
                .product = queue_product,
                .vector = queue_vector,
                .factor = queue_factor,
                .convolve = queue_convolve,
                .pool = queue_pool,
                .batch_norm = queue_batch_norm,
                .cross_entropy = queue_cross_entropy,
                .chain = queue_chain,
                .fused_reduce = queue_fused_reduce,
                .fused_product = queue_fused_product,
                .can_fuse_product = can_fuse_product,
                .multiplies_halves = true,
                .adds_bias = true},
    .device_count = device_count,
    .properties = properties,
    .memory_source = mock_memory_source,
    .queue_new = mock_queue_new,
    .event_new = mock_event_new,
    .event_free = mock_event_free,
    .record = mock_record,
    .queue_waits = mock_queue_waits,
    .host_waits = mock_host_waits,
    .is_done = mock_is_done,
    .elapsed_ms = mock_elapsed_ms,
    .has_fault = mock_has_fault,
    .take_fault = mock_take_fault,
    .copy = queue_copy,
    .blas_handle = blas_handle,
    .kernel_compile = kernel_compile,
    .load_kernels = load_kernels,
    .graph_new = mock_graph_new,
    .graph_renew = mock_graph_renew,
    .graph_launch = mock_graph_launch,
    .graph_free = mock_graph_free,
};
