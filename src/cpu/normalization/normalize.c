/* Softmax and the norms, in three passes over rows that the cache still holds. A row longer than a buffer is taken in
 * pieces, whose statistics are merged in order, whether one thread finds them or many. */
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/normalization/gradient.h"
#include "cpu/staging.h"
#include "plans/normalization/rescale.h"

#include <math.h>
#include <string.h>

enum { MAX_ROWS = 256, BYTES_PER_THREAD = TY_BYTES_PER_THREAD / 4, PIECES_PER_THREAD = 8, ROWS_PER_THREAD = 4 };
/* In elements. With larger blocks, memory would be idle for longer between the pass that reads and the one that
 * writes. */
enum { LEAST_BLOCK = 768 };

typedef struct {
  const ty_normalize_plan *plan;
  ty_dtype math;
  int64_t capacity;          /* elements in a buffer */
  const char *weight, *bias; /* of `math`, with slack */
  double rescale;            /* multiplies the elements as they are loaded */
} normalize_job;

typedef struct {
  _Alignas(64) char in[TY_TILE_BYTES + TY_ROW_SLACK_BYTES], out[TY_TILE_BYTES + TY_ROW_SLACK_BYTES];
} buffers;

static void load_with_slack(const normalize_job *job, char *to, const char *from, int64_t count) {
  ty_extent extent = {count, 1};
  ty_grid loaded = ty_packed(to, job->math, extent), source = ty_packed((char *)from, job->plan->dtype, extent);
  ty_load_tile(&loaded, job->math, &source, job->plan->dtype, extent);
  memset(to + loaded.pitch, 0, TY_ROW_SLACK_BYTES);
}

static void rescale_elements(const normalize_job *job, char *elements, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ty_store_float(job->math, elements, i, ty_load_float(job->math, elements, i) * job->rescale);
}

static bool is_short(const normalize_job *job, int64_t width) {
  return width * ty_size_of(job->math) < TY_ROW_SLACK_BYTES;
}

/* Runs `passes` over whole rows, or a piece of one. */
static void run_passes(const normalize_job *job, ty_span passes, int64_t row, int64_t column, ty_extent extent,
                       ty_row_statistics *statistics) {
  const ty_normalize_plan *plan = job->plan;
  int64_t offset = (row * plan->length + column) * ty_size_of(plan->dtype), count = extent.width * extent.height;
  int64_t next = offset + count * ty_size_of(plan->dtype);
  bool staged = plan->dtype != job->math || is_short(job, extent.width) || job->rescale != 1;
  bool out_lasts = !staged || passes.end - passes.begin == TY_ROW_PASSES;
  buffers staging;
  ty_row_block block = {plan,
                        extent.width,
                        extent.height,
                        .in = staged ? staging.in : plan->data + offset,
                        .weight = job->weight ? job->weight + column * ty_size_of(job->math) : NULL,
                        .bias = job->bias ? job->bias + column * ty_size_of(job->math) : NULL,
                        .out = staged ? staging.out : plan->result + offset,
                        .coming_in = plan->data + next,
                        .coming_out = plan->result + next,
                        .keeps_exponentials = plan->rule == TY_SOFTMAX && out_lasts && !is_short(job, extent.width),
                        .statistics = statistics};
  if (staged) load_with_slack(job, staging.in, plan->data + offset, count);
  if (staged && job->rescale != 1) rescale_elements(job, staging.in, count);
  for (int64_t pass = passes.begin; pass < passes.end; pass++) ty_loops_for(job->math)->normalize[pass](&block);
  if (!staged || passes.end < TY_ROW_PASSES) return;
  ty_extent all = {count, 1};
  ty_grid to = ty_packed(plan->result + offset, plan->dtype, all), from = ty_packed(staging.out, job->math, all);
  ty_store_tile(&to, plan->dtype, &from, job->math, all);
}

/* ---- Long rows ---- */

/* One pass over up to MAX_ROWS pieces of a row. */
typedef struct {
  const normalize_job *job;
  int64_t row, pass, first_column;
  ty_row_statistics known, pieces[MAX_ROWS];
} piece_job;

static void pass_over_pieces(void *context, int64_t begin, int64_t end) {
  piece_job *work = context;
  const normalize_job *job = work->job;
  for (int64_t piece = begin; piece < end; piece++) {
    int64_t column = work->first_column + piece * job->capacity;
    work->pieces[piece] = work->known;
    run_passes(job, (ty_span){work->pass, work->pass + 1}, work->row, column,
               (ty_extent){ty_min(job->capacity, job->plan->length - column), 1}, &work->pieces[piece]);
  }
}

