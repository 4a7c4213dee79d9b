/* Programs: the work of a function, recorded once and run many times. This is what the binding sees of them. It is not
 * installed, as only the binding of the same version calls it. */
#pragma once

#include "tycho.h"

#pragma GCC visibility push(default)

typedef struct ty_program ty_program;

/* Marks the arguments' handles. Work on those is later done on the arguments of each run. Any other tensor that already
 * exists is captured. The arguments' memory must last until the first run. */
ty_status ty_program_new(ty_tensor *const *arguments, int count, ty_program **program);
void ty_program_free(ty_program *program);

/* From now on this thread's operations are recorded and not run. With NULL they run again. A tensor that is made while
 * recording is a placeholder: it has no memory, and counts as revoked outside that recording. Returns the program that
 * it replaces. */
ty_program *ty_record_into(ty_program *program);
/* Work from here on is not merged with the same work before, as that would keep the first results in memory. */
void ty_program_begin_recomputation(ty_program *program);
/* Makes each run give a tensor like this one. */
ty_status ty_program_add_result(ty_program *program, const ty_tensor *tensor);
int ty_program_result_count(const ty_program *program);
/* Whether a handle on a placeholder, or on a generator that was made while recording, is still there. */
bool ty_program_has_leaks(const ty_program *program);
/* Whether a step checks its values, as for a bad index or a singular matrix. */
bool ty_program_has_checks(const ty_program *program);
/* Ends the recording and optimises it. Placeholders that have leaked get memory now, and their values from the first
 * run. The program must then not run a second time. */
ty_status ty_program_finish(ty_program *program);

/* `fit` tells whether the arguments are like those of the recording. If not, the message says how they differ. */
ty_status ty_program_run(ty_program *program, const ty_tensor *const *arguments, int count, ty_tensor **results,
                         bool *fit);

/* A line for the whole, and one for each step. The caller frees the text. */
ty_status ty_program_explain(ty_program *program, char **text);

#pragma GCC visibility pop
