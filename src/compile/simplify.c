/* The passes that make steps cheaper or fewer without joining them. Most keep a note for every array. */
#include "compile/chains.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int writers, last_writer; /* steps count from 1 */
  int twin;                 /* from 1: an earlier array with the same contents */
  bool is_needed, is_read_late, is_written_late;
} note;

static ty_status with_notes(ty_program *program, ty_status (*pass)(ty_program *program, note *notes)) {
  note *notes = calloc((size_t)program->arrays.count + 1, sizeof *notes);
  ty_status status = notes ? pass(program, notes) : TY_NO_HOST_MEMORY();
  free(notes);
  ty_pack_steps(program);
  return status;
}

static void note_writes(const ty_program *program, const ty_step *step, note *notes) {
  TY_EACH(use, step->uses)
    if (use->writes) notes[use->array].last_writer = (int)(step - program->steps.items) + 1;
}

static bool is_made_inside(const ty_array *array) { return array->role == TY_INTERMEDIATE || array->role == TY_RESULT; }

static bool fills_array(const ty_program *program, const ty_chain *chain, const ty_plan_operand *output) {
  const ty_array *array = &program->arrays.items[ty_array_at(output->data)];
  return is_made_inside(array) && ty_is_dense(chain, output) &&
         chain->numel * ty_size_of(output->dtype) == array->bytes;
}

/* ---- Maps, which are still chains of one link ---- */

static bool take_filled_value(const ty_program *program, const note *notes, ty_plan_operand *input) {
  int writer = input->data ? notes[ty_array_at(input->data)].last_writer : 0;
  const ty_step *step = writer ? &program->steps.items[writer - 1] : NULL;
  if (!step || step->kind != TY_STEP_chain) return false;
  const ty_chain *fill = &step->plan->chain;
  const ty_plan_operand *output = &fill->operands[0], *value = &fill->operands[1];
  if (fill->link_count > 1 || fill->links[0].op != TY_OP_copy || value->data || value->dtype != output->dtype ||
      ty_size_of(value->dtype) != ty_size_of(input->dtype) || !fills_array(program, fill, output))
    return false;
  *input = (ty_plan_operand){NULL, value->value, input->dtype};
  return true;
}

static ty_status simplify_maps(ty_program *program, note *notes) {
  TY_EACH(step, program->steps) {
    ty_any_plan plan, simpler;
    bool has_changed = false;
    if (step->kind == TY_STEP_chain) {
      ty_read_plan(step, &plan);
      for (int i = 1; i < plan.chain.operand_count; i++)
        has_changed |= take_filled_value(program, notes, &plan.chain.operands[i]);
      has_changed |= ty_multiply_out_power(&plan.chain);
    }
    if (has_changed) {
      ty_prune_chain(&plan.chain, 0, &simpler.chain);
      TY_TRY(ty_set_plan(program, step, TY_STEP_chain, &simpler));
    }
    note_writes(program, step, notes);
  }
  return TY_OK;
}

ty_status ty_simplify_maps(ty_program *program) { return with_notes(program, simplify_maps); }

/* ---- Repeated work ---- */

static char **pointer_in(ty_any_plan *plan, const ty_use *use) { return (char **)((char *)plan + use->at); }

static void turn_to_twins(ty_step *step, const note *notes) {
  TY_EACH(use, step->uses) {
    if (!notes[use->array].twin) continue;
    use->array = notes[use->array].twin - 1;
    *pointer_in(step->plan, use) = ty_virtual(use->array, ty_offset_at(*pointer_in(step->plan, use)));
  }
}

/* Whether its outputs depend only on its inputs, and are never written again. */
static bool is_pure(const ty_program *program, const ty_step *step, const note *notes) {
  TY_EACH(use, step->uses) {
    if (use->writes && (use->reads || notes[use->array].writers > 1)) return false;
    if (use->writes && !is_made_inside(&program->arrays.items[use->array])) return false;
    if (program->arrays.items[use->array].is_tied) return false;
  }
  return !ty_has_effects(step) && !ty_is_random(step);
}

