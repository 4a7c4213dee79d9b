/* The first rows of a file, and the delimiter that splits them best. */
#include "io/csv.h"

/* No title is longer than this, so a few rows after it are enough. */
enum { TITLE_BYTES = 16 << 10, LATER_ROWS = 4, SEARCHED_BYTES = 1 << 20 };

/* ---- Sampling ---- */

static bool is_date(const ty_csv_cell *cell) {
  size_t length = strspn(cell->bytes, "0123456789-/.:");
  return length >= strlen("12:30") && strcspn(cell->bytes, "-/.:") < length;
}

void ty_csv_sample_row(const ty_csv_sample *sample, ty_sampled_row *row) {
  const ty_csv_rows *rows = sample->rows;
  *row = (ty_sampled_row){rows->start,          rows->next,   rows->comment,
                          rows->count,          rows->filled, .follows_gap = rows->follows_gap,
                          .is_all_quoted = true};
  const char *delimiter = memchr(rows->start, rows->delimiter, (size_t)(rows->next - rows->start));
  row->is_sentence = delimiter && delimiter[1] == ' ' && strchr(",;", *delimiter);
  row->is_setting = rows->cells[0].length > 1 && rows->cells[0].bytes[rows->cells[0].length - 1] == ':';
  for (int i = 0; i < ty_min(rows->count, TY_SAMPLED_CELLS); i++) {
    const ty_csv_cell *cell = &rows->cells[i];
    ty_csv_value value;
    ty_csv_read_cell(cell, sample->options, ty_csv_usual_decimal(rows->delimiter), &value);
    bool is_label = value.kind == TY_CELL_INTEGER && value.real >= 0 && value.real <= INT16_MAX;
    bool is_text = value.kind == TY_CELL_TEXT, is_number = ty_csv_is_number(value.kind);
    row->cells[i] = (ty_sampled_cell){value.kind, is_label ? (int16_t)value.real : -1, is_text && is_date(cell)};
    row->has_date |= row->cells[i].is_date;
    row->texts += is_text;
    row->numbers += is_number;
    row->has_bare_text |= is_text && !cell->is_quoted;
    row->has_bare_number |= is_number && !cell->is_quoted;
    if (cell->length > 0 && (!cell->is_quoted || (is_number && strchr(cell->bytes, rows->delimiter))))
      row->is_all_quoted = false;
  }
}

static int64_t common_width(const ty_csv_sample *sample) {
  int64_t width = 1;
  for (int i = 0, most = 0; i < sample->count; i++) {
    int alike = 0;
    for (int other = 0; other < sample->count; other++) alike += sample->at[other].count == sample->at[i].count;
    if (sample->at[i].count > 1 && alike >= most) most = alike, width = sample->at[i].count;
  }
  return width;
}

/* After an error, the sample has the rows before it. */
static ty_status sample_with(ty_csv_sample *sample, char delimiter) {
  ty_csv_rows *rows = sample->rows;
  rows->delimiter = delimiter;
  sample->count = 0;
  ty_status status = ty_csv_row_at(rows, sample->start);
  for (int later = 0; status == TY_OK && rows->count > 0; status = ty_csv_next_row(rows)) {
    ty_csv_sample_row(sample, &sample->at[sample->count++]);
    later += rows->next - sample->start > TITLE_BYTES;
    if (sample->count == TY_SAMPLED_ROWS || later == LATER_ROWS) break;
  }
  sample->width = common_width(sample);
  sample->is_whole = status == TY_OK;
  return status;
}

/* ---- The delimiter ---- */

bool ty_csv_is_one_number(const char *line) {
  ty_csv_value value;
  ty_csv_parse(line, strcspn(line, "\r\n"), ',', false, &value);
  return ty_csv_is_number(value.kind);
}

