/* NumPy's .npy: a signature, a version, the header's size, the header, then the elements. The header is a Python
 * literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "io/formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"

enum { SIGNATURE_SIZE = sizeof SIGNATURE - 1, LARGEST_HEADER = 1 << 20, ALIGNMENT = 64 };

/* ---- Python literals. The text ends in a zero, and each function moves past what it takes. ---- */

typedef struct {
  char text[32];
} word;

static bool take(const char **at, const char *token) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  return true;
}

static ty_status expected(const char *what, const char *at) {
  if (!*at) return TY_BAD_FILE("the header is malformed: expected %s at its end", what);
  int shown = 0;
  while (shown < 20 && at[shown] >= ' ' && at[shown] <= '~') shown++;
  return TY_BAD_FILE("the header is malformed: expected %s at \"%.*s\"", what, shown, at);
}

static bool take_word(const char **at, word *found) {
  take(at, "u"); /* Python 2 */
  const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
  if (!end) return false;
  snprintf(found->text, sizeof found->text, "%.*s", (int)(end - *at - 1), *at + 1);
  *at = end + 1;
  return true;
}

static bool take_count(const char **at, int64_t *count) {
  take(at, "");
  if (**at < '0' || **at > '9') return false;
  const char *next = *at;
  for (*count = 0; *next >= '0' && *next <= '9'; next++)
    if (__builtin_mul_overflow(*count, 10, count) || __builtin_add_overflow(*count, *next - '0', count)) return false;
  *at = next + (*next == 'L'); /* Python 2 */
  return true;
}

/* ---- The header's fields ---- */

static const char *unsupported_kind(char letter) {
  switch (letter) {
  case 'O': return "pickled Python objects";
  case 'c': return "complex numbers of extended precision";
  case 'V': return "raw records, which is also how NumPy saves bfloat16";
  case 'M': return "dates";
  case 'm': return "time spans";
  default: return "elements of a type that Tycho lacks";
  }
}

static bool is_string_type(const char *code, ty_encoding *encoding) {
  int64_t width;
  if (*code != 'S' && *code != 'U') return false;
  encoding->utf32 = *code++ == 'U';
  if (!take_count(&code, &width) || *code || width > INT32_MAX) return false;
  encoding->dtype = TY_STRING;
  encoding->element_bytes = encoding->utf32 ? 4 * width : width;
  return true;
}

static ty_status parse_type(const char **at, ty_encoding *encoding) {
  word type;
  if (take(at, "[") || take(at, "(")) return TY_BAD_FILE("cannot load a record array, also called a structured array");
  if (!take_word(at, &type)) return expected("a type", *at);
  const char *code = type.text + (type.text[0] && strchr("<>|=", type.text[0]));
  encoding->big_endian = type.text[0] == '>';
  if (is_string_type(code, encoding)) return TY_OK;
  TY_EACH_DTYPE(dtype) {
    if (!ty_dtypes[dtype].npy || strcmp(code, ty_dtypes[dtype].npy) != 0) continue;
    encoding->dtype = dtype;
    encoding->element_bytes = ty_size_of(dtype);
    return TY_OK;
  }
  return TY_BAD_FILE("cannot load an array of %s ('%s')", unsupported_kind(*code), type.text);
}

static ty_status parse_order(const char **at, ty_encoding *encoding) {
  encoding->column_major = take(at, "True");
  return encoding->column_major || take(at, "False") ? TY_OK : expected("True or False", *at);
}

static ty_status parse_shape(const char **at, ty_encoding *encoding) {
  int64_t ndim = 0, size;
  if (!take(at, "(")) return expected("a shape", *at);
  for (bool goes_on = true; !take(at, ")"); goes_on = take(at, ","), ndim++) {
    if (!goes_on || !take_count(at, &size)) return expected(goes_on ? "a size from 0 to 2^63 - 1" : "')'", *at);
    if (ndim < TY_MAX_DIMS) encoding->shape.sizes[ndim] = size;
  }
  encoding->shape.ndim = (int)ndim;
  return ty_check_ndim(ndim) == TY_OK ? TY_OK : TY_FILE_ERROR;
}

