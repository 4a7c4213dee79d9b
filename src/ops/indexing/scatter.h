/* What the binding needs of scattering, beside the public functions. */
#pragma once

#include "base/base.h"

/* As ty_scatter, for an index that names no place twice, which saves a GPU the search for the last writers. */
TY_FOR_BACKENDS ty_status ty_scatter_distinct(const ty_tensor *tensor, int64_t dim, const ty_tensor *index,
                                              const ty_tensor *source, ty_tensor **result);
