/* What the rest of the engine does differently while a program is being recorded. */
#pragma once

#include "compile/compile.h"
#include "core/dispatch.h"

extern atomic_int ty_recording_threads;

ty_program *ty_program_in_recording(void);

/* Cheap while no thread records. */
static inline bool ty_is_compiling(void) {
  return atomic_load_explicit(&ty_recording_threads, memory_order_relaxed) > 0 && ty_program_in_recording();
}

/* Between these two, tensors get memory and operations run. */
static inline ty_program *ty_pause_recording(void) { return ty_is_compiling() ? ty_record_into(NULL) : NULL; }
static inline void ty_resume_recording(ty_program *paused) {
  if (paused) ty_record_into(paused);
}

/* ---- Memory ---- */

ty_status ty_placeholder_new(ty_arena *arena, size_t bytes, ty_storage **storage);
/* Whether it belongs to this thread's recording. */
bool ty_is_own_placeholder(const ty_storage *storage);

/* ---- Operations ---- */

/* Runs the job, and takes its steps back if it fails. */
ty_status ty_record_job(ty_job *job, ty_status (*run)(ty_job *job));
/* One that can do what the device's own can, and records each plan. */
const ty_backend *ty_recording_backend(const ty_backend *own);

ty_status ty_record_transfer(const ty_tensor *target, const ty_tensor *source);
ty_status ty_record_kernel(int device, const ty_kernel *kernel, const ty_launch *launch, const uint64_t *arguments);

/* Looks at elements on the host, and fails if they are not as they should be. */
typedef ty_status ty_inspector(const void *elements, const void *context);
enum { TY_INSPECTION_BYTES = 192 };

ty_status ty_record_inspection(const ty_tensor *tensor, ty_inspector *inspector, const void *context, size_t size);

/* ---- Each run uses its generators as the function did, whatever work has been dropped ---- */

typedef enum { TY_GENERATOR_MADE, TY_GENERATOR_SEEDED, TY_GENERATOR_DRAWN } ty_generator_event;

/* Gives the number that stands for a draw in a plan. */
uint64_t ty_record_generator_use(ty_generator *generator, ty_generator_event event, uint64_t seed);
/* For the latest draw. */
void ty_forget_draw(void);
