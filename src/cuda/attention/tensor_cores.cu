/* The instructions for products of halves, from compute capability 8.0. A warp holds an 8 by 8 matrix in one register:
 * lane l has columns 2 * (l % 4) and the next, of row l / 4. */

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

/* sums += a * b. The 16 by 16 `a` is its top left, bottom left, top right and bottom right. The 16 by 8 b is its top
 * and bottom, each transposed. `sums` has a lane's two columns of the top, then of the bottom. */
#define X(format, type)                                                                                                \
  FORMULA void multiply_add(format, float(&sums)[4], const ty_uint32(&a)[4], ty_uint32 top, ty_uint32 bottom) {        \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                        \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                     \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                          \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(top), "r"(bottom));                                 \
  }                                                                                                                    \
  FORMULA ty_uint32 pair_of(format, float first, float second) {                                                       \
    ty_uint32 pair;                                                                                                    \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));                                   \
    return pair;                                                                                                       \
  }
X(float16_format, "f16")
X(bfloat16_format, "bf16")
#undef X

FORMULA float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}
