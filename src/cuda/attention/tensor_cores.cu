/* The instructions for a warp's matrix products, from compute capability 8.0. A warp holds 8 rows of 16 bytes in one
 * register: lane l has word l % 4 of row l / 4. */
#include "cuda/kernels/factors.cu"

/* Sixteen bytes, or zeros. They arrive by the next await_copies. */
FORMULA void copy_to_shared(void *to, const void *from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((ty_uint32)__cvta_generic_to_shared(to)),
               "l"(__cvta_generic_to_global(from)), "r"(exists ? 16 : 0)
               : "memory");
}

FORMULA void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#define LOAD_MATRICES(form)                                                                                            \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                              \
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])                                            \
               : "r"((ty_uint32)__cvta_generic_to_shared(row))                                                         \
               : "memory")

/* Lane l names row l % 8 of matrix l / 8. */
FORMULA void load_matrices(ty_uint32 (&four)[4], const void *row) { LOAD_MATRICES(""); }
FORMULA void load_transposed(ty_uint32 (&four)[4], const void *row) { LOAD_MATRICES(".trans"); }

#define SHAPE_FOR_float16_format "m16n8k16"
#define SHAPE_FOR_bfloat16_format "m16n8k16"
#define SHAPE_FOR_float32_format "m16n8k8"

/* sums += a * b, for 16 rows and 8 columns, and 32 bytes of depth. `a` is its top left, bottom left, top right and
 * bottom right. b is its top and bottom, each transposed. Of a float32, only the first 11 bits count. */
FORMULA void multiply_add(float *sums, const ty_uint32 *a, const ty_uint32 *b) {
  asm("mma.sync.aligned." JOIN(SHAPE_FOR_, RESULT) ".row.col.f32." FACTOR_TYPE "." FACTOR_TYPE ".f32 "
                                                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* Floats as sums of two parts, each of which tensor cores take whole. An infinity goes in the low part, which meets
 * only high parts. In the high part it would meet low ones of 0 or of the other sign, and make NaN. */
template <int N> struct split_floats {
  ty_uint32 high[N], low[N];

  __device__ void set(int i, float value) {
    float rounded = float_from_bits(bits_of_float(value) + 0x1000 & ~0x1fffU);
    if (!(fabsf(rounded) < INFINITY)) rounded = 0;
    high[i] = bits_of_float(rounded), low[i] = bits_of_float(value - rounded);
  }
};

/* Tensor cores cut each sum off rather than round it. So the small terms are summed apart, where that loses nothing. */
template <int M, int N>
FORMULA void multiply_add(float *large, float *small, const split_floats<M> &a, int in_a, const split_floats<N> &b,
                          int in_b) {
  multiply_add(small, a.low + in_a, b.high + in_b);
  multiply_add(large, a.high + in_a, b.high + in_b);
  multiply_add(small, a.high + in_a, b.low + in_b);
}
