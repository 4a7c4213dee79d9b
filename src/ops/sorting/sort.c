/* Sorting, and what follows from it. */
#include "ops/compose.h"
#include "ops/indexing/selection.h"

#include <inttypes.h>

typedef struct {
  int64_t dim;
  bool descending, gives_values;
  const int64_t *kept; /* NULL for all */
} sort_arguments;

/* Puts the last axis of `rows` back where it came from. */
static ty_status restore_axis(const ty_job *job, ty_tensor *rows, int axis, ty_tensor **result) {
  ty_swap_axes(rows, axis, ty_ndim(rows) - 1);
  if (ty_ndim(ty_input(job, 0)) == 0 && ty_numel(rows) == 1) ty_remove_axis(rows, 0);
  return ty_contiguous(rows, result);
}

static ty_status sort(ty_job *job) {
  const sort_arguments *given = job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0)), *rows, *values = NULL, *positions = NULL;
  int axis, last = ty_ndim(&tensor) - 1;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  int64_t length = tensor.shape.sizes[axis], kept = given->kept ? *given->kept : length;
  if (kept < 0 || kept > length)
    return TY_REFUSE("cannot take %" PRId64 " of the %" PRId64 " elements along dimension %d", kept, length, axis + 1);

  ty_swap_axes(&tensor, axis, last);
  ty_shape shape = tensor.shape;
  shape.sizes[last] = kept;
  if (given->gives_values) TY_TRY(ty_temporary(job, &shape, tensor.dtype, &values));
  if (!given->gives_values || job->call->further[0]) TY_TRY(ty_temporary(job, &shape, TY_INT64, &positions));
  if (kept > 0 && ty_numel(&tensor) > 0) {
    TY_TRY(ty_contiguous(&tensor, &rows));
    ty_sort_plan plan = {tensor.dtype,
                         given->descending,
                         ty_numel(rows) / length,
                         length,
                         kept,
                         ty_address(rows),
                         values ? ty_address(values) : NULL,
                         positions ? (int64_t *)ty_address(positions) : NULL};
    TY_TRY(job->backend->sort(job->queue, &plan));
  }
  if (positions) TY_TRY(restore_axis(job, positions, axis, values ? &job->further[0] : &job->result));
  return values ? restore_axis(job, values, axis, &job->result) : TY_OK;
}

static ty_status dispatch_sort(const ty_op *op, const ty_tensor *tensor, const sort_arguments *given, ty_tensor **first,
                               ty_tensor **second) {
  return ty_dispatch(&(ty_call){op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = given, .further = {second}}, first);
}

ty_status ty_sort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **values, ty_tensor **positions) {
  static const ty_op op = {"sort", sort};
  return dispatch_sort(&op, tensor, &(sort_arguments){dim, descending, true}, values, positions);
}

ty_status ty_argsort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **positions) {
  static const ty_op op = {"argsort", sort};
  return dispatch_sort(&op, tensor, &(sort_arguments){dim, descending, false}, positions, NULL);
}

ty_status ty_topk(const ty_tensor *tensor, int64_t k, int64_t dim, bool largest, ty_tensor **values,
                  ty_tensor **positions) {
  static const ty_op op = {"topk", sort};
  return dispatch_sort(&op, tensor, &(sort_arguments){dim, largest, true, &k}, values, positions);
}

/* ---- unique ---- */

static ty_tensor part_of(const ty_tensor *vector, int64_t skipped_first, int64_t skipped_last) {
  ty_tensor part = *vector;
  ty_slice_axis(&part, 0, skipped_first, ty_max(ty_numel(vector) - skipped_first - skipped_last, 0), 1);
  return part;
}

/* True at the start of each run of equal elements, and once more past the end. */
static ty_status mark_runs(const ty_job *job, const ty_tensor *sorted, ty_tensor **edges) {
  TY_TRY(ty_temporary(job, &(ty_shape){1, {ty_numel(sorted) + 1}}, TY_BOOL, edges));
  TY_TRY(ty_run_fill(job, *edges, ty_truth(true)));
  ty_tensor between = part_of(*edges, 1, 1), earlier = part_of(sorted, 0, 1), later = part_of(sorted, 1, 0);
  return TY_APPLY_INTO(ne, &between, TY_TENSOR(&earlier), TY_TENSOR(&later));
}

static ty_status find_inverse(ty_job *job, const ty_tensor *starts, const ty_tensor *order) {
  ty_tensor *runs, *inverse;
  TY_TRY(ty_cumsum(starts, 1, TY_INT64, NULL, &runs));
  TY_TRY(ty_temporary(job, &runs->shape, TY_INT64, &inverse));
  TY_TRY(ty_index_copy(inverse, 1, order, runs, inverse, NULL));
  ty_set_contiguous_shape(inverse, &ty_input(job, 0)->shape);
  job->further[0] = inverse;
  return TY_OK;
}

static ty_status find_counts(ty_job *job, const ty_tensor *edges) {
  ty_tensor *bounds;
  TY_TRY(ty_true_indices(job, edges, &bounds));
  ty_tensor starts = part_of(bounds, 0, 1), ends = part_of(bounds, 1, 0);
  return TY_APPLY(sub, &job->further[1], TY_TENSOR(&ends), TY_TENSOR(&starts));
}

static ty_status unique(ty_job *job) {
  ty_tensor *flat, *sorted, *order = NULL, *edges;
  TY_TRY(ty_flatten(ty_input(job, 0), 1, -1, &flat));
  TY_TRY(ty_sort(flat, 1, false, &sorted, job->call->further[0] ? &order : NULL));
  TY_TRY(mark_runs(job, sorted, &edges));
  ty_tensor starts = part_of(edges, 0, 1);
  if (order) TY_TRY(find_inverse(job, &starts, order));
  if (job->call->further[1]) TY_TRY(find_counts(job, edges));
  return ty_masked_select(sorted, &starts, &job->result);
}

ty_status ty_unique(const ty_tensor *tensor, ty_tensor **values, ty_tensor **inverse, ty_tensor **counts) {
  static const ty_op op = {"unique", unique};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .further = {inverse, counts}}, values);
}
