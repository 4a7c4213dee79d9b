/* Complex products. A task takes neighbouring columns, or one run of a row. */
#include "cpu/complex/loops.h"
#include "cpu/cpu.h"
#include "cpu/tiles.h"

enum { MOST_COLUMNS = 256, RUN_LENGTH = 16 << 10 };
/* One product waits for each multiplication, so a row of at least two such widths is taken as columns. */
enum { ROW_WIDTH = 2 * TY_COMPLEX_LANES };

typedef struct {
  ty_complex_product_plan plan;
  const ty_complex_loops *loops;
  int64_t parts; /* the groups of columns, or the runs, of each outer index */
} product_job;

static void write_products(const ty_complex_product_plan *plan, int64_t first, int64_t count, const double *re,
                           const double *im) {
  float *narrow = (float *)plan->result + 2 * first;
  double *wide = (double *)plan->result + 2 * first;
  for (int64_t i = 0; i < count; i++) {
    if (plan->result_dtype == TY_COMPLEX64)
      narrow[2 * i] = (float)re[i], narrow[2 * i + 1] = (float)im[i];
    else
      wide[2 * i] = re[i], wide[2 * i + 1] = im[i];
  }
}

/* Those from element `first` on, whose rows are `pitch` elements apart. */
static ty_complex_factors factors_at(const ty_complex_product_plan *plan, int64_t first, int64_t pitch,
                                     ty_extent extent) {
  int64_t offset = first * ty_size_of(plan->dtype);
  return (ty_complex_factors){plan->factors + offset, plan->is_running ? plan->result + offset : NULL, pitch, extent};
}

static void multiply_columns(void *context, int64_t begin, int64_t end) {
  const product_job *job = context;
  ty_around_axis sizes = job->plan.sizes;
  double re[MOST_COLUMNS], im[MOST_COLUMNS];
  for (int64_t task = begin; task < end; task++) {
    int64_t outer = task / job->parts, left = task % job->parts * MOST_COLUMNS;
    ty_extent extent = {ty_min(MOST_COLUMNS, sizes.inner - left), sizes.along};
    ty_complex_factors factors = factors_at(&job->plan, outer * sizes.along * sizes.inner + left, sizes.inner, extent);
    job->loops->multiply_down(&factors, re, im);
    if (!job->plan.is_running) write_products(&job->plan, outer * sizes.inner + left, extent.width, re, im);
  }
}

static void multiply_runs(void *context, int64_t begin, int64_t end) {
  const product_job *job = context;
  int64_t along = job->plan.sizes.along;
  double re[ROW_WIDTH + 1], im[ROW_WIDTH + 1];
  for (int64_t task = begin; task < end; task++) {
    int64_t start = task % job->parts * RUN_LENGTH, first = task / job->parts * along + start;
    int64_t length = ty_min(RUN_LENGTH, along - start), odd = length % ROW_WIDTH;
    int count = length < ROW_WIDTH ? 0 : ROW_WIDTH;
    ty_complex_factors rows = factors_at(&job->plan, first, ROW_WIDTH, (ty_extent){ROW_WIDTH, length / ROW_WIDTH});
    ty_complex_factors rest = factors_at(&job->plan, first + length - odd, 1, (ty_extent){1, odd});
    if (count > 0) job->loops->multiply_down(&rows, re, im);
    if (count == 0 || odd > 0) {
      job->loops->multiply_down(&rest, re + count, im + count);
      count++;
    }
    for (; count > 1; count -= count / 2)
      for (int i = 0, other = count - count / 2; other < count; i++, other++)
        ty_multiply_wide(&re[i], &im[i], re[other], im[other]);
    write_products(&job->plan, task, 1, re, im);
  }
}

ty_status ty_cpu_complex_product(const ty_queue *queue, const ty_complex_product_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  product_job job = {*plan, ty_complex_loops_for(plan->dtype), ty_ceil_div(sizes.inner, MOST_COLUMNS)};
  int64_t per_thread = TY_BYTES_PER_THREAD / ty_size_of(TY_COMPLEX128);
  if (plan->is_running || sizes.inner > 1 || sizes.along < 2 * ROW_WIDTH) {
    ty_parallel(sizes.outer * job.parts, per_thread / (sizes.along * ty_min(sizes.inner, MOST_COLUMNS)),
                multiply_columns, &job);
    return TY_OK;
  }
  job.parts = ty_ceil_div(sizes.along, RUN_LENGTH);
  if (job.parts > 1) {
    job.plan.result_dtype = TY_COMPLEX128;
    TY_TRY(ty_scratch(sizes.outer * job.parts * ty_size_of(TY_COMPLEX128), &job.plan.result));
  }
  ty_parallel(sizes.outer * job.parts, per_thread / ty_min(sizes.along, RUN_LENGTH), multiply_runs, &job);
  if (job.parts == 1) return TY_OK;
  ty_complex_product_plan of_runs = {TY_COMPLEX128,   plan->result_dtype, false, {sizes.outer, job.parts, 1},
                                     job.plan.result, plan->result};
  return ty_cpu_complex_product(queue, &of_runs);
}
