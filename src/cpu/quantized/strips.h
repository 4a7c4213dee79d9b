/* Making strips on the host, of floats or of GGUF's blocks, and turning them back into blocks. */
#pragma once

#include "base/dtype.h"
#include "plans/quantized/formats.h"

typedef struct {
  ty_quantized_format format;
  int64_t rows, columns;
  char *data;
} ty_host_strips;

/* ---- quantize.c ---- */

/* `values` is a contiguous matrix of any float. It is refused if the format cannot hold one of them. */
ty_status ty_quantize_into(const ty_host_strips *strips, ty_dtype dtype, const char *values);

/* ---- interleave.c. The blocks are those of the true rows, one row after the other. ---- */

void ty_interleave_blocks(const ty_host_strips *strips, const char *blocks);
void ty_separate_blocks(const ty_host_strips *strips, char *blocks);
