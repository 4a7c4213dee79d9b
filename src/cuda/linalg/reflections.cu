/* QR by Householder's reflections, a warp to each matrix. Reflection k is I - tau v v', where v has a 1 in row k, and
 * below that is kept in column k of the matrix, as in LAPACK. A lane keeps to its own rows, in every column. */
#include "cuda/linalg/elements.cu"
#include "cuda/linalg/reflections_job.h"

#define FOR_OWN_ROWS(first)                                                                                            \
  for (int row = (first) + ((threadIdx.x - (first)) & (GPU_WARP - 1)); row < m; row += GPU_WARP)

__device__ T warp_sum(T x) {
  for (int apart = GPU_WARP / 2; apart > 0; apart /= 2) x += __shfl_xor_sync(WHOLE_WARP, x, apart);
  return x;
}

__device__ T warp_max(T x) {
  for (int apart = GPU_WARP / 2; apart > 0; apart /= 2) x = larger(x, __shfl_xor_sync(WHOLE_WARP, x, apart));
  return x;
}

__device__ Z warp_sum(Z z) { return z_of(warp_sum(z.re), warp_sum(z.im)); }

template <typename E> __device__ T larger_part(E x) { return larger(fabs(real_of(x)), fabs(imaginary_of(x))); }

/* ---- Reflections ---- */

/* Returns tau, and leaves the diagonal real. The column is scaled first, as what is left of a matrix of low rank is too
 * small to be squared. */
template <typename E> __device__ E make_reflection(E *v, int k, int m) {
  E head = from_real<E>(0);
  T below = 0, squares = 0;
  FOR_OWN_ROWS(k) {
    if (row == k) head = v[row];
    if (row > k) below = larger(below, larger_part(v[row]));
  }
  head = warp_sum(head);
  below = warp_max(below);
  if (below == 0 && imaginary_of(head) == 0) return from_real<E>(0);
  T scale = larger(below, larger_part(head));
  FOR_OWN_ROWS(k) squares += real_of(v[row] / scale * conjugate(v[row] / scale));
  head = head / scale;
  T length = sqrt(warp_sum(squares)), diagonal = real_of(head) < 0 ? length : -length;
  FOR_OWN_ROWS(k) v[row] = row == k ? from_real<E>(diagonal * scale) : v[row] / scale / (head - from_real<E>(diagonal));
  return (from_real<E>(diagonal) - head) / diagonal;
}

template <typename E> __device__ void reflect(E *column, const E *v, E tau, int k, int m) {
  E along = from_real<E>(0);
  FOR_OWN_ROWS(k) along = along + (row == k ? column[row] : conjugate(v[row]) * column[row]);
  along = tau * warp_sum(along);
  FOR_OWN_ROWS(k) column[row] = column[row] - (row == k ? along : along * v[row]);
}

template <typename E> __device__ void factor(const gpu_reflections &job) {
  ty_int64 batch = ((ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x) / GPU_WARP;
  if (batch >= job.batches) return;
  int m = job.m, n = job.n, count = m < n ? m : n;
  E *a = (E *)job.a + batch * m * n, *q = (E *)job.q + batch * m * job.columns, *taus = (E *)job.taus + batch * count;
  for (int k = 0; k < count; k++) {
    E tau = make_reflection(a + k * m, k, m);
    if (threadIdx.x % GPU_WARP == 0) taus[k] = tau;
    for (int column = k + 1; column < n; column++) reflect(a + column * m, a + k * m, conjugate(tau), k, m);
  }
  __syncwarp();

  /* A column of the identity is left as it is by the reflections after its own. */
  for (int column = 0; column < job.columns; column++, q += m) {
    FOR_OWN_ROWS(0) q[row] = from_real<E>(row == column);
    for (int k = column < count ? column : count - 1; k >= 0; k--) reflect(q, a + k * m, taus[k], k, m);
  }
}

KERNEL(factor_by_reflections, gpu_reflections, job) { factor<T>(job); }
KERNEL(factor_by_complex_reflections, gpu_reflections, job) { factor<Z>(job); }
