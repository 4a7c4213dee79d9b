#include "core/walk.h"

void ty_walk_start(ty_walk *walk, const ty_shape *shape) {
  walk->ndim = shape->ndim;
  walk->operand_count = 0;
  walk->numel = 1;
  for (int axis = 0; axis < shape->ndim; axis++) {
    walk->sizes[axis] = shape->sizes[shape->ndim - 1 - axis];
    walk->numel *= walk->sizes[axis];
  }
}

void ty_walk_add(ty_walk *walk, const ty_tensor *tensor) {
  ty_plan_operand *operand = &walk->operands[walk->operand_count++];
  operand->data = ty_address(tensor);
  operand->value = 0;
  operand->dtype = tensor->dtype;
  int64_t size = ty_size_of(tensor->dtype);
  for (int axis = 0, own = ty_ndim(tensor) - 1; axis < walk->ndim; axis++, own--)
    operand->strides[axis] = own >= 0 && tensor->shape.sizes[own] != 1 ? tensor->strides[own] * size : 0;
}

void ty_walk_in_one_row(ty_walk *walk, int64_t numel, const ty_tensor *const *tensors, int count) {
  walk->ndim = 1;
  walk->operand_count = count;
  walk->numel = walk->sizes[0] = numel;
  for (int i = 0; i < count; i++) {
    ty_plan_operand *operand = &walk->operands[i];
    operand->data = ty_address(tensors[i]);
    operand->value = 0;
    operand->dtype = tensors[i]->dtype;
    operand->strides[0] = ty_size_of(operand->dtype);
  }
}

void ty_walk_add_value(ty_walk *walk, uint64_t value, ty_dtype dtype) {
  ty_plan_operand *operand = &walk->operands[walk->operand_count++];
  operand->data = NULL;
  operand->value = value;
  operand->dtype = dtype;
  for (int axis = 0; axis < walk->ndim; axis++) operand->strides[axis] = 0;
}

static void append_axis(ty_walk *walk, int64_t size, int64_t stride) {
  for (int i = 0; i < walk->operand_count; i++) walk->operands[i].strides[walk->ndim] = stride;
  walk->sizes[walk->ndim++] = size;
  walk->numel *= size;
}

void ty_walk_split_into_bytes(ty_walk *walk) {
  append_axis(walk, ty_size_of(walk->operands[0].dtype), 1);
  for (int i = 0; i < walk->operand_count; i++) walk->operands[i].dtype = TY_UINT8;
}

void ty_walk_split_into_parts(ty_walk *walk) {
  append_axis(walk, 2, 0);
  for (ty_plan_operand *operand = walk->operands; operand < walk->operands + walk->operand_count; operand++) {
    operand->dtype = ty_real_dtype(operand->dtype);
    operand->strides[walk->ndim - 1] = ty_size_of(operand->dtype);
  }
}

static void swap(int64_t *a, int64_t *b) {
  int64_t kept = *a;
  *a = *b;
  *b = kept;
}

static void swap_axes(ty_walk *walk, int axis, int other) {
  swap(&walk->sizes[axis], &walk->sizes[other]);
  for (int i = 0; i < walk->operand_count; i++)
    swap(&walk->operands[i].strides[axis], &walk->operands[i].strides[other]);
}

static bool continues(const ty_walk *walk, int axis, int next) {
  for (int i = 0; i < walk->operand_count; i++)
    if (walk->operands[i].strides[next] != walk->operands[i].strides[axis] * walk->sizes[axis]) return false;
  return true;
}

void ty_walk_merge(ty_walk *walk) {
  int kept = 0;
  for (int axis = 0; axis < walk->ndim; axis++) {
    if (walk->sizes[axis] == 1) continue;
    if (kept > 0 && continues(walk, kept - 1, axis))
      walk->sizes[kept - 1] *= walk->sizes[axis];
    else if (kept++ != axis)
      swap_axes(walk, kept - 1, axis);
  }
  walk->ndim = kept;
  if (kept == 0) append_axis(walk, 1, 0);
}

void ty_walk_simplify(ty_walk *walk) {
  const int64_t *strides = walk->operands[0].strides;
  for (int axis = 1; axis < walk->ndim; axis++)
    for (int at = axis; at > 0 && strides[at] < strides[at - 1]; at--) swap_axes(walk, at, at - 1);
  ty_walk_merge(walk);
}
