/* Chooses a micro-kernel for a product of halves or bytes, and shares its parts among the threads. */
#include "cpu/products/narrow.h"

#include "cpu/products/kernels.h"
#include "cpu/products/parts.h"

#include <stdatomic.h>

enum { CACHE_LINE = 64, WORD = 4 };

typedef struct {
  const ty_product_kernels *kernels;
  ty_narrow_block whole; /* the first batch */
  int64_t batches;
  int64_t a_step, b_step, c_step, addend_step; /* in bytes, from one batch to the next */
  ty_parts parts;
  ty_narrow_room room; /* the first thread's */
  int64_t room_bytes;
  _Atomic int64_t next_part;
} narrow_job;

/* Whether the loops of shallow_loops.h beat the plain ones, which they seldom do if each row must be padded. */
static bool suits_shallow_loops(const ty_product_plan *plan) {
  enum { TALL = 128 };
  if (plan->m < TALL) return false;
  if (ty_is_integer(plan->dtype)) return plan->k >= ty_terms_in(TY_FOUR_BYTES) || plan->n == 1;
  return plan->dtype == TY_BFLOAT16 && plan->k % 2 == 0 && plan->n > 1 &&
         ty_product_kernels_in_use()->multiplies_bfloats;
}

bool ty_fills_vectors(const ty_product_plan *plan) {
  enum { MANY = 64, SMALL_FACTOR = 64, SMALL_PRODUCT = 512 };
  if (plan->batches * plan->m < MANY || suits_shallow_loops(plan)) return true;
  return plan->n * plan->k >= SMALL_FACTOR && plan->m >= ty_ceil_div(SMALL_PRODUCT, plan->n * plan->k);
}

