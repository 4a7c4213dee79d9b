/* Padding in one pass, which the CPU lacks. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

MOCK_SUPPORTS_ALL(pad)

/* Gives -1 for the constant. */
static int64_t source_of(int edge, int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  switch (edge) {
  case TY_EDGE_REFLECT: return size - 1 - llabs(size - 1 - llabs(position));
  case TY_EDGE_REPLICATE: return position < 0 ? 0 : size - 1;
  case TY_EDGE_CIRCULAR: return (position + size) % size;
  default: return -1;
  }
}

static const void *element_for(const ty_pad_plan *plan, int64_t index) {
  const char *element = plan->data;
  for (const ty_padded_axis *axis = plan->axes; axis < plan->axes + plan->ndim; index /= axis++->padded_size) {
    int64_t position = source_of(plan->edge, index % axis->padded_size - axis->before, axis->size);
    if (position < 0) return &plan->constant;
    element += position * axis->stride;
  }
  return element;
}

ty_status mock_run_pad(const ty_queue *none, const ty_pad_plan *plan) {
  (void)none;
  int size = ty_size_of(plan->dtype);
  for (int64_t i = 0; i < plan->count; i++) memcpy(plan->result + i * size, element_for(plan, i), (size_t)size);
  return TY_OK;
}
