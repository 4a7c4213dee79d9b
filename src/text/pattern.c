#include "text/pattern.h"

#include "base/library.h"

/* ---- PCRE2 ---- */

enum { MULTILINE = 0x400, UCP = 0x20000, UTF = 0x80000, NEVER_BACKSLASH_C = 0x100000, NO_UTF_CHECK = 0x40000000 };
enum { JIT_COMPLETE = 1, NO_MATCH = -1, NO_MEMORY = -48, COMPILED_WITHOUT_MEMORY = 121 };

static struct {
  void *(*compile)(const char *pattern, size_t length, uint32_t options, int *error, size_t *offset, void *context);
  int (*jit_compile)(void *code, uint32_t options);
  void *(*match_data_create)(uint32_t pairs, void *context);
  void *(*match_context_create)(void *context);
  int (*set_match_limit)(void *limits, uint32_t steps);
  int (*match)(const void *code, const char *text, size_t length, size_t start, uint32_t options, void *match,
               void *limits);
  size_t *(*get_ovector_pointer)(void *match);
  int (*get_error_message)(int error, char *text, size_t room);
  void (*code_free)(void *code), (*match_data_free)(void *match), (*match_context_free)(void *limits);
} pcre2;

static ty_status load_pcre2(void) {
#define SYMBOL(name) "pcre2_" #name "_8", &pcre2.name
  static const ty_symbol symbols[] = {
      {SYMBOL(compile)},
      {SYMBOL(jit_compile)},
      {SYMBOL(match_data_create)},
      {SYMBOL(match_context_create)},
      {SYMBOL(set_match_limit)},
      {SYMBOL(match)},
      {SYMBOL(get_ovector_pointer)},
      {SYMBOL(get_error_message)},
      {SYMBOL(code_free)},
      {SYMBOL(match_data_free)},
      {SYMBOL(match_context_free)},
      {NULL},
  };
  static ty_library library = {"PCRE2", "libpcre2-8-0", {"libpcre2-8.so.0"}, symbols};
  return ty_load_library(&library);
}

static ty_status regex_error(const ty_pattern *pattern, const char *what, int error) {
  if (error == NO_MEMORY || error == COMPILED_WITHOUT_MEMORY) return TY_NO_HOST_MEMORY();
  char reason[128] = "";
  pcre2.get_error_message(error, reason, sizeof reason);
  return TY_REFUSE("the regular expression '%.*s' %s: %s", TY_EXCERPT(ty_slice_of(&pattern->text)), what, reason);
}

static ty_status compile(ty_pattern *pattern, ty_slice text) {
  TY_TRY(load_pcre2());
  int error;
  size_t offset;
  pattern->code =
      pcre2.compile(text.bytes, text.length, UTF | UCP | MULTILINE | NEVER_BACKSLASH_C, &error, &offset, NULL);
  if (!pattern->code) return regex_error(pattern, "is not valid", error);
  pcre2.jit_compile(pattern->code, JIT_COMPLETE); /* where that is not allowed, PCRE2 interprets it */
  pattern->match = pcre2.match_data_create(1, NULL);
  pattern->limits = pcre2.match_context_create(NULL);
  return pattern->match && pattern->limits ? TY_OK : TY_NO_HOST_MEMORY();
}

/* Copies the text only if it needs one. Characters of one or two bytes never do. */
static ty_status put_stand_ins(ty_pattern *pattern, ty_slice *text) {
  pattern->subject.size = 0;
  for (size_t at = 0; at < text->length; at++) {
    if ((uint8_t)text->bytes[at] < 0xe0) continue;
    int32_t code = ty_char_at(*text, at), stand_in = ty_stand_in(code);
    if (stand_in == code) continue;
    if (pattern->subject.size == 0) TY_TRY(ty_array_append(&pattern->subject, text->bytes, text->length));
    ty_write_char(stand_in, (char *)pattern->subject.data + at);
  }
  if (pattern->subject.size > 0) *text = ty_slice_of(&pattern->subject);
  return TY_OK;
}

