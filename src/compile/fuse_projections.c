/* The rules that join products of the same few rows to each other, such as those for a transformer's queries, keys and
 * values, and then to a norm before them and a chain after them. */
#include "compile/fusion.h"

/* A dense product by itself gains from the other kernel only if memory bounds it. */
enum { LEAST_LONE_BYTES = 6 << 20 };

static bool is_supported(const fusion *f, const ty_step *step) {
  return ty_backend_of(step->device)->supports(step->device, TY_PLAN_projections, &f->plan);
}

/* Intermediates are aligned, and an argument keeps its alignment from run to run. */
static bool starts_on_a_word(const ty_program *program, const char *address) {
  const ty_array *array = &program->arrays.items[ty_array_at(address)];
  uintptr_t start = array->role == TY_ARGUMENT || array->role == TY_CAPTURED ? (uintptr_t)array->address : 0;
  return (start + (uintptr_t)ty_offset_at(address)) % (TY_HALVES_IN_A_WORD * sizeof(uint16_t)) == 0;
}

static bool is_linear_layer(const ty_program *program, const ty_product_plan *plan) {
  return ty_is_half(plan->dtype) && plan->batches == 1 && plan->m <= TY_MOST_PROJECTED_ROWS && !plan->a.transposed &&
         plan->b.transposed && plan->b.leading == plan->k && plan->c.leading == plan->n &&
         plan->alpha == bits_of_float(1) && plan->beta == 0 && starts_on_a_word(program, plan->b.data);
}

static bool read_as_projections(const ty_program *program, const ty_step *step, ty_projections_plan *plan) {
  const ty_product_plan *dense = &step->plan->product;
  if (step->kind == TY_STEP_projections) {
    *plan = step->plan->projections;
  } else if (step->kind == TY_STEP_quantized_product) {
    *plan = ty_projections_of(&step->plan->quantized_product);
  } else if (step->kind == TY_STEP_product && is_linear_layer(program, dense)) {
    *plan = (ty_projections_plan){dense->dtype, dense->m, dense->k, dense->a.data, dense->a.leading, 1};
    plan->parts[0] = (ty_projection){dense->n, true, {.data = dense->b.data}, dense->bias, dense->c.data};
  } else {
    return false;
  }
  return true;
}

static bool start_from_projections(fusion *f, const ty_step *step) {
  f->kind = TY_STEP_projections;
  return read_as_projections(f->program, step, &f->plan.projections);
}

/* ---- Products of the same rows ---- */

static bool multiplies(const ty_step *step) {
  return step->kind == TY_STEP_product || step->kind == TY_STEP_quantized_product || step->kind == TY_STEP_projections;
}

bool ty_both_multiply(const ty_step *earlier, const ty_step *later) { return multiplies(earlier) && multiplies(later); }

bool ty_join_siblings(fusion *f) {
  ty_projections_plan *joined = &f->plan.projections, other;
  if (!start_from_projections(f, f->earlier) || !read_as_projections(f->program, f->later, &other)) return false;
  if (joined->x != other.x || joined->dtype != other.dtype || joined->m != other.m || joined->k != other.k ||
      (joined->m > 1 && joined->x_step != other.x_step) || joined->count + other.count > TY_MOST_PROJECTIONS)
    return false;
  for (int i = 0; i < other.count; i++) joined->parts[joined->count++] = other.parts[i];
  return !ty_steps_conflict(f->program, f->earlier, f->later) && is_supported(f, f->later);
}

ty_status ty_project_lone_products(ty_program *program) {
  fusion f = {program};
  const ty_projections_plan *plan = &f.plan.projections;
  TY_EACH(step, program->steps) {
    if (step->kind == TY_STEP_projections || !start_from_projections(&f, step)) continue;
    bool gains = !plan->parts->is_dense || plan->parts->n * plan->k * ty_size_of(plan->dtype) >= LEAST_LONE_BYTES;
    if (gains && is_supported(&f, step)) TY_TRY(ty_set_plan(program, step, f.kind, &f.plan));
  }
  return TY_OK;
}

/* ---- Their neighbours ---- */

static bool join_norm_to_projections(fusion *f) {
  ty_projections_plan *plan = &f->plan.projections;
  if (f->later->kind != TY_STEP_projections || f->earlier->kind != TY_STEP_normalize) return false;
  start_from_projections(f, f->later);
  plan->normalizes = plan->m == 1 && take_in_norm(f, plan->x, plan->dtype, plan->k, &plan->norm);
  plan->x = NULL;
  return plan->normalizes;
}

/* Gives the one input of the chain that is in the result's array, if that takes the result in order, or else 0. */
static int find_input(const ty_chain *chain, const char *result, ty_dtype dtype) {
  int found = 0;
  for (int i = 0; i < chain->operand_count; i++) {
    const ty_plan_operand *operand = &chain->operands[i];
    if (!operand->data || ty_array_at(operand->data) != ty_array_at(result)) continue;
    if (found || i < chain->output_count || operand->data != result || operand->dtype != dtype ||
        !ty_is_dense(chain, operand))
      return 0;
    found = i;
  }
  return found;
}

static bool add_chain_after_pair(fusion *f, ty_projections_plan *plan) {
  ty_projection *first = &plan->parts[0], *second = &plan->parts[1];
  ty_plan_operand array = {first->result, 0, plan->dtype};
  int64_t count = plan->m * first->n;
  if (first->n != second->n || !is_whole_array(f, first->result, plan->dtype, count) ||
      is_wanted_elsewhere(f, second->result) || !share_only(f, first->result, second->result) ||
      !ty_chain_after(f->program, array, count, is_wanted_elsewhere(f, array.data), &f->later->plan->chain,
                      &plan->after))
    return false;
  plan->second_input = find_input(&plan->after, second->result, plan->dtype);
  plan->after.operands[plan->second_input].data = first->result = second->result = NULL;
  return plan->second_input > 0;
}

static bool join_projections_to_chain(fusion *f) {
  ty_projections_plan *plan = &f->plan.projections;
  if (f->earlier->kind != TY_STEP_projections || f->later->kind != TY_STEP_chain) return false;
  start_from_projections(f, f->earlier);
  if (plan->after.link_count > 0 || plan->count > 2) return false;
  if (plan->count == 2) return add_chain_after_pair(f, plan);
  return add_chain_after(f, &plan->parts->result, plan->dtype, plan->m * plan->parts->n, &plan->after);
}

bool ty_join_to_projections(fusion *f) { return join_norm_to_projections(f) || join_projections_to_chain(f); }
