#include "cpu/linalg/subnormals.h"

#include "cpu/floats.h"

#include <complex.h>

typedef long double complex wide;

static wide load(ty_dtype dtype, const char *array, int64_t index) {
  if (!ty_is_complex(dtype)) return ty_load_float(dtype, array, index);
  ty_dtype real = ty_real_dtype(dtype);
  return __builtin_complex((long double)ty_load_float(real, array, 2 * index),
                           (long double)ty_load_float(real, array, 2 * index + 1));
}

static void store(ty_dtype dtype, char *array, int64_t index, wide value) {
  bool is_complex = ty_is_complex(dtype);
  ty_store_float(ty_real_dtype(dtype), array, is_complex ? 2 * index : index, (double)creall(value));
  if (is_complex) ty_store_float(ty_real_dtype(dtype), array, 2 * index + 1, (double)cimagl(value));
}

bool ty_has_subnormal_diagonal(const ty_factor_plan *plan) {
  double least = ty_dtypes[ty_real_dtype(plan->dtype)].smallest_normal;
  for (int64_t i = 0; i < plan->n && !plan->has_unit_diagonal; i++) {
    wide element = load(plan->dtype, plan->a, i * (plan->n + 1));
    if (element != 0 && fabsl(creall(element)) < least && fabsl(cimagl(element)) < least) return true;
  }
  return false;
}

/* x a = b is solved as a' x' = b'. */
void ty_substitute_by_division(const ty_factor_plan *plan) {
  bool transposes = plan->transposes != plan->is_right, goes_up = plan->upper != transposes;
  int64_t n = plan->n, down = transposes ? n : 1, across = transposes ? 1 : n;
  int64_t step = plan->is_right ? plan->columns : 1;
  for (int64_t side = 0; side < plan->columns; side++) {
    char *x = plan->b + side * (plan->is_right ? 1 : n) * ty_size_of(plan->dtype);
    for (int64_t done = 0; done < n; done++) {
      int64_t i = goes_up ? n - 1 - done : done, first = goes_up ? i + 1 : 0;
      wide rest = load(plan->dtype, x, i * step);
      for (int64_t k = first; k < first + done; k++)
        rest -= load(plan->dtype, plan->a, i * down + k * across) * load(plan->dtype, x, k * step);
      store(plan->dtype, x, i * step, rest / load(plan->dtype, plan->a, i * (n + 1)));
    }
  }
}
