/* Sharing work among the processor's threads. */
#pragma once

#include "base/base.h"

enum { TY_MAX_THREADS = 256 };

/* The least memory that is worth a thread of its own, for work that only streams through it. */
enum { TY_BYTES_PER_THREAD = 128 << 10 };

typedef void ty_work(void *context, int64_t begin, int64_t end);

/* Calls `work` on ranges that cover [0, count), and uses at most one thread for every `grain` items. The ranges depend
 * on the number of threads, so results must not depend on the ranges. `work` cannot call ty_scratch or set the error
 * message. */
TY_FOR_BACKENDS void ty_parallel(int64_t count, int64_t grain, ty_work *work, void *context);

/* What ty_set_threads was last given, or 0. */
int ty_threads_asked_for(void);
