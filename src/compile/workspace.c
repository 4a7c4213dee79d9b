/* Intermediates and scratch share one block on each device. Each takes the first gap that it fits, for as long as it is
 * in use. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

/* On a GPU small arrays keep their place a while longer, as steps that share memory cannot run side by side. */
enum { ALIGNMENT = 256, SMALL_BYTES = 4 << 20, LINGERING_STEPS = 16 };

typedef struct {
  int64_t begin, end;
  int last_step;
} tenant;

typedef struct {
  ty_workspace *workspace;
  int step;
  TY_LIST(tenant) tenants; /* by address */
} planner;

ty_workspace *ty_workspace_on(const ty_program *program, ty_device device) {
  TY_EACH(workspace, program->workspaces)
    if (ty_same_device(workspace->device, device)) return workspace;
  return NULL;
}

static void evict(planner *p) {
  int kept = 0;
  TY_EACH(one, p->tenants)
    if (one->last_step >= p->step) p->tenants.items[kept++] = *one;
  p->tenants.count = kept;
}

static ty_status place(planner *p, int64_t bytes, int last_step, int64_t *offset) {
  if (p->workspace->device.kind == TY_CUDA && bytes <= SMALL_BYTES) last_step += LINGERING_STEPS;
  bytes = (int64_t)ty_round_up((size_t)bytes, ALIGNMENT);
  int at = 0;
  for (*offset = 0; at < p->tenants.count && p->tenants.items[at].begin - *offset < bytes; at++)
    *offset = p->tenants.items[at].end;
  TY_APPEND(NULL, p->tenants, 0);
  memmove(&p->tenants.items[at + 1], &p->tenants.items[at], (size_t)(p->tenants.count - 1 - at) * sizeof(tenant));
  p->tenants.items[at] = (tenant){*offset, *offset + bytes, last_step};
  p->workspace->bytes = ty_max(p->workspace->bytes, *offset + bytes);
  return TY_OK;
}

static ty_status place_all(ty_program *program, const int *last_steps, planner *p) {
  ty_device device = p->workspace->device;
  p->workspace->bytes = 0;
  TY_EACH(step, program->steps) {
    p->step = (int)(step - program->steps.items);
    evict(p);
    TY_EACH(use, step->uses) {
      ty_array *array = &program->arrays.items[use->array];
      if (array->role == TY_INTERMEDIATE && array->offset < 0 && ty_same_device(array->device, device))
        TY_TRY(place(p, array->bytes, last_steps[use->array], &array->offset));
    }
    if (step->scratch_bytes > 0 && ty_same_device(step->device, device))
      TY_TRY(place(p, step->scratch_bytes, p->step, &step->scratch_offset));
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
    planner p = {workspace};
    ty_status status = place_all(program, last_steps, &p);
    free(p.tenants.items);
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