static void read_without_targets(const ty_step *step, ty_any_plan *plan) {
  ty_read_plan(step, plan);
  TY_EACH(use, step->uses)
    if (use->writes) *pointer_in(plan, use) = ty_virtual(0, ty_offset_at(*pointer_in(plan, use)));
}

static uint64_t hash_of(const ty_any_plan *plan, size_t bytes) {
  uint64_t hash = 0, word;
  for (size_t at = 0; at < bytes; at += sizeof word) {
    memcpy(&word, (const char *)plan + at, sizeof word);
    hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15;
  }
  return hash ^ hash >> 32;
}

typedef struct {
  uint64_t hash;
  int step; /* from 1 */
} latest_step;

/* Different hashes never share a slot. Plans hold addresses that differ between processes, so collisions would make the
 * program differ too. */
static int *latest_with(latest_step *table, size_t slots, uint64_t hash) {
  size_t slot = hash % slots;
  while (table[slot].step && table[slot].hash != hash) slot = (slot + 1) % slots;
  table[slot].hash = hash;
  return &table[slot].step;
}

static bool repeats(const ty_program *program, const note *notes, const ty_step *step, const ty_any_plan *plan,
                    int earlier) {
  const ty_step *first = &program->steps.items[earlier - 1];
  ty_any_plan first_plan;
  if (first->kind != step->kind || first->plan_bytes != step->plan_bytes ||
      first->recomputation != step->recomputation || !ty_same_device(first->device, step->device))
    return false;
  read_without_targets(first, &first_plan);
  if (memcmp(plan, &first_plan, step->plan_bytes) != 0) return false;
  for (int i = 0; i < step->uses.count; i++) {
    const ty_use *use = &step->uses.items[i];
    const ty_array *array = &program->arrays.items[use->array];
    if (use->reads
            ? notes[use->array].last_writer >= earlier
            : array->role == TY_RESULT || array->bytes != program->arrays.items[first->uses.items[i].array].bytes)
      return false;
  }
  return true;
}

static ty_status drop_repeated_steps(ty_program *program, note *notes) {
  size_t slots = 2 * (size_t)program->steps.count + 1;
  latest_step *latest = calloc(slots, sizeof *latest);
  if (!latest) return TY_NO_HOST_MEMORY();
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) notes[use->array].writers += use->writes;
  TY_EACH(step, program->steps) {
    ty_any_plan plan;
    turn_to_twins(step, notes);
    if (is_pure(program, step, notes)) {
      read_without_targets(step, &plan);
      int *earlier = latest_with(latest, slots, hash_of(&plan, step->plan_bytes));
      if (*earlier && repeats(program, notes, step, &plan, *earlier)) {
        const ty_use *first_uses = program->steps.items[*earlier - 1].uses.items;
        TY_EACH(use, step->uses)
          if (use->writes) notes[use->array].twin = first_uses[use - step->uses.items].array + 1;
        ty_drop_step(step);
        continue;
      }
      *earlier = (int)(step - program->steps.items) + 1;
    }
    note_writes(program, step, notes);
  }
  free(latest);
  return TY_OK;
}

ty_status ty_drop_repeated_steps(ty_program *program) { return with_notes(program, drop_repeated_steps); }

/* ---- Dead work, found from the end ---- */

static ty_status drop_dead_outputs(ty_program *program, ty_step *step, note *notes) {
  const ty_chain *chain = &step->plan->chain;
  uint32_t dead = 0;
  for (int i = 0; i < chain->output_count; i++)
    if (!notes[ty_array_at(chain->operands[i].data)].is_needed) dead |= 1U << i;
  for (const ty_plan_operand *output = chain->operands; output < chain->operands + chain->output_count; output++)
    if (fills_array(program, chain, output)) notes[ty_array_at(output->data)].is_needed = false;
  if (!dead) return TY_OK;
  ty_any_plan pruned;
  ty_prune_chain(chain, dead, &pruned.chain);
  return ty_set_plan(program, step, TY_STEP_chain, &pruned);
}

