/* Scaling, LU, solutions, the condition estimate and the determinant, with a block to each matrix. The factors are in
 * shared memory. A warp takes whole columns, of which each lane holds STEPS rows. */
#include "cuda/kernels/team.cu"
#include "cuda/linalg/small_lu_job.h"

constexpr int ORDER = STEPS * GPU_WARP, PITCH = ORDER + 1, BLOCK_WARPS = BLOCK_THREADS / GPU_WARP;

#define FOR_OWN_ROWS UNROLLED for (int i = 0, row = threadIdx.x % GPU_WARP; i < STEPS; i++, row += GPU_WARP)
#define FOR_OWN_COLUMNS(count) for (int j = threadIdx.x / GPU_WARP; j < (count); j += BLOCK_WARPS)

template <class Value, class Merge> FORMULA Value across_warp(Value own, Merge merge) {
  return across_lanes<GPU_WARP>(own, merge);
}

/* Rows past the last hold zeros. */
struct column {
  T at[STEPS];
};

FORMULA column column_at(const T *elements, int n) {
  column loaded;
  FOR_OWN_ROWS loaded.at[i] = row < n ? elements[row] : 0;
  return loaded;
}

struct linear_system {
  int n;
  const T *a;
  T *factors;
  int *rows, *columns; /* the exponents that scale them */
  int *order;          /* the row of `a` that each row of the factors came from */
};

/* ---- Scaling ---- */

/* Says whether the matrix is finite. */
FORMULA bool find_row_exponents(const linear_system &s, int target) {
  for (int row = threadIdx.x; row < ORDER; row += BLOCK_THREADS) s.rows[row] = 1 << 30, s.order[row] = row;
  __syncthreads();
  column largest = {};
  bool is_finite = true;
  FOR_OWN_COLUMNS(s.n) {
    column given = column_at(s.a + j * s.n, s.n);
    FOR_OWN_ROWS largest.at[i] = fmax(largest.at[i], fabs(given.at[i])), is_finite &= isfinite(given.at[i]);
  }
  FOR_OWN_ROWS atomicMin(&s.rows[row], target - (int)exponent_of(largest.at[i]));
  return __syncthreads_and(is_finite);
}

/* The exponent of the largest element, once the rows are scaled. */
FORMULA int highest_exponent(const linear_system &s, const column &given) {
  T highest = T_LOWEST;
  FOR_OWN_ROWS if (row < s.n) highest = fmax(highest, exponent_of(given.at[i]) + s.rows[row]);
  return (int)across_warp(highest, maximum());
}

FORMULA void scale_columns(const linear_system &s, int target) {
  FOR_OWN_COLUMNS(s.n) {
    column given = column_at(s.a + j * s.n, s.n);
    int own = target - highest_exponent(s, given);
    FOR_OWN_ROWS s.factors[j * PITCH + row] = rescaled(given.at[i], s.rows[row] + own);
    if (threadIdx.x % GPU_WARP == 0) s.columns[j] = own;
  }
  __syncthreads();
}

/* ---- Elimination ---- */

/* Magnitudes are compared as bits, so that all lanes agree even on NaN. */
FORMULA int find_pivot(const column &candidates, int k) {
  typedef word_of<sizeof(T)>::word bits;
  bits largest = 0;
  int chosen = ORDER;
  FOR_OWN_ROWS {
    bits size = with_same_bytes<bits>(candidates.at[i]) << 1;
    if (row >= k && (size > largest || chosen == ORDER)) largest = size, chosen = row;
  }
  bits of_all = across_warp(largest, [](bits a, bits b) { return a > b ? a : b; });
  return across_warp(largest == of_all ? chosen : ORDER, [](int a, int b) { return min(a, b); });
}

struct elimination {
  int first_zero; /* among the pivots, from 1; or 0 */
  bool is_odd;    /* the number of swaps */
};

