/* From a tensor, of any layout and on any device, to a file's bytes. */
#include "core/dispatch.h"
#include "io/elements.h"

ty_status ty_choose_encoding(const ty_tensor *tensor, ty_encoding *encoding) {
  *encoding = (ty_encoding){tensor->shape, tensor->dtype, ty_size_of(tensor->dtype)};
  return tensor->dtype == TY_STRING ? ty_measure_strings(tensor, encoding) : TY_OK;
}

/* A view of at most `most` elements from the row-major position `first`, where an earlier piece ended. */
static ty_tensor piece_at(const ty_tensor *tensor, int64_t first, int64_t most) {
  ty_tensor piece = *tensor;
  int64_t block = ty_numel(tensor);
  for (int axis = 0; block > most; axis++) {
    int64_t size = tensor->shape.sizes[axis];
    block /= size;
    int64_t index = first / block % size;
    ty_slice_axis(&piece, axis, index, ty_min(ty_max(most / block, 1), size - index), 1);
  }
  return piece;
}

static ty_status pack_numbers(ty_encoder *encoder, int64_t most, int64_t *count) {
  ty_tensor piece = piece_at(encoder->tensor, encoder->done, most), packed = *encoder->scratch;
  packed.dtype = piece.dtype;
  ty_set_contiguous_shape(&packed, &piece.shape);
  *count = ty_numel(&piece);
  return ty_copy(&packed, &piece, false);
}

/* Takes at most `*count` elements, and says how many. */
static ty_status pack(ty_encoder *encoder, int64_t *count) {
  const ty_tensor *tensor = encoder->tensor;
  int64_t size = encoder->encoding->element_bytes, most = ty_max(TY_PIECE_BYTES / size, 1);
  *count = ty_min(*count, most);
  TY_TRY(ty_make_room(&encoder->scratch, *count * size, !ty_is_on_cpu(tensor)));
  if (tensor->dtype != TY_STRING) return pack_numbers(encoder, most, count);
  return ty_encode_strings(tensor, encoder->encoding, encoder->done, *count, ty_address(encoder->scratch));
}

ty_status ty_encode_piece(ty_encoder *encoder, const char **bytes, int64_t *size) {
  const ty_tensor *tensor = encoder->tensor;
  int64_t count = ty_numel(tensor) - encoder->done;
  *size = 0;
  if (count == 0) return TY_OK;
  if (tensor->dtype != TY_STRING && ty_is_on_cpu(tensor) && ty_tensor_is_contiguous(tensor)) {
    TY_TRY(ty_storage_await(tensor->storage, NULL, false));
    *bytes = ty_address(tensor);
  } else {
    TY_TRY(pack(encoder, &count));
    *bytes = ty_address(encoder->scratch);
  }
  encoder->done += count;
  *size = count * encoder->encoding->element_bytes;
  return TY_OK;
}
