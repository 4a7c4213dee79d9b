/* Draws and their slopes, by the rule OPERATION. A thread makes WIDTH neighbours, which share a counter. */
#include "cuda/kernels/fault.cu"
#include "cuda/random/distribution_job.h"
#include "plans/random/distribution_formulas.h"
#include "plans/random/slope_formulas.h"

constexpr int GROUP = TY_DRAWS_PER_COUNTER(OPERATION, sizeof(T));

/* A bad parameter is reported, and replaced by one with which the rejections end. */
template <class Format, int ACCESS> FORMULA T parameter_at(const gpu_distribution_job &job, int which, ty_int64 index) {
  const ty_parameter &parameter = job.plan.parameters[which];
  if (ACCESS == GPU_VALUE) return (T)parameter.value;
  T value = Format::read(in_global((const typename Format::stored *)parameter.data)[ACCESS == GPU_FLAT ? index : 0]);
  if (ty_is_slope(OPERATION) || TY_IS_IN_DOMAIN(OPERATION, value, job.plan.most)) return value;
  report(job.fault, job.plan.blame, ty_parameter_fault(OPERATION, which), bits_of_double(value),
         bits_of_double(job.plan.most));
  return 1;
}

FORMULA T continuous_draw(const ty_fill_parameters *fill, ty_int64 index, T a, T b) {
  T first = unboosted_gamma(a, fill, STREAM_OF_A, index, 0);
  if (OPERATION == TY_GAMMA)
    return a < 1 ? boosted_gamma(first, a, b, bits_of_stream(fill, STREAM_OF_BOOSTS, index)) : first / b;
  T second = unboosted_gamma(b, fill, STREAM_OF_B, index, 0);
  return a < 1 || b < 1 ? boosted_beta(first, second, a, b, bits_of_stream(fill, STREAM_OF_BOOSTS, index))
                        : share_of(first, second);
}

FORMULA T element_of(const gpu_distribution_job &job, ty_int64 index, random_bits bits, int member) {
  const ty_distribution_plan &plan = job.plan;
  T given[TY_MOST_PARAMETERS] = {};
#define X(operand, name, format, access) given[operand - 1] = parameter_at<format, access>(job, operand - 1, index);
  INPUTS(X)
#undef X
  T a = given[0], b = given[1];
  if constexpr (OPERATION == TY_BERNOULLI)
    return bernoulli_draw(a, bits_of_member(bits, member, GROUP), &plan.fill, index);
  else if constexpr (OPERATION == TY_POISSON)
    return poisson_draw(a, a < LEAST_LARGE_RATE ? portable_exp(-a) : 0, bits, &plan.fill, index);
  else if constexpr (OPERATION == TY_EXPONENTIAL)
    return clamped(exponential_draw(a, bits_of_member(bits, member, GROUP)), plan.least, plan.most);
  else if constexpr (OPERATION == TY_GAMMA || OPERATION == TY_BETA)
    return clamped(continuous_draw(&plan.fill, index, a, b), plan.least, plan.most);
  else
    return slope_of_draw(OPERATION, a, b, given[2], plan.least, plan.most);
}

KERNEL(distribution, gpu_distribution_job, job) {
  const ty_int64 count = job.plan.fill.count;
  ty_int64 item = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x;
  _Pragma("unroll 1") for (int step = 0; step < STEPS && item * WIDTH < count; step++, item += GPU_THREADS) {
    random_bits bits = bits_of_stream(&job.plan.fill, 0, (ty_uint64)item / (GROUP / WIDTH));
    int member = (ty_uint64)item % (GROUP / WIDTH) * WIDTH;
    RESULT::stored *out = (RESULT::stored *)job.plan.result + item * WIDTH;
    pack<RESULT, WIDTH> result;
    if (WIDTH == 1 || (item * WIDTH + WIDTH <= count && (ty_uint64)job.plan.result % sizeof result == 0)) {
      UNROLLED for (int i = 0; i < WIDTH; i++) {
        result.at[i] = written(RESULT(), element_of(job, item * WIDTH + i, bits, member + i));
      }
      result.store((char *)out);
    } else {
      _Pragma("unroll 1") for (int i = 0; i < WIDTH && item * WIDTH + i < count; i++) {
        out[i] = written(RESULT(), element_of(job, item * WIDTH + i, bits, member + i));
      }
    }
  }
}
