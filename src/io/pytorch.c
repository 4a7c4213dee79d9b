/* The two kinds of file that torch.save writes, and the reading of their storages.
 *
 * One is a zip archive with FOLDER/data.pkl, and a member FOLDER/data/KEY for each storage. The legacy one is five
 * pickles in a row: a magic number, a version, facts of the machine, the object, and a list of keys. Then come the
 * storages in that order, each after the number of its elements. */
#include "io/pytorch.h"

#include "core/dispatch.h"
#include "io/archive.h"
#include "ops/compose.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  ty_loader *loader;
  json_t *shard_names; /* NULL unless it is a shard */
  ty_source *file;
  ty_archive *archive; /* NULL in the legacy format */
  const char *folder;  /* the path of data.pkl, of which `folder_length` bytes are the folder's */
  int folder_length;
  json_t *places; /* in the legacy format, where each key's bytes begin and end */
  bool is_big_endian;
  ty_pickle pickle;
  int64_t pickle_size;
} checkpoint;

/* ---- A storage's bytes ---- */

typedef struct {
  zip_stat_t member;
  int64_t begin, size; /* `begin` is for the legacy format */
} place;

/* torch.save can be told to leave them 0. */
static bool has_checksum(const zip_stat_t *member) { return member->crc != 0; }

static int64_t find_member(const checkpoint *c, const char *folder, const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s%s", c->folder_length, c->folder, folder, name);
  return zip_name_locate(c->archive->zip, path, 0);
}

static ty_status find_storage(checkpoint *c, const char *key, place *found) {
  json_t *range = json_object_get(c->places, key);
  int64_t index = c->archive ? find_member(c, "data/", key) : -1;
  if (!range && index < 0) return TY_BAD_FILE("the file lacks its storage '%s'", key);
  found->begin = json_integer_value(json_array_get(range, 0));
  found->size = json_integer_value(json_array_get(range, 1));
  if (range) return TY_OK;
  TY_TRY(ty_failing_in("storage", key, ty_claim_member(c->archive, index, &found->member)));
  found->size = (int64_t)found->member.size;
  return TY_OK;
}

/* Reads the elements that `encoding` has, which start that many bytes into the storage. */
static ty_status read_span(checkpoint *c, const place *storage, int64_t skipped, const ty_encoding *encoding,
                           ty_tensor **span) {
  ty_decoder *decoder = &c->loader->decoder;
  ty_member member = {*c->file};
  member.source.position = storage->begin + skipped;
  if (!c->archive) return ty_decode(decoder, &member.source, encoding, span);
  bool is_whole = encoding->shape.sizes[0] * encoding->element_bytes == storage->size;
  TY_TRY(ty_open_member(c->archive, &storage->member, is_whole && has_checksum(&storage->member), &member));
  ty_status status = ty_skip_in_member(&member, skipped);
  return ty_close_member(&member, status == TY_OK ? ty_decode(decoder, &member.source, encoding, span) : status);
}

/* ---- Tensors. Those that take one storage in the same way are views of one span of it, which is read once. ---- */

typedef struct {
  const char *name;
  ty_torch_view view;
  place storage;
} entry;

/* Whether the storage's bytes become other numbers for one than for the other. */
static int compare_readings(const ty_torch_view *a, const ty_torch_view *b) {
  if (a->encoding.dtype != b->encoding.dtype) return (int)a->encoding.dtype - (int)b->encoding.dtype;
  if (a->encoding.float8 != b->encoding.float8)
    return (uintptr_t)a->encoding.float8 < (uintptr_t)b->encoding.float8 ? -1 : 1;
  return 2 * (a->is_conjugate - b->is_conjugate) + a->is_negative - b->is_negative;
}

/* Keys are numbers, which rise through the file. */
static int compare_entries(const void *left, const void *right) {
  const ty_torch_view *a = &((const entry *)left)->view, *b = &((const entry *)right)->view;
  int order = strverscmp(a->key, b->key);
  return order != 0 ? order : compare_readings(a, b);
}

static bool is_empty(const ty_torch_view *view) { return ty_size_between(&view->shape, 0, view->shape.ndim) == 0; }

