/* What a step looks for in text: a string, any one character of a class, or a regular expression. */
#pragma once

#include "text/unicode.h"

typedef enum { TY_STRING_PATTERN, TY_CLASS_PATTERN, TY_REGEX_PATTERN } ty_pattern_kind;

typedef struct {
  ty_pattern_kind kind;
  ty_array text;
  ty_char_class *class;
  void *code, *match, *limits; /* PCRE2's */
  ty_array subject;            /* the text that is searched, with stand-ins */
} ty_pattern;

/* Only its `text` is set so far. It is to be freed even if this fails. */
ty_status ty_pattern_init(ty_pattern *pattern, ty_pattern_kind kind);
void ty_pattern_free(ty_pattern *pattern);

/* A pattern serves one search at a time. */
typedef struct {
  ty_pattern *pattern;
  ty_slice text;
  size_t start, end; /* of the match, or both the text's length after the last */
  bool found;
} ty_search;

/* Each of these finds one match. */
ty_status ty_search_first(ty_pattern *pattern, ty_slice text, ty_search *search);
ty_status ty_search_next(ty_search *search);
