/* A patch is the part of a walk that one thread takes at a time: a pack along axis 0, at PATCH_ROWS places along axis 1
 * and PATCH_PLANES along axis 2. Each address is spelt out from the LAYOUTS, so the compiler sees which loads repeat,
 * and which links then repeat too, and does those once. */

/* A patch that would reach past the end of an axis is moved back, so that no load needs a test. The places that it then
 * shares with the patch before are `skipped`, and must not be stored. */
struct patch {
  place corner;
  int skipped[2];
};

FORMULA patch patch_at(const gpu_walk &walk, index_type number) {
  patch found = {place_of(walk, number)};
  UNROLLED for (int side = 0; side < 2 && side + 1 < WALK_AXES; side++) {
    int extent = side ? PATCH_PLANES : PATCH_ROWS;
    index_type first = found.corner.at[side + 1] * extent;
    found.corner.at[side + 1] = extent > 1 ? min(first, (index_type)walk.tiled_sizes[side] - extent) : first;
    found.skipped[side] = (int)(first - found.corner.at[side + 1]);
  }
  return found;
}

template <int OPERAND, int SIZE> FORMULA ty_int64 stride_of(const gpu_walk &walk, int axis) {
  constexpr gpu_operand_layout LAYOUT = LAYOUTS[OPERAND];
  if (axis >= WALK_AXES || LAYOUT.broadcast_axes >> axis & 1) return 0;
  return LAYOUT.dense_axes >> axis & 1 ? SIZE : walk.axes[axis].strides[LAYOUT.leader];
}

template <int OPERAND, int ACCESS, class Format, int N>
FORMULA void fetch_in_patch(pack<Format, N> &into, const gpu_walk &walk, const place &corner, int row, int plane) {
  typedef typename Format::stored stored;
  constexpr gpu_operand_layout LAYOUT = LAYOUTS[OPERAND];
  auto stride = [&](int axis) { return stride_of<OPERAND, sizeof(stored)>(walk, axis); };
  const char *address = (const char *)walk.operands[LAYOUT.leader];
  UNROLLED for (int axis = WALK_AXES - 1; axis >= 0; axis--) address += corner.at[axis] * stride(axis);
  address += (row + LAYOUT.rows) * stride(1) + plane * stride(2);
  address += LAYOUT.elements * (int)sizeof(stored);
  if constexpr (ACCESS == GPU_VALUE) {
    into.at[0] = from_bytes<stored>(walk.operands[OPERAND]);
  } else if constexpr (ACCESS == GPU_STEPPED) {
    UNROLLED for (int i = 0; i < N; i++) into.at[i] = *in_global((const stored *)(address + i * stride(0)));
  } else {
    into.load(in_global(address));
  }
}

template <class Inputs>
FORMULA void load_in_patch(Inputs &into, const gpu_walk &walk, const place &corner, int row, int plane) {
#define X(operand, name, format, access) fetch_in_patch<operand, access>(into.name, walk, corner, row, plane);
  CHAIN_INPUTS(X)
#undef X
}
