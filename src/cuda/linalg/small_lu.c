/* A plan with `exponents`, in one launch: see small_lu.cu. Composed of the libraries' calls it would take fifty. */
#include "cuda/kernel.h"
#include "cuda/linalg/small_lu_job.h"

enum { LARGEST_ORDER = 128, MOST_COLUMNS = 256, COLUMNS_PER_WARP = 4, MOST_WARPS = 16 };
/* For the exponents and the order of the rows. */
enum { STATIC_KIB = 4 };

static gpu_key key_for(const ty_factor_plan *plan) {
  gpu_key key = gpu_key_of(GPU_KERNEL_solve_small_systems, 0, plan->dtype);
  key.steps = (uint8_t)ty_ceil_div(plan->n, GPU_WARP);
  int64_t order = key.steps * GPU_WARP, warps = ty_ceil_div(ty_max(plan->n, plan->columns), COLUMNS_PER_WARP);
  key.warps = (uint8_t)ty_min(1 << 2 * ty_ceil_div(gpu_bits_for(warps), 2), MOST_WARPS);
  key.shared_kib = (uint8_t)ty_ceil_div(order * (order + 1) * ty_size_of(plan->dtype), 1024);
  return key;
}

bool gpu_are_small_systems(int device, const ty_factor_plan *plan) {
  if (ty_is_complex(plan->dtype)) return false;
  return plan->n <= LARGEST_ORDER && plan->columns <= MOST_COLUMNS && plan->batches <= INT32_MAX &&
         (key_for(plan).shared_kib + STATIC_KIB) * 1024 <= gpu_most_shared_bytes(device);
}

ty_status gpu_solve_small_systems(const ty_queue *queue, const ty_factor_plan *plan) {
  gpu_small_systems job = {*plan, ty_target_exponent(plan->dtype), ty_highest_side_exponent(plan->dtype),
                           ty_dtypes[plan->dtype].epsilon};
  return gpu_launch(queue, key_for(plan), plan->batches, &job);
}
