/* A large chain before a reduction runs a slab at a time, so its result stays in the cache and is never whole. A slab
 * is some places along the chain's last axis, which are also whole places along the reduction's slowest. */
#include "cpu/cpu.h"

/* Enough to keep many threads busy. It does not depend on their number, so neither do the results. */
enum { SLAB_BYTES = 4 << 20, FEWEST_SLABS = 4 };

static ty_reduce_axis *slowest_axis(ty_reduce_plan *plan) {
  ty_reduce_axis *axes[] = {&plan->inner, &plan->outer}, *slowest = &plan->along;
  for (int i = 0; i < TY_COUNT_OF(axes); i++)
    if (axes[i]->size > 1 && (slowest->size == 1 || axes[i]->stride > slowest->stride)) slowest = axes[i];
  return slowest;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b == 0 ? a : common_divisor(b, a % b); }

static int64_t bytes_of(const ty_fused_reduce_plan *fused) {
  return fused->before.numel * ty_size_of(fused->plan.dtype);
}

static int64_t pitch_of(const ty_fused_reduce_plan *fused) {
  return bytes_of(fused) / fused->before.sizes[fused->before.ndim - 1];
}

static int64_t slab_bytes(const ty_fused_reduce_plan *fused, int64_t stride) {
  int64_t least = pitch_of(fused) / common_divisor(pitch_of(fused), stride) * stride;
  return ty_max(SLAB_BYTES / least, 1) * least;
}

bool ty_cpu_supports_fused_reduce(const ty_fused_reduce_plan *fused) {
  ty_reduce_plan plan = fused->plan;
  const ty_reduce_axis *slowest = slowest_axis(&plan);
  if (fused->before.link_count == 0 || fused->after.link_count > 0 || ty_count_term_operands(&plan.term) > 0 ||
      bytes_of(fused) < FEWEST_SLABS * SLAB_BYTES || (slowest == &plan.along && plan.positions))
    return false;
  return slab_bytes(fused, slowest->stride) <= bytes_of(fused) / FEWEST_SLABS;
}

static ty_status run_chain_into(char *slab, const ty_fused_reduce_plan *fused, int64_t begin, int64_t bytes) {
  ty_chain part = fused->before;
  int last = part.ndim - 1;
  for (ty_plan_operand *operand = part.operands; operand < part.operands + part.operand_count; operand++)
    if (operand->data) operand->data += begin / pitch_of(fused) * operand->strides[last];
  part.operands[0].data = slab;
  part.sizes[last] = bytes / pitch_of(fused);
  part.numel = bytes / ty_size_of(fused->plan.dtype);
  return ty_cpu_chain(NULL, &part);
}

/* If the folded axis is the slowest, each slab leaves a piece of every result. */
ty_status ty_cpu_fused_reduce(const ty_queue *queue, const ty_fused_reduce_plan *fused) {
  ty_reduce_plan each = fused->plan, second;
  ty_reduce_axis *slowest = slowest_axis(&each);
  int64_t most = slab_bytes(fused, slowest->stride), slabs = ty_ceil_div(bytes_of(fused), most);
  bool splits = slowest == &each.along;
  if (splits) TY_TRY(ty_split_reduction(&fused->plan, slabs, &each, &second));
  TY_TRY(ty_scratch(most, &each.data));
  int64_t outputs_apart = splits ? each.outer.size * each.inner.size : most / slowest->stride * slowest->out_step;
  for (int64_t slab = 0; slab < slabs; slab++) {
    int64_t bytes = ty_min(most, bytes_of(fused) - slab * most);
    slowest->size = bytes / slowest->stride;
    ty_reduce_plan part = each;
    if (part.values) part.values += slab * outputs_apart * ty_size_of(part.values_dtype);
    if (part.positions) part.positions += slab * outputs_apart;
    TY_TRY(run_chain_into((char *)each.data, fused, slab * most, bytes));
    TY_TRY(ty_cpu_reduce(queue, &part));
  }
  return splits ? ty_cpu_reduce(queue, &second) : TY_OK;
}
