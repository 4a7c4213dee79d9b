/* The gradients of softmax and the norms of rows, which the derivatives call. */
#pragma once

#include "core/dispatch.h"

/* `output` is what the softmax, or its logarithm, gave. */
TY_FOR_BACKENDS ty_status ty_softmax_gradient(const ty_tensor *output, const ty_tensor *gradient, int64_t dim,
                                              bool is_logarithm, ty_tensor **result);
/* Of a layer norm if it `is_centred`, and otherwise of an RMS norm. The last two are NULL if they are not wanted. They
 * have the shape of a row, which is the last `row_ndim` dimensions. */
TY_FOR_BACKENDS ty_status ty_norm_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                           int64_t row_ndim, double epsilon, bool is_centred, ty_tensor **of_x,
                                           ty_tensor **of_weight, ty_tensor **of_bias);
