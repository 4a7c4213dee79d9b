/* CSV and TSV. A file says neither its dialect nor where its table starts, so both are inferred. Where two readings are
 * likely and differ, the error names the line and the option that chooses between them. */
#pragma once

#include "io/formats.h"
#include "io/libcsv.h"
#include "memory/strings.h"

#include <inttypes.h>

enum { TY_CSV_MOST_COLUMNS = 5000000 };

typedef struct {
  const char *encoding;
  char delimiter, decimal; /* or 0 */
  bool prefers_tabs;
  int64_t skip; /* or -1 */
  enum { TY_HEADER_UNKNOWN, TY_HEADER_PRESENT, TY_HEADER_ABSENT } header;
  const ty_named_values *names, *strings, *missing; /* or NULL */
} ty_csv_options;

/* Spreadsheets separate cells by semicolons where the comma is the decimal mark. */
static inline char ty_csv_usual_decimal(char delimiter) { return delimiter == ';' ? ',' : '.'; }

/* ---- csv_text.c ---- */

/* The file as UTF-8, with no byte order mark, and no zero but the one after it. `encoding` may be NULL. */
ty_status ty_csv_read_text(ty_source *file, const char *encoding, const char **text);

static inline const char *ty_csv_after_break(const char *at) {
  return at + (at[0] == '\r' && at[1] == '\n' ? 2 : at[0] != 0);
}
static inline const char *ty_csv_next_line(const char *at) { return ty_csv_after_break(at + strcspn(at, "\r\n")); }

int64_t ty_csv_count_filled_lines(const char *text, int64_t length);
/* Counted from 1, and only for an error, as it goes through the text. */
int64_t ty_csv_line_number(const char *text, const char *at);

