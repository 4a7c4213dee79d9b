/* The parts of an encoder. */
#pragma once

#include "text/encoder.h"

/* ---- Pieces of text ---- */

typedef struct {
  ty_slice text;
  const char *plain;  /* as for ty_encode_text */
  size_t first_bytes; /* how many come of the first character of the whole text */
} ty_piece;

static inline ty_piece ty_subpiece(ty_piece piece, size_t start, size_t end) {
  size_t first_end = piece.first_bytes < end ? piece.first_bytes : end;
  return (ty_piece){ty_subslice(piece.text, start, end), piece.plain ? piece.plain + start : NULL,
                    first_end > start ? first_end - start : 0};
}

static inline bool ty_has_plain(ty_piece piece, size_t start, size_t end) {
  return piece.plain && memchr(piece.plain + start, 1, end - start);
}

/* ---- Steps ---- */

typedef struct {
  ty_step_settings settings;
  ty_pattern pattern;
  ty_array text;
  ty_lexicon added;
  ty_array output, plain; /* of the piece that it last rewrote */
  ty_array codes, sorted; /* scratch for normal forms */
  size_t allowance;       /* the bytes that it may still write for this text */
} ty_step;

/* A step goes through a piece once, and names the parts that change. What comes of plain text is plain. */
typedef struct {
  ty_step *step;
  ty_piece source;
  size_t done;        /* bytes of the source that the output covers */
  size_t first_bytes; /* of the output */
  bool has_changed;
} ty_rewriter;

ty_status ty_substitute(ty_rewriter *rewriter, size_t start, size_t end, ty_slice replacement);
/* The result is good until the step runs again. */
ty_status ty_rewrite(ty_step *step, ty_piece *piece);
ty_status ty_normalize_unicode(ty_rewriter *rewriter);
ty_status ty_check_charsmap(ty_slice charsmap);
ty_status ty_apply_charsmap(ty_rewriter *rewriter);

/* ---- The encoder ---- */

enum { TY_COMMON_CHARS = 0x180 }; /* these cover the spellings of bytes */

struct ty_encoder {
  ty_step steps[TY_MOST_STEPS];
  int step_count;
  ty_model_settings model;
  ty_lexicon vocabulary;
  ty_array entries, scores, traits; /* by id: the number of its entry from 1, a double, and a byte */
  ty_array prefix, merges;
  size_t merge_count;
  double lowest_score;
  int32_t char_ids[TY_COMMON_CHARS], byte_ids[256];
  ty_array ids;
  ty_array scratch[4]; /* the model's */
};

static inline unsigned ty_traits_of(const ty_encoder *encoder, int32_t id) {
  return (size_t)id < encoder->traits.size ? ((const uint8_t *)encoder->traits.data)[id] : 0;
}

static inline double ty_score_of(const ty_encoder *encoder, int32_t id) {
  return ((const double *)encoder->scores.data)[id];
}

/* Whether a model may give that id, which may be TY_NO_ID, for a word that has plain text in it or not. */
static inline bool ty_may_give(const ty_encoder *encoder, int32_t id, bool is_plain) {
  return id != TY_NO_ID && !(is_plain && ty_traits_of(encoder, id) & TY_CONTROL);
}

static inline ty_status ty_give(ty_encoder *encoder, int32_t id) { return TY_PUSH(&encoder->ids, int32_t, id); }

/* Whether the model falls back to tokens such as <0x0A>, and has one for each of these bytes. */
bool ty_has_byte_tokens(const ty_encoder *encoder, ty_slice text, bool is_plain);

/* ---- Models. Each gives the ids of one word, which is not empty. ---- */

ty_status ty_encode_bpe(ty_encoder *encoder, ty_slice word, bool is_plain);
ty_status ty_encode_wordpiece(ty_encoder *encoder, ty_slice word, bool is_plain);
ty_status ty_encode_unigram(ty_encoder *encoder, ty_slice word, bool is_plain);
