/* Opening Tycho in a host's state, what a script may do there, and tensors on the stack. */
#include "scripts.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Opening ---- */

static void it_opens_in_a_state_with_no_libraries(void) {
  lua_State *L = luaL_newstate();
  CHECK_LUA(L, ty_lua_open(L, 0, NULL));
  CHECK_EQUAL(lua_gettop(L), 1);
  lua_pushglobaltable(L);
  lua_pushnil(L);
  CHECK(!lua_next(L, -2));
  lua_pop(L, 1);
  lua_setglobal(L, "ty");
  CHECK_RUNS(L, "local x = ty.tensor{{1, 2}, {3, 4}}; ty.assert_close(ty.einsum('ij->j', x), {4, 6})\n"
                "return x, ty.profile(ty.sum, x), ty.bench(ty.clock, {seconds = 0.001})");
  CHECK(strstr(luaL_tolstring(L, 1, NULL), "3"));
  CHECK(strstr(luaL_tolstring(L, 2, NULL), "sum"));
  lua_close(L);
}

static void a_script_gains_no_library_and_cannot_break_tycho(void) {
  lua_State *L = new_sandbox(TY_LUA_EVERYTHING, NULL);
  CHECK_RUNS(L, "assert(not (io or os or debug or package or require or table or math))\n"
                "pairs, ipairs, type, select, setmetatable = nil\n"
                "assert(tostring(ty.ones(2)):find('float32') and ty.ones(2):equal(ty.ones(2)))");
  lua_close(L);
}

static void it_prints_through_the_states_own_print(void) {
  lua_State *L = new_sandbox(0, NULL);
  CHECK_RUNS(L, "local shown; print = function(text) shown = text end; ty.show(ty.eye(2)); assert(#shown > 0)");
  CHECK_RUNS(L,
             "local shown; print = function(text) shown = text end; ty.help('matmul'); assert(shown:find('matmul'))");
  CHECK_RAISES(L, "print = nil; ty.show(ty.eye(2))", "no print");
  lua_close(L);
}

static void every_module_is_built_in(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "tycho", luaopen_tycho, false);
  CHECK_RUNS(L, "package.path, package.cpath = '', ''\n"
                "local count = 0\n"
                "for path in io.popen('find lua/tycho -name \"*.lua\" ! -name embedded.lua'):lines() do\n"
                "  assert(package.preload[path:sub(5, -5):gsub('/init$', ''):gsub('/', '.')], path)\n"
                "  count = count + 1\n"
                "end\n"
                "assert(count > 20 and require('tycho').ones(3):sum():item() == 3)");
  lua_close(L);
}

/* ---- Permissions ---- */

static void check_withheld(lua_State *L) {
  CHECK_RAISES(L, "ty.load('Makefile')", "load: the host does not allow file access");
  CHECK_RAISES(L, "ty.save('no/such/folder.npy', ty.ones(1))", "save: the host does not allow file access");
  CHECK_RAISES(L, "ty.profile(ty.clock):save_trace('no/such/folder')", "the host does not allow file access");
  CHECK_RAISES(L, "ty.hub.fetch('acme/model', 'config.json')", "fetch: the host does not allow file access");
  CHECK_RAISES(L, "ty.text.tokenizer('spec')", "tokenizer: the host does not allow file access");
  CHECK_RAISES(L, "ty.cuda.kernel('', 'k')", "kernel: the host does not allow custom kernels");
  CHECK_RAISES(L, "ty.set_threads(1)", "the host does not allow");
  CHECK_RAISES(L, "ty.cuda.allow_tf32(true)", "the host does not allow");
  CHECK_RAISES(L, "ty.cuda.set_device(0)", "the host does not allow");
  CHECK_RAISES(L, "ty.allocator('cpu'):set_limit(0)", "the host does not allow");
}

static void permissions_are_each_their_own(void) {
  lua_State *none = new_sandbox(0, NULL), *files = new_sandbox(TY_LUA_FILES, NULL);
  check_withheld(none);
  CHECK_RUNS(none, "ty.arena():set_limit(0)");
  CHECK_RAISES(none, "ty.plot({1, 2}, {file = 'no/such/file.svg'})", "the host does not allow");
  CHECK_RAISES(files, "ty.plot({1, 2}, {file = 'no/such/file.svg'})", "No such file");
  CHECK_RAISES(files, "ty.load('no/such/file.npy')", "No such file");
  CHECK_RAISES(files, "ty.profile(ty.clock):save_trace('no/such/folder')", "No such file");
  CHECK_RAISES(files, "ty.cuda.kernel('', 'k')", "the host does not allow custom kernels");
  lua_close(none), lua_close(files);
}

