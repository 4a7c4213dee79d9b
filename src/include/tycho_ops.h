/* Operations on tensors. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_OPS_H
#define TYCHO_OPS_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- Complex numbers, from real operands. Two scalars give complex128. ---- */

ty_status ty_from_parts(ty_operand real, ty_operand imaginary, ty_tensor *out, ty_tensor **result);
ty_status ty_from_polar(ty_operand length, ty_operand angle, ty_tensor *out, ty_tensor **result);

/* ---- Indexing ---- */

typedef enum { TY_INDEX_ALL, TY_INDEX_POSITION, TY_INDEX_RANGE, TY_INDEX_TENSOR } ty_index_kind;

/* What to take of one dimension; a mask covers as many dimensions as it has. */
typedef struct {
  ty_index_kind kind;
  int64_t first, last, step; /* a position is `first` alone */
  const ty_tensor *tensor;   /* positions or a mask */
} ty_index_entry;

/* A view, or a copy if an entry is a tensor. */
ty_status ty_index(const ty_tensor *tensor, const ty_index_entry *entries, int count, ty_tensor **result);
ty_status ty_index_assign(ty_tensor *tensor, const ty_index_entry *entries, int count, ty_operand value);
ty_status ty_index_select(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out,
                          ty_tensor **result);
ty_status ty_gather(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out, ty_tensor **result);
/* The elements where the mask, broadcast with the tensor, is true. */
ty_status ty_masked_select(const ty_tensor *tensor, const ty_tensor *mask, ty_tensor **result);
/* A row of positions for each element that is not zero. */
ty_status ty_nonzero(const ty_tensor *tensor, ty_tensor **result);

/* These give `tensor` with some elements replaced or added to. To work in place, pass it as `out` too. */
ty_status ty_scatter(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_operand source, ty_tensor *out,
                     ty_tensor **result);
ty_status ty_scatter_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                         ty_tensor *out, ty_tensor **result);
ty_status ty_index_copy(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                        ty_tensor *out, ty_tensor **result);
ty_status ty_index_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                       ty_scalar alpha, ty_tensor *out, ty_tensor **result);
ty_status ty_masked_fill(const ty_tensor *tensor, const ty_tensor *mask, ty_operand value, ty_tensor *out,
                         ty_tensor **result);

/* ---- Arranging ---- */

ty_status ty_cat(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result);
ty_status ty_stack(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result);
/* `repeats` lines up with the last dimensions. */
ty_status ty_tile(const ty_tensor *tensor, const ty_shape *repeats, ty_tensor **result);
/* A count of 0 flips all dimensions. */
ty_status ty_flip(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result);
/* With NULL for `dims`, the one shift rolls the elements in row-major order. */
ty_status ty_roll(const ty_tensor *tensor, const int64_t *shifts, const int64_t *dims, int count, ty_tensor **result);

typedef enum { TY_PAD_CONSTANT, TY_PAD_REFLECT, TY_PAD_REPLICATE, TY_PAD_CIRCULAR } ty_pad_mode;

/* `amounts` are before and after the last dimension, then the one before it, and so on. A negative one crops. */
ty_status ty_pad(const ty_tensor *tensor, const int64_t *amounts, int count, ty_pad_mode mode, ty_scalar value,
                 ty_tensor **result);
/* Zeros above or below a diagonal of each matrix: 0 is the main one, and 1 the one above it. */
ty_status ty_tril(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result);
ty_status ty_triu(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result);

/* ---- Labels: positions that count from 1 only ---- */

/* With -1 for `classes`, the largest label says how many there are. */
ty_status ty_one_hot(const ty_tensor *labels, int64_t classes, ty_tensor **result);
/* Element i counts the labels that are i, or adds their weights unless those are NULL. */
ty_status ty_bincount(const ty_tensor *labels, const ty_tensor *weights, int64_t min_length, ty_tensor **result);
ty_status ty_embedding(const ty_tensor *labels, const ty_tensor *weight, ty_tensor **result);

