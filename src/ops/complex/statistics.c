/* Each is made of the statistics of reals. */
#include "ops/complex/statistics.h"

#include "ops/compose.h"
#include "ops/reductions/statistics.h"

static ty_status join_parts(ty_job *job, ty_statistic_kind kind, ty_op_id joining) {
  ty_tensor *of_part[2];
  for (int part = TY_REAL_PART; part <= TY_IMAGINARY_PART; part++) {
    ty_tensor parts = ty_part_of(*ty_input(job, 0), part);
    TY_TRY(ty_statistic(kind, &parts, job->call->arguments, NULL, &of_part[part]));
  }
  return ty_elementwise(ty_elementwise_op(joining), (ty_operand[]){{of_part[0]}, {of_part[1]}}, job->out, &job->result);
}

ty_status ty_complex_variance(ty_job *job) { return join_parts(job, TY_VARIANCE, TY_OP_add); }

ty_status ty_complex_deviation(ty_job *job) { return join_parts(job, TY_DEVIATION, TY_OP_hypot); }

ty_status ty_complex_norm(ty_job *job) {
  ty_tensor *magnitudes;
  TY_TRY(TY_APPLY(abs, &magnitudes, TY_TENSOR(ty_input(job, 0))));
  return ty_statistic(TY_NORM, magnitudes, job->call->arguments, job->out, &job->result);
}

/* ---- A number is left out if either part is NaN ---- */

static ty_status total_of(const ty_job *job, const ty_tensor *terms, ty_tensor **total) {
  const ty_statistic_options *given = job->call->arguments;
  return ty_reduce(TY_SUM, terms, given->dims, given->count, given->keepdim, TY_DEFAULT_DTYPE, NULL, total);
}

static ty_status add_numbers(const ty_job *job, ty_tensor **are_numbers, ty_tensor **total) {
  ty_operand numbers = TY_TENSOR(ty_input(job, 0));
  ty_tensor *terms;
  TY_TRY(TY_APPLY(eq, are_numbers, numbers, numbers));
  TY_TRY(TY_APPLY(where, &terms, TY_TENSOR(*are_numbers), numbers, TY_NUMBER(ty_integer(0))));
  return total_of(job, terms, total);
}

ty_status ty_complex_nansum(ty_job *job) {
  ty_tensor *are_numbers;
  return add_numbers(job, &are_numbers, &job->result);
}

ty_status ty_complex_nanmean(ty_job *job) {
  ty_tensor *are_numbers, *total, *count;
  TY_TRY(add_numbers(job, &are_numbers, &total));
  TY_TRY(total_of(job, are_numbers, &count));
  return TY_APPLY(div, &job->result, TY_TENSOR(total), TY_TENSOR(count));
}
