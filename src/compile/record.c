/* Recording. Operations check, promote and plan as they always do, but their plans come here and not to a device, and
 * the tensors that they make get virtual addresses. So recording runs no kernel and needs no memory for tensors. */
#include "compile/chains.h"
#include "compile/program.h"
#include "ops/random/random.h"

#include <string.h>

/* The program that this thread records. It stays set while the engine pauses the recorder. */
static _Thread_local ty_program *recording;

void ty_program_begin_recomputation(ty_program *program) { program->recomputations++; }

/* ---- Placeholders ---- */

static ty_status new_placeholder(ty_arena *arena, size_t bytes, ty_storage **storage) {
  char *address = ty_virtual(recording->arrays.count, 0);
  ty_location location = ty_arena_location(arena);
  TY_TRY(ty_program_charge(recording, sizeof **storage));
  TY_TRY(ty_storage_without_memory(location, address, bytes, storage));
  ty_status status = ty_add_array(
      recording, (ty_array){TY_INTERMEDIATE, location.device, (int64_t)bytes, *storage, address, .arena = arena});
  if (status != TY_OK) {
    ty_storage_release(*storage);
    return status;
  }
  ty_storage_retain(*storage);
  ty_arena_retain(arena);
  return TY_OK;
}

static bool owns_placeholder(const ty_storage *storage) {
  if (!ty_is_virtual(storage->data)) return false;
  int array = ty_array_at(storage->data);
  return array < recording->arrays.count && recording->arrays.items[array].storage == storage;
}

/* ---- From real addresses to virtual ones ---- */

static const ty_tensor *tensor_of(const ty_job *job, int index) {
  return index < job->call->operand_count ? job->call->operands[index].tensor : job->call->out;
}

static bool is_real(const ty_tensor *tensor) { return tensor && !ty_is_virtual(tensor->storage->data); }

static bool holds(const ty_tensor *tensor, const char *address) {
  return (uintptr_t)address - (uintptr_t)ty_address(tensor) < (uintptr_t)ty_span(tensor);
}

/* A plan points into temporaries, which are placeholders, and into the operands of the operations that are running. */
static ty_status make_virtual(char **address) {
  if (ty_is_virtual(*address)) return TY_OK;
  for (const ty_job *job = ty_running_job(); job; job = job->parent) {
    for (int i = job->call->operand_count; i >= 0; i--) {
      const ty_tensor *tensor = tensor_of(job, i);
      int array;
      if (!is_real(tensor) || !holds(tensor, *address)) continue;
      TY_TRY(ty_array_of(recording, tensor, &array));
      *address = ty_virtual(array, *address - recording->arrays.items[array].address);
      return TY_OK;
    }
  }
  return TY_REFUSE("it cannot be compiled, as it uses memory that is not among its operands");
}

/* An operation plans differently for operands that overlap, so every run must have the same overlap. */
static ty_status tie_operands(const ty_job *job) {
  for (int i = 0; i <= job->call->operand_count; i++) {
    const ty_tensor *one = tensor_of(job, i);
    for (int j = 0; j < i && is_real(one); j++) {
      const ty_tensor *other = tensor_of(job, j);
      int arrays[2];
      if (!is_real(other) || !ty_may_overlap(one, other)) continue;
      TY_TRY(ty_array_of(recording, one, &arrays[0]));
      TY_TRY(ty_array_of(recording, other, &arrays[1]));
      TY_TRY(ty_tie_arrays(recording, arrays[0], arrays[1]));
    }
  }
  return TY_OK;
}

/* ---- Steps ---- */

static ty_status add_step(ty_device device, ty_step_kind kind, ty_any_plan *plan) {
  if (recording->steps.count == TY_MOST_STEPS)
    return TY_REFUSE("a compiled function can have at most %d steps: compile the body of its loop", TY_MOST_STEPS);
  ty_operand_list operands;
  ty_list_operands(kind, plan, &operands);
  for (int i = 0; i < operands.count; i++) TY_TRY(make_virtual(operands.items[i].address));
  TY_TRY(ty_program_charge(recording, ty_plan_bytes(kind, plan)));
  TY_APPEND(recording, recording->steps, kind, device, ty_running_job()->blame, recording->recomputations);
  ty_status status = ty_set_plan(recording, &recording->steps.items[recording->steps.count - 1], kind, plan);
  if (status != TY_OK) recording->steps.count--;
  return status;
}

static ty_status check_has_no_strings(const ty_job *job) {
  for (int i = 0; i <= job->call->operand_count; i++)
    if (tensor_of(job, i) && tensor_of(job, i)->dtype == TY_STRING) return TY_REFUSE("strings cannot be compiled");
  return TY_OK;
}

