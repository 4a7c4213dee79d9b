/* A warp's products of halves, from compute capability 8.0. It holds an 8 by 8 matrix in one register: lane l has
 * columns 2 * (l % 4) and the next, of row l / 4. */

#define NAME_OF_float16_format "f16"
#define NAME_OF_bfloat16_format "bf16"
#define HALF_NAME JOIN(NAME_OF_, RESULT)

/* Lane l names row l % 8 of matrix l / 8. */
FORMULA void load_matrices(ty_uint32 (&four)[4], const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
               : "r"((ty_uint32)__cvta_generic_to_shared(row))
               : "memory");
}

/* sums += a * b. The 16 by 16 `a` is its top left, bottom left, top right and bottom right. The 16 by 8 `b` is its top
 * and bottom, each transposed. */
FORMULA void multiply_add(float (&sums)[4], const ty_uint32 (&a)[4], const ty_uint32 *b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF_NAME "." HALF_NAME ".f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

FORMULA ty_uint32 pair_of(float first, float second) {
  ty_uint32 pair;
  asm("cvt.rn." HALF_NAME "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}
