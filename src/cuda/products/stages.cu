/* A *stage* is some columns of a strip of 16 weight rows. A warp copies it to shared memory, and multiplies it there by
 * up to TILE_ROWS rows of x on tensor cores. Lane 4p + q has the weight rows 2p and 2p + 1. It reads row p of each
 * eight of x, and gets the sums for their rows 2q and 2q + 1. Which columns a lane takes is free, so long as it takes
 * the same of both factors. */
#include "cuda/attention/tensor_cores.cu"
#include "cuda/products/projections_job.h"
#include "plans/quantized/tile_formulas.h"

constexpr int EIGHTS = (TILE_ROWS + 7) / 8, CHUNK = 16;

FORMULA int own_lane() { return threadIdx.x % GPU_WARP; }
FORMULA int own_pair() { return own_lane() / 4; }
FORMULA int own_quarter() { return threadIdx.x % 4; }

/* Weights are read once, so they should not drive anything else from the cache. */
FORMULA void copy_weights(void *to, const void *from, bool exists) {
  ty_uint64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  asm volatile(
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"((ty_uint32)__cvta_generic_to_shared(to)),
      "l"(__cvta_generic_to_global(from)), "r"(exists ? CHUNK : 0), "l"(policy)
      : "memory");
}

/* The rows of x that this lane reads. They are in shared memory, with zeros up to a whole stage, unless they are too
 * WIDE for it. */
struct own_rows {
  const RESULT::stored *starts[EIGHTS];
  int length;

  template <class Word> __device__ Word at(int eight, int column) const {
    return !WIDE || column < length ? *(const Word *)(starts[eight] + column) : Word{};
  }
};

/* For a single row, the four lanes of a pair have shares of its sums, at 0 and 2. */
typedef float own_sums[EIGHTS][4];

/* ---- Dense weights. A stage has WIDTH columns. ---- */

struct dense_stage {
  static constexpr int FORMAT = GPU_DENSE, COLUMN_COUNT = WIDTH, CHUNKS = WIDTH * 2 / CHUNK, TURNS = CHUNKS / 4;
  uint4 x[TURNS][EIGHTS];

  /* Neighbouring pairs read different banks. */
  static __device__ int place_of(int row, int chunk) { return (row * CHUNKS + (chunk ^ row / 2 % 2 * 4)) * CHUNK; }

  static __device__ void request(char *slot, const gpu_projection &part, int strip, int stage, int k) {
    int chunk = own_lane() % CHUNKS, first_row = own_lane() / CHUNKS, column = stage * WIDTH + chunk * 8;
    int rows = column < k ? part.n - strip * TY_STRIP_ROWS : 0;
    const char *from = part.weights + strip * part.strip_bytes + column * 2;
    UNROLLED for (int i = 0; i < TY_STRIP_ROWS; i += GPU_WARP / CHUNKS) {
      int row = first_row + i;
      copy_weights(slot + place_of(row, chunk), from + row * k * 2, row < rows);
    }
  }

  __device__ void load(const own_rows &rows, int stage) {
    UNROLLED for (int turn = 0; turn < TURNS; turn++) {
      UNROLLED for (int eight = 0; eight < EIGHTS; eight++) {
        x[turn][eight] = rows.at<uint4>(eight, stage * WIDTH + (4 * turn + own_quarter()) * 8);
      }
    }
  }

  __device__ void multiply(const char *slot, own_sums &sums) const {
    UNROLLED for (int turn = 0; turn < TURNS; turn++) {
      uint4 top = *(const uint4 *)(slot + place_of(2 * own_pair(), 4 * turn + own_quarter()));
      uint4 bottom = *(const uint4 *)(slot + place_of(2 * own_pair() + 1, 4 * turn + own_quarter()));
      const ty_uint32 first[] = {top.x, bottom.x, top.y, bottom.y}, second[] = {top.z, bottom.z, top.w, bottom.w};
      UNROLLED for (int eight = 0; eight < EIGHTS; eight++) {
        multiply_add(sums[eight], first, &x[turn][eight].x);
        multiply_add(sums[eight], second, &x[turn][eight].z);
      }
    }
    if (TILE_ROWS == 1 && own_quarter() > 0) sums[0][0] = sums[0][2] = 0;
  }
};

