/* Products whose factors are narrower than their sums: halves, and bytes. No factor is converted as a whole. */
#pragma once

#include "plans/backend.h"

bool ty_is_narrow(const ty_product_plan *plan);
ty_status ty_multiply_narrow(const ty_product_plan *plan);
