/* rope for one token. All its heads turn by the same angles, which are found once, for some pairs at a time. */
#pragma once

#include "cpu/loops/common.h"

#if T_IS_FLOAT

enum { PAIRS_AT_ONCE = 128 };

typedef struct {
  int64_t first, count;
  T cosines[PAIRS_AT_ONCE], sines[PAIRS_AT_ONCE];
} some_turns;

static void find_turns(some_turns *turns, const double *frequencies, int64_t position, bool is_inverse) {
  T angles[PAIRS_AT_ONCE];
  double whole = is_inverse ? -TY_WHOLE_TURN : TY_WHOLE_TURN;
  int64_t count = turns->count;
  VECTORISED for (int64_t i = 0; i < count; i++) angles[i] = (T)(whole * ty_turn_at(position, frequencies[i]));
  VECTORISED for (int64_t i = 0; i < count; i++) turns->cosines[i] = cos(angles[i]);
  VECTORISED for (int64_t i = 0; i < count; i++) turns->sines[i] = sin(angles[i]);
}

/* A pair's second column is `gap` after its first, and the next pair `pace` after it. */
FORMULA void turn_pairs(T *to, const T *from, int64_t gap, int64_t pace, const some_turns *turns) {
  int64_t count = turns->count;
  VECTORISED for (int64_t i = 0; i < count; i++) {
    T first = from[pace * i], second = from[pace * i + gap];
    to[pace * i] = first * turns->cosines[i] - second * turns->sines[i];
    to[pace * i + gap] = second * turns->cosines[i] + first * turns->sines[i];
  }
}

/* The pairs lie in two stretches of the row. Halves are turned in a buffer, where those are adjacent. */
static void turn_row(const ty_rope_plan *plan, char *to, const char *from, const some_turns *turns) {
  T wide[2 * PAIRS_AT_ONCE];
  bool is_half = ty_is_half(plan->dtype);
  int64_t size = ty_size_of(plan->dtype), count = turns->count, gap = plan->interleaved ? count : plan->pairs;
  int64_t start = (plan->interleaved ? 2 : 1) * turns->first * size;
  for (int64_t side = 0; is_half && side < 2; side++)
    ty_conversion(plan->dtype, TY_FLOAT32)(count, wide + side * count, from + start + side * gap * size);
  T *turned = is_half ? wide : (T *)(to + start);
  const T *given = is_half ? wide : (const T *)(from + start);
  if (plan->interleaved)
    turn_pairs(turned, given, 1, 2, turns);
  else
    turn_pairs(turned, given, is_half ? count : gap, 1, turns);
  for (int64_t side = 0; is_half && side < 2; side++)
    ty_conversion(TY_FLOAT32, plan->dtype)(count, to + start + side * gap * size, wide + side * count);
}

static void turn_token(const ty_rope_plan *plan, const double *frequencies, int64_t row, int64_t place) {
  int64_t batch = row / plan->tokens, token = row % plan->tokens, size = ty_size_of(plan->dtype);
  int64_t position = ((const int64_t *)plan->positions.data)[ty_row_start(&plan->positions, batch, 0, token)];
  some_turns turns;
  for (turns.first = 0; turns.first < ty_max(plan->pairs, 1); turns.first += PAIRS_AT_ONCE) {
    turns.count = ty_min(PAIRS_AT_ONCE, plan->pairs - turns.first);
    find_turns(&turns, frequencies + turns.first, position, plan->is_inverse);
    for (const ty_rope_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
      int64_t own_place = part->is_indexed ? place : token, turned_bytes = part->is_turned ? 2 * plan->pairs * size : 0;
      int64_t kept_bytes = turns.first == 0 ? plan->head_dim * size - turned_bytes : 0;
      for (int64_t head = 0; own_place >= 0 && head < part->heads; head++) {
        const char *from = part->from.data + ty_row_start(&part->from, batch, head, token) * size;
        char *to = part->to.data + ty_row_start(&part->to, batch, head, own_place) * size;
        if (part->is_turned) turn_row(plan, to, from, &turns);
        if (kept_bytes) memcpy(to + turned_bytes, from + turned_bytes, (size_t)kept_bytes);
      }
    }
  }
}

#endif