static int64_t end_of(const ty_torch_view *view) {
  int64_t end = view->offset + 1;
  for (int axis = 0; axis < view->shape.ndim; axis++) end += (view->shape.sizes[axis] - 1) * view->strides[axis];
  return end;
}

/* The span starts at the storage's element `first`. */
static ty_status add_view(ty_loader *loader, const entry *tensor, const ty_tensor *span, int64_t first) {
  ty_tensor view = *span;
  ty_set_contiguous_shape(&view, &tensor->view.shape);
  if (!is_empty(&tensor->view)) {
    memcpy(view.strides, tensor->view.strides, sizeof view.strides);
    view.offset = (tensor->view.offset - first) * ty_size_of(view.dtype);
  }
  return ty_loader_share(loader, tensor->name, &view);
}

/* PyTorch may only have noted that a tensor is conjugated or negated. */
static ty_status apply_flags(const ty_torch_view *view, ty_tensor *span) {
  if (view->is_negative) TY_TRY(TY_APPLY_INTO(neg, span, TY_TENSOR(span)));
  if (!view->is_conjugate) return TY_OK;
  ty_tensor imaginary = *span;
  ty_view_as_pairs(&imaginary);
  ty_slice_axis(&imaginary, 1, 1, 1, 1);
  return TY_APPLY_INTO(neg, &imaginary, TY_TENSOR(&imaginary));
}

static ty_status read_views(checkpoint *c, const entry *tensors, int64_t count) {
  ty_encoding encoding = tensors->view.encoding;
  int64_t first = INT64_MAX, end = 0;
  for (const entry *next = tensors; next < tensors + count; next++) {
    if (is_empty(&next->view)) continue;
    first = ty_min(first, next->view.offset);
    end = ty_max(end, end_of(&next->view));
  }
  first = ty_min(first, end);
  encoding.shape.sizes[0] = end - first;
  encoding.big_endian = c->is_big_endian;
  ty_tensor *span = NULL;
  ty_status status = read_span(c, &tensors->storage, first * encoding.element_bytes, &encoding, &span);
  if (!span) return status;
  if (status == TY_OK) status = apply_flags(&tensors->view, span);
  for (int64_t i = 0; status == TY_OK && i < count; i++) status = add_view(c->loader, &tensors[i], span, first);
  ty_free(&span);
  return status;
}

static ty_status failing_in(const char *name, ty_status status) {
  return name ? ty_failing_in("tensor", name, status) : status;
}

/* `before` is the entry before it in their order, or NULL. */
static ty_status place_entry(checkpoint *c, entry *tensor, const entry *before) {
  if (before && strcmp(tensor->view.key, before->view.key) == 0)
    tensor->storage = before->storage;
  else
    TY_TRY(find_storage(c, tensor->view.key, &tensor->storage));
  int64_t size = tensor->storage.size;
  int64_t promised = tensor->view.encoding.shape.sizes[0] * tensor->view.encoding.element_bytes;
  if (promised <= size) return TY_OK;
  return TY_BAD_FILE("its storage is cut off: it has %" PRId64 " of its %" PRId64 " bytes", size, promised);
}

static ty_status read_entries(checkpoint *c, entry *entries, int64_t count) {
  qsort(entries, (size_t)count, sizeof *entries, compare_entries);
  for (int64_t i = 0; i < count; i++)
    TY_TRY(failing_in(entries[i].name, place_entry(c, &entries[i], i > 0 ? &entries[i - 1] : NULL)));
  for (int64_t first = 0, end = 0; first < count && !c->loader->only_checks; first = end) {
    while (end < count && compare_entries(&entries[first], &entries[end]) == 0) end++;
    TY_TRY(failing_in(entries[first].name, read_views(c, &entries[first], end - first)));
  }
  return TY_OK;
}

static ty_status parse_entry(const checkpoint *c, const ty_torch_tensor *tensor, entry *parsed) {
  ty_torch_view *view = &parsed->view;
  int64_t first_row;
  parsed->name = tensor->name;
  TY_TRY(ty_parse_torch_tensor(tensor->value, view));
  if (!c->loader->rows) return TY_OK;
  bool was_empty = is_empty(view);
  TY_TRY(ty_narrow_to_rows(c->loader->rows, &view->shape, &first_row));
  if (!was_empty) view->offset += first_row * view->strides[0];
  return TY_OK;
}

