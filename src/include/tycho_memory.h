/* Arenas, budgets and synced memory. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_MEMORY_H
#define TYCHO_MEMORY_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- Arenas: where tensors get their memory ---- */

#define TY_NO_LIMIT SIZE_MAX

typedef struct {
  size_t in_use;   /* bytes asked for and not yet freed */
  size_t reserved; /* bytes held from the system */
  size_t peak_in_use, peak_reserved;
  size_t largest_free; /* the largest block to be had without asking the system */
  size_t limit;
  uint64_t allocs, frees, system_allocs;
} ty_arena_stats;

/* The default arena for that memory. It lives as long as the process, and releasing it does nothing. */
ty_status ty_arena_default(ty_device device, bool pinned, ty_arena **arena);
/* An arena of the caller's own. It goes once it is released and its last tensor is freed. */
ty_status ty_arena_new(ty_device device, bool pinned, ty_arena **arena);
void ty_arena_release(ty_arena *arena);
ty_location ty_arena_location(const ty_arena *arena);
ty_arena_stats ty_arena_get_stats(ty_arena *arena);
/* Caps the bytes in use at `limit`, and those reserved at `limit` rounded up to whole pages. */
void ty_arena_set_limit(ty_arena *arena, size_t limit);
void ty_arena_reset_peak(ty_arena *arena);
/* Waits for the streams that use freed blocks, and returns every idle page to the system. */
void ty_arena_trim(ty_arena *arena);
/* A raw buffer: an uninitialised vector of uint8. */
ty_status ty_arena_alloc(ty_arena *arena, int64_t bytes, ty_tensor **result);

/* Bytes in use in all arenas of the host (strings too), or of all GPUs. Cheap enough to ask after every operation. */
size_t ty_memory_in_use(ty_device_kind kind);
/* About how many more bytes the host, or the fullest GPU in use, could give. */
size_t ty_memory_room(ty_device_kind kind);
/* Trims every arena: the last resort after TY_OUT_OF_MEMORY, as one arena may hold what another needs. */
void ty_memory_trim(void);
/* Books what this thread allocates from now on under `site` (copied), or under nothing if it is NULL. */
ty_status ty_memory_trace(const char *site);
/* Writes each arena's use, and the sites that hold the most, as snprintf does. */
size_t ty_memory_report(bool with_sites, char *text, size_t capacity);

/* ---- Budgets: a cap on what one user of the engine may hold, across all arenas ---- */

typedef struct ty_budget ty_budget;

/* The limits are bytes, or TY_NO_LIMIT: on the host, pinned or not, and on all GPUs together. */
ty_status ty_budget_new(size_t host_limit, size_t gpu_limit, ty_budget **budget);
/* Adds an owner, who releases it too. */
void ty_budget_retain(ty_budget *budget);
/* It goes once it is released and all that the engine charged to it is freed. */
void ty_budget_release(ty_budget *budget);
size_t ty_budget_limit(const ty_budget *budget, ty_device_kind kind);
size_t ty_budget_in_use(const ty_budget *budget, ty_device_kind kind);
/* Charges the tensors, strings, arenas and profiles that this thread makes from now on to `budget`, or to none if it is
 * NULL. Past a limit, making them fails with TY_OUT_OF_MEMORY. The budget is borrowed while it is selected. */
void ty_budget_select(ty_budget *budget);
ty_budget *ty_budget_selected(void);
/* For memory of the caller's own. What was charged must be refunded before the budget is released. */
ty_status ty_budget_charge(ty_budget *budget, ty_device_kind kind, size_t bytes);
void ty_budget_refund(ty_budget *budget, ty_device_kind kind, size_t bytes);

/* ---- Synced memory: one array on the host and on a GPU, copied only when the side asked for is stale ---- */

/* It and its tensors are for one thread at a time. */
typedef struct ty_synced ty_synced;

typedef enum { TY_HEAD_UNINITIALIZED, TY_HEAD_CPU, TY_HEAD_CUDA, TY_HEAD_SYNCED } ty_head;

typedef struct {
  ty_shape shape;
  ty_dtype dtype;
  ty_device gpu;
  ty_head head;
  int64_t nbytes, copies_to_gpu, copies_to_host;
} ty_synced_state;

ty_status ty_synced_new(const ty_shape *shape, ty_dtype dtype, ty_device gpu, ty_synced **synced);
/* Tensors that it gave stay valid, as ordinary ones. */
void ty_synced_free(ty_synced *synced);
ty_synced_state ty_synced_get_state(const ty_synced *synced);
/* One side, up to date. A writable one becomes the head. Writing to a side that has since gone stale is an error. */
ty_status ty_synced_side(ty_synced *synced, ty_device_kind side, bool writable, ty_tensor **result);
/* Makes the memory of `tensor` that side, with no copy, and the head. */
ty_status ty_synced_adopt(ty_synced *synced, ty_device_kind side, const ty_tensor *tensor);
/* Starts bringing the GPU side up to date on `stream` (NULL: the current one), and does not wait. */
ty_status ty_synced_push(ty_synced *synced, ty_stream *stream);

TY_END_PUBLIC

#endif
