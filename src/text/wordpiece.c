/* WordPiece takes the longest token that fits, again and again. A word that it cannot finish is unknown as a whole. */
#include "text/parts.h"

static bool is_too_long(const ty_encoder *encoder, ty_slice word) {
  int64_t count = 0;
  for (size_t at = 0; at < word.length; at++) count += !ty_is_continuation(word.bytes[at]);
  return count > encoder->model.longest_word;
}

/* Its length is `least` if there is none that is longer. */
static ty_prefix_search longest_token(const ty_encoder *encoder, ty_slice text, size_t least, bool is_plain) {
  ty_prefix_search search = {text}, longest = {text, least};
  while (ty_next_prefix(&encoder->vocabulary, &search))
    if (search.length > least && ty_may_give(encoder, search.id, is_plain)) longest = search;
  return longest;
}

ty_status ty_encode_wordpiece(ty_encoder *encoder, ty_slice word, bool is_plain) {
  if (is_too_long(encoder, word)) return ty_give(encoder, encoder->model.unknown);
  /* In a copy with room before it, the prefix can be written over what has been taken. */
  ty_slice prefix = ty_slice_of(&encoder->prefix);
  ty_array *copy = &encoder->scratch[0];
  TY_TRY(ty_array_resize(copy, prefix.length));
  TY_TRY(ty_array_append(copy, word.bytes, word.length));
  size_t earlier_ids = encoder->ids.size;
  for (size_t at = prefix.length, marked = 0; at < copy->size; marked = prefix.length) {
    memcpy((char *)copy->data + at - marked, prefix.bytes, marked);
    ty_slice rest = ty_subslice(ty_slice_of(copy), at - marked, copy->size);
    ty_prefix_search token = longest_token(encoder, rest, marked, is_plain);
    if (token.length == marked) {
      encoder->ids.size = earlier_ids;
      return ty_give(encoder, encoder->model.unknown);
    }
    TY_TRY(ty_give(encoder, token.id));
    at += token.length - marked;
  }
  return TY_OK;
}
