/* Making and joining chains, whose addresses are virtual. A set of outputs is a mask, with one bit for each. */
#pragma once

#include "compile/program.h"

_Static_assert(TY_CHAIN_OPERANDS <= 32, "a bit for each output");

/* What is unused in a chain is zero, so that chains can be compared as bytes. */
void ty_chain_from_map(const ty_map_plan *map, ty_chain *chain);
/* Fails unless it has one link and one output. */
bool ty_chain_as_map(const ty_chain *chain, ty_map_plan *map);

/* These two give the new value, for which the chain must have room. The link gives `math`, and output 0 takes it. */
int ty_add_operand(ty_chain *chain, ty_plan_operand operand);
int ty_add_link(ty_chain *chain, ty_op_id op, ty_dtype math, const int *inputs);

bool ty_link_can_fault(const ty_link *link);
int ty_count_faulting_links(const ty_chain *chain);
/* Whether the walk takes the operand's elements in the order of its memory, with no gaps. */
bool ty_is_dense(const ty_chain *chain, const ty_plan_operand *operand);
/* Whether the operand is transposed: its elements lie further apart along the walk's first axis than along another. */
bool ty_is_transposed(const ty_chain *chain, const ty_plan_operand *operand);

/* Removes the `unwanted` outputs, and the links and inputs that only they needed. At least one output must stay. */
void ty_prune_chain(const ty_chain *chain, uint32_t unwanted, ty_chain *pruned);
/* Makes one chain that does the work of both, without the `unwanted` outputs of the first. That fails unless the second
 * reads each element of an output of the first exactly once, and they share any other memory only element for
 * element. */
bool ty_join_chains(const ty_program *program, const ty_chain *first, uint32_t unwanted, const ty_chain *second,
                    ty_chain *joined);
/* Makes the consumer compute an `input` itself, which must lie within the producer's only output. The producer's inputs
 * are then read later and in another order, so the caller checks that nothing writes them. */
bool ty_inline_chain(const ty_chain *producer, const ty_chain *consumer, int input, ty_chain *joined);

/* The chain beside a step that writes, or reads, a dense `array` of `count` elements. The result of that step is still
 * stored if it `is_kept`. */
bool ty_chain_after(const ty_program *program, ty_plan_operand array, int64_t count, bool is_kept,
                    const ty_chain *chain, ty_chain *after);
bool ty_chain_before(const ty_program *program, ty_plan_operand array, int64_t count, uint32_t unwanted,
                     const ty_chain *chain, ty_chain *before);

/* ---- powers.c ---- */

/* For a chain of one link. It is left with an input that it no longer needs. */
bool ty_multiply_out_power(ty_chain *chain);
