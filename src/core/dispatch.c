#include "core/dispatch.h"

#include "core/journal.h"
#include "core/recorder.h"
#include "core/synced.h"
#include "core/walk.h"

#include <string.h>

typedef struct {
  ty_job *job; /* the innermost */
  ty_interceptor *interceptor;
  bool serves_scratch;
} activity;

static _Thread_local activity running;

ty_job *ty_running_job(void) { return running.job; }

/* ---- Temporaries ---- */

static ty_tensor *adopt_into(ty_job *job, ty_tensor *handle) {
  handle->next_temporary = job->temporaries;
  return job->temporaries = handle;
}

ty_tensor *ty_adopt(ty_tensor *handle) { return adopt_into(running.job, handle); }

static ty_status temporary_in(ty_arena *arena, const ty_shape *shape, ty_dtype dtype, ty_tensor **result) {
  TY_TRY(ty_tensor_new(shape, dtype, arena, result));
  ty_adopt(*result);
  return TY_OK;
}

ty_status ty_temporary(const ty_job *job, const ty_shape *shape, ty_dtype dtype, ty_tensor **result) {
  ty_arena *arena;
  TY_TRY(ty_arena_default(job->device, false, &arena));
  return temporary_in(arena, shape, dtype, result);
}

static ty_status scratch_on(ty_device device, int64_t bytes, void *address) {
  ty_arena *arena;
  ty_tensor *buffer;
  TY_TRY(ty_arena_default(device, false, &arena));
  const ty_recorder *paused = ty_pause_recording();
  ty_status status = temporary_in(arena, &(ty_shape){1, {bytes}}, TY_UINT8, &buffer);
  ty_resume_recording(paused);
  TY_TRY(status);
  memcpy(address, &buffer->storage->data, sizeof(void *));
  return TY_OK;
}

static ty_status scratch_of_job(int64_t bytes, void *address) {
  enum { ALIGNMENT = 256 };
  ty_scratch_region *region = running.job->scratch;
  if (!region || bytes == 0) return scratch_on(running.job->device, bytes, address);
  int64_t start = region->taken;
  region->taken += (int64_t)ty_round_up((size_t)bytes, ALIGNMENT);
  if (region->taken > region->bytes)
    return region->is_all ? TY_REFUSE("too little scratch was set aside")
                          : scratch_on(running.job->device, bytes, address);
  memcpy(address, &(char *){region->data + start}, sizeof(char *));
  return TY_OK;
}

ty_status ty_host_scratch(int64_t bytes, void *address) { return scratch_on(TY_CPU_DEVICE, ty_max(bytes, 1), address); }

/* ---- Results ---- */

ty_status ty_return(ty_job *job, const ty_tensor *view) {
  TY_TRY(ty_share(view, &job->result));
  adopt_into(job, job->result);
  return TY_OK;
}

ty_status ty_check_out(const ty_job *job, const ty_shape *shape, ty_dtype dtype) {
  const ty_tensor *out = job->out;
  if (out && !ty_same_shape(&out->shape, shape))
    return TY_REFUSE("the result has shape %s, but goes into a tensor of shape %s", ty_shape_text(shape).text,
                     ty_shape_text(&out->shape).text);
  if (out && !ty_can_store(dtype, out->dtype))
    return TY_REFUSE("the result is %s, which cannot go into a tensor of dtype %s", ty_dtype_name(dtype),
                     ty_dtype_name(out->dtype));
  return TY_OK;
}

static bool overlaps_an_operand(const ty_job *job, const ty_tensor *tensor) {
  for (int i = 0; i < job->call->operand_count; i++)
    if (ty_input(job, i) && ty_may_overlap(tensor, ty_input(job, i))) return true;
  return false;
}

static ty_status check_takes_complex(const ty_op *op) {
  return op->flags & TY_TAKES_COMPLEX ? TY_OK : TY_REFUSE("not defined for complex numbers");
}

