/* Resizing the last two dimensions. That is linear, so it and its transpose are each other's derivatives. */
#include "ops/compose.h"

#include <inttypes.h>

enum { LONGEST_AXIS = 1 << 30 };

typedef struct {
  int64_t height, width;
  double down_factor, across_factor; /* or 0, for the ratio of the sizes */
  int filter;
  bool aligns_corners, transposed;
} resample_arguments;

static bool is_power_of_two(double value) { return frexp(value, &(int){0}) == 0.5; }

/* Unless the step is exact, rounding can bring one more output into a window. */
static void bound_taps(ty_resized_axis *axis) {
  bool is_exact = is_power_of_two(axis->step), is_nearest = axis->filter <= TY_NEAREST_EXACT;
  double window = is_nearest                ? 1
                  : axis->filter == TY_AREA ? axis->step + !(is_exact && axis->step >= 1)
                                            : 2 * ty_radius_of(axis->filter) * ty_stretch_of(axis);
  axis->most_taps = (int)fmin(ceil(window), (double)axis->input);
  axis->most_uses = (int)fmin(ceil(window / axis->step) + (is_exact ? 0 : 1 + is_nearest), (double)axis->output);
}

static ty_status describe(const resample_arguments *given, int64_t from, int64_t to, double factor,
                          ty_resized_axis *axis) {
  int64_t input = given->transposed ? to : from, output = given->transposed ? from : to;
  *axis = (ty_resized_axis){input, output, 1, given->filter, 1, 1, given->aligns_corners};
  if (input < 1 || output < 1) return TY_REFUSE("cannot resize %" PRId64 " elements to %" PRId64, input, output);
  if (given->aligns_corners)
    axis->step = output > 1 ? (double)(input - 1) / (double)(output - 1) : input == 1;
  else
    axis->step = factor > 0 && given->filter != TY_AREA ? 1 / factor : (double)input / (double)output;
  if (!(axis->step * (double)output < (double)input + 1) && !given->aligns_corners)
    return TY_REFUSE("a factor of %g does not make %" PRId64 " elements of %" PRId64, factor, output, input);
  /* Where a factor near 1 leaves the size as it is, PyTorch applies it only with these two filters. */
  bool heeds_factor = given->filter == TY_NEAREST_EXACT || given->filter == TY_CUBIC;
  axis->is_kept = input == output && (axis->step == 1 || !heeds_factor);
  if (axis->is_kept) return TY_OK;
  if (ty_max(input, output) > LONGEST_AXIS)
    return TY_REFUSE("a resized dimension can have %d elements, got %" PRId64, LONGEST_AXIS, ty_max(input, output));
  bound_taps(axis);
  return TY_OK;
}

/* Pillow clamps between the two axes, so for a filter that overshoots their order shows. This is its choice. */
static ty_pass_order order_for(const ty_resample_plan *plan) {
  if (plan->dtype != TY_UINT8 || ty_radius_of(plan->down.filter) == 1) return TY_ANY_ORDER;
  int64_t lost_rows = plan->down.input - plan->down.output, lost_columns = plan->across.input - plan->across.output;
  return lost_rows > ty_max(2 * lost_columns, 0) ? TY_DOWN_FIRST : TY_ACROSS_FIRST;
}

static ty_status resample(ty_job *job) {
  const resample_arguments *given = job->call->arguments;
  const ty_tensor *x = ty_input(job, 0);
  ty_resample_plan plan = {x->dtype, given->transposed};
  ty_shape shape = x->shape;
  if (shape.ndim < 2) return TY_REFUSE("expected at least 2 dimensions, got shape %s", ty_shape_text(&shape).text);
  int64_t *sizes = &shape.sizes[shape.ndim - 2];
  TY_TRY(describe(given, sizes[0], given->height, given->down_factor, &plan.down));
  TY_TRY(describe(given, sizes[1], given->width, given->across_factor, &plan.across));
  if (!ty_is_float(x->dtype) && !ty_only_picks(&plan) && (x->dtype != TY_UINT8 || plan.transposed))
    return TY_REFUSE("expected floats or uint8, got %s", ty_dtype_name(x->dtype));
  sizes[0] = given->height, sizes[1] = given->width;
  TY_TRY(ty_prepare_result(job, &shape, x->dtype));
  plan.planes = ty_size_between(&shape, 0, shape.ndim - 2);
  plan.channels = shape.ndim > 2 ? sizes[-1] : 1;
  if (plan.planes == 0) return TY_OK;
  if (plan.down.is_kept && plan.across.is_kept) return ty_run_copy(job, job->result, x);
  plan.order = order_for(&plan);
  plan.result = ty_address(job->result);
  TY_TRY(ty_packed_address(x, &plan.source));
  return job->backend->resample(job->queue, &plan);
}

ty_status ty_resample(const ty_tensor *x, int64_t height, int64_t width, double down_factor, double across_factor,
                      int filter, bool align_corners, bool transposed, ty_tensor **result) {
  static const ty_op op = {"interpolate", resample};
  resample_arguments given = {height, width, down_factor, across_factor, filter, align_corners, transposed};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x)), .arguments = &given}, result);
}
