/* The gradients of softmax and the norms. A team holds a row in its registers, and finds its statistics again there. A
 * SPLIT row does not fit, and is read in tiles for each pass. With COLUMNS, a team takes many rows and sums them for
 * the parameters, and a second launch adds up the sums of the blocks. */
#include "cuda/normalization/normalize_job.h"
#include "cuda/normalization/rules.cu"
#include "plans/normalization/rescale.h"

typedef fused<gpu_row_gradient> row_gradient;
typedef pack<RESULT, WIDTH> own_pack;

constexpr int TILE_LENGTH = LANES * STEPS * WIDTH;
constexpr int ROW_REGISTERS = STEPS * (WIDTH * SIZE * (2 - BEFORE) / 4 + CHAIN_REGISTERS);
/* A team that takes many rows has the next one on its way, if its registers allow. */
constexpr bool LOADS_AHEAD = COLUMNS && !SPLIT && ROW_REGISTERS <= 36;

FORMULA int column_at(int step) { return (step * LANES + lane_in_team()) * WIDTH; }

/* A row, or a tile of one, as it comes from memory. */
struct loaded_tile {
  own_pack x[STEPS];
  incoming<WIDTH> g[STEPS];
  outgoing<WIDTH> out[STEPS];

  __device__ void load(const row_gradient &job, ty_int64 first, ty_int64 length) {
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (column_at(step) >= length) continue;
      x[step].load(in_global(job.rows.data) + (first + column_at(step)) * SIZE);
      g[step].load(job, job.gradient, first + column_at(step));
      out[step].load(job, first + column_at(step));
    }
  }
};

struct row {
  const row_gradient &job;
  ty_int64 first, length; /* the length is 0 for a team that has no row */
  own_pack x[STEPS], g[STEPS], weights[STEPS];
  outgoing<WIDTH> out[STEPS];

  __device__ void load_weights(ty_int64 start) {
    UNROLLED for (int step = 0; !EXPONENTIAL && step < STEPS; step++) {
      ty_int64 column = start + column_at(step);
      UNROLLED for (int i = 0; i < WIDTH; i++) weights[step].at[i] = written(RESULT(), 1);
      if (job.weight && column < job.rows.length) weights[step].load(in_global(job.weight) + column * SIZE);
    }
  }

  __device__ void take(const loaded_tile &tile, ty_int64 start) {
    each_step(start, [&](int step, ty_int64 column) {
      x[step].whole = tile.x[step].whole;
      g[step].whole = tile.g[step].take(job, first + column).whole;
      out[step] = tile.out[step];
    });
  }

  template <class Use> __device__ __forceinline__ void each_step(ty_int64 start, Use use) const {
    int left = (int)min(length - start, (ty_int64)TILE_LENGTH);
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (column_at(step) < left) use(step, start + column_at(step));
    }
  }

  template <class Use> __device__ __forceinline__ void each_pack(Use use) {
    if (!SPLIT) return each_step(0, use);
    _Pragma("unroll 1") for (ty_int64 start = 0; start < length; start += TILE_LENGTH) {
      loaded_tile tile;
      tile.load(job, first + start, length - start);
      load_weights(start);
      take(tile, start);
      each_step(start, use);
    }
  }

  /* Sets both sums to those of what `add(step, column, first, second)` adds for each pack. */
  template <class Add> __device__ __forceinline__ void sum(T &one, T &other, Add add) {
    T sums[2] = {};
    each_pack([&](int step, ty_int64 column) {
      T of_pack[2] = {};
      add(step, column, of_pack[0], of_pack[1]);
      sums[0] += of_pack[0], sums[1] += of_pack[1];
    });
    add_across_team(sums);
    one = sums[0], other = sums[1];
  }

  template <class Value> __device__ __forceinline__ void store(int step, ty_int64 column, Value value) {
    T values[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; i++) values[i] = value(i);
    out[step].store(job, first + column, values);
  }
};

