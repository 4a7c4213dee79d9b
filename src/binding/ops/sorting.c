/* Distinct values, whose results depend on the options. */
#include "binding/declared.h"

ty_status push_unique(call *c, bool has_inverse, bool has_counts) {
  ty_tensor **values = push_result(c);
  ty_tensor **inverse = has_inverse ? push_result(c) : NULL;
  ty_tensor **counts = has_counts ? push_result(c) : NULL;
  return ty_unique(self_of(c), values, inverse, counts);
}
