/* For C programs that run Lua 5.4: opens Tycho in a state, and moves tensors to and from its stack.
 *
 * A function that returns an int reports as lua_pcall does, and never raises: it pushes one value, which is the result
 * after LUA_OK and otherwise an error message. It needs two free slots on the stack. */
#ifndef TYCHO_LUA_H
#define TYCHO_LUA_H

#include "tycho.h"

struct lua_State;

TY_BEGIN_PUBLIC

/* What a script may do besides computing. A permission that a later release adds is in TY_LUA_EVERYTHING alone. */
#define TY_LUA_FILES 1U    /* load and save */
#define TY_LUA_KERNELS 2U  /* run its own CUDA C, which can reach all memory of the GPU */
#define TY_LUA_SETTINGS 4U /* change the whole process: threads, TF32, the current GPU, the default arenas' limits */
#define TY_LUA_NETWORK 8U  /* with TY_LUA_FILES, download into Hugging Face's cache, with the user's token */
#define TY_LUA_EVERYTHING (~0U)

/* Pushes the module, which `require "tycho"` then gives too. It reads no file, sets no global, and needs none of Lua's
 * libraries to be open. It fails if the state has Tycho already, as the terms cannot change.
 *
 * All that the state's calls make is charged to `budget`, which the state retains; NULL means no cap. */
int ty_lua_open(struct lua_State *L, unsigned permissions, ty_budget *budget);
/* The same for luaL_requiref, with every permission and no cap. It raises its errors. */
int luaopen_tycho(struct lua_State *L);

/* Pushes a second handle on the same elements, so the caller still frees its own. Tycho must be open in the state. */
int ty_lua_push_tensor(struct lua_State *L, const ty_tensor *tensor);
/* The tensor at that index, or NULL for any other value, and for one that was freed or revoked, or whose gradient
 * ty.grad would lose. It is borrowed until Lua next runs or allocates, when a script could free it: ty_share keeps it.
 */
ty_tensor *ty_lua_to_tensor(struct lua_State *L, int index);
/* Likewise, but raises an error for that argument in place of giving NULL. */
ty_tensor *ty_lua_check_tensor(struct lua_State *L, int argument);

TY_END_PUBLIC

#endif
