/* Distances between rows, and their gradient: see cdist_loops.h. */
#include "cpu/cpu.h"
#include "cpu/products/parts.h"

static const ty_extent LARGEST_PART = {256, TY_CDIST_ROWS};

typedef struct {
  const ty_cdist_plan *plan;
  const ty_cdist_gradient_plan *gradient; /* or NULL */
  ty_parts parts;
} distance_job;

static void run_parts(void *context, int64_t begin, int64_t end) {
  const distance_job *job = context;
  const ty_loops *loops = ty_loops_for(job->plan->dtype);
  for (int64_t number = begin; number < end; number++) {
    ty_matrix_part part = ty_part_at(&job->parts, number);
    if (job->gradient)
      loops->add_up_slopes(job->gradient, &part);
    else
      loops->measure_distances(job->plan, &part);
  }
}

/* Vectors run along the other rows. If there is only one, the operands can change places. */
ty_status ty_cpu_cdist(const ty_queue *queue, const ty_cdist_plan *plan) {
  if (plan->other_rows == 1 && plan->rows > 1) {
    ty_cdist_plan swapped = *plan;
    swapped.a = plan->b, swapped.b = plan->a, swapped.rows = 1, swapped.other_rows = plan->rows;
    return ty_cpu_cdist(queue, &swapped);
  }
  distance_job job = {plan, NULL,
                      ty_cut_matrices(plan->batches, (ty_extent){plan->other_rows, plan->rows}, LARGEST_PART)};
  ty_parallel(job.parts.count, ty_grain_of_parts(&job.parts, plan->length), run_parts, &job);
  return TY_OK;
}

ty_status ty_cpu_cdist_gradient(const ty_queue *queue, const ty_cdist_gradient_plan *plan) {
  (void)queue;
  const ty_cdist_plan *of = &plan->of;
  distance_job job = {of, plan,
                      ty_cut_matrices(of->batches * plan->runs, (ty_extent){of->length, of->rows}, LARGEST_PART)};
  ty_parallel(job.parts.count, ty_grain_of_parts(&job.parts, ty_min(plan->run_length, of->other_rows)), run_parts,
              &job);
  return TY_OK;
}