ty_status ty_prepare_result(ty_job *job, const ty_shape *shape, ty_dtype dtype) {
  ty_tensor *out = job->out;
  if (dtype == TY_COMPLEX64 || dtype == TY_COMPLEX128) TY_TRY(check_takes_complex(job->call->op));
  if (out) TY_TRY(ty_check_out(job, shape, dtype));
  if (out && out->dtype == dtype && ty_tensor_is_contiguous(out) && !overlaps_an_operand(job, out)) {
    job->result = out;
    return TY_OK;
  }
  ty_arena *arena = job->call->arena;
  if (!arena) TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_tensor_new(shape, dtype, arena, &job->result));
  adopt_into(job, job->result);
  return TY_OK;
}

ty_status ty_begin_write(const ty_tensor *tensor) {
  if (tensor->read_only) return TY_REFUSE("the tensor is read-only");
  if (ty_overlaps_itself(tensor))
    return TY_REFUSE("cannot write to a view whose elements overlap, as after expand or unfold: clone it first");
  TY_TRY(ty_note_write(tensor));
  if (tensor->storage->synced) TY_TRY(ty_synced_note_write(tensor->storage->synced, tensor->storage));
  tensor->storage->version++;
  return TY_OK;
}

/* ---- Before an operation ---- */

static bool is_live_and_real(const ty_tensor *tensor) {
  return tensor && tensor->dtype < TY_STRING && !tensor->storage->revoked;
}

static ty_status check_operands(const ty_call *call) {
  if (call->in_place || call->out) TY_TRY(ty_check_alive(call->out));
  if (call->out && ty_is_complex(call->out->dtype)) TY_TRY(check_takes_complex(call->op));
  for (int i = 0; i < call->operand_count; i++) {
    const ty_operand *operand = &call->operands[i];
    if (is_live_and_real(operand->tensor)) continue;
    TY_TRY(ty_check_not_revoked(operand->tensor));
    bool is_string = operand->tensor ? operand->tensor->dtype == TY_STRING : operand->scalar.kind == TY_SCALAR_STRING;
    if (is_string && !operand->scalar.bytes) TY_TRY(ty_check_alive(operand->tensor));
    if (is_string && !(call->op->flags & TY_TAKES_STRINGS)) return TY_REFUSE("not defined for strings");
    bool is_complex =
        operand->tensor ? ty_is_complex(operand->tensor->dtype) : operand->scalar.kind == TY_SCALAR_COMPLEX;
    if (is_complex) TY_TRY(check_takes_complex(call->op));
  }
  return TY_OK;
}

static ty_status find_device(ty_job *job) {
  const ty_call *call = job->call;
  bool known = call->out || call->arena;
  if (known) job->device = call->out ? ty_device_of(call->out) : ty_arena_location(call->arena).device;
  for (int i = 0; i < call->operand_count; i++) {
    const ty_tensor *tensor = ty_input(job, i);
    if (!tensor || ty_is_host_value(tensor)) continue;
    if (!known) job->device = ty_device_of(tensor);
    known = true;
    if (!ty_same_device(job->device, ty_device_of(tensor)) && !(call->op->flags & TY_UNMANAGED))
      return TY_REFUSE("the tensors are on different devices, %s and %s: move one with :to()",
                       ty_device_name(job->device), ty_device_name(ty_device_of(tensor)));
  }
  return TY_OK;
}

static ty_status join_stream(ty_job *job) {
  job->backend = &ty_cpu_backend;
  if (job->device.kind == TY_CUDA) {
    TY_TRY(ty_cuda_current_stream(job->device.index, &job->stream));
    job->queue = &job->stream->queue;
    job->backend = &ty_gpu->compute;
  }
  if (ty_is_compiling()) job->backend = ty_thread_recorder()->backend;
  for (int i = 0; i < job->call->operand_count; i++) {
    const ty_tensor *tensor = ty_input(job, i);
    bool writes = i < job->call->written;
    if (tensor) TY_TRY(ty_storage_await(tensor->storage, ty_is_on_cpu(tensor) ? NULL : job->stream, writes));
    if (tensor && writes) TY_TRY(ty_begin_write(tensor));
  }
  if (!job->out) return TY_OK;
  TY_TRY(ty_storage_await(job->out->storage, job->stream, true));
  return ty_begin_write(job->out);
}

