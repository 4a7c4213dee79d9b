/* Fails every allocation of a program in turn. Each run must give right results or say that memory ran out, and must
 * leave nothing behind. */
#include "harness.h"
#include "shortage.h"
#include "tycho_dlpack.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>

int luaopen_tycho_core(lua_State *state);

typedef struct {
  void (*program)(long spared, bool lasts);
  long spared;
  bool lasts, ran_short;
} trial;

static void run_trial(int thread, void *context) {
  (void)thread;
  trial *current = context;
  current->program(current->spared, current->lasts);
  current->ran_short = end_shortage();
}

/* A run has a thread to itself and is followed by a trim, so that the next finds no cache to spare it an allocation.
 * Only the first sweep may leave blocks: those that are made once for the whole process. The third repeats it, so
 * it takes longer strides as it goes. */
static void fail_each_allocation(void (*program)(long spared, bool lasts), int sweeps) {
  for (int sweep = 0; sweep < sweeps; sweep++) {
    trial current = {program, .lasts = sweep % 2 == 0};
    long blocks = live_blocks();
    do {
      on_threads(1, run_trial, &current);
      ty_memory_trim();
      CHECK_EQUAL(ty_memory_in_use(TY_CPU) + ty_memory_in_use(TY_CUDA) + ty_arena_get_stats(NULL).reserved, 0);
      if (sweep > 0 && live_blocks() != blocks) FAIL("failing allocation %ld leaks", current.spared + 1);
      current.spared += sweep > 0 ? 1 : 1 + current.spared / 64;
    } while (current.ran_short);
    CHECK(current.spared > 1);
    if (sweep == sweeps - 1) printf("# %ld allocations\n", current.spared - 1);
  }
}

/* ---- From C ---- */

static void count_release(void *releases) { ++*(int *)releases; }

static void wrap_and_trace(long spared, bool lasts) {
  int32_t data[] = {1, 2, 3};
  int releases = 0;
  ty_external_memory memory = {data, sizeof data, .release = count_release, .context = &releases};
  ty_tensor *tensor = NULL, *copy = NULL;
  start_shortage(spared, lasts);
  ty_status status = ty_memory_trace("a site");
  if (status == TY_OK) status = ty_from_memory(&memory, 0, VECTOR(3), NULL, TY_INT32, &tensor);
  if (status == TY_OK) status = ty_clone(tensor, TY_INT64, NULL, false, &copy);
  if (status != TY_OK) CHECK_FAILS(status, TY_OUT_OF_MEMORY, "out of memory");
  CHECK_EQUAL(copy != NULL, status == TY_OK);
  bool was_taken_over = tensor != NULL;
  ty_free(&tensor), ty_free(&copy);
  CHECK_EQUAL(releases, was_taken_over);
}

static void external_memory_is_released_only_if_it_was_taken_over(void) { fail_each_allocation(wrap_and_trace, 3); }

static void exchange_on_a_budget(long spared, bool lasts) {
  ty_budget *budget = NULL;
  ty_arena *arena = NULL;
  ty_tensor *tensor = NULL, *back = NULL, *words = NULL;
  DLManagedTensorVersioned *managed = NULL;
  start_shortage(spared, lasts);
  ty_status status = ty_budget_new(8 * MIB, 0, &budget);
  ty_budget_select(budget);
  if (status == TY_OK) status = ty_arena_new(CPU, false, &arena);
  if (status == TY_OK) status = ty_zeros(VECTOR(3), TY_INT32, arena, &tensor);
  if (status == TY_OK) status = ty_to_dlpack(tensor, NULL, &managed);
  if (status == TY_OK) status = ty_from_dlpack(managed, NULL, &back);
  ty_scalar word = {TY_SCALAR_STRING, .bytes = "word", .length = 4};
  if (status == TY_OK) status = ty_full(VECTOR(2), word, TY_STRING, NULL, &words);
  if (status != TY_OK) CHECK_FAILS(status, TY_OUT_OF_MEMORY, "out of memory");
  if (managed && !back) managed->deleter(managed);
  ty_free(&tensor), ty_free(&back), ty_free(&words), ty_arena_release(arena);
  CHECK(!budget || ty_budget_in_use(budget, TY_CPU) == 0);
  ty_budget_select(NULL);
  ty_budget_release(budget);
}

