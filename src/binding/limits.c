/* What a host lets a script do, and how much memory. */
#include "binding/binding.h"

/* ---- Permissions ---- */

void need_permission(call *c, unsigned permission) {
  if (c->state->permissions & permission) return;
  refuse(c, "the host does not allow %s",
         permission == TY_LUA_FILES     ? "file access"
         : permission == TY_LUA_KERNELS ? "custom kernels"
         : permission == TY_LUA_NETWORK ? "network access"
                                        : "changing what the whole process shares");
}

ty_status refuse_files(call *c) {
  need_permission(c, TY_LUA_FILES);
  return TY_OK;
}

/* ---- The budget ---- */

atomic_bool some_state_has_budget;

void give_budget(module_state *state, ty_budget *budget) {
  if (budget) some_state_has_budget = true;
  ty_budget_retain(budget);
  ty_budget_release(state->budget);
  state->budget = budget;
}

int call_on_budget(lua_State *L, module_state *state) {
  ty_budget *before = ty_budget_selected();
  ty_budget_select(state->budget);
  int outcome = call_again_protected(L);
  ty_budget_select(before);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* Views take no bytes of an arena, so without this a budget would not limit them. */
void charge_handle(call *c, object *made) {
  for (int attempt = 1; ty_budget_charge(c->state->budget, TY_CPU, HANDLE_BYTES) != TY_OK; attempt++)
    if (!make_room(c->L, &c->state->collector, attempt)) must(c, TY_OUT_OF_MEMORY);
  made->charged = true;
}
