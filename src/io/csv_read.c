/* Reading a table. One pass takes every cell as a float64, and tallies what it was. A second one is only for the
 * columns that turn out to need something else. */
#include "core/dispatch.h"
#include "io/csv.h"

#include <stdio.h>

/* ---- Options ---- */

static ty_status mark_option(const ty_options *given, const char *name, const char *refused, char *mark) {
  const char *text = NULL;
  TY_TRY(ty_text_option(given, name, &text));
  if (!text) return TY_OK;
  *mark = text[0];
  if (strlen(text) == 1 && !(*mark & 0x80) && !strchr(refused, *mark)) return TY_OK;
  return TY_REFUSE("expected one ASCII character for the option '%s', and no quote or line break", name);
}

static ty_status header_option(const ty_options *given, ty_csv_options *options) {
  const ty_named_values *header = ty_find_option(given, "header");
  if (!header) return TY_OK;
  if (!header->is_list && header->values->kind != TY_SCALAR_BOOLEAN)
    return TY_REFUSE("expected a boolean or a list of names for the option 'header'");
  options->header = !header->is_list && header->values->integer ? TY_HEADER_PRESENT : TY_HEADER_ABSENT;
  return header->is_list ? ty_texts_option(given, "header", &options->names) : TY_OK;
}

static ty_status read_options(const ty_options *given, ty_csv_options *options) {
  const char *decimal = NULL;
  options->skip = -1;
  TY_TRY(ty_text_option(given, "encoding", &options->encoding));
  TY_TRY(mark_option(given, "delimiter", "\"\r\n", &options->delimiter));
  TY_TRY(ty_text_option(given, "decimal", &decimal));
  if (decimal && strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
    return TY_REFUSE("expected \".\" or \",\" for the option 'decimal'");
  if (decimal) options->decimal = decimal[0];
  TY_TRY(ty_integer_option(given, "skip", 0, INT32_MAX, &options->skip));
  TY_TRY(ty_texts_option(given, "strings", &options->strings));
  TY_TRY(ty_texts_option(given, "missing", &options->missing));
  return header_option(given, options);
}

/* ---- Rows ---- */

static int64_t without_empty_end(const ty_csv_rows *rows) {
  int64_t count = rows->count;
  while (count > 0 && rows->cells[count - 1].length == 0) count--;
  return count;
}

/* The columns at the end that have neither a name nor a value are only trailing delimiters. */
static ty_status trim_width(ty_csv_table *table) {
  ty_csv_rows *rows = &table->rows;
  int64_t most = table->layout.width;
  TY_TRY(ty_csv_row_at(rows, table->layout.first));
  int64_t used = ty_max(without_empty_end(rows), table->options.names ? table->options.names->count : 0);
  for (rows->next = table->layout.data; used < most && rows->count > 0; used = ty_max(used, without_empty_end(rows)))
    TY_TRY(ty_csv_next_row(rows));
  table->layout.width = ty_min(used, most);
  return TY_OK;
}

static ty_status ragged_row(const ty_csv_table *table) {
  const ty_csv_rows *rows = &table->rows;
  const char *hint = "";
  if (rows->delimiter == ',' && rows->count > table->layout.width)
    hint = "; a cell with a comma needs quotes, or another 'delimiter' or 'decimal'";
  else if (table->row_count == 0)
    hint = "; the option 'skip' can pass over a title, and 'delimiter' says what separates the cells";
  return TY_BAD_LINE(rows->text, rows->start, "it has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64 "%s",
                     rows->count, rows->count == 1 ? "" : "s", ty_csv_line_number(rows->text, table->layout.first),
                     table->layout.width, hint);
}

static ty_status next_row(ty_csv_table *table) {
  ty_csv_rows *rows = &table->rows;
  int64_t width = table->layout.width;
  do TY_TRY(ty_csv_next_row(rows));
  while (rows->count == 1 && width > 1 && rows->start[0] == '#' && (rows->skips_comments || rows->start[1] == ' '));
  return rows->count == 0 || (rows->count >= width && without_empty_end(rows) <= width) ? TY_OK : ragged_row(table);
}

/* No more rows can follow: each takes a line that is not empty, and a byte for each cell. */
static int64_t most_rows(const char *at, int64_t width) {
  int64_t length = (int64_t)strlen(at);
  return ty_min(ty_csv_count_filled_lines(at, length), (length + 1) / width);
}

/* ---- Names ---- */

/* `taken` has each name so far, with the number of its latest duplicate or null. */
static ty_status make_distinct(json_t *taken, const char **name) {
  json_int_t number = ty_max(json_integer_value(json_object_get(taken, *name)), 1);
  char *distinct;
  size_t size = strlen(*name) + 24;
  TY_TRY(ty_host_scratch((int64_t)size, &distinct));
  do snprintf(distinct, size, "%s_%" JSON_INTEGER_FORMAT, *name, ++number);
  while (json_object_get(taken, distinct));
  TY_TRY(ty_json_put(taken, *name, json_integer(number)));
  *name = distinct;
  return ty_json_put(taken, distinct, json_null());
}

static ty_scalar written_name(const ty_csv_table *table, int64_t index) {
  if (table->options.names) return table->options.names->values[index];
  index -= table->layout.has_row_names;
  return ty_csv_string(index < 0 ? &(ty_csv_cell){""} : &table->rows.cells[index]);
}

static ty_status copy_names(ty_csv_table *table) {
  enum { UNNAMED_BYTES = 16 };
  const ty_named_values *given = table->options.names;
  int64_t width = table->layout.width, size = width * UNNAMED_BYTES;
  char *next;
  if (!given) TY_TRY(ty_csv_row_at(&table->rows, table->layout.header));
  if (given && given->count != width)
    return TY_BAD_LINE(table->rows.text, table->layout.first,
                       "it has %" PRId64 " cells, but the option 'header' has %" PRId64 " names", width, given->count);
  for (int64_t i = 0; i < width; i++) size += (int64_t)written_name(table, i).length;
  TY_TRY(ty_host_scratch(size, &next));
  for (int64_t i = 0; i < width; i++) {
    ty_scalar name = written_name(table, i);
    table->columns[i] = (ty_csv_column){next, .is_named = name.length > 0};
    next = 1 + (name.length > 0 ? stpcpy(next, name.bytes) : next + sprintf(next, "column%d", (int)i + 1));
  }
  return TY_OK;
}

/* The names that the file gives come first, so that no made-up one takes their place. */
static ty_status name_columns(ty_loader *loader, ty_csv_table *table) {
  ty_csv_column *columns = table->columns, *end = columns + table->layout.width;
  json_auto_t *taken = json_object(), *strings = json_object();
  if (!taken || !strings) return TY_NO_HOST_MEMORY();
  TY_TRY(copy_names(table));
  for (int is_named = true; is_named >= 0; is_named--)
    for (ty_csv_column *column = columns; column < end; column++) {
      if (column->is_named != is_named) continue;
      size_t before = json_object_size(taken);
      TY_TRY(ty_json_put(taken, column->name, json_null()));
      column->is_duplicate = json_object_size(taken) == before;
    }
  for (ty_csv_column *column = columns; column < end; column++)
    if (column->is_duplicate) TY_TRY(make_distinct(taken, &column->name));
  for (int64_t i = 0; table->options.strings && i < table->options.strings->count; i++) {
    const char *name = table->options.strings->values[i].bytes;
    if (!json_object_get(taken, name))
      return TY_REFUSE("the option 'strings' has '%.200s', which no column is named", name);
    TY_TRY(ty_json_put(strings, name, json_null()));
  }
  for (ty_csv_column *column = columns; column < end; column++) {
    column->is_text = json_object_get(strings, column->name);
    TY_TRY(ty_loader_wants(loader, column->name, &column->is_wanted));
  }
  return TY_OK;
}

/* ---- The first pass ---- */

/* Floats may later become integers where they lie, and must then be in the arena that was asked for. */
static ty_status new_tensor(ty_loader *loader, const ty_shape *shape, ty_dtype dtype, ty_tensor **tensor) {
  ty_dtype asked = loader->decoder.dtype;
  bool becomes_integer = dtype == TY_FLOAT64 && (asked == TY_INT64 || asked == TY_UINT64);
  TY_TRY(ty_tensor_new(shape, dtype, ty_arena_to_fill(&loader->decoder, becomes_integer ? asked : dtype), tensor));
  return ty_storage_await(ty_adopt(*tensor)->storage, NULL, true);
}

/* The columns of a matrix share one tensor. */
static ty_status allocate(ty_loader *loader, ty_csv_table *table) {
  int64_t width = table->layout.width, capacity = ty_max(most_rows(table->layout.data, width), 1);
  ty_tensor *matrix = NULL;
  if (table->is_matrix) TY_TRY(new_tensor(loader, &(ty_shape){2, {capacity, width}}, TY_FLOAT64, &matrix));
  for (int64_t i = 0; i < width; i++) {
    ty_csv_column *column = &table->columns[i];
    if (matrix) *column = (ty_csv_column){.is_wanted = true, .tensor = matrix};
    if (!column->is_wanted) continue;
    if (!matrix) TY_TRY(new_tensor(loader, &(ty_shape){1, {capacity}}, TY_FLOAT64, &column->tensor));
    column->elements = (ty_csv_element *)ty_address(column->tensor) + (matrix ? i : 0);
  }
  return TY_OK;
}

static ty_status read_rows(ty_csv_table *table) {
  ty_csv_rows *rows = &table->rows;
  int64_t width = table->layout.width, stride = table->is_matrix ? width : 1;
  char decimal = ty_csv_usual_decimal(rows->delimiter);
  for (rows->next = table->layout.data;; table->row_count++) {
    TY_TRY(next_row(table));
    if (rows->count == 0) return TY_OK;
    for (int64_t i = 0; i < width; i++) {
      ty_csv_column *column = &table->columns[i];
      ty_csv_value value;
      ty_csv_read_cell(&rows->cells[i], &table->options, decimal, &value);
      ty_csv_tally(column, rows->start, &rows->cells[i], &value);
      if (column->is_wanted) column->elements[table->row_count * stride].real = value.real;
    }
  }
}

/* ---- Dtypes ---- */

static bool fits(const ty_csv_column *column, ty_dtype integers) {
  if (column->has_reals || column->has_gaps || column->numbers == 0) return false;
  return integers == TY_UINT64 ? !column->exceeds_uint64 && !column->has_negatives : !column->exceeds_int64;
}

/* Long integers that int64 cannot hold are identifiers, unless there are fractions among them. */
static ty_dtype dtype_of_column(const ty_csv_column *column, ty_dtype integers) {
  if (column->is_text) return TY_STRING;
  if (fits(column, integers)) return integers;
  if (fits(column, TY_INT64)) return TY_INT64;
  return column->has_large_integers && !column->has_reals ? TY_STRING : TY_FLOAT64;
}

static ty_status find_dtype_of_matrix(ty_csv_table *table, ty_dtype asked, ty_dtype integers, ty_dtype *dtype) {
  bool is_asked = asked != TY_DEFAULT_DTYPE, has_integers = is_asked && ty_is_integer(asked);
  for (int64_t i = 0; i < table->layout.width; i++)
    has_integers &= fits(&table->columns[i], integers) || !table->columns[i].is_filled;
  *dtype = has_integers ? integers : TY_FLOAT64;
  for (int64_t i = 0; i < table->layout.width && !has_integers && (!is_asked || ty_is_integer(asked)); i++)
    if (table->columns[i].long_integer && !table->columns[i].has_reals)
      return ty_csv_bad_cell(table, table->columns[i].long_integer, i,
                             "has more digits than a float64 matrix keeps; name the columns with the option 'header', "
                             "or give dtype = \"int64\", or \"float64\" to round it");
  return TY_OK;
}

static ty_status set_dtypes(ty_loader *loader, ty_csv_table *table) {
  ty_dtype asked = loader->decoder.dtype, integers = asked == TY_UINT64 ? TY_UINT64 : TY_INT64, dtype = TY_FLOAT64;
  if (table->is_matrix) TY_TRY(find_dtype_of_matrix(table, asked, integers, &dtype));
  for (ty_csv_column *column = table->columns; column < table->columns + table->layout.width; column++) {
    if (!column->is_wanted) continue;
    if (!table->is_matrix) dtype = dtype_of_column(column, integers);
    if (dtype == TY_STRING) {
      TY_TRY(new_tensor(loader, &(ty_shape){1, {table->row_count}}, TY_STRING, &column->tensor));
      column->elements = (ty_csv_element *)ty_address(column->tensor);
    }
    column->tensor->dtype = dtype;
    if (dtype == TY_FLOAT64) continue;
    column->needs_rereading |= dtype == TY_STRING || table->is_matrix || column->has_large_integers;
    for (int64_t row = 0; !column->needs_rereading && row < table->row_count; row++)
      column->elements[row].integer = (uint64_t)(int64_t)column->elements[row].real;
  }
  return TY_OK;
}

/* ---- The second pass ---- */

static ty_status store(const ty_csv_table *table, int64_t index, ty_csv_element *element) {
  const ty_csv_cell *cell = &table->rows.cells[index];
  const ty_csv_column *column = &table->columns[index];
  if (column->tensor->dtype == TY_STRING) return ty_string_store(&element->string, ty_csv_string(cell));
  ty_csv_value value;
  ty_csv_read_cell(cell, &table->options, column->decimal, &value);
  if (column->tensor->dtype == TY_FLOAT64)
    element->real = value.real;
  else
    element->integer = value.is_negative ? -value.magnitude : value.magnitude;
  return TY_OK;
}

static ty_status reread_rows(ty_csv_table *table) {
  int64_t width = table->layout.width, stride = table->is_matrix ? width : 1;
  bool is_needed = false;
  for (int64_t i = 0; i < width; i++) is_needed |= table->columns[i].needs_rereading;
  table->rows.next = table->layout.data;
  for (int64_t row = 0; is_needed && row < table->row_count; row++) {
    TY_TRY(next_row(table));
    for (int64_t i = 0; i < width; i++)
      if (table->columns[i].needs_rereading) TY_TRY(store(table, i, &table->columns[i].elements[row * stride]));
  }
  return TY_OK;
}

/* ---- Results ---- */

/* Empty columns between others stay, so that those keep their positions. */
static ty_status give_matrix(ty_loader *loader, const ty_csv_table *table) {
  ty_tensor view = *table->columns->tensor, *packed;
  int64_t first = 0;
  while (first < table->layout.width - 1 && !table->columns[first].is_filled) first++;
  ty_slice_axis(&view, 0, 0, table->row_count, 1);
  ty_slice_axis(&view, 1, first, table->layout.width - first, 1);
  if (first == 0) return ty_loader_share(loader, NULL, &view);
  TY_TRY(ty_loader_new(loader, NULL, &view.shape, view.dtype, &packed));
  return ty_copy(packed, &view, false);
}

/* With `keys` that pick none, all the names are listed. */
static ty_status give_columns(ty_loader *loader, const ty_csv_table *table) {
  bool lists_all = loader->keys && json_object_size(loader->keys) == 0;
  ty_scalar *names;
  int64_t count = 0;
  TY_TRY(ty_host_scratch(table->layout.width * (int64_t)sizeof *names, &names));
  for (const ty_csv_column *column = table->columns; column < table->columns + table->layout.width; column++) {
    if (!column->is_named && !column->is_filled && !json_object_get(loader->keys, column->name)) continue;
    if (column->is_wanted || lists_all)
      names[count++] = (ty_scalar){TY_SCALAR_STRING, .bytes = column->name, .length = strlen(column->name)};
    if (!column->is_wanted) continue;
    ty_tensor view = *column->tensor;
    ty_slice_axis(&view, 0, 0, table->row_count, 1);
    TY_TRY(ty_loader_share(loader, column->name, &view));
  }
  return ty_loader_add_list(loader, "columns", names, count);
}

static ty_status read_table(ty_loader *loader, ty_csv_table *table) {
  TY_TRY(ty_csv_find_layout(&table->rows, &table->options, &table->layout));
  if (!table->layout.has_row_names) TY_TRY(trim_width(table));
  table->is_matrix = !table->layout.header && !table->options.names;
  if (table->is_matrix && (loader->keys || table->options.strings))
    return TY_REFUSE("the file has no header, so its columns have no names; the option 'header' can list some");
  TY_TRY(ty_host_scratch(table->layout.width * (int64_t)sizeof *table->columns, &table->columns));
  if (!table->is_matrix) TY_TRY(name_columns(loader, table));
  TY_TRY(allocate(loader, table));
  TY_TRY(read_rows(table));
  TY_TRY(ty_csv_settle_columns(table));
  TY_TRY(set_dtypes(loader, table));
  TY_TRY(reread_rows(table));
  return table->is_matrix ? give_matrix(loader, table) : give_columns(loader, table);
}

static ty_status read_file(ty_loader *loader, ty_source *file, bool prefers_tabs) {
  ty_csv_table table = {.options.prefers_tabs = prefers_tabs};
  const char *text;
  TY_TRY(read_options(&loader->options, &table.options));
  TY_TRY(ty_csv_read_text(file, table.options.encoding, &text));
  TY_TRY(ty_csv_open_rows(text, &table.rows));
  ty_status status = read_table(loader, &table);
  ty_csv_close_rows(&table.rows);
  return status;
}

ty_status ty_read_csv(ty_loader *loader, ty_source *file) { return read_file(loader, file, false); }
ty_status ty_read_tsv(ty_loader *loader, ty_source *file) { return read_file(loader, file, true); }
