/* Running folds. Threads take whole rows or columns, but the sums of a few long rows are cut into runs of
 * a fixed length, whose totals are found first. Products are never cut: 0 times a run that overflows is not 0. */
#include "cpu/cpu.h"
#include "cpu/staging.h"

#include <math.h>

enum { FEW_ROWS = 8, RUN_LENGTH = 32 << 10, LEAST_RUNS = 8, RUNS_PER_THREAD = 2, MAX_RUNS = 128, LEAST_COLUMNS = 64 };

typedef struct {
  const ty_scan_plan *plan;
  const ty_loops *loops;
  int64_t capacity;         /* elements in a buffer */
  int64_t part_size, parts; /* the groups of columns of each outer index */
} scan_job;

static bool wraps(const ty_scan_plan *plan) { return plan->fold == TY_FOLD_SUM || plan->fold == TY_FOLD_PRODUCT; }

/* ---- Tiles, which begin at element `first` and whose rows are `apart` elements from each other ---- */

static ty_grid grid_in(const char *array, ty_dtype dtype, int64_t first, int64_t apart) {
  int64_t size = ty_size_of(dtype);
  return (ty_grid){(char *)array + first * size, size, apart * size};
}

static ty_grid read_tile(const ty_scan_plan *plan, int64_t first, int64_t apart, ty_extent extent, ty_buffer *buffer) {
  ty_grid grid = grid_in(plan->data, plan->dtype, first, apart);
  if (plan->dtype == plan->math) return grid;
  ty_grid packed = ty_packed(buffer->bytes, plan->math, extent);
  ty_load_tile(&packed, plan->math, &grid, plan->dtype, extent);
  return packed;
}

/* Down the columns if those are given, and otherwise along the rows. */
static void scan_tile(const scan_job *job, int64_t first, ty_extent extent, ty_running *row,
                      ty_running_columns *columns) {
  const ty_scan_plan *plan = job->plan;
  int64_t apart = columns ? plan->sizes.inner : extent.width;
  ty_buffer read, written;
  ty_grid in = read_tile(plan, first, apart, extent, &read);
  ty_grid result = grid_in(plan->result, plan->result_dtype, first, apart);
  ty_grid out = plan->result_dtype == plan->math ? result : ty_packed(written.bytes, plan->math, extent);
  int64_t unwanted[TY_TILE_BYTES / sizeof(float)];
  if (columns)
    job->loops->scan_columns(plan->fold, columns, &out, &in, extent);
  else if (wraps(plan))
    job->loops->scan_rows(plan->fold, row, out.data, in.data, extent);
  else
    job->loops->scan_extremes(plan->fold, row, out.data, plan->positions ? plan->positions + first : unwanted, in.data,
                              extent);
  if (out.data != result.data) ty_store_tile(&result, plan->result_dtype, &out, plan->math, extent);
}

/* ---- Whole columns and rows ---- */

/* Down the same columns of one or more outer indices. */
static void scan_down(const scan_job *job, ty_span outer, int64_t left) {
  ty_around_axis sizes = job->plan->sizes;
  int64_t height = job->capacity / job->part_size, bottom = outer.end * sizes.along;
  ty_running_columns columns;
  columns.length = sizes.along;
  for (int64_t y = outer.begin * sizes.along; y < bottom; y += height) {
    ty_extent extent = {ty_min(job->part_size, sizes.inner - left), ty_min(height, bottom - y)};
    columns.rows_left = (bottom - y) % sizes.along;
    scan_tile(job, y * sizes.inner + left, extent, NULL, &columns);
  }
}

static void scan_column_groups(void *context, int64_t begin, int64_t end) {
  const scan_job *job = context;
  if (job->parts == 1) {
    scan_down(job, (ty_span){begin, end}, 0);
    return;
  }
  for (int64_t group = begin; group < end; group++)
    scan_down(job, (ty_span){group / job->parts, group / job->parts + 1}, group % job->parts * job->part_size);
}

static void scan_by_columns(scan_job *job) {
  ty_around_axis sizes = job->plan->sizes;
  int64_t share = ty_ceil_div(sizes.inner, ty_ceil_div(ty_threads(), sizes.outer));
  job->part_size = ty_min(ty_min((int64_t)ty_round_up(share, LEAST_COLUMNS), TY_MAX_SCANNED_COLUMNS), sizes.inner);
  job->parts = ty_ceil_div(sizes.inner, job->part_size);
  int64_t group_bytes = job->part_size * sizes.along * ty_size_of(job->plan->math);
  ty_parallel(sizes.outer * job->parts, TY_BYTES_PER_THREAD / group_bytes, scan_column_groups, job);
}

/* Either one row, or as many as fit in a buffer. */
static void scan_span(const scan_job *job, ty_span span, int64_t height, ty_running *running) {
  for (int64_t first = span.begin; first < span.end; first += job->capacity)
    scan_tile(job, first, (ty_extent){ty_min(job->capacity, span.end - first), height}, running, NULL);
}

