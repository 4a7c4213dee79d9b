/* The functions of ty.nn that the engine has. */
#include "binding/binding.h"

#include <float.h>
#include <math.h>

#define ENTROPY_OPTIONS "ignore_index reduction label_smoothing"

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

static ty_entropy_options entropy_options(call *c) {
  static const char *const reductions[] = {[TY_LOSS_MEAN] = "mean", "sum", "none", NULL};
  return (ty_entropy_options){choice_option(c, "reduction", reductions, "\"mean\", \"sum\" or \"none\""),
                              integer_or(c, option(c, "ignore_index"), -100),
                              real_or(c, option(c, "label_smoothing"), 0)};
}

static ty_status cross_entropy(call *c) {
  ty_entropy_options options = entropy_options(c);
  return ty_cross_entropy(tensor_at(c, 1), tensor_at(c, 2), optional_tensor_at(c, option(c, "weight")), &options,
                          result_of(c));
}

static ty_attention_options attention_options(call *c) {
  const ty_shape *q = ty_tensor_shape(tensor_at(c, 1));
  double usual_scale = q->ndim > 0 ? 1 / sqrt((double)q->sizes[q->ndim - 1]) : 1;
  return (ty_attention_options){flag_option(c, "causal"), real_or(c, option(c, "scale"), usual_scale)};
}

static ty_status attention(call *c) {
  ty_attention_options options = attention_options(c);
  return ty_attention(tensor_at(c, 1), tensor_at(c, 2), tensor_at(c, 3), optional_tensor_at(c, option(c, "mask")),
                      &options, result_of(c));
}

const function_row nn_functions[] = {
    {"linear", linear, "x weight bias?", NULL, &tensor_kind},
    {"embedding", embedding, "index weight", NULL, &tensor_kind},
    {"layer_norm", layer_norm, "x weight? bias?", "eps", &tensor_kind},
    {"rms_norm", rms_norm, "x weight?", "eps", &tensor_kind},
    {"cross_entropy", cross_entropy, "logits labels", "weight " ENTROPY_OPTIONS, &tensor_kind},
    {"attention", attention, "q k v", "causal mask scale", &tensor_kind},
    {NULL},
};

/* ---- What the functions in Lua and the derivatives build on ---- */

enum { BY_RUNNING, BY_BATCH };

static ty_status batch_norm(call *c) {
  ty_batch_norm_options options = {c->function->row.variant == BY_BATCH, real_or(c, option(c, "momentum"), 0.1),
                                   real_at(c, 6)};
  return ty_batch_norm(tensor_at(c, 1), optional_tensor_at(c, 2), optional_tensor_at(c, 3), optional_tensor_at(c, 4),
                       optional_tensor_at(c, 5), &options, result_of(c));
}

static ty_status batch_norm_gradient(call *c) {
  ty_tensor **of_x = push_result(c), **of_weight = push_result(c), **of_bias = push_result(c);
  return ty_batch_norm_gradient(tensor_at(c, 1), optional_tensor_at(c, 2), tensor_at(c, 3), real_at(c, 4), of_x,
                                of_weight, of_bias);
}

static ty_status dropout_mask(call *c) {
  const ty_tensor *x = tensor_at(c, 1);
  ty_arena *arena;
  TRY(ty_arena_default(ty_tensor_location(x).device, false, &arena));
  return ty_dropout_mask(optional_object_at(c, option(c, "generator"), &generator_kind), real_at(c, 2),
                         ty_tensor_shape(x), ty_tensor_dtype(x), arena, result_of(c));
}

static ty_status cross_entropy_gradient(call *c) {
  ty_entropy_options options = entropy_options(c);
  return ty_cross_entropy_gradient(tensor_at(c, 1), tensor_at(c, 2), optional_tensor_at(c, option(c, "weight")),
                                   tensor_at(c, 3), &options, result_of(c));
}

static ty_status attention_gradient(call *c) {
  ty_tensor **of_q = push_result(c), **of_k = push_result(c), **of_v = push_result(c);
  ty_attention_options options = attention_options(c);
  return ty_attention_gradient(tensor_at(c, 1), tensor_at(c, 2), tensor_at(c, 3),
                               optional_tensor_at(c, option(c, "mask")), tensor_at(c, 4), &options, of_q, of_k, of_v);
}

const function_row fused_functions[] = {
    {"norm_by_running", batch_norm, "x running_mean running_var weight bias eps", NULL, &tensor_kind, BY_RUNNING},
    {"norm_by_batch", batch_norm, "x running_mean running_var weight bias eps", "momentum", &tensor_kind, BY_BATCH},
    {"norm_by_batch_gradient", batch_norm_gradient, "x weight gradient eps"},
    {"dropout_mask", dropout_mask, "x p", "generator", &tensor_kind},
    {"cross_entropy_gradient", cross_entropy_gradient, "logits labels gradient", "weight " ENTROPY_OPTIONS,
     &tensor_kind},
    {"attention_gradient", attention_gradient, "q k v gradient", "causal mask scale"},
    {NULL},
};