bool ty_is_narrow(const ty_product_plan *plan) {
  if (ty_is_integer(plan->dtype)) return ty_size_of(plan->dtype) == 1 && plan->k > 1 && ty_fills_vectors(plan);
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

static void describe(narrow_job *job, const ty_product_plan *plan) {
  int64_t size = ty_size_of(plan->dtype);
  ty_narrow_block *whole = &job->whole;
  *whole = (ty_narrow_block){
      .dtype = unsigned_if_integer(plan->dtype),
      .a = factor_of(plan, &plan->a, !plan->a.transposed, plan->m),
      .b = factor_of(plan, &plan->b, plan->b.transposed, plan->n),
      .c = {plan->c.data, size, plan->c.leading * size},
      .extent = {plan->n, plan->m},
      .depth = plan->k,
      .alpha = plan->alpha,
      .beta = plan->beta,
  };
  job->batches = plan->batches, job->c_step = plan->c.batch_step * size;
  job->a_step = plan->a.batch_step * ty_size_of(whole->a.dtype);
  job->b_step = plan->b.batch_step * ty_size_of(whole->b.dtype);
  if (plan->beta != 0) whole->addend = whole->c, job->addend_step = job->c_step;
  if (plan->bias) whole->addend = (ty_grid){(char *)plan->bias, size}, whole->beta = bits_of_float(1);
}

/* The product of the transposes, in the other order. */
static ty_narrow_block turned(ty_narrow_block given) {
  ty_narrow_block block = given;
  block.a = given.b, block.b = given.a, block.extent = (ty_extent){given.extent.height, given.extent.width};
  block.c = ty_turned(given.c), block.addend = ty_turned(given.addend);
  return block;
}

static ty_word_kind kind_for(const narrow_job *job) {
  const ty_narrow_block *whole = &job->whole;
  if (whole->dtype == TY_UINT8) return TY_FOUR_BYTES;
  bool suits = whole->b.dtype == TY_BFLOAT16 && whole->a.dtype == TY_BFLOAT16;
  return suits && job->kernels->multiplies_bfloats ? TY_TWO_BFLOATS : TY_ONE_FLOAT;
}

static int64_t line_step(const ty_factor *factor) {
  return factor->is_dense ? factor->pitch : ty_size_of(factor->dtype);
}

static ty_narrow_block block_at(const narrow_job *job, const ty_matrix_part *part) {
  ty_narrow_block block = job->whole;
  block.extent = part->extent;
  block.a.data += part->batch * job->a_step + part->row * line_step(&block.a);
  block.b.data += part->batch * job->b_step + part->column * line_step(&block.b);
  block.c.data = ty_grid_at(&block.c, part->row, part->column) + part->batch * job->c_step;
  if (block.addend.data)
    block.addend.data = ty_grid_at(&block.addend, part->row, part->column) + part->batch * job->addend_step;
  return block;
}

/* ---- A few rows, which read b where it lies ---- */

/* Dense lines end by adding up their lanes, which takes as long as several terms for each row. */
static bool has_few_rows(const ty_narrow_block *whole) {
  enum { TERMS_PER_ROW = 8, NARROW = 16 };
  int64_t rows = whole->extent.height;
  if (!whole->b.is_dense) return rows <= TY_FEW_ROWS / 2 && whole->b.dtype != TY_FLOAT32;
  return whole->a.is_dense && rows <= TY_FEW_ROWS &&
         (whole->depth >= rows * TERMS_PER_ROW || whole->extent.width < NARROW);
}

static void turn_if_thin(narrow_job *job) {
  enum { SHORT_LINE = 64 };
  ty_extent extent = job->whole.extent;
  if (extent.width >= extent.height || extent.width > TY_FEW_ROWS / 2) return;
  ty_narrow_block other = turned(job->whole);
  if (!has_few_rows(&other) || (extent.width > 1 && other.depth < SHORT_LINE)) return;
  int64_t a_step = job->a_step;
  job->whole = other, job->a_step = job->b_step, job->b_step = a_step;
}

static void multiply_groups(void *context, int64_t begin, int64_t end) {
  const narrow_job *job = context;
  ty_extent whole = job->whole.extent;
  int64_t groups = job->parts.across, each = job->parts.extent.width;
  for (int64_t batch = begin / groups; batch * groups < end; batch++) {
    int64_t first = ty_max(begin - batch * groups, 0) * each;
    int64_t width = ty_min((end - batch * groups) * each, whole.width) - first;
    ty_narrow_block block = block_at(job, &(ty_matrix_part){batch, 0, first, {width, whole.height}});
    (block.b.is_dense ? job->kernels->multiply_lines : job->kernels->weigh_rows)(&block);
  }
}

/* Where the rows of b are contiguous, each thread takes as wide a group of columns as it can. */
static void multiply_few_rows(narrow_job *job) {
  enum { DENSE_GROUP = 16, CALL_COST = 512, BYTES_PER_THREAD = 32 << 10 };
  ty_narrow_block *whole = &job->whole;
  int64_t width = whole->extent.width, share = ty_ceil_div(width, ty_ceil_div(ty_threads(), job->batches));
  int64_t each = whole->b.is_dense ? DENSE_GROUP : (int64_t)ty_round_up((size_t)share, TY_PANEL_COLUMNS);
  int64_t bytes = ty_min(width, each) * whole->depth * ty_size_of(whole->b.dtype);
  whole->kind = kind_for(job);
  job->parts = (ty_parts){.extent = {each}, .across = ty_ceil_div(width, each)};
  ty_stream_in_parallel(job->batches * job->parts.across, BYTES_PER_THREAD / (bytes + CALL_COST), multiply_groups, job);
}

/* ---- Panels ---- */

/* Every part packs its own rows and columns. So it is as large as the second cache allows, unless a thread would be
 * idle. A panel of a b that is not dense is shallower, as its many short rows may share few sets of the cache. */
static void cut(narrow_job *job) {
  enum { MOST_ROWS = 264, MOST_COLUMNS = 512, MOST_WORDS = 384, ROW_UNIT = 12 };
  const ty_narrow_block *whole = &job->whole;
  ty_extent extent = whole->extent;
  int64_t words = ty_ceil_div(whole->depth, ty_terms_in(whole->kind)), threads = ty_threads();
  job->room.depth = ty_even_piece(words, whole->b.is_dense ? MOST_WORDS : MOST_WORDS / 3, TY_WIDEST_VECTOR);
  for (int64_t down = ty_ceil_div(extent.height, MOST_ROWS), across = ty_ceil_div(extent.width, MOST_COLUMNS);;) {
    ty_extent part = {ty_ceil_div(extent.width, across * TY_PANEL_COLUMNS) * TY_PANEL_COLUMNS,
                      ty_ceil_div(extent.height, down * ROW_UNIT) * ROW_UNIT};
    ty_parts *parts = &job->parts;
    *parts = (ty_parts){extent, part, ty_ceil_div(extent.width, part.width), ty_ceil_div(extent.height, part.height)};
    parts->count = job->batches * parts->across * parts->down;
    bool is_even = parts->count % threads == 0 || parts->count >= 4 * threads;
    bool is_least = part.width == TY_PANEL_COLUMNS && part.height <= TY_PANEL_COLUMNS;
    if (is_even || is_least || ty_grain_of_parts(parts, words) > 0) return;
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

static int64_t grain_of(const narrow_job *job) { return ty_max(ty_grain_of_parts(&job->parts, job->whole.depth), 1); }

static void take_parts(void *context, int64_t worker, int64_t end) {
  narrow_job *job = context;
  (void)end;
  ty_narrow_room room = job->room;
  room.rows += worker * job->room_bytes, room.panel += worker * job->room_bytes;
  if (room.sums) room.sums += worker * job->room_bytes;
  for (int64_t grain = grain_of(job), first; (first = atomic_fetch_add(&job->next_part, grain)) < job->parts.count;) {
    for (int64_t number = first; number < ty_min(first + grain, job->parts.count); number++) {
      ty_matrix_part part = ty_part_at(&job->parts, number);
      ty_narrow_block block = block_at(job, &part);
      job->kernels->multiply_panels(&block, &room);
    }
  }
}

static ty_status multiply_by_panels(narrow_job *job) {
  job->whole.kind = kind_for(job);
  cut(job);
  int64_t workers = ty_min(ty_threads(), ty_max(job->parts.count / grain_of(job), 1));
  TY_TRY(find_rooms(job, workers));
  ty_parallel(workers, 1, take_parts, job);
  return TY_OK;
}

ty_status ty_multiply_narrow(const ty_product_plan *plan) {
  narrow_job job = {ty_product_kernels_in_use()};
  describe(&job, plan);
  turn_if_thin(&job);
  return has_few_rows(&job.whole) ? multiply_few_rows(&job), TY_OK : multiply_by_panels(&job);
}
