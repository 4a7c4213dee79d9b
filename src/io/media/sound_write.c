/* Saving WAV, FLAC and Ogg Vorbis, through libsndfile. Samples are rounded here, as the library would scale them by
 * 32767 where it reads them by 32768, and would wrap those that are too large. */
#include "core/dispatch.h"
#include "io/media/media.h"
#include "io/media/sndfile.h"

#include <inttypes.h>
#include <math.h>

/* Vorbis's encoder keeps a piece on the stack. */
enum { SAMPLES_IN_PIECE = 1 << 14 };

typedef struct {
  const char *name;
  int code;
  int64_t most_channels, least_rate, most_rate;
} container;

static const container WAV = {"WAV", SF_WAV, 1024, 1, 1 << 24}, FLAC = {"FLAC", SF_FLAC, 8, 1, 655350},
                       OGG = {"Ogg", SF_OGG, 8, 8000, 192000};

typedef struct {
  ty_tensor frames; /* {samples, channels} */
  double full_scale, loudest;
  int64_t bits; /* of the file's integers, or 0 for floats */
} recording;

static ty_status check_sound(const ty_tensor *tensor, const container *kind) {
  enum { USUAL_CHANNELS = 8 };
  if (!ty_is_float(tensor->dtype) && tensor->dtype != TY_INT16 && tensor->dtype != TY_INT32)
    return TY_REFUSE("a sound is floats from -1 to 1, or int16 or int32 over their whole range, but got %s",
                     ty_dtype_name(tensor->dtype));
  const int64_t *sizes = tensor->shape.sizes;
  bool has_channels = ty_ndim(tensor) == 2;
  bool is_turned = has_channels && sizes[0] > USUAL_CHANNELS && sizes[1] > 0 && sizes[1] < sizes[0];
  if (ty_ndim(tensor) != 1 && (!has_channels || sizes[0] == 0 || sizes[0] > kind->most_channels || is_turned))
    return TY_REFUSE("a sound is {samples}, or {channels, samples} with up to %" PRId64 " channels, but got %s%s",
                     kind->most_channels, ty_shape_text(&tensor->shape).text,
                     is_turned ? "; if its channels are last, save sound:t()" : "");
  return ty_numel(tensor) > 0 || kind == &WAV ? TY_OK : TY_REFUSE("%s needs at least one sample", kind->name);
}

static ty_status choose_format(const container *kind, const ty_options *options, recording *self, sf_info *info) {
  enum { WIDEST_FLAC = 24, HEADER_ROOM = 1 << 16 };
  ty_dtype dtype = self->frames.dtype;
  int64_t rate = 0, own_bits = ty_is_float(dtype) ? 0 : 8 * ty_size_of(dtype);
  TY_TRY(ty_integer_option(options, "sample_rate", kind->least_rate, kind->most_rate, &rate));
  if (rate == 0) return TY_REFUSE("a sound needs the option 'sample_rate', such as {sample_rate = 44100}");
  self->full_scale = own_bits ? ldexp(1, (int)own_bits - 1) : 1;
  self->bits = kind == &OGG ? 0 : kind == &FLAC && own_bits != 16 ? WIDEST_FLAC : own_bits;
  TY_TRY(ty_integer_option(options, "bits", 16, kind == &FLAC ? WIDEST_FLAC : 32, &self->bits));
  if (self->bits % 8 != 0) return TY_REFUSE("the option 'bits' must be a multiple of 8, got %" PRId64, self->bits);
  /* What a lossy format gives can overshoot a little, and must fit one again. */
  self->loudest = self->bits ? 1 : kind == &OGG ? 2 : INFINITY;
  int encoding = kind == &OGG          ? SF_VORBIS
                 : self->bits          ? SF_PCM_16 + (int)self->bits / 8 - 2
                 : dtype == TY_FLOAT64 ? SF_DOUBLE
                                       : SF_FLOAT;
  int64_t bytes = ty_numel(&self->frames) * (self->bits ? self->bits / 8 : encoding == SF_DOUBLE ? 8 : 4);
  int code = kind == &WAV && bytes > UINT32_MAX - HEADER_ROOM ? SF_RF64 : kind->code;
  *info = (sf_info){.rate = (int)rate, .channels = (int)self->frames.shape.sizes[1], .format = code | encoding};
  return TY_OK;
}

