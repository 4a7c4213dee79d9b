/* Elements picked by positions or masks. However they are picked, they come down to one index tensor. */
#pragma once

#include "core/dispatch.h"

/* The shape of the picked elements is that of `base`, with that of `offsets` put in at axis `at`. */
typedef struct {
  ty_tensor base;    /* without the axes that are picked from */
  ty_tensor offsets; /* from the elements of `base`, once the locator has read them; no storage until one is picked */
  int at;
  bool one_each;   /* instead, the picked elements have the shape of `offsets`, which has all the axes of `base` too */
  bool may_repeat; /* positions went into the offsets, and not only masks */
  int64_t stride_bits; /* those of all strides that went into the offsets */
  ty_locator locator;
} ty_selection;

/* These pick from the axes of `base` that start at `axis`, and remove them. */
ty_status ty_pick_positions(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *positions);
ty_status ty_pick_labels(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *labels);
ty_status ty_pick_masked(const ty_job *job, ty_selection *selection, int axis, const ty_tensor *mask);

/* (position - 1) * stride for each position, by TY_OP_locate or TY_OP_locate_label; negative where that is at fault. */
ty_status ty_locate(const ty_job *job, ty_op_id locator, const ty_tensor *positions, int64_t size, int64_t stride,
                    ty_tensor **offsets);
/* Makes positions or labels fit for a plan with that locator. If `may_defer`, the backend may be left to check them,
 * which saves two passes. */
ty_status ty_prepare_index(const ty_job *job, bool may_defer, ty_tensor *index, ty_locator *locator);

ty_status ty_check_positions(const ty_tensor *positions);
ty_status ty_check_mask_covers(const ty_tensor *mask, const ty_shape *shape, int axis);
/* The row-major indices, from 0, of a mask's true elements. This waits for the GPU, to learn their number. */
ty_status ty_true_indices(const ty_job *job, const ty_tensor *mask, ty_tensor **indices);

/* Runs a plan whose walk has been merged. A backend's elements are no larger than a word, so complex ones are cut. */
ty_status ty_run_index(const ty_job *job, ty_index_plan *plan);
/* Makes the picked elements the job's result. */
ty_status ty_gather_selection(ty_job *job, ty_selection *selection);
/* `value` is broadcast to the picked elements. It has their dtype, and does not overlap them. Of several
 * values for one place, the last stays. */
ty_status ty_scatter_selection(const ty_job *job, ty_selection *selection, ty_operand value);
