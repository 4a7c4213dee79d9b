/* Medians, by selecting among the keys of a row. Each round keeps the side of a pivot that has the wanted rank. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/sorting/radix.h"

#include <string.h>

enum { ELEMENTS_PER_THREAD = 8 << 10, FEW_KEYS = 24 };

typedef struct {
  const ty_median_plan *plan;
  int64_t workers;
  uint64_t *keys; /* a row for each worker, and room for ranking to read past it */
} median_job;

/* A key, and how many that equal it go before the wanted one. */
typedef struct {
  uint64_t key;
  int64_t earlier;
} choice;

static uint64_t middle_of_three(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t low = a < b ? a : b, high = a < b ? b : a;
  return c < low ? low : c > high ? high : c;
}

static int64_t keep_between(uint64_t low, uint64_t high, int64_t count, uint64_t *keys) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t key = keys[i];
    keys[kept] = key, kept += key - low <= high - low;
  }
  return kept;
}

static choice choose_among_few(int64_t rank, int64_t count, const uint64_t *keys) {
  int64_t ranks[FEW_KEYS + TY_RANKED_TOGETHER], at = 0, earlier = 0;
  ty_loops_for(TY_UINT64)->rank_keys(count, ranks, keys);
  for (int64_t i = 0; i < count; i++) at = ranks[i] == rank ? i : at;
  for (int64_t i = 0; i < at; i++) earlier += keys[i] == keys[at];
  return (choice){keys[at], earlier};
}

/* A round that drops little is followed by one that halves the range of the keys, so no row takes quadratic time. */
static choice choose(int64_t rank, int64_t count, uint64_t *keys) {
  uint64_t low = 0, high = UINT64_MAX;
  for (bool is_slow = false; count > FEW_KEYS;) {
    uint64_t pivot = is_slow ? low + (high - low) / 2 : middle_of_three(keys[0], keys[count / 2], keys[count - 1]);
    int64_t below = 0, up_to = 0, before = count;
    for (int64_t i = 0; i < count; i++) below += keys[i] < pivot, up_to += keys[i] <= pivot;
    if (rank >= below && rank < up_to) return (choice){pivot, rank - below};
    if (rank < below)
      high = pivot - 1;
    else
      low = pivot + 1, rank -= up_to;
    count = keep_between(low, high, count, keys);
    is_slow = !is_slow && count > before - before / 16;
  }
  return choose_among_few(rank, count, keys);
}

static int64_t index_of(const ty_median_plan *plan, const char *row, choice chosen) {
  uint64_t keys[TY_KEYS_AT_ONCE];
  for (int64_t first = 0;; first += TY_KEYS_AT_ONCE) {
    int64_t count = ty_min(TY_KEYS_AT_ONCE, plan->length - first);
    ty_make_keys((ty_order){plan->dtype}, count, keys, row, first);
    for (int64_t i = 0; i < count; i++)
      if (keys[i] == chosen.key && chosen.earlier-- == 0) return first + i;
    if (first + count == plan->length) return 0; /* another thread has written the row */
  }
}

static void find_medians(void *context, int64_t begin, int64_t end) {
  const median_job *job = context;
  const ty_median_plan *plan = job->plan;
  int64_t size = ty_size_of(plan->dtype), length = plan->length, each = ty_ceil_div(plan->rows, job->workers);
  uint64_t *keys = job->keys + begin * (length + TY_RANKED_TOGETHER), nan = UINT64_MAX >> (64 - 8 * size), highest;
  memset(keys + length, 0, TY_RANKED_TOGETHER * sizeof *keys);
  for (int64_t y = begin * each; y < ty_min(end * each, plan->rows); y++) {
    const char *row = plan->data + y * length * size;
    ty_make_keys((ty_order){plan->dtype}, length, keys, row, 0);
    ty_grid grid = {(char *)keys, sizeof *keys};
    ty_loops_for(TY_UINT64)->fold_rows(TY_FOLD_MAX, &highest, NULL, &grid, (ty_extent){length, 1});
    bool has_nan = ty_is_float(plan->dtype) && highest == nan;
    int64_t index = index_of(plan, row, has_nan ? (choice){nan} : choose((length - 1) / 2, length, keys));
    memcpy(plan->values + y * size, row + index * size, (size_t)size);
    plan->positions[y] = index + 1;
  }
}

ty_status ty_cpu_median(const ty_queue *queue, const ty_median_plan *plan) {
  (void)queue;
  int64_t useful = ty_min(plan->rows, ty_ceil_div(plan->rows * plan->length, ELEMENTS_PER_THREAD));
  median_job job = {plan, ty_min(useful, ty_threads())};
  TY_TRY(ty_scratch(job.workers * (plan->length + TY_RANKED_TOGETHER) * (int64_t)sizeof *job.keys, &job.keys));
  ty_parallel(job.workers, 1, find_medians, &job);
  return TY_OK;
}
