/* The bodies and rows of the declared operations, which the build writes: see lua/generate/binding.lua. */
#include "binding/declared.h"

#include "generated/operations.h"

/* A body has a variable for each input, under that input's name, whether or not its expression reads it. */
#pragma GCC diagnostic ignored "-Wshadow"
#define UNUSED __attribute__((unused))

#define BOTH(pair)                                                                                                     \
  { (pair).both[0], (pair).both[1] }

#include "generated/functions.h"
