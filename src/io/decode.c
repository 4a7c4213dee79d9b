/* From a file's bytes to a tensor. */
#include "base/threads.h"
#include "core/copies/transfer.h"
#include "core/dispatch.h"
#include "cpu/quantized/strips.h"
#include "io/elements.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

ty_status ty_encoded_size(const ty_encoding *encoding, int64_t *size) {
  int64_t numel;
  if (ty_shape_numel(&encoding->shape, &numel) != TY_OK) return TY_BAD_FILE("%s", ty_error_message());
  if (!__builtin_mul_overflow(numel, encoding->element_bytes, size)) return TY_OK;
  return TY_BAD_FILE("no file can hold %" PRId64 " strings of %" PRId64 " bytes", numel, encoding->element_bytes);
}

ty_status ty_make_room(ty_tensor **buffer, int64_t size, bool for_gpu) {
  if (!*buffer || ty_nbytes(*buffer) < size) {
    ty_shape shape = {1, {size}};
    ty_arena *pinned;
    ty_free(buffer);
    /* Pinning only adds speed, so a limit on it must not stop the work. */
    bool is_pinned = for_gpu && ty_arena_default(TY_CPU_DEVICE, true, &pinned) == TY_OK &&
                     ty_tensor_new(&shape, TY_UINT8, pinned, buffer) == TY_OK;
    if (!is_pinned) TY_TRY(ty_tensor_new(&shape, TY_UINT8, NULL, buffer));
  }
  return ty_storage_await((*buffer)->storage, NULL, true);
}

/* ---- Conversions, each of a range of elements ---- */

typedef struct {
  void *elements;
  const uint8_t *float8s;
  uint16_t widened[256];
} conversion;

#define DEFINE_SWAP(bits)                                                                                              \
  static void swap##bits(void *context, int64_t begin, int64_t end) {                                                  \
    uint##bits##_t *elements = ((conversion *)context)->elements;                                                      \
    for (int64_t i = begin; i < end; i++) elements[i] = __builtin_bswap##bits(elements[i]);                            \
  }

DEFINE_SWAP(16)
DEFINE_SWAP(32)
DEFINE_SWAP(64)

static void clean_bools(void *context, int64_t begin, int64_t end) {
  const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
  uint8_t *bytes = ((conversion *)context)->elements;
  for (uint64_t eight; begin + 8 <= end; begin += 8) {
    memcpy(&eight, bytes + begin, 8);
    eight = ((((eight & low_bits) + low_bits) | eight) & ~low_bits) >> 7;
    memcpy(bytes + begin, &eight, 8);
  }
  for (; begin < end; begin++) bytes[begin] = bytes[begin] != 0;
}

static void widen(void *context, int64_t begin, int64_t end) {
  const conversion *job = context;
  uint16_t *elements = job->elements;
  for (int64_t i = begin; i < end; i++) elements[i] = job->widened[job->float8s[i]];
}

static const struct {
  const char *name;
  ty_float8 kind;
} FLOAT8S[] = {
    {"F8_E4M3", {4, 7, TY_NAN_IS_ALL_ONES}},          {"F8_E5M2", {5, 15, TY_NAN_AS_IEEE}},
    {"F8_E4M3FNUZ", {4, 8, TY_NAN_IS_NEGATIVE_ZERO}}, {"F8_E5M2FNUZ", {5, 16, TY_NAN_IS_NEGATIVE_ZERO}},
    {"F8_E8M0", {8, 127, TY_NAN_IS_ALL_ONES}},
};

const ty_float8 *ty_float8_named(const char *name) {
  for (int i = 0; i < TY_COUNT_OF(FLOAT8S); i++)
    if (strcmp(name, FLOAT8S[i].name) == 0) return &FLOAT8S[i].kind;
  return NULL;
}

