/* Factorizations by LAPACK, or by our own loops where its calls would cost more than their arithmetic. A batch is
 * shared out among the threads, and a lone large matrix is left to the library's. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/linalg/pivots.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"

#include <limits.h>
#include <string.h>

enum {
  CBLAS_COLUMN_MAJOR = 102,
  CBLAS_UPPER = 121,
  CBLAS_LOWER,
  CBLAS_NON_UNIT = 131,
  CBLAS_UNIT,
  CBLAS_LEFT = 141,
  CBLAS_RIGHT
};
/* In multiplications, roughly. */
enum { CALL_COST = 2048, WORK_PER_THREAD = 1 << 17, LARGE_MATRIX = 1 << 22 };
/* The most columns that LAPACK takes at a time. */
enum { PANEL = 64 };
/* Our own LU and Cholesky take an a and a b with sides of up to this. */
enum { SMALL_SIDE = 32 };
/* For our own QR. Longer sums would drift in float32, and more elements of reflections would leave the cache. */
enum { MOST_REFLECTED_ROWS = 1 << 13, MOST_REFLECTED = 1 << 17 };
/* With more reflections and multiplications than these, LAPACK works in blocks and gains from its threads. */
enum { FEW_REFLECTIONS = 128, LONG_QR = 1 << 26 };
enum { WIDEST_VECTOR = 64 }; /* in bytes */

#define LAPACK(name, ...) TY_ROUTINE(p, , name##_, __VA_ARGS__)

typedef struct {
  char *own, *reals;
  int *integers;
  int room, integer_room; /* in elements */
} workspace;

static bool is_small(const ty_factor_plan *p) {
  return (p->method == TY_LU || p->method == TY_CHOLESKY) && p->n <= SMALL_SIDE && p->columns <= SMALL_SIDE;
}

static bool suits_reflections(const ty_factor_plan *p) {
  int64_t count = ty_min(p->m, p->n), elements = p->m * count;
  if (p->method != TY_QR || p->m > MOST_REFLECTED_ROWS || elements > MOST_REFLECTED) return false;
  return count <= FEW_REFLECTIONS || elements * ((int64_t)p->n + p->columns) <= LONG_QR;
}

static int64_t widest_lanes(const ty_factor_plan *p) { return WIDEST_VECTOR / ty_size_of(p->dtype); }

/* How many matrices are factored side by side. */
static int64_t together(const ty_factor_plan *p) { return is_small(p) ? widest_lanes(p) : 1; }

/* ---- One matrix, by LAPACK ---- */

static void substitute(const ty_factor_plan *p) {
  int rows = p->is_right ? p->columns : p->n, columns = p->is_right ? p->n : p->columns;
  TY_ROUTINE(p, cblas_, trsm, CBLAS_COLUMN_MAJOR, p->is_right ? CBLAS_RIGHT : CBLAS_LEFT,
             p->upper ? CBLAS_UPPER : CBLAS_LOWER, CBLAS_AS_IS, p->has_unit_diagonal ? CBLAS_UNIT : CBLAS_NON_UNIT,
             rows, columns, 1, p->a, p->n, p->b, rows);
}

/* With no zero on the diagonal. The test is cheap, as a full matrix fails at its second element. */
static bool is_upper_triangle(const ty_factor_plan *p) {
  for (int64_t column = 0; column < p->n; column++)
    for (int64_t row = column; row < p->n; row++)
      if ((ty_load_float(p->dtype, p->a, column * p->n + row) == 0) == (row == column)) return false;
  return true;
}

/* An upper triangle is its own U. The gradient of qr solves by one. */
static void solve_triangle(ty_factor_plan p) {
  for (int row = 0; row < p.n; row++) p.pivots[row] = row + 1;
  p.upper = true;
  if (p.b) substitute(&p);
}

static void lu(const ty_factor_plan *p) {
  if (!p->is_factored && !p->transposes && is_upper_triangle(p)) {
    solve_triangle(*p);
    return;
  }
  if (!p->is_factored) LAPACK(getrf, &p->n, &p->n, p->a, &p->n, p->pivots, p->info);
  if (p->b && *p->info == 0)
    LAPACK(getrs, p->transposes ? "T" : "N", &p->n, &p->columns, p->a, &p->n, p->pivots, p->b, &p->n, p->info, 1);
}

static void qr(const ty_factor_plan *p, const workspace *w) {
  int reflections = (int)ty_min(p->m, p->n);
  LAPACK(geqrf, &p->m, &p->n, p->a, &p->m, p->values, w->reals, &w->room, p->info);
  if (!p->b) return;
  memcpy(p->b, p->a, (size_t)p->m * (size_t)reflections * (size_t)ty_size_of(p->dtype));
  LAPACK(orgqr, &p->m, &p->columns, &reflections, p->b, &p->m, p->values, w->reals, &w->room, p->info);
}

