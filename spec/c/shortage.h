/* Makes allocations fail on demand: those of the malloc family, of threads, of the arenas' sources, of a GPU's streams
 * and events, and of Lua. The linker sends the engine's and the binding's calls here. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* Fails the allocation that comes after `spared` others; if the shortage `lasts`, all later ones too. */
void start_shortage(long spared, bool lasts);
/* Returns whether an allocation has failed. */
bool end_shortage(void);
/* Blocks from the malloc family that are not yet freed, other than Lua's. */
long live_blocks(void);
/* Loads the GPU backend, and puts it under the shortage too. */
void include_gpu_in_shortage(void);
/* A state whose allocator is under the shortage. */
lua_State *new_scarce_state(void);
