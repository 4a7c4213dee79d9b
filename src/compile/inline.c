/* Computing an outer result where it is read, in place of storing it. An outer result, such as the differences of all
 * pairs of points, is far larger than the arrays that it is made from.
 *
 * The steps are still chains of one output. They are taken in order, so a producer has already taken in its own. One
 * that no step reads any more is dropped later. */
#include "compile/chains.h"

#include <stdlib.h>
#include <string.h>

/* An outer result has at least that many elements, and that many for each element of any input. */
enum { LEAST_ELEMENTS = 1 << 12, LEAST_GROWTH = 8 };
/* Costs are counted in additions: those of a slow operation, and of moving a byte to or from each kind of memory. */
enum { SLOW_LINK = 8, POWER_LINK = 40, CPU_BYTE = 4, GPU_BYTE = 8 };
/* A fold over so short an axis becomes links. A GPU's thread takes such an axis whole, so a value that is broadcast
 * along it is computed once. */
enum { SHORT_AXIS = 8 };

typedef struct {
  ty_program *program;
  int *last_writers; /* of each array; steps count from 1 */
  int last_effect;
  const ty_step *reader;
} inlining;

/* ---- The cost rule ---- */

static int64_t elements_of(const ty_chain *chain, const ty_plan_operand *operand) {
  int64_t count = 1;
  for (int axis = 0; axis < chain->ndim; axis++) count *= operand->strides[axis] ? chain->sizes[axis] : 1;
  return count;
}

static bool gives_outer_result(const ty_chain *chain) {
  for (int i = chain->output_count; i < chain->operand_count; i++)
    if (elements_of(chain, &chain->operands[i]) > chain->numel / LEAST_GROWTH) return false;
  return chain->output_count == 1 && chain->numel >= LEAST_ELEMENTS && ty_count_faulting_links(chain) == 0;
}

static int64_t cost_of(const ty_chain *chain) {
  int64_t cost = 0;
  for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++) {
    const ty_op_row *row = &ty_op_rows[link->op];
    bool is_slow = row->rule == TY_RULE_REAL || row->fault == TY_FAULT_DIVISION;
    cost += link->op == TY_OP_pow ? POWER_LINK : is_slow ? SLOW_LINK : 1;
  }
  return cost;
}

/* The added links, as often as they run, must cost no more than writing and reading the elements that they replace. */
static bool pays(const inlining *in, const ty_chain *chain, const ty_plan_operand *input, const ty_chain *joined) {
  bool on_gpu = in->reader->device.kind == TY_CUDA;
  int64_t repeats = chain->numel / elements_of(chain, input);
  if (on_gpu && repeats <= SHORT_AXIS) repeats = 1;
  return cost_of(joined) - cost_of(chain) <= 2 * ty_size_of(input->dtype) * (on_gpu ? GPU_BYTE : CPU_BYTE) / repeats;
}

/* ---- Inlining ---- */

/* The chain that last wrote there, if it gives an outer result, and would give the same in the reader's place. */
static const ty_chain *producer_of(const inlining *in, const char *address) {
  const ty_array *arrays = in->program->arrays.items;
  int writer = address ? in->last_writers[ty_array_at(address)] : 0;
  if (writer <= in->last_effect || arrays[ty_array_at(address)].role != TY_INTERMEDIATE) return NULL;
  const ty_step *step = &in->program->steps.items[writer - 1];
  if (step->kind != TY_STEP_chain || !ty_same_device(step->device, in->reader->device)) return NULL;
  TY_EACH(use, step->uses)
    if (arrays[use->array].is_tied || ty_writes_array(in->reader, use->array) ||
        (use->reads && in->last_writers[use->array] >= writer))
      return NULL;
  return gives_outer_result(&step->plan->chain) ? &step->plan->chain : NULL;
}

static bool inline_one(const inlining *in, ty_chain *chain) {
  for (int i = chain->output_count; i < chain->operand_count; i++) {
    const ty_chain *producer = producer_of(in, chain->operands[i].data);
    ty_chain joined;
    if (!producer || !ty_inline_chain(producer, chain, i, &joined) || !pays(in, chain, &chain->operands[i], &joined))
      continue;
    *chain = joined;
    return true;
  }
  return false;
}

static bool inline_all(const inlining *in, ty_chain *chain) {
  int count = 0;
  while (inline_one(in, chain)) count++;
  return count > 0;
}

/* ---- Short reductions ---- */

static int add_number(ty_chain *chain, double number) {
  ty_plan_operand operand = {.dtype = TY_FLOAT64};
  memcpy(&operand.value, &number, sizeof number);
  return ty_add_operand(chain, operand);
}

