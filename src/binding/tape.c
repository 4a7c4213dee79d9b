/* While a gradient is being taken, a call that is given a tracked tensor is shown to lua/tycho/gradients, before and
 * after it runs. A fence in the engine fails whatever reaches such a tensor by any other way. */
#include "binding/binding.h"
#include "core/gradients.h"

#include <stdlib.h>

/* Their addresses are keys in the registry: for the state's `tapes`, the hooks, and what is known of each function. */
static const char tapes_key, hooks_key, treatments_key;

enum { TREAT = 1, BEFORE, AFTER };      /* the hooks */
enum { UNTAPED = 1, PLAN, BEGIN, END }; /* a treatment */

/* ---- What is tracked ---- */

typedef struct {
  lua_State *tapes;
  module_state *state;
  ty_gradient_guard *fence;
  bool was_taping;
} watcher;

static bool is_tracked(lua_State *tapes, uint64_t family) {
  bool found = false;
  for (int tape = lua_gettop(tapes); tape > 0 && !found; tape--) {
    found = lua_rawgeti(tapes, tape, (lua_Integer)family) != LUA_TNIL;
    lua_pop(tapes, 1);
  }
  return found;
}

/* The outermost tape may ask whether a family is used, by a false under its complement. */
static void note_use(lua_State *tapes, uint64_t family) {
  lua_Integer key = ~(lua_Integer)family;
  bool is_asked = lua_rawgeti(tapes, 1, key) != LUA_TNIL;
  lua_pop(tapes, 1);
  if (!is_asked) return;
  lua_pushboolean(tapes, true);
  lua_rawseti(tapes, 1, key);
}

static bool is_fenced_off(void *context, uint64_t family) {
  const watcher *self = context;
  note_use(self->tapes, family);
  return self->state->taping && is_tracked(self->tapes, family);
}

static bool is_tracked_at(lua_State *L, int index, lua_State *tapes) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->tensor && is_tracked(tapes, ty_tensor_origin(found->tensor).alias_group);
}

/* A long list that does not start with a tensor is data. */
static bool holds_tracked(lua_State *L, int table, lua_State *tapes) {
  enum { LONGEST_LIST_WALKED = 64 };
  int top = lua_gettop(L);
  bool found = false;
  if (lua_rawgeti(L, table, 1) == LUA_TUSERDATA || lua_rawlen(L, table) <= LONGEST_LIST_WALKED)
    for (lua_pushnil(L); !found && lua_next(L, table); lua_pop(L, 1)) found = is_tracked_at(L, -1, tapes);
  lua_settop(L, top);
  return found;
}

bool is_on_a_tape(lua_State *L, int index) {
  const object *found = to_object(L, index, &tensor_kind);
  return found && found->state->taping && is_tracked_at(L, index, found->state->tapes);
}

static bool is_given_tracked(lua_State *L, int count, lua_State *tapes) {
  for (int index = 1; index <= count; index++)
    if (lua_istable(L, index) ? holds_tracked(L, index, tapes) : is_tracked_at(L, index, tapes)) return true;
  return false;
}

/* ---- Calling ---- */

static void push_hook(lua_State *L, int hook) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hooks_key);
  lua_rawgeti(L, -1, hook);
  lua_remove(L, -2);
}

static void push_untaped(lua_State *L) {
  int count = 0;
  while (!lua_isnone(L, lua_upvalueindex(count + 1))) lua_pushvalue(L, lua_upvalueindex(++count));
  lua_pushcclosure(L, call_untaped, count);
}

/* The plan is false for a function that is taped through its parts, and true for one that the tape can ignore. */
static void push_treatment(lua_State *L, const function *called) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &treatments_key);
  lua_pushvalue(L, lua_upvalueindex(FUNCTION_UPVALUE));
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_createtable(L, END, 0);
    lua_replace(L, -2);
    push_untaped(L);
    lua_rawseti(L, -2, UNTAPED);
    push_hook(L, BEFORE);
    lua_rawseti(L, -2, BEGIN);
    push_hook(L, AFTER);
    lua_rawseti(L, -2, END);
    push_hook(L, TREAT);
    lua_pushstring(L, called->title);
    lua_pushinteger(L, called->required);
    lua_pushinteger(L, called->listed);
    lua_pushstring(L, called->row.options);
    lua_pushboolean(L, called->row.flags & RUNS_LUA);
    lua_call(L, 5, 1);
    lua_rawseti(L, -2, PLAN);
    lua_pushvalue(L, lua_upvalueindex(FUNCTION_UPVALUE));
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
}

static bool call_off_tape(lua_State *L, module_state *state, int count, int results) {
  state->taping = false;
  int outcome = lua_pcall(L, count, results, 0);
  state->taping = true;
  return outcome == LUA_OK;
}

/* Hooks raise bare causes. */
static void call_hook(lua_State *L, const function *called, int count, int results) {
  if (call_off_tape(L, called->state, count, results)) return;
  if (lua_type(L, -1) != LUA_TSTRING) lua_error(L);
  refuse(&(call){.L = L, .function = called, .state = called->state}, "%s", lua_tostring(L, -1));
}

static void push_arguments(lua_State *L, int count) {
  for (int index = 1; index <= count; index++) lua_pushvalue(L, index);
}

/* The tape makes its step of this. */
static void push_argument_list(lua_State *L, int count) {
  enum { STEP_FIELDS = 8 };
  lua_createtable(L, count, STEP_FIELDS);
  for (int index = 1; index <= count; index++) {
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, index);
  }
}

/* Whether each argument is just the parameter at its position. */
static bool are_plain(lua_State *L, const function *called, int count) {
  bool plain = !called->variadic && count <= called->listed;
  for (int index = 1; plain && index <= count; index++) plain = !lua_istable(L, index);
  return plain;
}

