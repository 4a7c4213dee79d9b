/* Preloaded after a sanitizer's runtime, so that the programs which a spec starts inherit neither. */
#include <stdlib.h>

__attribute__((constructor)) static void forget_preload(void) { unsetenv("LD_PRELOAD"); }
