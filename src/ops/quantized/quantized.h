/* Quantised matrices. Their bytes are an ordinary tensor, so streams, arenas and programs need to know no more. */
#pragma once

#include "core/dispatch.h"
#include "plans/quantized/formats.h"

/* What a layer takes for a weight: a plain tensor, or the strips of a quantised matrix, which are uint8 of
 * {strips, tiles of each, bytes of a tile}. */
typedef struct {
  const ty_tensor *tensor;
  bool is_quantized;
  ty_quantized_format format;
  int64_t rows;
} ty_weight;

/* ---- matrices.c ---- */

/* In lower case. */
TY_FOR_BACKENDS const char *ty_quantized_format_name(ty_quantized_format format);
/* In either case. */
TY_FOR_BACKENDS ty_status ty_quantized_format_parse(const char *name, ty_quantized_format *format);
/* Refuses a width that is no multiple of the format's block. */
ty_status ty_shape_of_strips(ty_quantized_format format, int64_t rows, int64_t columns, ty_shape *shape);
/* Checks that the tensor is the strips of such a matrix, and gives its {rows, columns}. */
TY_FOR_BACKENDS ty_status ty_quantized_shape(const ty_weight *matrix, ty_shape *shape);

/* These three take and give tensors on the CPU. Blocks are uint8 of {rows, bytes of a row}, as GGUF has them. */
TY_FOR_BACKENDS ty_status ty_quantize(const ty_tensor *weight, ty_quantized_format format, ty_tensor **strips);
TY_FOR_BACKENDS ty_status ty_strips_from_blocks(const ty_tensor *blocks, ty_quantized_format format,
                                                ty_tensor **strips);
TY_FOR_BACKENDS ty_status ty_blocks_of(ty_weight matrix, ty_tensor **blocks);

/* ---- products.c ---- */

TY_FOR_BACKENDS ty_status ty_dequantize(ty_weight matrix, ty_dtype dtype, ty_tensor **result);
/* Gives float32. */
TY_FOR_BACKENDS ty_status ty_quantized_embedding(const ty_tensor *labels, ty_weight matrix, ty_tensor **result);
TY_FOR_BACKENDS ty_status ty_quantized_linear(const ty_tensor *x, ty_weight matrix, const ty_tensor *bias,
                                              ty_tensor **result);
/* x times the matrix itself, where a linear layer takes its transpose. */
TY_FOR_BACKENDS ty_status ty_quantized_matmul(const ty_tensor *x, ty_weight matrix, ty_tensor **result);
