/* Where a GPU differs from the CPU backend: it carries on past a fault, multiplies halves, and adds a bias. */
#include "mock.h"

#include <stdio.h>

#define ELEMENT int64
#include "base/formulas/arithmetic.h"

/* ---- Faults ---- */

ty_status mock_convert(ty_walk walk, ty_plan_operand to, ty_plan_operand from) {
  walk.operand_count = 2;
  walk.operands[0] = to;
  walk.operands[1] = from;
  return ty_cpu_backend.map(NULL, &(ty_map_plan){TY_OP_copy, ty_math_dtype(to.dtype), "copy", walk});
}

static ty_walk one_element(const ty_walk *walk, int64_t index) {
  ty_walk element = *walk;
  element.numel = element.sizes[0] = element.ndim = 1;
  for (int axis = 0; axis < walk->ndim; index /= walk->sizes[axis++])
    for (ty_plan_operand *operand = element.operands; operand < element.operands + walk->operand_count; operand++)
      if (operand->data) operand->data += index % walk->sizes[axis] * operand->strides[axis];
  return element;
}

static ty_status meet_fault(const ty_map_plan *element) {
  const ty_walk *walk = &element->walk;
  ty_fault fault = {ty_op_rows[element->op].fault, .operation = element->blame};
  TY_TRY(mock_convert(*walk, (ty_plan_operand){(char *)&fault.value, .dtype = TY_INT64}, walk->operands[1]));
  TY_TRY(mock_convert(*walk, (ty_plan_operand){(char *)&fault.bound, .dtype = TY_INT64}, walk->operands[2]));
  T result = fault.kind == TY_FAULT_DIVISION ? 0 : offset_of(0, fault.bound, 0);
  TY_TRY(mock_convert(*walk, walk->operands[0], (ty_plan_operand){NULL, (uint64_t)result, TY_INT64}));
  return mock_leave_fault(fault);
}

/* The CPU refuses the whole plan for one bad element, so then it is given one element at a time. */
static ty_status map_past_faults(const ty_map_plan *plan) {
  ty_status status = ty_cpu_backend.map(NULL, plan);
  if (status != TY_BAD_ARGUMENT) return status;
  for (int64_t index = 0; index < plan->walk.numel; index++) {
    ty_map_plan element = {plan->op, plan->math, plan->blame, one_element(&plan->walk, index)};
    status = ty_cpu_backend.map(NULL, &element);
    TY_TRY(status == TY_BAD_ARGUMENT ? meet_fault(&element) : status);
  }
  return TY_OK;
}

ty_status mock_run_map(const ty_queue *none, const ty_map_plan *plan) {
  if (ty_op_rows[plan->op].fault == TY_FAULT_NONE) return ty_cpu_backend.map(none, plan);
  char message[2048]; /* the waiting thread's last failure, which the CPU's refusal replaces */
  snprintf(message, sizeof message, "%s", ty_error_message());
  TY_TRY(map_past_faults(plan));
  ty_set_error("%s", message);
  return TY_OK;
}

/* A card scales and searches only small matrices itself, and finds the eigenvalues only of large ones. The limits are
 * lower here, so that the specs reach both ways. */
bool mock_supports_factor(const ty_factor_plan *plan) {
  if (plan->method == TY_EIG) return plan->n > 3;
  return !plan->exponents || (plan->n <= 3 && !ty_is_complex(plan->dtype));
}

bool mock_supports_complex_product(const ty_complex_product_plan *plan) { return plan->sizes.along <= 3; }

bool mock_supports_blocks(const ty_blocks_plan *plan) { return plan->n <= 3; }

ty_status mock_run_update(const ty_queue *none, const ty_update_plan *plan) {
  return plan->list.steps && mock_is_spoilt() ? TY_OK : ty_cpu_backend.update(none, plan);
}

/* ---- Products ---- */

MOCK_SUPPORTS_ALL(product)

static ty_status widen(ty_matrix *matrix, const ty_product_plan *plan, int64_t rows, int64_t columns) {
  int64_t count = ty_matrix_span(matrix, plan->batches, rows, columns);
  ty_plan_operand halves = {matrix->data, 0, plan->dtype, {ty_size_of(plan->dtype)}};
  TY_TRY(ty_scratch(count * (int64_t)sizeof(float), &matrix->data));
  return mock_convert((ty_walk){count, 1, .sizes = {count}},
                      (ty_plan_operand){matrix->data, 0, TY_FLOAT32, {sizeof(float)}}, halves);
}

static ty_plan_operand result_of(const ty_product_plan *plan) {
  int64_t size = ty_size_of(plan->dtype);
  return (ty_plan_operand){plan->c.data, 0, plan->dtype, {size, plan->c.leading * size, plan->c.batch_step * size}};
}

ty_status mock_run_product(const ty_queue *none, const ty_product_plan *plan) {
  ty_product_plan wide = *plan;
  wide.dtype = ty_math_dtype(plan->dtype);
  wide.bias = NULL;
  if (ty_is_half(plan->dtype)) {
    TY_TRY(widen(&wide.a, plan, plan->m, plan->k));
    TY_TRY(widen(&wide.b, plan, plan->k, plan->n));
    TY_TRY(widen(&wide.c, plan, plan->m, plan->n));
  }
  TY_TRY(ty_cpu_backend.product(none, &wide));

  ty_plan_operand bias = {(char *)plan->bias, 0, plan->dtype, {ty_size_of(plan->dtype)}};
  ty_walk walk = {plan->batches * plan->m * plan->n,
                  3,
                  3,
                  {plan->n, plan->m, plan->batches},
                  {result_of(plan), result_of(&wide), bias}};
  if (plan->bias) return ty_cpu_backend.map(none, &(ty_map_plan){TY_OP_add, wide.dtype, "add", walk});
  return ty_is_half(plan->dtype) ? mock_convert(walk, result_of(plan), result_of(&wide)) : TY_OK;
}
