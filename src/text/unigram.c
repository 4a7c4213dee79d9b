/* Unigram finds the tokens whose scores have the greatest sum, by Viterbi's algorithm. */
#include "text/parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The file has the shortest digits that give the score. */
double ty_decimal_score(double score) {
  if (!(fabs(score) > 1e-6 && fabs(score) < 1e6)) return score;
  char text[32], *letter = text;
  snprintf(text, sizeof text, "%.15e", score);
  if (strtod(text, NULL) != score) snprintf(text, sizeof text, "%.16e", score);
  int64_t digits = 0, places = -1;
  for (; *letter != 'e'; letter++)
    if (*letter >= '0' && *letter <= '9') digits = 10 * digits + (*letter - '0'), places++;
  for (places -= strtol(letter + 1, NULL, 10); digits % 10 == 0 && places > 0; places--) digits /= 10;
  return copysign((double)digits / pow(10, (double)places), score);
}

/* The best way to spell the word up to one byte. */
typedef struct {
  double score;
  int32_t id;      /* of the last token */
  uint32_t length; /* of that token, and 0 while no way is known */
} path;

static void offer(path *from, size_t length, int32_t id, double score) {
  path *to = from + length;
  score += from->score;
  if (to->length == 0 || score > to->score) *to = (path){score, id, (uint32_t)length};
}

static void find_paths(const ty_encoder *encoder, ty_slice word, bool is_plain, path *paths) {
  enum { UNKNOWN_PENALTY = 10 };
  for (size_t start = 0, end; start < word.length; start = end) {
    end = ty_char_end(word, start);
    bool is_known = false;
    for (ty_prefix_search token = {ty_subslice(word, start, word.length)};
         ty_next_prefix(&encoder->vocabulary, &token);) {
      if (!ty_may_give(encoder, token.id, is_plain)) continue;
      offer(paths + start, token.length, token.id, ty_score_of(encoder, token.id));
      is_known |= token.length == end - start;
    }
    if (!is_known) offer(paths + start, end - start, encoder->model.unknown, encoder->lowest_score - UNKNOWN_PENALTY);
  }
}

/* Gives the ids last first. A run of unknown characters is one token, or else its bytes. */
static ty_status give_unknown(ty_encoder *encoder, ty_slice text, bool is_plain) {
  int32_t whole = ty_encoder_id(encoder, text);
  if (ty_may_give(encoder, whole, is_plain)) return ty_give(encoder, whole);
  if (ty_has_byte_tokens(encoder, text, is_plain)) {
    for (size_t i = text.length; i > 0; i--) TY_TRY(ty_give(encoder, encoder->byte_ids[(uint8_t)text.bytes[i - 1]]));
    return TY_OK;
  }
  if (encoder->model.unknown != TY_NO_ID) return ty_give(encoder, encoder->model.unknown);
  return TY_REFUSE("the vocabulary cannot spell '%.*s', and has no unknown token", TY_EXCERPT(text));
}

static void reverse(int32_t *ids, size_t start, size_t end) {
  for (; start + 1 < end; start++, end--) {
    int32_t first = ids[start];
    ids[start] = ids[end - 1];
    ids[end - 1] = first;
  }
}

ty_status ty_encode_unigram(ty_encoder *encoder, ty_slice word, bool is_plain) {
  TY_TRY(ty_array_zeros(&encoder->scratch[0], (word.length + 1) * sizeof(path)));
  path *paths = encoder->scratch[0].data;
  find_paths(encoder, word, is_plain, paths);
  size_t earlier_ids = TY_LENGTH(encoder->ids, int32_t);
  for (size_t end = word.length, start; end > 0; end = start) {
    start = end - paths[end].length;
    if (paths[end].id != encoder->model.unknown) {
      TY_TRY(ty_give(encoder, paths[end].id));
      continue;
    }
    while (start > 0 && paths[start].id == encoder->model.unknown) start -= paths[start].length;
    TY_TRY(give_unknown(encoder, ty_subslice(word, start, end), is_plain));
  }
  reverse(encoder->ids.data, earlier_ids, TY_LENGTH(encoder->ids, int32_t));
  return TY_OK;
}
