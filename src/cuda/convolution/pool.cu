/* Pooling, with a thread for each window, and its transpose, with one for each element, so that no two add to one. */
#include "cuda/convolution/pool_job.h"

typedef RESULT::stored stored;

#if WIDE
typedef ty_uint64 index_type;
#else
typedef ty_uint32 index_type;
#endif

struct spot {
  index_type index, plane;
  int row, column;
};

FORMULA spot own_spot(const gpu_pooling &job) {
  index_type index = (index_type)blockIdx.x * GPU_THREADS + threadIdx.x, plane = index;
  int column = peel(plane, job.width), row = peel(plane, job.height);
  return {index, plane, row, column};
}

FORMULA T element_of(const char *array, index_type index) { return RESULT::read(((const stored *)array)[index]); }
FORMULA void put(const gpu_pooling &job, index_type index, T value) {
  ((stored *)job.result)[index] = written(RESULT(), value);
}

FORMULA T averaged_in(const gpu_pooling &job, int row, int column) {
  return (T)ty_averaged_in(&job.down, row, job.counts_padding) *
         (T)ty_averaged_in(&job.across, column, job.counts_padding);
}

template <class Visit> FORMULA void for_each_tap(const gpu_pooling &job, const spot &window, Visit visit) {
  ty_taps rows = ty_taps_of(&job.down, window.row), columns = ty_taps_of(&job.across, window.column);
  _Pragma("unroll 1") for (int y = rows.first; y < rows.end; y += job.down.dilation) {
    _Pragma("unroll 1") for (int x = columns.first; x < columns.end; x += job.across.dilation)
        visit(y * job.across.input + x);
  }
}

KERNEL(pool_windows, gpu_pooling, job) {
  spot own = own_spot(job);
  if (own.index >= job.count) return;
  index_type plane = own.plane * (index_type)(job.down.input * job.across.input);
  if (OPERATION == GPU_TAKE_MEAN) {
    double sum = 0;
    for_each_tap(job, own, [&](int at) { sum += element_of(job.source, plane + at); });
    return put(job, own.index, (T)sum / averaged_in(job, own.row, own.column));
  }
  int chosen = -1;
  T best = T_LOWEST;
  for_each_tap(job, own, [&](int at) {
    T value = element_of(job.guide, plane + at);
    if (value > best || value != value || chosen < 0) best = value, chosen = at;
  });
  if (OPERATION == GPU_NOTE_MAXIMUM) {
    job.maxima[own.index] = chosen;
  } else if (OPERATION == GPU_SPREAD_MAXIMUM) {
    T gradient = element_of(job.source, own.index);
    for_each_tap(job, own, [&](int at) { put(job, plane + at, at == chosen ? gradient : 0); });
  } else {
    put(job, own.index, job.source == job.guide ? best : chosen < 0 ? 0 : element_of(job.source, plane + chosen));
  }
}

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
  T sum = 0;
  _Pragma("unroll 1") for (int i = rows.first; i < rows.end; i++) {
    _Pragma("unroll 1") for (int j = columns.first; j < columns.end; j++) {
      index_type window = (own.plane * job.down.output + i) * job.across.output + j;
      if (OPERATION == GPU_TAKE_MEAN)
        sum += element_of(job.source, window) / averaged_in(job, i, j);
      else if (job.maxima[window] == own.row * job.across.input + own.column)
        sum += element_of(job.source, window);
    }
  }
  put(job, own.index, sum);
}
