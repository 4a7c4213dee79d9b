/* What the optimisers do to one element, by PyTorch's formulas. */
#pragma once

#include "base/formulas/element.h"
#include "plans/optim/update_list.h"

typedef struct {
  T scale, shrink, decay, epsilon, gradient_scale, unbias, negligible;
  T keeps[TY_MOST_MOMENTS], takes[TY_MOST_MOMENTS];
} update_factors;

typedef struct {
  T value, first, second;
} update_element;

FORMULA double gradient_scale_of(const ty_update_list *list) {
  if (!list->squares) return 1;
  double unscale = list->loss_scale ? 1 / *list->loss_scale : 1;
  double ratio = list->largest_norm / (sqrt(*list->squares) * unscale + 1e-6);
  return (ratio > 1 ? 1 : ratio) * unscale;
}

FORMULA update_factors factors_for(int rule, const ty_update_list *list) {
  update_factors by = {0, 1, (T)list->decay, (T)list->epsilon, (T)gradient_scale_of(list)};
  if (!TY_IS_STEP(rule)) return by;

  double rate = *list->rate * list->rate_scale, step = (double)*list->steps + 1;
  for (int i = 0; i < TY_MOST_MOMENTS; i++) by.keeps[i] = (T)list->keeps[i], by.takes[i] = (T)list->takes[i];
  by.scale = (T)rate;
  by.shrink = (T)(1 - rate * list->decoupled_decay);
  /* The moments of an idle weight would decay into subnormals and stay there, at many times the cost on a CPU. */
  by.negligible = (T)(sizeof(T) == sizeof(float) ? 0x1p-126 : 0x1p-1022);
  if (rule == TY_UPDATE_ADAM) {
    by.scale = (T)(rate / (1 - pow(list->keeps[0], step)));
    by.unbias = (T)(1 / sqrt(1 - pow(list->keeps[1], step)));
    if (list->epsilon < 1e-12) by.negligible = 0; /* as it would not hide the root of one */
  } else if (step == 1) {
    by.takes[0] = 1;
  }
  return by;
}

FORMULA T next_moment(const update_factors *by, int which, T moment, T term) {
  T next = by->keeps[which] * moment + by->takes[which] * term;
  return ((next < by->negligible) & (next > -by->negligible)) ? 0 : next;
}

FORMULA update_element updated(int rule, const update_factors *by, update_element x, T gradient) {
  gradient *= by->gradient_scale;
  if (rule == TY_UPDATE_CLIP) {
    x.value = gradient;
    return x;
  }
  T direction = gradient + by->decay * (by->decay != 0 ? x.value : 0);
  if (rule != TY_UPDATE_DESCENT) x.first = next_moment(by, 0, x.first, direction);
  if (rule == TY_UPDATE_ADAM) {
    x.second = next_moment(by, 1, x.second, direction * direction);
    direction = x.first / ((T)sqrt(x.second) * by->unbias + by->epsilon);
  } else if (rule != TY_UPDATE_DESCENT) {
    direction = rule == TY_UPDATE_NESTEROV ? direction + by->keeps[0] * x.first : x.first;
  }
  x.value = x.value * by->shrink - by->scale * direction;
  return x;
}
