/* What a file is, for the message that says why it does not load. */
#include "io/json.h"

#include <stdio.h>

#define AT(offset, literal) offset, sizeof(literal) - 1, literal

/* Those that could also be part of a text count only in a file that has control bytes. */
static const struct {
  int offset, length;
  const char *bytes, *name;
} BINARY[] = {
    {AT(0, "\x93NUMPY"), "a .npy file"},
    {AT(0, "PK\3\4"), "a zip archive, as .npz files and PyTorch's checkpoints are"},
    {AT(0, "GGUF"), "a GGUF file"},
    {AT(0, "\x89PNG"), "a PNG picture"},
    {AT(0, "\xff\xd8\xff"), "a JPEG picture"},
    {AT(0, "GIF8"), "a GIF picture"},
    {AT(0, "BM"), "a BMP picture"},
    {AT(0, "II*\0"), "a TIFF picture"},
    {AT(0, "MM\0*"), "a TIFF picture"},
    {AT(8, "WEBP"), "a WebP picture"},
    {AT(8, "WAVE"), "a WAV sound"},
    {AT(4, "ftyp"), "an MP4, M4A, HEIC or AVIF file"},
    {AT(0, "\x89HDF"), "an HDF5 file"},
    {AT(0, "MATLAB "), "a MATLAB file"},
    {AT(0, "PAR1"), "a Parquet file"},
    {AT(0, "ARROW1"), "an Arrow file"},
    {AT(0, "SQLite format"), "an SQLite database"},
    {AT(0, "\xd0\xcf\x11\xe0"), "an Excel workbook or another Office file; save it as CSV"},
    {AT(0, "\177ELF"), "a program"},
    {AT(0, "\x1f\x8b"), "a gzipped file"},
    {AT(0, "BZh"), "a file compressed by bzip2; unpack it first"},
    {AT(0, "\3757zXZ"), "a file compressed by xz; unpack it first"},
    {AT(0, "\x28\xb5\x2f\xfd"), "a file compressed by zstd; unpack it first"},
    {AT(0, "7z\xbc\xaf"), "a 7z archive; unpack it first"},
    {AT(257, "ustar"), "a tar archive; unpack it first"},
};

/* In either case, and after any white space. */
static const struct {
  const char *start, *name;
} TEXT[] = {
    {"<!doctyp", "a web page"}, {"<html", "a web page"},     {"<head>", "a web page"},
    {"<body", "a web page"},    {"<!--", "a web page"},      {"<svg", "an SVG image"},
    {"<?xml", "XML"},           {"%pdf-", "a PDF document"}, {"{\\rtf", "an RTF document"},
};

static bool is_space(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

bool ty_is_plain_text(const void *start, int64_t size) {
  const uint8_t *bytes = start;
  for (int64_t i = 0; i < size; i++)
    if (bytes[i] > '~' || (bytes[i] < ' ' && !is_space(bytes[i]))) return false;
  return size > 0;
}

static bool has_control_bytes(const uint8_t *start, int64_t size) {
  for (int64_t i = 0; i < size; i++)
    if (start[i] < ' ' && !is_space(start[i])) return true;
  return false;
}

static int64_t skip_spaces(const uint8_t *start, int64_t at, int64_t size) {
  while (at < size && is_space(start[at])) at++;
  return at;
}

static int64_t first_of_text(const uint8_t *start, int64_t size) {
  return skip_spaces(start, ty_byte_order_mark((const char *)start, size), size);
}

/* Whether the text opens with that bracket, and goes on with one of those characters. */
static bool opens_with(const uint8_t *start, int64_t size, char bracket, const char *next) {
  int64_t at = first_of_text(start, size);
  if (at == size || start[at] != bracket) return false;
  at = skip_spaces(start, at + 1, size);
  return at == size || (start[at] && strchr(next, start[at]));
}

bool ty_is_json_object(const uint8_t *start, int64_t size) { return opens_with(start, size, '{', "\"}"); }

/* Not strncasecmp, which follows the locale. */
static bool starts_in_either_case(const uint8_t *start, int64_t size, const char *text) {
  for (int64_t i = 0; text[i]; i++)
    if (i == size || (start[i] >= 'A' && start[i] <= 'Z' ? start[i] - 'A' + 'a' : start[i]) != text[i]) return false;
  return true;
}

/* Other text may start with that word too, but some readers look at no more than it. */
static bool is_lfs_pointer(const uint8_t *start, int64_t size) {
  static const char SECOND_LINE[] = "\noid sha256:";
  if (!TY_STARTS_WITH(start, size, "version ")) return false;
  return size == TY_SIGNATURE_BYTES || TY_STARTS_WITH(start, size, "version http") ||
         memmem(start, (size_t)size, SECOND_LINE, sizeof SECOND_LINE - 1);
}

const char *ty_recognise(const void *bytes, int64_t size) {
  enum { LOOKED_AT = 4096 };
  const uint8_t *start = bytes;
  size = ty_min(size, LOOKED_AT);
  bool is_binary = has_control_bytes(start, size);
  for (int i = 0; i < TY_COUNT_OF(BINARY); i++)
    if ((is_binary || !ty_is_plain_text(BINARY[i].bytes, BINARY[i].length)) &&
        size >= BINARY[i].offset + BINARY[i].length &&
        memcmp(start + BINARY[i].offset, BINARY[i].bytes, (size_t)BINARY[i].length) == 0)
      return BINARY[i].name;
  if (size >= 2 && start[0] == 0x80 && start[1] >= 2 && start[1] <= 5) return "a Python pickle";
  int64_t first = first_of_text(start, size);
  for (int i = 0; i < TY_COUNT_OF(TEXT); i++)
    if (starts_in_either_case(start + first, size - first, TEXT[i].start)) return TEXT[i].name;
  if (is_lfs_pointer(start, size)) return "a Git LFS pointer, whose file has not been fetched";
  return NULL;
}

const char *ty_recognise_any(const void *start, int64_t size) {
  bool is_json = ty_is_json_object(start, size) || opens_with(start, size, '[', "[]{\"-0123456789");
  return is_json ? "JSON" : ty_recognise(start, size);
}

ty_status ty_wrong_format(const char *expected, const void *start, int64_t size) {
  const char *found = ty_recognise_any(start, size);
  if (!found && ty_is_plain_text(start, size)) found = "text";
  if (found) return TY_BAD_FILE("not %s: it looks like %s", expected, found);
  char text[3 * TY_SIGNATURE_BYTES + 1] = "";
  for (int i = 0; i < ty_min(size, TY_SIGNATURE_BYTES); i++)
    snprintf(text + 3 * i, 4, " %02x", ((const uint8_t *)start)[i]);
  return TY_BAD_FILE("not %s: it starts with the bytes%s", expected, text);
}
