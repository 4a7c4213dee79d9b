/* How a checkpoint's pickle describes a tensor and its storage. */
#include "io/pytorch.h"

#include <inttypes.h>

/* ---- Dtypes ---- */

typedef struct {
  const char *dtype, *storage; /* Newer dtypes have no class of storage. */
  int size;
  const char *safetensors; /* the name there, for a float of 8 bits */
} torch_type;

static const torch_type TYPES[] = {
    {"float32", "Float", 4},
    {"bfloat16", "BFloat16", 2},
    {"float16", "Half", 2},
    {"float64", "Double", 8},
    {"int64", "Long", 8},
    {"int32", "Int", 4},
    {"int16", "Short", 2},
    {"int8", "Char", 1},
    {"uint8", "Byte", 1},
    {"uint8", "storage.Untyped", 1},
    {"bool", "Bool", 1},
    {"complex64", "ComplexFloat", 8},
    {"complex128", "ComplexDouble", 16},
    {"uint16", NULL, 2},
    {"uint32", NULL, 4},
    {"uint64", NULL, 8},
    {"float8_e4m3fn", NULL, 1, "F8_E4M3"},
    {"float8_e5m2", NULL, 1, "F8_E5M2"},
    {"float8_e4m3fnuz", NULL, 1, "F8_E4M3FNUZ"},
    {"float8_e5m2fnuz", NULL, 1, "F8_E5M2FNUZ"},
    {"float8_e8m0fnu", NULL, 1, "F8_E8M0"},
    {"complex32", NULL, 4},
    {"qint8", "QInt8", 1},
    {"quint8", "QUInt8", 1},
    {"qint32", "QInt32", 4},
    {"quint4x2", "QUInt4x2", 1},
    {"quint2x4", "QUInt2x4", 1},
};

/* Of a global such as torch.float32, or such as torch.FloatStorage. NULL for anything else. */
static const torch_type *type_of(const ty_py *global, bool is_storage) {
  if (global->kind != TY_PY_GLOBAL || !TY_STARTS_WITH(global->text, global->count, "torch.")) return NULL;
  const char *name = global->text + strlen("torch.");
  for (const torch_type *type = TYPES; type < TYPES + TY_COUNT_OF(TYPES); type++) {
    const char *stem = is_storage ? type->storage : type->dtype;
    if (stem && strncmp(name, stem, strlen(stem)) == 0 && strcmp(name + strlen(stem), is_storage ? "Storage" : "") == 0)
      return type;
  }
  return NULL;
}

const char *ty_torch_dtype_name(const ty_py *value) {
  const torch_type *type = type_of(value, false);
  return type ? type->dtype : NULL;
}

/* Says whether Tycho has that type. */
static bool encode_as(const torch_type *type, int64_t count, ty_encoding *encoding) {
  *encoding = (ty_encoding){{1, {count}}, TY_BFLOAT16, type->size};
  if (type->safetensors) return (encoding->float8 = ty_float8_named(type->safetensors));
  TY_EACH_DTYPE(dtype) {
    encoding->dtype = dtype;
    if (strcmp(type->dtype, ty_dtype_name(dtype)) == 0) return true;
  }
  return false;
}

/* ---- Storages: ("storage", class, key, device, count), and in the legacy format a view of it or None ---- */

bool ty_is_torch_storage(const ty_py *value) {
  return value->kind == TY_PY_PERSISTENT && ty_py_is(ty_py_argument(value, 0), TY_PY_STR, "storage");
}

ty_status ty_parse_torch_storage(const ty_py *value, ty_torch_storage *storage) {
  enum { LONGEST_KEY = 100 };
  if (!ty_is_torch_storage(value)) return TY_BAD_FILE("it has no storage");
  const ty_py *class = ty_py_argument(value, 1), *key = ty_py_argument(value, 2), *count = ty_py_argument(value, 4);
  const ty_py *view = ty_py_argument(value, 5), *first = ty_py_item(view, 1);
  const torch_type *type = type_of(class, true);
  if (!type) return ty_refuse_object(class);
  bool has_key = key->kind == TY_PY_STR && key->count <= LONGEST_KEY && ty_is_plain_text(key->text, key->count);
  if (!has_key || !ty_py_is_count(count) || count->integer > TY_MAX_ELEMENTS ||
      (view->kind != TY_PY_NONE && (!ty_py_is_count(first) || first->integer > count->integer)))
    return TY_BAD_FILE("a storage has a malformed key or size");
  *storage = (ty_torch_storage){key->text, .first = view->kind == TY_PY_NONE ? 0 : first->integer};
  storage->can_load = encode_as(type, count->integer, &storage->encoding);
  return TY_OK;
}

/* ---- Tensors: (storage, offset, shape, strides, requires_grad, hooks), then in version 3 a dtype, then flags ---- */

static const char *const TENSOR_MAKERS[] = {"torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2",
                                            "torch._utils._rebuild_tensor_v3"};
static const char *const PARAMETER_MAKERS[] = {
    "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.nn.parameter.Parameter"};
/* For a tensor with attributes, as every nn.Buffer is: (function, class, its arguments, attributes). */
#define TYPED_MAKER "torch._tensor._rebuild_from_type_v2"

#define POSITION_IN(names, global) position_in(names, TY_COUNT_OF(names), global)

/* From 1, or 0 if it is not there. */
static int position_in(const char *const *names, int count, const ty_py *global) {
  while (count > 0 && !ty_py_is(global, TY_PY_GLOBAL, names[count - 1])) count--;
  return count;
}

