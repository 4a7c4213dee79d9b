/* Which of the first rows are a title, a header and data. The best sign of a header is text above numbers. */
#include "core/dispatch.h"
#include "io/csv.h"

#include <stdlib.h>

typedef enum { DATA, UNCLEAR, LIKELY_HEADER, SURE_HEADER } verdict;

/* ---- The header ---- */

typedef enum { NOTHING, WORDS, DATES, NUMBERS } contents;

/* What most cells of a column are, from the row `first` on. */
static contents contents_of(const ty_csv_sample *sample, int first, int column) {
  int counts[NUMBERS + 1] = {0};
  for (const ty_sampled_row *row = sample->at + first; row < sample->at + sample->count; row++) {
    const ty_sampled_cell *cell = &row->cells[column];
    if (cell->kind >= TY_CELL_TEXT) counts[ty_csv_is_number(cell->kind) ? NUMBERS : cell->is_date ? DATES : WORDS]++;
  }
  contents most = NOTHING;
  for (contents each = WORDS; each <= NUMBERS; each++)
    if (counts[each] > 0 && counts[each] >= counts[most]) most = each;
  return most;
}

static bool is_year(const ty_sampled_cell *cell) { return cell->label >= 1800 && cell->label <= 2200; }

/* Whether the row's numbers are years in even steps, above others that are not. */
static bool has_years(const ty_sampled_row *row, const ty_sampled_row *next) {
  enum { LONGEST_STEP = 10 };
  int last = 0, step = 0;
  bool differs = false;
  for (int i = 0; i < TY_SAMPLED_CELLS; i++) {
    if (!ty_csv_is_number(row->cells[i].kind)) continue;
    int year = row->cells[i].label;
    if (last && !step) step = year - last;
    if (!is_year(&row->cells[i]) || (last && (year != last + step || !step || abs(step) > LONGEST_STEP))) return false;
    differs |= !is_year(&next->cells[i]);
    last = year;
  }
  return differs;
}

/* Whether the cells from `first` on are 0, 1, 2..., which is what pandas calls columns that have no names. */
static bool has_positions(const ty_sampled_row *row, int first) {
  for (int i = first; i < ty_min(row->count, TY_SAMPLED_CELLS); i++)
    if (row->cells[i].label != i - first) return false;
  return true;
}

/* For a row with numbers above numbers. */
static verdict judge_labels(const ty_sampled_row *row, const ty_sampled_row *next, bool has_contrast) {
  bool has_corner = row->cells[0].kind == TY_CELL_EMPTY && next->cells[0].kind != TY_CELL_EMPTY;
  bool has_index = next->cells[0].label == 0 || next->cells[0].kind == TY_CELL_TEXT;
  if (has_corner && has_index && has_positions(row, 1)) return SURE_HEADER;
  if (has_years(row, next) && (row->numbers > 1 || has_contrast))
    return row->texts > 0 || has_corner ? SURE_HEADER : UNCLEAR;
  bool may_be_positions = row->count > 1 && has_positions(row, 0) && next->cells[0].kind == TY_CELL_REAL;
  return has_contrast || may_be_positions ? UNCLEAR : DATA;
}

/* A program that quotes only strings shows by that what the names are, even if they are "2020" or "NA". */
static bool is_quoted_like_names(const ty_csv_sample *sample, const ty_sampled_row *row, int below) {
  bool has_bare_numbers = false;
  for (int i = below; i < sample->count; i++) has_bare_numbers |= sample->at[i].has_bare_number;
  return row->is_all_quoted && (has_bare_numbers || (row->numbers == 0 && row->texts > 0));
}

/* The rows from `below` on would be its data. */
static verdict judge(const ty_csv_sample *sample, const ty_sampled_row *row, int below) {
  int contrasts = 0, alike = 0, gaps = 0;
  for (int i = 0; i < ty_min(row->count, TY_SAMPLED_CELLS); i++) {
    const ty_sampled_cell *cell = &row->cells[i];
    contents column = contents_of(sample, below, i);
    if (ty_csv_is_number(cell->kind))
      alike += column != WORDS;
    else if (cell->kind != TY_CELL_TEXT)
      gaps += column == NUMBERS && (i > 0 || cell->kind == TY_CELL_MISSING);
    else if (cell->is_date && column == DATES)
      alike++;
    else
      contrasts += column >= DATES;
  }
  if (is_quoted_like_names(sample, row, below)) return contrasts + alike > 0 ? SURE_HEADER : LIKELY_HEADER;
  if (alike > 0 && row->numbers > 0 && below < sample->count) return judge_labels(row, &sample->at[below], contrasts);
  if (alike > 0) return contrasts > 0 ? UNCLEAR : DATA;
  if (row->texts == 0 && (gaps > 0 || !row->is_all_quoted)) return row->numbers > 0 ? UNCLEAR : DATA;
  /* Above a single column, "1.5x" is as likely a slip as a name. */
  if (contrasts > 0) return row->count == 1 && strchr("0123456789", row->start[0]) ? UNCLEAR : SURE_HEADER;
  return gaps > 0 && row->texts > 0 ? UNCLEAR : LIKELY_HEADER;
}

