/* New tensors that are empty, or filled with one value or a range. */
#include "ops/creation/create.h"

#include "ops/compose.h"

#include <float.h>
#include <math.h>
#include <string.h>

ty_status ty_create(const ty_op *op, const ty_creation *creation, ty_arena *arena, ty_tensor **result) {
  return ty_dispatch(&(ty_call){op, .arena = arena, .arguments = creation}, result);
}

static ty_status make_empty(ty_job *job) {
  const ty_creation *creation = job->call->arguments;
  return ty_prepare_result(job, creation->shape, creation->dtype);
}

ty_status ty_empty(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"empty", make_empty, TY_UNMANAGED | TY_NO_TRAFFIC | TY_TAKES_COMPLEX};
  return ty_create(&op, &(ty_creation){shape, ty_dtype_or(dtype, ty_default_float())}, arena, result);
}

/* ---- One value ---- */

static ty_status make_full(ty_job *job) {
  const ty_creation *creation = job->call->arguments;
  TY_TRY(make_empty(job));
  return ty_run_fill(job, job->result, creation->value);
}

ty_status ty_full(const ty_shape *shape, ty_scalar value, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"full", make_full, TY_TAKES_COMPLEX};
  return ty_create(&op, &(ty_creation){shape, ty_dtype_or(dtype, ty_scalar_dtype(value)), value}, arena, result);
}

ty_status ty_zeros(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  if (dtype == TY_STRING) return ty_empty(shape, dtype, arena, result);
  return ty_full(shape, ty_integer(0), ty_dtype_or(dtype, ty_default_float()), arena, result);
}

static ty_status make_eye(ty_job *job) {
  ty_tensor *diagonal;
  TY_TRY(make_full(job));
  TY_TRY(ty_diagonal(job->result, 0, 1, 2, &diagonal));
  return ty_run_fill(job, diagonal, ty_integer(1));
}

ty_status ty_eye(int64_t rows, int64_t columns, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"eye", make_eye, TY_TAKES_COMPLEX};
  ty_creation creation = {&(ty_shape){2, {rows, columns}}, ty_dtype_or(dtype, ty_default_float()), ty_integer(0)};
  return ty_create(&op, &creation, arena, result);
}

/* ---- Ranges ---- */

static ty_status fill_by_rule(const ty_job *job, const ty_tensor *target) {
  const ty_creation *creation = job->call->arguments;
  ty_fill_plan plan;
  memset(&plan, 0, sizeof plan); /* with its padding, as a program compares plans by their bytes */
  plan.rule = creation->rule;
  plan.fill = creation->fill;
  plan.dtype = target->dtype;
  plan.data = ty_address(target);
  plan.fill.count = ty_numel(target);
  return plan.fill.count > 0 ? job->backend->fill(job->queue, &plan) : TY_OK;
}

/* A range is real. Both parts of a draw are drawn, and those of a normal one share its variance of 1. */
static ty_status fill_complex(const ty_job *job, int rule) {
  ty_tensor parts = *job->result, *reals;
  parts.dtype = ty_real_dtype(parts.dtype);
  if (rule != TY_UNIFORM && rule != TY_NORMAL) {
    TY_TRY(ty_temporary(job, &parts.shape, parts.dtype, &reals));
    TY_TRY(fill_by_rule(job, reals));
    return ty_run_copy(job, job->result, reals);
  }
  ty_set_contiguous_shape(&parts, &(ty_shape){1, {2 * ty_numel(&parts)}});
  TY_TRY(fill_by_rule(job, &parts));
  return rule == TY_NORMAL ? TY_APPLY_INTO(mul, &parts, TY_TENSOR(&parts), TY_NUMBER(ty_real(M_SQRT1_2))) : TY_OK;
}

ty_status ty_make_filled(ty_job *job) {
  const ty_creation *creation = job->call->arguments;
  TY_TRY(make_empty(job));
  return ty_is_complex(creation->dtype) ? fill_complex(job, creation->rule) : fill_by_rule(job, job->result);
}

ty_status ty_check_ends_fit(ty_scalar first, ty_scalar last, ty_dtype dtype) {
  ty_element_bytes element;
  TY_TRY(ty_check_dtype(dtype));
  TY_TRY(ty_store_scalar(&element, dtype, first));
  return ty_store_scalar(&element, dtype, last);
}

static ty_status too_long_a_range(void) { return TY_REFUSE("the range has more than the limit of 2^57 elements"); }

/* As in Lua's `for`, an integer range takes a float limit as the last integer that is not past it. */
static int64_t integer_limit(ty_scalar last, bool ascends) {
  if (last.kind == TY_SCALAR_INTEGER) return last.integer;
  double whole = ascends ? floor(last.real) : ceil(last.real);
  if (fabs(whole) >= 0x1p63) return whole > 0 ? INT64_MAX : INT64_MIN;
  return (int64_t)whole;
}

