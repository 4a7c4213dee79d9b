/* Elementwise operations, a tile at a time. An operand that the loops cannot take as it is goes through a buffer. */
#include "cpu/cpu.h"
#include "cpu/elementwise/mapping.h"
#include "devices/stream.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
  const ty_map_plan *plan;
  ty_tiling tiling;
  atomic_bool has_fault;
} map_job;

typedef struct {
  ty_buffer buffer;
  ty_held_tile held;
} stage;

static void clear_stages(stage *stages, int count) {
  for (int i = 0; i < count; i++) stages[i].held = (ty_held_tile){0};
}

static ty_grid input(const ty_map_plan *plan, const ty_walk_tile *tile, int index, stage *staged) {
  const ty_grid *grid = &tile->operands[index];
  ty_dtype dtype = plan->walk.operands[index].dtype;
  if (dtype == plan->math && ty_suits_loops(grid, dtype, tile->extent)) return *grid;
  ty_grid packed = ty_packed(staged->buffer.bytes, plan->math, tile->extent);
  if (ty_must_load(&staged->held, grid, tile->extent)) ty_load_tile(&packed, plan->math, grid, dtype, tile->extent);
  return packed;
}

/* ---- Faults ---- */

static int64_t as_int64(ty_dtype dtype, const char *element) {
  int64_t value;
  ty_loops_for(TY_INT64)->from[dtype](1, &value, element);
  return value;
}

static bool find_fault(const map_job *job, int64_t begin, int64_t end, ty_fault *fault) {
  const ty_map_plan *plan = job->plan;
  int kind = ty_op_rows[plan->op].fault;
  stage stages[2];
  clear_stages(stages, 2);
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);) {
    ty_extent extent = cursor.tile.extent;
    ty_grid a = input(plan, &cursor.tile, 1, &stages[0]), b = input(plan, &cursor.tile, 2, &stages[1]);
    for (int64_t row = 0; row < extent.height; row++, a.data += a.pitch, b.data += b.pitch) {
      int64_t at = ty_loops_for(plan->math)->find_fault(kind, extent.width, a.data, b.data);
      if (at < 0) continue;
      *fault = (ty_fault){kind, as_int64(plan->math, ty_grid_at(&a, 0, at)),
                          as_int64(plan->math, ty_grid_at(&b, 0, at)), plan->blame};
      return true;
    }
  }
  return false;
}

static void look_for_faults(void *context, int64_t begin, int64_t end) {
  map_job *job = context;
  if (find_fault(job, begin, end, &(ty_fault){0})) job->has_fault = true;
}

/* One thread repeats the search, so that the fault which is reported does not depend on which thread was fastest. */
static ty_status check_faults(map_job *job) {
  ty_parallel(job->tiling.count, job->tiling.grain, look_for_faults, job);
  ty_fault fault;
  return job->has_fault && find_fault(job, 0, job->tiling.count, &fault) ? ty_fault_error(&fault, false) : TY_OK;
}

/* ---- Computing ---- */

static bool are_same(const ty_walk *walk, int index, int other) {
  const ty_plan_operand *a = &walk->operands[index], *b = &walk->operands[other];
  return a->data && a->data == b->data && a->dtype == b->dtype &&
         memcmp(a->strides, b->strides, (size_t)walk->ndim * sizeof *a->strides) == 0;
}

