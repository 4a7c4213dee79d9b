/* The elementwise operations. They are declared in lua/tycho/ops, from which the build writes a row for each, and for
 * each derivative. A row gives an operation its enum, its CPU loops and its GPU kernels. */
#pragma once

#include "base/base.h"
#include "base/formulas/types.h"

/* Which dtypes an operation takes, and which it gives. */
typedef enum {
  TY_RULE_ANY,     /* the promoted dtype, bool too */
  TY_RULE_NUMERIC, /* the promoted dtype, but not bool */
  TY_RULE_REAL,    /* floats: the rest become float32 */
  TY_RULE_BITS,    /* bool and integers */
  TY_RULE_SHIFT,   /* integers */
  TY_RULE_TEST,    /* gives bool */
  TY_RULE_LOGIC,   /* takes each operand as a bool */
  TY_RULE_SELECT,  /* a bool mask, then as ANY */
  TY_RULE_HIDDEN   /* for the engine's own use, which chooses the dtypes */
} ty_rule;

enum { TY_MOST_OP_OPERANDS = 4 };

/* TY_ELEMENTWISE_OPS has X(name, operands, rule, fault it can meet, steps, expression for floats, that for the rest).
 * The expressions are in a, b, c and d of type T, and are both C and CUDA C: see base/formulas. The steps are
 * statements that come before the one for floats. The first TY_PUBLIC_OP_COUNT rows are those that C hosts can find. */
#include "generated/op_rows.h"

typedef enum {
#define X(name, ...) TY_OP_##name,
  TY_ELEMENTWISE_OPS(X)
#undef X
      TY_OP_COUNT
} ty_op_id;

typedef struct {
  const char *name;
  int arity;
  ty_rule rule;
  int fault;
  const char *float_steps, *float_expression, *integer_expression;
} ty_op_row;

TY_FOR_BACKENDS extern const ty_op_row ty_op_rows[TY_OP_COUNT];