static ty_status check_shard_is_whole(const checkpoint *c, const ty_torch_tensor *tensors, int64_t count) {
  json_auto_t *lacking = json_copy(c->shard_names);
  if (!lacking) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; i < count; i++)
    if (!tensors[i].name || json_object_del(lacking, tensors[i].name) != 0)
      return TY_BAD_FILE("not each of its tensors has a name of its own");
  void *first = json_object_iter(lacking);
  return first ? ty_shard_lacks(json_object_iter_key(first)) : TY_OK;
}

static ty_status read_tensors(checkpoint *c) {
  ty_torch_tensor *tensors;
  entry *entries;
  int64_t count, views = 0;
  TY_TRY(ty_list_torch_tensors(c->loader, c->shard_names, &c->pickle, c->pickle_size, &tensors, &count));
  if (c->shard_names) TY_TRY(check_shard_is_whole(c, tensors, count));
  if (count == 1 && !tensors->name) c->loader->decoder.keeps_integers = false;
  TY_TRY(ty_pickle_allocate(&c->pickle, count * (int64_t)sizeof *entries, &entries));
  for (const ty_torch_tensor *next = tensors; next < tensors + count; next++)
    TY_TRY(failing_in(next->name, next->value->kind == TY_PY_ARRAY ? ty_add_numpy_array(c->loader, next)
                                                                   : parse_entry(c, next, &entries[views++])));
  if (!c->loader->keys) TY_TRY(ty_check_globals(&c->pickle));
  return read_entries(c, entries, views);
}

/* ---- The zip format ---- */

static ty_status read_byte_order(checkpoint *c) {
  char order[sizeof "little"] = "";
  zip_stat_t facts;
  ty_member member;
  int64_t index = find_member(c, "", "byteorder");
  if (index < 0) return TY_OK;
  TY_TRY(ty_claim_member(c->archive, index, &facts));
  TY_TRY(ty_open_member(c->archive, &facts, false, &member));
  TY_TRY(ty_close_member(&member, ty_read(&member.source, order, facts.size < sizeof order ? facts.size : 0, "text")));
  c->is_big_endian = strcmp(order, "big") == 0;
  return c->is_big_endian || strcmp(order, "little") == 0 ? TY_OK : TY_BAD_FILE("it is neither little nor big");
}

/* A pickle's values take many times its bytes, so those may not in turn be many times the file's. */
static ty_status read_zipped_pickle(checkpoint *c, int64_t index) {
  enum { ALWAYS_UNPACKED = 1 << 20, GREATEST_RATIO = 32 };
  zip_stat_t facts;
  ty_member member;
  TY_TRY(ty_claim_member(c->archive, index, &facts));
  c->pickle_size = (int64_t)facts.comp_size;
  if (facts.size > ALWAYS_UNPACKED && facts.size / GREATEST_RATIO > facts.comp_size)
    return TY_BAD_FILE("it unpacks to over %d MiB and over %d times its size, which is the limit",
                       ALWAYS_UNPACKED >> 20, GREATEST_RATIO);
  TY_TRY(ty_open_member(c->archive, &facts, has_checksum(&facts), &member));
  return ty_close_member(&member, ty_read_pickle(&member.source, &c->pickle));
}

static ty_status read_members(checkpoint *c) {
  int64_t index = ty_find_in_top_folder(c->archive, "data.pkl");
  if (index < 0) return TY_BAD_FILE("not a PyTorch checkpoint: it is a zip archive with no data.pkl in a folder");
  c->folder = zip_get_name(c->archive->zip, (zip_uint64_t)index, 0);
  if (!c->folder) return TY_NO_HOST_MEMORY();
  c->folder_length = (int)(strlen(c->folder) - strlen("data.pkl"));
  if (find_member(c, "", "constants.pkl") >= 0)
    return TY_BAD_FILE("cannot load TorchScript, as Tycho runs no code from a file. In Python, save "
                       "torch.jit.load(path).state_dict() instead");
  TY_TRY(ty_failing_in(NULL, "byteorder", read_byte_order(c)));
  TY_TRY(ty_failing_in(NULL, "data.pkl", read_zipped_pickle(c, index)));
  return read_tensors(c);
}

