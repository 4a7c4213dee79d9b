/* A chain whose neighbouring rows read the same elements, as those of a stencil or of an outer product do. A thread
 * takes a pack of each of several rows. */

KERNEL(map_patches, gpu_walk, walk) {
  index_type number = (index_type)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (number >= (index_type)walk.count) return;
  patch own = patch_at(walk, number);
  own.corner.at[0] *= WIDTH;
  inputs<WIDTH> held[PATCH_ROWS];
  UNROLLED for (int row = 0; row < PATCH_ROWS; row++) load_in_patch(held[row], walk, own.corner, row, 0);
  UNROLLED for (int row = 0; row < PATCH_ROWS; row++) {
    outputs<WIDTH> made = compute(walk, held[row]);
    if (row >= own.skipped[0]) store(made, walk, {0, own.corner, own.corner, WIDTH});
    own.corner.at[1]++;
  }
}
