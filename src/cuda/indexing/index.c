/* Gathering and scattering: see index.cu. */
#include "cuda/indexing/index_job.h"
#include "cuda/walk.h"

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

  ty_walk all = {bytes / word, 1, 2, {bytes / word}, {{claims->data, 0, TY_UINT32, {word}}, {.dtype = TY_UINT32}}};
  TY_TRY(gpu_map(queue, &(ty_map_plan){TY_OP_copy, TY_UINT32, NULL, all}));
  ty_walk claiming = *walk;
  claiming.numel = count;
  memcpy(claiming.sizes, sizes, (size_t)walk->ndim * sizeof *sizes);
  return launch(queue, (gpu_key){GPU_KERNEL_move_by_index, GPU_CLAIM, .width = 1, .steps = WIDE_STEPS}, &claiming,
                *head);
}

ty_status gpu_index(const ty_queue *queue, const ty_index_plan *plan) {
  ty_walk walk = plan->walk;
  gpu_indexing_head head = {plan->locator};
  if (plan->place_bytes) TY_TRY(claim_places(queue, plan->place_bytes, &walk, &head));
  ty_plan_operand *displaced = &walk.operands[TY_DISPLACED];
  int size = ty_size_of(displaced->dtype);
  gpu_key key = {GPU_KERNEL_move_by_index, plan->scatters ? GPU_SCATTER : GPU_GATHER};
  key.width = (uint8_t)widen_rows(&walk, plan->granule);
  key.steps = key.width > 4 || plan->place_bytes ? WIDE_STEPS : NARROW_STEPS;
  if (key.width > size && displaced->strides[0] < 0) {
    key.operation = GPU_REVERSE;
    key.dtypes[0] = size == 1 ? TY_UINT8 : size == 2 ? TY_UINT16 : size == 4 ? TY_UINT32 : TY_UINT64;
  }
  key.accesses[TY_PLAIN] = walk.operands[TY_PLAIN].data ? GPU_ROWS : GPU_VALUE;
  return launch(queue, key, &walk, head);
}
