/* What each kind of plan reads and writes. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

enum { READS = 1, WRITES = 2, UPDATES = READS | WRITES };

static void add_span(ty_pointers *list, void *address, int64_t bytes, int access) {
  char **place = address;
  if (*place) list->items[list->count++] = (ty_pointer){place, bytes, access & READS, access & WRITES};
}

#define ADD(access, ...) add_all(list, access, (void *[]){__VA_ARGS__, NULL})

static void add_all(ty_pointers *list, int access, void *const *addresses) {
  for (; *addresses; addresses++) add_span(list, *addresses, 0, access);
}

/* ---- The plans ---- */

static void add_operands(ty_pointers *list, ty_plan_operand *operands, int count, int outputs, int ndim,
                         const int64_t *sizes) {
  for (int i = 0; i < count; i++) {
    int64_t bytes = ty_size_of(operands[i].dtype);
    for (int axis = 0; axis < ndim; axis++) bytes += (sizes[axis] - 1) * operands[i].strides[axis];
    add_span(list, &operands[i].data, bytes, i < outputs ? WRITES : READS);
  }
}

static void of_map(ty_pointers *list, ty_map_plan *p) {
  add_operands(list, p->walk.operands, p->walk.operand_count, 1, p->walk.ndim, p->walk.sizes);
}

static void of_chain(ty_pointers *list, ty_chain *p) {
  add_operands(list, p->operands, p->operand_count, p->output_count, p->ndim, p->sizes);
}

static void of_index(ty_pointers *list, ty_index_plan *p) {
  ADD(p->scatters ? READS : WRITES, &p->walk.operands[TY_PLAIN].data);
  ADD(p->scatters ? WRITES : READS, &p->walk.operands[TY_DISPLACED].data);
  ADD(READS, &p->walk.operands[TY_DISPLACEMENTS].data);
}

static void of_reduce(ty_pointers *list, ty_reduce_plan *p) {
  ADD(READS, &p->data, &p->given_positions);
  ADD(WRITES, &p->values, &p->positions);
}

static void of_accumulate(ty_pointers *list, ty_accumulate_plan *p) {
  ADD(READS, &p->source, &p->indices);
  ADD(UPDATES, &p->target);
}

static void of_scan(ty_pointers *list, ty_scan_plan *p) {
  ADD(READS, &p->data);
  ADD(WRITES, &p->result);
}

static void of_sort(ty_pointers *list, ty_sort_plan *p) {
  ADD(READS, &p->data);
  ADD(WRITES, &p->values, &p->positions);
}

static void of_normalize(ty_pointers *list, ty_normalize_plan *p) {
  ADD(READS, &p->data, &p->weight, &p->bias);
  ADD(WRITES, &p->result);
}

static void of_update(ty_pointers *list, ty_update_plan *p) {
  ADD(READS, &p->list.rate);
  ADD(p->rule == TY_UPDATE_COUNT ? UPDATES : READS, &p->list.steps);
  ADD(p->rule == TY_UPDATE_SQUARES ? WRITES : READS, &p->list.squares);
  for (ty_update_array *array = p->list.arrays; array < p->list.arrays + p->list.count; array++) {
    ADD(READS, &array->gradients);
    ADD(TY_IS_STEP(p->rule) ? UPDATES : WRITES, &array->values);
    ADD(UPDATES, &array->moments[0], &array->moments[1], &array->master);
  }
}

static void of_fill(ty_pointers *list, ty_fill_plan *p) { ADD(WRITES, &p->data); }

static void of_product(ty_pointers *list, ty_product_plan *p) {
  ADD(READS, &p->a.data, &p->b.data, &p->bias);
  ADD(p->beta != 0 ? UPDATES : WRITES, &p->c.data);
}

static void of_vector(ty_pointers *list, ty_vector_plan *p) {
  ADD(READS, &p->x);
  ADD(p->routine == TY_AXPY ? UPDATES : WRITES, &p->y);
}

static void of_factor(ty_pointers *list, ty_factor_plan *p) {
  ADD(p->method == TY_TRIANGULAR ? READS : UPDATES, &p->a);
  ADD(UPDATES, &p->b, &p->right, &p->values, &p->pivots, &p->info);
}

static void of_pool(ty_pointers *list, ty_pool_plan *p) {
  ADD(READS, &p->source, &p->guide);
  ADD(WRITES, &p->result);
}

