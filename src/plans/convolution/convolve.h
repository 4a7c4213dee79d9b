/* Convolution of contiguous floats, and its two gradients. */
#pragma once

#include "plans/convolution/images.h"
#include "plans/convolution/windows.h"
#include "plans/plan.h"

/* A convolution ties three arrays together, and each is a product of the other two. */
typedef enum { TY_CONV_INPUT, TY_CONV_WEIGHT, TY_CONV_OUTPUT, TY_CONV_ARRAYS } ty_conv_array;

/* It has no gaps between its fields, so that it can be compared as bytes. */
typedef struct {
  ty_conv_array written;
  ty_dtype dtype;
  int channels, filters, groups;
  ty_slide down, across;
  int has_channels_last; /* in all three arrays, where a filter counts as an image */
} ty_convolution;

enum { TY_CONV_ALIGNMENT = 16 };

typedef struct {
  ty_convolution convolution;
  int64_t images;
  char *arrays[TY_CONV_ARRAYS];
} ty_convolve_plan;

static inline int64_t ty_conv_numel(const ty_convolve_plan *plan, ty_conv_array array) {
  const ty_convolution *c = &plan->convolution;
  if (array == TY_CONV_INPUT) return plan->images * c->channels * ty_input_area(c->down, c->across);
  if (array == TY_CONV_OUTPUT) return plan->images * c->filters * ty_output_area(c->down, c->across);
  return (int64_t)c->filters * (c->channels / c->groups) * c->down.size * c->across.size;
}

static inline void ty_list_convolve(ty_operand_list *list, ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  for (ty_conv_array array = 0; array < TY_CONV_ARRAYS; array++)
    ty_list_array(list, array == c->written ? TY_WRITES : TY_READS, &plan->arrays[array], c->dtype,
                  ty_conv_numel(plan, array));
}

static inline void ty_list_images_of_convolve(ty_image_list *list, ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  const ty_images all[TY_CONV_ARRAYS] = {
      [TY_CONV_INPUT] = {plan->images, c->channels, ty_input_area(c->down, c->across)},
      [TY_CONV_WEIGHT] = {c->filters, c->channels / c->groups, (int64_t)c->down.size * c->across.size},
      [TY_CONV_OUTPUT] = {plan->images, c->filters, ty_output_area(c->down, c->across)}};
  for (ty_conv_array array = 0; array < TY_CONV_ARRAYS; array++)
    ty_list_images(list, &plan->arrays[array], all[array], c->dtype, array == c->written);
}

static inline void ty_put_channels_last_in_convolve(ty_convolve_plan *plan) {
  plan->convolution.has_channels_last = true;
}
