/* The options that only some formats take. A format's row lists them, and loading and saving refuse the others. */
#pragma once

#include "base/base.h"

/* A value, or a list of them, by name. */
typedef struct {
  const char *name;
  bool is_list;
  int64_t count;
  const ty_scalar *values;
} ty_named_values;

typedef struct {
  const ty_named_values *given;
  int count;
} ty_options;

/* NULL if it was not given. */
const ty_named_values *ty_find_option(const ty_options *options, const char *name);

/* These leave `*value` as it is if the option was not given, and refuse one of another type. */
ty_status ty_flag_option(const ty_options *options, const char *name, bool *value);
ty_status ty_integer_option(const ty_options *options, const char *name, int64_t least, int64_t most, int64_t *value);
ty_status ty_text_option(const ty_options *options, const char *name, const char **value);
/* A list of strings, whose `bytes` have no zero but the one after them. */
ty_status ty_texts_option(const ty_options *options, const char *name, const ty_named_values **value);
