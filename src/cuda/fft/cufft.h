/* Calling cuFFT. */
#pragma once

#include "cuda/kernel.h"

/* Transforms with no scale. It needs both arrays aligned as complex numbers, overwrites a spectrum that gives reals,
 * and writes only the first length / 2 + 1 bins of reals. */
ty_status gpu_transform_by_cufft(const ty_queue *queue, const ty_fft_plan *plan);
