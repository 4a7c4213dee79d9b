/* Reductions over dimensions, and their running forms. */
#include "binding/declared.h"

/* Every tensor is true to Lua, so a question about all elements gets a boolean. */
ty_status push_verdict(call *c, ty_reduction reduction, const ty_shape *dims, bool keepdim) {
  if (!out_of(c)) c->made = push_object(c, &tensor_kind);
  TRY(ty_reduce(reduction, self_of(c), dims->sizes, dims->ndim, keepdim, TY_DEFAULT_DTYPE, out_of(c), result_of(c)));
  if (!c->made || dims->ndim > 0 || keepdim) return TY_OK;
  ty_scalar answer;
  TRY(ty_item(c->made->tensor, &answer));
  release_object(c->made);
  push_scalar(c->L, answer);
  lua_replace(c->L, c->top + 1);
  return TY_OK;
}

/* In other libraries the 2 of norm(2) is the order, and here it is a dimension. It was probably meant as the order if
 * it names a vector's only dimension, or none at all. */
static void refuse_order_for_dim(call *c, int index) {
  if (lua_type(c->L, index) != LUA_TNUMBER) return;
  double given = lua_tonumber(c->L, index);
  int ndim = ty_tensor_shape(self_of(c))->ndim;
  if (given == floor(given) && given != 0 && (given < 0 || (ndim > 1 && given <= ndim)) && isfinite(given)) return;
  refuse(c, "a lone number would be dimension %g, not the order: write norm{p = %s} for that%s", given,
         isinf(given) ? (given > 0 ? "math.huge" : "-math.huge") : describe_value(c->L, index).text,
         ndim == 1 ? ", or norm() for the length" : "");
}

ty_status norm_over(call *c, const ty_tensor *tensor, int dims, bool keepdim, bool has_p, double p, bool is_wide,
                    ty_tensor *out, ty_tensor **result) {
  if (!has_p) refuse_order_for_dim(c, dims);
  ty_shape listed = is_given(c, dims) ? shape_at(c, dims) : (ty_shape){0};
  return ty_statistic(TY_NORM, tensor, &(ty_statistic_options){listed.sizes, listed.ndim, keepdim, p, is_wide}, out,
                      result);
}

/* Libraries disagree on what no dimension means here. */
int64_t dim_to_run_along(call *c, int64_t dim) {
  return ty_tensor_shape(self_of(c))->ndim > 1 ? integer_at(c, 2) : dim;
}
