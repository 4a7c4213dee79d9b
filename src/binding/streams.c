/* Streams and events. */
#include "binding/binding.h"

static void release_stream(object *self) { ty_stream_release(self->stream); }

static void release_event(object *self) { ty_event_free(self->event); }

const object_kind stream_kind = {"stream", "a stream", release_stream},
                  event_kind = {"event", "an event", release_event};

static ty_status new_stream(call *c) { return ty_stream_new(gpu_at(c, 1), &c->made->stream); }

static ty_status synchronize_stream(call *c) { return ty_stream_synchronize(self_of(c)); }

static ty_status wait_for(call *c) {
  if (to_object(c->L, 2, &event_kind)) return ty_stream_wait_event(self_of(c), object_at(c, 2, &event_kind));
  if (!to_object(c->L, 2, &stream_kind)) refuse_value(c, 2, "an event or a stream");
  return ty_stream_wait(self_of(c), object_at(c, 2, &stream_kind));
}

static ty_status stream_to_text(call *c) {
  if (!c->self->pointer) return push_freed_text(c);
  lua_pushfstring(c->L, "stream on cuda:%d: %p", ty_stream_device(self_of(c)), ty_stream_native(self_of(c)));
  return TY_OK;
}

static ty_status new_event(call *c) { return ty_event_new(&c->made->event); }

static ty_status record(call *c) { return ty_event_record(self_of(c), optional_object_at(c, 2, &stream_kind)); }

static ty_status synchronize_event(call *c) { return ty_event_synchronize(self_of(c)); }

static ty_status query(call *c) {
  bool done;
  TRY(ty_event_query(self_of(c), &done));
  lua_pushboolean(c->L, done);
  return TY_OK;
}

static ty_status elapsed_ms(call *c) {
  double milliseconds;
  TRY(ty_event_elapsed_ms(self_of(c), object_at(c, 2, &event_kind), &milliseconds));
  lua_pushnumber(c->L, milliseconds);
  return TY_OK;
}

static ty_status event_to_text(call *c) {
  if (!c->self->pointer) return push_freed_text(c);
  bool done;
  TRY(ty_event_query(self_of(c), &done));
  lua_pushstring(c->L, done ? "event: done" : "event: pending");
  return TY_OK;
}

const function_row stream_functions[] = {
    {"stream", new_stream, "index?", NULL, &stream_kind},
    {"event", new_event, "", NULL, &event_kind},
    {NULL},
};

const function_row stream_methods[] = {
    {"synchronize", synchronize_stream, "stream"},
    {"wait", wait_for, "stream event_or_stream"},
    {"__eq", hold_the_same, "a b", .flags = UNTAPED},
    {"__tostring", stream_to_text, "stream"},
    {NULL},
};

const function_row event_methods[] = {
    {"record", record, "event stream?"},       {"synchronize", synchronize_event, "event"}, {"query", query, "event"},
    {"elapsed_ms", elapsed_ms, "event later"}, {"__tostring", event_to_text, "event"},      {NULL},
};
