/* The elementwise operations. A row gives an operation its enum, its CPU loops, its GPU kernels and its Lua names. */
#pragma once

#include "base/base.h"
#include "base/formulas/types.h"

/* Which dtypes an operation takes, and which it gives. */
typedef enum {
  TY_RULE_ANY,     /* the promoted dtype, bool too */
  TY_RULE_NUMERIC, /* the promoted dtype, but not bool */
  TY_RULE_REAL,    /* floats: the rest become float32 */
  TY_RULE_BITS,    /* bool and integers */
  TY_RULE_SHIFT,   /* integers */
  TY_RULE_TEST,    /* gives bool */
  TY_RULE_LOGIC,   /* takes each operand as a bool */
  TY_RULE_SELECT,  /* a bool mask, then as ANY */
  TY_RULE_HIDDEN   /* for the engine's own use, which chooses the dtypes */
} ty_rule;

/* X(name, operands, rule, fault it can meet, expression for floats, expression for integers and bools)
 * The expressions are in a, b and c of type T, and are both C and CUDA C: see base/formulas. */
/* clang-format off */
#define TY_ELEMENTWISE_OPS(X) \
  X(add,                 2, ANY,     NONE,     a + b,                     plus(a, b)) \
  X(sub,                 2, NUMERIC, NONE,     a - b,                     minus(a, b)) \
  X(add_scaled,          3, NUMERIC, NONE,     a + b * c,                 plus(a, times(b, c))) \
  X(sub_scaled,          3, NUMERIC, NONE,     a - b * c,                 minus(a, times(b, c))) \
  X(mul,                 2, ANY,     NONE,     a * b,                     times(a, b)) \
  X(div,                 2, REAL,    NONE,     a / b,                     0) \
  X(floor_divide,        2, NUMERIC, DIVISION, floor_quotient(a, b),      floor_quotient(a, b)) \
  X(trunc_divide,        2, NUMERIC, DIVISION, whole_quotient(a, b),      whole_quotient(a, b)) \
  X(remainder,           2, NUMERIC, DIVISION, floor_remainder(a, b),     floor_remainder(a, b)) \
  X(fmod,                2, NUMERIC, DIVISION, fmod(a, b),                truncated_remainder(a, b)) \
  X(pow,                 2, NUMERIC, NONE,     pow(a, b),                 integer_power(a, b)) \
  X(neg,                 1, NUMERIC, NONE,     -a,                        minus(0, a)) \
  X(abs,                 1, ANY,     NONE,     fabs(a),                   is_negative(a) ? minus(0, a) : a) \
  X(sign,                1, ANY,     NONE,     (a > 0) - (a < 0),         (a > 0) - is_negative(a)) \
  X(reciprocal,          1, REAL,    NONE,     1 / a,                     0) \
  X(sqrt,                1, REAL,    NONE,     sqrt(a),                   0) \
  X(rsqrt,               1, REAL,    NONE,     1 / sqrt(a),               0) \
  X(hypot,               2, REAL,    NONE,     hypotenuse(a, b),          0) \
  X(exp,                 1, REAL,    NONE,     exp(a),                    0) \
  X(exp2,                1, REAL,    NONE,     exp2(a),                   0) \
  X(expm1,               1, REAL,    NONE,     expm1(a),                  0) \
  X(log,                 1, REAL,    NONE,     log(a),                    0) \
  X(log1p,               1, REAL,    NONE,     log1p(a),                  0) \
  X(log2,                1, REAL,    NONE,     log2(a),                   0) \
  X(log10,               1, REAL,    NONE,     log10(a),                  0) \
  X(logaddexp,           2, REAL,    NONE,     log_add_exp(a, b),         0) \
  X(sin,                 1, REAL,    NONE,     sin(a),                    0) \
  X(cos,                 1, REAL,    NONE,     cos(a),                    0) \
  X(tan,                 1, REAL,    NONE,     tan(a),                    0) \
  X(asin,                1, REAL,    NONE,     asin(a),                   0) \
  X(acos,                1, REAL,    NONE,     acos(a),                   0) \
  X(atan,                1, REAL,    NONE,     atan(a),                   0) \
  X(atan2,               2, REAL,    NONE,     atan2(a, b),               0) \
  X(sinh,                1, REAL,    NONE,     sinh(a),                   0) \
  X(cosh,                1, REAL,    NONE,     cosh(a),                   0) \
  X(tanh,                1, REAL,    NONE,     tanh(a),                   0) \
  X(asinh,               1, REAL,    NONE,     asinh(a),                  0) \
  X(acosh,               1, REAL,    NONE,     acosh(a),                  0) \
  X(atanh,               1, REAL,    NONE,     atanh(a),                  0) \
  X(erf,                 1, REAL,    NONE,     erf(a),                    0) \
  X(erfc,                1, REAL,    NONE,     erfc(a),                   0) \
  X(floor,               1, NUMERIC, NONE,     floor(a),                  a) \
  X(ceil,                1, NUMERIC, NONE,     ceil(a),                   a) \
  X(round,               1, NUMERIC, NONE,     rint(a),                   a) \
  X(trunc,               1, NUMERIC, NONE,     trunc(a),                  a) \
  X(minimum,             2, ANY,     NONE,     smaller(a, b),             smaller(a, b)) \
  X(maximum,             2, ANY,     NONE,     larger(a, b),              larger(a, b)) \
  X(clamp,               3, ANY,     NONE,     smaller(larger(a, b), c),  smaller(larger(a, b), c)) \
  X(lerp,                3, REAL,    NONE,     interpolated(a, b, c),     0) \
  X(where,               3, SELECT,  NONE,     a != 0 ? b : c,            a != 0 ? b : c) \
  X(sigmoid,             1, REAL,    NONE,     logistic(a),               0) \
  X(relu,                1, NUMERIC, NONE,     a < 0 ? 0 : a,             is_negative(a) ? 0 : a) \
  X(leaky_relu,          2, REAL,    NONE,     a * (a > 0 ? 1 : b),       0) \
  X(elu,                 2, REAL,    NONE,     exponential_unit(a, b),    0) \
  X(softplus,            1, REAL,    NONE,     log_add_exp(a, 0),         0) \
  X(where_nonzero,       2, REAL,    NONE,     a != 0 ? b : 0,            0) \
  X(times_sech_squared,  3, REAL,    NONE,     times_sech_squared(a, b, c), 0) \
  X(silu,                1, REAL,    NONE,     a / (1 + exp(-a)),         0) \
  X(gelu,                1, REAL,    NONE,     a / 2 * (1 + erf(a * (T)0.7071067811865476)), 0) \
  X(gelu_tanh,           1, REAL,    NONE,     gelu_by_tanh(a),           0) \
  X(eq,                  2, TEST,    NONE,     a == b,                    a == b) \
  X(ne,                  2, TEST,    NONE,     a != b,                    a != b) \
  X(lt,                  2, TEST,    NONE,     a < b,                     a < b) \
  X(le,                  2, TEST,    NONE,     a <= b,                    a <= b) \
  X(gt,                  2, TEST,    NONE,     a > b,                     a > b) \
  X(ge,                  2, TEST,    NONE,     a >= b,                    a >= b) \
  X(isnan,               1, TEST,    NONE,     a != a,                    0) \
  X(isinf,               1, TEST,    NONE,     fabs(a) == T_HIGHEST,      0) \
  X(isfinite,            1, TEST,    NONE,     fabs(a) < T_HIGHEST,       1) \
  X(logical_and,         2, LOGIC,   NONE,     0,                         a & b) \
  X(logical_or,          2, LOGIC,   NONE,     0,                         a | b) \
  X(logical_xor,         2, LOGIC,   NONE,     0,                         a ^ b) \
  X(logical_not,         1, LOGIC,   NONE,     0,                         !a) \
  X(bitwise_and,         2, BITS,    NONE,     0,                         a & b) \
  X(bitwise_or,          2, BITS,    NONE,     0,                         a | b) \
  X(bitwise_xor,         2, BITS,    NONE,     0,                         a ^ b) \
  X(bitwise_not,         1, BITS,    NONE,     0,                         a ^ (T_IS_BOOL ? 1 : (T)-1)) \
  X(bitwise_left_shift,  2, SHIFT,   NONE,     0,                         shifted_left(a, b)) \
  X(bitwise_right_shift, 2, SHIFT,   NONE,     0,                         shifted_right(a, b)) \
  X(copy,                1, HIDDEN,  NONE,     a,                         a) \
  X(exponent,            1, HIDDEN,  NONE,     exponent_of(a),            0) \
  X(rescale,             3, HIDDEN,  NONE,     rescaled(a, b + c),        0) \
  X(locate,              3, HIDDEN,  POSITION, 0,                         offset_of(a, b, c)) \
  X(locate_label,        3, HIDDEN,  LABEL,    0,                         offset_of(is_negative(a) ? 0 : a, b, c))
/* clang-format on */

typedef enum {
#define X(name, ...) TY_OP_##name,
  TY_ELEMENTWISE_OPS(X)
#undef X
      TY_OP_COUNT
} ty_op_id;

typedef struct {
  const char *name;
  int arity;
  ty_rule rule;
  int fault;
  const char *float_expression, *integer_expression;
} ty_op_row;

TY_FOR_BACKENDS extern const ty_op_row ty_op_rows[TY_OP_COUNT];
