/* Numbers in a file's header, and one channel of what a library has decoded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t ty_number_at(const uint8_t *bytes, int count, bool is_big_endian) {
  uint64_t number = 0;
  for (int i = 0; i < count; i++) number = number << 8 | bytes[is_big_endian ? i : count - 1 - i];
  return number;
}

/* Of at most 4 bytes. */
static inline int64_t ty_big_endian_at(const uint8_t *bytes, int count) {
  return (int64_t)ty_number_at(bytes, count, true);
}

/* Packs elements that lie `step` bytes apart. It is quick where their size is a constant. */
static inline void ty_pack_channel(char *to, const char *from, int64_t step, int64_t count, size_t size) {
  if (step == (int64_t)size) {
    memcpy(to, from, count * size);
    return;
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from + i * step, size);
}
