/* JPEG, through libturbojpeg. Where data is missing the library only warns, and fills in grey. It reports just its
 * first warning, so the harmless causes are removed before it sees the file. */
#include "base/library.h"
#include "io/media/bytes.h"
#include "io/media/picture.h"

#include <inttypes.h>

/* ---- The library, by the interface of version 2, which version 3 keeps. These numbers belong to its ABI. ---- */

enum { TJPF_RGB = 0, TJPF_GRAY = 6, TJPF_CMYK = 11, TJSAMP_444 = 0, TJSAMP_420 = 2, TJSAMP_GRAY = 3 };
enum { TJFLAG_ACCURATEDCT = 4096, TJFLAG_STOPONWARNING = 8192 };

#define FUNCTIONS(X)                                                                                                   \
  X(void *, InitDecompress, (void))                                                                                    \
  X(void *, InitCompress, (void))                                                                                      \
  X(int, Decompress2,                                                                                                  \
    (void *handle, const uint8_t *bytes, unsigned long size, void *pixels, int width, int pitch, int height,           \
     int format, int flags))                                                                                           \
  X(int, Compress2,                                                                                                    \
    (void *handle, const void *pixels, int width, int pitch, int height, int format, uint8_t **bytes,                  \
     unsigned long *size, int subsampling, int quality, int flags))                                                    \
  X(const char *, GetErrorStr2, (void *handle))                                                                        \
  X(void, Free, (uint8_t * bytes))                                                                                     \
  X(int, Destroy, (void *handle))

static struct {
#define X(result, name, parameters) result(*name) parameters;
  FUNCTIONS(X)
#undef X
} tj;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"tj" #name, &tj.name},
    FUNCTIONS(X)
#undef X
        {NULL}};

static ty_library library = {"libturbojpeg", "libturbojpeg0", {"libturbojpeg.so.0"}, symbols};

/* ---- Markers ---- */

enum { SOF0 = 0xc0, DHT = 0xc4, JPG = 0xc8, DAC = 0xcc, RST0 = 0xd0, SOI = 0xd8, EOI = 0xd9, SOS = 0xda };
enum { APP0 = 0xe0, APP1 = 0xe1, MARK = 0xff };

/* Each scan is a pass over the whole picture, and can take only a few bytes. Encoders write about 10. */
enum { MOST_SCANS = 100 };

typedef struct {
  uint8_t *bytes;
  int64_t size, scans, coded_bytes, blocks;
  bool is_progressive;
  ty_picture picture;
  ty_orientation orientation;
} jpeg_file;

bool ty_is_jpeg(const uint8_t *start, int64_t size) { return TY_STARTS_WITH(start, size, "\xff\xd8\xff"); }

/* Where the next marker is that does not belong to coded data, or -1. */
static int64_t find_marker(const jpeg_file *jpeg, int64_t from) {
  const uint8_t *last = jpeg->bytes + jpeg->size - 1;
  for (const uint8_t *at = jpeg->bytes + from; at < last && (at = memchr(at, MARK, (size_t)(last - at))); at++)
    if (at[1] > 1 && at[1] != MARK && (at[1] < RST0 || at[1] >= SOI)) return at - jpeg->bytes;
  return -1;
}

static ty_status read_frame(jpeg_file *jpeg, int marker, const uint8_t *body, int64_t size) {
  enum { HEAD = 6, COMPONENT = 3, SIDE = 8 };
  ty_picture *picture = &jpeg->picture;
  if (picture->channels || size < HEAD || size < HEAD + COMPONENT * body[5])
    return TY_BAD_FILE("the JPEG is damaged: it has a wrong frame header");
  *picture = (ty_picture){ty_big_endian_at(body + 1, 2), ty_big_endian_at(body + 3, 2), body[5], TY_UINT8};
  if (body[0] != 8) return TY_BAD_FILE("only JPEGs of 8 bits are read, and this has %d", body[0]);
  if (picture->channels != 1 && picture->channels != 3 && picture->channels != 4)
    return TY_BAD_FILE("the JPEG has %d components, and only 1, 3 or 4 make a picture", body[5]);
  if (picture->height == 0 || picture->width == 0) return TY_BAD_FILE("the JPEG does not give its size");
  int64_t across = 1, down = 1, in_unit = 0;
  for (int64_t i = 0; i < picture->channels; i++) {
    int64_t sampling = body[HEAD + COMPONENT * i + 1];
    across = ty_max(across, sampling >> 4), down = ty_max(down, sampling & 15);
    in_unit += (sampling >> 4) * (sampling & 15);
  }
  jpeg->blocks = picture->width / (SIDE * across) * (picture->height / (SIDE * down)) * in_unit;
  jpeg->is_progressive = (marker & 3) == 2;
  return TY_OK;
}

