/* NumPy's scalars and arrays in a checkpoint. Their bytes lie within the pickle. */
#include "core/scalar.h"
#include "io/pytorch.h"

#include <inttypes.h>
#include <stdio.h>

/* From a call such as numpy.dtype("f8"), whose state has the byte order. Says whether Tycho has those numbers. */
static bool parse_dtype(const ty_py *type, ty_encoding *encoding) {
  if (!ty_py_calls(type, "numpy.dtype") || !type->state) return false;
  TY_EACH_DTYPE(dtype) {
    if (!ty_dtypes[dtype].npy || !ty_py_is(ty_py_argument(type, 0), TY_PY_STR, ty_dtypes[dtype].npy)) continue;
    *encoding = (ty_encoding){{0}, dtype, ty_size_of(dtype), ty_py_is(ty_py_item(type->state, 1), TY_PY_STR, ">")};
    return dtype != TY_STRING;
  }
  return false;
}

/* ---- Scalars: (dtype, bytes) ---- */

static ty_status become_pair(ty_pickle *pickle, ty_py *value, double first, double second) {
  struct {
    ty_py parts[2], *items[2];
  } * pair;
  TY_TRY(ty_pickle_allocate(pickle, sizeof *pair, &pair));
  for (int i = 0; i < 2; i++) *(pair->items[i] = &pair->parts[i]) = (ty_py){TY_PY_FLOAT, .real = i ? second : first};
  return ty_py_become(value, &(ty_py){TY_PY_TUPLE, .count = 2, .items = pair->items});
}

static ty_status become_number(ty_pickle *pickle, ty_py *value, const char *bytes, ty_dtype dtype) {
  enum { MOST_DIGITS = 20 };
  uint64_t element[2];
  char *digits;
  ty_scalar number = ty_load_scalar(memcpy(element, bytes, (size_t)ty_size_of(dtype)), dtype);
  if (ty_is_complex(dtype)) return become_pair(pickle, value, number.real, number.imaginary);
  if (ty_is_float(dtype)) return ty_py_become(value, &(ty_py){TY_PY_FLOAT, .real = number.real});
  if (dtype != TY_UINT64 || element[0] <= INT64_MAX)
    return ty_py_become(value, &(ty_py){dtype == TY_BOOL ? TY_PY_BOOL : TY_PY_INT, .integer = number.integer});
  TY_TRY(ty_pickle_allocate(pickle, MOST_DIGITS + 1, &digits));
  return ty_py_become(value, &(ty_py){TY_PY_STR, .count = sprintf(digits, "%" PRIu64, element[0]), .text = digits});
}

ty_status ty_make_numpy_scalar(ty_pickle *pickle, ty_py *call) {
  ty_encoding encoding;
  const ty_py *bytes;
  if (!parse_dtype(ty_py_argument(call, 0), &encoding) || encoding.big_endian) return TY_OK;
  TY_TRY(ty_take_bytes(pickle, ty_py_argument(call, 1), &bytes));
  if (!bytes || bytes->count != encoding.element_bytes) return TY_BAD_FILE("a NumPy scalar is not a number");
  return become_number(pickle, call, bytes->text, encoding.dtype);
}

/* ---- Arrays: the state (version, shape, dtype, is Fortran's, bytes), or in protocol 5 (bytes, dtype, shape, order) */

typedef struct ty_py_array {
  ty_encoding encoding;
  const char *bytes;
} array;

static bool parse_shape(const ty_py *sizes, ty_shape *shape) {
  if (sizes->kind != TY_PY_TUPLE || sizes->count > TY_MAX_DIMS) return false;
  shape->ndim = (int)sizes->count;
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (!ty_py_is_count(sizes->items[axis])) return false;
    shape->sizes[axis] = sizes->items[axis]->integer;
  }
  return true;
}

ty_status ty_make_numpy_array(ty_pickle *pickle, ty_py *call) {
  bool has_state = call->state;
  const ty_py *parts = has_state ? call->state : call->arguments, *order = ty_py_item(parts, 3), *bytes;
  ty_encoding encoding;
  int64_t size;
  array *made;
  if (!parse_dtype(ty_py_item(parts, has_state ? 2 : 1), &encoding)) return TY_OK;
  encoding.column_major = order->kind == TY_PY_BOOL ? order->integer : ty_py_is(order, TY_PY_STR, "F");
  if (order->kind != TY_PY_BOOL && !encoding.column_major && !ty_py_is(order, TY_PY_STR, "C")) return TY_OK;
  if (!parse_shape(ty_py_item(parts, has_state ? 1 : 2), &encoding.shape))
    return TY_BAD_FILE("a NumPy array has no shape of up to %d dimensions", TY_MAX_DIMS);
  TY_TRY(ty_encoded_size(&encoding, &size));
  TY_TRY(ty_take_bytes(pickle, ty_py_item(parts, has_state ? 4 : 0), &bytes));
  if (!bytes || bytes->count != size) return TY_BAD_FILE("a NumPy array does not have the bytes that its shape needs");
  TY_TRY(ty_pickle_allocate(pickle, sizeof *made, &made));
  *made = (array){encoding, bytes->text};
  return ty_py_become(call, &(ty_py){TY_PY_ARRAY, .count = size, .array = made});
}

static ty_status read_memory(ty_source *source, char *bytes, int64_t size, int64_t *got) {
  memcpy(bytes, (const char *)source->stream + source->position, (size_t)(*got = size));
  return TY_OK;
}

ty_status ty_add_numpy_array(ty_loader *loader, const ty_torch_tensor *tensor) {
  const array *stored = tensor->value->array;
  ty_source source = {read_memory, tensor->value->count, .stream = (void *)stored->bytes};
  if (loader->rows && stored->encoding.column_major) return TY_REFUSE("in Fortran's order it can only be read whole");
  return ty_loader_add(loader, tensor->name, &source, &stored->encoding);
}
