/* Writing, adding or reducing along one dimension by an index tensor. */
#include "ops/indexing/scatter.h"

#include "ops/compose.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/selection.h"
#include "ops/reductions/fold.h"

/* In the order of the declaration's choices. */
enum { REDUCE_SUM, REDUCE_PROD, REDUCE_MEAN, REDUCE_AMAX, REDUCE_AMIN };

typedef struct {
  int64_t dim;
  bool one_each;
  ty_scalar alpha;
  bool is_distinct;
  int reduction;
  bool include_self;
} scatter_arguments;

static ty_shape picked_shape(const ty_picking *picking) {
  if (picking->one_each) return picking->index.shape;
  ty_shape shape = picking->tensor.shape;
  shape.sizes[picking->axis] = picking->index.shape.sizes[0];
  return shape;
}

/* Where the index has a position for each element, the source may be larger, and only its first elements count. */
static ty_status read_source(const ty_job *job, const ty_picking *picking, ty_tensor *source) {
  *source = ty_at_least_1d(ty_input(job, 2));
  ty_shape picked = picked_shape(picking);
  TY_TRY(ty_check_same_dtypes(&picking->tensor, source));
  for (int axis = 0; picking->one_each && axis < ty_min(picked.ndim, ty_ndim(source)); axis++)
    source->shape.sizes[axis] = ty_min(source->shape.sizes[axis], picked.sizes[axis]);
  if (ty_same_shape(&source->shape, &picked)) return TY_OK;
  return TY_REFUSE("expected a source of shape %s%s, got %s", ty_shape_text(&picked).text,
                   picking->one_each ? " or larger" : "", ty_shape_text(&ty_input(job, 2)->shape).text);
}

/* Starts the result as a copy of the first operand. That happens in place if no write can change what is still to be
 * read. Any other `out` is written last, so that a bad position leaves it as it was. */
static ty_status start_from_subject(ty_job *job, ty_picking *picking) {
  const ty_tensor *subject = ty_input(job, 0), *source = ty_input(job, 2);
  ty_tensor *out = job->out;
  TY_TRY(ty_check_out(job, &subject->shape, subject->dtype));
  if (out && out->dtype == subject->dtype && ty_same_elements(out, subject) && !(source && ty_may_overlap(out, source)))
    job->result = out;
  else
    TY_TRY(ty_clone(subject, TY_DEFAULT_DTYPE, NULL, false, &job->result));
  picking->tensor = ty_at_least_1d(job->result);
  return TY_OK;
}

static ty_status write_picked(const ty_job *job, const ty_picking *picking, ty_operand value, bool may_repeat) {
  ty_selection selection = {picking->tensor, .at = picking->axis, .one_each = picking->one_each};
  TY_TRY(ty_pick_positions(job, &selection, picking->axis, &picking->index));
  selection.may_repeat = may_repeat;
  return ty_scatter_selection(job, &selection, value);
}

static ty_status replace(ty_job *job) {
  const scatter_arguments *given = job->call->arguments;
  ty_picking picking;
  ty_tensor source;
  ty_operand value = job->operands[2];
  TY_TRY(ty_read_picking(job, given->dim, given->one_each, &picking));
  if (value.tensor) {
    TY_TRY(read_source(job, &picking, &source));
    value.tensor = &source;
  }
  TY_TRY(start_from_subject(job, &picking));
  return write_picked(job, &picking, value, !given->is_distinct);
}

/* An index that is only expanded to the elements names whole slices. */
static void prefer_slices(ty_picking *picking) {
  ty_tensor *index = &picking->index;
  if (!picking->one_each || ty_numel(index) == 0) return;
  for (int axis = 0; axis < ty_ndim(index); axis++)
    if (axis != picking->axis && index->strides[axis] != 0 && index->shape.sizes[axis] > 1) return;
  ty_swap_axes(index, 0, picking->axis);
  index->shape.ndim = 1;
  picking->one_each = false;
}

static ty_dtype widened(ty_dtype dtype) { return ty_math_dtype(ty_total_dtype(dtype)); }

