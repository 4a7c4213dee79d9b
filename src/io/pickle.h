/* Python's pickles, of protocols 2 to 5, read as data. Nothing is imported or called: where Python would make an
 * object, this only records what it would call, and with what. */
#pragma once

#include "io/source.h"

typedef enum {
  TY_PY_NONE,
  TY_PY_BOOL,
  TY_PY_INT,
  TY_PY_FLOAT,
  TY_PY_STR, /* also an integer beyond 64 bits, in decimal digits */
  TY_PY_BYTES,
  TY_PY_ARRAY, /* of NumPy, which only ty_make_plain gives; `count` is its bytes */
  TY_PY_TUPLE,
  TY_PY_LIST,      /* or a set */
  TY_PY_DICT,      /* its items are keys and values in turn */
  TY_PY_GLOBAL,    /* its text is "module.name" */
  TY_PY_CALL,      /* its items are the keys and values that were then set in the object */
  TY_PY_PERSISTENT /* something outside the pickle, which `arguments` names */
} ty_py_kind;

/* Values may be shared, and may contain themselves. */
typedef struct ty_py {
  ty_py_kind kind;
  bool is_open, is_foreign; /* for whoever goes through the values to mark */
  int64_t count;            /* of items, or of bytes in the text */
  union {
    int64_t integer;
    double real;
    const char *text; /* a zero follows it */
    struct ty_py **items;
    const struct ty_py_array *array;
  };
  struct ty_py *function, *arguments, *state;
  struct ty_py *earlier; /* global or persistent value */
} ty_py;

typedef struct {
  ty_py *root;
  ty_py *last_reference; /* to a global or a persistent value; `earlier` leads to the others */
  struct ty_py_chunk *chunks;
} ty_pickle;

/* Reads one pickle, and leaves a file just after it. It takes memory in proportion to the bytes that it has read.
 * ty_pickle_free must follow, also after a failure. */
ty_status ty_read_pickle(ty_source *source, ty_pickle *pickle);
void ty_pickle_free(ty_pickle *pickle);
/* Zeroed memory that lasts as long as the pickle's values. */
ty_status ty_pickle_allocate(ty_pickle *pickle, int64_t size, void *address);

/* ---- Looking at values, whatever kind they turn out to have ---- */

static inline bool ty_py_is(const ty_py *value, ty_py_kind kind, const char *text) {
  return value->kind == kind && value->count == (int64_t)strlen(text) && strcmp(value->text, text) == 0;
}

static inline bool ty_py_calls(const ty_py *value, const char *global) {
  return value->kind == TY_PY_CALL && ty_py_is(value->function, TY_PY_GLOBAL, global);
}

static inline bool ty_py_is_count(const ty_py *value) { return value->kind == TY_PY_INT && value->integer >= 0; }

static inline bool ty_py_is_sequence(const ty_py *value) {
  return value->kind == TY_PY_TUPLE || value->kind == TY_PY_LIST;
}

/* None, if there is no such item. `sequence` may be NULL. */
static inline ty_py *ty_py_item(const ty_py *sequence, int64_t index) {
  static ty_py none = {TY_PY_NONE};
  return sequence && ty_py_is_sequence(sequence) && index < sequence->count ? sequence->items[index] : &none;
}

static inline ty_py *ty_py_argument(const ty_py *call, int64_t index) { return ty_py_item(call->arguments, index); }

/* Puts a plain value in the place of the call that would make it. */
static inline ty_status ty_py_become(ty_py *call, const ty_py *plain) {
  *call = (ty_py){plain->kind, .count = plain->count, .integer = plain->integer};
  return TY_OK;
}
