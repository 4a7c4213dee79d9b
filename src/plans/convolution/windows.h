/* Where the windows of a pooling or a convolution lie, along one axis of an image. */
#pragma once

#include "base/formulas/types.h"

/* A window that slides along one axis of an image, of `input` elements, to `output` places. */
typedef struct {
  int input, output, size, stride, padding, dilation;
} ty_slide;

/* The indices from `first` up to `end`, a dilation apart. */
typedef struct {
  int first, end;
} ty_taps;

/* The part of window `index` that is inside the image. */
FORMULA ty_taps ty_taps_of(const ty_slide *slide, int index) {
  int first = index * slide->stride - slide->padding, end = first + (slide->size - 1) * slide->dilation + 1;
  if (first < 0) first += (slide->dilation - 1 - first) / slide->dilation * slide->dilation;
  ty_taps taps = {first, end < slide->input ? end : slide->input};
  return taps;
}

/* How many elements that window averages. It has no dilation. */
FORMULA int ty_averaged_in(const ty_slide *slide, int index, bool counts_padding) {
  int margin = counts_padding ? slide->padding : 0;
  int first = index * slide->stride - slide->padding, end = first + slide->size;
  return (end < slide->input + margin ? end : slide->input + margin) - (first > -margin ? first : -margin);
}

FORMULA ty_int64 ty_input_area(ty_slide down, ty_slide across) { return (ty_int64)down.input * across.input; }
FORMULA ty_int64 ty_output_area(ty_slide down, ty_slide across) { return (ty_int64)down.output * across.output; }
