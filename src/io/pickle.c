/* A pickle is a program for a stack machine. Python's module pickletools describes its opcodes. */
#include "io/pickle.h"

#include <errno.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 64 << 10, BUFFER_BYTES = 16 << 10, LONGEST_GLOBAL = 255, WIDEST_INTEGER = 255 };
enum { MOST_VALUES = 10000000 };

/* clang-format off */
enum {
  MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', DUP = '2', BINFLOAT = 'G', INT = 'I', BININT = 'J', BININT1 = 'K',
  BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R', BINSTRING = 'T', SHORT_BINSTRING = 'U', BINUNICODE = 'X',
  BINBYTES = 'B', SHORT_BINBYTES = 'C', APPEND = 'a', BUILD = 'b', GLOBAL = 'c', EMPTY_DICT = '}', APPENDS = 'e',
  BINGET = 'h', LONG_BINGET = 'j', EMPTY_LIST = ']', BINPUT = 'q', LONG_BINPUT = 'r', SETITEM = 's', TUPLE = 't',
  EMPTY_TUPLE = ')', SETITEMS = 'u', PROTO = 0x80, NEWOBJ = 0x81, TUPLE1 = 0x85, TUPLE2, TUPLE3, NEWTRUE, NEWFALSE,
  LONG1, LONG4, SHORT_BINUNICODE, BINUNICODE8, BINBYTES8, EMPTY_SET, ADDITEMS, FROZENSET, NEWOBJ_EX, STACK_GLOBAL,
  MEMOIZE, FRAME, BYTEARRAY8
};
/* clang-format on */

/* The bytes of the number that follows an opcode. */
static const uint8_t ARGUMENT_BYTES[256] = {
    [PROTO] = 1,       [FRAME] = 8,          [BININT] = 4,          [BININT1] = 1,          [BININT2] = 2,
    [LONG1] = 1,       [LONG4] = 4,          [BINFLOAT] = 8,        [BINSTRING] = 4,        [BINUNICODE] = 4,
    [BINUNICODE8] = 8, [SHORT_BINBYTES] = 1, [SHORT_BINSTRING] = 1, [SHORT_BINUNICODE] = 1, [BINBYTES] = 4,
    [BINBYTES8] = 8,   [BYTEARRAY8] = 8,     [BINGET] = 1,          [LONG_BINGET] = 4,      [BINPUT] = 1,
    [LONG_BINPUT] = 4,
};

/* ---- Memory, which is all freed at once ---- */

typedef struct ty_py_chunk {
  struct ty_py_chunk *earlier;
  int64_t size, used;
  char bytes[];
} chunk;

ty_status ty_pickle_allocate(ty_pickle *pickle, int64_t size, void *address) {
  size = (int64_t)ty_round_up((size_t)size, sizeof(void *));
  chunk *last = pickle->chunks;
  if (!last || last->size - last->used < size) {
    int64_t room = ty_max(size, CHUNK_BYTES);
    if (!(last = calloc(1, sizeof *last + (size_t)room))) return TY_NO_HOST_MEMORY();
    *last = (chunk){pickle->chunks, room};
    pickle->chunks = last;
  }
  memcpy(address, &(char *){last->bytes + last->used}, sizeof(char *));
  last->used += size;
  return TY_OK;
}

void ty_pickle_free(ty_pickle *pickle) {
  for (chunk *last = pickle->chunks, *earlier; last; last = earlier) {
    earlier = last->earlier;
    free(last);
  }
  *pickle = (ty_pickle){0};
}

/* ---- The machine ---- */

typedef struct {
  ty_py **items;
  int64_t count, capacity;
} array;

typedef struct {
  ty_pickle *pickle;
  ty_source *source;
  array stack, memo; /* NULL on the stack is a mark */
  int64_t steps, values;
  int64_t taken, buffered;
  char buffer[BUFFER_BYTES];
} machine;

static ty_status malformed(const char *cause) { return TY_BAD_FILE("the pickle is malformed: %s", cause); }

static ty_status add_to(array *values, ty_py *value) {
  if (values->count == values->capacity) {
    int64_t capacity = 2 * values->capacity + 64;
    ty_py **items = realloc(values->items, (size_t)capacity * sizeof(ty_py *));
    if (!items) return TY_NO_HOST_MEMORY();
    *values = (array){items, values->count, capacity};
  }
  values->items[values->count++] = value;
  return TY_OK;
}

static ty_status check_left(const machine *m, uint64_t size) {
  if (size <= (uint64_t)(m->buffered - m->taken + ty_bytes_left(m->source))) return TY_OK;
  return TY_BAD_FILE("the file is cut off: it ends within a pickle");
}

