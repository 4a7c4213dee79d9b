/* Drops copies that only change a layout, beside steps that can take any. Attention writes {batch, head, time}, and a
 * copy makes that {batch, time, head}: so attention is told to write there itself, and its gradient to read there.
 *
 * One side of such a copy is the whole of an intermediate, which is then replaced by the other side in every step. */
#include "compile/chains.h"

#include <stdlib.h>
#include <string.h>

/* An array that more steps use is left alone, which keeps the pass linear. */
enum { MOST_USERS = 64 };
/* Kernels are at their best where every row starts at a multiple of this. */
enum { ALIGNMENT = 16 };

/* ---- The operands whose layout is free ---- */

enum { VIEW_AXES = TY_BATCH_AXES + 2 };

/* Sizes and steps are in elements. Axis 0 has adjacent elements. */
typedef struct {
  char **data;
  int64_t sizes[VIEW_AXES], steps[VIEW_AXES];
  void *fields[VIEW_AXES]; /* where the plan has each step */
  int element_size;
} view;

static view view_of_batched(const ty_attend_plan *plan, ty_batched *array, int64_t rows, int64_t columns) {
  view made = {&array->data, {columns, rows}, {1, array->row_step}, {NULL, &array->row_step}, ty_size_of(plan->dtype)};
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) {
    made.sizes[2 + axis] = plan->batches[axis];
    made.steps[2 + axis] = array->batch_steps[axis];
    made.fields[2 + axis] = &array->batch_steps[axis];
  }
  return made;
}

static view view_of_head_rows(const ty_rope_plan *plan, ty_head_rows *rows) {
  return (view){&rows->data,
                {plan->head_dim, plan->tokens, plan->parts->heads, plan->batches, 1},
                {1, rows->token_step, rows->head_step, rows->batch_step},
                {NULL, &rows->token_step, &rows->head_step, &rows->batch_step},
                ty_size_of(plan->dtype)};
}

static int list_views(ty_step_kind kind, ty_any_plan *plan, view *views) {
  int count = 0;
  if (kind == TY_STEP_cross_entropy) {
    ty_cross_entropy_plan *loss = &plan->cross_entropy;
    view rows = {.sizes = {loss->classes, loss->rows, 1, 1, 1}, .element_size = ty_size_of(loss->dtype)};
    for (; count < 2; count++) {
      int64_t *step = count ? &loss->of_logits_step : &loss->logits_step;
      views[count] = rows;
      views[count].data = count ? &loss->of_logits : (char **)&loss->logits;
      views[count].steps[0] = 1, views[count].steps[1] = *step, views[count].fields[1] = step;
    }
  }
  if (kind == TY_STEP_rope) {
    views[count++] = view_of_head_rows(&plan->rope, &plan->rope.parts->from);
    views[count++] = view_of_head_rows(&plan->rope, &plan->rope.parts->to);
  }
  if (kind != TY_STEP_attend && kind != TY_STEP_attend_gradient) return count;
  ty_attend_plan *forward = &plan->attend;
  ty_attend_gradient_plan *backward = &plan->attend_gradient;
  ty_batched *arrays[] = {&forward->q,     &forward->k,     &forward->v,     &forward->result,
                          &backward->of_q, &backward->of_k, &backward->of_v, &backward->gradient};
  for (; count < (kind == TY_STEP_attend ? 4 : 8); count++) {
    int role = count % 4;
    views[count] = view_of_batched(forward, arrays[count], role == 1 || role == 2 ? forward->keys : forward->queries,
                                   role < 2 ? forward->head_dim : forward->value_head_dim);
  }
  return count;
}

enum { MOST_VIEWS = 8 };

/* ---- From one side of a copy to the other ---- */

typedef struct {
  const ty_chain *copy;
  const ty_plan_operand *old, *new; /* the old one fills its array */
} move;

/* The copy's axis along which that many bytes of the old array are a whole number of steps; or -1. */
static int axis_of(const move *m, int64_t bytes) {
  for (int axis = 0; axis < m->copy->ndim; axis++) {
    int64_t stride = m->old->strides[axis];
    if (bytes >= stride && bytes < stride * m->copy->sizes[axis] && bytes % stride == 0) return axis;
  }
  return -1;
}