static int add_term(ty_chain *chain, const ty_reduce_plan *plan, int64_t place) {
  char *data = (char *)plan->data + place * plan->along.stride;
  int element =
      ty_add_operand(chain, (ty_plan_operand){data, 0, plan->dtype, {plan->inner.stride, plan->outer.stride}});
  return plan->term.is_used ? ty_add_link(chain, plan->term.op, plan->math, &element) : element;
}

/* Only a copy can leave the dtype that it computes in, and it reaches a half type with one rounding. */
static void give_dtype(ty_chain *chain, int value, ty_dtype math, ty_dtype dtype) {
  if (ty_math_dtype(dtype) != math) ty_add_link(chain, TY_OP_copy, ty_is_half(dtype) ? math : dtype, &value);
  chain->links[chain->link_count - 1].dtype = dtype;
}

/* A sum starts from 0, as that turns -0 into 0. */
static void unroll(const ty_reduce_plan *plan, ty_chain *unrolled) {
  static const ty_op_id ops[] = {[TY_FOLD_SUM] = TY_OP_add,
                                 [TY_FOLD_MIN] = TY_OP_minimum,
                                 [TY_FOLD_MAX] = TY_OP_maximum,
                                 [TY_FOLD_PRODUCT] = TY_OP_mul};
  ty_reduce_axis inner = plan->inner, outer = plan->outer;
  ty_chain chain = {.output_count = 1, .ndim = 2, .numel = inner.size * outer.size, .sizes = {inner.size, outer.size}};
  int64_t size = ty_size_of(plan->values_dtype);
  ty_add_operand(
      &chain, (ty_plan_operand){plan->values, 0, plan->values_dtype, {inner.out_step * size, outer.out_step * size}});
  bool is_sum = plan->fold == TY_FOLD_SUM;
  int total = is_sum ? ty_add_operand(&chain, (ty_plan_operand){.dtype = plan->math}) : add_term(&chain, plan, 0);
  for (int place = !is_sum; place < plan->along.size; place++)
    total = ty_add_link(&chain, ops[plan->fold], plan->math, (int[]){total, add_term(&chain, plan, place)});
  if (plan->divisor != 0)
    total = ty_add_link(&chain, TY_OP_div, plan->math, (int[]){total, add_number(&chain, plan->divisor)});
  if (plan->takes_root) total = ty_add_link(&chain, TY_OP_sqrt, plan->math, &total);
  give_dtype(&chain, total, plan->math, plan->values_dtype);
  ty_prune_chain(&chain, 0, unrolled);
}

static bool can_unroll(const ty_reduce_plan *plan) {
  return plan->along.size > 1 && plan->along.size <= SHORT_AXIS && !plan->positions && !ty_folds_pairs(plan) &&
         ty_count_term_operands(&plan->term) == 0;
}

/* Only if the chain then computes all that was folded. */
static bool inline_into_reduction(const inlining *in, const ty_reduce_plan *plan, ty_chain *chain) {
  if (!can_unroll(plan) || !producer_of(in, plan->data)) return false;
  unroll(plan, chain);
  inline_all(in, chain);
  for (int i = chain->output_count; i < chain->operand_count; i++)
    if (chain->operands[i].data && ty_array_at(chain->operands[i].data) == ty_array_at(plan->data)) return false;
  return true;
}

/* ---- The pass ---- */

static ty_status inline_into(inlining *in, ty_step *step) {
  ty_any_plan plan;
  bool has_changed = false;
  in->reader = step;
  if (step->kind == TY_STEP_chain && !step->can_fault) {
    ty_read_plan(step, &plan);
    has_changed = inline_all(in, &plan.chain);
  } else if (step->kind == TY_STEP_reduce) {
    has_changed = inline_into_reduction(in, &step->plan->reduce, &plan.chain);
  }
  return has_changed ? ty_set_plan(in->program, step, TY_STEP_chain, &plan) : TY_OK;
}

ty_status ty_inline_outer_results(ty_program *program) {
  inlining in = {program, calloc((size_t)program->arrays.count + 1, sizeof *in.last_writers)};
  ty_status status = in.last_writers ? TY_OK : TY_NO_HOST_MEMORY();
  for (int number = 1; number <= program->steps.count && status == TY_OK; number++) {
    ty_step *step = &program->steps.items[number - 1];
    status = inline_into(&in, step);
    if (ty_has_effects(step)) in.last_effect = number;
    TY_EACH(use, step->uses)
      if (use->writes) in.last_writers[use->array] = number;
  }
  free(in.last_writers);
  return status;
}
