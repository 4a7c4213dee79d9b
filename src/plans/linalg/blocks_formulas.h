/* The Dulmage-Mendelsohn decomposition of one matrix. Each column is matched with a row, and leads to the columns in
 * which that row has no zero. The blocks are the strongly connected components of this graph, found by Tarjan's
 * method. Sets of columns are bits, so that a search passes over many at once. */
#pragma once

#include "plans/linalg/blocks.h"

enum { NONE = -1, PLACED = 0x7fffffff, WORD_BITS = 32 };

typedef struct {
  int n, words;
  const char *is_nonzero;
  ty_uint32 *unmatched, *unvisited, *open, *nonzeros; /* sets of columns; the last has one for each row */
  int32_t *row_of, *column_of, *parent, *waiting, *visit, *lowest, *next; /* each with room for n numbers */
  int visits, held, unplaced;
} block_search;

/* In words of 32 bits. */
FORMULA int64_t room_to_find_blocks(int64_t n) { return (n + 3) * ((n + WORD_BITS - 1) / WORD_BITS) + 7 * n; }

FORMULA block_search begin_search(int n, const char *is_nonzero, int32_t *room) {
  int words = (n + WORD_BITS - 1) / WORD_BITS;
  block_search s = {n, words, is_nonzero};
  s.row_of = room, s.column_of = room + n, s.parent = room + 2 * n, s.waiting = room + 3 * n;
  s.visit = room + 4 * n, s.lowest = room + 5 * n, s.next = room + 6 * n;
  s.unmatched = (ty_uint32 *)room + 7 * n, s.unvisited = s.unmatched + words;
  s.open = s.unvisited + words, s.nonzeros = s.open + words;
  for (int row = 0; row < n; row++)
    for (int first = 0; first < n; first += WORD_BITS) {
      ty_uint32 bits = 0;
      for (int bit = 0, count = n - first < WORD_BITS ? n - first : WORD_BITS; bit < count; bit++)
        bits |= (ty_uint32)is_nonzero[row * n + first + bit] << bit;
      s.nonzeros[row * words + first / WORD_BITS] = bits;
    }
  return s;
}

FORMULA void fill_set(const block_search *s, ty_uint32 *set) {
  for (int word = 0; word < s->words; word++) set[word] = ~0U;
}

FORMULA void remove_from(ty_uint32 *set, int column) { set[column / WORD_BITS] &= ~(1U << column % WORD_BITS); }

/* The first column of the set, from `start` on, in which the row has no zero. */
FORMULA int first_nonzero(const block_search *s, int row, const ty_uint32 *set, int start) {
  ty_uint32 wanted = ~0U << start % WORD_BITS;
  for (int word = start / WORD_BITS; word < s->words; word++, wanted = ~0U) {
    ty_uint32 bits = s->nonzeros[row * s->words + word] & set[word] & wanted;
    if (bits) return word * WORD_BITS + lowest_bit(bits);
  }
  return NONE;
}

/* ---- The matching ---- */

/* Each row on the path hands its column to the one that led to it. */
FORMULA void augment(const block_search *s, int row, int column) {
  remove_from(s->unmatched, column);
  while (column != NONE) {
    int handed = s->column_of[row];
    s->row_of[column] = row, s->column_of[row] = column;
    if (handed != NONE) row = s->parent[handed];
    column = handed;
  }
}

/* A breadth-first search for a row that can take an unmatched column. */
FORMULA bool match_row(const block_search *s, int first) {
  fill_set(s, s->open);
  s->column_of[first] = NONE, s->waiting[0] = first;
  for (int taken = 0, count = 1; taken < count; taken++) {
    int row = s->waiting[taken], column = first_nonzero(s, row, s->unmatched, 0);
    if (column != NONE) {
      augment(s, row, column);
      return true;
    }
    while ((column = first_nonzero(s, row, s->open, column + 1)) != NONE) {
      remove_from(s->open, column);
      s->parent[column] = row, s->waiting[count++] = s->row_of[column];
    }
  }
  return false;
}

FORMULA bool match_rows(const block_search *s) {
  fill_set(s, s->unmatched);
  for (int row = 0; row < s->n; row++)
    if (!match_row(s, row)) return false;
  return true;
}

/* ---- The components ---- */

FORMULA int enter_column(block_search *s, int column, int parent) {
  s->visit[column] = s->lowest[column] = s->visits++;
  s->parent[column] = parent, s->next[column] = 0;
  remove_from(s->unvisited, column);
  return s->waiting[s->held++] = column;
}

