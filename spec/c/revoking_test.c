/* Taking borrowed memory back from a script, and working on memory that Tycho uses too. */
#include "scripts.h"
#include "tycho_dlpack.h"

enum { ELEMENTS = 4 };
#define REVOKED "revoked by its owner"

static int releases;

static void count_release(void *unused) {
  (void)unused;
  releases++;
}

/* `owner` stands in for the host's memory, as it can be had on every device. */
static ty_tensor *borrow(const ty_tensor *owner) {
  ty_location where = ty_tensor_location(owner);
  ty_tensor *borrowed;
  CHECK_OK(ty_begin_access(owner, NULL));
  ty_external_memory memory = {ty_tensor_data(owner), ELEMENTS * sizeof(int32_t), where.device, where.pinned,
                               .release = count_release};
  CHECK_OK(ty_from_memory(&memory, 0, VECTOR(ELEMENTS), NULL, TY_INT32, &borrowed));
  releases = 0;
  return borrowed;
}

static void every_view_fails_and_pending_work_is_done(ty_location where) {
  lua_State *L = new_sandbox(0, NULL);
  ty_arena *arena = new_arena(where);
  ty_tensor *owner = filled(arena, ELEMENTS, 1), *borrowed = borrow(owner);
  set_tensor(L, "x", borrowed);
  CHECK_RUNS(L, "view = x:view(2, 2):t(); copy = x:clone(); x:add_(1)");
  CHECK_OK(ty_revoke(borrowed));
  CHECK_EQUAL(releases, 1);
  CHECK_FILLED(owner, 2);
  ty_free(&owner), ty_arena_release(arena);

  const char *const uses[] = {"return x[1]",    "x[1] = 0",       "x:data_ptr()",   "view:data_ptr()",
                              "tostring(view)", "view:totable()", "x:tobytes()",    "return view + 1",
                              "x:cpu()",        "x:fill_(0)",     "return copy[x]", "ty.add(copy, 1, {out = x})",
                              "copy:copy_(x)",  "x:copy_(copy)",  "copy[{}] = x",   "for _ in pairs(x) do end"};
  for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) CHECK_RAISES(L, uses[i], REVOKED);
  CHECK_RUNS(L, "assert(view:shape() == ty.shape{2, 2} and copy:sum():item() == 4); return x");
  CHECK(!ty_lua_to_tensor(L, -1) && !ty_tensor_data(borrowed) && ty_tensor_is_revoked(borrowed));

  DLManagedTensorVersioned *exported;
  CHECK_FAILS(ty_to_dlpack(borrowed, NULL, &exported), TY_BAD_ARGUMENT, REVOKED);
  CHECK_FAILS(ty_begin_access(borrowed, NULL), TY_BAD_ARGUMENT, REVOKED);
  CHECK_OK(ty_revoke(borrowed));
  lua_close(L), ty_free(&borrowed);
  CHECK_EQUAL(releases, 1);
}

static void no_function_reads_a_revoked_tensor(void) {
  lua_State *L = new_sandbox(0, NULL);
  int64_t data[ELEMENTS] = {1, 1, 1, 1};
  ty_tensor *borrowed;
  const ty_dtype dtypes[] = {TY_FLOAT32, TY_INT64, TY_BOOL};
  CHECK_LUA(L, luaL_dofile(L, "spec/c/revoking_sample.lua"));
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
    lua_pushvalue(L, 1);
    for (int ndim = 0; ndim <= 2; ndim++) {
      ty_shape shape = {ndim, {2, 2}};
      CHECK_OK(ty_from_memory(&(ty_external_memory){data, sizeof data}, 0, &shape, NULL, dtypes[i], &borrowed));
      CHECK_LUA(L, ty_lua_push_tensor(L, borrowed));
      CHECK_OK(ty_revoke(borrowed));
      ty_free(&borrowed);
    }
    CHECK_LUA(L, lua_pcall(L, 3, 0, 0));
  }
  lua_close(L);
}

