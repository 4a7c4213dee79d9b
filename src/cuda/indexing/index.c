/* Gathering and scattering: see index.cu and scatter_lines.cu. */
#include "cuda/indexing/index_job.h"
#include "cuda/indexing/lines.h"
#include "cuda/walk.h"

#include <stdlib.h>

/* How many words a thread loads before it waits for the first. */
enum { WIDE_STEPS = 4, NARROW_STEPS = 8 };

typedef struct {
  gpu_indexing_head head;
  gpu_walk walk;
} indexing;

/* Where whole rows move, cuts them into the widest words that they allow. Returns the bytes in a word. A row that is
 * read backwards stays so, but its words are taken by their lowest addresses. */
static int widen_rows(ty_walk *walk, int64_t granule) {
  ty_plan_operand *plain = &walk->operands[TY_PLAIN], *displaced = &walk->operands[TY_DISPLACED];
  int size = ty_size_of(displaced->dtype);
  bool is_reversed = displaced->strides[0] == -size;
  if (!gpu_is_dense_along(plain, 0) || !(is_reversed || gpu_is_dense_along(displaced, 0)) ||
      walk->operands[TY_DISPLACEMENTS].strides[0] != 0)
    return size;
  gpu_layout layout = gpu_layout_of_walk(walk);
  displaced->data += is_reversed * size;
  uint64_t starts = gpu_line_starts(&layout, plain, 0) | gpu_line_starts(&layout, displaced, 0) | (uint64_t)granule;
  int word = (int)ty_max(size, gpu_alignment(starts | (uint64_t)(walk->sizes[0] * size), GPU_WORD));
  displaced->data -= is_reversed * word;
  walk->sizes[0] /= word / size;
  walk->numel /= word / size;
  plain->strides[0] = word;
  displaced->strides[0] = is_reversed ? -word : word;
  return word;
}

static ty_status launch(const ty_queue *queue, gpu_key key, const ty_walk *walk, gpu_indexing_head head) {
  gpu_layout layout = gpu_layout_of_walk(walk);
  indexing job;
  job.head = head;
  gpu_describe_walk(&layout, &job.walk);
  if (head.locator.blame) TY_TRY(gpu_fault_sink_of(queue->device, &job.walk.head.fault));
  key.operand_count = (uint8_t)walk->operand_count;
  key.positions = walk->operands[TY_DISPLACEMENTS].data != NULL;
  key.axes = (uint8_t)walk->ndim;
  key.wide = gpu_is_wide(&layout);
  return gpu_launch(queue, key, ty_ceil_div(walk->numel, GPU_THREADS * key.steps), &job);
}

/* Adds the operands of claims to the walk, and finds the last writers. An axis along which one position moves a whole
 * slice needs only one claim. */
static ty_status claim_places(const ty_queue *queue, int64_t place_bytes, ty_walk *walk, gpu_indexing_head *head) {
  const int64_t word = sizeof(uint32_t), *target = walk->operands[TY_DISPLACED].strides;
  ty_plan_operand *claims = &walk->operands[GPU_CLAIMS], *writers = &walk->operands[GPU_WRITERS];
  *claims = *writers = (ty_plan_operand){.dtype = TY_UINT32};
  walk->operand_count = GPU_WRITERS + 1;
  head->claim_stride = head->locator.stride / place_bytes * word;
  int64_t sizes[TY_PLAN_AXES], count = 1, bytes = (head->locator.size - 1) * head->claim_stride + word;
  for (int axis = 0; axis < walk->ndim; count *= sizes[axis++]) {
    bool is_of_slice = target[axis] != 0 && walk->operands[TY_DISPLACEMENTS].strides[axis] == 0;
    sizes[axis] = is_of_slice ? 1 : walk->sizes[axis];
    claims->strides[axis] = is_of_slice ? 0 : target[axis] / place_bytes * word;
    writers->strides[axis] = is_of_slice ? 0 : count;
    bytes += (sizes[axis] - 1) * claims->strides[axis];
  }
  TY_TRY(ty_scratch(bytes, &claims->data));
  TY_TRY(gpu_clear_words(queue, claims->data, bytes));
  ty_walk claiming = *walk;
  claiming.numel = count;
  memcpy(claiming.sizes, sizes, (size_t)walk->ndim * sizeof *sizes);
  return launch(queue, (gpu_key){GPU_KERNEL_move_by_index, GPU_CLAIM, .width = 1, .steps = WIDE_STEPS}, &claiming,
                *head);
}

