#include "core/recorder.h"

atomic_int ty_recording_threads;
static _Thread_local const ty_recorder *own;

const ty_recorder *ty_thread_recorder(void) { return own; }

const ty_recorder *ty_set_recorder(const ty_recorder *recorder) {
  const ty_recorder *replaced = own;
  own = recorder;
  if (!recorder != !replaced) ty_recording_threads += recorder ? 1 : -1;
  return replaced;
}
