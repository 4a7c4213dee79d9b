/* Resizing the planes of a contiguous array, and its gradient. */
#pragma once

#include "plans/convolution/images.h"
#include "plans/convolution/taps.h"
#include "plans/plan.h"

/* With any but the first, what one axis gives is clamped to the range of uint8 before the other takes it. */
typedef enum { TY_ANY_ORDER, TY_ACROSS_FIRST, TY_DOWN_FIRST } ty_pass_order;

/* At least one axis is not kept. If it is `transposed`, the source has the axes' outputs and the result their inputs.
 * The dtype is a float or uint8, but any if it only picks elements. */
typedef struct {
  ty_dtype dtype;
  bool transposed;
  ty_pass_order order;
  ty_resized_axis down, across;
  int64_t planes;
  const char *source;
  char *result;
  int64_t channels; /* the planes of one image */
  bool has_channels_last;
} ty_resample_plan;

/* An axis as the plan goes through it. */
typedef struct {
  int64_t from, to;
  int most_taps;
} ty_pass;

static inline ty_pass ty_pass_along(const ty_resample_plan *plan, const ty_resized_axis *axis) {
  return plan->transposed ? (ty_pass){axis->output, axis->input, axis->most_uses}
                          : (ty_pass){axis->input, axis->output, axis->most_taps};
}

static inline bool ty_only_picks(const ty_resample_plan *plan) {
  return plan->down.filter <= TY_NEAREST_EXACT && !plan->transposed;
}

/* The elements of a pixel, which lie together. */
static inline int64_t ty_pixel_length(const ty_resample_plan *plan) {
  return plan->has_channels_last ? plan->channels : 1;
}

static inline void ty_list_resample(ty_operand_list *list, ty_resample_plan *plan) {
  ty_pass down = ty_pass_along(plan, &plan->down), across = ty_pass_along(plan, &plan->across);
  ty_list_array(list, TY_READS, &plan->source, plan->dtype, plan->planes * down.from * across.from);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->planes * down.to * across.to);
}

static inline void ty_list_images_of_resample(ty_image_list *list, ty_resample_plan *plan) {
  ty_pass down = ty_pass_along(plan, &plan->down), across = ty_pass_along(plan, &plan->across);
  int64_t count = plan->planes / plan->channels;
  ty_list_images(list, &plan->source, (ty_images){count, plan->channels, down.from * across.from}, plan->dtype, false);
  ty_list_images(list, &plan->result, (ty_images){count, plan->channels, down.to * across.to}, plan->dtype, true);
}

static inline void ty_put_channels_last_in_resample(ty_resample_plan *plan) { plan->has_channels_last = true; }
