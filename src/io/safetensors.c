/* .safetensors: the header's size in 8 bytes, the header, then the elements. The header is JSON, and gives each name a
 * dtype, a shape and a range of the bytes that follow. The ranges must cover those bytes exactly once. */
#include "io/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"

enum { ALIGNMENT = 8 };

/* ---- One tensor's entry ---- */

typedef struct {
  const char *name;
  const json_t *fields;
  int64_t begin, end;
} entry;

static bool is_count(const json_t *value) { return json_is_integer(value) && json_integer_value(value) >= 0; }

static ty_status parse_range(entry *tensor) {
  const json_t *range = json_object_get(tensor->fields, "data_offsets");
  const json_t *begin = json_array_get(range, 0), *end = json_array_get(range, 1);
  tensor->begin = json_integer_value(begin);
  tensor->end = json_integer_value(end);
  if (json_array_size(range) == 2 && is_count(begin) && is_count(end) && tensor->begin <= tensor->end) return TY_OK;
  return TY_BAD_FILE("its data_offsets are not a start and an end");
}

static ty_status parse_dtype(const json_t *value, ty_encoding *encoding) {
  const char *name = json_string_value(value);
  if (!ty_json_is_name(value)) return TY_BAD_FILE("it has no dtype");
  TY_EACH_DTYPE(dtype)
    if (ty_dtypes[dtype].safetensors && strcmp(name, ty_dtypes[dtype].safetensors) == 0)
      *encoding = (ty_encoding){.dtype = dtype, ty_size_of(dtype)};
  if (ty_float8_named(name)) *encoding = (ty_encoding){.dtype = TY_BFLOAT16, 1, .float8 = ty_float8_named(name)};
  if (encoding->element_bytes > 0) return TY_OK;
  return TY_BAD_FILE("cannot load the dtype '%.40s'", name);
}

static ty_status parse_shape(const json_t *sizes, ty_shape *shape) {
  if (!json_is_array(sizes)) return TY_BAD_FILE("it has no shape");
  if (ty_check_ndim((int64_t)json_array_size(sizes)) != TY_OK) return TY_FILE_ERROR;
  shape->ndim = (int)json_array_size(sizes);
  for (int axis = 0; axis < shape->ndim; axis++) {
    const json_t *size = json_array_get(sizes, (size_t)axis);
    if (!is_count(size)) return TY_BAD_FILE("size %d of its shape is not a whole number from 0 up", axis + 1);
    shape->sizes[axis] = json_integer_value(size);
  }
  return TY_OK;
}

/* `data` is at the end of the header. */
static ty_status read_tensor(ty_loader *loader, ty_source data, const entry *tensor) {
  ty_encoding encoding = {0};
  int64_t size;
  TY_TRY(parse_dtype(json_object_get(tensor->fields, "dtype"), &encoding));
  TY_TRY(parse_shape(json_object_get(tensor->fields, "shape"), &encoding.shape));
  TY_TRY(ty_encoded_size(&encoding, &size));
  if (size != tensor->end - tensor->begin)
    return TY_BAD_FILE("its shape %s takes %" PRId64 " bytes, but its data_offsets span %" PRId64,
                       ty_shape_text(&encoding.shape).text, size, tensor->end - tensor->begin);
  data.position += tensor->begin;
  return ty_loader_add(loader, tensor->name, &data, &encoding);
}

/* ---- Reading ---- */

static int compare_ranges(const void *left, const void *right) {
  const entry *a = left, *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

/* In the order of the file. */
static ty_status list_entries(json_t *header, entry *entries, int64_t *count) {
  const char *name;
  json_t *fields;
  json_object_foreach(header, name, fields) {
    if (strcmp(name, METADATA) == 0) continue;
    entries[*count] = (entry){name, fields};
    TY_TRY(ty_failing_in("tensor", name, parse_range(&entries[(*count)++])));
  }
  qsort(entries, (size_t)*count, sizeof *entries, compare_ranges);
  return TY_OK;
}

static ty_status check_ranges(const ty_source *data, const entry *entries, int64_t count) {
  int64_t end = 0;
  for (int64_t i = 0; i < count; end = entries[i++].end) {
    if (entries[i].begin < end)
      return TY_BAD_FILE("the tensors '%.200s' and '%.200s' overlap", entries[i - 1].name, entries[i].name);
    if (entries[i].begin > end)
      return TY_BAD_FILE("there is a gap of %" PRId64 " bytes before the tensor '%.200s'", entries[i].begin - end,
                         entries[i].name);
  }
  TY_TRY(ty_check_holds(data, end, "tensors"));
  if (ty_bytes_left(data) == end) return TY_OK;
  return TY_BAD_FILE("the file goes on for %" PRId64 " bytes after its last tensor", ty_bytes_left(data) - end);
}

static ty_status read_entries(ty_loader *loader, const ty_source *data, json_t *header, json_t *names, entry *entries) {
  int64_t count = 0;
  TY_TRY(list_entries(header, entries, &count));
  TY_TRY(check_ranges(data, entries, count));
  for (const entry *tensor = entries; tensor < entries + count; tensor++) {
    bool wanted = json_object_get(names, tensor->name);
    if (!names) TY_TRY(ty_loader_wants(loader, tensor->name, &wanted));
    if (wanted) TY_TRY(ty_failing_in("tensor", tensor->name, read_tensor(loader, *data, tensor)));
  }
  return TY_OK;
}

/* Those in `names`, or with NULL those that the loader wants. */
static ty_status read_tensors(ty_loader *loader, const ty_source *data, json_t *header, json_t *names) {
  entry *entries = calloc(json_object_size(header) + 1, sizeof *entries);
  ty_status status = entries ? read_entries(loader, data, header, names, entries) : TY_NO_HOST_MEMORY();
  free(entries);
  return status;
}

static ty_status read_header(ty_source *file, json_t **header) {
  uint64_t size;
  TY_TRY(ty_read(file, &size, sizeof size, "header's size"));
  if (size > UINT32_MAX && (ty_recognise(&size, sizeof size) || ty_is_plain_text(&size, sizeof size)))
    return ty_wrong_format("a .safetensors file", &size, sizeof size);
  return ty_read_json(file, (int64_t)size, "header", header);
}

/* The header is an object, and its size is far below 2^32. */
bool ty_is_safetensors(const uint8_t *start, int64_t size) {
  return size > 8 && memcmp(start + 4, "\0\0\0\0", 4) == 0 && ty_is_json_object(start + 8, size - 8);
}

ty_status ty_read_safetensors(ty_loader *loader, ty_source *file) {
  json_auto_t *header = NULL;
  TY_TRY(read_header(file, &header));
  TY_TRY(ty_loader_set_metadata(loader, json_object_get(header, METADATA)));
  return read_tensors(loader, file, header, NULL);
}

ty_status ty_read_safetensors_shard(ty_loader *loader, ty_source *file, json_t *names) {
  json_auto_t *header = NULL;
  TY_TRY(read_header(file, &header));
  for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
    const char *name = json_object_iter_key(at);
    if (!json_object_get(header, name) || strcmp(name, METADATA) == 0) return ty_shard_lacks(name);
  }
  return read_tensors(loader, file, header, names);
}

