/* A row times a quantised matrix without tensor cores. A block takes one strip, and 16 threads share each of its rows.
 */
#include "plans/quantized/quantized_product.h"
#include "plans/quantized/tile_formulas.h"

constexpr int FORMAT = OPERATION, SHARERS = GPU_THREADS / TY_STRIP_ROWS, RUN = 32;
typedef RESULT::stored stored;

FORMULA T sum_of_run(const char *strip, int row, const stored *x, ty_uint64 start) {
  const ty_block_traits block = ty_block_of(FORMAT);
  const char *tile = strip + start / block.columns * ty_tile_bytes(FORMAT);
  T sum = 0;
  UNROLLED for (int i = 0; i < RUN; i++) {
    int within = start % block.columns, group = within / block.group_columns + i / block.group_columns;
    int code = byte_of(codes_of_quad(FORMAT, tile, row, within / 4 | i / 4), i % 4);
    T weight = value_of_code(FORMAT, code, scale_of_group(FORMAT, tile, row, group),
                             minimum_of_group(FORMAT, tile, row, group));
    sum = fma(weight, RESULT::read(x[start + i]), sum);
  }
  return sum;
}

KERNEL(multiply_quantized, ty_quantized_product_plan, plan) {
  __shared__ T shares[SHARERS][TY_STRIP_ROWS];
  ty_uint32 row_of_x = blockIdx.x % (ty_uint32)plan.m, strip = blockIdx.x / (ty_uint32)plan.m;
  int row = threadIdx.x % TY_STRIP_ROWS, sharer = threadIdx.x / TY_STRIP_ROWS;
  const char *weights = in_global(plan.weights.data) + strip * ty_strip_bytes(FORMAT, plan.k);
  const stored *x = in_global((const stored *)plan.x) + row_of_x * plan.x_step;
  T sum = 0;
  for (ty_int64 run = sharer; run < plan.k / RUN; run += SHARERS) sum += sum_of_run(weights, row, x, run * RUN);
  shares[sharer][row] = sum;
  __syncthreads();
  ty_int64 column = (ty_int64)strip * TY_STRIP_ROWS + row;
  if (sharer > 0 || column >= plan.n) return;
  UNROLLED for (int other = 1; other < SHARERS; other++) sum += shares[other][row];
  if (plan.bias) sum += RESULT::read(((const stored *)plan.bias)[column]);
  ((stored *)plan.result)[row_of_x * plan.n + column] = written(RESULT(), sum);
}
