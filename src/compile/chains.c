/* Joining two chains. Each has merged its axes in its own way, so both are first given the same axes. The new chain is
 * then built backwards from its outputs. That leaves out what they do not need, and computes repeated links once. */
#include "compile/chains.h"

#include "compile/walks.h"

#include <string.h>

enum { FIRST, SECOND, FIRST_LINK = TY_CHAIN_OPERANDS, VALUES = FIRST_LINK + TY_CHAIN_LINKS };

/* Stands for the address of the array that passes between a chain and a reduction or a product, while they are
 * joined. */
#define NOWHERE ty_virtual(TY_MOST_ARRAYS, 0)

static int arity_of(const ty_link *link) { return ty_op_rows[link->op].arity; }

static void start_chain(ty_chain *chain, const char *blame, int64_t numel, int ndim, const int64_t *sizes) {
  memset(chain, 0, offsetof(ty_chain, operands));
  chain->blame = blame;
  chain->numel = numel;
  chain->ndim = ndim;
  memcpy(chain->sizes, sizes, (size_t)ndim * sizeof *sizes);
}

static void set_operand(ty_chain *chain, int index, const ty_plan_operand *given) {
  ty_plan_operand *operand = memset(&chain->operands[index], 0, sizeof *operand);
  operand->data = given->data;
  operand->value = given->data ? 0 : given->value;
  operand->dtype = given->dtype;
  memcpy(operand->strides, given->strides, (size_t)chain->ndim * sizeof *given->strides);
}

/* ---- Maps ---- */

void ty_chain_from_map(const ty_map_plan *map, ty_chain *chain) {
  const ty_walk *walk = &map->walk;
  ty_link link = {map->op, map->math, walk->operands[0].dtype};
  start_chain(chain, ty_link_can_fault(&link) ? map->blame : NULL, walk->numel, walk->ndim, walk->sizes);
  for (int i = 0; i < walk->operand_count; i++) set_operand(chain, i, &walk->operands[i]);
  for (int i = 1; i < walk->operand_count; i++) {
    link.inputs[i - 1] = (uint8_t)i;
    link.input_dtypes[i - 1] = walk->operands[i].dtype;
  }
  chain->links[0] = link;
  chain->link_count = chain->output_count = 1;
  chain->operand_count = walk->operand_count;
}

bool ty_chain_as_map(const ty_chain *chain, ty_map_plan *map) {
  if (chain->link_count != 1 || chain->output_count != 1) return false;
  const ty_link *link = &chain->links[0];
  *map = (ty_map_plan){link->op, link->math, chain->blame, {chain->numel, chain->ndim, 1 + arity_of(link)}};
  memcpy(map->walk.sizes, chain->sizes, sizeof chain->sizes);
  for (int i = 0; i < map->walk.operand_count; i++) {
    map->walk.operands[i] = chain->operands[i > 0 ? link->inputs[i - 1] : 0];
    map->walk.operands[i].dtype = i > 0 ? link->input_dtypes[i - 1] : link->dtype;
  }
  return true;
}

/* ---- A link at a time ---- */

int ty_add_operand(ty_chain *chain, ty_plan_operand operand) {
  set_operand(chain, chain->operand_count, &operand);
  return chain->operand_count++;
}

int ty_add_link(ty_chain *chain, ty_op_id op, ty_dtype math, const int *inputs) {
  ty_link link = {op, math, math};
  for (int i = 0; i < arity_of(&link); i++) {
    link.inputs[i] = (uint8_t)inputs[i];
    link.input_dtypes[i] =
        inputs[i] < FIRST_LINK ? chain->operands[inputs[i]].dtype : chain->links[inputs[i] - FIRST_LINK].dtype;
  }
  chain->stored[0] = (uint8_t)chain->link_count;
  chain->links[chain->link_count] = link;
  return FIRST_LINK + chain->link_count++;
}

/* ---- Questions ---- */

bool ty_link_can_fault(const ty_link *link) {
  return ty_op_rows[link->op].fault != TY_FAULT_NONE && !ty_is_float(link->math);
}

int ty_count_faulting_links(const ty_chain *chain) {
  int count = 0;
  for (int i = 0; i < chain->link_count; i++) count += ty_link_can_fault(&chain->links[i]);
  return count;
}

bool ty_is_dense(const ty_chain *chain, const ty_plan_operand *operand) {
  int64_t stride = ty_size_of(operand->dtype);
  for (int axis = 0; axis < chain->ndim; stride *= chain->sizes[axis++])
    if (operand->strides[axis] != stride && chain->sizes[axis] > 1) return false;
  return true;
}

bool ty_is_transposed(const ty_chain *chain, const ty_plan_operand *operand) {
  for (int axis = 1; axis < chain->ndim; axis++)
    if (operand->strides[axis] != 0 && operand->strides[axis] < operand->strides[0]) return true;
  return false;
}

