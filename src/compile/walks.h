/* Giving a chain other axes, over the same elements. */
#pragma once

#include "compile/program.h"

#include <string.h>

static inline bool ty_start_alike(const ty_plan_operand *a, const ty_plan_operand *b) {
  return a->data == b->data && a->value == b->value && ty_size_of(a->dtype) == ty_size_of(b->dtype);
}

static inline bool ty_are_the_same(const ty_plan_operand *a, const ty_plan_operand *b, int ndim) {
  return ty_start_alike(a, b) && memcmp(a->strides, b->strides, (size_t)ndim * sizeof *a->strides) == 0;
}

/* As for a map: in the order of the first output, with as few axes as can be. */
void ty_simplify_walk(const ty_chain *from, ty_chain *chain);
/* Splits and orders the axes of both, so that they walk alike through one operand of each. */
bool ty_walk_alike(const ty_chain *const chains[2], const int anchors[2], ty_chain alike[2]);
/* Gives both one walk, on which the producer's first output is the reader's `input`. That may be a part of the output,
 * in any order, and broadcast. */
bool ty_walk_as_read(const ty_chain *producer, const ty_chain *reader, int input, ty_chain alike[2]);
/* If the reader's `input` starts within that output but leaves it, cuts the reader in two along one axis. The first
 * part stays within the output along that axis. */
bool ty_cut_at_edge(const ty_chain *producer, const ty_chain *reader, int input, ty_chain parts[2]);
/* Whether the first outputs, which are in one array, surely have no byte in common. */
bool ty_outputs_lie_apart(const ty_chain *a, const ty_chain *b);
