/* Choosing the kernel for a walk: elementwise operations, and chains of them. */
#include "cuda/patches.h"

_Static_assert((int)GPU_OPERANDS == (int)TY_PLAN_OPERANDS, "kernels take every operand of a plan");

/* How many packs, or single elements, a thread loads before it waits for the first. */
enum { PACK_STEPS = 2, SINGLE_STEPS = 4 };
/* With a side shorter than the least, a warp's scattered accesses touch so few cache lines that no tile is needed. */
enum { LEAST_TILED_SIDE = 16, SMALL_TILE = 32, LARGE_TILE = 64 };
/* Where one side is short, the tile is that much longer along the other. Without a tile, each of a few long lines would
 * read all of the transposed input's sectors again. */
enum { LONGEST_SIDE = 128, LEAST_TILED_LINES = 5 };
/* A skewed tile reads more, and a row needs one more of them. Each of these costs may be at most 1 / SKEW_SHARE. */
enum { SKEW_SHARE = 4 };
/* The most bytes in one element of all transposed inputs together, so that their tiles fit shared memory. */
enum { MOST_TRANSPOSED_BYTES = 24 };
/* A chain with more arrays or links is heavy, and each thread takes fewer elements of it. It still has enough loads in
 * flight, or enough work to hide them, and it needs fewer registers and compiles faster. */
enum { FEW_ARRAYS = 4, FEW_LINKS = 16 };
/* Patches need enough elements to fill the card, and rows of whole cache lines, in bytes. */
enum { LEAST_PATCHED = 1 << 18, LEAST_PATCHED_ROW = 128 };
/* A patch is limited by the registers that hold its arrays, all and each, and by the compiler's time. */
enum { MOST_PATCH_ROWS = 16, PATCH_BYTES = 128, ARRAY_BYTES = 32, MOST_PATCH_LINKS = 512 };

static void describe_walk(const gpu_layout *walk, gpu_key *key, gpu_walk *parameters) {
  key->axes = (uint8_t)walk->ndim;
  key->wide = gpu_is_wide(walk);
  gpu_describe_walk(walk, parameters);
}

static int widest_element(const gpu_layout *walk) {
  int64_t widest = 1;
  for (int i = 0; i < walk->operand_count; i++)
    if (walk->operands[i].data) widest = ty_max(widest, ty_size_of(walk->operands[i].dtype));
  return (int)widest;
}

/* Leaves out the arrays that are broadcast, as they come from a cache. */
static int widest_streamed(const gpu_layout *walk) {
  int64_t widest = 1;
  for (const ty_plan_operand *operand = walk->operands; operand < walk->operands + walk->operand_count; operand++)
    if (operand->data && !gpu_is_broadcast(walk, operand)) widest = ty_max(widest, ty_size_of(operand->dtype));
  return (int)widest;
}

static int pack_width(const gpu_layout *walk) { return GPU_WORD / widest_streamed(walk); }

/* ---- In the order of the first output ---- */

/* Packs are used if that output can be stored in them, and none reaches into a third row. */
static int64_t choose_packs(const gpu_layout *walk, bool is_heavy, gpu_key *key, uint8_t *accesses) {
  const ty_plan_operand *result = &walk->operands[0];
  int width = pack_width(walk);
  bool packs = (walk->ndim == 1 || walk->sizes[0] >= width) &&
               (gpu_is_flat(walk, result, width) || gpu_has_packs_along(walk, result, 0, width));
  key->width = (uint8_t)(packs ? width : 1);
  key->steps = (packs ? PACK_STEPS : SINGLE_STEPS) >> is_heavy;
  key->ragged = gpu_is_ragged(walk, key->width);
  for (int i = 0; i < walk->operand_count; i++) accesses[i] = gpu_access_in_order(walk, i, key->width);
  return ty_ceil_div(walk->numel, GPU_THREADS * key->steps * key->width);
}

/* ---- In tiles ---- */

static bool is_transposed(const ty_plan_operand *operand, int axis) {
  int64_t across = operand->strides[0], along = operand->strides[axis];
  bool shares_sectors = operand->data && along > 0 && along < GPU_SECTOR && across >= GPU_SECTOR;
  return shares_sectors || (gpu_is_dense_along(operand, axis) && across > along);
}

