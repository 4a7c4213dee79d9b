/* Complex maps, a tile at a time. An operand that is not whole vectors of packed complex numbers goes through a buffer.
 */
#include "cpu/complex/loops.h"
#include "cpu/cpu.h"
#include "cpu/elementwise/mapping.h"

#include <string.h>

typedef struct {
  const ty_complex_map_plan *plan;
  const ty_complex_loops *loops;
  ty_tiling tiling;
  union {
    float narrow[2];
    double wide[2];
  } values[TY_COMPLEX_INPUTS];
} map_job;

static int64_t padded_count(ty_extent extent) {
  return (int64_t)ty_round_up((size_t)(extent.width * extent.height), TY_COMPLEX_LANES);
}

static bool is_direct(const ty_grid *grid, ty_dtype dtype, ty_extent extent) {
  return grid->step == ty_size_of(dtype) && ty_is_packed(grid, extent) &&
         padded_count(extent) == extent.width * extent.height;
}

/* Pads with copies of an element, as other values could send a function down its slow path. */
static const char *input(const map_job *job, const ty_walk_tile *tile, int index, char *buffer, ty_held_tile *held) {
  const ty_plan_operand *operand = &job->plan->walk.operands[index];
  ty_grid grid = operand->data ? tile->operands[index] : (ty_grid){(char *)&job->values[index - 1]};
  ty_extent extent = tile->extent;
  if (ty_is_complex(operand->dtype) && is_direct(&grid, operand->dtype, extent)) return grid.data;
  if (!ty_must_load(held, &grid, extent)) return buffer;
  if (ty_is_packed(&grid, extent)) extent = (ty_extent){extent.width * extent.height, 1};
  int64_t size = ty_size_of(job->plan->dtype), count = extent.width * extent.height;
  for (int64_t row = 0; row < extent.height; row++)
    job->loops->load_row(extent.width, buffer + row * extent.width * size, ty_grid_at(&grid, row, 0), grid.step,
                         operand->dtype);
  job->loops->load_row(padded_count(extent) - count, buffer + count * size, buffer, 0, job->plan->dtype);
  return buffer;
}

static void store(const map_job *job, const ty_grid *to, const char *from, ty_extent extent) {
  int64_t size = ty_size_of(job->plan->walk.operands[0].dtype);
  if (ty_is_packed(to, extent)) extent = (ty_extent){extent.width * extent.height, 1};
  for (int64_t row = 0; row < extent.height; row++)
    job->loops->store_row(extent.width, ty_grid_at(to, row, 0), to->step, from + row * extent.width * size, size);
}

static void compute_tiles(void *context, int64_t begin, int64_t end) {
  const map_job *job = context;
  const ty_walk *walk = &job->plan->walk;
  ty_buffer buffers[1 + TY_COMPLEX_INPUTS];
  ty_held_tile held[1 + TY_COMPLEX_INPUTS] = {0};
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);) {
    const ty_walk_tile *tile = &cursor.tile;
    const char *inputs[TY_COMPLEX_INPUTS] = {NULL};
    for (int i = 1; i < walk->operand_count; i++) inputs[i - 1] = input(job, tile, i, buffers[i].bytes, &held[i]);
    bool direct = is_direct(&tile->operands[0], walk->operands[0].dtype, tile->extent);
    char *out = direct ? tile->operands[0].data : buffers[0].bytes;
    job->loops->map[job->plan->op](padded_count(tile->extent), out, inputs[0], inputs[1], inputs[2]);
    if (!direct) store(job, &tile->operands[0], out, tile->extent);
  }
}

ty_status ty_cpu_complex_map(const ty_queue *queue, const ty_complex_map_plan *plan) {
  (void)queue;
  map_job job = {plan, ty_complex_loops_for(plan->dtype),
                 ty_tile_for_speed(TY_VIEW_OF(&plan->walk), ty_size_of(plan->dtype))};
  for (int i = 0; i < TY_COMPLEX_INPUTS; i++) {
    if (plan->dtype == TY_COMPLEX128)
      memcpy(job.values[i].wide, plan->values[i], sizeof plan->values[i]);
    else
      job.values[i].narrow[0] = (float)plan->values[i][0], job.values[i].narrow[1] = (float)plan->values[i][1];
  }
  ty_parallel(job.tiling.count, job.tiling.grain / ty_cost_of(plan->op), compute_tiles, &job);
  return TY_OK;
}
