/* Tycho's own kernels: how one is named, written out and launched. Nothing here needs a CUDA header. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "cuda/tensor_map.h"
#include "generated/kernel_names.h" /* GPU_KERNELS(X), with every kernel that a .cu file defines */
#include "plans/gpu_backend.h"

typedef enum {
#define X(name) GPU_KERNEL_##name,
  GPU_KERNELS(X)
#undef X
      GPU_KERNEL_COUNT
} gpu_kernel_id;

/* All that a kernel is specialised by. Keys are compared as bytes, so they have no gaps, and unused fields are 0. */
typedef struct {
  uint16_t kernel;                                                           /* a gpu_kernel_id */
  uint16_t operation;                                                        /* the op, fold, rule or stage */
  uint8_t math, operand_count, dtypes[GPU_OPERANDS], accesses[GPU_OPERANDS]; /* the result, then the inputs */
  uint8_t width;                                                             /* elements in a pack */
  uint8_t steps;                                                             /* packs that a thread holds at a time */
  uint8_t axes, tile, lane_bits;
  uint8_t warps;                             /* in a block, where gpu_block_size is not to choose */
  uint8_t shared_kib;                        /* a block's dynamic shared memory, up to gpu_most_shared_bytes */
  uint8_t tile_rows, norm_steps, norm_width; /* of a product */
  uint16_t term;                             /* of a reduction: its op plus 1, or 0 */
  bool steady;                               /* likewise: see ty_matrix */
  bool wide;                                 /* 32 bits cannot count the elements */
  bool ragged;                               /* rows are not whole packs or, in tiles, whole sectors */
  bool split;                                /* an axis is shared among blocks, in runs */
  bool columns, transposed, positions, given_positions;
} gpu_key;

_Static_assert(offsetof(gpu_key, given_positions) + 1 == sizeof(gpu_key), "a key has no padding");

/* All of a chain that its code depends on, which leaves out sizes, addresses and values. Unused bytes are 0. */
typedef struct {
  uint8_t link_count, output_count, operand_count, axes;
  bool wide, ragged;
  uint8_t dtypes[TY_CHAIN_OPERANDS], accesses[TY_CHAIN_OPERANDS], stored[TY_CHAIN_OPERANDS];
  ty_link links[TY_CHAIN_LINKS];
  uint8_t patch[2]; /* its extents, if the chain is taken in patches */
  gpu_operand_layout layouts[TY_CHAIN_OPERANDS];
} gpu_chain_key;

/* A chain is all that a map does, or stands beside another kernel. */
enum { GPU_OWN_CHAIN, GPU_CHAIN_BEFORE, GPU_CHAIN_AFTER, GPU_CHAIN_ROLES };

/* The rest of a key, for a kernel with chains. A role that has none is all 0. */
typedef struct {
  gpu_chain_key in_role[GPU_CHAIN_ROLES];
} gpu_chains;

/* ---- source.c ---- */

const char *gpu_kernel_name(const gpu_key *key);
/* These two give text that the caller frees. */
ty_status gpu_kernel_source(const gpu_key *key, const gpu_chains *chains, char **source);
/* A user's source, with a variable GPU_SIGNATURE that describes the kernel `name`: see kernels/signature.cu. */
ty_status gpu_user_source(const char *text, const char *name, char **source);
#define GPU_SIGNATURE "tycho_parameters"

/* ---- launch.c ---- */

/* Queues `blocks` blocks of gpu_block_size, compiling the kernel if it is new. `chains` may be NULL. */
ty_status gpu_launch_chains(const ty_queue *queue, const gpu_key *key, const gpu_chains *chains, int64_t blocks,
                            void *parameters);

static inline ty_status gpu_launch(const ty_queue *queue, gpu_key key, int64_t blocks, const void *parameters) {
  return gpu_launch_chains(queue, &key, NULL, blocks, (void *)parameters);
}

/* Whether steps are being gone through only to learn their kernels. A library must not be called then. */
bool gpu_is_rehearsing(void);

/* Whether it has the instructions of attention/tensor_cores.cu. */
bool gpu_has_tensor_cores(int device);
/* Whether it has those of kernels/hopper.cu, which later cards lack too. */
bool gpu_is_hopper(int device);
int gpu_multiprocessors(int device);
/* The most shared memory that a block can have, static and dynamic together. */
int gpu_most_shared_bytes(int device);

/* ---- tensor_map.c ---- */

enum { GPU_MAPPED_AXES = 5 };

/* The axes are the columns, which are adjacent, the rows, and then batches. The steps are in elements, from the rows
 * on. A row of a tile takes 128 bytes. */
typedef struct {
  char *data;
  int64_t sizes[GPU_MAPPED_AXES], steps[GPU_MAPPED_AXES - 1];
  unsigned tile_columns, tile_rows;
} gpu_tiled_array;

ty_status gpu_map_halves(int device, const gpu_tiled_array *array, gpu_tensor_map *map);

/* ---- fused.c ---- */

