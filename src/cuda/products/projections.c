/* A few rows times large weights, dense or quantised: see projections.cu. */
#include "cuda/products/normed_row.h"
#include "cuda/products/projections_job.h"

/* Two for each multiprocessor of a large GPU. The card's own number would make results differ between cards. */
enum { USUAL_BLOCKS = 264 };
enum { LONGEST = 1 << 24, LONGEST_NORM = 32 * GPU_THREADS, MOST_HELD = 1 << 15 };
/* In bytes of shared memory. Two blocks fit a Hopper's multiprocessor, usually with room for a small kernel's. */
enum { USUAL_SHARED = 96 << 10, SHARED_OF_TWO = 111 << 10, SHARED_OF_ONE = 150 << 10, STATIC_SHARED = 1 << 10 };
enum { FEWEST_SLOTS = 2, MOST_SLOTS = 8 };

/* In columns of dense weights. Several rows of x come from the cache, whose latency a wide stage shares out. */
enum { NARROW_STAGE = 64, WIDE_STAGE = 128 };

static int format_of(const ty_projection *part) { return part->is_dense ? GPU_DENSE : (int)part->weights.format; }

/* The warps that share a strip. With fewer, a block takes several strips at once. */
static int count_sharers(const gpu_key *key, int64_t k, int64_t strips) {
  int64_t stages = INT64_MAX, least = INT64_MAX;
  for (int i = 1; i < key->operand_count; i++)
    stages = ty_min(stages, ty_ceil_div(k, gpu_stage_columns(key->accesses[i], key->width)));
  int warps = gpu_block_size(key) / GPU_WARP, best = 1;
  for (int sharers = 1; sharers <= ty_min(warps, stages); sharers *= 2) {
    int64_t turns = ty_ceil_div(ty_ceil_div(strips, USUAL_BLOCKS), warps / sharers) * ty_ceil_div(stages, sharers);
    if (turns <= least) least = turns, best = sharers;
  }
  return best;
}

/* Gives the bytes that a block needs, as projections.cu lays them out. */
static int64_t lay_out_shared(int64_t budget, gpu_key *key, gpu_projections_job *job) {
  int64_t threads = gpu_block_size(key), warps = threads / GPU_WARP;
  int64_t sums = key->tile_rows == 1 ? threads * key->tile : 2 * warps * key->tile_rows * TY_STRIP_ROWS;
  int64_t padded = (int64_t)ty_round_up((size_t)job->k, (size_t)ty_max(threads * key->norm_width, TY_WIDEST_BLOCK));
  job->held_step = (int)padded + 16; /* so that neighbouring rows start in other banks */
  int64_t fixed = sums * (int64_t)sizeof(float) + (key->wide ? 0 : job->m * job->held_step * (int64_t)sizeof(uint16_t));
  key->steps = (uint8_t)ty_min(ty_max((budget - fixed) / ty_max(warps * job->slot_bytes, 1), FEWEST_SLOTS), MOST_SLOTS);
  return fixed + warps * key->steps * job->slot_bytes;
}

static int64_t describe_parts(const ty_projections_plan *plan, gpu_key *key, gpu_projections_job *job) {
  int64_t strips = 0;
  key->operand_count = (uint8_t)(1 + plan->count);
  key->steady = true;
  for (int i = 0; i < plan->count; i++) {
    const ty_projection *part = &plan->parts[i];
    int64_t strip_bytes = part->is_dense ? TY_STRIP_ROWS * plan->k * 2 : ty_strip_bytes(format_of(part), plan->k);
    job->parts[i] =
        (gpu_projection){part->weights.data, part->bias, part->result, strip_bytes, (int)part->n, (int)strips};
    job->slot_bytes = (int)ty_max(job->slot_bytes, gpu_stage_bytes(format_of(part), key->width));
    key->dtypes[1 + i] = (uint8_t)plan->dtype;
    key->accesses[1 + i] = (uint8_t)format_of(part);
    key->steady &= part->weights.is_steady;
    strips += ty_strips_for(part->n);
  }
  return strips;
}

