/* Writing or adding along one dimension by an index tensor. */
#include "ops/compose.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/selection.h"

typedef struct {
  int64_t dim;
  bool one_each;
  ty_scalar alpha;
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
  ty_selection selection = {picking.tensor, .at = picking.axis, .one_each = picking.one_each};
  TY_TRY(ty_pick_positions(job, &selection, picking.axis, &picking.index));
  return ty_scatter_selection(job, &selection, value);
}

/* To keep a float32 from drifting, the CPU sorts the terms by their places. Where the terms are single elements and
 * there are not many more places, it is quicker to copy the target into float64. */
static ty_dtype dtype_of_sums(const ty_job *job, const ty_picking *picking, ty_around_axis terms, int64_t places) {
  enum { SHORT_SLICE = 8, PLACES_PER_TERM = 8 };
  ty_dtype dtype = picking->tensor.dtype;
  bool widens = job->device.kind == TY_CPU && terms.along > TY_FEW_TERMS && places / PLACES_PER_TERM <= terms.along &&
                (picking->one_each || terms.inner < SHORT_SLICE);
  return dtype == TY_BOOL ? TY_INT64 : ty_is_float(dtype) && widens ? TY_FLOAT64 : ty_math_dtype(dtype);
}

static ty_status add_to(const ty_job *job, const ty_picking *picking, const ty_tensor *source, ty_scalar alpha) {
  ty_tensor reached = picking->tensor, *sums, *terms, *indices;
  int64_t size = reached.shape.sizes[picking->axis];
  ty_around_axis sizes = ty_sizes_around(&source->shape, picking->axis);
  ty_dtype dtype = dtype_of_sums(job, picking, sizes, size);
  TY_TRY(ty_locate(job, TY_OP_locate, &picking->index, size, 1, &indices));
  if (ty_numel(source) == 0) return TY_OK;
  reached.shape = source->shape;
  reached.shape.sizes[picking->axis] = size;
  TY_TRY(ty_packed_as(&reached, dtype, &sums));
  TY_TRY(ty_packed_as(source, dtype, &terms));
  if (ty_scalar_real(alpha) != 1) TY_TRY(TY_APPLY(mul, &terms, TY_TENSOR(terms), TY_NUMBER(alpha)));

  ty_accumulate_plan plan = {
      dtype, sizes, ty_address(terms), (const int64_t *)ty_address(indices), picking->one_each, ty_address(sums), size};
  TY_TRY(job->backend->accumulate(job->queue, &plan));
  return ty_address(sums) == ty_address(&reached) ? TY_OK : ty_run_copy(job, &reached, sums);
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
  return add_to(job, &picking, &source, alpha);
}

static ty_status dispatch_scatter(const ty_op *op, const ty_tensor *tensor, const ty_tensor *index, ty_operand source,
                                  const scatter_arguments *given, ty_tensor *out, ty_tensor **result) {
  return ty_dispatch(&(ty_call){op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(index), source), out, .arguments = given},
                     result);
}

ty_status ty_scatter(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_operand source, ty_tensor *out,
                     ty_tensor **result) {
  static const ty_op op = {"scatter", replace, TY_TAKES_STRINGS};
  return dispatch_scatter(&op, tensor, index, source, &(scatter_arguments){dim, true}, out, result);
}

ty_status ty_index_copy(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                        ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"index_copy", replace, TY_TAKES_STRINGS};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &(scatter_arguments){dim, false}, out,
                          result);
}

ty_status ty_scatter_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                         ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"scatter_add", accumulate};
  scatter_arguments given = {dim, true, ty_integer(1)};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, out, result);
}

ty_status ty_index_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                       ty_scalar alpha, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"index_add", accumulate};
  scatter_arguments given = {dim, false, alpha};
  return dispatch_scatter(&op, tensor, index, (ty_operand)TY_TENSOR(source), &given, out, result);
}
