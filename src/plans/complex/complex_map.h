/* One elementwise operation on complex numbers. No other elementwise plan has them. */
#pragma once

#include "plans/walk.h"

/* TY_COMPLEX_OPS has X(name, operands, what it gives, expression) for each row of the op table that has a complex
 * formula. The expressions are in a, b and c of type Z: see complex_formulas.h. */
enum { TY_GIVES_COMPLEX, TY_GIVES_REAL, TY_GIVES_BOOL };

enum { TY_COMPLEX_INPUTS = 3 };

/* Operand 0 becomes op(the others). Each is of `dtype`, of its real dtype, or bool. The result shares memory with an
 * input only element for element. */
typedef struct {
  ty_op_id op;
  ty_dtype dtype;
  double values[TY_COMPLEX_INPUTS][2]; /* of the inputs that have no data */
  ty_walk walk;
} ty_complex_map_plan;

static inline void ty_list_complex_map(ty_operand_list *list, ty_complex_map_plan *plan) {
  ty_walk *walk = &plan->walk;
  for (int i = 0; i < walk->operand_count; i++)
    ty_list_walked(list, i == 0 ? TY_WRITES : TY_READS, &walk->operands[i], walk->ndim, walk->sizes);
}
