/* Indexing: positions and ranges cut a view, and tensors then pick from it. */
#include "ops/compose.h"
#include "ops/indexing/selection.h"

#include <inttypes.h>

typedef struct {
  const ty_index_entry *entries;
  int count;
  /* The subject (or the assigned value), then the tensor of each entry that has one. */
  ty_operand operands[1 + TY_MAX_DIMS];
  int operand_count;
} indexing;

static bool is_mask(const ty_tensor *tensor) { return tensor->dtype == TY_BOOL; }

static int axes_taken(const ty_index_entry *entry) {
  return entry->kind == TY_INDEX_TENSOR && is_mask(entry->tensor) ? ty_ndim(entry->tensor) : 1;
}

static ty_status read_entries(const ty_tensor *tensor, const ty_index_entry *entries, int count, ty_operand first,
                              indexing *index) {
  TY_TRY(ty_check_alive(tensor));
  TY_TRY(ty_check_ndim(count));
  index->entries = entries;
  index->count = count;
  index->operands[0] = first;
  index->operand_count = 1;
  int taken = 0;
  for (const ty_index_entry *entry = entries; entry < entries + count; entry++) {
    if (entry->kind == TY_INDEX_TENSOR) {
      TY_TRY(ty_check_alive(entry->tensor));
      index->operands[index->operand_count++] = (ty_operand){entry->tensor};
    }
    taken += axes_taken(entry);
  }
  if (taken <= ty_ndim(tensor)) return TY_OK;
  return TY_REFUSE("the index covers %d dimension%s, but the shape is %s", taken, taken == 1 ? "" : "s",
                   ty_shape_text(&tensor->shape).text);
}

/* ---- Cutting ---- */

/* `shape` is the tensor's own, and `axis` of it, for the messages. */
static ty_status resolve_range(const ty_index_entry *range, const ty_shape *shape, int axis, int64_t *first,
                               int64_t *count) {
  int64_t size = shape->sizes[axis], last;
  if (range->step < 1) return TY_REFUSE("the step of a range must be positive, got %" PRId64, range->step);
  /* An empty range may lie just outside the dimension. */
  int64_t from = range->first < 0 ? range->first + size + 1 : range->first;
  int64_t to = range->last < 0 ? range->last + size + 1 : range->last;
  *first = *count = 0;
  if (from >= 1 && from <= size + 1 && to == from - 1) return TY_OK;
  TY_TRY(ty_resolve_position(range->first, shape, axis, first));
  TY_TRY(ty_resolve_position(range->last, shape, axis, &last));
  if (last < *first)
    return TY_REFUSE("the range {%" PRId64 ",%" PRId64 "} runs backwards: use flip", range->first, range->last);
  *count = (last - *first) / range->step + 1;
  return TY_OK;
}

/* Leaves in `axes` where each index tensor starts in the view. */
static ty_status cut(const ty_tensor *tensor, const indexing *index, ty_tensor *view, int *axes) {
  *view = *tensor;
  int own = 0, axis = 0;
  for (const ty_index_entry *entry = index->entries; entry < index->entries + index->count; entry++) {
    int64_t first, count;
    if (entry->kind == TY_INDEX_POSITION) {
      TY_TRY(ty_resolve_position(entry->first, &tensor->shape, own, &first));
      ty_slice_axis(view, axis, first, 1, 1);
      ty_remove_axis(view, axis--);
    } else if (entry->kind == TY_INDEX_RANGE) {
      TY_TRY(resolve_range(entry, &tensor->shape, own, &first, &count));
      ty_slice_axis(view, axis, first, count, entry->step);
    } else if (entry->kind == TY_INDEX_TENSOR) {
      if (is_mask(entry->tensor)) TY_TRY(ty_check_mask_covers(entry->tensor, &tensor->shape, own));
      *axes++ = axis;
    }
    own += axes_taken(entry);
    axis += axes_taken(entry);
  }
  return TY_OK;
}

/* ---- Picking. Index tensors that are side by side keep their place; otherwise their dimensions come first. ---- */

static bool is_one_position(const ty_tensor *picker) { return ty_ndim(picker) == 0 && !is_mask(picker); }

static ty_status pick(const ty_job *job, const ty_tensor *tensor, ty_selection *selection) {
  const indexing *index = job->call->arguments;
  int axes[TY_MAX_DIMS] = {0};
  *selection = (ty_selection){0};
  TY_TRY(cut(tensor, index, &selection->base, axes));
  int ndim = ty_ndim(&selection->base), placed = 0;
  for (int i = 1; i < index->operand_count; i++) {
    const ty_tensor *picker = ty_input(job, i);
    int axis = axes[i - 1] - (ndim - ty_ndim(&selection->base));
    if (!is_one_position(picker)) selection->at = placed++ == 0 || axis == selection->at ? axis : 0;
    TY_TRY((is_mask(picker) ? ty_pick_masked : ty_pick_positions)(job, selection, axis, picker));
  }
  return TY_OK;
}

