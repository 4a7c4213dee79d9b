/* The operation dequantises slabs of rows, and multiplies by those. */
#include "cpu/cpu.h"

TY_CPU_LACKS(quantized_product)