/* ---- Writing ---- */

static ty_status describe_metadata(json_t *metadata, const ty_metadata_entry *given) {
  if (given->value.kind != TY_SCALAR_STRING) return TY_REFUSE("the format holds only strings there");
  if (json_object_get(metadata, given->name)) return TY_REFUSE("it is given twice");
  TY_TRY(ty_check_utf8(given->name, strlen(given->name), "name"));
  TY_TRY(ty_check_utf8(given->value.bytes, given->value.length, "value"));
  return ty_json_put(metadata, given->name, json_stringn_nocheck(given->value.bytes, given->value.length));
}

static ty_status describe_tensor(json_t *header, const ty_named_tensor *named, int64_t *offset) {
  const ty_tensor *tensor = named->tensor;
  json_int_t begin = *offset;
  if (!ty_dtypes[tensor->dtype].safetensors)
    return TY_REFUSE(".safetensors has no %s; .npz and .npy have",
                     tensor->dtype == TY_STRING ? "strings" : ty_dtype_name(tensor->dtype));
  if (strcmp(named->name, METADATA) == 0) return TY_REFUSE("the format keeps that name for its metadata");
  if (__builtin_add_overflow(*offset, ty_nbytes(tensor), offset)) return TY_REFUSE("no file can be that large");
  json_t *fields = json_pack("{s:s, s:[], s:[II]}", "dtype", ty_dtypes[tensor->dtype].safetensors, "shape",
                             "data_offsets", begin, (json_int_t)*offset);
  TY_TRY(ty_json_put(header, named->name, fields));
  for (int axis = 0; axis < ty_ndim(tensor); axis++)
    if (json_array_append_new(json_object_get(fields, "shape"), json_integer(tensor->shape.sizes[axis])) != 0)
      return TY_NO_HOST_MEMORY();
  return TY_OK;
}

static ty_status describe_all(json_t *header, const ty_contents *contents) {
  if (contents->metadata) TY_TRY(ty_json_put(header, METADATA, json_object()));
  for (int64_t i = 0; contents->metadata && i < contents->metadata_count; i++) {
    const ty_metadata_entry *given = &contents->metadata[i];
    TY_TRY(ty_failing_in("metadata", given->name, describe_metadata(json_object_get(header, METADATA), given)));
  }
  for (int64_t i = 0, offset = 0; i < contents->count; i++)
    TY_TRY(ty_failing_in("tensor", contents->tensors[i].name, describe_tensor(header, &contents->tensors[i], &offset)));
  return TY_OK;
}

static ty_status write_padded(ty_atomic_file *file, const char *text) {
  uint64_t length = strlen(text), size = ty_round_up(length, ALIGNMENT);
  TY_TRY(ty_check_json_size(size, "header"));
  TY_TRY(ty_atomic_file_write(file, &size, sizeof size));
  TY_TRY(ty_atomic_file_write(file, text, (int64_t)length));
  return ty_atomic_file_write(file, "        ", (int64_t)(size - length));
}

static ty_status write_header(ty_atomic_file *file, const ty_contents *contents) {
  json_auto_t *header = json_object();
  TY_TRY(header ? describe_all(header, contents) : TY_NO_HOST_MEMORY());
  char *text = ty_json_text(header);
  ty_status status = text ? write_padded(file, text) : TY_NO_HOST_MEMORY();
  free(text);
  return status;
}

/* With the widest elements first, every tensor is aligned for readers that map the file. */
static int compare_widths(const void *a, const void *b) {
  int wider =
      ty_size_of(((const ty_named_tensor *)b)->tensor->dtype) - ty_size_of(((const ty_named_tensor *)a)->tensor->dtype);
  return wider != 0 ? wider : ty_compare_names(a, b);
}

ty_status ty_write_safetensors(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  (void)request;
  if (contents->count > 0) qsort(contents->tensors, (size_t)contents->count, sizeof *contents->tensors, compare_widths);
  TY_TRY(write_header(file, contents));
  for (int64_t i = 0; i < contents->count; i++) {
    ty_encoding encoding;
    TY_TRY(ty_choose_encoding(contents->tensors[i].tensor, &encoding));
    TY_TRY(ty_atomic_file_write_elements(file, contents->tensors[i].tensor, &encoding));
  }
  return TY_OK;
}