static float float8_value(const ty_float8 *kind, int byte) {
  if (kind->exponent_bits == 8) return byte == 0xff ? NAN : ldexpf(1, byte - kind->bias);
  int fraction_bits = 7 - kind->exponent_bits, one = 1 << fraction_bits;
  int exponent = (byte & 0x7f) >> fraction_bits, fraction = byte & (one - 1);
  float sign = byte & 0x80 ? -1 : 1;
  if (kind->nan == TY_NAN_IS_NEGATIVE_ZERO && byte == 0x80) return NAN;
  if (kind->nan == TY_NAN_IS_ALL_ONES && (byte & 0x7f) == 0x7f) return NAN;
  if (kind->nan == TY_NAN_AS_IEEE && exponent == 0x7f >> fraction_bits) return fraction ? NAN : sign * INFINITY;
  if (exponent == 0) return sign * ldexpf((float)fraction, 1 - kind->bias - fraction_bits);
  return sign * ldexpf((float)(one + fraction), exponent - kind->bias - fraction_bits);
}

/* Every value is exact in bfloat16, the upper half of a float. */
static void tabulate(const ty_float8 *kind, uint16_t *widened) {
  for (int byte = 0; byte < 256; byte++) {
    float value = float8_value(kind, byte);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    widened[byte] = bits >> 16;
  }
}

/* NULL if the file's bytes are the elements. */
static ty_work *conversion_for(const ty_encoding *encoding) {
  static ty_work *const swaps[9] = {[2] = swap16, [4] = swap32, [8] = swap64};
  if (encoding->float8) return widen;
  if (encoding->dtype == TY_BOOL) return clean_bools;
  return encoding->big_endian ? swaps[ty_size_of(ty_real_dtype(encoding->dtype))] : NULL;
}

/* ---- Reading ---- */

typedef struct {
  ty_decoder *decoder;
  ty_source *source;
  const ty_encoding *encoding;
  ty_tensor *tensor;
} reading;

/* Each of these reads `count` elements, of which `first` came before. */
typedef ty_status piece_reader(const reading *r, int64_t first, int64_t count);

/* The piece is whole strips. */
static ty_status read_blocks(const reading *r, char *elements, int64_t first, int64_t count) {
  const ty_weight *matrix = &r->encoding->blocks;
  int64_t row_bytes = r->tensor->strides[0] / TY_STRIP_ROWS, tiles = r->tensor->shape.sizes[1];
  ty_host_strips piece = {matrix->format, ty_min(count / row_bytes, matrix->rows - first / row_bytes),
                          tiles * ty_block_of(matrix->format).columns, elements};
  TY_TRY(ty_make_room(&r->decoder->scratch, piece.rows * row_bytes, false));
  TY_TRY(ty_read(r->source, ty_address(r->decoder->scratch), piece.rows * row_bytes, "elements"));
  ty_interleave_blocks(&piece, ty_address(r->decoder->scratch));
  return TY_OK;
}

static ty_status read_numbers(const reading *r, char *elements, int64_t first, int64_t count) {
  if (r->encoding->blocks.is_quantized) return read_blocks(r, elements, first, count);
  conversion job = {elements};
  char *bytes = elements;
  if (r->encoding->float8) {
    TY_TRY(ty_make_room(&r->decoder->scratch, count, false));
    bytes = ty_address(r->decoder->scratch);
    job.float8s = (const uint8_t *)bytes;
    tabulate(r->encoding->float8, job.widened);
  }
  TY_TRY(ty_read(r->source, bytes, count * r->encoding->element_bytes, "elements"));
  ty_work *convert = conversion_for(r->encoding);
  int64_t parts = count << ty_is_complex(r->encoding->dtype);
  if (convert) ty_parallel(parts, TY_BYTES_PER_THREAD / r->encoding->element_bytes, convert, &job);
  return TY_OK;
}

static ty_status read_to_host(const reading *r, int64_t first, int64_t count) {
  return read_numbers(r, ty_address(r->tensor) + first * ty_size_of(r->tensor->dtype), first, count);
}

