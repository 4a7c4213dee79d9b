/* What reads a quantised matrix. Where a backend cannot multiply by one, it gets a slab of rows at a time as floats. */
#include "ops/compose.h"
#include "ops/indexing/selection.h"
#include "ops/products/multiply.h"
#include "ops/quantized/quantized.h"

enum { SLAB_BYTES = 32 << 20 };

typedef struct {
  ty_strips strips;
  int64_t rows, columns;
} matrix;

/* The strips are the first operand, and the arguments start with their ty_weight. */
static ty_status read_matrix(const ty_job *job, matrix *read) {
  ty_weight weight = *(const ty_weight *)job->call->arguments;
  ty_shape shape;
  weight.tensor = ty_input(job, 0);
  TY_TRY(ty_quantized_shape(&weight, &shape));
  *read = (matrix){{weight.format, ty_address(weight.tensor)}, shape.sizes[0], shape.sizes[1]};
  return TY_OK;
}

/* ---- Rows as floats ---- */

/* `first` starts a strip. */
static ty_status write_rows(const ty_job *job, const matrix *weights, int64_t first, ty_tensor *rows) {
  ty_dequantize_plan plan = {rows->dtype, rows->shape.sizes[0], weights->columns, weights->strips,
                             .result = ty_address(rows)};
  if (ty_numel(rows) == 0) return TY_OK;
  plan.weights.data += first / TY_STRIP_ROWS * ty_strip_bytes(plan.weights.format, plan.columns);
  return job->backend->dequantize(job->queue, &plan);
}

typedef struct {
  ty_weight weight;
  ty_dtype dtype;
} dequantizing;

static ty_status dequantize(ty_job *job) {
  ty_dtype dtype = ((const dequantizing *)job->call->arguments)->dtype;
  matrix weights;
  TY_TRY(read_matrix(job, &weights));
  if (!ty_is_float(dtype)) return TY_REFUSE("expected a float dtype, got %s", ty_dtype_name(dtype));
  TY_TRY(ty_prepare_result(job, &(ty_shape){2, {weights.rows, weights.columns}}, dtype));
  return write_rows(job, &weights, 0, job->result);
}

ty_status ty_dequantize(ty_weight weight, ty_dtype dtype, ty_tensor **result) {
  static const ty_op op = {"dequantize", dequantize};
  dequantizing arguments = {weight, ty_dtype_or(dtype, TY_FLOAT32)};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weight.tensor)), .arguments = &arguments}, result);
}

static ty_status embedding(ty_job *job) {
  ty_tensor *labels;
  matrix weights;
  TY_TRY(read_matrix(job, &weights));
  TY_TRY(ty_contiguous(ty_input(job, 1), &labels));
  ty_tensor index = *labels;
  ty_shape shape = index.shape;
  TY_TRY(ty_check_ndim(shape.ndim + 1));
  shape.sizes[shape.ndim++] = weights.columns;
  if (ty_numel(&index) > 0) ty_set_contiguous_shape(&index, &labels->shape);
  ty_dequantize_plan plan = {TY_FLOAT32, ty_numel(&index), weights.columns, weights.strips,
                             .locator = {TY_FAULT_LABEL, weights.rows, 1}};
  TY_TRY(ty_prepare_index(job, weights.columns > 0, &index, &plan.locator));
  TY_TRY(ty_prepare_result(job, &shape, TY_FLOAT32));
  plan.index = (const int64_t *)ty_address(&index);
  plan.result = ty_address(job->result);
  return ty_numel(job->result) > 0 ? job->backend->dequantize(job->queue, &plan) : TY_OK;
}

ty_status ty_quantized_embedding(const ty_tensor *labels, ty_weight weight, ty_tensor **result) {
  static const ty_op op = {"embedding", embedding};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weight.tensor), TY_TENSOR(labels)), .arguments = &weight},
                     result);
}

/* ---- Products ---- */

/* The second operand and the result, as matrices. The rows of `x` are contiguous. */
typedef struct {
  matrix weights;
  ty_tensor x, result;
  const ty_tensor *bias; /* a contiguous row, or NULL */
} factors;

static ty_status read_factors(ty_job *job, bool transposes, factors *f) {
  const ty_tensor *x = ty_input(job, 1);
  ty_shape shape = x->shape;
  ty_tensor *rows;
  TY_TRY(read_matrix(job, &f->weights));
  int64_t inner = transposes ? f->weights.columns : f->weights.rows;
  if (shape.ndim == 0 || shape.sizes[shape.ndim - 1] != inner)
    return TY_REFUSE("expected a weight of {outputs,inputs} for an input of {...,inputs}, got %s for %s",
                     ty_shape_text(&(ty_shape){2, {f->weights.rows, f->weights.columns}}).text,
                     ty_shape_text(&shape).text);
  if (!ty_is_float(x->dtype)) return TY_REFUSE("a quantised matrix multiplies floats, got %s", ty_dtype_name(x->dtype));
  int64_t count = ty_size_between(&shape, 0, shape.ndim - 1), outer = transposes ? f->weights.rows : f->weights.columns;
  shape.sizes[shape.ndim - 1] = outer;
  TY_TRY(ty_reshape(x, &(ty_shape){2, {count, inner}}, &rows));
  if (rows->strides[1] != 1 || (count > 1 && rows->strides[0] < inner)) TY_TRY(ty_contiguous(rows, &rows));
  TY_TRY(ty_prepare_result(job, &shape, x->dtype));
  f->x = *rows;
  f->result = *job->result;
  ty_set_contiguous_shape(&f->result, &(ty_shape){2, {count, outer}});
  return TY_OK;
}