static ty_status run_job(ty_job *job, ty_status (*run)(ty_job *job)) {
  if (job->call->op->flags & TY_NEEDS_VALUES)
    return TY_REFUSE("%s values, and a function that is being compiled has none yet: do this outside it, or keep to "
                     "tensors of fixed shapes, as with where",
                     job->parent ? "its result depends on a tensor's" : "it needs");
  int first = recording->steps.count;
  TY_TRY(check_has_no_strings(job));
  TY_TRY(tie_operands(job));
  ty_status status = run(job);
  while (status != TY_OK && recording->steps.count > first)
    ty_drop_step(&recording->steps.items[--recording->steps.count]);
  return status;
}

/* ---- The backend ---- */

/* A map becomes a chain of one link, which the passes can then join to others. */
static ty_status record_plan(ty_step_kind kind, const void *given, size_t size) {
  ty_any_plan plan;
  if (kind == TY_STEP_map)
    ty_chain_from_map(given, &plan.chain);
  else
    memcpy(&plan, given, size);
  return add_step(ty_running_job()->device, kind == TY_STEP_map ? TY_STEP_chain : kind, &plan);
}

#define X(name)                                                                                                        \
  static ty_status record_##name(const ty_queue *queue, const ty_##name##_plan *plan) {                                \
    return (void)queue, record_plan(TY_STEP_##name, plan, sizeof *plan);                                               \
  }
TY_PLANS(X)
#undef X

static bool device_supports(ty_device device, ty_plan_kind kind, const void *plan) {
  return ty_backend_of(device)->supports(device, kind, plan);
}

#define X(name) .name = record_##name,
static const ty_backend recording_backend = {.supports = device_supports, TY_PLANS(X)};
#undef X

/* ---- What is not a backend's ---- */

static ty_status record_transfer(const ty_tensor *target, const ty_tensor *source) {
  ty_any_plan plan = {.transfer = {ty_address(target), ty_address(source), ty_nbytes(source)}};
  return add_step(ty_device_of(target), TY_STEP_transfer, &plan);
}

static ty_status record_kernel(int device, const ty_kernel *kernel, const ty_launch *launch,
                               const uint64_t *arguments) {
  ty_any_plan plan = {.kernel = {kernel, *launch}};
  memcpy(plan.kernel.arguments, arguments, sizeof plan.kernel.arguments);
  return add_step(ty_gpu_device(device), TY_STEP_kernel, &plan);
}

static ty_status record_inspection(const ty_tensor *tensor, ty_inspector *inspector, const void *context, size_t size) {
  ty_any_plan plan = {.inspection = {ty_address(tensor), inspector}};
  memcpy(plan.inspection.context, context, size);
  return add_step(TY_CPU_DEVICE, TY_STEP_inspection, &plan);
}

static ty_status record_deferral(const ty_tensor *const *tensors, int count, size_t argument_bytes) {
  const ty_job *job = ty_running_job();
  ty_any_plan plan = {.deferral = {job->call->op, job->call->operand_count, count}};
  for (int i = 0; i < count; i++) {
    plan.deferral.arrays[i].data = ty_numel(tensors[i]) > 0 ? ty_address(tensors[i]) : NULL;
    plan.deferral.arrays[i].dtype = tensors[i]->dtype;
    plan.deferral.arrays[i].shape = tensors[i]->shape;
  }
  if (argument_bytes > 0) memcpy(plan.deferral.arguments, job->call->arguments, argument_bytes);
  return add_step(job->device, TY_STEP_deferral, &plan);
}

/* ---- Generators ---- */

static ty_status add_generator_use(ty_generator *generator, ty_generator_event event, uint64_t seed) {
  TY_APPEND(recording, recording->generator_uses, generator, event, seed);
  ty_generator_retain(generator);
  return TY_OK;
}

static uint64_t use_generator(ty_generator *generator, ty_generator_event event, uint64_t seed) {
  recording->is_incomplete |= add_generator_use(generator, event, seed) != TY_OK;
  return (uint64_t)recording->generator_uses.count - 1;
}

static void forget_latest_draw(void) {
  if (!recording->is_incomplete)
    ty_generator_free(recording->generator_uses.items[--recording->generator_uses.count].generator);
}

/* ---- The recorder ---- */

static const ty_recorder program_recorder = {
    .new_placeholder = new_placeholder,
    .owns_placeholder = owns_placeholder,
    .run_job = run_job,
    .backend = &recording_backend,
    .transfer = record_transfer,
    .kernel = record_kernel,
    .inspection = record_inspection,
    .deferral = record_deferral,
    .use_generator = use_generator,
    .forget_latest_draw = forget_latest_draw,
};

ty_program *ty_program_in_recording(void) { return ty_is_compiling() ? recording : NULL; }

ty_program *ty_record_into(ty_program *program) {
  ty_program *replaced = ty_program_in_recording();
  recording = program && program->stage == TY_RECORDING ? program : NULL;
  ty_set_recorder(recording ? &program_recorder : NULL);
  return replaced;
}
