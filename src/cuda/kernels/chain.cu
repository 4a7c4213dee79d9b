/* Running a chain on a pack of N elements. chain_source.c spells it out as CHAIN_INPUTS, CHAIN_OUTPUTS and CHAIN_LINKS,
 * in which value i is called vi. */

template <int N> struct inputs {
#define X(operand, name, format, access) pack<format, access == GPU_VALUE || access == GPU_REPEATED ? 1 : N> name;
  CHAIN_INPUTS(X)
#undef X
};

template <int N> struct outputs {
#define X(operand, name, format, access, link) pack<format, N> name;
  CHAIN_OUTPUTS(X)
#undef X
};

/* Where a pack lies. If the WALK_IS_RAGGED, it may run over the end of one row into the next. */
struct span {
  index_type element;
  place first, last;
  index_type left_in_row;
};

template <int N> FORMULA span span_at(const gpu_walk &walk, index_type element) {
  place first = place_of(walk, element);
  return {element, first, place_of(walk, element + N - 1), (index_type)walk.axes[0].size.value - first.at[0]};
}

template <int ACCESS, int SIZE> FORMULA char *address_of_pack(const gpu_walk &walk, int operand, const span &where) {
  if constexpr (ACCESS == GPU_FLAT) return address_of(walk, operand, place{}) + (ty_uint64)where.element * SIZE;
  return address_of(walk, operand, where.first);
}

template <int ACCESS, int N>
FORMULA char *address_in_pack(const gpu_walk &walk, int operand, const span &where, int i) {
  if constexpr (ACCESS == GPU_SCATTERED) return address_of(walk, operand, place_of(walk, where.element + i));
  ty_int64 stride = walk.axes[0].strides[operand];
  char *start = address_of(walk, operand, where.first);
  char *restart = WALK_IS_RAGGED ? address_of(walk, operand, where.last) - (N - 1) * stride : start;
  return (i < where.left_in_row ? start : restart) + i * stride;
}

template <int ACCESS, class Format, int N>
FORMULA void fetch(pack<Format, N> &into, const gpu_walk &walk, int operand, const span &where) {
  typedef typename Format::stored stored;
  if constexpr (ACCESS == GPU_VALUE) {
    into.at[0] = from_bytes<stored>(walk.operands[operand]);
  } else if constexpr (ACCESS == GPU_STEPPED || ACCESS == GPU_SCATTERED) {
    UNROLLED for (int i = 0; i < N; i++) into.at[i] =
        *(const stored *)address_in_pack<ACCESS, N>(walk, operand, where, i);
  } else if constexpr (ACCESS != GPU_PASSED) {
    into.load(address_of_pack<ACCESS, sizeof(stored)>(walk, operand, where));
  }
}

template <int ACCESS, class Format, int N>
FORMULA void put(const pack<Format, N> &from, const gpu_walk &walk, int operand, const span &where) {
  typedef typename Format::stored stored;
  if constexpr (ACCESS == GPU_STEPPED || ACCESS == GPU_SCATTERED) {
    UNROLLED for (int i = 0; i < N; i++) * (stored *)address_in_pack<ACCESS, N>(walk, operand, where, i) = from.at[i];
  } else if constexpr (ACCESS != GPU_PASSED) {
    from.store(address_of_pack<ACCESS, sizeof(stored)>(walk, operand, where));
  }
}

template <int N> FORMULA void load(inputs<N> &into, const gpu_walk &walk, index_type element) {
  span where = span_at<N>(walk, element);
#define X(operand, name, format, access) fetch<access>(into.name, walk, operand, where);
  CHAIN_INPUTS(X)
#undef X
}

template <int N> FORMULA outputs<N> compute(const gpu_walk &walk, const inputs<N> &given) {
  outputs<N> made;
  UNROLLED for (int i = 0; i < N; i++) {
#define X(operand, name, format, access)                                                                               \
  auto name = given.name.at[access == GPU_VALUE || access == GPU_REPEATED ? 0 : i];
    CHAIN_INPUTS(X)
#undef X
    CHAIN_LINKS
#define X(operand, name, format, access, link) made.name.at[i] = with_same_bytes<format::stored>(link);
    CHAIN_OUTPUTS(X)
#undef X
  }
  return made;
}

template <int N> FORMULA void store(const outputs<N> &made, const gpu_walk &walk, const span &where) {
#define X(operand, name, format, access, link) put<access>(made.name, walk, operand, where);
  CHAIN_OUTPUTS(X)
#undef X
}

template <int N> FORMULA outputs<N> compute_and_store(const gpu_walk &walk, const inputs<N> &given, const span &where) {
  outputs<N> made = compute(walk, given);
  store(made, walk, where);
  return made;
}
