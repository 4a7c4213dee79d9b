/* What lua/tycho/compile needs of the engine. A list of `objects` is one that `signature` gave, and its tensors are
 * the program's arguments. */
#include "binding/binding.h"

#include <stdlib.h>
#include <string.h>

static void release_program(object *self) {
  if (self->state->recording == self->pointer) self->state->recording = NULL;
  ty_program_free(self->pointer);
}

static void end_recording(object *self) {
  self->state->has_open_recording = false;
  self->state->recording = NULL;
  ty_record_into(NULL);
}

const object_kind program_kind = {"program", "a program", release_program};
const object_kind recording_kind = {"recording", "a recording", end_recording};

/* ---- Arguments and results ---- */

enum { FEW_TENSORS = 32 };

typedef struct {
  ty_tensor **arguments, **results;
  int argument_count, result_count;
  ty_tensor *few[FEW_TENSORS];
} exchange;

/* Pushes an object for each result, after one value that is not a result. */
static void begin_exchange(call *c, int objects, int result_count, exchange *e) {
  lua_State *L = c->L;
  int64_t most = list_length(c, objects);
  size_t room = (size_t)(most + result_count);
  luaL_checkstack(L, result_count + LUA_MINSTACK, "too many tensors");
  if (room <= FEW_TENSORS) lua_pushnil(L);
  e->results = room <= FEW_TENSORS ? e->few : lua_newuserdatauv(L, room * sizeof *e->results, 0);
  e->arguments = e->results + result_count;
  e->result_count = result_count;
  for (int i = 0; i < result_count; i++) push_object(c, &tensor_kind);
  e->argument_count = 0;
  for (int64_t position = 1; position <= most; position++) {
    lua_rawgeti(L, objects, position);
    const object *found = to_object(L, -1, &tensor_kind);
    if (found && !found->tensor) refuse(c, "a tensor among the arguments has been freed");
    if (found) e->arguments[e->argument_count++] = found->tensor;
    lua_pop(L, 1);
  }
}

static const ty_tensor *const *arguments_of(const exchange *e) { return (const ty_tensor *const *)e->arguments; }

static void end_exchange(call *c, const exchange *e) {
  for (int i = 0; i < e->result_count; i++) to_object(c->L, i - e->result_count, &tensor_kind)->tensor = e->results[i];
  lua_remove(c->L, -e->result_count - 1);
}

static ty_program *program_at(call *c, int index) { return object_at(c, index, &program_kind); }

/* ---- Recording ---- */

static bool is_switched_off(void) {
  const char *setting = getenv("TYCHO_COMPILE");
  return setting && strcmp(setting, "0") == 0;
}

static ty_status is_on(call *c) {
  lua_pushboolean(c->L, !is_switched_off());
  return TY_OK;
}

static ty_status is_recording(call *c) {
  lua_pushboolean(c->L, c->state->recording != NULL);
  return TY_OK;
}

/* Under a gradient or another recording, a function's operations belong to that. It is asked before every call. */
static int must_run_plainly(lua_State *L) {
  const module_state *state = lua_touserdata(L, lua_upvalueindex(1));
  lua_pushboolean(L, state->taping || state->recording || is_in_finalizer(L));
  return 1;
}

static ty_status push_plainness_test(call *c) {
  lua_pushlightuserdata(c->L, c->state);
  lua_pushcclosure(c->L, must_run_plainly, 1);
  return TY_OK;
}

static ty_status new_program(call *c) {
  object *holder = push_object(c, &program_kind);
  exchange e;
  begin_exchange(c, 1, 0, &e);
  ty_program *program;
  TRY(ty_program_new(e.arguments, e.argument_count, &program));
  holder->pointer = program;
  end_exchange(c, &e);
  return TY_OK;
}

