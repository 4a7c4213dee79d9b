/* Sharing a reduction among threads. Nothing here depends on the card, so every GPU gives the same bits. */
#include "cuda/reductions/reduce.h"

/* How many packs, or single elements, a thread loads before it waits for the first: one batch. */
enum { PACK_STEPS = 4, SINGLE_STEPS = 8 };
/* An axis is cut into runs until there are enough blocks for any card, but not so far that a thread has too few
 * batches to pay for a second launch; and always so far that rounding cannot build up in a thread's total. */
enum { ENOUGH_BLOCKS = 4096, FEWEST_BATCHES = 4, MOST_BATCHES = 64 };
/* So many blocks are about what a card runs at once. Beyond them, longer runs leave less to the second launch. */
enum { RESIDENT_BLOCKS = 512, LONG_RUN_BATCHES = 16 };
/* A block reads this many neighbouring bytes of a row of columns; a thread keeps totals of at most that many. */
enum { COLUMN_BYTES = 512, TOTALS_BYTES = 32 };
/* A matrix of so few packs is limited by latency. */
enum { FEW_PACKS = 1 << 20 };

static bool runs_down_columns(const ty_reduce_plan *plan) {
  return plan->inner.size > 1 && (plan->inner.stride < plan->along.stride || plan->along.size == 1);
}

static uint64_t stride_if_used(ty_reduce_axis axis) { return axis.size > 1 ? (uint64_t)axis.stride : 0; }

/* Whether all lines along `dense` are whole, aligned packs. */
static bool has_packs(const ty_reduce_plan *plan, ty_reduce_axis dense, ty_reduce_axis other, int bytes) {
  uint64_t starts = (uintptr_t)plan->data | stride_if_used(plan->outer) | stride_if_used(other);
  return gpu_alignment(starts | (uint64_t)(dense.size * dense.stride), bytes) == bytes;
}

static void set_width(gpu_key *key, int width) {
  key->width = (uint8_t)width;
  key->steps = width > 1 ? PACK_STEPS : SINGLE_STEPS;
}

/* These three return the log of how many threads share a unit. */

/* Gives each block fewer columns, down to a sector of them, until the blocks fill a card and need no second pass. */
static int spread_small_matrix(const ty_reduce_plan *plan, const gpu_key *key, int bits) {
  int64_t units = plan->outer.size * plan->inner.size / key->width, length = plan->along.size;
  int most = gpu_bits_for(GPU_THREADS * key->width * ty_size_of(plan->dtype) / GPU_SECTOR);
  int for_one_pass = gpu_bits_for(ty_ceil_div(length, 2 * FEWEST_BATCHES * key->steps));
  if (for_one_pass > most || units * length > FEW_PACKS) return bits;
  int for_card = gpu_bits_for(ty_ceil_div(RESIDENT_BLOCKS / 2 * GPU_THREADS, units));
  return (int)ty_max(ty_max(bits, for_one_pass), ty_min(for_card, most));
}

static int arrange_columns(const ty_reduce_plan *plan, gpu_key *key) {
  int size = ty_size_of(plan->dtype);
  int width = (int)ty_min(GPU_WORD / size, TOTALS_BYTES / ty_max(ty_size_of(plan->math), 4));
  bool packs =
      !key->given_positions && plan->inner.stride == size && has_packs(plan, plan->inner, plan->along, width * size);
  set_width(key, packs ? width : 1);
  int64_t across = ty_min(plan->inner.size / key->width, ty_min(COLUMN_BYTES / (key->width * size), GPU_THREADS / 2));
  int bits = spread_small_matrix(plan, key, gpu_bits_for(GPU_THREADS) - gpu_bits_for(across));
  return (int)ty_min(bits, gpu_bits_for(ty_ceil_div(plan->along.size, key->steps)));
}

static int arrange_rows(const ty_reduce_plan *plan, gpu_key *key) {
  int size = ty_size_of(plan->dtype), width = GPU_WORD / size;
  bool dense = !key->given_positions && plan->along.stride == size;
  bool whole = dense && has_packs(plan, plan->along, plan->inner, GPU_WORD);
  key->ragged = dense && !whole && plan->along.size >= GPU_WARP * width;
  set_width(key, whole || key->ragged ? width : 1);

  int64_t packs = ty_ceil_div(plan->along.size, key->width);
  int64_t lanes = (packs + key->steps / 2) / key->steps; /* about a batch each */
  /* Lanes in different warps meet at a barrier, which is worth several batches if there are rows enough. */
  if (lanes > GPU_WARP && plan->outer.size * plan->inner.size >= ENOUGH_BLOCKS)
    lanes = ty_max(GPU_WARP, lanes / FEWEST_BATCHES);
  return gpu_bits_for(ty_min(lanes, GPU_THREADS));
}

