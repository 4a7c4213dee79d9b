#include "cuda/patches.h"

#include <stdlib.h>

/* Inputs that lie further apart than this, in rows or in elements, would share too few loads. */
enum { MOST_SHIFT = 8 };

/* Both must lie in one array. The distance between two arrays could differ in each run, and with it the kernel. */
static bool find_shift(const gpu_layout *walk, const ty_plan_operand *leader, const ty_plan_operand *input,
                       gpu_operand_layout *layout) {
  int64_t size = ty_size_of(input->dtype), pitch = input->strides[1], reach = 0;
  if (!leader->data || ty_size_of(leader->dtype) != size ||
      memcmp(leader->strides, input->strides, (size_t)walk->ndim * sizeof *input->strides) != 0)
    return false;
  for (int axis = 0; axis < walk->ndim; axis++) reach += (walk->sizes[axis] - 1) * input->strides[axis];
  int64_t distance = (int64_t)((uintptr_t)input->data - (uintptr_t)leader->data);
  int64_t rows = pitch > MOST_SHIFT * size ? (distance + (distance < 0 ? -pitch : pitch) / 2) / pitch : 0;
  int64_t elements = (distance - rows * pitch) / size;
  if (llabs(distance) > reach || llabs(rows) > MOST_SHIFT || llabs(elements) > MOST_SHIFT) return false;
  layout->rows = (int8_t)rows;
  layout->elements = (int8_t)elements;
  return true;
}

static gpu_operand_layout layout_of_input(const gpu_layout *walk, int index, const gpu_operand_layout *earlier) {
  const ty_plan_operand *input = &walk->operands[index];
  gpu_operand_layout layout = {.leader = (uint8_t)index};
  if (!input->data) return layout;
  for (int axis = 0; axis < walk->ndim; axis++) {
    layout.broadcast_axes |= (input->strides[axis] == 0) << axis;
    layout.dense_axes |= gpu_is_dense_along(input, axis) << axis;
  }
  for (int other = walk->output_count; other < layout.leader; other++)
    if (earlier[other].leader == other && find_shift(walk, &walk->operands[other], input, &layout))
      layout.leader = (uint8_t)other;
  return layout;
}

bool gpu_rows_share_inputs(const gpu_layout *walk) {
  gpu_operand_layout layouts[TY_CHAIN_OPERANDS];
  for (int i = walk->output_count; i < walk->operand_count; i++) {
    const ty_plan_operand *input = &walk->operands[i];
    layouts[i] = layout_of_input(walk, i, layouts);
    if (layouts[i].rows != 0 || (input->strides[0] != 0 && gpu_is_broadcast_along(walk, input, 1))) return true;
  }
  return false;
}

int gpu_bytes_read_by_row(const gpu_layout *walk) {
  gpu_operand_layout layouts[TY_CHAIN_OPERANDS];
  int bytes = 0;
  for (int i = walk->output_count; i < walk->operand_count; i++) {
    layouts[i] = layout_of_input(walk, i, layouts);
    if (layouts[i].leader == i && walk->operands[i].strides[1] != 0) bytes += ty_size_of(walk->operands[i].dtype);
  }
  return bytes;
}

int64_t gpu_cut_into_patches(const gpu_layout *walk, int width, int64_t across, const int extents[2],
                             gpu_chain_key *key, gpu_walk *parameters) {
  int64_t count = walk->numel / walk->sizes[0] * across;
  key->ragged = false;
  for (int i = 0; i < walk->operand_count; i++) {
    if (key->accesses[i] != GPU_PASSED) key->accesses[i] = gpu_access_by_place(walk, i, width);
    if (i >= walk->output_count) key->layouts[i] = layout_of_input(walk, i, key->layouts);
  }
  gpu_set_axis(parameters, 0, walk, 0, across);
  for (int side = 0; side < 2; side++) {
    key->patch[side] = (uint8_t)extents[side];
    if (side + 1 == walk->ndim) continue;
    int64_t size = walk->sizes[side + 1], patches = ty_ceil_div(size, extents[side]);
    parameters->head.tiled_sizes[side] = (uint64_t)size;
    gpu_set_axis(parameters, side + 1, walk, side + 1, patches);
    count = count / size * patches;
  }
  parameters->head.count = (uint64_t)count;
  return count;
}
