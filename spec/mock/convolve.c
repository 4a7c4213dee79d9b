/* Convolution, as its definition has it. The CPU's backend has none. */
#include "mock.h"

#include "cpu/floats.h"

MOCK_SUPPORTS_ALL(convolve)

/* Where an element lies with channels last. */
static int64_t laid_out(const ty_images *images, int64_t index) {
  int64_t plane = index / images->area;
  return (plane / images->channels * images->area + index % images->area) * images->channels + plane % images->channels;
}

/* Adds the terms of one weight in one image. */
static void add_terms(const ty_convolve_plan *plan, int64_t image, int64_t weight, const ty_image_list *turned,
                      double *sums) {
  const ty_convolution *c = &plan->convolution;
  ty_slide down = c->down, across = c->across;
  int64_t depth = c->channels / c->groups, pair = weight / across.size / down.size, filter = pair / depth;
  int64_t plane = image * c->channels + filter / (c->filters / c->groups) * depth + pair % depth;
  int64_t top = weight / across.size % down.size * down.dilation - down.padding;
  int64_t left = weight % across.size * across.dilation - across.padding;
  int64_t output = (image * c->filters + filter) * ty_output_area(down, across);
  int a = (int)(c->written + 1) % TY_CONV_ARRAYS, b = (a + 1) % TY_CONV_ARRAYS;
  for (int64_t y = top; y < top + (int64_t)down.output * down.stride; y += down.stride) {
    for (int64_t x = left; x < left + (int64_t)across.output * across.stride; x += across.stride, output++) {
      if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
      int64_t at[] = {(plane * down.input + y) * across.input + x, weight, output};
      for (int i = 0; i < turned->count; i++) at[i] = laid_out(&turned->items[i], at[i]);
      sums[at[c->written]] +=
          ty_load_float(c->dtype, plan->arrays[a], at[a]) * ty_load_float(c->dtype, plan->arrays[b], at[b]);
    }
  }
}

ty_status mock_run_convolve(const ty_queue *none, const ty_convolve_plan *plan) {
  (void)none;
  const ty_convolution *c = &plan->convolution;
  int64_t count = ty_conv_numel(plan, c->written);
  double *sums;
  ty_convolve_plan own = *plan;
  ty_image_list turned = {0};
  if (c->has_channels_last) ty_list_images_of_convolve(&turned, &own);
  TY_TRY(ty_scratch(count * (int64_t)sizeof *sums, &sums));
  for (int64_t i = 0; i < count; i++) sums[i] = 0;
  for (int64_t image = 0; image < plan->images; image++)
    for (int64_t weight = 0; weight < ty_conv_numel(plan, TY_CONV_WEIGHT); weight++)
      add_terms(plan, image, weight, &turned, sums);
  for (int64_t i = 0; i < count; i++) ty_store_float(c->dtype, plan->arrays[c->written], i, sums[i]);
  return TY_OK;
}
