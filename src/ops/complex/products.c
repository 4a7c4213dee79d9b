/* The partial products are complex128, as they can leave the range of complex64 where the running ones do not. */
#include "ops/complex/products.h"

#include "core/complex_maps.h"
#include "ops/compose.h"

static ty_tensor slice(const ty_tensor *tensor, int axis, int64_t first, int64_t count, int64_t step) {
  ty_tensor part = *tensor;
  ty_slice_axis(&part, axis, first, count, step);
  return part;
}

static ty_status multiply_into(const ty_job *job, ty_tensor target, ty_tensor factors) {
  return ty_run_complex_map(job, TY_OP_mul, TY_COMPLEX128, &target, (ty_operand[]){{&target}, {&factors}}, 2);
}

static ty_status wide_copy(const ty_job *job, const ty_tensor *tensor, ty_tensor **copy) {
  TY_TRY(ty_temporary(job, &tensor->shape, TY_COMPLEX128, copy));
  return ty_run_copy(job, *copy, tensor);
}

static ty_status deliver(const ty_job *job, ty_tensor result, const ty_tensor *products) {
  ty_set_contiguous_shape(&result, &products->shape);
  return ty_run_copy(job, &result, products);
}

ty_status ty_multiply_complex(const ty_job *job, const ty_tensor *tensor, ty_axes axes, const ty_tensor *result) {
  ty_tensor *copy;
  TY_TRY(wide_copy(job, tensor, &copy));
  ty_tensor left = *copy;
  for (int axis = 0; axis < ty_ndim(&left); axis++) {
    for (int64_t *size = &left.shape.sizes[axis]; ty_has_axis(axes, axis) && *size > 1; *size -= *size / 2) {
      int64_t half = *size / 2;
      TY_TRY(multiply_into(job, slice(&left, axis, 0, half, 1), slice(&left, axis, *size - half, half, 1)));
    }
  }
  return deliver(job, *result, &left);
}

/* Each second element takes in the one before it. Once those have been scanned, each passes its product to the next. */
static ty_status scan_in_place(const ty_job *job, const ty_tensor *tensor, int axis) {
  int64_t size = tensor->shape.sizes[axis], rest = (size - 1) / 2;
  if (size < 2) return TY_OK;
  ty_tensor seconds = slice(tensor, axis, 1, size / 2, 2);
  TY_TRY(multiply_into(job, seconds, slice(tensor, axis, 0, size / 2, 2)));
  TY_TRY(scan_in_place(job, &seconds, axis));
  return multiply_into(job, slice(tensor, axis, 2, rest, 2), slice(tensor, axis, 1, rest, 2));
}

ty_status ty_scan_complex_products(const ty_job *job, const ty_tensor *tensor, int axis, const ty_tensor *result) {
  ty_tensor *products;
  TY_TRY(wide_copy(job, tensor, &products));
  TY_TRY(scan_in_place(job, products, axis));
  return deliver(job, *result, products);
}
