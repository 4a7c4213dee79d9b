/* What the kernels of softmax and the norms share with those of their gradients. The rule is OPERATION. A chain may
 * stand BEFORE them, AFTER them or both, but not for RAGGED or SPLIT rows. */
#include "cuda/kernels/team.cu"
#include "cuda/normalization/exponential.cu"

enum { SOFTMAX, LOG_SOFTMAX, LAYER_NORM, RMS_NORM };

constexpr bool EXPONENTIAL = OPERATION == SOFTMAX || OPERATION == LOG_SOFTMAX, CENTERED = OPERATION == LAYER_NORM;
constexpr int SIZE = sizeof(RESULT::stored);

/* As across_team, for several sums behind the same barriers. */
template <int N> FORMULA void add_across_team(T (&sums)[N]) {
  UNROLLED for (int i = 0; i < N; i++) sums[i] = across_lanes<WARP_LANES>(sums[i], adding());
  if constexpr (WARPS > 1) {
    __shared__ T given[N][BLOCK / GPU_WARP];
    UNROLLED for (int i = 0; i < N && lane_in_warp() == 0; i++) given[i][threadIdx.x / GPU_WARP] = sums[i];
    __syncthreads();
    UNROLLED for (int i = 0; i < N; i++) sums[i] = given[i][threadIdx.x / LANES * WARPS + threadIdx.x % WARPS];
    __syncthreads();
    UNROLLED for (int i = 0; i < N; i++) sums[i] = across_lanes<WARPS>(sums[i], adding());
  }
}

/* ---- The rows that come in and go out, through memory or a chain. Each is loaded well before it is used. ---- */

template <int N> struct incoming {
#if BEFORE
  before::inputs<N> given;
  template <class Job> __device__ void load(const Job &job, const char *, ty_int64 element) {
    before::load(given, job.before, element);
  }
  template <class Job> __device__ pack<RESULT, N> take(const Job &job, ty_int64 element) const {
    pack<RESULT, N> made;
    before::supply(made, given, job.before, element);
    return made;
  }
#else
  pack<RESULT, N> given;
  template <class Job> __device__ void load(const Job &, const char *array, ty_int64 element) {
    given.load(in_global(array) + element * SIZE);
  }
  template <class Job> __device__ pack<RESULT, N> take(const Job &, ty_int64) const { return given; }
#endif
};

template <int N> struct outgoing {
#if AFTER
  after::inputs<N> given;
  template <class Job> __device__ void load(const Job &job, ty_int64 element) {
    after::load(given, job.after, element);
  }
  template <class Job> __device__ void store(const Job &job, ty_int64 element, const T (&values)[N]) {
    after::finish(given, job.after, element, values);
  }
#else
  template <class Job> __device__ void load(const Job &, ty_int64) {}
  template <class Job> __device__ void store(const Job &job, ty_int64 element, const T (&values)[N]) {
    pack<RESULT, N> results;
    UNROLLED for (int i = 0; i < N; i++) results.at[i] = written(RESULT(), values[i]);
    results.store(job.rows.result + element * SIZE);
  }
#endif
};

/* For each step of a thread, beyond the row itself. */
constexpr int CHAIN_REGISTERS =
    (BEFORE * sizeof(incoming<WIDTH>) + AFTER * (sizeof(outgoing<WIDTH>) - WIDTH * SIZE)) / 4;
