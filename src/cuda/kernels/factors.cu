/* What kernels on tensor cores share. Their factors have the dtype of RESULT. */

/* What tensor cores call the dtype. */
#define FACTOR_TYPE JOIN(FACTOR_TYPE_OF_, RESULT)
#define FACTOR_TYPE_OF_float16_format "f16"
#define FACTOR_TYPE_OF_bfloat16_format "bf16"
#define FACTOR_TYPE_OF_float32_format "tf32"

template <class Layout> FORMULA Layout &in_shared_memory() {
  static_assert(sizeof(Layout) <= SHARED_BYTES);
  extern __shared__ __align__(1024) char dynamic_shared[];
  return *(Layout *)dynamic_shared;
}

/* Two halves in a word. */
FORMULA ty_uint32 pair_of(float first, float second) {
  ty_uint32 pair;
  asm("cvt.rn." FACTOR_TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}
