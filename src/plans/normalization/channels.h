/* Batch normalization and its gradient, from the sums over one channel. */
#pragma once

#include "plans/normalization/rescale.h"

/* Batch normalization of x, which is {images, channels, area}; or, given the result's `gradient`, the gradients. */
typedef struct {
  ty_int64 images, channels, area;
  bool is_training;
  bool has_wide_parameters, has_wide_statistics; /* float32 beside a half type; gradients are as their parameters */
  double momentum, epsilon;
  const char *x;
  char *result;
  const char *weight, *bias, *gradient; /* these and the rest may be NULL */
  char *running_mean, *running_variance, *weight_gradient, *bias_gradient;
  const double *rescales; /* in training: for each channel, the power of two by which x has been multiplied */
} ty_channels;

/* Of d, an element less a `first` one, which keeps the variance from cancelling, and of its gradient g. Where the
 * running mean is used, that is the first. */
typedef struct {
  double d, dd, g, gd;
} ty_channel_sums;

typedef struct {
  double mean, variance;
} ty_moments;

/* An element's result is (x - mean) * of_x + constant. Its gradient is g times `scale`, where in training that sum
 * is first added to g. */
typedef struct {
  double mean, of_x, constant, scale;
} ty_channel_map;

FORMULA ty_channel_sums ty_add_sums(ty_channel_sums a, ty_channel_sums b) {
  ty_channel_sums sums = {a.d + b.d, a.dd + b.dd, a.g + b.g, a.gd + b.gd};
  return sums;
}

FORMULA ty_channel_sums ty_add_element(ty_channel_sums sums, double d, double g) {
  ty_channel_sums own = {d, d * d, g, g * d};
  return ty_add_sums(sums, own);
}

FORMULA ty_moments ty_moments_of(ty_channel_sums sums, double first, double count) {
  double shift = sums.d / count, variance = sums.dd / count - shift * shift;
  ty_moments moments = {first + shift, variance < 0 ? 0 : variance};
  return moments;
}

FORMULA double ty_rescale_of(const ty_channels *all, ty_int64 channel) {
  return all->rescales ? all->rescales[channel] : 1;
}

FORMULA double ty_epsilon_at(const ty_channels *all, double rescale) {
  return rescale == 1 ? all->epsilon : ty_rescaled_epsilon(all->epsilon, rescale, true);
}

/* The running variance is the unbiased one. */
FORMULA ty_moments ty_blend_moments(ty_moments running, ty_moments batch, double count, double momentum,
                                    double rescale) {
  ty_moments blend = {(1 - momentum) * running.mean + momentum * batch.mean / rescale,
                      (1 - momentum) * running.variance +
                          momentum * batch.variance * count / (count - 1) / rescale / rescale};
  return blend;
}

/* ---- Maps ---- */

/* What a channel's sums come to. */
typedef struct {
  ty_channel_map map;
  ty_moments running;
  double weight_gradient, bias_gradient;
} ty_channel_outcome;

/* Elements are mapped in their math dtype, as (x / 2 - mean) * of_x + constant, where the difference cannot overflow.
 * What rounding takes from the mean goes into the constant, so a large offset costs no accuracy. */
FORMULA ty_channel_map ty_halved_map(ty_channel_map map, bool is_double) {
  double half = is_double ? map.mean / 2 : (float)(map.mean / 2), lost = 2 * half - map.mean;
  double correction = fabs(lost) > 0 ? lost * map.of_x : 0;
  ty_channel_map halved = {half, 2 * map.of_x, map.constant + correction, map.scale};
  return halved;
}

/* Of the sums, a norm by the running moments needs none, and its gradient those with g. */
FORMULA ty_channel_outcome ty_outcome_of(const ty_channels *all, ty_int64 channel, ty_channel_sums sums, double first,
                                         ty_moments running, double weight, double bias) {
  double count = (double)(all->images * all->area), rescale = ty_rescale_of(all, channel);
  ty_moments moments = all->is_training ? ty_moments_of(sums, first, count) : running;
  double scale = 1 / sqrt(moments.variance + ty_epsilon_at(all, rescale));
  ty_channel_outcome outcome = {{moments.mean, weight * scale, bias, 1}, running};
  if (all->is_training) outcome.running = ty_blend_moments(running, moments, count, all->momentum, rescale);
  if (!all->gradient) return outcome;

  outcome.weight_gradient = (all->is_training ? sums.gd - sums.g * sums.d / count : sums.gd) * scale;
  outcome.bias_gradient = sums.g;
  ty_channel_map map = {moments.mean, -scale * outcome.weight_gradient / count, -sums.g / count,
                        weight * scale * rescale};
  outcome.map = map;
  return outcome;
}
