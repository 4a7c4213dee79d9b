/* Fourier transforms, by cuFFT and at most one kernel beside it: see spectrum.cu. */
#include "cuda/fft/cufft.h"
#include "cuda/fft/spectrum_job.h"
#include "cuda/runtime.h"

/* cuFFT's batch has one stride, so columns take a call for each matrix. Smaller ones are better transposed. */
bool gpu_supports_fft(int device, const ty_fft_plan *plan) {
  enum { LEAST_MATRIX = 1 << 18 };
  (void)device;
  if (plan->inner == 1) return true;
  int64_t numbers = plan->outer ? ty_fft_line_count(plan) / plan->outer * plan->bins : 0;
  return plan->outer == 1 || (plan->domains == TY_COMPLEX_TO_COMPLEX && numbers >= LEAST_MATRIX);
}

static ty_status run_stage(const ty_queue *queue, const ty_fft_plan *plan, int stage, const char *from, char *to) {
  int64_t length = ty_fft_length(plan), half = length / 2 + 1, lines = ty_fft_line_count(plan);
  int64_t count = lines * (stage == GPU_SCALE_SPECTRUM ? plan->bins : half);
  gpu_spectrum_job job = {
      from, to, plan->scale, count, length, .half = gpu_divisor_of(half), .inner = gpu_divisor_of(plan->inner)};
  for (int i = 0; i < TY_COUNT_OF(job.sizes); i++)
    job.sizes[i] = gpu_divisor_of(i < plan->axes - 1 ? plan->lengths[i] : 1);
  gpu_key key = gpu_key_of(GPU_KERNEL_finish_spectrum, stage, plan->dtype);
  key.wide = lines * plan->bins > INT32_MAX / 2;
  return gpu_launch(queue, key, ty_ceil_div(job.count, GPU_BINS_PER_THREAD * GPU_THREADS), &job);
}

static ty_status transform(const ty_queue *queue, ty_fft_plan plan) {
  int64_t calls = plan.inner > 1 ? plan.outer : 1;
  plan.outer /= calls;
  int64_t bytes = ty_fft_line_count(&plan) * ty_fft_reals_in(&plan) * ty_size_of(plan.dtype);
  for (int64_t i = 0; i < calls; i++, plan.input += bytes, plan.output += bytes)
    TY_TRY(gpu_transform_by_cufft(queue, &plan));
  return TY_OK;
}

ty_status gpu_fft(const ty_queue *queue, const ty_fft_plan *plan) {
  ty_fft_plan given = *plan;
  int64_t size = ty_size_of(plan->dtype), bytes = ty_fft_line_count(plan) * ty_fft_reals_in(plan) * size;
  if (plan->domains == TY_COMPLEX_TO_REAL) {
    TY_TRY(ty_scratch(bytes, &given.input));
    TY_TRY(run_stage(queue, plan, GPU_MAKE_HERMITIAN, plan->input, (char *)given.input));
    return transform(queue, given);
  }
  if ((uintptr_t)plan->input % (uintptr_t)(2 * size) != 0 && !gpu_is_rehearsing()) {
    TY_TRY(ty_scratch(bytes, &given.input));
    TY_TRY(gpu_enter(queue->device));
    TY_TRY(gpu_check(cudaMemcpyAsync((char *)given.input, plan->input, (size_t)bytes, cudaMemcpyDefault, queue->native),
                     "copy a signal"));
  }
  TY_TRY(transform(queue, given));
  if (plan->domains == TY_REAL_TO_COMPLEX && plan->bins > ty_fft_length(plan) / 2 + 1)
    return run_stage(queue, plan, GPU_MIRROR_SPECTRUM, plan->output, plan->output);
  return plan->scale == 1 ? TY_OK : run_stage(queue, plan, GPU_SCALE_SPECTRUM, plan->output, plan->output);
}
