/* Intermediates and scratch share one block on each device. Each takes the first gap that it fits, for as long as it is
 * in use. */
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

static ty_status place_all(ty_program *program, const int *last_steps, planner *p) {
  ty_device device = p->workspace->device;
  p->workspace->bytes = 0;
  TY_APPEND(NULL, p->gaps, 0, INT64_MAX);
  TY_EACH(step, program->steps) {
    int number = (int)(step - program->steps.items);
    TY_EACH(use, step->uses) {
      ty_array *array = &program->arrays.items[use->array];
      if (array->role == TY_INTERMEDIATE && array->offset < 0 && ty_same_device(array->device, device))
        TY_TRY(place(p, array->bytes, last_steps[use->array], &array->offset));
    }
    if (step->scratch_bytes > 0 && ty_same_device(step->device, device))
      TY_TRY(place(p, step->scratch_bytes, number, &step->scratch_offset));
    for (int one = p->leaving[number]; one; one = p->tenants.items[one - 1].next)
      TY_TRY(open_gap(p, p->tenants.items[one - 1].place));
  }
  return TY_OK;
}

static ty_status plan_workspaces(ty_program *program, int *last_steps) {
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) {
      ty_array *array = &program->arrays.items[use->array];
      last_steps[use->array] = (int)(step - program->steps.items);
      array->offset = -1;
      if (!ty_workspace_on(program, array->device)) TY_APPEND(program, program->workspaces, array->device);
    }
  TY_EACH(workspace, program->workspaces) {
    planner p = {workspace, .leaving = calloc((size_t)program->steps.count + LINGERING_STEPS, sizeof *p.leaving)};
    ty_status status = p.leaving ? place_all(program, last_steps, &p) : TY_NO_HOST_MEMORY();
    free(p.gaps.items);
    free(p.tenants.items);
    free(p.leaving);
    TY_TRY(status);
  }
  return TY_OK;
}

ty_status ty_plan_workspaces(ty_program *program) {
  int *last_steps = calloc((size_t)program->arrays.count + 1, sizeof *last_steps);
  ty_status status = last_steps ? plan_workspaces(program, last_steps) : TY_NO_HOST_MEMORY();
  free(last_steps);
  return status;
}
