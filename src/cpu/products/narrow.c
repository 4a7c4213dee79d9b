#include "cpu/products/narrow.h"

#include "cpu/products/kernels.h"
#include "cpu/products/parts.h"

#include <stdatomic.h>

enum { CACHE_LINE = 64, WORD = 4 };

typedef struct {
  const ty_product_plan *plan;
  const ty_product_kernels *kernels;
  ty_narrow_block whole; /* of the first batch */
  int64_t a_step, b_step, c_step; /* in bytes, from one batch to the next */
  ty_parts parts;
  ty_narrow_room room; /* the first thread's */
  int64_t room_bytes;
  _Atomic int64_t next_part;
} narrow_job;

/* Few bytes are quicker in the plain loops. */
bool ty_is_narrow(const ty_product_plan *plan) {
  enum { FEW_TERMS = 4 };
  if (ty_is_integer(plan->dtype)) return ty_size_of(plan->dtype) == 1 && plan->k > FEW_TERMS;
  return ty_is_half(ty_dtype_of_factor(plan, &plan->b));
}

/* ---- Describing the product ---- */

/* The bits of a wrapping product do not depend on the sign. */
static ty_dtype unsigned_if_integer(ty_dtype dtype) { return ty_is_integer(dtype) ? TY_UINT8 : dtype; }

static ty_factor factor_of(const ty_product_plan *plan, const ty_matrix *matrix, bool is_dense, int64_t lines) {
  ty_dtype dtype = unsigned_if_integer(ty_dtype_of_factor(plan, matrix));
  return (ty_factor){matrix->data, dtype, is_dense || (lines == 1 && matrix->leading == 1),
                     matrix->leading * ty_size_of(dtype)};
}

/* A matrix times a column is taken as a row times its transpose. */
static void describe(narrow_job *job) {
  const ty_product_plan *plan = job->plan;
  int64_t size = ty_size_of(plan->dtype);
  ty_factor a = factor_of(plan, &plan->a, !plan->a.transposed, plan->m);
  ty_factor b = factor_of(plan, &plan->b, plan->b.transposed, plan->n);
  int64_t a_step = plan->a.batch_step * ty_size_of(a.dtype), b_step = plan->b.batch_step * ty_size_of(b.dtype);
  bool turns = plan->n == 1 && plan->c.leading == 1 && !plan->bias && a.dtype == b.dtype;
  job->whole = (ty_narrow_block){
      .dtype = unsigned_if_integer(plan->dtype),
      .a = turns ? b : a,
      .b = turns ? a : b,
      .c = {plan->c.data, size, plan->c.leading * size},
      .extent = turns ? (ty_extent){plan->m, 1} : (ty_extent){plan->n, plan->m},
      .depth = plan->k,
      .alpha = plan->alpha,
      .beta = plan->bias ? bits_of_float(1) : plan->beta,
  };
  job->a_step = turns ? b_step : a_step, job->b_step = turns ? a_step : b_step, job->c_step = plan->c.batch_step * size;
}

/* `rounds` allows float32 rows to be rounded to bfloat16. */
static ty_word_kind kind_for(const narrow_job *job, bool rounds) {
  const ty_narrow_block *whole = &job->whole;
  if (whole->dtype == TY_UINT8) return TY_FOUR_BYTES;
  bool suits = whole->b.dtype == TY_BFLOAT16 && (whole->a.dtype == TY_BFLOAT16 || (rounds && whole->a.is_dense));
  return suits && job->kernels->multiplies_bfloats ? TY_TWO_BFLOATS : TY_ONE_FLOAT;
}

static int64_t line_step(const ty_factor *factor) { return factor->is_dense ? factor->pitch : ty_size_of(factor->dtype); }

static ty_narrow_block block_at(const narrow_job *job, const ty_matrix_part *part) {
  ty_narrow_block block = job->whole;
  block.extent = part->extent;
  block.a.data += part->batch * job->a_step + part->row * line_step(&block.a);
  block.b.data += part->batch * job->b_step + part->column * line_step(&block.b);
  block.c.data = ty_grid_at(&block.c, part->row, part->column) + part->batch * job->c_step;
  if (job->plan->beta != 0) block.addend = block.c;
  if (job->plan->bias) block.addend = (ty_grid){(char *)job->plan->bias + part->column * block.c.step, block.c.step};
  return block;
}

/* ---- A few rows, which read b where it lies ---- */

enum { GROUP_COLUMNS = 16 };

static bool suits_lines(const ty_narrow_block *whole) {
  enum { FEW_ROWS = 8, SHORT_LINE = 32 };
  return whole->a.is_dense && whole->b.is_dense && whole->extent.height <= FEW_ROWS &&
         (whole->depth >= SHORT_LINE || whole->extent.width < GROUP_COLUMNS);
}

static void multiply_groups(void *context, int64_t begin, int64_t end) {
  const narrow_job *job = context;
  ty_extent whole = job->whole.extent;
  int64_t groups = ty_ceil_div(whole.width, GROUP_COLUMNS);
  for (int64_t batch = begin / groups; batch * groups < end; batch++) {
    int64_t first = ty_max(begin - batch * groups, 0) * GROUP_COLUMNS;
    int64_t width = ty_min((end - batch * groups) * GROUP_COLUMNS, whole.width) - first;
    ty_narrow_block block = block_at(job, &(ty_matrix_part){batch, 0, first, {width, whole.height}});
    job->kernels->multiply_lines(&block);
  }
}

