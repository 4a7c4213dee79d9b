#include "ops/indexing/selection.h"

#include "core/walk.h"
#include "ops/compose.h"

#include <inttypes.h>

/* ---- Positions ---- */

ty_status ty_check_positions(const ty_tensor *positions) {
  if (ty_is_integer(positions->dtype)) return TY_OK;
  return TY_REFUSE("an index tensor must have an integer dtype, got %s", ty_dtype_name(positions->dtype));
}

/* `earlier` is for TY_OP_locate_further, and has the shape of the positions. */
static ty_status locate(const ty_job *job, ty_op_id locator, const ty_tensor *positions, int64_t size, int64_t stride,
                        const ty_tensor *earlier, ty_tensor **offsets) {
  TY_TRY(ty_check_positions(positions));
  if (size == 0 && ty_numel(positions) > 0) return TY_REFUSE("every position is out of range for a size of 0");
  ty_tensor *capped = NULL;
  if (positions->dtype == TY_UINT64) /* huge ones would turn negative, and count from the end */
    TY_TRY(TY_APPLY(minimum, &capped, TY_TENSOR(positions), TY_NUMBER(ty_integer(INT64_MAX))));
  TY_TRY(ty_temporary(job, &positions->shape, TY_INT64, offsets));

  ty_map_plan plan;
  plan.op = locator;
  plan.math = TY_INT64;
  ty_walk_start(&plan.walk, &positions->shape);
  ty_walk_add(&plan.walk, *offsets);
  ty_walk_add(&plan.walk, capped ? capped : positions);
  ty_walk_add_value(&plan.walk, (uint64_t)size, TY_INT64);
  ty_walk_add_value(&plan.walk, (uint64_t)stride, TY_INT64);
  if (earlier) ty_walk_add(&plan.walk, earlier);
  return ty_run_map(job, &plan);
}

ty_status ty_locate(const ty_job *job, ty_op_id locator, const ty_tensor *positions, int64_t size, int64_t stride,
                    ty_tensor **offsets) {
  return locate(job, locator, positions, size, stride, NULL, offsets);
}

static ty_op_id op_of(const ty_locator *locator) {
  return locator->fault == TY_FAULT_LABEL ? TY_OP_locate_label : TY_OP_locate;
}

ty_status ty_prepare_index(const ty_job *job, bool may_defer, ty_tensor *index, ty_locator *locator) {
  if (locator->fault == TY_FAULT_NONE) return TY_OK;
  ty_tensor distinct = *index, *places;
  for (int axis = 0; axis < ty_ndim(index); axis++)
    if (index->strides[axis] == 0) distinct.shape.sizes[axis] = ty_min(index->shape.sizes[axis], 1);
  locator->count = ty_numel(&distinct);
  if (may_defer && locator->size > 0 && index->dtype == TY_INT64 && ty_tensor_is_contiguous(&distinct)) {
    locator->blame = job->blame;
    return TY_OK;
  }
  TY_TRY(ty_locate(job, op_of(locator), &distinct, locator->size, 1, &places));
  ty_broadcast_view(places, &index->shape);
  *index = *places;
  locator->fault = TY_FAULT_NONE;
  return TY_OK;
}

static const ty_locator OF_BYTES = {TY_FAULT_NONE, INT64_MAX, 1};

/* Gives the selection offsets of its own, in bytes. */
static ty_status locate_in_bytes(const ty_job *job, ty_selection *selection) {
  ty_locator *locator = &selection->locator;
  ty_tensor *offsets;
  if (locator->fault == TY_FAULT_NONE) return TY_OK;
  TY_TRY(ty_locate(job, op_of(locator), &selection->offsets, locator->size, locator->stride, &offsets));
  selection->offsets = *offsets;
  *locator = OF_BYTES;
  return TY_OK;
}