static int64_t choose_run_length(int64_t length, int64_t batch_length, int64_t blocks_per_run) {
  int64_t batches = ty_ceil_div(length, batch_length);
  if (batches <= 2 * FEWEST_BATCHES) return length;
  int64_t each = ty_ceil_div(batches, ty_ceil_div(ENOUGH_BLOCKS, blocks_per_run));
  each = ty_max(each, ty_min(ty_ceil_div(batches, ty_ceil_div(RESIDENT_BLOCKS, blocks_per_run)), LONG_RUN_BATCHES));
  int64_t runs = ty_ceil_div(batches, ty_min(ty_max(each, FEWEST_BATCHES), MOST_BATCHES));
  return ty_ceil_div(batches, runs) * batch_length;
}

gpu_key gpu_reduction_key(gpu_kernel_id kernel, const ty_reduce_plan *plan) {
  gpu_key key = {kernel, (uint8_t)plan->fold, plan->math, 2, {0, plan->dtype}};
  key.positions = plan->positions;
  key.given_positions = plan->positions && plan->given_positions;
  key.term = plan->term.is_used ? plan->term.op + 1 : 0;
  for (int i = 0; i < ty_count_term_operands(&plan->term); i++, key.operand_count++) {
    key.dtypes[key.operand_count] = (uint8_t)plan->term.operands[i].dtype;
    key.accesses[key.operand_count] = plan->term.operands[i].data ? GPU_REPEATED : GPU_VALUE;
  }
  return key;
}

ty_status gpu_launch_reduction(const ty_queue *queue, const ty_reduce_plan *plan, gpu_key key, gpu_reduction *job,
                               int64_t runs, gpu_fusion fusion) {
  key.dtypes[0] = (uint8_t)(plan->values || gpu_has_links(fusion.after) ? plan->values_dtype : plan->math);
  key.split = runs > 1;
  job->values = plan->values;
  job->positions = (ty_int64 *)plan->positions;
  job->divisor = plan->divisor;
  job->takes_root = plan->takes_root;
  for (int i = 0; i < ty_count_term_operands(&plan->term); i++) {
    const ty_term_operand *given = &plan->term.operands[i];
    job->of_term[i] = (gpu_term_operand){given->data ? (uintptr_t)given->data : given->value, given->outer_stride,
                                         given->inner_stride};
  }
  job->outer_step = plan->outer.out_step;
  job->inner_step = plan->inner.out_step;
  return gpu_launch_fused(queue, key, runs * (int64_t)job->blocks_per_run.value, job, sizeof *job, fusion);
}

/* `count` is the length of the folded axis in the first pass. */
static ty_status reduce_between(const ty_queue *queue, const ty_reduce_plan *plan, int64_t count,
                                const ty_chain *before, const ty_chain *after) {
  gpu_key key = gpu_reduction_key(GPU_KERNEL_reduce, plan);
  key.columns = runs_down_columns(plan);
  key.axes = plan->outer.size > 1 ? 2 : 1;
  key.lane_bits = (uint8_t)(key.columns ? arrange_columns(plan, &key) : arrange_rows(plan, &key));

  int64_t inner_units = plan->inner.size / (key.columns ? key.width : 1), units = plan->outer.size * inner_units;
  int64_t blocks_per_run = ty_ceil_div(units, GPU_THREADS >> key.lane_bits);
  int64_t batch_length = (key.steps * (key.columns ? 1 : key.width)) << key.lane_bits;
  int64_t run_length = choose_run_length(plan->along.size, batch_length, blocks_per_run);
  gpu_reduction job = {.data = plan->data,
                       .given_positions = (const ty_int64 *)plan->given_positions,
                       .outer_stride = plan->outer.stride,
                       .inner_stride = plan->inner.stride,
                       .along_stride = plan->along.stride,
                       .length = plan->along.size,
                       .outputs = plan->outer.size * plan->inner.size,
                       .units = units,
                       .inner_units = gpu_divisor_of(inner_units),
                       .blocks_per_run = gpu_divisor_of(blocks_per_run),
                       .run_length = (int)run_length,
                       .spread_count = count};
  int64_t runs = ty_ceil_div(plan->along.size, run_length);
  if (runs == 1) return gpu_launch_reduction(queue, plan, key, &job, 1, (gpu_fusion){before, after, key.width, 1});

  ty_reduce_plan first, second;
  TY_TRY(ty_split_reduction(plan, runs, &first, &second));
  TY_TRY(gpu_launch_reduction(queue, &first, key, &job, runs, (gpu_fusion){before, NULL, key.width}));
  return reduce_between(queue, &second, count, NULL, after);
}

ty_status gpu_reduce_between(const ty_queue *queue, const ty_reduce_plan *plan, const ty_chain *before,
                             const ty_chain *after) {
  return reduce_between(queue, plan, plan->along.size, before, after);
}

ty_status gpu_reduce(const ty_queue *queue, const ty_reduce_plan *plan) {
  return gpu_reduce_between(queue, plan, NULL, NULL);
}
