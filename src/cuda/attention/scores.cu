/* What the kernels of attention share. A softmax is kept as a peak, and as sums of the
 * exponentials of the scores less that, which are scaled down whenever the peak rises. */
#include "cuda/attention/attend_job.h"
#include "cuda/kernels/fault.cu"
#include "cuda/kernels/team.cu"

typedef RESULT::stored stored;

/* In elements. */
FORMULA ty_int64 start_of(const gpu_attention &job, const ty_batched &array, ty_uint32 batch) {
  ty_int64 start = 0;
  UNROLLED for (int axis = 0; axis < TY_BATCH_AXES - 1; axis++) {
    start += peel(batch, job.batch_sizes[axis]) * array.batch_steps[axis];
  }
  return start + batch * array.batch_steps[TY_BATCH_AXES - 1];
}

FORMULA stored *matrix_of(const gpu_attention &job, const ty_batched &array, ty_uint32 batch) {
  return (stored *)array.data + start_of(job, array, batch);
}

constexpr bool HAS_BOUNDS = OPERATION & GPU_HAS_BOUNDS;

/* Which of a batch's keys its queries see. Without a window, the job has one as long as all the keys. */
struct sight {
  int keys_in_use;

  __device__ int length(const gpu_attention &job) const { return HAS_BOUNDS ? keys_in_use : job.keys; }
  /* Of the keys that a query sees. It may be negative. */
  __device__ int end(const gpu_attention &job, int query) const {
    return job.causal ? length(job) - job.queries + query + 1 : length(job);
  }
  __device__ int begin(const gpu_attention &job, int query) const {
    return HAS_BOUNDS ? max(end(job, query) - job.window, 0) : 0;
  }
  __device__ int first_to_see(const gpu_attention &job, int key) const {
    return job.causal ? max(key - length(job) + job.queries, 0) : 0;
  }
  /* Of the queries that see a key. */
  __device__ int end_of_seers(const gpu_attention &job, int key) const {
    return HAS_BOUNDS && job.causal ? min(key - length(job) + job.window, 0) + job.queries : job.queries;
  }
};

FORMULA ty_int64 given_length(const gpu_attention &job, ty_uint32 batch) {
  if (!HAS_BOUNDS || !job.length.data) return job.keys;
  return __ldcg((const ty_int64 *)job.length.data + start_of(job, job.length, batch));
}

/* Before the wait this is only a guess, as an earlier kernel may still write the length. */
FORMULA sight unchecked_sight(const gpu_attention &job, ty_uint32 batch) {
  return {(int)ty_usable_length(given_length(job, batch), job.keys)};
}

FORMULA sight checked_sight(const gpu_attention &job, ty_int64 length) {
  int usable = (int)ty_usable_length(length, job.keys);
  if (HAS_BOUNDS && usable != length && job.blame) report(job.fault, job.blame, TY_FAULT_LENGTH, length, job.keys);
  return {usable};
}

FORMULA sight sight_of(const gpu_attention &job, ty_uint32 batch) {
  return checked_sight(job, given_length(job, batch));
}

constexpr int MASK = OPERATION % GPU_MASK_KINDS;
constexpr bool MASKS_KEYS = OPERATION & GPU_MASKS_KEYS, DROPS = OPERATION & GPU_DROPS;
constexpr bool ADDS_MASK = MASK == GPU_ADDED_MASK || MASK == GPU_WIDE_MASK;

/* Unconverted, so that nothing waits for it until it is used. */
struct mask_entry {
  ty_uint32 is_seen;
  stored added;
  T wide;
};

FORMULA mask_entry load_mask(const gpu_attention &job, ty_int64 at) {
  if (MASK == GPU_BOOL_MASK) return {((const ty_uint8 *)job.mask.data)[at]};
  if (MASK == GPU_WIDE_MASK) return {1, stored(), ((const T *)job.mask.data)[at]};
  return {1, MASK == GPU_ADDED_MASK ? ((const stored *)job.mask.data)[at] : stored()};
}

FORMULA T masked(mask_entry mask, T score) {
  if (ADDS_MASK) return score + (MASK == GPU_WIDE_MASK ? mask.wide : RESULT::read(mask.added));
  return mask.is_seen ? score : T_LOWEST;
}

/* What to subtract from the scores. While all are -inf, their exponentials are to be 0 and not NaN. */
FORMULA T shift_for(T peak) { return peak == T_LOWEST ? 0 : peak; }
FORMULA T inverse_or_zero(T sum) { return sum == 0 ? 0 : 1 / sum; }

/* `row` counts the queries of all batches. */
FORMULA void store_statistics(const gpu_attention &job, ty_int64 row, T peak, T sum) {
  T *statistics = (T *)job.statistics + row * TY_STATISTICS;
  if (job.statistics) statistics[TY_PEAK] = shift_for(peak), statistics[TY_SUM_OF_POWERS] = sum;
}
