/* What PNG and JPEG share. Their libraries keep a pixel's channels together, while a tensor has a plane for each. */
#pragma once

#include "io/media/media.h"

/* Rows of pixels, with nothing between them. The dtype is uint8 or uint16. */
typedef struct {
  int64_t height, width, channels;
  ty_dtype dtype;
  char *pixels;
} ty_picture;

static inline int64_t ty_picture_bytes(const ty_picture *picture) {
  return picture->height * picture->width * picture->channels * ty_size_of(picture->dtype);
}

/* Gives it memory that lasts as long as the load, unless it is too large. */
ty_status ty_make_pixels(ty_picture *picture);
/* Makes it the file's tensor, turned upright. The orientation is EXIF's, and any but 2 to 8 leaves it as it is. */
ty_status ty_load_picture(ty_loader *loader, const ty_picture *picture, int orientation);
/* The pixels last as long as the save. */
ty_status ty_picture_to_save(const ty_tensor *tensor, ty_picture *picture);

/* ---- orientation.c ---- */

/* What each kind of metadata says, or 0. */
typedef struct {
  int by_exif, by_xmp;
  bool has_met_exif;
} ty_orientation;

/* These ignore what is damaged, and all but the first of their kind. */
ty_status ty_note_exif(ty_orientation *orientation, const uint8_t *bytes, int64_t size);
void ty_note_xmp(ty_orientation *orientation, const uint8_t *bytes, int64_t size);

static inline int ty_orientation_of(ty_orientation noted) { return noted.by_exif ? noted.by_exif : noted.by_xmp; }
