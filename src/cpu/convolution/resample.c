/* Resizing, an axis at a time. A part of the result goes through both axes while it is in the cache.
 *
 * One loop mixes rows. To mix columns, a tile is transposed, goes through that loop, and is transposed back. */
#include "base/threads.h"
#include "cpu/convolution/weighted_rows.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

#include <stdatomic.h>
#include <string.h>

/* In elements. A tile has that many rows, and about that many columns on its wider side. */
enum { TILE_ROWS = 64, TILE_COLUMNS = 64, FEWEST_TILE_ROWS = 8, PART = 32 << 10, WORK_PER_THREAD = 32 << 10 };

typedef struct {
  const ty_resample_plan *plan;
  ty_pass down, across;
  ty_tap_table rows, columns;
  int64_t images, pixel; /* the planes and 1, unless the channels are last */
  ty_dtype math;
  bool across_first;
  /* A part is a band of one image's rows, or a stack of whole images. */
  int64_t band, bands, stack, parts;
  int64_t tile_outputs;
  /* Each worker has room for a part between the two axes, for three tiles, and for halves, a part's two ends widened.
   */
  char *room;
  int64_t between_bytes, tile_bytes, source_bytes, result_bytes;
  _Atomic int64_t next_part;
} resampling;

/* ---- Tables ---- */

typedef struct {
  const ty_resized_axis *axis;
  const ty_tap_table *plain; /* to transpose, or NULL */
  ty_tap_table *table;
} table_job;

FORMULA void fill_plain_rows(const table_job *job, int filter, int64_t begin, int64_t end) {
  ty_resized_axis axis = *job->axis;
  const ty_tap_table table = *job->table;
  axis.filter = filter;
  for (int64_t row = begin; row < end; row++) ty_fill_row(&axis, &table, row);
}

/* Away from the edges, ty_fill_row comes to this. */
FORMULA void fill_linear_rows(const table_job *job, int64_t begin, int64_t end) {
  ty_resized_axis axis = *job->axis;
  const ty_tap_table table = *job->table;
  axis.filter = TY_LINEAR;
  for (int64_t row = begin; row < end; row++) {
    double position = ty_position_of(&axis, row);
    if (position < 1 || position >= (double)(axis.input - 2)) {
      ty_fill_row(&axis, &table, row);
      continue;
    }
    int first = (int)position;
    table.runs[row] = (ty_tap_run){first, 2};
    ty_set_weight(&table, row, 0, 1 - (position - first));
    ty_set_weight(&table, row, 1, position - first);
  }
}

/* For a long signal the table is most of the work, so the filters that those use get loops of their own. */
static void fill_rows(void *context, int64_t begin, int64_t end) {
  const table_job *job = context;
  if (job->plain) {
    for (int64_t row = begin; row < end; row++) ty_fill_transposed_row(job->axis, job->plain, job->table, row);
  } else if (job->axis->filter == TY_NEAREST) {
    fill_plain_rows(job, TY_NEAREST, begin, end);
  } else if (job->axis->filter == TY_LINEAR) {
    fill_linear_rows(job, begin, end);
  } else {
    fill_plain_rows(job, job->axis->filter, begin, end);
  }
}

static ty_status fill_table(table_job job, int64_t rows, int most_taps, ty_dtype math) {
  enum { WEIGHTS_PER_THREAD = 4096 };
  *job.table = (ty_tap_table){.rows = rows, .row_step = most_taps, .tap_step = 1, .has_doubles = math == TY_FLOAT64};
  TY_TRY(ty_scratch(rows * (int64_t)sizeof(ty_tap_run), &job.table->runs));
  TY_TRY(ty_scratch(rows * most_taps * ty_size_of(math), &job.table->weights));
  ty_parallel(rows, ty_ceil_div(WEIGHTS_PER_THREAD, most_taps), fill_rows, &job);
  return TY_OK;
}

static ty_status make_table(const resampling *job, const ty_resized_axis *axis, ty_tap_table *table) {
  if (axis->is_kept) return TY_OK;
  TY_TRY(fill_table((table_job){axis, NULL, table}, axis->output, axis->most_taps, job->math));
  ty_tap_table plain = *table;
  if (!job->plan->transposed) return TY_OK;
  return fill_table((table_job){axis, &plain, table}, axis->input, axis->most_uses, job->math);
}

