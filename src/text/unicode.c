#include "text/unicode.h"

#include "base/library.h"

/* ---- utf8proc ---- */

enum { STABLE = 2, COMPAT = 4, COMPOSE = 8, DECOMPOSE = 16 };
/* The general categories, in its order. */
enum { CN, LU, LL, LT, LM, LO, MN, MC, ME, ND, NL, NO, PC, PD, PS, PE, PI, PF, PO, CC = 26, CF, CS, CO };

/* The start of its record for a character. */
typedef struct {
  int16_t category, combining_class;
} properties;

static struct {
  const properties *(*get_property)(int32_t code);
  const char *(*category_string)(int32_t code);
  int32_t (*tolower)(int32_t code), (*toupper)(int32_t code), (*totitle)(int32_t code);
  ptrdiff_t (*decompose_char)(int32_t code, int32_t *parts, ptrdiff_t room, int options, int *state);
  ptrdiff_t (*normalize_utf32)(int32_t *codes, ptrdiff_t count, int options);
  bool (*grapheme_break_stateful)(int32_t before, int32_t after, int32_t *state);
} utf8proc;

ty_status ty_load_unicode(void) {
  static const ty_symbol symbols[] = {
      {"utf8proc_get_property", &utf8proc.get_property},
      {"utf8proc_category_string", &utf8proc.category_string},
      {"utf8proc_tolower", &utf8proc.tolower},
      {"utf8proc_toupper", &utf8proc.toupper},
      {"utf8proc_totitle", &utf8proc.totitle},
      {"utf8proc_decompose_char", &utf8proc.decompose_char},
      {"utf8proc_normalize_utf32", &utf8proc.normalize_utf32},
      {"utf8proc_grapheme_break_stateful", &utf8proc.grapheme_break_stateful},
      {NULL},
  };
  static ty_library library = {
      "utf8proc", "libutf8proc3 or libutf8proc2", {"libutf8proc.so.3", "libutf8proc.so.2"}, symbols};
  return ty_load_library(&library);
}

/* ---- Classes ---- */

static bool is_within(int32_t code, int32_t first, int32_t last) { return code >= first && code <= last; }

static int category(int32_t code) { return utf8proc.get_property(ty_stand_in(code))->category; }

bool ty_is_space(int32_t code) {
  if (code < 0x1680) return code == ' ' || is_within(code, '\t', '\r') || code == 0x85 || code == 0xa0;
  return code == 0x1680 || is_within(code, 0x2000, 0x200a) || code == 0x2028 || code == 0x2029 || code == 0x202f ||
         code == 0x205f || code == 0x3000;
}

/* Unicode counts the joiners too, and Latin letters in circles and squares. */
bool ty_is_word_char(int32_t code) {
  int kind = category(code);
  return is_within(kind, LU, NL) || kind == PC || is_within(code, 0x200c, 0x200d) || is_within(code, 0x24b6, 0x24e9) ||
         is_within(code, 0x1f130, 0x1f149) || is_within(code, 0x1f150, 0x1f169) || is_within(code, 0x1f170, 0x1f189);
}

/* The characters that these four name are those whose category the package's version of Unicode gives otherwise. */

static bool is_number(int32_t code) {
  if (code < 0x80) return is_within(code, '0', '9');
  return is_within(category(code), ND, NO) || is_within(code, 0x11de0, 0x11de9) || is_within(code, 0x16ff4, 0x16ff6);
}

static bool is_mark(int32_t code) {
  return (is_within(category(code), MN, ME) && !ty_is_new_to_normal_forms(code)) || is_within(code, 0x1cf2, 0x1cf3);
}

static bool is_accent(int32_t code) {
  if (code == 0x1734 || code == 0x1171e) return true;
  return code >= 0x80 && category(code) == MN && code != 0x111c9 && !ty_is_new_to_bert(code);
}

/* With the symbols of ASCII, such as "$". */
static bool is_punctuation(int32_t code) {
  if (code < 0x80) return is_within(code, '!', '~') && !is_within(code, '0', '9') && !is_within(code | 32, 'a', 'z');
  return (is_within(category(code), PC, PO) && !ty_is_new_to_bert(code)) || code == 0x166d || code == 0x111c9;
}

