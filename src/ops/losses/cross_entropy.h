#pragma once

#include "core/dispatch.h"

/* As ty_cross_entropy, but the loss of a half type is float32. */
TY_FOR_BACKENDS ty_status ty_wide_cross_entropy(const ty_tensor *logits, const ty_tensor *labels,
                                                const ty_tensor *weight, const ty_entropy_options *options,
                                                ty_tensor **result);
