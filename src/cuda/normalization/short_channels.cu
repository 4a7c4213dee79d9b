/* Batch normalization of a matrix with few rows, or if OPERATION its gradient. A thread takes a whole column. */
#include "cuda/normalization/channel_maps.cu"

/* Calls `use` with the number of each element of the column, that element and its gradient. */
template <class Use> FORMULA void down_column(const ty_channels &all, ty_int64 channel, Use use) {
  const RESULT::stored *x = in_global((const RESULT::stored *)all.x), *g = (const RESULT::stored *)all.gradient;
  int rows = (int)all.images;
  _Pragma("unroll 1") for (int next = 0; next < rows; next += STEPS) {
    RESULT::stored of_x[STEPS], of_g[STEPS] = {};
    auto element = [&](int step) { return min(next + step, rows - 1) * all.channels + channel; };
    UNROLLED for (int step = 0; step < STEPS; step++) {
      of_x[step] = x[element(step)];
      if (OPERATION) of_g[step] = in_global(g)[element(step)];
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step < rows) use(element(step), RESULT::read(of_x[step]), RESULT::read(of_g[step]));
    }
  }
}

KERNEL(normalize_short_channels, ty_channels, all) {
  ty_int64 channel = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (channel >= all.channels) return;
  double first = first_of(all, channel);
  ty_channel_sums sums = {};
  if (OPERATION || all.is_training)
    down_column(all, channel, [&](ty_int64, T x, T g) { sums = ty_add_element(sums, x - first, g); });
  ty_channel_outcome outcome = outcome_for(all, channel, sums, first);
  store_outcome(all, channel, outcome);
  channel_map map = narrowed(outcome.map);
  down_column(all, channel, [&](ty_int64 element, T x, T g) {
    T value = !OPERATION ? map(x) : (all.is_training ? map(x) + g : g) * map.scale;
    ((RESULT::stored *)all.result)[element] = written(RESULT(), value);
  });
}