static void compute_tiles(void *context, int64_t begin, int64_t end) {
  const map_job *job = context;
  const ty_map_plan *plan = job->plan;
  ty_map_loop *loop = ty_loops_for(plan->math)->map[plan->op];
  ty_dtype dtype = plan->walk.operands[0].dtype;
  int count = plan->walk.operand_count;
  stage stages[TY_PLAN_OPERANDS];
  clear_stages(stages, count);
  bool is_repeated = count > 2 && are_same(&plan->walk, 1, 2);
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);) {
    const ty_walk_tile *tile = &cursor.tile;
    bool direct = !ty_is_half(dtype) && ty_suits_loops(&tile->operands[0], dtype, tile->extent);
    ty_grid grids[TY_PLAN_OPERANDS];
    grids[0] = direct ? tile->operands[0] : ty_packed(stages[0].buffer.bytes, ty_math_dtype(dtype), tile->extent);
    for (int i = 1; i < count; i++) grids[i] = i == 2 && is_repeated ? grids[1] : input(plan, tile, i, &stages[i]);
    ty_run_loop(loop, grids, count, tile->extent);
    if (!direct) ty_store_tile(&tile->operands[0], dtype, &grids[0], ty_math_dtype(dtype), tile->extent);
  }
}

/* Loading or storing is all that a copy has to do. */
static void copy_tiles(void *context, int64_t begin, int64_t end) {
  const map_job *job = context;
  const ty_map_plan *plan = job->plan;
  ty_dtype to_dtype = plan->walk.operands[0].dtype, from_dtype = plan->walk.operands[1].dtype;
  stage staged;
  clear_stages(&staged, 1);
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &job->tiling, begin, end); ty_tiles_next(&cursor);) {
    const ty_walk_tile *tile = &cursor.tile;
    const ty_grid *to = &tile->operands[0];
    if (to_dtype == plan->math && (to_dtype == from_dtype || ty_suits_loops(to, to_dtype, tile->extent))) {
      ty_load_tile(to, to_dtype, &tile->operands[1], from_dtype, tile->extent);
    } else {
      ty_grid from = input(plan, tile, 1, &staged);
      ty_store_tile(to, to_dtype, &from, plan->math, tile->extent);
    }
  }
}

static void copy_bytes(void *context, int64_t begin, int64_t end) {
  const ty_plan_operand *operands = context;
  memmove(operands[0].data + begin, operands[1].data + begin, (size_t)(end - begin));
}

/* The C library can clear memory without reading it first. */
static void clear_bytes(void *context, int64_t begin, int64_t end) {
  memset((char *)context + begin, 0, (size_t)(end - begin));
}

/* ---- Choosing ---- */

static bool is_plain(const ty_plan_operand *operand, ty_dtype dtype) {
  return operand->data && operand->dtype == dtype && operand->strides[0] == ty_size_of(dtype);
}

/* Whether every operand is one contiguous run of the math dtype. */
static bool is_one_run(const ty_map_plan *plan) {
  for (int i = 0; i < plan->walk.operand_count; i++)
    if (!is_plain(&plan->walk.operands[i], plan->math)) return false;
  return plan->walk.ndim == 1;
}

static bool clears_one_run(const ty_map_plan *plan) {
  const ty_plan_operand *to = &plan->walk.operands[0], *from = &plan->walk.operands[1];
  return plan->op == TY_OP_copy && !from->data && from->value == 0 && plan->walk.ndim == 1 && is_plain(to, to->dtype);
}

/* The sign of a half is one bit, so it need not be widened. */
static bool sets_sign_of_half(const ty_map_plan *plan) {
  const ty_plan_operand *operands = plan->walk.operands;
  return (plan->op == TY_OP_abs || plan->op == TY_OP_neg) && ty_is_half(operands[0].dtype) &&
         operands[1].dtype == operands[0].dtype;
}

static ty_status set_sign(const ty_map_plan *plan) {
  enum { SIGN = 0x8000 };
  ty_map_plan bits = *plan;
  bits.op = plan->op == TY_OP_abs ? TY_OP_bitwise_and : TY_OP_bitwise_xor;
  bits.math = bits.walk.operands[0].dtype = bits.walk.operands[1].dtype = TY_UINT16;
  bits.walk.operands[bits.walk.operand_count++] = (ty_plan_operand){NULL, SIGN - (plan->op == TY_OP_abs), TY_UINT16};
  return ty_cpu_map(NULL, &bits);
}