/* The chains beside a kernel, which may be NULL or have no links. The kernel takes their elements singly, or in packs
 * that start at multiples of the width. */
typedef struct {
  const ty_chain *before, *after;
  int before_width, after_width;
  int before_patch[2]; /* the extents, if it takes that chain in patches and folds axis 0 */
  int second_input;    /* of the chain after, which the kernel passes too; or 0 */
} gpu_fusion;

static inline bool gpu_has_links(const ty_chain *chain) { return chain && chain->link_count > 0; }

/* For each element. */
static inline int64_t gpu_bytes_read_by(const ty_chain *chain) {
  int64_t bytes = 0;
  for (int i = chain->output_count; i < chain->operand_count; i++)
    if (chain->operands[i].data) bytes += ty_size_of(chain->operands[i].dtype);
  return bytes;
}

/* For a kernel that takes `fused` parameters, of which these `size` bytes are its own: see kernels/fused.cu. */
ty_status gpu_launch_fused(const ty_queue *queue, gpu_key key, int64_t blocks, void *parameters, size_t size,
                           gpu_fusion fusion);

/* ---- faults.c ---- */

/* Where this thread's kernels on `device` report. */
ty_status gpu_fault_sink_of(int device, gpu_fault_sink **sink);
/* A word that kernels on `device` can read, which is not 0 while the thread has a fault. */
ty_status gpu_fault_alarm(int device, const ty_int64 **alarm);
bool gpu_has_fault(void);
ty_status gpu_take_fault(ty_fault *fault);

/* ---- The plans ---- */

/* Every plan needs gpu_NAME. Without a gpu_supports_NAME, all plans of that kind run. */
#define X(name)                                                                                                        \
  ty_status gpu_##name(const ty_queue *queue, const ty_##name##_plan *plan);                                           \
  bool gpu_supports_##name(int device, const ty_##name##_plan *plan);
TY_PLANS(X)
#undef X

/* ---- What launchers use of each other ---- */

/* `bytes` is a multiple of 4. */
ty_status gpu_clear_words(const ty_queue *queue, char *data, int64_t bytes);
ty_status gpu_scan_in_place(const ty_queue *queue, int fold, ty_dtype dtype, ty_around_axis sizes, char *data);
/* For elements whose higher bits are all alike. */
ty_status gpu_sort_low_bits(const ty_queue *queue, const ty_sort_plan *plan, int key_bits);
bool gpu_are_small_systems(int device, const ty_factor_plan *plan);
ty_status gpu_solve_small_systems(const ty_queue *queue, const ty_factor_plan *plan);
ty_status gpu_factor_by_elimination(const ty_queue *queue, const ty_factor_plan *plan);
ty_status gpu_factor_by_reflections(const ty_queue *queue, const ty_factor_plan *plan);

/* What cuBLAS does to a product of floats as it stores it. */
typedef struct {
  ty_op_id activation; /* gelu_tanh, or copy for none */
  ty_dtype dtype;      /* of c: the plan's, or float32 for one plain product of halves */
} gpu_epilogue;

ty_status gpu_multiply_by_blas(const ty_queue *queue, const ty_product_plan *plan, gpu_epilogue epilogue);
/* Whether that can run the whole of `fused`, and with which arguments. */
bool gpu_find_epilogue(const ty_fused_product_plan *fused, ty_product_plan *plan, gpu_epilogue *epilogue);

/* ---- For choosing a kernel ---- */

/* The widest access, in bytes. */
enum { GPU_WORD = 16 };

/* For a kernel whose arrays have one dtype. It sees that as RESULT, its math dtype as T, and `operation` as OPERATION.
 */
static inline gpu_key gpu_key_of(gpu_kernel_id kernel, int operation, ty_dtype dtype) {
  return (gpu_key){kernel, operation, ty_math_dtype(dtype), 1, {dtype}};
}

/* For a kernel that only moves elements of that size. */
static inline ty_dtype gpu_bits_dtype(int size) {
  return size == 1 ? TY_UINT8 : size == 2 ? TY_UINT16 : size == 4 ? TY_UINT32 : TY_UINT64;
}

static inline gpu_key gpu_key_for(gpu_kernel_id kernel, gpu_key like) {
  like.kernel = kernel;
  return like;
}

static inline int gpu_block_size(const gpu_key *key) {
  return key->warps ? key->warps * GPU_WARP : (int)ty_max(GPU_THREADS, 1 << key->lane_bits);
}

static inline int gpu_bits_for(int64_t count) { return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0; }

static inline gpu_divisor gpu_divisor_of(int64_t value) {
  int shift = gpu_bits_for(value);
  __uint128_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
  return (gpu_divisor){(uint64_t)value, (uint64_t)((excess << 64) / (uint64_t)value), shift};
}

/* The largest power of two, up to `most`, that divides every number that was or-ed into `bits`. */
static inline int gpu_alignment(uint64_t bits, int most) { return 1 << __builtin_ctzll(bits | (uint64_t)most); }
