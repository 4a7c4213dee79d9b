/* Each thread's current device and streams. */
#include "devices/stream.h"

typedef struct {
  ty_cuda_selection selected;
  ty_stream *own_streams[TY_MAX_GPUS];
} context;

static _Thread_local context current;
static pthread_key_t thread_exit;

static void release_own_streams(void *unused) {
  (void)unused;
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    ty_stream_release(current.own_streams[device]);
    current.own_streams[device] = NULL;
  }
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, release_own_streams); }

__attribute__((cold)) static ty_status make_own_stream(int device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  TY_TRY(ty_stream_new(device, &current.own_streams[device]));
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, &current);
  return TY_OK;
}

ty_cuda_selection ty_cuda_selected(void) { return current.selected; }

ty_status ty_cuda_select(ty_cuda_selection selection) {
  TY_TRY(ty_resolve_gpu(&selection.device));
  current.selected = selection;
  return TY_OK;
}

ty_status ty_cuda_current_stream(int device, ty_stream **stream) {
  TY_TRY(ty_resolve_gpu(&device));
  context *self = ty_found_once(&current);
  ty_stream *chosen = self->selected.stream;
  if (chosen && chosen->queue.device == device) {
    *stream = chosen;
    return TY_OK;
  }
  if (!self->own_streams[device]) TY_TRY(make_own_stream(device));
  *stream = self->own_streams[device];
  return TY_OK;
}

ty_status ty_cuda_cublas(void **handle) {
  ty_stream *stream;
  TY_TRY(ty_cuda_current_stream(TY_CURRENT_GPU, &stream));
  return ty_gpu->blas_handle(&stream->queue, handle);
}