static verdict judge_at(const ty_csv_sample *sample, int index) { return judge(sample, &sample->at[index], index + 1); }

/* NumPy writes its header as the last comment. That counts if it has a name for each column. */
static ty_status find_header_in_comment(const ty_csv_sample *sample, const char **header) {
  ty_csv_rows *rows = sample->rows;
  const ty_sampled_row *first = sample->at;
  if (!first->comment) return TY_OK;
  const char *names = first->comment + strspn(first->comment, "# ");
  ty_status status = ty_csv_row_at(rows, names);
  if (status != TY_OK) return status == TY_FILE_ERROR ? TY_OK : status;
  if (rows->start != names || rows->next > first->start || rows->count != first->count) return TY_OK;
  ty_sampled_row row;
  ty_csv_sample_row(sample, &row);
  bool is_sentence = row.count == 1 && strchr(rows->cells[0].bytes, ' ');
  if (!is_sentence && judge(sample, &row, 0) >= LIKELY_HEADER) *header = names;
  return TY_OK;
}

/* R's write.table starts each row with its quoted name, and gives that column no cell in the header. */
static bool has_row_names(const ty_csv_sample *sample) {
  const ty_sampled_row *header = sample->at;
  for (const ty_sampled_row *row = header + 1; row < header + sample->count; row++)
    if (row->count != header->count + 1 || row->start[0] != '"' || row->is_all_quoted) return false;
  return header->is_all_quoted && sample->count > 1 && strchr(" \t", sample->rows->delimiter);
}

/* ---- Titles ---- */

static int64_t most_filled(const ty_csv_sample *sample) {
  int64_t most = 0;
  for (int i = 0; i < sample->count; i++)
    if (sample->at[i].count == sample->width) most = ty_max(most, sample->at[i].filled);
  return most;
}

/* A title can fill as many cells as the header, if it was typed with a comma or has a number beside it. */
static bool is_wide_title(const ty_csv_sample *sample, const ty_sampled_row *row, int64_t filled) {
  const ty_sampled_row *last = &sample->at[sample->count - 1];
  if (row == last || row->cells[0].kind != TY_CELL_TEXT) return false;
  if (row->is_setting) return !last->is_setting && row[1].texts > 0;
  if (row[1].numbers > 0 || row[1].is_sentence) return false;
  return (row->is_sentence && !last->is_sentence) || (row == sample->at && row->numbers > 0 && row->filled < filled);
}

/* Above a sure header, any text that takes much less room than the table is a title. So is "Samples:,100". */
static int count_sparse_rows(const ty_csv_sample *sample, int64_t filled) {
  int count = 0;
  for (const ty_sampled_row *row = sample->at; count < sample->count; row++, count++) {
    if (row->texts == 0 && row->filled > 1) break;
    bool is_narrow = row->count < sample->width && row->filled < filled;
    bool is_series = row->count == 2 && row->cells[0].kind == TY_CELL_EMPTY;
    if (!is_narrow && (2 * row->filled > filled || is_series) && !is_wide_title(sample, row, filled)) break;
  }
  return count;
}

/* A single column of numbers or dates may start with several lines of words. Only an empty line before the last of them
 * shows that it is the header, and not a slip in the data. */
static ty_status count_titles_of_column(const ty_csv_sample *sample, int *count) {
  int words = 0, values = 0;
  while (words < sample->count && sample->at[words].texts > 0 && !sample->at[words].has_date) words++;
  *count = 0;
  for (const ty_sampled_row *row = sample->at + words; row < sample->at + sample->count; row++) {
    if (row->texts > 0 && (!row->has_date || row->is_all_quoted)) return TY_OK;
    values += row->texts + row->numbers;
  }
  if (words < 2 || values == 0 || sample->options->strings) return TY_OK;
  const ty_sampled_row *last = &sample->at[words - 1];
  *count = words - 1;
  if (last->follows_gap) return TY_OK;
  return TY_BAD_LINE(sample->rows->text, last->start,
                     "it could be a header below a title, or text among the data; give skip = %" PRId64
                     " for the first, or skip = 0",
                     ty_csv_line_number(sample->rows->text, last->start) - 1);
}

/* Whether lone cells above the row `next` can be nothing but a title. They might be a header with names missing, or
 * that of one column whose cells have the delimiter in them. */
