/* Every operation of the op table: choose the dtypes, broadcast, and map. */
#include "core/complex_maps.h"
#include "core/walk.h"
#include "ops/compose.h"
#include "ops/promotion.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
  ty_op_id op;
  ty_rule rule;
  int count;
  ty_operand operands[TY_MOST_OP_OPERANDS];
  ty_dtype dtype; /* that the operands meet in */
} expression;

static ty_status run_elementwise(ty_job *job);

static const ty_op ops[TY_OP_COUNT] = {
#define X(name, arity, rule, ...)                                                                                      \
  {#name, run_elementwise,                                                                                             \
   TY_TAKES_HOST_VALUES | TY_TAKES_COMPLEX | (TY_RULE_##rule == TY_RULE_TEST && (arity) == 2 ? TY_TAKES_STRINGS : 0)},
    TY_ELEMENTWISE_OPS(X)
#undef X
};

static bool is_mask(const expression *e, int index) { return e->rule == TY_RULE_SELECT && index == 0; }

/* ---- Dtypes ---- */

static ty_status check_mask(const ty_operand *mask) {
  ty_dtype dtype = mask->tensor ? mask->tensor->dtype : ty_scalar_dtype(mask->scalar);
  return dtype == TY_BOOL ? TY_OK : TY_REFUSE("the mask must be bool, got %s", ty_dtype_name(dtype));
}

/* Beside uint64, an integer stands for its bits, also where the arithmetic is in floats. */
static void read_integers_as_unsigned(expression *e) {
  for (ty_operand *operand = e->operands; operand < e->operands + e->count; operand++)
    if (!operand->tensor && operand->scalar.kind == TY_SCALAR_INTEGER && operand->scalar.integer < 0)
      operand->scalar = ty_real(odd_double((uint64_t)operand->scalar.integer, false));
}

static ty_status choose_dtype(expression *e) {
  if (e->rule == TY_RULE_LOGIC) {
    e->dtype = TY_BOOL;
    return TY_OK;
  }
  int masks = e->rule == TY_RULE_SELECT;
  if (masks) TY_TRY(check_mask(&e->operands[0]));
  ty_dtype common;
  TY_TRY(ty_common_dtype(e->operands + masks, e->count - masks, &common));
  e->dtype = common;
  if (ty_is_complex(common)) return TY_OK;

  if (e->rule == TY_RULE_REAL && e->dtype == TY_UINT64) read_integers_as_unsigned(e);
  if (e->rule == TY_RULE_REAL && !ty_is_float(e->dtype)) e->dtype = ty_default_float();
  if (e->rule == TY_RULE_TEST && e->count == 2) TY_TRY(ty_make_comparison_exact(e->op, e->operands, &e->dtype));
  bool takes_bools = e->rule != TY_RULE_NUMERIC && e->rule != TY_RULE_SHIFT;
  bool takes_floats = e->rule != TY_RULE_BITS && e->rule != TY_RULE_SHIFT;
  if (e->dtype == TY_BOOL ? !takes_bools : ty_is_float(e->dtype) && !takes_floats)
    return TY_REFUSE("not defined for %s", ty_dtype_name(e->dtype));
  return TY_OK;
}

/* A scalar on the right shows at once what a GPU could only report late, and may allow a cheaper operation. */
static ty_status consider_right_scalar(expression *e) {
  ty_scalar right = e->operands[1].scalar;
  if (ty_is_integer(e->dtype) && ty_op_rows[e->op].fault == TY_FAULT_DIVISION && right.integer == 0)
    return ty_fault_error(&(ty_fault){TY_FAULT_DIVISION}, false);
  if (e->op != TY_OP_pow) return TY_OK;
  if (ty_is_integer(e->dtype) && e->dtype != TY_UINT64 && right.integer < 0)
    return TY_REFUSE("cannot raise %s to the negative power %" PRId64 ": use a float", ty_dtype_name(e->dtype),
                     right.integer);
  double exponent = ty_scalar_real(right);
  if (exponent == 2) {
    e->op = TY_OP_mul;
    e->operands[1] = e->operands[0];
  } else if (exponent == 3 || (ty_is_float(e->dtype) && (exponent == 0.5 || exponent == -1))) {
    e->op = exponent == 3 ? TY_OP_cube : exponent == 0.5 ? TY_OP_power_of_half : TY_OP_reciprocal;
    e->count = 1;
  }
  return TY_OK;
}

/* Arithmetic on halves is float32's, and keeps a lone value that precise. All else is rounded to the half first. */
static bool is_rounded_first(const expression *e, const ty_tensor *tensor) {
  return ty_is_half(e->dtype) && (e->rule == TY_RULE_TEST || (tensor && ty_ndim(tensor) > 0));
}

/* ---- Running ---- */

static ty_status add_operand(const ty_job *job, const expression *e, int index, ty_walk *walk) {
  const ty_operand *operand = &e->operands[index];
  bool rounded = !is_mask(e, index) && is_rounded_first(e, operand->tensor);
  if (!operand->tensor) return ty_walk_add_scalar(walk, operand->scalar, rounded ? e->dtype : ty_math_dtype(e->dtype));
  ty_tensor *cast = NULL;
  if (rounded && operand->tensor->dtype != e->dtype) TY_TRY(ty_cast(operand->tensor, e->dtype, &cast));
  ty_walk_add_input(job, walk, cast ? cast : operand->tensor);
  return TY_OK;
}

static bool can_write_directly(const expression *e, const ty_tensor *out, ty_dtype dtype) {
  for (int i = 0; i < e->count; i++) {
    const ty_tensor *input = e->operands[i].tensor;
    if (input && ty_may_overlap(input, out) && !ty_same_elements(input, out)) return false;
  }
  return out->dtype == dtype;
}

/* Points at an operand's own shape, unless the operands differ and `widened` has to hold it. */
static ty_status find_shape(const expression *e, ty_shape *widened, const ty_shape **shape) {
  widened->ndim = 0;
  *shape = widened;
  for (int i = 0; i < e->count; i++) {
    const ty_tensor *tensor = e->operands[i].tensor;
    if (!tensor || ty_same_shape(*shape, &tensor->shape)) continue;
    if ((*shape)->ndim == 0) {
      *shape = &tensor->shape;
      continue;
    }
    if (*shape != widened) *widened = **shape;
    *shape = widened;
    TY_TRY(ty_broadcast(widened, &tensor->shape));
  }
  return TY_OK;
}

static ty_status choose_target(ty_job *job, const expression *e, ty_dtype dtype) {
  ty_shape widened;
  const ty_shape *shape;
  TY_TRY(find_shape(e, &widened, &shape));
  if (!job->out || !can_write_directly(e, job->out, dtype)) return ty_prepare_result(job, shape, dtype);
  job->result = job->out;
  return ty_check_out(job, shape, dtype);
}

/* ---- Complex numbers ---- */

static const struct {
  bool has_formula;
  int gives;
} complex_rows[TY_OP_COUNT] = {
#define X(name, arity, gives, expression) [TY_OP_##name] = {true, TY_GIVES_##gives},
    TY_COMPLEX_OPS(X)
#undef X
};

/* These are exact, or nearly, where the way through a logarithm is not. */
static void choose_complex_power(expression *e) {
  enum { LARGEST_WHOLE_POWER = 127 };
  ty_scalar given = e->operands[1].scalar;
  double exponent = ty_scalar_real(given);
  if (ty_scalar_imaginary(given) != 0) return;
  if (exponent == 2) {
    e->op = TY_OP_mul;
    e->operands[1] = e->operands[0];
  } else if (fabs(exponent) == 0.5) {
    e->op = exponent > 0 ? TY_OP_sqrt : TY_OP_rsqrt;
    e->count = 1;
  } else if (exponent == trunc(exponent) && fabs(exponent) <= LARGEST_WHOLE_POWER) {
    e->op = TY_OP_whole_power;
  }
}

static ty_status run_complex(ty_job *job, expression *e) {
  if (!complex_rows[e->op].has_formula) return TY_REFUSE("not defined for complex numbers");
  if (e->op == TY_OP_pow && !e->operands[1].tensor) choose_complex_power(e);
  int gives = complex_rows[e->op].gives;
  ty_dtype dtype = gives == TY_GIVES_BOOL ? TY_BOOL : gives == TY_GIVES_REAL ? ty_real_dtype(e->dtype) : e->dtype;
  TY_TRY(choose_target(job, e, dtype));
  return ty_run_complex_map(job, e->op, e->dtype, job->result, e->operands, e->count);
}

static ty_status take_complex_as_bools(expression *e) {
  for (ty_operand *operand = e->operands; operand < e->operands + e->count; operand++) {
    ty_tensor *mask;
    if (!operand->tensor || !ty_is_complex(operand->tensor->dtype)) continue;
    TY_TRY(ty_cast(operand->tensor, TY_BOOL, &mask));
    operand->tensor = mask;
  }
  return TY_OK;
}

/* ---- Any case ---- */

static ty_status run_any(ty_job *job, ty_op_id op) {
  expression e;
  e.op = op;
  e.rule = ty_op_rows[e.op].rule;
  e.count = job->call->operand_count;
  e.operands[0] = job->operands[0];
  for (int i = 1; i < e.count; i++) e.operands[i] = job->operands[i];
  TY_TRY(choose_dtype(&e));
  if (ty_is_complex(e.dtype)) return run_complex(job, &e);
  if (e.rule == TY_RULE_LOGIC) TY_TRY(take_complex_as_bools(&e));
  if (e.count == 2 && !e.operands[1].tensor) TY_TRY(consider_right_scalar(&e));
  TY_TRY(choose_target(job, &e, e.rule == TY_RULE_TEST ? TY_BOOL : e.dtype));
  if (e.rule == TY_RULE_TEST && e.count == 1 && !ty_is_float(e.dtype))
    return ty_run_fill(job, job->result, ty_truth(op == TY_OP_isfinite));

  ty_map_plan plan;
  plan.op = e.op == TY_OP_add && e.dtype == TY_BOOL ? TY_OP_logical_or : e.op;
  plan.math = ty_math_dtype(e.dtype);
  ty_walk_start(&plan.walk, &job->result->shape);
  ty_walk_add(&plan.walk, job->result);
  for (int i = 0; i < e.count; i++) TY_TRY(add_operand(job, &e, i, &plan.walk));
  return ty_run_map(job, &plan);
}

/* ---- The commonest case has nothing to promote, broadcast or merge ---- */

static bool lies_like(const ty_tensor *tensor, const ty_tensor *model) {
  if (!tensor || tensor->dtype != model->dtype || ty_ndim(tensor) != ty_ndim(model)) return false;
  for (int axis = 0; axis < ty_ndim(model); axis++)
    if (tensor->shape.sizes[axis] != model->shape.sizes[axis] || tensor->strides[axis] != model->strides[axis])
      return false;
  return true;
}

/* The number of elements, or 0 for any other case. */
static int64_t plain_length(const ty_job *job, ty_rule rule) {
  const ty_tensor *first = ty_input(job, 0);
  bool keeps_floats = rule == TY_RULE_ANY || rule == TY_RULE_NUMERIC || rule == TY_RULE_REAL;
  if (!keeps_floats || job->out || !first || !ty_is_float(first->dtype)) return 0;
  for (int i = 1; i < job->call->operand_count; i++)
    if (!lies_like(ty_input(job, i), first)) return 0;
  int64_t length = 1;
  for (int axis = ty_ndim(first) - 1; axis >= 0; length *= first->shape.sizes[axis--])
    if (first->strides[axis] != length) return 0;
  return length;
}

static ty_status run_plain(ty_job *job, ty_op_id op, int64_t length) {
  const ty_tensor *first = ty_input(job, 0), *tensors[TY_PLAN_OPERANDS];
  int count = job->call->operand_count;
  TY_TRY(ty_prepare_result(job, &first->shape, first->dtype));
  tensors[0] = job->result;
  for (int i = 0; i < count; i++) tensors[i + 1] = ty_input(job, i);
  ty_map_plan plan;
  plan.op = op;
  plan.math = ty_math_dtype(first->dtype);
  plan.blame = job->blame;
  ty_walk_in_one_row(&plan.walk, length, tensors, count + 1);
  return job->backend->map(job->queue, &plan);
}

static ty_status run_elementwise(ty_job *job) {
  ty_op_id op = (ty_op_id)(job->call->op - ops);
  int64_t length = plain_length(job, ty_op_rows[op].rule);
  return length > 1 ? run_plain(job, op, length) : run_any(job, op);
}

ty_status ty_elementwise(const ty_op *op, const ty_operand *operands, ty_tensor *out, ty_tensor **result) {
  if (!op) return TY_REFUSE("there is no such operation");
  return ty_dispatch(&(ty_call){op, operands, ty_op_arity(op), out}, result);
}

/* ---- Finding an operation ---- */

const ty_op *ty_elementwise_op(ty_op_id id) { return &ops[id]; }

const ty_op *ty_elementwise_at(int position) {
  return position >= 1 && position <= TY_PUBLIC_OP_COUNT ? &ops[position - 1] : NULL;
}

const ty_op *ty_elementwise_named(const char *name) {
  const ty_op *op;
  for (int position = 1; (op = ty_elementwise_at(position)); position++)
    if (op->name[0] == name[0] && strcmp(op->name, name) == 0) break;
  return op;
}

const char *ty_op_name(const ty_op *op) { return op->name; }

int ty_op_arity(const ty_op *op) { return ty_op_rows[op - ops].arity; }