/* The inputs that some rows of a table need. One with no rows is that of a kept axis. */
static ty_span inputs_of(const ty_tap_table *table, ty_span rows) {
  if (table->rows == 0) return rows;
  ty_tap_run last = table->runs[rows.end - 1];
  return (ty_span){table->runs[rows.begin].first, last.first + last.count};
}

static ty_span piece_of(int64_t total, int64_t length, int64_t number) {
  return (ty_span){number * length, ty_min(number * length + length, total)};
}

static int64_t length_of(ty_span span) { return span.end - span.begin; }

static int64_t most_inputs(const ty_tap_table *table, int64_t total, int64_t length) {
  int64_t most = 0;
  for (int64_t i = 0; i * length < total; i++)
    most = ty_max(most, length_of(inputs_of(table, piece_of(total, length, i))));
  return most;
}

/* ---- The nearest elements ---- */

static inline void pick_pixels(char *to, const char *from, const ty_tap_run *runs, int64_t count, size_t bytes) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) memcpy(to + i * bytes, from + runs[i].first * bytes, bytes);
}

static void pick_rows(void *context, int64_t begin, int64_t end) {
  const resampling *job = context;
  const ty_tap_run *runs = job->columns.runs;
  int64_t width = job->across.to, image = begin / job->down.to, row = begin % job->down.to;
  size_t bytes = (size_t)(job->pixel * ty_size_of(job->plan->dtype)), row_bytes = width * bytes;
  char *to = job->plan->result + begin * row_bytes;
  for (int64_t left = end - begin, previous = -1; left > 0; left--, to += row_bytes) {
    int64_t source_row = image * job->down.from + (job->rows.runs ? job->rows.runs[row].first : row);
    const char *from = job->plan->source + source_row * job->across.from * bytes;
    if (source_row == previous || !runs)
      memcpy(to, runs ? to - row_bytes : from, row_bytes);
    else if (bytes == 1)
      pick_pixels(to, from, runs, width, 1);
    else if (bytes == 2)
      pick_pixels(to, from, runs, width, 2);
    else if (bytes == 4)
      pick_pixels(to, from, runs, width, 4);
    else if (bytes == 8)
      pick_pixels(to, from, runs, width, 8);
    else
      pick_pixels(to, from, runs, width, bytes);
    previous = source_row;
    if (++row == job->down.to) row = 0, image++;
  }
}

/* ---- Mixing ---- */

typedef struct {
  char *data;
  ty_dtype dtype;
} array;

static array after(array start, int64_t elements) {
  return (array){start.data + elements * ty_size_of(start.dtype), start.dtype};
}

static void weigh(const resampling *job, const ty_tap_table *table, ty_span rows, int64_t origin, int64_t width,
                  array from, array to) {
  bool clamps = job->plan->order == (table == &job->columns ? TY_ACROSS_FIRST : TY_DOWN_FIRST);
  ty_weighing_loop_for(job->math)(&(ty_weighted_rows){table, rows.begin, rows.end, origin, width, from.data, to.data,
                                                      from.dtype == TY_UINT8, to.dtype == TY_UINT8, clamps});
}

/* Gives `to` the `extent`, from a source that has it the other way round. The pitches are in elements. */
static void transpose(array to, int64_t to_pitch, array from, int64_t from_pitch, ty_extent extent) {
  int64_t size = ty_size_of(to.dtype);
  ty_loops_for_bits(to.dtype)->move(&(ty_grid){to.data, size, to_pitch * size},
                                    &(ty_grid){from.data, from_pitch * size, size}, extent);
}

static void mix_in_tiles(const resampling *job, int64_t rows, array from, array to, char *tiles) {
  array turned = {tiles, from.dtype}, widened = {tiles + job->tile_bytes, job->math};
  array mixed = {tiles + 2 * job->tile_bytes, to.dtype};
  for (int64_t i = 0; i * job->tile_outputs < job->across.to; i++) {
    ty_span outputs = piece_of(job->across.to, job->tile_outputs, i), inputs = inputs_of(&job->columns, outputs);
    if (length_of(inputs) > 0)
      transpose(turned, rows, after(from, inputs.begin), job->across.from, (ty_extent){rows, length_of(inputs)});
    if (from.dtype != job->math)
      ty_conversion(from.dtype, job->math)(rows * length_of(inputs), widened.data, turned.data);
    weigh(job, &job->columns, outputs, inputs.begin, rows, from.dtype == job->math ? turned : widened, mixed);
    transpose(after(to, outputs.begin), job->across.to, mixed, rows, (ty_extent){length_of(outputs), rows});
  }
}