static bool is_clearly_title(const ty_csv_sample *sample, int next, verdict below) {
  const ty_sampled_row *title = &sample->at[next - 1], *row = &sample->at[next];
  bool is_padded = title->count > 1;
  if (below == UNCLEAR || below == SURE_HEADER || row->follows_gap || title->start[0] == '#') return true;
  if (below == LIKELY_HEADER) return is_padded && sample->width > 2;
  bool has_other_delimiter = title->start + strcspn(title->start, ",;\t|") < title->end;
  return !has_other_delimiter && sample->rows->delimiter != ' ' && !ty_csv_is_one_number(row->start);
}

static ty_status unclear_title(const char *text, const ty_sampled_row *title, const ty_sampled_row *next) {
  const char *otherwise = "the table has one column, name another 'delimiter'";
  if (ty_csv_is_one_number(next->start)) otherwise = "the table has one column, name its 'decimal'";
  if (title->count > 1) otherwise = "it is the header, give skip = 0";
  return TY_BAD_LINE(text, title->start,
                     "it fills one cell, and the next row has %" PRId64 "; if it is a title, give skip = %" PRId64
                     "; if %s",
                     next->count, ty_csv_line_number(text, title->end) - 1, otherwise);
}

static ty_status count_titles(const ty_csv_sample *sample, int *count) {
  int64_t filled = most_filled(sample);
  if (filled == 1) return count_titles_of_column(sample, count);
  *count = count_sparse_rows(sample, filled);
  if (*count < sample->count && judge_at(sample, *count) == SURE_HEADER) return TY_OK;

  *count = 0;
  while (*count < sample->count && sample->at[*count].filled == 1 && sample->at[*count].cells[0].kind == TY_CELL_TEXT)
    ++*count;
  if (*count == sample->count || sample->at[*count].count == 1) *count = 0;
  if (*count == 0) return TY_OK;
  verdict below = judge_at(sample, *count);
  bool ends_in_header = sample->options->header == TY_HEADER_PRESENT && below == DATA;
  *count -= ends_in_header;
  if (ends_in_header || is_clearly_title(sample, *count, below)) return TY_OK;
  return unclear_title(sample->rows->text, &sample->at[*count - 1], &sample->at[*count]);
}

/* ---- The layout ---- */

static ty_status find_header(const ty_csv_sample *sample, int titles, const char **header) {
  const ty_sampled_row *first = &sample->at[titles];
  bool is_present = sample->options->header == TY_HEADER_PRESENT;
  verdict found = judge_at(sample, titles);
  if (titles == 0 && (found == DATA || (found == LIKELY_HEADER && !is_present && !first->is_all_quoted)))
    TY_TRY(find_header_in_comment(sample, header));
  if (*header && found == DATA) return TY_OK;
  if (*header)
    return TY_BAD_LINE(sample->rows->text, first->start,
                       "either it or the comment above it is the header; give header = true for this line, or else "
                       "the list of names");
  if (found == UNCLEAR && !is_present)
    return TY_BAD_LINE(sample->rows->text, first->start,
                       "it could be a header or data; give header = true, or header = false");
  if (found >= LIKELY_HEADER || is_present) *header = first->start;
  return TY_OK;
}

/* In a column of text, "# 1" is a cell like any other. And where all cells are text, so is a row of "". */
static void choose_lines_to_skip(const ty_csv_sample *sample, int first_of_data, int64_t width) {
  bool has_numbers = false;
  for (int i = first_of_data; i < sample->count; i++) has_numbers |= sample->at[i].numbers > 0;
  sample->rows->skips_comments = contents_of(sample, first_of_data, 0) >= DATES || sample->rows->delimiter == ' ';
  sample->rows->keeps_empty_strings = !has_numbers || width == 1;
}

ty_status ty_csv_find_layout(ty_csv_rows *rows, const ty_csv_options *options, ty_csv_layout *layout) {
  ty_csv_sample *sample;
  TY_TRY(ty_host_scratch(sizeof *sample, &sample));
  sample->rows = rows;
  sample->options = options;
  TY_TRY(ty_csv_take_sample(sample));
  if (sample->count == 0) return TY_BAD_FILE("the file has no rows%s", options->skip > 0 ? " after those skipped" : "");

  if (options->header != TY_HEADER_ABSENT && has_row_names(sample)) {
    *layout = (ty_csv_layout){sample->at->start, sample->at[1].start, sample->at->end, sample->at[1].count, true};
    return TY_OK;
  }
  int titles = 0;
  const char *header = NULL;
  if (options->header != TY_HEADER_ABSENT && options->skip < 0) TY_TRY(count_titles(sample, &titles));
  if (options->header != TY_HEADER_ABSENT) TY_TRY(find_header(sample, titles, &header));
  const ty_sampled_row *first = &sample->at[titles];
  bool is_header = header == first->start;
  *layout =
      (ty_csv_layout){header, header ? header : first->start, is_header ? first->end : first->start, first->count};
  choose_lines_to_skip(sample, titles + is_header, first->count);
  return TY_OK;
}
