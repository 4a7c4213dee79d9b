/* Making and joining chains, whose addresses are virtual. A set of outputs has a bit for each. */
#pragma once

#include "compile/program.h"

_Static_assert(TY_CHAIN_OPERANDS <= 32, "a bit for each output");

/* What is unused in a chain is zero, so that chains can be compared as bytes. */
void ty_chain_from_map(const ty_map_plan *map, ty_chain *chain);
/* Fails unless it has one link and one output. */
bool ty_chain_as_map(const ty_chain *chain, ty_map_plan *map);

bool ty_link_can_fault(const ty_link *link);
int ty_count_faulting_links(const ty_chain *chain);
/* Whether the walk takes the operand's elements in the order of its memory, with no gaps. */
bool ty_is_dense(const ty_chain *chain, const ty_plan_operand *operand);
/* Whether neighbours along the walk lie further apart in the operand than along another axis. */
bool ty_is_turned(const ty_chain *chain, const ty_plan_operand *operand);

/* The chain without the `unwanted` outputs, which must not be all, and without what no output needs. */
void ty_prune_chain(const ty_chain *chain, uint32_t unwanted, ty_chain *pruned);
/* One chain that does as the two do in turn, but for the `unwanted` outputs of the first. There is none unless the
 * second reads an output of the first once for each element, and all else that they share is element for element. */
bool ty_join_chains(const ty_program *program, const ty_chain *first, uint32_t unwanted, const ty_chain *second,
                    ty_chain *joined);

/* The chain beside a step that writes, or reads, a dense `array` of `count` elements. The result of that step is still
 * stored if it `is_kept`. */
bool ty_chain_after(const ty_program *program, ty_plan_operand array, int64_t count, bool is_kept,
                    const ty_chain *chain, ty_chain *after);
bool ty_chain_before(const ty_program *program, ty_plan_operand array, int64_t count, uint32_t unwanted,
                     const ty_chain *chain, ty_chain *before);
