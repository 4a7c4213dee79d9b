/* Chains of maps. The links become steps, and all the steps are taken on one tile before the next, so that the values
 * between them stay in the cache. These are the loops of single maps, so the bits are the same. */
#include "cpu/cpu.h"
#include "cpu/elementwise/mapping.h"

#include <string.h>

enum { MAX_INPUTS = TY_PLAN_OPERANDS - 1, MAX_STEPS = TY_CHAIN_LINKS * (MAX_INPUTS + 2), NONE = -1 };
/* Tiles shrink until the buffers fit the L1 cache. They go below the smallest size only if the buffers would not fit
 * the workspace. */
enum { CACHE_BYTES = 28 << 10, SMALLEST_TILE_BYTES = 2 << 10, WORKSPACE_BYTES = 64 << 10, CACHE_LINE = 64 };

/* A value is an operand or, from TY_CHAIN_OPERANDS on, the result of a step. */
enum { MAX_VALUES = TY_CHAIN_OPERANDS + MAX_STEPS };

typedef enum {
  BRING,  /* gives its input as the loops need it, which may be where it is */
  COPY,   /* likewise, but always elsewhere */
  APPLY,  /* runs a loop */
  NARROW, /* rounds to a half type */
} step_kind;

typedef struct {
  step_kind kind;
  ty_dtype dtype, input_dtype;
  ty_map_loop *loop;
  int input_count, inputs[MAX_INPUTS];
  int output;   /* the one that it may write straight into, or NONE */
  bool repeats; /* its input is broadcast, so it has a buffer to itself */
  int last_reader, buffer;
} step;

typedef struct {
  const ty_chain *chain;
  int step_count, buffer_count, widest, cost;
  int link_values[TY_CHAIN_LINKS];
  step steps[MAX_STEPS];
  ty_tiling tiling;
  int64_t buffer_bytes, share_bytes;
  int streamed_count, streamed[TY_CHAIN_OPERANDS]; /* the operands that are prefetched */
} program;

/* ---- From links to steps ---- */

static int append(program *p, step added) {
  for (int i = 0; i < added.input_count; i++)
    if (added.inputs[i] >= TY_CHAIN_OPERANDS) p->steps[added.inputs[i] - TY_CHAIN_OPERANDS].last_reader = p->step_count;
  added.output = NONE;
  added.last_reader = p->step_count;
  p->widest = (int)ty_max(p->widest, ty_max(ty_size_of(added.dtype), ty_size_of(added.input_dtype)));
  p->steps[p->step_count] = added;
  return TY_CHAIN_OPERANDS + p->step_count++;
}

static int value_of(const program *p, int input) {
  return input < TY_CHAIN_OPERANDS ? input : p->link_values[input - TY_CHAIN_OPERANDS];
}

static bool is_broadcast(const ty_chain *chain, const ty_plan_operand *operand) {
  for (int axis = 0; axis < chain->ndim; axis++)
    if (operand->strides[axis] == 0) return true;
  return !operand->data;
}

static int bring(program *p, int value, ty_dtype dtype, ty_dtype math) {
  bool is_operand = value < TY_CHAIN_OPERANDS;
  if (!is_operand && dtype == math) return value;
  for (const step *s = p->steps; s < p->steps + p->step_count; s++)
    if (s->kind == BRING && s->inputs[0] == value && s->input_dtype == dtype && s->dtype == math)
      return TY_CHAIN_OPERANDS + (int)(s - p->steps);
  bool repeats = is_operand && is_broadcast(p->chain, &p->chain->operands[value]);
  return append(p, (step){BRING, math, dtype, NULL, 1, {value}, .repeats = repeats});
}

static bool is_squaring(const ty_chain *chain, const ty_link *link) {
  if (link->op != TY_OP_pow || link->inputs[1] >= TY_CHAIN_OPERANDS) return false;
  ty_plan_operand exponent = chain->operands[link->inputs[1]];
  exponent.dtype = link->input_dtypes[1];
  return ty_is_squaring(link->op, &exponent);
}