/* ---- Arithmetic ---- */

/* Operations are named as in Lua, and live as long as the process. */
typedef struct ty_op ty_op;

/* The elementwise operations, from 1; NULL past the last. Their order may change between releases. */
const ty_op *ty_elementwise_at(int position);
/* NULL if there is none of that name. */
const ty_op *ty_elementwise_named(const char *name);
const char *ty_op_name(const ty_op *op);
int ty_op_arity(const ty_op *op);
/* `operands` has ty_op_arity(op) entries. For an in-place operation, pass the first as `out` too. */
ty_status ty_elementwise(const ty_op *op, const ty_operand *operands, ty_tensor *out, ty_tensor **result);

/* ---- Reductions. A count of 0 reduces all dimensions. ---- */

typedef enum { TY_SUM, TY_MEAN, TY_MIN, TY_MAX, TY_ARGMIN, TY_ARGMAX, TY_PROD, TY_ANY, TY_ALL } ty_reduction;

/* `dtype` is that of a sum, mean or product, and otherwise TY_DEFAULT_DTYPE. */
ty_status ty_reduce(ty_reduction reduction, const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim,
                    ty_dtype dtype, ty_tensor *out, ty_tensor **result);
/* The squared deviations are divided by their number less `correction`. */
ty_status ty_var(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result);
ty_status ty_std(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result);
/* The p-norm of the elements as one vector. `p` may be 0 or infinite. */
ty_status ty_norm(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double p, ty_tensor *out,
                  ty_tensor **result);
ty_status ty_logsumexp(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, ty_tensor *out,
                       ty_tensor **result);

/* ---- Along one dimension ---- */

ty_status ty_cumsum(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
ty_status ty_cumprod(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
/* `positions` may be NULL. Of equal extremes it has the last. */
ty_status ty_cummax(const ty_tensor *tensor, int64_t dim, ty_tensor **values, ty_tensor **positions);
ty_status ty_cummin(const ty_tensor *tensor, int64_t dim, ty_tensor **values, ty_tensor **positions);
ty_status ty_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
ty_status ty_log_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
/* Over the last dimensions, as many as `weight` or `bias` has. Both may be NULL, which means the last alone. */
ty_status ty_layer_norm(const ty_tensor *tensor, const ty_tensor *weight, const ty_tensor *bias, double epsilon,
                        ty_tensor **result);
ty_status ty_rms_norm(const ty_tensor *tensor, const ty_tensor *weight, double epsilon, ty_tensor **result);

/* ---- Ordering. It is stable, and NaN is the largest. A result but the first may be NULL. ---- */

ty_status ty_sort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **values, ty_tensor **positions);
ty_status ty_argsort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **positions);
ty_status ty_topk(const ty_tensor *tensor, int64_t k, int64_t dim, bool largest, ty_tensor **values,
                  ty_tensor **positions);
/* The distinct elements in ascending order, each element's position among them, and how often each occurs. */
ty_status ty_unique(const ty_tensor *tensor, ty_tensor **values, ty_tensor **inverse, ty_tensor **counts);
/* Over all elements if `dim` is NULL. `positions` may be NULL. */
ty_status ty_median(const ty_tensor *tensor, const int64_t *dim, bool keepdim, ty_tensor **values,
                    ty_tensor **positions);
ty_status ty_searchsorted(const ty_tensor *sorted, ty_operand values, bool right, ty_tensor **result);
ty_status ty_isin(const ty_tensor *tensor, const ty_tensor *set, ty_tensor **result);

/* ---- Products ---- */

ty_status ty_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
ty_status ty_dot(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
/* beta * c + alpha * (a times b). With a beta of 0, c is not read. */
ty_status ty_addmm(const ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta,
                   ty_tensor *out, ty_tensor **result);
ty_status ty_outer(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
/* x times the transpose of `weight`, plus `bias` unless that is NULL. */
ty_status ty_linear(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, ty_tensor **result);

TY_END_PUBLIC

#endif
