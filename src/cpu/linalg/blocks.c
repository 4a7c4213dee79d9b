/* The irreducible blocks of a batch of matrices, in shares that each have room for one search. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "plans/linalg/blocks_formulas.h"

#include <string.h>

enum { ELEMENTS_PER_THREAD = 1 << 14, CACHE_LINE = 64 };

typedef struct {
  const ty_blocks_plan *plan;
  int64_t each, bytes_each;
  char *room;
} shares;

/* The matrices of a batch often have their zeros in the same places. */
static void search_shares(void *context, int64_t begin, int64_t end) {
  const shares *all = context;
  const ty_blocks_plan *plan = all->plan;
  int64_t area = (int64_t)plan->n * plan->n, count = (int64_t)TY_BLOCK_ROWS * plan->n, first = begin * all->each;
  for (int64_t index = first; index < ty_min(end * all->each, plan->batches); index++) {
    const char *is_nonzero = plan->is_nonzero + index * area;
    if (index > first && memcmp(is_nonzero, is_nonzero - area, (size_t)area) == 0)
      memcpy(plan->found + index * count, plan->found + (index - 1) * count, (size_t)count * sizeof(int32_t));
    else
      find_blocks(plan, index, (int32_t *)(all->room + begin * all->bytes_each));
  }
}

ty_status ty_cpu_blocks(const ty_queue *queue, const ty_blocks_plan *plan) {
  (void)queue;
  int64_t worthwhile = plan->batches * plan->n * plan->n / ELEMENTS_PER_THREAD + 1;
  int64_t count = ty_min(ty_min(plan->batches, worthwhile), ty_threads());
  size_t bytes = ty_round_up((size_t)room_to_find_blocks(plan->n) * sizeof(int32_t), CACHE_LINE);
  shares all = {plan, ty_ceil_div(plan->batches, count), (int64_t)bytes};
  TY_TRY(ty_scratch(count * all.bytes_each, &all.room));
  ty_parallel(count, 1, search_shares, &all);
  return TY_OK;
}
