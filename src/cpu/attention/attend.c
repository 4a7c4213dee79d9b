/* The CPU has no attention of its own. The operation composes it of products and softmax, a block at a time. */
#include "cpu/cpu.h"

TY_CPU_LACKS(attend)
TY_CPU_LACKS(attend_gradient)
