/* Who holds the memory: bytes by the site, such as a line of Lua, that was current when they were allocated. */
#pragma once

#include "memory/arena.h"

/* Returns this thread's current site, which is NULL unless it traces. */
ty_site *ty_site_book(size_t bytes);
void ty_site_unbook(ty_site *site, size_t bytes);
