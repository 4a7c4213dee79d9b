/* Reductions. One pass folds runs of a fixed length, and further passes fold what it leaves. So a sum is blocked
 * along every dimension, in an order that the layout alone decides.
 *
 * The loops' vectors lie along the folded axis if that is long and near in memory ("by rows"), and otherwise across
 * the outputs ("by columns"), transposing short rows on the way. A few columns that fill their rows, such as the parts
 * of complex numbers, are folded with several rows side by side. */
#include "cpu/cpu.h"
#include "cpu/elementwise/mapping.h"

enum { SHORT_ROW = 32, FEW_COLUMNS = 8, MAX_POSITIONS = 1024, ROWS_PER_LOAD = 4 };
enum { TASKS_PER_THREAD = 8, NARROWEST_GROUP_BYTES = 4096 };
enum { NARROW_ROW_BYTES = 128, ABREAST_BYTES = 1024, LEAST_ABREAST = 8, PIECES = 8 };

/* A task is one run of a group of neighbouring outputs. */
typedef struct {
  ty_reduce_plan plan;
  const ty_loops *loops;
  bool by_rows;
  int64_t abreast;  /* how many rows lie side by side, a power of two; or 0 */
  int64_t capacity; /* elements in a buffer */
  int64_t run_length, runs, group_size, groups;
} reduce_job;

typedef struct {
  const char *data;
  int64_t first, length; /* along the folded axis */
  int64_t count, output; /* how many outputs, and the first */
  int64_t outer, inner;  /* where that one is */
} task;

typedef struct {
  ty_buffer values;               /* of the math dtype */
  int64_t indices[MAX_POSITIONS]; /* in the run, from 0 */
} folds;

static bool is_widened(const ty_reduce_plan *plan) {
  return (plan->dtype == TY_BFLOAT16 || plan->dtype == TY_FLOAT32) && plan->dtype != plan->math &&
         ty_is_float(plan->math);
}

static ty_op_id op_of_term(const ty_reduce_plan *plan) { return plan->term.is_used ? plan->term.op : TY_OP_copy; }

static bool has_own_loop(const ty_reduce_plan *plan) {
  ty_op_id op = op_of_term(plan);
  if (op == TY_OP_copy) return is_widened(plan) && (plan->fold == TY_FOLD_SUM || plan->fold == TY_FOLD_PRODUCT);
  return plan->fold == TY_FOLD_SUM && (op == TY_OP_squared || op == TY_OP_abs || op == TY_OP_zero_for_nan);
}

static bool is_readable(const ty_reduce_plan *plan, int64_t step) {
  if (step != ty_size_of(plan->dtype)) return false;
  if (has_own_loop(plan)) return plan->dtype == plan->math || is_widened(plan);
  return plan->dtype == plan->math && !plan->term.is_used;
}

/* The term's other operands, each spread over a tile. They are kept from one tile to the next. */
typedef struct {
  ty_buffer buffers[TY_MOST_OP_OPERANDS - 1];
  ty_held_tile held[TY_MOST_OP_OPERANDS - 1];
} term_tiles;

static void load_term_operands(const reduce_job *job, const task *work, int64_t first, ty_extent extent,
                               term_tiles *tiles) {
  const ty_reduce_plan *plan = &job->plan;
  for (int i = 0; i < ty_count_term_operands(&plan->term); i++) {
    const ty_term_operand *operand = &plan->term.operands[i];
    const char *start = operand->data ? operand->data : (const char *)&operand->value;
    ty_grid from = {(char *)start + work->outer * operand->outer_stride +
                    (work->inner + first) * operand->inner_stride};
    *(job->by_rows ? &from.pitch : &from.step) = operand->inner_stride;
    ty_grid to = ty_packed(tiles->buffers[i].bytes, plan->math, extent);
    if (ty_must_load(&tiles->held[i], &from, extent)) ty_load_tile(&to, plan->math, &from, operand->dtype, extent);
  }
}

