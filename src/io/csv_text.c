/* From a file's bytes to UTF-8, and the lines of that. */
#include "base/utf8.h"
#include "core/dispatch.h"
#include "io/csv.h"

#include <errno.h>
#include <iconv.h>

static int is_break(char letter) { return (letter == '\n') | (letter == '\r'); }

/* The inner loop has a fixed length, so that the compiler uses vectors. */
int64_t ty_csv_count_filled_lines(const char *text, int64_t length) {
  enum { BLOCK = 128 };
  int64_t lines = length > 0 && !is_break(text[length - 1]), at = 1;
  for (; at + BLOCK <= length; at += BLOCK) {
    uint8_t ends = 0;
    for (int i = 0; i < BLOCK; i++) ends += is_break(text[at + i]) & !is_break(text[at + i - 1]);
    lines += ends;
  }
  for (; at < length; at++) lines += is_break(text[at]) && !is_break(text[at - 1]);
  return lines;
}

int64_t ty_csv_line_number(const char *text, const char *at) {
  int64_t line = 1;
  for (; text < at; text++) line += text[0] == '\n' || (text[0] == '\r' && text[1] != '\n');
  return line;
}

static const char *marked_encoding(const void *start, int64_t size) {
  if (TY_STARTS_WITH(start, size, "\xff\xfe\0\0") || TY_STARTS_WITH(start, size, "\0\0\xfe\xff")) return "UTF-32";
  return TY_STARTS_WITH(start, size, "\xff\xfe") || TY_STARTS_WITH(start, size, "\xfe\xff") ? "UTF-16" : NULL;
}

/* Bytes above ASCII pass, so that text in another encoding gets the reader's error. A few bare words are no table. */
bool ty_is_csv(const uint8_t *start, int64_t size) {
  if (marked_encoding(start, size)) return true;
  bool has_cells = false;
  for (int64_t i = 0; i < size; i++) {
    if (start[i] < '\t' || (start[i] > '\r' && start[i] < ' ')) return false;
    has_cells = has_cells || strchr(",;|\t\r\n0123456789", start[i]);
  }
  return has_cells;
}

static ty_status convert(iconv_t to_utf8, const char *encoding, char **bytes, int64_t *size) {
  for (int64_t capacity = *size + *size / 2;; capacity *= 2) {
    char *text, *input = *bytes;
    TY_TRY(ty_host_scratch(capacity + TY_PADDING_BYTES, &text));
    char *end = text;
    size_t left = (size_t)*size, room = (size_t)capacity;
    iconv(to_utf8, NULL, NULL, NULL, NULL);
    bool is_done = iconv(to_utf8, &input, &left, &end, &room) != (size_t)-1 &&
                   iconv(to_utf8, NULL, NULL, &end, &room) != (size_t)-1;
    if (!is_done && errno == E2BIG) continue;
    *end = 0;
    if (!is_done)
      return TY_BAD_LINE(text, end, "the text is not %.40s; the option 'encoding' can name another encoding", encoding);
    *bytes = text;
    *size = end - text;
    return TY_OK;
  }
}

static ty_status decode(const char *encoding, char **bytes, int64_t *size) {
  /* To iconv, no name means the locale's encoding. */
  iconv_t to_utf8 = *encoding ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
  if (to_utf8 == (iconv_t)-1) return TY_REFUSE("unknown encoding '%.40s'; `iconv -l` lists the names", encoding);
  ty_status status = convert(to_utf8, encoding, bytes, size);
  iconv_close(to_utf8);
  return status;
}

ty_status ty_csv_read_text(ty_source *file, const char *encoding, const char **text) {
  char *bytes;
  int64_t size;
  TY_TRY(ty_read_rest(file, &bytes, &size));
  if (!encoding) encoding = marked_encoding(bytes, size);
  if (encoding && size > 0) TY_TRY(decode(encoding, &bytes, &size));
  size_t length = strlen(bytes), valid = ty_utf8_prefix(bytes, length);
  if (valid < length)
    return TY_BAD_LINE(bytes, bytes + valid,
                       "the byte 0x%02x is not UTF-8; name the file's encoding, as in encoding = \"windows-1252\"",
                       (uint8_t)bytes[valid]);
  if (length < (size_t)size)
    return TY_BAD_LINE(bytes, bytes + length,
                       "it has a zero byte, so the file is not UTF-8 text; if it is other text, name its encoding, as "
                       "in encoding = \"UTF-16LE\"");
  *text = bytes + ty_byte_order_mark(bytes, size);
  return TY_OK;
}