static void budgets_and_exports_leave_nothing_behind(void) { fail_each_allocation(exchange_on_a_budget, 3); }

/* ---- From Lua ---- */

static lua_State *sample_state; /* with a sample's function on its stack */

static lua_State *new_state(void) {
  lua_State *state = new_scarce_state();
  luaL_openlibs(state);
  CHECK_EQUAL(luaL_dostring(state, "package.path = 'lua/?.lua;lua/?/init.lua'"), LUA_OK);
  luaL_getsubtable(state, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(state, luaopen_tycho_core);
  lua_setfield(state, -2, "tycho.core");
  lua_settop(state, 0);
  return state;
}

static void call_in_shortage(lua_State *state, long spared, bool lasts) {
  start_shortage(spared, lasts);
  int status = lua_pcall(state, 0, 0, 0);
  bool ran_short = end_shortage();
  if (status == LUA_OK) return;
  const char *message = lua_tostring(state, -1);
  if (!ran_short || !(strstr(message, "out of memory") || strstr(message, "not enough memory")))
    FAIL("failing allocation %ld gives: %s", spared + 1, message);
  lua_pop(state, 1);
}

static void open_module(long spared, bool lasts) {
  lua_State *state = new_state();
  lua_pushcfunction(state, luaopen_tycho_core);
  call_in_shortage(state, spared, lasts);
  lua_close(state);
}

static void run_sample(long spared, bool lasts) {
  lua_pushvalue(sample_state, -1);
  call_in_shortage(sample_state, spared, lasts);
  CHECK_EQUAL(luaL_dostring(sample_state, "require('tycho').clock()"), LUA_OK);
  CHECK(!ty_cuda_selected().stream); /* no guard outlives its block */
  lua_gc(sample_state, LUA_GCCOLLECT);
  lua_gc(sample_state, LUA_GCCOLLECT);
}

static void check_sample(const char *name) {
  sample_state = new_state();
  if (luaL_dofile(sample_state, "spec/c/shortage_sample.lua") != LUA_OK) FAIL("%s", lua_tostring(sample_state, -1));
  lua_getfield(sample_state, -1, name);
  fail_each_allocation(run_sample, 3);
  lua_close(sample_state);
}

static void opening_the_module_survives_every_failure(void) { fail_each_allocation(open_module, 2); }

static void a_cpu_program_survives_every_failure(void) { check_sample("cpu"); }

static void gradients_survive_every_failure(void) { check_sample("gradients"); }

static void tokenizers_survive_every_failure(void) { check_sample("tokenizers"); }

static void saving_and_loading_survive_every_failure(void) { check_sample("files"); }
static void quantized_matrices_survive_every_failure(void) { check_sample("quantized"); }

static void a_gpu_program_survives_every_failure(void) {
  include_gpu_in_shortage();
  check_sample("gpu");
}

static void compiling_survives_every_failure(void) { check_sample("compiled_cpu"); }

static void graphs_survive_every_failure(void) {
  include_gpu_in_shortage();
  check_sample("compiled_gpu");
}

int main(void) {
  CHECK_OK(ty_set_threads(2));
  RUN(external_memory_is_released_only_if_it_was_taken_over, NO_GPU);
  RUN(budgets_and_exports_leave_nothing_behind, NO_GPU);
  RUN(opening_the_module_survives_every_failure, NO_GPU);
  RUN(a_cpu_program_survives_every_failure, NO_GPU);
  RUN(gradients_survive_every_failure, NO_GPU);
  RUN(saving_and_loading_survive_every_failure, NO_GPU);
  RUN(quantized_matrices_survive_every_failure, NO_GPU);
  RUN(tokenizers_survive_every_failure, NO_GPU);
  RUN(a_gpu_program_survives_every_failure, TWO_GPUS);
  RUN(compiling_survives_every_failure, NO_GPU);
  RUN(graphs_survive_every_failure, TWO_GPUS);
  return finish();
}
