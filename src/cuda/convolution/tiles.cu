/* Convolution of halves with channels last, on tensor cores: the product of the im2col matrix, which is gathered a slab
 * at a time, and TILE filters. If OPERATION, a batch normalization by running statistics follows. */
#include "cuda/convolution/half_products.cu"
#include "cuda/convolution/tiles_job.h"
#include "cuda/normalization/channel_maps.cu"

typedef fused<gpu_convolution> job_type;
typedef RESULT::stored half;

/* A slab has DEPTH weights of each filter, and the elements of each pixel's window that meet them. */
constexpr int PIXELS = GPU_CONVOLVED_PIXELS, DEPTH = 32, STAGES = 3, PACK = 8;
/* Each warp takes 32 pixels and half of the filters, as blocks of 16 by 8. */
constexpr int BLOCKS_DOWN = 2, BLOCKS_ACROSS = TILE / 16;

struct slab {
  half pixels[PIXELS][DEPTH], filters[TILE][DEPTH];
};

/* The results' rows are padded, so that a column lies in many banks. */
union alignas(128) block_memory {
  slab slabs[STAGES];
  struct {
    half results[PIXELS][TILE + PACK];
    channel_map maps[TILE];
  };
};

/* Likewise the packs of a slab's rows change places. */
FORMULA int swizzled(int row, int column) { return column ^ (row / 2 % 4 * PACK); }

/* ---- Gathering ---- */

constexpr int COPIES_ACROSS = DEPTH / WIDTH, ROWS_AT_ONCE = GPU_THREADS / COPIES_ACROSS;

/* Offsets are in elements, and wrap around where a window starts in the padding. */
struct window {
  ty_uint32 offset, top, left;
};

FORMULA window window_of(const gpu_convolution &job, ty_uint32 pixel) {
  ty_uint32 image = min(pixel, job.pixels - 1), x = peel(image, job.output_width), y = peel(image, job.output_height);
  ty_uint32 top = y * job.down.stride - job.down.padding, left = x * job.across.stride - job.across.padding;
  return {((image * job.down.input + top) * job.across.input + left) * (ty_uint32)job.channels.value, top, left};
}

/* WIDTH elements, or zeros. Half packs are shared by many windows, and so go through the nearest cache. */
FORMULA void start_copy(half *to, const char *array, ty_uint32 offset, bool exists) {
  ty_uint32 target = __cvta_generic_to_shared(to), bytes = exists ? WIDTH * sizeof(half) : 0;
  ty_uint64 source = __cvta_generic_to_global((const half *)array + (exists ? offset : 0));
  if (WIDTH == PACK)
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(bytes));
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(target), "l"(source), "r"(bytes));
}

FORMULA void start_slab(const gpu_convolution &job, const window (&windows)[PIXELS / ROWS_AT_ONCE], int first_filter,
                        int start, slab &into) {
  int row = threadIdx.x / COPIES_ACROSS, column = threadIdx.x % COPIES_ACROSS * WIDTH, place = swizzled(row, column);
  ty_uint32 weight = start + column, y = weight, channel = peel(y, job.channels), x = peel(y, job.filter_width);
  y *= job.down.dilation, x *= job.across.dilation;
  ty_uint32 offset = (y * job.across.input + x) * (ty_uint32)job.channels.value + channel;
  bool exists = weight < job.depth;
  UNROLLED for (int i = 0; i < PIXELS / ROWS_AT_ONCE; i++) {
    bool is_inside = windows[i].top + y < job.down.input && windows[i].left + x < job.across.input;
    start_copy(&into.pixels[row + i * ROWS_AT_ONCE][place], job.input, windows[i].offset + offset, exists && is_inside);
  }
  UNROLLED for (int i = 0; i < TILE / ROWS_AT_ONCE; i++) {
    ty_uint32 filter = first_filter + row + i * ROWS_AT_ONCE;
    start_copy(&into.filters[row + i * ROWS_AT_ONCE][place], job.weight, filter * job.depth + weight,
               exists && filter < job.filters);
  }
}

FORMULA void end_group_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int LEFT> FORMULA void await_all_groups_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(LEFT) : "memory");
  __syncthreads();
}

/* ---- Multiplying ---- */

typedef float warp_sums[BLOCKS_DOWN][BLOCKS_ACROSS][4];

FORMULA int first_row_of_warp() { return threadIdx.x / GPU_WARP / 2 * 16 * BLOCKS_DOWN; }
FORMULA int first_column_of_warp() { return threadIdx.x / GPU_WARP % 2 * 8 * BLOCKS_ACROSS; }

FORMULA void multiply_slab(const slab &given, warp_sums &sums) {
  int lane = threadIdx.x % GPU_WARP;
  UNROLLED for (int start = 0; start < DEPTH; start += 16) {
    ty_uint32 pixels[BLOCKS_DOWN][4], filters[4];
    UNROLLED for (int i = 0; i < BLOCKS_DOWN; i++) {
      int row = first_row_of_warp() + 16 * i + lane % 16;
      load_matrices(pixels[i], &given.pixels[row][swizzled(lane % 8, start + lane / 16 * 8)]);
    }
    UNROLLED for (int j = 0; j < BLOCKS_ACROSS; j += 2) {
      int row = first_column_of_warp() + 8 * j + lane / 16 * 8 + lane % 8;
      load_matrices(filters, &given.filters[row][swizzled(lane % 8, start + lane / 8 % 2 * 8)]);
      UNROLLED for (int i = 0; i < BLOCKS_DOWN; i++) {
        multiply_add(sums[i][j], pixels[i], filters);
        multiply_add(sums[i][j + 1], pixels[i], filters + 2);
      }
    }
  }
}

