/* Intermediates and scratch share one block on each device. Each takes the first gap that it fits, for as long as it is
 * in use. Where a step can work in place, its result takes over from an input that nothing needs afterwards. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

/* On a GPU a small array keeps its place for some steps after its last use. Steps that reused the memory at once could
 * not run side by side. */
enum { ALIGNMENT = 256, SMALL_BYTES = 4 << 20, LINGERING_STEPS = 16 };

typedef struct {
  int64_t begin, end;
} gap;

typedef struct {
  gap place;
  int next; /* from 1: another tenant that leaves after the same step */
} tenant;

/* Of an array, in steps. */
typedef struct {
  int first, last;
  int owner;          /* from 1: the array whose place it has, which is itself unless it is an heir */
  int handed_over_at; /* from 1 */
} lifetime;

typedef struct {
  ty_workspace *workspace;
  TY_LIST(gap) gaps; /* by address; the last has no end */
  TY_LIST(tenant) tenants;
  int *leaving; /* by step: the first of the tenants that leave after it, from 1 */
} planner;

ty_workspace *ty_workspace_on(const ty_program *program, ty_device device) {
  TY_EACH(workspace, program->workspaces)
    if (ty_same_device(workspace->device, device)) return workspace;
  return NULL;
}

static void remove_gap(planner *p, gap *gone) {
  memmove(gone, gone + 1, (size_t)(p->gaps.items + --p->gaps.count - gone) * sizeof *gone);
}

static ty_status open_gap(planner *p, gap freed) {
  TY_APPEND(NULL, p->gaps, 0);
  gap *first = p->gaps.items, *last = first + p->gaps.count - 1, *at = first;
  for (int span = p->gaps.count - 1; span > 0; span /= 2)
    while (at + span <= last && at[span - 1].begin < freed.begin) at += span;
  memmove(at + 1, at, (size_t)(last - at) * sizeof *at);
  *at = freed;
  if (at < last && at->end == at[1].begin) at->end = at[1].end, remove_gap(p, at + 1);
  if (at > first && at[-1].end == at->begin) at[-1].end = at->end, remove_gap(p, at);
  return TY_OK;
}

static ty_status place(planner *p, int64_t bytes, int last_step, int64_t *offset) {
  if (p->workspace->device.kind == TY_CUDA && bytes <= SMALL_BYTES) last_step += LINGERING_STEPS;
  bytes = (int64_t)ty_round_up((size_t)bytes, ALIGNMENT);
  gap *found = p->gaps.items;
  while (found->end - found->begin < bytes) found++;
  *offset = found->begin;
  if (bytes == 0) return TY_OK;
  if ((found->begin += bytes) == found->end) remove_gap(p, found);
  TY_APPEND(NULL, p->tenants, {*offset, *offset + bytes}, p->leaving[last_step]);
  p->leaving[last_step] = p->tenants.count;
  p->workspace->bytes = ty_max(p->workspace->bytes, *offset + bytes);
  return TY_OK;
}

/* ---- Working in place ---- */

static bool are_walked_alike(const ty_step *step, const ty_use *output, const ty_use *input) {
  const ty_plan_operand *one = (const void *)((const char *)step->plan + output->at);
  const ty_plan_operand *other = (const void *)((const char *)step->plan + input->at);
  int ndim = step->kind == TY_STEP_map ? step->plan->map.walk.ndim : step->plan->chain.ndim;
  return one->dtype == other->dtype && memcmp(one->strides, other->strides, (size_t)ndim * sizeof(int64_t)) == 0;
}

static bool can_overwrite(const ty_step *step, const ty_use *output, const ty_use *input) {
  const ty_cross_entropy_plan *loss = &step->plan->cross_entropy;
  if (output->begin != input->begin) return false;
  TY_EACH(other, step->uses)
    if (other != input && other != output && (other->array == input->array || other->array == output->array))
      return false;
  if (step->kind == TY_STEP_map || step->kind == TY_STEP_chain) return are_walked_alike(step, output, input);
  return step->kind == TY_STEP_cross_entropy && output->at == offsetof(ty_cross_entropy_plan, of_logits) &&
         input->at == offsetof(ty_cross_entropy_plan, logits) && loss->logits_step == loss->of_logits_step;
}

/* Makes the result an heir if it can be one. The owner of the place then keeps it until the heir's last use. */
static void inherit(const ty_program *program, lifetime *lives, const ty_step *step, const ty_use *output) {
  int number = (int)(step - program->steps.items);
  const ty_array *made = &program->arrays.items[output->array];
  lifetime *own = &lives[output->array];
  if (output->reads || own->first != number || made->role != TY_INTERMEDIATE || made->bytes <= SMALL_BYTES) return;
  TY_EACH(input, step->uses) {
    const ty_array *old = &program->arrays.items[input->array];
    lifetime *owner = &lives[lives[input->array].owner - 1];
    if (input->writes || old->role != TY_INTERMEDIATE || old->bytes != made->bytes || owner->last != number ||
        owner->handed_over_at == number + 1 || !can_overwrite(step, output, input))
      continue;
    own->owner = owner->owner;
    owner->last = own->last;
    owner->handed_over_at = number + 1;
    return;
  }
}

/* ---- The pass ---- */

static ty_status place_all(ty_program *program, const lifetime *lives, planner *p) {
  ty_device device = p->workspace->device;
  p->workspace->bytes = 0;
  TY_APPEND(NULL, p->gaps, 0, INT64_MAX);
  TY_EACH(step, program->steps) {
    int number = (int)(step - program->steps.items);
    TY_EACH(use, step->uses) {
      ty_array *array = &program->arrays.items[use->array];
      int first = lives[use->array].owner - 1;
      ty_array *owner = &program->arrays.items[first];
      if (array->role != TY_INTERMEDIATE || !ty_same_device(array->device, device)) continue;
      if (owner->offset < 0) TY_TRY(place(p, owner->bytes, lives[first].last, &owner->offset));
      array->offset = owner->offset;
    }
    if (step->scratch_bytes > 0 && ty_same_device(step->device, device))
      TY_TRY(place(p, step->scratch_bytes, number, &step->scratch_offset));
    for (int one = p->leaving[number]; one; one = p->tenants.items[one - 1].next)
      TY_TRY(open_gap(p, p->tenants.items[one - 1].place));
  }
  return TY_OK;
}

static ty_status plan_workspaces(ty_program *program, lifetime *lives) {
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) {
      ty_array *array = &program->arrays.items[use->array];
      lifetime *life = &lives[use->array];
      life->last = (int)(step - program->steps.items);
      if (!life->owner) *life = (lifetime){life->last, life->last, use->array + 1};
      array->offset = -1;
      if (!ty_workspace_on(program, array->device)) TY_APPEND(program, program->workspaces, array->device);
    }
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) inherit(program, lives, step, use);
  TY_EACH(workspace, program->workspaces) {
    planner p = {workspace, .leaving = calloc((size_t)program->steps.count + LINGERING_STEPS, sizeof *p.leaving)};
    ty_status status = p.leaving ? place_all(program, lives, &p) : TY_NO_HOST_MEMORY();
    free(p.gaps.items);
    free(p.tenants.items);
    free(p.leaving);
    TY_TRY(status);
  }
  return TY_OK;
}

ty_status ty_plan_workspaces(ty_program *program) {
  lifetime *lives = calloc((size_t)program->arrays.count + 1, sizeof *lives);
  ty_status status = lives ? plan_workspaces(program, lives) : TY_NO_HOST_MEMORY();
  free(lives);
  return status;
}
