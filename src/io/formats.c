#include "io/formats.h"

#include <string.h>

static const ty_format FORMATS[] = {
    {".npy", ty_read_npy, ty_write_npy},
    {".npz", ty_read_npz, ty_write_npz, .has_names = true, .compresses = true},
    {".safetensors", ty_read_safetensors, ty_write_safetensors, .has_names = true, .has_metadata = true, .seeks = true},
    {".gguf", ty_read_gguf, .has_names = true, .seeks = true},
    {".json", ty_read_shards, .has_names = true, .seeks = true},
    {"", ty_read_idx},
};

/* Not strcasecmp, which follows the locale. */
bool ty_has_extension(const char *path, const char *extension) {
  size_t length = strlen(path), count = strlen(extension);
  if (length < count) return false;
  for (const char *letter = path + length - count; *letter; letter++, extension++)
    if ((*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter) != *extension) return false;
  return true;
}

const ty_format *ty_format_of(const char *path) {
  const ty_format *format = FORMATS;
  while (!ty_has_extension(path, format->extension)) format++;
  return format;
}

bool ty_is_gguf(const char *path) { return ty_format_of(path)->read == ty_read_gguf; }

ty_status ty_failing_in(const char *kind, const char *name, ty_status status) {
  if (status == TY_OK) return TY_OK;
  if (!kind) return TY_FAIL(status, "%.1000s: %s", name, ty_error_message());
  return TY_FAIL(status, "%s '%.200s': %s", kind, name, ty_error_message());
}