/* A match may go over the text a few times. An expression that backtracks more is an error, and not a long wait. */
static void limit_steps(const ty_pattern *pattern, size_t length) {
  enum { LEAST_STEPS = 10000, STEPS_PER_BYTE = 32 };
  pcre2.set_match_limit(pattern->limits, (uint32_t)ty_min(LEAST_STEPS + STEPS_PER_BYTE * (int64_t)length, INT32_MAX));
}

/* ---- Patterns ---- */

ty_status ty_pattern_init(ty_pattern *pattern, ty_pattern_kind kind) {
  ty_slice text = ty_slice_of(&pattern->text);
  pattern->kind = kind;
  if (text.length == 0) return TY_REFUSE("a pattern is empty");
  if (kind == TY_REGEX_PATTERN) return compile(pattern, text);
  if (kind == TY_STRING_PATTERN) return TY_OK;
  pattern->class = ty_char_class_named(text);
  return pattern->class ? TY_OK : TY_REFUSE("there is no class of characters '%.*s'", TY_EXCERPT(text));
}

void ty_pattern_free(ty_pattern *pattern) {
  if (pattern->code) pcre2.code_free(pattern->code);
  if (pattern->match) pcre2.match_data_free(pattern->match);
  if (pattern->limits) pcre2.match_context_free(pattern->limits);
  ty_array_free(&pattern->text);
  ty_array_free(&pattern->subject);
}

static ty_status give_match(ty_search *search, size_t start, size_t end) {
  *search = (ty_search){search->pattern, search->text, start, end, true};
  return TY_OK;
}

static ty_status give_none(ty_search *search) {
  *search = (ty_search){search->pattern, search->text, search->text.length, search->text.length, false};
  return TY_OK;
}

static ty_status find_string(ty_search *search, size_t from) {
  ty_slice text = search->text, wanted = ty_slice_of(&search->pattern->text);
  for (size_t at = from; at < text.length; at++)
    if (text.bytes[at] == wanted.bytes[0] && ty_starts_with(ty_subslice(text, at, text.length), wanted))
      return give_match(search, at, at + wanted.length);
  return give_none(search);
}

static ty_status find_char(ty_search *search, size_t from) {
  for (size_t start = from, end = from; start < search->text.length; start = end)
    if (search->pattern->class(ty_next_char(search->text, &end))) return give_match(search, start, end);
  return give_none(search);
}

/* An empty match does not count where the last match ended. */
static ty_status find_regex(ty_search *search, size_t from) {
  const ty_pattern *pattern = search->pattern;
  ty_slice text = search->text;
  int outcome =
      pcre2.match(pattern->code, text.bytes, text.length, from, NO_UTF_CHECK, pattern->match, pattern->limits);
  if (outcome == NO_MATCH) return give_none(search);
  if (outcome < 0) return regex_error(pattern, "gave up on this text", outcome);
  const size_t *span = pcre2.get_ovector_pointer(pattern->match);
  if (span[0] < from || span[1] < span[0]) return TY_REFUSE("a regular expression matched backwards");
  if (!search->found || span[1] > search->end) return give_match(search, span[0], span[1]);
  return from < text.length ? find_regex(search, ty_char_end(text, from)) : give_none(search);
}

ty_status ty_search_next(ty_search *search) {
  switch (search->pattern->kind) {
  case TY_STRING_PATTERN: return find_string(search, search->end);
  case TY_CLASS_PATTERN: return find_char(search, search->end);
  default: return find_regex(search, search->end);
  }
}

ty_status ty_search_first(ty_pattern *pattern, ty_slice text, ty_search *search) {
  if (pattern->kind == TY_REGEX_PATTERN) {
    TY_TRY(put_stand_ins(pattern, &text));
    limit_steps(pattern, text.length);
  }
  *search = (ty_search){pattern, text};
  return ty_search_next(search);
}
