/* Sorting rows. Threads take whole rows, or share each of a few long ones.
 *
 * To keep few elements, a row is cut into groups, and one pass finds the first key of each. The `kept` first elements
 * lie in the `kept` first groups, so only those are read again. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/sorting/radix.h"

#include <stdatomic.h>
#include <string.h>

enum { ELEMENTS_PER_THREAD = 4 << 10, LONG_ROW = 128 << 10, ROWS_PER_THREAD = 4, ALIGNMENT = 64 };
enum { LEAST_SELECTED_FROM = 48, LEAST_GROUP = 4 };

typedef struct {
  const ty_sort_plan *plan;
  ty_order order;
  int64_t group_size, groups; /* 0 if whole rows are sorted */
  int64_t piece_count;
  char *memory; /* a workspace for each thread that takes rows */
  int64_t workspace_bytes;
  _Atomic int64_t next_row;
} sort_job;

typedef struct {
  const sort_job *job;
  const char *row;
  ty_sort_space space;
  ty_items sorted, candidates;
  uint64_t *first_keys; /* of the groups */
} workspace;

static ty_items items_from(const ty_sort_plan *plan, int64_t row) {
  return (ty_items){plan->values ? plan->values + row * plan->kept * ty_size_of(plan->dtype) : NULL,
                    plan->positions ? plan->positions + row * plan->kept : NULL};
}

static void sort_short_rows(void *context, int64_t begin, int64_t end) {
  const sort_job *job = context;
  const ty_sort_plan *plan = job->plan;
  ty_items from = {(char *)plan->data + begin * plan->length * ty_size_of(plan->dtype)};
  ty_sort_short_rows(job->order, (ty_extent){plan->length, end - begin}, plan->kept, items_from(plan, begin), from);
}

/* ---- Workspaces ---- */

/* Takes the next bytes of `memory`. If that is NULL, it only adds up the size. */
static void *carve(char *memory, int64_t *used, int64_t bytes) {
  char *start = memory && bytes > 0 ? memory + *used : NULL;
  *used += (int64_t)ty_round_up(bytes, ALIGNMENT);
  return start;
}

/* Returns the bytes that it takes. */
static int64_t lay_out(workspace *work, char *memory) {
  const sort_job *job = work->job;
  const ty_sort_plan *plan = job->plan;
  bool selects = job->groups > 0, keeps_all = plan->kept == plan->length;
  int64_t count = selects ? ty_max(job->groups, plan->kept * job->group_size) : plan->length, used = 0;
  int64_t value_bytes = count * (selects ? (int64_t)sizeof(uint64_t) : ty_size_of(plan->dtype));
  int64_t position_bytes = selects || plan->positions ? count * (int64_t)sizeof(int64_t) : 0;
  work->space.piece_count = job->piece_count;
  work->space.pieces = carve(memory, &used, job->piece_count * (int64_t)sizeof(ty_radix_piece));
  work->space.spare.values = carve(memory, &used, value_bytes);
  work->space.spare.positions = carve(memory, &used, position_bytes);
  work->sorted.values = carve(memory, &used, keeps_all && plan->values ? 0 : value_bytes);
  work->sorted.positions = carve(memory, &used, keeps_all ? 0 : position_bytes);
  work->candidates.values = carve(memory, &used, selects ? value_bytes : 0);
  work->candidates.positions = carve(memory, &used, selects ? position_bytes : 0);
  work->first_keys = carve(memory, &used, job->groups * (int64_t)sizeof(uint64_t));
  return used;
}

/* ---- Selecting ---- */

/* Reading an element again costs a fraction of sorting a group's key, which makes the best size a few times
 * the square root of length / kept. */
static int64_t choose_group_size(const ty_sort_plan *plan) {
  int64_t ratio = plan->length / plan->kept, size = LEAST_GROUP;
  if (ratio < 2 * size) return 0;
  while (size < TY_KEYS_AT_ONCE && 4 * size <= ratio && size * size <= 4 * ratio) size *= 2;
  return size;
}

static void find_first_keys(void *context, int64_t begin, int64_t end) {
  const workspace *work = context;
  const sort_job *job = work->job;
  int64_t size = job->group_size;
  _Alignas(ALIGNMENT) uint64_t keys[TY_KEYS_AT_ONCE];
  for (int64_t group = begin; group < end; group += TY_KEYS_AT_ONCE / size) {
    ty_extent extent = {size, ty_min(TY_KEYS_AT_ONCE / size, end - group)};
    int64_t count = ty_min(size * extent.height, job->plan->length - group * size);
    ty_make_keys(job->order, count, keys, work->row, group * size);
    for (int64_t i = count; i < size * extent.height; i++) keys[i] = UINT64_MAX;
    ty_grid groups = {(char *)keys, sizeof *keys, size * (int64_t)sizeof *keys};
    ty_loops_for(TY_UINT64)->fold_rows(TY_FOLD_MIN, work->first_keys + group, NULL, &groups, extent);
  }
}

