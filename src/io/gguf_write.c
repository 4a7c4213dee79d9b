/* Writing GGUF, of version 3. What llama.cpp could not open is refused. */
#include "cpu/quantized/strips.h"
#include "io/gguf.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION = 3, MOST_DIMS = 4, LONGEST_TENSOR_NAME = 63 };

typedef struct {
  ty_named_tensor named; /* first, for ty_compare_names */
  ty_weight weight;
  ty_shape shape;
} entry;

typedef struct {
  ty_atomic_file *file;
  int64_t alignment;
  ty_tensor *strips, *blocks; /* buffers on the host */
} writer;

static ty_status pad(const writer *w) {
  static const char zeros[4096];
  for (int64_t left; (left = -w->file->position & (w->alignment - 1)) > 0;)
    TY_TRY(ty_atomic_file_write(w->file, zeros, ty_min(left, sizeof zeros)));
  return TY_OK;
}

/* ---- The header ---- */

static ty_status write_start(writer *w, const ty_full_contents *contents) {
  static const uint64_t no_keys;
  ty_gguf_header metadata = {NULL, contents->encoded_metadata, contents->encoded_size};
  ty_gguf_facts facts;
  if (!metadata.bytes) metadata = (ty_gguf_header){NULL, (char *)&no_keys, sizeof no_keys};
  if (ty_gguf_take_metadata(&metadata, NULL, &facts) != TY_OK) return TY_BAD_ARGUMENT;
  if (facts.parts > 1) return TY_REFUSE("the metadata's 'split.count' would make it one part of a model");
  if (contents->plain.count > TY_GGUF_MOST_NAMES)
    return TY_REFUSE(".gguf holds at most %d tensors", TY_GGUF_MOST_NAMES);
  w->alignment = facts.alignment;
  TY_TRY(ty_atomic_file_write(w->file, "GGUF", 4));
  TY_TRY(ty_atomic_file_write(w->file, &(uint32_t){VERSION}, sizeof(uint32_t)));
  TY_TRY(ty_atomic_file_write(w->file, &contents->plain.count, sizeof(int64_t)));
  return ty_atomic_file_write(w->file, metadata.bytes, metadata.position);
}

static int64_t bytes_of(const entry *tensor) {
  if (!tensor->weight.is_quantized) return ty_nbytes(tensor->named.tensor);
  return ty_strip_bytes(tensor->weight.format, tensor->shape.sizes[1]) / TY_STRIP_ROWS * tensor->weight.rows;
}

static ty_status write_entry(const writer *w, entry *tensor, int64_t *offset) {
  uint64_t length = strlen(tensor->named.name);
  uint32_t type;
  tensor->shape = tensor->named.tensor->shape;
  if (tensor->weight.is_quantized) TY_TRY(ty_quantized_shape(&tensor->weight, &tensor->shape));
  if (length > LONGEST_TENSOR_NAME) return TY_REFUSE("a name in .gguf has at most %d bytes", LONGEST_TENSOR_NAME);
  if (tensor->shape.ndim > MOST_DIMS) return TY_REFUSE(".gguf has at most %d dimensions", MOST_DIMS);
  TY_TRY(ty_gguf_number_of(&tensor->weight, &type));

  char fields[256], *end = mempcpy(mempcpy(fields, &length, sizeof length), tensor->named.name, length);
  end = mempcpy(end, &(uint32_t){(uint32_t)tensor->shape.ndim}, sizeof(uint32_t));
  for (int axis = tensor->shape.ndim; axis-- > 0;) end = mempcpy(end, &tensor->shape.sizes[axis], sizeof(int64_t));
  end = mempcpy(mempcpy(end, &type, sizeof type), offset, sizeof *offset);
  if (__builtin_add_overflow(*offset, ty_round_up((size_t)bytes_of(tensor), (size_t)w->alignment), offset))
    return TY_REFUSE("no file can be that large");
  return ty_atomic_file_write(w->file, fields, end - fields);
}

/* ---- Elements ---- */

static ty_status write_blocks(writer *w, const entry *matrix) {
  ty_host_strips piece = {matrix->weight.format, .columns = matrix->shape.sizes[1]};
  int64_t strip_bytes = ty_strip_bytes(piece.format, piece.columns), rows = matrix->weight.rows;
  int64_t step = ty_max(TY_PIECE_BYTES / ty_max(strip_bytes, 1), 1) * TY_STRIP_ROWS;
  for (int64_t first = 0; first < rows && strip_bytes > 0; first += step) {
    ty_tensor from = *matrix->named.tensor;
    piece.rows = ty_min(step, rows - first);
    ty_slice_axis(&from, 0, first / TY_STRIP_ROWS, ty_strips_for(piece.rows), 1);
    TY_TRY(ty_make_room(&w->strips, ty_nbytes(&from), !ty_is_on_cpu(&from)));
    TY_TRY(ty_make_room(&w->blocks, ty_nbytes(&from), false));
    ty_tensor on_host = *w->strips;
    ty_set_contiguous_shape(&on_host, &from.shape);
    TY_TRY(ty_copy(&on_host, &from, false));
    piece.data = ty_address(&on_host);
    ty_separate_blocks(&piece, ty_address(w->blocks));
    TY_TRY(ty_atomic_file_write(w->file, ty_address(w->blocks), strip_bytes / TY_STRIP_ROWS * piece.rows));
  }
  return TY_OK;
}

static ty_status write_elements(writer *w, const entry *tensor) {
  ty_encoding encoding;
  if (tensor->weight.is_quantized) return write_blocks(w, tensor);
  TY_TRY(ty_choose_encoding(tensor->named.tensor, &encoding));
  return ty_atomic_file_write_elements(w->file, tensor->named.tensor, &encoding);
}

static ty_status write_all(writer *w, const ty_full_contents *contents) {
  int64_t count = contents->plain.count, offset = 0;
  entry *entries;
  TY_TRY(write_start(w, contents));
  TY_TRY(ty_host_scratch(count * (int64_t)sizeof *entries, &entries));
  for (int64_t i = 0; i < count; i++) {
    entries[i] = (entry){contents->plain.tensors[i], contents->weights ? contents->weights[i] : (ty_weight){0}};
    entries[i].weight.tensor = entries[i].named.tensor;
  }
  qsort(entries, (size_t)count, sizeof *entries, ty_compare_names);
  for (entry *next = entries; next < entries + count; next++)
    TY_TRY(ty_failing_in("tensor", next->named.name, write_entry(w, next, &offset)));
  if (w->file->position > TY_GGUF_MOST_HEADER_BYTES)
    return TY_REFUSE("the header would have more than %d bytes", TY_GGUF_MOST_HEADER_BYTES);
  for (const entry *next = entries; next < entries + count; next++) {
    TY_TRY(pad(w));
    TY_TRY(write_elements(w, next));
  }
  return pad(w);
}

ty_status ty_write_gguf(ty_atomic_file *file, ty_contents *sorted, const ty_save_request *request) {
  (void)sorted;
  const ty_full_contents *contents = request->contents;
  if (contents->plain.metadata_count > 0) return TY_REFUSE("only Lua writes the metadata of .gguf");
  writer w = {file};
  ty_status status = write_all(&w, contents);
  ty_free(&w.strips);
  ty_free(&w.blocks);
  return status;
}
