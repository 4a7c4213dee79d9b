/* Rows of cells. libcsv splits those that have quotes. It gets the text in pieces that end at a quote or a line break,
 * since only between two calls does it tell whether a cell is quoted. */
#include "base/library.h"
#include "core/dispatch.h"
#include "io/csv.h"

static struct {
#define X(result, name, parameters) result(*name) parameters;
  TY_LIBCSV_FUNCTIONS(X)
#undef X
} csv;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"csv_" #name, &csv.name},
    TY_LIBCSV_FUNCTIONS(X)
#undef X
        {NULL}};

static ty_library library = {"libcsv", "libcsv3", {"libcsv.so.3"}, symbols};

ty_status ty_csv_open_rows(const char *text, ty_csv_rows *rows) {
  TY_TRY(ty_load_library(&library));
  *rows = (ty_csv_rows){text, text};
  csv.init(&rows->parser, CSV_STRICT);
  return TY_OK;
}

void ty_csv_close_rows(ty_csv_rows *rows) { csv.free(&rows->parser); }

/* ---- Cells ---- */

/* The cells so far keep their bytes where they are, as scratch lasts. */
static ty_status make_room(ty_csv_rows *rows, size_t length) {
  if (rows->used_bytes + (int64_t)(length + sizeof(uint64_t)) >= rows->byte_capacity) {
    rows->byte_capacity = 2 * rows->byte_capacity + (int64_t)length + 1024;
    rows->used_bytes = 0;
    TY_TRY(ty_host_scratch(rows->byte_capacity, &rows->bytes));
  }
  if (rows->count < rows->cell_capacity) return TY_OK;
  if (rows->count == TY_CSV_MOST_COLUMNS)
    return TY_BAD_LINE(rows->text, rows->start, "it has more than %d cells, which is the limit", TY_CSV_MOST_COLUMNS);
  ty_csv_cell *cells;
  rows->cell_capacity = ty_min(4 * rows->count + 64, TY_CSV_MOST_COLUMNS);
  TY_TRY(ty_host_scratch(rows->cell_capacity * (int64_t)sizeof *cells, &cells));
  if (rows->count > 0) memcpy(cells, rows->cells, (size_t)rows->count * sizeof *cells);
  rows->cells = cells;
  return TY_OK;
}

/* A short cell is written as one word, since reading it as one would otherwise stall. All buffers have room for that.
 */
static char *copy_with_zero(char *copy, const char *bytes, size_t length) {
  uint64_t word;
  if (length >= sizeof word) {
    *(char *)mempcpy(copy, bytes, length) = 0;
    return copy;
  }
  memcpy(&word, bytes, sizeof word);
  word &= ((uint64_t)1 << 8 * length) - 1;
  return memcpy(copy, &word, sizeof word);
}

static inline void take_cell(void *bytes, size_t length, void *context) {
  ty_csv_rows *rows = context;
  bool is_quoted = rows->is_in_quotes;
  rows->is_in_quotes = false;
  if (rows->status != TY_OK || (length == 0 && !is_quoted && rows->delimiter == ' ')) return;
  if ((rows->status = make_room(rows, length)) != TY_OK) return;
  char *copy = copy_with_zero(rows->bytes + rows->used_bytes, bytes, length);
  rows->used_bytes += (int64_t)length + 1;
  rows->cells[rows->count++] = (ty_csv_cell){copy, length, is_quoted};
  rows->filled += length > 0;
}

/* ---- Rows ---- */

/* `opening` is the quote that the latest quoted cell started with. */
static ty_status feed(ty_csv_rows *rows, const char *bytes, size_t length, const char *opening) {
  csv_parser *parser = &rows->parser;
  /* Growing by a constant would take quadratic time for a long cell. */
  parser->block_size = parser->entry_capacity + 1024;
  if (csv.parse(parser, bytes, length, take_cell, NULL, rows) == length) return rows->status;
  if (parser->status != CSV_EPARSE) return TY_NO_HOST_MEMORY();
  return TY_BAD_LINE(rows->text, opening,
                     "a quote is not closed at the end of its cell; a quote within quotes must be doubled");
}