static ty_status take(machine *m, void *bytes, int64_t size) {
  TY_TRY(check_left(m, (uint64_t)size));
  while (size > 0) {
    if (m->taken == m->buffered) {
      m->taken = 0;
      m->buffered = ty_min(ty_bytes_left(m->source), BUFFER_BYTES);
      TY_TRY(ty_read(m->source, m->buffer, m->buffered, "pickle"));
    }
    int64_t count = ty_min(size, m->buffered - m->taken);
    bytes = mempcpy(bytes, m->buffer + m->taken, (size_t)count);
    m->taken += count;
    size -= count;
  }
  return TY_OK;
}

static ty_status take_line(machine *m, char line[LONGEST_GLOBAL + 1]) {
  for (int i = 0; i <= LONGEST_GLOBAL; i++) {
    TY_TRY(take(m, &line[i], 1));
    if (line[i] != '\n') continue;
    line[i] = 0;
    return TY_OK;
  }
  return malformed("a name is too long");
}

/* ---- The stack ---- */

static ty_status push(machine *m, ty_py value) {
  ty_py *made;
  if (++m->values > MOST_VALUES) return TY_BAD_FILE("the pickle has more than %d values", MOST_VALUES);
  TY_TRY(ty_pickle_allocate(m->pickle, sizeof value, &made));
  *made = value;
  if (value.kind == TY_PY_GLOBAL || value.kind == TY_PY_PERSISTENT) {
    made->earlier = m->pickle->last_reference;
    m->pickle->last_reference = made;
  }
  return add_to(&m->stack, made);
}

/* They stay where they are until the next push. */
static ty_status pop(machine *m, int64_t count, ty_py ***values) {
  for (int64_t i = 1; i <= count; i++)
    if (i > m->stack.count || !m->stack.items[m->stack.count - i]) return malformed("an opcode lacks its operands");
  m->stack.count -= count;
  *values = m->stack.items + m->stack.count;
  return TY_OK;
}

static ty_status peek(machine *m, ty_py **top) {
  ty_py **values;
  TY_TRY(pop(m, 1, &values));
  m->stack.count++;
  *top = values[0];
  return TY_OK;
}

enum { TO_MARK = -1 };

/* Pops that many, or all down to a mark and then says how many. */
static ty_status pop_items(machine *m, int64_t *count, ty_py ***values) {
  if (*count != TO_MARK) return pop(m, *count, values);
  int64_t mark = m->stack.count - 1;
  while (mark >= 0 && m->stack.items[mark]) mark--;
  if (mark < 0) return malformed("an opcode lacks its mark");
  *count = m->stack.count - mark - 1;
  *values = m->stack.items + mark + 1;
  m->stack.count = mark;
  return TY_OK;
}

/* ---- Numbers and texts ---- */

static ty_status push_float(machine *m, uint64_t big_endian) {
  ty_py value = {TY_PY_FLOAT, .integer = (int64_t)__builtin_bswap64(big_endian)};
  return push(m, value);
}

static ty_status push_copy(machine *m, ty_py_kind kind, const char *text, int64_t length) {
  char *copy;
  TY_TRY(ty_pickle_allocate(m->pickle, length + 1, &copy));
  return push(m, (ty_py){kind, .count = length, .text = memcpy(copy, text, (size_t)length)});
}

static ty_status push_text(machine *m, ty_py_kind kind, uint64_t length) {
  char *text;
  TY_TRY(check_left(m, length));
  TY_TRY(ty_pickle_allocate(m->pickle, (int64_t)length + 1, &text));
  TY_TRY(take(m, text, (int64_t)length));
  return push(m, (ty_py){kind, .count = (int64_t)length, .text = text});
}

/* Seeds and the states of generators can be this wide. The bytes are little-endian, in two's complement. */
static ty_status push_digits(machine *m, uint8_t *bytes, int size) {
  char digits[3 * WIDEST_INTEGER + 1], *end = digits + sizeof digits, *first = end;
  bool is_negative = bytes[size - 1] >= 0x80;
  for (int i = 0, carry = 1; is_negative && i < size; i++, carry >>= 8) bytes[i] = (uint8_t)(carry += bytes[i] ^ 0xff);
  while (size > 0) {
    int rest = 0;
    for (int i = size - 1; i >= 0; i--, rest %= 10) bytes[i] = (uint8_t)((rest = 256 * rest + bytes[i]) / 10);
    *--first = (char)('0' + rest);
    while (size > 0 && bytes[size - 1] == 0) size--;
  }
  if (is_negative) *--first = '-';
  return push_copy(m, TY_PY_STR, first, end - first);
}

