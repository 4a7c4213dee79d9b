#include "compile/walks.h"

enum { FIRST, SECOND };

static int sort_axes(const ty_chain *chain, const ty_plan_operand *by, int *axes) {
  int count = 0;
  for (int axis = 0; axis < chain->ndim; axis++) {
    if (chain->sizes[axis] == 1) continue;
    int at = count++;
    for (; at > 0 && by->strides[axes[at - 1]] > by->strides[axis]; at--) axes[at] = axes[at - 1];
    axes[at] = axis;
  }
  return count;
}

static void start_walk(ty_chain *chain, const ty_chain *from) {
  memcpy(chain, from, offsetof(ty_chain, operands[from->operand_count]));
  memset(chain->sizes, 0, sizeof chain->sizes);
  for (int i = 0; i < chain->operand_count; i++) memset(chain->operands[i].strides, 0, sizeof chain->sizes);
  chain->ndim = 0;
}

/* Gives `chain` an axis that takes `size` steps along one of `from`, each over `step` elements. */
static void add_axis(ty_chain *chain, const ty_chain *from, int axis, int64_t size, int64_t step) {
  for (int i = 0; i < chain->operand_count; i++)
    chain->operands[i].strides[chain->ndim] = from->operands[i].strides[axis] * step;
  chain->sizes[chain->ndim++] = size;
}

bool ty_walk_alike(const ty_chain *const chains[2], const int anchors[2], ty_chain alike[2]) {
  int axes[2][TY_PLAN_AXES] = {{0}}, counts[2], at[2] = {0, 0};
  int64_t taken[2] = {1, 1};
  for (int side = FIRST; side <= SECOND; side++) {
    counts[side] = sort_axes(chains[side], &chains[side]->operands[anchors[side]], axes[side]);
    start_walk(&alike[side], chains[side]);
    if (counts[side] == 0) add_axis(&alike[side], chains[side], 0, 1, 0);
  }
  while (at[FIRST] < counts[FIRST] && at[SECOND] < counts[SECOND]) {
    int64_t left[2];
    for (int side = FIRST; side <= SECOND; side++) left[side] = chains[side]->sizes[axes[side][at[side]]] / taken[side];
    int64_t size = ty_min(left[FIRST], left[SECOND]);
    if (ty_max(left[FIRST], left[SECOND]) % size != 0 || alike->ndim == TY_PLAN_AXES) return false;
    for (int side = FIRST; side <= SECOND; side++) {
      add_axis(&alike[side], chains[side], axes[side][at[side]], size, taken[side]);
      taken[side] = left[side] == size ? 1 : taken[side] * size;
      at[side] += left[side] == size;
    }
  }
  return ty_are_the_same(&alike[FIRST].operands[anchors[FIRST]], &alike[SECOND].operands[anchors[SECOND]], alike->ndim);
}

static bool continues(const ty_chain *chain, const ty_chain *from, int axis) {
  int last = chain->ndim - 1;
  for (int i = 0; last >= 0 && i < chain->operand_count; i++)
    if (from->operands[i].strides[axis] != chain->operands[i].strides[last] * chain->sizes[last]) return false;
  return last >= 0;
}

void ty_simplify_walk(const ty_chain *from, ty_chain *chain) {
  int axes[TY_PLAN_AXES], count = sort_axes(from, &from->operands[0], axes);
  start_walk(chain, from);
  for (const int *axis = axes; axis < axes + count; axis++) {
    if (continues(chain, from, *axis))
      chain->sizes[chain->ndim - 1] *= from->sizes[*axis];
    else
      add_axis(chain, from, *axis, from->sizes[*axis], 1);
  }
  if (count == 0) add_axis(chain, from, 0, 1, 0);
}

/* ---- A producer on the walk of its reader ---- */

/* The axis that a step of `bytes` through the output goes along, of those that `axes` has in order. */
static int axis_for_step(const ty_chain *producer, const int *axes, int count, int64_t bytes) {
  while (count > 0 && producer->operands[0].strides[axes[count - 1]] > bytes) count--;
  return count > 0 && bytes % producer->operands[0].strides[axes[count - 1]] == 0 ? axes[count - 1] : -1;
}

/* Moves the operands to where the output is `bytes` further, and tells how many places are left along each axis. */
static bool skip_to(ty_chain *moved, const ty_chain *producer, const int *axes, int count, int64_t bytes,
                    int64_t *room) {
  for (; count > 0 && bytes >= 0; count--) {
    int axis = axes[count - 1];
    int64_t stride = producer->operands[0].strides[axis], place = stride > 0 ? bytes / stride : INT64_MAX;
    if (place >= producer->sizes[axis]) return false;
    room[axis] = producer->sizes[axis] - 1 - place;
    bytes -= place * stride;
    for (int i = 0; i < moved->operand_count; i++)
      if (moved->operands[i].data) moved->operands[i].data += place * producer->operands[i].strides[axis];
  }
  return bytes == 0;
}

