/* Arenas: a heap behind a lock, with statistics, a limit, and what to try when memory runs short. */
#pragma once

#include "memory/heap.h"

typedef struct ty_site ty_site;

/* A block's descriptor is this large. What follows the ty_block is for whoever has taken it. */
enum { TY_DESCRIPTOR_BYTES = sizeof(ty_block) + 128 };

/* A block that the current stream, or on the host the caller, can write at once. */
ty_status ty_arena_take(ty_arena *arena, size_t bytes, ty_block **block);
/* Another stream gets the block only when the work in its usage is done. */
void ty_arena_give_back(ty_arena *arena, ty_block *block, size_t bytes);

/* Each call needs one more ty_arena_release. */
void ty_arena_retain(ty_arena *arena);

/* An arena that was made under a budget is charged for all its pages, so its blocks are not charged again. */
bool ty_arena_has_budget(const ty_arena *arena);

/* Adds to ty_memory_in_use. */
void ty_memory_count(ty_device_kind kind, ptrdiff_t bytes);
/* "cpu", "pinned" or "cuda:0" */
const char *ty_location_name(ty_location location);
/* In the order they were made. `visit` must not make or release an arena. */
void ty_visit_arenas(void (*visit)(ty_arena *arena, bool is_default, void *context), void *context);

/* The source of pageable host memory. */
TY_FOR_BACKENDS extern const ty_memory_source ty_host_pages;
