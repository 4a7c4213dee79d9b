/* Products of many complex numbers. They are built of maps: each round multiplies pairs, and leaves half as many. */
#pragma once

#include "core/dispatch.h"

/* `result` is contiguous, with an element for each index of the other axes. Neither tensor is empty. */
ty_status ty_multiply_complex(const ty_job *job, const ty_tensor *tensor, ty_axes axes, const ty_tensor *result);
/* `result` has as many elements as the tensor, which is not empty, and is contiguous. */
ty_status ty_scan_complex_products(const ty_job *job, const ty_tensor *tensor, int axis, const ty_tensor *result);
