/* Pooling with channels last, and the layers that a compiled program has joined. The CPU's backend has none of them. */
#include "mock.h"

#include "base/dtype.h"

/* Copies images to planes from where they lie with channels last, or back if they are written. */
static ty_status transpose(const ty_images *images, char *channels_last) {
  int64_t size = ty_size_of(images->dtype), channels = images->channels, area = images->area;
  ty_plan_operand ends[] = {{*images->address, 0, images->dtype, {size, area * size, channels * area * size}},
                            {channels_last, 0, images->dtype, {channels * size, size, channels * area * size}}};
  return mock_convert((ty_walk){images->count * channels * area, 3, .sizes = {area, channels, images->count}},
                      ends[images->is_written], ends[!images->is_written]);
}

/* `list` has the images in `plan`. */
static ty_status pool_as_planes(const ty_image_list *list, const ty_pool_plan *plan) {
  char *given[TY_COUNT_OF(list->items)];
  for (int i = 0; i < list->count; i++) {
    const ty_images *images = &list->items[i];
    given[i] = *images->address;
    TY_TRY(ty_scratch(images->count * images->channels * images->area * ty_size_of(images->dtype), images->address));
    if (i > 0 && given[i] == given[i - 1]) *images->address = *list->items[i - 1].address;
    if (!images->is_written) TY_TRY(transpose(images, given[i]));
  }
  TY_TRY(ty_cpu_backend.pool(NULL, plan));
  for (int i = 0; i < list->count; i++)
    if (list->items[i].is_written) TY_TRY(transpose(&list->items[i], given[i]));
  return TY_OK;
}

MOCK_SUPPORTS_ALL(pool)

ty_status mock_run_pool(const ty_queue *none, const ty_pool_plan *plan) {
  (void)none;
  ty_pool_plan own = *plan;
  ty_image_list list = {0};
  if (plan->has_channels_last) ty_list_images_of_pool(&list, &own);
  return pool_as_planes(&list, &own);
}

static ty_status make_real(ty_chain *chain, int index) {
  return ty_scratch(chain->numel * ty_size_of(chain->operands[index].dtype), &chain->operands[index].data);
}

MOCK_SUPPORTS_ALL(fused_batch_norm)

ty_status mock_run_fused_batch_norm(const ty_queue *none, const ty_fused_batch_norm_plan *fused) {
  ty_fused_batch_norm_plan parts = *fused;
  if (parts.before.link_count > 0) {
    TY_TRY(make_real(&parts.before, 0)); /* and left unread, as a GPU's second pass needs the stored gradient */
    TY_TRY(mock_run_chain(none, &parts.before));
  }
  if (parts.after.link_count == 0) return ty_cpu_backend.batch_norm(none, &parts.plan);
  TY_TRY(make_real(&parts.after, parts.after.output_count));
  parts.plan.job.result = parts.after.operands[parts.after.output_count].data;
  TY_TRY(ty_cpu_backend.batch_norm(none, &parts.plan));
  return mock_run_chain(none, &parts.after);
}

MOCK_SUPPORTS_ALL(fused_convolve)

ty_status mock_run_fused_convolve(const ty_queue *none, const ty_fused_convolve_plan *fused) {
  ty_fused_convolve_plan parts = *fused;
  char **output = &parts.plan.arrays[TY_CONV_OUTPUT];
  if (parts.after.link_count > 0) {
    TY_TRY(make_real(&parts.after, parts.after.output_count));
    *output = parts.after.operands[parts.after.output_count].data;
  }
  if (parts.normalizes) {
    parts.norm.job.result = *output;
    TY_TRY(ty_scratch(ty_conv_numel(&parts.plan, TY_CONV_OUTPUT) * ty_size_of(parts.norm.dtype), output));
    parts.norm.job.x = *output;
  }
  TY_TRY(mock_run_convolve(none, &parts.plan));
  if (parts.normalizes) TY_TRY(ty_cpu_backend.batch_norm(none, &parts.norm));
  return parts.after.link_count > 0 ? mock_run_chain(none, &parts.after) : TY_OK;
}