/* Half probabilities do not sum to exactly 1, and the error can be as large as the gradient. So they are scaled. */
FORMULA void differentiate_softmax(row &own) {
  T mass, weighted;
  own.sum(mass, weighted, [&](int step, ty_int64, T &one, T &other) {
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      one += own.x[step][i];
      other += OPERATION == SOFTMAX ? own.x[step][i] * own.g[step][i] : own.g[step][i];
    }
  });
  T factor = OPERATION == SOFTMAX && is_half<RESULT> ? 1 / mass : 1, mean = weighted * factor;
  own.each_pack([&](int step, ty_int64 column) {
    own.store(step, column, [&](int i) {
      T x = own.x[step][i], g = own.g[step][i];
      if (OPERATION == SOFTMAX) return x * factor * (g - mean);
      return g - exponential<SOFTMAX_LIFT>(x) * (mean / (1 << SOFTMAX_LIFT));
    });
  });
}

/* ---- Norms ---- */

/* `shift` is kept apart from `center`, as their sum would be rounded. `slope` is the factor for the row as it was. */
struct scaling {
  T rescale, center, shift, factor, slope;
  __device__ T distance(T x) const { return fma(x, rescale, -center); }
  __device__ T normalized(T x) const { return (distance(x) - shift) * factor; }
};

/* Sets the center and the shift, and gives the sum of the squares of the distances. The shift and the variance take a
 * true division, so that a row of equal elements has no variance at all. */
FORMULA T measure(row &own, scaling &by) {
  T share = own.job.share_of_one, squares;
  by.center = 0;
  if (CENTERED)
    own.sum(by.center, squares, [&](int step, ty_int64, T &sum, T &) {
      UNROLLED for (int i = 0; i < WIDTH; i++) sum = fma(own.x[step][i], by.rescale, sum);
    });
  by.center *= share;
  own.sum(by.shift, squares, [&](int step, ty_int64, T &sum, T &of_squares) {
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      T distance = by.distance(own.x[step][i]);
      sum += distance, of_squares = fma(distance, distance, of_squares);
    }
  });
  by.shift = CENTERED ? by.shift / own.job.rows.length : 0;
  return squares;
}

FORMULA scaling scaling_of(row &own) {
  double epsilon = own.job.epsilon;
  scaling by = {1};
  T squares = measure(own, by);
  bool is_extreme = own.length > 0 && ty_needs_rescale(squares + by.center * by.center + (T)epsilon);
  if (in_any_team(is_extreme)) {
    T largest = 0;
    own.each_pack([&](int step, ty_int64) {
      UNROLLED for (int i = 0; i < WIDTH; i++) largest = fmax(largest, fabs(own.x[step][i]));
    });
    largest = across_team(largest, maximum());
    if (is_extreme) by.rescale = ty_rescale_for(largest, epsilon, sizeof(T) == 8);
    squares = measure(own, by);
  }
  T variance = larger(squares / own.job.rows.length - by.shift * by.shift, 0);
  by.slope = by.factor = rsqrt(variance + (T)epsilon);
  if (!is_extreme) return by;
  by.factor = rsqrt(variance + (T)ty_rescaled_epsilon(epsilon, by.rescale, sizeof(T) == 8));
  by.slope = ty_rescaled_slope(variance, epsilon, by.rescale);
  return by;
}

struct math_format {
  typedef T stored;
};
typedef pack<math_format, WIDTH> sum_pack;

/* Each thread has sums of its own, in shared memory if they fit. Otherwise the block is one team, and they are already
 * in its part of the partial sums. */
constexpr bool SHARES_SUMS = COLUMNS && BLOCK == GPU_THREADS;
enum { OF_WEIGHT, OF_BIAS };

__shared__ sum_pack shared_sums[2][TEAMS][SHARES_SUMS ? STEPS * LANES : 1];

FORMULA T *sums_of_block(const row_gradient &job, int which) {
  return (T *)job.partial_sums + (2 * blockIdx.x + which) * job.rows.length;
}

FORMULA void add_to_sums(const row_gradient &job, int which, ty_int64 column, sum_pack terms, bool is_first) {
  char *address = SHARES_SUMS ? (char *)&shared_sums[which][threadIdx.x / LANES][column / WIDTH]
                              : (char *)(sums_of_block(job, which) + column);
  sum_pack sums = {};
  if (!is_first) sums.load(address);
  UNROLLED for (int i = 0; i < WIDTH; i++) terms.at[i] += sums.at[i];
  terms.store(address);
}