static int apply(program *p, ty_link link) {
  if (is_squaring(p->chain, &link))
    link.op = TY_OP_mul, link.inputs[1] = link.inputs[0], link.input_dtypes[1] = link.input_dtypes[0];
  step added = {APPLY, ty_math_dtype(link.dtype), link.math, ty_loops_for(link.math)->map[link.op]};
  added.input_count = ty_op_rows[link.op].arity;
  for (int i = 0; i < added.input_count; i++)
    added.inputs[i] = bring(p, value_of(p, link.inputs[i]), link.input_dtypes[i], link.math);
  return append(p, added);
}

static ty_status add_link(program *p, const ty_link *link, int *value) {
  if (link->math == TY_STRING || !ty_loops_for(link->math)->map[link->op])
    return TY_REFUSE("not defined for %s", ty_dtype_name(link->math));
  if (link->op == TY_OP_copy)
    *value = append(p, (step){COPY, link->math, link->input_dtypes[0], NULL, 1, {value_of(p, link->inputs[0])}});
  else
    *value = apply(p, *link);
  if (ty_is_half(link->dtype)) *value = append(p, (step){NARROW, link->dtype, link->math, NULL, 1, {*value}});
  p->cost += ty_cost_of(link->op);
  return TY_OK;
}

static bool is_also_read(const ty_chain *chain, int output) {
  for (int i = chain->output_count; i < chain->operand_count; i++)
    if (chain->operands[i].data == chain->operands[output].data) return true;
  return false;
}

/* Whatever is not written straight away is stored after the last step. */
static void aim_at_outputs(program *p) {
  for (int output = 0; output < p->chain->output_count; output++) {
    int number = p->link_values[p->chain->stored[output]] - TY_CHAIN_OPERANDS;
    p->steps[number].last_reader = p->step_count;
    if (number == p->step_count - 1 || !is_also_read(p->chain, output)) p->steps[number].output = output;
  }
}

/* A loop may write over an input of its own size, which keeps fewer buffers in the cache. */
static bool can_take_over(const program *p, int number, const step *owner) {
  if (p->steps[number].repeats || owner->repeats || owner->last_reader > number) return false;
  const step *taker = &p->steps[number];
  return owner->last_reader < number || (taker->kind == APPLY && ty_size_of(taker->dtype) == ty_size_of(owner->dtype));
}

static void assign_buffers(program *p) {
  const step *owners[MAX_STEPS];
  for (int number = 0; number < p->step_count; number++) {
    int buffer = 0;
    while (buffer < p->buffer_count && !can_take_over(p, number, owners[buffer])) buffer++;
    if (buffer == p->buffer_count) p->buffer_count++;
    p->steps[number].buffer = buffer;
    owners[buffer] = &p->steps[number];
  }
}

/* Asks for tiles as if the elements were ever larger, which makes the tiles smaller, until the buffers fit. */
static void choose_tiles(program *p, const ty_walk_view *walk) {
  for (int element_size = p->widest;; element_size *= 2) {
    p->tiling = ty_tile_for_speed(walk, element_size);
    p->buffer_bytes =
        ty_ceil_div(p->tiling.extent.width * p->tiling.extent.height * p->widest, CACHE_LINE) * CACHE_LINE;
    if (p->buffer_bytes * p->buffer_count <= (p->buffer_bytes > SMALLEST_TILE_BYTES ? CACHE_BYTES : WORKSPACE_BYTES))
      return;
  }
}

static void choose_streams(program *p) {
  p->streamed_count = 0;
  p->share_bytes = ty_ceil_div(p->buffer_bytes / CACHE_LINE, ty_max(p->step_count, 1)) * CACHE_LINE;
  if (p->tiling.count == 1 || p->tiling.extent.height > 1) return;
  for (int i = 0; i < p->chain->operand_count; i++) {
    const ty_plan_operand *operand = &p->chain->operands[i];
    if (operand->data && operand->strides[0] == ty_size_of(operand->dtype)) p->streamed[p->streamed_count++] = i;
  }
}

/* ---- Running ---- */

typedef struct {
  _Alignas(CACHE_LINE) char buffers[WORKSPACE_BYTES];
  ty_grid values[MAX_VALUES];
  ty_held_tile held[MAX_STEPS];
} workspace;

