/* NumPy's strings: bytes or UTF-32, padded with zeros to one width. Tycho's are bytes, and its text is UTF-8. */
#include "io/elements.h"
#include "memory/strings.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

static ty_status open_converter(const char *to, const char *from, iconv_t *converter) {
  *converter = iconv_open(to, from);
  return *converter != (iconv_t)-1 ? TY_OK : TY_BAD_FILE("cannot convert %s to %s: %s", from, to, strerror(errno));
}

/* The size of the converted text, or -1 if it is not valid. With NULL for `output` it only counts. */
static int64_t convert(iconv_t converter, const char *input, size_t length, char *output, size_t capacity) {
  char discarded[256], *next = (char *)input;
  int64_t size = 0;
  while (length > 0) {
    char *start = output ? output : discarded, *end = start;
    size_t room = output ? capacity : sizeof discarded;
    if (iconv(converter, &next, &length, &end, &room) == (size_t)-1 && (output || errno != E2BIG)) return -1;
    size += end - start;
  }
  return size;
}

static ty_scalar string_at(const ty_tensor *tensor, int64_t position) {
  ty_string **element = (ty_string **)(tensor->storage->data + tensor->offset);
  for (int axis = ty_ndim(tensor) - 1; axis >= 0; position /= tensor->shape.sizes[axis--])
    element += position % tensor->shape.sizes[axis] * tensor->strides[axis];
  return ty_string_scalar(*element);
}

/* ---- Saving ---- */

static ty_status measure(const ty_tensor *tensor, iconv_t to_utf32, ty_encoding *encoding) {
  int64_t widest_bytes = 1, widest_utf32 = 4;
  encoding->utf32 = true;
  for (int64_t i = 0, numel = ty_numel(tensor); i < numel; i++) {
    ty_scalar string = string_at(tensor, i);
    if (string.length > 0 && string.bytes[string.length - 1] == '\0')
      return TY_REFUSE("string %" PRId64 " ends in a zero byte, which the format cannot tell from padding", i + 1);
    int64_t size = encoding->utf32 ? convert(to_utf32, string.bytes, string.length, NULL, 0) : -1;
    encoding->utf32 = size >= 0;
    widest_utf32 = ty_max(widest_utf32, size);
    widest_bytes = ty_max(widest_bytes, (int64_t)string.length);
  }
  encoding->element_bytes = encoding->utf32 ? widest_utf32 : widest_bytes;
  return TY_OK;
}

ty_status ty_measure_strings(const ty_tensor *tensor, ty_encoding *encoding) {
  iconv_t to_utf32;
  TY_TRY(open_converter("UTF-32LE", "UTF-8", &to_utf32));
  ty_status status = measure(tensor, to_utf32, encoding);
  iconv_close(to_utf32);
  return status;
}

ty_status ty_encode_strings(const ty_tensor *tensor, const ty_encoding *encoding, int64_t first, int64_t count,
                            char *bytes) {
  size_t width = (size_t)encoding->element_bytes;
  iconv_t to_utf32;
  TY_TRY(open_converter("UTF-32LE", "UTF-8", &to_utf32));
  memset(bytes, 0, (size_t)count * width);
  for (int64_t i = first; i < first + count; i++, bytes += width) {
    ty_scalar string = string_at(tensor, i);
    if (encoding->utf32)
      convert(to_utf32, string.bytes, string.length, bytes, width);
    else
      memcpy(bytes, string.bytes, string.length);
  }
  iconv_close(to_utf32);
  return TY_OK;
}

/* ---- Loading ---- */

static ty_status decode(iconv_t to_utf8, const ty_encoding *encoding, const char *bytes, char *spare,
                        ty_string **element) {
  size_t length = (size_t)encoding->element_bytes;
  while (length > 0 && bytes[length - 1] == '\0') length--;
  if (encoding->utf32) {
    int64_t size = convert(to_utf8, bytes, ty_round_up(length, 4), spare, (size_t)encoding->element_bytes);
    if (size < 0) return TY_BAD_FILE("a string holds a code that is no Unicode character");
    bytes = spare;
    length = (size_t)size;
  }
  return ty_string_store(element, (ty_scalar){TY_SCALAR_STRING, .bytes = bytes, .length = length});
}

ty_status ty_decode_strings(ty_tensor *tensor, const ty_encoding *encoding, int64_t first, int64_t count,
                            const char *bytes, char *spare) {
  ty_string **elements = (ty_string **)ty_address(tensor) + first;
  iconv_t to_utf8;
  TY_TRY(open_converter("UTF-8", encoding->big_endian ? "UTF-32BE" : "UTF-32LE", &to_utf8));
  ty_status status = TY_OK;
  for (int64_t i = 0; i < count && status == TY_OK; i++)
    status = decode(to_utf8, encoding, bytes + i * encoding->element_bytes, spare, &elements[i]);
  iconv_close(to_utf8);
  return status;
}
