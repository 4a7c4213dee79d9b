/* LU with partial pivoting, in place as in LAPACK, with a block to each matrix. A warp takes whole columns. */
#include "cuda/kernels/team.cu"
#include "cuda/linalg/elements.cu"
#include "cuda/linalg/elimination_job.h"

typedef word_of<sizeof(T)>::word bits;

/* As bits, so that all lanes agree even on NaN. */
template <typename E> FORMULA bits magnitude_of(E x) {
  return with_same_bytes<bits>(fabs(real_of(x)) + fabs(imaginary_of(x)));
}

/* Each warp finds it by itself. */
template <typename E> FORMULA int find_pivot(const E *column, int k, int m) {
  bits largest = 0;
  int chosen = k;
  for (int row = k + threadIdx.x % GPU_WARP; row < m; row += GPU_WARP) {
    bits size = magnitude_of(column[row]);
    if (size > largest) largest = size, chosen = row;
  }
  bits of_all = across_lanes<GPU_WARP>(largest, [](bits a, bits b) { return a > b ? a : b; });
  return across_lanes<GPU_WARP>(largest == of_all ? chosen : m, [](int a, int b) { return min(a, b); });
}

template <typename E> FORMULA void eliminate(const gpu_elimination &job) {
  int m = job.m, n = job.n, count = min(m, n), first_zero = 0;
  E *a = (E *)job.a + (ty_int64)blockIdx.x * m * n;
  for (int k = 0; k < count; k++) {
    E *leading = a + k * m;
    int chosen = find_pivot(leading, k, m);
    E pivot = leading[chosen];
    if (threadIdx.x == 0) job.pivots[(ty_int64)blockIdx.x * count + k] = chosen + 1;
    if (magnitude_of(pivot) == 0) {
      if (first_zero == 0) first_zero = k + 1;
      continue;
    }
    __syncthreads();
    for (int j = threadIdx.x; j < n; j += BLOCK_THREADS) {
      E displaced = a[j * m + k];
      a[j * m + k] = a[j * m + chosen];
      a[j * m + chosen] = displaced;
    }
    __syncthreads();
    for (int row = k + 1 + threadIdx.x; row < m; row += BLOCK_THREADS) leading[row] = leading[row] / pivot;
    __syncthreads();
    for (int j = k + 1 + threadIdx.x / GPU_WARP; j < n; j += BLOCK_THREADS / GPU_WARP) {
      E *column = a + j * m, top = column[k];
      _Pragma("unroll 4") for (int row = k + 1 + threadIdx.x % GPU_WARP; row < m; row += GPU_WARP) {
        column[row] = column[row] - leading[row] * top;
      }
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) job.info[blockIdx.x] = first_zero;
}

BOUNDED_KERNEL(factor_by_elimination, gpu_elimination, job, BLOCK_THREADS) { eliminate<T>(job); }
BOUNDED_KERNEL(factor_by_complex_elimination, gpu_elimination, job, BLOCK_THREADS) { eliminate<Z>(job); }
