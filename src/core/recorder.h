/* While a thread has a recorder, its operations check and plan as ever, but hand their work to the recorder and do not
 * run it. The layer `compile` implements this. */
#pragma once

#include "core/dispatch.h"

/* Looks at elements on the host, and fails if they are not as they should be. */
typedef ty_status ty_inspector(const void *elements, const void *context);
enum { TY_INSPECTION_BYTES = 192, TY_MOST_DEFERRED_TENSORS = 3 };

typedef enum { TY_GENERATOR_MADE, TY_GENERATOR_SEEDED, TY_GENERATOR_DRAWN } ty_generator_event;

typedef struct {
  /* A placeholder is a storage with an address but no memory. */
  ty_status (*new_placeholder)(ty_arena *arena, size_t bytes, ty_storage **storage);
  bool (*owns_placeholder)(const ty_storage *storage);

  /* Runs the job, and takes its steps back if it fails. */
  ty_status (*run_job)(ty_job *job, ty_status (*run)(ty_job *job));
  /* It supports what each device's own backend does, and records the plans. */
  const ty_backend *backend;

  /* The work that is not a backend's. */
  ty_status (*transfer)(const ty_tensor *target, const ty_tensor *source);
  ty_status (*kernel)(int device, const ty_kernel *kernel, const ty_launch *launch, const uint64_t *arguments);
  ty_status (*inspection)(const ty_tensor *tensor, ty_inspector *inspector, const void *context, size_t size);
  /* Each run dispatches the running operation itself, on these contiguous tensors: its operands, then its results. */
  ty_status (*deferral)(const ty_tensor *const *tensors, int count, size_t argument_bytes);

  /* Each run must use its generators as the function did, even where its work has been dropped. This gives the number
   * that stands for a draw in a plan. */
  uint64_t (*use_generator)(ty_generator *generator, ty_generator_event event, uint64_t seed);
  void (*forget_latest_draw)(void);
} ty_recorder;

/* This thread's, or NULL. */
const ty_recorder *ty_thread_recorder(void);
/* With NULL, tensors get memory and operations run. Returns the one that it replaces. */
const ty_recorder *ty_set_recorder(const ty_recorder *recorder);

extern atomic_int ty_recording_threads;

/* Cheap while no thread records. */
static inline bool ty_is_compiling(void) {
  return atomic_load_explicit(&ty_recording_threads, memory_order_relaxed) > 0 && ty_thread_recorder();
}

/* Between these two, nothing is recorded. */
static inline const ty_recorder *ty_pause_recording(void) { return ty_is_compiling() ? ty_set_recorder(NULL) : NULL; }
static inline void ty_resume_recording(const ty_recorder *paused) {
  if (paused) ty_set_recorder(paused);
}
