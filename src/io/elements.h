/* Elements on their way between a file and a tensor. They go piece by piece, so no second copy is ever whole. */
#pragma once

#include "io/source.h"
#include "ops/quantized/quantized.h"

enum { TY_PIECE_BYTES = 8 << 20 };

/* A float of 8 bits, with a sign unless the exponent takes them all. */
typedef struct {
  int exponent_bits, bias;
  enum { TY_NAN_AS_IEEE, TY_NAN_IS_ALL_ONES, TY_NAN_IS_NEGATIVE_ZERO } nan;
} ty_float8;

/* By its name in safetensors, or NULL. */
const ty_float8 *ty_float8_named(const char *name);

/* How a file holds a tensor. */
typedef struct {
  ty_shape shape;
  ty_dtype dtype;
  int64_t element_bytes;
  bool big_endian, column_major;
  bool utf32;              /* of strings, which zeros pad to one width */
  const ty_float8 *float8; /* widened to bfloat16 */
  ty_weight blocks;        /* if it is quantised, the file has GGUF's blocks, and the rest describes their strips */
} ty_encoding;

/* The bytes of all elements. Fails for a shape that no tensor can have. */
ty_status ty_encoded_size(const ty_encoding *encoding, int64_t *size);

/* Makes `*buffer`, which may be NULL at first, host memory of at least that size that no GPU is using. */
ty_status ty_make_room(ty_tensor **buffer, int64_t size, bool for_gpu);

/* ---- decode.c ---- */

/* It keeps its buffers from one tensor to the next. */
typedef struct {
  ty_arena *arena;
  ty_dtype dtype; /* to convert to, or TY_DEFAULT_DTYPE */
  bool keeps_integers;
  ty_tensor *scratch, *unconverted, *slots[2];
} ty_decoder;

/* The dtype that elements of `stored` are to have. */
ty_dtype ty_decoded_dtype(const ty_decoder *decoder, ty_dtype stored);
/* Where a reader makes a tensor that it fills itself, and what then gives that its place and its dtype. */
ty_arena *ty_arena_to_fill(const ty_decoder *decoder, ty_dtype stored);
ty_status ty_settle(const ty_decoder *decoder, ty_tensor **tensor);

/* The result is the caller's to free, also after a failure. */
ty_status ty_decode(ty_decoder *decoder, ty_source *source, const ty_encoding *encoding, ty_tensor **result);
void ty_decoder_close(ty_decoder *decoder);

/* ---- encode.c ---- */

typedef struct {
  const ty_tensor *tensor;
  const ty_encoding *encoding;
  int64_t done; /* elements */
  ty_tensor *scratch;
} ty_encoder;

/* Little-endian and row-major. Strings are UTF-32 if all are UTF-8, and otherwise bytes. */
ty_status ty_choose_encoding(const ty_tensor *tensor, ty_encoding *encoding);
/* The next bytes, which last until the next call; none at the end. The caller frees `scratch`. */
ty_status ty_encode_piece(ty_encoder *encoder, const char **bytes, int64_t *size);

/* ---- text.c: strings of one width ---- */

ty_status ty_measure_strings(const ty_tensor *tensor, ty_encoding *encoding);
/* These two convert `count` elements from the row-major position `first` on. */
ty_status ty_encode_strings(const ty_tensor *tensor, const ty_encoding *encoding, int64_t first, int64_t count,
                            char *bytes);
/* `spare` has room for one element. */
ty_status ty_decode_strings(ty_tensor *tensor, const ty_encoding *encoding, int64_t first, int64_t count,
                            const char *bytes, char *spare);
