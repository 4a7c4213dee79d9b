/* A chain whose first output a kernel takes in place of reading memory. */

template <class Format, int N> FORMULA void pass_on(pack<Format, N> &into, const outputs<N> &made) {
  UNROLLED for (int i = 0; i < N; i++) into.at[i] = with_same_bytes<typename Format::stored>(made.CHAIN_PASSED.at[i]);
}

/* Stores the other outputs of the N elements from `element` on, whose inputs `load` has given. */
template <class Format, int N>
FORMULA void supply(pack<Format, N> &into, const inputs<N> &given, const gpu_walk &walk, index_type element) {
  pass_on(into, compute_and_store(walk, given, span_at<N>(walk, element)));
}