FORMULA elimination eliminate(const linear_system &s) {
  elimination done = {};
  for (int k = 0; k < s.n; k++) {
    const T *leading = s.factors + k * PITCH;
    column multipliers = column_at(leading, s.n);
    int chosen = find_pivot(multipliers, k);
    T pivot = leading[chosen], displaced = leading[k];
    FOR_OWN_ROWS multipliers.at[i] = (row == chosen ? displaced : multipliers.at[i]) / (pivot == 0 ? 1 : pivot);
    if (pivot == 0 && done.first_zero == 0) done.first_zero = k + 1;
    done.is_odd ^= chosen != k;
    __syncthreads();

    FOR_OWN_COLUMNS(s.n) {
      if (j < k && chosen == k) continue;
      T *elements = s.factors + j * PITCH, top = elements[chosen], swapped = elements[k];
      column own = column_at(elements, s.n);
      __syncwarp();
      FOR_OWN_ROWS {
        T kept = row == chosen ? swapped : own.at[i];
        T below = j < k ? kept : j == k ? multipliers.at[i] : kept - multipliers.at[i] * top;
        if (row >= k && row < s.n) elements[row] = row == k ? top : below;
      }
    }
    if (threadIdx.x == 0) {
      int earlier = s.order[k];
      s.order[k] = s.order[chosen], s.order[chosen] = earlier;
    }
    __syncthreads();
  }
  return done;
}

/* ---- Substitution ---- */

template <bool FORWARDS, bool TRANSPOSES> FORMULA void substitute(const linear_system &s, column &x) {
  UNROLLED for (int turn = 0; turn < STEPS; turn++) {
    int held = FORWARDS ? turn : STEPS - 1 - turn, count = min(s.n - held * GPU_WARP, GPU_WARP);
    _Pragma("unroll 2") for (int step = 0; step < count; step++) {
      int lane = FORWARDS ? step : count - 1 - step, k = held * GPU_WARP + lane;
      T known = __shfl_sync(WHOLE_WARP, x.at[held], lane);
      if (FORWARDS == TRANSPOSES) known /= s.factors[k * PITCH + k];
      FOR_OWN_ROWS {
        if (FORWARDS ? i < held : i > held) continue;
        bool is_later = FORWARDS ? row > k && row < s.n : row < k;
        if (is_later) x.at[i] -= s.factors[TRANSPOSES ? row * PITCH + k : k * PITCH + row] * known;
        if (row == k) x.at[i] = known;
      }
    }
  }
}

/* The right-hand side has the order of the factors' rows. */
FORMULA void solve(const linear_system &s, column &x) {
  substitute<true, false>(s, x);
  substitute<false, false>(s, x);
}

/* Here it is the solution that has that order. */
FORMULA void solve_transposed(const linear_system &s, column &y) {
  substitute<true, true>(s, y);
  substitute<false, true>(s, y);
}

FORMULA void solve_for_sides(const linear_system &s, T *b, int count, int highest_allowed) {
  FOR_OWN_COLUMNS(count) {
    T *side = b + j * s.n;
    int highest = highest_exponent(s, column_at(side, s.n)), shift = min(max(highest, 0), highest_allowed) - highest;
    column x;
    FOR_OWN_ROWS x.at[i] = row < s.n ? rescaled(side[s.order[row]], s.rows[s.order[row]] + shift) : 0;
    __syncwarp();
    solve(s, x);
    FOR_OWN_ROWS if (row < s.n) side[row] = rescaled(x.at[i], s.columns[row] - shift);
  }
}

/* ---- What one warp finds of the whole matrix ---- */

/* The estimate of ops/linalg/condition.c. All that has a row for each equation is in the order of the factors. */
FORMULA int verdict_on(const linear_system &s, T epsilon) {
  const T small = (T)TY_PROBE_SIZE;
  column x, y, residual, sizes = {};
  T length = 0, error = 0, squares = 0, condition = 0, miss = 0, size = 0;
  FOR_OWN_ROWS y.at[i] = row < s.n ? (T)ty_probe_element(row) * small : 0;
  solve_transposed(s, y);
  FOR_OWN_ROWS residual.at[i] = x.at[i] = row < s.n ? copysign(small, y.at[i]) : 0;
  solve(s, x);
  FOR_OWN_ROWS length += fabs(x.at[i]);
  length = across_warp(length, adding());
  FOR_OWN_ROWS x.at[i] /= length, residual.at[i] /= -length, y.at[i] = x.at[i] == 0 ? 0 : copysign(small, x.at[i]);
  solve_transposed(s, y);

  UNROLLED for (int held = 0; held < STEPS; held++) {
    _Pragma("unroll 4") for (int j = held * GPU_WARP; j < min(s.n, (held + 1) * GPU_WARP); j++) {
      T unknown = __shfl_sync(WHOLE_WARP, x.at[held], j % GPU_WARP);
      FOR_OWN_ROWS {
        T given = row < s.n ? s.a[j * s.n + s.order[row]] : 0;
        T term = rescaled(given, s.rows[s.order[row]] + s.columns[j]) * unknown;
        residual.at[i] += term, sizes.at[i] += fabs(term);
      }
    }
  }
  FOR_OWN_ROWS {
    T term = y.at[i] * residual.at[i];
    error += term, squares += term * term, condition += fabs(y.at[i] * sizes.at[i]);
    miss = fmax(miss, fabs(residual.at[i])), size = fmax(size, sizes.at[i]);
  }
  error = TY_ERROR_WEIGHT * (fabs(across_warp(error, adding())) + sqrt(across_warp(squares, adding())));
  bool has_digits = error + epsilon * across_warp(condition, adding()) < small / 2;
  bool is_stable = across_warp(miss, maximum()) < sqrt(epsilon) * across_warp(size, maximum());
  return !has_digits ? TY_ILL_CONDITIONED : !is_stable ? TY_UNSTABLE : 0;
}

