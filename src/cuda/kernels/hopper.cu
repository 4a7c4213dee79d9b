/* Hopper's own instructions: barriers in shared memory, the copy engine (TMA), and a warpgroup's matrix products
 * (wgmma). The last two run while the threads go on. */
#include "cuda/kernels/factors.cu"
#include "cuda/tensor_map.h"

constexpr int WARPGROUP = 4 * GPU_WARP;

FORMULA ty_uint32 shared_address(const void *pointer) { return (ty_uint32)__cvta_generic_to_shared(pointer); }

/* The shuffle hides the address from the assembler, which would otherwise read it from a slow register in every loop.
 */
template <class Layout> FORMULA Layout &at_kept_address() {
  return *(Layout *)__cvta_shared_to_generic(__shfl_sync(WHOLE_WARP, shared_address(&in_shared_memory<Layout>()), 0));
}

/* Moves registers between the warpgroups of a block. */
template <int COUNT> FORMULA void keep_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT)); }
template <int COUNT> FORMULA void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT)); }

/* ---- Barriers ---- */

/* A phase ends when all the arrivals, and all the bytes that were expected before the last of them, have come. */
struct barrier {
  ty_uint64 state;

  __device__ void start(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_as_warp() {
    __syncwarp();
    if (threadIdx.x % GPU_WARP == 0) arrive();
  }
  /* Expects the bytes, and arrives. */
  __device__ void announce(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(bytes) : "memory");
  }
  /* Phases count from 0, and phase -1 has always ended. */
  __device__ void await(ty_uint32 phase) {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @!ended bra again; }" ::
            "r"(shared_address(this)),
        "r"(phase % 2)
        : "memory");
  }
};

/* Buffers that are filled and used in turn. Both sides count their turns from 0. */
template <int STAGES> struct ring {
  barrier filled[STAGES], freed[STAGES];

  __device__ void start(int fillers, int users) {
    UNROLLED for (int stage = 0; stage < STAGES; stage++) filled[stage].start(fillers), freed[stage].start(users);
  }
  __device__ barrier &await_room(ty_uint32 turn) {
    freed[turn % STAGES].await(turn / STAGES - 1);
    return filled[turn % STAGES];
  }
  __device__ void await_filled(ty_uint32 turn) { filled[turn % STAGES].await(turn / STAGES); }
  __device__ void free_as_warp(ty_uint32 turn) { freed[turn % STAGES].arrive_as_warp(); }
};

/* Lets the copy engine and the tensor cores see what this thread has written to shared memory. */
FORMULA void publish_shared_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/* Warpgroups can take turns at the tensor cores, so that the softmax of one runs beside the products of the next. */
FORMULA void await_turn(int group) { asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * WARPGROUP) : "memory"); }
FORMULA void pass_turn(int group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * WARPGROUP) : "memory");
}

/* ---- Tiles, and copying them ---- */

/* Chunk c of a panel's row r is at place c ^ r % 8, as both the copy engine and the tensor cores expect. */
template <int ROWS, int COLUMN_COUNT> struct alignas(1024) swizzled_tile {
  static constexpr int PANELS = COLUMN_COUNT / GPU_PANEL, PANEL_BYTES = ROWS * GPU_PANEL * sizeof(RESULT::stored);
  RESULT::stored at[PANELS][ROWS][GPU_PANEL];
};

FORMULA void copy_bytes(void *to, barrier &filled, const void *from, int bytes) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(shared_address(&filled))
               : "memory");
}

/* ---- Products. A warpgroup's sums have 64 rows, and each warp holds 16 as mma.sync does. ---- */

/* How tensor cores find a factor in a swizzled_tile. Its depth runs along the rows, or else DOWN them. */
template <class Tile, bool DOWN> struct factor {
  static constexpr int IS_DOWN = DOWN;
  ty_uint32 start; /* without the block's rank, which an address in a cluster has */

  __device__ factor(const Tile &tile, int panel = 0, int row = 0)
      : start(shared_address(tile.at[panel][row]) / 16 & 0x3fff) {}

  /* For 16 of the depth. In units of 16 bytes, it has the start and the steps to the next panel and the next 8 rows. */
  __device__ ty_uint64 descriptor(int step) const {
    constexpr ty_uint32 PANEL_STEP = Tile::PANEL_BYTES / 16, EIGHT_ROWS = 64, SWIZZLED = 1U << 30;
    ty_uint32 offset = DOWN ? 2 * EIGHT_ROWS * step : step / 4 * PANEL_STEP + step % 4 * 2;
    return (ty_uint64)(SWIZZLED | EIGHT_ROWS) << 32 | start + (offset + ((DOWN ? PANEL_STEP : 1) << 16));
  }
};

