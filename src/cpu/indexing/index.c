/* Gathering and scattering. A scatter runs in order on one thread, so that the last of equal positions wins. */
#include "cpu/cpu.h"
#include "cpu/tiles.h"

typedef struct {
  ty_tiling tiling;
  void (*loop)(const ty_walk_tile *tile);
} index_job;

static void index_tiles(void *context, int64_t begin, int64_t end) {
  const index_job *job = context;
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);) job->loop(&cursor.tile);
}

ty_status ty_cpu_index(const ty_queue *queue, const ty_index_plan *plan) {
  (void)queue;
  ty_dtype dtype = plan->walk.operands[TY_DISPLACED].dtype;
  if (dtype == TY_STRING) return ty_index_strings(plan), TY_OK;
  const ty_loops *loops = ty_loops_for_bits(dtype);
  index_job job = {ty_tile_in_order(TY_VIEW_OF(&plan->walk), ty_size_of(dtype)),
                   plan->scatters ? loops->scatter : loops->gather};
  ty_parallel(job.tiling.count, plan->scatters ? job.tiling.count : job.tiling.grain / 2, index_tiles, &job);
  return TY_OK;
}
