/* Convolution and pooling. Their gradients are internal functions, which take the same options. */
#include "binding/binding.h"

#define CONVOLUTION_OPTIONS "stride padding dilation groups"
#define MAXIMUM_OPTIONS "stride padding dilation ceil_mode"
#define MEAN_OPTIONS "stride padding ceil_mode count_include_pad"

/* One integer stands for both. */
static void read_pair(call *c, int index, int64_t *pair) {
  bool is_list = lua_istable(c->L, index);
  if (is_list ? list_length(c, index) != 2 : lua_type(c->L, index) != LUA_TNUMBER)
    refuse_value(c, index, "an integer or a list of two");
  for (int i = 0; i < 2; i++) pair[i] = is_list ? integer_in(c, index, i + 1) : integer_at(c, index);
}

/* `size` is the index of that argument, or ABSENT for a convolution. */
static ty_window window_at(call *c, int size) {
  int stride = option(c, "stride"), padding = option(c, "padding"), dilation = option(c, "dilation");
  ty_window window = {.stride = {1, 1},
                      .dilation = {1, 1},
                      .groups = integer_or(c, option(c, "groups"), 1),
                      .ceil_mode = flag_option(c, "ceil_mode"),
                      .counts_padding = true_unless_denied(c, "count_include_pad")};
  if (size != ABSENT) read_pair(c, size, window.size), read_pair(c, size, window.stride);
  if (stride != ABSENT) read_pair(c, stride, window.stride);
  if (padding != ABSENT) read_pair(c, padding, window.padding);
  if (dilation != ABSENT) read_pair(c, dilation, window.dilation);
  return window;
}

static ty_status conv2d(call *c) {
  ty_window window = window_at(c, ABSENT);
  return ty_conv2d(tensor_at(c, 1), tensor_at(c, 2), optional_tensor_at(c, 3), &window, result_of(c));
}

static ty_status max_pool2d(call *c) {
  ty_window window = window_at(c, 2);
  return ty_max_pool2d(tensor_at(c, 1), NULL, &window, result_of(c));
}

static ty_status avg_pool2d(call *c) {
  ty_window window = window_at(c, 2);
  return ty_avg_pool2d(tensor_at(c, 1), &window, result_of(c));
}

const function_row image_functions[] = {
    {"conv2d", conv2d, "x weight bias?", CONVOLUTION_OPTIONS, &tensor_kind},
    {"max_pool2d", max_pool2d, "x size", MAXIMUM_OPTIONS, &tensor_kind},
    {"avg_pool2d", avg_pool2d, "x size", MEAN_OPTIONS, &tensor_kind},
    {NULL},
};

/* ---- Gradients ---- */

enum { OF_INPUT, OF_WEIGHT };
enum { MAXIMUM, MEAN };

static ty_status conv2d_gradient(call *c) {
  ty_window window = window_at(c, ABSENT);
  return (c->function->row.variant == OF_INPUT ? ty_conv2d_input_gradient : ty_conv2d_weight_gradient)(
      tensor_at(c, 1), tensor_at(c, 2), tensor_at(c, 3), &window, result_of(c));
}

static ty_status pool_gradient(call *c) {
  ty_window window = window_at(c, 3);
  return (c->function->row.variant == MAXIMUM ? ty_max_pool2d_gradient : ty_avg_pool2d_gradient)(
      tensor_at(c, 1), tensor_at(c, 2), &window, result_of(c));
}

static ty_status guided_pool2d(call *c) {
  ty_window window = window_at(c, 3);
  return ty_max_pool2d(tensor_at(c, 2), tensor_at(c, 1), &window, result_of(c));
}

const function_row image_gradient_functions[] = {
    {"conv2d_input_gradient", conv2d_gradient, "x weight gradient", CONVOLUTION_OPTIONS, &tensor_kind, OF_INPUT},
    {"conv2d_weight_gradient", conv2d_gradient, "x weight gradient", CONVOLUTION_OPTIONS, &tensor_kind, OF_WEIGHT},
    {"max_pool2d_gradient", pool_gradient, "x gradient size", MAXIMUM_OPTIONS, &tensor_kind, MAXIMUM},
    {"avg_pool2d_gradient", pool_gradient, "x gradient size", MEAN_OPTIONS, &tensor_kind, MEAN},
    {"guided_pool2d", guided_pool2d, "x source size", MAXIMUM_OPTIONS, &tensor_kind},
    {NULL},
};
