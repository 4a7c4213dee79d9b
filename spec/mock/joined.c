/* The plans that a compiled program joins, taken apart again. What a GPU would keep in registers goes into scratch. */
#include "mock.h"

#include <string.h>

static ty_walk walk_of(const ty_chain *chain) {
  ty_walk walk = {chain->numel, chain->ndim};
  memcpy(walk.sizes, chain->sizes, sizeof walk.sizes);
  return walk;
}

static ty_status make_dense(const ty_chain *chain, ty_dtype dtype, ty_plan_operand *operand) {
  *operand = (ty_plan_operand){.dtype = dtype};
  int64_t bytes = ty_size_of(dtype);
  for (int axis = 0; axis < chain->ndim; bytes *= chain->sizes[axis++]) operand->strides[axis] = bytes;
  return ty_scratch(bytes, &operand->data);
}

static ty_plan_operand read_as(ty_plan_operand operand, ty_dtype dtype) {
  operand.dtype = dtype;
  return operand;
}

ty_status mock_run_chain(const ty_queue *none, const ty_chain *chain) {
  ty_plan_operand values[TY_CHAIN_OPERANDS + TY_CHAIN_LINKS], *results = values + TY_CHAIN_OPERANDS;
  memcpy(values, chain->operands, sizeof chain->operands);
  for (int number = 0; number < chain->link_count; number++) {
    const ty_link *link = &chain->links[number];
    ty_map_plan map = {link->op, link->math, chain->blame, walk_of(chain)};
    TY_TRY(make_dense(chain, link->dtype, &results[number]));
    map.walk.operands[map.walk.operand_count++] = results[number];
    for (int i = 0; i < ty_op_rows[link->op].arity; i++)
      map.walk.operands[map.walk.operand_count++] = read_as(values[link->inputs[i]], link->input_dtypes[i]);
    TY_TRY(mock_run_map(none, &map));
  }
  for (int i = 0; i < chain->output_count; i++) {
    static const ty_dtype bits_of_size[] = {[1] = TY_UINT8, [2] = TY_UINT16, [4] = TY_UINT32, [8] = TY_UINT64};
    ty_dtype bits = bits_of_size[ty_size_of(values[i].dtype)];
    TY_TRY(mock_convert(walk_of(chain), read_as(values[i], bits), read_as(results[chain->stored[i]], bits)));
  }
  return TY_OK;
}

/* Gives memory to the operand that stands for an array which has none. */
static ty_status make_real(ty_chain *chain, int index, void *address) {
  ty_plan_operand *operand = &chain->operands[index];
  TY_TRY(ty_scratch(chain->numel * ty_size_of(operand->dtype), &operand->data));
  memcpy(address, &operand->data, sizeof operand->data);
  return TY_OK;
}

MOCK_SUPPORTS_ALL(fused_reduce)

ty_status mock_run_fused_reduce(const ty_queue *none, const ty_fused_reduce_plan *fused) {
  ty_fused_reduce_plan parts = *fused;
  if (parts.before.link_count > 0) {
    TY_TRY(make_real(&parts.before, 0, &parts.plan.data));
    TY_TRY(mock_run_chain(none, &parts.before));
  }
  if (parts.after.link_count == 0) return ty_cpu_backend.reduce(none, &parts.plan);
  TY_TRY(make_real(&parts.after, parts.after.output_count, &parts.plan.values));
  TY_TRY(ty_cpu_backend.reduce(none, &parts.plan));
  return mock_run_chain(none, &parts.after);
}

MOCK_SUPPORTS_ALL(fused_product)

ty_status mock_run_fused_product(const ty_queue *none, const ty_fused_product_plan *fused) {
  ty_fused_product_plan parts = *fused;
  if (parts.normalizes) {
    TY_TRY(ty_scratch(parts.norm.length * ty_size_of(parts.norm.dtype), &parts.norm.result));
    TY_TRY(ty_cpu_backend.normalize(none, &parts.norm));
    parts.plan.a.data = parts.norm.result;
  }
  if (parts.after.link_count == 0) return mock_run_product(none, &parts.plan);
  TY_TRY(make_real(&parts.after, parts.after.output_count, &parts.plan.c.data));
  TY_TRY(mock_run_product(none, &parts.plan));
  return mock_run_chain(none, &parts.after);
}

bool mock_supports_projections(const ty_projections_plan *plan) {
  return ty_is_half(plan->dtype) && plan->m <= TY_MOST_PROJECTED_ROWS;
}

ty_status mock_run_projections(const ty_queue *none, const ty_projections_plan *joined) {
  ty_projections_plan plan = *joined;
  if (plan.normalizes) {
    TY_TRY(ty_scratch(plan.k * ty_size_of(plan.dtype), &plan.norm.result));
    TY_TRY(ty_cpu_backend.normalize(none, &plan.norm));
    plan.x = plan.norm.result;
  }
  if (plan.after.link_count > 0) TY_TRY(make_real(&plan.after, plan.after.output_count, &plan.parts[0].result));
  if (plan.second_input) TY_TRY(make_real(&plan.after, plan.second_input, &plan.parts[1].result));
  for (int i = 0; i < plan.count; i++) TY_TRY(mock_run_linear(&plan, &plan.parts[i]));
  return plan.after.link_count > 0 ? mock_run_chain(none, &plan.after) : TY_OK;
}

MOCK_SUPPORTS_ALL(fused_normalize)

ty_status mock_run_fused_normalize(const ty_queue *none, const ty_fused_normalize_plan *fused) {
  ty_fused_normalize_plan parts = *fused;
  if (parts.before.link_count > 0) {
    TY_TRY(make_real(&parts.before, 0, ty_incoming_rows(&parts.plan)));
    TY_TRY(mock_run_chain(none, &parts.before));
  }
  if (parts.after.link_count == 0) return ty_cpu_backend.normalize(none, &parts.plan);
  TY_TRY(make_real(&parts.after, parts.after.output_count, &parts.plan.result));
  TY_TRY(ty_cpu_backend.normalize(none, &parts.plan));
  return mock_run_chain(none, &parts.after);
}
