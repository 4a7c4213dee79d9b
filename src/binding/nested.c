/* A tensor from nested Lua tables. The first value suggests the dtype; a later one of a wider kind starts it again. */
#include "binding/complex_values.h"
#include "binding/quantized.h"

#include <math.h>
#include <stdio.h>

enum { BATCH = 256 };

typedef struct {
  call *c;
  ty_shape shape;
  int64_t path[TY_MAX_DIMS]; /* the positions of the entry that is being read */
  bool infers_dtype;
  ty_scalar_kind widest, wants; /* of the values seen, and of the target */
  ty_tensor *target;
  int64_t written;
  int pending;
  ty_scalar batch[BATCH];
} reader;

static ty_dtype dtype_of_kind(ty_scalar_kind kind) {
  static const ty_dtype dtypes[] = {
      [TY_SCALAR_BOOLEAN] = TY_BOOL, [TY_SCALAR_INTEGER] = TY_INT64, [TY_SCALAR_STRING] = TY_STRING};
  if (kind == TY_SCALAR_COMPLEX) return ty_complex_dtype(ty_default_float());
  return kind == TY_SCALAR_FLOAT ? ty_default_float() : dtypes[kind];
}

/* About the value on top of the stack, which lies that many tables deep. */
static _Noreturn void refuse_entry(const reader *r, int depth) {
  lua_State *L = r->c->L;
  char path[TY_MAX_DIMS * 24] = "";
  size_t length = 0;
  for (int axis = 0; axis < depth; axis++)
    length += (size_t)snprintf(path + length, sizeof path - length, "[%lld]", (long long)r->path[axis]);
  short_text got = describe_value(L, -1);
  if (lua_istable(L, -1)) snprintf(got.text, sizeof got.text, "a list of %llu", (unsigned long long)lua_rawlen(L, -1));
  if (depth < r->shape.ndim)
    refuse(r->c, "the table is ragged: expected a list of %lld at %s, got %s", (long long)r->shape.sizes[depth], path,
           got.text);
  refuse(r->c, "%sexpected a number, a boolean or a string%s%s, got %s",
         lua_istable(L, -1) ? "the table is ragged: " : "", depth ? " at " : "", path, got.text);
}

/* Follows the first entry of each table. */
static void measure(reader *r, int index) {
  lua_State *L = r->c->L;
  int top = lua_gettop(L);
  ty_scalar first;
  lua_pushvalue(L, index);
  for (r->shape.ndim = 0; lua_istable(L, -1) && !to_complex_entry(r->c, -1, &first); lua_rawgeti(L, -1, 1)) {
    if (r->shape.ndim == TY_MAX_DIMS) refuse(r->c, "the tables nest deeper than %d dimensions", TY_MAX_DIMS);
    if (is_quantized_at(L, -1)) refuse(r->c, "a quantised matrix is no list of values: use dequantize()");
    r->shape.sizes[r->shape.ndim++] = (int64_t)lua_rawlen(L, -1);
  }
  r->widest = to_scalar(L, -1, &first) ? first.kind : TY_SCALAR_FLOAT;
  lua_settop(L, top);
}

static ty_status flush(reader *r) {
  int count = r->pending;
  r->pending = 0;
  r->written += count;
  return count ? ty_write_scalars(r->target, r->written - count, count, r->batch) : TY_OK;
}

/* ---- Each of these reads the value on top of the stack, and says whether the dtype still holds ---- */

static bool read_value(reader *r) {
  ty_scalar *value = &r->batch[r->pending++];
  if (!to_scalar(r->c->L, -1, value) && !to_complex_entry(r->c, -1, value)) refuse_entry(r, r->shape.ndim);
  if (!r->infers_dtype || value->kind <= r->widest || value->kind == TY_SCALAR_STRING) return true;
  r->widest = value->kind;
  return false;
}

