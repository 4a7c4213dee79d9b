/* What the two kernels for groups of heads share: their units, and the merging of parts of a result. */
#include "cuda/attention/fragments.cu"

constexpr int HEAD_DIM = GPU_PANEL * STEPS, HEADS = TILE_ROWS;

struct unit {
  ty_uint32 batch; /* of the first head */
  int query, heads;

  __device__ unit(const gpu_grouped_attention &all, ty_uint32 number) {
    query = peel(number, all.attention.queries_in_batch);
    int first = peel(number, all.units_in_group) * GPU_MOST_HEADS;
    batch = number * all.group_size + first, heads = min(all.group_size - first, HEADS);
  }
};

typedef gpu_result_part part;

constexpr int PARTS = HEADS * HEAD_DIM / 2;

template <int COUNT, class Read> FORMULA part merged(Read read) {
  part whole = {T_LOWEST};
  UNROLLED for (int i = 0; i < COUNT; i++) whole.peak = fmaxf(whole.peak, read(i).peak);
  UNROLLED for (int i = 0; i < COUNT; i++) {
    part own = read(i);
    float factor = power_of_two((own.peak - shift_for(whole.peak)) * LOG2_E);
    whole.sum = fmaf(factor, own.sum, whole.sum);
    whole.first = fmaf(factor, own.first, whole.first), whole.second = fmaf(factor, own.second, whole.second);
  }
  return whole;
}

/* Where a part of the result goes. */
struct target {
  stored *pair; /* or NULL */
  ty_int64 row; /* of the statistics, or -1 */

  __device__ target(const gpu_attention &job, const unit &own, int number) {
    int head = number / (HEAD_DIM / 2), column = number % (HEAD_DIM / 2) * 2;
    pair = matrix_of(job, job.result, own.batch + head) + own.query * job.result.row_step + column;
    row = column == 0 ? (ty_int64)(own.batch + head) * job.queries + own.query : -1;
    if (head >= own.heads || column >= job.value_head_dim) pair = nullptr;
  }

  __device__ void store(const gpu_attention &job, part whole) const {
    if (!pair) return;
    float inverse = whole.sum == 0 ? 0 : __fdividef(1, whole.sum);
    *(ty_uint32 *)pair = pair_of(whole.first * inverse, whole.second * inverse);
    if (row >= 0) store_statistics(job, row, whole.peak, whole.sum);
  }
};
