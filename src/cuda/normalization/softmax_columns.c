/* Softmax along columns. */
#include "cuda/kernel.h"

bool gpu_supports_softmax_columns(int device, const ty_softmax_columns_plan *plan) {
  return (void)device, (void)plan, false;
}

ty_status gpu_softmax_columns(const ty_queue *queue, const ty_softmax_columns_plan *plan) {
  return (void)queue, (void)plan, TY_REFUSE("a GPU takes a softmax by rows");
}
