/* What convolution and pooling share. */
#pragma once

#include "ops/compose.h"

ty_status ty_check_images(const ty_tensor *images);
/* Checks a window against the last two dimensions of `images`, and places it. */
ty_status ty_place_window(const ty_window *window, const ty_shape *images, ty_slide *down, ty_slide *across);

/* ---- im2col.c. The arrays have four dimensions, one dtype and some elements; the written one is contiguous. ---- */

/* With memory for the im2col matrix of a few rows at a time. */
ty_status ty_convolve_in_bands(const ty_job *job, const ty_convolution *convolution, const ty_tensor *arrays);
/* The weight alone, as the sum of a product for each image. */
ty_status ty_convolve_by_image(const ty_job *job, const ty_convolution *convolution, const ty_tensor *arrays);
