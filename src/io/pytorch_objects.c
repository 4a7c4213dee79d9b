/* The other Python objects in a checkpoint. A few stand for plain values, and all the rest are refused. */
#include "io/pytorch.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Objects that stand for plain values. Each function leaves one with other arguments as it is. ---- */

typedef ty_status converter(ty_pickle *pickle, ty_py *call);

/* Its items were set afterwards, or are its argument: a dict, or from Python 2 a list of pairs. */
static ty_status to_dict(ty_pickle *pickle, ty_py *call) {
  const ty_py *given = ty_py_argument(call, 0);
  if (given->kind == TY_PY_DICT && call->count == 0) return ty_py_become(call, given);
  if (given->kind == TY_PY_NONE || given->kind == TY_PY_GLOBAL)
    return ty_py_become(call, &(ty_py){TY_PY_DICT, .count = call->count, .items = call->items});
  if (!ty_py_is_sequence(given) || call->count > 0) return TY_OK;
  ty_py dict = {TY_PY_DICT, .count = 2 * given->count};
  TY_TRY(ty_pickle_allocate(pickle, dict.count * (int64_t)sizeof(ty_py *), &dict.items));
  for (int64_t i = 0; i < dict.count; i++) {
    const ty_py *pair = given->items[i / 2];
    if (!ty_py_is_sequence(pair) || pair->count != 2) return TY_BAD_FILE("an item of a dict is no pair");
    dict.items[i] = pair->items[i % 2];
  }
  return ty_py_become(call, &dict);
}

static ty_status to_sequence(ty_pickle *pickle, ty_py *call) {
  (void)pickle;
  if (ty_py_calls(call, "builtins.complex")) return ty_py_become(call, call->arguments);
  return ty_py_is_sequence(ty_py_argument(call, 0)) ? ty_py_become(call, ty_py_argument(call, 0)) : TY_OK;
}

static ty_status to_str(ty_pickle *pickle, ty_py *call) {
  enum { LONGEST_DEVICE = 64 };
  const ty_py *text = ty_py_argument(call, 0), *index = ty_py_argument(call, 1);
  char *joined;
  if (text->kind != TY_PY_STR) return TY_OK;
  if (!ty_py_is_count(index)) return ty_py_become(call, text);
  TY_TRY(ty_pickle_allocate(pickle, LONGEST_DEVICE, &joined));
  int length = sprintf(joined, "%.40s:%" PRId64, text->text, index->integer);
  return ty_py_become(call, &(ty_py){TY_PY_STR, .count = length, .text = joined});
}

/* Protocol 2 has no bytes. It writes them as the characters of Latin-1, in UTF-8, and a call to encode those. */
static ty_status encode_latin1(ty_pickle *pickle, ty_py *call) {
  const ty_py *text = ty_py_argument(call, 0);
  if (text->kind != TY_PY_STR || !ty_py_is(ty_py_argument(call, 1), TY_PY_STR, "latin1")) return TY_OK;
  const uint8_t *next = (const uint8_t *)text->text, *end = next + text->count;
  char *bytes;
  int64_t count = 0;
  TY_TRY(ty_pickle_allocate(pickle, text->count + 1, &bytes));
  for (; next < end; next += *next < 0x80 ? 1 : 2)
    bytes[count++] = (char)(*next < 0x80 ? *next : next[0] << 6 | (next[1] & 0x3f));
  return ty_py_become(call, &(ty_py){TY_PY_BYTES, .count = count, .text = bytes});
}

ty_status ty_take_bytes(ty_pickle *pickle, ty_py *value, const ty_py **bytes) {
  if (ty_py_calls(value, "_codecs.encode")) TY_TRY(ty_make_plain(pickle, value));
  *bytes = value->kind == TY_PY_BYTES || value->kind == TY_PY_STR ? value : NULL;
  return TY_OK;
}

static ty_status to_bytes(ty_pickle *pickle, ty_py *call) {
  const ty_py *bytes = &(ty_py){TY_PY_BYTES, .text = ""};
  if (call->arguments->count > 0) TY_TRY(ty_take_bytes(pickle, ty_py_argument(call, 0), &bytes));
  return bytes ? ty_py_become(call, bytes) : TY_OK;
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
    {"numpy._core.multiarray.scalar", ty_make_numpy_scalar},
    {"numpy._core.multiarray._reconstruct", ty_make_numpy_array},
    {"numpy._core.numeric._frombuffer", ty_make_numpy_array},
};

static converter *converter_for(const ty_py *global) {
  for (int i = 0; i < TY_COUNT_OF(PLAIN); i++)
    if (ty_py_is(global, TY_PY_GLOBAL, PLAIN[i].name)) return PLAIN[i].convert;
  return NULL;
}

/* An object gets one try, so that it is the same to each walk, whatever becomes of its arguments later. */
ty_status ty_make_plain(ty_pickle *pickle, ty_py *value) {
  if (value->kind != TY_PY_CALL || value->is_foreign) return TY_OK;
  converter *convert = converter_for(value->function);
  value->is_foreign = true;
  return convert ? convert(pickle, value) : TY_OK;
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
    {"numpy.", "save its numbers, or its tolist(), instead"},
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
  ty_py inner = ty_unwrap_tensor(value);
  const ty_py *global = inner.kind == TY_PY_CALL ? inner.function : &inner;
  /* This is a bare storage, or in the legacy format the class of a module. */
  if (global->kind == TY_PY_PERSISTENT) global = ty_py_argument(global, 1);
  if (global->kind != TY_PY_GLOBAL) return TY_BAD_FILE("the pickle is malformed: an object has no class");
  int row = 0;
  while (!is_module(value) && !strstr(global->text, ADVICE[row].part)) row++;
  return TY_BAD_FILE("cannot load %.200s, as Tycho runs no code from a file. In Python, %s", global->text,
                     ADVICE[row].advice);
}

static bool has_a_use(const ty_py *global) {
  /* The builtins are what a defaultdict makes. */
  static const char *const OTHERS[] = {"numpy.dtype",    "numpy.ndarray", "builtins.dict", "builtins.list",
                                       "builtins.float", "builtins.int",  "builtins.long"};
  for (int i = 0; i < TY_COUNT_OF(OTHERS); i++)
    if (ty_py_is(global, TY_PY_GLOBAL, OTHERS[i])) return true;
  return ty_is_part_of_tensors(global) || converter_for(global);
}

ty_status ty_check_globals(const ty_pickle *pickle) {
  const ty_py *first = NULL;
  for (const ty_py *next = pickle->last_reference; next; next = next->earlier)
    if (next->kind == TY_PY_GLOBAL && !has_a_use(next)) first = next;
  return first ? ty_refuse_object(first) : TY_OK;
}
