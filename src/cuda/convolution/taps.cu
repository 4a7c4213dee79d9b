/* The tables of resizing, with a thread for each row. OPERATION is the filter, so that the compiler knows it. */
#include "cuda/convolution/resample_job.h"

KERNEL(fill_tap_tables, gpu_tap_tables, job) {
  ty_int64 row = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x;
  int which = row >= job.tables[0].rows;
  if (which) row -= job.tables[0].rows;
  ty_resized_axis axis = job.axes[which];
  ty_tap_table table = job.tables[which], plain = job.plain[which];
  if (row >= table.rows) return;
  axis.filter = OPERATION, table.has_doubles = plain.has_doubles = T_BITS == 64;
  if (TRANSPOSED)
    ty_fill_transposed_row(&axis, &plain, &table, row);
  else
    ty_fill_row(&axis, &table, row);
}
