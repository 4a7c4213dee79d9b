/* Brings a batch of matrices to a backend's factorization, and explains a failure.
 *
 * The libraries never see NaN or infinity, with which they may hang, print or read out of bounds: such a matrix is
 * replaced by zeros, and the operation then refuses it or gives NaN for it. */
#pragma once

#include "ops/compose.h"

/* The libraries count in ints. */
#define TY_MAX_MATRIX_ELEMENTS INT32_MAX

/* Every tensor here has the batch dimensions and two more, so that they broadcast with each other. */
typedef struct {
  const ty_job *job;
  ty_factor_plan plan;
  ty_shape batch;
  ty_tensor a, b, right;            /* views of the plan's arrays, by rows and columns */
  ty_tensor *values, *pivots;       /* a row for each matrix */
  ty_tensor *info, *finite, *scale; /* an element for each; for QR, eigh and SVD, a was divided by `scale` */
} ty_factors;

static inline int64_t ty_rows_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 2]; }
static inline int64_t ty_columns_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 1]; }

static inline ty_tensor ty_first_columns(const ty_tensor *matrices, int64_t count) {
  ty_tensor view = *matrices;
  ty_slice_axis(&view, ty_ndim(&view) - 1, 0, count, 1);
  return view;
}

static inline ty_shape ty_batch_of(const ty_tensor *matrices) {
  ty_shape batch = matrices->shape;
  batch.ndim -= 2;
  return batch;
}

static inline ty_shape ty_matrices_shape(ty_shape batch, int64_t rows, int64_t columns) {
  batch.sizes[batch.ndim++] = rows;
  batch.sizes[batch.ndim++] = columns;
  return batch;
}

/* float64 or complex128. */
static inline ty_dtype ty_wide_dtype(ty_dtype dtype) { return ty_is_complex(dtype) ? TY_COMPLEX128 : TY_FLOAT64; }
static inline const ty_dtype_traits *ty_traits_of_parts(const ty_tensor *tensor) {
  return &ty_dtypes[ty_real_dtype(tensor->dtype)];
}

/* The conjugate, and the conjugate transpose. Of real matrices they are views. */
ty_status ty_conjugated(const ty_tensor *matrices, ty_tensor *conjugate);
ty_status ty_adjoint(const ty_tensor *matrices, ty_tensor *adjoint);
/* The lower triangle, with only the real part of its diagonal. */
ty_status ty_lower_of_hermitian(const ty_tensor *matrices, ty_tensor **lower);
/* Replaces a temporary by its magnitudes, in its own memory if it is real. */
ty_status ty_take_magnitudes(ty_tensor **tensor);
/* A contiguous temporary. A complex one has a spare line after it, which OpenBLAS may read. */
ty_status ty_room_for_lapack(const ty_job *job, const ty_shape *shape, ty_dtype dtype, ty_tensor **room);

/* ---- Checks ---- */

ty_status ty_check_matrix_size(int64_t rows, int64_t columns);
/* They must be float32, float64 or complex. */
ty_status ty_check_matrices(const ty_tensor *a);
ty_status ty_check_square_matrices(const ty_tensor *a);
/* For the shorter side of a matrix whose eigenvalues or singular values are wanted. */
ty_status ty_check_iterated_order(int64_t order, ty_dtype dtype);

/* ---- Right-hand sides ---- */

/* Those of a x = b. */
typedef struct {
  ty_tensor b;     /* as matrices */
  bool is_vectors; /* so the solution is to lose its last dimension */
  ty_shape batch;  /* of a and b together */
} ty_sides;

ty_status ty_read_sides(const ty_tensor *a, const ty_tensor *b, ty_sides *sides);

/* The same, where b is surely matrices. */
ty_status ty_match_sides(const ty_tensor *a, const ty_tensor *b, ty_sides *sides);

/* Room for the solutions, and how a plan is to see it. */
typedef struct {
  ty_tensor b;
  int columns;
  ty_shape matrices; /* what a must be broadcast to */
} ty_unknowns;

ty_status ty_make_unknowns(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_unknowns *x);
/* One column-major matrix, of the order and dtype of `squares`. */
ty_status ty_identity_for(const ty_job *job, const ty_tensor *squares, ty_tensor **identity);

/* ---- Factoring, in this order ---- */

/* Copies the matrices, and makes room for `values`, `pivots` and `info`. */
ty_status ty_begin_factors(const ty_job *job, ty_factoring method, const ty_tensor *a, ty_factors *f);
/* The same for a plan that will scale the matrices itself. They are copied as they are, and `finite` is not set. `info`
 * has two rows, of which the second is for the plan's `spreads`. */
ty_status ty_begin_unchecked_factors(const ty_job *job, const ty_tensor *a, ty_factors *f);
/* Makes room for b, uninitialised. */
ty_status ty_add_columns(ty_factors *f, int64_t columns);
ty_status ty_run_factors(ty_factors *f);
/* Refuses the first matrix that failed, or, but for LU, was not finite. This waits for the GPU. */
ty_status ty_check_factors(const ty_factors *f);
/* The same, for an int32 of `words` for each matrix of the batch, in place of `info`. */
ty_status ty_check_words(const ty_tensor *words, ty_factoring method, ty_shape batch);
/* The same, for an `info` that has been brought to the host. */
ty_status ty_check_info(const ty_factors *f, const int32_t *info);

/* ---- Results ---- */

/* Whether values can be read now, with no wait. An operation may then skip work that they show to be needless. */
static inline bool ty_is_at_hand(const ty_tensor *tensor) { return ty_is_on_cpu(tensor) && !ty_is_compiling(); }
/* Whether a contiguous tensor of bools or floats is at hand, and holds only ones. */
bool ty_is_known_to_be_one(const ty_tensor *tensor);
/* Whether any is true, which waits for the GPU. A recording cannot read values, so it assumes yes. */
ty_status ty_may_be_any(const ty_tensor *truths, bool *is_possible);

/* The diagonal of each factored matrix, as a row. */
ty_status ty_diagonals_of(const ty_factors *f, ty_tensor **diagonals);
/* Reduces the last dimension, and keeps it. */
ty_status ty_along_rows(ty_reduction reduction, const ty_tensor *terms, ty_tensor **result);
/* `computed`, contiguous, and with NaN for each matrix that was not finite. */
ty_status ty_nan_unless_finite(const ty_factors *f, const ty_tensor *computed, ty_tensor **result);
/* A matmul that does not round to TF32, whatever is allowed. */
ty_status ty_precise_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor **result);
/* Makes `view` the result, contiguous, or sends it to `out`. */
ty_status ty_deliver(ty_job *job, const ty_tensor *view);

/* The libraries multiply by the reciprocals of pivots, and that of a subnormal one may overflow. This replaces each
 * size below the limit with a power of two that makes any subnormal number normal, and the others with 1. */
ty_status ty_choose_lifts(ty_tensor *sizes, double limit);
