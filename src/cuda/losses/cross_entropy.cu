/* Cross entropy, with a team for each row. cpu/losses/cross_entropy.c has the definition. */
#include "cuda/kernels/fault.cu"
#include "cuda/kernels/team.cu"
#include "cuda/losses/cross_entropy_job.h"

#define X(operand, name, format, access) typedef format::stored stored_label;
INPUTS(X)
#undef X

typedef RESULT::stored stored;

FORMULA T element_of(const char *array, ty_int64 index) { return RESULT::read(((const stored *)array)[index]); }
FORMULA T weight_of(const gpu_cross_entropy_job &job, ty_int64 column) {
  return job.weights ? element_of(job.weights, column) : 1;
}
FORMULA ty_int64 label_of(const gpu_cross_entropy_job &job, ty_int64 row) {
  return ((const stored_label *)job.labels)[row];
}

FORMULA bool counts(const gpu_cross_entropy_job &job, ty_int64 label) {
  return label != job.ignored_label && label >= 1 && label <= job.classes;
}

/* `sum` is of the exponentials of the logits less the peak. The last two are for smoothing. */
struct row_sums {
  T peak, sum, weights, weighted_gaps;
};

FORMULA row_sums sum_row(const gpu_cross_entropy_job &job, ty_int64 start, ty_int64 length) {
  row_sums row = {T_LOWEST};
  _Pragma("unroll 8") for (ty_int64 i = lane_in_team(); i < length; i += LANES) {
    row.peak = fmax(row.peak, element_of(job.logits, start + i));
  }
  row.peak = across_team(row.peak, [](T a, T b) { return fmax(a, b); });
  _Pragma("unroll 8") for (ty_int64 i = lane_in_team(); i < length; i += LANES) {
    row.sum += exp(element_of(job.logits, start + i) - row.peak);
  }
  row.sum = across_team(row.sum, adding());
  if (job.smoothing == 0) return row;
  for (ty_int64 i = lane_in_team(); i < length; i += LANES) {
    row.weights += weight_of(job, i);
    row.weighted_gaps += weight_of(job, i) * (row.peak - element_of(job.logits, start + i));
  }
  return {row.peak, row.sum, across_team(row.weights, adding()), across_team(row.weighted_gaps, adding())};
}

KERNEL(cross_entropy_of_rows, gpu_cross_entropy_job, job) {
  ty_int64 index = team_in_grid(blockIdx.x), start = index * job.classes;
  ty_int64 label = index < job.rows ? label_of(job, index) : job.ignored_label;
  bool is_counted = counts(job, label);
  row_sums row = sum_row(job, start, is_counted ? job.classes : 0);
  if (index >= job.rows) return;
  T uncounted = label == job.ignored_label ? 0 : float_from_bits(0x7fc00000);
  T own = is_counted ? (T)(1 - job.smoothing) * weight_of(job, label - 1) : 0,
    spread = (T)(job.smoothing / job.classes);

  if (OPERATION == GPU_LOSS_GRADIENT) {
    T scale = element_of(job.gradient, index * job.gradient_step) / (job.divisor ? (T)*job.divisor : 1);
    T mass = (own + spread * row.weights) / row.sum;
    _Pragma("unroll 4") for (ty_int64 i = lane_in_team(); i < job.classes; i += LANES) {
      T target = spread * weight_of(job, i) + (i == label - 1 ? own : 0);
      T gradient = scale * (mass * exp(element_of(job.logits, start + i) - row.peak) - target);
      ((stored *)job.result)[start + i] = written(RESULT(), is_counted ? gradient : uncounted);
    }
  } else if (lane_in_team() == 0) {
    T loss = uncounted, log_sum = log(row.sum);
    if (is_counted)
      loss = own * (row.peak - element_of(job.logits, start + label - 1) + log_sum) +
             spread * (row.weighted_gaps + row.weights * log_sum);
    else if (label != job.ignored_label)
      report(job.fault, job.blame, TY_FAULT_LABEL, label, job.classes);
    if (OPERATION == GPU_LOSS_TERMS) ((T *)job.terms)[index] = loss;
    if (OPERATION == GPU_LOSSES) ((stored *)job.result)[index] = written(RESULT(), loss);
  }
}

/* One block. It gives the total of the terms, or for a gradient only the divisor. */
TEAM_KERNEL(total_cross_entropy, gpu_cross_entropy_job, job, 64) {
  double loss = 0, weight = 0;
  _Pragma("unroll 4") for (ty_int64 index = threadIdx.x; index < job.rows; index += LANES) {
    ty_int64 label = label_of(job, index);
    if (counts(job, label)) weight += weight_of(job, label - 1);
    if (OPERATION == GPU_LOSS_TERMS) loss += ((const T *)job.terms)[index];
  }
  loss = across_team(loss, adding());
  weight = across_team(weight, adding());
  if (threadIdx.x > 0) return;
  if (OPERATION == GPU_LOSS_GRADIENT) *job.divisor = weight;
  if (OPERATION == GPU_LOSS_TERMS) *(stored *)job.result = written(RESULT(), (T)(job.is_mean ? loss / weight : loss));
}
