/* One float32 or float64 product through OpenBLAS, which must be loaded. */
#pragma once

#include "plans/backend.h"

void ty_gemm(const ty_product_plan *plan, int64_t batch);
