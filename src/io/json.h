/* JSON, for the headers and the indexes of safetensors. */
#pragma once

#include "io/source.h"

#include <jansson.h>

/* `what` names the text in errors. */
ty_status ty_check_json_size(uint64_t size, const char *what);
/* The length of the one that the text starts with, or 0. */
int ty_byte_order_mark(const char *text, int64_t size);
/* Parses the next `size` bytes, which must be an object. */
ty_status ty_read_json(ty_source *source, int64_t size, const char *what, json_t **object);
/* Compact, and with sorted keys. The caller frees it. NULL if memory ran out. */
char *ty_json_text(const json_t *value);
/* Takes over `value`. It or `object` may be NULL, if memory ran out when they were made. */
ty_status ty_json_put(json_t *object, const char *name, json_t *value);
/* Whether it is a string with no zero byte, which C can use. */
bool ty_json_is_name(const json_t *value);
ty_status ty_check_utf8(const char *text, size_t length, const char *what);
