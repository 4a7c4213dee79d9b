/* Layers, losses and optimisers. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_TRAINING_H
#define TYCHO_TRAINING_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- Layers and losses, on floats. Each `_gradient` takes the gradient of that function's result. ---- */

/* How a window slides over images: down, then across. */
typedef struct {
  int64_t size[2], stride[2], padding[2], dilation[2];
  int64_t groups;                 /* for a convolution, which takes its size from its weight */
  bool ceil_mode, counts_padding; /* for pooling */
} ty_window;

/* `bias` may be NULL. The gradients use `x` and `weight`, respectively, for their shape alone. */
ty_status ty_conv2d(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, const ty_window *window,
                    ty_tensor **result);
ty_status ty_conv2d_input_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                   const ty_window *window, ty_tensor **result);
ty_status ty_conv2d_weight_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                    const ty_window *window, ty_tensor **result);
/* Takes from each window of `x` the element where `guide` is largest; with NULL, where `x` is. */
ty_status ty_max_pool2d(const ty_tensor *x, const ty_tensor *guide, const ty_window *window, ty_tensor **result);
ty_status ty_max_pool2d_gradient(const ty_tensor *guide, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result);
ty_status ty_avg_pool2d(const ty_tensor *x, const ty_window *window, ty_tensor **result);
ty_status ty_avg_pool2d_gradient(const ty_tensor *x, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result);
/* Each element is 0 with probability p, and otherwise 1 / (1 - p). */
ty_status ty_dropout_mask(ty_generator *generator, double p, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                          ty_tensor **result);

typedef struct {
  bool training; /* uses the batch's own statistics, and blends them into the running ones unless those are NULL */
  double momentum, epsilon;
} ty_batch_norm_options;

/* Normalizes each channel, which is dimension 2. `weight` and `bias` may be NULL. */
ty_status ty_batch_norm(const ty_tensor *x, ty_tensor *running_mean, ty_tensor *running_variance,
                        const ty_tensor *weight, const ty_tensor *bias, const ty_batch_norm_options *options,
                        ty_tensor **result);
/* In training. */
ty_status ty_batch_norm_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient, double epsilon,
                                 ty_tensor **of_x, ty_tensor **of_weight, ty_tensor **of_bias);
/* Out of training. With NULL for both statistics it is the one above. */
ty_status ty_batch_norm_gradient_by_running(const ty_tensor *x, const ty_tensor *running_mean,
                                            const ty_tensor *running_variance, const ty_tensor *weight,
                                            const ty_tensor *gradient, double epsilon, ty_tensor **of_x,
                                            ty_tensor **of_weight, ty_tensor **of_bias);

typedef enum { TY_LOSS_MEAN, TY_LOSS_SUM, TY_LOSS_EACH } ty_loss_reduction;

typedef struct {
  ty_loss_reduction reduction;
  int64_t ignore_index;
  double label_smoothing;
} ty_entropy_options;

/* The classes are dimension 2 of `logits`, or its only one. `weight` has an element for each, or is NULL. */
ty_status ty_cross_entropy(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                           const ty_entropy_options *options, ty_tensor **result);
ty_status ty_cross_entropy_gradient(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                                    const ty_tensor *gradient, const ty_entropy_options *options, ty_tensor **result);

typedef struct {
  bool causal;  /* the last query lines up with the last key */
  double scale; /* of the scores, usually 1 / sqrt(head_dim) */
} ty_attention_options;

/* `mask` is NULL, or bools that are true where attention is allowed, or floats to add to the scores. */
ty_status ty_attention(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                       const ty_attention_options *options, ty_tensor **result);
/* Gives those of q, k and v. */
ty_status ty_attention_gradient(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                                const ty_tensor *gradient, const ty_attention_options *options, ty_tensor **of_q,
                                ty_tensor **of_k, ty_tensor **of_v);

/* ---- Training, on lists of `count` float tensors of one device. Those that are written must not overlap. ---- */

typedef enum { TY_SGD, TY_ADAM, TY_ADAMW } ty_optimizer_kind;

/* The settings are PyTorch's, and their ranges are the caller's to check. */
typedef struct {
  ty_optimizer_kind kind;
  const ty_tensor *rate; /* 0-d float64 */
  ty_tensor *steps;      /* 0-d int64: how many have been taken */
  double weight_decay;
  double momentum, dampening; /* these and `nesterov` are SGD's */
  bool nesterov;
  double betas[2], epsilon;
  /* A float32 copy of each half parameter, in their order, which keeps what rounding drops. It starts as zeros, and
   * follows any write to the parameter. With NULL, an update too small for a half type is lost. */
  ty_tensor *const *masters;
} ty_optimizer;

/* How many moments it keeps for each parameter. They start as zeros of its shape, and are float32 for half types. */
int ty_optimizer_moments(const ty_optimizer *optimizer);
/* Takes one step in place. `moments` has the first of every parameter, then the second. On a GPU it changes nothing if
 * this thread's earlier work has met an error that has yet to be reported. A complex number counts as two reals. */
ty_status ty_optimize(const ty_optimizer *optimizer, ty_tensor *const *parameters, const ty_tensor *const *gradients,
                      ty_tensor *const *moments, int count);
/* Writes the tensors to `outs`, scaled down if the 2-norm of all their elements is above `max_norm`. */
ty_status ty_clip_by_norm(const ty_tensor *const *tensors, int count, double max_norm, ty_tensor *const *outs,
                          ty_tensor **norm);

TY_END_PUBLIC

#endif