/* ---- Quantised weights. Tensor cores multiply the codes, which is exact, and the scales are applied to the sums. ----
 */

/* Under this top byte, a low byte below 128 makes the half BASE + that byte, with no conversion. */
constexpr bool IS_BFLOAT = is_same_text(FACTOR_TYPE, "bf16");
constexpr ty_uint32 TOP_BYTES = IS_BFLOAT ? 0x43434343 : 0x64646464, ONES = IS_BFLOAT ? 0x3f803f80 : 0x3c003c00;
constexpr float BASE = IS_BFLOAT ? 128 : 1024;

FORMULA void multiply_bytes(own_sums &sums, ty_uint32 top, ty_uint32 bottom, ty_uint32 above,
                            const uint2 (&x)[EIGHTS]) {
  const ty_uint32 halves[] = {__byte_perm(top, above, 0x4140), __byte_perm(bottom, above, 0x4140),
                              __byte_perm(top, above, 0x4342), __byte_perm(bottom, above, 0x4342)};
  UNROLLED for (int eight = 0; eight < EIGHTS; eight++) multiply_add(sums[eight], halves, &x[eight].x);
}

/* A *run* is the 16 columns of one instruction. The eight columns of its result would be wasted on a single row of x,
 * so they take eight groups instead, and each lane scales just two of those. */
