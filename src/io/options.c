#include "io/options.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const ty_named_values *ty_find_option(const ty_options *options, const char *name) {
  for (int i = 0; i < options->count; i++)
    if (strcmp(options->given[i].name, name) == 0) return &options->given[i];
  return NULL;
}

static bool is_one(const ty_named_values *option, ty_scalar_kind kind) {
  return !option->is_list && option->values->kind == kind;
}

static bool is_text(const ty_scalar *value) {
  return value->kind == TY_SCALAR_STRING && strlen(value->bytes) == value->length;
}

ty_status ty_flag_option(const ty_options *options, const char *name, bool *value) {
  const ty_named_values *option = ty_find_option(options, name);
  if (!option) return TY_OK;
  if (!is_one(option, TY_SCALAR_BOOLEAN)) return TY_REFUSE("expected a boolean for the option '%s'", name);
  *value = option->values->integer;
  return TY_OK;
}

ty_status ty_integer_option(const ty_options *options, const char *name, int64_t least, int64_t most, int64_t *value) {
  const ty_named_values *option = ty_find_option(options, name);
  if (!option) return TY_OK;
  const ty_scalar *given = option->values;
  bool is_integer = is_one(option, TY_SCALAR_INTEGER);
  bool is_whole = is_one(option, TY_SCALAR_FLOAT) && fabs(given->real) < 0x1p63 && given->real == floor(given->real);
  int64_t number = is_integer ? given->integer : is_whole ? (int64_t)given->real : 0;
  if (!(is_integer || is_whole) || number < least || number > most)
    return TY_REFUSE("expected an integer from %" PRId64 " to %" PRId64 " for the option '%s'", least, most, name);
  *value = number;
  return TY_OK;
}

ty_status ty_text_option(const ty_options *options, const char *name, const char **value) {
  const ty_named_values *option = ty_find_option(options, name);
  if (!option) return TY_OK;
  if (option->is_list || !is_text(option->values))
    return TY_REFUSE("expected a string without zero bytes for the option '%s'", name);
  *value = option->values->bytes;
  return TY_OK;
}

ty_status ty_texts_option(const ty_options *options, const char *name, const ty_named_values **value) {
  const ty_named_values *option = ty_find_option(options, name);
  if (!option) return TY_OK;
  bool fits = option->is_list;
  for (int64_t i = 0; fits && i < option->count; i++) fits = is_text(&option->values[i]);
  if (!fits) return TY_REFUSE("expected a list of strings without zero bytes for the option '%s'", name);
  *value = option;
  return TY_OK;
}
