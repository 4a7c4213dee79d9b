/* Logits can be the largest tensor of a model. Cross entropy is joined to its gradient, so that they are read once and
 * can then be overwritten, and it takes halves in place of a float32 copy that was made for it alone. */
#include "compile/fusion.h"

#include <stdlib.h>
#include <string.h>

/* How far a loss looks for the other steps, which keeps the passes linear. */
enum { WINDOW = 64 };

/* ---- The gradient ---- */

static bool is_gradient_of(const ty_step *step, const ty_cross_entropy_plan *loss) {
  const ty_cross_entropy_plan *own = &step->plan->cross_entropy;
  return step->plan && step->kind == TY_STEP_cross_entropy && !own->losses && own->logits == loss->logits &&
         own->labels == loss->labels && own->weights == loss->weights && own->dtype == loss->dtype &&
         own->label_dtype == loss->label_dtype && own->loss_dtype == loss->loss_dtype && own->rows == loss->rows &&
         own->classes == loss->classes && own->logits_step == loss->logits_step && own->reduction == loss->reduction &&
         own->ignored_label == loss->ignored_label && own->smoothing == loss->smoothing;
}

static bool conflicts_with_any(const ty_program *program, const ty_step *step, const ty_step *others, int count) {
  for (int i = 0; i < count; i++)
    if (ty_steps_conflict(program, step, &others[i])) return true;
  return false;
}

/* Of the steps between the two, those that need the loss go after the joined step, and the others before it. */
static ty_status join(const ty_program *program, ty_step *loss, ty_step *gradient) {
  ty_step early[WINDOW], late[WINDOW] = {*loss};
  int early_count = 0, late_count = 1;
  for (const ty_step *between = loss + 1; between < gradient; between++) {
    bool is_late = conflicts_with_any(program, between, late, late_count);
    *(is_late ? &late[late_count++] : &early[early_count++]) = *between;
  }
  if (conflicts_with_any(program, gradient, late, late_count)) return TY_OK;
  ty_any_plan both;
  ty_read_plan(gradient, &both);
  both.cross_entropy.losses = loss->plan->cross_entropy.losses;
  both.cross_entropy.blame = loss->plan->cross_entropy.blame;
  TY_TRY(ty_set_plan(program, &late[0], TY_STEP_cross_entropy, &both));
  ty_drop_step(gradient);
  memcpy(loss, early, (size_t)early_count * sizeof *early);
  memcpy(loss + early_count, late, (size_t)late_count * sizeof *late);
  return TY_OK;
}

static ty_status join_gradients(ty_program *program) {
  for (int i = program->steps.count - 1; i >= 0; i--) {
    ty_step *loss = &program->steps.items[i];
    if (loss->kind != TY_STEP_cross_entropy || loss->plan->cross_entropy.of_logits) continue;
    int distance = 1, furthest = (int)ty_min(WINDOW, program->steps.count - 1 - i);
    while (distance <= furthest && !is_gradient_of(loss + distance, &loss->plan->cross_entropy)) distance++;
    if (distance <= furthest) TY_TRY(join(program, loss, loss + distance));
  }
  ty_pack_steps(program);
  return TY_OK;
}

/* ---- Casts ---- */

/* The only other step that uses the array at `address`, if that casts all of it from or to a half type. It lies in that
 * `direction` from the loss, and no step in between keeps the two apart. */
static ty_step *find_cast(const ty_program *program, const int *uses, ty_step *loss, const char *address,
                          int direction) {
  int array = ty_array_at(address), wide_index = direction > 0 ? 1 : 0;
  if (program->arrays.items[array].role != TY_INTERMEDIATE || uses[array] != 2) return NULL;
  int64_t at = loss - program->steps.items, room = direction > 0 ? program->steps.count - 1 - at : at;
  ty_step *cast = loss;
  for (int distance = 1; cast == loss && distance <= ty_min(WINDOW, room); distance++)
    TY_EACH(use, loss[direction * distance].uses) {
      if (use->array == array) cast = loss + direction * distance;
    }
  const ty_chain *chain = &cast->plan->chain;
  const ty_cross_entropy_plan *plan = &loss->plan->cross_entropy;
  if (cast->kind != TY_STEP_chain || cast->uses.count != 2 || chain->link_count != 1 ||
      chain->links[0].op != TY_OP_copy)
    return NULL;
  const ty_plan_operand *wide = &chain->operands[wide_index], *half = &chain->operands[1 - wide_index];
  if (wide->data != address || wide->dtype != TY_FLOAT32 || !ty_is_half(half->dtype) ||
      chain->numel != plan->rows * plan->classes || !ty_is_dense(chain, wide) || !ty_is_dense(chain, half))
    return NULL;
  for (const ty_step *between = loss + direction; between != cast; between += direction)
    if (ty_steps_conflict(program, between, cast)) return NULL;
  return cast;
}

static ty_status take_halves(const ty_program *program, const int *uses, ty_step *loss) {
  ty_any_plan plan;
  ty_cross_entropy_plan *own = &plan.cross_entropy;
  ty_read_plan(loss, &plan);
  ty_step *widening = own->dtype == TY_FLOAT32 ? find_cast(program, uses, loss, own->logits, -1) : NULL;
  ty_step *narrowing = widening && own->of_logits ? find_cast(program, uses, loss, own->of_logits, 1) : NULL;
  if (!widening || (own->of_logits && !narrowing)) return TY_OK;
  own->logits = widening->plan->chain.operands[1].data;
  own->dtype = widening->plan->chain.operands[1].dtype;
  if (narrowing) {
    const ty_plan_operand *target = &narrowing->plan->chain.operands[0];
    if (target->dtype != own->dtype || ty_writes_outside(program, narrowing) ||
        count_uses(loss, ty_array_at(target->data)) > 0 || ty_steps_conflict(program, widening, narrowing))
      return TY_OK;
    own->of_logits = target->data;
  }
  TY_TRY(ty_set_plan(program, loss, TY_STEP_cross_entropy, &plan));
  ty_drop_step(widening);
  if (narrowing) ty_drop_step(narrowing);
  return TY_OK;
}

ty_status ty_simplify_losses(ty_program *program) {
  TY_TRY(join_gradients(program));
  int *uses = calloc((size_t)program->arrays.count + 1, sizeof *uses);
  ty_status status = uses ? TY_OK : TY_NO_HOST_MEMORY();
  TY_EACH(step, program->steps)
    for (int i = 0; uses && i < step->uses.count; i++) uses[step->uses.items[i].array]++;
  TY_EACH(step, program->steps)
    if (status == TY_OK && step->plan && step->kind == TY_STEP_cross_entropy) status = take_halves(program, uses, step);
  free(uses);
  ty_pack_steps(program);
  return status;
}
