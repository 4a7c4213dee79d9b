/* Rows of a quantised matrix, as floats. A thread takes one quad. */
#include "cuda/kernels/fault.cu"
#include "cuda/quantized/dequantize_job.h"
#include "plans/quantized/tile_formulas.h"

KERNEL(dequantize, gpu_dequantize_job, job) {
  constexpr int FORMAT = OPERATION;
  const ty_dequantize_plan &plan = job.plan;
  ty_uint64 item = (ty_uint64)blockIdx.x * GPU_THREADS + threadIdx.x, place = item, column = peel(place, job.quads) * 4;
  if (place >= plan.rows) return;
  RESULT::stored *result = (RESULT::stored *)plan.result + item * 4;
  int64_t row = plan.index ? ty_place_of(plan.locator.fault, plan.locator.size, plan.index[place]) : place;
  if (row < 0) {
    if (plan.locator.blame)
      report(job.fault, plan.locator.blame, (int)plan.locator.fault, plan.index[place], plan.locator.size);
    UNROLLED for (int i = 0; i < 4; i++) result[i] = 0;
    return;
  }
  const ty_block_traits block = ty_block_of(FORMAT);
  const char *tile = plan.weights.data + row / TY_STRIP_ROWS * ty_strip_bytes(FORMAT, plan.columns) +
                     column / block.columns * ty_tile_bytes(FORMAT);
  int lane = row % TY_STRIP_ROWS, within = column % block.columns, group = within / block.group_columns;
  ty_uint32 codes = codes_of_quad(FORMAT, tile, lane, within / 4);
  float scale = scale_of_group(FORMAT, tile, lane, group), minimum = minimum_of_group(FORMAT, tile, lane, group);
  UNROLLED for (int i = 0; i < 4; i++) result[i] =
      written(RESULT(), value_of_code(FORMAT, byte_of(codes, i), scale, minimum));
}
