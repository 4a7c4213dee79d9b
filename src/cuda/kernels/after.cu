/* A chain that takes a kernel's RESULT in place of memory. `element` is the index that the result would have had. */

/* For N elements whose other inputs `load` has given, as early as the kernel likes. */
template <int N> FORMULA void finish(inputs<N> &given, const gpu_walk &walk, index_type element, const T (&values)[N]) {
  typedef typename decltype(given.CHAIN_PASSED)::stored stored;
  UNROLLED for (int i = 0; i < N; i++) given.CHAIN_PASSED.at[i] = with_same_bytes<stored>(written(RESULT(), values[i]));
  compute_and_store(walk, given, span_at<N>(walk, element));
}

/* For a kernel with two results. This gives the second, and `finish` then gives the first. */
FORMULA void pass_second(inputs<1> &given, T value) {
#define X(operand, name, format, access)                                                                               \
  if constexpr (access == GPU_PASSED) given.name.at[0] = written(RESULT(), value);
  CHAIN_INPUTS(X)
#undef X
}

FORMULA void finish(inputs<1> &given, const gpu_walk &walk, index_type element, T value) {
  const T values[] = {value};
  finish(given, walk, element, values);
}

FORMULA void finish(const gpu_walk &walk, index_type element, T value) {
  inputs<1> given;
  load(given, walk, element);
  finish(given, walk, element, value);
}
