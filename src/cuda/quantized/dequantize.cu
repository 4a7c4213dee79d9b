/* Rows of a quantised matrix, as floats. A warp takes 8 rows of 32 columns at a time, so that it both reads and writes
 * whole sectors. */
#include "cuda/kernels/fault.cu"
#include "cuda/quantized/dequantize_job.h"
#include "plans/quantized/tile_formulas.h"

constexpr int FORMAT = OPERATION, OWN_COLUMNS = 8, PASS_COLUMNS = GPU_THREADS / TY_STRIP_ROWS * OWN_COLUMNS;
typedef pack<RESULT, OWN_COLUMNS> own_pack;

FORMULA own_pack values_at(const char *strip, int row, ty_uint64 column) {
  const ty_block_traits block = ty_block_of(FORMAT);
  const char *tile = strip + column / block.columns * ty_tile_bytes(FORMAT);
  int within = column % block.columns, group = within / block.group_columns;
  float scale = scale_of_group(FORMAT, tile, row, group), minimum = minimum_of_group(FORMAT, tile, row, group);
  own_pack made;
  UNROLLED for (int i = 0; i < OWN_COLUMNS; i++) {
    int code = byte_of(codes_of_quad(FORMAT, tile, row, within / 4 | i / 4), i % 4);
    made.at[i] = written(RESULT(), value_of_code(FORMAT, code, scale, minimum));
  }
  return made;
}

KERNEL(dequantize, gpu_dequantize_job, job) {
  const ty_dequantize_plan &plan = job.plan;
  ty_uint32 down = blockIdx.x, across = peel(down, job.blocks_across);
  ty_int64 place = (ty_int64)down * TY_STRIP_ROWS + threadIdx.x / 4 % TY_STRIP_ROWS;
  if (place >= plan.rows) return;
  int64_t row = plan.index ? ty_place_of(plan.locator.fault, plan.locator.size, plan.index[place]) : place;
  if (row < 0 && plan.locator.blame)
    report(job.fault, plan.locator.blame, (int)plan.locator.fault, plan.index[place], plan.locator.size);
  const char *strip = plan.weights.data + row / TY_STRIP_ROWS * ty_strip_bytes(FORMAT, plan.columns);
  unsigned own = (threadIdx.x / (4 * TY_STRIP_ROWS) * 4 + threadIdx.x % 4) * OWN_COLUMNS;
  UNROLLED for (int start = 0; start < TY_WIDEST_BLOCK; start += PASS_COLUMNS) {
    ty_int64 column = (ty_int64)across * TY_WIDEST_BLOCK + start + own;
    if (column >= plan.columns) return;
    own_pack made = row < 0 ? own_pack{} : values_at(in_global(strip), row % TY_STRIP_ROWS, column);
    made.store(plan.result + (place * plan.columns + column) * sizeof(RESULT::stored));
  }
}
