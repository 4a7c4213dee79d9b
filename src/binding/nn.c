/* The functions of ty.nn that the engine has. */
#include "binding/binding.h"

#include <float.h>

static const ty_tensor *optional_tensor_at(call *c, int index) { return optional_object_at(c, index, &tensor_kind); }

static ty_status linear(call *c) {
  return ty_linear(tensor_at(c, 1), tensor_at(c, 2), optional_tensor_at(c, 3), result_of(c));
}

static ty_status embedding(call *c) { return ty_embedding(tensor_at(c, 1), tensor_at(c, 2), result_of(c)); }

static ty_status layer_norm(call *c) {
  double epsilon = real_or(c, option(c, "eps"), 1e-5);
  return ty_layer_norm(tensor_at(c, 1), optional_tensor_at(c, 2), optional_tensor_at(c, 3), epsilon, result_of(c));
}

static ty_status rms_norm(call *c) {
  const ty_tensor *x = tensor_at(c, 1);
  double epsilon = real_or(c, option(c, "eps"), ty_tensor_dtype(x) == TY_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
  return ty_rms_norm(x, optional_tensor_at(c, 2), epsilon, result_of(c));
}

const function_row nn_functions[] = {
    {"linear", linear, "x weight bias?", NULL, &tensor_kind},
    {"embedding", embedding, "index weight", NULL, &tensor_kind},
    {"layer_norm", layer_norm, "x weight? bias?", "eps", &tensor_kind},
    {"rms_norm", rms_norm, "x weight?", "eps", &tensor_kind},
    {NULL},
};
