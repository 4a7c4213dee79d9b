/* The table of micro-kernels for one ISA, which the build defines. */
#ifndef ISA /* for tools that read this file by itself */
#define ISA baseline
#endif
#define ELEMENT float32

#include "cpu/products/corner_loops.h"
#include "cpu/products/line_loops.h"
#include "cpu/quantized/quantized_product_loops.h"
#include "cpu/quantized/rounding_loops.h"

const ty_product_kernels JOIN(ty_product_kernels_, ISA) = {
    .multiplies_bfloats = MULTIPLIES_BFLOATS,
    .multiply_panels = multiply_panels,
    .multiply_lines = multiply_lines,
    .weigh_rows = weigh_rows,
    .band_rows = BAND_ROWS,
    .round_row = round_row,
    .multiply_strips = multiply_strips,
};
