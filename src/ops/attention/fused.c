/* Attention and its gradient as one plan each. */
#include "ops/attention/operands.h"

enum { MOST_ARRAYS = 10 };

/* The arrays of a plan, and the tensors that they are to describe. */
typedef struct {
  const ty_attention_operands *all;
  int count;
  ty_batched *arrays[MOST_ARRAYS];
  ty_tensor views[MOST_ARRAYS];
} array_list;

static void add_array(array_list *list, ty_batched *array, const ty_tensor *tensor) {
  ty_tensor *view = &list->views[list->count];
  ty_shape shape = shape_over_batch(list->all, tensor);
  int last = shape.ndim - 1;
  *view = *tensor;
  ty_broadcast_view(view, &shape);
  *array = (ty_batched){ty_address(view), {0}, view->strides[last - 1], columns_of(view) > 1 ? view->strides[last] : 1};
  list->arrays[list->count++] = array;
}

static ty_status add_with_adjacent_columns(array_list *list, ty_batched *array, const ty_tensor *tensor) {
  ty_tensor *packed = NULL;
  if (columns_of(tensor) > 1 && tensor->strides[ty_ndim(tensor) - 1] != 1)
    TY_TRY(ty_packed_as(tensor, tensor->dtype, &packed));
  add_array(list, array, packed ? packed : tensor);
  return TY_OK;
}

static bool continues_axis(const array_list *list, int dim, int axis, int64_t size) {
  for (int i = 0; i < list->count; i++)
    if (list->views[i].strides[dim] != list->arrays[i]->batch_steps[axis] * size) return false;
  return true;
}

/* Dimensions are merged only if there are too many, so that a compiled program can still lay heads and batches out
 * apart. False if too many are left. */
static bool find_batch_axes(const array_list *list, int64_t *batches) {
  const ty_shape *batch = &list->all->batch;
  int excess = -TY_BATCH_AXES, axis = -1;
  for (int dim = 0; dim < batch->ndim; dim++) excess += batch->sizes[dim] > 1;
  for (int dim = batch->ndim - 1; dim >= 0; dim--) {
    if (batch->sizes[dim] == 1) continue;
    if (excess > 0 && axis >= 0 && continues_axis(list, dim, axis, batches[axis])) {
      batches[axis] *= batch->sizes[dim];
      excess--;
      continue;
    }
    if (++axis == TY_BATCH_AXES) return false;
    batches[axis] = batch->sizes[dim];
    for (int i = 0; i < list->count; i++) list->arrays[i]->batch_steps[axis] = list->views[i].strides[dim];
  }
  return true;
}

static ty_status start_plan(array_list *list, const ty_tensor *result, ty_attend_plan *plan) {
  const ty_attention_operands *all = list->all;
  *plan = (ty_attend_plan){all->q.dtype,
                           all->options.causal,
                           all->mask.dtype,
                           {1, 1, 1},
                           all->queries,
                           all->keys,
                           columns_of(&all->q),
                           columns_of(&all->v),
                           .scale = all->options.scale,
                           .dropout = all->dropout,
                           .window = all->window};
  TY_TRY(add_with_adjacent_columns(list, &plan->q, &all->q));
  TY_TRY(add_with_adjacent_columns(list, &plan->k, &all->k));
  TY_TRY(add_with_adjacent_columns(list, &plan->v, &all->v));
  if (all->is_masked) add_array(list, &plan->mask, &all->mask);
  if (all->has_length) add_array(list, &plan->length, &all->length);
  return add_with_adjacent_columns(list, &plan->result, result);
}

ty_status ty_attend_fused(const ty_job *job, const ty_attention_operands *all, const ty_tensor *result,
                          ty_tensor **statistics, bool *done) {
  array_list list;
  ty_attend_plan plan;
  list.all = all, list.count = 0;
  TY_TRY(start_plan(&list, result, &plan));
  plan.blame = all->has_length ? job->blame : NULL;
  *done = find_batch_axes(&list, plan.batches) && TY_SUPPORTS(job, attend, &plan);
  if (!*done) return TY_OK;
  if (statistics) {
    ty_shape shape = matrices_of(all->batch, all->queries, TY_STATISTICS);
    TY_TRY(ty_temporary(job, &shape, ty_math_dtype(plan.dtype), statistics));
    plan.statistics = ty_address(*statistics);
  }
  return job->backend->attend(job->queue, &plan);
}

static ty_status add_gradient(const ty_job *job, array_list *list, ty_batched *array, const ty_tensor *operand,
                              ty_tensor **gradient) {
  ty_shape shape = shape_over_batch(list->all, operand);
  TY_TRY(ty_temporary(job, &shape, operand->dtype, gradient));
  add_array(list, array, *gradient);
  return TY_OK;
}

ty_status ty_attend_backward_fused(const ty_job *job, const ty_attention_operands *all, const ty_tensor *result,
                                   const ty_tensor *statistics, const ty_tensor *gradient,
                                   ty_attention_gradients *found) {
  array_list list = {all};
  ty_attend_gradient_plan plan = {0};
  ty_attention_gradients made;
  TY_TRY(start_plan(&list, result, &plan.forward));
  TY_TRY(ty_packed_address(statistics, (const char **)&plan.forward.statistics));
  TY_TRY(add_with_adjacent_columns(&list, &plan.gradient, gradient));
  TY_TRY(add_gradient(job, &list, &plan.of_q, &all->q, &made.of_q));
  TY_TRY(add_gradient(job, &list, &plan.of_k, &all->k, &made.of_k));
  TY_TRY(add_gradient(job, &list, &plan.of_v, &all->v, &made.of_v));
  if (!find_batch_axes(&list, plan.forward.batches) || !TY_SUPPORTS(job, attend_gradient, &plan)) return TY_OK;
  *found = made;
  return job->backend->attend_gradient(job->queue, &plan);
}
