/* What a running operation builds on. Every result here is a temporary of that operation. */
#pragma once

#include "core/copies/copy.h"
#include "core/maps.h"
#include "core/recorder.h"
#include "generated/operations.h"
#include "ops/elementwise/elementwise.h"

/* Runs an elementwise operation: TY_APPLY(add, &sum, TY_TENSOR(a), TY_NUMBER(ty_integer(1))). */
#define TY_APPLY(name, result, ...)                                                                                    \
  ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, NULL, result)
#define TY_APPLY_INTO(name, out, ...)                                                                                  \
  ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, out, NULL)
#define TY_APPLY_AS_RESULT(name, job, ...)                                                                             \
  ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, (job)->out, &(job)->result)

/* On the same device. */
static inline ty_status ty_cast(const ty_tensor *tensor, ty_dtype dtype, ty_tensor **result) {
  return ty_to(tensor, ty_device_of(tensor), dtype, false, result);
}

/* Where the elements lie contiguously, after a copy if need be. */
ty_status ty_packed_address(const ty_tensor *tensor, const char **address);

/* The dtype of a result that is a float even where the operand is not. */
static inline ty_dtype ty_float_or_default(ty_dtype dtype) { return ty_is_float(dtype) ? dtype : ty_default_float(); }

/* The same, where it may be complex. */
static inline ty_dtype ty_inexact_or_default(ty_dtype dtype) {
  return ty_is_complex(dtype) ? dtype : ty_float_or_default(dtype);
}

/* Widens the dtype for a wider `out`, so that a float result neither overflows nor is rounded on its way there. */
static inline ty_dtype ty_as_wide_as_out(const ty_job *job, ty_dtype dtype) {
  if (job->out && job->out->dtype == TY_COMPLEX128 && dtype == TY_COMPLEX64) return TY_COMPLEX128;
  if (!job->out || !ty_is_float(dtype) || !ty_is_float(job->out->dtype) || job->out->dtype == dtype) return dtype;
  return job->out->dtype == TY_FLOAT64 ? TY_FLOAT64 : ty_math_dtype(dtype);
}

/* For a float result of `dtype`. Integers that float32 would round are taken as float64. */
static inline ty_dtype ty_math_from(ty_dtype operand, ty_dtype dtype) {
  return ty_is_integer(operand) && ty_size_of(operand) >= 4 ? TY_FLOAT64 : ty_math_dtype(dtype);
}

/* A 0-d tensor has one dimension, of size 1, for an operation that works along one. */
static inline ty_tensor ty_at_least_1d(const ty_tensor *tensor) {
  ty_tensor view = *tensor;
  if (ty_ndim(&view) == 0) ty_insert_axis(&view, 0, 1, 1);
  return view;
}

/* TY_REAL_PART or TY_IMAGINARY_PART of complex numbers. */
static inline ty_tensor ty_part_of(ty_tensor numbers, int part) {
  ty_view_part(&numbers, part);
  return numbers;
}

static inline ty_tensor ty_transposed(ty_tensor matrices) {
  ty_swap_axes(&matrices, ty_ndim(&matrices) - 2, ty_ndim(&matrices) - 1);
  return matrices;
}

static inline ty_around_axis ty_sizes_around(const ty_shape *shape, int axis) {
  return (ty_around_axis){ty_size_between(shape, 0, axis), shape->sizes[axis],
                          ty_size_between(shape, axis + 1, shape->ndim)};
}

/* The int64 vector `first`, `first + step`, ... on the job's device. */
ty_status ty_steps(const ty_job *job, int64_t first, int64_t step, int64_t count, ty_tensor **result);
/* A reduction of all elements, as a scalar. This waits for the GPU. */
ty_status ty_reduce_to_scalar(ty_reduction reduction, const ty_tensor *tensor, ty_scalar *value);
/* Has `inspector` look at a contiguous temporary on the host, which waits for the GPU. A program keeps a copy of the
 * context, and does so in each run. */
ty_status ty_inspect(const ty_tensor *tensor, ty_inspector *inspector, const void *context, size_t size);
/* While compiling, for an operation that chooses its work by values: each run of the program calls it as an eager one,
 * with `out`. Its operands are tensors, and a second result is like the first. */
ty_status ty_defer(ty_job *job, const ty_shape *shape, ty_dtype dtype, size_t argument_bytes);
ty_status ty_check_same_dtypes(const ty_tensor *a, const ty_tensor *b);
/* For what goes with `x` in a layer, such as a norm's weight: beside a half type it may be float32. */
static inline ty_status ty_check_same_or_math_dtype(const ty_tensor *x, const ty_tensor *other) {
  return other->dtype == ty_math_dtype(x->dtype) ? TY_OK : ty_check_same_dtypes(x, other);
}
/* Checks a gradient against the shape and dtype of the result that it belongs to. */
ty_status ty_check_gradient(const ty_tensor *gradient, const ty_shape *shape, ty_dtype dtype);
/* A factor for elements of `dtype`. Integers need a whole one, so that nothing is rounded unasked. */
ty_status ty_read_scale(const char *name, ty_scalar given, ty_dtype dtype, ty_scalar *scale);
