/* The host's side of normed_row.cu. */
#pragma once

#include "cuda/kernel.h"
#include "cuda/products/product_job.h"

/* Also fills in the norm's part of a key, whose blocks have their size. */
static inline gpu_row_norm gpu_describe_row_norm(const ty_normalize_plan *norm, gpu_key *key) {
  key->operation = norm->rule == TY_LAYER_NORM ? GPU_LAYER_NORMED_ROW : GPU_RMS_NORMED_ROW;
  int size = ty_size_of(norm->dtype), threads = gpu_block_size(key);
  uintptr_t addresses = (uintptr_t)norm->data | (uintptr_t)norm->weight | (uintptr_t)norm->bias;
  int widest = gpu_alignment(addresses | (uint64_t)(norm->length * size), GPU_WORD) / size;
  key->norm_width = (uint8_t)ty_min(widest, 1 << gpu_bits_for(ty_ceil_div(norm->length, threads)));
  key->norm_steps = (uint8_t)ty_ceil_div(norm->length, threads * key->norm_width);
  return (gpu_row_norm){norm->weight, norm->bias, norm->epsilon, 1 / (double)norm->length, (int)norm->length};
}