static ty_status read_zip(checkpoint *c) {
  ty_archive archive;
  TY_TRY(ty_open_archive(c->file, &archive));
  c->archive = &archive;
  ty_status status = read_members(c);
  ty_close_archive(&archive);
  c->archive = NULL;
  return status;
}

/* ---- The legacy format, which is little-endian on every machine ---- */

/* The magic number follows the protocol, and from protocol 4 on the length of a frame. */
static bool is_legacy(const uint8_t *start, int64_t size) {
  int skipped = size > 2 && start[2] == 0x95 ? 11 : 2;
  return size > skipped && start[0] == 0x80 &&
         TY_STARTS_WITH(start + skipped, size - skipped, "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19");
}

static ty_status skip_pickle(ty_source *file) {
  ty_pickle pickle = {0};
  ty_status status = ty_read_pickle(file, &pickle);
  ty_pickle_free(&pickle);
  return status;
}

/* The file gives a storage's size in elements, and only the pickle says how large those are. */
static ty_status gather_element_sizes(const checkpoint *c, json_t *sizes) {
  for (const ty_py *next = c->pickle.last_reference; next; next = next->earlier) {
    ty_torch_storage storage;
    if (!ty_is_torch_storage(next)) continue;
    TY_TRY(ty_parse_torch_storage(next, &storage));
    TY_TRY(ty_json_put(sizes, storage.key, json_integer(storage.encoding.element_bytes)));
  }
  return TY_OK;
}

static ty_status find_places(checkpoint *c, const ty_py *keys) {
  json_auto_t *element_sizes = json_object();
  TY_TRY(element_sizes ? gather_element_sizes(c, element_sizes) : TY_NO_HOST_MEMORY());
  if (keys->kind != TY_PY_LIST) return TY_BAD_FILE("it has no list of its storages");
  for (int64_t i = 0; i < keys->count; i++) {
    const char *key = keys->items[i]->kind == TY_PY_STR ? keys->items[i]->text : "";
    int64_t count, size = json_integer_value(json_object_get(element_sizes, key));
    if (size == 0) return TY_BAD_FILE("it lists a storage '%.100s' that its pickle lacks", key);
    TY_TRY(ty_read(c->file, &count, sizeof count, "next storage's size"));
    if (count < 0 || __builtin_mul_overflow(count, size, &size)) return TY_BAD_FILE("a storage's size is malformed");
    TY_TRY(ty_check_holds(c->file, size, "next storage"));
    TY_TRY(ty_json_put(c->places, key, json_pack("[II]", (json_int_t)c->file->position, (json_int_t)size)));
    c->file->position += size;
  }
  return TY_OK;
}

static ty_status read_legacy(checkpoint *c) {
  enum { PICKLES_BEFORE = 3 };
  for (int i = 0; i < PICKLES_BEFORE; i++) TY_TRY(skip_pickle(c->file));
  TY_TRY(ty_read_pickle(c->file, &c->pickle));
  c->pickle_size = c->file->position;
  ty_pickle keys = {0};
  ty_status status = (c->places = json_object()) ? ty_read_pickle(c->file, &keys) : TY_NO_HOST_MEMORY();
  if (status == TY_OK) status = find_places(c, keys.root);
  ty_pickle_free(&keys);
  return status == TY_OK ? read_tensors(c) : status;
}

/* ---- Either ---- */

bool ty_is_pytorch(const uint8_t *start, int64_t size) {
  return ty_first_member_ends_in(start, size, "/data.pkl") || is_legacy(start, size);
}

ty_status ty_read_pytorch_shard(ty_loader *loader, ty_source *file, json_t *names) {
  uint8_t start[32];
  int64_t size;
  TY_TRY(ty_peek(file, start, sizeof start, &size));
  bool is_zip = ty_is_zip(start, size);
  if (!is_zip && !is_legacy(start, size)) return ty_wrong_format("a PyTorch checkpoint", start, size);
  checkpoint c = {loader, names, file};
  ty_status status = is_zip ? read_zip(&c) : read_legacy(&c);
  ty_pickle_free(&c.pickle);
  json_decref(c.places);
  return status;
}

ty_status ty_read_pytorch(ty_loader *loader, ty_source *file) {
  loader->contents->has_dotted_metadata = true;
  return ty_read_pytorch_shard(loader, file, NULL);
}