static void call_lapack(const ty_factor_plan *p, const workspace *w) {
  const int *n = &p->n;
  switch (p->method) {
  case TY_TRIANGULAR: substitute(p); break;
  case TY_LU: lu(p); break;
  case TY_CHOLESKY: LAPACK(potrf, "L", n, p->a, n, p->info, 1); break;
  case TY_QR: qr(p, w); break;
  case TY_EIGH:
    LAPACK(syevd, "V", "L", n, p->a, n, p->values, w->reals, &w->room, w->integers, &w->integer_room, p->info, 1, 1);
    break;
  case TY_SVD:
    LAPACK(gesdd, p->b ? "A" : "N", n, n, p->a, n, p->values, p->b, n, p->right, n, w->reals, &w->room, w->integers,
           p->info, 1);
  }
}

/* ---- As many matrices as go together ---- */

static void factor_together(const ty_factor_plan *p, const workspace *w) {
  const ty_loops *loops = ty_loops_for(p->dtype);
  if (is_small(p))
    loops->factor_small(p, w->own);
  else if (suits_reflections(p))
    loops->factor_by_reflections(p, w->own);
  else if (p->exponents)
    loops->solve_one_scaled(p, lu, w->own);
  else
    call_lapack(p, w);
  if (p->fractions) ty_multiply_pivots(p);
  if (p->exponents) ty_find_spreads(p);
}

/* For our own loops, in elements. */
static int64_t own_room(const ty_factor_plan *p) {
  if (is_small(p)) return ((int64_t)p->n * (p->n + p->columns + 2) + ty_room_to_scale(p)) * widest_lanes(p);
  if (suits_reflections(p)) return (TY_BAND_COLUMNS + ty_min(p->m, p->n)) * (p->m + widest_lanes(p));
  return p->exponents ? ty_room_to_scale(p) : 0;
}

/* LAPACK's documented minimum, plus room for panels. Its workspace query is not used, as that answers in a float, which
 * may be rounded down. */
static workspace size_workspace(const ty_factor_plan *p) {
  int64_t n = p->n, panels = PANEL * ty_max(n, p->columns), room = 0;
  if (p->method == TY_QR && !suits_reflections(p)) room = ty_min(panels, ty_max(n, p->columns) * p->m);
  if (p->method == TY_EIGH) room = 2 * n * n + 6 * n + 1 + panels + PANEL * (PANEL + 1);
  if (p->method == TY_SVD) room = 4 * n * n + 7 * n + 2 * panels + PANEL * (PANEL + 1);
  bool iterates = p->method == TY_EIGH || p->method == TY_SVD;
  return (workspace){.room = (int)ty_min(room, INT_MAX), .integer_room = iterates ? 8 * p->n : 0};
}

/* ---- A batch, in shares that each have a workspace ---- */

typedef struct {
  const ty_factor_plan *plan;
  int64_t shares, bytes_each;
  char *memory;
  workspace sizes;
} batch;

static void factor_shares(void *context, int64_t begin, int64_t end) {
  const batch *all = context;
  workspace w = all->sizes;
  if (all->memory) {
    w.own = all->memory + begin * all->bytes_each;
    w.reals = w.own + own_room(all->plan) * ty_size_of(all->plan->dtype);
    w.integers = (int *)(w.reals + (int64_t)w.room * ty_size_of(all->plan->dtype));
  }
  int64_t count = all->plan->batches, step = together(all->plan);
  int64_t each = ty_ceil_div(count, all->shares * step) * step, last = ty_min(end * each, count);
  for (int64_t index = begin * each; index < last; index += step) {
    ty_factor_plan some = ty_some_matrices(all->plan, index, ty_min(step, last - index));
    factor_together(&some, &w);
  }
}

static void factor_with_openblas(void *context) {
  batch *all = context;
  all->shares = ty_min(all->shares, ty_openblas_callers());
  ty_parallel(all->shares, 1, factor_shares, all);
}

static int64_t bytes_of_workspace(const ty_factor_plan *p, const workspace *w) {
  int64_t bytes = (own_room(p) + w->room) * ty_size_of(p->dtype) + w->integer_room * (int64_t)sizeof(int);
  return (int64_t)ty_round_up((size_t)bytes, WIDEST_VECTOR);
}

ty_status ty_cpu_factor(const ty_queue *queue, const ty_factor_plan *plan) {
  (void)queue;
  double columns = (double)plan->columns + (plan->is_factored ? 0 : plan->n);
  double each = (double)plan->m * (double)ty_min(plan->m, plan->n) * columns + CALL_COST;
  bool is_own = is_small(plan) || suits_reflections(plan);
  bool threaded = !is_own && each >= LARGE_MATRIX && plan->batches < ty_threads();
  int64_t worthwhile = (int64_t)((double)plan->batches * each / WORK_PER_THREAD) + 1;
  int64_t most = ty_min(ty_ceil_div(plan->batches, together(plan)), ty_threads());
  batch all = {plan, threaded ? 1 : ty_min(most, worthwhile), .sizes = size_workspace(plan)};
  all.bytes_each = bytes_of_workspace(plan, &all.sizes);
  if (all.bytes_each > 0) TY_TRY(ty_scratch(all.shares * all.bytes_each, &all.memory));
  if (!is_own) return ty_with_openblas(threaded, factor_with_openblas, &all);
  ty_parallel(all.shares, 1, factor_shares, &all);
  return TY_OK;
}