/* libcurl refuses this endpoint before it connects, which shows that the request got that far. */
static void the_network_needs_its_permission(void) {
  char cache[] = "/tmp/tycho-XXXXXX";
  CHECK(mkdtemp(cache));
  setenv("HF_HOME", cache, true);
  setenv("HF_HUB_CACHE", cache, true);
  setenv("HF_ENDPOINT", "http://127.0.0.1:no-port", true);
  setenv("HF_HUB_OFFLINE", "0", true);
  const char *fetch = "ty.hub.fetch('acme/model', 'config.json')";
  lua_State *files = new_sandbox(~TY_LUA_NETWORK, NULL), *network = new_sandbox(TY_LUA_NETWORK, NULL);
  lua_State *both = new_sandbox(TY_LUA_FILES | TY_LUA_NETWORK, NULL);
  CHECK_RAISES(files, fetch, "it is not in the cache, and the host does not allow network access");
  CHECK_RAISES(network, fetch, "fetch: the host does not allow file access");
  CHECK_RAISES(both, fetch, "the connection to 127.0.0.1:no-port failed");
  CHECK_EQUAL(rmdir(cache), 0);
  lua_close(files), lua_close(network), lua_close(both);
}

static void requiring_it_again_brings_no_permission(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  CHECK_LUA(L, ty_lua_open(L, 0, NULL));
  lua_setglobal(L, "ty");
  CHECK_RUNS(L, "assert(require 'tycho' == ty)");
  check_withheld(L);
  CHECK_RUNS(L, "package.loaded['tycho.core'], package.preload['tycho.core'] = nil\n"
                "core = require 'tycho.core'");
  CHECK_RAISES(L, "core.functions.load('Makefile')", "the host does not allow file access");
  CHECK_RAISES(L, "core.cuda.kernel('', 'k')", "the host does not allow custom kernels");
  CHECK_RAISES(L, "core.internal.start_download('')", "the host does not allow network access");
  CHECK_RAISES(L, "core.internal.read_json('.luarc.json')", "the host does not allow file access");
  CHECK_RAISES(L, "core.internal.make_folder('')", "the host does not allow file access");
  CHECK_RAISES(L, "core.internal.make_link('', '')", "the host does not allow file access");
  CHECK_RUNS(L, "ty = dofile 'lua/tycho/init.lua'");
  check_withheld(L);

  CHECK_EQUAL(ty_lua_open(L, TY_LUA_EVERYTHING, NULL), LUA_ERRRUN);
  CHECK(strstr(lua_tostring(L, -1), "already open"));
  lua_close(L);
}

/* ---- Tensors ---- */

static void a_script_works_in_the_hosts_memory(ty_location where) {
  lua_State *L = new_sandbox(0, NULL);
  ty_arena *arena = new_arena(where);
  ty_tensor *own = filled(arena, 8, 3), *read_only, *kept;
  CHECK_OK(ty_share_read_only(own, &read_only));
  set_tensor(L, "x", own);
  set_tensor(L, "shown", read_only);
  ty_free(&read_only);

  CHECK_RAISES(L, "shown[{{1, 2}}]:add_(1)", "read-only");
  CHECK_RUNS(L, "x:mul_(2); local address = x:data_ptr(); x:free(); return address, shown + 1");
  CHECK(lua_touserdata(L, 1) == ty_tensor_data(own));
  CHECK_OK(ty_share(ty_lua_to_tensor(L, -1), &kept));
  lua_close(L);
  CHECK_FILLED(own, 6);
  CHECK_FILLED(kept, 7);
  ty_free(&own), ty_free(&kept), ty_arena_release(arena);
}

static int count_elements(lua_State *L) {
  lua_pushinteger(L, ty_tensor_numel(ty_lua_check_tensor(L, 1)));
  return 1;
}