/* Whether most inputs go to no output, so that it is cheaper to pick out the rest. */
static bool is_sparse(ty_pass pass) { return pass.from > 8 * pass.to * pass.most_taps; }

static void mix_columns(const resampling *job, int64_t rows, array from, array to, char *tiles) {
  while (rows > 0) {
    bool is_tiled = rows >= FEWEST_TILE_ROWS && job->tile_outputs > 0;
    int64_t taken = is_tiled ? ty_min(rows, TILE_ROWS) : 1;
    if (is_tiled)
      mix_in_tiles(job, taken, from, to, tiles);
    else
      weigh(job, &job->columns, (ty_span){0, job->across.to}, 0, job->pixel, from, to);
    from = after(from, taken * job->across.from * job->pixel), to = after(to, taken * job->across.to * job->pixel);
    rows -= taken;
  }
}

/* `from` starts at the first row that the band needs. Both have `images` with nothing between them. */
static void mix_rows(const resampling *job, int64_t images, ty_span band, ty_span needed, int64_t columns, array from,
                     array to) {
  int64_t width = columns * job->pixel;
  for (int64_t i = 0; i < images; i++)
    weigh(job, &job->rows, band, needed.begin, width, after(from, i * length_of(needed) * width),
          after(to, i * length_of(band) * width));
}

static void mix(const resampling *job, int64_t images, ty_span band, ty_span needed, array from, array to, char *room) {
  array between = {room, job->math};
  char *tiles = room + job->between_bytes;
  if (job->plan->down.is_kept) {
    mix_columns(job, images * length_of(band), from, to, tiles);
  } else if (job->plan->across.is_kept) {
    mix_rows(job, images, band, needed, job->across.to, from, to);
  } else if (job->across_first) {
    mix_columns(job, images * length_of(needed), from, between, tiles);
    mix_rows(job, images, band, needed, job->across.to, between, to);
  } else {
    mix_rows(job, images, band, needed, job->across.from, from, between);
    mix_columns(job, images * length_of(band), between, to, tiles);
  }
}

static void run_part(const resampling *job, int64_t part, char *room) {
  const ty_resample_plan *plan = job->plan;
  ty_span stack = piece_of(job->images, job->stack, part / job->bands);
  ty_span band = piece_of(job->down.to, job->band, part % job->bands);
  ty_span needed = job->stack > 1 ? (ty_span){0, job->down.from} : inputs_of(&job->rows, band);
  int64_t images = length_of(stack), from_row = job->across.from * job->pixel, to_row = job->across.to * job->pixel;
  array from =
      after((array){(char *)plan->source, plan->dtype}, (stack.begin * job->down.from + needed.begin) * from_row);
  array to = after((array){plan->result, plan->dtype}, (stack.begin * job->down.to + band.begin) * to_row);
  if (!ty_is_half(plan->dtype)) {
    mix(job, images, band, needed, from, to, room);
    return;
  }
  array wide_from = {room, job->math}, wide_to = {room + job->source_bytes, job->math};
  ty_conversion(plan->dtype, job->math)(images * length_of(needed) * from_row, wide_from.data, from.data);
  mix(job, images, band, needed, wide_from, wide_to, wide_to.data + job->result_bytes);
  ty_conversion(job->math, plan->dtype)(images * length_of(band) * to_row, to.data, wide_to.data);
}

static int64_t room_for_worker(const resampling *job) {
  return job->source_bytes + job->result_bytes + job->between_bytes + 3 * job->tile_bytes;
}

static void run_workers(void *context, int64_t worker, int64_t end) {
  resampling *job = context;
  (void)end;
  for (int64_t part; (part = job->next_part++) < job->parts;)
    run_part(job, part, job->room + worker * room_for_worker(job));
}

/* ---- Cutting the work ---- */

static int64_t bytes_for(const resampling *job, int64_t elements) {
  return (int64_t)ty_round_up((size_t)(elements * ty_size_of(job->math)), 64);
}

