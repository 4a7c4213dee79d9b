/* The estimate of ops/linalg/condition.c, which explains it, while the factors are in the cache. */
#pragma once

#include "cpu/linalg/scaling_loops.h"

#if T_IS_FLOAT

/* The matrix as it was factored, and columns. */
typedef struct {
  T *a, *x, *y, *sizes, *residual;
} probing;

FORMULA probing probing_in(T *room, int64_t n, int lanes) {
  T *x = room + n * n * lanes;
  return (probing){room, x, x + n * lanes, x + 2 * n * lanes, x + 3 * n * lanes};
}

static void solve_again(ty_factor_plan p, ty_lu_routine *lu, bool transposes, T *column) {
  p.is_factored = true, p.transposes = transposes, p.b = (char *)column, p.columns = 1;
  lu(&p);
}

/* Leaves x at a 1-norm of 1, and starts the residual with minus its right-hand side. */
FORMULA void find_probes(const ty_factor_plan *p, ty_lu_routine *lu, const probing *w, int lanes) {
  const T small = (T)TY_PROBE_SIZE;
  int64_t n = p->n;
  T lengths[IN_VECTOR] = {0};
  for (int i = 0; i < n; i++) {
    T given = (T)ty_probe_element(i) * small;
    EACH_SYSTEM(lane) w->y[i * lanes + lane] = given;
  }
  solve_again(*p, lu, true, w->y);
  DOWN_A_COLUMN(n, w->x[at] = w->residual[at] = copysign(small, w->y[at]));
  solve_again(*p, lu, false, w->x);
  for (int64_t i = 0; i < n; i++) EACH_SYSTEM(lane) lengths[lane] += fabs(w->x[i * lanes + lane]);
  DOWN_A_COLUMN(n, w->x[at] /= lengths[lane]; w->residual[at] /= -lengths[lane];
                w->y[at] = w->x[at] == 0 ? 0 : copysign(small, w->x[at]); w->sizes[at] = 0);
  solve_again(*p, lu, true, w->y);
}

FORMULA void multiply_probe(const probing *w, int64_t n, int lanes) {
  for (int64_t j = 0; j < n; j++) {
    const T *column = w->a + j * n * lanes, *x = w->x + j * lanes;
    DOWN_A_COLUMN(n, T term = column[at] * x[lane]; w->residual[at] += term; w->sizes[at] += fabs(term));
  }
}

/* A matrix that has already failed keeps its code. */
FORMULA void mark_doubtful(const ty_factor_plan *p, ty_lu_routine *lu, const probing *w, int lanes) {
  T error[IN_VECTOR] = {0}, squares[IN_VECTOR] = {0};
  T condition[IN_VECTOR] = {0}, miss[IN_VECTOR] = {0}, size[IN_VECTOR] = {0};
  T epsilon = (T)ty_dtypes[p->dtype].epsilon;
  find_probes(p, lu, w, lanes);
  multiply_probe(w, p->n, lanes);
  for (int64_t at = 0; at < (int64_t)p->n * lanes; at += lanes) {
    EACH_SYSTEM(lane) {
      T y = w->y[at + lane], residual = w->residual[at + lane], sizes = w->sizes[at + lane];
      T term = y * residual;
      error[lane] += term, squares[lane] += term * term, condition[lane] += fabs(y * sizes);
      miss[lane] = higher(miss[lane], fabs(residual)), size[lane] = higher(size[lane], sizes);
    }
  }
  for (int64_t lane = 0; lane < p->batches; lane++) {
    T shown = fabs(error[lane]) + sqrt(squares[lane]);
    bool has_digits = TY_ERROR_WEIGHT * shown + epsilon * condition[lane] < (T)(TY_PROBE_SIZE / 2);
    bool is_stable = miss[lane] < sqrt(epsilon) * size[lane];
    if (p->info[lane] == 0) p->info[lane] = !has_digits ? TY_ILL_CONDITIONED : !is_stable ? TY_UNSTABLE : 0;
  }
}

/* ---- All that a plan with `exponents` asks for ---- */

FORMULA void solve_scaled(const ty_factor_plan *p, ty_lu_routine *lu, T *room, int lanes) {
  T *shifts = room;
  probing w = p->estimates_condition ? probing_in(room + (int64_t)p->columns * lanes, p->n, lanes) : (probing){0};
  equilibrate(p, lanes);
  if (p->estimates_condition) memcpy(w.a, p->a, (size_t)p->n * (size_t)p->n * (size_t)lanes * sizeof(T));
  if (p->b) scale_sides(p, shifts, lanes);
  lu(p);
  if (p->b) unscale_solutions(p, shifts, lanes);
  if (p->estimates_condition) mark_doubtful(p, lu, &w, lanes);
}

static void solve_one_scaled(const ty_factor_plan *one, ty_lu_routine *lu, void *room) {
  solve_scaled(one, lu, room, 1);
}

#endif
