/* Making quantised matrices, and checking them. */
#include "cpu/quantized/strips.h"
#include "ops/compose.h"
#include "ops/quantized/quantized.h"

#include <inttypes.h>

/* ---- Formats and shapes ---- */

const char *ty_quantized_format_name(ty_quantized_format format) {
#define X(name, ...) #name,
  static const char *const names[] = {TY_QUANTIZED_FORMATS(X)};
#undef X
  return names[format];
}

/* Not strcasecmp, which follows the locale. */
static bool is_spelt(const char *given, const char *lower_case) {
  while (*given && (*given >= 'A' && *given <= 'Z' ? *given - 'A' + 'a' : *given) == *lower_case) given++, lower_case++;
  return !*given && !*lower_case;
}

ty_status ty_quantized_format_parse(const char *name, ty_quantized_format *format) {
  for (*format = 0; *format < TY_QUANTIZED_FORMAT_COUNT; ++*format)
    if (is_spelt(name, ty_quantized_format_name(*format))) return TY_OK;
#define X(name, ...) " " #name
  return TY_REFUSE("unknown format '%.60s'; the formats are:" TY_QUANTIZED_FORMATS(X), name);
#undef X
}

ty_status ty_shape_of_strips(ty_quantized_format format, int64_t rows, int64_t columns, ty_shape *shape) {
  int width = ty_block_of(format).columns;
  *shape = (ty_shape){3, {ty_strips_for(rows), columns / width, ty_tile_bytes(format)}};
  if (columns % width == 0) return TY_OK;
  return TY_REFUSE("%s needs a multiple of %d columns, got %" PRId64, ty_quantized_format_name(format), width, columns);
}

ty_status ty_quantized_shape(const ty_weight *matrix, ty_shape *shape) {
  enum { ALIGNMENT = 16 };
  const ty_tensor *strips = matrix->tensor;
  const int64_t *sizes = strips->shape.sizes;
  if (strips->dtype != TY_UINT8 || ty_ndim(strips) != 3 || (uint64_t)matrix->rows > (uint64_t)TY_MAX_ELEMENTS ||
      sizes[0] != ty_strips_for(matrix->rows) || sizes[2] != ty_tile_bytes(matrix->format) ||
      !ty_tensor_is_contiguous(strips) || (uintptr_t)ty_address(strips) % ALIGNMENT != 0)
    return TY_REFUSE("the fields of the quantised matrix have been changed");
  *shape = (ty_shape){2, {matrix->rows, sizes[1] * ty_block_of(matrix->format).columns}};
  return TY_OK;
}

/* ---- To and from strips ---- */

static ty_status check_is_host_matrix(const ty_tensor *tensor) {
  if (!ty_is_on_cpu(tensor)) return TY_REFUSE("expected a tensor on the CPU");
  return ty_ndim(tensor) == 2 ? TY_OK
                              : TY_REFUSE("expected a matrix, got shape %s", ty_shape_text(&tensor->shape).text);
}

static ty_status prepare_strips(ty_job *job, int64_t columns, ty_host_strips *strips) {
  ty_shape shape;
  *strips =
      (ty_host_strips){*(const ty_quantized_format *)job->call->arguments, ty_input(job, 0)->shape.sizes[0], columns};
  TY_TRY(ty_shape_of_strips(strips->format, strips->rows, columns, &shape));
  TY_TRY(ty_prepare_result(job, &shape, TY_UINT8));
  strips->data = ty_address(job->result);
  return TY_OK;
}

static ty_status quantize(ty_job *job) {
  const ty_tensor *weight = ty_input(job, 0);
  ty_host_strips strips;
  const char *values;
  TY_TRY(check_is_host_matrix(weight));
  if (!ty_is_float(weight->dtype))
    return TY_REFUSE("expected a matrix of floats, got %s", ty_dtype_name(weight->dtype));
  TY_TRY(prepare_strips(job, weight->shape.sizes[1], &strips));
  TY_TRY(ty_packed_address(weight, &values));
  return ty_quantize_into(&strips, weight->dtype, values);
}

ty_status ty_quantize(const ty_tensor *weight, ty_quantized_format format, ty_tensor **strips) {
  static const ty_op op = {"quantize", quantize, TY_NEEDS_VALUES};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weight)), .arguments = &format}, strips);
}

static ty_status strips_from_blocks(ty_job *job) {
  const ty_tensor *blocks = ty_input(job, 0);
  int format = *(const ty_quantized_format *)job->call->arguments;
  ty_host_strips strips;
  const char *bytes;
  TY_TRY(check_is_host_matrix(blocks));
  if (blocks->dtype != TY_UINT8 || blocks->shape.sizes[1] % ty_block_bytes(format) != 0)
    return TY_REFUSE("expected uint8 rows of whole blocks, which have %d bytes", ty_block_bytes(format));
  TY_TRY(prepare_strips(job, blocks->shape.sizes[1] / ty_block_bytes(format) * ty_block_of(format).columns, &strips));
  TY_TRY(ty_packed_address(blocks, &bytes));
  ty_interleave_blocks(&strips, bytes);
  return TY_OK;
}

ty_status ty_strips_from_blocks(const ty_tensor *blocks, ty_quantized_format format, ty_tensor **strips) {
  static const ty_op op = {"strips_from_blocks", strips_from_blocks, TY_NEEDS_VALUES};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(blocks)), .arguments = &format}, strips);
}

static ty_status blocks_of(ty_job *job) {
  const ty_weight *matrix = job->call->arguments;
  ty_shape shape;
  TY_TRY(ty_quantized_shape(matrix, &shape));
  if (!ty_is_on_cpu(matrix->tensor)) return TY_REFUSE("expected a matrix on the CPU");
  ty_host_strips strips = {matrix->format, matrix->rows, shape.sizes[1], ty_address(matrix->tensor)};
  shape.sizes[1] = ty_strip_bytes(strips.format, strips.columns) / TY_STRIP_ROWS;
  TY_TRY(ty_prepare_result(job, &shape, TY_UINT8));
  ty_separate_blocks(&strips, ty_address(job->result));
  return TY_OK;
}

ty_status ty_blocks_of(ty_weight matrix, ty_tensor **blocks) {
  static const ty_op op = {"blocks_of", blocks_of, TY_NEEDS_VALUES};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(matrix.tensor)), .arguments = &matrix}, blocks);
}
