/* The norm of a row that has to be rescaled. Such rows are rare, so this reads memory anew for each pass, and leaves
 * the registers to the usual case. A Group is the THREADS that share the row, with their `own` number and their `fold`.
 */
#include "cuda/kernels/team.cu"
#include "plans/normalization/rescale.h"

struct extreme_row {
  const RESULT::stored *weight, *bias;
  ty_int64 length;
  double epsilon;
};

template <class Group, class Merge, class Term> FORMULA T fold_row(const extreme_row &row, Merge merge, Term term) {
  double partial = 0;
  _Pragma("unroll 1") for (ty_int64 i = Group::own(); i < row.length; i += Group::THREADS) {
    partial = merge(partial, (double)term(i));
  }
  return Group::fold(partial, merge);
}

template <class Group, class Term> FORMULA T mean_of_row(const extreme_row &row, Term term) {
  return fold_row<Group>(row, adding(), term) / row.length;
}

/* `read(i)` gives an element of the row, and `write(i, value)` takes one of the result. */
template <class Group, class Read, class Write>
FORMULA void normalize_extreme(const extreme_row &row, bool is_centered, Read read, Write write) {
  T largest = fold_row<Group>(row, maximum(), [&](ty_int64 i) { return fabs(read(i)); });
  T rescale = ty_rescale_for(largest, row.epsilon, sizeof(T) == 8);
  T center = is_centered ? mean_of_row<Group>(row, [&](ty_int64 i) { return read(i) * rescale; }) : 0;
  T shift = is_centered ? mean_of_row<Group>(row, [&](ty_int64 i) { return read(i) * rescale - center; }) : 0;
  auto distance = [&](ty_int64 i) { return read(i) * rescale - center - shift; };
  auto square = [](T x) { return x * x; };
  T variance = mean_of_row<Group>(row, [&](ty_int64 i) { return square(distance(i)); });
  T factor = rsqrt(variance + (T)ty_rescaled_epsilon(row.epsilon, rescale, sizeof(T) == 8));
  _Pragma("unroll 1") for (ty_int64 i = Group::own(); i < row.length; i += Group::THREADS) {
    T value = distance(i) * factor;
    if (row.weight) value *= RESULT::read(row.weight[i]);
    write(i, row.bias ? value + RESULT::read(row.bias[i]) : value);
  }
}