FORMULA void lead_back(const block_search *s, int column, int visit) {
  if (visit < s->lowest[column]) s->lowest[column] = visit;
}

/* A column that leads back to no earlier one ends a block. All that it leads to is placed, so it goes before that. */
FORMULA int leave_column(block_search *s, int column, int32_t *blocks) {
  int parent = s->parent[column];
  if (parent != NONE) lead_back(s, parent, s->lowest[column]);
  if (s->lowest[column] < s->visit[column]) return parent;
  int end = s->held;
  do s->unplaced--;
  while (s->waiting[--s->held] != column);
  for (int i = s->held; i < end; i++) blocks[s->waiting[i]] = s->unplaced, remove_from(s->open, s->waiting[i]);
  return parent;
}

/* Gives the column at which the search goes on. A column that leads back to the first one held can get no lower, so it
 * looks only at unvisited ones. */
FORMULA int advance(block_search *s, int column, int32_t *blocks) {
  int row = s->row_of[column], other = s->next[column] - 1, least = s->visit[s->waiting[0]];
  while ((other = first_nonzero(s, row, s->lowest[column] == least ? s->unvisited : s->open, other + 1)) != NONE) {
    if (s->visit[other] == NONE) return s->next[column] = other + 1, enter_column(s, other, column);
    lead_back(s, column, s->visit[other]);
  }
  return leave_column(s, column, blocks);
}

/* From the last column, so that an upper triangle keeps its order. */
FORMULA void find_components(block_search *s, int32_t *blocks) {
  fill_set(s, s->open), fill_set(s, s->unvisited);
  s->unplaced = s->n;
  for (int column = 0; column < s->n; column++) s->visit[column] = NONE;
  for (int root = s->n - 1; root >= 0; root--)
    if (s->visit[root] == NONE)
      for (int column = enter_column(s, root, NONE); column != NONE;) column = advance(s, column, blocks);
}

/* ---- The order ---- */

FORMULA int position_of_least(const int32_t *keys, int n) {
  int32_t least = PLACED;
  int position = 0;
  for (int i = 0; i < n; i++) least = keys[i] < least ? keys[i] : least;
  while (keys[position] != least) position++;
  return position;
}

FORMULA void count_row(const block_search *s, int row, int step, int32_t *__restrict__ keys) {
  const char *is_nonzero = s->is_nonzero + row * s->n;
  for (int column = 0, n = s->n; column < n; column++) keys[column] += step * is_nonzero[column];
}

/* A column's key is its block, and then the number of new rows that it would bring into the elimination. */
FORMULA void order_columns(const block_search *s, const int32_t *blocks, int32_t *order) {
  int n = s->n;
  int32_t *keys = s->visit, *is_new = s->next;
  for (int i = 0; i < n; i++) keys[i] = blocks[i] * (n + 1), is_new[i] = true;
  for (int row = 0; row < n; row++) count_row(s, row, 1, keys);
  for (int place = 0; place < n; place++) {
    int column = order[place] = position_of_least(keys, n);
    for (int row = 0; keys[column] > blocks[column] * (n + 1); row++)
      if (is_new[row] && s->is_nonzero[row * n + column]) count_row(s, row, -1, keys), is_new[row] = false;
    keys[column] = PLACED;
  }
}

/* This leaves it sorted. */
FORMULA int sign_of_permutation(int32_t *order, int n) {
  int sign = 1;
  for (int i = 0; i < n; i++)
    for (int j = order[i]; j != i; j = order[i]) order[i] = order[j], order[j] = j, sign = -sign;
  return sign;
}

FORMULA void find_blocks(const ty_blocks_plan *plan, int64_t index, int32_t *room) {
  int n = plan->n;
  block_search s = begin_search(n, plan->is_nonzero + index * n * n, room);
  int32_t *found = plan->found + index * TY_BLOCK_ROWS * n, *order = s.waiting;
  int32_t *of_rows = found + TY_BLOCKS_OF_ROWS * n, *of_columns = found + TY_BLOCKS_OF_COLUMNS * n;
  if (match_rows(&s)) {
    find_components(&s, of_columns);
    for (int row = 0; row < n; row++) of_rows[row] = of_columns[s.column_of[row]];
    order_columns(&s, of_columns, order);
  } else {
    for (int i = 0; i < n; i++) of_rows[i] = NONE, of_columns[i] = 0, order[i] = i;
  }
  for (int place = 0; place < n; place++)
    found[TY_COLUMN_ORDER * n + place] = order[place] + 1, found[TY_COLUMN_PLACES * n + order[place]] = place + 1;
  found[TY_ORDER_SIGN * n] = sign_of_permutation(order, n);
}
