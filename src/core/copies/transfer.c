/* The driver moves pageable memory through one thread, at a fraction of what the bus can carry. So a large transfer
 * goes through a ring of pinned slots, which all CPU threads fill or empty while the GPU works on the others. */
#include "core/copies/transfer.h"

#include "core/recorder.h"
#include "core/walk.h"

enum { STAGED_FROM = 4 << 20, LARGEST_PIECE = 8 << 20, SLOTS = 3 };

typedef struct {
  ty_stream *stream;
  ty_place to, from;
  int64_t bytes, piece_bytes;
  char *slots;
  ty_mark marks[SLOTS]; /* after the GPU's last use of each slot */
} staging;

static ty_place place_of(const ty_tensor *tensor) {
  return (ty_place){ty_address(tensor), ty_is_on_cpu(tensor) ? TY_HOST : ty_device_of(tensor).index};
}

static ty_status copy_on_host(char *to, char *from, int64_t bytes) {
  ty_map_plan plan = {TY_OP_copy, TY_UINT8, .walk = {bytes, 1, 2, {bytes}}};
  plan.walk.operands[0] = (ty_plan_operand){to, .dtype = TY_UINT8, .strides = {1}};
  plan.walk.operands[1] = (ty_plan_operand){from, .dtype = TY_UINT8, .strides = {1}};
  return ty_cpu_backend.map(NULL, &plan);
}

/* ---- Staging ---- */

static int64_t piece_count(const staging *s) { return ty_ceil_div(s->bytes, s->piece_bytes); }
static int64_t piece_size(const staging *s, int64_t piece) {
  return ty_min(s->piece_bytes, s->bytes - piece * s->piece_bytes);
}
static char *slot_of(const staging *s, int64_t piece) { return s->slots + piece % SLOTS * s->piece_bytes; }

static ty_status queue_piece(staging *s, int64_t piece) {
  ty_place to = s->to, from = s->from;
  ty_place *on_host = to.device == TY_HOST ? &to : &from, *on_gpu = to.device == TY_HOST ? &from : &to;
  on_host->data = slot_of(s, piece);
  on_gpu->data += piece * s->piece_bytes;
  TY_TRY(ty_gpu->copy(&s->stream->queue, to, from, (size_t)piece_size(s, piece)));
  s->marks[piece % SLOTS] = ty_stream_mark(s->stream);
  return ty_mark_pin_down(s->marks[piece % SLOTS]);
}

static ty_status upload(staging *s) {
  for (int64_t piece = 0; piece < piece_count(s); piece++) {
    TY_TRY(ty_mark_await(s->marks[piece % SLOTS], NULL));
    TY_TRY(copy_on_host(slot_of(s, piece), s->from.data + piece * s->piece_bytes, piece_size(s, piece)));
    TY_TRY(queue_piece(s, piece));
  }
  return TY_OK;
}

static ty_status download(staging *s) {
  for (int64_t piece = 0, queued = 0; piece < piece_count(s); piece++) {
    for (; queued < ty_min(piece + SLOTS, piece_count(s)); queued++) TY_TRY(queue_piece(s, queued));
    TY_TRY(ty_mark_await(s->marks[piece % SLOTS], NULL));
    TY_TRY(copy_on_host(s->to.data + piece * s->piece_bytes, slot_of(s, piece), piece_size(s, piece)));
  }
  return TY_OK;
}

static ty_status copy_staged(ty_stream *stream, ty_place to, ty_place from, int64_t bytes) {
  staging s = {stream, to, from, bytes, ty_min(LARGEST_PIECE, (int64_t)ty_round_up((size_t)bytes / 4, 4096))};
  ty_arena *pinned;
  ty_tensor *slots;
  TY_TRY(ty_arena_default(TY_CPU_DEVICE, true, &pinned));
  /* Slots only add speed, so a limit on pinned memory must not stop the transfer. */
  if (ty_tensor_new(&(ty_shape){1, {SLOTS * s.piece_bytes}}, TY_UINT8, pinned, &slots) != TY_OK)
    return ty_gpu->copy(&stream->queue, to, from, (size_t)bytes);
  s.slots = ty_address(ty_adopt(slots));
  ty_status status = to.device == TY_HOST ? download(&s) : upload(&s);
  TY_TRY(ty_storage_used(slots->storage, ty_stream_mark(stream), true));
  return status;
}

/* ---- Any transfer ---- */

ty_status ty_transfer(const ty_tensor *target, const ty_tensor *source, bool non_blocking) {
  int64_t bytes = ty_nbytes(source);
  if (bytes == 0) return TY_OK;
  if (ty_is_compiling()) return ty_thread_recorder()->transfer(target, source);
  ty_stream *stream;
  TY_TRY(ty_cuda_current_stream(ty_device_of(ty_is_on_cpu(source) ? target : source).index, &stream));
  TY_TRY(ty_storage_await(source->storage, stream, false));
  TY_TRY(ty_storage_await(target->storage, stream, true));

  bool to_pageable = !ty_storage_meets_gpus(target->storage), from_pageable = !ty_storage_meets_gpus(source->storage);
  ty_status status = (to_pageable || from_pageable) && bytes >= STAGED_FROM
                         ? copy_staged(stream, place_of(target), place_of(source), bytes)
                         : ty_gpu->copy(&stream->queue, place_of(target), place_of(source), (size_t)bytes);
  ty_mark mark = ty_stream_mark(stream);
  TY_TRY(ty_storage_used(source->storage, mark, false));
  TY_TRY(ty_storage_used(target->storage, mark, true));

  bool touches_pinned = source->storage->location.pinned || target->storage->location.pinned;
  if (!to_pageable && (non_blocking || !touches_pinned)) return status;
  TY_TRY(ty_mark_await(mark, NULL));
  TY_TRY(status);
  return ty_report_late_fault();
}