static const struct {
  const char *name;
  ty_status (*parse)(const char **at, ty_encoding *encoding);
} FIELDS[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static ty_status parse_field(const char **at, bool *seen, ty_encoding *encoding) {
  word name;
  if (!take_word(at, &name)) return expected("a name", *at);
  if (!take(at, ":")) return expected("':'", *at);
  for (int i = 0; i < TY_COUNT_OF(FIELDS); i++) {
    if (seen[i] || strcmp(name.text, FIELDS[i].name) != 0) continue;
    seen[i] = true;
    return FIELDS[i].parse(at, encoding);
  }
  return TY_BAD_FILE("the header has an unknown or repeated field '%s'", name.text);
}

static ty_status parse_header(const char *at, ty_encoding *encoding) {
  bool seen[TY_COUNT_OF(FIELDS)] = {false};
  if (!take(&at, "{")) return expected("'{'", at);
  for (bool goes_on = true; !take(&at, "}"); goes_on = take(&at, ","))
    TY_TRY(goes_on ? parse_field(&at, seen, encoding) : expected("'}'", at));
  if (take(&at, "") && *at) return expected("nothing more", at);
  for (int i = 0; i < TY_COUNT_OF(FIELDS); i++)
    if (!seen[i]) return TY_BAD_FILE("the header lacks the field '%s'", FIELDS[i].name);
  return TY_OK;
}

/* ---- Reading ---- */

static ty_status read_header_size(ty_source *source, uint32_t *size) {
  uint8_t start[SIGNATURE_SIZE + 2] = {0};
  int64_t got = ty_min(ty_bytes_left(source), (int64_t)sizeof start);
  TY_TRY(ty_read(source, start, got, "signature"));
  if (memcmp(start, SIGNATURE, (size_t)ty_min(got, SIGNATURE_SIZE)) != 0)
    return ty_wrong_format("a .npy file", start, got);
  if (got < (int64_t)sizeof start) return TY_BAD_FILE("the file is cut off: it ends before its header");
  int major = start[SIGNATURE_SIZE], minor = start[SIGNATURE_SIZE + 1];
  if (major < 1 || major > 3 || minor != 0)
    return TY_BAD_FILE("version %d.%d of .npy is not one of 1.0, 2.0 and 3.0", major, minor);
  TY_TRY(ty_read(source, size, major == 1 ? 2 : 4, "header's size"));
  if (*size > LARGEST_HEADER)
    return TY_BAD_FILE("the header claims %" PRIu32 " bytes, and the limit is %d", *size, LARGEST_HEADER);
  return ty_check_holds(source, *size, "header");
}

static ty_status read_header(ty_source *source, ty_encoding *encoding) {
  uint32_t size = 0;
  TY_TRY(read_header_size(source, &size));
  char *text = calloc(size + 1, 1);
  if (!text) return TY_NO_HOST_MEMORY();
  ty_status status = ty_read(source, text, size, "header");
  if (status == TY_OK) status = parse_header(text, encoding);
  free(text);
  return status;
}

ty_status ty_read_npy_as(ty_loader *loader, const char *name, ty_source *source) {
  ty_encoding encoding = {0};
  int64_t size;
  TY_TRY(read_header(source, &encoding));
  /* The file's size would then put no limit on their number. */
  if (encoding.element_bytes == 0) return TY_BAD_FILE("cannot load strings of width 0");
  TY_TRY(ty_encoded_size(&encoding, &size));
  TY_TRY(ty_check_holds(source, size, "elements"));
  if (ty_bytes_left(source) > size && !source->is_stream)
    return TY_BAD_FILE("the file goes on for %" PRId64 " bytes after its %s tensor", ty_bytes_left(source) - size,
                       ty_shape_text(&encoding.shape).text);
  return ty_loader_add(loader, name, source, &encoding);
}

bool ty_is_npy(const uint8_t *start, int64_t size) { return TY_STARTS_WITH(start, size, SIGNATURE); }

ty_status ty_read_npy(ty_loader *loader, ty_source *file) {
  TY_TRY(ty_read_npy_as(loader, NULL, file));
  return ty_check_at_end(file);
}

/* ---- Writing ---- */

static word type_of(const ty_encoding *encoding) {
  word type;
  int64_t size = encoding->element_bytes;
  if (encoding->dtype == TY_STRING)
    snprintf(type.text, sizeof type.text, "%s%" PRId64, encoding->utf32 ? "<U" : "|S",
             encoding->utf32 ? size / 4 : size);
  else
    snprintf(type.text, sizeof type.text, "%c%s", size == 1 ? '|' : '<', ty_dtypes[encoding->dtype].npy);
  return type;
}

ty_status ty_make_npy_header(const ty_tensor *tensor, ty_npy_header *header) {
  enum { PREAMBLE = SIGNATURE_SIZE + 4 };
  if (ty_is_numeric(tensor->dtype) && !ty_dtypes[tensor->dtype].npy)
    return TY_REFUSE("NumPy's formats have no %s; .safetensors has", ty_dtype_name(tensor->dtype));
  TY_TRY(ty_choose_encoding(tensor, &header->encoding));
  TY_TRY(ty_encoded_size(&header->encoding, &header->elements_size));
  char *end = header->bytes + PREAMBLE;
  end += sprintf(end, "{'descr': '%s', 'fortran_order': False, 'shape': (", type_of(&header->encoding).text);
  for (int axis = 0; axis < ty_ndim(tensor); axis++)
    end += sprintf(end, "%s%" PRId64, axis > 0 ? ", " : "", tensor->shape.sizes[axis]);
  end += sprintf(end, "%s), }", ty_ndim(tensor) == 1 ? "," : "");
  while ((end + 1 - header->bytes) % ALIGNMENT != 0) *end++ = ' ';
  *end++ = '\n';
  header->size = end - header->bytes;
  uint16_t version_and_size[] = {1, (uint16_t)(header->size - PREAMBLE)};
  memcpy(mempcpy(header->bytes, SIGNATURE, SIGNATURE_SIZE), version_and_size, sizeof version_and_size);
  return TY_OK;
}

ty_status ty_write_npy(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  (void)request;
  ty_npy_header header;
  TY_TRY(ty_make_npy_header(contents->tensors[0].tensor, &header));
  TY_TRY(ty_atomic_file_write(file, header.bytes, header.size));
  return ty_atomic_file_write_elements(file, contents->tensors[0].tensor, &header.encoding);
}
