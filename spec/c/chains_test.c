/* Random chains on the CPU must leave the bytes that their maps leave when run one by one. */
#include "harness.h"
#include "random.h"

#include "cpu/loops.h"
#include "plans/backend.h"

#include <stdlib.h>
#include <string.h>

enum { MEMORY_BYTES = 64 << 20, MOST_AXES = 4, CONSTANT_ONE_IN = 5 };

static uint64_t state = 1;
static char *memory;
static int64_t used;

static int below(int bound) { return (int)random_below(&state, (uint32_t)bound); }

static ty_dtype any_real_dtype(void) { return (ty_dtype)below(TY_FLOAT64 + 1); }

static ty_dtype any_dtype(void) { return below(2) ? TY_FLOAT32 : any_real_dtype(); }

static ty_dtype any_of_size(ty_dtype like) {
  ty_dtype dtype = like;
  if (below(8) == 0) do
      dtype = any_real_dtype();
    while (ty_size_of(dtype) != ty_size_of(like));
  return dtype;
}

static ty_plan_operand laid_out(const ty_chain *chain, ty_dtype dtype, bool broadcasts) {
  ty_plan_operand operand = {memory + used, 0, dtype};
  int64_t bytes = ty_size_of(dtype);
  for (int i = 0, first = below(3) ? 0 : below(chain->ndim); i < chain->ndim; i++) {
    int axis = (first + i) % chain->ndim;
    if (broadcasts && below(4) == 0) continue;
    if (i < 2 && below(6) == 0) bytes *= 2;
    operand.strides[axis] = bytes;
    bytes *= chain->sizes[axis];
  }
  used += ty_ceil_div(bytes, 8) * 8;
  CHECK(used <= MEMORY_BYTES);
  return operand;
}

static void run_map(const ty_chain *chain, ty_op_id op, ty_dtype math, const ty_plan_operand *operands) {
  ty_map_plan map = {op, math, "test", {chain->numel, chain->ndim, ty_op_rows[op].arity + 1}};
  memcpy(map.walk.sizes, chain->sizes, sizeof chain->sizes);
  memcpy(map.walk.operands, operands, (size_t)map.walk.operand_count * sizeof *operands);
  CHECK_OK(ty_cpu_backend.map(NULL, &map));
}

static void fill(char *data, ty_dtype dtype, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    ty_plan_operand from = {NULL, (uint64_t)(below(9) - 3), TY_INT64}, to = {data + i * ty_size_of(dtype), 0, dtype};
    run_map(&(ty_chain){.ndim = 1, .numel = 1, .sizes = {1}}, TY_OP_copy, ty_math_dtype(dtype),
            (ty_plan_operand[]){to, from});
  }
}

static ty_plan_operand random_input(const ty_chain *chain) {
  enum { PERIOD = 61 };
  ty_plan_operand operand = {.dtype = any_dtype()};
  if (below(CONSTANT_ONE_IN) == 0) return fill((char *)&operand.value, operand.dtype, 1), operand;
  operand = laid_out(chain, operand.dtype, true);
  int64_t size = ty_size_of(operand.dtype), bytes = memory + used - operand.data;
  fill(operand.data, operand.dtype, ty_min(PERIOD, bytes / size));
  for (int64_t i = PERIOD * size; i < bytes; i++) operand.data[i] = operand.data[i - PERIOD * size];
  return operand;
}

static ty_link random_link(const ty_chain *chain, const ty_plan_operand *values, int number) {
  ty_link link = {0};
  do link.op = below(8) ? below(TY_OP_COUNT) : TY_OP_copy, link.dtype = any_dtype();
  while (!ty_loops_for(ty_math_dtype(link.dtype))->map[link.op] ||
         (ty_op_rows[link.op].fault != TY_FAULT_NONE && !ty_is_float(link.dtype)));
  link.math = ty_math_dtype(link.dtype);
  if (ty_op_rows[link.op].rule == TY_RULE_TEST) link.dtype = TY_BOOL;
  for (int i = 0; i < ty_op_rows[link.op].arity; i++) {
    int inputs = chain->operand_count - chain->output_count;
    link.inputs[i] = number && below(2) ? TY_CHAIN_OPERANDS + below(number) : chain->output_count + below(inputs);
    link.input_dtypes[i] = any_of_size(values[link.inputs[i]].dtype);
  }
  return link;
}

