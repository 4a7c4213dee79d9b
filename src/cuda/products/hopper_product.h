#pragma once

#include "cuda/kernel.h"

bool gpu_hopper_can_multiply(int device, const ty_product_plan *plan);
/* Whether it can, and is faster than cuBLAS with the chain in a pass of its own. */
bool gpu_hopper_suits_product(int device, const ty_fused_product_plan *fused);
ty_status gpu_multiply_on_hopper(const ty_queue *queue, const ty_fused_product_plan *fused);