static ty_status square(const ty_map_plan *plan) {
  ty_map_plan product = *plan;
  product.op = TY_OP_mul;
  product.walk.operands[2] = product.walk.operands[1];
  return ty_cpu_map(NULL, &product);
}

/* A column times a row. As a product of matrices, it needs no buffers. */
static bool is_outer_product(const ty_map_plan *plan, int column, ty_product_plan *product) {
  const ty_walk *walk = &plan->walk;
  const ty_plan_operand *c = walk->operands, *a = &walk->operands[column], *b = &walk->operands[3 - column];
  if (plan->op != TY_OP_mul || walk->ndim != 2 || plan->math == TY_BOOL) return false;
  if (a->strides[0] != 0 || b->strides[0] == 0 || b->strides[1] != 0) return false;
  if (!a->data || a->dtype != plan->math || !is_plain(b, plan->math) || !is_plain(c, plan->math)) return false;
  *product = (ty_product_plan){plan->math, .batches = 1, .m = walk->sizes[1], .n = walk->sizes[0], .k = 1};
  product->a = (ty_matrix){a->data, .leading = a->strides[1] / b->strides[0]};
  product->b = (ty_matrix){b->data, .leading = product->n};
  product->c = (ty_matrix){c->data, .leading = c->strides[1] / b->strides[0]};
  ty_loops_for(plan->math)->from[TY_INT32](1, &product->alpha, &(int32_t){1});
  return true;
}

static int widest_element(const ty_map_plan *plan) {
  int size = ty_size_of(plan->math);
  for (int i = 1; i < plan->walk.operand_count; i++) size = (int)ty_max(size, ty_size_of(plan->walk.operands[i].dtype));
  return size;
}

static ty_status map_tiles(const ty_map_plan *plan, bool can_fault) {
  map_job job = {plan, ty_tile_for_speed(TY_VIEW_OF(&plan->walk), widest_element(plan))};
  if (can_fault) TY_TRY(check_faults(&job));
  ty_parallel(job.tiling.count, job.tiling.grain / ty_cost_of(plan->op),
              plan->op == TY_OP_copy ? copy_tiles : compute_tiles, &job);
  return TY_OK;
}

ty_status ty_cpu_map(const ty_queue *queue, const ty_map_plan *plan) {
  (void)queue;
  if (plan->math == TY_STRING) return ty_map_strings(plan), TY_OK;
  ty_map_loop *loop = ty_loops_for(plan->math)->map[plan->op];
  if (!loop) return TY_REFUSE("not defined for %s", ty_dtype_name(plan->math));
  if (ty_is_squaring(plan->op, &plan->walk.operands[2])) return square(plan);
  if (sets_sign_of_half(plan)) return set_sign(plan);

  ty_product_plan product;
  if (is_outer_product(plan, 1, &product) || is_outer_product(plan, 2, &product)) return ty_cpu_product(NULL, &product);

  const ty_plan_operand *operands = plan->walk.operands;
  if (clears_one_run(plan))
    return ty_parallel(plan->walk.numel * operands->strides[0], TY_BYTES_PER_THREAD, clear_bytes, operands->data),
           TY_OK;
  int64_t bytes = plan->walk.numel * ty_size_of(plan->math);
  bool can_fault = ty_op_rows[plan->op].fault != TY_FAULT_NONE && !ty_is_float(plan->math);
  if (can_fault || !is_one_run(plan) || (bytes > TY_TILE_BYTES && plan->op != TY_OP_copy))
    return map_tiles(plan, can_fault);
  if (plan->op == TY_OP_copy) {
    ty_parallel(bytes, TY_BYTES_PER_THREAD, copy_bytes, (void *)operands);
  } else {
    int last = plan->walk.operand_count - 1;
    loop(plan->walk.numel, operands[0].data, operands[1].data, operands[ty_min(2, last)].data,
         operands[ty_min(3, last)].data, operands[last].data);
  }
  return TY_OK;
}
