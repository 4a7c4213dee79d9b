/* Building an encoder, and freeing it. */
#include "text/parts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

ty_status ty_encoder_new(ty_encoder **encoder) {
  TY_TRY(ty_load_unicode());
  *encoder = calloc(1, sizeof **encoder);
  return *encoder ? TY_OK : TY_NO_HOST_MEMORY();
}

static void free_scratch(ty_encoder *encoder, size_t most_kept) {
  for (int i = 0; i < encoder->step_count; i++) {
    ty_step *step = &encoder->steps[i];
    ty_array *arrays[] = {&step->output, &step->plain, &step->codes, &step->sorted, &step->pattern.subject};
    for (int j = 0; j < TY_COUNT_OF(arrays); j++)
      if (arrays[j]->room > most_kept) ty_array_free(arrays[j]);
  }
  for (int i = 0; i < TY_COUNT_OF(encoder->scratch); i++)
    if (encoder->scratch[i].room > most_kept) ty_array_free(&encoder->scratch[i]);
  if (encoder->ids.room > most_kept) ty_array_free(&encoder->ids);
}

void ty_encoder_rest(ty_encoder *encoder) { free_scratch(encoder, 16 << 10); }

void ty_encoder_free(ty_encoder *encoder) {
  free_scratch(encoder, 0);
  for (int i = 0; i < encoder->step_count; i++) {
    ty_pattern_free(&encoder->steps[i].pattern);
    ty_array_free(&encoder->steps[i].text);
    ty_lexicon_free(&encoder->steps[i].added);
  }
  ty_lexicon_free(&encoder->vocabulary);
  ty_array *arrays[] = {&encoder->entries, &encoder->scores, &encoder->traits, &encoder->prefix, &encoder->merges};
  for (int i = 0; i < TY_COUNT_OF(arrays); i++) ty_array_free(arrays[i]);
  free(encoder);
}

/* ---- The vocabulary ---- */

/* Ids come in any order, and may leave gaps, which are zero. */
static ty_status set_by_id(ty_array *array, int64_t id, const void *value, size_t size) {
  if (id < 0 || id >= TY_MOST_TOKENS)
    return TY_REFUSE("the id %" PRId64 " is not from 0 to %d", id, TY_MOST_TOKENS - 1);
  size_t old_size = array->size, start = (size_t)id * size;
  if (start >= old_size) {
    TY_TRY(ty_array_resize(array, start + size));
    memset((char *)array->data + old_size, 0, start - old_size);
  }
  memcpy((char *)array->data + start, value, size);
  return TY_OK;
}

ty_status ty_encoder_add_token(ty_encoder *encoder, ty_slice token, int64_t id, double score) {
  if (ty_encoder_token(encoder, id).bytes) return TY_REFUSE("two tokens have the id %" PRId64, id);
  if (!isfinite(score)) return TY_REFUSE("the score of token %" PRId64 " is not finite", id);
  uint32_t entry = (uint32_t)TY_LENGTH(encoder->vocabulary.entries, ty_entry) + 1;
  TY_TRY(set_by_id(&encoder->entries, id, &entry, sizeof entry));
  TY_TRY(set_by_id(&encoder->scores, id, &score, sizeof score));
  if (entry == 1 || score < encoder->lowest_score) encoder->lowest_score = score;
  return ty_lexicon_add(&encoder->vocabulary, token, (int32_t)id);
}

int32_t ty_encoder_id(const ty_encoder *encoder, ty_slice token) {
  return ty_lexicon_find(&encoder->vocabulary, token);
}

ty_slice ty_encoder_token(const ty_encoder *encoder, int64_t id) {
  uint32_t entry = (uint64_t)id < TY_LENGTH(encoder->entries, uint32_t) ? ((uint32_t *)encoder->entries.data)[id] : 0;
  if (entry == 0) return (ty_slice){NULL};
  return ty_entry_text(&encoder->vocabulary, (const ty_entry *)encoder->vocabulary.entries.data + entry - 1);
}