/* Gives the blocks, or 0 if they do not fit the card. */
static int64_t describe(int device, const ty_projections_plan *plan, bool holds, gpu_key *key,
                        gpu_projections_job *job) {
  *key = gpu_key_of(GPU_KERNEL_project_rows, GPU_PLAIN_ROW, plan->dtype);
  *job = (gpu_projections_job){.x = plan->x, plan->x_step, .m = (int)plan->m, (int)plan->k};
  key->wide = !holds;
  key->tile_rows = plan->m == 1 && holds ? 1 : plan->m <= 8 ? 8 : 16;
  key->width = holds ? NARROW_STAGE : WIDE_STAGE;
  if (plan->normalizes) job->x = plan->norm.data, job->norm = gpu_describe_row_norm(&plan->norm, key);
  int64_t strips = describe_parts(plan, key, job), units = plan->second_input ? strips / 2 : strips;
  key->tile = (uint8_t)count_sharers(key, plan->k, strips);
  int64_t most = gpu_most_shared_bytes(device) - STATIC_SHARED;
  int64_t shared = lay_out_shared(ty_min(holds ? USUAL_SHARED : SHARED_OF_TWO, most), key, job);
  int64_t blocks = ty_max(ty_min(units, (int64_t)gpu_multiprocessors(device) * (shared <= SHARED_OF_TWO ? 2 : 1)), 1);
  if (shared > SHARED_OF_TWO) shared = lay_out_shared(ty_min(SHARED_OF_ONE, most), key, job);
  key->shared_kib = (uint8_t)ty_ceil_div(shared, 1024);
  job->units_each = (int)(units / blocks);
  job->units_left = (int)(units % blocks);
  return shared <= most ? blocks : 0;
}

/* Several rows of x are worth holding beside quantised weights, which are far smaller than they. */
static int64_t choose(int device, const ty_projections_plan *plan, gpu_key *key, gpu_projections_job *job) {
  bool holds = plan->m * plan->k <= MOST_HELD && (plan->m == 1 || !plan->parts->is_dense);
  int64_t blocks = holds ? describe(device, plan, true, key, job) : 0;
  return blocks > 0 || plan->normalizes ? blocks : describe(device, plan, false, key, job);
}

bool gpu_supports_projections(int device, const ty_projections_plan *plan) {
  if (!ty_is_half(plan->dtype) || !gpu_has_tensor_cores(device) || plan->m > TY_MOST_PROJECTED_ROWS) return false;
  if (plan->k > LONGEST || plan->k % TY_HALVES_IN_A_WORD != 0 || (plan->normalizes && plan->k > LONGEST_NORM))
    return false;
  for (const ty_projection *part = plan->parts; part < plan->parts + plan->count; part++)
    if (part->n > LONGEST) return false;
  gpu_key key;
  gpu_projections_job job;
  return choose(device, plan, &key, &job) > 0;
}

static ty_status put_rows_on_words(const ty_queue *queue, const ty_projections_plan *plan, gpu_projections_job *job) {
  enum { SIZE = sizeof(uint16_t) };
  if (ty_has_lines_on_words((ty_matrix){(char *)plan->x, false, plan->m > 1 ? plan->x_step : 0})) return TY_OK;
  TY_TRY(ty_scratch(plan->m * plan->k * SIZE, &job->x));
  job->x_step = plan->k;
  ty_plan_operand target = {(char *)job->x, 0, TY_UINT16, {SIZE, plan->k * SIZE}};
  ty_plan_operand source = {(char *)plan->x, 0, TY_UINT16, {SIZE, plan->x_step * SIZE}};
  ty_walk walk = {plan->m * plan->k, 2, 2, {plan->k, plan->m}, {target, source}};
  return gpu_map(queue, &(ty_map_plan){TY_OP_copy, TY_UINT16, .walk = walk});
}

ty_status gpu_projections(const ty_queue *queue, const ty_projections_plan *plan) {
  gpu_key key = {0};
  gpu_projections_job job = {0};
  int64_t blocks = choose(queue->device, plan, &key, &job);
  TY_TRY(put_rows_on_words(queue, plan, &job));
  return gpu_launch_fused(queue, key, blocks, &job, sizeof job,
                          (gpu_fusion){.after = &plan->after, .after_width = 1, .second_input = plan->second_input});
}