/* Mixing columns costs more, so it is done where there are fewer rows, or where they are still bytes, which transpose
 * fastest. If it comes first, neighbouring bands both mix the rows that they share, so a band is many windows high. */
static void cut_into_parts(resampling *job) {
  enum { WINDOWS = 8, MOST_GROWTH = 8 };
  const ty_pass down = job->down, across = job->across;
  bool skips_rows = down.from >= 2 * down.to * down.most_taps;
  bool turns_bytes = job->plan->dtype == TY_UINT8 && across.to <= across.from;
  job->across_first = job->plan->order == TY_ANY_ORDER
                          ? down.to > down.from || turns_bytes || (skips_rows && is_sparse(across))
                          : job->plan->order == TY_ACROSS_FIRST;
  int64_t width = (job->across_first ? across.to : ty_max(across.from, across.to)) * job->pixel;
  int64_t rows = job->pixel > 1 || job->plan->across.is_kept ? ty_ceil_div(PART, width)
                                                             : ty_ceil_div(PART / width + 1, TILE_ROWS) * TILE_ROWS;
  job->band = rows;
  if (job->across_first && !job->plan->down.is_kept && !job->plan->across.is_kept) {
    int64_t fresh = ty_max(rows, WINDOWS * (int64_t)down.most_taps) - down.most_taps;
    job->band = skips_rows ? 1 : ty_clamped(ty_min(fresh, down.from) * down.to / down.from, 1, MOST_GROWTH * rows);
  }
  job->band = ty_min(job->band, down.to);
  job->bands = ty_ceil_div(down.to, job->band);
  job->stack = job->bands > 1 ? 1 : ty_clamped(rows / ty_max(down.from, down.to), 1, job->images);
  job->parts = ty_ceil_div(job->images, job->stack) * job->bands;
}

static void measure_parts(resampling *job) {
  int64_t needed = job->stack > 1 ? job->down.from : most_inputs(&job->rows, job->down.to, job->band);
  int64_t copies = job->stack * job->pixel, from = job->across.from, to = job->across.to;
  if (!job->plan->down.is_kept && !job->plan->across.is_kept)
    job->between_bytes = bytes_for(job, copies * (job->across_first ? needed * to : job->band * from));
  if (!ty_is_half(job->plan->dtype)) return;
  job->source_bytes = bytes_for(job, copies * needed * from);
  job->result_bytes = bytes_for(job, copies * job->band * to);
}

static void cut_into_tiles(resampling *job) {
  enum { FEWEST_OUTPUTS = 16 };
  const ty_pass across = job->across;
  int64_t rows = job->images * (job->across_first ? job->down.from : job->down.to);
  if (job->plan->across.is_kept || job->pixel > 1 || is_sparse(across) || rows < FEWEST_TILE_ROWS) return;
  job->tile_outputs = across.from > 2 * across.to ? FEWEST_OUTPUTS : TILE_COLUMNS;
  int64_t columns = ty_max(most_inputs(&job->columns, across.to, job->tile_outputs), job->tile_outputs);
  job->tile_bytes = bytes_for(job, ty_min(rows, TILE_ROWS) * columns);
}

ty_status ty_cpu_resample(const ty_queue *queue, const ty_resample_plan *plan) {
  (void)queue;
  resampling job = {plan, ty_pass_along(plan, &plan->down), ty_pass_along(plan, &plan->across)};
  job.pixel = ty_pixel_length(plan), job.images = plan->planes / job.pixel;
  job.math = plan->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32;
  TY_TRY(make_table(&job, &plan->down, &job.rows));
  TY_TRY(make_table(&job, &plan->across, &job.columns));
  if (ty_only_picks(plan)) {
    ty_parallel(job.images * job.down.to, ty_ceil_div(WORK_PER_THREAD, job.across.to * job.pixel), pick_rows, &job);
    return TY_OK;
  }
  cut_into_parts(&job);
  measure_parts(&job);
  cut_into_tiles(&job);
  int64_t work = plan->planes * (job.down.from * job.across.from + job.down.to * job.across.to);
  int64_t workers = ty_clamped(work / WORK_PER_THREAD, 1, ty_min(job.parts, ty_threads()));
  TY_TRY(ty_scratch(ty_max(workers * room_for_worker(&job), 1), &job.room));
  ty_parallel(workers, 1, run_workers, &job);
  return TY_OK;
}
