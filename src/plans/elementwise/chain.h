/* Maps that a compiled program has joined. */
#pragma once

#include "base/op_table.h"
#include "plans/plan.h"
#include "plans/walk.h"

enum { TY_CHAIN_OPERANDS = 32, TY_CHAIN_LINKS = 64 };

/* A map, whose inputs are values of the chain: operand i is value i, and link j gives value TY_CHAIN_OPERANDS + j. A
 * value is the bytes that memory would have held, so it is rounded to `dtype`, and may be read as any dtype of that
 * size. */
typedef struct {
  uint16_t op;
  uint8_t math, dtype;
  uint8_t inputs[TY_PLAN_OPERANDS - 1], input_dtypes[TY_PLAN_OPERANDS - 1]; /* 0 past the op's arity */
} ty_link;

/* Maps over one walk, run as one. The first `output_count` operands are written, and the rest read. An output shares
 * memory with an input only element for element, and gets its value after all inputs have been read. At most one
 * link can meet a fault, and none on the CPU. */
typedef struct {
  int link_count, output_count, operand_count, ndim;
  ty_link links[TY_CHAIN_LINKS];
  uint8_t stored[TY_CHAIN_OPERANDS]; /* the link that each output takes */
  const char *blame;                 /* NULL if no link can meet a fault */
  int64_t numel, sizes[TY_PLAN_AXES];
  ty_plan_operand operands[TY_CHAIN_OPERANDS];
} ty_chain;

typedef ty_chain ty_chain_plan;

/* A chain beside a reduction or a product is unused if it has no links, and never meets a fault. One of its operands
 * stands for an array that is never in memory. That has no `data`, and is dense over the walk. It is operand 0 of a
 * chain that comes before, and the first input of one that comes after. */

static inline void ty_list_chain(ty_operand_list *list, ty_chain_plan *plan) {
  for (int i = 0; i < plan->operand_count; i++)
    ty_list_walked(list, i < plan->output_count ? TY_WRITES : TY_READS, &plan->operands[i], plan->ndim, plan->sizes);
  list->can_fault |= plan->blame != NULL;
}
