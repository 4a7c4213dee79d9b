/* The body that most elementwise operations share, and the comparisons that Lua turns into booleans. */
#include "binding/declared.h"

ty_status map_operands(call *c) {
  ty_operand operands[TY_MOST_OP_OPERANDS];
  for (int i = 0; i < c->function->listed; i++) read_operand(c, i + 1, &operands[i]);
  return ty_elementwise(c->function->op, operands, out_of(c), result_of(c));
}

static ty_status order(call *c) {
  const char *name = c->function->title;
  ty_operand operands[] = {operand_at(c, 1), operand_at(c, 2)};
  for (int i = 0; i < 2; i++)
    if (operands[i].tensor && ty_tensor_numel(operands[i].tensor) != 1)
      refuse(c, "<, <=, > and >= need tensors of one element, got %lld: for a mask, use :lt, :le, :gt or :ge",
             (long long)ty_tensor_numel(operands[i].tensor));
  ty_tensor *mask;
  ty_scalar verdict;
  TRY(ty_elementwise(ty_elementwise_named(name), operands, NULL, &mask));
  ty_status status = ty_item(mask, &verdict);
  ty_free(&mask);
  if (status == TY_OK) push_scalar(c->L, verdict);
  return status;
}

const function_row ordering_methods[] = {
    {"__lt", order, "a b", .flags = ANY_TABLES | UNTAPED},
    {"__le", order, "a b", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
