/* Operations on whole lists of tensors: an optimiser's step, and clipping by the norm of them all.
 *
 * The operands are the values, each of their moments, the master copies, the step count if there is one, and then what
 * is only read: the gradients, the learning rate, and the sum of squares and the loss's scale if there are any. All
 * that can fail comes before the first write. The two parts of a complex number are updated as two reals. */
#include "ops/optim/update.h"

#include "ops/compose.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
  ty_update_plan plan; /* but for its dtype and arrays */
  int count;           /* of values */
  bool has_masters, counts;
} update_arguments;

static const update_arguments *arguments_of(const ty_job *job) { return job->call->arguments; }
static int moment_index(const ty_job *job, int moment, int i) { return (1 + moment) * arguments_of(job)->count + i; }
static int first_master(const ty_job *job) { return moment_index(job, TY_MOMENTS_OF(arguments_of(job)->plan.rule), 0); }
static bool has_master(const ty_job *job, int i) {
  return arguments_of(job)->has_masters && ty_is_half(ty_input(job, i)->dtype);
}
static int gradient_index(const ty_job *job, int i) { return job->call->written + i; }

/* As one that has been added up over several batches is. */
static bool has_wide_gradient(const ty_job *job, int i) {
  return TY_IS_STEP(arguments_of(job)->plan.rule) && ty_is_half(ty_input(job, i)->dtype) &&
         ty_input(job, gradient_index(job, i))->dtype == TY_FLOAT32;
}

/* ---- Checks ---- */

static ty_status expect(const ty_job *job, int index, const char *role, const ty_shape *shape, ty_dtype dtype) {
  const ty_tensor *tensor = job->call->operands[index].tensor;
  if (ty_same_shape(&tensor->shape, shape) && tensor->dtype == dtype &&
      ty_same_device(ty_device_of(tensor), job->device))
    return TY_OK;
  return TY_REFUSE("expected %s of %s %s on %s, got %s %s on %s", role, ty_dtype_name(dtype), ty_shape_text(shape).text,
                   ty_device_name(job->device), ty_dtype_name(tensor->dtype), ty_shape_text(&tensor->shape).text,
                   ty_device_name(ty_device_of(tensor)));
}

