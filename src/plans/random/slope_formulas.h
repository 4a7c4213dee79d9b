/* How a gamma or beta draw moves with a concentration a, while its quantile stays: -(dF/da) / (dF/dx), where F is the
 * distribution function (Figurnov, Mohamed and Mnih, 2018). They are computed in double.
 *
 * The methods give the slope of log(x / (1 - x)) for a beta draw x. A gamma draw is the limit of b x for a large b,
 * so they serve it too. */
#pragma once

#include "base/formulas/special.h"
#include "plans/random/distribution.h"

enum { LEAST_LARGE_CONCENTRATION = 100, MOST_TERMS = 400 };

#define SLOPE_TOLERANCE (T_BITS == 32 ? 1e-6 : 1e-13)

/* A continued fraction would take about sqrt(a) terms here. `u` is the draw over the mean, less 1. */
FORMULA bool is_near_large_mean(double a, double u) { return a > LEAST_LARGE_CONCENTRATION && fabs(u) < 0.3; }

/* With m the mean, the slope h solves a u h - (1 + u) (1 - m - m u) h' = log(1 + u) + a constant. That is a recurrence
 * for the coefficients of its power series, which is stable downwards. */
FORMULA double slope_near_large_mean(double a, double mean, double u) {
  double next = 0, after_next = 0, sum = 0;
  for (int k = T_BITS == 32 ? 14 : 26; k > 0; k--) {
    double of_log = (k % 2 ? 1.0 : -1.0) / k;
    double coefficient =
        (of_log + (1 - mean) * (k + 1) * after_next + (1 - 2 * mean) * k * next) / (a + mean * (k - 1));
    after_next = next, next = coefficient;
    sum = sum * u + coefficient;
  }
  return sum;
}

/* A number and its derivative by a. */
typedef struct {
  double value, slope;
} sloped;

FORMULA sloped sloped_of(double value, double slope) {
  sloped both = {value, slope};
  return both;
}

FORMULA sloped sloped_sum(sloped a, sloped b) { return sloped_of(a.value + b.value, a.slope + b.slope); }

FORMULA sloped sloped_product(sloped a, sloped b) {
  return sloped_of(a.value * b.value, HORNER_STEP(a.slope, b.value, a.value * b.slope));
}

FORMULA sloped sloped_inverse(sloped a) {
  double inverse = 1 / a.value;
  return sloped_of(inverse, -a.slope * inverse * inverse);
}

FORMULA sloped shifted_by(sloped a, double term) { return sloped_of(a.value + term, a.slope); }
FORMULA sloped scaled_by(sloped a, double factor) { return sloped_of(a.value * factor, a.slope * factor); }

/* The lower tail of the beta distribution of p and q is x^p y^q / (B(p, q) K), where y = 1 - x and K is a continued
 * fraction (DiDonato and Morris, 1992), which is summed here by Steed's method. `score` is the derivative of the
 * logarithm of all but K. This gives the tail's derivative, over x^p y^q / B(p, q). */
FORMULA double slope_of_tail(sloped p, sloped q, double x, double y, double score) {
  sloped distance = shifted_by(sloped_sum(scaled_by(p, y), scaled_by(q, -x)), 1), r = sloped_inverse(shifted_by(p, 1));
  sloped share = sloped_product(p, r), sum = sloped_product(share, distance);
  sloped ratio = sloped_of(0, 0), carried = sloped_of(1, 0);
  for (int m = 1; m <= MOST_TERMS; m++) {
    sloped w = sloped_product(scaled_by(shifted_by(q, -m), m * x), r);
    sloped above = sloped_product(sloped_product(share, scaled_by(shifted_by(sloped_sum(p, q), m - 1), x)), w);
    r = sloped_inverse(shifted_by(p, 2 * m + 1));
    share = sloped_product(shifted_by(p, m), r);
    sloped below = sloped_sum(shifted_by(w, m), sloped_product(share, shifted_by(distance, m * (1 + y))));
    ratio = sloped_inverse(sloped_sum(below, sloped_product(above, ratio)));
    sloped term = sloped_product(sloped_product(above, carried), ratio);
    carried = scaled_by(sloped_product(term, ratio), -1);
    sum = sloped_sum(sum, term);
    if (!(fabs(term.value * score) + fabs(term.slope) > SLOPE_TOLERANCE * fabs(sum.value * score - sum.slope))) break;
  }
  return (score - sum.slope / sum.value) / sum.value;
}