static ty_status fold_into(const ty_job *job, int fold, ty_picking *picking, const ty_tensor *source, ty_scalar alpha) {
  ty_tensor reached = picking->tensor, *sums, *terms, *indices;
  ty_dtype dtype = reached.dtype == TY_BOOL || fold != TY_FOLD_SUM ? widened(reached.dtype) : reached.dtype;
  ty_locator locator = {TY_FAULT_POSITION, reached.shape.sizes[picking->axis], 1};
  bool is_scaled = ty_scalar_real(alpha) != 1;
  prefer_slices(picking);
  TY_TRY(ty_prepare_index(job, ty_numel(source) > 0 && !ty_may_overlap(&reached, &picking->index), &picking->index,
                          &locator));
  if (ty_numel(source) == 0) return TY_OK;
  reached.shape = source->shape;
  reached.shape.sizes[picking->axis] = locator.size;
  TY_TRY(ty_contiguous(&picking->index, &indices));
  TY_TRY(ty_packed_as(&reached, dtype, &sums));
  TY_TRY(ty_packed_as(source, is_scaled ? ty_math_dtype(dtype) : dtype, &terms));
  if (is_scaled) TY_TRY(TY_APPLY(mul, &terms, TY_TENSOR(terms), TY_NUMBER(alpha)));
  locator.count = ty_numel(indices);

  ty_accumulate_plan plan = {.dtype = dtype,
                             .sizes = ty_sizes_around(&source->shape, picking->axis),
                             .source = ty_address(terms),
                             .indices = (const int64_t *)ty_address(indices),
                             .index_per_element = picking->one_each,
                             .target = ty_address(sums),
                             .locator = locator,
                             .source_dtype = terms->dtype,
                             .fold = fold};
  TY_TRY(job->backend->accumulate(job->queue, &plan));
  return ty_address(sums) == ty_address(&reached) ? TY_OK : ty_run_copy(job, &reached, sums);
}

/* Whole slices take their parts along, as a last axis. Single elements go one part after the other. */
static ty_status add_complex_to(const ty_job *job, const ty_picking *picking, const ty_tensor *source,
                                ty_scalar alpha) {
  ty_tensor *terms, *index;
  bool is_scaled = ty_scalar_real(alpha) != 1 || ty_scalar_imaginary(alpha) != 0;
  TY_TRY(is_scaled ? TY_APPLY(mul, &terms, TY_TENSOR(source), TY_NUMBER(alpha)) : ty_contiguous(source, &terms));
  if (!picking->one_each && ty_ndim(terms) < TY_MAX_DIMS) {
    ty_picking pairs = *picking;
    ty_view_as_pairs(&pairs.tensor);
    ty_view_as_pairs(terms);
    return fold_into(job, TY_FOLD_SUM, &pairs, terms, ty_integer(1));
  }
  bool would_change = ty_may_overlap(&picking->tensor, &picking->index);
  if (would_change) TY_TRY(ty_clone(&picking->index, TY_DEFAULT_DTYPE, NULL, false, &index));
  for (int part = TY_REAL_PART; part <= TY_IMAGINARY_PART; part++) {
    ty_picking parts = {ty_part_of(picking->tensor, part), would_change ? *index : picking->index, picking->axis,
                        picking->one_each};
    ty_tensor addends = ty_part_of(*terms, part);
    TY_TRY(fold_into(job, TY_FOLD_SUM, &parts, &addends, ty_integer(1)));
  }
  return TY_OK;
}

static ty_status accumulate(ty_job *job) {
  const scatter_arguments *given = job->call->arguments;
  ty_picking picking;
  ty_tensor source;
  ty_scalar alpha;
  TY_TRY(ty_read_picking(job, given->dim, given->one_each, &picking));
  TY_TRY(read_source(job, &picking, &source));
  TY_TRY(ty_read_scale("alpha", given->alpha, source.dtype, &alpha));
  TY_TRY(start_from_subject(job, &picking));
  return ty_is_complex(source.dtype) ? add_complex_to(job, &picking, &source, alpha)
                                     : fold_into(job, TY_FOLD_SUM, &picking, &source, alpha);
}

/* ---- Other reductions ---- */

static ty_status count_terms(const ty_job *job, ty_picking picking, bool include_self, ty_tensor **counts) {
  ty_dtype dtype = ty_numel(&picking.index) < INT32_MAX ? TY_INT32 : TY_INT64;
  ty_tensor *ones;
  TY_TRY(ty_temporary(job, &picking.tensor.shape, dtype, counts));
  TY_TRY(ty_temporary(job, &picking.index.shape, dtype, &ones));
  TY_TRY(ty_run_fill(job, *counts, ty_integer(include_self)));
  TY_TRY(ty_run_fill(job, ones, ty_integer(1)));
  picking.tensor = **counts;
  TY_TRY(fold_into(job, TY_FOLD_SUM, &picking, ones, ty_integer(1)));
  return include_self ? TY_OK : TY_APPLY_INTO(maximum, *counts, TY_TENSOR(*counts), TY_NUMBER(ty_integer(1)));
}

