/* The images in a plan that can take them in either of two layouts: as {images, channels, area}, which operations give,
 * or with channels last, as {images, area, channels}, which a compiled program may choose.
 *
 * Such a plan defines ty_list_images_of_NAME, and ty_put_channels_last_in_NAME, which changes all its images at once.
 */
#pragma once

#include "plans/plan.h"

typedef struct {
  int64_t count, channels, area;
  char **address; /* the plan's own field, which is not NULL */
  ty_dtype dtype;
  bool is_written;
} ty_images;

typedef struct {
  int count;
  ty_images items[3];
} ty_image_list;

static inline void ty_list_images(ty_image_list *list, void *field, ty_images sizes, ty_dtype dtype, bool is_written) {
  ty_images images = {sizes.count, sizes.channels, sizes.area, field, dtype, is_written};
  if (*images.address) list->items[list->count++] = images;
}
