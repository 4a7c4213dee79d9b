/* The ways to run a convolution, among which convolve.c chooses. A `norm` and a chain `after` may be NULL, and are only
 * for the output, with channels last. */
#pragma once

#include "cuda/kernel.h"

/* depthwise.c */
bool gpu_suits_depthwise(const ty_convolve_plan *plan);
ty_status gpu_convolve_depthwise(const ty_queue *queue, const ty_convolve_plan *plan, const ty_batch_norm_plan *norm,
                                 const ty_chain *after);

/* tiles.c */
bool gpu_suits_tiles(int device, const ty_convolve_plan *plan);
ty_status gpu_convolve_in_tiles(const ty_queue *queue, const ty_convolve_plan *plan, const ty_batch_norm_plan *norm,
                                const ty_chain *after);

/* dnn.c */
ty_status gpu_convolve_by_dnn(const ty_queue *queue, const ty_convolve_plan *plan);
