/* Whether a column holds numbers or text, and with which decimal mark. Only all its cells together can tell. */
#include "io/csv.h"

#include <stdio.h>

enum { POINT, COMMA };

/* So few words among numbers are more likely slips than the contents of a column of text. */
enum { NUMBERS_PER_SLIP = 20 };

static void note(const char **first, const char *row) {
  if (!*first) *first = row;
}

static void tally_integer(ty_csv_column *column, const char *row, const ty_csv_value *value) {
  column->has_leading_zeros |= value->has_leading_zero;
  column->has_negatives |= value->is_negative;
  if (!value->overflows && value->magnitude <= (uint64_t)1 << 53) return;
  column->has_large_integers = true;
  column->exceeds_uint64 |= value->overflows;
  column->exceeds_int64 |= value->overflows || value->magnitude > (uint64_t)INT64_MAX + value->is_negative;
  bool is_exact = !value->overflows && value->magnitude >> __builtin_ctzll(value->magnitude) < (uint64_t)1 << 53;
  if (!is_exact) note(&column->long_integer, row);
}

/* Such as "-", "?" or a spreadsheet's "#DIV/0!". */
static bool is_placeholder(const ty_csv_cell *cell) {
  if (cell->bytes[0] == '#' && strchr("!?", cell->bytes[cell->length - 1])) return true;
  return strspn(cell->bytes, "-.?*/:\u2013\u2014\u2026") == cell->length;
}

/* Words are the texts that are neither placeholders nor the header once more. `numbers_above` is for the first word
 * that has any. */
static void tally_text(ty_csv_column *column, const char *row, const ty_csv_cell *cell) {
  note(&column->text, row);
  if (column->texts++ == 0) column->starts_with_text = column->numbers == 0;
  if (is_placeholder(cell) || (column->name && strcmp(cell->bytes, column->name) == 0)) return;
  column->words++;
  if (column->numbers_above == 0) column->numbers_above = column->numbers;
}

void ty_csv_tally(ty_csv_column *column, const char *row, const ty_csv_cell *cell, const ty_csv_value *value) {
  column->is_filled |= cell->length > 0;
  if (value->kind == TY_CELL_TEXT) {
    tally_text(column, row, cell);
  } else if (!ty_csv_is_number(value->kind)) {
    column->has_gaps = true;
    column->has_quoted_gaps |= cell->is_quoted;
  } else {
    column->numbers++;
    column->has_reals |= value->kind == TY_CELL_REAL && !value->is_two_way;
    if (value->kind == TY_CELL_INTEGER) tally_integer(column, row, value);
    if (value->is_two_way)
      note(&column->two_way[(value->decimal == ',') == (value->kind == TY_CELL_REAL)], row);
    else if (value->decimal)
      note(&column->shows[value->decimal == ','], row);
  }
}

/* ---- Errors ---- */

/* It is cut between two characters. */
static int shown_length(const char *text) {
  int length = (int)strnlen(text, 40);
  while ((text[length] & 0xc0) == 0x80) length--;
  return length;
}

ty_status ty_csv_bad_cell(ty_csv_table *table, const char *row, int64_t index, const char *complaint) {
  const char *name = table->columns[index].name;
  ty_text column;
  if (name)
    snprintf(column.text, sizeof column.text, "'%.*s'", shown_length(name), name);
  else
    snprintf(column.text, sizeof column.text, "%" PRId64, index + 1);
  TY_TRY(ty_csv_row_at(&table->rows, row));
  const char *cell = table->rows.cells[index].bytes;
  return TY_BAD_LINE(table->rows.text, row, "\"%.*s\" in column %s %s", shown_length(cell), cell, column.text,
                     complaint);
}

/* ---- Numbers or text ---- */

