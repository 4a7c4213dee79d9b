/* What a reduction folds in place of each element. Its first input is those elements, and any others are the TERM's. */
#include "cuda/reductions/reduce_job.h"

#define X(operand, name, format, access) typedef format name##_format;
INPUTS(X)
#undef X

typedef a_format source_format;

/* The operands for one output. */
struct term {
#define X(operand, name, format, access) T name;
  INPUTS(X)
#undef X

  template <int OPERAND, class Format, int ACCESS>
  FORMULA T operand_at(const gpu_reduction &job, ty_int64 outer, ty_int64 inner) {
    typedef typename Format::stored stored;
    const gpu_term_operand &given = job.of_term[OPERAND - 2];
    if (ACCESS == GPU_VALUE) return Format::read(from_bytes<stored>(given.start));
    return Format::read(
        *in_global((const stored *)(given.start + outer * given.outer_stride + inner * given.inner_stride)));
  }

  __device__ void load(const gpu_reduction &job, ty_int64 outer, ty_int64 inner) {
#define X(operand, name, format, access)                                                                               \
  if constexpr (operand > 1) name = operand_at<operand, format, access>(job, outer, inner);
    INPUTS(X)
#undef X
  }

#ifdef TERM
  template <class... Operands> FORMULA T apply(int, Operands... operands) { return TERM(operands...); }

  __device__ T of(T element) const {
#define X(operand, name, format, access) , operand > 1 ? name : element
    return apply(0 INPUTS(X));
#undef X
  }
#else
  __device__ T of(T element) const { return element; }
#endif
};
