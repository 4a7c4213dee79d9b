/* Convolution as a product of matrices: im2col makes each window of the input a column, which the filters multiply. */
#include "ops/convolution/windows.h"
#include "ops/products/multiply.h"
#include "ops/reductions/fold.h"

/* An im2col matrix of about this size is still in the cache when it is multiplied. */
enum { BAND_BYTES = 2 << 20 };

static ty_tensor reshaped(ty_tensor contiguous, ty_shape shape) {
  ty_set_contiguous_shape(&contiguous, &shape);
  return contiguous;
}

static ty_status multiply(const ty_job *job, ty_tensor a, ty_tensor b, bool adds, ty_tensor result) {
  return ty_multiply(job, &(ty_product){&a, &b, adds ? &result : NULL, ty_integer(1), ty_integer(1)}, &result);
}

/* ---- Padding and im2col. The height and the width are axes `axis` and the next. ---- */

static ty_tensor inside_of(ty_tensor padded, const ty_convolution *convolution, int axis) {
  ty_slice_axis(&padded, axis, convolution->down.padding, convolution->down.input, 1);
  ty_slice_axis(&padded, axis + 1, convolution->across.padding, convolution->across.input, 1);
  return padded;
}

/* Zeros, if the input is what is written. */
static ty_status pad(const ty_job *job, const ty_convolution *convolution, const ty_tensor *input, int axis,
                     ty_dtype dtype, ty_tensor **padded) {
  ty_shape shape = input->shape;
  shape.sizes[axis] += 2 * (int64_t)convolution->down.padding;
  shape.sizes[axis + 1] += 2 * (int64_t)convolution->across.padding;
  TY_TRY(ty_temporary(job, &shape, dtype, padded));
  bool is_written = convolution->written == TY_CONV_INPUT;
  if (is_written || !ty_same_shape(&shape, &input->shape)) TY_TRY(ty_run_fill(job, *padded, ty_integer(0)));
  ty_tensor inside = inside_of(**padded, convolution, axis);
  return is_written ? TY_OK : ty_run_copy(job, &inside, input);
}

/* The two axes become four: the rows and columns of a filter, then those of the output. */
static ty_tensor im2col_of(ty_tensor padded, const ty_convolution *convolution, int axis) {
  ty_slide down = convolution->down, across = convolution->across;
  int64_t row_step = padded.strides[axis], column_step = padded.strides[axis + 1];
  ty_slice_axis(&padded, axis, 0, down.output, down.stride);
  ty_slice_axis(&padded, axis + 1, 0, across.output, across.stride);
  ty_insert_axis(&padded, axis, across.size, column_step * across.dilation);
  ty_insert_axis(&padded, axis, down.size, row_step * down.dilation);
  return padded;
}

/* {groups, filters of a group, weights of a filter} */
static ty_shape filters_shape(const ty_convolution *convolution, const ty_tensor *weight) {
  int64_t groups = convolution->groups;
  return (ty_shape){3, {groups, convolution->filters / groups, ty_numel(weight) / convolution->filters}};
}

ty_status ty_convolve_by_image(const ty_job *job, const ty_convolution *convolution, const ty_tensor *arrays) {
  ty_dtype math = ty_math_dtype(convolution->dtype);
  ty_tensor *padded, *im2col, *output, *each;
  bool has_padding = convolution->down.padding > 0 || convolution->across.padding > 0;
  TY_TRY(has_padding ? pad(job, convolution, &arrays[TY_CONV_INPUT], 2, math, &padded)
                     : ty_packed_as(&arrays[TY_CONV_INPUT], math, &padded));
  ty_tensor view = im2col_of(*padded, convolution, 2);
  TY_TRY(ty_contiguous(&view, &im2col));
  TY_TRY(ty_packed_as(&arrays[TY_CONV_OUTPUT], math, &output));

  ty_shape filters = filters_shape(convolution, &arrays[TY_CONV_WEIGHT]);
  int64_t images = output->shape.sizes[0], places = ty_size_between(&output->shape, 2, 4);
  int64_t groups = filters.sizes[0], count = filters.sizes[1], length = filters.sizes[2];
  TY_TRY(ty_temporary(job, &(ty_shape){4, {images, groups, count, length}}, math, &each));
  TY_TRY(multiply(job, reshaped(*output, (ty_shape){4, {images, groups, count, places}}),
                  ty_transposed(reshaped(*im2col, (ty_shape){4, {images, groups, length, places}})), false, *each));
  return ty_fold(job, &(ty_folding){TY_FOLD_SUM, math}, each, 1, &arrays[TY_CONV_WEIGHT]);
}

/* ---- In bands of output rows. The images are the last axis, which makes long rows to copy and one wide product. ----
 */

enum { FILTER_ROWS = 1, IM2COL_ROWS = 3, OUTPUT_ROWS = 1 };

