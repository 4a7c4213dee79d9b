/* The loops of distributions for one ISA and ELEMENT, which the build defines. First attempts are made in vectors, and
 * the few that are rejected go on one by one. */
#ifndef ELEMENT /* for tools that read this file by itself */
#define ISA baseline
#define ELEMENT float32
#endif

#include "cpu/creation/philox.h"
#include "cpu/random/loops.h"
#include "plans/random/distribution_formulas.h"
#include "plans/random/slope_formulas.h"

/* The elements that COUNTERS counters give, from the index `first` on. */
typedef struct {
  const ty_fill_parameters *fill;
  int64_t first;
  const T *a, *b;
  T least, most;
} batch;

#define EACH_COUNTER(i) VECTORISED for (int64_t i = 0; i < COUNTERS; i++)

static void draw_stream(const ty_fill_parameters *fill, int stream, int64_t first, drawn_words *drawn) {
  draw_words(&(ty_fill_parameters){.seed = fill->seed, .draw = draw_of_stream(fill, stream)}, first, drawn);
}

/* The bits of each element, where groups of `size` share a counter. */
FORMULA void spread_words(const batch *at, int size, ty_uint64 *restrict bits) {
  drawn_words drawn;
  draw_stream(at->fill, 0, at->first / size, &drawn);
  EACH_COUNTER(i) {
    UNROLLED for (int member = 0; member < size; member++) {
      bits[i * size + member] = bits_of_member(drawn_bits(&drawn, i), member, size);
    }
  }
}

static void make_bernoulli(batch at, T *restrict out) {
  enum { GROUP = 4, COUNT = COUNTERS * GROUP };
  ty_uint64 bits[COUNT];
  T undecided = 0;
  spread_words(&at, GROUP, bits);
#pragma omp simd reduction(+ : undecided)
  for (int i = 0; i < COUNT; i++) {
    T margin = bernoulli_margin(at.a[i], bits[i]);
    out[i] = margin > 0 ? 1 : 0;
    undecided += is_undecided(margin) ? 1 : 0;
  }
  for (int i = 0; undecided > 0 && i < COUNT; i++) out[i] = bernoulli_draw(at.a[i], bits[i], at.fill, at.first + i);
}

static void make_exponential(batch at, T *restrict out) {
  enum { COUNT = COUNTERS * RANDOM_GROUP };
  ty_uint64 bits[COUNT];
  spread_words(&at, RANDOM_GROUP, bits);
  VECTORISED for (int i = 0; i < COUNT; i++) out[i] = clamped(exponential_draw(at.a[i], bits[i]), at.least, at.most);
}

static void make_poisson(batch at, T *restrict out) {
  drawn_words drawn;
  draw_stream(at.fill, 0, at.first, &drawn);
  EACH_COUNTER(i) out[i] = portable_exp(-at.a[i]);
  for (int i = 0; i < COUNTERS; i++)
    out[i] = poisson_draw(at.a[i], out[i], drawn_bits(&drawn, i), at.fill, at.first + i);
}

/* Gives whether any needs a boost. */
static bool make_unboosted(const batch *at, int stream, const T *a, T *restrict out) {
  drawn_words drawn;
  bool needs_boost = false;
  draw_stream(at->fill, stream, at->first, &drawn);
  EACH_COUNTER(i) out[i] = gamma_attempt(a[i], drawn_bits(&drawn, i));
  for (int i = 0; i < COUNTERS; i++) {
    if (out[i] == 0) out[i] = unboosted_gamma(a[i], at->fill, stream, at->first + i, 1);
    needs_boost |= a[i] < 1;
  }
  return needs_boost;
}

static void make_gamma(batch at, T *restrict out) {
  drawn_words boosts;
  if (make_unboosted(&at, STREAM_OF_A, at.a, out)) {
    draw_stream(at.fill, STREAM_OF_BOOSTS, at.first, &boosts);
    EACH_COUNTER(i) out[i] = boosted_gamma(out[i], at.a[i], at.b[i], drawn_bits(&boosts, i));
  } else {
    EACH_COUNTER(i) out[i] /= at.b[i];
  }
  EACH_COUNTER(i) out[i] = clamped(out[i], at.least, at.most);
}

