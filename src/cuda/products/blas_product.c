/* Products of floats and of complex numbers. cuBLAS is column-major, and so sees each matrix transposed: it is asked
 * for c' = b' a'. */
#include "cuda/cublas.h"

#define BLAS_TRY(call)                                                                                                 \
  do {                                                                                                                 \
    cublasStatus_t tried = (call);                                                                                     \
    if (tried != CUBLAS_STATUS_SUCCESS) return tried;                                                                  \
  } while (0)

static cublasComputeType_t arithmetic_of(ty_dtype dtype) {
  if (ty_real_dtype(dtype) == TY_FLOAT64) return CUBLAS_COMPUTE_64F;
  return dtype == TY_FLOAT32 && ty_tf32_allowed() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static cublasOperation_t operation_of(ty_matrix matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

/* The steps from one row, or one column, to the next. */
static int64_t row_step(ty_matrix matrix) { return matrix.transposed ? 1 : matrix.leading; }
static int64_t column_step(ty_matrix matrix) { return matrix.transposed ? matrix.leading : 1; }

/* ---- Without a bias ---- */

/* The result stays on the GPU: into a host pointer, a dot would wait. */
static cublasStatus_t dot(cublasHandle_t handle, const ty_product_plan *plan) {
  cudaDataType type = gpu_type_of(plan->dtype);
  BLAS_TRY(gpu_blas.cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  cublasStatus_t status =
      gpu_blas.cublasDotEx_64(handle, plan->k, plan->a.data, type, column_step(plan->a), plan->b.data, type,
                              row_step(plan->b), plan->c.data, type, gpu_type_of(ty_math_dtype(plan->dtype)));
  gpu_blas.cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
  return status;
}

static cublasStatus_t gemv(cublasHandle_t handle, const ty_product_plan *plan) {
  bool gives_column = plan->n == 1;
  ty_matrix matrix = gives_column ? plan->a : plan->b;
  const void *x = gives_column ? plan->b.data : plan->a.data;
  const void *alpha = &(gpu_blas_factor){plan->alpha}, *beta = &(gpu_blas_factor){plan->beta};
  int64_t x_step = gives_column ? row_step(plan->b) : column_step(plan->a);
  int64_t length = gives_column ? plan->m : plan->n, y_step = gives_column ? plan->c.leading : 1;
  bool dense_along_k = gives_column != matrix.transposed;
  cublasOperation_t operation = dense_along_k ? CUBLAS_OP_T : CUBLAS_OP_N;
  int64_t rows = dense_along_k ? plan->k : length, columns = dense_along_k ? length : plan->k;
  void *data = matrix.data, *y = plan->c.data;
  return GPU_CALL_BLAS(plan->dtype, gemv_64, handle, operation, rows, columns, alpha, data, matrix.leading, x, x_step,
                       beta, y, y_step);
}

static cublasStatus_t gemm(cublasHandle_t handle, const ty_product_plan *plan, ty_dtype result) {
  ty_matrix a = plan->a, b = plan->b, c = plan->c;
  cudaDataType type = gpu_type_of(plan->dtype);
  gpu_blas_factor alpha = {plan->alpha}, beta = {plan->beta};
  if (plan->batches == 1)
    return gpu_blas.cublasGemmEx_64(handle, operation_of(b), operation_of(a), plan->n, plan->m, plan->k, &alpha, b.data,
                                    type, b.leading, a.data, type, a.leading, &beta, c.data, gpu_type_of(result),
                                    c.leading, arithmetic_of(plan->dtype), CUBLAS_GEMM_DEFAULT);
  return gpu_blas.cublasGemmStridedBatchedEx_64(handle, operation_of(b), operation_of(a), plan->n, plan->m, plan->k,
                                                &alpha, b.data, type, b.leading, b.batch_step, a.data, type, a.leading,
                                                a.batch_step, &beta, c.data, type, c.leading, c.batch_step,
                                                plan->batches, arithmetic_of(plan->dtype), CUBLAS_GEMM_DEFAULT);
}

static bool is_thin(const ty_product_plan *plan) { return plan->m == 1 || plan->n == 1; }

static ty_status multiply(const gpu_blas_session *session, const ty_product_plan *plan, ty_dtype result) {
  bool thin = plan->batches == 1 && is_thin(plan) && result == plan->dtype;
  bool is_dot = thin && plan->m == plan->n && plan->alpha == gpu_blas_one(plan->dtype).real && plan->beta == 0;
  return gpu_blas_check(session->stream, is_dot                             ? dot(session->handle, plan)
                                         : thin && !ty_is_half(plan->dtype) ? gemv(session->handle, plan)
                                                                            : gemm(session->handle, plan, result));
}

/* ---- With a bias or an activation, applied as the result is stored ---- */

typedef struct {
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t a, b, c;
  cublasLtMatmulPreference_t needs;
} descriptors;

static cublasStatus_t describe_matrix(cublasLtMatrixLayout_t *layout, ty_dtype dtype, ty_matrix matrix, int64_t rows,
                                      int64_t columns) {
  return gpu_blas.cublasLtMatrixLayoutCreate(layout, gpu_type_of(dtype), matrix.transposed ? rows : columns,
                                             matrix.transposed ? columns : rows, matrix.leading);
}

static cublasLtEpilogue_t epilogue_of(const ty_product_plan *plan, ty_op_id activation) {
  if (activation == TY_OP_copy) return CUBLASLT_EPILOGUE_BIAS;
  return plan->bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
}

static cublasStatus_t describe_product(const ty_product_plan *plan, cublasLtEpilogue_t epilogue, descriptors *made) {
  const struct {
    cublasLtMatmulDescAttributes_t attribute;
    const void *value;
    size_t size;
  } settings[] = {{CUBLASLT_MATMUL_DESC_TRANSA, &(int32_t){operation_of(plan->b)}, sizeof(int32_t)},
                  {CUBLASLT_MATMUL_DESC_TRANSB, &(int32_t){operation_of(plan->a)}, sizeof(int32_t)},
                  {CUBLASLT_MATMUL_DESC_EPILOGUE, &(uint32_t){epilogue}, sizeof(uint32_t)},
                  {CUBLASLT_MATMUL_DESC_BIAS_POINTER, &plan->bias, sizeof plan->bias}};
  BLAS_TRY(gpu_blas.cublasLtMatmulDescCreate(&made->product, arithmetic_of(plan->dtype),
                                             gpu_type_of(ty_math_dtype(plan->dtype))));
  for (int i = 0; i < TY_COUNT_OF(settings); i++)
    BLAS_TRY(gpu_blas.cublasLtMatmulDescSetAttribute(made->product, settings[i].attribute, settings[i].value,
                                                     settings[i].size));
  BLAS_TRY(describe_matrix(&made->a, plan->dtype, plan->a, plan->m, plan->k));
  BLAS_TRY(describe_matrix(&made->b, plan->dtype, plan->b, plan->k, plan->n));
  return describe_matrix(&made->c, plan->dtype, plan->c, plan->m, plan->n);
}

/* Unless told, cuBLASLt takes every address to be a multiple of 256. */
static uint32_t alignment_of(const char *address, const char *other) {
  return (uint32_t)gpu_alignment((uintptr_t)address | (uintptr_t)other, 256);
}

/* All that the choice of an algorithm depends on. It has no padding, so it is compared as bytes. */
typedef struct {
  int64_t device, dtype, arithmetic, epilogue, m, n, k;
  int64_t a_leading, b_leading, c_leading, a_transposed, b_transposed, c_transposed;
  int64_t a_alignment, b_alignment, c_alignment, workspace_bytes;
} problem;

static problem problem_of(const gpu_blas_session *session, const ty_product_plan *plan, cublasLtEpilogue_t epilogue) {
  ty_matrix a = plan->a, b = plan->b, c = plan->c;
  return (problem){.device = session->device,
                   .dtype = plan->dtype,
                   .arithmetic = arithmetic_of(plan->dtype),
                   .epilogue = epilogue,
                   .m = plan->m,
                   .n = plan->n,
                   .k = plan->k,
                   .a_leading = a.leading,
                   .b_leading = b.leading,
                   .c_leading = c.leading,
                   .a_transposed = a.transposed,
                   .b_transposed = b.transposed,
                   .c_transposed = c.transposed,
                   .a_alignment = alignment_of(a.data, NULL),
                   .b_alignment = alignment_of(b.data, NULL),
                   .c_alignment = alignment_of(c.data, plan->bias),
                   .workspace_bytes = (int64_t)session->workspace_bytes};
}

static cublasStatus_t describe_needs(const problem *posed, descriptors *made) {
  const struct {
    cublasLtMatmulPreferenceAttributes_t attribute;
    uint32_t value;
  } needs[] = {{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, (uint32_t)posed->b_alignment},
               {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, (uint32_t)posed->a_alignment},
               {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, (uint32_t)posed->c_alignment},
               {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, (uint32_t)posed->c_alignment},
               {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}};
  BLAS_TRY(gpu_blas.cublasLtMatmulPreferenceCreate(&made->needs));
  for (int i = 0; i < TY_COUNT_OF(needs); i++)
    BLAS_TRY(gpu_blas.cublasLtMatmulPreferenceSetAttribute(made->needs, needs[i].attribute, &needs[i].value,
                                                           sizeof needs[i].value));
  return gpu_blas.cublasLtMatmulPreferenceSetAttribute(made->needs, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                       &posed->workspace_bytes, sizeof posed->workspace_bytes);
}

/* A model has the same few shapes at each step, so each thread caches the algorithms that it chose last. */
static cublasStatus_t choose_algorithm(cublasLtHandle_t handle, problem posed, descriptors *made,
                                       cublasLtMatmulAlgo_t *algorithm) {
  enum { REMEMBERED = 16 };
  static _Thread_local struct {
    problem posed;
    cublasLtMatmulAlgo_t algorithm;
  } answers[REMEMBERED];
  static _Thread_local int oldest;
  int at = 0;
  while (at < REMEMBERED && memcmp(&answers[at].posed, &posed, sizeof posed) != 0) at++;
  if (at == REMEMBERED) {
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    BLAS_TRY(describe_needs(&posed, made));
    BLAS_TRY(gpu_blas.cublasLtMatmulAlgoGetHeuristic(handle, made->product, made->b, made->a, made->c, made->c,
                                                     made->needs, 1, &best, &found));
    if (found == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
    at = oldest;
    oldest = (oldest + 1) % REMEMBERED;
    answers[at].posed = posed;
    answers[at].algorithm = best.algo;
  }
  *algorithm = answers[at].algorithm;
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t describe_and_run(const gpu_blas_session *session, const ty_product_plan *plan,
                                       cublasLtEpilogue_t epilogue, descriptors *made) {
  cublasLtHandle_t handle = (cublasLtHandle_t)session->handle; /* as cuBLAS allows */
  cublasLtMatmulAlgo_t algorithm;
  BLAS_TRY(describe_product(plan, epilogue, made));
  BLAS_TRY(choose_algorithm(handle, problem_of(session, plan, epilogue), made, &algorithm));
  return gpu_blas.cublasLtMatmul(handle, made->product, &plan->alpha, plan->b.data, made->b, plan->a.data, made->a,
                                 &plan->beta, plan->c.data, made->c, plan->c.data, made->c, &algorithm,
                                 session->workspace, session->workspace_bytes, session->stream);
}

static cublasStatus_t multiply_with_epilogue(const gpu_blas_session *session, const ty_product_plan *plan,
                                             ty_op_id activation) {
  int64_t longest = ty_max(ty_max(plan->m, plan->a.leading), ty_max(plan->b.leading, plan->c.leading));
  if (plan->batches > 1 || is_thin(plan) || ty_max(longest, plan->k) > INT32_MAX) return CUBLAS_STATUS_NOT_SUPPORTED;
  descriptors made = {0};
  cublasStatus_t status = describe_and_run(session, plan, epilogue_of(plan, activation), &made);
  if (made.needs) gpu_blas.cublasLtMatmulPreferenceDestroy(made.needs);
  if (made.c) gpu_blas.cublasLtMatrixLayoutDestroy(made.c);
  if (made.b) gpu_blas.cublasLtMatrixLayoutDestroy(made.b);
  if (made.a) gpu_blas.cublasLtMatrixLayoutDestroy(made.a);
  if (made.product) gpu_blas.cublasLtMatmulDescDestroy(made.product);
  return status;
}

/* ---- With those in passes of their own ---- */

/* c = op(bias, c), or c = op(c) if there is no bias. */
static ty_status pass_over(const ty_queue *queue, const ty_product_plan *plan, ty_op_id op, const char *bias) {
  int64_t size = ty_size_of(plan->dtype);
  ty_plan_operand c = {plan->c.data, 0, plan->dtype, {size, plan->c.leading * size, plan->c.batch_step * size}};
  ty_plan_operand row = {(char *)bias, 0, plan->dtype, {size}};
  ty_walk walk = {plan->batches * plan->m * plan->n,
                  3,
                  1 + ty_op_rows[op].arity,
                  {plan->n, plan->m, plan->batches},
                  {c, bias ? row : c, c}};
  return gpu_map(queue, &(ty_map_plan){op, ty_math_dtype(plan->dtype), "addmm", walk});
}

/* If beta is 0, the bias is copied into c before the product, so that a half is rounded only once. */
static ty_status multiply_and_spread(const ty_queue *queue, const gpu_blas_session *session, ty_product_plan plan) {
  if (plan.beta != 0) {
    TY_TRY(multiply(session, &plan, plan.dtype));
    return pass_over(queue, &plan, TY_OP_add, plan.bias);
  }
  TY_TRY(pass_over(queue, &plan, TY_OP_copy, plan.bias));
  plan.beta = gpu_blas_one(plan.dtype).real;
  return multiply(session, &plan, plan.dtype);
}

/* No algorithm has use for much more than the operands take. Given more than the least, cuBLASLt was seen to choose a
 * slower one for full-precision float32. */
static int64_t useful_workspace(const ty_product_plan *plan) {
  if (plan->bias && plan->dtype == TY_FLOAT32 && !ty_tf32_allowed()) return 0;
  int64_t elements = plan->batches * (plan->m * plan->k + plan->k * plan->n + plan->m * plan->n);
  return elements * ty_size_of(ty_math_dtype(plan->dtype));
}

static ty_status multiply_whole(const ty_queue *queue, const gpu_blas_session *session, const ty_product_plan *plan,
                                gpu_epilogue epilogue) {
  if (plan->bias || epilogue.activation != TY_OP_copy) {
    cublasStatus_t status = multiply_with_epilogue(session, plan, epilogue.activation);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) return gpu_blas_check(session->stream, status);
  }
  TY_TRY(plan->bias ? multiply_and_spread(queue, session, *plan) : multiply(session, plan, epilogue.dtype));
  return epilogue.activation == TY_OP_copy ? TY_OK : pass_over(queue, plan, epilogue.activation, NULL);
}

/* ---- Odd sizes. cuBLAS is five times slower on halves unless each line has whole words, so the rest goes apart. ----
 */

static char *element_at(ty_matrix matrix, ty_dtype dtype, int64_t row, int64_t column) {
  return matrix.data + (row * row_step(matrix) + column * column_step(matrix)) * ty_size_of(dtype);
}

static ty_status multiply_in_parts(const ty_queue *queue, const gpu_blas_session *session, ty_product_plan plan,
                                   gpu_epilogue epilogue) {
  ty_product_plan rest = plan;
  if (plan.a.transposed && (rest.m = plan.m % TY_HALVES_IN_A_WORD) > 0) {
    plan.m -= rest.m;
    rest.a.data = element_at(plan.a, plan.dtype, plan.m, 0);
    rest.c.data = element_at(plan.c, epilogue.dtype, plan.m, 0);
    TY_TRY(multiply_whole(queue, session, &rest, epilogue));
  }
  rest = plan;
  if ((rest.n = plan.n % TY_HALVES_IN_A_WORD) > 0) {
    plan.n -= rest.n;
    rest.b.data = element_at(plan.b, plan.dtype, 0, plan.n);
    rest.c.data = element_at(plan.c, epilogue.dtype, 0, plan.n);
    if (plan.bias) rest.bias += plan.n * ty_size_of(plan.dtype);
    TY_TRY(multiply_whole(queue, session, &rest, epilogue));
  }
  /* The few odd terms come first, so that only their small sum is rounded twice. */
  rest = plan;
  if ((!plan.a.transposed || plan.b.transposed) && (rest.k = plan.k % TY_HALVES_IN_A_WORD) > 0) {
    plan.k -= rest.k;
    rest.a.data = element_at(plan.a, plan.dtype, 0, plan.k);
    rest.b.data = element_at(plan.b, plan.dtype, plan.k, 0);
    TY_TRY(multiply(session, &rest, epilogue.dtype));
    plan.beta = gpu_blas_one(plan.dtype).real;
  }
  return multiply_whole(queue, session, &plan, epilogue);
}

ty_status gpu_multiply_by_blas(const ty_queue *queue, const ty_product_plan *plan, gpu_epilogue epilogue) {
  gpu_blas_session session;
  TY_TRY(gpu_blas_begin(queue, useful_workspace(plan), &session));
  bool in_parts = ty_gains_from_words(plan) && ty_has_lines_on_words(plan->a) && ty_has_lines_on_words(plan->b) &&
                  ty_has_lines_on_words(plan->c);
  return in_parts ? multiply_in_parts(queue, &session, *plan, epilogue)
                  : multiply_whole(queue, &session, plan, epilogue);
}
