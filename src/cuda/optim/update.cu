/* The rule OPERATION over a list of arrays. A block takes one chunk. */
#include "cuda/kernels/team.cu"
#include "cuda/optim/update_job.h"
#include "plans/optim/update_formulas.h"

constexpr int RULE = OPERATION, MOMENTS = TY_MOMENTS_OF(RULE), EACH = TY_UPDATE_CHUNK / GPU_THREADS;

typedef RESULT::stored stored;

#define X(position, name, format, access) typedef format GRADIENT;
INPUTS(X)
#undef X

constexpr bool HAS_MASTERS = TY_IS_STEP(RULE) && sizeof(stored) < sizeof(T);

FORMULA void add_up_squares(const ty_update_list &list, const T (&gradients)[EACH]) {
  double sum = 0;
  UNROLLED for (int i = 0; i < EACH; i++) sum += (double)gradients[i] * (double)gradients[i];
  sum = across_team(sum, adding());
  if (threadIdx.x == 0) list.squares[blockIdx.x] = sum;
}

struct block_factors {
  update_factors by;
  bool is_spoilt;
};

/* Powers in float64 are slow on most cards, so one thread takes them. */
FORMULA block_factors factors_of_block(const ty_update_list &list) {
  __shared__ block_factors factors;
  if (threadIdx.x == 0) factors.by = factors_for(RULE, &list);
  if (threadIdx.x == GPU_WARP)
    factors.is_spoilt = TY_IS_STEP(RULE) && (*(const volatile ty_int64 *)list.alarm != 0 || has_overflowed(&list));
  __syncthreads();
  return factors;
}

/* If the master copy no longer rounds to the parameter, the user has written the parameter since the last step. */
FORMULA T value_at(const ty_update_array &array, ty_int64 index) {
  stored value = ((const stored *)array.values)[index];
  if (!HAS_MASTERS || !array.master) return RESULT::read(value);
  T master = array.master[index];
  return written(RESULT(), master) == value ? master : RESULT::read(value);
}

KERNEL(count_step, gpu_step_count, job) {
  if (threadIdx.x != 0 || (job.squares && is_overflow(*job.squares))) return;
  if (*(const volatile ty_int64 *)job.alarm == 0) ++*job.steps;
}

/* All loads come first, as the compiler could not move one past a store. */
KERNEL(update_arrays, ty_update_list, list) {
  const ty_update_array array = *array_of_chunk(&list, blockIdx.x);
  ty_int64 first = (blockIdx.x - array.first_chunk) * TY_UPDATE_CHUNK + threadIdx.x;
  T gradients[EACH] = {};
  update_element elements[EACH] = {};
  UNROLLED for (int i = 0; i < EACH; i++) {
    ty_int64 index = first + i * GPU_THREADS;
    if (index >= array.count) continue;
    gradients[i] = GRADIENT::read(((const GRADIENT::stored *)array.gradients)[index]);
    if (TY_IS_STEP(RULE)) elements[i].value = value_at(array, index);
    if (MOMENTS > 0) elements[i].first = ((const T *)array.moments[0])[index];
    if (MOMENTS > 1) elements[i].second = ((const T *)array.moments[1])[index];
  }
  if constexpr (RULE == TY_UPDATE_SQUARES) {
    add_up_squares(list, gradients);
  } else {
    const block_factors factors = factors_of_block(list);
    if (factors.is_spoilt) return;
    UNROLLED for (int i = 0; i < EACH; i++) {
      ty_int64 index = first + i * GPU_THREADS;
      if (index >= array.count) continue;
      update_element x = updated(RULE, &factors.by, elements[i], gradients[i]);
      ((stored *)array.values)[index] = written(RESULT(), x.value);
      if (HAS_MASTERS && array.master) array.master[index] = (float)x.value;
      if (MOMENTS > 0) ((T *)array.moments[0])[index] = x.first;
      if (MOMENTS > 1) ((T *)array.moments[1])[index] = x.second;
    }
  }
}
