/* Reading GGUF, from one file or from the parts of a split model. */
#include "io/gguf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- One tensor's entry ---- */

typedef struct {
  char name[TY_GGUF_LONGEST_NAME + 1];
  ty_shape shape;
  uint32_t type;
  uint64_t offset;
} entry;

/* The file has the sizes from the last dimension to the first. */
static ty_status take_fields(ty_gguf_header *header, entry *tensor) {
  uint32_t ndim;
  int64_t numel;
  TY_TRY(ty_gguf_take(header, &ndim, sizeof ndim));
  if (ty_check_ndim(ndim) != TY_OK) return TY_FILE_ERROR;
  tensor->shape.ndim = (int)ndim;
  while (ndim-- > 0) TY_TRY(ty_gguf_take(header, &tensor->shape.sizes[ndim], sizeof(int64_t)));
  if (ty_shape_numel(&tensor->shape, &numel) != TY_OK) return TY_FILE_ERROR;
  TY_TRY(ty_gguf_take(header, &tensor->type, sizeof tensor->type));
  return ty_gguf_take(header, &tensor->offset, sizeof tensor->offset);
}

static ty_status take_entry(ty_gguf_header *header, entry *tensor) {
  TY_TRY(ty_gguf_take_name(header, tensor->name));
  return ty_failing_in("tensor", tensor->name, take_fields(header, tensor));
}

/* 0 for a type that cannot be loaded. */
static int64_t bytes_of(const entry *tensor) {
  ty_gguf_type type = ty_gguf_type_of(tensor->type);
  int64_t numel = ty_size_between(&tensor->shape, 0, tensor->shape.ndim);
  if (type.kind == TY_GGUF_QUANTIZED) return numel / ty_block_of(type.format).columns * ty_block_bytes(type.format);
  return type.kind == TY_GGUF_PLAIN ? numel * ty_size_of(type.dtype) : 0;
}

static ty_status refuse_type(const entry *tensor) {
  const char *name = ty_gguf_type_of(tensor->type).name;
  if (!name) return TY_BAD_FILE("it has the unknown type %" PRIu32, tensor->type);
  return TY_BAD_FILE("cannot load the type %s; the quantised types that load are Q4_0, Q5_0, Q8_0, Q4_K, Q5_K and Q6_K",
                     name);
}

static ty_status read_tensor(ty_loader *loader, ty_source *data, const entry *tensor) {
  ty_gguf_type type = ty_gguf_type_of(tensor->type);
  const int64_t *sizes = tensor->shape.sizes;
  if (type.kind == TY_GGUF_UNSUPPORTED) return refuse_type(tensor);
  if (type.kind == TY_GGUF_PLAIN)
    return ty_loader_add(loader, tensor->name, data, &(ty_encoding){tensor->shape, type.dtype, ty_size_of(type.dtype)});
  if (tensor->shape.ndim != 2)
    return TY_BAD_FILE("only a matrix can be loaded as %s, but it has shape %s", type.name,
                       ty_shape_text(&tensor->shape).text);
  if (!loader->is_full) return TY_BAD_FILE("it is %s, and only Lua has quantised matrices", type.name);
  ty_encoding encoding = {.dtype = TY_UINT8, 1, .blocks = {NULL, true, type.format, sizes[0]}};
  int64_t size;
  if (ty_shape_of_strips(type.format, sizes[0], sizes[1], &encoding.shape) != TY_OK) return TY_FILE_ERROR;
  TY_TRY(ty_encoded_size(&encoding, &size));
  return ty_loader_add(loader, tensor->name, data, &encoding);
}

/* ---- One file ---- */

typedef struct {
  int64_t begin, end; /* among the elements */
  int64_t entry_at;   /* in the header */
} range;

typedef struct {
  ty_gguf_header header;
  ty_gguf_facts facts;
  uint64_t count;
  range *ranges;
} part;

static ty_status take_start(part *own) {
  struct {
    char magic[4];
    uint32_t version;
  } start = {0};
  int64_t size = ty_min(own->header.file->size, sizeof start);
  TY_TRY(ty_gguf_take(&own->header, &start, (uint64_t)size));
  if (memcmp(start.magic, "GGUF", sizeof start.magic) != 0) return ty_wrong_format("a .gguf file", &start, size);
  TY_TRY(ty_gguf_take(&own->header, &own->count, sizeof own->count));
  if (start.version != 0 && start.version % 0x10000 == 0) return TY_BAD_FILE("cannot load big-endian GGUF");
  if (start.version != 2 && start.version != 3)
    return TY_BAD_FILE("cannot load GGUF of version %" PRIu32 ", only 2 and 3", start.version);
  return own->count <= TY_GGUF_MOST_NAMES ? TY_OK : TY_BAD_FILE("it has more than %d tensors", TY_GGUF_MOST_NAMES);
}

/* `loader` is NULL if the metadata is not wanted. */
static ty_status take_metadata(ty_loader *loader, part *own) {
  int64_t begin = own->header.position;
  TY_TRY(ty_gguf_take_metadata(&own->header, loader && !loader->is_full ? loader : NULL, &own->facts));
  if (!loader || !loader->is_full) return TY_OK;
  ty_full_contents *contents = loader->contents;
  contents->encoded_size = own->header.position - begin;
  contents->encoded_metadata = malloc((size_t)contents->encoded_size);
  if (!contents->encoded_metadata) return TY_NO_HOST_MEMORY();
  memcpy(contents->encoded_metadata, own->header.bytes + begin, (size_t)contents->encoded_size);
  return TY_OK;
}