/* ---- Storing, by way of shared memory, so that each thread has whole packs ---- */

FORMULA void share_results(const warp_sums &sums, block_memory &shared) {
  int lane = threadIdx.x % GPU_WARP;
  UNROLLED for (int j = 0; j < BLOCKS_ACROSS; j++) {
    int column = first_column_of_warp() + 8 * j + lane % 4 * 2;
    channel_map maps[] = {shared.maps[column], shared.maps[column + 1]};
    UNROLLED for (int i = 0; i < 2 * BLOCKS_DOWN; i++) {
      float first = sums[i / 2][j][i % 2 * 2], second = sums[i / 2][j][i % 2 * 2 + 1];
      *(ty_uint32 *)&shared.results[first_row_of_warp() + 8 * i + lane / 4][column] =
          OPERATION ? pair_of(maps[0](first), maps[1](second)) : pair_of(first, second);
    }
  }
}

FORMULA void store_results(const job_type &job, ty_uint32 first_pixel, int first_filter, const block_memory &shared) {
  constexpr int PACKS = TILE / PACK, ROWS = GPU_THREADS / PACKS, COUNT = PIXELS / ROWS;
  int row = threadIdx.x / PACKS, column = threadIdx.x % PACKS * PACK;
  if (first_filter + column >= job.filters) return;
  auto pixel_at = [&](int step) { return first_pixel + row + step * ROWS; };
  auto element_at = [&](int step) { return min(pixel_at(step), job.pixels - 1) * job.filters + first_filter + column; };
  auto results_at = [&](int step) {
    pack<RESULT, PACK> results;
    results.load((const char *)&shared.results[row + step * ROWS][column]);
    return results;
  };
#if AFTER
  constexpr int BATCH = sizeof(after::inputs<PACK>) <= 32 && after::CHAIN_LENGTH <= 8 ? 4 : 1;
  _Pragma("unroll 1") for (int next = 0; next < COUNT; next += BATCH) {
    after::inputs<PACK> given[BATCH];
    UNROLLED for (int i = 0; i < BATCH; i++) after::load(given[i], job.after, element_at(next + i));
    UNROLLED for (int i = 0; i < BATCH; i++) {
      pack<RESULT, PACK> results = results_at(next + i);
      T values[PACK];
      UNROLLED for (int k = 0; k < PACK; k++) values[k] = results[k];
      if (pixel_at(next + i) < job.pixels) after::finish(given[i], job.after, element_at(next + i), values);
    }
  }
#else
  UNROLLED for (int step = 0; step < COUNT; step++) {
    if (pixel_at(step) < job.pixels) results_at(step).store((char *)((half *)job.output + element_at(step)));
  }
#endif
}

/* Blocks with the same pixels are neighbours, and so find those in the cache. */
BOUNDED_KERNEL(convolve_tiles, job_type, job, GPU_THREADS, TILE > 64 ? 2 : 3) {
  __shared__ block_memory shared;
  ty_uint32 first_pixel = blockIdx.x, first_filter = peel(first_pixel, job.filter_tiles) * TILE;
  first_pixel *= PIXELS;
  window windows[PIXELS / ROWS_AT_ONCE];
  UNROLLED for (int i = 0; i < PIXELS / ROWS_AT_ONCE; i++) windows[i] =
      window_of(job, first_pixel + threadIdx.x / COPIES_ACROSS + i * ROWS_AT_ONCE);
  auto start_if_any = [&](int number, int stage) {
    if (number * DEPTH < job.depth) start_slab(job, windows, first_filter, number * DEPTH, shared.slabs[stage]);
    end_group_of_copies();
  };
  UNROLLED for (int number = 0; number < STAGES - 1; number++) start_if_any(number, number);
  channel_map map = {};
  if (OPERATION && threadIdx.x < TILE && first_filter + threadIdx.x < job.filters)
    map = running_map(job.norm, first_filter + threadIdx.x);

  warp_sums sums = {};
  _Pragma("unroll 1") for (int number = 0, stage = 0; number * DEPTH < job.depth; number++) {
    await_all_groups_but<STAGES - 2>();
    start_if_any(number + STAGES - 1, stage == 0 ? STAGES - 1 : stage - 1);
    multiply_slab(shared.slabs[stage], sums);
    stage = stage == STAGES - 1 ? 0 : stage + 1;
  }
  __syncthreads();
  if constexpr (OPERATION != 0) {
    if (threadIdx.x < TILE) shared.maps[threadIdx.x] = map;
    __syncthreads();
  }
  share_results(sums, shared);
  __syncthreads();
  store_results(job, first_pixel, first_filter, shared);
}
