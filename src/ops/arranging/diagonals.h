/* Matrices from their diagonals. */
#pragma once

#include "base/base.h"

/* Each vector along the last dimension becomes a diagonal of a matrix of zeros. Offset 1 is above the main one. */
TY_FOR_BACKENDS ty_status ty_diag_embed(const ty_tensor *tensor, int64_t offset, ty_tensor **result);
