/* What the kernel that works on a spectrum beside cuFFT is given. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/fft/fft.h"

enum { GPU_SCALE_SPECTRUM, GPU_MIRROR_SPECTRUM, GPU_MAKE_HERMITIAN };
enum { GPU_BINS_PER_THREAD = 4 };

/* The kernel goes through `count` numbers, as an array {outer, sizes[0], sizes[1], half, inner}. */
typedef struct {
  const char *from;
  char *to;
  double scale;
  int64_t count, length;
  gpu_divisor sizes[TY_FFT_MOST_AXES - 1], half, inner;
} gpu_spectrum_job;