/* Some cameras leave the last three bytes of a sequential scan's header 0, and others give JFIF an unknown version. */
static ty_status read_segment(jpeg_file *jpeg, int marker, uint8_t *body, int64_t size) {
  if ((marker & 0xf0) == SOF0 && marker != DHT && marker != JPG && marker != DAC)
    return read_frame(jpeg, marker, body, size);
  if (marker == SOS && ++jpeg->scans > MOST_SCANS) return TY_BAD_FILE("the JPEG has more than %d scans", MOST_SCANS);
  if (marker == SOS && !jpeg->is_progressive && size > 3) memcpy(body + size - 3, (uint8_t[]){0, 63, 0}, 3);
  if (marker == APP0 && size > 5 && TY_STARTS_WITH(body, size, "JFIF\0")) body[5] = 1;
  if (marker != APP1) return TY_OK;
  if (TY_STARTS_WITH(body, size, "http://ns.adobe.com/xap/")) ty_note_xmp(&jpeg->orientation, body, size);
  return TY_STARTS_WITH(body, size, "Exif\0\0") ? ty_note_exif(&jpeg->orientation, body, size) : TY_OK;
}

/* Stray bytes between segments become padding, which may stand before any marker. */
static ty_status read_markers(jpeg_file *jpeg) {
  int marker = SOI;
  for (int64_t at = 2, next; (next = find_marker(jpeg, at)) >= 0;) {
    if (marker == SOS)
      jpeg->coded_bytes += next - at;
    else
      memset(jpeg->bytes + at, MARK, (size_t)(next - at));
    marker = jpeg->bytes[next + 1];
    if (marker == EOI)
      return jpeg->scans > 0 && jpeg->picture.channels ? TY_OK : TY_BAD_FILE("the JPEG ends before its picture");
    if (jpeg->size - next < 4) break;
    at = next + 2 + ty_max(ty_big_endian_at(jpeg->bytes + next + 2, 2), 2);
    if (at > jpeg->size) break;
    TY_TRY(read_segment(jpeg, marker, jpeg->bytes + next + 4, at - next - 4));
  }
  return TY_BAD_FILE("the file is cut off before the end of its picture");
}

/* ---- Loading ---- */

/* A block takes at least a bit. The rare arithmetic coding can do with less, so small pictures are let through. */
static ty_status check_claim(const jpeg_file *jpeg) {
  enum { FEW_BLOCKS = 1 << 16 };
  if (jpeg->blocks <= ty_max(8 * jpeg->coded_bytes, FEW_BLOCKS)) return TY_OK;
  return TY_BAD_FILE("the file is cut off: %" PRId64 " bytes cannot hold a picture of %" PRId64 " by %" PRId64,
                     jpeg->coded_bytes, jpeg->picture.width, jpeg->picture.height);
}

/* Spare bytes after a scan's data lose nothing, so with `is_strict` off that one warning is accepted. */
static ty_status decode(const jpeg_file *jpeg, bool is_strict) {
  const ty_picture *picture = &jpeg->picture;
  int format = picture->channels == 1 ? TJPF_GRAY : picture->channels == 3 ? TJPF_RGB : TJPF_CMYK;
  void *handle = tj.InitDecompress();
  if (!handle) return TY_NO_HOST_MEMORY();
  int failed = tj.Decompress2(handle, jpeg->bytes, (unsigned long)jpeg->size, picture->pixels, (int)picture->width, 0,
                              (int)picture->height, format, is_strict ? TJFLAG_STOPONWARNING : 0);
  const char *message = failed ? tj.GetErrorStr2(handle) : "";
  bool has_spare_bytes = strstr(message, "extraneous bytes");
  ty_status status = failed && !has_spare_bytes ? TY_BAD_FILE("the JPEG is damaged: %s", message) : TY_OK;
  tj.Destroy(handle);
  return has_spare_bytes && is_strict ? decode(jpeg, false) : status;
}

