/* The rule OPERATION over a list of arrays. A block takes one chunk. */

constexpr int RULE = OPERATION, MOMENTS = TY_MOMENTS_OF(RULE), EACH = TY_UPDATE_CHUNK / GPU_THREADS;

typedef RESULT::stored stored;

FORMULA void add_up_squares(const ty_update_list &list, const T (&gradients)[EACH]) {
  double sum = 0;
  UNROLLED for (int i = 0; i < EACH; i++) sum += (double)gradients[i] * (double)gradients[i];
  sum = across_team(sum, adding());
  if (threadIdx.x == 0) list.squares[blockIdx.x] = sum;
}

/* Powers in float64 are slow on most cards, so one thread takes them. */
FORMULA update_factors factors_of_block(const ty_update_list &list) {
  __shared__ update_factors factors;
  if (threadIdx.x == 0) factors = factors_for(RULE, &list);
  __syncthreads();
  return factors;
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
    gradients[i] = RESULT::read(((const stored *)array.gradients)[index]);
    if (TY_IS_STEP(RULE)) elements[i].value = RESULT::read(((const stored *)array.values)[index]);
    if (MOMENTS > 0) elements[i].first = ((const T *)array.moments[0])[index];
    if (MOMENTS > 1) elements[i].second = ((const T *)array.moments[1])[index];
  }
  if constexpr (RULE == TY_UPDATE_SQUARES) {
    add_up_squares(list, gradients);
  } else {
    const update_factors by = factors_of_block(list);
    UNROLLED for (int i = 0; i < EACH; i++) {
      ty_int64 index = first + i * GPU_THREADS;
      if (index >= array.count) continue;
      update_element x = updated(RULE, &by, elements[i], gradients[i]);
      ((stored *)array.values)[index] = written(RESULT(), x.value);
      if (MOMENTS > 0) ((T *)array.moments[0])[index] = x.first;
      if (MOMENTS > 1) ((T *)array.moments[1])[index] = x.second;
    }
  }
}
