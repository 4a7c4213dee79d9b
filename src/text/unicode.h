/* Characters, as the `tokenizers` package sees them. All text here has been checked to be UTF-8. */
#pragma once

#include "base/utf8.h"
#include "text/array.h"

/* ---- UTF-8 ---- */

/* The offset of the first byte that is not valid, or the length. */
static inline size_t ty_valid_utf8(ty_slice text) { return ty_utf8_prefix(text.bytes, text.length); }

static inline bool ty_is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/* Gives the character at `*at`, and moves past it. */
static inline int32_t ty_next_char(ty_slice text, size_t *at) {
  const uint8_t *bytes = (const uint8_t *)text.bytes + *at;
  int length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
  int32_t code = length == 1 ? bytes[0] : bytes[0] & 0x7f >> length;
  for (int i = 1; i < length; i++) code = code << 6 | (bytes[i] & 0x3f);
  *at += (size_t)length;
  return code;
}

static inline int32_t ty_char_at(ty_slice text, size_t at) { return ty_next_char(text, &at); }

static inline size_t ty_char_end(ty_slice text, size_t at) {
  ty_next_char(text, &at);
  return at;
}

/* Where the character before `at` starts. */
static inline size_t ty_char_before(ty_slice text, size_t at) {
  do at--;
  while (ty_is_continuation(text.bytes[at]));
  return at;
}

/* Writes up to four bytes, and gives them. */
static inline ty_slice ty_write_char(int32_t code, char *bytes) {
  int length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  for (int i = length - 1; i > 0; i--, code >>= 6) bytes[i] = (char)(0x80 | (code & 0x3f));
  bytes[0] = (char)(length == 1 ? code : 0xf00 >> length | code);
  return (ty_slice){bytes, (size_t)length};
}

/* ---- Classes. All that follows needs ty_load_unicode. ---- */

ty_status ty_load_unicode(void);

typedef bool ty_char_class(int32_t code);

ty_char_class ty_is_space, ty_is_word_char;
/* NULL if there is no class of that name. */
ty_char_class *ty_char_class_named(ty_slice name);

/* Where the white space that starts at `at` ends, and where that which ends at `at` starts, but not before `least`. */
size_t ty_skip_space(ty_slice text, size_t at);
size_t ty_skip_space_back(ty_slice text, size_t at, size_t least);

/* ---- Mappings ---- */

enum { TY_LONGEST_DECOMPOSITION = 18 };

/* Each of these two gives the number of characters that it wrote. */
int ty_lowercase(int32_t code, int32_t lower[2]);
int ty_decompose(int32_t code, bool compatibly, int32_t parts[TY_LONGEST_DECOMPOSITION]);
/* The character that the two make, or 0. */
int32_t ty_compose(int32_t starter, int32_t next);
int ty_combining_class(int32_t code);
/* `state` is 0 at the start of a grapheme. */
bool ty_is_grapheme_break(int32_t before, int32_t after, int32_t *state);

#pragma GCC visibility push(default)
/* The general category, such as "Lu", and the lower, upper and title case, as utf8proc has them. It loads that. */
ty_status ty_describe_char(int32_t code, const char **name, int32_t cases[3]);
#pragma GCC visibility pop

/* ---- unicode_versions.c ---- */

/* For a character that the libraries may not know, an old one of the same category and length. Otherwise itself. */
int32_t ty_stand_in(int32_t code);
/* The lower case of such a character, or 0. */
int32_t ty_recent_lowercase(int32_t code);
/* Whether the package's normal forms leave the character as it is, and whether its BERT takes it for a letter. */
bool ty_is_new_to_normal_forms(int32_t code);
bool ty_is_new_to_bert(int32_t code);
