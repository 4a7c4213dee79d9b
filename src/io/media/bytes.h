/* Unsigned numbers in a file's header. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t ty_number_at(const uint8_t *bytes, int count, bool is_big_endian) {
  uint64_t number = 0;
  for (int i = 0; i < count; i++) number = number << 8 | bytes[is_big_endian ? i : count - 1 - i];
  return number;
}

/* Of at most 4 bytes. */
static inline int64_t ty_big_endian_at(const uint8_t *bytes, int count) {
  return (int64_t)ty_number_at(bytes, count, true);
}
