/* Joins cross entropy to its gradient, so that the logits are read once and can then be overwritten. */
#include "compile/program.h"

#include <string.h>

/* How far a loss looks for its gradient, which keeps the pass linear. */
enum { WINDOW = 64 };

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

ty_status ty_join_losses_to_gradients(ty_program *program) {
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