static ty_status check_entry(const ty_job *job, int i) {
  const ty_tensor *values = ty_input(job, i);
  if (!ty_is_inexact(values->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(values->dtype));
  TY_TRY(expect(job, i, "a tensor", &values->shape, values->dtype));
  for (int moment = 0; moment < TY_MOMENTS_OF(arguments_of(job)->plan.rule); moment++)
    TY_TRY(expect(job, moment_index(job, moment, i), "a moment", &values->shape, ty_math_dtype(values->dtype)));
  ty_dtype dtype = has_wide_gradient(job, i) ? TY_FLOAT32 : values->dtype;
  return expect(job, gradient_index(job, i), "a gradient", &values->shape, dtype);
}

/* ---- Overlap. Sorting finds it among hundreds of tensors without comparing each pair. ---- */

typedef struct {
  uintptr_t begin, end;
} region;

static region region_of(const ty_tensor *tensor) {
  uintptr_t begin = ty_numel(tensor) > 0 ? (uintptr_t)ty_address(tensor) : 0;
  return (region){begin, begin ? begin + (uintptr_t)ty_span(tensor) : 0};
}

static int compare_beginnings(const void *a, const void *b) {
  const region *x = a, *y = b;
  return (x->begin > y->begin) - (x->begin < y->begin);
}

static int compare_unless_overlapping(const void *a, const void *b) {
  const region *x = a, *y = b;
  return (x->begin >= y->end) - (x->end <= y->begin);
}

static ty_status sort_written_regions(const ty_job *job, region **sorted) {
  int count = job->call->written;
  TY_TRY(ty_host_scratch(count * (int64_t)sizeof(region), sorted));
  region *regions = *sorted;
  for (int i = 0; i < count; i++) regions[i] = region_of(job->call->operands[i].tensor);
  qsort(regions, (size_t)count, sizeof *regions, compare_beginnings);
  for (int i = 1; i < count; i++)
    if (regions[i].begin < regions[i - 1].end)
      return TY_REFUSE("two parameters overlap in memory: tie weights by using one tensor twice, or else clone one");
  return TY_OK;
}

/* Gives each operand a contiguous stand-in if it needs one. What is read does not overlap what is written. */
static ty_status pack_operands(const ty_job *job, ty_tensor ***stand_ins) {
  const ty_call *call = job->call;
  region *written;
  for (int i = 0, master = first_master(job); i < arguments_of(job)->count; i++) {
    TY_TRY(check_entry(job, i));
    if (has_master(job, i)) TY_TRY(expect(job, master++, "a master copy", &ty_input(job, i)->shape, TY_FLOAT32));
  }
  TY_TRY(sort_written_regions(job, &written));
  TY_TRY(ty_host_scratch(call->operand_count * (int64_t)sizeof(ty_tensor *), stand_ins));
  for (int i = 0; i < call->operand_count; i++) {
    ty_tensor *tensor = (*stand_ins)[i] = (ty_tensor *)ty_input(job, i);
    region own = region_of(tensor);
    bool is_overwritten = i >= call->written && own.begin &&
                          bsearch(&own, written, (size_t)call->written, sizeof own, compare_unless_overlapping);
    if (is_overwritten || !ty_tensor_is_contiguous(tensor))
      TY_TRY(ty_clone(tensor, tensor->dtype, NULL, false, &(*stand_ins)[i]));
  }
  return TY_OK;
}

static ty_status write_back(const ty_job *job, ty_tensor *const *packed) {
  for (int i = 0; i < job->call->written; i++)
    if (packed[i] != ty_input(job, i)) TY_TRY(ty_run_copy(job, ty_input(job, i), packed[i]));
  return TY_OK;
}

/* ---- A launch for each dtype, and for each TY_UPDATE_ARRAYS tensors ---- */

static int64_t reals_in(const ty_tensor *tensor) { return ty_numel(tensor) << ty_is_complex(tensor->dtype); }
static int64_t chunks_of(const ty_tensor *tensor) { return ty_ceil_div(reals_in(tensor), TY_UPDATE_CHUNK); }

static ty_status flush(const ty_job *job, ty_update_plan *plan) {
  if (plan->list.count > 0) TY_TRY(job->backend->update(job->queue, plan));
  if (plan->rule == TY_UPDATE_SQUARES) plan->list.squares += plan->list.chunks;
  plan->list.chunks = plan->list.count = 0;
  return TY_OK;
}

static void append(const ty_job *job, ty_update_plan *plan, ty_tensor *const *packed, int i, int master) {
  ty_update_array *array = &plan->list.arrays[plan->list.count++];
  *array = (ty_update_array){plan->rule == TY_UPDATE_SQUARES ? NULL : ty_address(packed[i]),
                             ty_address(packed[gradient_index(job, i)]), .count = reals_in(packed[i]),
                             .first_chunk = plan->list.chunks};
  for (int moment = 0; moment < TY_MOMENTS_OF(plan->rule); moment++)
    array->moments[moment] = ty_address(packed[moment_index(job, moment, i)]);
  if (has_master(job, i)) array->master = (float *)ty_address(packed[master]);
  plan->list.chunks += chunks_of(packed[i]);
}

static ty_status run_over_dtype(const ty_job *job, ty_update_plan *plan, ty_tensor *const *packed) {
  for (int i = 0, master = first_master(job); i < arguments_of(job)->count; master += has_master(job, i++)) {
    if (ty_real_dtype(packed[i]->dtype) == plan->dtype && has_wide_gradient(job, i) == plan->has_wide_gradients &&
        ty_numel(packed[i]) > 0)
      append(job, plan, packed, i, master);
    if (plan->list.count == TY_UPDATE_ARRAYS) TY_TRY(flush(job, plan));
  }
  return flush(job, plan);
}

static ty_status run_over_all(const ty_job *job, ty_update_plan *plan, ty_tensor *const *packed) {
  TY_EACH_DTYPE(dtype) {
    for (int is_wide = 0; ty_is_float(dtype) && is_wide <= ty_is_half(dtype); is_wide++) {
      plan->dtype = dtype;
      plan->has_wide_gradients = is_wide;
      TY_TRY(run_over_dtype(job, plan, packed));
    }
  }
  return TY_OK;
}

/* ---- The operands ---- */

typedef struct {
  const ty_tensor *const *tensors;
  int count;
} tensor_list;

#define WRITTEN_LIST(tensors, count) ((tensor_list){(const ty_tensor *const *)(tensors), (count)})

static ty_status check_count(int count) {
  enum { MOST_TENSORS = INT_MAX / 8 };
  return count >= 1 && count <= MOST_TENSORS ? TY_OK : TY_REFUSE("expected from 1 to %d tensors", MOST_TENSORS);
}

static ty_status dispatch_lists(ty_call call, const tensor_list *lists, int list_count, ty_tensor **result) {
  for (int i = 0; i < list_count; i++) call.operand_count += lists[i].count;
  ty_operand *operands = malloc((size_t)call.operand_count * sizeof *operands), *next = operands;
  if (!operands) return TY_NO_HOST_MEMORY();
  for (const tensor_list *list = lists; list < lists + list_count; list++)
    for (int i = 0; i < list->count; i++) *next++ = (ty_operand)TY_TENSOR(list->tensors[i]);
  call.operands = operands;
  ty_status status = ty_dispatch(&call, result);
  free(operands);
  return status;
}

/* ---- A step ---- */

static ty_status optimize(ty_job *job) {
  ty_update_plan plan = arguments_of(job)->plan;
  ty_tensor **packed;
  int steps = job->call->written - 1, rate = gradient_index(job, arguments_of(job)->count);
  int squares = rate + 1, loss_scale = rate + 2, end = job->call->operand_count;
  TY_TRY(expect(job, steps, "a step count", &(ty_shape){0}, TY_INT64));
  for (int i = rate; i < end; i++)
    TY_TRY(expect(job, i, i == rate ? "a learning rate" : "a scale", &(ty_shape){0}, TY_FLOAT64));
  TY_TRY(pack_operands(job, &packed));
  plan.list.steps = (ty_int64 *)ty_address(packed[steps]);
  plan.list.rate = (const double *)ty_address(packed[rate]);
  if (squares < end) plan.list.squares = (double *)ty_address(packed[squares]);
  if (loss_scale < end) plan.list.loss_scale = (const double *)ty_address(packed[loss_scale]);
  TY_TRY(run_over_all(job, &plan, packed));
  plan.rule = TY_UPDATE_COUNT;
  plan.dtype = TY_FLOAT32;
  plan.has_wide_gradients = false;
  if (arguments_of(job)->counts) TY_TRY(job->backend->update(job->queue, &plan));
  return write_back(job, packed);
}

static int rule_of(const ty_optimizer *optimizer) {
  if (optimizer->kind != TY_SGD) return TY_UPDATE_ADAM;
  if (optimizer->momentum == 0) return TY_UPDATE_DESCENT;
  return optimizer->nesterov ? TY_UPDATE_NESTEROV : TY_UPDATE_MOMENTUM;
}

static void read_settings(const ty_optimizer *optimizer, ty_update_list *list) {
  bool is_sgd = optimizer->kind == TY_SGD;
  list->keeps[0] = is_sgd ? optimizer->momentum : optimizer->betas[0];
  list->takes[0] = 1 - (is_sgd ? optimizer->dampening : optimizer->betas[0]);
  list->keeps[1] = optimizer->betas[1];
  list->takes[1] = 1 - optimizer->betas[1];
  list->epsilon = optimizer->epsilon;
  *(optimizer->kind == TY_ADAMW ? &list->decoupled_decay : &list->decay) = optimizer->weight_decay;
}

int ty_optimizer_moments(const ty_optimizer *optimizer) { return TY_MOMENTS_OF(rule_of(optimizer)); }

ty_status ty_optimize_group(const ty_optimizer *optimizer, const ty_group_step *group, ty_tensor *const *parameters,
                            const ty_tensor *const *gradients, ty_tensor *const *moments, int count) {
  static const ty_op op = {"optimize", optimize, TY_TAKES_COMPLEX};
  if ((unsigned)optimizer->kind > TY_ADAMW) return TY_REFUSE("there is no optimiser of kind %d", (int)optimizer->kind);
  if (count != 0) TY_TRY(check_count(count));
  update_arguments given = {{rule_of(optimizer)}, count, optimizer->masters != NULL, group->counts};
  given.plan.list.rate_scale = group->rate_scale;
  given.plan.list.largest_norm = group->largest_norm;
  read_settings(optimizer, &given.plan.list);
  int moment_count = ty_optimizer_moments(optimizer) * count, master_count = 0;
  for (int i = 0; given.has_masters && i < count; i++)
    master_count += parameters[i] && ty_is_half(parameters[i]->dtype);
  tensor_list lists[] = {WRITTEN_LIST(parameters, count),
                         WRITTEN_LIST(moments, moment_count),
                         WRITTEN_LIST(optimizer->masters, master_count),
                         WRITTEN_LIST(&optimizer->steps, 1),
                         {gradients, count},
                         {&optimizer->rate, 1},
                         {&group->squares, group->squares != NULL},
                         {&group->loss_scale, group->squares && group->loss_scale}};
  ty_call call = {&op, .arguments = &given, .written = count + moment_count + master_count + 1};
  return dispatch_lists(call, lists, TY_COUNT_OF(lists), NULL);
}

ty_status ty_optimize(const ty_optimizer *optimizer, ty_tensor *const *parameters, const ty_tensor *const *gradients,
                      ty_tensor *const *moments, int count) {
  TY_TRY(check_count(count));
  return ty_optimize_group(optimizer, &(ty_group_step){1, true}, parameters, gradients, moments, count);
}

static ty_status check_parameters(ty_job *job) {
  region *written;
  return sort_written_regions(job, &written);
}

ty_status ty_check_parameters(const ty_tensor *const *tensors, int count) {
  static const ty_op op = {"check_parameters", check_parameters, TY_NO_TRAFFIC | TY_TAKES_COMPLEX};
  TY_TRY(check_count(count));
  return dispatch_lists((ty_call){&op, .written = count}, &(tensor_list){tensors, count}, 1, NULL);
}

/* ---- Clipping ---- */

static ty_status add_up_squares(const ty_job *job, ty_tensor *const *packed, ty_tensor **total) {
  ty_tensor *squares;
  int64_t chunks = 0;
  for (int i = 0; i < arguments_of(job)->count; i++) chunks += chunks_of(packed[i]);
  TY_TRY(ty_temporary(job, &(ty_shape){1, {chunks}}, TY_FLOAT64, &squares));
  ty_update_plan plan = {TY_UPDATE_SQUARES, .list.squares = (double *)ty_address(squares)};
  if (chunks > 0) TY_TRY(run_over_all(job, &plan, packed));
  return ty_reduce(TY_SUM, squares, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, total);
}

static ty_status sum_of_squares(ty_job *job) {
  ty_tensor **packed;
  TY_TRY(pack_operands(job, &packed));
  return add_up_squares(job, packed, &job->result);
}

/* As nothing is written, each tensor is both a value and its gradient. */
ty_status ty_sum_of_squares(const ty_tensor *const *tensors, int count, ty_tensor **result) {
  static const ty_op op = {"sum_of_squares", sum_of_squares, TY_TAKES_COMPLEX};
  TY_TRY(check_count(count));
  update_arguments given = {{TY_UPDATE_SQUARES}, count};
  return dispatch_lists((ty_call){&op, .arguments = &given}, &(tensor_list){tensors, count}, 1, result);
}

static ty_status clip(ty_job *job) {
  ty_update_plan plan = arguments_of(job)->plan;
  ty_tensor **packed, *total;
  ty_dtype dtype = TY_FLOAT32;
  TY_TRY(pack_operands(job, &packed));
  for (int i = 0; i < arguments_of(job)->count; i++)
    if (ty_real_dtype(packed[i]->dtype) == TY_FLOAT64) dtype = TY_FLOAT64;
  TY_TRY(add_up_squares(job, packed, &total));
  TY_TRY(ty_prepare_result(job, &total->shape, dtype));
  TY_TRY(TY_APPLY_INTO(sqrt, job->result, TY_TENSOR(total)));
  plan.list.squares = (double *)ty_address(total);
  TY_TRY(run_over_all(job, &plan, packed));
  return write_back(job, packed);
}

ty_status ty_clip_by_norm(const ty_tensor *const *tensors, int count, double max_norm, ty_tensor *const *outs,
                          ty_tensor **norm) {
  static const ty_op op = {"clip_by_norm", clip, TY_TAKES_COMPLEX};
  if (!(max_norm >= 0)) return TY_REFUSE("the largest norm must not be negative, got %g", max_norm);
  TY_TRY(check_count(count));
  update_arguments given = {{TY_UPDATE_CLIP, .list.largest_norm = max_norm}, count};
  tensor_list lists[] = {WRITTEN_LIST(outs, count), {tensors, count}};
  return dispatch_lists((ty_call){&op, .arguments = &given, .written = count}, lists, TY_COUNT_OF(lists), norm);
}
