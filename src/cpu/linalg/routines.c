#include "cpu/linalg/routines.h"

#include "cpu/floats.h"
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
/* The most columns that LAPACK takes at a time. */
enum { PANEL = 64 };

#define LAPACK(name, ...) TY_ROUTINE(p, , name##_, __VA_ARGS__)
#define REAL_LAPACK(name, ...) TY_REAL_ROUTINE(p, , name##_, __VA_ARGS__)
#define COMPLEX_LAPACK(name, ...) TY_COMPLEX_ROUTINE(p, , name##_, __VA_ARGS__)

/* ---- Systems ---- */

static void substitute(const ty_factor_plan *p) {
  int rows = p->is_right ? p->columns : p->n, columns = p->is_right ? p->n : p->columns;
  int side = p->is_right ? CBLAS_RIGHT : CBLAS_LEFT, triangle = p->upper ? CBLAS_UPPER : CBLAS_LOWER;
  int form = p->transposes ? CBLAS_TRANSPOSED : CBLAS_AS_IS;
  int diagonal = p->has_unit_diagonal ? CBLAS_UNIT : CBLAS_NON_UNIT;
  ty_complex_factor one = ty_as_complex_factor(p->dtype, 1);
  if (columns == 1 && !p->is_right)
    TY_ROUTINE(p, cblas_, trsv, CBLAS_COLUMN_MAJOR, triangle, form, diagonal, p->n, p->a, p->n, p->b, 1);
  else if (ty_is_complex(p->dtype))
    TY_COMPLEX_ROUTINE(p, cblas_, trsm, CBLAS_COLUMN_MAJOR, side, triangle, form, diagonal, rows, columns, &one, p->a,
                       p->n, p->b, rows);
  else
    TY_REAL_ROUTINE(p, cblas_, trsm, CBLAS_COLUMN_MAJOR, side, triangle, form, diagonal, rows, columns, 1, p->a, p->n,
                    p->b, rows);
}

/* With no zero on the diagonal. The test is cheap, as a full matrix fails at its second element. */
static bool is_real_upper_triangle(const ty_factor_plan *p) {
  if (ty_is_complex(p->dtype) || p->m != p->n) return false;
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

void ty_call_lapack_lu(const ty_factor_plan *p) {
  if (!p->is_factored && !p->transposes && is_real_upper_triangle(p)) {
    solve_triangle(*p);
    return;
  }
  if (!p->is_factored) LAPACK(getrf, &p->m, &p->n, p->a, &p->m, p->pivots, p->info);
  if (p->b && *p->info == 0)
    LAPACK(getrs, p->transposes ? "T" : "N", &p->n, &p->columns, p->a, &p->n, p->pivots, p->b, &p->n, p->info, 1);
}

static void qr(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  int reflections = (int)ty_min(p->m, p->n);
  LAPACK(geqrf, &p->m, &p->n, p->a, &p->m, p->values, w->elements, &w->room, p->info);
  if (!p->b) return;
  memcpy(p->b, p->a, (size_t)p->m * (size_t)reflections * (size_t)ty_size_of(p->dtype));
  if (ty_is_complex(p->dtype))
    COMPLEX_LAPACK(ungqr, &p->m, &p->columns, &reflections, p->b, &p->m, p->values, w->elements, &w->room, p->info);
  else
    REAL_LAPACK(orgqr, &p->m, &p->columns, &reflections, p->b, &p->m, p->values, w->elements, &w->room, p->info);
}

/* ---- Values and vectors ---- */

static void eigh(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  const char *job = p->skips_vectors ? "N" : "V";
  if (ty_is_complex(p->dtype))
    COMPLEX_LAPACK(heevd, job, "L", &p->n, p->a, &p->n, p->values, w->elements, &w->room, w->reals, &w->real_room,
                   w->integers, &w->integer_room, p->info, 1, 1);
  else
    REAL_LAPACK(syevd, job, "L", &p->n, p->a, &p->n, p->values, w->elements, &w->room, w->integers, &w->integer_room,
                p->info, 1, 1);
}

static void svd(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  const char *job = p->b ? "A" : "N";
  const int *n = &p->n;
  if (ty_is_complex(p->dtype))
    COMPLEX_LAPACK(gesdd, job, n, n, p->a, n, p->values, p->b, n, p->right, n, w->elements, &w->room, w->reals,
                   w->integers, p->info, 1);
  else
    REAL_LAPACK(gesdd, job, n, n, p->a, n, p->values, p->b, n, p->right, n, w->elements, &w->room, w->integers, p->info,
                1);
}

static void eig(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  const char *job = p->b ? "V" : "N";
  const int *n = &p->n;
  if (ty_is_complex(p->dtype)) {
    COMPLEX_LAPACK(geev, "N", job, n, p->a, n, p->values, NULL, n, p->b, n, w->elements, &w->room, w->reals, p->info, 1,
                   1);
    return;
  }
  char *imaginary = w->reals + (int64_t)p->n * ty_size_of(p->dtype);
  REAL_LAPACK(geev, "N", job, n, p->a, n, w->reals, imaginary, NULL, n, p->b, n, w->elements, &w->room, p->info, 1, 1);
  for (int64_t i = 0; i < p->n; i++) {
    ty_store_float(p->dtype, p->values, 2 * i, ty_load_float(p->dtype, w->reals, i));
    ty_store_float(p->dtype, p->values, 2 * i + 1, ty_load_float(p->dtype, imaginary, i));
  }
}

void ty_call_lapack(const ty_factor_plan *p, const ty_lapack_workspace *w) {
  switch (p->method) {
  case TY_TRIANGULAR: substitute(p); break;
  case TY_LU: ty_call_lapack_lu(p); break;
  case TY_CHOLESKY: LAPACK(potrf, "L", &p->n, p->a, &p->n, p->info, 1); break;
  case TY_QR: qr(p, w); break;
  case TY_EIGH: eigh(p, w); break;
  case TY_SVD: svd(p, w); break;
  case TY_EIG: eig(p, w); break;
  }
}

/* ---- Workspaces ---- */

static ty_lapack_workspace rooms(int64_t elements, int64_t reals, int64_t integers) {
  return (ty_lapack_workspace){
      .room = (int)ty_min(elements, INT_MAX), .real_room = (int)reals, .integer_room = (int)integers};
}

/* LAPACK's documented minimum, plus room for panels. Its workspace query is not used, as that answers in a float, which
 * may be rounded down. */
ty_lapack_workspace ty_size_lapack_workspace(const ty_factor_plan *p) {
  int64_t n = p->n, panels = PANEL * ty_max(n, p->columns), corner = PANEL * (PANEL + 1);
  int64_t squares = p->skips_vectors || (p->method == TY_SVD && !p->b) ? 0 : n * n;
  bool is_complex = ty_is_complex(p->dtype);
  switch (p->method) {
  case TY_QR: return rooms(ty_min(panels, ty_max(n, p->columns) * p->m), 0, 0);
  case TY_EIGH:
    return rooms((is_complex ? 1 : 2) * squares + 6 * n + 1 + panels + corner, is_complex ? 2 * squares + 5 * n + 1 : 0,
                 8 * n);
  case TY_SVD:
    return rooms((is_complex ? 1 : 4) * squares + 10 * n + 2 * panels + corner, is_complex ? 5 * squares + 7 * n : 0,
                 8 * n);
  case TY_EIG: return rooms(4 * n + 2 * panels + corner, 2 * n, 0);
  default: return rooms(0, 0, 0);
  }
}
