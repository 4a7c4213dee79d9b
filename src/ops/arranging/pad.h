/* Padding by a backend's own plan, where it has one that suits. */
#pragma once

#include "core/dispatch.h"

/* Makes the job's result, in which `source` starts so far along each axis, or says that it has not. */
ty_status ty_try_padding(ty_job *job, const ty_tensor *source, const ty_shape *padded, const int64_t *before,
                         ty_pad_mode mode, ty_scalar constant, bool *is_done);
