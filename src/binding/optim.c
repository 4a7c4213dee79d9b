/* What lua/tycho/optim stands on. Each function takes its tensors as one list, in parts. */
#include "binding/binding.h"
#include "ops/optim/update.h"

#include <math.h>

static double real_option(call *c, const char *name) { return real_or(c, option(c, name), 0); }

/* The parts are the parameters, the gradients, and each of the moments. Master copies of the half types come last. */
static ty_status optimize(call *c) {
  tensor_list list = tensor_list_at(c, 1);
  const ty_tensor **tensors = list.items;
  int total = list.count;
  ty_optimizer optimizer = {.kind = (ty_optimizer_kind)integer_or(c, option(c, "kind"), TY_SGD),
                            .rate = tensor_at(c, 2),
                            .steps = tensor_at(c, 3),
                            .weight_decay = real_option(c, "weight_decay"),
                            .momentum = real_option(c, "momentum"),
                            .dampening = real_option(c, "dampening"),
                            .nesterov = flag_option(c, "nesterov"),
                            .betas = {real_option(c, "beta1"), real_option(c, "beta2")},
                            .epsilon = real_option(c, "eps")};
  int parts = 2 + ty_optimizer_moments(&optimizer), count = 0, listed = 0;
  while (listed < total) listed += parts + ty_is_half(ty_tensor_dtype(tensors[count++]));
  if (listed != total) refuse(c, "expected %d tensors for %d parameters, got %d", listed, count, total);
  optimizer.masters = (ty_tensor **)tensors + (ptrdiff_t)parts * count;
  const ty_tensor **gradients = tensors + count;
  ty_group_step group = {real_or(c, option(c, "lr_scale"), 1), !flag_option(c, "leaves_count"),
                         optional_object_at(c, 4, &tensor_kind), real_or(c, option(c, "max_grad_norm"), INFINITY),
                         optional_object_at(c, 5, &tensor_kind)};
  return ty_optimize_group(&optimizer, &group, (ty_tensor **)tensors, gradients, (ty_tensor **)gradients + count,
                           count);
}

static ty_status check_writable(call *c) {
  tensor_list list = tensor_list_at(c, 1);
  TRY(ty_check_parameters(list.items, list.count));
  lua_pop(c->L, 1);
  return TY_OK;
}

static ty_status sum_of_squares(call *c) {
  tensor_list list = tensor_list_at(c, 1);
  return ty_sum_of_squares(list.items, list.count, result_of(c));
}

/* The parts are the gradients, and where they go. */
static ty_status clip_by_norm(call *c) {
  tensor_list list = tensor_list_at(c, 1);
  const ty_tensor **tensors = list.items;
  int total = list.count;
  if (total % 2 != 0) refuse(c, "expected 2 tensors for each gradient, got %d in all", total);
  int count = total / 2;
  return ty_clip_by_norm(tensors, count, real_at(c, 2), (ty_tensor **)tensors + count, result_of(c));
}

const function_row optim_functions[] = {
    {"optimize", optimize, "tensors lr steps squares? loss_scale?",
     "kind weight_decay momentum dampening nesterov beta1 beta2 eps lr_scale leaves_count max_grad_norm",
     .flags = OPTIONS_APART},
    {"check_writable", check_writable, "tensors", .flags = ANY_TABLES},
    {"sum_of_squares", sum_of_squares, "tensors", NULL, &tensor_kind, .flags = ANY_TABLES},
    {"clip_by_norm", clip_by_norm, "tensors max_norm", NULL, &tensor_kind},
    {NULL},
};
