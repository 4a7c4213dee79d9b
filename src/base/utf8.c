#include "base/utf8.h"

#include <string.h>

/* The length of the character, or 0 if it is not valid. */
static size_t character_at(const uint8_t *bytes, size_t left) {
  static const int32_t LEAST[] = {[2] = 0x80, 0x800, 0x10000};
  if (bytes[0] < 0x80) return 1;
  size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
  if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > left) return 0;
  int32_t code = bytes[0] & (0x7f >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3f);
  }
  return code < LEAST[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

static bool starts_with_ascii(const char *bytes) {
  uint64_t eight;
  memcpy(&eight, bytes, sizeof eight);
  return (eight & 0x8080808080808080) == 0;
}

size_t ty_utf8_prefix(const char *bytes, size_t length) {
  size_t at = 0;
  for (size_t step = 1; at < length && step > 0; at += step)
    step =
        length - at >= 8 && starts_with_ascii(bytes + at) ? 8 : character_at((const uint8_t *)bytes + at, length - at);
  return at;
}