/* The first index is kept as it is, since it is often the only one. */
static ty_status add_offsets(const ty_job *job, ty_selection *selection, const ty_tensor *index, ty_locator locator) {
  ty_selection added = {.offsets = *index, .locator = locator};
  ty_tensor *sum = &added.offsets;
  const ty_tensor *earlier = selection->offsets.storage ? &selection->offsets : NULL;
  if (earlier) TY_TRY(locate_in_bytes(job, selection));
  if (earlier && locator.fault == TY_FAULT_POSITION && ty_same_shape(&earlier->shape, &index->shape)) {
    TY_TRY(locate(job, TY_OP_locate_further, index, locator.size, locator.stride, earlier, &sum));
    added.locator = OF_BYTES;
  } else if (earlier) {
    TY_TRY(locate_in_bytes(job, &added));
    TY_TRY(TY_APPLY(add, &sum, TY_TENSOR(earlier), TY_TENSOR(&added.offsets)));
  }
  selection->offsets = *sum;
  selection->locator = added.locator;
  return TY_OK;
}

static ty_status pick(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *index, int fault) {
  ty_locator locator = {fault, selection->base.shape.sizes[axis], ty_byte_stride(&selection->base, axis)};
  TY_TRY(ty_check_positions(index));
  ty_remove_axis(&selection->base, axis);
  selection->may_repeat = true;
  selection->stride_bits |= locator.stride;
  return add_offsets(job, selection, index, locator);
}

ty_status ty_pick_positions(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *positions) {
  return pick(job, selection, axis, positions, TY_FAULT_POSITION);
}

ty_status ty_pick_labels(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *labels) {
  return pick(job, selection, axis, labels, TY_FAULT_LABEL);
}

/* ---- Masks ---- */

ty_status ty_check_mask_covers(const ty_tensor *mask, const ty_shape *shape, int axis) {
  for (int own = 0; own < ty_ndim(mask); own++)
    if (axis + own >= shape->ndim || mask->shape.sizes[own] != shape->sizes[axis + own])
      return TY_REFUSE("a mask of shape %s does not match %s from dimension %d", ty_shape_text(&mask->shape).text,
                       ty_shape_text(shape).text, axis + 1);
  return TY_OK;
}

ty_status ty_true_indices(const ty_job *job, const ty_tensor *mask, ty_tensor **indices) {
  ty_tensor *packed;
  ty_scalar count;
  TY_TRY(ty_contiguous(mask, &packed));
  TY_TRY(ty_reduce_to_scalar(TY_SUM, packed, &count));
  TY_TRY(ty_temporary(job, &(ty_shape){1, {count.integer}}, TY_INT64, indices));
  ty_compact_plan plan = {ty_address(packed), ty_numel(packed), (int64_t *)ty_address(*indices), count.integer};
  return count.integer > 0 ? job->backend->compact(job->queue, &plan) : TY_OK;
}

/* Takes the last axis off the row-major `indices` of `covered`, and gives the offsets along it. */
static ty_status peel_axis(ty_tensor *covered, ty_tensor *indices, ty_tensor **offsets, int64_t *stride) {
  int axis = ty_ndim(covered) - 1;
  int64_t size = axis >= 0 ? covered->shape.sizes[axis] : 1;
  *stride = axis >= 0 ? ty_byte_stride(covered, axis) : 0;
  for (; axis > 0 && ty_byte_stride(covered, axis - 1) == size * *stride; axis--)
    size *= covered->shape.sizes[axis - 1];
  covered->shape.ndim = (int)ty_max(axis, 0);
  *offsets = indices;
  if (axis > 0 && size > 0) {
    TY_TRY(TY_APPLY(remainder, offsets, TY_TENSOR(indices), TY_NUMBER(ty_integer(size))));
    TY_TRY(TY_APPLY_INTO(floor_divide, indices, TY_TENSOR(indices), TY_NUMBER(ty_integer(size))));
  }
  return TY_APPLY_INTO(mul, *offsets, TY_TENSOR(*offsets), TY_NUMBER(ty_integer(*stride)));
}

ty_status ty_pick_masked(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *mask) {
  TY_TRY(ty_check_mask_covers(mask, &selection->base.shape, axis));
  ty_tensor covered = selection->base, *indices, *offsets;
  covered.shape = mask->shape;
  for (int own = 0; own < ty_ndim(mask); own++) {
    covered.strides[own] = selection->base.strides[axis];
    ty_remove_axis(&selection->base, axis);
  }
  TY_TRY(ty_true_indices(job, mask, &indices));
  do {
    int64_t stride;
    TY_TRY(peel_axis(&covered, indices, &offsets, &stride));
    selection->stride_bits |= stride;
    TY_TRY(add_offsets(job, selection, offsets, OF_BYTES));
  } while (ty_ndim(&covered) > 0);
  return TY_OK;
}

