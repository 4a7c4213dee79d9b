/* A large product of halves with any chain after it, on Hopper: see hopper_product.cu. */
#include "cuda/products/hopper_product.h"

#include "cuda/products/hopper_product_job.h"

/* For each element, as registers hold no more. */
enum { MOST_BYTES_READ = 16 };
/* A thread takes so many packs in a round that their inputs have about this many bytes for each element of a pack. */
enum { BYTES_IN_ROUND = 14, MOST_STEPS = 5 };
enum { LONGEST = 1 << 30 };

static int64_t tiles_down(const ty_product_plan *plan) { return ty_ceil_div(plan->m, GPU_PAIR * GPU_HOPPER_ROWS); }
static int64_t tiles_across(const ty_product_plan *plan) { return ty_ceil_div(plan->n, GPU_HOPPER_COLUMNS); }

/* The share of the card's work that is of use, after the last wave and the edges of tiles. */
static double efficiency_of(int device, const ty_product_plan *plan) {
  int64_t pairs = gpu_multiprocessors(device) / GPU_PAIR;
  double made = (double)ty_ceil_div(tiles_down(plan) * tiles_across(plan), pairs) * (double)pairs;
  return (double)plan->m * (double)plan->n / (made * GPU_PAIR * GPU_HOPPER_ROWS * GPU_HOPPER_COLUMNS);
}

/* Roughly, in instructions. The few warps that run the chain are slow at formulas with branches, which all functions
 * have but the activations of halves. */
static int cost_of(const ty_link *link) {
  enum { PLAIN = 2, ACTIVATION = 20, FUNCTION = 100 };
  switch (link->op) {
  case TY_OP_relu_by_a:
  case TY_OP_leaky_relu:
  case TY_OP_leaky_relu_by_a: return PLAIN;
  case TY_OP_exp:
  case TY_OP_tanh:
  case TY_OP_sigmoid:
  case TY_OP_silu:
  case TY_OP_silu_by_a:
  case TY_OP_gelu:
  case TY_OP_gelu_by_input:
  case TY_OP_gelu_tanh:
  case TY_OP_gelu_tanh_by_input: return ty_is_half(link->dtype) ? ACTIVATION : FUNCTION;
  default: break;
  }
  const ty_op_row *row = &ty_op_rows[link->op];
  return row->rule == TY_RULE_REAL || row->fault != TY_FAULT_NONE || link->op == TY_OP_pow ? FUNCTION : PLAIN;
}

/* The deeper the product, the more of a chain it hides. */
static bool hides_chain(const ty_fused_product_plan *fused) {
  enum { ALWAYS_HIDDEN = 24, DEPTH_FOR_EACH = 24 };
  int64_t cost = 0;
  for (int i = 0; i < fused->after.link_count; i++) cost += cost_of(&fused->after.links[i]);
  return cost <= ALWAYS_HIDDEN + fused->plan.k / DEPTH_FOR_EACH && gpu_bytes_read_by(&fused->after) <= MOST_BYTES_READ;
}

bool gpu_hopper_can_multiply(int device, const ty_product_plan *plan) {
  return ty_is_half(plan->dtype) && plan->batches == 1 && !plan->a.transposed && plan->alpha == bits_of_float(1) &&
         plan->n % GPU_HOPPER_WIDTH == 0 && ty_max(ty_max(plan->m, plan->n), plan->k) <= LONGEST &&
         tiles_down(plan) * tiles_across(plan) <= LONGEST && ty_has_lines_on_words(plan->a) &&
         ty_has_lines_on_words(plan->b) && gpu_is_hopper(device);
}

/* A chain in a pass of its own costs about as much as `saved_depth` more of the inner size. At its best, this kernel is
 * a little slower than cuBLAS. */
bool gpu_hopper_suits_product(int device, const ty_fused_product_plan *fused) {
  const double saved_depth = 600, share_of_cublas = 0.95, least_efficiency = 0.5;
  if (!gpu_hopper_can_multiply(device, &fused->plan)) return false;
  double efficiency = efficiency_of(device, &fused->plan);
  return hides_chain(fused) && efficiency >= least_efficiency &&
         (double)fused->plan.k * (1 / efficiency - share_of_cublas) < saved_depth;
}

static ty_status map_factors(int device, const ty_product_plan *plan, gpu_hopper_product *job) {
  gpu_tiled_array a = {plan->a.data, {plan->k, plan->m, 1, 1, 1}, {plan->a.leading}, GPU_HOPPER_DEPTH, GPU_HOPPER_ROWS};
  gpu_tiled_array b = {
      plan->b.data, {plan->k, plan->n, 1, 1, 1}, {plan->b.leading}, GPU_HOPPER_DEPTH, GPU_HOPPER_COLUMNS / GPU_PAIR};
  if (!plan->b.transposed) b.sizes[0] = plan->n, b.sizes[1] = plan->k, b.tile_rows = GPU_HOPPER_DEPTH / GPU_PAIR;
  TY_TRY(gpu_map_halves(device, &a, &job->a));
  return gpu_map_halves(device, &b, &job->b);
}

ty_status gpu_multiply_on_hopper(const ty_queue *queue, const ty_fused_product_plan *fused) {
  const ty_product_plan *plan = &fused->plan;
  gpu_hopper_product job = {.bias = plan->bias,
                            .m = (int)plan->m,
                            .n = (int)plan->n,
                            .k = (int)plan->k,
                            .tiles = (int)(tiles_down(plan) * tiles_across(plan)),
                            .tiles_down = (int)tiles_down(plan),
                            .tiles_in_band = gpu_divisor_of(GPU_HOPPER_BAND * tiles_across(plan))};
  TY_TRY(map_factors(queue->device, plan, &job));
  gpu_key key = gpu_key_of(GPU_KERNEL_multiply_on_hopper, 0, plan->dtype);
  key.columns = !plan->b.transposed;
  key.steps = (uint8_t)ty_min(ty_max(BYTES_IN_ROUND / ty_max(gpu_bytes_read_by(&fused->after), 1), 1), MOST_STEPS);
  key.warps = GPU_HOPPER_WARPS;
  key.shared_kib = GPU_HOPPER_SHARED_KIB;
  int64_t blocks = GPU_PAIR * ty_min(job.tiles, gpu_multiprocessors(queue->device) / GPU_PAIR);
  return gpu_launch_fused(queue, key, blocks, &job, sizeof job,
                          (gpu_fusion){.after = &fused->after, .after_width = GPU_HOPPER_WIDTH});
}
