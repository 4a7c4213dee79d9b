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

/* Of d, an element less the channel's first, which keeps the variance from cancelling, and of its gradient g. */
typedef struct {
  double d, dd, g, gd;
} ty_channel_sums;

typedef struct {
  double mean, variance;
} ty_moments;

/* An element's result is (x - mean) * of_x + g * of_g + constant. */
typedef struct {
  double mean, of_x, of_g, constant;
  double weight_gradient;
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

FORMULA ty_channel_map ty_normalizing_map(ty_moments moments, double epsilon, double weight, double bias) {
  ty_channel_map map = {moments.mean, weight / sqrt(moments.variance + epsilon), 0, bias};
  return map;
}

FORMULA ty_channel_map ty_gradient_map(ty_moments moments, double epsilon, double weight, ty_channel_sums sums,
                                       double count, double rescale) {
  double scale = 1 / sqrt(moments.variance + epsilon), along_x = (sums.gd - sums.g * sums.d / count) * scale;
  double of_g = weight * scale * rescale;
  ty_channel_map map = {moments.mean, -of_g * scale * along_x / count, of_g, -of_g * sums.g / count, along_x};
  return map;
}