static ty_use use_of(const ty_chain *chain, const ty_plan_operand *operand) {
  ty_use use = {.array = ty_array_at(operand->data), .begin = ty_offset_at(operand->data)};
  use.end = use.begin + ty_size_of(operand->dtype);
  for (int axis = 0; axis < chain->ndim; axis++) use.end += (chain->sizes[axis] - 1) * operand->strides[axis];
  return use;
}

static bool is_in_memory(const ty_plan_operand *operand) { return operand->data && operand->data != NOWHERE; }

/* ---- One walk for two ---- */

static bool find_common_walk(const ty_chain *first, const ty_chain *second, ty_chain alike[2]) {
  if (first->numel != second->numel) return false;
  for (int output = 0; output < first->output_count; output++)
    for (int input = second->output_count; input < second->operand_count; input++)
      if (ty_start_alike(&first->operands[output], &second->operands[input]))
        return ty_walk_alike((const ty_chain *[]){first, second}, (int[]){output, input}, alike);
  return false;
}

static bool share_only_element_for_element(const ty_program *program, const ty_chain alike[2]) {
  for (int i = 0; i < alike[FIRST].operand_count; i++) {
    int others = i < alike[FIRST].output_count ? alike[SECOND].operand_count : alike[SECOND].output_count;
    for (int j = 0; j < others; j++) {
      const ty_plan_operand *a = &alike[FIRST].operands[i], *b = &alike[SECOND].operands[j];
      if (!is_in_memory(a) || !is_in_memory(b) || ty_are_the_same(a, b, alike->ndim)) continue;
      ty_use one = use_of(alike, a), other = use_of(alike, b);
      if (ty_uses_overlap(program, &one, &other)) return false;
    }
  }
  return true;
}

/* ---- Building ---- */

typedef struct {
  const ty_chain *sides[2]; /* on one walk; there may be no first */
  uint8_t known[2][VALUES]; /* each value's number in the new chain, where no input has 0 */
  ty_chain made;
  bool fits;
} builder;

static int add_input(builder *b, const ty_plan_operand *input) {
  ty_chain *made = &b->made;
  for (int i = made->output_count; i < made->operand_count; i++)
    if (ty_are_the_same(&made->operands[i], input, made->ndim)) return i;
  if (made->operand_count == TY_CHAIN_OPERANDS) return b->fits = false, FIRST_LINK;
  set_operand(made, made->operand_count, input);
  return made->operand_count++;
}

static int add_link(builder *b, ty_link link) {
  ty_chain *made = &b->made;
  for (int i = 0; i < made->link_count; i++)
    if (memcmp(&made->links[i], &link, sizeof link) == 0) return FIRST_LINK + i;
  if (made->link_count == TY_CHAIN_LINKS) return b->fits = false, FIRST_LINK;
  made->links[made->link_count] = link;
  return FIRST_LINK + made->link_count++;
}

static ty_link link_that_copies(int value, ty_dtype dtype) {
  ty_dtype bits = ty_integer_dtype(ty_size_of(dtype), true);
  return (ty_link){TY_OP_copy, bits, bits, {(uint8_t)value}, {bits}};
}

static int find_output(const ty_chain *chain, const ty_plan_operand *operand) {
  for (int output = 0; chain && output < chain->output_count; output++)
    if (ty_are_the_same(&chain->operands[output], operand, chain->ndim)) return output;
  return -1;
}

static int take_value(builder *b, int side, int value);

static int take_input(builder *b, int side, const ty_plan_operand *input) {
  int output = side == SECOND ? find_output(b->sides[FIRST], input) : -1;
  return output < 0 ? add_input(b, input) : take_value(b, FIRST, FIRST_LINK + b->sides[FIRST]->stored[output]);
}

static int take_link(builder *b, int side, ty_link link) {
  for (int i = 0; i < arity_of(&link); i++) link.inputs[i] = (uint8_t)take_value(b, side, link.inputs[i]);
  ty_link plain_copy = link_that_copies(link.inputs[0], link.dtype);
  return memcmp(&link, &plain_copy, sizeof link) == 0 ? link.inputs[0] : add_link(b, link);
}

static int take_value(builder *b, int side, int value) {
  const ty_chain *chain = b->sides[side];
  if (!b->known[side][value])
    b->known[side][value] = (uint8_t)(value < FIRST_LINK ? take_input(b, side, &chain->operands[value])
                                                         : take_link(b, side, chain->links[value - FIRST_LINK]));
  return b->known[side][value];
}

static void store(builder *b, int index, int side, int output) {
  ty_plan_operand *operand = &b->made.operands[index];
  int value = take_value(b, side, FIRST_LINK + b->sides[side]->stored[output]);
  set_operand(&b->made, index, &b->sides[side]->operands[output]);
  if (value < FIRST_LINK) value = add_link(b, link_that_copies(value, operand->dtype));
  b->made.stored[index] = (uint8_t)(value - FIRST_LINK);
  if (b->fits && operand->data != NOWHERE) operand->dtype = b->made.links[value - FIRST_LINK].dtype;
}

