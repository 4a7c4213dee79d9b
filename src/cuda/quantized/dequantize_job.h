/* What the host passes to the kernel that dequantises. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/quantized/dequantize.h"

/* A block makes 16 rows of TY_WIDEST_BLOCK columns. */
typedef struct {
  ty_dequantize_plan plan;
  gpu_divisor blocks_across;
  gpu_fault_sink *fault;
} gpu_dequantize_job;
