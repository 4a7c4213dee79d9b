/* Going through the header of a GGUF file, and checking its metadata. lua/tycho/gguf.lua makes Lua values of that. */
#include "io/gguf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Bytes ---- */

static ty_status hold_more(ty_gguf_header *header, uint64_t size) {
  enum { FIRST_READ = 64 << 10 };
  int64_t total = header->file ? header->file->size : header->held;
  if (size > (uint64_t)(total - header->position)) return TY_BAD_FILE("the file is cut off within its header");
  int64_t end = header->position + (int64_t)size, most = ty_min(total, TY_GGUF_MOST_HEADER_BYTES);
  if (end > most) return TY_BAD_FILE("the header has more than %d bytes", TY_GGUF_MOST_HEADER_BYTES);
  int64_t had = header->held, wanted = ty_min(ty_max(end, 2 * had + FIRST_READ), most);
  char *grown = realloc(header->bytes, (size_t)wanted);
  if (!grown) return TY_NO_HOST_MEMORY();
  header->bytes = grown;
  header->held = wanted;
  return ty_read(header->file, grown + had, wanted - had, "header");
}

ty_status ty_gguf_take(ty_gguf_header *header, void *bytes, uint64_t size) {
  if (size > (uint64_t)(header->held - header->position)) TY_TRY(hold_more(header, size));
  if (bytes) memcpy(bytes, header->bytes + header->position, size);
  header->position += (int64_t)size;
  return TY_OK;
}

ty_status ty_gguf_take_name(ty_gguf_header *header, char name[static TY_GGUF_LONGEST_NAME + 1]) {
  uint64_t length;
  TY_TRY(ty_gguf_take(header, &length, sizeof length));
  if (length > TY_GGUF_LONGEST_NAME) return TY_BAD_FILE("a name has more than %d bytes", TY_GGUF_LONGEST_NAME);
  TY_TRY(ty_gguf_take(header, name, length));
  name[length] = '\0';
  if (strlen(name) < length) return TY_BAD_FILE("the name '%.200s' has a zero byte", name);
  return ty_check_utf8(name, length, "name") == TY_OK ? TY_OK : TY_FILE_ERROR;
}

/* ---- Values ---- */

enum { STRING = 8, ARRAY = 9, MOST_VALUES = 10000000, MOST_LEVELS = 16, LARGEST_ALIGNMENT = 1 << 20 };

/* By the number of their type. */
static const ty_dtype VALUES[] = {TY_UINT8, TY_INT8,   TY_UINT16, TY_INT16,  TY_UINT32, TY_INT32,  TY_FLOAT32,
                                  TY_BOOL,  TY_STRING, TY_STRING, TY_UINT64, TY_INT64,  TY_FLOAT64};

static ty_status take_type(ty_gguf_header *header, uint32_t *type) {
  TY_TRY(ty_gguf_take(header, type, sizeof *type));
  return *type < TY_COUNT_OF(VALUES) ? TY_OK : TY_BAD_FILE("it has the unknown type %" PRIu32, *type);
}

/* A string's bytes last until more of the header is taken. */
static ty_status take_scalar(ty_gguf_header *header, uint32_t type, ty_scalar *value) {
  uint64_t bits = 0;
  TY_TRY(ty_gguf_take(header, &bits, type == STRING ? sizeof bits : (size_t)ty_size_of(VALUES[type])));
  if (type != STRING) return *value = ty_load_scalar(&bits, VALUES[type]), TY_OK;
  TY_TRY(ty_gguf_take(header, NULL, bits));
  *value = (ty_scalar){TY_SCALAR_STRING, .bytes = header->bytes + header->position - bits, .length = bits};
  return TY_OK;
}

static ty_status take_array(ty_gguf_header *header, int level, uint64_t *values_left) {
  uint32_t type;
  uint64_t count;
  if (level > MOST_LEVELS) return TY_BAD_FILE("its arrays nest more than %d deep", MOST_LEVELS);
  TY_TRY(take_type(header, &type));
  TY_TRY(ty_gguf_take(header, &count, sizeof count));
  if (count > *values_left) return TY_BAD_FILE("the arrays have more than %d values in all", MOST_VALUES);
  *values_left -= count;
  if (type != STRING && type != ARRAY) return ty_gguf_take(header, NULL, count * (uint64_t)ty_size_of(VALUES[type]));
  for (ty_scalar text; count > 0; count--)
    TY_TRY(type == ARRAY ? take_array(header, level + 1, values_left) : take_scalar(header, type, &text));
  return TY_OK;
}

/* ---- Keys ---- */

static ty_status note_fact(const char *key, ty_scalar value, ty_gguf_facts *facts) {
  int64_t *fact = strcmp(key, "general.alignment") == 0     ? &facts->alignment
                  : strcmp(key, "split.no") == 0            ? &facts->part
                  : strcmp(key, "split.count") == 0         ? &facts->parts
                  : strcmp(key, "split.tensors.count") == 0 ? &facts->tensors_in_all
                                                            : NULL;
  if (!fact) return TY_OK;
  if (value.kind != TY_SCALAR_INTEGER || value.integer < 0) return TY_BAD_FILE("it is not a whole number from 0 up");
  *fact = value.integer;
  if (__builtin_popcountll((uint64_t)facts->alignment) == 1 && facts->alignment <= LARGEST_ALIGNMENT) return TY_OK;
  return TY_BAD_FILE("it is not a power of two up to %d", LARGEST_ALIGNMENT);
}

static ty_status take_value(ty_gguf_header *header, const char *key, uint64_t *values_left, ty_loader *loader,
                            ty_gguf_facts *facts) {
  uint32_t type;
  ty_scalar value = {TY_SCALAR_STRING};
  TY_TRY(take_type(header, &type));
  TY_TRY(type == ARRAY ? take_array(header, 1, values_left) : take_scalar(header, type, &value));
  TY_TRY(note_fact(key, value, facts));
  return loader && type != ARRAY ? ty_loader_add_metadata(loader, key, value) : TY_OK;
}

ty_status ty_gguf_take_metadata(ty_gguf_header *header, ty_loader *loader, ty_gguf_facts *facts) {
  json_auto_t *keys = json_object();
  uint64_t count, values_left = MOST_VALUES;
  *facts = (ty_gguf_facts){.alignment = 32, .tensors_in_all = -1};
  TY_TRY(ty_gguf_take(header, &count, sizeof count));
  if (count > TY_GGUF_MOST_NAMES) return TY_BAD_FILE("the metadata has more than %d keys", TY_GGUF_MOST_NAMES);
  if (loader) TY_TRY(ty_loader_start_metadata(loader));
  for (char key[TY_GGUF_LONGEST_NAME + 1]; count > 0; count--) {
    TY_TRY(ty_gguf_take_name(header, key));
    if (json_object_get(keys, key)) return TY_BAD_FILE("the metadata has '%.200s' twice", key);
    TY_TRY(ty_json_put(keys, key, json_null()));
    TY_TRY(ty_failing_in("metadata", key, take_value(header, key, &values_left, loader, facts)));
  }
  return TY_OK;
}