/* A quote in the middle of an unquoted cell, as in 5" disk, is an ordinary character. */
static ty_status feed_quote(ty_csv_rows *rows, const char *quote, const char **opening) {
  bool was_quoted = rows->parser.quoted;
  rows->parser.options = was_quoted ? CSV_STRICT : 0;
  TY_TRY(feed(rows, quote, 1, *opening));
  rows->parser.options = CSV_STRICT;
  if (was_quoted || !rows->parser.quoted) return TY_OK;
  rows->is_in_quotes = rows->has_quotes = true;
  *opening = quote;
  return TY_OK;
}

/* strcspn is slow to start, which a file of one column would feel. Digits and marks come after the quote in ASCII. */
static size_t length_of_piece(const char *at) {
  size_t length = 0;
  while (length < 12 && at[length] > '"') length++;
  return at[length] == '\n' || at[length] == '\r' ? length : length + strcspn(at + length, "\"\r\n");
}

static ty_status split_quoted_row(ty_csv_rows *rows) {
  const char *opening = rows->start;
  rows->parser.delimiter = (unsigned char)rows->delimiter;
  for (const char *at = rows->start;; at++) {
    size_t length = length_of_piece(at);
    bool ends_in_break = at[length] == '\n' || at[length] == '\r';
    TY_TRY(feed(rows, at, length + ends_in_break, opening));
    at += length;
    if (*at == '"') TY_TRY(feed_quote(rows, at, &opening));
    if (!*at) TY_TRY(feed(rows, "\n", 1, opening));
    rows->next = ty_csv_after_break(at);
    if (*at != '"' && !rows->parser.quoted) return TY_OK;
    if (!*at) return TY_BAD_LINE(rows->text, opening, "a quote is never closed");
  }
}

static bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/* With no quotes, the cells are what lies between the delimiters. Finding those at once saves a third of a load. */
static ty_status split_row(ty_csv_rows *rows) {
  const char *end = rows->start + length_of_piece(rows->start);
  if (*end == '"') return split_quoted_row(rows);
  rows->next = ty_csv_after_break(end);
  for (const char *first = rows->start, *stop; first <= end; first = stop + 1) {
    if (!(stop = memchr(first, rows->delimiter, (size_t)(end - first)))) stop = end;
    const char *last = stop;
    while (first < last && is_blank(*first)) first++;
    while (first < last && is_blank(last[-1])) last--;
    take_cell((char *)first, (size_t)(last - first), rows);
  }
  return rows->status;
}

/* A row can start with # too: "#,name", "#ff0000,1" or Excel's "#N/A". */
static bool is_comment(const ty_csv_rows *rows, const char *line) {
  if (!rows->skips_comments || line[0] != '#') return false;
  return rows->delimiter == ' ' ? strncmp(line, "#N/A", 4) != 0 : strchr(" #\r\n", line[1]) != NULL;
}

ty_status ty_csv_next_row(ty_csv_rows *rows) {
  rows->follows_gap = false;
  rows->comment = NULL;
  for (;;) {
    rows->start = rows->next;
    rows->count = rows->filled = rows->used_bytes = 0;
    rows->has_quotes = false;
    if (!*rows->start) return TY_OK;
    if (is_comment(rows, rows->start)) {
      rows->comment = rows->start;
      rows->next = ty_csv_next_line(rows->start);
      continue;
    }
    TY_TRY(split_row(rows));
    if (rows->filled > 0 || (rows->has_quotes && rows->keeps_empty_strings)) return TY_OK;
    rows->follows_gap |= !rows->has_quotes;
  }
}

/* An error may have left the parser within a cell. */
ty_status ty_csv_row_at(ty_csv_rows *rows, const char *start) {
  csv.free(&rows->parser);
  csv.init(&rows->parser, CSV_STRICT);
  rows->status = TY_OK;
  rows->is_in_quotes = false;
  rows->next = start;
  return ty_csv_next_row(rows);
}