static ty_status drop_dead_steps(ty_program *program, note *notes) {
  TY_EACH(array, program->outside) notes[*array].is_needed = true;
  for (int i = program->steps.count - 1; i >= 0; i--) {
    ty_step *step = &program->steps.items[i];
    bool is_needed = ty_has_effects(step) || step->can_fault;
    TY_EACH(use, step->uses) is_needed |= use->writes && notes[use->array].is_needed;
    if (!is_needed)
      ty_drop_step(step);
    else if (step->kind == TY_STEP_chain && !step->can_fault)
      TY_TRY(drop_dead_outputs(program, step, notes));
    TY_EACH(use, step->uses) notes[use->array].is_needed |= use->reads;
  }
  return TY_OK;
}

ty_status ty_drop_dead_steps(ty_program *program) { return with_notes(program, drop_dead_steps); }

/* ---- Work on the host goes first, as it would cut a graph in two ---- */

static bool can_go_first(const ty_program *program, const ty_step *step, const note *notes) {
  bool involves_host = step->device.kind == TY_CPU;
  TY_EACH(use, step->uses) {
    const ty_array *array = &program->arrays.items[use->array];
    if (notes[use->array].is_written_late || array->is_tied) return false;
    if (use->writes && (notes[use->array].is_read_late || !is_made_inside(array))) return false;
    involves_host |= array->device.kind == TY_CPU;
  }
  return involves_host && !ty_has_effects(step);
}

static ty_status put_host_steps_first(ty_program *program, note *notes) {
  int early = 0, late = 0;
  bool has_written_outside = false;
  ty_step *waiting = malloc(((size_t)program->steps.count + 1) * sizeof *waiting);
  if (!waiting) return TY_NO_HOST_MEMORY();
  TY_EACH(step, program->steps) {
    if (can_go_first(program, step, notes) && !(has_written_outside && step->can_fault)) {
      program->steps.items[early++] = *step;
      continue;
    }
    waiting[late++] = *step;
    has_written_outside |= ty_writes_outside(program, step);
    TY_EACH(use, step->uses) {
      notes[use->array].is_read_late |= use->reads;
      notes[use->array].is_written_late |= use->writes;
    }
  }
  for (int i = 0; i < late; i++) program->steps.items[early + i] = waiting[i];
  free(waiting);
  return TY_OK;
}

ty_status ty_put_host_steps_first(ty_program *program) {
  bool uses_a_gpu = false;
  TY_EACH(step, program->steps) uses_a_gpu |= step->device.kind == TY_CUDA;
  return uses_a_gpu ? with_notes(program, put_host_steps_first) : TY_OK;
}

/* ---- Once all has been joined ---- */

static bool is_steady(const ty_program *program, const char *address) {
  const ty_array *array = address ? &program->arrays.items[ty_array_at(address)] : NULL;
  return array && !array->is_written && !array->is_tied;
}

static void note_steady_factors(const ty_program *program, ty_step *step) {
  ty_product_plan *product = &step->plan->product;
  if (step->kind == TY_STEP_product || step->kind == TY_STEP_fused_product) {
    product->a.is_steady = is_steady(program, product->a.data);
    product->b.is_steady = is_steady(program, product->b.data);
  }
  for (int i = 0; step->kind == TY_STEP_projections && i < step->plan->projections.count; i++) {
    ty_strips *weights = &step->plan->projections.parts[i].weights;
    weights->is_steady = is_steady(program, weights->data);
  }
}

/* A chain of one link becomes a map again, and so shares its kernel with eager code. */
ty_status ty_finish_plans(ty_program *program) {
  TY_EACH(step, program->steps) {
    ty_any_plan plan;
    if (step->kind == TY_STEP_chain && ty_chain_as_map(&step->plan->chain, &plan.map))
      TY_TRY(ty_set_plan(program, step, TY_STEP_map, &plan));
    note_steady_factors(program, step);
  }
  return TY_OK;
}
