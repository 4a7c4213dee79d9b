/* Gathering and scattering. The writes to one place are made in order by one thread, so that the last wins. */
#include "cpu/cpu.h"
#include "cpu/indexing/positions.h"
#include "cpu/tiles.h"

#include <stdatomic.h>

enum { LEAST_SHARED_BYTES = 256 };

typedef struct {
  const ty_index_plan *plan;
  const ty_loops *loops;
  ty_tiling tiling;
  atomic_bool has_fault;
  int shared_axis; /* of a scatter */
} index_job;

static void gather_tiles(void *context, int64_t begin, int64_t end) {
  index_job *job = context;
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);)
    if (!job->loops->gather(&cursor.tile, &job->plan->locator)) job->has_fault = true;
}

static void copy_tiles(void *context, int64_t begin, int64_t end) {
  const index_job *job = context;
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);)
    job->loops->move(&cursor.tile.operands[TY_PLAIN], &cursor.tile.operands[TY_DISPLACED], cursor.tile.extent);
}

static void scatter_part(void *context, int64_t begin, int64_t end) {
  const index_job *job = context;
  int axis = job->shared_axis;
  ty_walk part = job->plan->walk;
  part.numel = part.numel / part.sizes[axis] * (end - begin);
  part.sizes[axis] = end - begin;
  for (ty_plan_operand *operand = part.operands; operand < part.operands + part.operand_count; operand++)
    if (operand->data) operand->data += begin * operand->strides[axis];
  ty_tiling tiling = ty_tile_in_order(TY_VIEW_OF(&part), ty_size_of(part.operands[TY_DISPLACED].dtype));
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &tiling, 0, tiling.count); ty_tiles_next(&cursor);)
    job->loops->scatter(&cursor.tile, &job->plan->locator);
}

/* Threads share an axis along which the places differ, whatever the index says. */
static void scatter(index_job *job) {
  const ty_walk *walk = &job->plan->walk;
  const ty_plan_operand *target = &walk->operands[TY_DISPLACED];
  for (int axis = 1; axis < walk->ndim; axis++)
    if (target->strides[axis] > 0) job->shared_axis = axis;
  int64_t count = walk->sizes[job->shared_axis], stride = target->strides[job->shared_axis];
  int64_t grain = TY_BYTES_PER_THREAD / 2 / (walk->numel / count * ty_size_of(target->dtype));
  if (job->shared_axis == 0) grain = ty_max(grain, count / ty_threads());
  ty_parallel(count, stride > 0 ? ty_max(grain, LEAST_SHARED_BYTES / stride) : count, scatter_part, job);
}

ty_status ty_cpu_index(const ty_queue *queue, const ty_index_plan *plan) {
  (void)queue;
  const ty_walk_view *walk = TY_VIEW_OF(&plan->walk);
  const int64_t *index = (const int64_t *)walk->operands[TY_DISPLACEMENTS].data;
  ty_dtype dtype = walk->operands[TY_DISPLACED].dtype;
  if (plan->scatters || dtype == TY_STRING) TY_TRY(ty_check_index(&plan->locator, index));
  if (dtype == TY_STRING) return ty_index_strings(plan), TY_OK;

  index_job job = {plan, ty_loops_for_bits(dtype)};
  if (plan->scatters) return scatter(&job), TY_OK;
  job.tiling = (index ? ty_tile_in_order : ty_tile_for_speed)(walk, ty_size_of(dtype));
  ty_parallel(job.tiling.count, job.tiling.grain / 2, index ? gather_tiles : copy_tiles, &job);
  return job.has_fault ? ty_check_index(&plan->locator, index) : TY_OK;
}
