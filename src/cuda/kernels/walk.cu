/* Finding an element of a gpu_walk. */

#if WIDE
typedef ty_uint64 index_type;
#else
typedef ty_uint32 index_type;
#endif

struct place {
  index_type at[AXES];
};

FORMULA place place_of(const gpu_walk &walk, index_type index) {
  place found;
  UNROLLED for (int axis = 0; axis < AXES - 1; axis++) found.at[axis] = peel(index, walk.axes[axis].size);
  found.at[AXES - 1] = index;
  return found;
}

FORMULA char *address_of(const gpu_walk &walk, int operand, const place &where) {
  char *address = (char *)walk.operands[operand];
  UNROLLED for (int axis = 0; axis < AXES; axis++) address += where.at[axis] * walk.axes[axis].strides[operand];
  __builtin_assume(__isGlobal(address));
  return address;
}

/* The first of the STEPS items that this thread takes, GPU_THREADS apart. */
FORMULA index_type first_item() { return (index_type)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x; }