ty_py ty_unwrap_tensor(const ty_py *value) {
  if (value->kind == TY_PY_CALL && POSITION_IN(PARAMETER_MAKERS, value->function)) value = ty_py_argument(value, 0);
  if (!ty_py_calls(value, TYPED_MAKER)) return *value;
  if (!ty_py_is(ty_py_argument(value, 1), TY_PY_GLOBAL, "torch.Tensor")) return *ty_py_argument(value, 1);
  return (ty_py){TY_PY_CALL, .function = ty_py_argument(value, 0), .arguments = ty_py_argument(value, 2)};
}

/* Of the function that makes the tensor, or 0 if it is no tensor. */
static int version_of(const ty_py *call) {
  return call->kind == TY_PY_CALL ? POSITION_IN(TENSOR_MAKERS, call->function) : 0;
}

bool ty_is_torch_tensor(const ty_py *value) {
  ty_py call = ty_unwrap_tensor(value);
  return version_of(&call) > 0;
}

static ty_status parse_dtype(const ty_py *dtype, ty_encoding *encoding) {
  const torch_type *type = type_of(dtype, false);
  int64_t bytes = encoding->shape.sizes[0] * encoding->element_bytes;
  if (type && encode_as(type, bytes / type->size, encoding)) return TY_OK;
  if (dtype->kind != TY_PY_GLOBAL) return TY_BAD_FILE("it has no dtype");
  return TY_BAD_FILE("cannot load the dtype %.200s; in Python, convert it to another", dtype->text);
}

static ty_status parse_layout(const ty_py *sizes, const ty_py *strides, ty_torch_view *view) {
  int64_t numel, stored = view->encoding.shape.sizes[0], last = view->offset;
  if (sizes->kind != TY_PY_TUPLE || strides->kind != TY_PY_TUPLE || sizes->count != strides->count)
    return TY_BAD_FILE("its shape and its strides are not tuples of one length");
  if (ty_check_ndim(sizes->count) != TY_OK) return TY_FILE_ERROR;
  view->shape.ndim = (int)sizes->count;
  for (int axis = 0; axis < view->shape.ndim; axis++) {
    if (!ty_py_is_count(sizes->items[axis]) || !ty_py_is_count(strides->items[axis]))
      return TY_BAD_FILE("its size or its stride %d is not a whole number from 0 up", axis + 1);
    int64_t size = view->shape.sizes[axis] = sizes->items[axis]->integer, reach;
    /* Only the stride of a single element can be larger, and then it means nothing. */
    view->strides[axis] = ty_min(strides->items[axis]->integer, stored);
    if (__builtin_mul_overflow(size - 1, view->strides[axis], &reach) || __builtin_add_overflow(last, reach, &last))
      last = INT64_MAX;
  }
  if (ty_shape_numel(&view->shape, &numel) != TY_OK) return TY_FILE_ERROR;
  if (numel == 0 || last < stored) return TY_OK;
  return TY_BAD_FILE("with its offset and its strides, its shape %s reaches past the %" PRId64
                     " elements of its storage",
                     ty_shape_text(&view->shape).text, stored);
}

static ty_status parse_flags(const ty_py *flags, ty_torch_view *view) {
  if (flags->kind == TY_PY_NONE) return TY_OK;
  if (flags->kind != TY_PY_DICT || flags->count > 4) return TY_BAD_FILE("it has unknown flags");
  for (int64_t i = 0; i < flags->count; i += 2) {
    const ty_py *name = flags->items[i], *value = flags->items[i + 1];
    bool is_conj = ty_py_is(name, TY_PY_STR, "conj"), is_neg = ty_py_is(name, TY_PY_STR, "neg");
    if (!(is_conj || is_neg) || value->kind != TY_PY_BOOL) return TY_BAD_FILE("it has unknown flags");
    *(is_conj ? &view->is_conjugate : &view->is_negative) = value->integer;
  }
  view->is_conjugate &= ty_is_complex(view->encoding.dtype);
  return view->is_negative && view->encoding.dtype == TY_BOOL ? TY_BAD_FILE("it is negated, but of bools") : TY_OK;
}

ty_status ty_parse_torch_tensor(const ty_py *value, ty_torch_view *view) {
  enum { STORAGE, OFFSET, SHAPE, STRIDES, EXTRAS = 6 };
  ty_py call = ty_unwrap_tensor(value);
  ty_torch_storage storage = {0};
  bool has_dtype = version_of(&call) == 3;
  TY_TRY(ty_parse_torch_storage(ty_py_argument(&call, STORAGE), &storage));
  if (!storage.can_load) return ty_refuse_object(ty_py_argument(ty_py_argument(&call, STORAGE), 1));
  const ty_py *offset = ty_py_argument(&call, OFFSET);
  if (!ty_py_is_count(offset)) return TY_BAD_FILE("its offset is not a whole number from 0 up");
  *view = (ty_torch_view){storage.key, storage.encoding};
  view->offset = storage.first + ty_min(offset->integer, TY_MAX_ELEMENTS);
  if (has_dtype) TY_TRY(parse_dtype(ty_py_argument(&call, EXTRAS), &view->encoding));
  TY_TRY(parse_layout(ty_py_argument(&call, SHAPE), ty_py_argument(&call, STRIDES), view));
  return parse_flags(ty_py_argument(&call, EXTRAS + has_dtype), view);
}

bool ty_is_part_of_tensors(const ty_py *global) {
  static const char *const OTHERS[] = {TYPED_MAKER, "torch.Tensor"};
  return type_of(global, true) || type_of(global, false) || POSITION_IN(TENSOR_MAKERS, global) ||
         POSITION_IN(PARAMETER_MAKERS, global) || POSITION_IN(OTHERS, global);
}
