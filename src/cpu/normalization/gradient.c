/* The gradients of softmax and the norms. The rows are cut into bands, whose number does not depend on the threads.
 * Each band has sums of its own for the parameters, which are added in order. */
#include "cpu/normalization/gradient.h"

#include "cpu/floats.h"
#include "cpu/staging.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_BANDS = 64, LEAST_BAND = 1 << 14, FEWEST_SUMMED_ROWS = 8, STAGED_ELEMENTS = 1024 };
enum { DATA, GRADIENT, RESULT, STAGED_ARRAYS };

typedef struct {
  const ty_normalize_plan *plan;
  const ty_loops *loops;
  int64_t band_rows, staged_rows;
  int slots;
  char *weight;                     /* of the math dtype */
  float *staging;                   /* for a half type: the arrays of each slot */
  double *sums;                     /* two rows for each band, or NULL */
  atomic_bool is_taken[MOST_BANDS]; /* a thread takes the first free slot, whose arrays the cache may still hold */
} gradient_job;

static void differentiate_some(const gradient_job *job, int64_t band, int slot, int64_t first, int64_t count) {
  const ty_normalize_plan *plan = job->plan;
  int64_t offset = first * plan->length * ty_size_of(plan->dtype), elements = count * plan->length;
  char *arrays[] = {(char *)plan->data + offset, (char *)plan->gradient + offset, plan->result + offset};
  for (int i = 0; job->staging && i < STAGED_ARRAYS; i++) {
    float *staged = job->staging + ((int64_t)slot * STAGED_ARRAYS + i) * job->staged_rows * plan->length;
    if (i != RESULT) job->loops->from[plan->dtype](elements, staged, arrays[i]);
    arrays[i] = (char *)staged;
  }
  double *sums = job->sums ? job->sums + 2 * band * plan->length : NULL;
  job->loops->differentiate_rows(&(ty_gradient_rows){plan, count, arrays[DATA], arrays[GRADIENT], job->weight,
                                                     arrays[RESULT], sums, sums ? sums + plan->length : NULL});
  if (job->staging) ty_conversion(TY_FLOAT32, plan->dtype)(elements, plan->result + offset, arrays[RESULT]);
}

static void differentiate_bands(void *context, int64_t begin, int64_t end) {
  gradient_job *job = context;
  int64_t length = job->plan->length;
  int slot = 0;
  while (atomic_exchange(&job->is_taken[slot], true)) slot = (slot + 1) % job->slots;
  for (int64_t band = begin; band < end; band++) {
    if (job->sums) memset(job->sums + 2 * band * length, 0, 2 * (size_t)length * sizeof *job->sums);
    int64_t last = ty_min((band + 1) * job->band_rows, job->plan->rows);
    for (int64_t row = band * job->band_rows; row < last; row += job->staged_rows)
      differentiate_some(job, band, slot, row, ty_min(job->staged_rows, last - row));
  }
  job->is_taken[slot] = false;
}

static ty_status prepare_weight(gradient_job *job) {
  const ty_normalize_plan *plan = job->plan;
  ty_dtype math = ty_math_dtype(plan->dtype);
  job->weight = (char *)plan->weight;
  if (!ty_is_norm(plan->rule) || (plan->weight && plan->dtype == math)) return TY_OK;
  TY_TRY(ty_scratch(plan->length * ty_size_of(math), &job->weight));
  if (plan->weight) job->loops->from[plan->dtype](plan->length, job->weight, plan->weight);
  for (int64_t i = 0; !plan->weight && i < plan->length; i++) ty_store_float(math, job->weight, i, 1);
  return TY_OK;
}

static void add_up_bands(const gradient_job *job, int64_t bands) {
  const ty_normalize_plan *plan = job->plan;
  ty_map_loop *add = ty_loops_for(TY_FLOAT64)->map[TY_OP_add];
  for (int64_t band = 1; band < bands; band++)
    add(2 * plan->length, job->sums, job->sums, job->sums + 2 * band * plan->length, NULL, NULL);
  ty_convert_loop *store = ty_conversion(TY_FLOAT64, plan->dtype);
  store(plan->length, plan->weight_gradient, job->sums);
  store(plan->length, plan->bias_gradient, job->sums + plan->length);
}

ty_status ty_cpu_differentiate_rows(const ty_normalize_plan *plan) {
  int64_t fewest = ty_max(ty_ceil_div(LEAST_BAND, plan->length), plan->weight_gradient ? FEWEST_SUMMED_ROWS : 1);
  gradient_job job = {plan, ty_loops_for(ty_math_dtype(plan->dtype)),
                      ty_max(ty_ceil_div(plan->rows, MOST_BANDS), fewest),
                      ty_min(ty_ceil_div(STAGED_ELEMENTS, plan->length), TY_MOST_GRADIENT_ROWS)};
  int64_t bands = ty_ceil_div(plan->rows, job.band_rows), staged = STAGED_ARRAYS * job.staged_rows * plan->length;
  job.slots = (int)ty_min(bands, ty_threads());
  TY_TRY(prepare_weight(&job));
  if (ty_is_half(plan->dtype)) TY_TRY(ty_scratch(job.slots * staged * (int64_t)sizeof *job.staging, &job.staging));
  if (plan->weight_gradient) TY_TRY(ty_scratch(bands * 2 * plan->length * (int64_t)sizeof *job.sums, &job.sums));
  ty_parallel(bands, 1, differentiate_bands, &job);
  if (job.sums) add_up_bands(&job, bands);
  return TY_OK;
}
