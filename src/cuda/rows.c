#include "cuda/rows.h"

/* A larger team would leave each thread too few registers. */
enum { MOST_LANES = 512 };
/* In a shorter row, too many of the packs would be partial. */
enum { FEWEST_RAGGED_PACKS = 8 };
/* Neighbouring lanes are to cover at least a sector of memory. */
enum { SECTOR_BYTES = 32 };

int gpu_pack_width(const gpu_key *key, const void *data, const void *result) {
  int result_size = ty_size_of(key->dtypes[0]), size = ty_size_of(key->dtypes[1]);
  int width = GPU_WORD / (int)ty_max(size, result_size);
  return gpu_alignment((uintptr_t)data / size | (uintptr_t)result / result_size, width) == width ? width : 1;
}

static int64_t choose_lanes(const gpu_key *key, int64_t packs, int usual_steps) {
  int64_t for_sector = ty_min(SECTOR_BYTES / (key->width * ty_size_of(key->dtypes[0])), packs);
  /* Lanes of one warp combine values cheaply, so each may hold less. A ragged row gets one more step rather than a team
   * of twice the size. */
  int64_t in_warp = ty_min(ty_ceil_div(packs, usual_steps / 2 + 1), GPU_WARP);
  return ty_min(ty_max(ty_max(for_sector, in_warp), ty_ceil_div(packs, usual_steps + 1)), MOST_LANES);
}

int64_t gpu_arrange_rows(gpu_key *key, gpu_rows *rows, gpu_row_steps steps) {
  if (rows->length % key->width != 0 && rows->length < FEWEST_RAGGED_PACKS * key->width) key->width = 1;
  int longest_lead = key->width - gpu_alignment((uint64_t)rows->length, key->width);
  int64_t packs = ty_ceil_div(longest_lead + rows->length, key->width);
  key->ragged = longest_lead > 0;
  key->split = packs > (int64_t)MOST_LANES * steps.most;
  key->lane_bits = (uint8_t)gpu_bits_for(key->split ? GPU_THREADS : choose_lanes(key, packs, steps.usual));
  key->steps = (uint8_t)(key->split ? steps.usual : ty_ceil_div(packs, 1 << key->lane_bits));

  int64_t tiles = ty_ceil_div(packs, key->steps << key->lane_bits);
  rows->tiles = gpu_divisor_of(tiles);
  return ty_ceil_div(rows->count * tiles, gpu_block_size(key) >> key->lane_bits);
}
