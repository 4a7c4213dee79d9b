/* Writing a table, so that it reads back the same: every string is quoted, and every float has a point or an exponent.
 */
#include "base/utf8.h"
#include "core/dispatch.h"
#include "io/csv.h"

#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 256 << 10 };

typedef struct {
  const ty_scalar *name; /* or NULL */
  const char *elements;
  int64_t stride; /* in bytes */
  ty_dtype dtype;
} column;

typedef struct {
  column *columns;
  int64_t width, height;
} table;

/* ---- Columns ---- */

static ty_status on_host(const ty_tensor *tensor, const ty_tensor **readable) {
  ty_tensor *copy = NULL;
  if (ty_is_complex(tensor->dtype)) return TY_REFUSE("a cell cannot hold a complex number; save its parts as columns");
  if (!ty_is_on_cpu(tensor)) TY_TRY(ty_to(tensor, TY_CPU_DEVICE, tensor->dtype, false, &copy));
  *readable = copy ? copy : tensor;
  return ty_storage_await((*readable)->storage, NULL, false);
}

static ty_status make_columns(table *self, int64_t width, const ty_named_values *names) {
  if (width < 1 || width > TY_CSV_MOST_COLUMNS)
    return TY_REFUSE("a table must have from 1 to %d columns, got %" PRId64, TY_CSV_MOST_COLUMNS, width);
  if (names && names->count != width)
    return TY_REFUSE("the option 'columns' has %" PRId64 " names, for %" PRId64 " columns", names->count, width);
  self->width = width;
  return ty_host_scratch(width * (int64_t)sizeof *self->columns, &self->columns);
}

static ty_status columns_of_matrix(const ty_tensor *matrix, const ty_named_values *names, table *self) {
  int ndim = ty_ndim(matrix);
  if (ndim != 1 && ndim != 2)
    return TY_REFUSE("expected a vector or a matrix, got the shape %s", ty_shape_text(&matrix->shape).text);
  TY_TRY(make_columns(self, ndim == 2 ? matrix->shape.sizes[1] : 1, names));
  self->height = matrix->shape.sizes[0];
  if (!names && (matrix->dtype == TY_STRING || self->height == 0))
    return TY_REFUSE("%s only under a header, whose names the option 'columns' gives",
                     self->height == 0 ? "a table of no rows reads back" : "strings read back");
  TY_TRY(on_host(matrix, &matrix));
  for (int64_t i = 0; i < self->width; i++)
    self->columns[i] = (column){names ? &names->values[i] : NULL,
                                self->height > 0 ? ty_address(matrix) + i * ty_byte_stride(matrix, ndim - 1) : NULL,
                                ty_byte_stride(matrix, 0), matrix->dtype};
  return TY_OK;
}

static ty_status column_of_vector(const ty_tensor *vector, int64_t index, table *self) {
  if (ty_ndim(vector) != 1) return TY_REFUSE("expected a vector, got the shape %s", ty_shape_text(&vector->shape).text);
  if (index == 0) self->height = ty_numel(vector);
  if (ty_numel(vector) != self->height)
    return TY_REFUSE("it has %" PRId64 " rows, but '%.200s' has %" PRId64, ty_numel(vector), self->columns->name->bytes,
                     self->height);
  TY_TRY(on_host(vector, &vector));
  self->columns[index] =
      (column){self->columns[index].name, ty_address(vector), ty_byte_stride(vector, 0), vector->dtype};
  return TY_OK;
}

static ty_status columns_by_name(const ty_contents *contents, const ty_named_values *order, table *self) {
  ty_scalar *names;
  TY_TRY(make_columns(self, contents->count, order));
  TY_TRY(ty_host_scratch(self->width * (int64_t)sizeof *names, &names));
  for (int64_t i = 0; i < self->width; i++) {
    const char *name = order ? order->values[i].bytes : contents->tensors[i].name;
    const ty_named_tensor *found =
        bsearch(&(ty_named_tensor){name}, contents->tensors, (size_t)self->width, sizeof *found, ty_compare_names);
    if (!found) return TY_REFUSE("the option 'columns' has '%.200s', which the table lacks", name);
    names[i] = (ty_scalar){TY_SCALAR_STRING, .bytes = name, .length = strlen(name)};
    self->columns[i].name = &names[i];
    TY_TRY(ty_failing_in("column", name, column_of_vector(found->tensor, i, self)));
  }
  return TY_OK;
}