/* The longest run of rows that the delimiter splits. The comma in "1,5;2" splits the data, but not the header. */
static int longest_run(const ty_csv_sample *sample) {
  int split = 0, run = 0, longest = 0;
  for (const ty_sampled_row *row = sample->at; row < sample->at + sample->count; row++) {
    split += row->count > 1;
    if (row->count == 1 && row->texts > 0) run = 0;
    if (row->count > 1 && (run > 0 || row->count == sample->width)) run++;
    longest = (int)ty_max(longest, run);
  }
  /* Otherwise it is just a character in a few cells of a single column. */
  bool ends_in_table = run >= 2 && (run > LATER_ROWS || sample->at[sample->count - 1].numbers > 0);
  return 2 * split >= sample->count || ends_in_table ? longest : 0;
}

/* Spaces are common in text, so they delimit only rows of numbers and quoted strings. */
static bool has_rows_of_numbers(const ty_csv_sample *sample) {
  int count = 0;
  bool is_last = false;
  for (const ty_sampled_row *row = sample->at; row < sample->at + sample->count; row++)
    count += is_last = row->count > 1 && !row->has_bare_text;
  return is_last || (count > 0 && 2 * count + 1 >= sample->count);
}

static bool is_one_column(const ty_csv_sample *sample) {
  const ty_sampled_row *first = sample->at, *last = &sample->at[sample->count - 1];
  if (sample->options->prefers_tabs && first->count == 1 && last->numbers == 0) return true;
  return sample->options->decimal == ',' && ty_csv_is_one_number(last->start) &&
         (first->count == 1 || ty_csv_is_one_number(first->start));
}

/* Excel takes the delimiter from a first line such as "sep=;". */
static char take_declared_delimiter(const char **start) {
  const char *line = *start;
  if (strncmp(line, "sep=", 4) != 0 || !line[4] || !strchr(",;\t|: ", line[4])) return 0;
  *start = ty_csv_next_line(line);
  return line[4];
}

static ty_status try_delimiter(ty_csv_sample *sample, char delimiter) {
  ty_status status = sample_with(sample, delimiter);
  return status == TY_FILE_ERROR ? TY_OK : status;
}

typedef struct {
  int run, numbers;
  int64_t width;
  bool starts_with_words;
} score;

static score score_of(const ty_csv_sample *sample, int run) {
  const ty_sampled_row *first = sample->at;
  while (first->count != sample->width) first++;
  return (score){run, sample->at[sample->count - 1].numbers, sample->width, first->numbers == 0};
}

static bool finds_more(score a, score b) { return a.starts_with_words && a.width >= b.width && a.numbers > b.numbers; }

/* In a tie the earlier delimiter wins, as it is rarer within cells. */
static bool beats(score later, score earlier) {
  return finds_more(later, earlier) || (later.run > earlier.run && !finds_more(earlier, later));
}

static ty_status choose_delimiter(ty_csv_sample *sample, char *chosen) {
  size_t length = strnlen(sample->start, SEARCHED_BYTES);
  score best = {0};
  *chosen = sample->options->prefers_tabs || sample->options->decimal == ',' ? '\t' : ',';
  for (const char *candidate = "\t;|,"; *candidate; candidate++) {
    if (!memchr(sample->start, *candidate, length)) continue;
    TY_TRY(try_delimiter(sample, *candidate));
    int run = longest_run(sample);
    if (run == 0 || (*candidate != '\t' && is_one_column(sample))) continue;
    score found = score_of(sample, run);
    if (beats(found, best)) best = found, *chosen = *candidate;
  }
  if (best.run > 0 || !memchr(sample->start, ' ', length)) return TY_OK;
  TY_TRY(try_delimiter(sample, ' '));
  if (has_rows_of_numbers(sample) && !is_one_column(sample)) *chosen = ' ';
  return TY_OK;
}

ty_status ty_csv_take_sample(ty_csv_sample *sample) {
  const char *text = sample->start = sample->rows->text;
  char delimiter = take_declared_delimiter(&sample->start);
  for (int64_t i = 0; i < sample->options->skip && *text; i++) text = ty_csv_next_line(text);
  if (text > sample->start) sample->start = text;
  if (sample->options->delimiter) delimiter = sample->options->delimiter;
  sample->rows->skips_comments = true;
  if (!delimiter) TY_TRY(choose_delimiter(sample, &delimiter));
  return sample->rows->delimiter == delimiter && sample->is_whole ? TY_OK : sample_with(sample, delimiter);
}
