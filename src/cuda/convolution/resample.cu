/* Resizing, with a thread for each place in the result. The gradient goes by transposed tables, so it too only gathers,
 * and its sums have a fixed order. An output has at most TILE_ROWS by TILE taps, where 0 stands for any number. */
#include "cuda/convolution/resample_job.h"

#if WIDE
typedef ty_uint64 index_type;
#else
typedef ty_uint32 index_type;
#endif

#define X(position, name, format, access) typedef format source_format;
INPUTS(X)
#undef X

typedef pack<source_format, WIDTH> inputs;
typedef pack<RESULT, WIDTH> outputs;

/* Indices count packs. */
struct spot {
  index_type index, group, row, column, pack, packs;
};

FORMULA spot own_spot(const gpu_resampling &job) {
  index_type index = (index_type)blockIdx.x * GPU_THREADS + threadIdx.x, group = index;
  index_type pack = COLUMNS ? peel(group, job.packs) : 0, column = peel(group, job.width),
             row = peel(group, job.height);
  return {index, group, row, column, pack, COLUMNS ? (index_type)job.packs.value : 1};
}

/* The thread's first pack in one of its images. The last image stands in for any after it. */
FORMULA index_type start_of(const gpu_resampling &job, const spot &own, int step) {
  index_type image = min(own.group + step * (index_type)job.groups, (index_type)job.images - 1);
  return image * (index_type)(job.source_height * job.source_width) * own.packs + own.pack;
}

template <class Pack>
FORMULA Pack fetch(const gpu_resampling &job, const spot &own, index_type start, index_type row, index_type column) {
  index_type index = start + (row * (index_type)job.source_width + column) * own.packs;
  Pack loaded;
  loaded.load(in_global(job.source) + (ty_uint64)index * sizeof loaded);
  return loaded;
}

FORMULA void put(const gpu_resampling &job, const spot &own, const outputs (&results)[STEPS]) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type index = own.index + step * (index_type)job.threads;
    if (own.group + step * (index_type)job.groups < (index_type)job.images)
      results[step].store(job.result + (ty_uint64)index * sizeof(outputs));
  }
}

KERNEL(pick_nearest, gpu_resampling, job) {
  spot own = own_spot(job);
  if (own.index >= job.threads) return;
  index_type row = OPERATION & GPU_KEEPS_DOWN ? own.row : ty_nearest_to(&job.down, own.row);
  index_type column = OPERATION & GPU_KEEPS_ACROSS ? own.column : ty_nearest_to(&job.across, own.column);
  outputs results[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) results[step] =
      fetch<outputs>(job, own, start_of(job, own, step), row, column);
  put(job, own, results);
}

struct values {
  T at[WIDTH];
};

/* The taps of one output along one axis. */
template <int MOST, bool IS_KEPT> struct window {
  index_type first;
  int count;
  const T *weights;
  ty_int64 tap_step;
  T held[MOST ? MOST : 1];

  __device__ __forceinline__ window(const ty_tap_table &table, index_type output) : first(output) {
    if (IS_KEPT) return;
    ty_tap_run taps = in_global(table.runs)[output];
    first = taps.count ? taps.first : 0, count = taps.count;
    weights = in_global((const T *)table.weights) + output, tap_step = table.tap_step;
    UNROLLED for (int tap = 0; tap < MOST; tap++) held[tap] = weights[tap * tap_step];
  }

  /* Spare taps are loaded, so that no load waits for a branch, but not added, as they might not be finite. */
  template <class Read> __device__ __forceinline__ values sum(Read read) const {
    if (IS_KEPT) return read(first);
    values sums = {};
    if constexpr (MOST > 0) {
      UNROLLED for (int tap = 0; tap < MOST; tap++) {
        values x = read(tap < count ? first + tap : first);
        UNROLLED for (int i = 0; i < WIDTH; i++) sums.at[i] =
            tap < count ? fma(held[tap], x.at[i], sums.at[i]) : sums.at[i];
      }
    } else {
      _Pragma("unroll 8") for (int tap = 0; tap < count; tap++) {
        values x = read(first + tap);
        T weight = weights[tap * tap_step];
        UNROLLED for (int i = 0; i < WIDTH; i++) sums.at[i] = fma(weight, x.at[i], sums.at[i]);
      }
    }
    return sums;
  }
};

FORMULA T clamped(T value) { return fmin(fmax(value, (T)0), (T)255); }

/* `read` takes the outer axis's index, then the inner one's. */
template <class Outer, class Inner, class Read>
FORMULA values sum_over(const Outer &outer, const Inner &inner, Read read) {
  return outer.sum([&](index_type line) {
    values mixed = inner.sum([&](index_type place) {
      inputs given = read(line, place);
      values widened;
      UNROLLED for (int i = 0; i < WIDTH; i++) widened.at[i] = given[i];
      return widened;
    });
    if (OPERATION & (GPU_CLAMPS_ACROSS | GPU_CLAMPS_DOWN))
      UNROLLED for (int i = 0; i < WIDTH; i++) mixed.at[i] = clamped(mixed.at[i]);
    return mixed;
  });
}

KERNEL(mix_taps, gpu_resampling, job) {
  spot own = own_spot(job);
  if (own.index >= job.threads) return;
  window<TILE_ROWS, (OPERATION & GPU_KEEPS_DOWN) != 0> down(job.rows, own.row);
  window<TILE, (OPERATION & GPU_KEEPS_ACROSS) != 0> across(job.columns, own.column);
  outputs results[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type start = start_of(job, own, step);
    auto read = [&](index_type row, index_type column) { return fetch<inputs>(job, own, start, row, column); };
    values sums = OPERATION & GPU_CLAMPS_DOWN
                      ? sum_over(across, down, [&](index_type column, index_type row) { return read(row, column); })
                      : sum_over(down, across, read);
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      T sum = sums.at[i];
      results[step].at[i] = written(RESULT(), sizeof(RESULT::stored) == 1 ? clamped(sum + (T)0.5) : sum);
    }
  }
  put(job, own, results);
}