/* Words that are only above the numbers or below them are likely units, a title or a footnote. */
static bool has_slips(const ty_csv_column *column) {
  if (column->texts == 0 || column->numbers < 2 || column->has_leading_zeros) return false;
  bool is_mixed = column->numbers_above > 0 && column->numbers_above < column->numbers;
  return column->words <= 1 || column->numbers >= (is_mixed ? NUMBERS_PER_SLIP : 1) * column->words;
}

static ty_status settle_kind(ty_csv_table *table, int64_t index) {
  ty_csv_column *column = &table->columns[index];
  if (table->is_matrix && column->texts > 0)
    return ty_csv_bad_cell(table, column->text, index,
                           "is not a number, and a file with no header gives a matrix; for columns, give header = true "
                           "or the list of their names; if the cell means no value, list it in 'missing'");
  if (table->is_matrix || column->is_text) return TY_OK;
  if (has_slips(column) && column->is_wanted) {
    ty_text complaint;
    snprintf(complaint.text, sizeof complaint.text,
             "is not a number, unlike the other cells; list the column in 'strings' to read it as text, or the cell in "
             "'missing' to read it as NaN%s",
             column->starts_with_text ? "; if the table starts further down, give 'skip'" : "");
    return ty_csv_bad_cell(table, column->text, index, complaint.text);
  }
  column->is_text = column->texts > 0 || column->has_leading_zeros || (column->numbers == 0 && column->has_quoted_gaps);
  return TY_OK;
}

/* ---- The decimal mark ---- */

/* For a column whose only marks are in cells such as 1,234. `shown` is the mark of the other columns. Either is 0 if
 * that is not known. */
static char infer_decimal(const ty_csv_column *column, char delimiter, char shown) {
  char usual = ty_csv_usual_decimal(delimiter);
  /* Between commas a column of "1,5" may as well hold pairs, and between semicolons one of 24.12 may hold dates. */
  if (shown && shown != usual && strchr(",;", delimiter) && column->two_way[usual == ',']) return 0;
  if (shown) return shown;
  return column->two_way[usual == '.' ? COMMA : POINT] ? 0 : usual;
}

static ty_status settle_decimal(ty_csv_table *table, int64_t index, char shown) {
  ty_csv_column *column = &table->columns[index];
  const char **shows = column->shows, **two_way = column->two_way;
  char given = table->options.decimal, usual = given ? given : ty_csv_usual_decimal(table->rows.delimiter);
  column->decimal = shows[POINT] ? '.' : shows[COMMA] ? ',' : usual;
  if (shows[POINT] && shows[COMMA])
    return ty_csv_bad_cell(table, shows[shows[COMMA] > shows[POINT]], index,
                           "has another decimal mark than the cells above it; list the column in 'strings' to read it "
                           "as text");
  if (!two_way[POINT] && !two_way[COMMA]) return TY_OK;
  if (!given && !shows[POINT] && !shows[COMMA]) column->decimal = infer_decimal(column, table->rows.delimiter, shown);
  if (!column->decimal)
    return ty_csv_bad_cell(table, two_way[POINT] && (usual == ',' || !two_way[COMMA]) ? two_way[POINT] : two_way[COMMA],
                           index, "could have thousands or decimals; give decimal = \".\" or decimal = \",\"");
  column->has_reals |= two_way[column->decimal == ','] != NULL;
  column->needs_rereading = column->decimal != usual;
  return TY_OK;
}

ty_status ty_csv_settle_columns(ty_csv_table *table) {
  bool shows[2] = {false};
  for (int64_t i = 0; i < table->layout.width; i++) {
    TY_TRY(settle_kind(table, i));
    for (int mark = POINT; mark <= COMMA; mark++)
      shows[mark] |= !table->columns[i].is_text && table->columns[i].shows[mark];
  }
  char shown = shows[POINT] == shows[COMMA] ? 0 : shows[POINT] ? '.' : ',';
  for (int64_t i = 0; i < table->layout.width; i++)
    if (table->columns[i].is_wanted && !table->columns[i].is_text) TY_TRY(settle_decimal(table, i, shown));
  return TY_OK;
}
