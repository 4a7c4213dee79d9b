/* The Hungarian method. An element's cost is how far its exponent is below the highest, in coarse steps. Those make
 * many costs equal, so that most searches end at once. */
#include "ops/linalg/matching.h"

/* The cost of a zero stands for infinity only while no shift comes near it. */
enum { STEP = 4, LONGEST_SHIFT = 3000 / STEP, FREE = -1 };

/* No cost is below its row's shift less its column's, and a matched one equals that. */
typedef struct {
  int n;
  int32_t *costs;
  int32_t *of_rows, *of_columns;
  int32_t *row_of;                   /* for each column, the one that it is matched with */
  int32_t *distance, *before, *done; /* of the columns, in one search */
} matching;

enum { ARRAYS = 6 };

/* Takes the paths through that row into account, and gives the nearest column that is not done, a free one first. */
static int relax(const matching *m, int row, int via, int32_t so_far) {
  const int32_t *costs = m->costs + (int64_t)row * m->n;
  int nearest = 0;
  int32_t best = INT32_MAX, start = so_far - m->of_rows[row];
  for (int j = 0, n = m->n; j < n; j++) {
    if (m->done[j]) continue;
    int32_t distance = start + m->of_columns[j] + costs[j];
    if (distance < m->distance[j]) m->distance[j] = distance, m->before[j] = via;
    int32_t rank = 2 * m->distance[j] + (m->row_of[j] != FREE);
    if (rank < best) best = rank, nearest = j;
    if (rank == 2 * so_far) break; /* none can be nearer, and it ends the search */
  }
  return nearest;
}

/* Matches one more row along the shortest path to a free column. It fails if that is too long. */
static bool augment(const matching *m, int first) {
  for (int j = 0; j < m->n; j++) m->distance[j] = INT32_MAX, m->done[j] = false;
  int column = relax(m, first, FREE, 0);
  while (m->row_of[column] != FREE) {
    m->done[column] = true;
    column = relax(m, m->row_of[column], column, m->distance[column]);
  }
  int32_t length = m->distance[column];
  bool is_near = length <= LONGEST_SHIFT;
  m->of_rows[first] += length;
  for (int j = 0; j < m->n; j++) {
    if (!m->done[j]) continue;
    m->of_columns[j] += length - m->distance[j];
    m->of_rows[m->row_of[j]] += length - m->distance[j];
    is_near &= m->of_columns[j] <= LONGEST_SHIFT;
  }
  for (; m->before[column] != FREE; column = m->before[column]) m->row_of[column] = m->row_of[m->before[column]];
  m->row_of[column] = first;
  return is_near;
}

/* The exponents become costs, once the rows and then the columns have been brought to one size. */
static void find_costs(const matching *m, const int32_t *largest) {
  int32_t *highest = m->distance;
  for (int j = 0; j < m->n; j++) highest[j] = INT32_MIN;
  for (int64_t i = 0; i < m->n; i++)
    for (int j = 0; j < m->n; j++) highest[j] = (int32_t)ty_max(highest[j], m->costs[i * m->n + j] - largest[i]);
  for (int64_t i = 0; i < m->n; i++)
    for (int j = 0; j < m->n; j++) m->costs[i * m->n + j] = (largest[i] + highest[j] - m->costs[i * m->n + j]) / STEP;
}

/* `largest` has each row's highest exponent, and is lowered by the shifts. Tells whether there were any. */
static bool match(const matching *m, int32_t *largest) {
  int32_t least = INT32_MAX, most = INT32_MIN, shifts = 0;
  for (int i = 0; i < m->n; i++) {
    least = (int32_t)ty_min(least, largest[i]), most = (int32_t)ty_max(most, largest[i]);
    m->of_rows[i] = m->of_columns[i] = 0, m->row_of[i] = FREE;
  }
  if (most - least <= TY_WIDEST_SPREAD) return false;
  find_costs(m, largest);
  for (int row = 0; row < m->n; row++)
    if (!augment(m, row)) return false;
  for (int i = 0; i < m->n; i++) largest[i] -= STEP * m->of_rows[i], shifts |= m->of_rows[i];
  return shifts != 0;
}

ty_status ty_scale_by_matching(const ty_tensor *a, ty_tensor **rows) {
  ty_tensor *own, *exponents, *bounds;
  int32_t *room;
  int64_t n = ty_rows_of(a);
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(a)));
  TY_TRY(ty_to(own, TY_CPU_DEVICE, TY_INT32, false, &exponents));
  TY_TRY(ty_reduce(TY_MAX, exponents, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, NULL, &bounds));
  TY_TRY(ty_host_scratch(ARRAYS * n * (int64_t)sizeof *room, &room));
  matching m = {(int)n,      (int32_t *)ty_address(exponents), room, room + n, room + 2 * n, room + 3 * n, room + 4 * n,
                room + 5 * n};
  bool has_changed = false;
  for (int64_t first = 0; m.costs && first < ty_numel(bounds); first += n, m.costs += n * n)
    has_changed |= match(&m, (int32_t *)ty_address(bounds) + first);
  *rows = NULL;
  if (!has_changed) return TY_OK;
  TY_TRY(TY_APPLY_INTO(sub, bounds, TY_NUMBER(ty_integer(ty_target_exponent(a->dtype))), TY_TENSOR(bounds)));
  return ty_to(bounds, ty_device_of(a), ty_real_dtype(a->dtype), false, rows);
}
