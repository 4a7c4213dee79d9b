/* The life of a program and of its arrays. */
#include "compile/program.h"

#include "memory/budget.h"
#include "ops/random/random.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* ---- Lists ---- */

ty_status ty_program_charge(ty_program *program, size_t bytes) {
  if (!program->budget) return TY_OK;
  TY_TRY(ty_budget_charge(program->budget, TY_CPU, bytes));
  program->charged += bytes;
  return TY_OK;
}

ty_status ty_make_room_in(ty_program *program, void *items, int count, int *capacity, size_t item_size) {
  if (count < *capacity) return TY_OK;
  int added = (int)ty_max(count, 4);
  void *old, *grown;
  if (count >= TY_MOST_ARRAYS) return TY_REFUSE("the function uses too many tensors to be compiled");
  if (program) TY_TRY(ty_program_charge(program, (size_t)added * item_size));
  memcpy(&old, items, sizeof old);
  if (!(grown = realloc(old, (size_t)(count + added) * item_size))) return TY_NO_HOST_MEMORY();
  memcpy(items, &grown, sizeof grown);
  *capacity = count + added;
  return TY_OK;
}

/* ---- Arrays ---- */

ty_status ty_add_array(ty_program *program, ty_array array) {
  if (array.bytes >> TY_OFFSET_BITS)
    return TY_REFUSE("a tensor of %s is too large to be compiled", ty_bytes_text((size_t)array.bytes, false).text);
  TY_APPEND(program, program->arrays, array.role);
  program->arrays.count--;
  if (array.role != TY_INTERMEDIATE) TY_APPEND(program, program->outside, program->arrays.count);
  program->arrays.items[program->arrays.count++] = array;
  return TY_OK;
}

void ty_clear_array(ty_array *array) {
  bool holds_storage = array->role == TY_CAPTURED || array->role == TY_INTERMEDIATE;
  if (holds_storage && array->storage) ty_storage_release(array->storage);
  ty_arena_release(array->arena);
  array->storage = NULL;
  array->arena = NULL;
}

typedef struct {
  const ty_storage *storage;
  int array;
} captured_storage;

static int compare_storages(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const captured_storage *)a)->storage;
  uintptr_t y = (uintptr_t)((const captured_storage *)b)->storage;
  return (x > y) - (x < y);
}

static ty_status capture(ty_program *program, ty_storage *storage, int *array) {
  captured_storage **known = tfind(&(captured_storage){storage}, &program->captured, compare_storages), *entry;
  *array = known ? (*known)->array : program->arrays.count;
  if (known) return TY_OK;
  int64_t bytes = (int64_t)storage->bytes;
  TY_TRY(ty_add_array(program,
                      (ty_array){TY_CAPTURED, storage->location.device, bytes, storage, storage->data, .low = bytes}));
  ty_storage_retain(storage);
  if ((entry = malloc(sizeof *entry))) *entry = (captured_storage){storage, *array};
  if (entry && tsearch(entry, &program->captured, compare_storages)) return TY_OK;
  free(entry);
  return TY_NO_HOST_MEMORY();
}

ty_status ty_array_of(ty_program *program, const ty_tensor *tensor, int *array) {
  uint64_t argument = tensor->argument_mark - program->first_argument_mark;
  if (argument < (uint64_t)program->arguments.count)
    *array = (int)argument;
  else if (ty_is_virtual(tensor->storage->data))
    *array = ty_array_at(tensor->storage->data);
  else
    TY_TRY(capture(program, tensor->storage, array));
  if (ty_numel(tensor) == 0) return TY_OK;

  ty_array *found = &program->arrays.items[*array];
  int64_t begin = ty_address(tensor) - found->address, end = begin + ty_span(tensor);
  if (begin < 0 || end > found->bytes) return TY_REFUSE("a view reaches outside the argument that it was made from");
  found->low = ty_min(found->low, begin);
  found->high = ty_max(found->high, end);
  return TY_OK;
}

/* ---- Starting ---- */

/* No mark is used twice, so one that is left over from another recording means nothing. */
static ty_status add_arguments(ty_program *program, ty_tensor *const *arguments, int count) {
  static _Atomic uint64_t next_mark = 1;
  program->first_argument_mark = atomic_fetch_add(&next_mark, (uint64_t)count);
  for (int i = 0; i < count; i++) {
    TY_TRY(ty_check_alive(arguments[i]));
    arguments[i]->argument_mark = program->first_argument_mark + (uint64_t)i;
    TY_TRY(ty_add_argument(program, arguments[i]));
  }
  return TY_OK;
}

ty_status ty_program_new(ty_tensor *const *arguments, int count, ty_program **result) {
  ty_program *program = calloc(1, sizeof *program);
  if (!program) return TY_NO_HOST_MEMORY();
  program->current_gpu = ty_cuda_selected().device;
  program->allows_tf32 = ty_tf32_allowed();
  ty_budget_retain(program->budget = ty_budget_selected());
  ty_status status = ty_program_charge(program, sizeof *program);
  if (status == TY_OK) status = add_arguments(program, arguments, count);
  if (status == TY_OK)
    *result = program;
  else
    ty_program_free(program);
  return status;
}

