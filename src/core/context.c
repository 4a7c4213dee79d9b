/* Each thread's current device and streams. */
#include "core/stream.h"

static _Thread_local ty_cuda_selection selected;
static _Thread_local ty_stream *own_streams[TY_MAX_GPUS];
static pthread_key_t thread_exit;

static void release_own_streams(void *unused) {
  (void)unused;
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    ty_stream_release(own_streams[device]);
    own_streams[device] = NULL;
  }
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, release_own_streams); }

ty_cuda_selection ty_cuda_selected(void) { return selected; }

ty_status ty_cuda_select(ty_cuda_selection selection) {
  TY_TRY(ty_resolve_gpu(&selection.device));
  selected = selection;
  return TY_OK;
}

ty_status ty_cuda_current_stream(int device, ty_stream **stream) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  TY_TRY(ty_resolve_gpu(&device));
  if (selected.stream && selected.stream->queue.device == device) {
    *stream = selected.stream;
    return TY_OK;
  }
  if (!own_streams[device]) {
    TY_TRY(ty_stream_new(device, &own_streams[device]));
    pthread_once(&once, watch_thread_exits);
    pthread_setspecific(thread_exit, own_streams);
  }
  *stream = own_streams[device];
  return TY_OK;
}

ty_status ty_cuda_cublas(void **handle) {
  ty_stream *stream;
  TY_TRY(ty_cuda_current_stream(TY_CURRENT_GPU, &stream));
  return ty_gpu->blas_handle(&stream->queue, handle);
}
