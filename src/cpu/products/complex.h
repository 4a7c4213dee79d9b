/* Products of complex matrices that are so small that a call of BLAS would cost more than their arithmetic. */
#pragma once

#include "plans/products/product.h"

bool ty_is_tiny_and_complex(const ty_product_plan *plan);
void ty_multiply_tiny_complex(const ty_product_plan *plan);
