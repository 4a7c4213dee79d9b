#include "ops/linalg/blocks.h"

static ty_blocks_plan plan_for(const ty_tensor *a) {
  return (ty_blocks_plan){ty_size_between(&a->shape, 0, ty_ndim(a) - 2), (int)ty_rows_of(a)};
}

/* It runs as an operation, as it may have the CPU's backend where its caller has a GPU's. */
static ty_status search(ty_job *job) {
  const ty_tensor *is_nonzero = ty_input(job, 0);
  ty_blocks_plan plan = plan_for(is_nonzero);
  ty_shape shape = ty_matrices_shape(ty_batch_of(is_nonzero), TY_BLOCK_ROWS, plan.n);
  TY_TRY(ty_packed_address(is_nonzero, &plan.is_nonzero));
  TY_TRY(ty_prepare_result(job, &shape, TY_INT32));
  plan.found = (int32_t *)ty_address(job->result);
  return job->backend->blocks(job->queue, &plan);
}

/* Gives NULL unless some matrix has n - 1 zeros, as it takes that many to split one into blocks. */
static ty_status find_nonzeros(const ty_tensor *a, ty_tensor **is_nonzero) {
  int64_t n = ty_rows_of(a);
  ty_scalar is_dense = ty_truth(true), fewest;
  ty_tensor *truths, *counts;
  *is_nonzero = NULL;
  if (n > 1 && ty_numel(a) > 0) TY_TRY(ty_reduce_to_scalar(TY_ALL, a, &is_dense));
  if (is_dense.integer) return TY_OK;
  TY_TRY(ty_cast(a, TY_BOOL, &truths));
  TY_TRY(ty_reduce(TY_SUM, truths, (int64_t[]){-2, -1}, 2, false, TY_INT64, NULL, &counts));
  TY_TRY(ty_reduce_to_scalar(TY_MIN, counts, &fewest));
  if (n * n - fewest.integer >= n - 1) *is_nonzero = truths;
  return TY_OK;
}

ty_status ty_find_blocks(const ty_job *job, const ty_tensor *a, ty_tensor **blocks) {
  static const ty_op op = {"blocks", search};
  ty_blocks_plan plan = plan_for(a);
  ty_tensor *is_nonzero, *found;
  *blocks = NULL;
  TY_TRY(find_nonzeros(a, &is_nonzero));
  if (!is_nonzero) return TY_OK;
  if (!TY_SUPPORTS(job, blocks, &plan)) TY_TRY(ty_to(is_nonzero, TY_CPU_DEVICE, TY_BOOL, false, &is_nonzero));
  TY_TRY(ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(is_nonzero))}, &found));
  return ty_to(found, job->device, TY_INT32, false, blocks);
}

static ty_tensor row_of(const ty_tensor *blocks, int row) {
  ty_tensor view = *blocks;
  ty_slice_axis(&view, ty_ndim(&view) - 2, row, 1, 1);
  return view;
}

ty_status ty_order_columns(const ty_tensor *a, const ty_tensor *blocks, ty_tensor **ordered) {
  ty_tensor order = row_of(blocks, TY_COLUMN_ORDER);
  ty_broadcast_view(&order, &a->shape);
  return ty_gather(a, -1, &order, NULL, ordered);
}

ty_status ty_restore_unknowns(const ty_tensor *x, const ty_tensor *blocks, ty_tensor **restored) {
  ty_tensor places = ty_transposed(row_of(blocks, TY_COLUMN_PLACES));
  ty_broadcast_view(&places, &x->shape);
  return ty_gather(x, -2, &places, NULL, restored);
}

ty_status ty_undo_sign_of_order(ty_tensor *terms, const ty_tensor *blocks) {
  ty_tensor row = row_of(blocks, TY_ORDER_SIGN), signs = ty_first_columns(&row, 1);
  return TY_APPLY_INTO(mul, terms, TY_TENSOR(terms), TY_TENSOR(&signs));
}

/* Negating a column undoes the sign of the order. */
ty_status ty_keep_blocks(const ty_tensor *a, const ty_tensor *blocks, ty_tensor **kept) {
  ty_tensor of_rows = ty_transposed(row_of(blocks, TY_BLOCKS_OF_ROWS));
  ty_tensor of_columns = row_of(blocks, TY_BLOCKS_OF_COLUMNS), *is_inside, *inside;
  TY_TRY(TY_APPLY(eq, &is_inside, TY_TENSOR(&of_rows), TY_TENSOR(&of_columns)));
  TY_TRY(TY_APPLY(mul, &inside, TY_TENSOR(a), TY_TENSOR(is_inside)));
  TY_TRY(ty_order_columns(inside, blocks, kept));
  ty_tensor first = ty_first_columns(*kept, 1);
  return ty_undo_sign_of_order(&first, blocks);
}
