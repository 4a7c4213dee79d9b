/* What every plan builds on. A plan is the work that an operation gives a backend. It has been checked, promoted,
 * broadcast and aligned, and has at least one element. It is a plain value, so a backend may copy it and run it later.
 *
 * The build finds each plan by its header, FAMILY/NAME.h, which defines:
 * - the struct ty_NAME_plan, before any function, as a kernel that includes the header gets only that part;
 * - ty_list_NAME(list, plan), which lists every address in the plan. Compiled programs order their steps by that list,
 *   so it must not be too short. */
#pragma once

#include "base/formulas/types.h"

#ifdef __CUDACC_RTC__

typedef ty_int32 int32_t;
typedef ty_int64 int64_t;
typedef ty_uint64 uint64_t;
typedef int ty_dtype;

#else

#include "base/dtype.h"

#endif

/* Contiguous elements as three axes, around the one that an operation works along. */
typedef struct {
  int64_t outer, along, inner;
} ty_around_axis;

/* With TY_ANYWHERE, the data decides where in the array the plan goes, and the bytes are only the least that it needs.
 */
enum { TY_READS = 1, TY_WRITES = 2, TY_UPDATES = TY_READS | TY_WRITES, TY_ANYWHERE = 4 };

typedef struct {
  char **address; /* the plan's own field, which is not NULL */
  int64_t bytes;
  int access, alignment;
} ty_listed_operand;

enum { TY_MOST_LISTED = 384 };

typedef struct {
  int count;
  bool can_fault; /* the plan checks positions, labels or divisors, so it must run even if its result is unused */
  ty_listed_operand items[TY_MOST_LISTED];
} ty_operand_list;

static inline void ty_start_list(ty_operand_list *list) {
  list->count = 0;
  list->can_fault = false;
}

/* `field` points to a pointer in the plan, which reaches `count` elements. One that is NULL is left out. */
static inline void ty_list_array(ty_operand_list *list, int access, void *field, ty_dtype dtype, int64_t count) {
  char *address;
  __builtin_memcpy(&address, field, sizeof address);
  if (address)
    list->items[list->count++] = (ty_listed_operand){field, count * ty_size_of(dtype), access, ty_size_of(dtype)};
}
