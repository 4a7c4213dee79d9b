/* Adding floats along lines. A term's mark is its exponent, and a place's terms are added in fixed point, in units that
 * follow from the largest. A word has `word_bits` of each term, and room above them for all that the line could add. */
#include "cuda/indexing/lines.cu"

constexpr int BIAS = sizeof(T) == 4 ? 127 : 1023;
constexpr ty_uint32 NOT_FINITE = 2 * BIAS + 2;

/* Beside such a mark, the first word counts the terms that are not finite. NaN counts as both infinities. */
constexpr ty_int64 PLUS_INFINITY = 1, MINUS_INFINITY = 1LL << 32;

/* Adding -0 changes nothing, not even the sign of a zero, so it leaves no mark. */
FORMULA ty_uint32 mark_of(T x) {
  auto bits = with_same_bytes<word_of<sizeof(T)>::word>(x);
  ty_uint32 exponent = (ty_uint32)(bits >> (sizeof(T) == 4 ? 23 : 52)) & (2 * BIAS + 1);
  return x == 0 && bits != 0 ? 0 : exponent + 1;
}

FORMULA int exponent_of_unit(const gpu_lines &job, ty_uint32 mark) { return (int)mark - BIAS - job.word_bits; }

struct fixed_point {
  ty_int64 words[WIDTH];
};

FORMULA fixed_point to_fixed_point(const gpu_lines &job, T x, ty_uint32 mark) {
  fixed_point term = {};
  T rest = mark == NOT_FINITE ? 0 : ldexp(x, -exponent_of_unit(job, mark));
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    term.words[i] = llrint(rest);
    rest = (rest - (T)term.words[i]) * (T)(1LL << job.word_bits);
  }
  if (mark == NOT_FINITE) term.words[0] = !(x < T_HIGHEST) * PLUS_INFINITY + !(x > T_LOWEST) * MINUS_INFINITY;
  return term;
}

FORMULA T from_fixed_point(const gpu_lines &job, const fixed_point &sum, ty_uint32 mark) {
  if (mark == NOT_FINITE)
    return (sum.words[0] % MINUS_INFINITY ? T_HIGHEST : 0) + (sum.words[0] / MINUS_INFINITY ? T_LOWEST : 0);
  T total = (T)sum.words[WIDTH - 1];
  UNROLLED for (int i = WIDTH - 2; i >= 0; i--) total = ldexp(total, -job.word_bits) + (T)sum.words[i];
  return ldexp(total, exponent_of_unit(job, mark));
}

template <class Marks, class Sums>
FORMULA void sum_terms(const gpu_lines &job, const line_share &own, const Marks &marked, const Sums &into) {
  auto convert = [&](int at, int slot) {
    return to_fixed_point(job, TERM::read(term_at(job, own, at)), marked.mark(slot));
  };
  auto merge = [](fixed_point a, const fixed_point &b) {
    UNROLLED for (int i = 0; i < WIDTH; i++) a.words[i] += b.words[i];
    return a;
  };
  for_each_term<false>(job, own, convert, merge, [&](int slot, const fixed_point &sum) {
    UNROLLED for (int i = 0; i < WIDTH; i++) into.add(slot, i, sum.words[i]);
  });
}

BOUNDED_KERNEL(add_along_lines, gpu_lines, job, BLOCK_THREADS) {
  line_share own = share_of(job);
  auto met = start_tallies(job);
  if (takes(GPU_MARKING))
    mark_places(job, own, met, [&](int at) { return mark_of(TERM::read(term_at(job, own, at))); });
  if (OPERATION == GPU_ALL_STAGES) __syncthreads(), sum_terms(job, own, met, met);
  if (OPERATION == GPU_SUMMING) sum_terms(job, own, tallies_in_memory(job), met);
  if (SHARED_BYTES) __syncthreads();
  if (!takes(GPU_FINISHING)) return pass_on(job, met);
  finish_places(job, own, met, [&](ty_uint32 mark, int slot, RESULT::stored *place) {
    fixed_point sum;
    UNROLLED for (int i = 0; i < WIDTH; i++) sum.words[i] = met.word(slot, i);
    return written(RESULT(), from_fixed_point(job, sum, mark) + RESULT::read(*place));
  });
}
