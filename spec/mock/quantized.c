/* A GPU multiplies a few rows by packed weights, and does not round those rows as the CPU does. */
#include "mock.h"

bool mock_supports_quantized_product(const ty_quantized_product_plan *plan) {
  return plan->m <= TY_MOST_PROJECTED_ROWS;
}

ty_status mock_run_quantized_product(const ty_queue *none, const ty_quantized_product_plan *plan) {
  ty_dequantize_plan weights = {plan->dtype, plan->n, plan->k, plan->weights};
  TY_TRY(ty_scratch(plan->n * plan->k * ty_size_of(plan->dtype), &weights.result));
  TY_TRY(ty_cpu_backend.dequantize(none, &weights));
  return mock_run_linear(&(ty_projections_plan){plan->dtype, plan->m, plan->k, plan->x, plan->x_step},
                         &(ty_projection){plan->n, true, {.data = weights.result}, plan->bias, plan->result});
}

ty_status mock_run_linear(const ty_projections_plan *rows, const ty_projection *part) {
  ty_matrix x = {(char *)rows->x, false, rows->x_step}, weights = {(char *)part->weights.data, true, rows->k};
  uint64_t one = rows->dtype == TY_FLOAT64 ? 0x3ff0000000000000 : bits_of_float(1);
  if (part->is_dense)
    return mock_run_product(
        NULL,
        &(ty_product_plan){
            rows->dtype, 1, rows->m, part->n, rows->k, x, weights, {part->result, false, part->n}, one, 0, part->bias});
  return mock_run_quantized_product(NULL, &(ty_quantized_product_plan){rows->dtype, rows->m, part->n, rows->k, rows->x,
                                                                       rows->x_step, part->weights, part->bias,
                                                                       part->result});
}
