/* Launching a kernel that has a chain before it, after it, or both. */
#include "cuda/patches.h"

enum { MOST_OWN_BYTES = 1024 };

typedef struct {
  size_t size;
  _Alignas(GPU_WORD) char bytes[MOST_OWN_BYTES + 2 * sizeof(gpu_walk)];
} fused_parameters;

static void append(fused_parameters *all, const void *bytes, size_t size) {
  memcpy(all->bytes + all->size, bytes, size);
  all->size = ty_round_up(all->size + size, _Alignof(gpu_walk));
}

/* The operand `passed` is the one that is never in memory. `patch` may be NULL. */
static void add_chain(const ty_chain *chain, int width, const int *patch, int passed, gpu_chain_key *key,
                      fused_parameters *all) {
  gpu_layout walk = gpu_layout_of_chain(chain);
  gpu_describe_chain(chain, key);
  key->ragged = gpu_is_ragged(&walk, width);
  for (int i = 0; i < walk.operand_count; i++)
    key->accesses[i] = i == passed ? GPU_PASSED : gpu_access_in_order(&walk, i, width);

  gpu_walk parameters;
  gpu_describe_walk(&walk, &parameters);
  if (patch && patch[0]) gpu_cut_into_patches(&walk, width, 1, patch, key, &parameters);
  append(all, &parameters, sizeof parameters.head + gpu_words_before_axis(&walk, walk.ndim) * sizeof(uint64_t));
}

ty_status gpu_launch_fused(const ty_queue *queue, gpu_key key, int64_t blocks, void *parameters, size_t size,
                           gpu_fusion fusion) {
  if (!gpu_has_links(fusion.before) && !gpu_has_links(fusion.after)) return gpu_launch(queue, key, blocks, parameters);
  if (size > MOST_OWN_BYTES) return TY_FAIL(TY_DEVICE_ERROR, "a kernel's parameters leave no room for its chains");
  gpu_chains chains = {0};
  fused_parameters all;
  all.size = 0;
  append(&all, parameters, size);
  if (gpu_has_links(fusion.before))
    add_chain(fusion.before, fusion.before_width, fusion.before_patch, 0, &chains.in_role[GPU_CHAIN_BEFORE], &all);
  if (gpu_has_links(fusion.after))
    add_chain(fusion.after, fusion.after_width, NULL, fusion.after->output_count, &chains.in_role[GPU_CHAIN_AFTER],
              &all);
  if (fusion.second_input) chains.in_role[GPU_CHAIN_AFTER].accesses[fusion.second_input] = GPU_PASSED;
  return gpu_launch_chains(queue, &key, &chains, blocks, all.bytes);
}
