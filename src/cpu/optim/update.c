/* Optimisers' steps and clipping, a chunk at a time. */
#include "cpu/cpu.h"
#include "cpu/staging.h"

#include <string.h>

static ty_update_array chunk_at(const ty_update_plan *plan, int64_t number) {
  ty_update_array chunk = *array_of_chunk(&plan->list, number);
  int64_t skipped = (number - chunk.first_chunk) * TY_UPDATE_CHUNK;
  chunk.count = ty_min(chunk.count - skipped, TY_UPDATE_CHUNK);
  chunk.first_chunk = number;
  chunk.gradients += skipped * ty_size_of(ty_gradient_dtype(plan));
  if (chunk.values) chunk.values += skipped * ty_size_of(plan->dtype);
  if (chunk.master) chunk.master += skipped;
  for (int i = 0; i < TY_MOMENTS_OF(plan->rule); i++)
    chunk.moments[i] += skipped * ty_size_of(ty_math_dtype(plan->dtype));
  return chunk;
}

/* If the master copy no longer rounds to the parameter, the user has written the parameter since the last step. */
static void follow_writes(const ty_update_array *chunk, ty_convert_loop *narrow, const float *values) {
  _Alignas(64) uint16_t rounded[TY_UPDATE_CHUNK];
  narrow(chunk->count, rounded, chunk->master);
  if (memcmp(rounded, chunk->values, (size_t)chunk->count * sizeof *rounded) == 0) return;
  for (int64_t i = 0; i < chunk->count; i++)
    if (rounded[i] != ((const uint16_t *)chunk->values)[i]) chunk->master[i] = values[i];
}

static void update_halves(const ty_update_plan *plan, const ty_update_array *chunk) {
  const ty_loops *loops = ty_loops_for(TY_FLOAT32);
  ty_convert_loop *widen = loops->from[plan->dtype];
  ty_convert_loop *narrow = plan->dtype == TY_FLOAT16 ? loops->to_float16 : loops->to_bfloat16;
  _Alignas(64) float values[TY_UPDATE_CHUNK], gradients[TY_UPDATE_CHUNK];
  ty_update_array wide = *chunk;
  wide.values = (char *)(chunk->master ? chunk->master : values);
  if (!plan->has_wide_gradients) wide.gradients = (char *)gradients;
  if (TY_IS_STEP(plan->rule)) widen(chunk->count, values, chunk->values);
  if (TY_IS_STEP(plan->rule) && chunk->master) follow_writes(chunk, narrow, values);
  if (!plan->has_wide_gradients) widen(chunk->count, gradients, chunk->gradients);
  loops->update(plan->rule, &plan->list, &wide);
  if (chunk->values) narrow(chunk->count, chunk->values, wide.values);
}

static void update_chunks(void *context, int64_t begin, int64_t end) {
  const ty_update_plan *plan = context;
  for (int64_t number = begin; number < end; number++) {
    ty_update_array chunk = chunk_at(plan, number);
    if (ty_is_half(plan->dtype))
      update_halves(plan, &chunk);
    else
      ty_loops_for(plan->dtype)->update(plan->rule, &plan->list, &chunk);
  }
}

ty_status ty_cpu_update(const ty_queue *queue, const ty_update_plan *plan) {
  (void)queue;
  if (has_overflowed(&plan->list)) return TY_OK;
  if (plan->rule == TY_UPDATE_COUNT) ++*plan->list.steps;
  int64_t grain = TY_BYTES_PER_THREAD / (TY_UPDATE_CHUNK * sizeof(float));
  ty_parallel(plan->list.chunks, grain, update_chunks, (void *)plan);
  return TY_OK;
}
