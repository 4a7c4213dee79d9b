/* What the two ways to share attention among threads have in common. */
#pragma once

#include "cpu/loops.h"

/* Aligned for any vector. */
ty_status ty_aligned_scratch(int64_t bytes, char **address);
/* `most_keys` is the most that the queries of one batch see between them. */
ty_status ty_attend_in_runs(const ty_attend_plan *plan, int64_t most_keys);