static void of_batch_norm(ty_pointers *list, ty_batch_norm_plan *p) {
  ADD(READS, &p->job.x, &p->job.weight, &p->job.bias, &p->job.gradient, &p->job.rescales);
  ADD(p->job.is_training ? UPDATES : READS, &p->job.running_mean, &p->job.running_variance);
  ADD(WRITES, &p->job.result, &p->job.weight_gradient, &p->job.bias_gradient);
}

static void of_cross_entropy(ty_pointers *list, ty_cross_entropy_plan *p) {
  ADD(READS, &p->logits, &p->labels, &p->weights, &p->gradient);
  ADD(WRITES, &p->result);
}

static void of_convolve(ty_pointers *list, ty_convolve_plan *p) {
  for (ty_conv_array i = 0; i < TY_CONV_ARRAYS; i++) ADD(i == p->convolution.written ? WRITES : READS, &p->arrays[i]);
}

static void of_attend(ty_pointers *list, ty_attend_plan *p) {
  ADD(READS, &p->q.data, &p->k.data, &p->v.data, &p->mask.data);
  ADD(WRITES, &p->result);
}

static void of_fused_reduce(ty_pointers *list, ty_fused_reduce_plan *p) {
  of_reduce(list, &p->plan);
  of_chain(list, &p->before);
  of_chain(list, &p->after);
}

static void of_fused_product(ty_pointers *list, ty_fused_product_plan *p) {
  of_product(list, &p->plan);
  of_normalize(list, &p->norm);
  of_chain(list, &p->after);
}

static void of_transfer(ty_pointers *list, ty_transfer_plan *p) {
  add_span(list, &p->to, p->bytes, WRITES);
  add_span(list, &p->from, p->bytes, READS);
}

static void of_kernel(ty_pointers *list, ty_kernel_plan *p) {
  for (int i = 0; i < p->kernel->parameter_count; i++)
    if (p->kernel->parameters[i].is_pointer) ADD(p->kernel->parameters[i].is_const ? READS : UPDATES, &p->arguments[i]);
}

static void of_inspection(ty_pointers *list, ty_inspection_plan *p) { ADD(READS, &p->elements); }

void ty_list_pointers(ty_step_kind kind, ty_any_plan *plan, ty_pointers *pointers) {
  pointers->count = 0;
  switch (kind) {
#define X(name)                                                                                                        \
  case TY_STEP_##name: of_##name(pointers, &plan->name); break;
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
  ty_pointers pointers;
  ty_list_pointers(kind, plan, &pointers);
  size_t bytes = ty_plan_bytes(kind, plan);
  char *block = malloc(bytes + (size_t)pointers.count * sizeof(ty_use));
  if (!block) return TY_NO_HOST_MEMORY();
  ty_use *uses = (ty_use *)(block + bytes);
  for (int i = 0; i < pointers.count; i++) {
    const ty_pointer *pointer = &pointers.items[i];
    int array = ty_array_at(*pointer->address);
    int64_t begin = pointer->bytes ? ty_offset_at(*pointer->address) : 0;
    int64_t end = pointer->bytes ? begin + pointer->bytes : program->arrays.items[array].bytes;
    uses[i] =
        (ty_use){(int)((char *)pointer->address - (char *)plan), array, begin, end, pointer->reads, pointer->writes};
  }
  memcpy(block, plan, bytes);
  free(step->plan);
  step->kind = kind;
  step->plan = (ty_any_plan *)block;
  step->plan_bytes = bytes;
  step->uses.items = uses;
  step->uses.count = pointers.count;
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

bool ty_can_fault(const ty_step *step) {
  if (step->kind == TY_STEP_chain) return step->plan->chain.blame != NULL;
  if (step->kind == TY_STEP_map) return step->plan->map.blame != NULL;
  return step->kind == TY_STEP_cross_entropy && !step->plan->cross_entropy.gradient;
}

bool ty_writes_outside(const ty_program *program, const ty_step *step) {
  TY_EACH(use, step->uses) {
    ty_role role = program->arrays.items[use->array].role;
    if (use->writes && (role == TY_ARGUMENT || role == TY_CAPTURED)) return true;
  }
  return false;
}

/* A failure keeps the writes before it, and prevents those after. */
bool ty_steps_conflict(const ty_program *program, const ty_step *a, const ty_step *b) {
  if (ty_has_effects(a) || ty_has_effects(b)) return true;
  if ((ty_can_fault(a) && ty_writes_outside(program, b)) || (ty_can_fault(b) && ty_writes_outside(program, a)))
    return true;
  TY_EACH(one, a->uses)
    TY_EACH(other, b->uses) {
      if ((one->writes || other->writes) && ty_uses_overlap(program, one, other)) return true;
    }
  return false;
}
