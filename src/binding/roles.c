/* Frozen tensors and buffers. The role belongs to a handle, so a tied tensor has one role wherever it stands, and
 * the checks before a compiled function's replay can see it. */
#include "binding/binding.h"

/* It is asked of each parameter in each step, so it skips the trampoline. It gives nil for a value with no role. */
static int role_of(lua_State *L) {
  const object *found = to_object(L, 1, &tensor_kind);
  int role = found ? found->role : PLAIN;
  lua_pushstring(L, role == PLAIN ? NULL : role == FROZEN ? "frozen" : "buffer");
  return 1;
}

static ty_status set_role(call *c) {
  object *found = to_object(c->L, 1, &tensor_kind);
  if (!found) refuse_value(c, 1, "a tensor");
  found->role = is_given(c, 2) ? FROZEN + CHOICE_AT(c, 2, "frozen", "buffer") : PLAIN;
  lua_pushvalue(c->L, 1);
  return TY_OK;
}

/* The trampoline would switch the tape off. */
static int push_is_on_a_tape(lua_State *L) {
  lua_pushboolean(L, is_on_a_tape(L, 1));
  return 1;
}

const function_row role_functions[] = {
    {"role_of", NULL, "value", .shortcut = role_of},
    {"set_role", set_role, "tensor role?", .flags = UNTAPED},
    {"is_on_a_tape", NULL, "value", .shortcut = push_is_on_a_tape},
    {NULL},
};
