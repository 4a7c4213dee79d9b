/* PNG, through libspng. The library gets only the chunks that make the pixels, so no other can fail the load. */
#include "base/library.h"
#include "io/media/bytes.h"
#include "io/media/picture.h"

#include <inttypes.h>

#define SIGNATURE "\x89PNG\r\n\x1a\n"

/* ---- The library. These numbers and the struct belong to its ABI. ---- */

enum { GREY = 0, COLOUR = 2, PALETTE = 3, HAS_ALPHA = 4 };
enum {
  SPNG_RGBA8 = 1,
  SPNG_RGBA16 = 2,
  SPNG_RGB8 = 4,
  SPNG_GA8 = 16,
  SPNG_GA16 = 32,
  SPNG_G8 = 64,
  SPNG_AS_FILE = 256
};
enum { SPNG_CTX_ENCODER = 2, SPNG_DECODE_TRNS = 1, SPNG_ENCODE_FINALIZE = 2, SPNG_IO_ERROR = -2, SPNG_EMEM = 2 };

typedef struct {
  uint32_t width, height;
  uint8_t bits, kind, compression, filter, interlace;
} spng_header;

typedef int spng_stream(void *context, void *user, void *bytes, size_t size);

#define FUNCTIONS(X)                                                                                                   \
  X(void *, ctx_new, (int flags))                                                                                      \
  X(void, ctx_free, (void *context))                                                                                   \
  X(int, set_png_buffer, (void *context, const void *bytes, size_t size))                                              \
  X(int, set_png_stream, (void *context, spng_stream *stream, void *user))                                             \
  X(int, get_ihdr, (void *context, spng_header *header))                                                               \
  X(int, set_ihdr, (void *context, spng_header *header))                                                               \
  X(int, get_trns, (void *context, void *transparency))                                                                \
  X(int, decode_image, (void *context, void *pixels, size_t size, int format, int flags))                              \
  X(int, encode_image, (void *context, const void *pixels, size_t size, int format, int flags))                        \
  X(const char *, strerror, (int code))

static struct {
#define X(result, name, parameters) result(*name) parameters;
  FUNCTIONS(X)
#undef X
} spng;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"spng_" #name, &spng.name},
    FUNCTIONS(X)
#undef X
        {NULL}};

static ty_library library = {"libspng", "libspng0", {"libspng.so.0"}, symbols};

static ty_status checked(int code) {
  if (code == SPNG_EMEM) return TY_NO_HOST_MEMORY();
  return code == 0 ? TY_OK : TY_BAD_FILE("the PNG is damaged: %s", spng.strerror(code));
}

/* ---- Loading ---- */

bool ty_is_png(const uint8_t *start, int64_t size) { return TY_STARTS_WITH(start, size, SIGNATURE); }

typedef struct {
  uint8_t *bytes;
  int64_t size, compressed_bytes;
  ty_orientation orientation;
} png_file;

static bool is_named(const uint8_t *chunk, const char *name) { return memcmp(chunk + 4, name, 4) == 0; }

/* Moves the chunks that are kept together. It stops at the first that is not whole, which may follow the pixels. */
static ty_status sift_chunks(png_file *png) {
  enum { HEAD = 8, FRAME = 12 };
  int64_t kept = sizeof SIGNATURE - 1;
  for (int64_t at = kept, length; png->size - at >= FRAME && !is_named(png->bytes + at, "IEND"); at += FRAME + length) {
    const uint8_t *chunk = png->bytes + at;
    bool has_pixels = is_named(chunk, "IDAT");
    length = ty_big_endian_at(chunk, 4);
    if (length > png->size - at - FRAME) break;
    if (has_pixels) png->compressed_bytes += length;
    if (is_named(chunk, "eXIf")) TY_TRY(ty_note_exif(&png->orientation, chunk + HEAD, length));
    if (is_named(chunk, "iTXt") && TY_STARTS_WITH(chunk + HEAD, length, "XML:com.adobe.xmp"))
      ty_note_xmp(&png->orientation, chunk + HEAD, length);
    if (!has_pixels && !is_named(chunk, "IHDR") && !is_named(chunk, "PLTE") && !is_named(chunk, "tRNS")) continue;
    memmove(png->bytes + kept, chunk, (size_t)(FRAME + length));
    kept += FRAME + length;
  }
  png->size = kept;
  return png->compressed_bytes > 0 ? TY_OK : TY_BAD_FILE("the file is cut off before the end of its pixels");
}

static int channels_of(int kind) { return kind == PALETTE ? 1 : (kind & COLOUR ? 3 : 1) + (kind & HAS_ALPHA ? 1 : 0); }

