/* Softmax and its gradient along short columns. A thread takes a pack of them, which later passes find in the cache. */
#include "cuda/normalization/exponential.cu"
#include "plans/normalization/softmax_columns.h"

constexpr bool IS_LOGARITHM = OPERATION == TY_LOG_SOFTMAX;

#define EACH_ROW _Pragma("unroll 8") for (int row = 0; row < (int)plan.sizes.along; row++)
#define EACH_COLUMN UNROLLED for (int i = 0; i < WIDTH; i++)

struct columns {
  ty_int64 start, pitch; /* in bytes */
  bool exist;

  __device__ columns(ty_around_axis sizes) {
    ty_int64 first = ((ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x) * WIDTH, outer = first / sizes.inner;
    start = (outer * (sizes.along - 1) * sizes.inner + first) * sizeof(RESULT::stored);
    pitch = sizes.inner * sizeof(RESULT::stored);
    exist = outer < sizes.outer;
  }

  /* Through the cache for read-only data, so that a load need not wait for the stores before it. */
  __device__ pack<RESULT, WIDTH> read(const char *array, int row) const {
    return {__ldg((const pack<RESULT, WIDTH>::word *)(array + start + row * pitch))};
  }

  template <class Value> __device__ void write(char *array, int row, Value value_of) const {
    pack<RESULT, WIDTH> results;
    EACH_COLUMN results.at[i] = written(RESULT(), value_of(i));
    results.store(array + start + row * pitch);
  }
};

KERNEL(softmax_columns, ty_softmax_columns_plan, plan) {
  columns own(plan.sizes);
  if (!own.exist) return;
  T peaks[WIDTH], sums[WIDTH] = {};
  EACH_COLUMN peaks[i] = T_LOWEST;
  EACH_ROW {
    auto x = own.read(plan.data, row);
    EACH_COLUMN peaks[i] = fmax(peaks[i], x[i]);
  }
  EACH_ROW {
    auto x = own.read(plan.data, row);
    EACH_COLUMN sums[i] += exponential<0>(x[i] - peaks[i]);
  }
  EACH_COLUMN sums[i] = IS_LOGARITHM ? log(sums[i]) : 1 / (sums[i] * (1 << SOFTMAX_LIFT));
  EACH_ROW {
    auto x = own.read(plan.data, row);
    own.write(plan.result, row, [&](int i) {
      return IS_LOGARITHM ? x[i] - peaks[i] - sums[i] : exponential<SOFTMAX_LIFT>(x[i] - peaks[i]) * sums[i];
    });
  }
}

/* Half probabilities are scaled to a sum of 1, as in gradient.cu. */
KERNEL(differentiate_columns, ty_softmax_columns_plan, plan) {
  columns own(plan.sizes);
  if (!own.exist) return;
  T sums[WIDTH] = {}, masses[WIDTH] = {}, factors[WIDTH];
  EACH_ROW {
    auto g = own.read(plan.gradient, row), p = IS_LOGARITHM ? g : own.read(plan.data, row);
    EACH_COLUMN sums[i] += IS_LOGARITHM ? g[i] : p[i] * g[i], masses[i] += p[i];
  }
  EACH_COLUMN factors[i] = is_half<RESULT> && !IS_LOGARITHM ? 1 / masses[i] : 1;
  EACH_ROW {
    auto g = own.read(plan.gradient, row), p = own.read(plan.data, row);
    own.write(plan.result, row, [&](int i) {
      return IS_LOGARITHM ? g[i] - exponential<0>(p[i]) * sums[i] : p[i] * factors[i] * (g[i] - sums[i] * factors[i]);
    });
  }
}