/* ---- Moving the elements ---- */

/* The base and the offsets, as views that broadcast to the shape of the picked elements, which the first has. */
typedef struct {
  ty_tensor displaced, displacements;
} aligned_views;

static ty_status align(const ty_selection *selection, aligned_views *views) {
  const ty_tensor *offsets = &selection->offsets;
  int64_t numel;
  *views = (aligned_views){selection->base, *offsets};
  if (selection->one_each) {
    ty_insert_axis(&views->displaced, selection->at, 1, 0);
    views->displaced.shape = offsets->shape;
    return TY_OK;
  }
  TY_TRY(ty_check_ndim(ty_ndim(&selection->base) + ty_ndim(offsets)));
  for (int axis = 0; axis < ty_ndim(offsets); axis++)
    ty_insert_axis(&views->displaced, selection->at + axis, offsets->shape.sizes[axis], 0);
  for (int axis = selection->at; axis < ty_ndim(&selection->base); axis++)
    ty_insert_axis(&views->displacements, ty_ndim(&views->displacements), 1, 0);
  return ty_shape_numel(&views->displaced.shape, &numel);
}

static bool has_elements(const ty_selection *selection) {
  return ty_numel(&selection->base) > 0 && ty_numel(&selection->offsets) > 0;
}

ty_status ty_run_index(const ty_job *job, ty_index_plan *plan) {
  enum { WORD = sizeof(uint64_t) };
  ty_walk *walk = &plan->walk;
  ty_plan_operand *plain = &walk->operands[TY_PLAIN], *displaced = &walk->operands[TY_DISPLACED];
  ty_dtype dtype = displaced->dtype;
  if (ty_is_complex(dtype)) plain->dtype = displaced->dtype = TY_UINT64;
  if (dtype != TY_COMPLEX128) return job->backend->index(job->queue, plan);

  bool has_rows = plain->strides[0] == ty_size_of(dtype) && displaced->strides[0] == ty_size_of(dtype) &&
                  walk->operands[TY_DISPLACEMENTS].strides[0] == 0;
  if (has_rows && !plan->place_bytes) {
    plain->strides[0] = displaced->strides[0] = WORD;
    walk->sizes[0] *= 2;
    walk->numel *= 2;
  } else {
    TY_TRY(job->backend->index(job->queue, plan));
    plain->data += WORD;
    displaced->data += WORD;
  }
  return job->backend->index(job->queue, plan);
}

static ty_status move(const ty_job *job, const ty_selection *selection, const aligned_views *views, ty_operand plain,
                      ty_index_plan *plan) {
  enum { WIDEST_ACCESS = 256 };
  plan->granule = (int64_t)1 << __builtin_ctzll((uint64_t)selection->stride_bits | WIDEST_ACCESS);
  plan->locator = selection->locator;
  if (!plain.tensor && views->displaced.dtype == TY_COMPLEX128) { /* it is too large to go by value */
    ty_tensor *holder;
    TY_TRY(ty_temporary(job, &(ty_shape){0}, TY_COMPLEX128, &holder));
    TY_TRY(ty_run_fill(job, holder, plain.scalar));
    plain.tensor = holder;
  }
  ty_walk_start(&plan->walk, &views->displaced.shape);
  if (plain.tensor)
    ty_walk_add(&plan->walk, plain.tensor);
  else
    TY_TRY(ty_walk_add_scalar(&plan->walk, plain.scalar, views->displaced.dtype));
  if (plan->walk.numel == 0) return TY_OK;
  ty_walk_add(&plan->walk, &views->displaced);
  ty_walk_add(&plan->walk, &views->displacements);
  /* Row-major order says which of several writes to one place is the last. */
  ty_walk_merge(&plan->walk);
  return ty_run_index(job, plan);
}

