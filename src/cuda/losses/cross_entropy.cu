/* Cross entropy, with a team for each row. cpu/losses/cross_entropy.c has the definition. The team reads its row once
 * for the loss. For the gradient it reads it again at once, which the cache can then serve. */
#include "cuda/kernels/fault.cu"
#include "cuda/kernels/team.cu"
#include "cuda/losses/cross_entropy_job.h"
#include "cuda/normalization/exponential.cu"

#define X(operand, name, format, access) typedef format name##_format;
INPUTS(X)
#undef X

typedef a_format::stored stored_label;
typedef b_format loss_format;
typedef RESULT::stored stored;
typedef pack<RESULT, WIDTH> logit_pack;

FORMULA T weight_of(const gpu_cross_entropy_job &job, ty_int64 column) {
  return job.weights ? ((const T *)job.weights)[column] : 1;
}

FORMULA ty_int64 label_of(const gpu_cross_entropy_job &job, ty_int64 row) {
  return ((const stored_label *)job.labels)[row];
}

FORMULA bool counts(const gpu_cross_entropy_job &job, ty_int64 label) {
  return label != job.ignored_label && label >= 1 && label <= job.classes;
}

FORMULA void store_loss(const gpu_cross_entropy_job &job, ty_int64 index, T loss) {
  ((loss_format::stored *)job.losses)[index] = written(loss_format(), loss);
}

/* ---- A row is a few odd elements, whole packs, and a few more odd ones ---- */

struct row {
  const stored *logits;
  ty_int64 length, head, packs;

  /* `use(column)` */
  template <class Use> __device__ __forceinline__ void each_odd_element(Use use) const {
    _Pragma("unroll 1") for (int i = lane_in_team(); WIDTH > 1 && i < length - packs * WIDTH; i += LANES) {
      use(i < head ? i : i + packs * WIDTH);
    }
  }

  /* `use(held, first)`, for this thread's packs, which are LANES apart. Those past the end are -inf. */
  template <class Use> __device__ __forceinline__ void each_batch(Use use) const {
    _Pragma("unroll 1") for (ty_int64 first = lane_in_team(); first < packs; first += LANES * STEPS) {
      logit_pack held[STEPS];
      UNROLLED for (int step = 0; step < STEPS; step++) {
        logit_pack filler;
        UNROLLED for (int i = 0; i < WIDTH; i++) filler.at[i] = written(RESULT(), T_LOWEST);
        held[step].whole = filler.whole;
        if (first + step * LANES < packs) held[step].load((const char *)(logits + column_of(first, step)));
      }
      use(held, first);
    }
  }

  __device__ ty_int64 column_of(ty_int64 first, int step) const { return head + (first + step * LANES) * WIDTH; }
};

FORMULA row row_at(const stored *logits, ty_int64 length) {
  ty_int64 head = min((ty_int64)(-(ty_uint64)logits / sizeof(stored) % WIDTH), length);
  return {in_global(logits), length, head, (length - head) / WIDTH};
}

/* ---- The loss ---- */

/* `sum` is of the exponentials of the logits less the peak. The last two are for smoothing. */
struct row_sums {
  T peak, sum, weights, weighted_gaps;

  __device__ void raise_peak(T least) {
    T higher = fmax(peak, least);
    sum *= exponential<0>(peak - higher);
    peak = higher;
  }
};

FORMULA row_sums sum_row(const gpu_cross_entropy_job &job, const row &own) {
  row_sums sums = {LOWEST_CENTER};
  own.each_odd_element([&](ty_int64 column) {
    T logit = RESULT::read(own.logits[column]);
    sums.raise_peak(logit);
    sums.sum += exponential<0>(logit - sums.peak);
  });
  own.each_batch([&](const logit_pack(&held)[STEPS], ty_int64) {
    T largest = sums.peak, of_batch = 0;
    UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) largest = fmax(largest, held[i / WIDTH][i % WIDTH]);
    sums.raise_peak(largest);
    UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) of_batch += exponential<0>(held[i / WIDTH][i % WIDTH] - largest);
    sums.sum += of_batch;
  });
  sums.raise_peak(across_team(sums.peak, maximum()));
  sums.sum = across_team(sums.sum, adding());
  if (job.smoothing == 0) return sums;
  _Pragma("unroll 4") for (ty_int64 i = lane_in_team(); i < own.length; i += LANES) {
    sums.weights += weight_of(job, i);
    sums.weighted_gaps += weight_of(job, i) * (sums.peak - RESULT::read(own.logits[i]));
  }
  return {sums.peak, sums.sum, across_team(sums.weights, adding()), across_team(sums.weighted_gaps, adding())};
}

