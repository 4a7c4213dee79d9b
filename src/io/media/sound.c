/* From decoded frames to a tensor. A compressed file's length is only a claim, so its memory is taken piece by piece,
 * as the frames come. */
#include "io/media/sound.h"

#include "core/dispatch.h"
#include "io/media/bytes.h"

#include <inttypes.h>

/* Silence takes about a byte for 1,000 samples. */
enum { SAMPLES_IN_PIECE = 1 << 16, MOST_SAMPLES_PER_BYTE = 4096 };

typedef struct piece {
  struct piece *next;
  int64_t frames;
  double samples[];
} piece;

static ty_status new_piece(const ty_sound *sound, piece **result) {
  return ty_host_scratch((int64_t)sizeof(piece) + SAMPLES_IN_PIECE * (int64_t)ty_size_of(sound->dtype), result);
}

static ty_status fill(const ty_sound *sound, int64_t most, piece *into) {
  into->next = NULL;
  return sound->decode(sound->decoder, into->samples, ty_min(most, SAMPLES_IN_PIECE / sound->channels), &into->frames);
}

/* In blocks of a fixed size, which the compiler makes vectors of. */
static void split_stereo(float *restrict left, float *restrict right, const float *restrict frames, int64_t count) {
  enum { BLOCK = 16 };
  int64_t done = 0;
  for (; done + BLOCK <= count; done += BLOCK)
    for (int i = 0; i < BLOCK; i++)
      left[done + i] = frames[2 * (done + i)], right[done + i] = frames[2 * (done + i) + 1];
  for (; done < count; done++) left[done] = frames[2 * done], right[done] = frames[2 * done + 1];
}

static void split_channels(const ty_tensor *tensor, int64_t first, const piece *frames) {
  int64_t size = ty_size_of(tensor->dtype), channels = tensor->shape.sizes[0];
  if (channels == 2 && tensor->dtype == TY_FLOAT32) {
    float *left = (float *)ty_address(tensor) + first;
    split_stereo(left, left + tensor->shape.sizes[1], (const void *)frames->samples, frames->frames);
    return;
  }
  for (int64_t channel = 0; channel < channels; channel++) {
    char *to = ty_address(tensor) + (channel * tensor->shape.sizes[1] + first) * size;
    const char *from = (const char *)frames->samples + channel * size;
    if (size == sizeof(float))
      ty_pack_channel(to, from, channels * size, frames->frames, sizeof(float));
    else
      ty_pack_channel(to, from, channels * size, frames->frames, sizeof(double));
  }
}

static ty_status cut_off(int64_t frames, const ty_sound *sound) {
  return TY_BAD_FILE("the file is cut off or damaged: it has %" PRId64 " of its %" PRId64 " samples", frames,
                     sound->promised);
}

static ty_status decode_in_place(const ty_sound *sound, ty_tensor *tensor) {
  piece *only;
  TY_TRY(new_piece(sound, &only));
  for (int64_t done = 0; done < sound->promised; done += only->frames) {
    TY_TRY(fill(sound, sound->promised - done, only));
    if (only->frames == 0) return cut_off(done, sound);
    split_channels(tensor, done, only);
  }
  return TY_OK;
}

static ty_status decode_pieces(const ty_sound *sound, piece **first, int64_t *frames) {
  int64_t most = sound->file_bytes * MOST_SAMPLES_PER_BYTE / sound->channels;
  for (piece **next = first; ty_max(*frames, sound->promised) <= most; next = &(*next)->next) {
    TY_TRY(new_piece(sound, next));
    TY_TRY(fill(sound, INT64_MAX, *next));
    *frames += (*next)->frames;
    if ((*next)->frames < SAMPLES_IN_PIECE / sound->channels)
      return *frames < sound->promised ? cut_off(*frames, sound) : TY_OK;
  }
  return TY_BAD_FILE("the file claims %" PRId64 " samples in %" PRId64 " bytes, and the limit is %d for each byte",
                     ty_max(*frames, sound->promised), sound->file_bytes, MOST_SAMPLES_PER_BYTE);
}

ty_status ty_load_sound(ty_loader *loader, const ty_sound *sound) {
  int64_t frames = sound->is_certain ? sound->promised : 0;
  piece *pieces = NULL;
  ty_tensor *tensor;
  if (!sound->is_certain) TY_TRY(decode_pieces(sound, &pieces, &frames));
  TY_TRY(ty_loader_new(loader, NULL, &(ty_shape){2, {sound->channels, frames}}, sound->dtype, &tensor));
  if (sound->is_certain) TY_TRY(decode_in_place(sound, tensor));
  for (int64_t done = 0; pieces && pieces->frames > 0; done += pieces->frames, pieces = pieces->next)
    split_channels(tensor, done, pieces);
  return ty_loader_add_metadata(loader, "sample_rate", ty_integer(sound->rate));
}
