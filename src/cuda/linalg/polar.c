/* The SVD of a large matrix by its polar decomposition, which takes a quarter of the time of QR iteration. cuSOLVER
 * perturbs a matrix that is nearly singular, by as much as 5% in float32, so such a result is not used. */
#include "cuda/linalg/solver.h"

enum { SMALLEST_ORDER = 96, LARGEST_ORDER = 8192, ALIGNMENT = 256 };

static ty_status read_element(const gpu_solver_session *s, const char *address, double *value) {
  float narrow = 0;
  ty_dtype real = ty_real_dtype(s->dtype);
  TY_TRY(gpu_solver_read(s, real == TY_FLOAT32 ? (void *)&narrow : value, address, ty_size_of(real)));
  if (real == TY_FLOAT32) *value = narrow;
  return TY_OK;
}

static ty_status has_full_rank(const gpu_solver_session *s, const ty_factor_plan *p, bool *is_so) {
  double largest = 0, smallest = 0;
  int info = 0;
  TY_TRY(gpu_solver_read(s, &info, s->unread_info, sizeof info));
  TY_TRY(read_element(s, p->values, &largest));
  TY_TRY(read_element(s, p->values + (p->n - 1) * ty_size_of(ty_real_dtype(p->dtype)), &smallest));
  *is_so = info == 0 && smallest > ty_dtypes[ty_real_dtype(p->dtype)].epsilon * largest;
  return TY_OK;
}

ty_status gpu_try_polar_svd(gpu_solver_session *s, const ty_factor_plan *p, bool *is_done) {
  *is_done = false;
  if (p->n < SMALLEST_ORDER || p->n > LARGEST_ORDER) return TY_OK;
  cudaDataType type = gpu_type_of(p->dtype), real = gpu_type_of(ty_real_dtype(p->dtype));
  cusolverEigMode_t mode = gpu_vectors_if(p->b);
  size_t size = (size_t)ty_size_of(p->dtype), bytes = (size_t)p->n * (size_t)p->n * size, on_device, on_host;
  size_t each = ty_round_up(bytes, ALIGNMENT);
  TY_TRY(gpu_solver_check(s, gpu_solver.cusolverDnXgesvdp_bufferSize(
                                 s->own.handle, NULL, mode, 1, p->n, p->n, type, p->a, p->n, real, p->values, type,
                                 p->right, p->n, type, p->right, p->n, type, &on_device, &on_host)));
  if (on_host > 0) return TY_OK;
  s->room = (int)((3 * each + on_device) / size + 1);
  TY_TRY(gpu_solver_reserve(s));

  char *a = s->work, *u = p->b ? p->b : a + each, *v = a + 2 * each;
  double perturbation = 0;
  TY_TRY(gpu_solver_copy(s, a, p->a, (int64_t)bytes));
  TY_TRY(gpu_solver_check(s, gpu_solver.cusolverDnXgesvdp(s->own.handle, NULL, mode, 1, p->n, p->n, type, a, p->n, real,
                                                          p->values, type, u, p->n, type, v, p->n, type, a + 3 * each,
                                                          on_device, NULL, 0, s->unread_info, &perturbation)));
  if (perturbation == 0) TY_TRY(has_full_rank(s, p, is_done));
  return *is_done && p->b ? gpu_give_right_vectors(s, p, v) : TY_OK;
}
