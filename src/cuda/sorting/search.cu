/* Binary searches. A thread takes a few values through each step together, so that their loads wait at the same time.
 */
#include "plans/sorting/search.h"

typedef RESULT SORTED;
#define X(index, name, format, access) typedef format VALUES;
INPUTS(X)
#undef X

typedef word_of<WIDE ? 8 : 4>::word count_type;

KERNEL(search, ty_search_plan, plan) {
  ty_int64 first = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x, total = plan.rows * plan.count;
  const SORTED::stored *rows[STEPS];
  count_type counts[STEPS] = {}, last = plan.length - 1;
  T values[STEPS];
  auto probe = [&](int step, count_type ahead) {
    return SORTED::read(in_global(rows[step])[min(counts[step] + ahead, last) * (count_type)plan.step]);
  };
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ty_int64 item = min(first + step * GPU_THREADS, total - 1);
    values[step] = VALUES::read(((const VALUES::stored *)plan.values)[item]);
    rows[step] = (const SORTED::stored *)plan.sorted + (plan.rows > 1 ? item / plan.count * plan.pitch : 0);
  }
  for (count_type open = plan.length, half; open > 0; open -= half) {
    half = (open + 1) / 2;
    UNROLLED for (int step = 0; step < STEPS; step++) {
      counts[step] += goes_before(probe(step, half - 1), values[step], OPERATION == TY_SEARCH_RIGHT) ? half : 0;
    }
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ty_int64 item = first + step * GPU_THREADS;
    if (item >= total) break;
    if (OPERATION == TY_SEARCH_MEMBER)
      plan.result[item] = probe(step, 0) == values[step];
    else
      ((ty_int64 *)plan.result)[item] = (ty_int64)counts[step] + 1;
  }
}