/* A bad position must leave an `out` as it was, and the CPU checks those of a gather only as it goes. */
ty_status ty_gather_selection(ty_job *job, ty_selection *selection) {
  aligned_views views;
  TY_TRY(ty_prepare_index(job, !job->out && has_elements(selection), &selection->offsets, &selection->locator));
  TY_TRY(align(selection, &views));
  TY_TRY(ty_prepare_result(job, &views.displaced.shape, views.displaced.dtype));
  return move(job, selection, &views, (ty_operand){job->result}, &(ty_index_plan){.scatters = false});
}

static bool overwrites_index(const ty_selection *selection) {
  if (selection->locator.fault == TY_FAULT_NONE) return false;
  ty_tensor target = selection->base;
  ty_insert_axis(&target, 0, selection->locator.size, selection->locator.stride / ty_size_of(target.dtype));
  return ty_may_overlap(&target, &selection->offsets);
}

static ty_status scatter(const ty_job *job, ty_selection *selection, ty_operand value, int64_t place_bytes) {
  aligned_views views;
  bool may_defer = has_elements(selection) && !overwrites_index(selection);
  TY_TRY(ty_prepare_index(job, may_defer, &selection->offsets, &selection->locator));
  TY_TRY(align(selection, &views));
  if (value.tensor) TY_TRY(ty_check_broadcasts_to(&value.tensor->shape, &views.displaced.shape));
  return move(job, selection, &views, value, &(ty_index_plan){.scatters = true, .place_bytes = place_bytes});
}

/* A GPU writes in no fixed order. So an offset that occurs again later along `axis` is made negative, and writes
 * nothing. */
static ty_status drop_overwritten(const ty_job *job, const ty_tensor *offsets, int axis) {
  ty_tensor *sorted, *order, *comes_again;
  int64_t count = offsets->shape.sizes[axis];
  if (count < 2 || ty_numel(offsets) == 0) return TY_OK;
  TY_TRY(ty_sort(offsets, axis + 1, false, &sorted, &order));
  ty_tensor earlier = *sorted, later = *sorted;
  ty_slice_axis(&earlier, axis, 0, count - 1, 1);
  ty_slice_axis(&later, axis, 1, count - 1, 1);
  TY_TRY(TY_APPLY(eq, &comes_again, TY_TENSOR(&earlier), TY_TENSOR(&later)));
  TY_TRY(TY_APPLY_INTO(where, &earlier, TY_TENSOR(comes_again), TY_NUMBER(ty_integer(-1)), TY_TENSOR(&earlier)));
  ty_selection back = {*offsets, .at = axis, .one_each = true};
  TY_TRY(ty_pick_positions(job, &back, axis, order));
  return scatter(job, &back, (ty_operand){sorted}, 0);
}

/* The backend's own way to find the last writers takes a word for each place, so it needs one index that is not too
 * sparse. Gives 0 otherwise. */
static int64_t place_bytes_of(const ty_selection *selection) {
  enum { PLACES_PER_WRITER = 16, FEW_PLACES = 1 << 20 };
  const ty_locator *locator = &selection->locator;
  int64_t writers = ty_numel(&selection->offsets), size = ty_size_of(selection->base.dtype);
  if (locator->fault == TY_FAULT_NONE || writers > INT32_MAX) return 0;
  int64_t places =
      selection->one_each ? (ty_span(&selection->base) + locator->size * locator->stride) / size : locator->size;
  if (places > FEW_PLACES && places / PLACES_PER_WRITER > writers) return 0;
  return selection->one_each ? size : ty_max(locator->stride, size);
}

ty_status ty_scatter_selection(const ty_job *job, ty_selection *selection, ty_operand value) {
  const ty_tensor *offsets = &selection->offsets;
  int64_t rivals = selection->one_each ? offsets->shape.sizes[selection->at] : ty_numel(offsets);
  bool has_race =
      job->device.kind == TY_CUDA && selection->may_repeat && rivals > 1 && value.tensor && ty_numel(value.tensor) > 1;
  int64_t place_bytes = has_race ? place_bytes_of(selection) : 0;
  if (has_race && !place_bytes) {
    TY_TRY(locate_in_bytes(job, selection));
    ty_tensor lines = *offsets;
    if (!selection->one_each) ty_set_contiguous_shape(&lines, &(ty_shape){1, {rivals}});
    TY_TRY(drop_overwritten(job, &lines, selection->one_each ? selection->at : 0));
  }
  return scatter(job, selection, value, place_bytes);
}