static void multiply_by_lines(narrow_job *job) {
  enum { CALL_COST = 512, BYTES_PER_THREAD = 32 << 10 };
  ty_narrow_block *whole = &job->whole;
  whole->kind = kind_for(job, false);
  int64_t bytes = ty_min(whole->extent.width, GROUP_COLUMNS) * whole->depth * ty_size_of(whole->b.dtype);
  ty_parallel(job->plan->batches * ty_ceil_div(whole->extent.width, GROUP_COLUMNS),
              BYTES_PER_THREAD / (bytes + CALL_COST), multiply_groups, job);
}

/* ---- Panels ---- */

/* As long as the others, not longer than `most`, and a multiple of `unit`. */
static int64_t even_piece(int64_t length, int64_t most, int64_t unit) {
  return ty_ceil_div(ty_ceil_div(length, ty_ceil_div(length, most)), unit) * unit;
}

/* Every part packs its own rows and columns, so it is as large as the second cache allows, and as leaves no thread idle.
 * A few rows take a b that is not dense in wide and shallow pieces, and so read along its memory. */
static void cut(narrow_job *job) {
  enum { MOST_ROWS = 264, MOST_COLUMNS = 512, MOST_WORDS = 384, ROW_UNIT = 12, FEW_ROWS = 12, WIDE = 4096 };
  const ty_narrow_block *whole = &job->whole;
  ty_extent extent = whole->extent;
  bool streams = !whole->b.is_dense && extent.height <= FEW_ROWS;
  int64_t words = ty_ceil_div(whole->depth, ty_terms_in(whole->kind)), threads = ty_threads();
  job->room.depth = even_piece(words, streams ? TY_WIDEST_VECTOR : MOST_WORDS, TY_WIDEST_VECTOR);
  int64_t down = ty_ceil_div(extent.height, MOST_ROWS), across = ty_ceil_div(extent.width, streams ? WIDE : MOST_COLUMNS);
  for (;;) {
    ty_extent part = {(int64_t)ty_round_up((size_t)ty_ceil_div(extent.width, across), TY_PANEL_COLUMNS),
                      ty_ceil_div(ty_ceil_div(extent.height, down), ROW_UNIT) * ROW_UNIT};
    ty_parts parts = {extent, part, ty_ceil_div(extent.width, part.width), ty_ceil_div(extent.height, part.height)};
    parts.count = job->plan->batches * parts.across * parts.down;
    job->parts = parts;
    bool is_even = parts.count % threads == 0 || parts.count >= 4 * threads;
    bool is_least = part.width == TY_PANEL_COLUMNS && part.height <= TY_PANEL_COLUMNS;
    if (is_even || is_least || ty_grain_of_parts(&parts, words) > 0) return;
    *(part.width > part.height ? &across : &down) += 1;
  }
}

static ty_status find_rooms(narrow_job *job, int64_t count) {
  ty_narrow_room *room = &job->room;
  ty_extent part = {job->parts.extent.width, ty_min(job->parts.extent.height, job->whole.extent.height)};
  bool is_deeper = room->depth * ty_terms_in(job->whole.kind) < job->whole.depth;
  int64_t rows = (int64_t)ty_round_up((size_t)part.height, TY_WIDEST_VECTOR) * room->depth * WORD;
  int64_t panel = TY_PANEL_COLUMNS * room->depth * WORD;
  job->room_bytes = rows + panel + (is_deeper ? part.width * part.height * WORD : 0);
  TY_TRY(ty_scratch(count * job->room_bytes + CACHE_LINE, &room->rows));
  room->rows += -(uintptr_t)room->rows % CACHE_LINE;
  room->panel = room->rows + rows;
  room->sums = is_deeper ? room->panel + panel : NULL;
  return TY_OK;
}

static void take_parts(void *context, int64_t worker, int64_t end) {
  narrow_job *job = context;
  (void)end;
  ty_narrow_room room = job->room;
  room.rows += worker * job->room_bytes, room.panel += worker * job->room_bytes;
  if (room.sums) room.sums += worker * job->room_bytes;
  int64_t at_once = ty_max(ty_grain_of_parts(&job->parts, job->whole.depth), 1);
  for (int64_t first; (first = atomic_fetch_add(&job->next_part, at_once)) < job->parts.count;) {
    for (int64_t number = first; number < ty_min(first + at_once, job->parts.count); number++) {
      ty_matrix_part part = ty_part_at(&job->parts, number);
      ty_narrow_block block = block_at(job, &part);
      job->kernels->multiply_panels(&block, &room);
    }
  }
}

static ty_status multiply_by_panels(narrow_job *job) {
  job->whole.kind = kind_for(job, job->whole.extent.height >= 32);
  cut(job);
  int64_t grain = ty_max(ty_grain_of_parts(&job->parts, job->whole.depth), 1);
  int64_t workers = ty_min(ty_threads(), ty_max(job->parts.count / grain, 1));
  TY_TRY(find_rooms(job, workers));
  ty_parallel(workers, 1, take_parts, job);
  return TY_OK;
}

ty_status ty_multiply_narrow(const ty_product_plan *plan) {
  narrow_job job = {plan, ty_product_kernels_in_use()};
  describe(&job);
  return suits_lines(&job.whole) ? multiply_by_lines(&job), TY_OK : multiply_by_panels(&job);
}
