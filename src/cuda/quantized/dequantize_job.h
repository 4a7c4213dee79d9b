/* What the host passes to the kernel that dequantises. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/quantized/dequantize.h"

typedef struct {
  ty_dequantize_plan plan;
  gpu_divisor quads; /* in a row */
  gpu_fault_sink *fault;
} gpu_dequantize_job;
