/* Running a program. It allocates all its memory and makes all its checks before it queues the first step, so that a
 * failure there changes nothing. */
#include "compile/program.h"
#include "core/copies/transfer.h"
#include "core/synced.h"
#include "ops/random/random.h"

#include <string.h>

typedef struct {
  ty_program *program;
  const ty_tensor *const *arguments;
  ty_tensor **results;
} run_call;

/* ---- Steps ---- */

static ty_storage *storage_of(const ty_program *program, const ty_array *array) {
  return array->role == TY_INTERMEDIATE ? ty_workspace_on(program, array->device)->memory->storage : array->storage;
}

char *ty_address_of_array(const ty_program *program, int index) {
  const ty_array *array = &program->arrays.items[index];
  return array->role == TY_INTERMEDIATE ? storage_of(program, array)->data + array->offset : array->address;
}

ty_scratch_region ty_scratch_of(const ty_program *program, const ty_step *step) {
  if (program->stage != TY_SETTLED || step->scratch_bytes == 0) return (ty_scratch_region){NULL};
  return (ty_scratch_region){ty_address(ty_workspace_on(program, step->device)->memory) + step->scratch_offset,
                             step->scratch_bytes};
}

static void bind_plan(const ty_program *program, const ty_step *step, ty_any_plan *plan) {
  ty_read_plan(step, plan);
  TY_EACH(use, step->uses) {
    char **pointer = (char **)((char *)plan + use->at);
    *pointer = ty_address_of_array(program, use->array) + ty_offset_at(*pointer);
  }
  if (!ty_is_random(step)) return;
  ty_fill_parameters *fill = step->kind == TY_STEP_fill ? &plan->fill.fill : &plan->distribution.fill;
  const ty_generator_use *draw = &program->generator_uses.items[fill->draw];
  fill->seed = draw->seed;
  fill->draw = draw->number;
}

/* A contiguous tensor over the memory of one of the step's uses. */
static ty_tensor tensor_at(const ty_program *program, const ty_step *step, int use, const char *address, ty_dtype dtype,
                           const ty_shape *shape) {
  ty_storage *storage = storage_of(program, &program->arrays.items[step->uses.items[use].array]);
  ty_tensor tensor = {storage, address - storage->data, .dtype = dtype};
  ty_set_contiguous_shape(&tensor, shape);
  return tensor;
}

static ty_status transfer(const ty_program *program, const ty_step *step, const ty_transfer_plan *plan) {
  ty_shape bytes = {1, {plan->bytes}};
  ty_tensor to = tensor_at(program, step, 0, plan->to, TY_UINT8, &bytes);
  ty_tensor from = tensor_at(program, step, 1, plan->from, TY_UINT8, &bytes);
  return ty_transfer(&to, &from, false);
}

static ty_status run_deferred(const ty_program *program, const ty_step *step, const ty_deferral_plan *plan) {
  ty_tensor tensors[TY_MOST_DEFERRED_TENSORS];
  ty_operand operands[TY_MOST_DEFERRED_TENSORS];
  int count = plan->operand_count;
  for (int i = 0, use = 0; i < plan->count; i++) {
    ty_tensor *empty;
    if (plan->arrays[i].data) {
      tensors[i] = tensor_at(program, step, use++, plan->arrays[i].data, plan->arrays[i].dtype, &plan->arrays[i].shape);
    } else {
      TY_TRY(ty_temporary(ty_running_job(), &plan->arrays[i].shape, plan->arrays[i].dtype, &empty));
      tensors[i] = *empty;
    }
    operands[i] = (ty_operand)TY_TENSOR(&tensors[i]);
  }
  ty_tensor *second = NULL;
  ty_call call = {plan->op, operands, count, &tensors[count], .arguments = plan->arguments};
  if (plan->count > count + 1) call.further[0] = &second;
  TY_TRY(ty_dispatch(&call, NULL));
  return second ? ty_copy(&tensors[count + 1], second, false) : TY_OK;
}

ty_status ty_queue_step(const ty_program *program, const ty_step *step, const ty_queue *queue) {
  const ty_backend *backend = ty_backend_of(step->device);
  ty_any_plan plan;
  bind_plan(program, step, &plan);
  switch (step->kind) {
#define X(name)                                                                                                        \
  case TY_STEP_##name: return backend->name(queue, &plan.name);
    TY_PLANS(X)
#undef X
  case TY_STEP_transfer: return transfer(program, step, &plan.transfer);
  case TY_STEP_deferral: return run_deferred(program, step, &plan.deferral);
  case TY_STEP_kernel:
    return ty_gpu->kernel_launch(queue, plan.kernel.kernel, &plan.kernel.launch, plan.kernel.arguments);
  default: return plan.inspection.inspector(plan.inspection.elements, plan.inspection.context);
  }
}

