/* Computes a large result again where it is next needed, in place of keeping it. A backward pass needs both the input
 * of an activation and, for the next layer's weights, its output. The chain of the activation's derivative reads that
 * input anyway, so it can give the output too, for the price of writing it. */
#include "compile/fusion.h"

#include <stdlib.h>
#include <string.h>

/* In steps: how long a result must lie idle, and how far from its next reader the other chain may be. */
enum { LONG_IDLE = 24, NEARBY = 8 };
enum { LEAST_BYTES = 4 << 20, MOST_LINKS = 8 };

typedef struct {
  int writers;               /* in the whole program */
  int last_writer, last_use; /* so far, from 1 */
  int successor;             /* from 1: the array that has its contents from now on */
} note;

/* Whether it takes each array in the order of its memory. */
static bool is_flat_chain(const ty_step *step) {
  const ty_chain *chain = &step->plan->chain;
  if (step->kind != TY_STEP_chain || chain->ndim != 1 || step->can_fault) return false;
  for (const ty_plan_operand *operand = chain->operands; operand < chain->operands + chain->operand_count; operand++)
    if (operand->data && !ty_is_dense(chain, operand)) return false;
  return true;
}

/* The step that made the array, if that is worth running again and would still give the same. */
static const ty_step *idle_maker_of(const ty_program *program, const note *notes, int array, int now) {
  const ty_array *made = &program->arrays.items[array];
  if (made->role != TY_INTERMEDIATE || made->bytes < LEAST_BYTES || notes[array].writers != 1) return NULL;
  if (!notes[array].last_writer || now - notes[array].last_use < LONG_IDLE) return NULL;
  const ty_step *maker = &program->steps.items[notes[array].last_writer - 1];
  const ty_chain *chain = &maker->plan->chain;
  if (!is_flat_chain(maker) || maker->uses.count == 1 || chain->output_count > 1 || chain->link_count > MOST_LINKS)
    return NULL;
  TY_EACH(use, maker->uses) {
    const note *input = &notes[use->array];
    if (use->reads && (input->last_writer >= notes[array].last_writer || program->arrays.items[use->array].is_tied))
      return NULL;
  }
  return maker;
}

static int find_input(const ty_chain *chain, const ty_plan_operand *wanted) {
  for (int i = chain->output_count; i < chain->operand_count; i++) {
    const ty_plan_operand *own = &chain->operands[i];
    if (own->data == wanted->data && own->value == wanted->value && ty_size_of(own->dtype) == ty_size_of(wanted->dtype))
      return i;
  }
  return -1;
}

/* Makes the chain that does the work of `host`, and also writes what `maker` does to `target`. That fails if it would
 * have more to read. */
static bool add_to_chain(const ty_chain *host, const ty_chain *maker, char *target, ty_chain *both) {
  if (host->numel != maker->numel || host->link_count + maker->link_count > TY_CHAIN_LINKS ||
      host->operand_count + maker->operand_count > TY_CHAIN_OPERANDS)
    return false;
  int outputs = host->output_count;
  uint8_t values[TY_CHAIN_OPERANDS];
  memcpy(both, host, offsetof(ty_chain, operands[outputs]));
  memcpy(both->operands + outputs + 1, host->operands + outputs,
         (size_t)(host->operand_count - outputs) * sizeof *host->operands);
  both->operands[outputs] = maker->operands[0];
  both->operands[outputs].data = target;
  both->stored[outputs] = (uint8_t)(host->link_count + maker->stored[0]);
  both->output_count++, both->operand_count++;
  for (int i = 1; i < maker->operand_count; i++) {
    int found = find_input(both, &maker->operands[i]);
    if (found < 0 && maker->operands[i].data) return false;
    if (found < 0) both->operands[found = both->operand_count++] = maker->operands[i];
    values[i] = (uint8_t)found;
  }
  memcpy(both->links + host->link_count, maker->links, (size_t)maker->link_count * sizeof *maker->links);
  both->link_count += maker->link_count;
  for (int i = 0; i < both->link_count; i++)
    for (uint8_t *input = both->links[i].inputs; input < both->links[i].inputs + ty_op_rows[both->links[i].op].arity;
         input++) {
      if (i < host->link_count)
        *input += *input < TY_CHAIN_OPERANDS;
      else
        *input = *input < TY_CHAIN_OPERANDS ? values[*input] : (uint8_t)(*input + host->link_count);
    }
  return true;
}