FORMULA void differentiate_norm(row &own, bool is_first) {
  const row_gradient &job = own.job;
  scaling by = scaling_of(own);
  T mean, share;
  own.sum(mean, share, [&](int step, ty_int64 column, T &sum, T &along) {
    const own_pack &weights = own.weights[step];
    sum_pack of_weight, of_bias;
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      of_bias.at[i] = own.g[step][i];
      of_weight.at[i] = of_bias.at[i] * by.normalized(own.x[step][i]);
      sum = fma(of_bias.at[i], weights[i], sum);
      along = fma(of_weight.at[i], weights[i], along);
    }
    if (COLUMNS) add_to_sums(job, OF_WEIGHT, column, of_weight, is_first);
    if (COLUMNS) add_to_sums(job, OF_BIAS, column, of_bias, is_first);
  });
  mean *= CENTERED ? (T)job.share_of_one : 0;
  share *= (T)job.share_of_one;
  own.each_pack([&](int step, ty_int64 column) {
    const own_pack &weights = own.weights[step];
    own.store(step, column, [&](int i) {
      return fma(by.normalized(own.x[step][i]), -share, own.g[step][i] * weights[i] - mean) * by.slope;
    });
  });
}

/* Of the teams that have had a row, in their order. */
FORMULA void store_shared_sums(const row_gradient &job) {
  int teams = (int)min(job.rows.count - (ty_int64)blockIdx.x * TEAMS, (ty_int64)TEAMS);
  __syncthreads();
  for (int slot = threadIdx.x; slot < 2 * job.rows.length; slot += BLOCK) {
    int which = slot >= job.rows.length, column = slot - which * (int)job.rows.length;
    T total = 0;
    for (int team = 0; team < teams; team++) total += ((const T *)shared_sums[which][team])[column];
    sums_of_block(job, which)[column] = total;
  }
}

TEAM_KERNEL(differentiate_rows, row_gradient, job, COLUMNS ? 128 : ROW_REGISTERS + 48) {
  auto length_of = [&](ty_int64 index) { return index < job.rows.count ? job.rows.length : 0; };
  ty_int64 index = team_in_grid(blockIdx.x), stride = (ty_int64)gridDim.x * TEAMS;
  row own = {job};
  loaded_tile tile;
  if (LOADS_AHEAD) tile.load(job, index * job.rows.length, length_of(index));
  if (!SPLIT) own.load_weights(0);
  do {
    own.first = index * job.rows.length, own.length = length_of(index);
    if (!LOADS_AHEAD && !SPLIT) tile.load(job, own.first, own.length);
    if (!SPLIT) own.take(tile, 0);
    if (LOADS_AHEAD) tile.load(job, (index + stride) * job.rows.length, length_of(index + stride));
    if constexpr (EXPONENTIAL)
      differentiate_softmax(own);
    else
      differentiate_norm(own, index < stride);
  } while (COLUMNS && (index += stride) - threadIdx.x / LANES < job.rows.count);
  if (SHARES_SUMS) store_shared_sums(job);
}

KERNEL(add_up_parameters, gpu_row_gradient, job) {
  constexpr int SHARERS = GPU_THREADS / GPU_PARAMETER_COLUMNS;
  __shared__ T given[SHARERS][GPU_PARAMETER_COLUMNS];
  int across = threadIdx.x % GPU_PARAMETER_COLUMNS, sharer = threadIdx.x / GPU_PARAMETER_COLUMNS;
  ty_int64 length = job.rows.length, column = (ty_int64)blockIdx.x * GPU_PARAMETER_COLUMNS + across;
  const T *sums = in_global((const T *)job.partial_sums) + column;
  T total = 0;
  _Pragma("unroll 8") for (int block = sharer; block < job.blocks && column < 2 * length; block += SHARERS) {
    total += sums[2 * block * length];
  }
  given[sharer][across] = total;
  __syncthreads();
  if (sharer > 0 || column >= 2 * length) return;
  UNROLLED for (int other = 1; other < SHARERS; other++) total += given[other][across];
  RESULT::stored *result = (RESULT::stored *)(column < length ? job.weight_gradient : job.bias_gradient);
  result[column < length ? column : column - length] = written(RESULT(), total);
}