/* What BERT drops. */
static bool is_control(int32_t code) {
  if (is_within(code, ' ', '~') || code == '\t' || code == '\n' || code == '\r') return false;
  return code == 0xfffd || (is_within(category(code), CC, CO) && !ty_is_new_to_bert(code));
}

/* Those that BERT takes one at a time. */
static bool is_ideograph(int32_t code) {
  if (code < 0x3400) return false;
  return is_within(code, 0x4e00, 0x9fff) || code <= 0x4dbf || is_within(code, 0xf900, 0xfaff) ||
         is_within(code, 0x20000, 0x2a6df) || is_within(code, 0x2a700, 0x2b81f) || is_within(code, 0x2b920, 0x2ceaf) ||
         is_within(code, 0x2f800, 0x2fa1f);
}

ty_char_class *ty_char_class_named(ty_slice name) {
  static const struct {
    const char *name;
    ty_char_class *has;
  } classes[] = {
      {"space", ty_is_space}, {"word", ty_is_word_char}, {"number", is_number},           {"mark", is_mark},
      {"accent", is_accent},  {"control", is_control},   {"punctuation", is_punctuation}, {"ideograph", is_ideograph}};
  for (int i = 0; i < TY_COUNT_OF(classes); i++)
    if (name.length == strlen(classes[i].name) && memcmp(name.bytes, classes[i].name, name.length) == 0)
      return classes[i].has;
  return NULL;
}

size_t ty_skip_space(ty_slice text, size_t at) {
  while (at < text.length && ty_is_space(ty_char_at(text, at))) at = ty_char_end(text, at);
  return at;
}

size_t ty_skip_space_back(ty_slice text, size_t at, size_t least) {
  while (at > least && ty_is_space(ty_char_at(text, ty_char_before(text, at)))) at = ty_char_before(text, at);
  return at;
}

/* ---- Mappings ---- */

int ty_lowercase(int32_t code, int32_t lower[2]) {
  enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307 };
  int32_t recent = ty_recent_lowercase(code);
  lower[0] = recent ? recent : utf8proc.tolower(code);
  lower[1] = DOT_ABOVE;
  return code == DOTTED_CAPITAL_I ? 2 : 1;
}

ty_status ty_describe_char(int32_t code, const char **name, int32_t cases[3]) {
  TY_TRY(ty_load_unicode());
  *name = utf8proc.category_string(code);
  cases[0] = utf8proc.tolower(code);
  cases[1] = utf8proc.toupper(code);
  cases[2] = utf8proc.totitle(code);
  return TY_OK;
}

int ty_decompose(int32_t code, bool compatibly, int32_t parts[TY_LONGEST_DECOMPOSITION]) {
  int options = DECOMPOSE | (compatibly ? COMPAT : 0), state = 0;
  ptrdiff_t count = code < 0x80 ? 1 : utf8proc.decompose_char(code, parts, TY_LONGEST_DECOMPOSITION, options, &state);
  if (code >= 0x80 && ((count == 1 && parts[0] == code) || !ty_is_new_to_normal_forms(code))) return (int)count;
  parts[0] = code;
  return 1;
}

int32_t ty_compose(int32_t starter, int32_t next) {
  /* utf8proc takes this vowel for an empty final consonant, and would drop it. */
  enum { FIRST_TO_COMBINE = 0x300, JUNGSEONG_O_YAE = 0x11a7 };
  if (next < FIRST_TO_COMBINE || next == JUNGSEONG_O_YAE) return 0;
  int32_t both[] = {starter, next};
  return utf8proc.normalize_utf32(both, 2, COMPOSE | STABLE) == 1 && !ty_is_new_to_normal_forms(both[0]) ? both[0] : 0;
}

int ty_combining_class(int32_t code) {
  int class = code < 0x80 ? 0 : utf8proc.get_property(code)->combining_class;
  return class > 0 && !ty_is_new_to_normal_forms(code) ? class : 0;
}

bool ty_is_grapheme_break(int32_t before, int32_t after, int32_t *state) {
  if (before < 0x80 && after < 0x80) return before != '\r' || after != '\n';
  return utf8proc.grapheme_break_stateful(before, after, state);
}
