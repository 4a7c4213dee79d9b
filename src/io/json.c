#include "io/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The same limit as in the safetensors package. */
enum { LARGEST_JSON = 100000000 };

ty_status ty_check_json_size(uint64_t size, const char *what) {
  if (size <= LARGEST_JSON) return TY_OK;
  return TY_BAD_FILE("the %s has %" PRIu64 " bytes, and the limit is %d", what, size, LARGEST_JSON);
}

int ty_byte_order_mark(const char *text, int64_t size) {
  return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static ty_status parse_json(const char *text, int64_t size, const char *what, json_t **object) {
  json_error_t error;
  int skip = ty_byte_order_mark(text, size);
  *object = json_loadb(text + skip, (size_t)(size - skip), JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (*object) return json_is_object(*object) ? TY_OK : TY_BAD_FILE("the %s is not a JSON object", what);
  if (!error.text[0] || json_error_code(&error) == json_error_out_of_memory) return TY_NO_HOST_MEMORY();
  if (ty_recognise(text, size)) return ty_wrong_format("JSON", text, size);
  return TY_BAD_FILE("the %s is not valid JSON: %s, at byte %d", what, error.text, error.position);
}

ty_status ty_read_json(ty_source *source, int64_t size, const char *what, json_t **object) {
  TY_TRY(ty_check_json_size((uint64_t)size, what));
  TY_TRY(ty_check_holds(source, size, what));
  char *text = malloc((size_t)size + 1);
  if (!text) return TY_NO_HOST_MEMORY();
  ty_status status = ty_read(source, text, size, what);
  if (status == TY_OK) status = parse_json(text, size, what, object);
  free(text);
  return status;
}

/* This avoids json_dumps, whose memory comes from whatever allocator the host gave jansson. */
char *ty_json_text(const json_t *value) {
  enum { STYLE = JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY };
  size_t length = json_dumpb(value, NULL, 0, STYLE);
  char *text = length > 0 ? calloc(length + 1, 1) : NULL;
  if (!text || json_dumpb(value, text, length, STYLE) == length) return text;
  free(text);
  return NULL;
}

ty_status ty_json_put(json_t *object, const char *name, json_t *value) {
  return json_object_set_new_nocheck(object, name, value) == 0 ? TY_OK : TY_NO_HOST_MEMORY();
}

bool ty_json_is_name(const json_t *value) {
  return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

/* jansson refuses a string that is not UTF-8 just as it fails without memory, so this tells the two apart. */
ty_status ty_check_utf8(const char *text, size_t length, const char *what) {
  json_auto_t *checked = json_stringn(text, length);
  if (checked) return TY_OK;
  json_auto_t *unchecked = json_stringn_nocheck(text, length);
  return unchecked ? TY_REFUSE("its %s is not UTF-8", what) : TY_NO_HOST_MEMORY();
}
