/* The products of vectors and matrices: their shapes and dtypes. */
#include "ops/compose.h"
#include "ops/products/multiply.h"
#include "ops/reductions/fold.h"

#include <inttypes.h>

/* Complex numbers go with the dtype of their parts. */
static ty_status check_dtypes(const ty_job *job) {
  for (int i = 1; i < job->call->operand_count; i++)
    if (ty_real_dtype(ty_input(job, i)->dtype) != ty_real_dtype(ty_input(job, 0)->dtype))
      return ty_check_same_dtypes(ty_input(job, 0), ty_input(job, i));
  return ty_input(job, 0)->dtype == TY_BOOL ? TY_REFUSE("not defined for bool") : TY_OK;
}

/* A vector counts as a row on the left, and as a column on the right. */
typedef struct {
  ty_tensor a, b;
  ty_shape shape;   /* of their product */
  ty_shape visible; /* without what was added to a vector */
} factors;

static ty_status match_batches(factors *f) {
  f->shape.ndim = f->visible.ndim = 0;
  if (ty_ndim(&f->a) == 2 && ty_ndim(&f->b) == 2) return TY_OK;
  ty_shape left = f->a.shape, right = f->b.shape;
  left.ndim -= 2;
  right.ndim -= 2;
  TY_TRY(ty_broadcast(&left, &right));
  f->shape = f->visible = left;
  return TY_OK;
}

static ty_status match_factors(const ty_tensor *a, const ty_tensor *b, factors *f) {
  if (ty_ndim(a) == 0 || ty_ndim(b) == 0) return TY_REFUSE("a 0-d tensor is no vector: use mul");
  f->a = *a;
  f->b = *b;
  if (ty_ndim(a) == 1) ty_insert_axis(&f->a, 0, 1, 0);
  if (ty_ndim(b) == 1) ty_insert_axis(&f->b, 1, 1, 0);
  const int64_t *left = f->a.shape.sizes + ty_ndim(&f->a) - 2, *right = f->b.shape.sizes + ty_ndim(&f->b) - 2;
  int64_t rows = left[0], columns = right[1];
  if (left[1] != right[0]) return TY_REFUSE("inner sizes %" PRId64 " and %" PRId64 " differ", left[1], right[0]);
  TY_TRY(match_batches(f));
  f->shape.sizes[f->shape.ndim++] = rows;
  f->shape.sizes[f->shape.ndim++] = columns;
  if (ty_ndim(a) > 1) f->visible.sizes[f->visible.ndim++] = rows;
  if (ty_ndim(b) > 1) f->visible.sizes[f->visible.ndim++] = columns;
  return TY_OK;
}

/* So that a product does not overflow or get rounded on its way into a wider `out`. */
static ty_status widen_for_out(const ty_job *job, ty_tensor *operand) {
  ty_dtype own = operand->dtype;
  ty_tensor *cast;
  if (!job->out || job->out->dtype == own || own == TY_BOOL || !ty_can_store(own, job->out->dtype)) return TY_OK;
  TY_TRY(ty_cast(operand, ty_as_wide_as_out(job, ty_total_dtype(own)), &cast));
  *operand = *cast;
  return TY_OK;
}

static ty_status read_shapes(const ty_tensor *a, const ty_tensor *b, factors *f) {
  if (match_factors(a, b, f) == TY_OK) return TY_OK;
  return TY_REFUSE("cannot multiply %s by %s: %s", ty_shape_text(&a->shape).text, ty_shape_text(&b->shape).text,
                   ty_error_message());
}

static ty_status read_factors(const ty_job *job, const ty_tensor *a, const ty_tensor *b, factors *f) {
  TY_TRY(read_shapes(a, b, f));
  TY_TRY(check_dtypes(job));
  TY_TRY(ty_join_complex(&f->a, &f->b));
  TY_TRY(widen_for_out(job, &f->a));
  return widen_for_out(job, &f->b);
}

static ty_status join_addend(factors *f, ty_tensor *addend) {
  TY_TRY(ty_join_complex(&f->a, addend));
  return ty_join_complex(&f->a, &f->b);
}

static ty_status check_both_have(int ndim, const char *what, const ty_tensor *a, const ty_tensor *b) {
  if (ty_ndim(a) == ndim && ty_ndim(b) == ndim) return TY_OK;
  return TY_REFUSE("expected two %s, got %s and %s", what, ty_shape_text(&a->shape).text,
                   ty_shape_text(&b->shape).text);
}

static ty_status multiply_into_result(ty_job *job, const factors *f, const ty_tensor *bias) {
  TY_TRY(ty_prepare_result(job, &f->visible, f->a.dtype));
  ty_tensor matrices = *job->result;
  ty_set_contiguous_shape(&matrices, &f->shape);
  return ty_multiply(job, &(ty_product){&f->a, &f->b, bias, ty_integer(1), ty_integer(1)}, &matrices);
}

/* ---- matmul, dot, outer and linear ---- */

