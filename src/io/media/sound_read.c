/* Loading WAV, FLAC and Ogg, through libsndfile. The library takes a file that is cut off for a shorter one, so the
 * containers are checked first. */
#include "io/media/bytes.h"
#include "io/media/sndfile.h"
#include "io/media/sound.h"

typedef struct {
  ty_source *source;
  int64_t start; /* after any ID3 tag */
  bool is_wav;
  /* The library is shown this in place of a length that a streaming writer could not fill in. */
  struct {
    int64_t at, width;
    uint8_t bytes[8];
  } length;
} container;

bool ty_is_sound(const uint8_t *start, int64_t size) {
  bool is_riff =
      TY_STARTS_WITH(start, size, "RIFF") || TY_STARTS_WITH(start, size, "RIFX") || TY_STARTS_WITH(start, size, "RF64");
  return (is_riff && size > 8 && TY_STARTS_WITH(start + 8, size - 8, "WAVE")) ||
         TY_STARTS_WITH(start, size, "OggS\0") ||
         (TY_STARTS_WITH(start, size, "fLaC") && size > 4 && (start[4] & 0x7f) == 0) ||
         (TY_STARTS_WITH(start, size, "ID3") && size > 3 && start[3] <= 4) || ty_is_mpeg_audio(start, size);
}

static int64_t size_of(const container *self) { return self->source->size - self->start; }

static ty_status read_at(const container *self, int64_t position, void *bytes, int64_t size, const char *what) {
  self->source->position = self->start + ty_min(position, size_of(self));
  return ty_read(self->source, bytes, size, what);
}

/* ---- WAV ---- */

/* What ffmpeg, arecord, GStreamer and SoX put there when they write to a pipe. SoX rounds down to whole frames. */
static bool stands_for_unknown(uint64_t length) {
  enum { BY_SOX = 0x7ffff000, BY_GSTREAMER = 0x7fff0000, LARGEST_FRAME = 256, LARGEST_HEADER = 128 };
  return length == UINT64_MAX || length == INT32_MAX || length == 1U << 31 || length == BY_GSTREAMER ||
         (length <= UINT32_MAX && length > UINT32_MAX - LARGEST_HEADER) ||
         (length <= BY_SOX && length > BY_SOX - LARGEST_FRAME);
}

typedef struct {
  bool is_big_endian, is_mp3;
  uint64_t riff_bytes, data_bytes;
  int64_t length_at, length_width;
} wav_header;

/* Leaves the source at the start of the samples. */
static ty_status find_samples(const container *self, wav_header *wav) {
  enum { HEAD = 8, MOST_CHUNKS = 1024, MPEG_LAYER_3 = 0x55 };
  uint8_t head[HEAD], body[16];
  TY_TRY(read_at(self, 0, head, HEAD, "header"));
  *wav = (wav_header){head[3] == 'X'};
  wav->riff_bytes = ty_number_at(head + 4, 4, wav->is_big_endian);
  bool is_rf64 = head[1] == 'F';
  for (int64_t chunks = 0, at = 12; chunks < MOST_CHUNKS; chunks++) {
    TY_TRY(read_at(self, at, head, HEAD, "header"));
    uint64_t length = ty_number_at(head + 4, 4, wav->is_big_endian);
    if (memcmp(head, "data", 4) == 0) {
      if (!wav->length_at) wav->data_bytes = length, wav->length_at = at + 4, wav->length_width = 4;
      return TY_OK;
    }
    if (memcmp(head, "fmt ", 4) == 0) {
      TY_TRY(ty_read(self->source, body, 2, "header"));
      wav->is_mp3 = ty_number_at(body, 2, wav->is_big_endian) == MPEG_LAYER_3;
    } else if (is_rf64 && memcmp(head, "ds64", 4) == 0) {
      TY_TRY(ty_read(self->source, body, 16, "header"));
      wav->riff_bytes = ty_number_at(body, 8, false), wav->data_bytes = ty_number_at(body + 8, 8, false);
      wav->length_at = at + HEAD + 8, wav->length_width = 8;
    }
    at += HEAD + (int64_t)(length + length % 2);
  }
  return TY_BAD_FILE("the WAV has more than %d chunks before its samples", MOST_CHUNKS);
}

static ty_status check_wav(container *self, wav_header *wav) {
  TY_TRY(find_samples(self, wav));
  uint64_t left = (uint64_t)ty_bytes_left(self->source);
  bool is_whole = wav->riff_bytes + 8 == (uint64_t)size_of(self);
  bool is_streamed = wav->data_bytes == 0 ? !is_whole : wav->data_bytes > left && stands_for_unknown(wav->data_bytes);
  if (!is_streamed) return ty_check_holds(self->source, (int64_t)(wav->data_bytes & INT64_MAX), "samples");
  if (wav->length_width == 4 && left > UINT32_MAX) return TY_BAD_FILE("a WAV of over 4 GiB must be RF64");
  wav->data_bytes = left;
  self->length.at = wav->length_at, self->length.width = wav->length_width;
  for (int64_t i = 0; i < wav->length_width; i++)
    self->length.bytes[wav->is_big_endian ? wav->length_width - 1 - i : i] = (uint8_t)(left >> 8 * i);
  return TY_OK;
}

