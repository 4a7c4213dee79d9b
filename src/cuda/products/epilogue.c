/* The chains that cuBLAS can run as it stores a product: an added row, the GELU of halves, or both; or a cast of halves
 * to float32. */
#include "cuda/kernel.h"

/* Whether an operand is walked as the result is, or as one of its rows, again and again. */
static bool lies_like(const ty_chain *chain, int operand, ty_dtype dtype, int64_t length) {
  const ty_plan_operand *given = &chain->operands[operand];
  int64_t covered = 1;
  for (int axis = 0; axis < chain->ndim; covered *= chain->sizes[axis++]) {
    if (chain->sizes[axis] == 1) continue;
    if (given->strides[axis] != (covered < length ? covered * ty_size_of(dtype) : 0)) return false;
    if (covered < length && covered * chain->sizes[axis] > length) return false;
  }
  return given->data && given->dtype == dtype;
}

static bool is_plain_link(const ty_link *link, ty_op_id op, ty_dtype dtype) {
  for (int i = 0; i < ty_op_rows[op].arity; i++)
    if (link->input_dtypes[i] != dtype) return false;
  return link->op == op && link->dtype == dtype && link->math == ty_math_dtype(dtype);
}

static bool only_widens(const ty_chain *chain, const ty_product_plan *plan) {
  const ty_link *link = chain->links;
  return ty_is_half(plan->dtype) && !plan->bias && chain->link_count == 1 && link->op == TY_OP_copy &&
         link->input_dtypes[0] == plan->dtype && link->dtype == TY_FLOAT32;
}

/* cuBLAS estimates the GELU too roughly for wider types than halves, and does not promise that its relu keeps NaN. */
bool gpu_find_epilogue(const ty_fused_product_plan *fused, ty_product_plan *plan, gpu_epilogue *epilogue) {
  const ty_chain *chain = &fused->after;
  const ty_link *link = chain->links, *end = link + chain->link_count;
  int value = chain->output_count;
  *plan = fused->plan;
  *epilogue = (gpu_epilogue){TY_OP_copy, only_widens(chain, plan) ? TY_FLOAT32 : plan->dtype};
  if (link == end) return true;
  if (chain->output_count != 1 || chain->stored[0] != chain->link_count - 1) return false;
  if (plan->batches > 1 || plan->m == 1 || plan->n == 1 || !lies_like(chain, 0, epilogue->dtype, chain->numel))
    return false;
  plan->c = (ty_matrix){chain->operands[0].data, false, plan->n, 0};
  if (epilogue->dtype != plan->dtype) return true;
  if (!plan->bias && is_plain_link(link, TY_OP_add, plan->dtype)) {
    int row = link->inputs[link->inputs[0] == value];
    if (link->inputs[link->inputs[0] != value] != value || !lies_like(chain, row, plan->dtype, plan->n)) return false;
    plan->bias = chain->operands[row].data;
    value = TY_CHAIN_OPERANDS;
    link++;
  }
  if (link == end) return true;
  epilogue->activation = TY_OP_gelu_tanh;
  return link + 1 == end && ty_is_half(plan->dtype) && is_plain_link(link, TY_OP_gelu_tanh, plan->dtype) &&
         link->inputs[0] == value;
}
