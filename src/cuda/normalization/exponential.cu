/* The exponential of softmax and cross entropy. */

/* Finite, so that a tile of only -inf has a sum of 0. */
constexpr T LOWEST_CENTER = sizeof(T) == 8 ? -0x1.fffffffffffffp1023 : -0x1.fffffep127;

/* e^x * 2^LIFT. For a half type the hardware's estimate is ample, but it has no subnormal results. */
template <int LIFT> FORMULA T exponential(T x) {
  if (!is_half<RESULT>) return exp(x) * (1 << LIFT);
  float power = fmaf(x, 1.44269504F, LIFT);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
}

/* This lift keeps every result that a bfloat16 can hold above float32's subnormals. */
constexpr int SOFTMAX_LIFT = is_half<RESULT> ? 8 : 0;
