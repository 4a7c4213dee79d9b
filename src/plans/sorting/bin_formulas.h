/* Finding the bin that a number is in, and its place on the line across that bin. */
#pragma once

#include "plans/sorting/interp.h"

typedef struct {
  const double *edges;
  int64_t count;
  double low, high, per_unit;
} ty_bins;

FORMULA ty_bins bins_between(const double *edges, int64_t count) {
  ty_bins bins = {edges, count, edges[0], edges[count], (double)count / (edges[count] - edges[0])};
  return bins;
}

FORMULA bool is_in_a_bin(ty_bins bins, double x) { return (x >= bins.low) & (x <= bins.high); }
FORMULA bool is_in_bin(ty_bins bins, int64_t bin, double x) {
  return (bins.edges[bin] <= x) & (x < bins.edges[bin + 1]);
}

/* Right if the bins are equal, but for rounding. It is a valid bin for any x. */
FORMULA int64_t guess_bin(ty_bins bins, double x) {
  double place = fabs((x - bins.low) * bins.per_unit), last = (double)(bins.count - 1);
  return (int64_t)(place < last ? place : last);
}

/* A step of a binary search, with no branch to mispredict. */
FORMULA int64_t advanced(ty_bins bins, int64_t bin, int64_t step, double x) {
  return bin + (step & -(int64_t)(bins.edges[bin + step] <= x));
}

/* From 0. It means nothing for an x that is in no bin. */
FORMULA int64_t bin_of(ty_bins bins, double x) {
  int64_t bin = guess_bin(bins, x);
  if (!is_in_a_bin(bins, x) || is_in_bin(bins, bin, x)) return bin;
  bin = 0;
  for (int64_t open = bins.count; open > 1; open -= open / 2) bin = advanced(bins, bin, open / 2, x);
  return bin;
}

/* For a line whose slope or ends are out of range. */
FORMULA double weighted_ends(const double *xp, const double *fp, double x) {
  double weight = xp[0] == -INFINITY ? 1 : (x / 2 - xp[0] / 2) / (xp[1] / 2 - xp[0] / 2);
  return fp[0] == fp[1] ? fp[0] : (1 - weight) * fp[0] + weight * fp[1];
}

/* `bins` lie between the plan's points, and `bin` is that of x. */
FORMULA double interpolated_at(const ty_interp_plan *plan, ty_bins bins, double x, int64_t bin) {
  if (x < bins.low) return plan->has_left ? plan->left : plan->fp[0];
  if (x >= bins.high) return plan->has_right && x > bins.high ? plan->right : plan->fp[bins.count];
  if (!is_in_a_bin(bins, x)) return NAN;
  const double *xp = plan->xp + bin, *fp = plan->fp + bin;
  double width = xp[1] - xp[0], value = fp[0] + (x - xp[0]) / width * (fp[1] - fp[0]);
  return x == xp[0] ? fp[0] : width < INFINITY && fabs(value) < INFINITY ? value : weighted_ends(xp, fp, x);
}
