/* The CPU has no convolution of its own. The operation composes it of im2col and products. */
#include "cpu/cpu.h"

TY_CPU_LACKS(convolve)
TY_CPU_LACKS(fused_convolve)
