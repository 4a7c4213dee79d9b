#pragma once

#include "base/base.h"

/* How many bytes at the start are valid UTF-8. */
size_t ty_utf8_prefix(const char *bytes, size_t length);
