/* Opening libsndfile, and giving it a file through callbacks. */
#include "io/media/sndfile.h"

#include "base/library.h"
#include "io/source.h"

#include <stdio.h>

struct ty_sndfile ty_sf;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"sf_" #name, &ty_sf.name},
    TY_SNDFILE_FUNCTIONS(X)
#undef X
        {NULL}};

static ty_library library = {"libsndfile", "libsndfile1", {"libsndfile.so.1"}, symbols};

static int64_t size_of(void *file) { return ((ty_sound_file *)file)->size; }

static int64_t tell(void *file) { return ((ty_sound_file *)file)->position; }

static int64_t seek(int64_t offset, int whence, void *user) {
  ty_sound_file *file = user;
  int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->position : file->size, position;
  if (__builtin_add_overflow(origin, offset, &position) || position < 0) return -1;
  return file->position = position;
}

static int64_t move(ty_sound_file *file, void *bytes, int64_t size) {
  if (size <= 0 || file->status != TY_OK || (file->status = file->move(file, bytes, size)) != TY_OK) return 0;
  file->position += size;
  file->size = ty_max(file->size, file->position);
  return size;
}

static int64_t read_bytes(void *bytes, int64_t size, void *file) {
  return move(file, bytes, ty_min(size, size_of(file) - tell(file)));
}

static int64_t write_bytes(const void *bytes, int64_t size, void *file) { return move(file, (void *)bytes, size); }

ty_status ty_open_sound_file(ty_sound_file *file, int mode) {
  TY_TRY(ty_load_library(&library));
  sf_callbacks callbacks = {size_of, seek, mode == SFM_READ ? read_bytes : NULL, write_bytes, tell};
  file->sound = ty_sf.open_virtual(&callbacks, mode, &file->info, file);
  if (file->sound) return TY_OK;
  TY_TRY(file->status);
  return TY_BAD_FILE("%s: %s", mode == SFM_READ ? "the sound is damaged, or of an unknown kind" : "libsndfile",
                     ty_sf.strerror(NULL));
}
