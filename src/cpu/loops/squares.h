/* Transposing a square of elements. */
#pragma once

#include "cpu/loops/common.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { SIZE = sizeof(T) };
/* A square is transposed in registers, of which there may be only 16. */
enum { SIDE = VECTOR_BYTES / SIZE < 16 ? VECTOR_BYTES / SIZE : 16 };

typedef same_width line __attribute__((vector_size(SIDE * SIZE)));

/* Elements move within a lane of 16 bytes, and whole lanes within a line, in one quick instruction each. */
enum { IN_LANE = 16 / SIZE };

/* In each `span` of elements, alternates units of `a` and `b`, from the first or the second half of that span. */
FORMULA void interleave(line *mixed, const line *a, const line *b, int span, int unit, bool second_half) {
#ifndef __clang__
  line order = {0};
#endif
  UNROLLED for (int i = 0; i < SIDE; i++) {
    int turn = i % span / unit, source = i / span * span + second_half * span / 2 + turn / 2 * unit + i % unit;
#ifdef __clang__
    (*mixed)[i] = (turn % 2 ? *b : *a)[source];
#else
    order[i] = (same_width)(source + turn % 2 * SIDE);
#endif
  }
#ifndef __clang__
  *mixed = __builtin_shuffle(*a, *b, order);
#endif
}

/* Transposes squares of span / unit units a side. Each round rotates the bits of a unit's index by one, until its row
 * and column have swapped. */
FORMULA void transpose_units(line *lines, int span, int unit) {
  line mixed[SIDE];
  int rounds = __builtin_ctz((unsigned)(span / unit));
  UNROLLED for (int round = 0; round < rounds; round++) {
    UNROLLED for (int i = 0; i < SIDE; i++) {
      int turn = i % span / unit, first = i / span * span + turn / 2 * unit + i % unit;
      interleave(&mixed[i], &lines[first], &lines[first + span / 2], span, unit, turn % 2);
    }
    UNROLLED for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
  }
}

/* A load can put a lane in either half of a line, which saves a round of shuffles. */
FORMULA void load_turning_lanes(line *lines, const char *from, int64_t pitch) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if (SIDE == 2 * IN_LANE) {
    UNROLLED for (int i = 0; i < SIDE; i++) {
      const char *low = from + i % IN_LANE * pitch + i / IN_LANE * 16;
      __m256i both = _mm256_loadu2_m128i((const void *)(low + IN_LANE * pitch), (const void *)low);
      memcpy(&lines[i], &both, sizeof(line));
    }
    return;
  }
#endif
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(&lines[i], from + i * pitch, sizeof(line));
  transpose_units(lines, SIDE, IN_LANE);
}

FORMULA void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
  line lines[SIDE];
  load_turning_lanes(lines, from, from_pitch);
  transpose_units(lines, IN_LANE, 1);
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(to + i * to_pitch, &lines[i], sizeof(line));
}