/* The common cases, with the fewest calls to Lua: an integer that a float holds exactly can go as one. */
static inline bool read_number(reader *r, lua_State *L) {
  ty_scalar *value = &r->batch[r->pending];
  if (r->wants == TY_SCALAR_FLOAT) {
    value->real = lua_tonumber(L, -1);
    if (!(fabs(value->real) < 0x1p53)) return read_value(r);
  } else if (r->wants == TY_SCALAR_INTEGER && lua_isinteger(L, -1)) {
    value->integer = lua_tointeger(L, -1);
  } else {
    return read_value(r);
  }
  value->kind = r->wants;
  r->pending++;
  return true;
}

/* The values pile up on the stack, to be popped a batch at a time. */
static bool read_row(reader *r, int64_t size) {
  lua_State *L = r->c->L;
  int row = lua_gettop(L);
  bool holds = true;
  for (int64_t position = 1; holds && position <= size; position++) {
    r->path[r->shape.ndim - 1] = position;
    holds = lua_rawgeti(L, row, position) == LUA_TNUMBER ? read_number(r, L) : read_value(r);
    if (!holds || r->pending < BATCH) continue;
    must(r->c, flush(r));
    lua_settop(L, row);
  }
  lua_settop(L, row);
  return holds;
}

static bool read_list(reader *r, int depth) {
  lua_State *L = r->c->L;
  int64_t size = r->shape.sizes[depth];
  if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != size) refuse_entry(r, depth);
  if (depth > 0) check_is_list(r->c, -1, size, "an inner table"); /* the outermost may hold options */
  if (depth + 1 == r->shape.ndim) return read_row(r, size);
  bool holds = true;
  for (int64_t position = 1; holds && position <= size; position++) {
    r->path[depth] = position;
    lua_rawgeti(L, -1, position);
    holds = read_list(r, depth + 1);
    lua_pop(L, 1);
  }
  return holds;
}

static ty_scalar_kind kind_of_dtype(ty_dtype dtype) {
  return ty_is_float(dtype) ? TY_SCALAR_FLOAT : dtype == TY_BOOL ? TY_SCALAR_BOOLEAN : TY_SCALAR_INTEGER;
}

static ty_status read_on_host(reader *r, int index, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  lua_State *L = r->c->L;
  for (bool holds = false; !holds; lua_pop(L, 1)) {
    ty_free(result);
    TRY(ty_empty(&r->shape, r->infers_dtype ? dtype_of_kind(r->widest) : dtype, arena, result));
    r->target = *result;
    r->wants = kind_of_dtype(ty_tensor_dtype(r->target));
    r->written = r->pending = 0;
    lua_pushvalue(L, index);
    holds = r->shape.ndim == 0 ? read_value(r) : read_list(r, 0);
  }
  return flush(r);
}

static ty_status read_tensor(call *c, int index, ty_dtype dtype, ty_arena *arena, object *staging, ty_tensor **result) {
  reader r;
  r.c = c;
  r.infers_dtype = dtype == TY_DEFAULT_DTYPE;
  luaL_checkstack(c->L, TY_MAX_DIMS + BATCH + LUA_MINSTACK, NULL);
  measure(&r, index);
  if (ty_arena_location(arena).device.kind == TY_CPU) {
    release_object(staging);
    return read_on_host(&r, index, dtype, arena, result);
  }
  ty_status status = read_on_host(&r, index, dtype, NULL, &staging->tensor);
  if (status == TY_OK) status = ty_clone(staging->tensor, ty_tensor_dtype(staging->tensor), arena, false, result);
  release_object(staging);
  return status;
}

/* A program captures the values as they are now, and copies them in each run. After an error, the call resumes the
 * recording as it puts its other settings back. */
ty_status tensor_from_lua(call *c, int index, ty_dtype dtype, ty_arena *arena, object *staging, ty_tensor **result) {
  ty_program *paused = c->state->recording ? ty_record_into(NULL) : NULL;
  ty_status status = read_tensor(c, index, dtype, arena, staging, result);
  if (!paused) return status;
  ty_record_into(paused);
  ty_tensor *values = *result;
  *result = NULL;
  if (status == TY_OK) status = ty_clone(values, ty_tensor_dtype(values), arena, false, result);
  ty_free(&values);
  return status;
}