/* Finds an axis along which an input's elements lie closer together than along axis 0. Gives 0 if there is none. */
static int transposed_axis(const gpu_layout *walk) {
  if (walk->sizes[0] < LEAST_TILED_SIDE) return 0;
  for (int axis = 1; axis < walk->ndim; axis++)
    for (int i = walk->output_count; i < walk->operand_count; i++)
      if (walk->sizes[axis] >= LEAST_TILED_LINES && is_transposed(&walk->operands[i], axis)) return axis;
  return 0;
}

static int elements_per_sector(const gpu_layout *walk) { return GPU_SECTOR / ty_size_of(walk->operands[0].dtype); }

static bool gains_by_skew(const gpu_layout *walk, int tile) {
  const ty_plan_operand *result = &walk->operands[0];
  return gpu_is_dense_along(result, 0) && gpu_line_starts(walk, result, 0) % GPU_SECTOR != 0 &&
         elements_per_sector(walk) * SKEW_SHARE <= tile && walk->sizes[0] >= SKEW_SHARE * tile;
}

static void choose_tile(const gpu_layout *walk, int axis, bool is_heavy, gpu_key *key, uint8_t *accesses) {
  int transposed_bytes = 0;
  for (int i = walk->output_count; i < walk->operand_count; i++) {
    int size = ty_size_of(walk->operands[i].dtype);
    if (!is_transposed(&walk->operands[i], axis) || transposed_bytes + size > MOST_TRANSPOSED_BYTES) continue;
    accesses[i] = GPU_TRANSPOSED;
    transposed_bytes += size;
  }
  int side = !is_heavy && transposed_bytes <= 4 ? LARGE_TILE : SMALL_TILE;
  int short_side = 1 << gpu_bits_for(ty_min(ty_min(walk->sizes[0], walk->sizes[axis]), side));
  int64_t longest = ty_min(ty_max(walk->sizes[0], walk->sizes[axis]), ty_min(side * side / short_side, LONGEST_SIDE));
  int long_side = (int)ty_max(1 << gpu_bits_for(longest), GPU_THREADS / short_side);
  key->tile = (uint8_t)(walk->sizes[0] < walk->sizes[axis] ? short_side : long_side);

  int per_thread = short_side * long_side / GPU_THREADS;
  int width = (int)ty_min(GPU_WORD / widest_element(walk), per_thread);
  bool packs = gpu_has_packs_along(walk, &walk->operands[0], 0, width);
  for (int i = 1; i < walk->operand_count; i++)
    if (accesses[i] == GPU_TRANSPOSED) packs = packs && gpu_has_packs_along(walk, &walk->operands[i], axis, width);
  key->width = (uint8_t)(packs ? width : 1);
  key->steps = (uint8_t)(per_thread / key->width);
  key->ragged = !packs && gains_by_skew(walk, key->tile);
  for (int i = 0; i < walk->operand_count; i++)
    if (accesses[i] != GPU_TRANSPOSED) accesses[i] = gpu_access_by_place(walk, i, key->width);
}

/* Moves `axis` to place 1, and counts the first two axes in tiles. */
static int64_t cut_into_tiles(const gpu_layout *walk, int axis, const gpu_key *key, gpu_walk *parameters) {
  int most_skew[2] = {key->ragged ? elements_per_sector(walk) - 1 : 0, 0};
  int extents[2] = {key->tile, key->steps * key->width * GPU_THREADS / key->tile};
  int64_t tiles = walk->numel / walk->sizes[0] / walk->sizes[axis];
  gpu_set_axis(parameters, axis, walk, 1, walk->sizes[1]);
  for (int side = 0; side < 2; side++) {
    int64_t size = walk->sizes[side * axis], count = ty_ceil_div(size + most_skew[side], extents[side]);
    parameters->head.tiled_sizes[side] = (uint64_t)size;
    gpu_set_axis(parameters, side, walk, side * axis, count);
    tiles *= count;
  }
  return tiles;
}

/* ---- In patches ---- */

/* Gives 0 if they would gain nothing. */
static int64_t choose_patches(const ty_chain *chain, const gpu_layout *walk, gpu_key *key, gpu_chain_key *own,
                              gpu_walk *parameters) {
  const ty_plan_operand *result = &walk->operands[0];
  if (walk->ndim == 1 || walk->numel < LEAST_PATCHED || chain->blame ||
      walk->sizes[0] * ty_size_of(result->dtype) < LEAST_PATCHED_ROW || transposed_axis(walk) ||
      !gpu_rows_share_inputs(walk))
    return 0;
  int width = pack_width(walk), rows = MOST_PATCH_ROWS;
  if (!gpu_has_packs_along(walk, result, 0, width)) width = 1;
  int bytes = (int)ty_max(gpu_bytes_read_by_row(walk), PATCH_BYTES / ARRAY_BYTES * widest_streamed(walk));
  int64_t most = ty_min(PATCH_BYTES / bytes, MOST_PATCH_LINKS / chain->link_count) / width;
  while (rows > 1 && rows > ty_min(most, walk->sizes[1])) rows /= 2;
  if (rows == 1) return 0;
  key->kernel = GPU_KERNEL_map_patches;
  key->width = (uint8_t)width;
  gpu_describe_walk(walk, parameters);
  return ty_ceil_div(gpu_cut_into_patches(walk, width, walk->sizes[0] / width, (int[]){rows, 1}, own, parameters),
                     GPU_THREADS);
}

