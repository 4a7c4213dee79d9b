// A C++ host whose script requires Tycho from another installation, and exchanges tensors with it.
#include <tycho_dlpack.h>
#include <tycho_lua.h>

#include <cstdio>
#include <lua.hpp>

int main() {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  ty_tensor *own;
  if (ty_eye(10, 10, TY_FLOAT32, nullptr, &own) != TY_OK) return 1;
  bool failed = luaL_dostring(L, "local ty = require 'tycho'\n"
                                 "return function(x) print(ty.allocator('cpu'):stats().in_use) return x + 1 end") ||
                ty_lua_push_tensor(L, own) || lua_pcall(L, 1, 1, 0);
  if (failed)
    std::puts(lua_tostring(L, -1));
  else
    std::printf("%d %zu\n", int(ty_tensor_numel(ty_lua_check_tensor(L, -1))), ty_memory_in_use(TY_CPU));
  lua_close(L);
  ty_free(&own);
  return failed;
}
