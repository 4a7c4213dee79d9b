/* Making a tile of floats. Each group tries a few ways to round its values, fits the scale of each by least squares,
 * and keeps the one with the least squared error. The 16 rows search side by side, one in each lane. */
#pragma once

#include "cpu/loops/common.h"
#include "plans/quantized/tile_formulas.h"

#define IN_LANES(row) VECTORISED for (int row = 0; row < TY_STRIP_ROWS; row++)

enum { MOST_GROUPS = 16 };

typedef struct {
  _Alignas(64) float of[TY_STRIP_ROWS];
} per_row;

/* Some columns, and the range of code - zero. */
typedef struct {
  const per_row *columns;
  int count;
  float lowest, highest;
} code_group;

/* value = scale * (code - zero) - minimum */
typedef struct {
  per_row scale, minimum;
} code_map;

FORMULA float clamped(float x, float lowest, float highest) { return x < lowest ? lowest : x > highest ? highest : x; }

FORMULA float nearest_whole(float x, float lowest, float highest) {
  return clamped(x, lowest, highest) + 0x1.8p23F - 0x1.8p23F;
}

/* What is this small is 0 in any format. */
FORMULA float inverse_or_0(float x) { return (fabsf(x) > 1e-15F ? 1.0F : 0.0F) / (fabsf(x) > 1e-15F ? x : 1); }

/* ---- The best scale and minimum of a group, as if they were stored exactly ---- */

typedef struct {
  per_row codes, squares, products; /* the products are with value + minimum */
} code_sums;

static code_sums sums_of_codes(const code_group *group, const per_row *inverse, const per_row *minimum) {
  code_sums sums = {0};
  for (int column = 0; column < group->count; column++) {
    IN_LANES(row) {
      float value = group->columns[column].of[row] + minimum->of[row];
      float code = nearest_whole(value * inverse->of[row], group->lowest, group->highest);
      sums.codes.of[row] += code;
      sums.squares.of[row] += code * code;
      sums.products.of[row] += code * value;
    }
  }
  return sums;
}

/* The value that is furthest from 0, with its sign. */
static per_row extreme_of(const per_row *columns, int count) {
  per_row extreme = {0};
  for (int column = 0; column < count; column++) {
    IN_LANES(row) {
      float value = columns[column].of[row];
      extreme.of[row] = fabsf(value) > fabsf(extreme.of[row]) ? value : extreme.of[row];
    }
  }
  return extreme;
}

/* There is one more negative code than positive ones, so the extreme value goes to that end, or near it. */
static code_map fit_scale(const code_group *group, int tries_each_way) {
  per_row extreme = extreme_of(group->columns, group->count), best = {0}, inverse;
  code_map map = {0};
  for (int try = -tries_each_way; try <= tries_each_way; try++) {
    IN_LANES(row) inverse.of[row] = (group->lowest + (float)try * 0.2F) * inverse_or_0(extreme.of[row]);
    code_sums sums = sums_of_codes(group, &inverse, &map.minimum);
    IN_LANES(row) {
      float scale = sums.products.of[row] * inverse_or_0(sums.squares.of[row]);
      float explained = scale * sums.products.of[row];
      map.scale.of[row] = explained > best.of[row] ? scale : map.scale.of[row];
      best.of[row] = explained > best.of[row] ? explained : best.of[row];
    }
  }
  return map;
}

/* The first tries put the lowest value on the code 0, and the refits round as the best so far does. The minimum is
 * never negative, as the factors that store it have no sign. */
static code_map fit_scale_and_minimum(const code_group *group) {
  enum { TRIES_EACH_WAY = 7, REFITS = 3 };
  per_row depth = {0}, top = group->columns[0], total = {0}, best = {0}, inverse;
  for (int column = 0; column < group->count; column++) {
    IN_LANES(row) {
      float value = group->columns[column].of[row];
      depth.of[row] = -value > depth.of[row] ? -value : depth.of[row];
      top.of[row] = value > top.of[row] ? value : top.of[row];
    }
  }
  for (int column = 0; column < group->count; column++)
    IN_LANES(row) total.of[row] += group->columns[column].of[row] + depth.of[row];

  code_map map = {.minimum = depth};
  float count = (float)group->count;
  for (int try = -TRIES_EACH_WAY; try <= TRIES_EACH_WAY + REFITS; try++) {
    bool refits = try > TRIES_EACH_WAY;
    per_row minimum = refits ? map.minimum : depth;
    IN_LANES(row) {
      float stretched = (group->highest + (float)try * 0.15F) * inverse_or_0(top.of[row] + depth.of[row]);
      inverse.of[row] = refits ? inverse_or_0(map.scale.of[row]) : stretched;
    }
    code_sums sums = sums_of_codes(group, &inverse, &minimum);
    IN_LANES(row) { /* a line through the codes and the values + depth, which is at `lift` for the code 0 */
      float codes = sums.codes.of[row], squares = sums.squares.of[row];
      float products = sums.products.of[row] + (depth.of[row] - minimum.of[row]) * codes;
      float lift = (squares * total.of[row] - codes * products) * inverse_or_0(count * squares - codes * codes);
      lift = lift < depth.of[row] ? lift : depth.of[row];
      float scale = (products - lift * codes) * inverse_or_0(squares);
      float explained = scale * (products - lift * codes) + lift * (2 * total.of[row] - count * lift);
      map.scale.of[row] = explained > best.of[row] ? scale : map.scale.of[row];
      map.minimum.of[row] = explained > best.of[row] ? depth.of[row] - lift : map.minimum.of[row];
      best.of[row] = explained > best.of[row] ? explained : best.of[row];
    }
  }
  return map;
}

