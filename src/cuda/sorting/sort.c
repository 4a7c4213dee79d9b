/* Sorting rows, after dropping what cannot be among those kept. See order.cu and the files that build on it. */
#include "cuda/kernel.h"
#include "cuda/sorting/sort_job.h"

/* A network sorts rows up to this long. A lane holds the usual number of items until the team is a whole warp. */
enum { LONGEST_SHORT_ROW = 512, NETWORK_STEPS = 8, FEWEST_NETWORK_LANES = 8 };
/* A thread's items in a tile, and the shared memory for them where they move with their positions. */
enum { TILE_STEPS = 16, TILE_ITEMS = TILE_STEPS * GPU_THREADS, MOVED_BYTES = 144 };
/* Selecting pays if it leaves at most one item in this many. */
enum { SELECTION_GAIN = 4 };

_Static_assert((int)GPU_DIGITS == (int)GPU_THREADS, "a block has a thread for each value of a digit");

typedef struct {
  const ty_queue *queue;
  gpu_key key;
  gpu_sorting job;
} sorter;

static ty_dtype position_dtype(const sorter *s) { return s->key.wide ? TY_UINT64 : TY_UINT32; }

static ty_status new_items(const sorter *s, int64_t length, gpu_items *items) {
  *items = (gpu_items){.length = length};
  TY_TRY(ty_scratch(s->job.rows * length * ty_size_of(s->key.dtypes[0]), &items->values));
  if (!s->key.positions) return TY_OK;
  return ty_scratch(s->job.rows * length * ty_size_of(position_dtype(s)), &items->positions);
}

/* ---- Tiles ---- */

static int64_t tiles_in_row(const sorter *s) { return (int64_t)s->job.tiles.value; }

/* `split` tells whether the tiles of a row work together. */
static void cut_into_tiles(sorter *s, int64_t most_steps, bool split) {
  int64_t steps = ty_min(ty_round_up(ty_ceil_div(s->job.from.length, GPU_THREADS), 2), most_steps);
  s->key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);
  s->key.steps = (uint8_t)steps;
  s->key.split = split;
  s->job.tiles = gpu_divisor_of(ty_ceil_div(s->job.from.length, steps * GPU_THREADS));
}

static ty_status launch_tiles(sorter *s, gpu_kernel_id kernel) {
  return gpu_launch(s->queue, gpu_key_for(kernel, s->key), s->job.rows * tiles_in_row(s), &s->job);
}

static ty_status new_counts(sorter *s) {
  return ty_scratch(s->job.rows * GPU_DIGITS * tiles_in_row(s) * ty_size_of(position_dtype(s)), &s->job.counts);
}

static ty_status scan_counts(const sorter *s, int64_t lines, int64_t length) {
  return gpu_scan_in_place(s->queue, TY_FOLD_SUM, position_dtype(s), (ty_around_axis){lines, length, 1}, s->job.counts);
}

static ty_status sum_digit_counts(sorter *s, gpu_kernel_id counter) {
  TY_TRY(launch_tiles(s, counter));
  return scan_counts(s, s->job.rows, GPU_DIGITS * tiles_in_row(s));
}

/* ---- Selecting ---- */

static ty_status select_in_tiles(sorter *s) {
  cut_into_tiles(s, TILE_STEPS, false);
  int64_t whole_tiles = tiles_in_row(s) - 1, rest = s->job.from.length - whole_tiles * TILE_ITEMS;
  TY_TRY(new_items(s, whole_tiles * s->job.wanted + ty_min(rest, s->job.wanted), &s->job.to));
  return launch_tiles(s, GPU_KERNEL_select_in_tiles);
}

static ty_status select_in_rows(sorter *s) {
  gpu_sorting *job = &s->job;
  cut_into_tiles(s, TILE_STEPS, true);
  TY_TRY(new_items(s, job->wanted, &job->to));
  TY_TRY(new_counts(s));
  TY_TRY(ty_scratch(job->rows * (int64_t)sizeof *job->cuts, &job->cuts));
  for (int digit = ty_size_of(s->key.dtypes[0]) - 1; digit >= 0; digit--) {
    job->shift = digit * GPU_DIGIT_BITS;
    TY_TRY(sum_digit_counts(s, GPU_KERNEL_count_candidates));
    TY_TRY(gpu_launch(s->queue, gpu_key_for(GPU_KERNEL_narrow_cuts, s->key), job->rows, job));
  }
  TY_TRY(launch_tiles(s, GPU_KERNEL_count_sides));
  TY_TRY(scan_counts(s, 2 * job->rows, tiles_in_row(s)));
  return launch_tiles(s, GPU_KERNEL_keep_to_cuts);
}

