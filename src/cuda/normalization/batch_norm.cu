/* Batch normalization, or if OPERATION its gradient. One kernel sums parts of each channel, the next makes a map of
 * those sums, and the last applies it. A thread stays with the same channels, and so keeps all that in registers. */
#include "cuda/kernels/team.cu"
#include "cuda/normalization/batch_norm_job.h"
#include "cuda/normalization/channel_maps.cu"

FORMULA ty_channel_sums team_total(ty_channel_sums own, bool has_gradient) {
  return {across_team(own.d, adding()), across_team(own.dd, adding()), has_gradient ? across_team(own.g, adding()) : 0,
          has_gradient ? across_team(own.gd, adding()) : 0};
}

/* ---- From sums to maps ---- */

KERNEL(find_channel_maps, gpu_channels, job) {
  const ty_channels &all = job.all;
  ty_int64 channel = team_in_grid(blockIdx.x), parts = channel < all.channels ? job.parts : 0;
  ty_channel_sums sums = {};
  _Pragma("unroll 4") for (ty_int64 part = lane_in_team(); part < parts; part += LANES) sums =
      ty_add_sums(sums, job.sums[channel * parts + part]);
  sums = team_total(sums, true);
  if (parts == 0 || lane_in_team() != 0) return;
  ty_channel_outcome outcome = outcome_for(all, channel, sums, first_of(all, channel));
  job.maps[channel] = outcome.map;
  store_outcome(all, channel, outcome);
}

#if WIDTH

/* ---- A thread's share ---- */

typedef fused<gpu_channels> job_type;
typedef pack<RESULT, WIDTH> elements;

constexpr int SIZE = sizeof(RESULT::stored), OWN_COLUMNS = COLUMNS ? WIDTH : 1;

/* The blocks of a tile take its rows in turns, so that all of them move through memory together. */
struct share {
  ty_uint32 tile, run, lane; /* the lane is across the tile */
  ty_int64 pack, first_row, leap;
  int count;
};

FORMULA share share_of(const gpu_channels &job) {
  ty_uint32 run = blockIdx.x, tile = peel(run, job.tiles), down = threadIdx.x, lane = peel(down, job.across);
  ty_int64 pack = (ty_int64)tile * job.across.value + lane, row = (ty_int64)run * job.down + down;
  ty_int64 leap = (ty_int64)job.runs * job.down;
  bool has_any = down < job.down && pack < job.packs && row < job.rows;
  return {tile, run, lane, pack, row, leap, has_any ? (int)((job.rows - row - 1) / leap) + 1 : 0};
}

FORMULA ty_int64 element_at(const gpu_channels &job, const share &own, int step) {
  ty_uint64 row = own.first_row + step * own.leap;
  if (COLUMNS) return (row * job.packs + own.pack) * WIDTH;
  ty_uint64 place = peel(row, job.area);
  return ((row * job.packs + own.pack) * job.area.value + place) * WIDTH;
}

FORMULA ty_int64 channel_of(const gpu_channels &job, ty_int64 column) {
  return COLUMNS ? quotient((ty_uint64)column, job.area) : column;
}

/* How many rows a thread loads before it waits for the first. */
template <class Loaded>
constexpr int steps_for = sizeof(Loaded) <= 16   ? 8
                          : sizeof(Loaded) <= 32 ? 4
                          : sizeof(Loaded) <= 80 ? 2
                                                 : 1;

template <class Loaded, class Load, class Use> FORMULA void for_each_row(const share &own, Load load, Use use) {
  constexpr int BATCH = steps_for<Loaded>;
  _Pragma("unroll 1") for (int next = 0; next < own.count; next += BATCH) {
    Loaded held[BATCH];
    UNROLLED for (int i = 0; i < BATCH; i++) load(held[i], min(next + i, own.count - 1));
    UNROLLED for (int i = 0; i < BATCH; i++) {
      if (next + i < own.count) use(held[i], next + i);
    }
  }
}

