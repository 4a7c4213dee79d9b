/* The Python objects that a checkpoint may have, by the calls that would make them. All others are refused. */
#include "core/scalar.h"
#include "io/pytorch.h"

#include <inttypes.h>
#include <stdio.h>

static const ty_py MISSING = {TY_PY_NONE};

static ty_py *item_of(const ty_py *tuple, int64_t index) {
  bool has_it = (tuple->kind == TY_PY_TUPLE || tuple->kind == TY_PY_LIST) && index < tuple->count;
  return has_it ? tuple->items[index] : (ty_py *)&MISSING;
}

static ty_py *argument_of(const ty_py *call, int64_t index) { return item_of(call->arguments, index); }

/* Under its present name, where it has had others. "" for what is no global. */
static ty_text name_of(const ty_py *global) {
  enum { LONGEST = 200 };
  static const char *const RENAMED[][2] = {{"__builtin__.", "builtins."}, {"numpy.core.", "numpy._core."}};
  ty_text name;
  const char *module = "", *rest = global->kind == TY_PY_GLOBAL ? global->text : "";
  for (int i = 0; i < TY_COUNT_OF(RENAMED) && !*module; i++) {
    if (strncmp(rest, RENAMED[i][0], strlen(RENAMED[i][0])) != 0) continue;
    rest += strlen(RENAMED[i][0]);
    module = RENAMED[i][1];
  }
  *(char *)mempcpy(stpcpy(name.text, module), rest, strnlen(rest, LONGEST)) = 0;
  return name;
}

static bool is_named(const ty_py *global, const char *name) { return strcmp(name_of(global).text, name) == 0; }
static bool calls(const ty_py *value, const char *name) {
  return value->kind == TY_PY_CALL && is_named(value->function, name);
}
static bool is_count(const ty_py *value) { return value->kind == TY_PY_INT && value->integer >= 0; }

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
  return value->kind == TY_PY_PERSISTENT && ty_py_is(argument_of(value, 0), TY_PY_STR, "storage");
}

ty_status ty_parse_torch_storage(const ty_py *value, ty_torch_storage *storage) {
  enum { LONGEST_KEY = 100 };
  if (!ty_is_torch_storage(value)) return TY_BAD_FILE("it has no storage");
  const ty_py *class = argument_of(value, 1), *key = argument_of(value, 2), *count = argument_of(value, 4);
  const ty_py *view = argument_of(value, 5), *first = item_of(view, 1);
  const torch_type *type = type_of(class, true);
  if (!type) return ty_refuse_object(class);
  bool has_key = key->kind == TY_PY_STR && key->count <= LONGEST_KEY && ty_is_plain_text(key->text, key->count);
  if (!has_key || !is_count(count) || count->integer > TY_MAX_ELEMENTS ||
      (view->kind != TY_PY_NONE && (!is_count(first) || first->integer > count->integer)))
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
  ty_text name = name_of(global);
  while (count > 0 && strcmp(name.text, names[count - 1]) != 0) count--;
  return count;
}

/* Gives the call that makes the tensor itself, or else the object that is in the way. */
static ty_py unwrap(const ty_py *value) {
  if (value->kind == TY_PY_CALL && POSITION_IN(PARAMETER_MAKERS, value->function)) value = argument_of(value, 0);
  if (!calls(value, TYPED_MAKER)) return *value;
  if (!is_named(argument_of(value, 1), "torch.Tensor")) return *argument_of(value, 1);
  return (ty_py){TY_PY_CALL, .function = argument_of(value, 0), .arguments = argument_of(value, 2)};
}

bool ty_is_torch_tensor(const ty_py *value) {
  ty_py call = unwrap(value);
  return call.kind == TY_PY_CALL && POSITION_IN(TENSOR_MAKERS, call.function);
}

static ty_status parse_dtype(const ty_py *dtype, ty_encoding *encoding) {
  const torch_type *type = type_of(dtype, false);
  int64_t bytes = encoding->shape.sizes[0] * encoding->element_bytes;
  if (type && encode_as(type, bytes / type->size, encoding)) return TY_OK;
  return TY_BAD_FILE("cannot load the dtype %s; in Python, convert it to another", name_of(dtype).text);
}

