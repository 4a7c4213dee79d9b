/* The steps of a program: what each reads and writes, and which must keep their order. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

/* ---- Operands ---- */

static void ty_list_transfer(ty_operand_list *list, ty_transfer_plan *plan) {
  ty_list_array(list, TY_WRITES, &plan->to, TY_UINT8, plan->bytes);
  ty_list_array(list, TY_READS, &plan->from, TY_UINT8, plan->bytes);
}

static void ty_list_kernel(ty_operand_list *list, ty_kernel_plan *plan) {
  for (int i = 0; i < plan->kernel->parameter_count; i++) {
    ty_kernel_parameter parameter = plan->kernel->parameters[i];
    int access = (parameter.is_const ? TY_READS : TY_UPDATES) | TY_ANYWHERE;
    if (parameter.is_pointer) ty_list_array(list, access, &plan->arguments[i], TY_UINT8, 0);
  }
}

static void ty_list_inspection(ty_operand_list *list, ty_inspection_plan *plan) {
  ty_list_array(list, TY_READS | TY_ANYWHERE, &plan->elements, TY_UINT8, 0);
}

static void ty_list_deferral(ty_operand_list *list, ty_deferral_plan *plan) {
  list->can_fault = true;
  for (int i = 0; i < plan->count; i++) {
    const ty_shape *shape = &plan->arrays[i].shape;
    ty_list_array(list, i < plan->operand_count ? TY_READS : TY_WRITES, &plan->arrays[i].data, plan->arrays[i].dtype,
                  ty_size_between(shape, 0, shape->ndim));
  }
}

void ty_list_operands(ty_step_kind kind, ty_any_plan *plan, ty_operand_list *list) {
  ty_start_list(list);
  switch (kind) {
#define X(name)                                                                                                        \
  case TY_STEP_##name: ty_list_##name(list, &plan->name); break;
    TY_ALL_PLANS(X)
#undef X
  }
}

/* ---- Steps ---- */

size_t ty_plan_bytes(ty_step_kind kind, const ty_any_plan *plan) {
#define X(name) sizeof plan->name,
  static const size_t sizes[] = {TY_ALL_PLANS(X)};
#undef X
  if (kind != TY_STEP_chain) return sizes[kind];
  return offsetof(ty_chain, operands) + (size_t)plan->chain.operand_count * sizeof(ty_plan_operand);
}

ty_status ty_set_plan(const ty_program *program, ty_step *step, ty_step_kind kind, ty_any_plan *plan) {
  ty_operand_list operands;
  ty_list_operands(kind, plan, &operands);
  size_t bytes = ty_plan_bytes(kind, plan);
  char *block = malloc(bytes + (size_t)operands.count * sizeof(ty_use));
  if (!block) return TY_NO_HOST_MEMORY();
  ty_use *uses = (ty_use *)(block + bytes);
  for (int i = 0; i < operands.count; i++) {
    const ty_listed_operand *operand = &operands.items[i];
    int array = ty_array_at(*operand->address);
    bool is_anywhere = operand->access & TY_ANYWHERE;
    int64_t begin = is_anywhere ? 0 : ty_offset_at(*operand->address);
    int64_t end = is_anywhere ? program->arrays.items[array].bytes : begin + operand->bytes;
    uses[i] = (ty_use){(int)((char *)operand->address - (char *)plan),
                       array,
                       begin,
                       end,
                       operand->access & TY_READS,
                       operand->access & TY_WRITES};
  }
  memcpy(block, plan, bytes);
  free(step->plan);
  step->kind = kind;
  step->plan = (ty_any_plan *)block;
  step->plan_bytes = bytes;
  step->can_fault = operands.can_fault;
  step->uses.items = uses;
  step->uses.count = operands.count;
  return TY_OK;
}

void ty_read_plan(const ty_step *step, ty_any_plan *plan) { memcpy(plan, step->plan, step->plan_bytes); }

void ty_drop_step(ty_step *step) {
  free(step->plan);
  *step = (ty_step){0};
}

void ty_pack_steps(ty_program *program) {
  int kept = 0;
  TY_EACH(step, program->steps)
    if (step->plan) program->steps.items[kept++] = *step;
  program->steps.count = kept;
}

/* ---- Order ---- */

bool ty_uses_overlap(const ty_program *program, const ty_use *a, const ty_use *b) {
  if (a->array == b->array) return a->begin < b->end && b->begin < a->end;
  return program->arrays.items[a->array].is_tied && program->arrays.items[b->array].is_tied;
}

bool ty_writes_outside(const ty_program *program, const ty_step *step) {
  TY_EACH(use, step->uses) {
    ty_role role = program->arrays.items[use->array].role;
    if (use->writes && (role == TY_ARGUMENT || role == TY_CAPTURED)) return true;
  }
  return false;
}

/* A step that can fault keeps its order with writes to the caller's tensors: earlier ones must happen, and later ones
 * must not. */
bool ty_steps_conflict(const ty_program *program, const ty_step *a, const ty_step *b) {
  if (ty_has_effects(a) || ty_has_effects(b)) return true;
  if ((a->can_fault && ty_writes_outside(program, b)) || (b->can_fault && ty_writes_outside(program, a))) return true;
  TY_EACH(one, a->uses)
    TY_EACH(other, b->uses) {
      if ((one->writes || other->writes) && ty_uses_overlap(program, one, other)) return true;
    }
  return false;
}
