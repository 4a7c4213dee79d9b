/* Pooling, with a thread for each window, and its transpose, with one for each element, so that no two add to one. With
 * channels last a thread takes WIDTH channels at once. TILE is the side of the window, or 0 if it may be any. */
#include "cuda/convolution/pool_job.h"

typedef pack<RESULT, WIDTH> elements;
typedef pack<int32_format, WIDTH> places;

#if WIDE
typedef ty_uint64 index_type;
#else
typedef ty_uint32 index_type;
#endif

/* Indices count packs. */
struct spot {
  index_type index, plane;
  int row, column, pack;
};

FORMULA spot own_spot(const gpu_pooling &job) {
  index_type index = (index_type)blockIdx.x * GPU_THREADS + threadIdx.x, plane = index;
  int pack = COLUMNS ? peel(plane, job.packs) : 0, column = peel(plane, job.width), row = peel(plane, job.height);
  return {index, plane, row, column, pack};
}

/* The thread's pack at one place in planes of that area. */
FORMULA index_type index_at(const gpu_pooling &job, const spot &own, int area, int place) {
  index_type pixel = own.plane * (index_type)area + place;
  return COLUMNS ? pixel * (index_type)job.packs.value + own.pack : pixel;
}

template <class Pack> FORMULA Pack pack_of(const void *array, index_type index) {
  Pack loaded;
  loaded.load(in_global((const char *)array) + (ty_uint64)index * sizeof loaded);
  return loaded;
}

FORMULA void put(const gpu_pooling &job, index_type index, const T (&values)[WIDTH]) {
  elements results;
  UNROLLED for (int i = 0; i < WIDTH; i++) results.at[i] = written(RESULT(), values[i]);
  results.store(job.result + (ty_uint64)index * sizeof results);
}

FORMULA T averaged_in(const gpu_pooling &job, int row, int column) {
  return (T)ty_averaged_in(&job.down, row, job.counts_padding) *
         (T)ty_averaged_in(&job.across, column, job.counts_padding);
}

/* ---- A thread for each window ---- */

FORMULA index_type tap_at(const gpu_pooling &job, const spot &window, int place) {
  return index_at(job, window, job.down.input * job.across.input, place);
}

/* Gives `visit` each place of the window in its plane, and the elements of `array` there. */
template <class Visit>
FORMULA void for_each_tap(const gpu_pooling &job, const spot &window, const char *array, Visit visit) {
#if TILE
  elements held[TILE * TILE];
  int at[TILE * TILE];
  UNROLLED for (int i = 0; i < TILE * TILE; i++) {
    int y = window.row * job.down.stride - job.down.padding + i / TILE * job.down.dilation;
    int x = window.column * job.across.stride - job.across.padding + i % TILE * job.across.dilation;
    at[i] = (unsigned)y < job.down.input && (unsigned)x < job.across.input ? y * job.across.input + x : -1;
    held[i] = pack_of<elements>(array, tap_at(job, window, max(at[i], 0)));
  }
  UNROLLED for (int i = 0; i < TILE * TILE; i++) {
    if (at[i] >= 0) visit(at[i], held[i]);
  }
#else
  ty_taps rows = ty_taps_of(&job.down, window.row), columns = ty_taps_of(&job.across, window.column);
  _Pragma("unroll 1") for (int y = rows.first; y < rows.end; y += job.down.dilation) {
    _Pragma("unroll 4") for (int x = columns.first; x < columns.end; x += job.across.dilation) {
      int at = y * job.across.input + x;
      visit(at, pack_of<elements>(array, tap_at(job, window, at)));
    }
  }
#endif
}

FORMULA void take_mean(const gpu_pooling &job, const spot &own) {
  double sums[WIDTH] = {};
  for_each_tap(job, own, job.source,
               [&](int, const elements &x) { UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] += x[i]; });
  T means[WIDTH], count = averaged_in(job, own.row, own.column);
  UNROLLED for (int i = 0; i < WIDTH; i++) means[i] = (T)sums[i] / count;
  put(job, own.index, means);
}

FORMULA T guided(const gpu_pooling &job, const spot &own, int chosen, int channel) {
  return chosen < 0 ? 0 : RESULT::read(((const elements *)job.source)[tap_at(job, own, chosen)].at[channel]);
}

KERNEL(pool_windows, gpu_pooling, job) {
  spot own = own_spot(job);
  if (own.index >= job.count) return;
  if constexpr (OPERATION == GPU_TAKE_MEAN) return take_mean(job, own);
  places chosen;
  T best[WIDTH];
  UNROLLED for (int i = 0; i < WIDTH; i++) chosen.at[i] = -1, best[i] = T_LOWEST;
  for_each_tap(job, own, job.guide, [&](int at, const elements &x) {
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      bool wins = x[i] > best[i] || x[i] != x[i] || (OPERATION != GPU_TAKE_MAXIMUM && chosen.at[i] < 0);
      best[i] = wins ? x[i] : best[i], chosen.at[i] = wins ? at : chosen.at[i];
    }
  });
  if constexpr (OPERATION == GPU_NOTE_MAXIMUM) {
    chosen.store((char *)job.maxima + (ty_uint64)own.index * sizeof chosen);
  } else if constexpr (OPERATION == GPU_SPREAD_MAXIMUM) {
    elements gradient = pack_of<elements>(job.source, own.index);
    for_each_tap(job, own, job.guide, [&](int at, const elements &) {
      T shares[WIDTH];
      UNROLLED for (int i = 0; i < WIDTH; i++) shares[i] = at == chosen.at[i] ? gradient[i] : 0;
      put(job, tap_at(job, own, at), shares);
    });
  } else {
    if constexpr (OPERATION == GPU_FOLLOW_MAXIMUM)
      UNROLLED for (int i = 0; i < WIDTH; i++) best[i] = guided(job, own, chosen.at[i], i);
    put(job, own.index, best);
  }
}

/* ---- A thread for each element ---- */

/* The windows whose span covers that position. */
FORMULA ty_taps windows_over(const ty_slide &slide, const gpu_divisor &stride, int position) {
  int padded = position + slide.padding, past = padded - (slide.size - 1) * slide.dilation;
  return {past <= 0 ? 0 : (int)quotient((ty_uint32)(past - 1), stride) + 1,
          min((int)quotient((ty_uint32)padded, stride) + 1, slide.output)};
}

KERNEL(spread_windows, gpu_pooling, job) {
  spot own = own_spot(job);
  if (own.index >= job.count) return;
  ty_taps rows = windows_over(job.down, job.down_stride, own.row);
  ty_taps columns = windows_over(job.across, job.across_stride, own.column);
  int place = own.row * job.across.input + own.column;
  T sums[WIDTH] = {};
  _Pragma("unroll 1") for (int y = rows.first; y < rows.end; y++) {
    _Pragma("unroll 1") for (int x = columns.first; x < columns.end; x++) {
      index_type window = index_at(job, own, job.down.output * job.across.output, y * job.across.output + x);
      elements gradient = pack_of<elements>(job.source, window);
      if constexpr (OPERATION == GPU_TAKE_MEAN) {
        T count = averaged_in(job, y, x);
        UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] += gradient[i] / count;
      } else {
        places chosen = pack_of<places>(job.maxima, window);
        UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] += chosen.at[i] == place ? gradient[i] : 0;
      }
    }
  }
  put(job, own.index, sums);
}