static int compare_ranges(const void *left, const void *right) {
  const range *a = left, *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

/* In the order of the elements. */
static ty_status list_ranges(part *own) {
  own->ranges = calloc(own->count + 1, sizeof *own->ranges);
  if (!own->ranges) return TY_NO_HOST_MEMORY();
  for (range *next = own->ranges; next < own->ranges + own->count; next++) {
    entry tensor;
    next->entry_at = own->header.position;
    TY_TRY(take_entry(&own->header, &tensor));
    if (tensor.offset > (uint64_t)TY_MAX_ELEMENTS || tensor.offset % (uint64_t)own->facts.alignment != 0)
      return TY_BAD_FILE("the tensor '%.200s' has the offset %" PRIu64 ", which is too large or not aligned",
                         tensor.name, tensor.offset);
    next->begin = (int64_t)tensor.offset;
    next->end = next->begin + bytes_of(&tensor);
  }
  qsort(own->ranges, own->count, sizeof *own->ranges, compare_ranges);
  return TY_OK;
}

/* Tensors that shared bytes could take any multiple of the file's size. */
static ty_status read_tensors(ty_loader *loader, part *own) {
  ty_source data = *own->header.file;
  int64_t start = (int64_t)ty_round_up((size_t)own->header.position, (size_t)own->facts.alignment), end = 0;
  data.position = ty_min(start, data.size);
  if (own->count > 0) TY_TRY(ty_check_holds(&data, own->ranges[own->count - 1].end, "tensors"));
  for (const range *next = own->ranges; next < own->ranges + own->count; end = next++->end) {
    entry tensor;
    bool wanted;
    own->header.position = next->entry_at;
    TY_TRY(take_entry(&own->header, &tensor));
    if (next->begin < end) return TY_BAD_FILE("the tensor '%.200s' overlaps another", tensor.name);
    TY_TRY(ty_loader_wants(loader, tensor.name, &wanted));
    data.position = ty_min(start + next->begin, data.size);
    if (wanted) TY_TRY(ty_failing_in("tensor", tensor.name, read_tensor(loader, &data, &tensor)));
  }
  return TY_OK;
}

/* `expected` is NULL for the file that was asked for. */
static ty_status check_place(const ty_gguf_facts *facts, const ty_gguf_facts *expected) {
  if (expected && (facts->part != expected->part || facts->parts != expected->parts))
    return TY_BAD_FILE("its metadata does not make it part %" PRId64 " of %" PRId64, expected->part + 1,
                       expected->parts);
  if (expected || facts->parts <= 1 || facts->part == 0) return TY_OK;
  return TY_BAD_FILE("it is part %" PRIu64 " of a model in %" PRId64 " files: load the first, which reads them all",
                     (uint64_t)facts->part + 1, facts->parts);
}

static ty_status read_all_of(ty_loader *loader, part *own, const ty_gguf_facts *expected) {
  TY_TRY(take_start(own));
  TY_TRY(take_metadata(expected || loader->only_checks || loader->skips_metadata ? NULL : loader, own));
  TY_TRY(check_place(&own->facts, expected));
  TY_TRY(list_ranges(own));
  return read_tensors(loader, own);
}

static ty_status read_part(ty_loader *loader, ty_source *file, const ty_gguf_facts *expected, ty_gguf_facts *facts) {
  part own = {{file}};
  ty_status status = read_all_of(loader, &own, expected);
  free(own.header.bytes);
  free(own.ranges);
  *facts = own.facts;
  return status;
}

/* ---- Split models ---- */

#define PART_SUFFIX "-%05" PRId64 "-of-%05" PRId64 ".gguf"

static ty_status read_later_part(ty_loader *loader, const char *path, const ty_gguf_facts *expected) {
  ty_source file;
  TY_TRY(ty_open_source(path, &file));
  ty_status status = read_part(loader, &file, expected, &(ty_gguf_facts){0});
  close(file.descriptor);
  return status;
}

bool ty_is_gguf(const uint8_t *start, int64_t size) {
  return TY_STARTS_WITH(start, size, "GGUF") &&
         (size == 4 || !ty_is_plain_text(start, ty_min(size, TY_SIGNATURE_BYTES)));
}

ty_status ty_read_gguf(ty_loader *loader, ty_source *file) {
  ty_gguf_facts facts;
  char suffix[64], path[PATH_MAX + sizeof suffix];
  TY_TRY(read_part(loader, file, NULL, &facts));
  if (facts.parts <= 1) return TY_OK;
  int stem = (int)strlen(loader->path) - snprintf(suffix, sizeof suffix, PART_SUFFIX, (int64_t)1, facts.parts);
  if (!ty_has_extension(loader->path, suffix))
    return TY_BAD_FILE("it is the first of %" PRId64 " parts, so its name must end in %s", facts.parts, suffix);
  for (facts.part = 1; facts.part < facts.parts; facts.part++) {
    snprintf(path, sizeof path, "%.*s" PART_SUFFIX, stem, loader->path, facts.part + 1, facts.parts);
    const char *slash = strrchr(path, '/');
    TY_TRY(ty_failing_in("part", slash ? slash + 1 : path, read_later_part(loader, path, &facts)));
  }
  size_t found = json_object_size(loader->names);
  if (facts.tensors_in_all < 0 || (size_t)facts.tensors_in_all == found) return TY_OK;
  return TY_BAD_FILE("its parts have %zu tensors, but it promises %" PRId64, found, facts.tensors_in_all);
}
