/* Adding by index, with the same bits on every run: see accumulate.cu and add_lines.cu. */
#include "cuda/indexing/accumulate_job.h"
#include "cuda/indexing/lines.h"
#include "cuda/rows.h"

/* How many terms a thread loads before it waits for the first. */
enum { BATCH_STEPS = 4 };
/* The elements for a block that keeps sums of its own: several times as many as it has sums. */
enum { SPAN_FOR_FEW = 4 * GPU_FEW_TARGETS };

static gpu_key key_for(const ty_accumulate_plan *plan, gpu_kernel_id kernel) {
  return (gpu_key){kernel,     plan->fold,          ty_math_dtype(plan->dtype), 2, {plan->dtype, plan->source_dtype},
                   .width = 1, .steps = BATCH_STEPS};
}

static ty_status describe(const ty_queue *queue, const ty_accumulate_plan *plan, ty_around_axis sizes,
                          gpu_accumulation *job) {
  *job = (gpu_accumulation){.source = plan->source,
                            .indices = (const ty_int64 *)plan->indices,
                            .target = plan->target,
                            .count = sizes.outer * sizes.along * sizes.inner,
                            .targets = sizes.outer * plan->locator.size * sizes.inner,
                            .locator = plan->locator,
                            .along = gpu_divisor_of(sizes.along),
                            .inner = gpu_divisor_of(sizes.inner),
                            .index_per_element = plan->index_per_element};
  return plan->locator.blame ? gpu_fault_sink_of(queue->device, &job->fault) : TY_OK;
}

static ty_status add_atomically(const ty_queue *queue, const ty_accumulate_plan *plan) {
  gpu_accumulation job;
  TY_TRY(describe(queue, plan, plan->sizes, &job));
  bool few = job.targets <= GPU_FEW_TARGETS && job.count > SPAN_FOR_FEW;
  job.span = few ? SPAN_FOR_FEW : BATCH_STEPS * GPU_THREADS;
  return gpu_launch(queue, key_for(plan, few ? GPU_KERNEL_add_to_few : GPU_KERNEL_add_atomically),
                    ty_ceil_div(job.count, job.span), &job);
}

static ty_status keep_extremes(const ty_queue *queue, const ty_accumulate_plan *plan) {
  gpu_accumulation job;
  TY_TRY(describe(queue, plan, plan->sizes, &job));
  job.span = BATCH_STEPS * GPU_THREADS;
  return gpu_launch(queue, key_for(plan, GPU_KERNEL_keep_extremes), ty_ceil_div(job.count, job.span), &job);
}

static ty_status add_few(const ty_queue *queue, const ty_accumulate_plan *plan) {
  gpu_accumulation job;
  TY_TRY(describe(queue, plan, plan->sizes, &job));
  return gpu_launch(queue, key_for(plan, GPU_KERNEL_add_few_terms), ty_ceil_div(job.count, GPU_THREADS), &job);
}

static ty_dtype key_dtype(const gpu_key *key) { return key->wide ? TY_UINT64 : TY_UINT32; }

/* Gives `sorted` its keys and their order. */
static ty_status sort_targets(const ty_queue *queue, gpu_key key, gpu_accumulation *job, gpu_segments *sorted) {
  ty_sort_plan sort = {key_dtype(&key), false, 1, job->count, job->count};
  TY_TRY(ty_scratch(job->count * ty_size_of(sort.dtype), &job->keys));
  TY_TRY(ty_scratch(job->count * ty_size_of(sort.dtype), &sort.values));
  TY_TRY(ty_scratch(job->count * (int64_t)sizeof *sort.positions, &sort.positions));
  sort.data = job->keys;
  sorted->keys = sort.values;
  sorted->order = (const ty_int64 *)sort.positions;
  TY_TRY(gpu_launch(queue, key, ty_ceil_div(job->count, GPU_THREADS), job));
  return gpu_sort_low_bits(queue, &sort, (int)ty_max(gpu_bits_for(job->targets + 1), 1));
}

/* Each launch leaves two terms of every chunk to the next, until there is one chunk. The scratch of all launches is
 * allocated before the first adds anything, as a call that runs out of memory is repeated. */
