/* The events that users record, wait for and time. */
#include "devices/stream.h"

#include <stdlib.h>

struct ty_event {
  void *native;      /* belongs to one GPU, so it is made when that is known */
  ty_stream *stream; /* where it was last recorded, or NULL */
};

ty_status ty_event_new(ty_event **event) {
  TY_TRY(ty_check_gpu_in_reach());
  *event = calloc(1, sizeof **event);
  return *event ? TY_OK : TY_NO_HOST_MEMORY();
}

void ty_event_free(ty_event *event) {
  if (event && event->native && !ty_gpu_is_out_of_reach()) ty_gpu->event_free(event->native);
  free(event);
}

ty_status ty_event_record(ty_event *event, ty_stream *stream) {
  TY_TRY(ty_check_gpu_in_reach());
  if (!stream) TY_TRY(ty_cuda_current_stream(TY_CURRENT_GPU, &stream));
  if (!event->stream || event->stream->queue.device != stream->queue.device) {
    void *native;
    TY_TRY(ty_gpu->event_new(stream->queue.device, true, &native));
    if (event->native) ty_gpu->event_free(event->native);
    event->native = native;
  }
  event->stream = stream;
  return ty_gpu->record(&stream->queue, event->native);
}

ty_status ty_event_query(ty_event *event, bool *done) {
  TY_TRY(ty_check_gpu_in_reach());
  *done = true;
  return event->stream ? ty_gpu->is_done(&event->stream->queue, event->native, done) : TY_OK;
}

ty_status ty_event_synchronize(ty_event *event) {
  TY_TRY(ty_check_gpu_in_reach());
  if (event->stream) TY_TRY(ty_gpu->host_waits(&event->stream->queue, event->native));
  return ty_report_late_fault();
}

ty_status ty_event_elapsed_ms(ty_event *earlier, ty_event *later, double *milliseconds) {
  if (!earlier->stream || !later->stream) return TY_REFUSE("both events must have been recorded");
  if (earlier->stream->queue.device != later->stream->queue.device)
    return TY_REFUSE("the events were recorded on different GPUs");
  TY_TRY(ty_event_synchronize(earlier));
  TY_TRY(ty_event_synchronize(later));
  return ty_gpu->elapsed_ms(earlier->native, later->native, milliseconds);
}

ty_status ty_stream_wait_event(ty_stream *stream, ty_event *event) {
  TY_TRY(ty_check_gpu_in_reach());
  return event->stream ? ty_gpu->queue_waits(&stream->queue, event->native) : TY_OK;
}