static ty_status copy_text(ty_array *array, ty_slice text) {
  if (text.length > TY_LONGEST_TOKEN)
    return TY_REFUSE("'%.*s...' has %zu bytes, and the limit is %d", TY_EXCERPT(text), text.length, TY_LONGEST_TOKEN);
  if (ty_valid_utf8(text) < text.length) return TY_REFUSE("a setting is not UTF-8");
  return ty_array_append(array, text.bytes, text.length);
}

ty_status ty_encoder_set_model(ty_encoder *encoder, ty_model_settings settings, ty_slice prefix) {
  if (encoder->entries.size == 0) return TY_REFUSE("the vocabulary is empty");
  if (settings.unknown != TY_NO_ID && !ty_encoder_token(encoder, settings.unknown).bytes)
    return TY_REFUSE("the vocabulary lacks the unknown token's id, %" PRId64, settings.unknown);
  encoder->model = settings;
  TY_TRY(ty_lexicon_index(&encoder->vocabulary));
  char text[8];
  for (int32_t code = 0; code < TY_COMMON_CHARS; code++)
    encoder->char_ids[code] = ty_encoder_id(encoder, ty_write_char(code, text));
  for (int byte = 0; byte < 256; byte++)
    encoder->byte_ids[byte] =
        ty_encoder_id(encoder, (ty_slice){text, (size_t)snprintf(text, sizeof text, "<0x%02X>", byte)});
  return copy_text(&encoder->prefix, prefix);
}

bool ty_has_byte_tokens(const ty_encoder *encoder, ty_slice text, bool is_plain) {
  for (size_t i = 0; i < text.length; i++)
    if (!ty_may_give(encoder, encoder->byte_ids[(uint8_t)text.bytes[i]], is_plain)) return false;
  return encoder->model.byte_fallback;
}

/* ---- Steps ---- */

ty_status ty_encoder_add_step(ty_encoder *encoder, ty_step_settings settings, ty_pattern_kind kind, ty_slice pattern,
                              ty_slice text) {
  if (encoder->step_count == TY_MOST_STEPS) return TY_REFUSE("it has more than %d steps", TY_MOST_STEPS);
  ty_step *step = &encoder->steps[encoder->step_count++];
  step->settings = settings;
  if (settings.kind == TY_SPLIT || settings.kind == TY_REPLACE || settings.kind == TY_SURROUND) {
    TY_TRY(copy_text(&step->pattern.text, pattern));
    TY_TRY(ty_pattern_init(&step->pattern, kind));
  }
  if (settings.kind != TY_CHARSMAP) return copy_text(&step->text, text);
  TY_TRY(ty_check_charsmap(text));
  return ty_array_append(&step->text, text.bytes, text.length);
}

ty_status ty_encoder_add_added_token(ty_encoder *encoder, ty_slice text, int64_t id, unsigned traits,
                                     ty_slice *matched) {
  TY_TRY(set_by_id(&encoder->traits, id, &(uint8_t){(uint8_t)traits}, 1));
  if (ty_valid_utf8(text) < text.length) return TY_REFUSE("token %" PRId64 " is not UTF-8", id);
  ty_piece piece = {text};
  for (int i = 0; i < encoder->step_count; i++) {
    encoder->steps[i].allowance = TY_LONGEST_TOKEN;
    TY_TRY(ty_rewrite(&encoder->steps[i], &piece));
  }
  *matched = piece.text;
  return ty_lexicon_add(&encoder->steps[encoder->step_count - 1].added, piece.text, (int32_t)id);
}

ty_status ty_encoder_finish(ty_encoder *encoder) {
  if (encoder->model.kind != TY_UNIGRAM) ty_array_free(&encoder->scores);
  for (int i = 0; i < encoder->step_count; i++)
    if (encoder->steps[i].settings.kind == TY_ADDED_TOKENS) TY_TRY(ty_lexicon_index(&encoder->steps[i].added));
  return TY_OK;
}