/* The grid starts at the task's output number `first`. Gives the dtype that it then has. */
static ty_dtype make_readable(const reduce_job *job, const task *work, int64_t first, ty_grid *grid, ty_extent extent,
                              ty_buffer *buffer, term_tiles *tiles) {
  const ty_reduce_plan *plan = &job->plan;
  if (is_readable(plan, grid->step)) return plan->dtype;
  ty_grid packed = ty_packed(buffer->bytes, plan->math, extent), grids[TY_PLAN_OPERANDS] = {packed, packed};
  if (plan->dtype == plan->math && ty_suits_loops(grid, plan->math, extent))
    grids[1] = *grid;
  else
    ty_load_tile(&packed, plan->math, grid, plan->dtype, extent);
  *grid = packed;
  if (!plan->term.is_used || has_own_loop(plan)) return plan->math;
  load_term_operands(job, work, first, extent, tiles);
  int count = ty_count_term_operands(&plan->term);
  for (int i = 0; i < count; i++) grids[i + 2] = ty_packed(tiles->buffers[i].bytes, plan->math, extent);
  ty_run_loop(job->loops->map[plan->term.op], grids, count + 2, extent);
  return plan->math;
}

static void fold_by_rows(const reduce_job *job, const task *work, term_tiles *tiles, folds *result) {
  const ty_reduce_plan *plan = &job->plan;
  ty_buffer buffer;
  for (int64_t row = 0, height = job->capacity / work->length; row < work->count; row += height) {
    ty_extent extent = {work->length, ty_min(height, work->count - row)};
    ty_grid rows = {(char *)work->data + row * plan->inner.stride, plan->along.stride, plan->inner.stride};
    ty_dtype dtype = make_readable(job, work, row, &rows, extent, &buffer, tiles);
    char *values = result->values.bytes + row * ty_size_of(plan->math);
    if (has_own_loop(plan))
      job->loops->fold_terms(&(ty_term_folds){plan->fold, op_of_term(plan), dtype, true, true, rows, extent, values});
    else
      job->loops->fold_rows(plan->fold, values, plan->positions ? &result->indices[row] : NULL, &rows, extent);
  }
}

static void fold_down(const reduce_job *job, ty_column_folds *columns, ty_grid grid, ty_dtype dtype, ty_extent extent) {
  const ty_reduce_plan *plan = &job->plan;
  if (has_own_loop(plan)) {
    job->loops->fold_terms(&(ty_term_folds){plan->fold, op_of_term(plan), dtype, false, columns->height == 0, grid,
                                            extent, columns->values});
    columns->height += extent.height;
  } else {
    job->loops->fold_columns(plan->fold, columns, &grid, extent);
  }
}

/* Folds the wide rows, then the narrow ones that are left, and then pieces of the wide result into its first. */
static void fold_abreast(const reduce_job *job, const task *work, folds *result) {
  const ty_reduce_plan *plan = &job->plan;
  int64_t abreast = job->abreast, size = ty_size_of(plan->math);
  while (abreast > work->length) abreast /= 2;
  int64_t width = abreast * work->count, height = work->length / abreast, left = work->length % abreast;
  ty_column_folds columns = {result->values.bytes};
  ty_grid grid = {(char *)work->data, plan->inner.stride, abreast * plan->along.stride};
  fold_down(job, &columns, grid, plan->dtype, (ty_extent){width, height});
  grid.data += height * grid.pitch;
  if (left > 0) fold_down(job, &columns, grid, plan->dtype, (ty_extent){left * work->count, 1});
  for (int64_t pieces; abreast > 1; abreast /= pieces) {
    pieces = ty_min(abreast, PIECES);
    width /= pieces;
    ty_grid others = {result->values.bytes + width * size, size, width * size};
    job->loops->fold_columns(plan->fold, &columns, &others, (ty_extent){width, pieces - 1});
  }
}

