#include "core/journal.h"

#include "core/dispatch.h"

#include <stdlib.h>
#include <string.h>

typedef struct overwritten {
  ty_tensor *place, *contents;
  uint64_t version;
  struct overwritten *earlier;
} overwritten;

struct ty_journal {
  ty_journal *outer;
  bool is_open, is_repetition, has_lost_a_draw;
  uint64_t first_alias_group; /* of the memory that was made while it was open */
  overwritten *latest_write;
  ty_noted_draw *draws;
  int64_t draw_count, draw_capacity, repeated_count;
};

static _Thread_local ty_journal *innermost;

/* ---- Writes ---- */

/* Numbers beyond this thread's next are those of other threads. */
static bool is_older(const ty_tensor *tensor, const ty_journal *journal) {
  uint64_t memory = tensor->storage->first_alias_group;
  return memory < journal->first_alias_group || memory > ty_new_alias_group();
}

static ty_status copy_contents(const ty_tensor *tensor, ty_tensor **contents) {
  ty_tensor *copy;
  TY_TRY(ty_clone(tensor, tensor->dtype, NULL, false, &copy));
  if (ty_running_job()) return ty_share(copy, contents); /* as the copy is a temporary of that job */
  *contents = copy;
  return TY_OK;
}

static void free_write(overwritten *write) {
  ty_free(&write->place);
  ty_free(&write->contents);
  free(write);
}

static ty_status add_write(ty_journal *journal, const ty_tensor *tensor) {
  overwritten *write = malloc(sizeof *write);
  if (!write) return TY_NO_HOST_MEMORY();
  *write = (overwritten){.version = tensor->storage->version, .earlier = journal->latest_write};
  ty_status status = ty_share(tensor, &write->place);
  if (status == TY_OK) status = copy_contents(tensor, &write->contents);
  if (status == TY_OK)
    journal->latest_write = write;
  else
    free_write(write);
  return status;
}

ty_status ty_note_write(const ty_tensor *tensor) {
  for (ty_journal *journal = innermost; journal; journal = journal->outer)
    if (ty_numel(tensor) > 0 && is_older(tensor, journal)) TY_TRY(add_write(journal, tensor));
  return TY_OK;
}

/* The versions go back too, as the contents do. */
static ty_status undo_writes(const ty_journal *journal) {
  for (const overwritten *write = journal->latest_write; write; write = write->earlier) {
    TY_TRY(ty_copy(write->place, write->contents, false));
    write->place->storage->version = write->version;
  }
  return TY_OK;
}

/* ---- Draws. A repetition hides them from the journals around it. ---- */

static ty_journal *repetition(void) {
  ty_journal *journal = innermost;
  while (journal && !journal->is_repetition) journal = journal->outer;
  return journal;
}

bool ty_is_repeating(void) { return repetition() != NULL; }

/* An extra draw is reported when the journal closes, so any value will do here. */
ty_noted_draw ty_repeat_draw(void) {
  ty_journal *journal = repetition();
  int64_t index = journal->repeated_count++;
  return index < journal->draw_count ? journal->draws[index] : (ty_noted_draw){0};
}

static bool has_room_for_a_draw(ty_journal *journal) {
  if (journal->draw_count < journal->draw_capacity) return true;
  int64_t capacity = 2 * journal->draw_capacity + 8;
  ty_noted_draw *draws = realloc(journal->draws, (size_t)capacity * sizeof *draws);
  if (draws) journal->draws = draws, journal->draw_capacity = capacity;
  return draws != NULL;
}

void ty_note_draw(ty_noted_draw draw) {
  for (ty_journal *journal = innermost; journal && !journal->is_repetition; journal = journal->outer) {
    journal->has_lost_a_draw |= !has_room_for_a_draw(journal);
    if (!journal->has_lost_a_draw) journal->draws[journal->draw_count++] = draw;
  }
}

void ty_forget_noted_draw(void) {
  ty_journal *journal = innermost;
  for (; journal && !journal->is_repetition; journal = journal->outer) journal->draw_count -= !journal->has_lost_a_draw;
  if (journal) journal->repeated_count--;
}

bool ty_journal_has_draws(const ty_journal *journal) { return journal->draw_count > 0; }

/* ---- Opening and closing ---- */

static ty_status begin_repetition(ty_journal *journal, const ty_journal *earlier) {
  journal->is_repetition = true;
  if (earlier->draw_count > 0) {
    size_t bytes = (size_t)earlier->draw_count * sizeof *earlier->draws;
    if (!(journal->draws = malloc(bytes))) return TY_NO_HOST_MEMORY();
    memcpy(journal->draws, earlier->draws, bytes);
    journal->draw_count = earlier->draw_count;
  }
  return undo_writes(earlier);
}

ty_status ty_journal_open(const ty_journal *earlier, ty_journal **result) {
  if (earlier && earlier->is_open) return TY_REFUSE("work that has not ended cannot be repeated");
  ty_journal *journal = malloc(sizeof *journal);
  if (!journal) return TY_NO_HOST_MEMORY();
  *journal = (ty_journal){innermost, .is_open = true, .first_alias_group = ty_new_alias_group()};
  innermost = journal;
  ty_status status = earlier ? begin_repetition(journal, earlier) : TY_OK;
  if (status == TY_OK) {
    *result = journal;
    return TY_OK;
  }
  journal->repeated_count = journal->draw_count; /* so that closing it keeps the message */
  ty_journal_free(journal);
  return status;
}

ty_status ty_journal_close(ty_journal *journal) {
  if (!journal->is_open) return TY_OK;
  ty_journal **link = &innermost;
  while (*link && *link != journal) link = &(*link)->outer;
  if (*link) *link = journal->outer;
  journal->is_open = false;
  if (journal->has_lost_a_draw) return TY_NO_HOST_MEMORY();
  if (!journal->is_repetition) return TY_OK;
  TY_TRY(undo_writes(journal));
  if (journal->repeated_count == journal->draw_count) return TY_OK;
  return TY_REFUSE("the function drew random numbers %lld times at first, and %lld times when it ran again",
                   (long long)journal->draw_count, (long long)journal->repeated_count);
}

void ty_journal_free(ty_journal *journal) {
  if (!journal) return;
  (void)ty_journal_close(journal);
  for (overwritten *write = journal->latest_write, *earlier; write; write = earlier) {
    earlier = write->earlier;
    free_write(write);
  }
  free(journal->draws);
  free(journal);
}
