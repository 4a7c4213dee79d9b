/* Batch normalization of contiguous floats, and its gradient. */
#pragma once

#include "plans/convolution/images.h"
#include "plans/normalization/channels.h"
#include "plans/plan.h"

typedef struct {
  ty_dtype dtype;
  ty_channels job;
} ty_batch_norm_plan;

static inline void ty_list_batch_norm(ty_operand_list *list, ty_batch_norm_plan *plan) {
  ty_channels *job = &plan->job;
  int64_t all = job->images * job->channels * job->area;
  ty_dtype of_parameters = job->has_wide_parameters ? TY_FLOAT32 : plan->dtype;
  ty_dtype of_statistics = job->has_wide_statistics ? TY_FLOAT32 : plan->dtype;
  int to_statistics = job->is_training ? TY_UPDATES : TY_READS;
  ty_list_array(list, TY_READS, &job->x, plan->dtype, all);
  ty_list_array(list, TY_READS, &job->gradient, plan->dtype, all);
  ty_list_array(list, TY_READS, &job->weight, of_parameters, job->channels);
  ty_list_array(list, TY_READS, &job->bias, of_parameters, job->channels);
  ty_list_array(list, TY_READS, &job->rescales, TY_FLOAT64, job->channels);
  ty_list_array(list, to_statistics, &job->running_mean, of_statistics, job->channels);
  ty_list_array(list, to_statistics, &job->running_variance, of_statistics, job->channels);
  ty_list_array(list, TY_WRITES, &job->result, plan->dtype, all);
  ty_list_array(list, TY_WRITES, &job->weight_gradient, of_parameters, job->channels);
  ty_list_array(list, TY_WRITES, &job->bias_gradient, of_parameters, job->channels);
}

static inline void ty_list_images_of_batch_norm(ty_image_list *list, ty_batch_norm_plan *plan) {
  ty_channels *job = &plan->job;
  ty_images all = {job->images, job->channels, job->area};
  ty_list_images(list, &job->x, all, plan->dtype, false);
  ty_list_images(list, &job->gradient, all, plan->dtype, false);
  ty_list_images(list, &job->result, all, plan->dtype, true);
}

/* Each pixel then counts as an image. */
static inline void ty_put_channels_last_in_batch_norm(ty_batch_norm_plan *plan) {
  plan->job.images *= plan->job.area;
  plan->job.area = 1;
}
