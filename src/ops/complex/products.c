/* The partial products are complex128, as they can leave the range of complex64 where the whole one does not. */
#include "ops/complex/products.h"

#include "core/complex_maps.h"
#include "ops/compose.h"
#include "ops/reductions/fold.h"

/* ---- By maps, for a backend that lacks the plan. The tensors have the three axes of ty_around_axis. ---- */

enum { ALONG = 1 };

static ty_tensor slice(ty_tensor lines, int64_t first, int64_t count, int64_t step) {
  ty_slice_axis(&lines, ALONG, first, count, step);
  return lines;
}

static ty_status multiply_into(const ty_job *job, ty_tensor target, ty_tensor factors) {
  return ty_run_complex_map(job, TY_OP_mul, TY_COMPLEX128, &target, (ty_operand[]){{&target}, {&factors}}, 2);
}

/* Leaves each product in the first place of its line. */
static ty_status multiply_by_halves(const ty_job *job, ty_tensor lines) {
  for (int64_t size = lines.shape.sizes[ALONG]; size > 1; size -= size / 2)
    TY_TRY(multiply_into(job, slice(lines, 0, size / 2, 1), slice(lines, size - size / 2, size / 2, 1)));
  return TY_OK;
}

/* Each second element takes in the one before it. Once those have been scanned, each passes its product to the next. */
static ty_status scan_in_place(const ty_job *job, ty_tensor lines) {
  int64_t size = lines.shape.sizes[ALONG], rest = (size - 1) / 2;
  if (size < 2) return TY_OK;
  ty_tensor seconds = slice(lines, 1, size / 2, 2);
  TY_TRY(multiply_into(job, seconds, slice(lines, 0, size / 2, 2)));
  TY_TRY(scan_in_place(job, seconds));
  return multiply_into(job, slice(lines, 2, rest, 2), slice(lines, 1, rest, 2));
}

/* ---- Either way ---- */

/* Both tensors are contiguous. */
static ty_status multiply_lines(const ty_job *job, bool is_running, ty_around_axis sizes, ty_tensor factors,
                                ty_tensor result) {
  ty_complex_product_plan plan = {factors.dtype, result.dtype,         is_running,
                                  sizes,         ty_address(&factors), ty_address(&result)};
  if (TY_SUPPORTS(job, complex_product, &plan)) return job->backend->complex_product(job->queue, &plan);
  ty_tensor *wide;
  ty_set_contiguous_shape(&factors, &(ty_shape){3, {sizes.outer, sizes.along, sizes.inner}});
  TY_TRY(ty_temporary(job, &factors.shape, TY_COMPLEX128, &wide));
  TY_TRY(ty_run_copy(job, wide, &factors));
  TY_TRY((is_running ? scan_in_place : multiply_by_halves)(job, *wide));
  ty_tensor products = is_running ? *wide : slice(*wide, 0, 1, 1);
  ty_set_contiguous_shape(&result, &products.shape);
  return ty_run_copy(job, &result, &products);
}

/* Takes the last neighbours among the axes as one, and then the rest. */
ty_status ty_multiply_complex(const ty_job *job, const ty_tensor *tensor, ty_axes axes, const ty_tensor *result) {
  const ty_shape *shape = &tensor->shape;
  ty_tensor *packed, *partial;
  int end = shape->ndim, first;
  while (end > 0 && !ty_has_axis(axes, end - 1)) end--;
  for (first = end; first > 0 && ty_has_axis(axes, first - 1);) first--;
  ty_axes rest = axes & ((1U << first) - 1);
  ty_around_axis sizes = {ty_size_between(shape, 0, first), ty_size_between(shape, first, end),
                          ty_size_between(shape, end, shape->ndim)};
  TY_TRY(ty_contiguous(tensor, &packed));
  if (!rest) return multiply_lines(job, false, sizes, *packed, *result);
  ty_shape left = ty_folded_shape(shape, axes & ~rest, true);
  TY_TRY(ty_temporary(job, &left, TY_COMPLEX128, &partial));
  TY_TRY(multiply_lines(job, false, sizes, *packed, *partial));
  return ty_multiply_complex(job, partial, rest, result);
}

ty_status ty_scan_complex_products(const ty_job *job, const ty_tensor *tensor, int axis, const ty_tensor *result) {
  return multiply_lines(job, true, ty_sizes_around(&tensor->shape, axis), *tensor, *result);
}