static ty_status matmul(ty_job *job) {
  factors f;
  TY_TRY(read_factors(job, ty_input(job, 0), ty_input(job, 1), &f));
  return multiply_into_result(job, &f, NULL);
}

ty_status ty_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"matmul", matmul, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out}, result);
}

static ty_status dot(ty_job *job) {
  TY_TRY(check_both_have(1, "vectors", ty_input(job, 0), ty_input(job, 1)));
  return matmul(job);
}

ty_status ty_dot(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"dot", dot, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out}, result);
}

static ty_status outer(ty_job *job) {
  ty_tensor column = *ty_input(job, 0);
  TY_TRY(check_both_have(1, "vectors", &column, ty_input(job, 1)));
  ty_insert_axis(&column, 1, 1, 0);
  if (column.dtype == ty_input(job, 1)->dtype) TY_TRY(widen_for_out(job, &column));
  return TY_APPLY_AS_RESULT(mul, job, TY_TENSOR(&column), job->operands[1]);
}

ty_status ty_outer(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"outer", outer, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out}, result);
}

static ty_status linear(ty_job *job) {
  const ty_tensor *x = ty_input(job, 0), *bias = job->call->operand_count > 2 ? ty_input(job, 2) : NULL;
  ty_tensor weight = *ty_input(job, 1);
  factors f;
  if (ty_ndim(&weight) != 2 || ty_ndim(x) == 0 || x->shape.sizes[ty_ndim(x) - 1] != weight.shape.sizes[1])
    return TY_REFUSE("expected a weight of {outputs,inputs} for an input of {...,inputs}, got %s for %s",
                     ty_shape_text(&weight.shape).text, ty_shape_text(&x->shape).text);
  ty_swap_axes(&weight, 0, 1);
  bool is_mixed = x->dtype == TY_FLOAT32 && ty_is_half(weight.dtype);
  TY_TRY(is_mixed ? read_shapes(x, &weight, &f) : read_factors(job, x, &weight, &f));
  if (!bias) return multiply_into_result(job, &f, NULL);
  TY_TRY(ty_check_broadcasts_to(&bias->shape, &f.visible));
  if (is_mixed && bias->dtype != weight.dtype) TY_TRY(ty_check_same_dtypes(x, bias));
  ty_tensor addend = *bias, *widened = NULL;
  TY_TRY(join_addend(&f, &addend));
  if (addend.dtype != f.a.dtype) TY_TRY(ty_cast(bias, f.a.dtype, &widened));
  return multiply_into_result(job, &f, widened ? widened : &addend);
}

ty_status ty_linear(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, ty_tensor **result) {
  static const ty_op op = {"linear", linear, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, (ty_operand[]){TY_TENSOR(x), TY_TENSOR(weight), {bias}}, bias ? 3 : 2}, result);
}

static ty_status transposed_matmul(ty_job *job) {
  TY_TRY(check_both_have(2, "matrices", ty_input(job, 0), ty_input(job, 1)));
  ty_tensor left = ty_transposed(*ty_input(job, 0));
  factors f;
  TY_TRY(read_factors(job, &left, ty_input(job, 1), &f));
  return multiply_into_result(job, &f, NULL);
}

ty_status ty_transposed_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor **result) {
  static const ty_op op = {"matmul", transposed_matmul, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b))}, result);
}

/* ---- addmm ---- */

typedef struct {
  ty_scalar alpha, beta;
} scales;

static bool accumulates_in_place(const ty_tensor *out, const ty_product *product) {
  return out && out->dtype == product->addend->dtype && ty_same_elements(out, product->addend) &&
         ty_tensor_is_contiguous(out) && !ty_may_overlap(out, product->a) && !ty_may_overlap(out, product->b);
}

static ty_status addmm(ty_job *job) {
  const scales *given = job->call->arguments;
  factors f;
  ty_tensor addend = *ty_input(job, 0);
  ty_product product = {&f.a, &f.b, &addend};
  TY_TRY(check_both_have(2, "matrices", ty_input(job, 1), ty_input(job, 2)));
  TY_TRY(read_factors(job, ty_input(job, 1), ty_input(job, 2), &f));
  TY_TRY(ty_check_broadcasts_to(&addend.shape, &f.shape));
  TY_TRY(widen_for_out(job, &addend));
  TY_TRY(join_addend(&f, &addend));
  TY_TRY(ty_read_scale("alpha", given->alpha, ty_real_dtype(f.a.dtype), &product.alpha));
  TY_TRY(ty_read_scale("beta", given->beta, ty_real_dtype(f.a.dtype), &product.beta));
  TY_TRY(ty_check_out(job, &f.shape, f.a.dtype));
  if (accumulates_in_place(job->out, &product)) return ty_multiply(job, &product, job->out);
  TY_TRY(ty_prepare_result(job, &f.shape, f.a.dtype));
  return ty_multiply(job, &product, job->result);
}

ty_status ty_addmm(const ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta,
                   ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"addmm", addmm, TY_TAKES_COMPLEX};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(c), TY_TENSOR(a), TY_TENSOR(b)), out, .arguments = &(scales){alpha, beta}},
      result);
}