static void random_walk(ty_chain *chain) {
  chain->ndim = 1 + below(MOST_AXES);
  chain->numel = 1;
  for (int axis = 0; axis < chain->ndim; chain->numel *= chain->sizes[axis++])
    chain->sizes[axis] = random_size(&state, 1, ty_max(1, 12000 / chain->numel));
}

/* An output may replace an input, if that has an element of its own for each index. */
static ty_plan_operand random_output(const ty_chain *chain, int number, ty_dtype dtype) {
  const ty_plan_operand *input = &chain->operands[chain->output_count + number];
  bool replaces = chain->output_count + number < chain->operand_count && input->data && input->dtype == dtype;
  for (int axis = 0; replaces && axis < chain->ndim; axis++) replaces = input->strides[axis] != 0;
  return replaces ? *input : laid_out(chain, dtype, false);
}

/* Runs each link as it is made, and leaves its result in `values`. */
static void random_chain(ty_chain *chain, ty_plan_operand *values) {
  bool is_long = below(4) == 0;
  random_walk(chain);
  chain->link_count = is_long ? TY_CHAIN_LINKS : 1 + below(8);
  chain->output_count = 1 + below(is_long ? TY_CHAIN_OPERANDS - 1 : 3);
  chain->operand_count = is_long ? TY_CHAIN_OPERANDS : chain->output_count + 1 + below(4);
  for (int i = chain->output_count; i < chain->operand_count; i++) values[i] = chain->operands[i] = random_input(chain);
  for (int number = 0; number < chain->link_count; number++) {
    ty_link link = chain->links[number] = random_link(chain, values, number);
    ty_plan_operand operands[TY_PLAN_OPERANDS] = {laid_out(chain, link.dtype, false)};
    for (int i = 0; i < ty_op_rows[link.op].arity; i++)
      operands[i + 1] = values[link.inputs[i]], operands[i + 1].dtype = link.input_dtypes[i];
    run_map(chain, link.op, link.math, operands);
    values[TY_CHAIN_OPERANDS + number] = operands[0];
  }
  for (int i = 0; i < chain->output_count; i++) {
    chain->stored[i] = i == 0 ? chain->link_count - 1 : below(chain->link_count);
    chain->operands[i] = random_output(chain, i, chain->links[chain->stored[i]].dtype);
  }
}

static const char *element_of(const ty_chain *chain, const ty_plan_operand *operand, int64_t index) {
  const char *element = operand->data;
  for (int axis = 0; axis < chain->ndim; index /= chain->sizes[axis++])
    element += index % chain->sizes[axis] * operand->strides[axis];
  return element;
}

static bool is_nan(ty_dtype dtype, const char *element) {
  double value;
  ty_loops_for(TY_FLOAT64)->from[dtype](1, &value, element);
  return isnan(value);
}

static void chains_equal_their_maps(void) {
  memory = malloc(MEMORY_BYTES);
  CHECK(memory);
  for (int round = 0; round < 1500; round++, used = 0) {
    ty_chain chain = {0};
    ty_plan_operand values[TY_CHAIN_OPERANDS + TY_CHAIN_LINKS];
    random_chain(&chain, values);
    CHECK_OK(ty_cpu_backend.chain(NULL, &chain));
    for (int i = 0; i < chain.output_count; i++)
      for (int64_t index = 0; index < chain.numel; index++) {
        ty_dtype dtype = chain.operands[i].dtype;
        const char *got = element_of(&chain, &chain.operands[i], index);
        const char *want = element_of(&chain, &values[TY_CHAIN_OPERANDS + chain.stored[i]], index);
        if (memcmp(got, want, (size_t)ty_size_of(dtype)) != 0 && !(is_nan(dtype, got) && is_nan(dtype, want)))
          FAIL("round %d: output %d differs at element %lld", round, i, (long long)index);
      }
  }
  free(memory);
}

int main(void) {
  RUN(chains_equal_their_maps, NO_GPU);
  return finish();
}