/* ---- Maps and chains ---- */

/* The commonest walk gets its own copy of the code, from which the compiler drops the loops over axes. */
__attribute__((flatten)) static int64_t arrange_row(gpu_layout row, bool is_heavy, gpu_key *key, uint8_t *accesses,
                                                    gpu_walk *parameters) {
  row.ndim = 1;
  describe_walk(&row, key, parameters);
  return choose_packs(&row, is_heavy, key, accesses);
}

/* Returns the number of blocks. `accesses` starts as zeros. */
static int64_t arrange(const gpu_layout *walk, bool is_heavy, gpu_key *key, uint8_t *accesses, gpu_walk *parameters) {
  if (walk->ndim == 1) return arrange_row(*walk, is_heavy, key, accesses, parameters);
  describe_walk(walk, key, parameters);
  int axis = transposed_axis(walk);
  if (!axis) return choose_packs(walk, is_heavy, key, accesses);
  choose_tile(walk, axis, is_heavy, key, accesses);
  return cut_into_tiles(walk, axis, key, parameters);
}

static ty_status prepare_for_fault(const ty_queue *queue, const char *blame, gpu_walk *parameters) {
  parameters->head.blame = blame;
  return gpu_fault_sink_of(queue->device, &parameters->head.fault);
}

/* The key alone describes a chain of one link, and is far quicker to look up. */
ty_status gpu_map(const ty_queue *queue, const ty_map_plan *plan) {
  gpu_layout walk = gpu_layout_of_walk(&plan->walk);
  gpu_key key = {GPU_KERNEL_map, plan->op, plan->math, (uint8_t)walk.operand_count};
  gpu_walk parameters;
  for (int i = 0; i < walk.operand_count; i++) key.dtypes[i] = (uint8_t)walk.operands[i].dtype;
  int64_t blocks = arrange(&walk, false, &key, key.accesses, &parameters);
  if (gpu_fault_of(plan->op, plan->math)) TY_TRY(prepare_for_fault(queue, plan->blame, &parameters));
  return gpu_launch_chains(queue, &key, NULL, blocks, &parameters);
}

ty_status gpu_clear_words(const ty_queue *queue, char *data, int64_t bytes) {
  const int64_t word = sizeof(uint32_t);
  ty_walk all = {bytes / word, 1, 2, {bytes / word}, {{data, 0, TY_UINT32, {word}}, {.dtype = TY_UINT32}}};
  return gpu_map(queue, &(ty_map_plan){TY_OP_copy, TY_UINT32, NULL, all});
}

static bool is_heavy_chain(const ty_chain *chain) {
  int arrays = 0;
  for (int i = 0; i < chain->operand_count; i++) arrays += chain->operands[i].data != NULL;
  return arrays > FEW_ARRAYS || chain->link_count > FEW_LINKS;
}

ty_status gpu_chain(const ty_queue *queue, const ty_chain *chain) {
  gpu_layout walk = gpu_layout_of_chain(chain);
  gpu_key key = {GPU_KERNEL_map, .math = chain->links[0].math, .dtypes = {(uint8_t)chain->operands[0].dtype}};
  gpu_chains chains = {0};
  gpu_chain_key *own = &chains.in_role[GPU_OWN_CHAIN];
  gpu_walk parameters;
  gpu_describe_chain(chain, own);
  int64_t blocks = choose_patches(chain, &walk, &key, own, &parameters);
  if (!blocks) blocks = arrange(&walk, is_heavy_chain(chain), &key, own->accesses, &parameters);
  own->ragged = key.ragged;
  for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++)
    if (gpu_fault_of(link->op, link->math)) TY_TRY(prepare_for_fault(queue, chain->blame, &parameters));
  return gpu_launch_chains(queue, &key, &chains, blocks, &parameters);
}