static void fold_by_columns(const reduce_job *job, const task *work, term_tiles *tiles, folds *result) {
  const ty_reduce_plan *plan = &job->plan;
  ty_buffer buffer;
  uint64_t rows[MAX_POSITIONS];
  ty_column_folds columns = {result->values.bytes, plan->positions ? rows : NULL, 0};
  int64_t height = is_readable(plan, plan->inner.stride) ? work->length : job->capacity / job->group_size;
  if (height < work->length) height -= height % ROWS_PER_LOAD;
  while (columns.height < work->length) {
    ty_extent extent = {work->count, ty_min(height, work->length - columns.height)};
    ty_grid grid = {(char *)work->data + columns.height * plan->along.stride, plan->inner.stride, plan->along.stride};
    ty_dtype dtype = make_readable(job, work, 0, &grid, extent, &buffer, tiles);
    fold_down(job, &columns, grid, dtype, extent);
  }
  /* The rows of bools are plain bytes, which must not be read as true or false. */
  ty_dtype row_dtype = plan->math == TY_BOOL ? TY_UINT8 : plan->math;
  if (plan->positions) ty_loops_for(TY_INT64)->from[row_dtype](work->count, result->indices, rows);
}

static void write_values(const reduce_job *job, const task *work, void *values) {
  const ty_reduce_plan *plan = &job->plan;
  int64_t size = ty_size_of(plan->values_dtype);
  ty_extent extent = {work->count, 1};
  ty_grid from = ty_packed(values, plan->math, extent);
  if (plan->divisor != 0) job->loops->divide(work->count, values, plan->divisor);
  if (plan->takes_root) job->loops->map[TY_OP_sqrt](work->count, values, values, NULL, NULL, NULL);
  ty_buffer narrower;
  ty_dtype dtype = ty_is_half(plan->values_dtype) ? plan->math : plan->values_dtype;
  if (dtype != plan->math) {
    ty_loops_for(dtype)->from[plan->math](work->count, narrower.bytes, values);
    from = ty_packed(narrower.bytes, dtype, extent);
  }
  ty_store_tile(&(ty_grid){plan->values + work->output * size, plan->inner.out_step * size}, plan->values_dtype, &from,
                dtype, extent);
}

static void write_positions(const ty_reduce_plan *plan, const task *work, const int64_t *indices) {
  for (int64_t i = 0; i < work->count; i++) {
    int64_t offset = work->data - plan->data + i * plan->inner.stride + indices[i] * plan->along.stride;
    plan->positions[work->output + i * plan->inner.out_step] =
        plan->given_positions ? plan->given_positions[offset / ty_size_of(plan->dtype)] : work->first + indices[i] + 1;
  }
}

static task task_at(const reduce_job *job, int64_t number) {
  const ty_reduce_plan *plan = &job->plan;
  int64_t run = number % job->runs, group = number / job->runs;
  int64_t outer = group / job->groups, inner = group % job->groups * job->group_size, first = run * job->run_length;
  return (task){
      .data = plan->data + outer * plan->outer.stride + inner * plan->inner.stride + first * plan->along.stride,
      .first = first,
      .length = ty_min(job->run_length, plan->along.size - first),
      .count = ty_min(job->group_size, plan->inner.size - inner),
      .output = run * plan->outer.size * plan->inner.size + outer * plan->outer.out_step + inner * plan->inner.out_step,
      .outer = outer,
      .inner = inner,
  };
}

static void run_tasks(void *context, int64_t begin, int64_t end) {
  const reduce_job *job = context;
  folds result;
  term_tiles tiles;
  for (int i = 0; i < TY_COUNT_OF(tiles.held); i++) tiles.held[i] = (ty_held_tile){0};
  for (int64_t number = begin; number < end; number++) {
    task work = task_at(job, number);
    if (job->abreast)
      fold_abreast(job, &work, &result);
    else
      (job->by_rows ? fold_by_rows : fold_by_columns)(job, &work, &tiles, &result);
    if (job->plan.values) write_values(job, &work, result.values.bytes);
    if (job->plan.positions) write_positions(&job->plan, &work, result.indices);
  }
}

