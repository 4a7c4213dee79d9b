/* Complex maps that go straight to a running job's backend, as those of core/maps.h do. */
#pragma once

#include "core/dispatch.h"

/* `target` becomes op(inputs), computed in the complex `dtype`. It is of the dtype that the formula gives, and overlaps
 * an input only element for element. The inputs may have any dtype, and may be 0-d CPU tensors. */
ty_status ty_run_complex_map(const ty_job *job, ty_op_id op, ty_dtype dtype, const ty_tensor *target,
                             const ty_operand *inputs, int count);
/* ty_run_copy, where either tensor is complex. */
ty_status ty_run_complex_copy(const ty_job *job, const ty_tensor *target, const ty_tensor *source);
