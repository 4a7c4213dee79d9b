/* The reductions of statistics.c, with more than C programs get: two further kinds, and wide results. */
#pragma once

#include "base/base.h"
#include "tycho_ops.h"

typedef enum { TY_VARIANCE, TY_DEVIATION, TY_NORM, TY_LOGSUMEXP, TY_NANSUM, TY_NANMEAN } ty_statistic_kind;

typedef struct {
  const int64_t *dims;
  int count;
  bool keepdim;
  double parameter; /* the correction, or the order of a norm */
  bool is_wide;     /* a half type gives float32 */
} ty_statistic_options;

TY_FOR_BACKENDS ty_status ty_statistic(ty_statistic_kind kind, const ty_tensor *tensor,
                                       const ty_statistic_options *options, ty_tensor *out, ty_tensor **result);
