/* Histograms and interpolation. A thread loads a few elements at once, and then finds the bin of each. */
#include "plans/sorting/bin_formulas.h"
#include "plans/sorting/histogram.h"

#define X(index, name, format, access) typedef format SOURCE;
INPUTS(X)
#undef X

template <class Visit> FORMULA void for_each_element(const char *data, ty_int64 count, Visit visit) {
  for (ty_int64 first = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x; first < count;
       first += (ty_int64)gridDim.x * (GPU_THREADS * STEPS)) {
    SOURCE::stored held[STEPS];
    UNROLLED for (int step = 0; step < STEPS; step++) {
      held[step] = ((const SOURCE::stored *)data)[min(first + step * GPU_THREADS, count - 1)];
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (first + step * GPU_THREADS < count) visit(first + step * GPU_THREADS, SOURCE::read(held[step]));
    }
  }
}

KERNEL(put_in_bins, ty_histogram_plan, plan) {
  ty_bins bins = bins_between(in_global(plan.edges), plan.bins);
  for_each_element(plan.data, plan.count, [&](ty_int64 element, double x) {
    ty_int64 bin = is_in_a_bin(bins, x) ? bin_of(bins, x) : bins.count;
    if (plan.labels)
      plan.labels[element] = bin + 1;
    else if (bin < bins.count)
      atomicAdd((ty_uint64 *)plan.counts + bin, 1ULL);
  });
}

/* All blocks would contend for the bins, so each first counts its own elements in shared memory. */
KERNEL(count_in_few_bins, ty_histogram_plan, plan) {
  extern __shared__ ty_uint32 counts[];
  ty_bins bins = bins_between(in_global(plan.edges), plan.bins);
  for (int bin = threadIdx.x; bin < plan.bins; bin += GPU_THREADS) counts[bin] = 0;
  __syncthreads();
  for_each_element(plan.data, plan.count, [&](ty_int64, double x) {
    if (is_in_a_bin(bins, x)) atomicAdd(&counts[bin_of(bins, x)], 1);
  });
  __syncthreads();
  for (int bin = threadIdx.x; bin < plan.bins; bin += GPU_THREADS)
    if (counts[bin] != 0) atomicAdd((ty_uint64 *)plan.counts + bin, (ty_uint64)counts[bin]);
}

KERNEL(interp, ty_interp_plan, plan) {
  ty_bins bins = bins_between(in_global(plan.xp), plan.points - 1);
  for_each_element(plan.data, plan.count, [&](ty_int64 element, double x) {
    ty_int64 bin = bins.count > 0 ? bin_of(bins, x) : 0;
    ((RESULT::stored *)plan.result)[element] = written(RESULT(), interpolated_at(&plan, bins, x, bin));
  });
}
