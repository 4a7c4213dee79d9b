#include "io/python_json.h"

#include "io/formats.h"
#include "memory/budget.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Rewriting. No line is added, so errors give the right one. ---- */

typedef struct {
  const char *next, *end;
  char *result; /* NULL while measuring */
  size_t length;
  size_t values; /* about how many there are. A list or an object counts for three. */
} rewriter;

static void put(rewriter *self, const char *text, size_t length) {
  if (self->result) memcpy(self->result + self->length, text, length);
  self->length += length;
}

static void keep(rewriter *self, size_t length) {
  put(self, self->next, length);
  self->next += length;
}

static bool replace(rewriter *self, const char *old, const char *new) {
  size_t length = strlen(old);
  if ((size_t)(self->end - self->next) < length || memcmp(self->next, old, length) != 0) return false;
  put(self, new, strlen(new));
  self->next += length;
  return true;
}

static void rewrite_string(rewriter *self) {
  keep(self, 1);
  while (self->next < self->end && *self->next != '"') {
    if (*self->next != '\\')
      keep(self, 1);
    else if (!replace(self, "\\u0000", "\\u00010") && !replace(self, "\\u0001", "\\u00011"))
      keep(self, (size_t)ty_min(2, self->end - self->next));
  }
  keep(self, self->next < self->end);
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static void rewrite_number(rewriter *self) {
  const char *start = self->next;
  bool is_integer = true;
  keep(self, 1);
  for (; self->next < self->end && *self->next && strchr("0123456789.eE+-", *self->next); keep(self, 1))
    is_integer &= is_digit(*self->next);
  const char *limit = *start == '-' ? "-9223372036854775808" : "9223372036854775807";
  size_t length = (size_t)(self->next - start), most = strlen(limit);
  if (is_integer && (length > most || (length == most && memcmp(start, limit, most) > 0))) put(self, ".0", 2);
}

static void rewrite(rewriter *self) {
  while (self->next < self->end) {
    char first = *self->next;
    self->values += first == '[' || first == '{' ? 3 : first == ',' || first == ':';
    if (first == 'N' && replace(self, "NaN", "\"\\u0001nan\"")) continue;
    if (first == 'I' && replace(self, "Infinity", "\"\\u0001inf\"")) continue;
    if (first == '-' && replace(self, "-Infinity", "\"\\u0001-inf\"")) continue;
    if (first == '"')
      rewrite_string(self);
    else if (first == '-' || is_digit(first))
      rewrite_number(self);
    else
      keep(self, 1);
  }
}

/* ---- Parsing ---- */

static ty_status parse(const char *text, size_t size, json_t **value) {
  json_error_t error;
  *value = json_loadb(text, size, JSON_DECODE_ANY, &error);
  if (*value) return TY_OK;
  if (!error.text[0] || json_error_code(&error) == json_error_out_of_memory) return TY_NO_HOST_MEMORY();
  if (ty_recognise(text, (int64_t)size)) return ty_wrong_format("JSON", text, (int64_t)size);
  if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
    return TY_BAD_FILE("the text is in UTF-16: save it as UTF-8");
  return TY_BAD_FILE("not valid JSON: %s, in line %d", error.text, error.line);
}

/* Jansson's memory cannot be charged as it is taken, so the budget must have room for about all of it. */
static ty_status check_budget(size_t bytes) {
  ty_budget *budget = ty_budget_selected();
  if (!budget) return TY_OK;
  TY_TRY(ty_budget_hold(budget, TY_CPU, bytes));
  ty_budget_let_go(budget, TY_CPU, bytes);
  return TY_OK;
}

ty_status ty_parse_python_json(const char *text, size_t size, json_t **value) {
  enum { BYTES_PER_VALUE = 64 };
  TY_TRY(ty_check_json_size(size, "JSON"));
  const char *start = text + ty_byte_order_mark(text, (int64_t)size), *end = text + size;
  rewriter measured = {start, end};
  rewrite(&measured);
  TY_TRY(check_budget(size + measured.length + BYTES_PER_VALUE * measured.values));
  if (measured.length == (size_t)(end - start)) return parse(start, measured.length, value);
  rewriter written = {start, end, malloc(measured.length + 1)};
  if (!written.result) return TY_NO_HOST_MEMORY();
  rewrite(&written);
  ty_status status = parse(written.result, written.length, value);
  free(written.result);
  return status;
}

static ty_status read_whole(ty_source *file, json_t **value) {
  TY_TRY(ty_check_json_size((uint64_t)file->size, "JSON"));
  TY_TRY(check_budget((size_t)file->size));
  char *text = malloc((size_t)file->size);
  if (!text) return TY_NO_HOST_MEMORY();
  ty_status status = ty_read(file, text, file->size, "JSON");
  if (status == TY_OK) status = ty_parse_python_json(text, (size_t)file->size, value);
  free(text);
  return status;
}

ty_status ty_load_python_json(const char *path, json_t **value) {
  ty_source file;
  ty_status status = ty_open_source(path, &file);
  if (status == TY_OK) {
    status = read_whole(&file, value);
    close(file.descriptor);
  }
  return ty_failing_in(NULL, path, status);
}