/* ---- Sorting ---- */

static ty_status sort_short_rows(sorter *s) {
  int64_t padded = 1 << gpu_bits_for(s->job.from.length);
  int64_t lanes = ty_min(ty_max(padded / NETWORK_STEPS, ty_min(padded, FEWEST_NETWORK_LANES)), GPU_WARP);
  s->key.lane_bits = (uint8_t)gpu_bits_for(lanes);
  s->key.steps = (uint8_t)(padded / lanes);
  s->key.split = false;
  return gpu_launch(s->queue, gpu_key_for(GPU_KERNEL_sort_short_rows, s->key),
                    ty_ceil_div(s->job.rows, GPU_THREADS / lanes), &s->job);
}

static ty_status sort_long_rows(sorter *s) {
  gpu_sorting *job = &s->job;
  gpu_items result = job->to, spares[2] = {0};
  int item_size = ty_size_of(s->key.dtypes[0]) + (s->key.positions ? ty_size_of(position_dtype(s)) : 0);
  cut_into_tiles(s, ty_min(MOVED_BYTES / item_size, TILE_STEPS), true);
  TY_TRY(new_counts(s));
  for (int digit = 0; digit * GPU_DIGIT_BITS < job->key_bits; digit++) {
    gpu_items *spare = &spares[digit % 2];
    job->shift = digit * GPU_DIGIT_BITS;
    job->is_last = job->shift + GPU_DIGIT_BITS >= job->key_bits;
    if (!job->is_last && !spare->values) TY_TRY(new_items(s, job->from.length, spare));
    job->to = job->is_last ? result : *spare;
    TY_TRY(sum_digit_counts(s, GPU_KERNEL_count_digits));
    TY_TRY(launch_tiles(s, GPU_KERNEL_move_by_digit));
    job->from = job->to;
  }
  return TY_OK;
}

/* All of the exponent is set. */
static uint64_t infinity_bits(ty_dtype dtype) {
  if (!ty_is_float(dtype)) return 0;
  return (1ULL << (8 * ty_size_of(dtype) - 1)) - (1ULL << (ty_dtypes[dtype].precision - 1));
}

ty_status gpu_sort_low_bits(const ty_queue *queue, const ty_sort_plan *plan, int key_bits) {
  sorter s = {queue,
              {.math = ty_math_dtype(plan->dtype),
               .operand_count = 1,
               .dtypes = {plan->dtype},
               .width = 1,
               .wide = plan->length > INT32_MAX,
               .positions = plan->positions},
              {.from = {(char *)plan->data, NULL, plan->length},
               .rows = plan->rows,
               .wanted = plan->kept,
               .infinity = infinity_bits(plan->dtype),
               .reversal = plan->descending ? UINT64_MAX >> (64 - 8 * ty_size_of(plan->dtype)) : 0,
               .key_bits = key_bits}};
  while (s.job.from.length > LONGEST_SHORT_ROW && plan->kept <= s.job.from.length / SELECTION_GAIN) {
    TY_TRY(plan->kept <= TILE_ITEMS / SELECTION_GAIN ? select_in_tiles(&s) : select_in_rows(&s));
    s.job.from = s.job.to;
  }
  s.job.to = (gpu_items){plan->values, (char *)plan->positions, plan->kept};
  s.job.is_last = true;
  if (s.job.from.length <= LONGEST_SHORT_ROW) return sort_short_rows(&s);
  if (s.job.from.length > TILE_ITEMS) return sort_long_rows(&s);
  cut_into_tiles(&s, TILE_STEPS, false);
  return launch_tiles(&s, GPU_KERNEL_sort_tiles);
}

ty_status gpu_sort(const ty_queue *queue, const ty_sort_plan *plan) {
  return gpu_sort_low_bits(queue, plan, 8 * ty_size_of(plan->dtype));
}