/* ---- The gradient, which is mass * e^(logit - peak), less the target ---- */

struct slopes {
  T peak, mass, at_label, spread;
};

FORMULA void write_gradient(const gpu_cross_entropy_job &job, const row &own, ty_int64 label, slopes by, stored *to) {
  bool has_weights = job.weights && job.smoothing != 0;
  auto at = [&](T logit, bool is_label, T weight) {
    return fma(exponential<SOFTMAX_LIFT>(logit - by.peak), by.mass, -by.spread * weight - (is_label ? by.at_label : 0));
  };
  auto write_one = [&](ty_int64 column) {
    T gradient = at(RESULT::read(own.logits[column]), column == label, has_weights ? weight_of(job, column) : 1);
    to[column] = written(RESULT(), gradient);
  };
  if (has_weights) {
    _Pragma("unroll 1") for (ty_int64 i = lane_in_team(); i < own.length; i += LANES) write_one(i);
    return;
  }
  own.each_odd_element(write_one);
  own.each_batch([&](const logit_pack(&held)[STEPS], ty_int64 first) {
    UNROLLED for (int step = 0; step < STEPS; step++) {
      ty_int64 column = own.column_of(first, step);
      int place = (int)min((ty_uint64)(label - column), (ty_uint64)WIDTH);
      logit_pack results;
      UNROLLED for (int i = 0; i < WIDTH; i++) results.at[i] = written(RESULT(), at(held[step][i], i == place, 1));
      if (first + step * LANES < own.packs) __stcs((logit_pack::word *)(to + column), results.whole);
    }
  });
}

TEAM_KERNEL(cross_entropy_of_rows, gpu_cross_entropy_job, job, sizeof(T) == 8 ? 128 : 64) {
  ty_int64 index = team_in_grid(blockIdx.x), label = index < job.rows ? label_of(job, index) : job.ignored_label;
  bool is_counted = counts(job, label);
  row own = row_at((const stored *)job.logits + index * job.logits_step, is_counted ? job.classes : 0);
  T of_label = is_counted ? RESULT::read(own.logits[label - 1]) : 0;
  row_sums sums = sum_row(job, own);
  __syncwarp(); /* the gradient may overwrite the logits */
  if (index >= job.rows) return;
  T uncounted = label == job.ignored_label ? 0 : float_from_bits(0x7fc00000);
  T share = is_counted ? (T)(1 - job.smoothing) * weight_of(job, label - 1) : 0;
  T spread = (T)(job.smoothing / job.classes);

  if (OPERATION & GPU_LOSSES && lane_in_team() == 0) {
    T loss = uncounted, log_sum = log(sums.sum);
    if (is_counted)
      loss = share * (sums.peak - of_label + log_sum) + spread * (sums.weighted_gaps + sums.weights * log_sum);
    else if (label != job.ignored_label)
      report(job.fault, job.blame, TY_FAULT_LABEL, label, job.classes);
    job.terms ? (void)(((T *)job.terms)[index] = loss) : store_loss(job, index, loss);
  }
  if (!(OPERATION & GPU_LOSS_GRADIENT)) return;
  stored *to = (stored *)job.of_logits + index * job.of_logits_step;
  _Pragma("unroll 1") for (ty_int64 i = lane_in_team(); !is_counted && i < job.classes; i += LANES) {
    to[i] = written(RESULT(), uncounted);
  }
  T scale = loss_format::read(((const loss_format::stored *)job.gradient)[index * job.gradient_step]);
  if (job.divisor) scale /= (T)*job.divisor;
  T mass = scale * (share + spread * sums.weights) / sums.sum / (1 << SOFTMAX_LIFT);
  write_gradient(job, own, label - 1, {sums.peak, mass, scale * share, scale * spread}, to);
}

/* One block. It gives the total of the terms, or for a gradient only the divisor. */
TEAM_KERNEL(total_cross_entropy, gpu_cross_entropy_job, job, 64) {
  double loss = 0, weight = 0;
  _Pragma("unroll 4") for (ty_int64 index = threadIdx.x; index < job.rows; index += LANES) {
    ty_int64 label = label_of(job, index);
    if (counts(job, label)) weight += weight_of(job, label - 1);
    if (OPERATION == GPU_LOSSES) loss += ((const T *)job.terms)[index];
  }
  loss = across_team(loss, adding());
  weight = across_team(weight, adding());
  if (threadIdx.x > 0) return;
  if (OPERATION == GPU_LOSS_GRADIENT) *job.divisor = weight;
  if (OPERATION == GPU_LOSSES) store_loss(job, 0, (T)(job.is_mean ? loss / weight : loss));
}
