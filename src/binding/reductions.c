/* Reductions over dimensions. */
#include "binding/binding.h"

static ty_status reduce(call *c) {
  ty_shape dims = dims_at(c, 2);
  return ty_reduce((ty_reduction)c->function->row.variant, self_of(c), dims.sizes, dims.ndim, flag_option(c, "keepdim"),
                   dtype_option(c, TY_DEFAULT_DTYPE), out_of(c), result_of(c));
}

const function_row reduction_methods[] = {
    {"sum", reduce, "tensor dims?", "keepdim dtype out", &tensor_kind, TY_SUM},
    {"mean", reduce, "tensor dims?", "keepdim dtype out", &tensor_kind, TY_MEAN},
    {"min", reduce, "tensor dims?", "keepdim out", &tensor_kind, TY_MIN},
    {"max", reduce, "tensor dims?", "keepdim out", &tensor_kind, TY_MAX},
    {"argmin", reduce, "tensor dim?", "keepdim out", &tensor_kind, TY_ARGMIN},
    {"argmax", reduce, "tensor dim?", "keepdim out", &tensor_kind, TY_ARGMAX},
    {NULL},
};
