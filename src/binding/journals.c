/* What lua/tycho/gradients/checkpoint.lua needs to run a function twice. */
#include "binding/binding.h"
#include "core/gradients.h"
#include "core/journal.h"

#include <stdlib.h>

typedef struct {
  ty_journal *journal;
  uint64_t recording; /* the number of the one that it was made in, or 0 */
  bool is_open;
} held_journal;

static ty_status close_journal(const object *holder) {
  held_journal *self = holder->pointer;
  if (!self || !self->is_open) return TY_OK;
  self->is_open = false;
  holder->state->open_journals--;
  return ty_journal_close(self->journal);
}

static void release_journal(object *holder) {
  held_journal *self = holder->pointer;
  (void)close_journal(holder);
  ty_journal_free(self->journal);
  free(self);
}

const object_kind journal_kind = {"journal", "a journal", release_journal};

static uint64_t current_recording(const module_state *state) { return state->recording ? state->recording_count : 0; }

/* The number of a recorded draw means something only within its recording. */
static const ty_journal *journal_to_repeat(call *c, int index) {
  const held_journal *earlier = optional_object_at(c, index, &journal_kind);
  if (!earlier) return NULL;
  if (earlier->recording != current_recording(c->state) && ty_journal_has_draws(earlier->journal))
    refuse(c, "a checkpoint that draws random numbers cannot be compiled apart from its gradient");
  if (c->state->recording) ty_program_begin_recomputation(c->state->recording);
  return earlier->journal;
}

/* Calls `f`, and gives its journal before its results. No yield crosses the call, so journals nest. */
static ty_status call_journaled(call *c) {
  lua_State *L = c->L;
  luaL_checkstack(L, c->count + LUA_MINSTACK, NULL);
  object *holder = push_object(c, &journal_kind);
  held_journal *self = holder->pointer = calloc(1, sizeof *self);
  if (!self) refuse(c, "out of memory");
  self->recording = current_recording(c->state);
  TRY(ty_journal_open(journal_to_repeat(c, 2), &self->journal));
  self->is_open = true;
  c->state->open_journals++;

  lua_pushvalue(L, c->top + 1);
  lua_toclose(L, c->top + 2);
  call_first_argument(c, c->top + 2);
  must(c, close_journal(holder));
  lua_closeslot(L, c->top + 2);
  lua_remove(L, c->top + 2);
  return TY_OK;
}

/* For when the function fails, whose error is the one to report. */
static ty_status close_quietly(call *c) {
  (void)close_journal(c->self);
  return TY_OK;
}

static ty_status free_journal(call *c) {
  object *found = to_object(c->L, 1, &journal_kind);
  if (found) release_object(found);
  return TY_OK;
}

/* Every tensor that this thread makes from now on has a higher one. */
static ty_status new_alias_group(call *c) {
  lua_pushinteger(c->L, (lua_Integer)ty_new_alias_group());
  return TY_OK;
}

const function_row journal_functions[] = {
    {"call_journaled", call_journaled, "f earlier?", .flags = ANY_TABLES | RUNS_LUA},
    {"free_journal", free_journal, "journal"},
    {"new_alias_group", new_alias_group, ""},
    {NULL},
};

const function_row journal_methods[] = {
    {"__close", close_quietly, "journal", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