template <class Tile> FORMULA factor<Tile, false> along_rows(const Tile &tile, int row = 0) { return {tile, 0, row}; }
template <class Tile> FORMULA factor<Tile, true> down_rows(const Tile &tile, int panel = 0) { return {tile, panel}; }

#define EIGHT(X, at)                                                                                                   \
  X(sums[at]), X(sums[at + 1]), X(sums[at + 2]), X(sums[at + 3]), X(sums[at + 4]), X(sums[at + 5]), X(sums[at + 6]),   \
      X(sums[at + 7])
#define SUMS_32(X) EIGHT(X, 0), EIGHT(X, 8), EIGHT(X, 16), EIGHT(X, 24)
#define SUMS_64(X) SUMS_32(X), EIGHT(X, 32), EIGHT(X, 40), EIGHT(X, 48), EIGHT(X, 56)
#define NAMES_32                                                                                                       \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                                             \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64                                                                                                       \
  NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "                        \
           "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(columns, names)                                                                                          \
  "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." FACTOR_TYPE "." FACTOR_TYPE " {" names "}, "
#define SET(sum) "=f"(sum)
#define UPDATED(sum) "+f"(sum)

#define PRODUCTS(count, columns, in_shared, in_registers)                                                              \
  template <bool ADDS, class A, class B> FORMULA void start_step(float(&sums)[count], A a, B b, int step) {            \
    if constexpr (ADDS)                                                                                                \
      asm volatile(WGMMA(columns, NAMES_##count) in_shared                                                             \
                   : SUMS_##count(UPDATED)                                                                             \
                   : "l"(a.descriptor(step)), "l"(b.descriptor(step)), "n"(1), "n"(A::IS_DOWN), "n"(B::IS_DOWN));      \
    else                                                                                                               \
      asm volatile(WGMMA(columns, NAMES_##count) in_shared                                                             \
                   : SUMS_##count(SET)                                                                                 \
                   : "l"(a.descriptor(step)), "l"(b.descriptor(step)), "n"(0), "n"(A::IS_DOWN), "n"(B::IS_DOWN));      \
  }                                                                                                                    \
  template <class B> FORMULA void start_step(float(&sums)[count], const ty_uint32 *a, B b, int step) {                 \
    asm volatile(WGMMA(columns, NAMES_##count) in_registers                                                            \
                 : SUMS_##count(UPDATED)                                                                               \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor(step)), "n"(B::IS_DOWN));              \
  }
PRODUCTS(32, 64, "%32, %33, %34, 1, 1, %35, %36;", "{%32, %33, %34, %35}, %36, 1, 1, 1, %37;")
PRODUCTS(64, 128, "%64, %65, %66, 1, 1, %67, %68;", "{%64, %65, %66, %67}, %68, 1, 1, 1, %69;")

/* Keeps the compiler from moving a use of these registers past this point, where a product takes or leaves them. */
template <int N> FORMULA void pin(float (&values)[N]) {
  UNROLLED for (int i = 0; i < N; i++) asm volatile("" : "+f"(values[i])::"memory");
}

template <int N> FORMULA void pin(ty_uint32 (&values)[N]) {
  UNROLLED for (int i = 0; i < N; i++) asm volatile("" : "+r"(values[i])::"memory");
}

/* sums = a * b. */
template <int DEPTH, int N, class A, class B> FORMULA void start_product(float (&sums)[N], A a, B b) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  start_step<false>(sums, a, b, 0);
  UNROLLED for (int step = 1; step < DEPTH / 16; step++) start_step<true>(sums, a, b, step);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* sums += pairs * b. */
template <int N, int PAIRS, class B> FORMULA void start_adding(float (&sums)[N], ty_uint32 (&pairs)[PAIRS], B b) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  UNROLLED for (int step = 0; step < PAIRS / 4; step++) start_step(sums, pairs + 4 * step, b, step);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Products end in order. This waits for the one that makes `sums`, after which LATER more were started. */
template <int LATER, int N> FORMULA void await_product(float (&sums)[N]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATER) : "memory");
  pin(sums);
}