/* Columns are folded apart from each other, so narrower groups give the same results, and work to more threads. */
static void narrow_groups(reduce_job *job) {
  const ty_reduce_plan *plan = &job->plan;
  while (job->group_size * ty_size_of(plan->math) >= 2 * NARROWEST_GROUP_BYTES &&
         plan->outer.size * job->runs * (plan->inner.size / job->group_size) < TASKS_PER_THREAD * ty_threads())
    job->group_size /= 2;
}

static bool has_narrow_rows(const ty_reduce_plan *plan) {
  return plan->inner.size > 1 && plan->along.size >= 2 * SHORT_ROW && !plan->positions &&
         plan->along.stride == plan->inner.size * plan->inner.stride && plan->along.stride <= NARROW_ROW_BYTES &&
         is_readable(plan, plan->inner.stride);
}

static void choose_tasks_abreast(reduce_job *job) {
  const ty_reduce_plan *plan = &job->plan;
  job->abreast = LEAST_ABREAST;
  while (2 * job->abreast * plan->inner.size * ty_size_of(plan->math) <= ABREAST_BYTES &&
         job->abreast * job->abreast * ROWS_PER_LOAD <= plan->along.size)
    job->abreast *= 2;
  job->run_length = ty_min(plan->along.size, job->abreast * TY_MAX_FOLDED_ROWS);
  job->runs = ty_ceil_div(plan->along.size, job->run_length);
  job->group_size = plan->inner.size;
  job->groups = 1;
}

static void choose_tasks(reduce_job *job) {
  ty_reduce_plan *plan = &job->plan;
  bool is_short = plan->along.size < SHORT_ROW;
  if (is_short && plan->inner.size < FEW_COLUMNS && plan->outer.size > plan->inner.size) {
    ty_reduce_axis few = plan->inner;
    plan->inner = plan->outer;
    plan->outer = few;
    for (ty_term_operand *operand = plan->term.operands; operand < plan->term.operands + TY_MOST_OP_OPERANDS - 1;
         operand++)
      *operand = (ty_term_operand){operand->data, operand->value, operand->dtype, operand->inner_stride,
                                   operand->outer_stride};
  }
  bool along_is_nearer =
      plan->along.stride != 0 && (plan->along.stride < plan->inner.stride || plan->inner.stride == 0);
  job->by_rows = plan->inner.size < FEW_COLUMNS || (along_is_nearer && !is_short);
  job->capacity = TY_TILE_BYTES / ty_max(ty_size_of(plan->dtype), ty_size_of(plan->math));
  job->run_length = ty_min(plan->along.size, job->by_rows ? job->capacity : TY_MAX_FOLDED_ROWS);
  job->runs = ty_ceil_div(plan->along.size, job->run_length);
  int64_t loaded_together = along_is_nearer                         ? job->run_length
                            : is_readable(plan, plan->inner.stride) ? 1
                                                                    : ROWS_PER_LOAD;
  job->group_size = ty_min(plan->inner.size, job->capacity / loaded_together);
  if (plan->positions) job->group_size = ty_min(job->group_size, MAX_POSITIONS);
  if (!job->by_rows && is_readable(plan, plan->inner.stride)) narrow_groups(job);
  job->groups = ty_ceil_div(plan->inner.size, job->group_size);
}

ty_status ty_cpu_reduce(const ty_queue *queue, const ty_reduce_plan *plan) {
  reduce_job job = {*plan, ty_loops_for(plan->math)};
  (has_narrow_rows(plan) ? choose_tasks_abreast : choose_tasks)(&job);
  ty_reduce_plan whole = job.plan, second;
  bool splits = job.runs > 1;
  if (splits) TY_TRY(ty_split_reduction(&whole, job.runs, &job.plan, &second));
  int64_t task_bytes = job.run_length * job.group_size * ty_size_of(plan->math);
  ty_parallel(whole.outer.size * job.groups * job.runs, TY_BYTES_PER_THREAD / task_bytes, run_tasks, &job);
  return splits ? ty_cpu_reduce(queue, &second) : TY_OK;
}

bool ty_cpu_supports_reduce(const ty_reduce_plan *plan) { return !ty_folds_pairs(plan); }