static ty_status parse_layout(const ty_py *sizes, const ty_py *strides, ty_torch_view *view) {
  int64_t numel, stored = view->encoding.shape.sizes[0], last = view->offset;
  if (sizes->kind != TY_PY_TUPLE || strides->kind != TY_PY_TUPLE || sizes->count != strides->count)
    return TY_BAD_FILE("its shape and its strides are not tuples of one length");
  if (ty_check_ndim(sizes->count) != TY_OK) return TY_FILE_ERROR;
  view->shape.ndim = (int)sizes->count;
  for (int axis = 0; axis < view->shape.ndim; axis++) {
    if (!is_count(sizes->items[axis]) || !is_count(strides->items[axis]))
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
  ty_py call = unwrap(value);
  ty_torch_storage storage;
  bool has_dtype = POSITION_IN(TENSOR_MAKERS, call.function) == 3;
  TY_TRY(ty_parse_torch_storage(argument_of(&call, STORAGE), &storage));
  if (!storage.can_load) return ty_refuse_object(argument_of(argument_of(&call, STORAGE), 1));
  const ty_py *offset = argument_of(&call, OFFSET);
  if (!is_count(offset)) return TY_BAD_FILE("its offset is not a whole number from 0 up");
  *view = (ty_torch_view){storage.key, storage.encoding};
  view->offset = storage.first + ty_min(offset->integer, TY_MAX_ELEMENTS);
  if (has_dtype) TY_TRY(parse_dtype(argument_of(&call, EXTRAS), &view->encoding));
  TY_TRY(parse_layout(argument_of(&call, SHAPE), argument_of(&call, STRIDES), view));
  return parse_flags(argument_of(&call, EXTRAS + has_dtype), view);
}

/* ---- Objects that stand for plain values. Each function leaves one with other arguments as it is. ---- */

typedef ty_status converter(ty_pickle *pickle, ty_py *call);

static ty_status become(ty_py *value, const ty_py *plain) {
  *value = (ty_py){plain->kind, .count = plain->count, .integer = plain->integer};
  return TY_OK;
}

static bool is_sequence(const ty_py *value) { return value->kind == TY_PY_TUPLE || value->kind == TY_PY_LIST; }

/* Its items were set afterwards, or are its argument: a dict, or from Python 2 a list of pairs. */
static ty_status to_dict(ty_pickle *pickle, ty_py *call) {
  const ty_py *given = argument_of(call, 0);
  if (given->kind == TY_PY_DICT && call->count == 0) return become(call, given);
  if (given->kind == TY_PY_NONE || given->kind == TY_PY_GLOBAL)
    return become(call, &(ty_py){TY_PY_DICT, .count = call->count, .items = call->items});
  if (!is_sequence(given) || call->count > 0) return TY_OK;
  ty_py dict = {TY_PY_DICT, .count = 2 * given->count};
  TY_TRY(ty_pickle_allocate(pickle, dict.count * (int64_t)sizeof(ty_py *), &dict.items));
  for (int64_t i = 0; i < dict.count; i++) {
    const ty_py *pair = given->items[i / 2];
    if (!is_sequence(pair) || pair->count != 2) return TY_BAD_FILE("an item of a dict is no pair");
    dict.items[i] = pair->items[i % 2];
  }
  return become(call, &dict);
}

static ty_status to_sequence(ty_pickle *pickle, ty_py *call) {
  (void)pickle;
  if (calls(call, "builtins.complex")) return become(call, call->arguments);
  return is_sequence(argument_of(call, 0)) ? become(call, argument_of(call, 0)) : TY_OK;
}

static ty_status to_str(ty_pickle *pickle, ty_py *call) {
  enum { LONGEST_DEVICE = 64 };
  const ty_py *text = argument_of(call, 0), *index = argument_of(call, 1);
  char *joined;
  if (text->kind != TY_PY_STR) return TY_OK;
  if (!is_count(index)) return become(call, text);
  TY_TRY(ty_pickle_allocate(pickle, LONGEST_DEVICE, &joined));
  int length = sprintf(joined, "%.40s:%" PRId64, text->text, index->integer);
  return become(call, &(ty_py){TY_PY_STR, .count = length, .text = joined});
}

/* Protocol 2 has no bytes. It writes them as the characters of Latin-1, in UTF-8, and a call to encode those. */
static ty_status encode_latin1(ty_pickle *pickle, ty_py *call) {
  const ty_py *text = argument_of(call, 0);
  if (text->kind != TY_PY_STR || !ty_py_is(argument_of(call, 1), TY_PY_STR, "latin1")) return TY_OK;
  const uint8_t *next = (const uint8_t *)text->text, *end = next + text->count;
  char *bytes;
  int64_t count = 0;
  TY_TRY(ty_pickle_allocate(pickle, text->count + 1, &bytes));
  for (; next < end; next += *next < 0x80 ? 1 : 2)
    bytes[count++] = (char)(*next < 0x80 ? *next : next[0] << 6 | (next[1] & 0x3f));
  return become(call, &(ty_py){TY_PY_BYTES, .count = count, .text = bytes});
}

/* NULL if it is no bytes. */
static ty_status take_bytes(ty_pickle *pickle, ty_py *value, const ty_py **bytes) {
  if (calls(value, "_codecs.encode")) TY_TRY(ty_make_plain(pickle, value));
  *bytes = value->kind == TY_PY_BYTES || value->kind == TY_PY_STR ? value : NULL;
  return TY_OK;
}

static ty_status to_bytes(ty_pickle *pickle, ty_py *call) {
  const ty_py *bytes = &(ty_py){TY_PY_BYTES, .text = ""};
  if (call->arguments->count > 0) TY_TRY(take_bytes(pickle, argument_of(call, 0), &bytes));
  return bytes ? become(call, bytes) : TY_OK;
}

static ty_status become_pair(ty_pickle *pickle, ty_py *value, double first, double second) {
  struct {
    ty_py parts[2], *items[2];
  } * pair;
  TY_TRY(ty_pickle_allocate(pickle, sizeof *pair, &pair));
  for (int i = 0; i < 2; i++) *(pair->items[i] = &pair->parts[i]) = (ty_py){TY_PY_FLOAT, .real = i ? second : first};
  return become(value, &(ty_py){TY_PY_TUPLE, .count = 2, .items = pair->items});
}

static ty_status become_number(ty_pickle *pickle, ty_py *value, const char *bytes, ty_dtype dtype) {
  enum { MOST_DIGITS = 20 };
  uint64_t element[2];
  char *digits;
  ty_scalar number = ty_load_scalar(memcpy(element, bytes, (size_t)ty_size_of(dtype)), dtype);
  if (ty_is_complex(dtype)) return become_pair(pickle, value, number.real, number.imaginary);
  if (ty_is_float(dtype)) return become(value, &(ty_py){TY_PY_FLOAT, .real = number.real});
  if (dtype != TY_UINT64 || element[0] <= INT64_MAX)
    return become(value, &(ty_py){dtype == TY_BOOL ? TY_PY_BOOL : TY_PY_INT, .integer = number.integer});
  TY_TRY(ty_pickle_allocate(pickle, MOST_DIGITS + 1, &digits));
  return become(value, &(ty_py){TY_PY_STR, .count = sprintf(digits, "%" PRIu64, element[0]), .text = digits});
}

/* Its arguments are a call such as numpy.dtype("f8"), whose state has the byte order, and the bytes. */
static ty_status to_number(ty_pickle *pickle, ty_py *call) {
  const ty_py *type = argument_of(call, 0), *bytes;
  if (!calls(type, "numpy.dtype") || !type->state || ty_py_is(item_of(type->state, 1), TY_PY_STR, ">")) return TY_OK;
  TY_TRY(take_bytes(pickle, argument_of(call, 1), &bytes));
  if (bytes && bytes->count > (int64_t)sizeof(double[2])) return TY_BAD_FILE("a NumPy scalar is not a number");
  TY_EACH_DTYPE(dtype)
    if (bytes && bytes->count == ty_size_of(dtype) && ty_dtypes[dtype].npy &&
        ty_py_is(argument_of(type, 0), TY_PY_STR, ty_dtypes[dtype].npy))
      return become_number(pickle, call, bytes->text, dtype);
  return TY_OK;
}

static const struct {
  const char *name;
  converter *convert;
} PLAIN[] = {
    {"collections.OrderedDict", to_dict},
    {"collections.defaultdict", to_dict},
    {"collections.Counter", to_dict},
    {"torch.Size", to_sequence},
    {"builtins.set", to_sequence},
    {"builtins.frozenset", to_sequence},
    {"builtins.complex", to_sequence},
    {"torch.device", to_str},
    {"torch.torch_version.TorchVersion", to_str},
    {"_codecs.encode", encode_latin1},
    {"builtins.bytes", to_bytes},
    {"builtins.bytearray", to_bytes},
    {"numpy._core.multiarray.scalar", to_number},
};

static converter *converter_for(const ty_py *global) {
  ty_text name = name_of(global);
  for (int i = 0; i < TY_COUNT_OF(PLAIN); i++)
    if (strcmp(name.text, PLAIN[i].name) == 0) return PLAIN[i].convert;
  return NULL;
}

/* An object gets one try, so that it is the same to each walk, whatever becomes of its arguments later. */
ty_status ty_make_plain(ty_pickle *pickle, ty_py *value) {
  if (value->kind != TY_PY_CALL || value->is_foreign) return TY_OK;
  converter *convert = converter_for(value->function);
  value->is_foreign = true;
  return convert ? convert(pickle, value) : TY_OK;
}

const char *ty_torch_dtype_name(const ty_py *value) {
  const torch_type *type = type_of(value, false);
  return type ? type->dtype : NULL;
}

/* ---- All other objects ---- */

#define STATE_DICT "save the model's state_dict() instead"

static const struct {
  const char *part, *advice; /* The first whose part is in the name. */
} ADVICE[] = {
    {"torch.nn.modules.", STATE_DICT},
    {"sparse", "save the tensor's to_dense() instead"},
    {"_rebuild_qtensor", "save the tensor's dequantize() instead"},
    {"_rebuild_meta_tensor", "give the tensor values first, as one on the meta device has none"},
    {"torch.optim.", "save its state_dict() instead"},
    {"argparse.Namespace", "save vars() of it instead"},
    {"numpy.", "save torch.as_tensor() of it, or its tolist(), instead"},
    {"", "save only tensors, numbers, strings, lists and dicts"},
};

/* An nn.Module of the user's own has another name, but the same attributes. */
static bool is_module(const ty_py *value) {
  enum { MOST_LOOKED_AT = 64 };
  const ty_py *state = value->kind == TY_PY_CALL ? value->state : NULL;
  for (int64_t i = 0; state && state->kind == TY_PY_DICT && i < ty_min(state->count, MOST_LOOKED_AT); i += 2)
    if (ty_py_is(state->items[i], TY_PY_STR, "_parameters")) return true;
  return false;
}

ty_status ty_refuse_object(const ty_py *value) {
  ty_py inner = unwrap(value);
  const ty_py *global = inner.kind == TY_PY_CALL ? inner.function : &inner;
  /* This is a bare storage, or in the legacy format the class of a module. */
  if (global->kind == TY_PY_PERSISTENT) global = argument_of(global, 1);
  if (global->kind != TY_PY_GLOBAL) return TY_BAD_FILE("the pickle is malformed: an object has no class");
  int row = 0;
  while (!is_module(value) && !strstr(global->text, ADVICE[row].part)) row++;
  return TY_BAD_FILE("cannot load %.200s, as Tycho runs no code from a file. In Python, %s", global->text,
                     ADVICE[row].advice);
}

ty_status ty_check_globals(const ty_pickle *pickle) {
  /* The builtins are what a defaultdict makes. */
  static const char *const OTHERS[] = {TYPED_MAKER,     "torch.Tensor",   "numpy.dtype",  "builtins.dict",
                                       "builtins.list", "builtins.float", "builtins.int", "builtins.long"};
  const ty_py *first = NULL;
  for (const ty_py *next = pickle->last_reference; next; next = next->earlier)
    if (next->kind == TY_PY_GLOBAL && !type_of(next, true) && !type_of(next, false) && !converter_for(next) &&
        !POSITION_IN(TENSOR_MAKERS, next) && !POSITION_IN(PARAMETER_MAKERS, next) && !POSITION_IN(OTHERS, next))
      first = next;
  return first ? ty_refuse_object(first) : TY_OK;
}