static void make_beta(batch at, T *restrict out) {
  T other[COUNTERS];
  drawn_words boosts;
  if (make_unboosted(&at, STREAM_OF_A, at.a, out) | make_unboosted(&at, STREAM_OF_B, at.b, other)) {
    draw_stream(at.fill, STREAM_OF_BOOSTS, at.first, &boosts);
    EACH_COUNTER(i) out[i] = boosted_beta(out[i], other[i], at.a[i], at.b[i], drawn_bits(&boosts, i));
  } else {
    EACH_COUNTER(i) out[i] = share_of(out[i], other[i]);
  }
  EACH_COUNTER(i) out[i] = clamped(out[i], at.least, at.most);
}

/* The series of a batch are summed side by side. The few elements that need another method get one of zeros. */
static void make_gamma_slopes(batch at, const T *draws, T *restrict out) {
  double a[COUNTERS], x[COUNTERS], term[COUNTERS], weight[COUNTERS], sum[COUNTERS], unfinished = 1;
  bool is_summed[COUNTERS];
  for (int i = 0; i < COUNTERS; i++) {
    a[i] = at.a[i], x[i] = (double)draws[i] * at.b[i], term[i] = weight[i] = sum[i] = 0;
    is_summed[i] = draws[i] > at.least && suits_gamma_series(a[i], x[i]);
    if (is_summed[i]) start_gamma_series(a[i], log_of_product(draws[i], at.b[i]), &term[i], &weight[i], &sum[i]);
  }
  for (int n = 1; n <= MOST_TERMS && unfinished > 0; n += 2) {
    unfinished = 0;
#pragma omp simd reduction(+ : unfinished)
    for (int i = 0; i < COUNTERS; i++)
      unfinished += add_gamma_terms(a[i], x[i], n, &term[i], &weight[i], &sum[i]) ? 1 : 0;
  }
  for (int i = 0; i < COUNTERS; i++)
    out[i] = is_summed[i] ? (T)(draws[i] * sum[i])
                          : slope_of_draw(TY_GAMMA_SLOPE, a[i], at.b[i], draws[i], at.least, at.most);
}

static void make(const ty_distribution_plan *plan, int64_t first, int count, void *const *parameters, void *result) {
  const T *a = parameters[0], *b = parameters[1], *draws = parameters[2];
  T *out = result;
  int rule = plan->rule;
  if (rule == TY_BETA_SLOPE_BY_A || rule == TY_BETA_SLOPE_BY_B) {
    for (int i = 0; i < count; i++) out[i] = slope_of_draw(rule, a[i], b[i], draws[i], plan->least, plan->most);
    return;
  }
  for (int done = 0; done < count; done += COUNTERS * TY_DRAWS_PER_COUNTER(rule, sizeof(T))) {
    batch at = {&plan->fill, first + done, a + done, b + done, (T)plan->least, (T)plan->most};
    if (rule == TY_BERNOULLI && T_BITS == 64) make_bernoulli(at, out + done);
    if (rule == TY_POISSON && T_BITS == 64) make_poisson(at, out + done);
    if (rule == TY_EXPONENTIAL) make_exponential(at, out + done);
    if (rule == TY_GAMMA) make_gamma(at, out + done);
    if (rule == TY_BETA) make_beta(at, out + done);
    if (rule == TY_GAMMA_SLOPE) make_gamma_slopes(at, draws + done, out + done);
  }
}

FORMULA bool are_in_domain_of(int rule, T most, const T *values) {
  T outside = 0;
#pragma omp simd reduction(+ : outside)
  for (int i = 0; i < TY_DRAW_BLOCK; i++) outside += TY_IS_IN_DOMAIN(rule, values[i], most) ? 0 : 1;
  return outside == 0;
}

static bool are_in_domain(const ty_distribution_plan *plan, const void *values) {
  return plan->rule <= TY_POISSON ? are_in_domain_of(TY_POISSON, (T)plan->most, values)
                                  : are_in_domain_of(TY_GAMMA, 0, values);
}

const ty_distribution_loops JOIN(JOIN(ty_distribution_loops_, ISA), JOIN(_, ELEMENT)) = {are_in_domain, make};
