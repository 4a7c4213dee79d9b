/* What the host passes to the kernel of medians. */
#pragma once

#include "plans/sorting/median.h"

typedef struct {
  ty_median_plan plan;
  const int64_t *order; /* of each row, from 1 */
} gpu_medians;
