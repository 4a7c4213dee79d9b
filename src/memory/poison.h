/* Memory that the engine reuses by itself looks valid to AddressSanitizer, unless it is told otherwise. */
#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { TY_SANITIZED = 1 };
#define TY_POISON ASAN_POISON_MEMORY_REGION
#define TY_UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
enum { TY_SANITIZED = 0 };
#define TY_POISON(address, size) ((void)(address), (void)(size))
#define TY_UNPOISON TY_POISON
#endif