/* ---- Summing ---- */

template <bool IS_HALF> struct sum_type_for { typedef double type; };
template <> struct sum_type_for<true> { typedef float type; };

/* A thread counts from an element of its own, so float32 is enough for its few terms of a half type. */
template <class Sum> struct sums_from {
  Sum first, d, dd, g, gd;

  __device__ void add(Sum x, Sum gradient) {
    Sum difference = x - first;
    d += difference, dd = fma(difference, difference, dd);
    if (OPERATION) g += gradient, gd = fma(gradient, difference, gd);
  }

  __device__ ty_channel_sums counted_from(double other, double count) const {
    double shift = first - other;
    return {d + count * shift, dd + (2.0 * d + count * shift) * shift, g, gd + g * shift};
  }
};

typedef sums_from<sum_type_for<is_half<RESULT>>::type> own_sums;

/* For elements whose squares or products float32 cannot hold. */
static __device__ __noinline__ ty_channel_sums summed_again(const gpu_channels &job, share own, int column,
                                                            double first) {
  sums_from<double> sums = {first};
  _Pragma("unroll 1") for (int step = 0; step < own.count; step++) {
    _Pragma("unroll 1") for (int i = column; i < WIDTH; i += OWN_COLUMNS) {
      ty_int64 element = element_at(job, own, step) + i;
      sums.add(load_or(job.all.x, element, 0), OPERATION ? load_or(job.all.gradient, element, 0) : 0);
    }
  }
  return {sums.d, sums.dd, sums.g, sums.gd};
}

FORMULA ty_channel_sums total_of(const gpu_channels &job, const share &own, const own_sums &sums, int column) {
  if (own.count == 0) return {};
  double first = first_of(job.all, channel_of(job, own.pack * OWN_COLUMNS + column));
  if constexpr (is_half<RESULT>)
    if (ty_needs_rescale(sums.dd + (float)job.all.epsilon) || !(fabsf(sums.g) + fabsf(sums.gd) < INFINITY))
      return summed_again(job, own, column, first);
  return sums.counted_from(first, own.count * (WIDTH / OWN_COLUMNS));
}

/* Adds up the threads that share each column. Half of the columns go at a time, to fit shared memory. */
FORMULA void store_columns(const gpu_channels &job, const share &own, const own_sums (&sums)[OWN_COLUMNS]) {
  constexpr int TOGETHER = (OWN_COLUMNS + 1) / 2;
  __shared__ double held[OPERATION ? 4 : 2][TOGETHER][GPU_THREADS];
  ty_uint32 across = job.across.value, task = threadIdx.x, lane = peel(task, job.across);
  UNROLLED for (int start = 0; start < OWN_COLUMNS; start += TOGETHER) {
    if (start > 0) __syncthreads();
    UNROLLED for (int i = 0; i < TOGETHER; i++) {
      ty_channel_sums total = total_of(job, own, sums[start + i], start + i);
      held[0][i][threadIdx.x] = total.d, held[1][i][threadIdx.x] = total.dd;
      if constexpr (OPERATION != 0) held[2][i][threadIdx.x] = total.g, held[3][i][threadIdx.x] = total.gd;
    }
    __syncthreads();
    int field = task / TOGETHER, i = task % TOGETHER;
    if (field >= 4 || own.pack >= job.packs) continue;
    double total = 0;
    if (field < (OPERATION ? 4 : 2)) {
      _Pragma("unroll 8") for (int row = 0; row < job.down; row++) total += held[field][i][row * across + lane];
    }
    ((double *)&job.sums[(own.pack * OWN_COLUMNS + start + i) * job.runs + own.run])[field] = total;
  }
}

struct summed {
  elements x;
#if BEFORE
  before::inputs<WIDTH> given;
#elif OPERATION
  elements g;
#endif
};

