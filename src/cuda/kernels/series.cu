/* Ranges and random numbers, by the rule OPERATION. */

KERNEL fill_series(PARAMETERS(gpu_series) job) {
  ty_int64 index = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x;
  _Pragma("unroll 1") for (int step = 0; step < STEPS && index < job.series.count; step++, index += GPU_THREADS) {
    ((RESULT::stored *)job.data)[index] = written(RESULT(), series_element(OPERATION, &job.series, index));
  }
}
