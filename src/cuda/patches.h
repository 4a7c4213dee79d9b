/* Describing a walk to a kernel that takes it in patches: see kernels/patch.cu. */
#pragma once

#include "cuda/walk.h"

/* Whether rows that are neighbours along axis 1 read some of the same elements. */
bool gpu_rows_share_inputs(const gpu_layout *walk);
/* The bytes in one element of each array that every row reads anew. */
int gpu_bytes_read_by_row(const gpu_layout *walk);

/* Completes the key and the parameters of a walk that has been described in the usual way. Axis 0 gets `across` places,
 * and axes 1 and 2 count patches of these extents, which must fit. Gives the number of patches. */
int64_t gpu_cut_into_patches(const gpu_layout *walk, int width, int64_t across, const int extents[2],
                             gpu_chain_key *key, gpu_walk *parameters);
