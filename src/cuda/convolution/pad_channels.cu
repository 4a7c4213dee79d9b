/* Makes whole packs of the pixels of images and filters with few channels, for tiles.cu. */
#include "cuda/convolution/tiles_job.h"

KERNEL(pad_channels, gpu_channel_padding, job) {
  ty_uint32 index = blockIdx.x * GPU_THREADS + threadIdx.x;
  bool is_second = index >= job.arrays[0].count;
  auto array = is_second ? job.arrays[1] : job.arrays[0];
  if (is_second) index -= job.arrays[0].count;
  if (index >= array.count) return;
  ty_uint32 pixel = index, first = peel(pixel, job.packs) * WIDTH;
  const RESULT::stored *from = (const RESULT::stored *)array.from + (ty_uint64)pixel * job.channels + first;
  pack<RESULT, WIDTH> padded;
  UNROLLED for (int i = 0; i < WIDTH; i++) padded.at[i] = first + i < job.channels ? from[i] : 0;
  padded.store(array.to + (ty_uint64)index * sizeof padded);
}