int call_taped(lua_State *L, const function *called) {
  int count = lua_gettop(L), treatment = count + 1, plan = count + 2;
  if (!is_given_tracked(L, count, called->state->tapes)) return call_untaped(L);
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  push_treatment(L, called);
  bool is_planned = lua_rawgeti(L, treatment, PLAN) == LUA_TTABLE;
  if (!lua_toboolean(L, plan)) {
    lua_settop(L, count);
    return call_untaped(L);
  }
  if (is_planned) {
    lua_rawgeti(L, treatment, END);
    lua_rawgeti(L, treatment, BEGIN);
    lua_pushvalue(L, plan);
    push_argument_list(L, count);
    lua_pushinteger(L, count);
    lua_pushboolean(L, are_plain(L, called, count));
    call_hook(L, called, 4, 1);
  }
  lua_rawgeti(L, treatment, UNTAPED);
  push_arguments(L, count);
  if (!call_off_tape(L, called->state, count, LUA_MULTRET)) lua_error(L);
  if (is_planned) call_hook(L, called, lua_gettop(L) - plan - 1, LUA_MULTRET);
  return lua_gettop(L) - plan;
}

/* ---- Opening a tape ---- */

static lua_State *open_tapes(call *c) {
  if (c->state->tapes) return c->state->tapes;
  lua_State *tapes = lua_newthread(c->L);
  lua_rawsetp(c->L, LUA_REGISTRYINDEX, &tapes_key);
  return c->state->tapes = tapes;
}

/* They change when a test runner, say, loads the Lua modules again. */
static void adopt_hooks(call *c, int hooks, lua_State *tapes) {
  lua_State *L = c->L;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &hooks_key);
  bool are_new = !lua_rawequal(L, -1, hooks);
  lua_pop(L, 1);
  if (!are_new) return;
  if (lua_gettop(tapes) > 0) refuse(c, "gradients from two loads of Tycho cannot be nested");
  push_weak_table(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &treatments_key);
  lua_pushvalue(L, hooks);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &hooks_key);
}

static void release_watcher(object *holder) {
  watcher *self = holder->pointer;
  if (self->fence) {
    self->state->taping = self->was_taping;
    lua_pop(self->tapes, 1);
    ty_gradient_guard_free(self->fence);
  }
  free(self);
}

const object_kind watcher_kind = {"watcher", "a watcher", release_watcher};

/* Calls `f` on the other arguments, with the keys of `families` tracked. No yield crosses the call, so tapes nest. */
static ty_status call_watched(call *c) {
  enum { HOOKS = 2, FAMILIES };
  lua_State *L = c->L;
  for (int index = HOOKS; index <= FAMILIES; index++)
    if (!lua_istable(L, index)) refuse_value(c, index, "a table");
  lua_State *tapes = open_tapes(c);
  adopt_hooks(c, HOOKS, tapes);
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  object *holder = push_object(c, &watcher_kind);
  watcher *self = holder->pointer = malloc(sizeof *self);
  if (self) *self = (watcher){tapes, c->state, .was_taping = c->state->taping};
  if (!self || !lua_checkstack(tapes, LUA_MINSTACK)) refuse(c, "out of memory");
  TRY(ty_gradient_guard_start(is_fenced_off, self, &self->fence));
  lua_pushvalue(L, FAMILIES);
  lua_xmove(L, tapes, 1);
  c->state->taping = true;

  lua_toclose(L, c->top + 1);
  call_first_argument(c, c->top + 1);
  lua_closeslot(L, c->top + 1);
  lua_remove(L, c->top + 1);
  return TY_OK;
}

/* ---- What the tape asks of tensors ---- */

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

/* Gives the family, the version, the memory's size and its first family. */
static int locate(lua_State *L) {
  const object *found = to_object(L, 1, &tensor_kind);
  return found && found->tensor ? push_origin(L, ty_tensor_origin(found->tensor)) : 0;
}

/* Gives those after the entry of KNOWN for the layout's string, or else what STUDY makes of the string and the tensor.
 */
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
  return ty_share(tensor_at(c, 1), &made->tensor);
}

/* The same, but a handle of the current scope is taken out of it instead. */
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

static ty_status detach(call *c) { return ty_detach(tensor_at(c, 1), result_of(c)); }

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

/* An operation of the op table that only derivatives use. */
static ty_status apply_by_name(call *c) {
  ty_operand operands[3];
  for (int i = 0; i < c->function->listed; i++) operands[i] = operand_at(c, i + 1);
  return ty_elementwise(ty_elementwise_named(c->function->title), operands, NULL, result_of(c));
}

const function_row detaching_methods[] = {
    {"detach", detach, "tensor", NULL, &tensor_kind},
    {NULL},
};

const function_row watcher_methods[] = {
    {"__close", free_self, "watcher", .flags = ANY_TABLES},
    {NULL},
};

const function_row tape_functions[] = {
    {"call_watched", call_watched, "f hooks families arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {"locator", push_locate, ""},
    {"layout_finder", push_find_layout, "known study", .flags = ANY_TABLES},
    {"hold", hold, "tensor"},
    {"claim", claim, "tensor"},
    {"let_go", let_go, "tensor"},
    {"stand_in", detach, "tensor", NULL, &tensor_kind}, /* unlike `detach`, it has a derivative */
    {"strided", strided, "tensor skip shape strides", NULL, &tensor_kind},
    {"where_nonzero", apply_by_name, "test value", NULL, &tensor_kind},
    {"times_sech_squared", apply_by_name, "value a scale", NULL, &tensor_kind},
    {"sweep_scope", sweep_scope, ""},
    {NULL},
};
