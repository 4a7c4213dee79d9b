/* Joining the layers of convolutional nets to the chains beside them. */
#include "compile/fusion.h"

static int64_t numel_of(const ty_batch_norm_plan *plan) {
  return plan->job.images * plan->job.channels * plan->job.area;
}

/* These kernels have no tile to transpose in. */
static bool has_transposed_operand(const ty_chain *chain) {
  for (int i = 0; i < chain->operand_count; i++)
    if (ty_is_transposed(chain, &chain->operands[i])) return true;
  return false;
}

/* ---- Batch normalization ---- */

static bool join_chain_to_batch_norm(fusion *f) {
  ty_fused_batch_norm_plan *fused = &f->plan.fused_batch_norm;
  if (f->earlier->kind != TY_STEP_chain || !start_from(f, f->later, TY_STEP_batch_norm, TY_STEP_fused_batch_norm))
    return false;
  ty_plan_operand gradient = {(char *)fused->plan.job.gradient, 0, fused->plan.dtype};
  if (!gradient.data || fused->before.link_count > 0) return false;
  const ty_chain *chain = &f->earlier->plan->chain;
  uint32_t unwanted = unwanted_outputs(f);
  for (int i = 0; i < chain->output_count; i++)
    if (chain->operands[i].data == gradient.data) unwanted &= ~(1U << i);
  return count_uses(f->later, ty_array_at(gradient.data)) == 1 && share_nothing_else(f, gradient.data) &&
         ty_chain_before(f->program, gradient, numel_of(&fused->plan), unwanted, chain, &fused->before);
}

static bool join_batch_norm_to_chain(fusion *f) {
  ty_fused_batch_norm_plan *fused = &f->plan.fused_batch_norm;
  return f->later->kind == TY_STEP_chain && start_from(f, f->earlier, TY_STEP_batch_norm, TY_STEP_fused_batch_norm) &&
         add_chain_after(f, &fused->plan.job.result, fused->plan.dtype, numel_of(&fused->plan), &fused->after) &&
         !has_transposed_operand(&fused->after);
}

/* ---- Convolution ---- */

static bool start_from_convolution(fusion *f) {
  const ty_convolve_plan *plan = &f->plan.fused_convolve.plan;
  return start_from(f, f->earlier, TY_STEP_convolve, TY_STEP_fused_convolve) && plan->arrays[TY_CONV_OUTPUT] &&
         plan->convolution.written == TY_CONV_OUTPUT && plan->convolution.has_channels_last;
}

static bool join_convolution_to_batch_norm(fusion *f) {
  ty_fused_convolve_plan *fused = &f->plan.fused_convolve;
  if (f->later->kind != TY_STEP_batch_norm || !start_from_convolution(f) || fused->normalizes) return false;
  const ty_batch_norm_plan *norm = &f->later->plan->batch_norm;
  const char *output = fused->plan.arrays[TY_CONV_OUTPUT];
  fused->normalizes = true;
  fused->norm = *norm;
  fused->norm.job.x = fused->norm.job.result = NULL;
  fused->plan.arrays[TY_CONV_OUTPUT] = norm->job.result;
  return !norm->job.is_training && !norm->job.gradient && norm->job.x == output &&
         norm->dtype == fused->plan.convolution.dtype && norm->job.area == 1 &&
         norm->job.channels == fused->plan.convolution.filters &&
         numel_of(norm) == ty_conv_numel(&fused->plan, TY_CONV_OUTPUT) && !is_wanted_elsewhere(f, output) &&
         count_uses(f->later, ty_array_at(output)) == 1 && share_nothing_else(f, output);
}

static bool join_convolution_to_chain(fusion *f) {
  ty_fused_convolve_plan *fused = &f->plan.fused_convolve;
  return f->later->kind == TY_STEP_chain && start_from_convolution(f) &&
         add_chain_after(f, &fused->plan.arrays[TY_CONV_OUTPUT], fused->plan.convolution.dtype,
                         ty_conv_numel(&fused->plan, TY_CONV_OUTPUT), &fused->after) &&
         !has_transposed_operand(&fused->after);
}

bool ty_join_image_steps(fusion *f) {
  return join_chain_to_batch_norm(f) || join_batch_norm_to_chain(f) || join_convolution_to_batch_norm(f) ||
         join_convolution_to_chain(f);
}
