/* What the host and the kernel of complex maps share. */
#pragma once

/* What an operand holds, which is its access in the kernel's key. */
enum { GPU_COMPLEX_VALUE, GPU_COMPLEX_PAIRS, GPU_COMPLEX_REALS, GPU_COMPLEX_BOOLS };

/* The parameters start with this, and go on with a gpu_walk. */
typedef struct {
  double of_input[3][2];
} gpu_complex_values;