static ty_status add_segments(const ty_queue *queue, gpu_key key, gpu_segments job, int64_t outer) {
  enum { MOST_LAUNCHES = 16 }; /* each has a sixteenth of the terms of the last */
  gpu_segments launches[MOST_LAUNCHES];
  int count = 0;
  for (;;) {
    int64_t chunks = ty_ceil_div(job.count, GPU_CHUNK_KEYS);
    job.chunks = gpu_divisor_of(chunks);
    job.units = outer * chunks * (int64_t)job.packs.value;
    job.edge_keys = job.edge_sums = NULL;
    if (chunks > 1) {
      TY_TRY(ty_scratch(2 * chunks * ty_size_of(key_dtype(&key)), &job.edge_keys));
      TY_TRY(ty_scratch(2 * job.units * key.width * ty_size_of(key.math), &job.edge_sums));
    }
    launches[count++] = job;
    if (chunks == 1) break;
    job.keys = job.edge_keys;
    job.terms = job.edge_sums;
    job.order = NULL;
    job.count = 2 * chunks;
  }
  for (int i = 0; i < count; i++, key.dtypes[1] = (uint8_t)key.math)
    TY_TRY(gpu_launch(queue, key, ty_ceil_div(launches[i].units, GPU_THREADS), &launches[i]));
  return TY_OK;
}

/* Where each element has its own index, every element is a slice. */
static ty_status add_in_order(const ty_queue *queue, const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  gpu_accumulation job;
  TY_TRY(describe(queue, plan, plan->index_per_element ? sizes : (ty_around_axis){1, sizes.along, 1}, &job));
  if (plan->index_per_element) sizes.outer = sizes.inner = 1;
  gpu_key key = key_for(plan, GPU_KERNEL_list_targets);
  key.wide = job.targets > INT32_MAX;
  gpu_segments sorted = {
      .terms = plan->source, .target = plan->target, .count = job.count, .target_along = job.targets};
  TY_TRY(sort_targets(queue, key, &job, &sorted));

  key.width = (uint8_t)gpu_alignment((uint64_t)sizes.inner, gpu_pack_width(&key, plan->source, plan->target));
  sorted.packs = gpu_divisor_of(sizes.inner / key.width);
  return add_segments(queue, gpu_key_for(GPU_KERNEL_add_segments, key), sorted, sizes.outer);
}

static gpu_line_operand lines_of(const void *data, ty_dtype dtype, int64_t along, int64_t inner) {
  int64_t size = ty_size_of(dtype);
  return (gpu_line_operand){(char *)data, inner * size, size, along * inner * size};
}

static gpu_lines as_lines(const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  gpu_line_operand shared_indices = {(char *)plan->indices, sizeof *plan->indices};
  return (gpu_lines){lines_of(plan->source, plan->source_dtype, sizes.along, sizes.inner),
                     plan->index_per_element ? lines_of(plan->indices, TY_INT64, sizes.along, sizes.inner)
                                             : shared_indices,
                     lines_of(plan->target, plan->dtype, plan->locator.size, sizes.inner),
                     sizes.outer * sizes.inner,
                     sizes.along,
                     gpu_divisor_of(sizes.inner),
                     plan->locator};
}

/* There are enough words that all of a line's roundings together stay below the last digit of a place's largest term.
 * If a term has more digits than a word, it may round up to the next power of two, which takes one more bit. */
static ty_status add_in_fixed_point(const ty_queue *queue, const ty_accumulate_plan *plan, gpu_lines *lines) {
  gpu_key key = key_for(plan, GPU_KERNEL_add_along_lines);
  int headroom = (int)ty_max(gpu_bits_for(lines->along), 1), precision = ty_dtypes[key.math].precision;
  bool can_round_up = 63 - headroom < precision;
  lines->word_bits = 63 - headroom - can_round_up;
  key.width = (uint8_t)ty_ceil_div(precision + headroom, lines->word_bits);
  key.columns = plan->sizes.inner > 1;
  return gpu_launch_lines(queue, key, lines);
}

ty_status gpu_accumulate(const ty_queue *queue, const ty_accumulate_plan *plan) {
  if (plan->fold == TY_FOLD_MIN || plan->fold == TY_FOLD_MAX) return keep_extremes(queue, plan);
  bool is_sum = plan->fold == TY_FOLD_SUM,
       has_atomics = is_sum && ty_is_integer(plan->dtype) && ty_size_of(plan->dtype) >= 4;
  if (has_atomics) return add_atomically(queue, plan);
  enum { FEW_ELEMENTS = 1 << 20, SHORT_SLICE = 4 };
  ty_around_axis sizes = plan->sizes;
  bool is_large = sizes.outer * sizes.along * sizes.inner > FEW_ELEMENTS, has_few_terms = sizes.along <= TY_FEW_TERMS;
  /* Long slices are quicker sorted, as they then move in packs. */
  bool has_slices = !plan->index_per_element && sizes.inner >= SHORT_SLICE;
  gpu_lines lines = as_lines(plan);
  if (has_few_terms && !is_large) return add_few(queue, plan);
  if (is_sum && ty_is_float(plan->dtype) && !has_slices && gpu_suits_lines(&lines))
    return add_in_fixed_point(queue, plan, &lines);
  return has_few_terms && plan->index_per_element ? add_few(queue, plan) : add_in_order(queue, plan);
}
