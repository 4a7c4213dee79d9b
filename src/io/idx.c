/* IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their sizes, then the elements, all
 * big-endian. */
#include "io/formats.h"

enum { FIRST_TYPE = 0x08 };

static const ty_dtype TYPES[] = {TY_UINT8, TY_INT8, TY_DEFAULT_DTYPE, TY_INT16, TY_INT32, TY_FLOAT32, TY_FLOAT64};

bool ty_is_idx(const uint8_t *start, int64_t size) {
  if (size < 3 || start[0] != 0 || start[1] != 0) return false;
  int type = start[2] - FIRST_TYPE;
  return type >= 0 && type < TY_COUNT_OF(TYPES) && TYPES[type] != TY_DEFAULT_DTYPE;
}

static ty_status read_header(ty_source *source, ty_encoding *encoding) {
  uint8_t start[4];
  uint32_t sizes[TY_MAX_DIMS] = {0};
  TY_TRY(ty_read(source, start, sizeof start, "header"));
  if (!ty_is_idx(start, sizeof start)) return ty_wrong_format("an IDX file", start, sizeof start);
  ty_dtype dtype = TYPES[start[2] - FIRST_TYPE];
  int ndim = start[3];
  if (ty_check_ndim(ndim) != TY_OK) return TY_FILE_ERROR;
  *encoding = (ty_encoding){{ndim}, dtype, ty_size_of(dtype), .big_endian = true};
  TY_TRY(ty_read(source, sizes, ndim * (int64_t)sizeof *sizes, "sizes"));
  for (int axis = 0; axis < ndim; axis++) encoding->shape.sizes[axis] = __builtin_bswap32(sizes[axis]);
  return TY_OK;
}

ty_status ty_read_idx(ty_loader *loader, ty_source *file) {
  ty_encoding encoding = {0};
  int64_t size;
  TY_TRY(read_header(file, &encoding));
  TY_TRY(ty_encoded_size(&encoding, &size));
  TY_TRY(ty_check_holds(file, size, "elements"));
  TY_TRY(ty_loader_add(loader, NULL, file, &encoding));
  return ty_check_at_end(file);
}
