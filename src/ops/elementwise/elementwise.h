/* The elementwise operations by their ids, for other operations and for the binding. */
#pragma once

#include "base/op_table.h"

TY_FOR_BACKENDS const ty_op *ty_elementwise_op(ty_op_id id);
