/* Sorting, whose functions give several tensors. */
#include "binding/binding.h"

/* `stable` and `sorted` are PyTorch's options, and what they ask for always holds. */
static bool is_descending(call *c) {
  flag_option(c, "stable");
  return flag_option(c, "descending");
}

static ty_status sort(call *c) {
  ty_tensor **values = push_result(c), **positions = push_result(c);
  return ty_sort(self_of(c), integer_or(c, 2, -1), is_descending(c), values, positions);
}

static ty_status argsort(call *c) {
  return ty_argsort(self_of(c), integer_or(c, 2, -1), is_descending(c), result_of(c));
}

static ty_status topk(call *c) {
  ty_tensor **values = push_result(c), **positions = push_result(c);
  flag_option(c, "sorted");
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
    {"sort", sort, "tensor dim?", "descending stable"},
    {"argsort", argsort, "tensor dim?", "descending stable", &tensor_kind},
    {"topk", topk, "tensor k dim?", "largest sorted"},
    {"unique", unique, "tensor", "return_inverse return_counts"},
    {NULL},
};
