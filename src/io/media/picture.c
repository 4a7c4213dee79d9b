#include "io/media/picture.h"

#include "base/threads.h"
#include "core/dispatch.h"
#include "io/media/bytes.h"

#include <inttypes.h>

enum { MOST_PIXELS = 1 << 28, MOST_CHANNELS = 4 };

ty_status ty_make_pixels(ty_picture *picture) {
  if (picture->height > MOST_PIXELS / picture->width)
    return TY_BAD_FILE("the picture is %" PRId64 " by %" PRId64 ", and the limit is %d pixels", picture->width,
                       picture->height, MOST_PIXELS);
  return ty_host_scratch(ty_picture_bytes(picture), &picture->pixels);
}

/* ---- Loading ---- */

enum { TILE = 64 };

/* The upright picture. Its first pixel is at `corner`, and the next are `across` and `down` bytes from that. */
typedef struct {
  const char *corner;
  int64_t across, down, height, width, channels, size, tile_width;
  char *planes;
} turning;

static void turn_tile(const turning *job, int64_t top, int64_t left) {
  int64_t count = ty_min(job->tile_width, job->width - left);
  for (int64_t row = top; row < ty_min(top + TILE, job->height); row++) {
    for (int64_t channel = 0; channel < job->channels; channel++) {
      char *to = job->planes + ((channel * job->height + row) * job->width + left) * job->size;
      const char *from = job->corner + row * job->down + left * job->across + channel * job->size;
      if (job->size == 1)
        ty_pack_channel(to, from, job->across, count, 1);
      else
        ty_pack_channel(to, from, job->across, count, 2);
    }
  }
}

static void turn_bands(void *context, int64_t begin, int64_t end) {
  const turning *job = context;
  for (int64_t band = begin; band < end; band++)
    for (int64_t left = 0; left < job->width; left += job->tile_width) turn_tile(job, band * TILE, left);
}

ty_status ty_load_picture(ty_loader *loader, const ty_picture *picture, int orientation) {
  int64_t size = ty_size_of(picture->dtype), pixel = picture->channels * size, width = picture->width;
  turning job = {picture->pixels, pixel, width * pixel, picture->height, width, picture->channels, size, width};
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
    job.corner += (job.width - 1) * job.across, job.across = -job.across;
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
    job.corner += (job.height - 1) * job.down, job.down = -job.down;
  if (orientation >= 5 && orientation <= 8)
    job = (turning){job.corner, job.down, job.across, job.width, job.height, job.channels, size, TILE};
  ty_tensor *tensor;
  TY_TRY(ty_loader_new(loader, NULL, &(ty_shape){3, {job.channels, job.height, job.width}}, picture->dtype, &tensor));
  job.planes = ty_address(tensor);
  ty_parallel(ty_ceil_div(job.height, TILE), ty_ceil_div(TY_BYTES_PER_THREAD, TILE * job.width * pixel), turn_bands,
              &job);
  return TY_OK;
}

/* ---- Saving ---- */

static ty_status check_shape(const ty_shape *shape) {
  bool has_channels = shape->ndim == 3, is_empty = ty_size_between(shape, 0, shape->ndim) == 0;
  if (shape->ndim >= 2 && ty_size_between(shape, shape->ndim - 2, shape->ndim) > MOST_PIXELS)
    return TY_REFUSE("the picture has shape %s, and the limit is %d pixels", ty_shape_text(shape).text, MOST_PIXELS);
  if (!is_empty && (shape->ndim == 2 || (has_channels && shape->sizes[0] <= MOST_CHANNELS))) return TY_OK;
  return TY_REFUSE("a picture is {height, width}, or {channels, height, width} with 1 to 4 channels, but got %s%s",
                   ty_shape_text(shape).text,
                   !is_empty && has_channels && shape->sizes[2] <= MOST_CHANNELS
                       ? "; if its channels are last, save picture:permute(3, 1, 2)"
                       : "");
}

/* Each level goes where the floats before it were. */
static ty_status round_to_levels(const ty_tensor *floats) {
  const float *values = (const float *)ty_address(floats);
  uint8_t *levels = (uint8_t *)ty_address(floats);
  for (int64_t i = 0, count = ty_numel(floats); i < count; i++) {
    float level = values[i] * UINT8_MAX + 0.5F;
    if (!(level >= 0 && level < UINT8_MAX + 1))
      return TY_REFUSE("a picture of floats goes from 0 to 1, but this has %g; save picture:clamp(0, 1), or for "
                       "levels up to 255, picture:round():to(\"uint8\")",
                       (double)values[i]);
    levels[i] = (uint8_t)level;
  }
  return TY_OK;
}

ty_status ty_picture_to_save(const ty_tensor *tensor, ty_picture *picture) {
  ty_dtype dtype = tensor->dtype;
  bool is_scaled = ty_is_float(dtype) || dtype == TY_BOOL;
  if (!is_scaled && dtype != TY_UINT8 && dtype != TY_UINT16)
    return TY_REFUSE("a picture is uint8, uint16, bool, or floats from 0 to 1, but got %s%s", ty_dtype_name(dtype),
                     ty_is_integer(dtype) ? "; for levels from 0 to 255, save picture:to(\"uint8\")" : "");
  TY_TRY(check_shape(&tensor->shape));
  ty_tensor view = *tensor, *packed;
  if (ty_ndim(&view) == 2) ty_insert_axis(&view, 0, 1, 1);
  ty_swap_axes(&view, 0, 1);
  ty_swap_axes(&view, 1, 2);
  TY_TRY(ty_empty(&view.shape, is_scaled ? TY_FLOAT32 : dtype, NULL, &packed));
  TY_TRY(ty_copy(packed, &view, false));
  const int64_t *sizes = view.shape.sizes;
  *picture = (ty_picture){sizes[0], sizes[1], sizes[2], is_scaled ? TY_UINT8 : dtype, ty_address(packed)};
  return is_scaled ? round_to_levels(packed) : TY_OK;
}