typedef struct {
  const ty_program *program;
  ty_step *step;
} step_call;

static ty_status run_step(ty_job *job) {
  const step_call *call = job->call->arguments;
  ty_scratch_region scratch = ty_scratch_of(call->program, call->step);
  job->scratch = &scratch;
  ty_status status = ty_queue_step(call->program, call->step, job->queue);
  job->scratch = NULL;
  if (call->program->stage == TY_FINISHED) call->step->scratch_bytes = scratch.taken;
  return status == TY_OK ? TY_OK : TY_FAIL(status, "%s: %s", call->step->name, ty_error_message());
}

/* ---- Graph segments ---- */

/* Each step runs as an operation, so that any scratch which it takes from the arena is freed when the step ends. */
static ty_status run_steps(const ty_program *program, const ty_graph_segment *segment) {
  static const ty_op op = {"step", run_step, TY_TAKES_COMPLEX};
  ty_step *steps = &program->steps.items[segment->first];
  ty_arena *arena;
  TY_TRY(ty_arena_default(steps->device, false, &arena));
  for (int i = 0; i < segment->count; i++)
    TY_TRY(ty_dispatch(&(ty_call){&op, .arena = arena, .arguments = &(step_call){program, &steps[i]}}, NULL));
  return TY_OK;
}

static ty_status run_segment(const ty_program *program, const ty_graph_segment *segment) {
  const ty_step *first = &program->steps.items[segment->first];
  if (first->kind == TY_STEP_transfer) return run_steps(program, segment); /* which orders itself */
  const ty_workspace *workspace = ty_workspace_on(program, first->device);
  ty_storage *shared = workspace && workspace->memory ? workspace->memory->storage : NULL;
  const ty_array *arrays = program->arrays.items;
  ty_stream *stream = NULL;
  if (first->device.kind == TY_CUDA) TY_TRY(ty_cuda_current_stream(first->device.index, &stream));
  if (shared) TY_TRY(ty_storage_await(shared, stream, true));
  TY_EACH(touch, segment->touches) TY_TRY(ty_storage_await(arrays[touch->array].storage, stream, touch->writes));
  if (!stream) return run_steps(program, segment);

  ty_status status =
      segment->graph ? ty_gpu->graph_launch(&stream->queue, segment->graph) : run_steps(program, segment);
  ty_mark mark = ty_stream_mark(stream);
  if (shared) TY_TRY(ty_storage_used(shared, mark, true));
  TY_EACH(touch, segment->touches) TY_TRY(ty_storage_used(arrays[touch->array].storage, mark, touch->writes));
  return status;
}

/* ---- Before the steps ---- */

static void move(ty_array *array, const ty_tensor *tensor) {
  array->has_moved = array->address != ty_address(tensor);
  array->address = ty_address(tensor);
  array->storage = tensor->storage;
  array->alias_group = tensor->alias_group;
}

static ty_status find_memory(const run_call *call, int index) {
  ty_array *array = &call->program->arrays.items[index];
  ty_tensor *made;
  if (array->role == TY_ARGUMENT) move(array, call->arguments[index]);
  if (array->role == TY_CAPTURED && array->storage->revoked && array->storage->location.external)
    return TY_REFUSE("the memory of a tensor that the function uses has been revoked by its owner");
  if (array->role != TY_RESULT) return TY_OK;
  TY_TRY(ty_arena_alloc(array->arena, array->bytes, &made));
  move(array, ty_adopt(made));
  return TY_OK;
}

static ty_status find_workspace(ty_workspace *workspace) {
  ty_arena *arena;
  if (workspace->memory || workspace->bytes == 0) return TY_OK;
  TY_TRY(ty_arena_default(workspace->device, false, &arena));
  return ty_arena_alloc(arena, workspace->bytes, &workspace->memory);
}

static ty_status make_result(const ty_program *program, const ty_array_view *result, ty_tensor **handle) {
  const ty_array *array = &program->arrays.items[result->array];
  ty_tensor view = result->view;
  view.storage = array->storage;
  view.offset += array->address ? array->address - array->storage->data : 0;
  view.argument_mark = 0;
  if (array->role != TY_CAPTURED) view.alias_group = array->alias_group;
  return ty_new_handle(&view, handle);
}

/* A placeholder that the function has kept gets its first values, which is no change to what a tape has saved. */
static ty_status begin_write(const ty_program *program, const ty_array *array) {
  if (!array->is_written || array->role == TY_RESULT) return TY_OK;
  if (program->stage == TY_FINISHED && array->role == TY_CAPTURED && array->storage->backing) return TY_OK;
  if (array->storage->synced) TY_TRY(ty_synced_note_write(array->storage->synced, array->storage));
  array->storage->version++;
  return TY_OK;
}

