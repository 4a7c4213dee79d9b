/* What the decoders of sound share. A frame is a sample of each channel. */
#pragma once

#include "io/media/media.h"

typedef struct {
  /* Gives fewer than `most` frames only at the end. */
  ty_status (*decode)(void *decoder, void *frames, int64_t most, int64_t *got);
  void *decoder;
  ty_dtype dtype; /* float32 or float64 */
  int64_t channels, rate, file_bytes;
  int64_t promised; /* frames, or 0 if the file does not say */
  bool is_certain;  /* the file's size bears that promise out */
} ty_sound;

/* Makes it the file's tensor. */
ty_status ty_load_sound(ty_loader *loader, const ty_sound *sound);

/* Whether two MPEG frames start there. */
bool ty_is_mpeg_audio(const uint8_t *start, int64_t size);
/* Takes the next `size` bytes. */
ty_status ty_read_mp3(ty_loader *loader, ty_source *file, int64_t size);
