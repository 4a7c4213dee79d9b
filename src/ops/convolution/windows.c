#include "ops/convolution/windows.h"

#include <inttypes.h>

/* So that positions within an image, padded, fit an int. */
enum { LONGEST_SIDE = 1 << 28, LARGEST_PLANE = INT32_MAX };

ty_status ty_check_images(const ty_tensor *images) {
  if (!ty_is_float(images->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(images->dtype));
  if (ty_ndim(images) == 3 || ty_ndim(images) == 4) return TY_OK;
  return TY_REFUSE("expected {images, channels, height, width} or one such image, got shape %s",
                   ty_shape_text(&images->shape).text);
}

static ty_status check_setting(const char *name, int64_t value, int least) {
  if (value >= least && value <= LONGEST_SIDE) return TY_OK;
  return TY_REFUSE("the %s must be from %d to %d, got %" PRId64, name, least, LONGEST_SIDE, value);
}

static ty_status place_along(const ty_window *window, int axis, int64_t input, ty_slide *slide) {
  const char *side = axis == 0 ? "height" : "width";
  int64_t size = window->size[axis], stride = window->stride[axis], padding = window->padding[axis];
  TY_TRY(check_setting(side, input, 1));
  TY_TRY(check_setting("window's size", size, 1));
  TY_TRY(check_setting("stride", stride, 1));
  TY_TRY(check_setting("padding", padding, 0));
  TY_TRY(check_setting("dilation", window->dilation[axis], 1));
  int64_t span = (size - 1) * window->dilation[axis] + 1;
  int64_t room = input + 2 * padding - span + (window->ceil_mode ? stride - 1 : 0);
  if (room < 0)
    return TY_REFUSE("the window spans %" PRId64 ", more than the padded %s of %" PRId64, span, side,
                     input + 2 * padding);
  int64_t output = room / stride + 1;
  if (window->ceil_mode && (output - 1) * stride >= input + padding) output--;
  *slide = (ty_slide){(int)input, (int)output, (int)size, (int)stride, (int)padding, (int)window->dilation[axis]};
  return TY_OK;
}

ty_status ty_place_window(const ty_window *window, const ty_shape *images, ty_slide *down, ty_slide *across) {
  TY_TRY(place_along(window, 0, images->sizes[images->ndim - 2], down));
  TY_TRY(place_along(window, 1, images->sizes[images->ndim - 1], across));
  if (ty_max((int64_t)down->input * across->input, (int64_t)down->output * across->output) <= LARGEST_PLANE)
    return TY_OK;
  return TY_REFUSE("a channel of an image may have at most %d elements", LARGEST_PLANE);
}