/* Appends the positions of the group's elements whose keys do not pass `limit`. Returns the new count. */
static int64_t list_candidates(const workspace *work, int64_t group, uint64_t limit, int64_t listed) {
  const sort_job *job = work->job;
  int64_t first = group * job->group_size, count = ty_min(job->group_size, job->plan->length - first);
  int64_t *positions = work->candidates.positions;
  uint64_t keys[TY_KEYS_AT_ONCE];
  ty_make_keys(job->order, count, keys, work->row, first);
  for (int64_t i = 0; i < count; i++) positions[listed] = first + i + 1, listed += keys[i] <= limit;
  return listed;
}

/* Returns how many there are: `kept` or more, in the order of the row. */
static int64_t select_candidates(workspace *work) {
  const sort_job *job = work->job;
  int64_t size = ty_size_of(job->plan->dtype), count = 0;
  ty_parallel(job->groups, job->piece_count > 1 ? TY_BYTES_PER_THREAD / (job->group_size * size) : job->groups,
              find_first_keys, work);
  ty_sort_items((ty_order){TY_UINT64}, job->groups, work->sorted, (ty_items){(char *)work->first_keys}, &work->space);
  int64_t last_group = work->sorted.positions[job->plan->kept - 1] - 1;
  uint64_t limit = work->first_keys[last_group];
  for (int64_t group = 0; group < job->groups; group++)
    if (work->first_keys[group] < limit || (work->first_keys[group] == limit && group <= last_group))
      count = list_candidates(work, group, limit, count);
  for (int64_t i = 0; i < count; i++)
    memcpy(work->candidates.values + i * size, work->row + (work->candidates.positions[i] - 1) * size, (size_t)size);
  return count;
}

/* ---- Rows ---- */

static void sort_row(workspace *work, int64_t row) {
  const sort_job *job = work->job;
  const ty_sort_plan *plan = job->plan;
  int64_t size = ty_size_of(plan->dtype);
  work->row = plan->data + row * plan->length * size;
  ty_items out = items_from(plan, row);
  ty_items to = {work->sorted.values ? work->sorted.values : out.values,
                 work->sorted.positions && out.positions ? work->sorted.positions : out.positions};
  if (job->groups > 0)
    ty_sort_items(job->order, select_candidates(work), to, work->candidates, &work->space);
  else
    ty_sort_items(job->order, plan->length, to, (ty_items){(char *)work->row}, &work->space);
  if (out.values && out.values != to.values) memcpy(out.values, to.values, (size_t)(plan->kept * size));
  if (out.positions != to.positions) memcpy(out.positions, to.positions, (size_t)plan->kept * sizeof(int64_t));
}

static void sort_in_workspace(void *context, int64_t begin, int64_t end) {
  (void)end;
  sort_job *job = context;
  workspace work = {job};
  lay_out(&work, job->memory + begin * job->workspace_bytes);
  int64_t rows = job->plan->rows, batch = ty_ceil_div(ELEMENTS_PER_THREAD * ROWS_PER_THREAD, job->plan->length);
  batch = ty_min(batch, ty_ceil_div(rows, ROWS_PER_THREAD * ty_threads()));
  for (int64_t first; (first = atomic_fetch_add(&job->next_row, batch)) < rows;)
    for (int64_t row = first; row < ty_min(first + batch, rows); row++) sort_row(&work, row);
}

ty_status ty_cpu_sort(const ty_queue *queue, const ty_sort_plan *plan) {
  (void)queue;
  sort_job job = {plan, {plan->dtype, plan->descending}};
  job.group_size = plan->length >= LEAST_SELECTED_FROM ? choose_group_size(plan) : 0;
  if (plan->length <= TY_MAX_RANKED && job.group_size == 0) {
    ty_parallel(plan->rows, ELEMENTS_PER_THREAD / plan->length, sort_short_rows, &job);
    return TY_OK;
  }
  job.groups = job.group_size > 0 ? ty_ceil_div(plan->length, job.group_size) : 0;
  int64_t threads = ty_min(ty_threads(), ty_ceil_div(plan->rows * plan->length, ELEMENTS_PER_THREAD));
  bool shares_rows = plan->length >= LONG_ROW && plan->rows < ROWS_PER_THREAD * threads;
  int64_t workspaces = shares_rows ? 1 : ty_min(threads, plan->rows);
  job.piece_count = shares_rows ? threads : 1;
  job.workspace_bytes = lay_out(&(workspace){&job}, NULL);
  TY_TRY(ty_scratch(workspaces * job.workspace_bytes, &job.memory));
  ty_parallel(workspaces, 1, sort_in_workspace, &job);
  return TY_OK;
}