static ty_status copy_bytewise(const ty_job *job, const ty_tensor *target, const ty_tensor *source) {
  ty_map_plan plan = {TY_OP_copy, TY_UINT8, job->blame};
  ty_walk_start(&plan.walk, &target->shape);
  ty_walk_add(&plan.walk, target);
  ty_walk_add(&plan.walk, source);
  ty_walk_split_into_bytes(&plan.walk);
  ty_walk_simplify(&plan.walk);
  return plan.walk.numel > 0 ? job->backend->map(job->queue, &plan) : TY_OK;
}

static ty_status aligned_copy(const ty_job *job, const ty_tensor *tensor, ty_tensor **copy) {
  TY_TRY(ty_temporary(job, &tensor->shape, tensor->dtype, copy));
  return copy_bytewise(job, *copy, tensor);
}

static ty_status replace_operand(ty_job *job, int index, const ty_tensor *stand_in) {
  ty_operand *operands = (ty_operand *)job->operands;
  if (job->operands == job->call->operands) {
    size_t bytes = (size_t)job->call->operand_count * sizeof *operands;
    TY_TRY(ty_host_scratch((int64_t)bytes, &operands));
    job->operands = memcpy(operands, job->call->operands, bytes);
  }
  operands[index].tensor = stand_in;
  return TY_OK;
}

static ty_status make_stand_ins(ty_job *job) {
  for (int i = 0; i < job->call->operand_count; i++) {
    const ty_tensor *tensor = ty_input(job, i);
    ty_tensor *stand_in = NULL;
    if (tensor && !ty_same_device(ty_device_of(tensor), job->device)) {
      if (!(job->call->op->flags & TY_TAKES_HOST_VALUES) || ty_is_compiling())
        TY_TRY(ty_to(tensor, job->device, tensor->dtype, false, &stand_in));
    } else if (tensor && !ty_is_aligned(tensor)) {
      TY_TRY(aligned_copy(job, tensor, &stand_in));
    }
    if (stand_in) TY_TRY(replace_operand(job, i, stand_in));
  }
  return job->out && !ty_is_aligned(job->out) ? aligned_copy(job, job->out, &job->out) : TY_OK;
}

/* ---- After an operation ---- */

static ty_status deliver_to_out(const ty_job *job) {
  if (job->result && job->result != job->out) TY_TRY(ty_copy(job->out, job->result, false));
  return job->out != job->call->out ? copy_bytewise(job, job->call->out, job->out) : TY_OK;
}

static ty_status deliver_to_operands(const ty_job *job) {
  for (int i = 0; i < job->call->written; i++) {
    const ty_tensor *given = job->call->operands[i].tensor;
    if (given != ty_input(job, i)) TY_TRY(copy_bytewise(job, given, ty_input(job, i)));
  }
  return TY_OK;
}

static bool is_result(const ty_job *job, const ty_tensor *temporary) {
  if (temporary == job->result && !job->call->out) return true;
  for (int i = 0; i < TY_FURTHER_RESULTS; i++)
    if (temporary == job->further[i] && job->call->further[i]) return true;
  return false;
}

/* This runs after a failure too, as part of the work may be queued. A temporary that shares its storage has only read
 * it. */