ty_status ty_program_add_result(ty_program *program, const ty_tensor *tensor) {
  if (program->stage != TY_RECORDING) return TY_REFUSE("the recording has ended");
  ty_program *outer = ty_record_into(program);
  ty_status status = ty_check_alive(tensor);
  ty_record_into(outer);
  TY_TRY(status);
  ty_array_view result = {.view = *tensor};
  TY_TRY(ty_array_of(program, tensor, &result.array));
  result.view.offset = ty_numel(tensor) > 0 ? ty_address(tensor) - program->arrays.items[result.array].address : 0;
  TY_APPEND(program, program->results, result.array, result.view);
  return TY_OK;
}

int ty_program_result_count(const ty_program *program) { return program->results.count; }

/* ---- Finishing ---- */

static bool has_leaked(const ty_array *array) {
  return array->role == TY_INTERMEDIATE && array->storage && array->storage->references > 1;
}

/* Each recorded use holds one reference to the generator, so any further reference is someone else's. */
static bool has_other_owners(const ty_program *program, const ty_generator *generator) {
  int uses = 0;
  TY_EACH(use, program->generator_uses) uses += use->generator == generator;
  return ty_generator_owners(generator) > uses;
}

bool ty_program_has_checks(const ty_program *program) {
  TY_EACH(step, program->steps)
    if (step->can_fault || step->kind == TY_STEP_inspection) return true;
  return false;
}

bool ty_program_has_leaks(const ty_program *program) {
  TY_EACH(use, program->generator_uses)
    if (use->event == TY_GENERATOR_MADE && has_other_owners(program, use->generator)) return true;
  TY_EACH(array, program->arrays)
    if (has_leaked(array)) return true;
  return false;
}

static ty_status capture_leaks(ty_program *program) {
  TY_EACH(array, program->arrays) {
    if (!has_leaked(array)) continue;
    TY_TRY(ty_storage_fill_in(array->storage, array->arena));
    TY_APPEND(program, program->outside, (int)(array - program->arrays.items));
    array->role = TY_CAPTURED;
    array->address = array->storage->data;
  }
  return TY_OK;
}

static ty_status assign_roles(ty_program *program) {
  TY_TRY(capture_leaks(program));
  TY_EACH(result, program->results) {
    ty_array *array = &program->arrays.items[result->array];
    if (array->role != TY_INTERMEDIATE) continue;
    TY_APPEND(program, program->outside, result->array);
    ty_storage_release(array->storage);
    array->storage = NULL;
    array->role = TY_RESULT;
  }
  TY_EACH(array, program->arrays)
    if (array->role == TY_INTERMEDIATE) ty_clear_array(array);
  return TY_OK;
}

static void note_uses(ty_program *program) {
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) {
      program->arrays.items[use->array].is_used = true;
      program->arrays.items[use->array].is_written |= use->writes;
    }
}

static ty_status optimize(ty_program *program) {
  if (program->is_incomplete) return TY_NO_HOST_MEMORY();
  program->recorded_steps = program->steps.count;
  TY_TRY(assign_roles(program));
  note_uses(program);
  TY_TRY(ty_tie_written_arrays(program));
  TY_TRY(ty_simplify_maps(program));
  TY_TRY(ty_drop_repeated_steps(program));
  TY_TRY(ty_drop_dead_steps(program));
  TY_TRY(ty_put_channels_last(program));
  TY_TRY(ty_inline_outer_results(program));
  TY_TRY(ty_drop_dead_steps(program));
  TY_TRY(ty_put_host_steps_first(program));
  TY_TRY(ty_simplify_losses(program));
  TY_TRY(ty_drop_copies(program));
  TY_TRY(ty_join_ropes(program));
  TY_TRY(ty_fuse_steps(program));
  TY_TRY(ty_read_sources_of_pieces(program));
  TY_TRY(ty_drop_dead_steps(program));
  TY_TRY(ty_finish_plans(program));
  TY_TRY(ty_plan_workspaces(program));
  return ty_cut_into_segments(program);
}

ty_status ty_program_finish(ty_program *program) {
  if (program->stage != TY_RECORDING || ty_is_compiling()) return TY_REFUSE("the recording cannot end here");
  ty_status status = optimize(program);
  program->stage = status == TY_OK ? TY_FINISHED : TY_BROKEN;
  return status;
}

void ty_program_free(ty_program *program) {
  if (!program) return;
  if (ty_program_in_recording() == program) ty_record_into(NULL);
  ty_drop_segments(program);
  TY_EACH(workspace, program->workspaces) ty_free(&workspace->memory);
  TY_EACH(array, program->arrays) ty_clear_array(array);
  TY_EACH(step, program->steps) ty_drop_step(step);
  TY_EACH(use, program->generator_uses) ty_generator_free(use->generator);
  tdestroy(program->captured, free);
  void *lists[] = {program->arrays.items,         program->outside.items,    program->steps.items,
                   program->generator_uses.items, program->arguments.items,  program->ties.items,
                   program->results.items,        program->workspaces.items, program->segments.items};
  for (int i = 0; i < TY_COUNT_OF(lists); i++) free(lists[i]);
  if (program->budget) ty_budget_let_go(program->budget, TY_CPU, program->charged);
  free(program);
}