template <int OWN_FORMAT> struct quantized_stage {
  static constexpr int FORMAT = OWN_FORMAT, COLUMN_COUNT = FORMAT == TY_Q8_0 ? 128 : 256, RUN = 16;
  static constexpr int GROUP_RUNS = FORMAT == TY_Q6_K ? 1 : 2, GROUPS = COLUMN_COUNT / RUN / GROUP_RUNS;
  static constexpr int HELD_GROUPS = TILE_ROWS == 1 ? (GROUPS + 7) / 8 : GROUPS;
  uint2 x[HELD_GROUPS][GROUP_RUNS][EIGHTS];

  static __device__ void request(char *slot, const gpu_projection &part, int strip, int stage, int) {
    int bytes = gpu_stage_bytes(FORMAT, 0), own = own_lane() * CHUNK,
        left = (int)part.strip_bytes - stage * bytes - own;
    const char *from = part.weights + strip * part.strip_bytes + (stage * bytes + own);
    UNROLLED for (int at = 0; at < bytes; at += GPU_WARP * CHUNK) {
      if (at + GPU_WARP * CHUNK <= bytes || at + own < bytes) copy_weights(slot + own + at, from + at, at < left);
    }
  }

  __device__ void load(const own_rows &rows, int stage) {
    UNROLLED for (int held = 0; held < HELD_GROUPS; held++) {
      int group = TILE_ROWS == 1 ? (8 * held + own_pair()) % GROUPS : held;
      UNROLLED for (int run = 0; run < GROUP_RUNS; run++) {
        int column = stage * COLUMN_COUNT + (group * GROUP_RUNS + run) * RUN + 4 * own_quarter();
        UNROLLED for (int eight = 0; eight < EIGHTS; eight++) x[held][run][eight] = rows.at<uint2>(eight, column);
      }
    }
  }

  static __device__ int groups_in_tile() { return ty_block_of(FORMAT).columns / (GROUP_RUNS * RUN); }
  static __device__ const char *tile_of(const char *slot, unsigned group) {
    return slot + group / groups_in_tile() * ty_tile_bytes(FORMAT);
  }

  /* A byte of q8_0 is too wide for that. It is BASE + its low seven bits, less BASE + its top bit. */
  __device__ void multiply_codes(const char *slot, int group, int held, own_sums &sums) const {
    UNROLLED for (int run = 0; run < GROUP_RUNS; run++) {
      int quad = (group % groups_in_tile() * GROUP_RUNS + run) * 4 | own_quarter();
      ty_uint32 top = codes_of_quad(FORMAT, tile_of(slot, group), 2 * own_pair(), quad);
      ty_uint32 bottom = codes_of_quad(FORMAT, tile_of(slot, group), 2 * own_pair() + 1, quad);
      constexpr ty_uint32 SIGNS = 0x80808080, LOW = FORMAT == TY_Q8_0 ? ~SIGNS : ~0U;
      multiply_bytes(sums, top & LOW, bottom & LOW, TOP_BYTES, x[held][run]);
      if (FORMAT == TY_Q8_0) multiply_bytes(sums, ~top & SIGNS, ~bottom & SIGNS, TOP_BYTES | SIGNS, x[held][run]);
    }
  }

  __device__ void add_up_x(int held, own_sums &totals) const {
    const ty_uint32 ones[] = {ONES, ONES, ONES, ONES};
    UNROLLED for (int run = 0; run < (FORMAT == TY_Q8_0 ? 0 : GROUP_RUNS); run++) {
      UNROLLED for (int eight = 0; eight < EIGHTS; eight++) multiply_add(totals[eight], ones, &x[held][run][eight].x);
    }
  }

  struct scaling {
    float scale, minimum;

    __device__ void add(float &sum, float of_codes, float total) const {
      if (FORMAT != TY_Q8_0) of_codes = fmaf(total, -BASE - ty_block_of(FORMAT).zero, of_codes);
      sum = fmaf(scale, of_codes, sum);
      if (ty_block_of(FORMAT).halves > 1) sum = fmaf(-minimum, total, sum);
    }
  };

  static __device__ scaling scaling_of(const char *slot, unsigned group, int row) {
    return {scale_of_group(FORMAT, tile_of(slot, group), 2 * own_pair() + row, group % groups_in_tile()),
            minimum_of_group(FORMAT, tile_of(slot, group), 2 * own_pair() + row, group % groups_in_tile())};
  }

  __device__ void multiply_one_row(const char *slot, int held, own_sums &sums) const {
    own_sums totals = {}, own = {};
    add_up_x(held, totals);
    UNROLLED for (int column = 0; column < (GROUPS < 8 ? GROUPS : 8); column++) {
      own_sums of_codes = {};
      multiply_codes(slot, 8 * held + column, held, of_codes);
      UNROLLED for (int i = column % 2; i < 4; i += 2) {
        if (column < 2 || own_quarter() == column / 2) own[0][i] = of_codes[0][i];
      }
    }
    UNROLLED for (int i = 0; i < 4; i++) {
      int group = 8 * held + 2 * own_quarter() + i % 2;
      if (group < GROUPS) scaling_of(slot, group, i / 2).add(sums[0][i / 2 * 2], own[0][i], totals[0][i]);
    }
  }

  __device__ void multiply_rows(const char *slot, int group, own_sums &sums) const {
    own_sums totals = {}, of_codes = {};
    add_up_x(group, totals);
    multiply_codes(slot, group, group, of_codes);
    UNROLLED for (int i = 0; i < 4 * EIGHTS; i++) {
      scaling_of(slot, group, i / 2 % 2).add(sums[i / 4][i % 4], of_codes[i / 4][i % 4], totals[i / 4][i % 4]);
    }
  }

  __device__ void multiply(const char *slot, own_sums &sums) const {
    UNROLLED for (int held = 0; held < HELD_GROUPS; held++) {
      if constexpr (TILE_ROWS == 1)
        multiply_one_row(slot, held, sums);
      else
        multiply_rows(slot, held, sums);
    }
  }
};

FORMULA float value_in_strip(int format, const char *strip, int row, unsigned column) {
  const ty_block_traits block = ty_block_of(format);
  const char *tile = strip + column / block.columns * ty_tile_bytes(format);
  int within = column % block.columns, group = within / block.group_columns;
  return value_of_code(format, byte_of(codes_of_quad(format, tile, row, within / 4), within % 4),
                       scale_of_group(format, tile, row, group), minimum_of_group(format, tile, row, group));
}

template <int FORMAT> struct stage_of { typedef quantized_stage<FORMAT> type; };
template <> struct stage_of<GPU_DENSE> { typedef dense_stage type; };
