/* Factorizations by LAPACK, or by our own loops where its calls would cost more than their arithmetic. A batch is
 * shared out among the threads, and a lone large matrix is left to the library's. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/linalg/pivots.h"
#include "cpu/linalg/routines.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"

/* In multiplications, roughly. */
enum { COMPLEX_COST = 4, EIG_COST = 16, CALL_COST = 2048, WORK_PER_THREAD = 1 << 17, LARGE_MATRIX = 1 << 22 };
/* Our own LU and Cholesky take an a and a b with sides of up to this. */
enum { SMALL_SIDE = 32 };
/* For our own QR. Longer sums would drift in float32, and more elements of reflections would leave the cache. */
enum { MOST_REFLECTED_ROWS = 1 << 13, MOST_REFLECTED = 1 << 17 };
/* With more reflections and multiplications than these, LAPACK works in blocks and gains from its threads. */
enum { FEW_REFLECTIONS = 128, LONG_QR = 1 << 26 };
enum { WIDEST_VECTOR = 64 }; /* in bytes */

typedef struct {
  char *own;
  ty_lapack_workspace lapack;
} workspace;

static bool is_small(const ty_factor_plan *p) {
  if (ty_is_complex(p->dtype) || p->m != p->n) return false;
  return (p->method == TY_LU || p->method == TY_CHOLESKY) && p->n <= SMALL_SIDE && p->columns <= SMALL_SIDE;
}

static bool suits_reflections(const ty_factor_plan *p) {
  int64_t count = ty_min(p->m, p->n), elements = p->m * count;
  if (p->method != TY_QR || ty_is_complex(p->dtype)) return false;
  if (p->m > MOST_REFLECTED_ROWS || elements > MOST_REFLECTED) return false;
  return count <= FEW_REFLECTIONS || elements * ((int64_t)p->n + p->columns) <= LONG_QR;
}

static int64_t widest_lanes(const ty_factor_plan *p) { return WIDEST_VECTOR / ty_size_of(p->dtype); }

/* How many matrices are factored side by side. */
static int64_t together(const ty_factor_plan *p) { return is_small(p) ? widest_lanes(p) : 1; }

/* ---- As many matrices as go together ---- */

static void factor_together(const ty_factor_plan *p, const workspace *w) {
  const ty_loops *loops = ty_loops_for(ty_real_dtype(p->dtype));
  if (is_small(p))
    loops->factor_small(p, w->own);
  else if (suits_reflections(p))
    loops->factor_by_reflections(p, w->own);
  else if (p->exponents)
    loops->solve_one_scaled(p, ty_call_lapack_lu, w->own);
  else
    ty_call_lapack(p, &w->lapack);
  if (p->fractions) ty_multiply_pivots(p);
  if (p->exponents) ty_find_spreads(p);
}

/* For our own loops, in elements. */
static int64_t own_room(const ty_factor_plan *p) {
  if (is_small(p)) return ((int64_t)p->n * (p->n + p->columns + 2) + ty_room_to_scale(p)) * widest_lanes(p);
  if (suits_reflections(p)) return (TY_BAND_COLUMNS + ty_min(p->m, p->n)) * (p->m + widest_lanes(p));
  return p->exponents ? ty_room_to_scale(p) : 0;
}

/* ---- A batch, in shares that each have a workspace ---- */

typedef struct {
  const ty_factor_plan *plan;
  int64_t shares, bytes_each;
  char *memory;
  ty_lapack_workspace sizes;
} batch;

static void factor_shares(void *context, int64_t begin, int64_t end) {
  const batch *all = context;
  workspace w = {.lapack = all->sizes};
  int64_t size = ty_size_of(all->plan->dtype), real_size = ty_size_of(ty_real_dtype(all->plan->dtype));
  if (all->memory) {
    w.own = all->memory + begin * all->bytes_each;
    w.lapack.elements = w.own + own_room(all->plan) * size;
    w.lapack.reals = w.lapack.elements + w.lapack.room * size;
    w.lapack.integers = (int *)(w.lapack.reals + w.lapack.real_room * real_size);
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

static int64_t bytes_of_workspace(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  int64_t bytes = (own_room(p) + w->room) * ty_size_of(p->dtype) + w->integer_room * (int64_t)sizeof(int) +
                  (int64_t)w->real_room * ty_size_of(ty_real_dtype(p->dtype));
  return (int64_t)ty_round_up((size_t)bytes, WIDEST_VECTOR);
}

bool ty_cpu_supports_factor(const ty_factor_plan *plan) { return !plan->exponents || !ty_is_complex(plan->dtype); }

ty_status ty_cpu_factor(const ty_queue *queue, const ty_factor_plan *plan) {
  (void)queue;
  double columns = (double)plan->columns + (plan->is_factored ? 0 : plan->n);
  int weight = (ty_is_complex(plan->dtype) ? COMPLEX_COST : 1) * (plan->method == TY_EIG ? EIG_COST : 1);
  double each = (double)plan->m * (double)ty_min(plan->m, plan->n) * columns * weight + CALL_COST;
  bool is_own = is_small(plan) || suits_reflections(plan);
  bool threaded = !is_own && each >= LARGE_MATRIX && plan->batches < ty_threads();
  int64_t worthwhile = (int64_t)((double)plan->batches * each / WORK_PER_THREAD) + 1;
  int64_t most = ty_min(ty_ceil_div(plan->batches, together(plan)), ty_threads());
  batch all = {plan, threaded ? 1 : ty_min(most, worthwhile)};
  if (!is_own) all.sizes = ty_size_lapack_workspace(plan);
  all.bytes_each = bytes_of_workspace(plan, &all.sizes);
  if (all.bytes_each > 0) TY_TRY(ty_scratch(all.shares * all.bytes_each, &all.memory));
  if (!is_own) return ty_with_openblas(threaded, factor_with_openblas, &all);
  ty_parallel(all.shares, 1, factor_shares, &all);
  return TY_OK;
}
