/* The parameters of distribution.cu. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/random/distribution.h"

typedef struct {
  ty_distribution_plan plan;
  gpu_fault_sink *fault;
} gpu_distribution_job;
