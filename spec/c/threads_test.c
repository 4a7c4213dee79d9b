/* Many threads at once. These check results; built with SANITIZE=thread they also find races. */
#include "harness.h"
#include "random.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdatomic.h>
#include <string.h>

enum { THREADS = 8, ROUNDS = 150, MAILBOXES = 16 };

typedef struct {
  ty_arena *arena;
  ty_tensor *constant;
  ty_tensor *_Atomic mailboxes[MAILBOXES];
} commons;

/* A tensor's values are its length, so whoever finds it can check it. */
static void check_and_free(ty_tensor *tensor) {
  if (tensor) CHECK_FILLED(tensor, ty_tensor_numel(tensor));
  ty_free(&tensor);
}

static void trade_tensors(int thread, void *context) {
  commons *shared = context;
  uint64_t random = (uint64_t)thread;
  for (int round = 0; round < ROUNDS; round++) {
    int64_t length = random_size(&random, 1, 20000);
    ty_tensor *made = filled(shared->arena, length, length), *second, *sum = plus(shared->constant, round, NULL);
    CHECK_OK(ty_share(made, &second));
    check_and_free(atomic_exchange(&shared->mailboxes[random_below(&random, MAILBOXES)], second));
    check_and_free(made);
    CHECK_FILLED(sum, 5 + round);
    ty_free(&sum);

    ty_arena_stats stats = ty_arena_get_stats(shared->arena);
    CHECK(stats.in_use <= stats.reserved && stats.frees < stats.allocs);
    if (round % 50 == thread) ty_memory_trim();
  }
}

static void threads_share_an_arena_and_tensors(ty_location where) {
  commons shared = {new_arena(where)};
  shared.constant = filled(shared.arena, 100, 5);
  on_threads(THREADS, trade_tensors, &shared);
  for (int i = 0; i < MAILBOXES; i++) check_and_free(shared.mailboxes[i]);
  ty_free(&shared.constant);
  ty_arena_trim(shared.arena);
  ty_arena_stats stats = ty_arena_get_stats(shared.arena);
  CHECK_EQUAL(stats.allocs, THREADS * ROUNDS + 1);
  CHECK_EQUAL(stats.frees, stats.allocs);
  CHECK_EQUAL(stats.in_use + stats.reserved, 0);
  ty_arena_release(shared.arena);
}

static const char script[] =
    "local folder, device, pinned, thread = ...\n"
    "package.path, package.cpath = 'lua/?.lua;lua/?/init.lua', folder .. '/../?.so'\n"
    "local ty = require 'tycho'\n"
    "local arena = ty.arena{device = device, pinned = pinned}\n"
    "ty.memory.trace(thread == 1)\n"
    "local f = ty.compile(function(x) return (x * 2):cumsum(1):flip(1):cumsum(2):sum() end)\n"
    "for round = 1, 30 do\n"
    "  local x = ty.full({8, 8}, thread, {allocator = arena})\n"
    "  assert((x:matmul(x:t()) + round):sum():item() == 64 * (8 * thread * thread + round))\n"
    "  assert(f(x):item() == 2 * 36 * 36 * thread)\n"
    "  assert(ty.rand{50, device = device}:max():item() < 1 and ty.tensor{'a', 'b'}:clone()[2] == 'b')\n"
    "end\n"
    "assert((ty.ones{1 << 19, device = device} * thread):sum():item() == thread << 19)\n"
    "assert(ty.memory.report():find('own'))\n";

static void run_script(int thread, void *context) {
  const ty_location *where = context;
  Dl_info engine;
  CHECK(dladdr(ty_version(), &engine));
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  CHECK_EQUAL(luaL_loadstring(state, script), LUA_OK);
  lua_pushlstring(state, engine.dli_fname, (size_t)(strrchr(engine.dli_fname, '/') - engine.dli_fname));
  lua_pushstring(state, ty_device_name(where->device));
  lua_pushboolean(state, where->pinned);
  lua_pushinteger(state, thread + 1);
  if (lua_pcall(state, 4, 0, 0) != LUA_OK) FAIL("%s", lua_tostring(state, -1));
  lua_close(state);
}

static void threads_run_lua_states_of_their_own(ty_location where) {
  on_threads(THREADS, run_script, &where);
  CHECK_EQUAL(ty_memory_in_use(TY_CPU) + ty_memory_in_use(TY_CUDA), 0);
}

int main(void) {
  CHECK_OK(ty_set_threads(3));
  RUN_EVERYWHERE(threads_run_lua_states_of_their_own);
  RUN_EVERYWHERE(threads_share_an_arena_and_tensors);
  return finish();
}
