/* Cheaper formulas for a result that is rounded to a half type. Those of float32 take longer than the memory traffic of
 * a half does. These are right to about 16 bits, and have the same limits, signs of zero and subnormal tails.
 *
 * chain_source.c puts this file in one namespace with the operations. So a function here hides that of its name, and
 * an op_NAME here is preferred to the template that the op table gives. */

constexpr float LOG2_OF_E = 1.44269504F, LOG_OF_2 = 0.693147181F;

/* ---- One instruction each, which takes subnormals as 0 ---- */

FORMULA float quick_exp2(float a) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

FORMULA float quick_reciprocal(float a) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

/* ---- Exponentials and logarithms. A series takes over where a difference would cancel. ---- */

/* Some derivatives compute in float64. */
FORMULA double exp(double a) { return ::exp(a); }
FORMULA double log(double a) { return ::log(a); }

/* Squaring reaches the subnormals. */
FORMULA float exp(float a) {
  float root = quick_exp2(a * (LOG2_OF_E / 2));
  return root * root;
}

FORMULA float expm1(float a) {
  return fabs(a) < 1.0F / 32 ? a * fma(a, fma(a, 1.0F / 6, 0.5F), 1.0F) : quick_exp2(a * LOG2_OF_E) - 1;
}

FORMULA float log_of(float a, float less_one) {
  float series = less_one * fma(less_one, fma(less_one, 1.0F / 3, -0.5F), 1.0F);
  return fabs(less_one) < 1.0F / 32 ? series : __log2f(a) * LOG_OF_2;
}

FORMULA float log(float a) { return log_of(a, a - 1); }
FORMULA float log1p(float a) { return log_of(a + 1, a); }
FORMULA float op_log2(float a) { return log(a) * LOG2_OF_E; }
FORMULA float op_log10(float a) { return log(a) * 0.434294482F; }
FORMULA float op_rsqrt(float a) { return rsqrtf(a); }
FORMULA float op_softplus(float a) { return fmax(a, 0.0F) + log1p(exp(-fabs(a))); }
FORMULA float exponential_unit(float a, float alpha) { return larger(a, 0) + alpha * expm1(smaller(a, 0)); }

/* The card's own instruction is right to only 11 bits. */
FORMULA float tanh(float a) {
  float far = fma(quick_reciprocal(quick_exp2(a * (2 * LOG2_OF_E)) + 1), -2.0F, 1.0F);
  return fabs(a) < 1.0F / 16 ? a * fma(a * a, -1.0F / 3, 1.0F) : far;
}

FORMULA float logistic(float a) {
  float small = exp(-fabs(a));
  return (a < 0 ? small : 1) * quick_reciprocal(1 + small);
}

FORMULA float times_sech_squared(float value, float a, float scale) {
  float small = exp(-fabs(scale * a)), root = 2 * scale * small * quick_reciprocal(fma(small, small, 1.0F));
  return value * root * root;
}

/* ---- The normal distribution ---- */

FORMULA float bell(float a) {
  float root = quick_exp2(a * a * (-LOG2_OF_E / 4));
  return root * root;
}

/* The probability above `magnitude`, over its bell. The polynomial is a minimax fit, with a relative error of 1e-6. */
FORMULA float tail_ratio(float magnitude) {
  constexpr float COEFFICIENTS[] = {0.210130907F,  -0.0834840181F, 0.152436333F,
                                    0.0788651829F, 0.107377195F,   0.104567283F};
  float t = quick_reciprocal(fma(magnitude, 0.2625F, 1.0F)), sum = -0.0698924697F;
  _Pragma("unroll") for (float coefficient : COEFFICIENTS) sum = fma(sum, t, coefficient);
  return sum * t;
}

FORMULA float normal_below(float a) {
  float tail = tail_ratio(fabs(a)) * bell(a);
  return a < 0 ? tail : 1 - tail;
}

FORMULA float erfc(float a) { return 2 * normal_below(a * -1.41421356F); }

FORMULA float erf(float a) {
  float series = a * fma(a * a, fma(a * a, 0.112837917F, -0.376126389F), 1.12837917F);
  return fabs(a) < 0.25F ? series : copysign(1 - erfc(fabs(a)), a);
}

/* ---- Activations. The slopes of each at a and -a add up to 1, and the one at the left has no cancellation. ---- */

constexpr float GELU_LINEAR = 1.59576912F, GELU_CUBIC = GELU_LINEAR * 0.044715F;

FORMULA float op_silu(float a) { return a * logistic(a); }
FORMULA float op_gelu(float a) { return a * normal_below(a); }
FORMULA float op_gelu_tanh(float a) { return a * logistic(a * fma(a * a, GELU_CUBIC, GELU_LINEAR)); }

/* Further out the slopes are flat, and the formulas would multiply 0 by infinity. */
FORMULA float bounded_magnitude(float a) { return fabs(a) > 1000 ? 1000 : fabs(a); }
FORMULA float times_slope(float g, float a, float at_left) { return g * (a < 0 ? at_left : 1 - at_left); }

/* Of a * logistic(f(a)) at -m, given f(m) and m * f'(m). */
FORMULA float slope_of_gate(float gate, float growth) {
  float small = exp(-gate), share = quick_reciprocal(1 + small);
  return small * (share * fma(-growth, share, 1.0F));
}

FORMULA float op_silu_by_a(float g, float a) {
  float m = bounded_magnitude(a);
  return times_slope(g, a, slope_of_gate(m, m));
}

FORMULA float op_gelu_by_input(float g, float a) {
  float m = bounded_magnitude(a);
  return times_slope(g, a, fma(m, -0.398942280F, tail_ratio(m)) * bell(m));
}

FORMULA float op_gelu_tanh_by_input(float g, float a) {
  float m = bounded_magnitude(a);
  float gate = m * fma(m * m, GELU_CUBIC, GELU_LINEAR), growth = m * fma(m * m, 3 * GELU_CUBIC, GELU_LINEAR);
  return times_slope(g, a, slope_of_gate(gate, growth));
}
