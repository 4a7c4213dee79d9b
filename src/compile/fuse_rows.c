/* The rules that join softmax, the norms of rows and their gradients to the chains beside them. */
#include "compile/fusion.h"

/* A single row is left for a product to take in. */
static bool start_from_rows(fusion *f, const ty_step *step) {
  return start_from(f, step, TY_STEP_normalize, TY_STEP_fused_normalize) && f->plan.fused_normalize.plan.rows > 1;
}

static bool updates_in_place(const fusion *f, const ty_step *step) {
  TY_EACH(one, step->uses)
    TY_EACH(other, step->uses) {
      if (one->writes && other->reads && ty_uses_overlap(f->program, one, other)) return true;
    }
  return false;
}

static bool join_chain_to_rows(fusion *f) {
  ty_fused_normalize_plan *fused = &f->plan.fused_normalize;
  if (f->earlier->kind != TY_STEP_chain || !start_from_rows(f, f->later)) return false;
  const char **incoming = ty_incoming_rows(&fused->plan);
  ty_plan_operand array = {(char *)*incoming, 0, fused->plan.dtype};
  *incoming = NULL;
  return array.data && share_nothing_else(f, array.data) && count_uses(f->later, ty_array_at(array.data)) == 1 &&
         !updates_in_place(f, f->earlier) &&
         ty_chain_before(f->program, array, fused->plan.rows * fused->plan.length, unwanted_outputs(f),
                         &f->earlier->plan->chain, &fused->before);
}

static bool join_rows_to_chain(fusion *f) {
  ty_fused_normalize_plan *fused = &f->plan.fused_normalize;
  return f->later->kind == TY_STEP_chain && start_from_rows(f, f->earlier) &&
         add_chain_after(f, &fused->plan.result, fused->plan.dtype, fused->plan.rows * fused->plan.length,
                         &fused->after);
}

bool ty_join_rows(fusion *f) {
  ty_device device = f->later->device;
  return (join_chain_to_rows(f) || join_rows_to_chain(f)) &&
         ty_backend_of(device)->supports(device, (ty_plan_kind)f->kind, &f->plan);
}
