/* ty.cuda.use. The trampoline selects the GPU and the stream of the innermost guard for the length of a call. */
#include "binding/binding.h"

#include <stdlib.h>

struct guard {
  ty_cuda_selection selection;
};

static void release_guard(object *self) {
  self->state->open_guards--;
  ty_stream_release(self->guard->selection.stream);
  free(self->guard);
}

const object_kind guard_kind = {"guard", "a guard", release_guard};

ty_cuda_selection *selection_of(guard *self) { return &self->selection; }

static ty_cuda_selection selection_asked_for(call *c) {
  if (lua_type(c->L, 1) == LUA_TNUMBER) return (ty_cuda_selection){gpu_at(c, 1), ty_cuda_selected().stream};
  if (!to_object(c->L, 1, &stream_kind)) refuse_value(c, 1, "a GPU's number or a stream");
  ty_stream *stream = object_at(c, 1, &stream_kind);
  return (ty_cuda_selection){ty_stream_device(stream), stream};
}

static ty_status use(call *c) {
  begin_block(c);
  ty_cuda_selection before = ty_cuda_selected(), selection = selection_asked_for(c);
  TRY(ty_cuda_select(selection)); /* only to learn whether that GPU exists */
  TRY(ty_cuda_select(before));
  c->made->guard = malloc(sizeof(guard));
  if (!c->made->guard) refuse(c, "out of memory");
  c->made->guard->selection = selection;
  ty_stream_retain(selection.stream);
  c->state->open_guards++;
  return TY_OK;
}

static ty_status to_text(call *c) {
  if (c->self->guard)
    lua_pushfstring(c->L, "guard of cuda:%d", c->self->guard->selection.device);
  else
    lua_pushliteral(c->L, "guard (closed)");
  return TY_OK;
}

const function_row guard_functions[] = {
    {"use", use, "device_or_stream", NULL, &guard_kind},
    {NULL},
};

const function_row guard_methods[] = {
    {"__close", free_self, "guard", .flags = ANY_TABLES | UNTAPED},
    {"__tostring", to_text, "guard"},
    {NULL},
};
