#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Long enough for the first errors of a compiler's log. */
enum { MESSAGE_CAPACITY = 2048 };

static _Thread_local char message[MESSAGE_CAPACITY];

const char *ty_error_message(void) { return message; }

const char *ty_version(void) { return TY_VERSION; }

void ty_set_error(const char *format, ...) {
  char next[MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next, sizeof next, format, arguments);
  va_end(arguments);
  memcpy(message, next, strlen(next) + 1);
}

ty_text ty_bytes_text(size_t bytes, bool exact) {
  static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  ty_text result;
  if (bytes < 1024) {
    snprintf(result.text, sizeof result.text, "%zu bytes", bytes);
    return result;
  }
  int unit = 0;
  double amount = (double)bytes / 1024;
  for (; amount >= 1024; unit++) amount /= 1024;
  int length = snprintf(result.text, sizeof result.text, "%.2f %s", amount, units[unit]);
  if (exact) snprintf(result.text + length, sizeof result.text - (size_t)length, " (%zu bytes)", bytes);
  return result;
}
