/* Attention as the binding needs it: with all its options, and with a gradient from what the forward pass saved. */
#pragma once

#include "tycho.h"

#pragma GCC visibility push(default)

typedef struct {
  const ty_tensor *q, *k, *v, *mask;
  ty_attention_options options;
  double dropout;
  const ty_tensor *seed;   /* one int64, which picks what is dropped; NULL for no dropout */
  const ty_tensor *length; /* NULL if all the keys are in use */
  int64_t window;          /* 0 for none; any other needs `causal` */
} ty_attention_inputs;

/* The statistics are empty unless they are wanted, and the backend can use them. */
ty_status ty_attention_forward(const ty_attention_inputs *inputs, bool wants_statistics, ty_tensor **result,
                               ty_tensor **statistics);
ty_status ty_attention_backward(const ty_attention_inputs *inputs, const ty_tensor *result, const ty_tensor *statistics,
                                const ty_tensor *gradient, ty_tensor **of_q, ty_tensor **of_k, ty_tensor **of_v);
/* Bools in the shape of the scores, which are true where dropout keeps a probability. */
ty_status ty_attention_kept(const ty_tensor *scores, double dropout, const ty_tensor *seed, ty_tensor **result);

typedef struct {
  double base;
  bool interleaved, is_inverse;
} ty_rope_options;

/* `frequencies` is NULL, or replaces the base. */
ty_status ty_rope(const ty_tensor *x, const ty_tensor *positions, const ty_tensor *frequencies,
                  const ty_rope_options *options, ty_tensor **result);

#pragma GCC visibility pop