typedef struct {
  const ty_job *job;
  ty_conv_array written;
  ty_tensor im2col, filters, output;
  ty_tensor *im2col_buffer, *output_buffer;
} banding;

static ty_tensor images_last(ty_tensor images) {
  ty_insert_axis(&images, 4, images.shape.sizes[0], images.strides[0]);
  ty_remove_axis(&images, 0);
  return images;
}

/* Windows overlap, but not their elements at one place in the filter. */
static ty_status add_to_im2col(const ty_job *job, const ty_tensor *im2col, const ty_tensor *terms) {
  int64_t width = im2col->shape.sizes[FILTER_ROWS + 1];
  for (int64_t place = 0; place < im2col->shape.sizes[FILTER_ROWS] * width; place++) {
    ty_tensor parts[] = {*im2col, *terms};
    for (int i = 0; i < TY_COUNT_OF(parts); i++) {
      ty_slice_axis(&parts[i], FILTER_ROWS, place / width, 1, 1);
      ty_slice_axis(&parts[i], FILTER_ROWS + 1, place % width, 1, 1);
    }
    TY_TRY(ty_run_in_target_dtype(job, TY_OP_add, &parts[0], &parts[0], &parts[1]));
  }
  return TY_OK;
}

static ty_status convolve_band(const banding *all, int64_t first_row, int64_t rows) {
  const ty_job *job = all->job;
  ty_tensor im2col = all->im2col, output = all->output;
  ty_slice_axis(&im2col, IM2COL_ROWS, first_row, rows, 1);
  ty_slice_axis(&output, OUTPUT_ROWS, first_row, rows, 1);
  ty_tensor held_im2col = reshaped(*all->im2col_buffer, im2col.shape);
  ty_tensor held_output = reshaped(*all->output_buffer, output.shape);
  if (all->written != TY_CONV_INPUT) TY_TRY(ty_run_copy(job, &held_im2col, &im2col));
  if (all->written != TY_CONV_OUTPUT) TY_TRY(ty_run_copy(job, &held_output, &output));

  const int64_t *sizes = all->filters.shape.sizes, places = ty_size_between(&output.shape, OUTPUT_ROWS, 4);
  ty_tensor columns = reshaped(held_im2col, (ty_shape){3, {sizes[0], sizes[2], places}});
  ty_tensor responses = reshaped(held_output, (ty_shape){3, {sizes[0], sizes[1], places}});
  if (all->written == TY_CONV_WEIGHT)
    return multiply(job, responses, ty_transposed(columns), first_row > 0, all->filters);
  if (all->written == TY_CONV_INPUT) {
    TY_TRY(multiply(job, ty_transposed(all->filters), responses, false, columns));
    return add_to_im2col(job, &im2col, &held_im2col);
  }
  TY_TRY(multiply(job, all->filters, columns, false, responses));
  return ty_run_copy(job, &output, &held_output);
}

static ty_status convolve_bands(banding *all) {
  ty_shape im2col = all->im2col.shape, output = all->output.shape;
  int64_t height = output.sizes[OUTPUT_ROWS], row_numel;
  im2col.sizes[IM2COL_ROWS] = 1;
  TY_TRY(ty_shape_numel(&im2col, &row_numel));
  int64_t rows = ty_min(ty_ceil_div(BAND_BYTES, row_numel * ty_size_of(all->filters.dtype)), height);
  im2col.sizes[IM2COL_ROWS] = output.sizes[OUTPUT_ROWS] = rows;
  TY_TRY(ty_temporary(all->job, &im2col, all->filters.dtype, &all->im2col_buffer));
  TY_TRY(ty_temporary(all->job, &output, all->filters.dtype, &all->output_buffer));
  for (int64_t row = 0; row < height; row += rows) TY_TRY(convolve_band(all, row, ty_min(rows, height - row)));
  return TY_OK;
}

ty_status ty_convolve_in_bands(const ty_job *job, const ty_convolution *convolution, const ty_tensor *arrays) {
  const ty_tensor *weight = &arrays[TY_CONV_WEIGHT];
  ty_dtype math = ty_math_dtype(convolution->dtype);
  ty_tensor input = images_last(arrays[TY_CONV_INPUT]), *padded, *filters;
  TY_TRY(pad(job, convolution, &input, 1, math, &padded));
  TY_TRY(ty_packed_as(weight, math, &filters));
  TY_TRY(convolve_bands(&(banding){job, convolution->written, im2col_of(*padded, convolution, 1),
                                   reshaped(*filters, filters_shape(convolution, weight)),
                                   images_last(arrays[TY_CONV_OUTPUT])}));
  if (convolution->written == TY_CONV_WEIGHT && math != weight->dtype) return ty_run_copy(job, weight, filters);
  ty_tensor inside = inside_of(*padded, convolution, 1);
  return convolution->written == TY_CONV_INPUT ? ty_run_copy(job, &input, &inside) : TY_OK;
}
