/* Which GPU work last touched a piece of memory: the last write, and the reads since. It passes from a storage to its
 * block when that is freed, and on to the next storage. A NULL stream is the host. */
#pragma once

#include "devices/stream.h"

enum { TY_USAGE_MARKS = 4 };

typedef struct {
  ty_mark marks[TY_USAGE_MARKS]; /* the write, then the reads */
} ty_usage;

/* Makes `stream` wait for what its read, or its write, must come after. */
ty_status ty_usage_await(const ty_usage *usage, ty_stream *stream, bool writes);
ty_status ty_usage_add(ty_usage *usage, ty_mark mark, bool writes);
void ty_usage_poll(const ty_usage *usage);

/* The rest goes by what is known already, with no call to the GPU. */

/* Whether `stream` could write the memory without waiting. */
static inline bool ty_usage_allows(const ty_usage *usage, const ty_stream *stream) {
  for (int i = 0; i < TY_USAGE_MARKS; i++)
    if (usage->marks[i].stream != stream && ty_mark_is_pending(usage->marks[i])) return false;
  return true;
}

/* Makes `usage` stand for both, unless that would tie two streams together. */
bool ty_usage_merge(ty_usage *usage, const ty_usage *other);