/* The sums are wide, as they may overflow where the means do not. */
static ty_status average_into(const ty_job *job, ty_picking picking, const ty_tensor *source, bool include_self) {
  ty_tensor target = picking.tensor, *sums, *counts;
  TY_TRY(count_terms(job, picking, include_self, &counts));
  TY_TRY(ty_packed_as(&target, widened(target.dtype), &sums));
  TY_TRY(ty_cast(counts, sums->dtype, &counts));
  picking.tensor = *sums;
  TY_TRY(fold_into(job, TY_FOLD_SUM, &picking, source, ty_integer(1)));
  TY_TRY(ty_run_in_target_dtype(job, ty_is_float(sums->dtype) ? TY_OP_div : TY_OP_floor_divide, sums, sums, counts));
  return ty_address(sums) == ty_address(&target) ? TY_OK : ty_run_copy(job, &target, sums);
}

/* What the picked places hold is replaced by 0 or 1, or for an extreme by any one of their terms. */
static ty_status forget_picked(const ty_job *job, int fold, ty_picking *picking, const ty_tensor *source) {
  ty_tensor *index;
  if (ty_may_overlap(&picking->tensor, &picking->index)) {
    TY_TRY(ty_clone(&picking->index, TY_DEFAULT_DTYPE, NULL, false, &index));
    picking->index = *index;
  }
  bool is_extreme = fold == TY_FOLD_MIN || fold == TY_FOLD_MAX;
  return write_picked(job, picking, (ty_operand){is_extreme ? source : NULL, ty_integer(fold == TY_FOLD_PRODUCT)},
                      false);
}

static ty_status reduce(ty_job *job) {
  static const int folds[] = {[REDUCE_SUM] = TY_FOLD_SUM,
                              [REDUCE_PROD] = TY_FOLD_PRODUCT,
                              [REDUCE_MEAN] = TY_FOLD_SUM,
                              [REDUCE_AMAX] = TY_FOLD_MAX,
                              [REDUCE_AMIN] = TY_FOLD_MIN};
  const scatter_arguments *given = job->call->arguments;
  ty_picking picking;
  ty_tensor source;
  TY_TRY(ty_read_picking(job, given->dim, true, &picking));
  TY_TRY(read_source(job, &picking, &source));
  if (given->reduction == REDUCE_MEAN && source.dtype == TY_BOOL) return TY_REFUSE("bools have no mean");
  TY_TRY(start_from_subject(job, &picking));
  if (!given->include_self) TY_TRY(forget_picked(job, folds[given->reduction], &picking, &source));
  if (given->reduction == REDUCE_MEAN) return average_into(job, picking, &source, given->include_self);
  return fold_into(job, folds[given->reduction], &picking, &source, ty_integer(1));
}

/* ---- Entries ---- */

static ty_status dispatch_scatter(const ty_op *op, const ty_tensor *tensor, const ty_tensor *index, ty_operand source,
                                  const scatter_arguments *given, ty_tensor *out, ty_tensor **result) {
  return ty_dispatch(&(ty_call){op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(index), source), out, .arguments = given},
                     result);
}

ty_status ty_scatter(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_operand source, ty_tensor *out,
                     ty_tensor **result) {
  static const ty_op op = {"scatter", replace, TY_TAKES_ANY_DTYPE};
  return dispatch_scatter(&op, tensor, index, source, &(scatter_arguments){dim, true}, out, result);
}

ty_status ty_scatter_distinct(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                              ty_tensor **result) {
  static const ty_op op = {"scatter", replace, TY_TAKES_COMPLEX};
  scatter_arguments given = {dim, true, .is_distinct = true};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, NULL, result);
}

ty_status ty_index_copy(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                        ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"index_copy", replace, TY_TAKES_ANY_DTYPE};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &(scatter_arguments){dim, false}, out,
                          result);
}

ty_status ty_scatter_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                         ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"scatter_add", accumulate, TY_TAKES_COMPLEX};
  scatter_arguments given = {dim, true, ty_integer(1)};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, out, result);
}

ty_status ty_scatter_reduce(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                            int reduction, bool include_self, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"scatter_reduce", reduce};
  scatter_arguments given = {dim, true, .reduction = reduction, .include_self = include_self};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, out, result);
}

ty_status ty_index_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                       ty_scalar alpha, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"index_add", accumulate, TY_TAKES_COMPLEX};
  scatter_arguments given = {dim, false, alpha};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, out, result);
}
