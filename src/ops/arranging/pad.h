/* What the binding and other operations need of padding. */
#pragma once

#include "core/dispatch.h"

/* ty_pad, whose value may be a 0-d tensor. */
TY_FOR_BACKENDS ty_status ty_pad_with(const ty_tensor *tensor, const int64_t *amounts, int count, ty_pad_mode mode,
                                      ty_operand value, ty_tensor **result);

/* By a backend's own plan, if one suits. Makes the job's result, in which `source` starts so far along each axis, or
 * says that it has not. */
ty_status ty_try_padding(ty_job *job, const ty_tensor *source, const ty_shape *padded, const int64_t *before,
                         ty_pad_mode mode, ty_scalar constant, bool *is_done);
