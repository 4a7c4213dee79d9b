/* Writes out which probabilities attention's dropout keeps. */
#include "base/threads.h"
#include "cpu/cpu.h"

#define ELEMENT float32
#include "plans/attention/dropout_formulas.h"

enum { SCORES_PER_THREAD = 1 << 12 };

static void mark_kept(void *context, int64_t begin, int64_t end) {
  const ty_attention_dropout_plan *plan = context;
  for (int64_t index = begin; index < end; index++) plan->is_kept[index] = is_kept_at(plan, index);
}

ty_status ty_cpu_attention_dropout(const ty_queue *queue, const ty_attention_dropout_plan *plan) {
  (void)queue;
  ty_parallel(plan->batches * plan->queries * plan->keys, SCORES_PER_THREAD, mark_kept, (void *)plan);
  return TY_OK;
}
