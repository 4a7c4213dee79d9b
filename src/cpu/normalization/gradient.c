/* The gradients of softmax and the norms. The rows are cut into bands, whose number does not depend on the threads.
 * Each band has sums of its own for the parameters, which are added in order. */
#include "cpu/normalization/gradient.h"

#include "cpu/floats.h"
#include "cpu/staging.h"

#include <string.h>

enum { MOST_BANDS = 64, LEAST_BAND = 1 << 14, FEWEST_SUMMED_ROWS = 8, STAGED_ELEMENTS = 2048 };
enum { DATA, GRADIENT, RESULT, STAGED_ARRAYS };

typedef struct {
  const ty_normalize_plan *plan;
  const ty_loops *loops;
  int64_t band_rows, staged_rows;
  char *weight;   /* of the math dtype */
  float *staging; /* for a half type: the arrays of each band */
  double *sums;   /* two rows for each band, or NULL */
} gradient_job;

static void differentiate_some(const gradient_job *job, int64_t band, int64_t first, int64_t count) {
  const ty_normalize_plan *plan = job->plan;
  int64_t offset = first * plan->length * ty_size_of(plan->dtype), elements = count * plan->length;
  char *arrays[] = {(char *)plan->data + offset, (char *)plan->gradient + offset, plan->result + offset};
  for (int i = 0; job->staging && i < STAGED_ARRAYS; i++) {
    float *staged = job->staging + (band * STAGED_ARRAYS + i) * job->staged_rows * plan->length;
    if (i != RESULT) job->loops->from[plan->dtype](elements, staged, arrays[i]);
    arrays[i] = (char *)staged;
  }
  double *sums = job->sums ? job->sums + 2 * band * plan->length : NULL;
  int64_t pitch = plan->length * ty_size_of(ty_math_dtype(plan->dtype));
  for (int64_t at = 0; at < count * pitch; at += pitch)
    job->loops->differentiate_row(&(ty_gradient_row){plan, arrays[DATA] + at, arrays[GRADIENT] + at, job->weight,
                                                     arrays[RESULT] + at, sums, sums ? sums + plan->length : NULL});
  ty_convert_loop *narrow = plan->dtype == TY_FLOAT16 ? job->loops->to_float16 : job->loops->to_bfloat16;
  if (job->staging) narrow(elements, plan->result + offset, arrays[RESULT]);
}

static void differentiate_bands(void *context, int64_t begin, int64_t end) {
  const gradient_job *job = context;
  int64_t length = job->plan->length;
  for (int64_t band = begin; band < end; band++) {
    if (job->sums) memset(job->sums + 2 * band * length, 0, 2 * (size_t)length * sizeof *job->sums);
    int64_t last = ty_min((band + 1) * job->band_rows, job->plan->rows);
    for (int64_t row = band * job->band_rows; row < last; row += job->staged_rows)
      differentiate_some(job, band, row, ty_min(job->staged_rows, last - row));
  }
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
  for (int64_t i = 0; i < plan->length; i++) {
    ty_store_float(plan->dtype, plan->weight_gradient, i, job->sums[i]);
    ty_store_float(plan->dtype, plan->bias_gradient, i, job->sums[plan->length + i]);
  }
}

ty_status ty_cpu_differentiate_rows(const ty_normalize_plan *plan) {
  int64_t fewest = ty_max(ty_ceil_div(LEAST_BAND, plan->length), plan->weight_gradient ? FEWEST_SUMMED_ROWS : 1);
  gradient_job job = {plan, ty_loops_for(ty_math_dtype(plan->dtype)),
                      ty_max(ty_ceil_div(plan->rows, MOST_BANDS), fewest), ty_ceil_div(STAGED_ELEMENTS, plan->length)};
  int64_t bands = ty_ceil_div(plan->rows, job.band_rows), staged = STAGED_ARRAYS * job.staged_rows * plan->length;
  TY_TRY(prepare_weight(&job));
  if (ty_is_half(plan->dtype)) TY_TRY(ty_scratch(bands * staged * (int64_t)sizeof *job.staging, &job.staging));
  if (plan->weight_gradient) TY_TRY(ty_scratch(bands * 2 * plan->length * (int64_t)sizeof *job.sums, &job.sums));
  ty_parallel(bands, 2, differentiate_bands, &job);
  if (job.sums) add_up_bands(&job, bands);
  return TY_OK;
}