static ty_status prepare(const run_call *call) {
  ty_program *program = call->program;
  if (program->stage == TY_HAS_RUN) {
    TY_TRY(ty_plan_workspaces(program));
    program->stage = TY_SETTLED;
  }
  TY_TRY(ty_cut_into_segments(program));
  TY_EACH(array, program->outside) TY_TRY(find_memory(call, *array));
  TY_EACH(workspace, program->workspaces) TY_TRY(find_workspace(workspace));
  for (int i = 0; i < program->results.count; i++)
    TY_TRY(make_result(program, &program->results.items[i], &call->results[i]));
  TY_EACH(array, program->outside) TY_TRY(begin_write(program, &program->arrays.items[*array]));
  return TY_OK;
}

/* ---- The whole ---- */

static void use_generators(ty_program *program) {
  TY_EACH(use, program->generator_uses) {
    if (use->event != TY_GENERATOR_DRAWN) {
      use->before = ty_state_of(use->generator);
      ty_seed(use->generator, use->seed);
      continue;
    }
    ty_draw draw = ty_begin_draw(use->generator);
    use->seed = draw.seed;
    use->number = draw.number;
  }
}

static void put_back_generators(ty_program *program, ty_status failure) {
  for (int i = program->generator_uses.count - 1; i >= 0; i--) {
    const ty_generator_use *use = &program->generator_uses.items[i];
    if (use->event == TY_GENERATOR_DRAWN)
      (void)ty_end_draw((ty_draw){use->generator, use->seed, use->number}, failure);
    else
      ty_restore_state(use->generator, use->before);
  }
}

static ty_status run_segments(ty_program *program) {
  if (program->stage == TY_FINISHED) ty_load_kernels(program);
  if (program->stage == TY_SETTLED) TY_TRY(ty_prepare_graphs(program));
  TY_EACH(segment, program->segments) TY_TRY(run_segment(program, segment));
  return TY_OK;
}

static bool changes_nothing(const ty_program *program) {
  TY_EACH(index, program->outside) {
    const ty_array *array = &program->arrays.items[*index];
    if (array->is_written && array->role != TY_RESULT) return false;
  }
  return true;
}

static ty_status run(ty_job *job) {
  const run_call *call = job->call->arguments;
  TY_TRY(prepare(call));
  use_generators(call->program);
  ty_status status = run_segments(call->program);
  if (status != TY_OK) put_back_generators(call->program, status);
  /* After TY_OUT_OF_MEMORY a caller frees memory and calls again. That would repeat the writes that are already
   * queued. */
  return status == TY_OUT_OF_MEMORY && !changes_nothing(call->program) ? TY_DEVICE_ERROR : status;
}

static void end_first_run(ty_program *program) {
  program->stage = TY_HAS_RUN;
  TY_EACH(index, program->outside) {
    const ty_array *array = &program->arrays.items[*index];
    if (array->role == TY_CAPTURED && array->storage->backing) array->storage->revoked = false;
  }
}

static void release_idle_workspaces(ty_program *program) {
  TY_EACH(segment, program->segments)
    if (segment->graph) return;
  TY_EACH(workspace, program->workspaces) ty_free(&workspace->memory);
}

ty_status ty_program_run(ty_program *program, const ty_tensor *const *arguments, int count, ty_tensor **results,
                         bool *fit) {
  static const ty_op op = {"compiled", run, TY_UNMANAGED | TY_TAKES_COMPLEX};
  *fit = ty_check_signature(program, arguments, count) == TY_OK;
  if (!*fit) return TY_BAD_ARGUMENT;
  if (ty_is_compiling()) return TY_REFUSE("a program cannot run while another is recorded");
  ty_arena *arena = NULL; /* it tells a profile which device to time */
  TY_EACH(workspace, program->workspaces)
    if (workspace->device.kind == TY_CUDA) TY_TRY(ty_arena_default(workspace->device, false, &arena));
  for (int i = 0; i < program->results.count; i++) results[i] = NULL;

  ty_status status =
      ty_dispatch(&(ty_call){&op, .arena = arena, .arguments = &(run_call){program, arguments, results}}, NULL);
  if (status == TY_OK && program->stage == TY_FINISHED) end_first_run(program);
  if (status != TY_OK) ty_drop_segments(program); /* their graphs may have missed a move */
  for (int i = 0; status != TY_OK && i < program->results.count; i++) ty_free(&results[i]);
  release_idle_workspaces(program);
  return status;
}
