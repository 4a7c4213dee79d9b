/* Between GGUF's blocks and strips: see plans/quantized/formats.h. */
#include "base/threads.h"
#include "cpu/quantized/strips.h"

#include <string.h>

/* Where each field starts in GGUF's block. */
static const struct {
  int halves, scales, high, low;
} FIELDS[TY_QUANTIZED_FORMAT_COUNT] = {
    [TY_Q4_0] = {.halves = 0, .low = 2},
    [TY_Q5_0] = {.halves = 0, .high = 2, .low = 6},
    [TY_Q8_0] = {.halves = 0, .low = 2},
    [TY_Q4_K] = {.halves = 0, .scales = 4, .low = 16},
    [TY_Q5_K] = {.halves = 0, .scales = 4, .high = 16, .low = 48},
    [TY_Q6_K] = {.low = 0, .high = 128, .scales = 192, .halves = 208},
};

FORMULA uint32_t with_bits_swapped(uint32_t word, uint32_t lower, int distance) {
  uint32_t differing = (word ^ word >> distance) & lower;
  return word ^ differing ^ differing << distance;
}

/* Moves bit 4w + b to 8b + w, or back. That rotates the five bits of its position, by four exchanges of two of them. */
FORMULA uint32_t transposed(uint32_t word, bool to_tile) {
  const struct {
    uint32_t lower;
    int distance;
  } swaps[] = {{0x22222222, 1}, {0x0a0a0a0a, 3}, {0x00cc00cc, 6}, {0x0000f0f0, 12}};
  _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) word =
      with_bits_swapped(word, swaps[to_tile ? i : 3 - i].lower, swaps[to_tile ? i : 3 - i].distance);
  return word;
}

/* `count` neighbouring items of a block, and one row's place in as many lines. */
FORMULA void move_field(bool to_tile, char *lines, int row, char *items, int count, size_t size) {
  _Pragma("GCC unroll 8") for (int i = 0; i < count; i++) {
    char *in_tile = lines + (size_t)(i * TY_STRIP_ROWS + row) * size, *in_block = items + (size_t)i * size;
    memcpy(to_tile ? in_tile : in_block, to_tile ? in_block : in_tile, size);
  }
}

FORMULA void move_block(int format, bool to_tile, char *tile, int row, char *block) {
  const ty_block_traits traits = ty_block_of(format);
  move_field(to_tile, tile, row, block + FIELDS[format].halves, traits.halves, 2);
  move_field(to_tile, tile + ty_scales_at(format), row, block + FIELDS[format].scales, traits.scale_words, 4);
  move_field(to_tile, tile + ty_high_at(format), row, block + FIELDS[format].high, traits.high_words, 4);
  move_field(to_tile, tile + ty_low_at(format), row, block + FIELDS[format].low, traits.low_words, 4);
  if (format != TY_Q5_0) return;
  char *high = to_tile ? tile + ty_high_at(format) + 4 * row : block + FIELDS[format].high;
  uint32_t word;
  memcpy(&word, high, sizeof word);
  memcpy(high, &(uint32_t){transposed(word, to_tile)}, sizeof word);
}

typedef struct {
  const ty_host_strips *strips;
  char *blocks;
  bool to_tiles;
} moving_job;

FORMULA void move_strip(int format, bool to_tiles, const moving_job *job, int64_t strip) {
  int64_t bytes = ty_strip_bytes(format, job->strips->columns), row_bytes = bytes / TY_STRIP_ROWS;
  int64_t rows = ty_min(job->strips->rows - strip * TY_STRIP_ROWS, TY_STRIP_ROWS);
  char *tiles = job->strips->data + strip * bytes, *blocks = job->blocks + strip * bytes;
  if (to_tiles && rows < TY_STRIP_ROWS) memset(tiles, 0, (size_t)bytes);
  for (int64_t at = 0; at < row_bytes; at += ty_block_bytes(format))
    for (int row = 0; row < rows; row++)
      move_block(format, to_tiles, tiles + at * TY_STRIP_ROWS, row, blocks + row * row_bytes + at);
}

static void move_strips(void *context, int64_t begin, int64_t end) {
  const moving_job *job = context;
  for (int64_t strip = begin; strip < end; strip++) {
#define X(name, constant, ...)                                                                                         \
  if (job->strips->format == constant)                                                                                 \
    job->to_tiles ? move_strip(constant, true, job, strip) : move_strip(constant, false, job, strip);
    TY_QUANTIZED_FORMATS(X)
#undef X
  }
}

static void move_all(moving_job job) {
  int64_t bytes = ty_strip_bytes(job.strips->format, job.strips->columns);
  if (bytes > 0) ty_parallel(ty_strips_for(job.strips->rows), TY_BYTES_PER_THREAD / bytes, move_strips, &job);
}

void ty_interleave_blocks(const ty_host_strips *strips, const char *blocks) {
  move_all((moving_job){strips, (char *)blocks, true});
}

void ty_separate_blocks(const ty_host_strips *strips, char *blocks) { move_all((moving_job){strips, blocks, false}); }
