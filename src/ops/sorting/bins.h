/* What the binding needs for the operations that put elements between points. Each fails, on a GPU at the next wait, if
 * its points are out of order. */
#pragma once

#include "base/base.h"

typedef struct {
  int64_t bins;
  const double *range; /* the least and the greatest edge, or NULL for those of the elements */
  bool gives_labels;   /* see ty_histogram_plan */
} ty_histogram_options;

/* Without `edges` the bins are equal. The first result is the counts or the labels. */
TY_FOR_BACKENDS ty_status ty_histogram(const ty_tensor *tensor, const ty_tensor *edges,
                                       const ty_histogram_options *options, ty_tensor **result, ty_tensor **used_edges);
/* `left` and `right` may be NULL. */
TY_FOR_BACKENDS ty_status ty_interp(ty_operand x, const ty_tensor *xp, const ty_tensor *fp, const double *left,
                                    const double *right, ty_tensor **result);