static ty_status check_claim(const spng_header *header, int64_t compressed_bytes) {
  double bytes = (double)header->width * header->height * channels_of(header->kind) * header->bits / 8;
  if (bytes <= (double)compressed_bytes * TY_DEFLATE_BEST_RATIO) return TY_OK;
  return TY_BAD_FILE("the file is cut off: %" PRId64 " bytes cannot hold a picture of %" PRIu32 " by %" PRIu32,
                     compressed_bytes, header->width, header->height);
}

static int format_for(const spng_header *header, bool adds_alpha) {
  if (adds_alpha && header->bits == 16) return header->kind == GREY ? SPNG_GA16 : SPNG_RGBA16;
  if (adds_alpha) return header->kind == GREY ? SPNG_GA8 : SPNG_RGBA8;
  return header->kind == PALETTE ? SPNG_RGB8 : header->bits < 8 ? SPNG_G8 : SPNG_AS_FILE;
}

static ty_status decode(void *context, const png_file *png, ty_picture *picture) {
  enum { SPNG_IO_EOF = -1, TRANSPARENCY_WORDS = 67 };
  spng_header header;
  TY_TRY(checked(spng.set_png_buffer(context, png->bytes, (size_t)png->size)));
  TY_TRY(checked(spng.get_ihdr(context, &header)));
  TY_TRY(check_claim(&header, png->compressed_bytes));
  bool adds_alpha = !(header.kind & HAS_ALPHA) && spng.get_trns(context, (uint32_t[TRANSPARENCY_WORDS]){0}) == 0;
  int channels = (header.kind == PALETTE ? 3 : channels_of(header.kind)) + adds_alpha;
  *picture = (ty_picture){header.height, header.width, channels, header.bits == 16 ? TY_UINT16 : TY_UINT8};
  TY_TRY(ty_make_pixels(picture));
  int code = spng.decode_image(context, picture->pixels, (size_t)ty_picture_bytes(picture),
                               format_for(&header, adds_alpha), adds_alpha ? SPNG_DECODE_TRNS : 0);
  return code == SPNG_IO_EOF ? TY_BAD_FILE("the file is cut off before the end of its pixels") : checked(code);
}

ty_status ty_read_png(ty_loader *loader, ty_source *file) {
  png_file png = {NULL};
  ty_picture picture;
  TY_TRY(ty_read_rest(file, (char **)&png.bytes, &png.size));
  if (!ty_is_png(png.bytes, png.size)) return ty_wrong_format("a PNG", png.bytes, png.size);
  TY_TRY(ty_load_library(&library));
  TY_TRY(sift_chunks(&png));
  void *context = spng.ctx_new(0);
  if (!context) return TY_NO_HOST_MEMORY();
  ty_status status = decode(context, &png, &picture);
  spng.ctx_free(context);
  return status == TY_OK ? ty_load_picture(loader, &picture, ty_orientation_of(png.orientation)) : status;
}

/* ---- Saving ---- */

typedef struct {
  ty_atomic_file *file;
  ty_status status;
} png_target;

static int write_bytes(void *context, void *user, void *bytes, size_t size) {
  png_target *target = user;
  (void)context;
  target->status = ty_atomic_file_write(target->file, bytes, (int64_t)size);
  return target->status == TY_OK ? 0 : SPNG_IO_ERROR;
}

ty_status ty_write_png(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  static const uint8_t kinds[] = {GREY, GREY | HAS_ALPHA, COLOUR, COLOUR | HAS_ALPHA};
  ty_picture picture;
  (void)request;
  TY_TRY(ty_load_library(&library));
  TY_TRY(ty_picture_to_save(contents->tensors[0].tensor, &picture));
  spng_header header = {(uint32_t)picture.width, (uint32_t)picture.height, (uint8_t)(8 * ty_size_of(picture.dtype)),
                        kinds[picture.channels - 1]};
  png_target target = {file};
  void *context = spng.ctx_new(SPNG_CTX_ENCODER);
  if (!context) return TY_NO_HOST_MEMORY();
  int code = spng.set_png_stream(context, write_bytes, &target);
  if (code == 0) code = spng.set_ihdr(context, &header);
  if (code == 0)
    code = spng.encode_image(context, picture.pixels, (size_t)ty_picture_bytes(&picture), SPNG_AS_FILE,
                             SPNG_ENCODE_FINALIZE);
  spng.ctx_free(context);
  TY_TRY(target.status);
  return code == 0 ? TY_OK : TY_BAD_FILE("libspng: %s", spng.strerror(code));
}
