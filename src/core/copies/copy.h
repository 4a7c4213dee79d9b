/* The copy that operations share, beside the public ones. */
#pragma once

#include "tycho.h"

/* Contiguous and of that dtype, which may be on the same memory. */
ty_status ty_packed_as(const ty_tensor *tensor, ty_dtype dtype, ty_tensor **result);
