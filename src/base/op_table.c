#include "base/op_table.h"

const ty_op_row ty_op_rows[TY_OP_COUNT] = {
#define X(name, arity, rule, fault, steps, for_floats, for_integers)                                                   \
  {#name, arity, TY_RULE_##rule, TY_FAULT_##fault, #steps, #for_floats, #for_integers},
    TY_ELEMENTWISE_OPS(X)
#undef X
};
