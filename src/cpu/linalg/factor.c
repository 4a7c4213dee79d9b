/* Factorizations by LAPACK. A batch is shared out among the threads, and a lone large matrix is left to the library's.
 */
#include "base/threads.h"
#include "cpu/cpu.h"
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

#define LAPACK(name, ...) TY_ROUTINE(p, , name##_, __VA_ARGS__)

typedef struct {
  char *reals;
  int *integers;
  int room, integer_room; /* in elements */
} workspace;

/* ---- One matrix ---- */

static void substitute(const ty_factor_plan *p) {
  int rows = p->is_right ? p->columns : p->n, columns = p->is_right ? p->n : p->columns;
  TY_ROUTINE(p, cblas_, trsm, CBLAS_COLUMN_MAJOR, p->is_right ? CBLAS_RIGHT : CBLAS_LEFT,
             p->upper ? CBLAS_UPPER : CBLAS_LOWER, CBLAS_AS_IS, p->has_unit_diagonal ? CBLAS_UNIT : CBLAS_NON_UNIT,
             rows, columns, 1, p->a, p->n, p->b, rows);
}

static void lu(const ty_factor_plan *p) {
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

static void factor_one(const ty_factor_plan *p, const workspace *w) {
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
    LAPACK(gesdd, "A", n, n, p->a, n, p->values, p->b, n, p->right, n, w->reals, &w->room, w->integers, p->info, 1);
  }
}

/* LAPACK's documented minimum, plus room for panels. Its workspace query is not used, as that answers in a float, which
 * may be rounded down. */
static workspace size_workspace(const ty_factor_plan *p) {
  int64_t n = p->n, panels = PANEL * ty_max(n, p->columns), room = 0;
  if (p->method == TY_QR) room = ty_min(panels, ty_max(n, p->columns) * p->m);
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
    w.reals = all->memory + begin * all->bytes_each;
    w.integers = (int *)(w.reals + (int64_t)w.room * ty_size_of(all->plan->dtype));
  }
  int64_t count = all->plan->batches, each = ty_ceil_div(count, all->shares);
  for (int64_t index = begin * each; index < ty_min(end * each, count); index++) {
    ty_factor_plan one = ty_some_matrices(all->plan, index, 1);
    factor_one(&one, &w);
  }
}

static void factor_all(void *context) {
  batch *all = context;
  all->shares = ty_min(all->shares, ty_openblas_callers());
  ty_parallel(all->shares, 1, factor_shares, all);
}

ty_status ty_cpu_factor(const ty_queue *queue, const ty_factor_plan *plan) {
  (void)queue;
  double columns = (double)plan->columns + (plan->is_factored ? 0 : plan->n);
  double each = (double)plan->m * (double)ty_min(plan->m, plan->n) * columns + CALL_COST;
  bool threaded = each >= LARGE_MATRIX && plan->batches < ty_threads();
  int64_t worthwhile = (int64_t)((double)plan->batches * each / WORK_PER_THREAD) + 1;
  batch all = {plan, threaded ? 1 : ty_min(ty_min(plan->batches, ty_threads()), worthwhile),
               .sizes = size_workspace(plan)};
  int64_t bytes = (int64_t)all.sizes.room * ty_size_of(plan->dtype) + all.sizes.integer_room * (int64_t)sizeof(int);
  all.bytes_each = (int64_t)ty_round_up((size_t)bytes, 64);
  if (bytes > 0) TY_TRY(ty_scratch(all.shares * all.bytes_each, &all.memory));
  return ty_with_openblas(threaded, factor_all, &all);
}
