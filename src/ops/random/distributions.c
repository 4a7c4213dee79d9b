/* Draws from distributions with parameters: their shapes, dtypes and limits. */
#include "ops/random/distributions.h"

#include "ops/compose.h"
#include "ops/promotion.h"
#include "ops/random/random.h"

#include <math.h>
#include <string.h>

typedef struct {
  ty_distribution_rule rule;
  const ty_shape *shape;
  ty_dtype dtype;
  ty_draw draw;
} drawing;

static bool is_discrete(ty_distribution_rule rule) { return rule == TY_BERNOULLI || rule == TY_POISSON; }

/* ---- Dtypes ---- */

static ty_status choose_dtype(const ty_job *job, const drawing *d, ty_dtype *dtype) {
  TY_TRY(ty_common_dtype(job->operands, job->call->operand_count, dtype));
  *dtype = ty_dtype_or(d->dtype, ty_float_or_default(*dtype));
  TY_TRY(ty_check_dtype(*dtype));
  if (ty_is_float(*dtype) || (is_discrete(d->rule) && ty_is_integer(*dtype))) return TY_OK;
  if (d->rule == TY_BERNOULLI && *dtype == TY_BOOL) return TY_OK;
  const char *others = d->rule == TY_BERNOULLI ? ", an integer or bool" : d->rule == TY_POISSON ? " or an integer" : "";
  return TY_REFUSE("the dtype must be a float%s, got %s", others, ty_dtype_name(*dtype));
}

/* Float32 would turn a p of 1 - 1e-9 into 1, a count into a neighbour, and a rate of 1e-50 into 0. */
static ty_dtype math_for(const ty_job *job, const ty_distribution_plan *plan) {
  bool is_wide = is_discrete(plan->rule) || plan->dtype == TY_FLOAT64;
  for (const ty_operand *operand = job->operands; operand < job->operands + plan->parameter_count; operand++)
    is_wide |=
        operand->tensor ? operand->tensor->dtype == TY_FLOAT64 : !isnormal((float)ty_scalar_real(operand->scalar));
  return is_wide ? TY_FLOAT64 : TY_FLOAT32;
}

/* A count is never ten deviations above its rate. */
static double highest_poisson_rate(ty_dtype dtype) {
  int bits = 8 * ty_size_of(dtype) - !ty_dtypes[dtype].is_unsigned;
  double largest = ty_is_float(dtype) ? ty_dtypes[dtype].largest : ldexp(1, bits) - 1;
  return floor(largest - 10 * sqrt(largest));
}

/* Continuous draws stay off 0, and beta's off 1, so that their logarithms are finite. */
static void set_limits(ty_distribution_plan *plan, ty_dtype of_draws) {
  bool is_beta = plan->rule == TY_BETA || plan->rule == TY_BETA_SLOPE_BY_A || plan->rule == TY_BETA_SLOPE_BY_B;
  plan->least = ty_dtypes[of_draws].smallest_normal;
  plan->most = plan->rule == TY_BERNOULLI ? 1
               : plan->rule == TY_POISSON ? highest_poisson_rate(of_draws)
               : is_beta                  ? 1 - ty_dtypes[of_draws].epsilon / 2
                                          : INFINITY;
}

/* ---- Parameters ---- */

static ty_status find_shape(const ty_job *job, const ty_shape *asked, ty_shape *shape) {
  *shape = asked ? *asked : (ty_shape){0};
  for (int i = 0; i < job->call->operand_count; i++) {
    const ty_tensor *tensor = ty_input(job, i);
    if (tensor) TY_TRY(asked ? ty_check_broadcasts_to(&tensor->shape, asked) : ty_broadcast(shape, &tensor->shape));
  }
  return TY_OK;
}

static ty_status describe_parameter(const ty_job *job, int index, ty_distribution_plan *plan) {
  ty_parameter *parameter = &plan->parameters[index];
  if (!ty_input(job, index)) {
    parameter->value = ty_scalar_real(job->operands[index].scalar);
    if (TY_IS_IN_DOMAIN(plan->rule, parameter->value, plan->most)) return TY_OK;
    ty_fault fault = ty_fault_of_parameter(plan, index, parameter->value);
    return ty_fault_error(&fault, false);
  }
  ty_tensor view = *ty_input(job, index);
  parameter->dtype = view.dtype;
  parameter->step = ty_numel(&view) != 1;
  if (parameter->step) ty_broadcast_view(&view, &job->result->shape);
  return ty_packed_address(&view, &parameter->data);
}

static ty_status run_rule(ty_job *job, const drawing *d, ty_dtype dtype) {
  ty_shape shape;
  TY_TRY(find_shape(job, d->shape, &shape));
  TY_TRY(ty_prepare_result(job, &shape, dtype));
  ty_distribution_plan plan;
  memset(&plan, 0, sizeof plan); /* with its padding, as a program compares plans by their bytes */
  plan.rule = d->rule;
  plan.parameter_count = job->call->operand_count;
  plan.dtype = dtype;
  plan.math = math_for(job, &plan);
  plan.fill = (ty_fill_parameters){ty_numel(job->result), d->draw.seed, d->draw.number};
  plan.result = ty_address(job->result);
  plan.blame = job->blame;
  set_limits(&plan, ty_is_slope(d->rule) ? d->dtype : dtype);
  for (int i = 0; i < plan.parameter_count; i++) TY_TRY(describe_parameter(job, i, &plan));
  return plan.fill.count > 0 ? job->backend->distribution(job->queue, &plan) : TY_OK;
}

/* ---- The operations ---- */

static ty_status make_draws(ty_job *job) {
  ty_dtype dtype;
  TY_TRY(choose_dtype(job, job->call->arguments, &dtype));
  return run_rule(job, job->call->arguments, dtype);
}

ty_status ty_draw_from(ty_distribution_rule rule, ty_generator *generator, const ty_operand *parameters,
                       const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  static const ty_op ops[] = {[TY_BERNOULLI] = {"bernoulli", make_draws},
                              [TY_POISSON] = {"poisson", make_draws},
                              [TY_EXPONENTIAL] = {"exponential", make_draws},
                              [TY_GAMMA] = {"gamma", make_draws},
                              [TY_BETA] = {"beta", make_draws}};
  drawing d = {rule, shape, dtype, ty_begin_draw(generator)};
  ty_call call = {&ops[rule], parameters, ty_parameter_count(rule), .arena = arena, .arguments = &d};
  return ty_end_draw(d.draw, ty_dispatch(&call, result));
}

static ty_status make_slopes(ty_job *job) {
  const drawing *d = job->call->arguments;
  if (!ty_is_float(d->dtype)) return TY_REFUSE("the draws must be floats, got %s", ty_dtype_name(d->dtype));
  return run_rule(job, d, ty_math_dtype(d->dtype));
}

ty_status ty_slope_of_draws(ty_distribution_rule rule, ty_operand a, ty_operand b, const ty_tensor *draws,
                            ty_tensor **result) {
  static const ty_op op = {"slope_of_draws", make_slopes};
  TY_TRY(ty_check_alive(draws));
  drawing d = {rule, &draws->shape, draws->dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(a, b, TY_TENSOR(draws)), .arguments = &d}, result);
}
