/* Pooling of contiguous floats, and its gradient. */
#pragma once

#include "plans/convolution/images.h"
#include "plans/convolution/windows.h"
#include "plans/plan.h"

/* Takes the mean of each window, or the element where `guide` has its maximum. If it `spreads`, it does the transpose
 * of that: `source` has an element for each window, and `result` whole planes. */
typedef struct {
  ty_dtype dtype;
  bool spreads, counts_padding;
  int64_t planes;
  ty_slide down, across;
  const char *source, *guide;
  char *result;
  int64_t channels; /* the planes of one image */
  bool has_channels_last;
} ty_pool_plan;

static inline void ty_list_pool(ty_operand_list *list, ty_pool_plan *plan) {
  int64_t elements = plan->planes * ty_input_area(plan->down, plan->across);
  int64_t windows = plan->planes * ty_output_area(plan->down, plan->across);
  ty_list_array(list, TY_READS, &plan->source, plan->dtype, plan->spreads ? windows : elements);
  ty_list_array(list, TY_READS, &plan->guide, plan->dtype, elements);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->spreads ? elements : windows);
}

static inline void ty_list_images_of_pool(ty_image_list *list, ty_pool_plan *plan) {
  ty_images whole = {plan->planes / plan->channels, plan->channels, ty_input_area(plan->down, plan->across)};
  ty_images pooled = {whole.count, whole.channels, ty_output_area(plan->down, plan->across)};
  ty_list_images(list, &plan->source, plan->spreads ? pooled : whole, plan->dtype, false);
  ty_list_images(list, &plan->guide, whole, plan->dtype, false);
  ty_list_images(list, &plan->result, plan->spreads ? whole : pooled, plan->dtype, true);
}

static inline void ty_put_channels_last_in_pool(ty_pool_plan *plan) { plan->has_channels_last = true; }