static void apply_loop(const step *s, const ty_grid *values, const ty_grid *result, ty_extent extent) {
  if (extent.height == 1) {
    s->loop(extent.width, result->data, values[s->inputs[0]].data, values[s->inputs[1]].data, values[s->inputs[2]].data,
            values[s->inputs[3]].data);
    return;
  }
  ty_grid grids[TY_PLAN_OPERANDS] = {*result};
  for (int i = 0; i < s->input_count; i++) grids[i + 1] = values[s->inputs[i]];
  ty_run_loop(s->loop, grids, s->input_count + 1, extent);
}

static void take_step(const program *p, int number, workspace *w, ty_extent extent) {
  const step *s = &p->steps[number];
  const ty_grid *input = &w->values[s->inputs[0]];
  ty_grid *result = &w->values[TY_CHAIN_OPERANDS + number];
  if (s->kind == BRING && s->input_dtype == s->dtype && ty_suits_loops(input, s->dtype, extent)) {
    *result = *input;
    return;
  }
  bool direct = s->output != NONE && ty_suits_loops(&w->values[s->output], s->dtype, extent);
  *result = direct ? w->values[s->output] : ty_packed(w->buffers + s->buffer * p->buffer_bytes, s->dtype, extent);
  if (s->kind == APPLY)
    apply_loop(s, w->values, result, extent);
  else if (s->kind == NARROW)
    ty_store_tile(result, s->dtype, input, s->input_dtype, extent);
  else if (!s->repeats || ty_must_load(&w->held[s->buffer], input, extent))
    ty_load_tile(result, s->dtype, input, s->input_dtype, extent);
}

/* Most steps read only buffers, which leaves memory idle. So where a tile is one contiguous row, each step prefetches a
 * part of what follows it. This must be inlined, or GCC drops the call as having no effect. */
FORMULA void prefetch_share(const program *p, int number, const ty_walk_tile *tile) {
  for (int i = 0; i < p->streamed_count; i++) {
    const ty_grid *grid = &tile->operands[p->streamed[i]];
    int64_t bytes = tile->extent.width * grid->step;
    for (int64_t at = number * p->share_bytes; at < ty_min((number + 1) * p->share_bytes, bytes); at += CACHE_LINE)
      __builtin_prefetch(grid->data + bytes + at, 0, 2);
  }
}

static void run_tiles(void *context, int64_t begin, int64_t end) {
  const program *p = context;
  const ty_chain *chain = p->chain;
  workspace w;
  for (int i = 0; i < p->buffer_count; i++) w.held[i] = (ty_held_tile){0};
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &p->tiling, begin, end); ty_tiles_next(&cursor);) {
    ty_extent extent = cursor.tile.extent;
    memcpy(w.values, cursor.tile.operands, (size_t)chain->operand_count * sizeof(ty_grid));
    for (int number = 0; number < p->step_count; number++) {
      prefetch_share(p, number, &cursor.tile);
      take_step(p, number, &w, extent);
    }
    for (int i = 0; i < chain->output_count; i++) {
      const ty_grid *output = &cursor.tile.operands[i], *result = &w.values[p->link_values[chain->stored[i]]];
      if (result->data != output->data) ty_loops_for_bits(chain->operands[i].dtype)->move(output, result, extent);
    }
  }
}

ty_status ty_cpu_chain(const ty_queue *queue, const ty_chain *chain) {
  (void)queue;
  program p; /* too large to clear */
  p.chain = chain;
  p.step_count = p.buffer_count = p.cost = 0;
  p.widest = 1;
  for (int i = 0; i < chain->link_count; i++) TY_TRY(add_link(&p, &chain->links[i], &p.link_values[i]));
  aim_at_outputs(&p);
  assign_buffers(&p);
  choose_tiles(&p, TY_VIEW_OF(chain));
  choose_streams(&p);
  ty_parallel(p.tiling.count, TY_BYTES_PER_THREAD / (p.buffer_bytes * ty_max(p.cost, 1)), run_tiles, &p);
  return TY_OK;
}
