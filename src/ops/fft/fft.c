/* Fourier transforms. A backend takes as many neighbouring axes at once as it can. An axis that it cannot take where it
 * lies is moved to the end. */
#include "ops/compose.h"

#include <math.h>

typedef struct {
  ty_fft_kind kind;
  const int64_t *dims, *lengths;
  int count;
  ty_fft_norm norm;
} fft_arguments;

/* A transform under way. */
typedef struct {
  const ty_job *job;
  ty_fft_kind kind;
  ty_tensor x;
  ty_shape signal;
  int last;     /* the axis that was named last, which is the one with reals */
  ty_axes left; /* to transform */
  double scale; /* yet to be applied */
} transform;

/* ---- Arguments ---- */

static ty_status add_axis(transform *t, const fft_arguments *given, int index, int count) {
  TY_TRY(ty_resolve_axis(given->dims ? given->dims[index] : index - count, t->signal.ndim, &t->last));
  if (ty_has_axis(t->left, t->last)) return TY_REFUSE("dimension %d is listed twice", t->last + 1);
  t->left |= 1U << t->last;
  int64_t *length = &t->signal.sizes[t->last];
  if (given->lengths && given->lengths[index] != -1)
    *length = given->lengths[index];
  else if (t->kind == TY_IRFFT && index == count - 1)
    *length = 2 * (*length - 1);
  if (*length < 1 || *length > TY_MAX_ELEMENTS)
    return TY_REFUSE("expected a length from 1 to 2^57 along dimension %d, got %lld", t->last + 1, (long long)*length);
  return TY_OK;
}

static ty_status read_arguments(transform *t, const fft_arguments *given) {
  int ndim = t->signal.ndim, count = given->count ? given->count : ndim;
  if ((unsigned)given->kind > TY_IRFFT || (unsigned)given->norm > TY_FFT_FORWARD || count < 0)
    return TY_REFUSE("there is no such kind, norm or count");
  if (t->kind == TY_RFFT && ty_is_complex(t->x.dtype))
    return TY_REFUSE("expected real numbers, got %s", ty_dtype_name(t->x.dtype));
  if (count > ndim || ndim == 0)
    return TY_REFUSE("expected at least %d dimension%s, got shape %s", (int)ty_max(count, 1), count > 1 ? "s" : "",
                     ty_shape_text(&t->signal).text);
  fft_arguments listed = given->count ? *given : (fft_arguments){0};
  double points = 1;
  for (int i = 0; i < count; i++) {
    TY_TRY(add_axis(t, &listed, i, count));
    points *= (double)t->signal.sizes[t->last];
  }
  ty_fft_norm divided = t->kind == TY_IFFT || t->kind == TY_IRFFT ? TY_FFT_BACKWARD : TY_FFT_FORWARD;
  t->scale = given->norm == TY_FFT_ORTHO ? 1 / sqrt(points) : given->norm == divided ? 1 / points : 1;
  return TY_OK;
}

/* Cuts the input, pads it with zeros and gives it the dtype that is transformed. */
static ty_status fit_input(transform *t) {
  ty_dtype real = ty_math_dtype(ty_float_or_default(ty_real_dtype(t->x.dtype)));
  bool stays_real = t->kind == TY_RFFT || (t->kind == TY_FFT && !ty_is_complex(t->x.dtype));
  ty_dtype dtype = stays_real ? real : ty_complex_dtype(real);
  ty_shape shape = t->signal;
  if (t->kind == TY_IRFFT) shape.sizes[t->last] = shape.sizes[t->last] / 2 + 1;
  for (int axis = 0; axis < shape.ndim; axis++)
    ty_slice_axis(&t->x, axis, 0, ty_min(t->x.shape.sizes[axis], shape.sizes[axis]), 1);
  bool is_padded = !ty_same_shape(&t->x.shape, &shape);
  if (!is_padded && dtype == t->x.dtype) return TY_OK;

  ty_tensor *whole;
  TY_TRY(ty_temporary(t->job, &shape, dtype, &whole));
  if (is_padded) TY_TRY(ty_fill(whole, ty_integer(0)));
  ty_tensor corner = *whole;
  corner.shape = t->x.shape;
  TY_TRY(ty_copy(&corner, &t->x, false));
  t->x = *whole;
  return TY_OK;
}

/* ---- Passes ---- */