/* Scales the samples, and puts them in `integers` if the file has those. The library takes them in the top bits. */
static ty_status scale(const recording *self, double *samples, int64_t count, int *integers) {
  double levels = ldexp(1, (int)self->bits - 1), spacing = ldexp(1, 32 - (int)self->bits);
  for (int64_t i = 0; i < count && !isinf(self->loudest); i++) {
    samples[i] /= self->full_scale;
    if (!(fabs(samples[i]) <= self->loudest))
      return TY_REFUSE("samples go from -1 to 1, but one is %g; scale or clamp them, or save floats in .wav",
                       samples[i]);
    if (self->bits) integers[i] = (int)(fmin(nearbyint(samples[i] * levels), levels - 1) * spacing);
  }
  return TY_OK;
}

static ty_status write_frames(const recording *self, ty_sound_file *file) {
  int64_t total = self->frames.shape.sizes[0], channels = file->info.channels, most = SAMPLES_IN_PIECE / channels;
  ty_tensor *buffer;
  int *integers;
  TY_TRY(ty_empty(&(ty_shape){2, {most, channels}}, TY_FLOAT64, NULL, &buffer));
  TY_TRY(ty_host_scratch(SAMPLES_IN_PIECE * sizeof *integers, &integers));
  double *samples = (double *)ty_address(buffer);
  for (int64_t done = 0; done < total; done += most) {
    int64_t count = ty_min(most, total - done);
    ty_tensor from = self->frames, to = *buffer;
    ty_slice_axis(&from, 0, done, count, 1);
    ty_slice_axis(&to, 0, 0, count, 1);
    TY_TRY(ty_copy(&to, &from, false));
    TY_TRY(scale(self, samples, count * channels, integers));
    int64_t written =
        self->bits ? ty_sf.writef_int(file->sound, integers, count) : ty_sf.writef_double(file->sound, samples, count);
    TY_TRY(file->status);
    if (written != count) return TY_BAD_FILE("libsndfile: %s", ty_sf.strerror(file->sound));
  }
  return TY_OK;
}

static ty_status write_bytes(ty_sound_file *file, void *bytes, int64_t size) {
  ty_atomic_file *target = file->owner;
  target->position = file->position;
  return ty_atomic_file_write(target, bytes, size);
}

static ty_status save(const container *kind, ty_atomic_file *target, const ty_tensor *tensor,
                      const ty_options *options) {
  TY_TRY(check_sound(tensor, kind));
  recording self = {*tensor};
  if (ty_ndim(tensor) == 1) ty_insert_axis(&self.frames, 0, 1, 1);
  ty_swap_axes(&self.frames, 0, 1);
  ty_sound_file file = {write_bytes, target};
  TY_TRY(choose_format(kind, options, &self, &file.info));
  TY_TRY(ty_open_sound_file(&file, SFM_WRITE));
  /* That chunk has the time in it, and the same sound should make the same file. */
  ty_sf.command(file.sound, SFC_SET_ADD_PEAK_CHUNK, NULL, false);
  ty_status status = write_frames(&self, &file);
  bool is_closed = ty_sf.close(file.sound) == 0;
  TY_TRY(file.status);
  return status != TY_OK || is_closed ? status : TY_BAD_FILE("libsndfile could not finish the file");
}

ty_status ty_write_wav(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  return save(&WAV, file, contents->tensors[0].tensor, &request->options);
}

ty_status ty_write_flac(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  return save(&FLAC, file, contents->tensors[0].tensor, &request->options);
}

ty_status ty_write_ogg(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  return save(&OGG, file, contents->tensors[0].tensor, &request->options);
}