/* ---- Rounding those to what a block can store ---- */

/* Stores d or dmin, so that the extreme of those values is `factor` times it. Gives false if that overflows. */
static bool store_unit(const per_row *values, int count, float factor, ty_uint16 *halves, per_row *unit) {
  per_row extreme = extreme_of(values, count);
  int overflows = 0;
  for (int row = 0; row < TY_STRIP_ROWS; row++) {
    float exact = extreme.of[row] / factor;
    ty_uint16 half = float16_from_float(exact);
    /* Small halves lie far apart, and one that is too small would cut off the largest values. */
    half += ((half & 0x7fff) < 0x100) & (fabsf(float_from_float16(half)) < fabsf(exact));
    halves[row] = half;
    unit->of[row] = float_from_float16(half);
    overflows |= (half & 0x7c00) == 0x7c00;
  }
  return !overflows;
}

static per_row squared_error(const code_group *group, const code_map *map) {
  per_row error = {0}, inverse;
  IN_LANES(row) inverse.of[row] = inverse_or_0(map->scale.of[row]);
  for (int column = 0; column < group->count; column++) {
    IN_LANES(row) {
      float value = group->columns[column].of[row] + map->minimum.of[row];
      float miss = value - map->scale.of[row] * nearest_whole(value * inverse.of[row], group->lowest, group->highest);
      error.of[row] += miss * miss;
    }
  }
  return error;
}

/* Turns a group's scale and minimum into whole multiples of the units: the nearest, or better ones next to those. */
static code_map round_to_factors(const code_group *group, const code_map *exact, const code_map *units,
                                 bool has_minimum) {
  float lowest = has_minimum ? 0 : -128, highest = has_minimum ? 63 : 127;
  code_map best = {0}, factors, map;
  per_row least;
  IN_LANES(row) least.of[row] = INFINITY;
  for (int try = 0; try < (has_minimum ? 9 : 3); try++) {
    int scale_step = try % 3 - 1, minimum_step = try / 3 - 1;
    IN_LANES(row) {
      float scale = exact->scale.of[row] * inverse_or_0(units->scale.of[row]) + (float)scale_step;
      float minimum = exact->minimum.of[row] * inverse_or_0(units->minimum.of[row]) + (float)minimum_step;
      factors.scale.of[row] = nearest_whole(scale, lowest, highest);
      factors.minimum.of[row] = nearest_whole(minimum, 0, highest);
      map.scale.of[row] = factors.scale.of[row] * units->scale.of[row];
      map.minimum.of[row] = factors.minimum.of[row] * units->minimum.of[row];
    }
    per_row error = squared_error(group, &map);
    IN_LANES(row) {
      best.scale.of[row] = error.of[row] < least.of[row] ? factors.scale.of[row] : best.scale.of[row];
      best.minimum.of[row] = error.of[row] < least.of[row] ? factors.minimum.of[row] : best.minimum.of[row];
      least.of[row] = error.of[row] < least.of[row] ? error.of[row] : least.of[row];
    }
  }
  return best;
}

/* ---- Writing bits into a tile, which starts as zeros ---- */

FORMULA ty_uint32 *line_in_tile(char *tile, int field_at, int word) {
  return (ty_uint32 *)(tile + field_at) + word * TY_STRIP_ROWS;
}

/* The `bits` of each whole number from its bit `first` on go to the bit `shift` of its word. */
static void store_bits(ty_uint32 *target, int shift, const per_row *numbers, int first, int bits) {
  IN_LANES(row) target[row] |= ((ty_uint32)(int)numbers->of[row] >> first & ((1U << bits) - 1)) << shift;
}

