/* The norm of a row that has to be rescaled. Such rows are rare, so this reads memory anew for each pass, and leaves
 * the registers to the usual case. A Group is the THREADS that share the row, with their `own` number and their `fold`.
 */
#include "cuda/kernels/team.cu"
#include "plans/normalization/rescale.h"

struct extreme_row {
  const RESULT::stored *data, *weight, *bias;
  RESULT::stored *result;
  ty_int64 length;
  double epsilon;
};

template <class Group, class Merge, class Term> FORMULA T fold_row(const extreme_row &row, Merge merge, Term term) {
  double partial = 0;
  _Pragma("unroll 1") for (ty_int64 i = Group::own(); i < row.length; i += Group::THREADS) {
    partial = merge(partial, (double)term(RESULT::read(row.data[i])));
  }
  return Group::fold(partial, merge);
}

template <class Group, class Term> FORMULA T mean_of_row(const extreme_row &row, Term term) {
  return fold_row<Group>(row, adding(), term) / row.length;
}

template <class Group> FORMULA void normalize_extreme(const extreme_row &row, bool is_centered) {
  T rescale = ty_rescale_for(fold_row<Group>(row, maximum(), [](T x) { return fabs(x); }), row.epsilon, sizeof(T) == 8);
  T center = is_centered ? mean_of_row<Group>(row, [&](T x) { return x * rescale; }) : 0;
  T shift = is_centered ? mean_of_row<Group>(row, [&](T x) { return x * rescale - center; }) : 0;
  auto distance = [&](T x) { return x * rescale - center - shift; };
  T variance = mean_of_row<Group>(row, [&](T x) { return distance(x) * distance(x); });
  T factor = rsqrt(variance + (T)ty_rescaled_epsilon(row.epsilon, rescale, sizeof(T) == 8));
  _Pragma("unroll 1") for (ty_int64 i = Group::own(); i < row.length; i += Group::THREADS) {
    T value = distance(RESULT::read(row.data[i])) * factor;
    if (row.weight) value *= RESULT::read(row.weight[i]);
    row.result[i] = written(RESULT(), row.bias ? value + RESULT::read(row.bias[i]) : value);
  }
}