static ty_running start_of_row(const ty_scan_plan *plan) {
  bool is_signed = plan->math == TY_INT64;
  switch (plan->fold) {
  case TY_FOLD_SUM: return (ty_running){0};
  case TY_FOLD_PRODUCT: return (ty_running){.real = 1, .integer = 1};
  case TY_FOLD_MIN: return (ty_running){.real = INFINITY, .integer = is_signed ? INT64_MAX : UINT64_MAX};
  default: return (ty_running){.real = -INFINITY, .integer = is_signed ? (uint64_t)INT64_MIN : 0};
  }
}

static void scan_whole_rows(void *context, int64_t begin, int64_t end) {
  const scan_job *job = context;
  int64_t length = job->plan->sizes.along, height = ty_max(job->capacity / length, 1);
  for (int64_t row = begin; row < end; row += height) {
    ty_running running = start_of_row(job->plan);
    scan_span(job, (ty_span){row * length, (row + 1) * length}, ty_min(height, end - row), &running);
  }
}

/* ---- Runs ---- */

/* A group of runs of one row. It is small enough to be still in the cache once the runs' totals are known. */
typedef struct {
  const scan_job *job;
  ty_span span;
  ty_running runs[MAX_RUNS]; /* of each: its total, then its start, then its end */
} wave;

static ty_span run_at(const wave *work, int64_t run) {
  int64_t first = work->span.begin + run * RUN_LENGTH;
  return (ty_span){first, ty_min(first + RUN_LENGTH, work->span.end)};
}

static void total_runs(void *context, int64_t begin, int64_t end) {
  wave *work = context;
  const scan_job *job = work->job;
  ty_buffer buffer;
  for (int64_t run = begin; run < end; run++) {
    ty_span span = run_at(work, run);
    ty_running total = {0};
    for (int64_t first = span.begin; first < span.end; first += job->capacity) {
      int64_t count = ty_min(job->capacity, span.end - first);
      job->loops->add_up(&total, count, read_tile(job->plan, first, count, (ty_extent){count, 1}, &buffer).data);
    }
    work->runs[run] = total;
  }
}

static void scan_runs(void *context, int64_t begin, int64_t end) {
  wave *work = context;
  for (int64_t run = begin; run < end; run++) scan_span(work->job, run_at(work, run), 1, &work->runs[run]);
}

/* Gives up if a sum of doubles is not finite, as cutting the row into runs may have caused that. */
static bool scan_in_runs(const scan_job *job, int64_t row) {
  int64_t length = job->plan->sizes.along, wave_length = ty_min(RUNS_PER_THREAD * ty_threads(), MAX_RUNS) * RUN_LENGTH;
  wave work = {job};
  ty_running before = {0};
  for (int64_t first = row * length, end = first + length; first < end; first += wave_length) {
    work.span = (ty_span){first, ty_min(first + wave_length, end)};
    int64_t runs = ty_ceil_div(work.span.end - first, RUN_LENGTH);
    ty_parallel(runs, 1, total_runs, &work);
    for (int64_t run = 0; run < runs; run++) {
      ty_running total = work.runs[run];
      work.runs[run] = before;
      ty_add_running(&before, total);
    }
    ty_parallel(runs, 1, scan_runs, &work);
    for (int64_t run = 0; job->plan->math == TY_FLOAT64 && run < runs; run++)
      if (!isfinite(work.runs[run].real)) return false;
  }
  return true;
}

/* The number of threads may decide this only for integers, whose sums are the same either way. */
static bool is_cut_into_runs(const ty_scan_plan *plan) {
  int64_t few = ty_is_float(plan->math) ? FEW_ROWS : ty_threads();
  return plan->fold == TY_FOLD_SUM && plan->sizes.outer < few && plan->sizes.along >= LEAST_RUNS * RUN_LENGTH;
}

bool ty_cpu_supports_scan(const ty_scan_plan *plan) { return !plan->positions || plan->sizes.inner == 1; }

/* The loop takes a row as a column. It needs doubles, as each new peak scales the sum, and the errors would pile up. */
static void scan_log_sums(ty_scan_plan plan) {
  plan.math = TY_FLOAT64;
  scan_by_columns(&(scan_job){&plan, ty_loops_for(TY_FLOAT64), TY_TILE_BYTES / sizeof(double)});
}

ty_status ty_cpu_scan(const ty_queue *queue, const ty_scan_plan *plan) {
  (void)queue;
  if (plan->fold == TY_FOLD_LOG_SUM) return scan_log_sums(*plan), TY_OK;
  ty_around_axis sizes = plan->sizes;
  scan_job job = {plan, wraps(plan) ? ty_loops_for_wrapping(plan->math) : ty_loops_for(plan->math),
                  TY_TILE_BYTES / ty_max(ty_size_of(plan->dtype), ty_size_of(plan->math))};
  if (sizes.inner > 1) {
    scan_by_columns(&job);
  } else if (is_cut_into_runs(plan)) {
    for (int64_t row = 0; row < sizes.outer; row++)
      if (!scan_in_runs(&job, row)) scan_whole_rows(&job, row, row + 1);
  } else {
    ty_parallel(sizes.outer, TY_BYTES_PER_THREAD / (sizes.along * ty_size_of(plan->math)), scan_whole_rows, &job);
  }
  return TY_OK;
}
