/* Describing a walk to a kernel: its parameters, and how each operand is reached. Inline, as every map pays for it. */
#pragma once

#include "cuda/kernel.h"

#include <string.h>

/* What a ty_walk and a ty_chain have in common. */
typedef struct {
  int64_t numel;
  int ndim, operand_count, output_count;
  const int64_t *sizes;
  const ty_plan_operand *operands;
} gpu_layout;

static inline gpu_layout gpu_layout_of_walk(const ty_walk *walk) {
  return (gpu_layout){walk->numel, walk->ndim, walk->operand_count, 1, walk->sizes, walk->operands};
}

static inline gpu_layout gpu_layout_of_chain(const ty_chain *chain) {
  return (gpu_layout){chain->numel,        chain->ndim,  chain->operand_count,
                      chain->output_count, chain->sizes, chain->operands};
}

/* ---- Parameters ---- */

enum { GPU_DIVISOR_WORDS = sizeof(gpu_divisor) / sizeof(uint64_t) };

/* Room for the largest. The words are the operands and then the axes, as in kernels/walk.cu. */
typedef struct {
  gpu_walk_head head;
  uint64_t words[TY_CHAIN_OPERANDS + TY_PLAN_AXES * (GPU_DIVISOR_WORDS + TY_CHAIN_OPERANDS)];
} gpu_walk;

static inline int gpu_words_before_axis(const gpu_layout *walk, int axis) {
  return walk->operand_count + axis * (GPU_DIVISOR_WORDS + walk->operand_count);
}

/* Gives the kernel's axis `to` the strides of the walk's axis `from`. */
static inline void gpu_set_axis(gpu_walk *parameters, int to, const gpu_layout *walk, int from, int64_t size) {
  uint64_t *words = &parameters->words[gpu_words_before_axis(walk, to)];
  gpu_divisor divisor = gpu_divisor_of(size);
  memcpy(words, &divisor, sizeof divisor);
  for (int i = 0; i < walk->operand_count; i++)
    words[GPU_DIVISOR_WORDS + i] = (uint64_t)walk->operands[i].strides[from];
}

/* Word by word, as clearing all the room would cost more than the rest of a launch's preparation. */
static inline void gpu_describe_walk(const gpu_layout *walk, gpu_walk *parameters) {
  parameters->head = (gpu_walk_head){(uint64_t)walk->numel};
  for (int i = 0; i < walk->operand_count; i++)
    parameters->words[i] = walk->operands[i].data ? (uintptr_t)walk->operands[i].data : walk->operands[i].value;
  for (int axis = 0; axis < walk->ndim; axis++) gpu_set_axis(parameters, axis, walk, axis, walk->sizes[axis]);
}

/* ---- Accesses ---- */

static inline bool gpu_is_wide(const gpu_layout *walk) { return walk->numel > INT32_MAX; }

static inline bool gpu_is_ragged(const gpu_layout *walk, int width) {
  return walk->ndim > 1 && (walk->sizes[0] & (width - 1)) != 0;
}

/* The address of every line along `axis` is a sum of what is or-ed here. */
static inline uint64_t gpu_line_starts(const gpu_layout *walk, const ty_plan_operand *operand, int axis) {
  uint64_t bits = (uintptr_t)operand->data;
  for (int other = 0; other < walk->ndim; other++)
    if (other != axis) bits |= (uint64_t)operand->strides[other];
  return bits;
}

static inline bool gpu_is_dense_along(const ty_plan_operand *operand, int axis) {
  return operand->data && operand->strides[axis] == ty_size_of(operand->dtype);
}

static inline bool gpu_is_broadcast_along(const gpu_layout *walk, const ty_plan_operand *operand, int axis) {
  return operand->strides[axis] == 0 && walk->sizes[axis] > 1;
}

static inline bool gpu_is_broadcast(const gpu_layout *walk, const ty_plan_operand *operand) {
  for (int axis = 0; axis < walk->ndim; axis++)
    if (gpu_is_broadcast_along(walk, operand, axis)) return true;
  return false;
}

static inline bool gpu_starts_a_pack(uint64_t address, ty_dtype dtype, int width) {
  return (address & (uint64_t)(width * ty_size_of(dtype) - 1) & (GPU_WORD - 1)) == 0;
}

static inline bool gpu_has_packs_along(const gpu_layout *walk, const ty_plan_operand *operand, int axis, int width) {
  return gpu_is_dense_along(operand, axis) && (walk->sizes[axis] & (width - 1)) == 0 &&
         gpu_starts_a_pack(gpu_line_starts(walk, operand, axis), operand->dtype, width);
}

static inline bool gpu_is_flat(const gpu_layout *walk, const ty_plan_operand *operand, int width) {
  int64_t stride = ty_size_of(operand->dtype);
  if (!gpu_starts_a_pack((uintptr_t)operand->data, operand->dtype, width)) return false;
  for (int axis = 0; axis < walk->ndim; stride *= walk->sizes[axis++])
    if (operand->strides[axis] != stride && walk->sizes[axis] > 1) return false;
  return true;
}

/* To packs that are found by their place on each axis. */
static inline uint8_t gpu_access_by_place(const gpu_layout *walk, int index, int width) {
  const ty_plan_operand *operand = &walk->operands[index];
  if (!operand->data) return GPU_VALUE;
  if (width == 1 || gpu_has_packs_along(walk, operand, 0, width)) return GPU_ROWS;
  if (gpu_is_ragged(walk, width)) return walk->sizes[0] < width ? GPU_SCATTERED : GPU_STEPPED;
  return operand->strides[0] == 0 && index >= walk->output_count ? GPU_REPEATED : GPU_STEPPED;
}

/* To packs that are counted through the whole walk. */
static inline uint8_t gpu_access_in_order(const gpu_layout *walk, int index, int width) {
  const ty_plan_operand *operand = &walk->operands[index];
  return operand->data && gpu_is_flat(walk, operand, width) ? GPU_FLAT : gpu_access_by_place(walk, index, width);
}

/* ---- Chains ---- */

static inline int gpu_fault_of(int op, ty_dtype math) {
  return ty_is_float(math) ? TY_FAULT_NONE : ty_op_rows[op].fault;
}

/* Fills in a key that is all 0, but for its accesses and whether it is ragged. */
static inline void gpu_describe_chain(const ty_chain *chain, gpu_chain_key *key) {
  key->link_count = (uint8_t)chain->link_count;
  key->output_count = (uint8_t)chain->output_count;
  key->operand_count = (uint8_t)chain->operand_count;
  key->axes = (uint8_t)chain->ndim;
  key->wide = chain->numel > INT32_MAX;
  for (int i = 0; i < chain->operand_count; i++) key->dtypes[i] = (uint8_t)chain->operands[i].dtype;
  memcpy(key->stored, chain->stored, (size_t)chain->output_count);
  memcpy(key->links, chain->links, (size_t)chain->link_count * sizeof(ty_link));
}
