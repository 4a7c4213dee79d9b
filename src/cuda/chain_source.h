/* The text that is particular to a chain. source.c puts it among the files. */
#pragma once

#include "cuda/kernel.h"

#include <stdio.h>

static inline const char *gpu_name_in_kernels(ty_dtype dtype) {
  return dtype == TY_BOOL ? "boolean" : ty_dtype_name(dtype);
}

bool gpu_chains_compute_in(const gpu_chains *chains, ty_dtype math);
bool gpu_chain_can_fault(const gpu_chain_key *chain);
/* A function for each operation that the chains do in `math`, which must be the ELEMENT there. */
void gpu_write_operations(FILE *out, const gpu_chains *chains, ty_dtype math);
/* Defines TERM as the name of a function that does `op` in T. */
void gpu_write_term(FILE *out, ty_op_id op);
/* What kernels/walk.cu needs. */
void gpu_write_walk(FILE *out, const gpu_chain_key *chain);
/* What kernels/chain.cu needs. The formulas for `own_math` are global, and others in a namespace such as int8_math. */
void gpu_write_chain(FILE *out, const gpu_chain_key *chain, ty_dtype own_math);