#define TY_BAD_LINE(text, at, format, ...)                                                                             \
  TY_BAD_FILE("line %" PRId64 ": " format, ty_csv_line_number(text, at), ##__VA_ARGS__)

/* ---- csv_rows.c ---- */

typedef struct {
  const char *bytes; /* a zero follows them, and then enough memory to read a word of 8 bytes */
  size_t length;
  bool is_quoted;
} ty_csv_cell;

typedef struct {
  const char *text, *next;
  char delimiter;                           /* a space stands for any run of them */
  bool skips_comments, keeps_empty_strings; /* the second is for rows that have only "" */

  /* The latest row. It has no cells at the end of the text. */
  const char *start;
  ty_csv_cell *cells;
  int64_t count, filled;
  bool follows_gap;
  const char *comment; /* the last one between it and the row before, or NULL */

  csv_parser parser;
  ty_status status;
  bool is_in_quotes, has_quotes;
  char *bytes;
  int64_t used_bytes, byte_capacity, cell_capacity;
} ty_csv_rows;

/* ty_csv_close_rows must follow a success. */
ty_status ty_csv_open_rows(const char *text, ty_csv_rows *rows);
void ty_csv_close_rows(ty_csv_rows *rows);
/* Passes over empty rows. */
ty_status ty_csv_next_row(ty_csv_rows *rows);
ty_status ty_csv_row_at(ty_csv_rows *rows, const char *start);

/* ---- csv_cells.c ---- */

typedef enum { TY_CELL_EMPTY, TY_CELL_MISSING, TY_CELL_TEXT, TY_CELL_INTEGER, TY_CELL_REAL } ty_cell_kind;

typedef struct {
  ty_cell_kind kind;
  char decimal;    /* the decimal mark that it was read with, if it has a point or a comma */
  bool is_two_way; /* it is another number with the other mark, as 1,234 is */
  bool is_negative, has_leading_zero;
  bool overflows;     /* an integer's digits do not fit `magnitude` */
  uint64_t magnitude; /* of an integer */
  double real;        /* NaN if it is no number */
} ty_csv_value;

static inline bool ty_csv_is_number(ty_cell_kind kind) { return kind >= TY_CELL_INTEGER; }

/* With `decimal` as the mark. If that gives no number and it is not `certain`, the other one is tried. */
void ty_csv_parse(const char *bytes, size_t length, char decimal, bool certain, ty_csv_value *value);
/* A cell as the options have it read. `decimal` is the mark to try first if they name none. */
void ty_csv_read_cell(const ty_csv_cell *cell, const ty_csv_options *options, char decimal, ty_csv_value *value);

enum { TY_CSV_NUMBER_BYTES = 32 };

/* The fewest digits that give the same float32 or float64 again, with a point or an exponent. Returns the length. */
int ty_csv_format_real(double value, bool is_single, char *text);

/* Whether a spreadsheet would take the string for a formula or a number, unless an apostrophe comes first. */
bool ty_csv_needs_apostrophe(const char *bytes, size_t length);
/* The cell as a string, without such an apostrophe. */
ty_scalar ty_csv_string(const ty_csv_cell *cell);

/* ---- csv_sample.c ---- */

/* The first rows that are not empty, and the first cells of each. */
enum { TY_SAMPLED_ROWS = 200, TY_SAMPLED_CELLS = 256 };

typedef struct {
  ty_cell_kind kind;
  int16_t label; /* a small integer, as a year or a position is, or -1 */
  bool is_date;
} ty_sampled_cell;

typedef struct {
  const char *start, *end, *comment;
  int64_t count, filled;
  int texts, numbers;
  bool follows_gap, has_date, has_bare_text;
  bool is_sentence, is_setting;        /* as "Sales, by region" and "Station:,Berlin" are */
  bool has_bare_number, is_all_quoted; /* quotes that a delimiter within the cell calls for do not count */
  ty_sampled_cell cells[TY_SAMPLED_CELLS];
} ty_sampled_row;

typedef struct {
  ty_csv_rows *rows;
  const ty_csv_options *options;
  const char *start;
  int count;
  bool is_whole; /* no error cut it short */
  int64_t width; /* the most common number of cells, of the rows that have several */
  ty_sampled_row at[TY_SAMPLED_ROWS];
} ty_csv_sample;

/* Finds the delimiter, and sets it in `rows`. */
ty_status ty_csv_take_sample(ty_csv_sample *sample);
/* Describes the latest of `rows`. */
void ty_csv_sample_row(const ty_csv_sample *sample, ty_sampled_row *row);
/* Whether the whole line could be one number, such as 1,5 or 1 500. */
bool ty_csv_is_one_number(const char *line);

/* ---- csv_header.c ---- */

typedef struct {
  const char *header; /* or NULL */
  const char *first;  /* the first row that has a cell for each column */
  const char *data;
  int64_t width;
  bool has_row_names; /* the header lacks its first cell */
} ty_csv_layout;

/* Also tells `rows` which lines of the data to pass over. */
ty_status ty_csv_find_layout(ty_csv_rows *rows, const ty_csv_options *options, ty_csv_layout *layout);

/* ---- csv_columns.c ---- */

typedef union {
  double real;
  uint64_t integer;
  ty_string *string;
} ty_csv_element;

/* What the cells of a column have been. Each pointer is to the first row with such a cell, or NULL. */
typedef struct {
  const char *name; /* NULL in a matrix */
  bool is_named, is_duplicate, is_wanted;
  bool is_filled, has_reals, has_gaps, has_quoted_gaps, has_leading_zeros, has_negatives;
  bool has_large_integers, exceeds_int64, exceeds_uint64; /* the first means beyond 2^53 */
  bool starts_with_text, is_text, needs_rereading;
  char decimal;
  int64_t numbers, texts;
  int64_t words, numbers_above;    /* see tally_text */
  const char *text, *long_integer; /* the second is one that float64 would round */
  const char *shows[2];            /* a number that only a decimal point gives, and one that only a comma does */
  const char *two_way[2];          /* a cell such as 1.234, and one such as 1,234 */
  ty_tensor *tensor;
  ty_csv_element *elements;
} ty_csv_column;

typedef struct {
  ty_csv_rows rows;
  ty_csv_options options;
  ty_csv_layout layout;
  ty_csv_column *columns;
  bool is_matrix;
  int64_t row_count;
} ty_csv_table;

/* Counts a cell of the current row. */
void ty_csv_tally(ty_csv_column *column, const char *row, const ty_csv_cell *cell, const ty_csv_value *value);
/* After all rows: sets `is_text` and `decimal` of each wanted column, and whether it `needs_rereading` for that. */
ty_status ty_csv_settle_columns(ty_csv_table *table);
/* Fails with the line, the column and the cell, and then the complaint. */
ty_status ty_csv_bad_cell(ty_csv_table *table, const char *row, int64_t index, const char *complaint);
