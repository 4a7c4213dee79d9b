/* Reductions with chains beside them. If the chain before has only broadcast inputs, it is folded in patches. */
#include "cuda/patches.h"
#include "cuda/reductions/reduce.h"

/* Smaller work is limited by its launch. */
enum { LEAST_ELEMENTS = 1 << 16 };
/* A thread keeps at most that many bytes of totals. It computes at most that many links at a time, which spares
 * registers and the compiler's time. */
enum { TOTALS_BYTES = 64, MOST_LINKS = 768, PATCH_SIDE = 4, PACK_WIDTH = 4 };
/* The lanes of a patch read within one cache line, and each takes a few steps at least. */
enum { LINE_BYTES = 128, STEPS_PER_LANE = 2 };
/* An axis is cut into runs until there are enough blocks, but a thread keeps enough steps to pay for its totals; and
 * always so far that rounding cannot build up in them. */
enum { ENOUGH_BLOCKS = 2048, FEWEST_STEPS = 32, MOST_STEPS = 512 };

static bool has_only_broadcast_inputs(const gpu_layout *walk) {
  for (int i = walk->output_count; i < walk->operand_count; i++)
    if (!gpu_is_broadcast(walk, &walk->operands[i])) return false;
  return true;
}

/* ---- The chain's axes, in the order of the reduction's ---- */

static void add_axis(ty_chain *walk, const ty_chain *chain, int axis, int64_t step, int64_t size, int64_t out_step) {
  for (int i = 1; i < chain->operand_count; i++)
    walk->operands[i].strides[walk->ndim] = chain->operands[i].strides[axis] * step;
  walk->operands[0].strides[walk->ndim] = out_step;
  walk->sizes[walk->ndim++] = size;
}

/* Adds the parts of the chain's axes that make up `whole`. Both count elements of the same dense array. */
static bool add_parts(ty_chain *walk, const ty_chain *chain, ty_reduce_axis whole) {
  int64_t begin = whole.stride / ty_size_of(chain->operands[0].dtype), end = begin * whole.size, pitch = 1;
  for (int axis = 0; axis < chain->ndim; pitch *= chain->sizes[axis++]) {
    int64_t from = ty_max(begin, pitch), to = ty_min(end, pitch * chain->sizes[axis]);
    if (from >= to) continue;
    if (to % from != 0 || walk->ndim == TY_PLAN_AXES) return false;
    add_axis(walk, chain, axis, from / pitch, to / from, from / begin * whole.out_step);
  }
  return true;
}

static void move_axis(ty_chain *walk, int from, int to) {
  for (int i = -1; i < walk->operand_count; i++) {
    int64_t *numbers = i < 0 ? walk->sizes : walk->operands[i].strides, moved = numbers[from];
    memmove(numbers + to + 1, numbers + to, (size_t)(from - to) * sizeof *numbers);
    numbers[to] = moved;
  }
}

/* The longest folded axis comes first. Any others come last, and each of their places gets `runs` partial results. */
static bool order_axes(const ty_reduce_plan *plan, const ty_chain *chain, int64_t runs, ty_chain *walk) {
  *walk = *chain;
  walk->ndim = 0;
  if (!add_parts(walk, chain, plan->inner) || !add_parts(walk, chain, plan->outer)) return false;
  int kept = walk->ndim, longest = kept;
  if (!add_parts(walk, chain, plan->along) || walk->ndim == kept) return false;
  for (int axis = kept; axis < walk->ndim; axis++)
    if (walk->sizes[axis] > walk->sizes[longest]) longest = axis;
  move_axis(walk, longest, 0);
  int64_t out_step = runs * plan->outer.size * plan->inner.size;
  for (int axis = kept + 1; axis < walk->ndim; out_step *= walk->sizes[axis++])
    walk->operands[0].strides[axis] = out_step;
  while (walk->ndim < 3) add_axis(walk, chain, 0, 0, 1, 0);
  return walk->sizes[0] == plan->along.size || (!plan->positions && walk->sizes[0] >= FEWEST_STEPS);
}

/* ---- Sharing the work ---- */

/* A short axis is taken whole. */
static void choose_patch(const ty_reduce_plan *plan, const gpu_layout *walk, int link_count, int extents[2]) {
  int64_t total_bytes = ty_max(ty_size_of(plan->math), 4) + (plan->positions ? 4 : 0);
  int64_t most = ty_min(TOTALS_BYTES / total_bytes, MOST_LINKS / link_count);
  bool is_long = walk->sizes[1] <= 2 * PATCH_SIDE || walk->sizes[2] == 1;
  extents[0] = (int)ty_min(ty_min(walk->sizes[1], most), is_long ? 2 * PATCH_SIDE : PATCH_SIDE);
  extents[1] = (int)ty_min(ty_min(walk->sizes[2], most / extents[0]), PATCH_SIDE);
}

