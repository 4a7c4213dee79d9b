/* The dtype that several operands meet in. */
#pragma once

#include "core/dispatch.h"

/* Tensors with dimensions decide. 0-d tensors, and after them scalars, count only if they are of a later category.
 * A complex one leaves floats their precision. */
ty_status ty_common_dtype(const ty_operand *operands, int count, ty_dtype *common);

/* Widens `dtype`, and may move a scalar, so that comparing the two operands in it is exact for integers. */
ty_status ty_make_comparison_exact(ty_op_id op, ty_operand operands[2], ty_dtype *dtype);