/* The reverse of six_bit_factors. */
static void store_six_bits(char *tile, int group, int which, const per_row *factors) {
  ty_uint32 *own = line_in_tile(tile, ty_scales_at(TY_Q4_K), which);
  int shift = group % 4 * 8;
  if (group < 4) {
    store_bits(own, shift, factors, 0, 6);
  } else {
    store_bits(line_in_tile(tile, ty_scales_at(TY_Q4_K), 2), shift + 4 * which, factors, 0, 4);
    store_bits(own, shift + 6, factors, 4, 2);
  }
}

FORMULA void store_codes(int format, char *tile, int number, const code_group *group) {
  const ty_block_traits block = ty_block_of(format);
  per_row inverse, minimum, codes;
  IN_LANES(row) {
    inverse.of[row] = inverse_or_0(scale_of_group(format, tile, row, number));
    minimum.of[row] = minimum_of_group(format, tile, row, number);
  }
  for (int column = 0; column < block.group_columns; column++) {
    int quad = (number * block.group_columns + column) / 4, shift = column % 4 * 8;
    ty_bits_place low = place_of_low_bits(format, quad), high = place_of_high_bits(format, quad);
    IN_LANES(row) {
      float steps = (group->columns[column].of[row] + minimum.of[row]) * inverse.of[row];
      codes.of[row] = nearest_whole(steps, group->lowest, group->highest) + (float)(format == TY_Q8_0 ? 0 : block.zero);
    }
    store_bits(line_in_tile(tile, ty_low_at(format), low.word), shift + low.shift, &codes, 0,
               format == TY_Q8_0 ? 8 : 4);
    if (block.high_words)
      store_bits(line_in_tile(tile, ty_high_at(format), high.word), shift + high.shift, &codes, 4, block.bits - 4);
  }
}

/* ---- Tiles ---- */

/* Gives false for a value that no format can hold, which also keeps the sums of squares finite. */
static bool read_columns(const ty_grid *rows, int count, per_row *columns) {
  int is_sound = 1;
  for (int column = 0; column < count; column++)
    for (int row = 0; row < TY_STRIP_ROWS; row++) columns[column].of[row] = ((float *)ty_grid_at(rows, row, 0))[column];
  for (int column = 0; column < count; column++)
    for (int row = 0; row < TY_STRIP_ROWS; row++) is_sound &= fabsf(columns[column].of[row]) < 1e12F;
  return is_sound;
}

FORMULA bool quantize_tile_as(int format, const ty_grid *rows, char *tile) {
  const ty_block_traits block = ty_block_of(format);
  const int count = block.columns / block.group_columns;
  const bool has_minimum = block.halves == 2;
  /* q8_0 leaves out -128, which kernels that move signs about could not negate. */
  float lowest = (float)(format == TY_Q8_0 ? 1 - block.zero : -block.zero);
  float highest = (float)((1 << block.bits) - 1 - block.zero);
  per_row columns[TY_WIDEST_BLOCK], scales[MOST_GROUPS], minima[MOST_GROUPS];
  code_group groups[MOST_GROUPS];
  if (!read_columns(rows, block.columns, columns)) return false;
  for (int i = 0; i < count; i++) {
    groups[i] = (code_group){columns + i * block.group_columns, block.group_columns, lowest, highest};
    code_map map = has_minimum ? fit_scale_and_minimum(&groups[i]) : fit_scale(&groups[i], format == TY_Q8_0 ? 0 : 5);
    scales[i] = map.scale, minima[i] = map.minimum;
  }

  code_map units = {0};
  ty_uint16 *halves = memset(tile, 0, (size_t)ty_tile_bytes(format));
  if (!store_unit(scales, count, count == 1 ? 1 : has_minimum ? 63 : -128, halves, &units.scale)) return false;
  if (has_minimum && !store_unit(minima, count, 63, halves + TY_STRIP_ROWS, &units.minimum)) return false;
  for (int i = 0; i < count && count > 1; i++) {
    code_map factors = round_to_factors(&groups[i], &(code_map){scales[i], minima[i]}, &units, has_minimum);
    if (has_minimum) {
      store_six_bits(tile, i, 0, &factors.scale);
      store_six_bits(tile, i, 1, &factors.minimum);
    } else {
      store_bits(line_in_tile(tile, ty_scales_at(format), i / 4), i % 4 * 8, &factors.scale, 0, 8);
    }
  }
  for (int i = 0; i < count; i++) store_codes(format, tile, i, &groups[i]);
  return true;
}

static bool quantize_tile(int format, const ty_grid *rows, char *tile) {
#define X(name, constant, ...)                                                                                         \
  if (format == constant) return quantize_tile_as(constant, rows, tile);
  TY_QUANTIZED_FORMATS(X)
#undef X
  return false;
}