/* ---- Reading ---- */

static ty_status read_view(ty_job *job) {
  ty_tensor view;
  TY_TRY(cut(ty_input(job, 0), job->call->arguments, &view, (int[TY_MAX_DIMS]){0}));
  return ty_return(job, &view);
}

static ty_status read_picked(ty_job *job) {
  ty_selection selection;
  TY_TRY(pick(job, ty_input(job, 0), &selection));
  return ty_gather_selection(job, &selection);
}

ty_status ty_index(const ty_tensor *tensor, const ty_index_entry *entries, int count, ty_tensor **result) {
  static const ty_op view = {"index", read_view, TY_TAKES_ANY_DTYPE | TY_UNMANAGED};
  static const ty_op copy = {"index", read_picked, TY_TAKES_ANY_DTYPE};
  indexing index;
  TY_TRY(read_entries(tensor, entries, count, (ty_operand){tensor}, &index));
  return ty_dispatch(
      &(ty_call){index.operand_count > 1 ? &copy : &view, index.operands, index.operand_count, .arguments = &index},
      result);
}

/* ---- Assigning ---- */

/* An assigned tensor may have extra leading dimensions of size 1. */
static ty_tensor without_leading_ones(const ty_tensor *tensor) {
  ty_tensor view = *tensor;
  while (ty_ndim(&view) > 0 && view.shape.sizes[0] == 1) ty_remove_axis(&view, 0);
  return view;
}

static ty_status write_picked(ty_job *job) {
  ty_selection selection;
  TY_TRY(pick(job, job->out, &selection));
  return ty_scatter_selection(job, &selection, job->operands[0]);
}

/* One value under one mask needs no list of positions, and so no wait for the GPU. */
static ty_status fill_masked(ty_tensor *view, int axis, const ty_tensor *mask, ty_operand value) {
  ty_tensor aligned = *mask;
  while (ty_ndim(&aligned) < ty_ndim(view) - axis) ty_insert_axis(&aligned, ty_ndim(&aligned), 1, 0);
  return ty_masked_fill(view, &aligned, value, view, NULL);
}

static ty_status assign_picked(const ty_job *job, ty_operand value) {
  static const ty_op op = {"index", write_picked, TY_TAKES_ANY_DTYPE};
  indexing index = *(const indexing *)job->call->arguments;
  if (value.tensor) {
    ty_tensor *converted;
    TY_TRY(ty_to(value.tensor, job->device, job->out->dtype, false, &converted));
    if (ty_may_overlap(converted, job->out)) TY_TRY(ty_clone(converted, TY_DEFAULT_DTYPE, NULL, false, &converted));
    index.operands[0].tensor = converted;
  }
  return ty_dispatch(&(ty_call){&op, index.operands, index.operand_count, job->out, true, .arguments = &index}, NULL);
}

static ty_status assign(ty_job *job) {
  const indexing *index = job->call->arguments;
  ty_operand value = job->operands[0];
  ty_tensor view, trimmed;
  int axes[TY_MAX_DIMS] = {0};
  TY_TRY(cut(job->out, index, &view, axes));
  if (value.tensor) {
    trimmed = without_leading_ones(value.tensor);
    value.tensor = &trimmed;
  }
  if (index->operand_count == 1)
    return value.tensor ? ty_copy(&view, value.tensor, false) : ty_fill(&view, value.scalar);
  bool is_one_value =
      !value.tensor || (ty_ndim(value.tensor) == 0 &&
                        (ty_is_on_cpu(value.tensor) || ty_same_device(ty_device_of(value.tensor), job->device)));
  if (index->operand_count == 2 && is_mask(ty_input(job, 1)) && is_one_value && view.dtype != TY_STRING)
    return fill_masked(&view, axes[0], ty_input(job, 1), value);
  return assign_picked(job, value);
}

ty_status ty_index_assign(ty_tensor *tensor, const ty_index_entry *entries, int count, ty_operand value) {
  static const ty_op op = {"index assignment", assign, TY_TAKES_ANY_DTYPE | TY_UNMANAGED};
  indexing index;
  TY_TRY(read_entries(tensor, entries, count, value, &index));
  return ty_dispatch(&(ty_call){&op, index.operands, index.operand_count, tensor, true, .arguments = &index}, NULL);
}
