/* Rows of a quantised matrix, as floats: see dequantize_loops.h. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/indexing/positions.h"
#include "cpu/loops.h"

#include <string.h>

/* Other dtypes pass through float32, a few columns at a time. */
static void write_rows(const ty_dequantize_plan *plan, int64_t first, int64_t rows, char *result) {
  int format = plan->weights.format, lane = (int)(first % TY_STRIP_ROWS), size = ty_size_of(plan->dtype);
  const char *strip = plan->weights.data + first / TY_STRIP_ROWS * ty_strip_bytes(format, plan->columns);
  const ty_loops *loops = ty_loops_for(TY_FLOAT32);
  ty_grid out = {result, size, plan->columns * size};
  if (plan->dtype == TY_FLOAT32) {
    loops->dequantize_rows(format, strip, lane, (ty_extent){plan->columns, rows}, &out);
    return;
  }
  _Alignas(64) float floats[TY_STRIP_ROWS][TY_WIDEST_BLOCK];
  ty_convert_loop *convert = ty_conversion(TY_FLOAT32, plan->dtype);
  for (int64_t column = 0; column < plan->columns; column += TY_WIDEST_BLOCK) {
    ty_extent extent = {ty_min(plan->columns - column, TY_WIDEST_BLOCK), rows};
    loops->dequantize_rows(format, strip + ty_strip_bytes(format, column), lane, extent,
                           &(ty_grid){(char *)floats, sizeof(float), sizeof floats[0]});
    for (int64_t row = 0; row < rows; row++) convert(extent.width, ty_grid_at(&out, row, column), floats[row]);
  }
}

static int64_t row_bytes(const ty_dequantize_plan *plan) { return plan->columns * ty_size_of(plan->dtype); }

static void write_strips(void *context, int64_t begin, int64_t end) {
  const ty_dequantize_plan *plan = context;
  for (int64_t row = begin * TY_STRIP_ROWS; row < end * TY_STRIP_ROWS; row += TY_STRIP_ROWS)
    write_rows(plan, row, ty_min(plan->rows - row, TY_STRIP_ROWS), plan->result + row * row_bytes(plan));
}

static void write_picked_rows(void *context, int64_t begin, int64_t end) {
  const ty_dequantize_plan *plan = context;
  for (int64_t i = begin; i < end; i++) {
    int64_t row = ty_place_of(plan->locator.fault, plan->locator.size, plan->index[i]);
    char *result = plan->result + i * row_bytes(plan);
    if (row < 0)
      memset(result, 0, (size_t)row_bytes(plan));
    else
      write_rows(plan, row, 1, result);
  }
}

ty_status ty_cpu_dequantize(const ty_queue *queue, const ty_dequantize_plan *plan) {
  (void)queue;
  int64_t grain = TY_BYTES_PER_THREAD / row_bytes(plan);
  if (!plan->index)
    return ty_parallel(ty_strips_for(plan->rows), grain / TY_STRIP_ROWS, write_strips, (void *)plan), TY_OK;
  TY_TRY(ty_check_index(&plan->locator, plan->index));
  ty_parallel(plan->rows, grain, write_picked_rows, (void *)plan);
  return TY_OK;
}