static ty_status check_names(const table *self) {
  json_auto_t *taken = json_object();
  if (!taken) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; i < self->width; i++) {
    const char *name = self->columns[i].name->bytes;
    if (!*name) return TY_REFUSE("the name of column %" PRId64 " is empty", i + 1);
    if (json_object_get(taken, name)) return TY_REFUSE("the option 'columns' has '%.200s' twice", name);
    TY_TRY(ty_json_put(taken, name, json_null()));
  }
  return TY_OK;
}

/* ---- Cells ---- */

typedef struct {
  ty_atomic_file *file;
  char *bytes;
  int64_t size;
} buffer;

static ty_status flush(buffer *out) {
  int64_t size = out->size;
  out->size = 0;
  return ty_atomic_file_write(out->file, out->bytes, size);
}

static ty_status put(buffer *out, char byte) {
  out->bytes[out->size++] = byte;
  return out->size > BUFFER_BYTES - TY_CSV_NUMBER_BYTES - 1 ? flush(out) : TY_OK;
}

static ty_status put_string(buffer *out, ty_scalar string) {
  if (memchr(string.bytes, 0, string.length) || ty_utf8_prefix(string.bytes, string.length) < string.length)
    return TY_REFUSE("a string must be UTF-8, without zero bytes");
  TY_TRY(put(out, '"'));
  if (ty_csv_needs_apostrophe(string.bytes, string.length)) TY_TRY(put(out, '\''));
  for (size_t i = 0; i < string.length; i++) {
    if (string.bytes[i] == '"') TY_TRY(put(out, '"'));
    TY_TRY(put(out, string.bytes[i]));
  }
  return put(out, '"');
}

/* There is always room for a number. */
static ty_status put_cell(buffer *out, ty_scalar value, ty_dtype dtype) {
  char *text = out->bytes + out->size;
  if (value.kind == TY_SCALAR_STRING) return put_string(out, value);
  if (value.kind == TY_SCALAR_FLOAT)
    out->size += ty_csv_format_real(value.real, dtype != TY_FLOAT64, text);
  else
    out->size += sprintf(text, dtype == TY_UINT64 ? "%" PRIu64 : "%" PRId64, value.integer);
  return TY_OK;
}

static ty_status put_rows(buffer *out, const table *self, char delimiter) {
  for (int64_t row = self->columns->name ? -1 : 0; row < self->height; row++)
    for (int64_t i = 0; i < self->width; i++) {
      const column *from = &self->columns[i];
      ty_scalar value = row < 0 ? *from->name : ty_load_scalar(from->elements + row * from->stride, from->dtype);
      ty_status status = put_cell(out, value, from->dtype);
      if (status == TY_BAD_ARGUMENT)
        return TY_REFUSE("row %" PRId64 " of column %" PRId64 ": %s", row + 1, i + 1, ty_error_message());
      TY_TRY(status);
      TY_TRY(put(out, i + 1 < self->width ? delimiter : '\n'));
    }
  return flush(out);
}

static ty_status write_table(ty_atomic_file *file, const ty_contents *contents, const ty_options *options,
                             char delimiter) {
  const ty_named_values *names = NULL;
  table self;
  buffer out = {file};
  TY_TRY(ty_texts_option(options, "columns", &names));
  if (contents->count == 1 && !contents->tensors->name)
    TY_TRY(columns_of_matrix(contents->tensors->tensor, names, &self));
  else
    TY_TRY(columns_by_name(contents, names, &self));
  if (self.columns->name) TY_TRY(check_names(&self));
  TY_TRY(ty_host_scratch(BUFFER_BYTES, &out.bytes));
  return put_rows(&out, &self, delimiter);
}

ty_status ty_write_csv(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  return write_table(file, contents, &request->options, ',');
}

ty_status ty_write_tsv(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  return write_table(file, contents, &request->options, '\t');
}