static ty_status plan_integer_range(int64_t first, ty_scalar limit, int64_t step, ty_creation *creation) {
  int64_t last = integer_limit(limit, step > 0);
  creation->rule = TY_INTEGER_STEPS;
  creation->fill = (ty_fill_parameters){.start = (uint64_t)first, .increment = (uint64_t)step};
  if (step > 0 ? first > last : first < last) return TY_OK;
  uint64_t steps = step > 0 ? ((uint64_t)last - (uint64_t)first) / (uint64_t)step
                            : ((uint64_t)first - (uint64_t)last) / (0 - (uint64_t)step);
  if (steps >= TY_MAX_ELEMENTS) return too_long_a_range();
  creation->fill.count = (int64_t)steps + 1;
  int64_t reached = (int64_t)((uint64_t)first + steps * (uint64_t)step);
  return ty_check_ends_fit(ty_integer(first), ty_integer(reached), creation->dtype);
}

/* An end that is missed only by rounding, as 0.3 is by three steps of 0.1, is the last element. */
static ty_status plan_real_range(double first, double last, double step, ty_creation *creation) {
  double rounding = fmin(2 * DBL_EPSILON * fmax(fabs(first), fabs(last)) / fabs(step), 1e-3);
  double distance = (last - first) / step, steps = floor(distance + rounding);
  double reached = steps > 0 && distance - steps <= rounding ? last : first + steps * step;
  creation->rule = TY_REAL_STEPS;
  creation->fill = (ty_fill_parameters){.first = first, .step = step, .last = reached};
  if (steps < 0) return TY_OK;
  if (!(steps < (double)TY_MAX_ELEMENTS)) return too_long_a_range();
  creation->fill.count = (int64_t)steps + 1;
  return ty_check_ends_fit(ty_real(first), ty_real(reached), creation->dtype);
}

static ty_status check_finite(const char *name, ty_scalar value) {
  if (value.kind != TY_SCALAR_INTEGER && value.kind != TY_SCALAR_FLOAT) return TY_REFUSE("%s must be a number", name);
  return isfinite(ty_scalar_real(value)) ? TY_OK : TY_REFUSE("%s must be finite, got %g", name, value.real);
}

static ty_scalar as_integer_if_whole(ty_scalar value) {
  bool is_whole = value.kind == TY_SCALAR_FLOAT && value.real == trunc(value.real) && fabs(value.real) < 0x1p63;
  return is_whole ? ty_integer((int64_t)value.real) : value;
}

ty_status ty_range(ty_scalar first, ty_scalar last, ty_scalar step, ty_dtype dtype, ty_arena *arena,
                   ty_tensor **result) {
  static const ty_op op = {"range", ty_make_filled, TY_TAKES_COMPLEX};
  TY_TRY(check_finite("the first value", first));
  TY_TRY(check_finite("the last value", last));
  TY_TRY(check_finite("the step", step));
  if (ty_scalar_real(step) == 0) return TY_REFUSE("the step must not be zero");

  if (dtype != TY_DEFAULT_DTYPE && ty_check_dtype(dtype) == TY_OK && ty_is_integer(dtype))
    first = as_integer_if_whole(first), step = as_integer_if_whole(step);
  bool in_integers = first.kind == TY_SCALAR_INTEGER && step.kind == TY_SCALAR_INTEGER;
  ty_shape shape = {1};
  ty_creation creation = {&shape, ty_dtype_or(dtype, in_integers ? TY_INT64 : ty_default_float())};
  TY_TRY(in_integers ? plan_integer_range(first.integer, last, step.integer, &creation)
                     : plan_real_range(ty_scalar_real(first), ty_scalar_real(last), ty_scalar_real(step), &creation));
  shape.sizes[0] = creation.fill.count;
  return ty_create(&op, &creation, arena, result);
}

static const ty_op linspace = {"linspace", ty_make_filled, TY_TAKES_COMPLEX};

ty_status ty_integer_linspace(int64_t first, int64_t last, int64_t count, ty_dtype dtype, ty_arena *arena,
                              ty_tensor **result) {
  dtype = ty_dtype_or(dtype, ty_default_float());
  TY_TRY(ty_check_dtype(dtype));
  if (!ty_is_integer(dtype) || count > (int64_t)1 << 32)
    return ty_linspace((double)first, (double)last, count, dtype, arena, result);
  TY_TRY(ty_check_ends_fit(ty_integer(first), ty_integer(last), dtype));
  bool ascends = dtype == TY_UINT64 ? (uint64_t)first <= (uint64_t)last : first <= last;
  uint64_t span = ascends ? (uint64_t)last - (uint64_t)first : (uint64_t)first - (uint64_t)last;
  ty_creation creation = {&(ty_shape){1, {count}}, dtype, .rule = TY_INTEGER_SPACING,
                          .fill = {.start = (uint64_t)first, .increment = span, .step = ascends ? 1 : -1}};
  return ty_create(&linspace, &creation, arena, result);
}

ty_status ty_linspace(double first, double last, int64_t count, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  TY_TRY(check_finite("the first value", ty_real(first)));
  TY_TRY(check_finite("the last value", ty_real(last)));
  /* Halving first keeps the distance between two finite ends finite. */
  double step = count > 1 ? fmax(-DBL_MAX, fmin((last / 2 - first / 2) / (double)(count - 1) * 2, DBL_MAX)) : 0;
  ty_creation creation = {&(ty_shape){1, {count}}, ty_dtype_or(dtype, ty_default_float()), .rule = TY_EVEN_SPACING,
                          .fill = {.first = first, .step = step, .last = last}};
  TY_TRY(ty_check_ends_fit(ty_real(first), ty_real(last), creation.dtype));
  return ty_create(&linspace, &creation, arena, result);
}
