/* A cap on the memory of one Lua state. */
#include "scripts.h"

#define CAP (8 * MIB)
#define OVER "of a budget of 8.00 MiB"

static ty_budget *budget;

static lua_State *new_capped_state(void) {
  CHECK_OK(ty_budget_new(CAP, CAP, &budget));
  lua_State *L = new_sandbox(0, budget);
  CHECK_RUNS(L, "MIB = 1 << 20; kept = {}\n"
                "function hoard(make) for i = 1, 1e6 do kept[i] = make() end end\n"
                "function bytes(count) return ty.zeros{count, dtype = 'uint8', device = place and place.device,\n"
                "                                      pinned = place and place.pinned} end");
  return L;
}

static void close_capped_state(lua_State *L) {
  lua_close(L);
  CHECK_EQUAL(ty_budget_in_use(budget, TY_CPU) + ty_budget_in_use(budget, TY_CUDA), 0);
  CHECK(!ty_budget_selected());
  ty_budget_release(budget);
}

static void results_count_until_they_are_garbage(ty_location where) {
  lua_State *L = new_capped_state();
  set_place(L, where);
  CHECK_RAISES(L, "bytes(9 * MIB)", OVER);
  CHECK_RUNS(L, "x = bytes(3 * MIB); for _ = 1, 20 do local y = x + 1 end");
  CHECK_RAISES(L, "hoard(function() return bytes(MIB) end)", OVER);
  CHECK(ty_budget_in_use(budget, where.device.kind) >= 7 * MIB);
  CHECK_RUNS(L, "kept = {}; bytes(4 * MIB)");
  close_capped_state(L);
}

static void compiled_functions_count(ty_location where) {
  lua_State *L = new_capped_state();
  set_place(L, where);
  CHECK_RUNS(L, "x = bytes(3 * MIB); f = ty.compile(function(v) return v + 1 end); for _ = 1, 20 do f(x) end");
  CHECK_RAISES(L, "ty.compile(function(v) return v:cumsum(1):sum() end)(x)", OVER);
  CHECK_RAISES(L, "ty.compile(function(v) for _ = 1, 1e5 do v:add_(1) end end)(x)", OVER);
  CHECK_RUNS(L, "assert(f(x):max():item() == 1)");
  close_capped_state(L);
}

static void temporaries_count(void) {
  lua_State *L = new_capped_state();
  CHECK_RUNS(L, "x = ty.zeros(5 * MIB // 4)");
  CHECK_RAISES(L, "x[{{1, -2}}]:add_(x[{{2, -1}}])", OVER);
  CHECK_RAISES(L, "ty.einsum('i,i->i', x, x)", OVER);
  CHECK_RAISES(L, "ty.scope(function() return x + 1 end)", OVER);
  close_capped_state(L);
}

static void gradients_and_profiles_count(void) {
  lua_State *L = new_capped_state();
  CHECK_RUNS(L, "x = ty.ones(MIB // 4); function deep(depth) return ty.grad(function(y)\n"
                "  for _ = 1, depth do y = y:sin() end return y:sum() end)(x) end; deep(1)");
  CHECK_RAISES(L, "deep(10)", OVER);
  CHECK_RAISES(L, "ty.profile(function() for _ = 1, 100000 do x:get(1) end end)", OVER);
  close_capped_state(L);
}

static void parsing_json_counts(void) {
  lua_State *L = new_capped_state();
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_setglobal(L, "preload");
  CHECK_RUNS(
      L, "function parse(count) preload['tycho.core']().internal.parse_json('[' .. ('[],'):rep(count) .. '1]') end");
  CHECK_RUNS(L, "for _ = 1, 5 do parse(10000) end");
  CHECK_RAISES(L, "parse(100000)", OVER);
  close_capped_state(L);
}

static void strings_and_views_count(void) {
  lua_State *L = new_capped_state();
  CHECK_RUNS(L, "text, x = ('x'):rep(MIB), ty.ones(1)");
  CHECK_RAISES(L, "local t = ty.empty{9, dtype = 'string'}; for i = 1, 9 do t[i] = text end", OVER);
  CHECK_RAISES(L, "x:expand(9 * MIB):tobytes()", "the budget is");
  CHECK_RAISES(L, "x:expand(9 * MIB):totable()", "the budget is");
  CHECK_RAISES(L, "hoard(function() return x:view(1) end)", OVER);
  CHECK_RUNS(L, "kept = {}; for _ = 1, 50000 do x:view(1) end");
  close_capped_state(L);
}

static void own_arenas_count_with_their_idle_pages(ty_location where) {
  lua_State *L = new_capped_state();
  set_place(L, where);
  CHECK_RAISES(L, "local a = ty.arena(place); a:set_limit(nil); a:alloc(9 * MIB)", OVER);
  CHECK_RUNS(L, "local reserved = 0\n"
                "for i = 1, 10 do kept[i] = ty.arena(place); kept[i]:alloc(3 * MIB):free() end\n"
                "for i = 1, 10 do reserved = reserved + kept[i]:stats().reserved end\n"
                "assert(reserved <= 8 * MIB)");
  CHECK_RAISES(L, "hoard(function() return ty.arena(place):alloc(MIB) end)", OVER);
  close_capped_state(L);
}

static int run_in_other_state(lua_State *L) {
  lua_State *other = lua_touserdata(L, lua_upvalueindex(1));
  CHECK_RUNS(other, "big = ty.empty(1 << 23)");
  return 0;
}

static void the_host_and_other_states_are_not_capped(void) {
  lua_State *L = new_capped_state(), *other = new_sandbox(0, NULL);
  lua_pushlightuserdata(L, other);
  lua_pushcclosure(L, run_in_other_state, 1);
  lua_setglobal(L, "call_other");
  CHECK_RAISES(L, "ty.scope(error, 'from within')", "from within");
  CHECK_RUNS(L, "call_other(); ty.scope(call_other)");

  ty_tensor *large = filled(NULL, CAP, 1);
  set_tensor(L, "lent", large);
  CHECK_RUNS(L, "lent:add_(1)");
  CHECK(ty_budget_in_use(budget, TY_CPU) < MIB);
  ty_free(&large), lua_close(other), close_capped_state(L);
}

static void a_tensor_outlives_its_state_and_budget(void) {
  lua_State *L = new_capped_state();
  ty_tensor *kept;
  CHECK_RUNS(L, "return ty.ones(1000)");
  CHECK_OK(ty_share(ty_lua_to_tensor(L, -1), &kept));
  lua_close(L);
  CHECK_EQUAL(ty_budget_in_use(budget, TY_CPU), 4000);
  ty_budget_release(budget);
  CHECK_FILLED(kept, 1);
  ty_free(&kept);
}

int main(void) {
  RUN_EVERYWHERE(results_count_until_they_are_garbage);
  RUN_EVERYWHERE(compiled_functions_count);
  RUN(temporaries_count, NO_GPU);
  RUN(gradients_and_profiles_count, NO_GPU);
  RUN(parsing_json_counts, NO_GPU);
  RUN(strings_and_views_count, NO_GPU);
  RUN_EVERYWHERE(own_arenas_count_with_their_idle_pages);
  RUN(the_host_and_other_states_are_not_capped, NO_GPU);
  RUN(a_tensor_outlives_its_state_and_budget, NO_GPU);
  return finish();
}