/* Says whether each element has a position of its own, and only those along one of three axes can meet. */
static bool find_lines(const ty_index_plan *plan, gpu_lines *lines, bool *are_columns) {
  const ty_walk *walk = &plan->walk;
  int along = -1, others[3] = {0}, other_count = 0;
  if (walk->ndim > 3) return false;
  for (int axis = 0; axis < walk->ndim; axis++) {
    bool can_meet = walk->operands[TY_DISPLACED].strides[axis] == 0;
    if (walk->operands[TY_DISPLACEMENTS].strides[axis] == 0 || (can_meet && along >= 0)) return false;
    *(can_meet ? &along : &others[other_count++]) = axis;
  }
  if (along < 0) return false;
  *lines = (gpu_lines){.count = walk->numel / walk->sizes[along],
                       .along = walk->sizes[along],
                       .inner = gpu_divisor_of(other_count > 0 ? walk->sizes[others[0]] : 1),
                       .locator = plan->locator};
  gpu_line_operand *operands[] = {
      [TY_PLAIN] = &lines->terms, [TY_DISPLACED] = &lines->places, [TY_DISPLACEMENTS] = &lines->indices};
  for (int i = 0; i < TY_COUNT_OF(operands); i++) {
    const int64_t *strides = walk->operands[i].strides;
    *operands[i] = (gpu_line_operand){walk->operands[i].data, strides[along], strides[others[0]], strides[others[1]]};
  }
  lines->places.along = plan->locator.stride;
  *are_columns = along > 0;
  return gpu_suits_lines(lines);
}

/* A map has tiles for a source that lies across the result, but only for one that it reads forwards. */
static ty_status reverse_by_map(const ty_queue *queue, ty_walk walk, ty_dtype bits) {
  ty_plan_operand *result = &walk.operands[TY_PLAIN], *source = &walk.operands[TY_DISPLACED];
  walk.operand_count = 2;
  result->dtype = source->dtype = bits;
  for (int axis = 0; axis < walk.ndim; axis++) {
    if (source->strides[axis] >= 0) continue;
    for (ty_plan_operand *operand = result; operand <= source; operand++) {
      operand->data += (walk.sizes[axis] - 1) * operand->strides[axis];
      operand->strides[axis] *= -1;
    }
  }
  return gpu_map(queue, &(ty_map_plan){TY_OP_copy, bits, NULL, walk});
}

ty_status gpu_index(const ty_queue *queue, const ty_index_plan *plan) {
  ty_walk walk = plan->walk;
  gpu_lines lines;
  ty_dtype bits = gpu_bits_dtype(ty_size_of(walk.operands[TY_DISPLACED].dtype));
  gpu_key of_lines = {GPU_KERNEL_scatter_along_lines, 0, bits, 2, {bits, bits}};
  if (plan->place_bytes && find_lines(plan, &lines, &of_lines.columns))
    return gpu_launch_lines(queue, of_lines, &lines);
  bool only_reverses = !plan->scatters && !walk.operands[TY_DISPLACEMENTS].data;
  if (only_reverses && llabs(walk.operands[TY_DISPLACED].strides[0]) > ty_size_of(bits))
    return reverse_by_map(queue, walk, bits);
  gpu_indexing_head head = {plan->locator};
  if (plan->place_bytes) TY_TRY(claim_places(queue, plan->place_bytes, &walk, &head));
  ty_plan_operand *displaced = &walk.operands[TY_DISPLACED];
  int size = ty_size_of(displaced->dtype);
  gpu_key key = {GPU_KERNEL_move_by_index, plan->scatters ? GPU_SCATTER : GPU_GATHER};
  key.width = (uint8_t)widen_rows(&walk, plan->granule);
  key.steps = key.width > 4 || plan->place_bytes ? WIDE_STEPS : NARROW_STEPS;
  if (key.width > size && displaced->strides[0] < 0) {
    key.operation = GPU_REVERSE;
    key.dtypes[0] = bits;
  }
  key.accesses[TY_PLAIN] = walk.operands[TY_PLAIN].data ? GPU_ROWS : GPU_VALUE;
  return launch(queue, key, &walk, head);
}