/* Calls `f` on the program and the other arguments. No yield crosses the call. */
static ty_status call_recorded(call *c) {
  if (c->state->has_open_recording) refuse(c, "a function is being compiled already");
  luaL_checkstack(c->L, c->count + LUA_MINSTACK, NULL);
  object *holder = push_object(c, &recording_kind);
  lua_toclose(c->L, c->top + 1);
  ty_record_into(c->state->recording = program_at(c, 2));
  c->state->has_open_recording = true;
  c->state->recording_count++;
  holder->pointer = c->state;
  call_first_argument(c, c->top + 1);
  lua_closeslot(c->L, c->top + 1);
  lua_remove(c->L, c->top + 1);
  return TY_OK;
}

/* For the library's own bookkeeping, which must have its answer now. */
static ty_status call_unrecorded(call *c) {
  ty_program *paused = c->state->recording;
  if (paused) ty_record_into(c->state->recording = NULL);
  luaL_checkstack(c->L, c->count + LUA_MINSTACK, NULL);
  for (int index = 1; index <= c->count; index++) lua_pushvalue(c->L, index);
  int outcome = lua_pcall(c->L, c->count - 1, 1, 0);
  if (paused) ty_record_into(c->state->recording = paused);
  if (outcome != LUA_OK) lua_error(c->L);
  return TY_OK;
}

static ty_status add_result(call *c) { return ty_program_add_result(program_at(c, 1), tensor_at(c, 2)); }

static ty_status has_checks(call *c) {
  lua_pushboolean(c->L, ty_program_has_checks(program_at(c, 1)));
  return TY_OK;
}

/* Says whether the program can run more than once. The second collection frees what the first one's finalizers held. */
static ty_status finish(call *c) {
  for (int round = 0; round < 2 && ty_program_has_leaks(program_at(c, 1)); round++) lua_gc(c->L, LUA_GCCOLLECT);
  lua_pushboolean(c->L, !ty_program_has_leaks(program_at(c, 1)));
  must(c, ty_program_finish(program_at(c, 1)));
  return TY_OK;
}

/* ---- Running ---- */

/* Gives true and the results, or false and how the arguments differ from those of the recording. */
static ty_status run(call *c) {
  lua_pushboolean(c->L, true);
  exchange e;
  begin_exchange(c, 2, ty_program_result_count(program_at(c, 1)), &e);
  bool fits;
  ty_status status = ty_program_run(program_at(c, 1), arguments_of(&e), e.argument_count, e.results, &fits);
  if (status == TY_OK) end_exchange(c, &e);
  if (fits) return status;
  char difference[512];
  snprintf(difference, sizeof difference, "%s", ty_error_message());
  lua_settop(c->L, c->top);
  lua_pushboolean(c->L, false);
  lua_pushstring(c->L, difference);
  return TY_OK;
}

static int push_text(lua_State *L) {
  lua_pushstring(L, lua_touserdata(L, 1));
  return 1;
}

static ty_status explain(call *c) {
  char *text;
  TRY(ty_program_explain(program_at(c, 1), &text));
  lua_pushcfunction(c->L, push_text);
  lua_pushlightuserdata(c->L, text);
  int outcome = lua_pcall(c->L, 1, 1, 0);
  free(text);
  if (outcome != LUA_OK) lua_error(c->L);
  return TY_OK;
}

static ty_status free_program(call *c) {
  object *found = to_object(c->L, 1, &program_kind);
  if (found && !c->state->has_open_recording) release_object(found);
  return TY_OK;
}

const function_row compiling_functions[] = {
    {"compiling_is_on", is_on, ""},
    {"is_recording", is_recording, ""},
    {"plainness_test", push_plainness_test, ""},
    {"new_program", new_program, "objects", .flags = ANY_TABLES},
    {"call_recorded", call_recorded, "f program arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {"call_unrecorded", call_unrecorded, "f arguments?...", .flags = ANY_TABLES | RUNS_LUA},
    {"add_result", add_result, "program tensor"},
    {"program_has_checks", has_checks, "program"},
    {"finish_program", finish, "program"},
    {"run_program", run, "program objects", .flags = ANY_TABLES},
    {"explain_program", explain, "program"},
    {"free_program", free_program, "program"},
    {NULL},
};

const function_row recording_methods[] = {
    {"__close", free_self, "recording", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