static ty_status push_long(machine *m, uint64_t size) {
  uint8_t bytes[WIDEST_INTEGER];
  if (size > WIDEST_INTEGER) return TY_BAD_FILE("the pickle has an integer of over %d bytes", WIDEST_INTEGER);
  TY_TRY(take(m, bytes, (int64_t)size));
  if (size > sizeof(int64_t)) return push_digits(m, bytes, (int)size);
  ty_py value = {TY_PY_INT, .integer = size > 0 && bytes[size - 1] >= 0x80 ? -1 : 0};
  memcpy(&value.integer, bytes, size);
  return push(m, value);
}

/* Python 2 writes integers of over 32 bits as text. */
static ty_status push_written_integer(machine *m) {
  char line[LONGEST_GLOBAL + 1], *end;
  TY_TRY(take_line(m, line));
  errno = 0;
  int64_t integer = strtoll(line, &end, 10);
  if (errno || end == line || *end) return malformed("an integer is not one");
  return push(m, (ty_py){TY_PY_INT, .integer = integer});
}

/* ---- Containers ---- */

/* The room for items is always a power of two. */
static int64_t room_for(int64_t count) { return count < 2 ? count : (int64_t)2 << (63 - __builtin_clzll(count - 1)); }

static ty_status extend(machine *m, ty_py *container, ty_py **items, int64_t count) {
  if (container->count + count > room_for(container->count)) {
    ty_py **old = container->items;
    TY_TRY(ty_pickle_allocate(m->pickle, room_for(container->count + count) * sizeof(ty_py *), &container->items));
    for (int64_t i = 0; i < container->count; i++) container->items[i] = old[i];
  }
  for (int64_t i = 0; i < count; i++) container->items[container->count++] = items[i];
  return TY_OK;
}

static ty_status push_container(machine *m, ty_py_kind kind, int64_t count) {
  ty_py container = {kind}, **items = NULL;
  if (count != 0) TY_TRY(pop_items(m, &count, &items));
  TY_TRY(extend(m, &container, items, count));
  return push(m, container);
}

static ty_status add_items(machine *m, ty_py_kind kind, int64_t count) {
  ty_py *container, **items;
  TY_TRY(pop_items(m, &count, &items));
  TY_TRY(peek(m, &container));
  if (kind == TY_PY_DICT && count % 2 != 0) return malformed("a key has no value");
  /* An object that is like a list is never one that loads, so its items are not needed. */
  if (container->kind == TY_PY_CALL) return kind == TY_PY_DICT ? extend(m, container, items, count) : TY_OK;
  return container->kind == kind ? extend(m, container, items, count) : malformed("items are added to no container");
}

/* ---- Objects ---- */

static ty_status push_global(machine *m, const char *module, const char *name) {
  char text[2 * LONGEST_GLOBAL + 2];
  /* These modules have been renamed. */
  if (strcmp(module, "__builtin__") == 0) module = "builtins";
  if (strcmp(module, "numpy.core.multiarray") == 0) module = "numpy._core.multiarray";
  if (strcmp(module, "numpy.core.numeric") == 0) module = "numpy._core.numeric";
  char *end = stpcpy(stpcpy(stpcpy(text, module), "."), name);
  return push_copy(m, TY_PY_GLOBAL, text, end - text);
}

static ty_status push_written_global(machine *m) {
  char module[LONGEST_GLOBAL + 1], name[LONGEST_GLOBAL + 1];
  TY_TRY(take_line(m, module));
  TY_TRY(take_line(m, name));
  return push_global(m, module, name);
}

static ty_status push_stacked_global(machine *m) {
  ty_py **parts;
  TY_TRY(pop(m, 2, &parts));
  for (int i = 0; i < 2; i++)
    if (parts[i]->kind != TY_PY_STR || parts[i]->count > LONGEST_GLOBAL) return malformed("a global has no name");
  return push_global(m, parts[0]->text, parts[1]->text);
}

/* A third operand is keyword arguments, which nothing that loads has. */
static ty_status push_call(machine *m, int operand_count) {
  ty_py **operands;
  TY_TRY(pop(m, operand_count, &operands));
  if (operands[1]->kind != TY_PY_TUPLE) return malformed("the arguments of a call are no tuple");
  return push(m, (ty_py){TY_PY_CALL, .function = operands[0], .arguments = operands[1]});
}

static ty_status set_state(machine *m) {
  ty_py *object, **state;
  TY_TRY(pop(m, 1, &state));
  TY_TRY(peek(m, &object));
  object->state = state[0];
  return object->kind == TY_PY_CALL ? TY_OK : malformed("a state is given to no object");
}

static ty_status push_persistent(machine *m) {
  ty_py **id;
  TY_TRY(pop(m, 1, &id));
  return push(m, (ty_py){TY_PY_PERSISTENT, .arguments = id[0]});
}

