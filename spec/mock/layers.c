/* The memory that the plans of neural networks touch, and where a GPU runs them otherwise than the CPU backend. */
#include "mock.h"

#include "cpu/floats.h"

/* ---- Convolution, as its definition has it ---- */

static int64_t area_of(ty_slide down, ty_slide across, bool of_output) {
  return of_output ? (int64_t)down.output * across.output : (int64_t)down.input * across.input;
}

static int64_t numel_of(const ty_convolve_plan *plan, ty_conv_array array) {
  const ty_convolution *c = &plan->convolution;
  if (array == TY_CONV_WEIGHT) return (int64_t)c->filters * (c->channels / c->groups) * c->down.size * c->across.size;
  bool is_output = array == TY_CONV_OUTPUT;
  return plan->images * (is_output ? c->filters : c->channels) * area_of(c->down, c->across, is_output);
}

ty_status reach_convolve(int device, ty_convolve_plan *plan) {
  for (ty_conv_array array = 0; array < TY_CONV_ARRAYS; array++)
    TY_TRY(mock_reach(device, &plan->arrays[array], numel_of(plan, array) * ty_size_of(plan->convolution.dtype)));
  return TY_OK;
}

/* Adds the terms of one weight in one image. */
static void add_terms(const ty_convolve_plan *plan, int64_t image, int64_t weight, double *sums) {
  const ty_convolution *c = &plan->convolution;
  ty_slide down = c->down, across = c->across;
  int64_t depth = c->channels / c->groups, pair = weight / across.size / down.size, filter = pair / depth;
  int64_t plane = image * c->channels + filter / (c->filters / c->groups) * depth + pair % depth;
  int64_t top = weight / across.size % down.size * down.dilation - down.padding;
  int64_t left = weight % across.size * across.dilation - across.padding;
  int64_t output = (image * c->filters + filter) * area_of(down, across, true);
  int a = (int)(c->written + 1) % TY_CONV_ARRAYS, b = (a + 1) % TY_CONV_ARRAYS;
  for (int64_t y = top; y < top + (int64_t)down.output * down.stride; y += down.stride) {
    for (int64_t x = left; x < left + (int64_t)across.output * across.stride; x += across.stride, output++) {
      if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
      int64_t at[] = {(plane * down.input + y) * across.input + x, weight, output};
      sums[at[c->written]] +=
          ty_load_float(c->dtype, plan->arrays[a], at[a]) * ty_load_float(c->dtype, plan->arrays[b], at[b]);
    }
  }
}

ty_status mock_run_convolve(const ty_queue *none, const ty_convolve_plan *plan) {
  (void)none;
  const ty_convolution *c = &plan->convolution;
  int64_t count = numel_of(plan, c->written);
  double *sums;
  TY_TRY(ty_scratch(count * (int64_t)sizeof *sums, &sums));
  for (int64_t i = 0; i < count; i++) sums[i] = 0;
  for (int64_t image = 0; image < plan->images; image++)
    for (int64_t weight = 0; weight < numel_of(plan, TY_CONV_WEIGHT); weight++) add_terms(plan, image, weight, sums);
  for (int64_t i = 0; i < count; i++) ty_store_float(c->dtype, plan->arrays[c->written], i, sums[i]);
  return TY_OK;
}

/* ---- Pooling and batch normalization ---- */

ty_status reach_pool(int device, ty_pool_plan *plan) {
  int64_t size = plan->planes * ty_size_of(plan->dtype);
  TY_TRY(mock_reach(device, &plan->source, size * area_of(plan->down, plan->across, plan->spreads)));
  TY_TRY(mock_reach(device, &plan->guide, size * area_of(plan->down, plan->across, false)));
  return mock_reach(device, &plan->result, size * area_of(plan->down, plan->across, !plan->spreads));
}

ty_status reach_batch_norm(int device, ty_batch_norm_plan *plan) {
  ty_channels *job = &plan->job;
  void *parameters[] = {&job->weight, &job->bias, &job->weight_gradient, &job->bias_gradient};
  void *statistics[] = {&job->running_mean, &job->running_variance};
  void *arrays[] = {&job->x, &job->gradient, &job->result};
  int64_t bytes = job->channels * ty_size_of(plan->dtype);
  for (int i = 0; i < TY_COUNT_OF(parameters); i++)
    TY_TRY(mock_reach(device, parameters[i], bytes << job->has_wide_parameters));
  for (int i = 0; i < TY_COUNT_OF(statistics); i++)
    TY_TRY(mock_reach(device, statistics[i], bytes << job->has_wide_statistics));
  TY_TRY(mock_reach(device, &job->rescales, bytes));
  for (int i = 0; i < TY_COUNT_OF(arrays); i++) TY_TRY(mock_reach(device, arrays[i], job->images * job->area * bytes));
  return TY_OK;
}

/* ---- Cross entropy, which carries on past a bad label ---- */

ty_status reach_cross_entropy(int device, ty_cross_entropy_plan *plan) {
  int64_t size = ty_size_of(plan->dtype), all = plan->rows * plan->classes * size;
  int64_t losses = (plan->reduction == TY_LOSS_EACH ? plan->rows : 1) * size;
  TY_TRY(mock_reach(device, &plan->logits, all));
  TY_TRY(mock_reach(device, &plan->labels, plan->rows * ty_size_of(plan->label_dtype)));
  TY_TRY(mock_reach(device, &plan->weights, plan->classes * size));
  TY_TRY(mock_reach(device, &plan->gradient, losses));
  return mock_reach(device, &plan->result, plan->gradient ? all : losses);
}

ty_status mock_run_cross_entropy(const ty_queue *none, const ty_cross_entropy_plan *plan) {
  ty_int64 *labels;
  TY_TRY(ty_scratch(plan->rows * (int64_t)sizeof *labels, &labels));
  TY_TRY(mock_convert((ty_walk){plan->rows, 1, .sizes = {plan->rows}},
                      (ty_plan_operand){(char *)labels, 0, TY_INT64, {sizeof *labels}},
                      (ty_plan_operand){(char *)plan->labels, 0, plan->label_dtype, {ty_size_of(plan->label_dtype)}}));
  for (const ty_int64 *label = labels; plan->blame && label < labels + plan->rows; label++)
    if (*label != plan->ignored_label && (*label < 1 || *label > plan->classes))
      TY_TRY(mock_leave_fault((ty_fault){TY_FAULT_LABEL, *label, plan->classes, plan->blame}));
  ty_cross_entropy_plan unchecked = *plan;
  unchecked.blame = NULL;
  return ty_cpu_backend.cross_entropy(none, &unchecked);
}
