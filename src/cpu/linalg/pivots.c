#include "cpu/linalg/pivots.h"

#include "cpu/floats.h"

#include <math.h>

/* Leaves a magnitude from 1 up to 2. */
static double without_power(double value, double *power) {
  int exponent;
  double fraction = frexp(value, &exponent);
  *power += exponent - 1;
  return 2 * fraction;
}

/* Brings a value near enough to 1 that its product with another is in range. */
static double moderated(double value, double *power) {
  return fabs(value) > 0x1p-500 && fabs(value) < 0x1p500 ? value : without_power(value, power);
}

void ty_multiply_pivots(const ty_factor_plan *plan) {
  for (int64_t index = 0, n = plan->n; index < plan->batches; index++) {
    double product = 1, power = 0;
    for (int64_t i = 0; i < n; i++) {
      double pivot = moderated(ty_load_float(plan->dtype, plan->a, (index * n + i) * n + i), &power);
      product = moderated(product * (plan->pivots[index * n + i] == i + 1 ? pivot : -pivot), &power);
    }
    for (int64_t i = 0; i < 2 * n; i++) power -= ty_load_float(plan->dtype, plan->exponents, index * 2 * n + i);
    product = without_power(product, &power);
    plan->fractions[index] = isnan(power) ? NAN : plan->info[index] > 0 ? 0 : isfinite(product) ? product : NAN;
    plan->powers[index] = isnan(power) ? 0 : power;
  }
}

void ty_find_spreads(const ty_factor_plan *plan) {
  for (int64_t index = 0, n = plan->n; index < plan->batches; index++) {
    double least = ty_load_float(plan->dtype, plan->exponents, index * 2 * n), most = least;
    for (int64_t i = 1; i < n; i++) {
      double exponent = ty_load_float(plan->dtype, plan->exponents, index * 2 * n + i);
      least = exponent < least ? exponent : least;
      most = exponent > most ? exponent : most;
    }
    if (isnan(least))
      plan->info[index] = 0;
    else
      plan->spreads[index] = (int32_t)(most - least);
  }
}
