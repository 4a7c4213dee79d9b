/* Joining a step to an earlier one that feeds it: first maps into chains, and then those to the reductions and products
 * beside them. */
#include "compile/fusion.h"

#include <stdlib.h>
#include <string.h>

/* How far back a step looks, which keeps the pass linear. */
enum { WINDOW = 64 };

/* ---- Chains ---- */

/* The CPU looks for faults before it writes anything, which it could not do halfway through a chain. */
static bool join_chains(fusion *f) {
  if (f->earlier->kind != TY_STEP_chain || f->later->kind != TY_STEP_chain) return false;
  const ty_chain *first = &f->earlier->plan->chain, *second = &f->later->plan->chain;
  if (ty_count_faulting_links(first) + ty_count_faulting_links(second) > (f->later->device.kind == TY_CUDA))
    return false;
  f->kind = TY_STEP_chain;
  return ty_join_chains(f->program, first, unwanted_outputs(f), second, &f->plan.chain);
}

/* ---- Their neighbours ---- */

static bool reads_each_element_once(const ty_reduce_plan *plan) {
  const ty_reduce_axis axes[] = {plan->outer, plan->inner, plan->along};
  int64_t covered = ty_size_of(plan->dtype);
  for (int round = 0; round < TY_COUNT_OF(axes); round++)
    for (int i = 0; i < TY_COUNT_OF(axes); i++)
      if (axes[i].stride == covered) covered *= axes[i].size;
  return covered == ty_size_of(plan->dtype) * plan->outer.size * plan->inner.size * plan->along.size;
}

static bool join_chain_to_reduction(fusion *f) {
  ty_fused_reduce_plan *fused = &f->plan.fused_reduce;
  if (f->earlier->kind != TY_STEP_chain || !start_from(f, f->later, TY_STEP_reduce, TY_STEP_fused_reduce)) return false;
  ty_plan_operand array = {(char *)fused->plan.data, 0, fused->plan.dtype};
  int64_t count = fused->plan.outer.size * fused->plan.inner.size * fused->plan.along.size;
  fused->plan.data = NULL;
  return array.data && reads_each_element_once(&fused->plan) && share_nothing_else(f, array.data) &&
         count_uses(f->later, ty_array_at(array.data)) == 1 && !fused->after.link_count &&
         ty_chain_before(f->program, array, count, unwanted_outputs(f), &f->earlier->plan->chain, &fused->before);
}

static bool join_reduction_to_chain(fusion *f) {
  ty_fused_reduce_plan *fused = &f->plan.fused_reduce;
  return f->later->kind == TY_STEP_chain && start_from(f, f->earlier, TY_STEP_reduce, TY_STEP_fused_reduce) &&
         !fused->plan.positions &&
         add_chain_after(f, &fused->plan.values, fused->plan.values_dtype,
                         fused->plan.outer.size * fused->plan.inner.size, &fused->after);
}

static bool join_product_to_chain(fusion *f) {
  ty_product_plan *product = &f->plan.fused_product.plan;
  return f->later->kind == TY_STEP_chain && start_from(f, f->earlier, TY_STEP_product, TY_STEP_fused_product) &&
         product->beta == 0 &&
         add_chain_after(f, &product->c.data, product->dtype, product->batches * product->m * product->n,
                         &f->plan.fused_product.after);
}

static bool join_norm_to_product(fusion *f) {
  ty_fused_product_plan *fused = &f->plan.fused_product;
  if (f->earlier->kind != TY_STEP_normalize || f->later->kind != TY_STEP_product) return false;
  start_from(f, f->later, TY_STEP_product, TY_STEP_fused_product);
  const ty_product_plan *product = &f->later->plan->product;
  fused->normalizes = true;
  fused->plan.a.data = NULL;
  return product->batches * product->m == 1 && (!product->a.transposed || product->a.leading == 1) &&
         take_in_norm(f, product->a.data, product->dtype, product->k, &fused->norm);
}

