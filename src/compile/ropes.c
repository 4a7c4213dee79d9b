/* A layer that decodes turns its q and k, and writes k and v to their caches by one index. Each of these is too small
 * to be worth a launch, so they are joined into one step of rope. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

/* How far a rope looks for the next step to join, which keeps the pass linear. */
enum { WINDOW = 32 };
/* Each token compares its place with those of all later ones. */
enum { MOST_TOKENS = 4096 };

/* ---- Writes by index ---- */

static bool has_same_index(const ty_index_plan *scatter, const ty_rope_plan *plan) {
  const int64_t *index = (const int64_t *)scatter->walk.operands[TY_DISPLACEMENTS].data;
  const ty_locator *locator = &scatter->locator;
  return index && locator->fault == TY_FAULT_POSITION && locator->blame &&
         locator->count == plan->batches * plan->tokens && locator->count <= MOST_TOKENS &&
         (!plan->index || (plan->index == index && plan->places == locator->size));
}

/* Fails unless it writes rows of head_dim, for each head and each of the plan's tokens. */
static bool read_as_part(const ty_index_plan *scatter, const ty_rope_plan *plan, ty_rope_part *part) {
  const ty_walk *walk = &scatter->walk;
  const ty_plan_operand *from = &walk->operands[TY_PLAIN], *to = &walk->operands[TY_DISPLACED];
  const int64_t size = ty_size_of(plan->dtype), *of_index = walk->operands[TY_DISPLACEMENTS].strides;
  if (!scatter->scatters || !from->data || to->dtype != plan->dtype || !has_same_index(scatter, plan) ||
      from->strides[0] != size || to->strides[0] != size || of_index[0] != 0 || walk->sizes[0] % plan->head_dim != 0)
    return false;
  *part = (ty_rope_part){
      {from->data}, {to->data, 0, 0, scatter->locator.stride / size}, walk->sizes[0] / plan->head_dim, false, true};
  if (part->heads > 1) part->from.head_step = part->to.head_step = plan->head_dim;
  int64_t rows = 1;
  for (int axis = 1; axis < walk->ndim; axis++) {
    int64_t step = from->strides[axis] / size;
    if (of_index[axis] == sizeof(int64_t) && to->strides[axis] == 0 && rows == 1) {
      rows = walk->sizes[axis];
      part->from.token_step = plan->tokens > 1 ? step : 0;
      part->from.batch_step = plan->batches > 1 ? step * plan->tokens : 0;
    } else if (of_index[axis] == 0 && part->heads == 1) {
      part->heads = walk->sizes[axis];
      part->from.head_step = step, part->to.head_step = to->strides[axis] / size;
    } else {
      return false;
    }
  }
  return rows == scatter->locator.count;
}

/* ---- Joining ---- */

typedef struct {
  ty_program *program;
  int *uses; /* of each array */
} pass;

static bool is_only_for(const pass *p, const ty_rope_part *earlier, const ty_rope_part *write) {
  int array = ty_array_at(earlier->to.data);
  return !earlier->is_indexed && earlier->heads == write->heads &&
         memcmp(&earlier->to, &write->from, sizeof write->from) == 0 &&
         p->program->arrays.items[array].role == TY_INTERMEDIATE && p->uses[array] == 2;
}

static bool add_part(ty_rope_plan *plan, const ty_rope_part *part) {
  if (plan->part_count == TY_ROPE_PARTS) return false;
  plan->parts[plan->part_count++] = *part;
  return true;
}

static bool add_write(const pass *p, ty_rope_plan *plan, const ty_index_plan *scatter) {
  ty_rope_part write;
  if (!read_as_part(scatter, plan, &write)) return false;
  if (!plan->index) plan->blame = scatter->locator.blame;
  plan->index = (const int64_t *)scatter->walk.operands[TY_DISPLACEMENTS].data;
  plan->places = scatter->locator.size;
  for (ty_rope_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
    if (!is_only_for(p, part, &write)) continue;
    part->to = write.to, part->is_indexed = true;
    return true;
  }
  return add_part(plan, &write);
}

static ty_use use_of(const ty_listed_operand *operand) {
  int64_t begin = ty_offset_at(*operand->address);
  return (ty_use){.array = ty_array_at(*operand->address), begin, begin + operand->bytes};
}

/* The parts run in no order. */
static bool has_independent_parts(const ty_program *program, ty_rope_plan *plan) {
  ty_operand_list list;
  ty_start_list(&list);
  ty_list_rope(&list, plan);
  for (int i = 0; i < list.count; i++)
    for (int j = 0; j < i; j++) {
      ty_use one = use_of(&list.items[i]), other = use_of(&list.items[j]);
      if (((list.items[i].access | list.items[j].access) & TY_WRITES) && ty_uses_overlap(program, &one, &other))
        return false;
    }
  return true;
}

static bool can_join(const pass *p, ty_rope_plan *plan, const ty_step *later) {
  const ty_rope_plan *other = &later->plan->rope;
  bool turns_alike = later->kind == TY_STEP_rope && memcmp(plan, other, offsetof(ty_rope_plan, index)) == 0;
  bool fits = turns_alike ? !other->index && other->part_count == 1 && add_part(plan, other->parts)
                          : later->kind == TY_STEP_index && add_write(p, plan, &later->plan->index);
  return fits && has_independent_parts(p->program, plan);
}

/* The joined step takes the place of the later one, and goes on from there when the pass comes to it. */
static ty_status join_to_later_step(const pass *p, ty_step *rope) {
  ty_step *end = rope + ty_min(WINDOW, p->program->steps.items + p->program->steps.count - rope);
  for (ty_step *later = rope + 1; later < end; later++) {
    ty_any_plan joined;
    ty_read_plan(rope, &joined);
    if (ty_same_device(later->device, rope->device) && can_join(p, &joined.rope, later)) {
      TY_TRY(ty_set_plan(p->program, later, TY_STEP_rope, &joined));
      if (joined.rope.blame) later->name = joined.rope.blame;
      ty_drop_step(rope);
      break;
    }
    if (ty_steps_conflict(p->program, rope, later)) break;
  }
  return TY_OK;
}

ty_status ty_join_ropes(ty_program *program) {
  pass p = {program, calloc((size_t)program->arrays.count + 1, sizeof *p.uses)};
  if (!p.uses) return TY_NO_HOST_MEMORY();
  ty_status status = TY_OK;
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) p.uses[use->array]++;
  TY_EACH(step, program->steps)
    if (status == TY_OK && step->kind == TY_STEP_rope) status = join_to_later_step(&p, step);
  free(p.uses);
  ty_pack_steps(program);
  return status;
}
