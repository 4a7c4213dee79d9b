/* Encoding. Each step hands its pieces to the next one as it finds them, so no list of them is ever made. */
#include "text/parts.h"

static ty_status run_steps(ty_encoder *encoder, ty_step *step, ty_piece piece);

static ty_status pass_on(ty_encoder *encoder, ty_step *step, ty_piece piece, size_t start, size_t end) {
  return start < end ? run_steps(encoder, step + 1, ty_subpiece(piece, start, end)) : TY_OK;
}

/* ---- Added tokens ---- */

/* The longest that may start at `at`. Its length is 0 if there is none. */
static ty_prefix_search longest_added(const ty_encoder *encoder, const ty_step *step, ty_piece piece, size_t at) {
  ty_prefix_search search = {ty_subslice(piece.text, at, piece.text.length)}, longest = search;
  while (ty_next_prefix(&step->added, &search))
    if (ty_may_give(encoder, search.id, ty_has_plain(piece, at, at + search.length))) longest = search;
  return longest;
}

static bool is_whole_word(ty_slice text, size_t start, size_t end) {
  return (start == 0 || !ty_is_word_char(ty_char_at(text, ty_char_before(text, start)))) &&
         (end == text.length || !ty_is_word_char(ty_char_at(text, end)));
}

static ty_status take_added_tokens(ty_encoder *encoder, ty_step *step, ty_piece piece) {
  ty_slice text = piece.text;
  size_t done = 0;
  for (size_t start = 0, end; start < text.length && step->added.entries.size > 0; start = end) {
    ty_prefix_search token = longest_added(encoder, step, piece, start);
    end = token.length > 0 ? start + token.length : ty_char_end(text, start);
    if (token.length == 0) continue;
    unsigned traits = ty_traits_of(encoder, token.id);
    if (traits & TY_SINGLE_WORD && !is_whole_word(text, start, end)) continue;
    TY_TRY(pass_on(encoder, step, piece, done, traits & TY_LSTRIP ? ty_skip_space_back(text, start, done) : start));
    TY_TRY(ty_give(encoder, token.id));
    done = traits & TY_RSTRIP ? ty_skip_space(text, end > done ? end : done) : end;
  }
  return pass_on(encoder, step, piece, done, text.length);
}

/* ---- Splitting ---- */

/* The spans that match and those between them come in turn. Some wait here to be joined by the next. */
typedef struct {
  ty_encoder *encoder;
  ty_step *step;
  ty_piece piece;
  size_t start, end;
  bool was_match;
} splitter;

static bool joins(ty_split_behavior behavior, bool was_match, bool is_match) {
  switch (behavior) {
  case TY_CONTIGUOUS: return was_match == is_match;
  case TY_MERGED_WITH_PREVIOUS: return !was_match && is_match;
  case TY_MERGED_WITH_NEXT: return was_match && !is_match;
  default: return false;
  }
}

static ty_status add_span(splitter *self, size_t end, bool is_match) {
  ty_split_behavior behavior = self->step->settings.behavior;
  if (!joins(behavior, self->was_match, is_match)) {
    TY_TRY(pass_on(self->encoder, self->step, self->piece, self->start, self->end));
    self->start = behavior == TY_REMOVED && is_match ? end : self->end;
  }
  self->end = end;
  self->was_match = is_match;
  return TY_OK;
}

static ty_status split(ty_encoder *encoder, ty_step *step, ty_piece piece) {
  splitter spans = {encoder, step, piece};
  ty_search search;
  TY_TRY(ty_search_first(&step->pattern, piece.text, &search));
  while (true) {
    if (search.start > spans.end) TY_TRY(add_span(&spans, search.start, step->settings.invert));
    if (!search.found) return pass_on(encoder, step, piece, spans.start, spans.end);
    TY_TRY(add_span(&spans, search.end, !step->settings.invert));
    TY_TRY(ty_search_next(&search));
  }
}

/* ---- All steps, then the model ---- */

static ty_status run_steps(ty_encoder *encoder, ty_step *step, ty_piece piece) {
  for (; step < encoder->steps + encoder->step_count && piece.text.length > 0; step++) {
    if (step->settings.kind == TY_ADDED_TOKENS) return take_added_tokens(encoder, step, piece);
    if (step->settings.kind == TY_SPLIT) return split(encoder, step, piece);
    TY_TRY(ty_rewrite(step, &piece));
  }
  if (piece.text.length == 0) return TY_OK;
  bool is_plain = ty_has_plain(piece, 0, piece.text.length);
  switch (encoder->model.kind) {
  case TY_BPE: return ty_encode_bpe(encoder, piece.text, is_plain);
  case TY_WORDPIECE: return ty_encode_wordpiece(encoder, piece.text, is_plain);
  default: return ty_encode_unigram(encoder, piece.text, is_plain);
  }
}

ty_status ty_encode_text(ty_encoder *encoder, ty_slice text, const char *plain, const int32_t **ids, size_t *count) {
  /* NFKC makes one character 11 times as long. Steps that repeat each other's growth must not fill the memory. */
  enum { MOST_GROWTH = 32 };
  size_t valid = ty_valid_utf8(text);
  if (valid < text.length)
    return TY_REFUSE("the text is not UTF-8: byte %zu is 0x%02X", valid + 1, (uint8_t)text.bytes[valid]);
  for (int i = 0; i < encoder->step_count; i++)
    encoder->steps[i].allowance = MOST_GROWTH * text.length + TY_LONGEST_TOKEN;
  encoder->ids.size = 0;
  TY_TRY(run_steps(encoder, encoder->steps, (ty_piece){text, plain, text.length > 0 ? ty_char_end(text, 0) : 0}));
  *ids = encoder->ids.data;
  *count = TY_LENGTH(encoder->ids, int32_t);
  return TY_OK;
}