static ty_tensor slice_of(ty_tensor whole, int axis, int64_t first, int64_t most) {
  ty_slice_axis(&whole, axis, first, ty_min(most, whole.shape.sizes[axis] - first), 1);
  return whole;
}

/* What is multiplied in slabs, and where that goes. The CPU multiplies halves as float32. */
typedef struct {
  ty_tensor *x, *bias, *slab, *result;
  int64_t rows; /* of a slab */
} slabs;

static ty_status prepare_slabs(const ty_job *job, factors *f, slabs *s) {
  ty_dtype dtype = job->device.kind == TY_CPU ? ty_math_dtype(f->x.dtype) : f->x.dtype;
  int64_t strips = SLAB_BYTES / TY_STRIP_ROWS / ty_size_of(dtype) / ty_max(f->weights.columns, 1);
  *s = (slabs){.result = &f->result, .rows = ty_min(ty_max(strips, 1) * TY_STRIP_ROWS, f->weights.rows)};
  TY_TRY(ty_cast(&f->x, dtype, &s->x));
  if (f->bias) TY_TRY(ty_cast(f->bias, dtype, &s->bias));
  if (dtype != f->result.dtype) TY_TRY(ty_temporary(job, &f->result.shape, dtype, &s->result));
  return ty_temporary(job, &(ty_shape){2, {s->rows, f->weights.columns}}, dtype, &s->slab);
}

static ty_status multiply_by_transposed_slabs(const ty_job *job, factors *f) {
  slabs s;
  TY_TRY(prepare_slabs(job, f, &s));
  for (int64_t first = 0; first < f->weights.rows; first += s.rows) {
    ty_tensor slab = slice_of(*s.slab, 0, 0, f->weights.rows - first), result = slice_of(*s.result, 1, first, s.rows);
    ty_tensor transposed = ty_transposed(slab), bias = s.bias ? slice_of(*s.bias, 0, first, s.rows) : result;
    TY_TRY(write_rows(job, &f->weights, first, &slab));
    TY_TRY(ty_multiply(job, &(ty_product){s.x, &transposed, s.bias ? &bias : NULL, ty_integer(1), ty_integer(1)},
                       &result));
  }
  return s.result == &f->result ? TY_OK : ty_run_copy(job, &f->result, s.result);
}

static ty_status linear(ty_job *job) {
  const ty_tensor *bias = job->call->operand_count > 2 ? ty_input(job, 2) : NULL;
  factors f = {0};
  TY_TRY(read_factors(job, true, &f));
  if (bias) TY_TRY(ty_check_same_dtypes(&f.x, bias));
  if (bias) TY_TRY(ty_check_broadcasts_to(&bias->shape, &job->result->shape));
  if (bias && ty_ndim(bias) == 1 && ty_numel(bias) == f.weights.rows && ty_tensor_is_contiguous(bias)) f.bias = bias;
  if (ty_numel(&f.result) == 0) return TY_OK;

  int64_t m = f.x.shape.sizes[0], k = f.weights.columns;
  ty_quantized_product_plan plan = {f.x.dtype,
                                    m,
                                    f.weights.rows,
                                    k,
                                    ty_address(&f.x),
                                    m > 1 ? f.x.strides[0] : k,
                                    f.weights.strips,
                                    f.bias ? ty_address(f.bias) : NULL,
                                    ty_address(&f.result)};
  TY_TRY(k > 0 && TY_SUPPORTS(job, quantized_product, &plan) ? job->backend->quantized_product(job->queue, &plan)
                                                             : multiply_by_transposed_slabs(job, &f));
  return bias && !f.bias ? TY_APPLY_INTO(add, job->result, TY_TENSOR(job->result), TY_TENSOR(bias)) : TY_OK;
}

ty_status ty_quantized_linear(const ty_tensor *x, ty_weight weight, const ty_tensor *bias, ty_tensor **result) {
  static const ty_op op = {"linear", linear};
  ty_operand operands[] = {TY_TENSOR(weight.tensor), TY_TENSOR(x), {bias}};
  return ty_dispatch(&(ty_call){&op, operands, bias ? 3 : 2, .arguments = &weight}, result);
}

/* The products of the slabs are added up in the math dtype, as a half would round at each. */
static ty_status matmul(ty_job *job) {
  factors f = {0};
  slabs s;
  TY_TRY(read_factors(job, false, &f));
  if (f.weights.rows == 0) return ty_run_fill(job, &f.result, ty_integer(0));
  TY_TRY(prepare_slabs(job, &f, &s));
  ty_tensor *total = s.result;
  if (ty_is_half(total->dtype) && s.rows < f.weights.rows) TY_TRY(ty_temporary(job, &total->shape, TY_FLOAT32, &total));
  for (int64_t first = 0; first < f.weights.rows; first += s.rows) {
    ty_tensor slab = slice_of(*s.slab, 0, 0, f.weights.rows - first), x = slice_of(*s.x, 1, first, s.rows);
    const ty_tensor *addend = first > 0 && total == s.result ? total : NULL;
    TY_TRY(write_rows(job, &f.weights, first, &slab));
    TY_TRY(ty_multiply(job, &(ty_product){&x, &slab, addend, ty_integer(1), ty_integer(1)}, s.result));
    if (total == s.result) continue;
    TY_TRY(first == 0 ? ty_run_copy(job, total, s.result)
                      : TY_APPLY_INTO(add, total, TY_TENSOR(total), TY_TENSOR(s.result)));
  }
  return total == &f.result ? TY_OK : ty_run_copy(job, &f.result, total);
}

ty_status ty_quantized_matmul(const ty_tensor *x, ty_weight weight, ty_tensor **result) {
  static const ty_op op = {"matmul", matmul};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weight.tensor), TY_TENSOR(x)), .arguments = &weight},
                     result);
}