static uint32_t all_outputs(const ty_chain *chain) { return (uint32_t)(((uint64_t)1 << chain->output_count) - 1); }

/* The second's outputs come first, and an input that is NOWHERE comes before the others. */
static bool build(const ty_chain *first, const ty_chain *second, const uint32_t wanted[2], ty_chain *chain) {
  builder b = {{first, second}, .fits = true};
  int outputs = __builtin_popcount(wanted[FIRST]) + __builtin_popcount(wanted[SECOND]), stored = 0;
  if (outputs >= TY_CHAIN_OPERANDS) return false;
  start_chain(&b.made, first && first->blame ? first->blame : second->blame, second->numel, second->ndim,
              second->sizes);
  b.made.output_count = b.made.operand_count = outputs;
  if (first && first->operands[first->output_count].data == NOWHERE) take_value(&b, FIRST, first->output_count);
  for (int side = SECOND; side >= FIRST; side--)
    for (int output = 0; output < TY_CHAIN_OPERANDS; output++)
      if (wanted[side] >> output & 1) store(&b, stored++, side, output);
  if (b.fits) ty_simplify_walk(&b.made, chain);
  return b.fits;
}

void ty_prune_chain(const ty_chain *chain, uint32_t unwanted, ty_chain *pruned) {
  build(NULL, chain, (uint32_t[]){0, all_outputs(chain) & ~unwanted}, pruned);
}

bool ty_join_chains(const ty_program *program, const ty_chain *first, uint32_t unwanted, const ty_chain *second,
                    ty_chain *joined) {
  ty_chain alike[2];
  if (!find_common_walk(first, second, alike) || !share_only_element_for_element(program, alike)) return false;
  for (int output = 0; output < first->output_count; output++)
    if (find_output(&alike[SECOND], &alike[FIRST].operands[output]) >= 0) unwanted |= 1U << output;
  if (!build(&alike[FIRST], &alike[SECOND], (uint32_t[]){all_outputs(first) & ~unwanted, all_outputs(second)}, joined))
    return false;
  /* A link that can fault must stay, even if nothing needs its output. */
  if (ty_count_faulting_links(joined) < ty_count_faulting_links(first) + ty_count_faulting_links(second)) return false;
  /* A kernel can transpose its inputs in a tile, but not its outputs. */
  for (int output = 1; output < joined->output_count; output++)
    if (ty_is_transposed(joined, &joined->operands[output])) return false;
  return true;
}

bool ty_inline_chain(const ty_chain *producer, const ty_chain *consumer, int input, ty_chain *joined) {
  ty_chain alike[2];
  return ty_walk_as_read(producer, consumer, input, alike) &&
         build(&alike[FIRST], &alike[SECOND], (uint32_t[]){0, all_outputs(consumer)}, joined);
}

/* ---- Beside another step, which is joined as a chain that copies to or from NOWHERE ---- */

static void make_copy(char *to, char *from, ty_dtype dtype, int64_t count, ty_chain *copy) {
  start_chain(copy, NULL, count, 1, &count);
  set_operand(copy, 0, &(ty_plan_operand){to, 0, dtype, {ty_size_of(dtype)}});
  set_operand(copy, 1, &(ty_plan_operand){from, 0, dtype, {ty_size_of(dtype)}});
  copy->links[0] = link_that_copies(1, dtype);
  copy->link_count = copy->output_count = 1;
  copy->operand_count = 2;
}

static bool leave_out_of_memory(ty_chain *chain, int operand) {
  chain->operands[operand].data = NULL;
  return ty_is_dense(chain, &chain->operands[operand]) && ty_count_faulting_links(chain) == 0;
}

bool ty_chain_after(const ty_program *program, ty_plan_operand array, int64_t count, bool is_kept,
                    const ty_chain *chain, ty_chain *after) {
  ty_chain copy;
  make_copy(array.data, NOWHERE, array.dtype, count, &copy);
  return ty_join_chains(program, &copy, !is_kept, chain, after) && leave_out_of_memory(after, after->output_count);
}

bool ty_chain_before(const ty_program *program, ty_plan_operand array, int64_t count, uint32_t unwanted,
                     const ty_chain *chain, ty_chain *before) {
  ty_chain copy;
  make_copy(NOWHERE, array.data, array.dtype, count, &copy);
  if (!ty_join_chains(program, chain, unwanted, &copy, before)) return false;
  for (int i = 1; i < before->operand_count; i++)
    if (ty_is_transposed(before, &before->operands[i])) return false;
  return leave_out_of_memory(before, 0);
}