static void merge(const piece_job *work, ty_row_statistics *row, ty_row_statistics piece) {
  ty_normalization rule = work->job->plan->rule;
  if (work->pass == TY_FIND_CENTRES)
    row->centre = rule == TY_LAYER_NORM ? row->centre + piece.centre : fmax(row->centre, piece.centre);
  if (work->pass == TY_FIND_SPREADS) row->sum += piece.sum, row->squares += piece.squares;
}

/* Threads share the pieces of a row only if they are not already sharing the rows. */
static ty_row_statistics normalize_in_pieces(const normalize_job *job, int64_t row) {
  int64_t length = job->plan->length;
  piece_job work = {job, row};
  ty_row_statistics found = {job->plan->rule == TY_LAYER_NORM ? 0 : -INFINITY};
  for (work.pass = 0; work.pass < TY_ROW_PASSES; work.pass++) {
    work.known = found;
    for (work.first_column = 0; work.first_column < length; work.first_column += MAX_ROWS * job->capacity) {
      int64_t pieces = ty_min(ty_ceil_div(length - work.first_column, job->capacity), MAX_ROWS);
      ty_parallel(pieces, PIECES_PER_THREAD, pass_over_pieces, &work);
      for (int64_t piece = 0; piece < pieces; piece++) merge(&work, &found, work.pieces[piece]);
    }
  }
  return found;
}

/* ---- Rows of huge or tiny elements ---- */

static bool needs_rescale(const ty_normalize_plan *plan, ty_row_statistics row) {
  return ty_is_norm(plan->rule) && ty_needs_rescale((float)(row.squares + row.centre * row.centre + plan->epsilon));
}

static void normalize_rescaled(normalize_job job, int64_t row) {
  ty_normalize_plan plan = *job.plan;
  double largest = 0;
  for (int64_t i = row * plan.length; i < (row + 1) * plan.length; i++)
    largest = fmax(largest, fabs(ty_load_float(plan.dtype, plan.data, i)));
  job.rescale = ty_rescale_for(largest, plan.epsilon, job.math == TY_FLOAT64);
  plan.epsilon = ty_rescaled_epsilon(plan.epsilon, job.rescale, job.math == TY_FLOAT64);
  job.plan = &plan;
  normalize_in_pieces(&job, row);
}

/* ---- All rows ---- */

static void normalize_long_rows(void *context, int64_t begin, int64_t end) {
  const normalize_job *job = context;
  for (int64_t row = begin; row < end; row++)
    if (needs_rescale(job->plan, normalize_in_pieces(job, row))) normalize_rescaled(*job, row);
}

static void normalize_whole_rows(void *context, int64_t begin, int64_t end) {
  const normalize_job *job = context;
  int64_t length = job->plan->length, most = ty_min(ty_ceil_div(LEAST_BLOCK, length), MAX_ROWS);
  ty_row_statistics statistics[MAX_ROWS];
  for (int64_t row = begin; row < end; row += most) {
    int64_t height = ty_min(most, end - row);
    run_passes(job, (ty_span){0, TY_ROW_PASSES}, row, 0, (ty_extent){length, height}, statistics);
    for (int64_t y = 0; y < height; y++)
      if (needs_rescale(job->plan, statistics[y])) normalize_rescaled(*job, row + y);
  }
}

static ty_status prepare_parameter(const normalize_job *job, const char *given, const char **prepared) {
  int64_t length = job->plan->length;
  *prepared = given;
  if (!given || (job->plan->dtype == job->math && !is_short(job, (length - 1) % job->capacity + 1))) return TY_OK;
  char *copy;
  TY_TRY(ty_scratch(length * ty_size_of(job->math) + TY_ROW_SLACK_BYTES, &copy));
  load_with_slack(job, copy, given, length);
  *prepared = copy;
  return TY_OK;
}

ty_status ty_cpu_normalize(const ty_queue *queue, const ty_normalize_plan *plan) {
  (void)queue;
  if (plan->is_backward) return ty_cpu_differentiate_rows(plan);
  ty_dtype math = ty_math_dtype(plan->dtype);
  normalize_job job = {plan, math, TY_TILE_BYTES / ty_size_of(math), .rescale = 1};
  TY_TRY(prepare_parameter(&job, plan->weight, &job.weight));
  TY_TRY(prepare_parameter(&job, plan->bias, &job.bias));
  int64_t row_bytes = ty_max(plan->length * ty_size_of(math), TY_ROW_SLACK_BYTES);
  bool shares_pieces =
      plan->length / job.capacity >= PIECES_PER_THREAD * ty_threads() && plan->rows < ROWS_PER_THREAD * ty_threads();
  ty_parallel(plan->rows, shares_pieces ? plan->rows : BYTES_PER_THREAD / row_bytes,
              plan->length > job.capacity ? normalize_long_rows : normalize_whole_rows, &job);
  return TY_OK;
}

TY_CPU_LACKS(fused_normalize)