/* ---- Ogg ---- */

/* The last page must say that it is the last. The library would stop after the first of several joined recordings. */
static ty_status check_ogg(const container *self) {
  enum { HEAD = 27, FLAGS = 5, BEGINS = 2, ENDS = 4 };
  uint8_t head[HEAD], segments[UINT8_MAX];
  int64_t open_streams = 0;
  for (int64_t at = 0; size_of(self) - at >= HEAD;) {
    TY_TRY(read_at(self, at, head, HEAD, "page"));
    if (memcmp(head, "OggS", 4) != 0) break;
    if (at > 0 && open_streams == 0 && head[FLAGS] & BEGINS)
      return TY_BAD_FILE("the file is a chain of several recordings, and only one can be read");
    open_streams += (head[FLAGS] & BEGINS ? 1 : 0) - (head[FLAGS] & ENDS ? 1 : 0);
    TY_TRY(ty_read(self->source, segments, head[HEAD - 1], "last page"));
    int64_t length = 0;
    for (int i = 0; i < head[HEAD - 1]; i++) length += segments[i];
    TY_TRY(ty_check_holds(self->source, length, "last page"));
    at += HEAD + head[HEAD - 1] + length;
  }
  return open_streams <= 0 ? TY_OK : TY_BAD_FILE("the file is cut off or damaged before its last page");
}

/* ---- Decoding ---- */

static ty_status read_bytes(ty_sound_file *file, void *bytes, int64_t size) {
  const container *self = file->owner;
  TY_TRY(read_at(self, file->position, bytes, size, "sound"));
  for (int64_t i = 0, at = self->length.at - file->position; i < self->length.width; i++, at++)
    if (at >= 0 && at < size) ((uint8_t *)bytes)[at] = self->length.bytes[i];
  return TY_OK;
}

static ty_status after_decoding(const ty_sound_file *file, bool is_promised) {
  TY_TRY(file->status);
  /* Missing samples show in their count. What follows the last one, such as a tag, does not matter. */
  if (is_promised || ty_sf.error(file->sound) == 0) return TY_OK;
  return TY_BAD_FILE("the file is cut off or damaged: %s", ty_sf.strerror(file->sound));
}

typedef struct {
  ty_sound_file file;
  ty_sound sound;
} decoding;

static ty_status decode(void *decoder, void *frames, int64_t most, int64_t *got) {
  const decoding *self = decoder;
  *got = self->sound.dtype == TY_FLOAT64 ? ty_sf.readf_double(self->file.sound, frames, most)
                                         : ty_sf.readf_float(self->file.sound, frames, most);
  return after_decoding(&self->file, self->sound.promised > 0);
}

static ty_status load(ty_loader *loader, container *from) {
  enum { ENCODING = 0xffff };
  decoding self = {{read_bytes, from, .size = size_of(from)}};
  TY_TRY(ty_open_sound_file(&self.file, SFM_READ));
  const sf_info *info = &self.file.info;
  self.sound = (ty_sound){decode,
                          &self,
                          loader->decoder.dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32,
                          info->channels,
                          info->rate,
                          size_of(from),
                          info->frames == INT64_MAX ? 0 : info->frames,
                          from->is_wav && (info->format & ENCODING) <= SF_DOUBLE && info->frames <= size_of(from)};
  ty_status status = ty_load_sound(loader, &self.sound);
  ty_sf.close(self.file.sound);
  return status;
}

/* Gives the first bytes after the tags. */
static ty_status skip_id3(container *self, uint8_t start[static 12]) {
  enum { HEAD = 10, HAS_FOOTER = 0x10 };
  for (;;) {
    TY_TRY(read_at(self, 0, start, 12, "header"));
    if (memcmp(start, "ID3", 3) != 0) return TY_OK;
    int64_t length = start[5] & HAS_FOOTER ? 2 * HEAD : HEAD;
    for (int i = 0; i < 4; i++) length += (int64_t)(start[HEAD - 1 - i] & 0x7f) << 7 * i;
    self->start += ty_min(length, size_of(self));
  }
}

ty_status ty_read_sound(ty_loader *loader, ty_source *file) {
  container self = {file};
  uint8_t start[12];
  wav_header wav;
  TY_TRY(skip_id3(&self, start));
  self.is_wav = start[0] == 'R' && ty_is_sound(start, sizeof start);
  if (self.is_wav) {
    TY_TRY(check_wav(&self, &wav));
    if (wav.is_mp3) return ty_read_mp3(loader, file, (int64_t)(wav.data_bytes & INT64_MAX));
  } else if (memcmp(start, "OggS", 4) == 0) {
    TY_TRY(check_ogg(&self));
  } else if (memcmp(start, "fLaC", 4) != 0) {
    /* An MP3 may start with padding, or in the middle of a frame. */
    if (self.start == 0 && start[0] != 0xff && !ty_has_extension(loader->path, ".mp3"))
      return ty_wrong_format("WAV, FLAC, Ogg or MP3", start, sizeof start);
    file->position = self.start;
    return ty_read_mp3(loader, file, size_of(&self));
  }
  return load(loader, &self);
}
