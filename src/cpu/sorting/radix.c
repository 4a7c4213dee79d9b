/* Short rows are ranked. Others are dealt out by each byte in which their keys differ, from the lowest up. */
#include "cpu/sorting/radix.h"

#include "base/threads.h"

#include <string.h>

enum { DIGIT_BITS = 8, LEAST_PIECE = 16 << 10 };

FORMULA void move_item(int size, ty_items to, int64_t place, ty_items from, int64_t index) {
  if (to.values) memcpy(to.values + place * size, from.values + index * size, (size_t)size);
  if (to.positions) to.positions[place] = from.positions ? from.positions[index] : index + 1;
}

/* ---- Ranking ---- */

FORMULA void place_ranked(int size, const int64_t *indices, int64_t kept, ty_items to, int64_t first, ty_items from) {
  for (int64_t i = 0; i < kept; i++) move_item(size, to, first + i, from, indices[i]);
}

void ty_sort_short_rows(ty_order order, ty_extent extent, int64_t kept, ty_items to, ty_items from) {
  const ty_loops *loops = ty_loops_for(TY_UINT64);
  int size = ty_size_of(order.dtype);
  int64_t length = extent.width, rows_at_once = TY_KEYS_AT_ONCE / length;
  int64_t ranks[TY_MAX_RANKED], indices[TY_MAX_RANKED];
  uint64_t keys[TY_KEYS_AT_ONCE + TY_RANKED_TOGETHER];
  for (int64_t first = 0; first < extent.height; first += rows_at_once) {
    int64_t rows = ty_min(rows_at_once, extent.height - first);
    ty_make_keys(order, rows * length, keys, from.values, 0);
    memset(keys + rows * length, 0, TY_RANKED_TOGETHER * sizeof *keys);
    for (int64_t row = 0; row < rows; row++, from.values += length * size) {
      loops->rank_keys(length, ranks, keys + row * length);
      for (int64_t i = 0; i < length; i++) indices[ranks[i]] = i;
      TY_FOR_SIZE(place_ranked, size, indices, kept, to, (first + row) * kept, from);
    }
  }
}

/* ---- Dealing ---- */

typedef struct radix_job radix_job;
/* Takes the keys of the elements from `first` on. The key before them is also there to be read. */
typedef void key_visitor(const radix_job *job, ty_radix_piece *piece, int64_t first, int64_t count,
                         const uint64_t *keys);

struct radix_job {
  ty_order order;
  int64_t count, piece_count;
  ty_radix_piece *pieces;
  ty_items to, from;
  int shift; /* of the digit */
  key_visitor *visit;
};

static void visit_pieces(void *context, int64_t begin, int64_t end) {
  const radix_job *job = context;
  _Alignas(64) uint64_t buffer[TY_RANKED_TOGETHER + TY_KEYS_AT_ONCE];
  uint64_t *keys = buffer + TY_RANKED_TOGETHER;
  int64_t piece_size = ty_ceil_div(job->count, job->piece_count);
  for (int64_t piece = begin; piece < end; piece++) {
    int64_t first = piece * piece_size, last = ty_min(first + piece_size, job->count);
    ty_make_keys(job->order, 1, keys - 1, job->from.values, ty_max(first - 1, 0));
    for (int64_t count; first < last; first += count, keys[-1] = keys[count - 1]) {
      count = ty_min(TY_KEYS_AT_ONCE, last - first);
      ty_make_keys(job->order, count, keys, job->from.values, first);
      job->visit(job, &job->pieces[piece], first, count, keys);
    }
  }
}

static void visit_keys(radix_job *job, key_visitor *visit) {
  job->visit = visit;
  ty_parallel(job->piece_count, 1, visit_pieces, job);
}

static void survey(const radix_job *job, ty_radix_piece *piece, int64_t first, int64_t count, const uint64_t *keys) {
  (void)job, (void)first;
  uint64_t varying_bits = 0, falls = 0;
  for (int64_t i = 0; i < count; i++) varying_bits |= keys[i] ^ keys[i - 1], falls += keys[i] < keys[i - 1];
  piece->varying_bits |= varying_bits;
  piece->is_sorted &= falls == 0;
}

static void tally(const radix_job *job, ty_radix_piece *piece, int64_t first, int64_t count, const uint64_t *keys) {
  (void)first;
  int shift = job->shift;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) piece->places[(keys[i] >> shift) % TY_RADIX]++;
}

FORMULA void deal_sized(int size, radix_job job, int64_t *places, int64_t first, int64_t count, const uint64_t *keys) {
  for (int64_t i = 0; i < count; i++)
    move_item(size, job.to, places[(keys[i] >> job.shift) % TY_RADIX]++, job.from, first + i);
}

static void deal(const radix_job *job, ty_radix_piece *piece, int64_t first, int64_t count, const uint64_t *keys) {
  TY_FOR_SIZE(deal_sized, ty_size_of(job->order.dtype), *job, piece->places, first, count, keys);
}

FORMULA void counts_to_places(ty_radix_piece *pieces, int64_t piece_count) {
  for (int64_t digit = 0, place = 0; digit < TY_RADIX; digit++)
    for (int64_t i = 0; i < piece_count; i++) {
      int64_t count = pieces[i].places[digit];
      pieces[i].places[digit] = place;
      place += count;
    }
}

static void deal_by_digit(radix_job *job) {
  for (int64_t i = 0; i < job->piece_count; i++) memset(job->pieces[i].places, 0, sizeof job->pieces[i].places);
  visit_keys(job, tally);
  job->piece_count == 1 ? counts_to_places(job->pieces, 1) : counts_to_places(job->pieces, job->piece_count);
  visit_keys(job, deal);
}

/* A bit for each digit that the elements must be dealt by. */
static unsigned digits_to_deal(radix_job *job) {
  for (int64_t i = 0; i < job->piece_count; i++) job->pieces[i].varying_bits = 0, job->pieces[i].is_sorted = true;
  visit_keys(job, survey);
  uint64_t varying_bits = 0;
  bool is_sorted = true;
  for (int64_t i = 0; i < job->piece_count; i++)
    varying_bits |= job->pieces[i].varying_bits, is_sorted &= job->pieces[i].is_sorted;
  unsigned digits = 0;
  for (int digit = 0; varying_bits != 0; digit++, varying_bits >>= DIGIT_BITS)
    digits |= (unsigned)(varying_bits % TY_RADIX != 0) << digit;
  return is_sorted ? 0 : digits;
}

FORMULA void copy_items(int size, int64_t count, ty_items to, ty_items from) {
  for (int64_t i = 0; i < count; i++) move_item(size, to, i, from, i);
}

void ty_sort_items(ty_order order, int64_t count, ty_items to, ty_items from, const ty_sort_space *space) {
  if (count <= TY_MAX_RANKED) {
    ty_sort_short_rows(order, (ty_extent){count, 1}, count, to, from);
    return;
  }
  radix_job job = {order, count, ty_min(space->piece_count, ty_ceil_div(count, LEAST_PIECE)), space->pieces,
                   .from = from};
  ty_items spare = {space->spare.values, to.positions ? space->spare.positions : NULL};
  unsigned digits = digits_to_deal(&job);
  if (digits == 0) TY_FOR_SIZE(copy_items, ty_size_of(order.dtype), count, to, from);
  for (; digits != 0; digits &= digits - 1, job.from = job.to) {
    job.shift = __builtin_ctz(digits) * DIGIT_BITS;
    job.to = __builtin_parity(digits) ? to : spare; /* so that the last deal is to `to` */
    deal_by_digit(&job);
  }
}
