/* What the kernels of products share: which piece of the result is a block's, and what becomes of a finished sum. */
#include "cuda/products/product_job.h"

typedef RESULT::stored stored;
typedef fused<gpu_product_job> product;

#if T_IS_FLOAT
FORMULA T plus_product(T sum, T a, T b) { return fma(a, b, sum); }
#else
FORMULA T plus_product(T sum, T a, T b) { return plus(sum, times(a, b)); }
#endif

/* An element of the result, or the corner of a piece. */
struct spot {
  ty_int64 batch, row, column;
};

struct piece : spot {
  const stored *a, *b; /* the corner's row and column */
  ty_int64 run;
};

FORMULA piece own_piece(const product &job, int rows, int columns) {
  ty_uint32 block = blockIdx.x;
  piece own;
  own.column = (ty_int64)peel(block, job.tiles_across) * columns;
  own.row = (ty_int64)peel(block, job.tiles_down) * rows;
  own.batch = peel(block, job.batches);
  own.run = block;
  own.a = (const stored *)job.a.data + own.batch * job.a.batch_step + own.row * job.a.row_step;
  own.b = (const stored *)job.b.data + own.batch * job.b.batch_step + own.column * job.b.column_step;
  return own;
}

FORMULA bool is_inside(const product &job, const spot &where) { return where.row < job.m && where.column < job.n; }

FORMULA ty_int64 index_of(const product &job, const spot &where) {
  return (where.batch * job.m + where.row) * job.n + where.column;
}

FORMULA stored *result_at(const product &job, const spot &where) {
  return (stored *)job.c.data + where.batch * job.c.batch_step + where.row * job.c.row_step +
         where.column * job.c.column_step;
}

FORMULA const stored *bias_at(const product &job, const spot &where) {
  return (const stored *)job.bias + where.column * job.bias_step;
}

/* The values that are applied to a finished sum. They are loaded early, so that no kernel ends by waiting for
 * memory. */
struct addends {
  stored old, bias;
#if AFTER
  after::inputs<1> of_chain;
#endif
};

FORMULA addends load_addends(const product &job, const spot &where) {
  addends found = {};
#if AFTER
  after::load(found.of_chain, job.after, index_of(job, where));
#else
  if (from_bytes<T>(job.beta) != 0) found.old = *result_at(job, where);
#endif
  if (job.bias) found.bias = *bias_at(job, where);
  return found;
}

FORMULA void deliver(const product &job, const spot &where, addends given, T sum) {
  T beta = from_bytes<T>(job.beta), value = times(from_bytes<T>(job.alpha), sum);
  if (!AFTER && beta != 0) value = plus_product(value, beta, RESULT::read(given.old));
  if (job.bias) value = plus(value, RESULT::read(given.bias));
#if AFTER
  after::finish(given.of_chain, job.after, index_of(job, where), value);
#else
  *result_at(job, where) = written(RESULT(), value);
#endif
}
