/* Finding an element of a walk, which walk.h lays out for the host. */

struct gpu_walk : gpu_walk_head {
  ty_uint64 operands[WALK_OPERANDS]; /* an address, or the bytes of a value */
  struct {
    gpu_divisor size;
    ty_int64 strides[WALK_OPERANDS];
  } axes[WALK_AXES];
};

struct place {
  index_type at[WALK_AXES];
};

FORMULA place place_of(const gpu_walk &walk, index_type index) {
  place found;
  UNROLLED for (int axis = 0; axis < WALK_AXES - 1; axis++) found.at[axis] = peel(index, walk.axes[axis].size);
  found.at[WALK_AXES - 1] = index;
  return found;
}

FORMULA char *address_of(const gpu_walk &walk, int operand, const place &where) {
  char *address = (char *)walk.operands[operand];
  UNROLLED for (int axis = 0; axis < WALK_AXES; axis++) address += where.at[axis] * walk.axes[axis].strides[operand];
  __builtin_assume(__isGlobal(address));
  return address;
}

/* The first of the STEPS items that this thread takes, GPU_THREADS apart. */
FORMULA index_type first_item() { return (index_type)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x; }