/* It goes from the end, which the kernel before has left in the cache, to the start, which the next one wants first. */
BOUNDED_KERNEL(sum_channels, job_type, job, GPU_THREADS, 2) {
  share own = share_of(job);
  own_sums sums[OWN_COLUMNS] = {};
  elements first = {};
  if (own.count > 0) first.load(job.all.x + element_at(job, own, own.count - 1) * SIZE);
  UNROLLED for (int i = 0; i < OWN_COLUMNS; i++) sums[i].first = first[i];
  auto load = [&](summed &into, int step) {
    ty_int64 element = element_at(job, own, own.count - 1 - step);
    into.x.load(in_global(job.all.x) + element * SIZE);
#if BEFORE
    before::load(into.given, job.before, element);
#elif OPERATION
    into.g.load(in_global(job.all.gradient) + element * SIZE);
#endif
  };
  for_each_row<summed>(own, load, [&](const summed &held, int step) {
    elements g = {};
#if BEFORE
    before::supply(g, held.given, job.before, element_at(job, own, own.count - 1 - step));
#elif OPERATION
    g = held.g;
#endif
    UNROLLED for (int i = 0; i < WIDTH; i++) sums[i % OWN_COLUMNS].add(held.x[i], g[i]);
  });
  if constexpr (COLUMNS) return store_columns(job, own, sums);
  ty_channel_sums total = team_total(total_of(job, own, sums[0], 0), OPERATION);
  if (threadIdx.x == 0) job.sums[own.pack * job.runs + own.run] = total;
}

/* ---- Mapping ---- */

struct mapped {
  elements x;
#if OPERATION
  elements g;
#endif
#if AFTER
  after::inputs<WIDTH> given;
#endif
};

FORMULA void find_maps(const gpu_channels &job, const share &own, channel_map (&maps)[OWN_COLUMNS]) {
  __shared__ channel_map of_tile[GPU_CHANNEL_PACKS * OWN_COLUMNS];
  ty_int64 columns = job.across.value * OWN_COLUMNS, column = own.tile * columns + threadIdx.x;
  if (threadIdx.x < columns && column < job.packs * OWN_COLUMNS) {
    ty_int64 channel = channel_of(job, column);
    of_tile[threadIdx.x] = OPERATION || job.maps ? narrowed(job.maps[channel]) : running_map(job.all, channel);
  }
  __syncthreads();
  UNROLLED for (int i = 0; i < OWN_COLUMNS; i++) maps[i] = of_tile[own.lane * OWN_COLUMNS + i];
}

/* With no sums before it, this one goes from the end. */
BOUNDED_KERNEL(map_channels, job_type, job, GPU_THREADS, 2) {
  share own = share_of(job);
  channel_map maps[OWN_COLUMNS];
  find_maps(job, own, maps);
  auto element_of = [&](int step) { return element_at(job, own, job.maps ? step : own.count - 1 - step); };
  auto load = [&](mapped &into, int step) {
    ty_int64 element = element_of(step);
    into.x.load(in_global(job.all.x) + element * SIZE);
#if OPERATION
    into.g.load(in_global(job.all.gradient) + element * SIZE);
#endif
#if AFTER
    after::load(into.given, job.after, element);
#endif
  };
  for_each_row<mapped>(own, load, [&](mapped &held, int step) {
    T values[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      const channel_map &map = maps[i % OWN_COLUMNS];
      values[i] = map(held.x[i]);
#if OPERATION
      values[i] = (job.all.is_training ? values[i] + held.g[i] : held.g[i]) * map.scale;
#endif
    }
#if AFTER
    after::finish(held.given, job.after, element_of(step), values);
#else
    elements results;
    UNROLLED for (int i = 0; i < WIDTH; i++) results.at[i] = written(RESULT(), values[i]);
    results.store((char *)in_global(job.all.result) + element_of(step) * SIZE);
#endif
  });
}

#endif
