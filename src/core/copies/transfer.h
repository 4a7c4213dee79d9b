/* Moving bytes between devices. */
#pragma once

#include "core/dispatch.h"

/* For contiguous tensors of equal size in bytes, on different devices. It orders its own access to both. */
ty_status ty_transfer(const ty_tensor *target, const ty_tensor *source, bool non_blocking);
