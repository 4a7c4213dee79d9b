/* MP3, through libmpg123. That is libsndfile's own decoder, but libsndfile lets it print, and stops at a length that
 * it guesses where the file has none. */
#include "base/library.h"
#include "core/dispatch.h"
#include "io/media/bytes.h"
#include "io/media/sound.h"

/* ---- The library. These numbers belong to its ABI. ---- */

enum { MPG123_FLAGS = 1, MPG123_RESYNC_LIMIT = 14 };
enum { MPG123_QUIET = 0x20, MPG123_GAPLESS = 0x40, MPG123_FORCE_FLOAT = 0x400, MPG123_SKIP_ID3V2 = 0x2000 };
enum { MPG123_DONE = -12, MPG123_NEW_FORMAT = -11, MPG123_NEED_MORE = -10, MPG123_ENC_FLOAT_32 = 0x200 };

#define FUNCTIONS(X)                                                                                                   \
  X(int, init, (void))                                                                                                 \
  X(void *, new, (const char *decoder, int *error))                                                                    \
  X(int, param, (void *handle, int name, long value, double real))                                                     \
  X(int, open_feed, (void *handle))                                                                                    \
  X(int, feed, (void *handle, const void *bytes, size_t size))                                                         \
  X(int, getformat, (void *handle, long *rate, int *channels, int *encoding))                                          \
  X(long, length, (void *handle))                                                                                      \
  X(int, read, (void *handle, void *samples, size_t size, size_t *got))                                                \
  X(const char *, strerror, (void *handle))                                                                            \
  X(void, delete, (void *handle))

static struct {
#define X(result, name, parameters) result(*name) parameters;
  FUNCTIONS(X)
#undef X
} mpg123;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"mpg123_" #name, &mpg123.name},
    FUNCTIONS(X)
#undef X
        {NULL}};

static ty_status prepare(void) { return mpg123.init() == 0 ? TY_OK : TY_FAIL(TY_DEVICE_ERROR, "libmpg123 failed"); }

static ty_library library = {"libmpg123", "libmpg123-0", {"libmpg123.so.0"}, symbols, prepare};

/* ---- Recognising ---- */

/* The bytes of the frame of layer 2 or 3 that has this header, or 0 if it is none. */
static int64_t frame_bytes(int64_t header) {
  static const int16_t kilobits[][16] = {{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
                                         {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
                                         {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384}};
  static const int rates[4] = {44100, 48000, 32000}, divisors[4] = {4, 0, 2, 1};
  int divisor = divisors[header >> 19 & 3], layer = 4 - (int)(header >> 17 & 3), rate = rates[header >> 10 & 3];
  if (header >> 21 != 0x7ff || divisor == 0 || (layer != 2 && layer != 3) || rate == 0) return 0;
  int64_t bits = 1000 * (int64_t)kilobits[divisor > 1 ? 0 : 4 - layer][header >> 12 & 15];
  return bits == 0 ? 0 : (layer == 3 && divisor > 1 ? 72 : 144) * bits * divisor / rate + (header >> 9 & 1);
}

/* One header is a weak sign: UTF-16's byte order mark can start one. */
bool ty_is_mpeg_audio(const uint8_t *start, int64_t size) {
  int64_t first = size >= 4 ? frame_bytes(ty_big_endian_at(start, 4)) : 0;
  return first > 0 && first + 4 <= size && frame_bytes(ty_big_endian_at(start + first, 4)) > 0;
}

/* ---- Decoding ---- */

enum { FED_BYTES = 32 << 10 };

typedef struct {
  void *handle;
  ty_source *file;
  int64_t left;
  char *fed;
  long rate;
  int channels;
} mp3_decoder;

static ty_status checked(const mp3_decoder *mp3, int code) {
  return code == 0 ? TY_OK : TY_BAD_FILE("the MP3 is damaged: %s", mpg123.strerror(mp3->handle));
}

static ty_status feed(mp3_decoder *mp3) {
  int64_t size = ty_min(mp3->left, FED_BYTES);
  mp3->left -= size;
  TY_TRY(ty_read(mp3->file, mp3->fed, size, "sound"));
  return checked(mp3, mpg123.feed(mp3->handle, mp3->fed, (size_t)size));
}

static ty_status decode(void *decoder, void *frames, int64_t most, int64_t *got) {
  mp3_decoder *mp3 = decoder;
  size_t frame = (size_t)mp3->channels * sizeof(float), done = 0, size = (size_t)most * frame;
  while (done < size) {
    size_t more = 0;
    int code = mpg123.read(mp3->handle, (char *)frames + done, size - done, &more);
    done += more;
    if (code == MPG123_DONE || (code == MPG123_NEED_MORE && mp3->left == 0)) break;
    if (code == MPG123_NEW_FORMAT) return TY_BAD_FILE("the MP3 is damaged, or changes its sample rate or its channels");
    TY_TRY(code == MPG123_NEED_MORE ? feed(mp3) : checked(mp3, code));
  }
  *got = (int64_t)(done / frame);
  return TY_OK;
}

static ty_status load(ty_loader *loader, mp3_decoder *mp3) {
  int64_t size = mp3->left;
  long flags = MPG123_QUIET | MPG123_GAPLESS | MPG123_FORCE_FLOAT | MPG123_SKIP_ID3V2;
  TY_TRY(ty_host_scratch(FED_BYTES, &mp3->fed));
  TY_TRY(checked(mp3, mpg123.param(mp3->handle, MPG123_FLAGS, flags, 0)));
  TY_TRY(checked(mp3, mpg123.param(mp3->handle, MPG123_RESYNC_LIMIT, -1, 0)));
  TY_TRY(checked(mp3, mpg123.open_feed(mp3->handle)));
  int code = MPG123_NEED_MORE, encoding = 0;
  while (code == MPG123_NEED_MORE) {
    if (mp3->left == 0) return TY_BAD_FILE("not an MP3, or one that is cut off: it has no frames of sound");
    TY_TRY(feed(mp3));
    code = mpg123.getformat(mp3->handle, &mp3->rate, &mp3->channels, &encoding);
  }
  TY_TRY(checked(mp3, code));
  if (encoding != MPG123_ENC_FLOAT_32) return TY_FAIL(TY_DEVICE_ERROR, "this libmpg123 gives no float32");
  /* The library does not know the file's size, so any length is that of a Xing header. */
  int64_t promised = ty_max(mpg123.length(mp3->handle), 0);
  return ty_load_sound(loader, &(ty_sound){decode, mp3, TY_FLOAT32, mp3->channels, mp3->rate, size, promised});
}

ty_status ty_read_mp3(ty_loader *loader, ty_source *file, int64_t size) {
  TY_TRY(ty_load_library(&library));
  mp3_decoder mp3 = {mpg123.new(NULL, NULL), file, size};
  if (!mp3.handle) return TY_NO_HOST_MEMORY();
  ty_status status = load(loader, &mp3);
  mpg123.delete(mp3.handle);
  return status;
}