static ty_status mark_usage(const ty_job *job) {
  ty_mark mark = ty_stream_mark(job->stream);
  for (const ty_tensor *temporary = job->temporaries; temporary; temporary = temporary->next_temporary)
    if (!ty_is_on_cpu(temporary))
      TY_TRY(
          ty_storage_used(temporary->storage, mark, is_result(job, temporary) || temporary->storage->references == 1));
  for (int i = 0; i < job->call->operand_count; i++) {
    const ty_tensor *tensor = job->call->operands[i].tensor;
    if (tensor && !ty_is_on_cpu(tensor)) TY_TRY(ty_storage_used(tensor->storage, mark, i < job->call->written));
  }
  return job->call->out ? ty_storage_used(job->call->out->storage, mark, true) : TY_OK;
}

/* ---- Dispatch ---- */

static ty_status run_aligned(ty_job *job) {
  TY_TRY(make_stand_ins(job));
  TY_TRY(job->call->op->run(job));
  return job->out ? deliver_to_out(job) : deliver_to_operands(job);
}

/* The usual call needs no stream and no copies: its operands are aligned and in pageable memory, and it has no `out`
 * and no arena. */
static bool is_ready_for_cpu(const ty_call *call) {
  for (int i = 0; i < call->operand_count; i++) {
    const ty_tensor *tensor = call->operands[i].tensor;
    if (tensor && (ty_storage_meets_gpus(tensor->storage) || !ty_is_aligned(tensor))) return false;
  }
  return !call->out && !call->arena && !call->written;
}

static ty_status run_on_its_device(ty_job *job) {
  TY_TRY(find_device(job));
  if (job->call->op->flags & TY_UNMANAGED) return job->call->op->run(job);
  TY_TRY(join_stream(job));
  ty_status status = run_aligned(job);
  ty_status marked = job->stream ? mark_usage(job) : TY_OK;
  return status != TY_OK ? status : marked;
}

static ty_status run(ty_job *job) {
  TY_TRY(check_operands(job->call));
  if (ty_is_compiling()) return ty_thread_recorder()->run_job(job, run_on_its_device);
  if (!is_ready_for_cpu(job->call)) return run_on_its_device(job);
  job->backend = &ty_cpu_backend;
  return job->call->op->run(job);
}

static ty_status run_call(activity *thread, const ty_call *call, ty_tensor **result) {
  ty_job *parent = thread->job;
  const char *blame = parent ? parent->blame : call->op->name;
  ty_job job = {call, call->operands, call->out, TY_CPU_DEVICE, .blame = blame, .parent = parent};
  thread->job = &job;
  ty_status status = run(&job);
  thread->job = parent;

  for (ty_tensor *temporary = job.temporaries, *next; temporary; temporary = next) {
    next = temporary->next_temporary;
    if (status != TY_OK || !is_result(&job, temporary))
      ty_free(&temporary);
    else if (parent)
      adopt_into(parent, temporary);
  }
  if (status != TY_OK) return status;
  if (job.result && !call->out) *result = job.result;
  for (int i = 0; i < TY_FURTHER_RESULTS; i++)
    if (call->further[i]) *call->further[i] = job.further[i];
  return TY_OK;
}

static ty_status proceed(const ty_call *call, ty_tensor **result) {
  return run_call(ty_found_once(&running), call, result);
}

ty_status ty_dispatch(const ty_call *call, ty_tensor **result) {
  activity *thread = ty_found_once(&running);
  if (!thread->serves_scratch) {
    ty_set_scratch_source(scratch_of_job);
    thread->serves_scratch = true;
  }
  ty_interceptor *interceptor = thread->interceptor;
  if (!interceptor) return run_call(thread, call, result);
  thread->interceptor = NULL;
  ty_status status = interceptor->around(interceptor, call, result, proceed);
  thread->interceptor = interceptor;
  return status;
}

bool ty_is_observed(void) { return running.interceptor || ty_is_compiling(); }

ty_interceptor *ty_set_interceptor(ty_interceptor *interceptor) {
  ty_interceptor *replaced = running.interceptor;
  running.interceptor = interceptor;
  return replaced;
}