static void a_script_reaches_only_the_view_that_it_is_given(void) {
  lua_State *L = new_sandbox(0, NULL);
  luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
  float grid[3][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  ty_external_memory memory = {.data = grid, .bytes = sizeof grid};
  ty_tensor *whole, *row, *column;
  CHECK_OK(ty_from_memory(&memory, 0, &(ty_shape){2, {3, 3}}, NULL, TY_FLOAT32, &whole));
  CHECK_OK(ty_select(whole, 1, 2, &row));
  CHECK_OK(ty_select(whole, 2, 2, &column));
  set_tensor(L, "row", row);
  set_tensor(L, "column", column);
  CHECK_RUNS(L, "strided = require('tycho.core').internal.strided; ty.assert_close(strided(row, 0, {2}, {2}), {4, 6})");
  CHECK_RAISES(L, "strided(row, -1, {1}, {1})", "'skip'");
  CHECK_RAISES(L, "strided(row, 3, {}, {})", "within");
  CHECK_RAISES(L, "strided(row, 1, {2}, {2})", "within");
  CHECK_RAISES(L, "strided(row, 0, {2}, {-1})", "strided: ");
  CHECK_RAISES(L, "strided(column, 0, {3}, {1})", "within");
  CHECK_RUNS(L, "ty.assert_close(ty.grad(function(x) return (x * x):sum() end)(column), {4, 10, 16})");
  lua_close(L);
  ty_free(&whole), ty_free(&row), ty_free(&column);
}

static void other_values_are_not_tensors(void) {
  lua_State *L = new_sandbox(0, NULL);
  lua_register(L, "count", count_elements);
  CHECK_RUNS(L, "assert(count(ty.ones(2, 3)) == 6); freed = ty.ones(1); freed:free(); return 1, {}, ty.arena(), freed");
  for (int index = 1; index <= 5; index++) CHECK(!ty_lua_to_tensor(L, index));
  CHECK_RAISES(L, "count({})", "bad argument #1 to 'count' (tensor expected, got table)");
  CHECK_RAISES(L, "count(freed)", "has been freed");
  lua_close(L);
}

static void a_hosts_function_cannot_drop_a_gradient(void) {
  lua_State *L = new_sandbox(0, NULL);
  lua_register(L, "count", count_elements);
  CHECK_RAISES(L, "ty.grad(function(x) count(x * 2) end)(ty.ones(3))", "has no derivative");
  CHECK_RUNS(L, "assert(ty.grad(function(x) return x:sum() * count(x:detach()) end)(ty.ones(3))[1] == 3)");
  lua_close(L);
}

static int negate(lua_State *L) {
  ty_tensor *result;
  CHECK_OK(ty_elementwise(ty_elementwise_named("neg"), &(ty_operand){ty_lua_check_tensor(L, 1)}, NULL, &result));
  int outcome = ty_lua_push_tensor(L, result);
  ty_free(&result);
  return outcome == LUA_OK ? 1 : lua_error(L);
}

static void a_hosts_function_can_be_given_a_derivative(void) {
  lua_State *L = new_sandbox(0, NULL);
  lua_register(L, "negate", negate);
  CHECK_RUNS(L, "local f = ty.custom_vjp(negate, function(g) return negate(g) end)\n"
                "ty.assert_close(ty.grad(function(x) return (f(x * 2) * x):sum() end)(ty.tensor{1.0, 2.0}), {-4, -8})");
  CHECK(!ty_elementwise_named("sin_by_a"));
  lua_close(L);
}

static void a_push_that_fails_leaves_a_message(void) {
  lua_State *bare = luaL_newstate(), *L = new_sandbox(0, NULL);
  ty_tensor *tensor = filled(NULL, 1, 1);
  CHECK_EQUAL(ty_lua_push_tensor(bare, tensor), LUA_ERRRUN);
  CHECK(lua_gettop(bare) == 1 && strstr(lua_tostring(bare, 1), "not open"));
  CHECK_EQUAL(ty_lua_push_tensor(L, NULL), LUA_ERRRUN);
  CHECK(lua_gettop(L) == 1 && strstr(lua_tostring(L, 1), "freed"));
  lua_close(bare), lua_close(L), ty_free(&tensor);
}

/* ---- Settings ---- */

static void *allocate_little(void *unused, void *block, size_t old_size, size_t size) {
  (void)unused, (void)old_size;
  if (size > 0) return size < 1 << 20 ? realloc(block, size) : NULL;
  free(block);
  return NULL;
}

static int push_hosts_default(lua_State *L) {
  ty_tensor *zeros;
  CHECK_OK(ty_zeros(&(ty_shape){0}, TY_DEFAULT_DTYPE, NULL, &zeros));
  lua_pushstring(L, ty_dtype_name(ty_tensor_dtype(zeros)));
  ty_free(&zeros);
  return 1;
}

static void a_default_dtype_reaches_neither_the_host_nor_another_state(void) {
  lua_State *L = new_sandbox(0, NULL), *other = new_sandbox(0, NULL);
  lua_register(L, "hosts_default", push_hosts_default);
  CHECK_RUNS(L, "ty.set_default_dtype 'float64'\n"
                "assert(ty.zeros(1):dtype() == 'float64' and ty.scope(hosts_default) == 'float32')");
  lua_setallocf(L, allocate_little, NULL);
  CHECK_RAISES(L, "ty.range(1, 1 << 20):tobytes()", "memory");
  CHECK_RUNS(L, "assert(hosts_default() == 'float32')");
  CHECK_RUNS(other, "assert(ty.default_dtype() == 'float32' and ty.zeros(1):dtype() == 'float32')");
  lua_close(L), lua_close(other);
}

int main(void) {
  RUN(it_opens_in_a_state_with_no_libraries, NO_GPU);
  RUN(a_script_gains_no_library_and_cannot_break_tycho, NO_GPU);
  RUN(it_prints_through_the_states_own_print, NO_GPU);
  RUN(every_module_is_built_in, NO_GPU);
  RUN(permissions_are_each_their_own, NO_GPU);
  RUN(the_network_needs_its_permission, NO_GPU);
  RUN(requiring_it_again_brings_no_permission, NO_GPU);
  RUN_EVERYWHERE(a_script_works_in_the_hosts_memory);
  RUN(a_script_reaches_only_the_view_that_it_is_given, NO_GPU);
  RUN(other_values_are_not_tensors, NO_GPU);
  RUN(a_hosts_function_cannot_drop_a_gradient, NO_GPU);
  RUN(a_hosts_function_can_be_given_a_derivative, NO_GPU);
  RUN(a_push_that_fails_leaves_a_message, NO_GPU);
  RUN(a_default_dtype_reaches_neither_the_host_nor_another_state, NO_GPU);
  return finish();
}
