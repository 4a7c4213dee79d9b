/* Matrix products for what cuBLAS does not do: integers, exactly, and floats too few to be worth its overhead.
 * A block makes a TILE by TILE piece of the result, and a thread EACH by EACH of that. */

constexpr int SIDE = GPU_PRODUCT_SIDE, EACH = TILE / SIDE, STAGE = OPERATION;

typedef RESULT::stored stored;
/* One more column spreads both ways of filling a panel over the banks. */
typedef T panel[SIDE][TILE + 1];

struct piece {
  ty_int64 row, column, batch, run;
};

#if T_IS_FLOAT
FORMULA T plus_product(T sum, T a, T b) { return fma(a, b, sum); }
#else
FORMULA T plus_product(T sum, T a, T b) { return plus(sum, times(a, b)); }
#endif

/* Copies SIDE inner positions of TILE lines, with neighbouring threads on whichever lies closer in memory. */
FORMULA void fill_panel(panel &into, const stored *corner, ty_int64 line_step, ty_int64 inner_step, ty_int64 lines,
                        ty_int64 depth) {
  UNROLLED for (int step = 0, item = threadIdx.x; step < EACH; step++, item += GPU_THREADS) {
    int line = inner_step == 1 ? item / SIDE : item % TILE, inner = inner_step == 1 ? item % SIDE : item / TILE;
    into[inner][line] = line < lines && inner < depth ? RESULT::read(corner[line * line_step + inner * inner_step]) : 0;
  }
}

FORMULA void multiply_run(T (&sums)[EACH][EACH], const gpu_product &job, const piece &own) {
  __shared__ panel left, right;
  const stored *a = (const stored *)job.a.data + own.batch * job.a.batch_step + own.row * job.a.row_step;
  const stored *b = (const stored *)job.b.data + own.batch * job.b.batch_step + own.column * job.b.column_step;
  ty_int64 end = min(job.k, (own.run + 1) * job.run_length);
  for (ty_int64 at = own.run * job.run_length; at < end; at += SIDE) {
    fill_panel(left, a + at * job.a.column_step, job.a.row_step, job.a.column_step, job.m - own.row, end - at);
    fill_panel(right, b + at * job.b.row_step, job.b.column_step, job.b.row_step, job.n - own.column, end - at);
    __syncthreads();
    _Pragma("unroll 4") for (int inner = 0; inner < SIDE; inner++) {
      UNROLLED for (int i = 0; i < EACH * EACH; i++) {
        T &sum = sums[i / EACH][i % EACH];
        sum = plus_product(sum, left[inner][i / EACH * SIDE + threadIdx.x / SIDE],
                           right[inner][i % EACH * SIDE + threadIdx.x % SIDE]);
      }
    }
    __syncthreads();
  }
}

FORMULA void deliver(const gpu_product &job, const piece &own, ty_int64 row, ty_int64 column, T sum) {
  T *partial_sums = (T *)job.partial_sums + ((own.batch * job.m + row) * job.n + column) * job.runs;
  if (STAGE == GPU_PARTIAL_SUMS) {
    partial_sums[own.run] = sum;
    return;
  }
  if (STAGE == GPU_TOTAL_OF_SUMS)
    for (int run = 0; run < job.runs; run++) sum = plus(sum, partial_sums[run]);
  stored *c = (stored *)job.c.data + own.batch * job.c.batch_step + row * job.c.row_step + column;
  T beta = from_bytes<T>(job.beta), value = times(from_bytes<T>(job.alpha), sum);
  if (beta != 0) value = plus_product(value, beta, RESULT::read(*c));
  if (job.bias) value = plus(value, RESULT::read(((const stored *)job.bias)[column]));
  *c = written(RESULT(), value);
}

KERNEL(multiply, gpu_product, job) {
  ty_uint64 block = blockIdx.x;
  piece own;
  own.column = peel(block, job.tiles_across) * TILE;
  own.row = peel(block, job.tiles_down) * TILE;
  own.batch = peel(block, job.batches);
  own.run = block;

  T sums[EACH][EACH] = {};
  if (STAGE != GPU_TOTAL_OF_SUMS) multiply_run(sums, job, own);
  UNROLLED for (int i = 0; i < EACH * EACH; i++) {
    ty_int64 row = own.row + i / EACH * SIDE + threadIdx.x / SIDE;
    ty_int64 column = own.column + i % EACH * SIDE + threadIdx.x % SIDE;
    if (row < job.m && column < job.n) deliver(job, own, row, column, sums[i / EACH][i % EACH]);
  }
}
