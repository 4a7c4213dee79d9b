/* Pivots depend only on how the rows are scaled, and usually each row is divided by its largest element. But the rows
 * of a sparse matrix also differ in size if its unknowns are in different units. Dividing those spoils the pivots, and
 * the small unknowns lose their digits. So for a graded matrix three scalings are compared: the rows first, the columns
 * first, and half of each, as suits a symmetric one. The one that leaves the elements most alike in size is taken. */
#include "ops/linalg/scaling.h"

#include <math.h>

/* Badly scaled rows that are within this factor cost no more than that in accuracy. */
#define WIDEST_SPREAD 256.0
/* The most that an element counts for, so that a few tiny ones do not decide. */
#define MOST_SAY 64.0

typedef struct {
  ty_tensor *rows, *columns;
} scaling;

ty_status ty_find_exponents(const ty_tensor *own, const ty_tensor *earlier, int64_t dim, ty_tensor **exponents) {
  ty_tensor *shifted = (ty_tensor *)own;
  if (earlier) TY_TRY(TY_APPLY(add, &shifted, TY_TENSOR(own), TY_TENSOR(earlier)));
  ty_reduction largest = ty_numel(shifted) > 0 ? TY_MAX : TY_SUM; /* which takes an empty dimension */
  TY_TRY(ty_reduce(largest, shifted, &dim, 1, true, TY_DEFAULT_DTYPE, NULL, exponents));
  return TY_APPLY_INTO(neg, *exponents, TY_TENSOR(*exponents));
}

ty_status ty_find_graded(const ty_tensor *a, ty_tensor **is_graded) {
  ty_tensor *sizes, *largest, *is_small;
  bool is_possible = false;
  if (ty_numel(a) > 0) {
    TY_TRY(ty_norm(a, &(int64_t){-1}, 1, true, INFINITY, NULL, &sizes));
    TY_TRY(ty_reduce(TY_MAX, sizes, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, &largest));
    TY_TRY(TY_APPLY_INTO(mul, sizes, TY_TENSOR(sizes), TY_NUMBER(ty_real(WIDEST_SPREAD))));
    TY_TRY(TY_APPLY(lt, &is_small, TY_TENSOR(sizes), TY_TENSOR(largest)));
    TY_TRY(ty_may_be_any(is_small, &is_possible));
  }
  *is_graded = NULL;
  return is_possible ? ty_reduce(TY_ANY, is_small, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, is_graded) : TY_OK;
}

/* `first` are exponents that the columns have while the rows are scaled, or NULL. */
static ty_status scale_after(const ty_tensor *own, const ty_tensor *first, scaling *s) {
  TY_TRY(ty_find_exponents(own, first, -1, &s->rows));
  return ty_find_exponents(own, s->rows, -2, &s->columns);
}

static ty_status find_shortfalls(const ty_tensor *own, const scaling *s, ty_tensor **shortfalls) {
  return TY_APPLY(shortfall, shortfalls, TY_TENSOR(own), TY_TENSOR(s->rows), TY_TENSOR(s->columns));
}

static ty_status try_scaling_after(const ty_tensor *own, const ty_tensor *first, const ty_tensor *is_graded,
                                   scaling *best) {
  ty_tensor *before, *changes, *total, *is_better;
  scaling other;
  TY_TRY(scale_after(own, first, &other));
  TY_TRY(find_shortfalls(own, best, &before));
  TY_TRY(find_shortfalls(own, &other, &changes));
  TY_TRY(TY_APPLY_INTO(sub, changes, TY_TENSOR(changes), TY_TENSOR(before)));
  TY_TRY(
      TY_APPLY_INTO(clamp, changes, TY_TENSOR(changes), TY_NUMBER(ty_real(-MOST_SAY)), TY_NUMBER(ty_real(MOST_SAY))));
  TY_TRY(ty_reduce(TY_SUM, changes, (int64_t[]){-2, -1}, 2, true, TY_DEFAULT_DTYPE, NULL, &total));
  TY_TRY(TY_APPLY(lt, &is_better, TY_TENSOR(total), TY_NUMBER(ty_real(0))));
  TY_TRY(TY_APPLY_INTO(logical_and, is_better, TY_TENSOR(is_better), TY_TENSOR(is_graded)));
  TY_TRY(TY_APPLY_INTO(where, best->rows, TY_TENSOR(is_better), TY_TENSOR(other.rows), TY_TENSOR(best->rows)));
  return TY_APPLY_INTO(where, best->columns, TY_TENSOR(is_better), TY_TENSOR(other.columns), TY_TENSOR(best->columns));
}

ty_status ty_find_scaling(const ty_tensor *a, const ty_tensor *is_graded, ty_tensor **rows, ty_tensor **columns) {
  ty_tensor *own, *first;
  scaling best;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(a)));
  TY_TRY(scale_after(own, NULL, &best));
  if (is_graded) {
    TY_TRY(ty_find_exponents(own, NULL, -2, &first));
    TY_TRY(try_scaling_after(own, first, is_graded, &best));
    TY_TRY(TY_APPLY_INTO(floor_divide, first, TY_TENSOR(first), TY_NUMBER(ty_real(2))));
    TY_TRY(try_scaling_after(own, first, is_graded, &best));
  }
  *columns = best.columns;
  return TY_APPLY(add, rows, TY_TENSOR(best.rows), TY_NUMBER(ty_integer(ty_target_exponent(a->dtype))));
}
