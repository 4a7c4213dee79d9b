#include "cuda/indexing/lines.h"

/* How many terms a thread loads before it waits for the first, and how many it takes if it has the choice. */
enum { BATCH_STEPS = 4, USUAL_TERMS = 8 };
/* With more terms for each thread, a few tiles are worth sharing among blocks. */
enum { MANY_TERMS = 32, MOST_THREADS = 1024 };
/* So many neighbouring columns fill a sector of indices. */
enum { FEWEST_COLUMNS = 4 };
/* Tallies that do not fit shared memory are kept for a few tiles at a time, so that they stay in the card's cache. */
enum { CACHED_BYTES = 1 << 25 };

bool gpu_suits_lines(const gpu_lines *lines) {
  enum { PLACES_PER_TERM = 4, LONGEST = 1 << 28 };
  return lines->locator.size <= PLACES_PER_TERM * lines->along && lines->along <= LONGEST / PLACES_PER_TERM;
}

static int64_t power_of_two_from(int64_t count) { return (int64_t)1 << gpu_bits_for(count); }

/* Few sizes, as each is a kernel of its own. */
static int64_t rounded_kib(int64_t bytes) {
  int64_t kib = ty_ceil_div(bytes, 1024), step = ty_max(power_of_two_from(kib) / 8, 4);
  return ty_ceil_div(kib, step) * step;
}

/* Gives the number of lines in a tile. */
static int64_t arrange_block(const gpu_lines *lines, int64_t line_bytes, int64_t shared_bytes, gpu_key *key) {
  int64_t together = key->columns ? ty_min(power_of_two_from((int64_t)lines->inner.value), GPU_WARP) : 1;
  int64_t room = ty_min(together, FEWEST_COLUMNS) * line_bytes <= shared_bytes ? shared_bytes / 4 : CACHED_BYTES;
  while (together > FEWEST_COLUMNS && together * line_bytes > room) together /= 2;
  if (together == FEWEST_COLUMNS && together * line_bytes > shared_bytes && 2 * line_bytes <= shared_bytes)
    together = 2;

  int64_t lanes = power_of_two_from(ty_ceil_div(ty_max(lines->along, lines->locator.size), USUAL_TERMS));
  lanes = ty_min(ty_max(lanes, key->columns ? 1 : FEWEST_COLUMNS), MOST_THREADS / together);
  together = ty_max(together, GPU_THREADS / lanes);
  bool fits = together * line_bytes <= shared_bytes;
  if (!fits) lanes = ty_min(lanes, GPU_THREADS / together);
  key->lane_bits = (uint8_t)gpu_bits_for(lanes);
  key->warps = (uint8_t)(lanes * together / GPU_WARP);
  key->shared_kib = fits ? (uint8_t)ty_min(rounded_kib(together * line_bytes), shared_bytes / 1024) : 0;
  return together;
}

static ty_status launch_stage(const ty_queue *queue, gpu_key key, int stage, int64_t tiles, gpu_lines *lines) {
  int64_t length = stage == GPU_FINISHING ? lines->locator.size : lines->along;
  if (stage == GPU_FINISHING) key.shared_kib = 0;
  /* A block with tallies of its own must take enough terms to pay for passing them on. */
  int64_t span =
      key.shared_kib ? ty_max(MANY_TERMS << key.lane_bits, 2 * lines->locator.size) : USUAL_TERMS << key.lane_bits;
  key.operation = (uint16_t)stage;
  lines->span = (int)(stage == GPU_ALL_STAGES ? ty_max(length, lines->locator.size) : span);
  lines->runs = gpu_divisor_of(ty_ceil_div(length, lines->span));
  return gpu_launch(queue, key, tiles * (int64_t)lines->runs.value, lines);
}

ty_status gpu_launch_lines(const ty_queue *queue, gpu_key key, gpu_lines *lines) {
  int64_t place_bytes = sizeof(uint32_t) + key.width * sizeof(uint64_t);
  int64_t line_bytes = (lines->locator.size + lines->locator.size % 2) * place_bytes;
  int64_t together = arrange_block(lines, line_bytes, gpu_most_shared_bytes(queue->device) / 1024 * 1024, &key);
  int64_t tiles = ty_ceil_div(lines->count, together);
  key.steps = BATCH_STEPS;
  if (lines->locator.blame) TY_TRY(gpu_fault_sink_of(queue->device, &lines->fault));
  bool is_spread = 2 * tiles >= gpu_multiprocessors(queue->device) || lines->along <= MANY_TERMS << key.lane_bits;
  if (key.shared_kib && is_spread) return launch_stage(queue, key, GPU_ALL_STAGES, tiles, lines);

  int64_t tile_bytes = together * line_bytes, at_once = ty_min(ty_max(CACHED_BYTES / tile_bytes, 1), tiles);
  TY_TRY(ty_scratch(at_once * tile_bytes, &lines->tallies));
  for (; lines->first_tile < tiles; lines->first_tile += at_once) {
    int64_t count = ty_min(at_once, tiles - lines->first_tile);
    TY_TRY(gpu_clear_words(queue, lines->tallies, count * tile_bytes));
    TY_TRY(launch_stage(queue, key, GPU_MARKING, count, lines));
    if (key.width > 0) TY_TRY(launch_stage(queue, key, GPU_SUMMING, count, lines));
    TY_TRY(launch_stage(queue, key, GPU_FINISHING, count, lines));
  }
  return TY_OK;
}
