/* JSON as Python writes it, which is how a model's settings and vocabulary come.
 *
 * Jansson refuses NaN, the infinities, integers past 64 bits and zero bytes in keys, so the text is rewritten first.
 * Such an integer becomes a real. The others are marked by TY_JSON_ESCAPE, for the reader of the values to undo:
 *
 *   - In a string or a key, it and the digit after it stand for the byte 0 or 1.
 *   - A string of it and "nan", "inf" or "-inf" stands for that number. */
#pragma once

#include "io/json.h"

enum { TY_JSON_ESCAPE = 1 };

#pragma GCC visibility push(default)

/* Any value may be at the top. Of two equal keys the last counts. */
ty_status ty_parse_python_json(const char *text, size_t size, json_t **value);
ty_status ty_load_python_json(const char *path, json_t **value);

#pragma GCC visibility pop
