/* Reading and writing by index tensors, masks and labels. */
#include "binding/binding.h"

static ty_status index_select(call *c) {
  return ty_index_select(self_of(c), integer_at(c, 2), tensor_at(c, 3), out_of(c), result_of(c));
}

static ty_status gather(call *c) {
  return ty_gather(self_of(c), integer_at(c, 2), tensor_at(c, 3), out_of(c), result_of(c));
}

static ty_status scatter(call *c) {
  return ty_scatter(self_of(c), integer_at(c, 2), tensor_at(c, 3), operand_at(c, 4), out_of(c), result_of(c));
}

static ty_status scatter_add(call *c) {
  return ty_scatter_add(self_of(c), integer_at(c, 2), tensor_at(c, 3), tensor_at(c, 4), out_of(c), result_of(c));
}

static ty_status index_copy(call *c) {
  return ty_index_copy(self_of(c), integer_at(c, 2), tensor_at(c, 3), tensor_at(c, 4), out_of(c), result_of(c));
}

static ty_status index_add(call *c) {
  return ty_index_add(self_of(c), integer_at(c, 2), tensor_at(c, 3), tensor_at(c, 4),
                      number_or(c, option(c, "alpha"), 1), out_of(c), result_of(c));
}

static ty_status masked_fill(call *c) {
  return ty_masked_fill(self_of(c), tensor_at(c, 2), operand_at(c, 3), out_of(c), result_of(c));
}

static ty_status masked_select(call *c) { return ty_masked_select(self_of(c), tensor_at(c, 2), result_of(c)); }

static ty_status nonzero(call *c) { return ty_nonzero(self_of(c), result_of(c)); }

static ty_status one_hot(call *c) { return ty_one_hot(self_of(c), is_given(c, 2) ? count_at(c, 2) : -1, result_of(c)); }

static ty_status bincount(call *c) {
  int weights = is_given(c, 2) ? 2 : option(c, "weights");
  return ty_bincount(self_of(c), optional_object_at(c, weights, &tensor_kind), integer_or(c, option(c, "minlength"), 0),
                     result_of(c));
}

const function_row picking_methods[] = {
    {"index_select", index_select, "tensor dim index", "out", &tensor_kind},
    {"gather", gather, "tensor dim index", "out", &tensor_kind},
    {"scatter", scatter, "tensor dim index source", "out", &tensor_kind},
    {"scatter_", scatter, "tensor dim index source"},
    {"scatter_add", scatter_add, "tensor dim index source", "out", &tensor_kind},
    {"scatter_add_", scatter_add, "tensor dim index source"},
    {"index_copy", index_copy, "tensor dim index source", "out", &tensor_kind},
    {"index_copy_", index_copy, "tensor dim index source"},
    {"index_add", index_add, "tensor dim index source", "alpha out", &tensor_kind},
    {"index_add_", index_add, "tensor dim index source", "alpha"},
    {"masked_fill", masked_fill, "tensor mask value", "out", &tensor_kind},
    {"masked_fill_", masked_fill, "tensor mask value"},
    {"masked_select", masked_select, "tensor mask", NULL, &tensor_kind},
    {"nonzero", nonzero, "tensor", NULL, &tensor_kind},
    {"one_hot", one_hot, "tensor classes?", NULL, &tensor_kind},
    {"bincount", bincount, "tensor weights?", "weights minlength", &tensor_kind},
    {NULL},
};
