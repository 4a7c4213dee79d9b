/* Choosing the kernel for a walk: elementwise operations, gathers and scatters. */
#include "cuda/kernel.h"

_Static_assert((int)GPU_OPERANDS == (int)TY_PLAN_OPERANDS, "kernels take every operand of a plan");

/* How many packs, or single elements, a thread loads before it waits for the first. */
enum { PACK_STEPS = 2, SINGLE_STEPS = 4, WIDE_INDEX_STEPS = 4, NARROW_INDEX_STEPS = 8 };
/* Below the least side, a warp's scattered accesses fall on few enough lines to do without a tile. */
enum { LEAST_TILED_SIDE = 16, SMALL_TILE = 32, LARGE_TILE = 64 };
/* Skewing a tile makes it read more, and adds a tile to a row: each may cost one part in this many. */
enum { SKEW_SHARE = 4 };

/* ---- Walks ---- */

static void set_axis(gpu_axis *axis, const ty_walk *walk, int from, int64_t size) {
  axis->size = gpu_divisor_of(size);
  for (int i = 0; i < walk->operand_count; i++) axis->strides[i] = walk->operands[i].strides[from];
}

/* Field by field, as clearing all the axes would cost more than the rest of a launch's preparation. */
static void describe_walk(const ty_walk *walk, gpu_key *key, gpu_walk *parameters) {
  key->axes = (uint8_t)walk->ndim;
  key->wide = walk->numel > INT32_MAX;
  parameters->count = (uint64_t)walk->numel;
  for (int i = 0; i < walk->operand_count; i++)
    parameters->operands[i] = walk->operands[i].data ? (uintptr_t)walk->operands[i].data : walk->operands[i].value;
  for (int axis = 0; axis < walk->ndim; axis++) set_axis(&parameters->axes[axis], walk, axis, walk->sizes[axis]);
}

/* The address of every line along `axis` is a sum of what is or-ed here. */
static uint64_t line_starts(const ty_walk *walk, const ty_plan_operand *operand, int axis) {
  uint64_t bits = (uintptr_t)operand->data;
  for (int other = 0; other < walk->ndim; other++)
    if (other != axis) bits |= (uint64_t)operand->strides[other];
  return bits;
}

static bool is_dense_along(const ty_plan_operand *operand, int axis) {
  return operand->data && operand->strides[axis] == ty_size_of(operand->dtype);
}

static bool has_packs_along(const ty_walk *walk, const ty_plan_operand *operand, int axis, int width) {
  uint64_t bytes = (uint64_t)width * (uint64_t)ty_size_of(operand->dtype);
  return is_dense_along(operand, axis) && (walk->sizes[axis] & (width - 1)) == 0 &&
         (line_starts(walk, operand, axis) & (bytes - 1)) == 0;
}

static bool is_flat(const ty_walk *walk, const ty_plan_operand *operand, int width) {
  int64_t stride = ty_size_of(operand->dtype);
  if ((uintptr_t)operand->data & (uintptr_t)(width * stride - 1)) return false;
  for (int axis = 0; axis < walk->ndim; stride *= walk->sizes[axis++])
    if (operand->strides[axis] != stride && walk->sizes[axis] > 1) return false;
  return true;
}

static int widest_element(const ty_walk *walk) {
  int64_t widest = 1;
  for (int i = 0; i < walk->operand_count; i++)
    if (walk->operands[i].data) widest = ty_max(widest, ty_size_of(walk->operands[i].dtype));
  return (int)widest;
}

static uint8_t access_to(const ty_walk *walk, const ty_plan_operand *operand, const gpu_key *key) {
  if (!operand->data) return GPU_VALUE;
  if (!key->tile && is_flat(walk, operand, key->width)) return GPU_FLAT;
  if (key->width == 1 || has_packs_along(walk, operand, 0, key->width)) return GPU_ROWS;
  return operand->strides[0] == 0 && !key->ragged ? GPU_REPEATED : GPU_STEPPED;
}

/* ---- In the order of the result ---- */

/* Packs are used if the result can be stored in them, and none reaches into a third row. */
static int64_t choose_packs(const ty_walk *walk, gpu_key *key) {
  const ty_plan_operand *result = &walk->operands[0];
  int width = GPU_WORD / widest_element(walk);
  bool packs = (walk->ndim == 1 || walk->sizes[0] >= width) &&
               (is_flat(walk, result, width) || has_packs_along(walk, result, 0, width));
  key->width = (uint8_t)(packs ? width : 1);
  key->steps = packs ? PACK_STEPS : SINGLE_STEPS;
  key->ragged = walk->ndim > 1 && (walk->sizes[0] & (key->width - 1)) != 0;
  for (int i = 0; i < walk->operand_count; i++) key->accesses[i] = access_to(walk, &walk->operands[i], key);
  return ty_ceil_div(walk->numel, GPU_THREADS * key->steps * key->width);
}

/* ---- In tiles ---- */

static bool is_turned(const ty_plan_operand *operand, int axis) {
  return is_dense_along(operand, axis) && operand->strides[0] > operand->strides[axis];
}

/* An axis along which an input is dense while it leaps along axis 0; or 0. */
static int turned_axis(const ty_walk *walk) {
  if (walk->sizes[0] < LEAST_TILED_SIDE) return 0;
  for (int axis = 1; axis < walk->ndim; axis++)
    for (int i = 1; i < walk->operand_count; i++)
      if (walk->sizes[axis] >= LEAST_TILED_SIDE && is_turned(&walk->operands[i], axis)) return axis;
  return 0;
}

