/* Products of vectors and matrices. */
#include "binding/binding.h"

static ty_status matmul(call *c) { return ty_matmul(self_of(c), tensor_at(c, 2), out_of(c), result_of(c)); }

static ty_status dot(call *c) { return ty_dot(self_of(c), tensor_at(c, 2), out_of(c), result_of(c)); }

static ty_status outer(call *c) { return ty_outer(self_of(c), tensor_at(c, 2), out_of(c), result_of(c)); }

static ty_status addmm(call *c) {
  ty_scalar alpha = number_or(c, option(c, "alpha"), 1), beta = number_or(c, option(c, "beta"), 1);
  return ty_addmm(self_of(c), tensor_at(c, 2), tensor_at(c, 3), alpha, beta, out_of(c), result_of(c));
}

const function_row product_methods[] = {
    {"matmul", matmul, "tensor other", "out", &tensor_kind},
    {"dot", dot, "tensor other", "out", &tensor_kind},
    {"outer", outer, "tensor other", "out", &tensor_kind},
    {"addmm", addmm, "tensor a b", "alpha beta out", &tensor_kind},
    {"addmm_", addmm, "tensor a b", "alpha beta"},
    {NULL},
};
