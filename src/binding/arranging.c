/* Tensors put together from the elements of others. */
#include "binding/binding.h"

static ty_status cat(call *c) {
  int count;
  const ty_tensor **tensors = tensors_at(c, 1, &count);
  return ty_cat(tensors, count, integer_or(c, 2, 1), out_of(c), result_of(c));
}

static ty_status index_select(call *c) {
  return ty_index_select(self_of(c), integer_at(c, 2), tensor_at(c, 3), out_of(c), result_of(c));
}

const function_row arranging_functions[] = {
    {"cat", cat, "tensors dim?", "out", &tensor_kind},
    {NULL},
};

const function_row arranging_methods[] = {
    {"index_select", index_select, "tensor dim index", "out", &tensor_kind},
    {NULL},
};