/* Each of the reader's axes goes along one of the producer's. One that runs on into the next is split there. */
bool ty_walk_as_read(const ty_chain *producer, const ty_chain *reader, int input, ty_chain alike[2]) {
  const ty_plan_operand *output = &producer->operands[0], *read = &reader->operands[input];
  int axes[TY_PLAN_AXES], count = sort_axes(producer, output, axes);
  int64_t room[TY_PLAN_AXES];
  start_walk(&alike[FIRST], producer);
  start_walk(&alike[SECOND], reader);
  alike[FIRST].numel = reader->numel;
  if (!skip_to(&alike[FIRST], producer, axes, count, read->data - output->data, room)) return false;
  for (int axis = 0; axis < reader->ndim; axis++) {
    for (int64_t taken = 1, size; taken < reader->sizes[axis]; taken *= size) {
      int64_t bytes = read->strides[axis] * taken, left = reader->sizes[axis] / taken;
      int along = bytes > 0 ? axis_for_step(producer, axes, count, bytes) : 0;
      if (along < 0 || alike->ndim == TY_PLAN_AXES) return false;
      int64_t step = bytes > 0 ? bytes / output->strides[along] : 0;
      size = step > 0 ? ty_min(left, room[along] / step + 1) : left;
      if (size == 1 || left % size != 0) return false;
      if (step > 0) room[along] -= (size - 1) * step;
      add_axis(&alike[FIRST], producer, along, size, step);
      add_axis(&alike[SECOND], reader, axis, size, taken);
    }
  }
  return ty_are_the_same(&alike[FIRST].operands[0], &alike[SECOND].operands[input], alike->ndim);
}

/* ---- Parts of a walk ---- */

static void split_axis(const ty_chain *from, int split, int64_t inner, ty_chain *chain) {
  start_walk(chain, from);
  for (int axis = 0; axis < from->ndim; axis++) {
    add_axis(chain, from, axis, axis == split ? inner : from->sizes[axis], 1);
    if (axis == split) add_axis(chain, from, axis, from->sizes[axis] / inner, inner);
  }
}

static void take_part(const ty_chain *from, int axis, int64_t begin, int64_t end, ty_chain *part) {
  ty_chain narrowed = *from;
  for (int i = 0; i < from->operand_count; i++)
    if (from->operands[i].data) narrowed.operands[i].data += begin * from->operands[i].strides[axis];
  narrowed.sizes[axis] = end - begin;
  narrowed.numel = from->numel / from->sizes[axis] * (end - begin);
  ty_simplify_walk(&narrowed, part);
}

/* After how many steps of `bytes` a walk through the output is one place further along its next axis; or 0. */
static int64_t period_of(const ty_chain *producer, const int *axes, int count, int64_t bytes) {
  for (int i = 0; i < count; i++) {
    int64_t pitch = producer->operands[0].strides[axes[i]];
    if (pitch > bytes) return pitch % bytes == 0 ? pitch / bytes : 0;
  }
  return 0;
}

bool ty_cut_at_edge(const ty_chain *producer, const ty_chain *reader, int input, ty_chain parts[2]) {
  const ty_plan_operand *output = &producer->operands[0], *read = &reader->operands[input];
  int axes[TY_PLAN_AXES], count = sort_axes(producer, output, axes);
  int64_t room[TY_PLAN_AXES];
  ty_chain scratch;
  start_walk(&scratch, producer);
  if (!skip_to(&scratch, producer, axes, count, read->data - output->data, room)) return false;
  for (int axis = 0; axis < reader->ndim; axis++) {
    int64_t bytes = read->strides[axis], size = reader->sizes[axis];
    if (bytes == 0 || size == 1) continue;
    int along = axis_for_step(producer, axes, count, bytes);
    int64_t step = along < 0 ? 0 : bytes / output->strides[along], fit = along < 0 ? 1 : room[along] / step + 1;
    if (along >= 0 && fit >= size) {
      room[along] -= (size - 1) * step;
      continue;
    }
    int64_t period = period_of(producer, axes, count, bytes);
    if (period > 0 && period < size && size % period == 0 && reader->ndim < TY_PLAN_AXES) {
      split_axis(reader, axis, period, &scratch);
      return ty_cut_at_edge(producer, &scratch, input, parts);
    }
    take_part(reader, axis, 0, fit, &parts[0]);
    take_part(reader, axis, fit, size, &parts[1]);
    return true;
  }
  return false;
}

/* Where the output lies within each `period` of bytes, if it lies alike in all that it reaches. */
static bool find_phase(const ty_chain *chain, int64_t period, int64_t *begin, int64_t *end) {
  const ty_plan_operand *output = &chain->operands[0];
  *begin = ty_offset_at(output->data) % period;
  *end = *begin + ty_size_of(output->dtype);
  for (int axis = 0; axis < chain->ndim; axis++)
    if (output->strides[axis] % period != 0) *end += (chain->sizes[axis] - 1) * output->strides[axis];
  return *end <= period;
}

static bool lie_apart_in(const ty_chain *a, const ty_chain *b, int64_t period) {
  int64_t begins[2], ends[2];
  return period > 0 && find_phase(a, period, &begins[0], &ends[0]) && find_phase(b, period, &begins[1], &ends[1]) &&
         (ends[0] <= begins[1] || ends[1] <= begins[0]);
}

bool ty_outputs_lie_apart(const ty_chain *a, const ty_chain *b) {
  for (int axis = 0; axis < TY_PLAN_AXES; axis++)
    if (lie_apart_in(a, b, a->operands[0].strides[axis]) || lie_apart_in(a, b, b->operands[0].strides[axis]))
      return true;
  return lie_apart_in(a, b, INT64_MAX);
}