static int choose_width(const gpu_layout *walk, int links_in_patch) {
  if (links_in_patch * PACK_WIDTH > MOST_LINKS || walk->sizes[0] % PACK_WIDTH != 0) return 1;
  for (int i = 1; i < walk->operand_count; i++)
    if (gpu_access_by_place(walk, i, PACK_WIDTH) == GPU_STEPPED) return 1;
  return PACK_WIDTH;
}

static int choose_lane_bits(const gpu_layout *walk, int width, int64_t patches) {
  int64_t widest_step = 1;
  for (int i = 1; i < walk->operand_count; i++) widest_step = ty_max(widest_step, walk->operands[i].strides[0] * width);
  int64_t lanes = ty_max(LINE_BYTES / widest_step, GPU_THREADS / patches);
  lanes = ty_min(ty_min(lanes, GPU_WARP), walk->sizes[0] / width / STEPS_PER_LANE);
  return gpu_bits_for(ty_max(lanes, 1) + 1) - 1;
}

static int64_t choose_run_length(int64_t length, int64_t step_length, int64_t blocks_per_run) {
  int64_t steps = ty_ceil_div(length, step_length);
  int64_t each = ty_ceil_div(steps, ty_ceil_div(ENOUGH_BLOCKS, blocks_per_run));
  return ty_ceil_div(steps, ty_ceil_div(steps, ty_min(ty_max(each, FEWEST_STEPS), MOST_STEPS))) * step_length;
}

static ty_status fold_in_patches(const ty_queue *queue, const ty_fused_reduce_plan *fused, ty_chain *chain) {
  const ty_reduce_plan *plan = &fused->plan;
  gpu_layout walk = gpu_layout_of_chain(chain);
  gpu_key key = gpu_reduction_key(GPU_KERNEL_fold_patches, plan);
  gpu_fusion fusion = {chain, &fused->after, .after_width = 1};
  int *extents = fusion.before_patch;
  choose_patch(plan, &walk, chain->link_count, extents);
  key.width = (uint8_t)(fusion.before_width = choose_width(&walk, extents[0] * extents[1] * chain->link_count));

  int64_t length = walk.sizes[0], patches = walk.numel / length;
  for (int side = 0; side < 2; side++)
    patches = patches / walk.sizes[side + 1] * ty_ceil_div(walk.sizes[side + 1], extents[side]);
  key.lane_bits = (uint8_t)choose_lane_bits(&walk, key.width, patches);
  int64_t blocks_per_run = ty_ceil_div(patches, GPU_THREADS >> key.lane_bits);
  int64_t run_length = choose_run_length(length, key.width << key.lane_bits, blocks_per_run);
  int64_t runs = ty_ceil_div(length, run_length), pieces = plan->along.size / length * runs;
  gpu_reduction job = {.length = length,
                       .outputs = plan->outer.size * plan->inner.size,
                       .blocks_per_run = gpu_divisor_of(blocks_per_run),
                       .run_length = (int)run_length};
  if (pieces == 1) return gpu_launch_reduction(queue, plan, key, &job, 1, fusion);

  ty_reduce_plan first, second;
  TY_TRY(ty_split_reduction(plan, pieces, &first, &second));
  order_axes(&first, &fused->before, runs, chain);
  fusion.after = NULL;
  TY_TRY(gpu_launch_reduction(queue, &first, key, &job, runs, fusion));
  return gpu_reduce_between(queue, &second, NULL, &fused->after);
}

ty_status gpu_fused_reduce(const ty_queue *queue, const ty_fused_reduce_plan *fused) {
  const ty_chain *before = &fused->before;
  gpu_layout walk = gpu_layout_of_chain(before);
  ty_chain ordered;
  if (before->link_count > 0 && before->output_count == 1 && before->numel >= LEAST_ELEMENTS &&
      !ty_folds_pairs(&fused->plan) && ty_count_term_operands(&fused->plan.term) == 0 &&
      has_only_broadcast_inputs(&walk) && order_axes(&fused->plan, before, 1, &ordered))
    return fold_in_patches(queue, fused, &ordered);
  return gpu_reduce_between(queue, &fused->plan, before, &fused->after);
}
