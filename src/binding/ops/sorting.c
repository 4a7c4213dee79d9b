/* Distinct values and medians, whose results depend on the arguments. */
#include "binding/declared.h"

ty_status push_unique(call *c, bool has_inverse, bool has_counts) {
  ty_tensor **values = push_result(c);
  ty_tensor **inverse = has_inverse ? push_result(c) : NULL;
  ty_tensor **counts = has_counts ? push_result(c) : NULL;
  return ty_unique(self_of(c), values, inverse, counts);
}

ty_status push_median(call *c, const int64_t *dim, bool keepdim) {
  ty_tensor **values = push_result(c);
  return ty_median(self_of(c), dim, keepdim, values, dim ? push_result(c) : NULL);
}
