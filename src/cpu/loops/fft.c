/* The kernels of the Fourier transform for one ISA and one width of float, which the build defines. */
#ifndef ISA /* for tools that read this file by itself */
#define ISA baseline
#define BITS 32
#endif

#include "cpu/fft/long_loops.h"

#define NAME_OF(isa, bits) ty_fft_kernels_##isa##_##bits
#define NAME(isa, bits) NAME_OF(isa, bits)

const ty_fft_kernels NAME(ISA, BITS) = {
    .lanes = LANES,
    .transform_lines = transform_lines,
    .transform_down = transform_down,
    .transform_across = transform_across,
    .multiply = multiply,
    .untangle = untangle,
    .mirror = mirror,
    .widen = widen,
    .narrow = narrow,
};
