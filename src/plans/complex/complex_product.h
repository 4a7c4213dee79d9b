/* Products of complex numbers along an axis. */
#pragma once

#include "plans/plan.h"

/* Each product is carried in complex128, and starts from its first factor: 1 times an infinity would have a NaN part. A
 * backend need not support every size. */
typedef struct {
  ty_dtype dtype, result_dtype;
  bool is_running; /* the result has the product up to each factor, and is of `dtype` */
  ty_around_axis sizes;
  const char *factors;
  char *result;
} ty_complex_product_plan;

static inline void ty_list_complex_product(ty_operand_list *list, ty_complex_product_plan *plan) {
  int64_t lines = plan->sizes.outer * plan->sizes.inner, count = lines * plan->sizes.along;
  ty_list_array(list, TY_READS, &plan->factors, plan->dtype, count);
  ty_list_array(list, TY_WRITES, &plan->result, plan->result_dtype, plan->is_running ? count : lines);
}
