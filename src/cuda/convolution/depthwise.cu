/* Depthwise convolution, or if TRANSPOSED its input's gradient, and its weight's gradient. A thread takes a strip of
 * pixels in WIDTH channels, so that an element which it has loaded serves several windows. If OPERATION, a batch
 * normalization by running statistics follows. */
#include "cuda/convolution/depthwise_job.h"
#include "cuda/normalization/channel_maps.cu"

typedef pack<RESULT, WIDTH> elements;

/* The filter's height and width, and how it slides down. */
constexpr int HEIGHT = TILE, BREADTH = STEPS, STRIDE = TILE_ROWS, DILATION = NORM_STEPS;
constexpr int STRIP = TRANSPOSED ? GPU_STRIP / STRIDE * STRIDE : GPU_STRIP;
constexpr int TAPS = HEIGHT * BREADTH, MOST_CHANNELS = COLUMNS ? GPU_DEPTHWISE_PACKS * WIDTH : 1;

/* ---- Strips ---- */

/* Row `tap` of the filter joins a strip's `pixel` to one of SOURCES rows of the other image, which start at
 * FIRST_SOURCE from the strip's own place there; or to none, which is -1. */
constexpr int REACH = (HEIGHT - 1) * DILATION, FIRST_SOURCE = TRANSPOSED ? -(REACH / STRIDE) : 0;
constexpr int SOURCES = TRANSPOSED ? STRIP / STRIDE - FIRST_SOURCE : (STRIP - 1) * STRIDE + REACH + 1;

FORMULA constexpr int source_of(int pixel, int tap) {
  if (!TRANSPOSED) return pixel * STRIDE + tap * DILATION;
  return (pixel - tap * DILATION) % STRIDE != 0 ? -1 : (pixel - tap * DILATION) / STRIDE - FIRST_SOURCE;
}

struct strip {
  int image, x, top, source_top;
};

FORMULA strip strip_at(const gpu_depthwise &job, ty_uint32 index) {
  int x = peel(index, job.width), top = peel(index, job.strips_down) * STRIP, padding = job.down.padding;
  if (TRANSPOSED) return {(int)index, x, top - padding % STRIDE, top / STRIDE + padding / STRIDE + FIRST_SOURCE};
  return {(int)index, x, top, top * STRIDE - padding};
}

/* The elements of one column of an image, in the thread's channels. Indices wrap around above the image. */
struct column {
  ty_uint32 first, step;
  int top, height;

  __device__ bool has(int row) const { return (ty_uint32)(top + row) < height; }
  __device__ ty_uint32 operator[](int row) const { return first + row * step; }
};

FORMULA column column_of(const gpu_depthwise &job, bool of_input, int image, int channel, int top, int x) {
  ty_uint32 height = of_input ? job.down.input : job.down.output,
            width = of_input ? job.across.input : job.across.output;
  if (COLUMNS)
    return {((image * height + top) * width + x) * job.channels + channel, width * job.channels, top, (int)height};
  return {((image * job.channels + channel) * height + top) * width + x, width, top, (int)height};
}

/* Zeros outside the image. The compiler drops the loads of rows that no tap meets. */
template <int N> FORMULA void load_column(elements (&held)[N], const char *array, const column &from) {
  UNROLLED for (int row = 0; row < N; row++) {
    held[row] = {};
    if (from.has(row)) held[row].load((const char *)(in_global((const RESULT::stored *)array) + from[row]));
  }
}

/* The column of the other image that a column of the filter joins to `x`, or -1. */
FORMULA int source_across(const gpu_depthwise &job, int x, int tap) {
  const ty_slide &across = job.across;
  if (!TRANSPOSED) {
    int source = x * across.stride - across.padding + tap * across.dilation;
    return (ty_uint32)source < across.input ? source : -1;
  }
  ty_uint32 source = x + across.padding - tap * across.dilation;
  return (int)source >= 0 && peel(source, job.across_stride) == 0 && source < across.output ? source : -1;
}

struct seat {
  ty_uint32 run, lane, worker; /* the lane is across the tile */
  int first_channel, channel_count, channel;
};

FORMULA seat seat_of(const gpu_depthwise &job) {
  ty_uint32 run = blockIdx.x, tile = peel(run, job.tiles), worker = threadIdx.x,
            lane = COLUMNS ? peel(worker, job.lanes) : 0;
  int count = COLUMNS ? job.lanes.value * WIDTH : 1, first = tile * count;
  return {run, lane, worker, first, min(count, job.channels - first), first + (int)lane * WIDTH};
}

/* ---- The output, or the input's gradient ---- */

typedef fused<gpu_depthwise> job_type;

struct alignas(WIDTH * sizeof(T)) weight_pack {
  T at[WIDTH];
};

FORMULA void add_up_strip(const gpu_depthwise &job, const seat &own, const strip &where,
                          const T (&weights)[TAPS][MOST_CHANNELS], T (&sums)[STRIP][WIDTH]) {
  _Pragma("unroll 1") for (int across = 0; across < BREADTH; across++) {
    /* Neighbours in a warp meet different taps. They skip the others first, and then go on together. */
    int x = source_across(job, where.x, across);
    while (x < 0 && across + 1 < BREADTH) x = source_across(job, where.x, ++across);
    if (x < 0) return;
    elements held[SOURCES];
    load_column(held, TRANSPOSED ? job.output : job.input,
                column_of(job, !TRANSPOSED, where.image, own.channel, where.source_top, x));
    UNROLLED for (int tap = 0; tap < HEIGHT; tap++) {
      weight_pack weight = *(const weight_pack *)&weights[tap * BREADTH + across][own.lane * WIDTH];
      UNROLLED for (int pixel = 0; pixel < STRIP; pixel++) {
        if (source_of(pixel, tap) < 0) continue;
        UNROLLED for (int i = 0; i < WIDTH; i++) sums[pixel][i] =
            fma(held[source_of(pixel, tap)][i], weight.at[i], sums[pixel][i]);
      }
    }
  }
}