/* ---- The power series of the gamma distribution's lower tail. Its terms are cheaper than the fraction's, but they
 * cancel far above the mean. x is the draw times the rate. ---- */

FORMULA bool suits_gamma_series(double a, double x) {
  return x < a + 4 * sqrt(a) + 3 && !is_near_large_mean(a, (x - a) / a);
}

/* Their product may underflow. */
FORMULA double log_of_product(double a, double b) { return a * b > 0x1p-1000 ? log(a * b) : log(a) + log(b); }

FORMULA void start_gamma_series(double a, double log_of_x, double *term, double *weight, double *sum) {
  *term = 1 / a, *weight = positive_digamma(a + 1) - log_of_x, *sum = *term * *weight;
}

/* Adds the terms n and n + 1, for one division, and says whether more are needed. */
FORMULA bool add_gamma_terms(double a, double x, int n, double *term, double *weight, double *sum) {
  double both = 1 / ((a + n) * (a + n + 1)), first = both * (a + n + 1), second = both * (a + n);
  *term *= x * first, *weight += first, *sum = HORNER_STEP(*term, *weight, *sum);
  *term *= x * second, *weight += second, *sum = HORNER_STEP(*term, *weight, *sum);
  return *term * (fabs(*weight) + second) > SLOPE_TOLERANCE * fabs(*sum);
}

/* ---- Slopes of the draws themselves ---- */

FORMULA double gamma_slope(double a, double rate, double draw) {
  const double large = 0x1p80;
  double x = draw * rate, u = (x - a) / a, term, weight, sum;
  if (is_near_large_mean(a, u)) return draw * slope_near_large_mean(a, 0, u);
  double log_of_x = log_of_product(draw, rate);
  if (!suits_gamma_series(a, x))
    return draw * slope_of_tail(sloped_of(large, 0), sloped_of(a, 1), 1, x / large, log_of_x - positive_digamma(a));
  start_gamma_series(a, log_of_x, &term, &weight, &sum);
  for (int n = 1; n <= MOST_TERMS && add_gamma_terms(a, x, n, &term, &weight, &sum); n += 2) continue;
  return draw * sum;
}

FORMULA double beta_slope(double a, double b, double x, double y) {
  double u = (x * b - y * a) / a;
  if (is_near_large_mean(a, u)) return x * y * slope_near_large_mean(a, a / (a + b), u);
  double score = (x < y ? log(x) : log1p(-y)) + (positive_digamma(a + b) - positive_digamma(a));
  bool is_low = x * (b + 1) < y * (a + 1); /* that tail's fraction converges sooner */
  sloped of_a = sloped_of(a, 1), of_b = sloped_of(b, 0);
  double slope = slope_of_tail(is_low ? of_a : of_b, is_low ? of_b : of_a, is_low ? x : y, is_low ? y : x, score);
  return x * y * (is_low ? -slope : slope);
}

/* A draw that was clamped does not move. */
FORMULA T slope_of_draw(int rule, double a, double b, double draw, double least, double most) {
  if (!(draw > least && draw < most)) return 0;
  if (rule == TY_GAMMA_SLOPE) return (T)gamma_slope(a, b, draw);
  return (T)(rule == TY_BETA_SLOPE_BY_A ? beta_slope(a, b, draw, 1 - draw) : -beta_slope(b, a, 1 - draw, draw));
}
