/* The Dulmage-Mendelsohn decomposition. Each column is matched with a row, and leads to the columns in which that row
 * has no zero. The blocks are the strongly connected components of this graph, found by Tarjan's method. */
#include "ops/linalg/blocks.h"

#include "ops/linalg/matching.h"

#include <string.h>

enum { NONE = -1, ARRAYS = 5 };

typedef struct {
  int n, visited, held;
  const int32_t *is_zero, *row_of;
  int32_t *order, *lowest, *parent, *next, *stack, *block; /* for each column */
} search;

static int enter(search *s, int column, int parent) {
  s->order[column] = s->lowest[column] = s->visited++;
  s->parent[column] = parent, s->next[column] = 0;
  return s->stack[s->held++] = column;
}

/* A column that leads back to no earlier one names a block. */
static int leave(search *s, int column) {
  int parent = s->parent[column];
  while (s->lowest[column] == s->order[column] && s->block[column] == NONE) s->block[s->stack[--s->held]] = column;
  if (parent != NONE) s->lowest[parent] = (int32_t)ty_min(s->lowest[parent], s->lowest[column]);
  return parent;
}

/* Gives the column at which the search goes on. */
static int advance(search *s, int column) {
  const int32_t *is_zero = s->is_zero + (int64_t)s->row_of[column] * s->n;
  for (int other = s->next[column]; other < s->n; other++) {
    if (is_zero[other] || s->block[other] != NONE) continue;
    if (s->order[other] == NONE) return s->next[column] = other + 1, enter(s, other, column);
    s->lowest[column] = (int32_t)ty_min(s->lowest[column], s->order[other]);
  }
  return leave(s, column);
}

/* Without a matching the determinant is 0, and then no row shares a block with a column. */
static void label(int n, int32_t *is_zero, int32_t *room, int32_t *of_rows, int32_t *of_columns) {
  const int32_t *row_of = ty_match_nonzeros(n, is_zero, room + ARRAYS * n);
  search s = {n, 0, 0, is_zero, row_of, room, room + n, room + 2 * n, room + 3 * n, room + 4 * n, of_columns};
  for (int i = 0; i < n; i++) s.order[i] = of_columns[i] = NONE, of_rows[i] = 0;
  for (int root = 0; row_of && root < n; root++) {
    if (s.order[root] == NONE)
      for (int column = enter(&s, root, NONE); column != NONE;) column = advance(&s, column);
    of_rows[row_of[root]] = of_columns[root];
  }
}

/* The matrices of a batch often have their zeros in the same places. */
static ty_status label_batch(const ty_tensor *zeros, const ty_tensor *rows, const ty_tensor *columns) {
  int n = (int)ty_rows_of(zeros);
  int32_t *room, *is_zero = (int32_t *)ty_address(zeros);
  int32_t *of_rows = (int32_t *)ty_address(rows), *of_columns = (int32_t *)ty_address(columns);
  size_t bytes = (size_t)n * sizeof *room;
  TY_TRY(ty_host_scratch((ARRAYS + TY_MATCHING_ARRAYS) * (int64_t)bytes, &room));
  for (int64_t at = 0, area = (int64_t)n * n; is_zero && at < ty_numel(rows); at += n, is_zero += area) {
    if (at > 0 && memcmp(is_zero, is_zero - area, (size_t)n * bytes) == 0)
      memcpy(of_rows + at, of_rows + at - n, bytes), memcpy(of_columns + at, of_columns + at - n, bytes);
    else
      label(n, is_zero, room, of_rows + at, of_columns + at);
  }
  return TY_OK;
}

ty_status ty_irreducible_blocks(const ty_tensor *a, const ty_tensor **blocks) {
  ty_tensor *is_zero, *zeros, *rows, *columns, *of_rows, *of_columns, *is_inside, *kept;
  bool has_zeros;
  *blocks = a;
  if (ty_numel(a) == 0) return TY_OK;
  TY_TRY(TY_APPLY(eq, &is_zero, TY_TENSOR(a), TY_NUMBER(ty_integer(0))));
  TY_TRY(ty_may_be_any(is_zero, &has_zeros));
  if (!has_zeros) return TY_OK;

  TY_TRY(ty_to(is_zero, TY_CPU_DEVICE, TY_INT32, false, &zeros));
  ty_tensor first_column = ty_first_columns(zeros, 1), as_row = ty_transposed(first_column);
  TY_TRY(ty_clone(&first_column, TY_INT32, NULL, false, &rows));
  TY_TRY(ty_clone(&as_row, TY_INT32, NULL, false, &columns));
  TY_TRY(label_batch(zeros, rows, columns));
  TY_TRY(ty_to(rows, ty_device_of(a), TY_INT32, false, &of_rows));
  TY_TRY(ty_to(columns, ty_device_of(a), TY_INT32, false, &of_columns));
  TY_TRY(TY_APPLY(eq, &is_inside, TY_TENSOR(of_rows), TY_TENSOR(of_columns)));
  TY_TRY(TY_APPLY(mul, &kept, TY_TENSOR(a), TY_TENSOR(is_inside)));
  *blocks = kept;
  return TY_OK;
}