FORMULA void store_strip(const job_type &job, const column &to, const channel_map *maps, T (&sums)[STRIP][WIDTH]) {
  UNROLLED for (int i = 0; i < WIDTH && OPERATION; i++) {
    channel_map map = maps[i];
    UNROLLED for (int pixel = 0; pixel < STRIP; pixel++) sums[pixel][i] = map(sums[pixel][i]);
  }
  UNROLLED for (int pixel = 0; pixel < STRIP; pixel++) {
    if (!to.has(pixel)) continue;
#if AFTER
    after::inputs<WIDTH> given;
    after::load(given, job.after, to[pixel]);
    after::finish(given, job.after, to[pixel], sums[pixel]);
#else
    elements results;
    UNROLLED for (int i = 0; i < WIDTH; i++) results.at[i] = written(RESULT(), sums[pixel][i]);
    results.store((char *)((RESULT::stored *)job.result + to[pixel]));
#endif
  }
}

BOUNDED_KERNEL(convolve_depthwise, job_type, job, GPU_THREADS, 2) {
  __shared__ alignas(weight_pack) T weights[TAPS][MOST_CHANNELS];
  __shared__ channel_map maps[MOST_CHANNELS];
  seat own = seat_of(job);
  for (int i = threadIdx.x; i < TAPS * MOST_CHANNELS; i += GPU_THREADS) {
    int tap = i / MOST_CHANNELS, channel = i % MOST_CHANNELS;
    if (channel < own.channel_count)
      weights[tap][channel] =
          RESULT::read(((const RESULT::stored *)job.weight)[(ty_int64)(own.first_channel + channel) * TAPS + tap]);
  }
  if (OPERATION && threadIdx.x < own.channel_count)
    maps[threadIdx.x] = running_map(job.norm, own.first_channel + threadIdx.x);
  __syncthreads();
  if (own.worker >= job.workers || own.channel >= job.channels) return;
  _Pragma("unroll 1") for (int round = 0; round < job.rounds; round++) {
    ty_uint32 index = (own.run * job.rounds + round) * job.workers + own.worker;
    if (index >= job.strips) return;
    strip where = strip_at(job, index);
    T sums[STRIP][WIDTH] = {};
    add_up_strip(job, own, where, weights, sums);
    store_strip(job, column_of(job, TRANSPOSED, where.image, own.channel, where.top, where.x), &maps[own.lane * WIDTH],
                sums);
  }
}

/* ---- The weight's gradient. A thread sums for one column of the filter, and a block stores float32 sums. ---- */

FORMULA void add_terms(const gpu_depthwise &job, const seat &own, const strip &where, int x, T (&sums)[HEIGHT][WIDTH]) {
  column of_output = column_of(job, false, where.image, own.channel, where.top, where.x);
  elements gradients[STRIP], held[SOURCES];
  load_column(gradients, job.output, of_output);
  load_column(held, job.input, column_of(job, true, where.image, own.channel, where.source_top, x));
  UNROLLED for (int pixel = 0; pixel < STRIP; pixel++) {
    if (!of_output.has(pixel)) break;
    UNROLLED for (int tap = 0; tap < HEIGHT; tap++) {
      UNROLLED for (int i = 0; i < WIDTH; i++) sums[tap][i] =
          fma(held[max(source_of(pixel, tap), 0)][i], gradients[pixel][i], sums[tap][i]);
    }
  }
}

BOUNDED_KERNEL(sum_depthwise_weights, gpu_depthwise, job, GPU_THREADS, 2) {
  __shared__ T of_threads[HEIGHT][WIDTH][GPU_THREADS + 1];
  seat own = seat_of(job);
  int across = own.worker / job.workers, worker = own.worker % job.workers;
  T sums[HEIGHT][WIDTH] = {};
  _Pragma("unroll 1") for (int round = 0; round < job.rounds; round++) {
    ty_uint32 index = (own.run * job.rounds + round) * job.workers + worker;
    if (index >= job.strips || across >= BREADTH || own.channel >= job.channels) break;
    strip where = strip_at(job, index);
    int x = source_across(job, where.x, across);
    if (x >= 0) add_terms(job, own, where, x, sums);
  }
  UNROLLED for (int i = 0; i < HEIGHT * WIDTH; i++) of_threads[i / WIDTH][i % WIDTH][threadIdx.x] =
      sums[i / WIDTH][i % WIDTH];
  __syncthreads();
  T *totals = (T *)job.result + ((ty_int64)own.run * job.channels + own.first_channel) * TAPS;
  for (int i = threadIdx.x, lanes = job.lanes.value; i < own.channel_count * TAPS; i += GPU_THREADS) {
    int channel = i / TAPS, down = i % TAPS / BREADTH;
    const T *parts = &of_threads[down][channel % WIDTH][i % BREADTH * job.workers * lanes + channel / WIDTH];
    T total = 0;
    for (int other = 0; other < job.workers; other++) total += parts[other * lanes];
    totals[i] = total;
  }
}
