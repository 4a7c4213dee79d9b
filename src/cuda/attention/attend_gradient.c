#include "cuda/kernel.h"

bool gpu_supports_attend_gradient(int device, const ty_attend_gradient_plan *plan) {
  return (void)device, (void)plan, false;
}

ty_status gpu_attend_gradient(const ty_queue *queue, const ty_attend_gradient_plan *plan) {
  return (void)queue, (void)plan, TY_REFUSE("the GPU cannot run the plan attend_gradient");
}
