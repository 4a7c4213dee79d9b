/* A journal lets some work be done a second time with the same results and no further effects, as ty.checkpoint
 * needs. While one is open on a thread, it notes the random draws, and a copy of whatever older memory is overwritten.
 * This header is not installed. */
#pragma once

#include "base/base.h"

typedef struct ty_journal ty_journal;

#pragma GCC visibility push(default)

/* With an `earlier` journal, which is closed, the work is a repetition: the memory that it overwrote is put back as it
 * was, the draws are the same, and generators are left alone. */
ty_status ty_journal_open(const ty_journal *earlier, ty_journal **journal);
/* After a repetition, memory is again as it was before that. Closing one twice does nothing. */
ty_status ty_journal_close(ty_journal *journal);
/* Closes it first. */
void ty_journal_free(ty_journal *journal);
bool ty_journal_has_draws(const ty_journal *journal);

#pragma GCC visibility pop

/* ---- For the engine. These do nothing while no journal is open. ---- */

typedef struct {
  uint64_t seed, number;
} ty_noted_draw;

/* Comes before the write. */
ty_status ty_note_write(const ty_tensor *tensor);
bool ty_is_repeating(void);
/* The next draw of a repetition. */
ty_noted_draw ty_repeat_draw(void);
void ty_note_draw(ty_noted_draw draw);
/* Takes back the latest draw, whether it was new or repeated. */
void ty_forget_noted_draw(void);
