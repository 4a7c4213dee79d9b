/* The three passes of a softmax or a norm. A row is taken in whole vectors: the first of them holds the odd elements,
 * and reaches into the second, or past the end of a short row. */
#pragma once

#include "cpu/reductions/reduce_loops.h"

#if T_IS_FLOAT

/* ---- Statistics ---- */

FORMULA bool is_softmax(ty_normalization rule) { return rule == TY_SOFTMAX || rule == TY_LOG_SOFTMAX; }

/* How many elements the first vector is for. */
FORMULA int64_t head_of(int64_t width) { return (width - 1) % LANES + 1; }
FORMULA T in_head_or(int lane, int64_t head, T value, T otherwise) { return lane < (int)head ? value : otherwise; }

/* A NaN may be passed over, as its exponential spoils the sum anyway. */
FORMULA T centre_of(int fold, int64_t width, const T *row) {
  T lanes[LANES];
  int64_t head = head_of(width);
  VECTORISED for (int i = 0; i < LANES; i++) lanes[i] = in_head_or(i, head, row[i], fold_identity(fold));
  for (const T *next = row + head; next < row + width; next += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) {
      T so_far = lanes[i], element = next[i];
      lanes[i] = fold == TY_FOLD_SUM ? so_far + element : so_far > element ? so_far : element;
    }
  }
  return fold_lanes(fold, lanes);
}

static void find_centres(const ty_row_block *block) {
  ty_normalization rule = block->plan->rule;
  for (int64_t y = 0; y < block->height; y++) {
    const T *row = (const T *)block->in + y * block->width;
    double centre = 0;
    if (is_softmax(rule)) centre = centre_of(TY_FOLD_MAX, block->width, row);
    if (rule == TY_LAYER_NORM) centre = centre_of(TY_FOLD_SUM, block->width, row) / (double)block->plan->length;
    block->statistics[y] = (ty_row_statistics){centre};
  }
}

/* Exponentials take long enough that memory can deliver the next block meanwhile. */
FORMULA void fetch_coming(const ty_row_block *block, int64_t index) {
  __builtin_prefetch(block->coming_in + index * (int64_t)sizeof(T), 0, 2);
  __builtin_prefetch(block->coming_out + index * (int64_t)sizeof(T), 0, 2);
}

FORMULA void sum_exponentials(bool keeps, const ty_row_block *block, int64_t y) {
  int64_t head = head_of(block->width), start = y * block->width;
  const T *in = block->in;
  T sums[LANES], *out = block->out, centre = (T)block->statistics[y].centre;
  fetch_coming(block, start);
  VECTORISED for (int i = 0; i < LANES; i++) {
    T exponential = exp_of_negative((in + start)[i] - centre);
    if (keeps) (out + start)[i] = exponential;
    sums[i] = in_head_or(i, head, exponential, 0);
  }
  for (int64_t first = start + head; first < start + block->width; first += LANES) {
    fetch_coming(block, first);
    VECTORISED for (int i = 0; i < LANES; i++) {
      T exponential = exp_of_negative((in + first)[i] - centre);
      if (keeps) (out + first)[i] = exponential;
      sums[i] += exponential;
    }
  }
  block->statistics[y].sum = fold_lanes(TY_FOLD_SUM, sums);
}

FORMULA void sum_differences(const ty_row_block *block, int64_t y) {
  int64_t head = head_of(block->width), start = y * block->width;
  const T *in = block->in;
  T sums[LANES], squares[LANES], centre = (T)block->statistics[y].centre;
  VECTORISED for (int i = 0; i < LANES; i++) {
    T difference = in_head_or(i, head, (in + start)[i] - centre, 0);
    sums[i] = difference, squares[i] = difference * difference;
  }
  for (int64_t first = start + head; first < start + block->width; first += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) {
      T difference = (in + first)[i] - centre;
      sums[i] += difference, squares[i] += difference * difference;
    }
  }
  block->statistics[y].sum = fold_lanes(TY_FOLD_SUM, sums);
  block->statistics[y].squares = fold_lanes(TY_FOLD_SUM, squares);
}

static void find_spreads(const ty_row_block *block) {
  for (int64_t y = 0; y < block->height; y++) {
    if (!is_softmax(block->plan->rule))
      sum_differences(block, y);
    else if (block->keeps_exponentials)
      sum_exponentials(true, block, y);
    else
      sum_exponentials(false, block, y);
  }
}

/* ---- Rescaling ---- */

/* `shift` is kept apart from `centre`, as their sum would be rounded. */
typedef struct {
  T centre, shift, scale;
} scaling;

FORMULA scaling scaling_for(const ty_normalize_plan *plan, ty_row_statistics row) {
  T centre = (T)row.centre;
  if (plan->rule == TY_SOFTMAX) return (scaling){centre, 0, (T)(1 / row.sum)};
  if (plan->rule == TY_LOG_SOFTMAX) return (scaling){centre, (T)log(row.sum), 1};
  double shift = plan->rule == TY_LAYER_NORM ? row.sum / (double)plan->length : 0;
  double variance = row.squares / (double)plan->length - shift * shift;
  return (scaling){centre, (T)shift, (T)(1 / sqrt((variance < 0 ? 0 : variance) + plan->epsilon))};
}

enum { EXPONENTIATED = 1, WEIGHTED = 2, BIASED = 4 };

FORMULA void rescale_row(int steps, const ty_row_block *block, scaling by, T *out, const T *row) {
  const T *weight = block->weight, *bias = block->bias;
  for (int64_t first = 0, next = head_of(block->width), width = block->width; first < width;
       first = next, next += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) {
      T difference = (row + first)[i] - by.centre;
      T result = (steps & EXPONENTIATED ? exp_of_negative(difference) : difference - by.shift) * by.scale;
      if (steps & WEIGHTED) result *= (weight + first)[i];
      (out + first)[i] = steps & BIASED ? result + (bias + first)[i] : result;
    }
  }
}

FORMULA void scale_in_place(int64_t width, T scale, T *row) {
  T head[LANES];
  VECTORISED for (int i = 0; i < LANES; i++) head[i] = row[i] * scale;
  for (T *next = row + head_of(width); next < row + width; next += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) next[i] *= scale;
  }
  VECTORISED for (int i = 0; i < LANES; i++) row[i] = head[i];
}

static void rescale(const ty_row_block *block) {
  for (int64_t y = 0; y < block->height; y++) {
    scaling by = scaling_for(block->plan, block->statistics[y]);
    const T *row = (const T *)block->in + y * block->width;
    T *out = (T *)block->out + y * block->width;
    if (block->keeps_exponentials)
      scale_in_place(block->width, by.scale, out);
    else if (block->plan->rule == TY_SOFTMAX)
      rescale_row(EXPONENTIATED, block, by, out, row);
    else if (block->weight)
      block->bias ? rescale_row(WEIGHTED | BIASED, block, by, out, row) : rescale_row(WEIGHTED, block, by, out, row);
    else
      block->bias ? rescale_row(BIASED, block, by, out, row) : rescale_row(0, block, by, out, row);
  }
}

#define ROW_PASSES [TY_FIND_CENTRES] = find_centres, [TY_FIND_SPREADS] = find_spreads, [TY_RESCALE] = rescale
#else
#define ROW_PASSES NULL
#endif
