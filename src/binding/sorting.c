/* Sorting, whose functions give several tensors. */
#include "binding/binding.h"

static ty_status sort(call *c) {
  ty_tensor **values = push_result(c), **positions = push_result(c);
  return ty_sort(self_of(c), integer_or(c, 2, -1), flag_option(c, "descending"), values, positions);
}

static ty_status argsort(call *c) {
  return ty_argsort(self_of(c), integer_or(c, 2, -1), flag_option(c, "descending"), result_of(c));
}

static ty_status topk(call *c) {
  ty_tensor **values = push_result(c), **positions = push_result(c);
  bool largest = true_unless_denied(c, "largest");
  return ty_topk(self_of(c), integer_at(c, 2), integer_or(c, 3, -1), largest, values, positions);
}

static ty_status unique(call *c) {
  ty_tensor **values = push_result(c);
  ty_tensor **inverse = flag_option(c, "return_inverse") ? push_result(c) : NULL;
  ty_tensor **counts = flag_option(c, "return_counts") ? push_result(c) : NULL;
  return ty_unique(self_of(c), values, inverse, counts);
}

const function_row sorting_methods[] = {
    {"sort", sort, "tensor dim?", "descending"},
    {"argsort", argsort, "tensor dim?", "descending", &tensor_kind},
    {"topk", topk, "tensor k dim?", "largest"},
    {"unique", unique, "tensor", "return_inverse return_counts"},
    {NULL},
};
