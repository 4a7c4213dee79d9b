/* Products of many complex numbers. */
#pragma once

#include "core/dispatch.h"

/* `result` is contiguous, with an element for each index of the other axes. Neither tensor is empty. */
ty_status ty_multiply_complex(const ty_job *job, const ty_tensor *tensor, ty_axes axes, const ty_tensor *result);
/* The two are contiguous, not empty, and of one dtype and size. */
ty_status ty_scan_complex_products(const ty_job *job, const ty_tensor *tensor, int axis, const ty_tensor *result);