/* Fails unless each axis of the view runs along one of the copy, and stays within it. */
static bool move_view(const move *m, const view *v) {
  int64_t reach[TY_PLAN_AXES], offset = ty_offset_at(*v->data), starts = 0;
  char *data = m->new->data;
  for (int axis = 0; axis < m->copy->ndim; axis++) {
    reach[axis] = m->copy->sizes[axis] > 1 ? offset / m->old->strides[axis] % m->copy->sizes[axis] : 0;
    data += reach[axis] * m->new->strides[axis];
  }
  for (int own = 0; own < VIEW_AXES; own++) {
    if (v->sizes[own] == 1 || v->steps[own] == 0) continue;
    int axis = axis_of(m, v->steps[own] * v->element_size);
    if (axis < 0) return false;
    int64_t pace = v->steps[own] * v->element_size / m->old->strides[axis], stride = pace * m->new->strides[axis];
    reach[axis] += (v->sizes[own] - 1) * pace;
    if (reach[axis] >= m->copy->sizes[axis] || (own == 0 && stride != v->element_size)) return false;
    if (own == 0) continue;
    starts |= stride;
    stride /= v->element_size;
    memcpy(v->fields[own], &stride, sizeof stride);
  }
  *v->data = data;
  return (starts | ty_offset_at(data)) % ALIGNMENT == 0;
}

static bool move_step(const move *m, const ty_step *step, ty_any_plan *plan) {
  view views[MOST_VIEWS];
  int array = ty_array_at(m->old->data), uses = 0;
  ty_read_plan(step, plan);
  TY_EACH(use, step->uses) uses += use->array == array;
  for (int i = 0, count = list_views(step->kind, plan, views); i < count; i++) {
    if (!*views[i].data || ty_array_at(*views[i].data) != array) continue;
    if (views[i].element_size != ty_size_of(m->old->dtype) || !move_view(m, &views[i])) return false;
    uses--;
  }
  return uses == 0 && ty_backend_of(step->device)->supports(step->device, (ty_plan_kind)step->kind, plan);
}

/* ---- Whether two views share an element ---- */

/* No element is reached twice if each axis steps past all that the axes with smaller steps reach. */
static bool has_distinct_elements(int count, const int64_t *sizes, const int64_t *steps, int64_t element_size) {
  for (int axis = 0; axis < count; axis++) {
    int64_t reach = element_size;
    for (int other = 0; other < count; other++)
      if (other != axis && steps[other] <= steps[axis]) reach += (sizes[other] - 1) * steps[other];
    if (sizes[axis] > 1 && steps[axis] < reach) return false;
  }
  return true;
}

/* Slices of one array, such as the gradients of q, k and v, lie among each other and yet apart. */
static bool are_apart(const view *a, const view *b) {
  int64_t sizes[VIEW_AXES + 1] = {[VIEW_AXES] = 2}, steps[VIEW_AXES + 1] = {[VIEW_AXES] = llabs(*a->data - *b->data)};
  for (int axis = 0; axis < VIEW_AXES; axis++) {
    if (a->sizes[axis] != b->sizes[axis] || (a->sizes[axis] > 1 && a->steps[axis] != b->steps[axis])) return false;
    sizes[axis] = a->sizes[axis];
    steps[axis] = a->steps[axis] * a->element_size;
  }
  return has_distinct_elements(VIEW_AXES + 1, sizes, steps, a->element_size);
}

/* ---- The pass ---- */

typedef struct {
  int count, steps[MOST_USERS]; /* the count goes on past the limit */
} users;

typedef struct {
  ty_program *program;
  users **of_array; /* NULL for an array that no copy of interest touches */
} pass;

static void add_user(users *list, int step) {
  for (int i = 0; i < ty_min(list->count, MOST_USERS); i++)
    if (list->steps[i] == step) return;
  if (list->count < MOST_USERS) list->steps[list->count] = step;
  list->count++;
}

static bool is_plain_copy(const ty_program *program, const ty_step *step) {
  if (!step->plan || step->kind != TY_STEP_chain) return false;
  const ty_chain *chain = &step->plan->chain;
  if (chain->link_count != 1 || step->uses.count != 2) return false;
  TY_EACH(use, step->uses) {
    ty_role role = program->arrays.items[use->array].role;
    if (role != TY_INTERMEDIATE && role != TY_RESULT) return false;
  }
  return chain->links[0].op == TY_OP_copy && chain->links[0].dtype == chain->links[0].input_dtypes[0] &&
         step->uses.items[0].array != step->uses.items[1].array;
}