static void turn_to_successors(ty_step *step, const note *notes) {
  TY_EACH(use, step->uses) {
    char **address = (char **)((char *)step->plan + use->at);
    while (notes[use->array].successor) use->array = notes[use->array].successor - 1;
    *address = ty_virtual(use->array, ty_offset_at(*address));
  }
}

static bool can_rise_to(const ty_program *program, const ty_step *step, const ty_step *place) {
  for (; place < step; place++)
    if (ty_steps_conflict(program, place, step)) return false;
  return true;
}

/* Looks for a host near the array's `reader`. One that comes later is moved into the reader's place. */
static ty_status recompute_for(ty_program *program, note *notes, const ty_step *maker, ty_step *reader,
                               bool *has_found) {
  int old = maker->uses.items[0].array, made = program->arrays.count;
  char *target = ty_virtual(made, ty_offset_at(maker->plan->chain.operands[0].data));
  ty_step *end = program->steps.items + ty_min(reader - program->steps.items + NEARBY, program->steps.count);
  for (ty_step *host = reader - NEARBY; host < end; host++) {
    ty_any_plan both;
    if (host > reader) turn_to_successors(host, notes);
    if (host == reader || !is_flat_chain(host) || !ty_same_device(host->device, maker->device) ||
        !can_rise_to(program, host, reader) || count_uses(host, old) > 0 ||
        !add_to_chain(&host->plan->chain, &maker->plan->chain, target, &both.chain))
      continue;
    int64_t bytes = program->arrays.items[old].bytes;
    TY_TRY(
        ty_add_array(program, (ty_array){TY_INTERMEDIATE, host->device, bytes, .is_used = true, .is_written = true}));
    TY_TRY(ty_set_plan(program, host, TY_STEP_chain, &both));
    notes[old].successor = made + 1;
    for (; host > reader; host--) {
      ty_step passed = host[-1];
      host[-1] = *host;
      *host = passed;
    }
    *has_found = true;
    return TY_OK;
  }
  return TY_OK;
}

static ty_status recompute(ty_program *program, note *notes, int most_arrays) {
  TY_EACH(step, program->steps)
    TY_EACH(use, step->uses) notes[use->array].writers += use->writes;
  TY_EACH(step, program->steps) {
    int now = (int)(step - program->steps.items) + 1;
    turn_to_successors(step, notes);
    bool has_found = false;
    for (int i = 0; !has_found && i < step->uses.count && program->arrays.count < most_arrays; i++) {
      const ty_step *maker = idle_maker_of(program, notes, step->uses.items[i].array, now);
      if (maker) TY_TRY(recompute_for(program, notes, maker, step, &has_found));
    }
    turn_to_successors(step, notes);
    TY_EACH(use, step->uses) {
      notes[use->array].last_use = now;
      if (use->writes) notes[use->array].last_writer = now;
    }
  }
  return TY_OK;
}

/* There is at most one new array for each step. */
ty_status ty_recompute_idle_results(ty_program *program) {
  int most_arrays = (int)ty_min(program->arrays.count + program->steps.count, TY_MOST_ARRAYS);
  note *notes = calloc((size_t)most_arrays + 1, sizeof *notes);
  ty_status status = notes ? recompute(program, notes, most_arrays) : TY_NO_HOST_MEMORY();
  free(notes);
  return status;
}
