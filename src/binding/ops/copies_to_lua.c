/* A tensor's elements as Lua values. */
#include "binding/complex_values.h"
#include "binding/declared.h"

#include <limits.h>

ty_status push_item(call *c) {
  ty_scalar value;
  TRY(ty_item(self_of(c), &value));
  push_scalar(c->L, value);
  return TY_OK;
}

static int read_positions(call *c, int last, int64_t *positions) {
  if (last - 1 > TY_MAX_DIMS) refuse(c, "a tensor has at most %d dimensions, got %d positions", TY_MAX_DIMS, last - 1);
  for (int index = 2; index <= last; index++) positions[index - 2] = integer_at(c, index);
  return last - 1;
}

ty_status push_element(call *c) {
  int64_t positions[TY_MAX_DIMS];
  int count = read_positions(c, c->count, positions);
  ty_scalar value;
  TRY(ty_get(self_of(c), positions, count, &value));
  push_scalar(c->L, value);
  return TY_OK;
}

/* Only pageable memory will do, as a failed read is tried again, and a GPU reports its errors once. */
static bool is_plainly_readable(const object *self, int count) {
  if (!self || !self->tensor || self->state->taping || ty_tensor_shape(self->tensor)->ndim != count) return false;
  ty_location location = ty_tensor_location(self->tensor);
  return location.device.kind == TY_CPU && !location.pinned;
}

int get_element(lua_State *L) {
  const object *self = to_object(L, 1, &tensor_kind);
  int count = lua_gettop(L) - 1;
  if (!is_plainly_readable(self, count)) return trampoline(L);
  int64_t positions[TY_MAX_DIMS];
  for (int i = 0; i < count; i++) {
    if (!lua_isinteger(L, i + 2)) return trampoline(L);
    positions[i] = lua_tointeger(L, i + 2);
  }
  ty_scalar value;
  if (ty_get(self->tensor, positions, count, &value) != TY_OK || value.kind == TY_SCALAR_COMPLEX) return trampoline(L);
  push_scalar(L, value);
  return 1;
}

ty_scalar complex_at(call *c, int real, int imaginary) {
  return (ty_scalar){TY_SCALAR_COMPLEX, .real = real_at(c, real), .imaginary = real_at(c, imaginary)};
}

ty_status set_element(call *c) {
  int64_t positions[TY_MAX_DIMS];
  bool has_parts = ty_is_complex(ty_tensor_dtype(self_of(c))) && c->count == ty_tensor_shape(self_of(c))->ndim + 3;
  ty_scalar value = has_parts ? complex_at(c, c->count - 1, c->count) : scalar_at(c, c->count < 2 ? 2 : c->count);
  int count = read_positions(c, c->count - 1 - has_parts, positions);
  return ty_set(self_of(c), positions, count, value);
}

ty_status push_bytes(call *c) {
  size_t size = (size_t)ty_tensor_numel(self_of(c)) * ty_dtype_size(ty_tensor_dtype(self_of(c)));
  check_room(c, 2 * (double)size);
  luaL_Buffer buffer;
  char *bytes = luaL_buffinitsize(c->L, &buffer, size);
  TRY(ty_read_bytes(self_of(c), bytes, size));
  luaL_pushresultsize(&buffer, size);
  return TY_OK;
}

/* ---- Nested tables ---- */

enum { BATCH = 256, BYTES_PER_TABLE = 64, BYTES_PER_ENTRY = 16 };

typedef struct {
  call *c;
  const ty_tensor *source; /* contiguous, on the CPU, and out of any script's reach */
  const ty_shape *shape;
  int64_t read;
  int next, available;
  ty_scalar batch[BATCH];
} writer;

static inline void push_entry(lua_State *L, ty_scalar value) {
  value.kind == TY_SCALAR_COMPLEX ? push_complex_entry(L, value) : push_scalar(L, value);
}

static inline void push_next(writer *w, lua_State *L) {
  if (w->next == w->available) {
    int64_t left = ty_tensor_numel(w->source) - w->read;
    w->available = left < BATCH ? (int)left : BATCH;
    must(w->c, ty_read_scalars(w->source, w->read, w->available, w->batch));
    w->read += w->available;
    w->next = 0;
  }
  push_entry(L, w->batch[w->next++]);
}

static void push_list(writer *w, int depth) {
  lua_State *L = w->c->L;
  int size = (int)w->shape->sizes[depth];
  bool is_innermost = depth + 1 == w->shape->ndim;
  lua_createtable(L, size, 0);
  for (lua_Integer position = 1; position <= size; position++) {
    if (is_innermost)
      push_next(w, L);
    else
      push_list(w, depth + 1);
    lua_rawseti(L, -2, position);
  }
}

static void check_tables_fit(call *c, const ty_shape *shape, bool has_complex) {
  double tables = 1, bytes = 0;
  for (int axis = 0; axis < shape->ndim && tables > 0; axis++) {
    if (shape->sizes[axis] > INT_MAX)
      refuse(c, "a size of %lld is too long for a table", (long long)shape->sizes[axis]);
    bytes += tables * (BYTES_PER_TABLE + BYTES_PER_ENTRY * (double)shape->sizes[axis]);
    tables *= (double)shape->sizes[axis];
  }
  check_room(c, bytes + (has_complex ? tables * 2 * BYTES_PER_TABLE : 0));
}

/* Strings are copied, as a finalizer could replace one that has been read and not yet pushed. */
static ty_status pack_on_host(const ty_tensor *tensor, ty_tensor **packed) {
  ty_dtype dtype = ty_tensor_dtype(tensor);
  if (ty_tensor_location(tensor).device.kind == TY_CPU && dtype != TY_STRING) return ty_contiguous(tensor, packed);
  ty_arena *host;
  TRY(ty_arena_default(CPU, false, &host));
  return ty_clone(tensor, dtype, host, false, packed);
}

ty_status push_lists(call *c) {
  if (ty_tensor_shape(self_of(c))->ndim == 0) {
    ty_scalar value;
    TRY(ty_item(self_of(c), &value));
    push_entry(c->L, value);
    return TY_OK;
  }
  check_tables_fit(c, ty_tensor_shape(self_of(c)), ty_is_complex(ty_tensor_dtype(self_of(c))));
  luaL_checkstack(c->L, TY_MAX_DIMS + LUA_MINSTACK, NULL);
  object *packed = push_object(c, &tensor_kind);
  TRY(pack_on_host(self_of(c), &packed->tensor));
  writer w;
  w.c = c;
  w.source = packed->tensor;
  w.shape = ty_tensor_shape(w.source);
  w.read = w.next = w.available = 0;
  push_list(&w, 0);
  release_object(packed);
  lua_remove(c->L, -2);
  return TY_OK;
}