/* All but the addresses, for the axes up to `last`. */
static ty_fft_plan describe(const transform *t, ty_fft_domains domains, int axes, int last) {
  const ty_shape *shape = &t->x.shape;
  ty_fft_plan plan = {
      .dtype = ty_real_dtype(t->x.dtype),
      .domains = domains,
      .is_inverse = t->kind == TY_IFFT || t->kind == TY_IRFFT,
      .axes = axes,
      .outer = ty_size_between(shape, 0, last + 1 - axes),
      .inner = ty_size_between(shape, last + 1, shape->ndim),
      .bins = t->kind == TY_RFFT && domains == TY_REAL_TO_COMPLEX ? shape->sizes[last] / 2 + 1 : shape->sizes[last],
      .scale = 1,
  };
  for (int i = 0; i < axes; i++) plan.lengths[i] = t->signal.sizes[last + 1 - axes + i];
  return plan;
}

/* Strikes off the axes up to `last` that one pass will take. Its plan has no axes if it needs a transposition. */
static ty_fft_plan claim_axes(transform *t, ty_fft_domains domains, int last) {
  int axes = 1;
  while (axes < TY_FFT_MOST_AXES && axes <= last && ty_has_axis(t->left, last - axes)) axes++;
  for (t->left &= ~(1U << last); axes > 0; axes--) {
    ty_fft_plan plan = describe(t, domains, axes, last);
    if (!TY_SUPPORTS(t->job, fft, &plan)) continue;
    for (int i = 1; i < axes; i++) t->left &= ~(1U << (last - i));
    return plan;
  }
  ty_fft_plan moved = describe(t, domains, 1, last);
  moved.outer *= moved.inner, moved.inner = 1, moved.axes = 0;
  return moved;
}

/* A copy that is made on the way is transformed in place. */
static ty_status run_pass(transform *t, ty_fft_plan plan, int last) {
  int at = plan.axes ? last : ty_ndim(&t->x) - 1;
  ty_tensor *input, *output;
  ty_swap_axes(&t->x, last, at);
  TY_TRY(ty_contiguous(&t->x, &input));
  plan.axes = (int)ty_max(plan.axes, 1);
  if (plan.domains == TY_COMPLEX_TO_COMPLEX && input->storage != ty_input(t->job, 0)->storage) {
    output = input;
  } else {
    bool gives_reals = plan.domains == TY_COMPLEX_TO_REAL;
    ty_shape shape = input->shape;
    shape.sizes[at] = gives_reals ? ty_fft_length(&plan) : plan.bins;
    TY_TRY(ty_temporary(t->job, &shape, gives_reals ? plan.dtype : ty_complex_dtype(plan.dtype), &output));
  }
  /* A GPU scales for nothing as it copies a spectrum that is to give reals. */
  if (t->kind != TY_IRFFT || plan.domains == TY_COMPLEX_TO_REAL) plan.scale = t->scale, t->scale = 1;
  plan.input = ty_address(input), plan.output = ty_address(output);
  if (ty_numel(output) > 0) TY_TRY(t->job->backend->fft(t->job->queue, &plan));
  t->x = *output;
  ty_swap_axes(&t->x, last, at);
  return TY_OK;
}

static ty_status run_complex_passes(transform *t) {
  for (int axis = TY_MAX_DIMS - 1; axis >= 0; axis--)
    if (ty_has_axis(t->left, axis)) TY_TRY(run_pass(t, claim_axes(t, TY_COMPLEX_TO_COMPLEX, axis), axis));
  return TY_OK;
}

static ty_status fft(ty_job *job) {
  const fft_arguments *given = job->call->arguments;
  transform t = {job, given->kind, *ty_input(job, 0), ty_input(job, 0)->shape};
  TY_TRY(read_arguments(&t, given));
  TY_TRY(fit_input(&t));
  if (t.kind == TY_IRFFT) {
    ty_fft_plan to_reals = claim_axes(&t, TY_COMPLEX_TO_REAL, t.last);
    TY_TRY(run_complex_passes(&t));
    TY_TRY(run_pass(&t, to_reals, t.last));
  } else {
    if (!ty_is_complex(t.x.dtype)) TY_TRY(run_pass(&t, claim_axes(&t, TY_REAL_TO_COMPLEX, t.last), t.last));
    TY_TRY(run_complex_passes(&t));
  }
  return ty_contiguous(&t.x, &job->result);
}

ty_status ty_fft(ty_fft_kind kind, const ty_tensor *tensor, const int64_t *dims, const int64_t *lengths, int count,
                 ty_fft_norm norm, ty_tensor **result) {
  static const ty_op op = {"fft", fft, TY_TAKES_COMPLEX};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(fft_arguments){kind, dims, lengths, count, norm}},
      result);
}