static int elements_per_sector(const ty_walk *walk) { return GPU_SECTOR / ty_size_of(walk->operands[0].dtype); }

static bool gains_by_skew(const ty_walk *walk, int tile) {
  const ty_plan_operand *result = &walk->operands[0];
  return is_dense_along(result, 0) && line_starts(walk, result, 0) % GPU_SECTOR != 0 &&
         elements_per_sector(walk) * SKEW_SHARE <= tile && walk->sizes[0] >= SKEW_SHARE * tile;
}

static void choose_tile(const ty_walk *walk, int axis, gpu_key *key) {
  int turned_bytes = 0;
  for (int i = 1; i < walk->operand_count; i++)
    if (is_turned(&walk->operands[i], axis)) turned_bytes += ty_size_of(walk->operands[i].dtype);
  bool large = turned_bytes <= 4 && ty_min(walk->sizes[0], walk->sizes[axis]) > SMALL_TILE;
  key->tile = large ? LARGE_TILE : SMALL_TILE;

  int per_thread = key->tile * key->tile / GPU_THREADS;
  int width = (int)ty_min(GPU_WORD / widest_element(walk), per_thread);
  bool packs = has_packs_along(walk, &walk->operands[0], 0, width);
  for (int i = 1; i < walk->operand_count; i++)
    if (is_turned(&walk->operands[i], axis)) packs = packs && has_packs_along(walk, &walk->operands[i], axis, width);
  key->width = (uint8_t)(packs ? width : 1);
  key->steps = (uint8_t)(per_thread / key->width);
  key->ragged = !packs && gains_by_skew(walk, key->tile);
  for (int i = 0; i < walk->operand_count; i++)
    key->accesses[i] =
        i > 0 && is_turned(&walk->operands[i], axis) ? GPU_TURNED : access_to(walk, &walk->operands[i], key);
}

/* Moves `axis` to place 1, and counts the first two axes in tiles. */
static int64_t cut_into_tiles(const ty_walk *walk, int axis, const gpu_key *key, gpu_walk *parameters) {
  int most_skew[2] = {key->ragged ? elements_per_sector(walk) - 1 : 0, 0};
  parameters->axes[axis] = parameters->axes[1];
  for (int side = 0; side < 2; side++) {
    parameters->tiled_sizes[side] = (uint64_t)walk->sizes[side * axis];
    set_axis(&parameters->axes[side], walk, side * axis,
             ty_ceil_div(walk->sizes[side * axis] + most_skew[side], key->tile));
  }
  int64_t tiles = 1;
  for (int i = 0; i < walk->ndim; i++) tiles *= (int64_t)parameters->axes[i].size.value;
  return tiles;
}

ty_status gpu_map(const ty_queue *queue, const ty_map_plan *plan) {
  const ty_walk *walk = &plan->walk;
  gpu_key key = {GPU_KERNEL_map, plan->op, plan->math, (uint8_t)walk->operand_count};
  gpu_walk parameters;
  for (int i = 0; i < walk->operand_count; i++) key.dtypes[i] = (uint8_t)walk->operands[i].dtype;
  describe_walk(walk, &key, &parameters);
  parameters.blame = plan->blame;
  if (ty_op_rows[plan->op].fault != TY_FAULT_NONE && !ty_is_float(plan->math))
    TY_TRY(gpu_fault_record(queue->device, &parameters.fault));

  int axis = turned_axis(walk);
  if (axis) choose_tile(walk, axis, &key);
  int64_t blocks = axis ? cut_into_tiles(walk, axis, &key, &parameters) : choose_packs(walk, &key);
  return gpu_launch(queue, key, blocks, &parameters);
}

/* ---- By index ---- */

/* Where whole rows move, cuts them into the widest words that they allow. Returns the bytes in a word. */
static int widen_rows(ty_walk *walk, int64_t granule) {
  ty_plan_operand *plain = &walk->operands[TY_PLAIN], *displaced = &walk->operands[TY_DISPLACED];
  int size = ty_size_of(displaced->dtype);
  if (!is_dense_along(plain, 0) || !is_dense_along(displaced, 0) || walk->operands[TY_DISPLACEMENTS].strides[0] != 0)
    return size;
  uint64_t starts = line_starts(walk, plain, 0) | line_starts(walk, displaced, 0) | (uint64_t)granule;
  int word = (int)ty_max(size, gpu_alignment(starts | (uint64_t)(walk->sizes[0] * size), GPU_WORD));
  walk->sizes[0] /= word / size;
  walk->numel /= word / size;
  plain->strides[0] = displaced->strides[0] = word;
  return word;
}

ty_status gpu_index(const ty_queue *queue, const ty_index_plan *plan) {
  ty_walk walk = plan->walk;
  gpu_key key = {GPU_KERNEL_move_by_index, plan->scatters};
  gpu_walk parameters;
  key.width = (uint8_t)widen_rows(&walk, plan->granule);
  key.steps = key.width > 4 ? WIDE_INDEX_STEPS : NARROW_INDEX_STEPS;
  key.accesses[0] = walk.operands[TY_PLAIN].data ? GPU_ROWS : GPU_VALUE;
  describe_walk(&walk, &key, &parameters);
  return gpu_launch(queue, key, ty_ceil_div(walk.numel, GPU_THREADS * key.steps), &parameters);
}