static bool fills_an_intermediate(const ty_program *program, const ty_chain *copy, const ty_plan_operand *side) {
  const ty_array *array = &program->arrays.items[ty_array_at(side->data)];
  return array->role == TY_INTERMEDIATE && array->bytes == copy->numel * ty_size_of(side->dtype) &&
         has_distinct_elements(copy->ndim, copy->sizes, side->strides, ty_size_of(side->dtype));
}

/* Whether no two of the step's operands share an element of the array. That can be told only if all are views. */
static bool keeps_views_apart(ty_step_kind kind, ty_any_plan *plan, int array) {
  view views[MOST_VIEWS];
  ty_operand_list all;
  int count = list_views(kind, plan, views), inside = 0;
  for (int i = 0; i < count; i++) {
    if (!*views[i].data || ty_array_at(*views[i].data) != array) continue;
    for (int other = 0; other < inside; other++)
      if (!are_apart(&views[other], &views[i])) return false;
    views[inside++] = views[i];
  }
  ty_list_operands(kind, plan, &all);
  int operands = 0;
  for (int i = 0; i < all.count; i++) operands += ty_array_at(*all.items[i].address) == array;
  return operands == inside;
}

/* The old array must be written once. From then on the new one must hold the same, for as long as the old is read. */
static bool can_replace(const pass *p, const move *m, int copy) {
  const ty_step *steps = p->program->steps.items;
  int old = ty_array_at(m->old->data), new = ty_array_at(m->new->data), writer = -1, last = copy;
  const users *of_old = p->of_array[old], *of_new = p->of_array[new];
  if (ty_max(of_old->count, of_new->count) > MOST_USERS) return false;
  for (const int *user = of_old->steps; user < of_old->steps + of_old->count; user++) {
    ty_any_plan plan;
    bool writes = ty_writes_array(&steps[*user], old);
    if (writes && writer >= 0) return false;
    if (writes) writer = *user;
    last = (int)ty_max(last, *user);
    if (*user == copy || !steps[*user].plan) continue;
    if (!move_step(m, &steps[*user], &plan)) return false;
    if (writes && !keeps_views_apart(steps[*user].kind, &plan, new)) return false;
  }
  for (const int *user = of_new->steps; user < of_new->steps + of_new->count; user++) {
    if (*user <= writer || *user > last || *user == copy || !steps[*user].plan) continue;
    if (*user < copy || ty_writes_array(&steps[*user], new)) return false;
  }
  return writer >= 0;
}

static ty_status replace(const pass *p, const move *m, int copy) {
  ty_step *steps = p->program->steps.items;
  const users *of_old = p->of_array[ty_array_at(m->old->data)];
  for (const int *user = of_old->steps; user < of_old->steps + of_old->count; user++) {
    ty_any_plan plan;
    if (*user == copy || !steps[*user].plan) continue;
    move_step(m, &steps[*user], &plan);
    TY_TRY(ty_set_plan(p->program, &steps[*user], steps[*user].kind, &plan));
    add_user(p->of_array[ty_array_at(m->new->data)], *user);
  }
  ty_drop_step(&steps[copy]);
  return TY_OK;
}

static ty_status drop_copies(const pass *p) {
  ty_program *program = p->program;
  TY_EACH(step, program->steps)
    for (int side = 0; side < 2 && is_plain_copy(program, step); side++) {
      users **list = &p->of_array[step->uses.items[side].array];
      if (!*list && !(*list = calloc(1, sizeof **list))) return TY_NO_HOST_MEMORY();
    }
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) {
      if (p->of_array[use->array]) add_user(p->of_array[use->array], (int)(step - program->steps.items));
    }
  TY_EACH(step, program->steps)
    for (int side = 0; side < 2 && is_plain_copy(program, step); side++) {
      const ty_chain *copy = &step->plan->chain;
      move m = {copy, &copy->operands[side], &copy->operands[!side]};
      int number = (int)(step - program->steps.items);
      if (fills_an_intermediate(program, copy, m.old) && can_replace(p, &m, number)) TY_TRY(replace(p, &m, number));
    }
  return TY_OK;
}

ty_status ty_drop_copies(ty_program *program) {
  pass p = {program, calloc((size_t)program->arrays.count + 1, sizeof(users *))};
  if (!p.of_array) return TY_NO_HOST_MEMORY();
  ty_status status = drop_copies(&p);
  for (int i = 0; i < program->arrays.count; i++) free(p.of_array[i]);
  free(p.of_array);
  ty_pack_steps(program);
  return status;
}