FORMULA int spread_of_rows(const linear_system &s) {
  T highest = T_LOWEST, deepest = T_LOWEST;
  FOR_OWN_ROWS if (row < s.n) highest = fmax(highest, (T)s.rows[row]), deepest = fmax(deepest, (T)-s.rows[row]);
  return (int)(across_warp(highest, maximum()) + across_warp(deepest, maximum()));
}

/* Each pivot gives up its power of two, so the product stays in range. */
FORMULA void give_determinant(const linear_system &s, elimination done, double *fraction, double *power) {
  double product = 1;
  int total = 0, exponent;
  FOR_OWN_ROWS if (row < s.n) {
    product *= frexp((double)s.factors[row * PITCH + row], &exponent);
    total += exponent - s.rows[row] - s.columns[row];
  }
  product = frexp(across_warp(product, [](double a, double b) { return a * b; }), &exponent);
  total = across_warp(total, adding()) + exponent - 1;
  if (threadIdx.x % GPU_WARP != 0) return;
  *fraction = done.first_zero ? 0 : !isfinite(product) ? NAN : done.is_odd ? -2 * product : 2 * product;
  *power = total;
}

/* ---- The kernel ---- */

FORMULA void give_nan(const ty_factor_plan &plan, T *exponents, T *b) {
  for (int i = threadIdx.x; i < 2 * plan.n; i += BLOCK_THREADS) exponents[i] = NAN;
  for (int i = threadIdx.x; i < plan.n * plan.columns; i += BLOCK_THREADS) b[i] = NAN;
  if (plan.fractions && threadIdx.x == 0) plan.fractions[blockIdx.x] = NAN, plan.powers[blockIdx.x] = 0;
}

BOUNDED_KERNEL(solve_small_systems, gpu_small_systems, job, BLOCK_THREADS) {
  extern __shared__ __align__(8) char of_block[];
  __shared__ int rows[ORDER], columns[ORDER], order[ORDER];
  const ty_factor_plan &plan = job.plan;
  ty_int64 index = blockIdx.x;
  int n = plan.n;
  linear_system s = {n, (const T *)plan.a + index * n * n, (T *)of_block, rows, columns, order};
  T *exponents = (T *)plan.exponents + index * 2 * n, *b = (T *)plan.b + index * n * plan.columns;
  if (!find_row_exponents(s, job.target_exponent)) return give_nan(plan, exponents, b);
  scale_columns(s, job.target_exponent);
  elimination done = eliminate(s);
  for (int i = threadIdx.x; i < n; i += BLOCK_THREADS) exponents[i] = rows[i], exponents[n + i] = columns[i];
  solve_for_sides(s, b, plan.columns, job.highest_side_exponent);

  if (threadIdx.x / GPU_WARP != BLOCK_WARPS - 1) return;
  int spread = spread_of_rows(s);
  int verdict = done.first_zero || !plan.estimates_condition ? done.first_zero : verdict_on(s, (T)job.epsilon);
  if (plan.fractions) give_determinant(s, done, plan.fractions + index, plan.powers + index);
  if (threadIdx.x % GPU_WARP == 0) plan.info[index] = verdict, plan.spreads[index] = spread;
}
