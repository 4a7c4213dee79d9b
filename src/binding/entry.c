/* All of core.so. The binding is a library of its own, so that a C host and the rock share one, as they do the engine.
 */
#include "binding/binding.h"

#include <string.h>

__attribute__((visibility("default"))) int luaopen_tycho_core(lua_State *L) {
  if (strcmp(ty_version(), TY_VERSION) != 0)
    return luaL_error(L, "tycho.core is version %s, but the engine is %s", TY_VERSION, ty_version());
  ty_lua_open_core(L, TY_LUA_EVERYTHING, NULL);
  return 1;
}
