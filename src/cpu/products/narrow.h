/* Products whose factors are narrower than their sums: halves, and bytes. No factor is converted as a whole. */
#pragma once

#include "plans/backend.h"

/* Many products of a few terms each do not, and are quicker in the plain loops. */
bool ty_fills_vectors(const ty_product_plan *plan);
bool ty_is_narrow(const ty_product_plan *plan);
ty_status ty_multiply_narrow(const ty_product_plan *plan);
