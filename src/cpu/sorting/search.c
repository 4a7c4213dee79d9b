/* Binary searches. A batch of values takes each step together, so that there is no branch to mispredict, and their
 * loads wait at the same time. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/sorting/radix.h"

#include <string.h>

enum { BATCH = 128, STEPS_PER_THREAD = 32 << 10 };

typedef struct {
  const ty_search_plan *plan;
  int64_t count;
  const char *rows[BATCH];
  int64_t counts[BATCH]; /* of the elements that are known to go before each value */
  uint64_t values[BATCH], probed[BATCH];
} batch;

FORMULA void read_sized(int size, const batch *b, int64_t ahead, char *elements) {
  int64_t step = b->plan->step * size, last = b->plan->length - 1;
  for (int64_t i = 0, count = b->count; i < count; i++)
    memcpy(elements + i * size, b->rows[i] + ty_min(b->counts[i] + ahead, last) * step, (size_t)size);
}

/* Reads the elements that lie so far past the counts, or else the last. */
static void probe(batch *b, int64_t ahead) {
  const ty_search_plan *plan = b->plan;
  uint64_t unconverted[BATCH];
  bool converts = plan->sorted_dtype != plan->math;
  TY_FOR_SIZE(read_sized, ty_size_of(plan->sorted_dtype), b, ahead, (char *)(converts ? unconverted : b->probed));
  if (converts) ty_loops_for(plan->math)->from[plan->sorted_dtype](b->count, b->probed, unconverted);
}

static void search_batch(batch *b, int64_t first) {
  const ty_search_plan *plan = b->plan;
  const ty_loops *loops = ty_loops_for(plan->math);
  loops->from[plan->values_dtype](b->count, b->values, plan->values + first * ty_size_of(plan->values_dtype));
  for (int64_t open = plan->length, half; open > 0; open -= half) {
    half = (open + 1) / 2;
    probe(b, half - 1);
    loops->advance_counts(plan->wanted == TY_SEARCH_RIGHT, half, b->count, b->counts, b->probed, b->values);
  }
  if (plan->wanted == TY_SEARCH_MEMBER) {
    probe(b, 0);
    loops->map[TY_OP_eq](b->count, plan->result + first, b->probed, b->values, NULL, NULL);
  } else {
    for (int64_t i = 0; i < b->count; i++) ((int64_t *)plan->result)[first + i] = b->counts[i] + 1;
  }
}

static void search_range(void *context, int64_t begin, int64_t end) {
  batch b;
  const ty_search_plan *plan = b.plan = context;
  int64_t pitch = plan->pitch * ty_size_of(plan->sorted_dtype), row = begin / plan->count, column = begin % plan->count;
  for (; begin < end; begin += BATCH) {
    b.count = ty_min(BATCH, end - begin);
    for (int64_t i = 0; i < b.count; i++) {
      b.rows[i] = plan->sorted + row * pitch;
      b.counts[i] = 0;
      if (++column == plan->count) row++, column = 0;
    }
    search_batch(&b, begin);
  }
}

ty_status ty_cpu_search(const ty_queue *queue, const ty_search_plan *plan) {
  (void)queue;
  int steps = 64 - __builtin_clzll((uint64_t)plan->length);
  ty_parallel(plan->rows * plan->count, STEPS_PER_THREAD / steps, search_range, (void *)plan);
  return TY_OK;
}
