/* What the tape asks of tensors: where their elements lie, and handles that outlive a scope. */
#include "binding/binding.h"
#include "core/gradients.h"

/* Seven bits a byte, which keeps most layouts among Lua's short strings: those are found with no allocation. */
static char *pack(char *end, uint64_t number) {
  for (; number > 127; number >>= 7) *end++ = (char)(number | 128);
  *end++ = (char)number;
  return end;
}

static void push_layout(lua_State *L, const ty_tensor *tensor) {
  enum { LONGEST_NUMBER = 10 };
  const ty_shape *shape = ty_tensor_shape(tensor);
  const int64_t *strides = ty_tensor_strides(tensor);
  ty_device device = ty_tensor_location(tensor).device;
  char text[(3 + 2 * TY_MAX_DIMS) * LONGEST_NUMBER];
  char *end = pack(text, (uint64_t)ty_tensor_dtype(tensor));
  end = pack(end, device.kind == TY_CPU ? 0 : (uint64_t)device.index + 1);
  end = pack(end, (uint64_t)ty_tensor_byte_offset(tensor));
  for (int axis = 0; axis < shape->ndim; axis++)
    end = pack(pack(end, (uint64_t)shape->sizes[axis]), (uint64_t)strides[axis]);
  lua_pushlstring(L, text, (size_t)(end - text));
}

/* These two are called several times for each operation, so they skip the trampoline. They give nothing for a value
 * that is not a live tensor. */

static int push_origin(lua_State *L, ty_origin origin) {
  lua_pushinteger(L, (lua_Integer)origin.alias_group);
  lua_pushinteger(L, (lua_Integer)origin.version);
  lua_pushinteger(L, origin.bytes);
  lua_pushinteger(L, (lua_Integer)origin.first_alias_group);
  return 4;
}

/* Gives the alias group, the version, the memory's size and its first alias group. */
static int locate(lua_State *L) {
  const object *found = to_object(L, 1, &tensor_kind);
  return found && found->tensor ? push_origin(L, ty_tensor_origin(found->tensor)) : 0;
}

/* Gives the layout, from KNOWN or else newly made by STUDY, and then the same as `locate`. */
static int find_layout(lua_State *L) {
  enum { KNOWN = 1, STUDY };
  const object *found = to_object(L, 1, &tensor_kind);
  if (!found || !found->tensor) return 0;
  ty_origin origin = ty_tensor_origin(found->tensor);
  push_layout(L, found->tensor);
  lua_pushvalue(L, -1);
  if (lua_gettable(L, lua_upvalueindex(KNOWN)) == LUA_TNIL) {
    lua_pushvalue(L, lua_upvalueindex(STUDY));
    lua_pushvalue(L, -3);
    lua_pushvalue(L, 1);
    lua_call(L, 2, 1);
  }
  return 1 + push_origin(L, origin);
}

static ty_status push_locate(call *c) {
  lua_pushcfunction(c->L, locate);
  return TY_OK;
}

static ty_status push_find_layout(call *c) {
  lua_pushvalue(c->L, 1);
  lua_pushvalue(c->L, 2);
  lua_pushcclosure(c->L, find_layout, 2);
  return TY_OK;
}

/* A second handle, which outlives the first one's `free` and any scope. */
static ty_status hold(call *c) {
  object *made = push_unscoped_object(c, &tensor_kind);
  TRY(ty_share(tensor_at(c, 1), &made->tensor));
  made->role = to_object(c->L, 1, &tensor_kind)->role;
  return TY_OK;
}

/* For the tape: the same and its version, or nothing for a value that is not a live tensor. */
static ty_status save(call *c) {
  const object *found = to_object(c->L, 1, &tensor_kind);
  if (!found || !found->tensor) return TY_OK;
  TRY(hold(c));
  lua_pushinteger(c->L, (lua_Integer)ty_tensor_origin(found->tensor).version);
  return TY_OK;
}

/* As `hold`, but a handle of the current scope is taken out of it instead. */
static ty_status claim(call *c) {
  tensor_at(c, 1);
  if (!leave_scope(c, 1)) return hold(c);
  lua_pushvalue(c->L, 1);
  return TY_OK;
}

/* Makes a held handle an ordinary one, of the current scope. */
static ty_status let_go(call *c) {
  tensor_at(c, 1);
  lua_pushvalue(c->L, 1);
  if (c->state->in_scope) join_scope(c);
  return TY_OK;
}

static bool stays_within(int64_t numel, int64_t skip, const ty_shape *shape, const int64_t *strides) {
  int64_t last = skip, reach;
  for (int axis = 0; axis < shape->ndim; axis++)
    if (shape->sizes[axis] < 1 || strides[axis] < 0 ||
        __builtin_mul_overflow(shape->sizes[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      return false;
  return last < numel;
}

/* Any view of a contiguous tensor's own elements. The memory around them may be a host's, and not the script's. */
static ty_status strided(call *c) {
  ty_shape shape = shape_at(c, 3), strides = shape_at(c, 4);
  if (strides.ndim != shape.ndim) refuse_value(c, 4, "a stride for each size");
  int64_t skip = count_at(c, 2);
  const ty_tensor *tensor = tensor_at(c, 1);
  if (!ty_tensor_is_contiguous(tensor) || !stays_within(ty_tensor_numel(tensor), skip, &shape, strides.sizes))
    refuse(c, "the view must lie within a contiguous tensor");
  int64_t byte_offset = ty_tensor_byte_offset(tensor) + skip * (int64_t)ty_dtype_size(ty_tensor_dtype(tensor));
  return ty_strided(tensor, byte_offset, &shape, strides.sizes, result_of(c));
}

const function_row layout_functions[] = {
    {"locator", push_locate, ""},
    {"layout_finder", push_find_layout, "known study", .flags = ANY_TABLES},
    {"hold", hold, "tensor", .flags = UNTAPED},
    {"save", save, "value", .flags = ANY_TABLES | UNTAPED},
    {"claim", claim, "tensor", .flags = UNTAPED},
    {"let_go", let_go, "tensor", .flags = UNTAPED},
    {"strided", strided, "tensor skip shape strides", NULL, &tensor_kind, .flags = UNTAPED},
    {"sweep_scope", sweep_scope, ""},
    {NULL},
};