/* Four channels would be taken for RGBA. Inks are stored inverted, as Adobe began it, so each darkens the white that
 * the black has left. */
static void mix_inks(ty_picture *picture) {
  uint8_t *pixels = (uint8_t *)picture->pixels;
  for (int64_t i = 0, count = picture->height * picture->width; i < count; i++) {
    unsigned white = pixels[4 * i + 3];
    for (int ink = 0; ink < 3; ink++) pixels[3 * i + ink] = (uint8_t)((pixels[4 * i + ink] * white + 127) / 255);
  }
  picture->channels = 3;
}

ty_status ty_read_jpeg(ty_loader *loader, ty_source *file) {
  jpeg_file jpeg = {NULL};
  TY_TRY(ty_read_rest(file, (char **)&jpeg.bytes, &jpeg.size));
  if (!ty_is_jpeg(jpeg.bytes, jpeg.size)) return ty_wrong_format("a JPEG", jpeg.bytes, jpeg.size);
  TY_TRY(ty_load_library(&library));
  TY_TRY(read_markers(&jpeg));
  TY_TRY(check_claim(&jpeg));
  TY_TRY(ty_make_pixels(&jpeg.picture));
  TY_TRY(decode(&jpeg, true));
  if (jpeg.picture.channels == 4) mix_inks(&jpeg.picture);
  return ty_load_picture(loader, &jpeg.picture, ty_orientation_of(jpeg.orientation));
}

/* ---- Saving ---- */

static ty_status check_fits(const ty_picture *picture) {
  enum { LONGEST_SIDE = 65500 };
  if (picture->dtype != TY_UINT8) return TY_REFUSE("a JPEG has 8 bits; uint16 goes in .png");
  if (picture->channels % 2 == 0)
    return TY_REFUSE("a JPEG has no alpha; save it as .png, or save picture:narrow(1, 1, %" PRId64 ")",
                     picture->channels - 1);
  if (ty_max(picture->height, picture->width) > LONGEST_SIDE)
    return TY_REFUSE("a JPEG's sides have at most %d pixels; a larger picture goes in .png", LONGEST_SIDE);
  return TY_OK;
}

ty_status ty_write_jpeg(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  enum { USUAL_QUALITY = 95, LEAST_FOR_FULL_COLOUR = 90 };
  int64_t quality = USUAL_QUALITY;
  ty_picture picture;
  TY_TRY(ty_integer_option(&request->options, "quality", 1, 100, &quality));
  TY_TRY(ty_load_library(&library));
  TY_TRY(ty_picture_to_save(contents->tensors[0].tensor, &picture));
  TY_TRY(check_fits(&picture));
  bool is_grey = picture.channels == 1;
  int subsampling = is_grey ? TJSAMP_GRAY : quality >= LEAST_FOR_FULL_COLOUR ? TJSAMP_444 : TJSAMP_420;
  void *handle = tj.InitCompress();
  if (!handle) return TY_NO_HOST_MEMORY();
  uint8_t *bytes = NULL;
  unsigned long size = 0;
  int failed =
      tj.Compress2(handle, picture.pixels, (int)picture.width, 0, (int)picture.height, is_grey ? TJPF_GRAY : TJPF_RGB,
                   &bytes, &size, subsampling, (int)quality, TJFLAG_ACCURATEDCT);
  ty_status status = failed ? TY_BAD_FILE("libturbojpeg: %s", tj.GetErrorStr2(handle))
                            : ty_atomic_file_write(file, bytes, (int64_t)size);
  tj.Free(bytes);
  tj.Destroy(handle);
  return status;
}
