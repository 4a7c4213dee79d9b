/* The plans for the layers of neural networks. Every `dtype` is a float, and arrays are contiguous unless they have
 * steps, which are in elements. */
#pragma once

#include "base/dtype.h"
#include "base/formulas/types.h"

/* A convolution ties three arrays together, and each is a product of the other two. */
typedef enum { TY_CONV_INPUT, TY_CONV_WEIGHT, TY_CONV_OUTPUT, TY_CONV_ARRAYS } ty_conv_array;

/* It has no gaps between its fields, so that it can be compared as bytes. */
typedef struct {
  ty_conv_array written;
  ty_dtype dtype;
  int channels, filters, groups;
  ty_slide down, across;
} ty_convolution;

enum { TY_CONV_ALIGNMENT = 16 };

typedef struct {
  ty_convolution convolution;
  int64_t images;
  char *arrays[TY_CONV_ARRAYS];
} ty_convolve_plan;

/* Takes the mean of each window, or the element where `guide` has its maximum. If it `spreads`, it does the transpose
 * of that: `source` has an element for each window, and `result` whole planes. */
typedef struct {
  ty_dtype dtype;
  bool spreads, counts_padding;
  int64_t planes;
  ty_slide down, across;
  const char *source, *guide;
  char *result;
} ty_pool_plan;

typedef struct {
  ty_dtype dtype;
  ty_channels job;
} ty_batch_norm_plan;

/* Writes the loss of each row or their total; or, given the `gradient` of that, the gradient of the logits. */
typedef struct {
  ty_dtype dtype, label_dtype;
  ty_loss_reduction reduction;
  int64_t rows, classes, ignored_label;
  double smoothing;
  const char *logits, *labels;
  const char *weights, *gradient; /* or NULL */
  char *result;
  const char *blame; /* the operation that a bad label is to name; with NULL, its row is only NaN */
} ty_cross_entropy_plan;

/* `rows` of the mask are queries, and its `columns` keys. The other arrays have adjacent columns. */
typedef struct {
  ty_dtype dtype;
  bool causal;
  ty_dtype mask_dtype;            /* bool, `dtype`, or float32 beside a half type */
  int64_t batches[TY_BATCH_AXES]; /* the fastest first */
  int64_t queries, keys, head_dim, value_head_dim;
  ty_batched q, k, v, mask; /* the mask has no data if there is none */
  double scale;
  char *result;
} ty_attend_plan;
