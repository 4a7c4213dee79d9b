/* Draws from distributions, which on a GPU report a bad parameter late. */
#include "mock.h"

#include <math.h>

ty_status mock_run_distribution(const ty_queue *none, const ty_distribution_plan *plan) {
  for (int i = 0; i < plan->parameter_count && !ty_is_slope(plan->rule); i++) {
    const ty_parameter *given = &plan->parameters[i];
    int64_t count = given->step ? plan->fill.count : 1;
    double *values;
    if (!given->data) continue;
    TY_TRY(ty_scratch(count * (int64_t)sizeof *values, &values));
    TY_TRY(mock_convert((ty_walk){count, 1, .sizes = {count}},
                        (ty_plan_operand){(char *)values, 0, TY_FLOAT64, {sizeof *values}},
                        (ty_plan_operand){(char *)given->data, 0, given->dtype, {ty_size_of(given->dtype)}}));
    for (const double *value = values; value < values + count; value++)
      if (!TY_IS_IN_DOMAIN(plan->rule, *value, plan->most))
        return mock_leave_fault(ty_fault_of_parameter(plan, i, *value));
  }
  return ty_cpu_backend.distribution(none, plan);
}