static bool join_neighbours(fusion *f) {
  ty_device device = f->later->device;
  bool joins = join_chain_to_reduction(f) || join_reduction_to_chain(f) || join_product_to_chain(f) ||
               join_norm_to_product(f) || ty_join_to_projections(f) || ty_join_image_steps(f);
  return joins && ty_backend_of(device)->supports(device, (ty_plan_kind)f->kind, &f->plan);
}

/* ---- The pass ---- */

/* `join` is tried on the steps that `are_related`. */
typedef struct {
  bool (*are_related)(const ty_step *earlier, const ty_step *later);
  bool (*join)(fusion *f);
} rule;

static bool feeds(const ty_step *earlier, const ty_step *later) {
  TY_EACH(written, earlier->uses)
    for (const ty_use *read = later->uses.items; written->writes && read < later->uses.items + later->uses.count;
         read++)
      if (read->reads && read->array == written->array && read->begin < written->end && written->begin < read->end)
        return true;
  return false;
}

static bool can_pass(const fusion *f, const ty_step *moving) {
  for (const ty_step *between = f->earlier + 1; between < f->later; between++)
    if (ty_steps_conflict(f->program, between, moving)) return false;
  return true;
}

static void tally_reads(const fusion *f, const ty_step *step, int change) {
  TY_EACH(use, step->uses)
    if (use->reads) f->reads[use->array] += change;
}

/* Puts the joined step in the place of `kept`, and closes the gap that `dropped` leaves before `end`. Gives the joined
 * step's new place. */
static ty_status replace(fusion *f, ty_step *kept, ty_step *dropped, ty_step **end, ty_step **joined) {
  const char *name = f->later->kind == TY_STEP_chain ? f->earlier->name : f->later->name;
  tally_reads(f, kept, -1);
  tally_reads(f, dropped, -1);
  TY_TRY(ty_set_plan(f->program, kept, f->kind, &f->plan));
  kept->name = name;
  tally_reads(f, kept, 1);
  ty_drop_step(dropped);
  memmove(dropped, dropped + 1, (size_t)(--*end - dropped) * sizeof *dropped);
  **end = (ty_step){0};
  *joined = kept > dropped ? kept - 1 : kept;
  return TY_OK;
}

/* Joins the last step before `end` to as many earlier ones as it can. */
static ty_status join_backwards(fusion *f, rule by, ty_step **end) {
  ty_step *later = *end - 1;
  for (int distance = 1; distance <= ty_min(WINDOW, later - f->program->steps.items); distance++) {
    ty_step *earlier = later - distance;
    f->earlier = earlier;
    f->later = later;
    if (!ty_same_device(earlier->device, later->device) || !by.are_related(earlier, later)) continue;
    bool rises = can_pass(f, later);
    if (!(rises || can_pass(f, earlier)) || !by.join(f)) continue;
    TY_TRY(replace(f, rises ? earlier : later, rises ? later : earlier, end, &later));
    distance = 0;
  }
  return TY_OK;
}

static ty_status join_each(fusion *f, rule by) {
  ty_step *end = f->program->steps.items;
  TY_EACH(step, f->program->steps) tally_reads(f, step, 1);
  TY_EACH(step, f->program->steps) {
    ty_step next = *step;
    *step = (ty_step){0};
    *end++ = next;
    TY_TRY(join_backwards(f, by, &end));
  }
  ty_pack_steps(f->program);
  return TY_OK;
}

static ty_status join_all(ty_program *program, rule by) {
  fusion f = {program, calloc((size_t)program->arrays.count + 1, sizeof *f.reads)};
  ty_status status = f.reads ? join_each(&f, by) : TY_NO_HOST_MEMORY();
  free(f.reads);
  return status;
}

ty_status ty_fuse_steps(ty_program *program) {
  TY_TRY(join_all(program, (rule){feeds, join_chains}));
  TY_TRY(ty_recompute_idle_results(program));
  /* Before the products, whose own kernels are no faster than cuBLAS, take the same chains. */
  TY_TRY(join_all(program, (rule){feeds, ty_join_rows}));
  TY_TRY(join_all(program, (rule){ty_both_multiply, ty_join_siblings}));
  TY_TRY(ty_project_lone_products(program));
  return join_all(program, (rule){feeds, join_neighbours});
}
