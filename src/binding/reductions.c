/* Reductions over dimensions, and their running forms. */
#include "binding/binding.h"

#include <math.h>

static ty_status reduce(call *c) {
  ty_shape dims = dims_at(c, 2);
  return ty_reduce((ty_reduction)c->function->row.variant, self_of(c), dims.sizes, dims.ndim, flag_option(c, "keepdim"),
                   dtype_option(c, TY_DEFAULT_DTYPE), out_of(c), result_of(c));
}

/* Every tensor is true to Lua, so a question about all elements gets a boolean. */
static ty_status test(call *c) {
  if (out_of(c)) return reduce(c);
  c->made = push_object(c, &tensor_kind);
  TRY(reduce(c));
  if (dims_at(c, 2).ndim > 0 || flag_option(c, "keepdim")) return TY_OK;
  ty_scalar answer;
  TRY(ty_item(c->made->tensor, &answer));
  release_object(c->made);
  push_scalar(c->L, answer);
  lua_replace(c->L, c->top + 1);
  return TY_OK;
}

enum { VARIANCE, DEVIATION };

static ty_status spread(call *c) {
  ty_shape dims = dims_at(c, 2);
  return (c->function->row.variant == VARIANCE ? ty_var : ty_std)(
      self_of(c), dims.sizes, dims.ndim, flag_option(c, "keepdim"), real_or(c, option(c, "correction"), 1), out_of(c),
      result_of(c));
}

/* Other libraries read a lone number as the order. That is what is meant where it would be a vector's only dimension,
 * or none at all. */
static void refuse_order_for_dim(call *c) {
  if (lua_type(c->L, 2) != LUA_TNUMBER || option(c, "p") != ABSENT) return;
  double given = lua_tonumber(c->L, 2);
  int ndim = ty_tensor_shape(self_of(c))->ndim;
  if (given == floor(given) && given != 0 && (given < 0 || (ndim > 1 && given <= ndim)) && isfinite(given)) return;
  refuse(c, "a lone number would be dimension %g, not the order: write norm{p = %s} for that%s", given,
         isinf(given) ? (given > 0 ? "math.huge" : "-math.huge") : describe_value(c->L, 2).text,
         ndim == 1 ? ", or norm() for the length" : "");
}

static ty_status norm(call *c) {
  refuse_order_for_dim(c);
  ty_shape dims = dims_at(c, 2);
  return ty_norm(self_of(c), dims.sizes, dims.ndim, flag_option(c, "keepdim"), real_or(c, option(c, "p"), 2), out_of(c),
                 result_of(c));
}

static ty_status logsumexp(call *c) {
  ty_shape dims = dims_at(c, 2);
  return ty_logsumexp(self_of(c), dims.sizes, dims.ndim, flag_option(c, "keepdim"), out_of(c), result_of(c));
}

/* Libraries disagree on what no dimension means here, so only a vector may leave it out. */
static int64_t dim_to_run_along(call *c) {
  return ty_tensor_shape(self_of(c))->ndim > 1 ? integer_at(c, 2) : integer_or(c, 2, 1);
}

enum { CUMSUM, CUMPROD, SOFTMAX, LOG_SOFTMAX };

static ty_status along_one(call *c) {
  static ty_status (*const operations[])(const ty_tensor *, int64_t, ty_dtype, ty_tensor *,
                                         ty_tensor **) = {ty_cumsum, ty_cumprod, ty_softmax, ty_log_softmax};
  int64_t dim = dim_to_run_along(c);
  return operations[c->function->row.variant](self_of(c), dim, dtype_option(c, TY_DEFAULT_DTYPE), out_of(c),
                                              result_of(c));
}

static ty_status running_extremes(call *c) {
  ty_tensor **values = push_result(c), **positions = push_result(c);
  return (c->function->row.variant == TY_MAX ? ty_cummax : ty_cummin)(self_of(c), dim_to_run_along(c), values,
                                                                      positions);
}

const function_row reduction_methods[] = {
    {"sum", reduce, "tensor dims?", "keepdim dtype out", &tensor_kind, TY_SUM},
    {"mean", reduce, "tensor dims?", "keepdim dtype out", &tensor_kind, TY_MEAN},
    {"min", reduce, "tensor dims?", "keepdim out", &tensor_kind, TY_MIN},
    {"max", reduce, "tensor dims?", "keepdim out", &tensor_kind, TY_MAX},
    {"argmin", reduce, "tensor dim?", "keepdim out", &tensor_kind, TY_ARGMIN},
    {"argmax", reduce, "tensor dim?", "keepdim out", &tensor_kind, TY_ARGMAX},
    {"prod", reduce, "tensor dims?", "keepdim dtype out", &tensor_kind, TY_PROD},
    {"any", test, "tensor dims?", "keepdim out", .variant = TY_ANY},
    {"all", test, "tensor dims?", "keepdim out", .variant = TY_ALL},
    {"var", spread, "tensor dims?", "keepdim correction out", &tensor_kind, VARIANCE},
    {"std", spread, "tensor dims?", "keepdim correction out", &tensor_kind, DEVIATION},
    {"norm", norm, "tensor dims?", "keepdim p out", &tensor_kind},
    {"logsumexp", logsumexp, "tensor dims?", "keepdim out", &tensor_kind},
    {"cumsum", along_one, "tensor dim?", "dtype out", &tensor_kind, CUMSUM},
    {"cumprod", along_one, "tensor dim?", "dtype out", &tensor_kind, CUMPROD},
    {"cummax", running_extremes, "tensor dim?", .variant = TY_MAX},
    {"cummin", running_extremes, "tensor dim?", .variant = TY_MIN},
    {"softmax", along_one, "tensor dim?", "dtype out", &tensor_kind, SOFTMAX},
    {"log_softmax", along_one, "tensor dim?", "dtype out", &tensor_kind, LOG_SOFTMAX},
    {NULL},
};
