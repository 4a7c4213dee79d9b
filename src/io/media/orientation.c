/* Which way up a picture is stored. */
#include "base/library.h"
#include "core/dispatch.h"
#include "io/media/bytes.h"
#include "io/media/picture.h"

/* ---- libexif. These are the starts of its structs, which belong to its ABI. ---- */

enum { EXIF_TAG_ORIENTATION = 0x112, EXIF_FORMAT_SHORT = 3, EXIF_BYTE_ORDER_MOTOROLA = 0 };

typedef struct {
  void *first_directory;
} exif_data;

typedef struct {
  int tag, format;
  unsigned long components;
  const uint8_t *data;
  unsigned size;
} exif_entry;

static struct {
  exif_data *(*data_new_from_data)(const uint8_t *bytes, unsigned size);
  int (*data_get_byte_order)(exif_data *data);
  exif_entry *(*content_get_entry)(void *directory, int tag);
  void (*data_unref)(exif_data *data);
} exif;

static const ty_symbol symbols[] = {{"exif_data_new_from_data", &exif.data_new_from_data},
                                    {"exif_data_get_byte_order", &exif.data_get_byte_order},
                                    {"exif_content_get_entry", &exif.content_get_entry},
                                    {"exif_data_unref", &exif.data_unref},
                                    {NULL}};

static ty_library library = {"libexif", "libexif12", {"libexif.so.12"}, symbols};

/* ---- Metadata ---- */

/* The library wants the prefix that a JPEG has, and a PNG mostly lacks. It reads no more than a JPEG can hold. */
ty_status ty_note_exif(ty_orientation *orientation, const uint8_t *bytes, int64_t size) {
  enum { PREFIX = 6, MOST_BYTES = 0xfffe };
  if (orientation->has_met_exif) return TY_OK;
  orientation->has_met_exif = true;
  if (TY_STARTS_WITH(bytes, size, "Exif\0\0")) bytes += PREFIX, size -= PREFIX;
  size = ty_min(size, MOST_BYTES);
  uint8_t *prefixed;
  TY_TRY(ty_load_library(&library));
  TY_TRY(ty_host_scratch(PREFIX + size, &prefixed));
  memcpy(mempcpy(prefixed, "Exif\0", PREFIX), bytes, (size_t)size);
  exif_data *data = exif.data_new_from_data(prefixed, (unsigned)(PREFIX + size));
  if (!data) return TY_NO_HOST_MEMORY();
  const exif_entry *entry = exif.content_get_entry(data->first_directory, EXIF_TAG_ORIENTATION);
  if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
    orientation->by_exif =
        (int)ty_number_at(entry->data, 2, exif.data_get_byte_order(data) == EXIF_BYTE_ORDER_MOTOROLA);
  exif.data_unref(data);
  return TY_OK;
}

/* It is an attribute or an element. */
void ty_note_xmp(ty_orientation *orientation, const uint8_t *bytes, int64_t size) {
  static const char *const starts[] = {"tiff:Orientation=\"", "tiff:Orientation>"};
  for (int i = 0; i < TY_COUNT_OF(starts) && size > 0 && !orientation->by_xmp; i++) {
    const uint8_t *found = memmem(bytes, (size_t)size - 1, starts[i], strlen(starts[i]));
    if (found) orientation->by_xmp = found[strlen(starts[i])] - '0';
  }
}
