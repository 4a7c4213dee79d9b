/* Complex maps, by the expression COMPLEX_FORMULA. A thread loads all its STEPS elements before it computes any. */
#include "cuda/complex/complex_job.h"
#include "plans/complex/complex_formulas.h"

struct gpu_complex_job {
  gpu_complex_values values;
  gpu_walk walk;
};

struct alignas(sizeof(Z)) stored_pair {
  T re, im;
};

template <int CONTENTS> FORMULA Z load_input(const gpu_complex_job &job, int index, const place &where) {
  if (CONTENTS == GPU_COMPLEX_VALUE)
    return z_of((T)job.values.of_input[index - 1][0], (T)job.values.of_input[index - 1][1]);
  const char *address = address_of(job.walk, index, where);
  if (CONTENTS == GPU_COMPLEX_BOOLS) return z_of(*address != 0, 0);
  if (CONTENTS == GPU_COMPLEX_REALS) return z_of(*(const T *)address, 0);
  stored_pair pair = *(const stored_pair *)address;
  return z_of(pair.re, pair.im);
}

FORMULA void store_result(char *address, Z value) { *(stored_pair *)address = {value.re, value.im}; }
FORMULA void store_result(char *address, T value) { *(T *)address = value; }
FORMULA void store_result(char *address, bool value) { *address = value; }

KERNEL(complex_map, gpu_complex_job, job) {
  index_type count = (index_type)job.walk.count;
  place places[STEPS];
  Z held[STEPS][WALK_OPERANDS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    places[step] = place_of(job.walk, min(first_item() + step * GPU_THREADS, count - 1));
#define X(index, name, format, contents) held[step][index] = load_input<contents>(job, index, places[step]);
    INPUTS(X)
#undef X
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
#define X(index, name, format, contents) Z name = held[step][index];
    INPUTS(X)
#undef X
    auto result = COMPLEX_FORMULA;
    if (first_item() + step * GPU_THREADS < count) store_result(address_of(job.walk, 0, places[step]), result);
  }
}