/* One pinned slot is filled while the GPU empties the other. */
static ty_status read_to_gpu(const reading *r, int64_t first, int64_t count) {
  ty_tensor **slots = r->decoder->slots, *busy = slots[0];
  int size = ty_size_of(r->tensor->dtype);
  slots[0] = slots[1];
  slots[1] = busy;
  TY_TRY(ty_make_room(&slots[0], count * size, true));
  TY_TRY(read_numbers(r, ty_address(slots[0]), first, count));
  /* Wait before this piece is queued, as a later wait would include it. */
  if (busy) TY_TRY(ty_storage_await(busy->storage, NULL, true));

  ty_tensor from = *slots[0], to = *r->tensor;
  ty_slice_axis(&from, 0, 0, count * size, 1);
  ty_set_contiguous_shape(&to, &(ty_shape){1, {count}});
  to.offset += first * size;
  return ty_transfer(&to, &from, true);
}

/* A cast would wrap or cut off what an integer dtype cannot hold, and the script would never see the file's value. */
static ty_status check_convertible(const ty_tensor *from, ty_dtype dtype) {
  enum { AT_ONCE = 256 };
  ty_scalar values[AT_ONCE];
  if (!ty_is_integer(dtype) || dtype == from->dtype) return TY_OK;
  bool is_unsigned = ty_dtypes[dtype].is_unsigned;
  double beyond = ldexp(1, 8 * ty_size_of(dtype) - !is_unsigned), least = is_unsigned ? 0 : -beyond;
  for (int64_t first = 0, numel = ty_numel(from); first < numel; first += AT_ONCE) {
    int64_t count = ty_min(AT_ONCE, numel - first);
    ty_load_scalars(ty_address(from) + first * ty_size_of(from->dtype), from->dtype, count, values);
    for (int64_t i = 0; i < count; i++) {
      double value = from->dtype == TY_UINT64 ? (double)(uint64_t)values[i].integer : ty_scalar_real(values[i]);
      /* As a double, the greatest int64 would round up. */
      bool fits = from->dtype == TY_UINT64 && dtype == TY_INT64 ? values[i].integer >= 0 : value < beyond;
      if (!fits || value < least || value != floor(value))
        return TY_REFUSE("%s cannot hold its value %.17g; load it as it is, and then use to()", ty_dtype_name(dtype),
                         value);
    }
  }
  return TY_OK;
}

static ty_status read_converted(const reading *r, int64_t first, int64_t count) {
  TY_TRY(ty_make_room(&r->decoder->unconverted, count * ty_size_of(r->encoding->dtype), !ty_is_on_cpu(r->tensor)));
  ty_tensor from = *r->decoder->unconverted, to = *r->tensor;
  TY_TRY(read_numbers(r, ty_address(&from), first, count));
  from.dtype = r->encoding->dtype;
  ty_set_contiguous_shape(&from, &(ty_shape){1, {count}});
  ty_set_contiguous_shape(&to, &from.shape);
  to.offset += first * ty_size_of(to.dtype);
  TY_TRY(check_convertible(&from, to.dtype));
  return ty_copy(&to, &from, false);
}

static ty_status read_strings(const reading *r, int64_t first, int64_t count) {
  int64_t size = count * r->encoding->element_bytes;
  TY_TRY(ty_make_room(&r->decoder->scratch, size + r->encoding->element_bytes, false));
  char *bytes = ty_address(r->decoder->scratch);
  TY_TRY(ty_read(r->source, bytes, size, "elements"));
  return ty_decode_strings(r->tensor, r->encoding, first, count, bytes, bytes + size);
}