static void a_revoked_tensor_is_not_saved(void) {
  lua_State *L = new_sandbox(TY_LUA_FILES, NULL);
  ty_tensor *owner = filled(NULL, ELEMENTS, 1), *borrowed = borrow(owner);
  set_tensor(L, "x", borrowed);
  CHECK_OK(ty_revoke(borrowed));
  CHECK_RAISES(L, "ty.save('no/such/folder.npy', x)", REVOKED);
  CHECK_RAISES(L, "ty.save('no/such/folder.safetensors', {x = x})", REVOKED);
  lua_close(L), ty_free(&borrowed), ty_free(&owner);
}

static void a_compiled_function_loses_what_is_revoked(ty_location where) {
  lua_State *L = new_sandbox(0, NULL);
  ty_tensor *owner = filled(default_arena(where.device), ELEMENTS, 1), *borrowed = borrow(owner);
  set_tensor(L, "x", borrowed);
  CHECK_RUNS(L, "given = ty.compile(function(v) return v:cumsum(1):flip(1):cumsum(1) end)\n"
                "captures = ty.compile(function() return given(x) end)\n"
                "for _ = 1, 3 do given(x); captures() end");
  CHECK_OK(ty_revoke(borrowed));
  ty_free(&borrowed), ty_free(&owner);
  CHECK_RAISES(L, "given(x)", "revoked by its owner");
  CHECK_RAISES(L, "captures()", "revoked by its owner");
  lua_close(L);
}

static void synced_memory_loses_a_revoked_side(void) {
  lua_State *L = new_sandbox(0, NULL);
  ty_tensor *owner = filled(NULL, ELEMENTS, 1), *borrowed = borrow(owner);
  set_tensor(L, "x", borrowed);
  CHECK_RUNS(L, "synced = ty.synced{4, dtype = 'int32'}; synced:set_cpu(x)");
  CHECK_OK(ty_revoke(borrowed));
  ty_free(&borrowed), ty_free(&owner);
  CHECK_RAISES(L, "synced:cpu()", REVOKED);
  CHECK_RAISES(L, "synced:cuda()", REVOKED);
  CHECK_RAISES(L, "synced:push()", REVOKED);
  CHECK_RAISES(L, "synced:set_cpu(x)", REVOKED);
  CHECK_RUNS(L, "synced:set_cpu(ty.ones{4, dtype = 'int32'}); assert(synced:cuda():sum():item() == 4)");
  lua_close(L);
}

static void arenas_and_exports_cannot_be_revoked(void) {
  ty_tensor *owner = filled(NULL, ELEMENTS, 1), *borrowed = borrow(owner);
  DLManagedTensorVersioned *exported;
  CHECK_FAILS(ty_revoke(owner), TY_BAD_ARGUMENT, "only external memory");
  CHECK_OK(ty_to_dlpack(borrowed, NULL, &exported));
  CHECK_FAILS(ty_revoke(borrowed), TY_BAD_ARGUMENT, "exported");
  exported->deleter(exported);
  CHECK_OK(ty_revoke(borrowed));
  ty_free(&borrowed), ty_free(&owner);
}

/* The two handles know nothing of each other, so only the calls under test order their work. */
static void a_hosts_stream_is_ordered_both_ways(void) {
  ty_stream *hosts;
  CHECK_OK(ty_stream_new(0, &hosts));
  ty_tensor *tensor = filled(default_arena(GPU(0)), ELEMENTS, 1), *raw = borrow(tensor);
  CHECK_OK(ty_fill(tensor, INTEGER(5)));
  CHECK_OK(ty_begin_access(tensor, ty_stream_native(hosts)));
  use_stream(hosts);
  plus(raw, 2, raw);
  use_stream(NULL);
  CHECK_OK(ty_end_access(tensor, ty_stream_native(hosts)));
  CHECK_FILLED(tensor, 7);
  ty_free(&raw), ty_free(&tensor), ty_stream_release(hosts);
}

int main(void) {
  RUN_EVERYWHERE(every_view_fails_and_pending_work_is_done);
  RUN(no_function_reads_a_revoked_tensor, NO_GPU);
  RUN(a_revoked_tensor_is_not_saved, NO_GPU);
  RUN_EVERYWHERE(a_compiled_function_loses_what_is_revoked);
  RUN(synced_memory_loses_a_revoked_side, A_GPU);
  RUN(arenas_and_exports_cannot_be_revoked, NO_GPU);
  RUN(a_hosts_stream_is_ordered_both_ways, A_GPU);
  return finish();
}
