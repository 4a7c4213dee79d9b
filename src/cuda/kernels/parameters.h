/* What the parameters of several kernels share. Like base/formulas, this is compiled both as C and by NVRTC. */
#pragma once

#include "base/formulas/types.h"

enum { GPU_THREADS = 256, GPU_WARP = 32, GPU_OPERANDS = 5 };
/* The bytes that a GPU writes at once. To write only some of them, it first has to read the others. */
enum { GPU_SECTOR = 32 };

/* Division by multiplication (Granlund and Montgomery, 1994). */
typedef struct {
  ty_uint64 value, fraction;
  int shift;
} gpu_divisor;

/* How a thread gets at a pack: its run of neighbouring elements along axis 0. */
enum {
  GPU_VALUE,      /* the parameter is the element */
  GPU_FLAT,       /* one access, as the operand is dense over the whole walk */
  GPU_ROWS,       /* one access, as each row is dense */
  GPU_REPEATED,   /* one element serves the pack */
  GPU_STEPPED,    /* an access for each element */
  GPU_TRANSPOSED, /* closer together along axis 1, so read that way and transposed in shared memory */
  GPU_SCATTERED,  /* each element is found afresh, as rows are shorter than a pack */
  GPU_PASSED      /* none: it passes between a chain and the kernel beside it */
};

/* What a kernel that takes patches knows of an input. It has the strides of the operand `leader`, which may be itself,
 * and starts so many rows and elements after that. */
typedef struct {
  ty_uint16 broadcast_axes, dense_axes; /* a bit for each */
  ty_uint16 leader;
  ty_int8 rows, elements;
} gpu_operand_layout;

/* Where one thread's kernels on one GPU report. It is in that GPU's memory, so that every block of an optimiser's step
 * can afford to look at the alarm. */
typedef struct {
  ty_int64 alarm;
  ty_fault *record;
} gpu_fault_sink;

/* How a gpu_walk starts. The rest is as long as its operands and axes need, as every byte slows a launch. */
typedef struct {
  ty_uint64 count;
  gpu_fault_sink *fault;
  const char *blame;
  ty_uint64 tiled_sizes[2]; /* in elements, of two axes that count tiles or patches */
} gpu_walk_head;

typedef struct {
  const char *data;
  char *result;
  ty_int64 count, length;
  gpu_divisor tiles; /* in a row */
} gpu_rows;
