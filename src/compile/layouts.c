/* An element's index in a recorded array has three digits: its place, its channel and its image. The axes of a walk are
 * split until no step carries from one digit into the next. A new layout then only gives the digits other weights. */
#include "compile/layouts.h"

#include "core/walk.h"

typedef struct {
  int64_t place, channel, image;
} digits;

static digits digits_of(int64_t bytes, ty_layout layout) {
  int64_t index = bytes / layout.element_size;
  return (digits){index % layout.area, index / layout.area % layout.channels, index / layout.area / layout.channels};
}

static int64_t with_channels_last(int64_t bytes, ty_layout layout) {
  digits at = digits_of(bytes, layout);
  return ((at.image * layout.area + at.place) * layout.channels + at.channel) * layout.element_size;
}

/* ---- Splitting ---- */

/* Splits the axes along which the operand passes a multiple of `period` bytes, where they divide evenly. */
static void split_at(ty_chain *chain, int operand, int64_t period) {
  for (int axis = 0; axis < chain->ndim && chain->ndim < TY_PLAN_AXES; axis++) {
    int64_t stride = chain->operands[operand].strides[axis], size = chain->sizes[axis];
    if (stride == 0 || stride >= period || period % stride != 0) continue;
    int64_t inner = period / stride;
    if (size <= inner || size % inner != 0) continue;
    for (ty_plan_operand *each = chain->operands; each < chain->operands + chain->operand_count; each++)
      each->strides[chain->ndim] = each->strides[axis] * inner;
    chain->sizes[axis] = inner;
    chain->sizes[chain->ndim++] = size / inner;
  }
}

static void split_for(ty_chain *chain, int operand, ty_layout layout) {
  split_at(chain, operand, layout.area * layout.element_size);
  split_at(chain, operand, layout.channels * layout.area * layout.element_size);
}

static bool never_carries(const ty_chain *chain, const ty_plan_operand *operand, ty_layout layout) {
  uint64_t all_bytes = (uint64_t)ty_offset_at(operand->data);
  digits last = digits_of(ty_offset_at(operand->data), layout);
  for (int axis = 0; axis < chain->ndim; axis++) {
    digits step = digits_of(operand->strides[axis], layout);
    last.place += (chain->sizes[axis] - 1) * step.place;
    last.channel += (chain->sizes[axis] - 1) * step.channel;
    all_bytes |= (uint64_t)operand->strides[axis];
  }
  return ty_size_of(operand->dtype) == layout.element_size && all_bytes % (uint64_t)layout.element_size == 0 &&
         last.place < layout.area && last.channel < layout.channels;
}

/* ---- Chains ---- */

static ty_layout layout_of(const ty_plan_operand *operand, const ty_layout *layouts) {
  return operand->data ? layouts[ty_array_at(operand->data)] : (ty_layout){0};
}

bool ty_lay_out_chain(ty_chain *chain, const ty_layout *layouts) {
  for (int i = 0; i < chain->operand_count; i++) {
    ty_layout layout = layout_of(&chain->operands[i], layouts);
    if (layout.channels) split_for(chain, i, layout);
  }
  for (ty_plan_operand *operand = chain->operands; operand < chain->operands + chain->operand_count; operand++) {
    ty_layout layout = layout_of(operand, layouts);
    if (!layout.channels) continue;
    if (!never_carries(chain, operand, layout)) return false;
    operand->data = ty_virtual(ty_array_at(operand->data), with_channels_last(ty_offset_at(operand->data), layout));
    for (int axis = 0; axis < chain->ndim; axis++)
      operand->strides[axis] = with_channels_last(operand->strides[axis], layout);
  }
  return true;
}

/* The other operand's shortest step between channels is its area, and that between images is all its channels. */
ty_layout ty_matching_layout(const ty_program *program, const ty_chain *chain, int from, ty_layout layout, int to) {
  ty_chain split = *chain;
  split_for(&split, from, layout);
  const ty_plan_operand *other = &split.operands[to];
  int64_t bytes = program->arrays.items[ty_array_at(other->data)].bytes, size = ty_size_of(other->dtype);
  int64_t channel_bytes = bytes, image_bytes = bytes;
  for (int axis = 0; axis < split.ndim; axis++) {
    digits step = digits_of(split.operands[from].strides[axis], layout);
    if (split.sizes[axis] == 1 || other->strides[axis] == 0) continue;
    if (step.image)
      image_bytes = ty_min(image_bytes, other->strides[axis]);
    else if (step.channel)
      channel_bytes = ty_min(channel_bytes, other->strides[axis]);
  }
  bool fits = channel_bytes > size && image_bytes > channel_bytes && channel_bytes % size == 0 &&
              image_bytes % channel_bytes == 0 && bytes % image_bytes == 0;
  return fits ? (ty_layout){image_bytes / channel_bytes, channel_bytes / size, size} : (ty_layout){0};
}

/* ---- Reductions ---- */

/* A position would change with the order of the elements, and the walk has no place for a term's operands. */
bool ty_walk_of_reduction(const ty_reduce_plan *plan, ty_chain *chain) {
  if (plan->positions || plan->given_positions || ty_count_term_operands(&plan->term) > 0) return false;
  ty_reduce_axis along = plan->along, inner = plan->inner, outer = plan->outer;
  int64_t size = ty_size_of(plan->values_dtype);
  *chain = (ty_chain){
      .operand_count = 2,
      .ndim = 3,
      .numel = along.size * inner.size * outer.size,
      .sizes = {along.size, inner.size, outer.size},
      .operands = {{(char *)plan->data, 0, plan->dtype, {along.stride, inner.stride, outer.stride}},
                   {plan->values, 0, plan->values_dtype, {0, inner.out_step * size, outer.out_step * size}}}};
  return true;
}

bool ty_reduction_of_walk(const ty_chain *chain, ty_reduce_plan *plan) {
  ty_walk walks[2] = {{.operand_count = 2}, {.operand_count = 2}}, *kept = &walks[0], *folded = &walks[1];
  for (int axis = 0; axis < chain->ndim; axis++) {
    ty_walk *walk = chain->operands[1].strides[axis] != 0 ? kept : folded;
    for (int i = 0; i < 2; i++) walk->operands[i].strides[walk->ndim] = chain->operands[i].strides[axis];
    walk->sizes[walk->ndim++] = chain->sizes[axis];
  }
  ty_walk_simplify(kept);
  ty_walk_simplify(folded);
  if (kept->ndim > 2 || folded->ndim > 1) return false;
  const int64_t *strides = kept->operands[0].strides, *out_strides = kept->operands[1].strides;
  int64_t size = ty_size_of(plan->values_dtype);
  plan->data = chain->operands[0].data;
  plan->values = chain->operands[1].data;
  plan->along = (ty_reduce_axis){folded->sizes[0], folded->operands[0].strides[0]};
  plan->inner = (ty_reduce_axis){kept->sizes[0], strides[0], out_strides[0] / size};
  plan->outer = kept->ndim > 1 ? (ty_reduce_axis){kept->sizes[1], strides[1], out_strides[1] / size}
                               : (ty_reduce_axis){1, strides[0] * kept->sizes[0]};
  return true;
}