static ty_status read_all(const reading *r) {
  bool is_text = r->tensor->dtype == TY_STRING;
  piece_reader *read_piece = is_text ? read_strings : ty_is_on_cpu(r->tensor) ? read_to_host : read_to_gpu;
  if (r->tensor->dtype != r->encoding->dtype) read_piece = read_converted;
  int64_t numel = ty_numel(r->tensor), size = ty_max(r->encoding->element_bytes, ty_size_of(r->tensor->dtype));
  bool needs_pieces = read_piece != read_to_host || conversion_for(r->encoding);
  int64_t step = needs_pieces ? ty_max(TY_PIECE_BYTES / size, 1) : numel;
  if (r->encoding->blocks.is_quantized && numel > 0)
    step = ty_max(TY_PIECE_BYTES / r->tensor->strides[0], 1) * r->tensor->strides[0];
  /* Pinned memory may have had an owner whose copy is still running. */
  if (ty_is_on_cpu(r->tensor)) TY_TRY(ty_storage_await(r->tensor->storage, NULL, true));
  for (int64_t first = 0; first < numel; first += step) TY_TRY(read_piece(r, first, ty_min(step, numel - first)));
  return TY_OK;
}

static void reverse_axes(ty_tensor *view) {
  for (int low = 0, high = ty_ndim(view) - 1; low < high; low++, high--) ty_swap_axes(view, low, high);
}

ty_dtype ty_decoded_dtype(const ty_decoder *decoder, ty_dtype stored) {
  ty_dtype asked = decoder->dtype;
  if (asked == TY_DEFAULT_DTYPE || stored == TY_STRING) return stored;
  if (ty_is_complex(stored)) return ty_is_complex(asked) ? asked : stored;
  bool is_kept = decoder->keeps_integers && !ty_is_float(stored) && (ty_is_float(asked) || ty_is_complex(asked));
  return is_kept ? stored : asked;
}

/* Strings are only ever in plain memory of the CPU. */
static ty_arena *arena_for(const ty_decoder *decoder, ty_dtype dtype) {
  ty_location place = ty_arena_location(decoder->arena);
  return dtype == TY_STRING && (place.device.kind != TY_CPU || place.pinned) ? NULL : decoder->arena;
}

static bool needs_settling(const ty_decoder *decoder, ty_dtype stored, ty_device device) {
  if (stored == TY_STRING) return false;
  return ty_decoded_dtype(decoder, stored) != stored || ty_arena_location(decoder->arena).device.kind != device.kind;
}

ty_arena *ty_arena_to_fill(const ty_decoder *decoder, ty_dtype stored) {
  return needs_settling(decoder, stored, TY_CPU_DEVICE) ? NULL : arena_for(decoder, stored);
}

ty_status ty_settle(const ty_decoder *decoder, ty_tensor **tensor) {
  if (!needs_settling(decoder, (*tensor)->dtype, ty_device_of(*tensor))) return TY_OK;
  ty_tensor *filled = ty_adopt(*tensor);
  *tensor = NULL;
  ty_dtype dtype = ty_decoded_dtype(decoder, filled->dtype);
  TY_TRY(check_convertible(filled, dtype));
  TY_TRY(ty_tensor_new(&filled->shape, dtype, decoder->arena, tensor));
  return ty_copy(*tensor, filled, false);
}

ty_status ty_decode(ty_decoder *decoder, ty_source *source, const ty_encoding *encoding, ty_tensor **result) {
  ty_dtype dtype = encoding->blocks.is_quantized ? encoding->dtype : ty_decoded_dtype(decoder, encoding->dtype);
  ty_tensor stored = {.shape = encoding->shape};
  if (encoding->column_major) reverse_axes(&stored);
  TY_TRY(ty_tensor_new(&stored.shape, dtype, arena_for(decoder, dtype), result));
  TY_TRY(read_all(&(reading){decoder, source, encoding, *result}));
  if (encoding->column_major) reverse_axes(*result);
  return TY_OK;
}

void ty_decoder_close(ty_decoder *decoder) {
  ty_free(&decoder->scratch);
  ty_free(&decoder->unconverted);
  for (int i = 0; i < TY_COUNT_OF(decoder->slots); i++) ty_free(&decoder->slots[i]);
}