/* ---- The memo, through which values are shared ---- */

/* Python counts up from 0, so no honest place lies beyond the number of steps. */
static ty_status remember(machine *m, uint64_t place) {
  if (place > (uint64_t)m->steps) return malformed("a place in its memo is far beyond the others");
  while ((uint64_t)m->memo.count <= place) TY_TRY(add_to(&m->memo, NULL));
  return peek(m, &m->memo.items[place]);
}

static ty_status recall(machine *m, uint64_t place) {
  if (place >= (uint64_t)m->memo.count || !m->memo.items[place]) return malformed("its memo lacks a value");
  return add_to(&m->stack, m->memo.items[place]);
}

/* ---- Running ---- */

static ty_status step(machine *m, uint8_t opcode, uint64_t argument) {
  ty_py *top, **dropped;
  switch (opcode) {
  case PROTO: return argument >= 2 && argument <= 5 ? TY_OK : malformed("its protocol is not one of 2 to 5");
  case FRAME: return TY_OK;
  case MARK: return add_to(&m->stack, NULL);
  case POP: return pop(m, 1, &dropped);
  case POP_MARK: return pop_items(m, &(int64_t){TO_MARK}, &dropped);
  case DUP: TY_TRY(peek(m, &top)); return add_to(&m->stack, top);

  case NONE: return push(m, (ty_py){TY_PY_NONE});
  case NEWTRUE:
  case NEWFALSE: return push(m, (ty_py){TY_PY_BOOL, .integer = opcode == NEWTRUE});
  case BININT: return push(m, (ty_py){TY_PY_INT, .integer = (int32_t)argument});
  case BININT1:
  case BININT2: return push(m, (ty_py){TY_PY_INT, .integer = (int64_t)argument});
  case INT: return push_written_integer(m);
  case LONG1:
  case LONG4: return push_long(m, argument);
  case BINFLOAT: return push_float(m, argument);
  case BINSTRING:
  case SHORT_BINSTRING:
  case BINUNICODE:
  case SHORT_BINUNICODE:
  case BINUNICODE8: return push_text(m, TY_PY_STR, argument);
  case BINBYTES:
  case SHORT_BINBYTES:
  case BINBYTES8:
  case BYTEARRAY8: return push_text(m, TY_PY_BYTES, argument);

  case EMPTY_TUPLE: return push_container(m, TY_PY_TUPLE, 0);
  case TUPLE1:
  case TUPLE2:
  case TUPLE3: return push_container(m, TY_PY_TUPLE, opcode - TUPLE1 + 1);
  case TUPLE: return push_container(m, TY_PY_TUPLE, TO_MARK);
  case EMPTY_LIST:
  case EMPTY_SET: return push_container(m, TY_PY_LIST, 0);
  case FROZENSET: return push_container(m, TY_PY_LIST, TO_MARK);
  case EMPTY_DICT: return push_container(m, TY_PY_DICT, 0);
  case APPEND: return add_items(m, TY_PY_LIST, 1);
  case APPENDS:
  case ADDITEMS: return add_items(m, TY_PY_LIST, TO_MARK);
  case SETITEM: return add_items(m, TY_PY_DICT, 2);
  case SETITEMS: return add_items(m, TY_PY_DICT, TO_MARK);

  case GLOBAL: return push_written_global(m);
  case STACK_GLOBAL: return push_stacked_global(m);
  case REDUCE:
  case NEWOBJ: return push_call(m, 2);
  case NEWOBJ_EX: return push_call(m, 3);
  case BUILD: return set_state(m);
  case BINPERSID: return push_persistent(m);

  case BINPUT:
  case LONG_BINPUT: return remember(m, argument);
  case MEMOIZE: return remember(m, (uint64_t)m->memo.count);
  case BINGET:
  case LONG_BINGET: return recall(m, argument);
  default: return TY_BAD_FILE("the pickle is corrupt, or of a protocol below 2: it has the opcode 0x%02x", opcode);
  }
}

static ty_status run(machine *m) {
  for (uint8_t opcode;; m->steps++) {
    uint64_t argument = 0;
    TY_TRY(take(m, &opcode, 1));
    if (opcode == STOP) return peek(m, &m->pickle->root);
    TY_TRY(take(m, &argument, ARGUMENT_BYTES[opcode]));
    TY_TRY(step(m, opcode, argument));
  }
}

ty_status ty_read_pickle(ty_source *source, ty_pickle *pickle) {
  machine m = {pickle, source};
  ty_status status = run(&m);
  source->position -= m.buffered - m.taken;
  free(m.stack.items);
  free(m.memo.items);
  return status;
}
