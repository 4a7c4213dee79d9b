/* The CUDA backend without a GPU: which kernel each plan gets, that NVRTC accepts it, and the cache on disk. */
#include "cuda/attention/attend_job.h"
#include "cuda/convolution/pool_job.h"
#include "cuda/fft/spectrum_job.h"
#include "cuda/losses/cross_entropy_job.h"
#include "cuda/products/projections_job.h"
#include "harness.h"

#include "cuda/compiler.h"
#include "cuda/kernel.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Aligned, and never read. */
#define ADDRESS ((char *)(1 << 20))

/* ---- Standing in for the GPU ---- */

static const ty_queue queue;
static gpu_key first_launched, last_launched;
static gpu_chains chains_launched; /* the latest in each role */
static int launches, blas_calls;
static ty_product_plan blas_plan;
static ty_op_id blas_activation;
static bool compiled[GPU_KERNEL_COUNT];
static bool is_hopper = true;

ty_status __wrap_gpu_launch_chains(const ty_queue *on, const gpu_key *given, const gpu_chains *chains, int64_t blocks,
                                   void *parameters) {
  (void)on, (void)parameters;
  gpu_key key = *given;
  /* The oldest that CUDA 13 supports, and one with every instruction that the kernels use. */
  static const int architectures[] = {75, 90};
  static int turn;
  int architecture = architectures[turn++ % 2];
  if (key.kernel == GPU_KERNEL_attend_in_tiles || key.kernel == GPU_KERNEL_attend_back_to_queries ||
      key.kernel == GPU_KERNEL_attend_back_to_keys || key.kernel == GPU_KERNEL_convolve_tiles)
    architecture = 80;
  if (key.kernel == GPU_KERNEL_project_rows && architecture < 80) architecture = 80;
  if (key.kernel == GPU_KERNEL_attend_on_hopper || key.kernel == GPU_KERNEL_attend_back_on_hopper ||
      key.kernel == GPU_KERNEL_find_query_terms || key.kernel == GPU_KERNEL_multiply_on_hopper)
    architecture = 90;
  if (key.kernel == GPU_KERNEL_attend_by_group || key.kernel == GPU_KERNEL_merge_groups)
    architecture = is_hopper ? 90 : 80;
  CHECK(key.shared_kib << 10 <= (is_hopper ? 227 : 99) << 10);
  char *source;
  gpu_binary binary;
  CHECK(blocks >= 1 && blocks <= INT32_MAX);
  CHECK_OK(gpu_kernel_source(&key, chains, &source));
  CHECK_OK(gpu_compile(&(gpu_program){source, gpu_kernel_name(&key), architecture}, &binary));
  CHECK(memcmp(binary.bytes + gpu_cubin_offset(binary.bytes), "\177ELF", 4) == 0);
  free(binary.bytes);
  free(source);
  if (launches++ == 0) first_launched = key;
  last_launched = key;
  for (int role = 0; chains && role < GPU_CHAIN_ROLES; role++)
    if (chains->in_role[role].link_count) chains_launched.in_role[role] = chains->in_role[role];
  compiled[key.kernel] = true;
  return TY_OK;
}

bool __wrap_gpu_has_tensor_cores(int device) { return device == queue.device; }

bool __wrap_gpu_is_hopper(int device) { return (void)device, is_hopper; }
int __wrap_gpu_multiprocessors(int device) { return (void)device, 132; }
int __wrap_gpu_most_shared_bytes(int device) { return (void)device, (is_hopper ? 227 : 99) << 10; }

ty_status __wrap_gpu_map_halves(int device, const gpu_tiled_array *array, gpu_tensor_map *map) {
  return (void)device, (void)array, (void)map, TY_OK;
}

ty_status __wrap_gpu_fault_sink_of(int device, gpu_fault_sink **sink) {
  (void)device;
  *sink = NULL;
  return TY_OK;
}

ty_status __wrap_gpu_fault_alarm(int device, const ty_int64 **alarm) {
  (void)device;
  *alarm = NULL;
  return TY_OK;
}

ty_status __wrap_gpu_multiply_by_blas(const ty_queue *on, const ty_product_plan *plan, gpu_epilogue epilogue) {
  (void)on;
  blas_plan = *plan;
  blas_activation = epilogue.activation;
  blas_calls++;
  return TY_OK;
}

static ty_status no_scratch(int64_t bytes, void *address) {
  CHECK(bytes > 0);
  *(char **)address = ADDRESS;
  return TY_OK;
}

/* The key of the first kernel that `call` launches. */
#define KEY_OF(call) (launches = 0, CHECK_OK(call), first_launched)

/* ---- Elementwise ---- */

/* Steps are in elements, along a row and down a column. */
static ty_plan_operand matrix(ty_dtype dtype, int64_t along, int64_t down) {
  return (ty_plan_operand){ADDRESS, 0, dtype, {along * ty_size_of(dtype), down * ty_size_of(dtype)}};
}

static gpu_key map_dense(ty_op_id op, ty_dtype result, ty_dtype math, ty_dtype input) {
  ty_map_plan plan = {op, math, "", {1000, 1, 1 + ty_op_rows[op].arity, {1000}, {matrix(result, 1, 0)}}};
  for (int i = 1; i < plan.walk.operand_count; i++) plan.walk.operands[i] = matrix(input, 1, 0);
  return KEY_OF(gpu_map(&queue, &plan));
}

/* The dtypes take turns, as all the pairs would take minutes. */
static void every_operation_compiles(void) {
  for (ty_op_id op = 0; op < TY_OP_COUNT; op++) {
    const ty_op_row *row = &ty_op_rows[op];
    ty_dtype inputs[] = {TY_FLOAT16 + op % 4, op % 9};
    const char *expressions[] = {row->float_expression, row->integer_expression};
    for (int i = 0; i < 2; i++) {
      if (strcmp(expressions[i], "0") == 0 && row->rule != TY_RULE_TEST) continue;
      gpu_key key = map_dense(op, row->rule == TY_RULE_TEST ? TY_BOOL : inputs[i], ty_math_dtype(inputs[i]), inputs[i]);
      CHECK_EQUAL(key.width * ty_size_of(inputs[i]), GPU_WORD);
    }
  }
}

/* Each kernel holds all the formulas, so a few will do: one for each kind of result and of input. */
static void complex_maps_compile(void) {
  const struct {
    ty_op_id op;
    ty_dtype dtype, result, first;
  } maps[] = {{TY_OP_pow, TY_COMPLEX64, TY_COMPLEX64, TY_FLOAT32},
              {TY_OP_where, TY_COMPLEX128, TY_COMPLEX128, TY_BOOL},
              {TY_OP_abs, TY_COMPLEX128, TY_FLOAT64, TY_COMPLEX128},
              {TY_OP_ne, TY_COMPLEX64, TY_BOOL, TY_COMPLEX64}};
  for (int i = 0; i < TY_COUNT_OF(maps); i++) {
    ty_complex_map_plan plan = {maps[i].op, maps[i].dtype,
                                .walk = {1000, 2, 1 + ty_op_rows[maps[i].op].arity, {100, 10}}};
    plan.walk.operands[0] = matrix(maps[i].result, 1, 100);
    plan.walk.operands[1] = matrix(maps[i].first, 10, 1);
    CHECK_EQUAL(KEY_OF(gpu_complex_map(&queue, &plan)).math, ty_real_dtype(maps[i].dtype));
  }
}

static void complex_products_compile(void) {
  ty_complex_product_plan plan = {TY_COMPLEX64, TY_COMPLEX128, false, {10, 5, 3}, ADDRESS, ADDRESS};
  gpu_key key = KEY_OF(gpu_complex_product(&queue, &plan));
  CHECK(key.math == TY_FLOAT32 && key.dtypes[0] == TY_FLOAT64);
}

enum { REAL_DTYPES = TY_FLOAT64 + 1 };

static void every_dtype_can_be_cast_from_and_to(void) {
  for (ty_dtype to = 0; (int)to < REAL_DTYPES; to++)
    CHECK_EQUAL(map_dense(TY_OP_copy, to, ty_math_dtype(to), (to + 6) % REAL_DTYPES).accesses[1], GPU_FLAT);
  const ty_dtype wide[] = {TY_INT32, TY_UINT32, TY_INT64, TY_UINT64, TY_FLOAT64};
  for (int i = 0; i < TY_COUNT_OF(wide); i++)
    CHECK_EQUAL(map_dense(TY_OP_copy, TY_BFLOAT16, wide[i], wide[i]).accesses[1], GPU_FLAT);
  CHECK_EQUAL(map_dense(TY_OP_copy, TY_FLOAT16, TY_FLOAT64, TY_FLOAT64).accesses[1], GPU_FLAT);
}

static void each_layout_gets_its_kind_of_access(void) {
  const struct {
    ty_dtype dtype;
    int columns, rows, along, down;
    int access, width, tile;
    bool skewed;
  } cases[] = {
      {TY_FLOAT32, 1024, 100, 1, 0, GPU_ROWS, 4},
      {TY_BFLOAT16, 1023, 100, 1, 0, GPU_STEPPED, 8},
      {TY_FLOAT32, 1024, 100, 0, 1, GPU_REPEATED, 4},
      {TY_INT8, 1024, 100, 2, 2048, GPU_STEPPED, 16},
      {TY_FLOAT32, 3, 100, 1, 0, GPU_ROWS, 1},
      {TY_FLOAT32, 100, 200, 200, 1, GPU_TRANSPOSED, 4, 64},
      {TY_FLOAT16, 101, 201, 201, 1, GPU_TRANSPOSED, 1, 64},
      {TY_FLOAT64, 100, 200, 200, 1, GPU_TRANSPOSED, 2, 32},
      {TY_UINT8, 1 << 16, 1 << 16, 1, 0, GPU_ROWS, 16},
      {TY_UINT8, 1 << 16, 1 << 16, 1 << 16, 1, GPU_TRANSPOSED, 16, 64},
      {TY_FLOAT32, 301, 99, 99, 1, GPU_TRANSPOSED, 1, 64, true},
      {TY_FLOAT32, 16, 1000, 1000, 1, GPU_TRANSPOSED, 4, 16},
      {TY_BFLOAT16, 1001, 20, 20, 1, GPU_TRANSPOSED, 1, 128, true},
  };
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_dtype dtype = cases[i].dtype;
    ty_walk walk = {(int64_t)cases[i].columns * cases[i].rows, 2, 3, {cases[i].columns, cases[i].rows}};
    walk.operands[0] = matrix(dtype, 1, cases[i].columns);
    walk.operands[1] = matrix(dtype, cases[i].along, cases[i].down);
    walk.operands[2] = (ty_plan_operand){.dtype = ty_math_dtype(dtype)};
    gpu_key key = KEY_OF(gpu_map(&queue, &(ty_map_plan){TY_OP_add, ty_math_dtype(dtype), "", walk}));
    CHECK_EQUAL(key.accesses[1], cases[i].access);
    CHECK_EQUAL(key.accesses[2], GPU_VALUE);
    CHECK_EQUAL(key.width, cases[i].width);
    CHECK_EQUAL(key.tile, cases[i].tile);
    CHECK_EQUAL(key.tile && key.ragged, cases[i].skewed);
    CHECK_EQUAL(key.wide, walk.numel > INT32_MAX);
  }
}

/* ---- Chains ---- */

enum { LINK = TY_CHAIN_OPERANDS };

static ty_chain chain_over(int64_t columns, int64_t rows, int output_count) {
  return (ty_chain){.output_count = output_count, .ndim = 2, .numel = columns * rows, .sizes = {columns, rows}};
}

static void add_operand(ty_chain *chain, ty_plan_operand operand) { chain->operands[chain->operand_count++] = operand; }

static uint8_t dtype_of_value(const ty_chain *chain, int value) {
  return value < LINK ? (uint8_t)chain->operands[value].dtype : chain->links[value - LINK].dtype;
}

/* Of two values. Output 0 takes the last link. */
static int add_link(ty_chain *chain, ty_op_id op, ty_dtype math, ty_dtype dtype, int a, int b) {
  chain->links[chain->link_count] =
      (ty_link){op, math, dtype, {(uint8_t)a, (uint8_t)b}, {dtype_of_value(chain, a), dtype_of_value(chain, b)}};
  chain->stored[0] = (uint8_t)chain->link_count;
  return LINK + chain->link_count++;
}

static void a_chain_computes_in_every_dtype_at_once(void) {
  ty_chain chain = chain_over(1024, 100, 2);
  add_operand(&chain, matrix(TY_INT32, 1, 1024));
  add_operand(&chain, matrix(TY_BOOL, 100, 1));
  add_operand(&chain, matrix(TY_BFLOAT16, 1, 0));
  add_operand(&chain, (ty_plan_operand){.dtype = TY_FLOAT64});
  int last = 2;
  for (ty_dtype dtype = 0; (int)dtype < REAL_DTYPES; dtype++)
    last = add_link(&chain, TY_OP_maximum, ty_math_dtype(dtype), dtype, last, 3);
  add_link(&chain, TY_OP_floor_divide, TY_INT32, TY_INT32, last, 2);
  CHECK_EQUAL(KEY_OF(gpu_chain(&queue, &chain)).width, 4);
  const uint8_t accesses[] = {GPU_FLAT, GPU_STEPPED, GPU_ROWS, GPU_VALUE};
  CHECK(memcmp(chains_launched.in_role[GPU_OWN_CHAIN].accesses, accesses, sizeof accesses) == 0);
}

static void sizes_and_values_are_no_part_of_a_chains_kernel(void) {
  gpu_key keys[2];
  gpu_chains chains[2];
  for (int i = 0; i < 2; i++) {
    ty_chain chain = chain_over(64 << i, 10 + i, 1);
    add_operand(&chain, matrix(TY_FLOAT64, 1, 64 << i));
    add_operand(&chain, matrix(TY_FLOAT64, 0, 1));
    add_operand(&chain, (ty_plan_operand){.value = i, .dtype = TY_FLOAT64});
    add_link(&chain, TY_OP_mul, TY_FLOAT64, TY_FLOAT64, add_link(&chain, TY_OP_add, TY_FLOAT64, TY_FLOAT64, 1, 2), 1);
    keys[i] = KEY_OF(gpu_chain(&queue, &chain));
    chains[i] = chains_launched;
  }
  CHECK(memcmp(&keys[0], &keys[1], sizeof keys[0]) == 0 && memcmp(&chains[0], &chains[1], sizeof chains[0]) == 0);
}

/* The compiler refuses a kernel that needs too much shared memory. */
static void the_largest_chain_turns_only_the_inputs_that_fit(void) {
  const ty_dtype dtypes[] = {TY_INT8, TY_FLOAT64};
  for (int i = 0; i < TY_COUNT_OF(dtypes); i++) {
    ty_chain chain = chain_over(301, 99, 1);
    add_operand(&chain, matrix(TY_FLOAT32, 1, 301));
    while (chain.operand_count < TY_CHAIN_OPERANDS) add_operand(&chain, matrix(dtypes[i], 99, 1));
    for (int last = 1; chain.link_count < TY_CHAIN_LINKS;)
      last = add_link(&chain, TY_OP_add, TY_FLOAT32, TY_FLOAT32, last, 1 + chain.link_count % (TY_CHAIN_OPERANDS - 1));
    CHECK_EQUAL(KEY_OF(gpu_chain(&queue, &chain)).tile, 32);
    CHECK_EQUAL(chains_launched.in_role[GPU_OWN_CHAIN].accesses[1], GPU_TRANSPOSED);
    CHECK_EQUAL(chains_launched.in_role[GPU_OWN_CHAIN].accesses[TY_CHAIN_OPERANDS - 1], GPU_ROWS);
  }
}

static void chains_stand_on_both_sides_of_every_kind_of_reduction(void) {
  const struct {
    ty_dtype dtype;
    int outputs, length;
    bool columns;
    int access, launches;
  } cases[] = {{TY_FLOAT32, 2, 1 << 24, false, GPU_ROWS, 2},
               {TY_BFLOAT16, 5000, 1023, false, GPU_STEPPED, 1},
               {TY_FLOAT16, 1024, 16384, true, GPU_ROWS, 2},
               {TY_INT8, 5000, 3, false, GPU_ROWS, 1}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_dtype dtype = cases[i].dtype, math = ty_math_dtype(dtype);
    int64_t size = ty_size_of(dtype), outputs = cases[i].outputs, length = cases[i].length;
    ty_fused_reduce_plan fused = {{i % 4, dtype, math, .outer = {1}, .values_dtype = dtype}};
    fused.plan.inner = (ty_reduce_axis){outputs, cases[i].columns ? size : size * length, 1};
    fused.plan.along = (ty_reduce_axis){length, cases[i].columns ? size * outputs : size};

    fused.before = cases[i].columns ? chain_over(outputs, length, 1) : chain_over(length, outputs, 1);
    add_operand(&fused.before, (ty_plan_operand){.dtype = dtype});
    add_operand(&fused.before, matrix(TY_FLOAT64, 1, 0));
    add_operand(&fused.before, matrix(dtype, 1, fused.before.sizes[0]));
    add_link(&fused.before, TY_OP_mul, math, dtype, 1, 2);
    fused.after = chain_over(outputs, 1, 1);
    add_operand(&fused.after, matrix(TY_BOOL, 1, 0));
    add_operand(&fused.after, (ty_plan_operand){.dtype = dtype});
    add_operand(&fused.after, matrix(TY_INT64, 2, 0));
    add_link(&fused.after, TY_OP_lt, TY_INT64, TY_BOOL, 1, 2);

    CHECK_EQUAL(KEY_OF(gpu_fused_reduce(&queue, &fused)).columns, cases[i].columns);
    CHECK_EQUAL(launches, cases[i].launches);
    CHECK_EQUAL(chains_launched.in_role[GPU_CHAIN_BEFORE].accesses[0], GPU_PASSED);
    CHECK_EQUAL(chains_launched.in_role[GPU_CHAIN_BEFORE].accesses[1], cases[i].access);
    CHECK_EQUAL(chains_launched.in_role[GPU_CHAIN_AFTER].dtypes[1], dtype);
  }
}

static void a_stencil_shares_its_loads_among_rows(void) {
  ty_chain chain = chain_over(1022, 1022, 1);
  add_operand(&chain, matrix(TY_FLOAT32, 1, 1022));
  const int shifts[] = {1, 2 * 1024 + 1, 1024, 1 << 22};
  for (int i = 0; i < TY_COUNT_OF(shifts); i++) {
    add_operand(&chain, matrix(TY_FLOAT32, 1, 1024));
    chain.operands[i + 1].data += shifts[i] * sizeof(float);
    add_link(&chain, TY_OP_add, TY_FLOAT32, TY_FLOAT32, i ? LINK + i - 1 : 1, i + 1);
  }
  CHECK_EQUAL(KEY_OF(gpu_chain(&queue, &chain)).kernel, GPU_KERNEL_map_patches);
  const gpu_operand_layout wanted[] = {{0, 1, 1}, {0, 1, 1, 2}, {0, 1, 1, 1, -1}, {0, 1, 4}};
  CHECK(memcmp(chains_launched.in_role[GPU_OWN_CHAIN].layouts + 1, wanted, sizeof wanted) == 0);
}

/* The differences of 64 coordinates, between each of 500 points and each of 300, over each of those axes. */
static void a_chain_of_broadcast_inputs_is_folded_in_patches(void) {
  const struct {
    ty_reduce_axis outer, inner, along;
    int width, launches;
  } cases[] = {{{1}, {500 * 300, 64 * 8, 1}, {64, 8}, 4, 1},
               {{300, 500 * 64 * 8, 64}, {64, 8, 1}, {500, 64 * 8}, 1, 2},
               {{1}, {1}, {64 * 500 * 300, 8}, 1, 3}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_fused_reduce_plan fused = {{i ? TY_FOLD_SUM : TY_FOLD_MIN, TY_FLOAT64, TY_FLOAT64, NULL, NULL, cases[i].outer,
                                   cases[i].inner, cases[i].along, ADDRESS, TY_FLOAT64}};
    fused.plan.positions = i ? NULL : (int64_t *)ADDRESS;
    fused.before = (ty_chain){.output_count = 1, .ndim = 3, .numel = 64 * 500 * 300, .sizes = {64, 500, 300}};
    add_operand(&fused.before, (ty_plan_operand){.dtype = TY_FLOAT64});
    add_operand(&fused.before, (ty_plan_operand){ADDRESS, 0, TY_FLOAT64, {8, 64 * 8, 0}});
    add_operand(&fused.before, (ty_plan_operand){ADDRESS, 0, TY_FLOAT64, {8, 0, 64 * 8}});
    add_link(&fused.before, TY_OP_sub, TY_FLOAT64, TY_FLOAT64, 1, 2);
    gpu_key key = KEY_OF(gpu_fused_reduce(&queue, &fused));
    CHECK_EQUAL(key.kernel, GPU_KERNEL_fold_patches);
    CHECK_EQUAL(key.width, cases[i].width);
    CHECK_EQUAL(launches, cases[i].launches);
  }
}

/* ---- The other kernels ---- */

static void rows_are_gathered_in_the_widest_words(void) {
  for (int granule = 1; granule <= GPU_WORD; granule *= 2) {
    ty_walk walk = {640, 2, 3, {64, 10}, {matrix(TY_INT8, 1, 64), matrix(TY_INT8, 1, 0), matrix(TY_INT64, 0, 1)}};
    CHECK_EQUAL(KEY_OF(gpu_index(&queue, &(ty_index_plan){granule % 3 == 2, granule, walk})).width, granule);
    walk.operands[TY_PLAIN] = (ty_plan_operand){.dtype = TY_INT8};
    CHECK_EQUAL(KEY_OF(gpu_index(&queue, &(ty_index_plan){true, granule, walk})).width, 1);
  }
}

static void reversing_and_claiming_compile(void) {
  ty_walk walk = {640, 2, 3, {64, 10}, {matrix(TY_FLOAT16, 1, 64), matrix(TY_FLOAT16, -1, 64), {.dtype = TY_INT64}}};
  walk.operands[TY_DISPLACED].data += 63 * 2;
  CHECK_EQUAL(KEY_OF(gpu_index(&queue, &(ty_index_plan){false, 0, walk, {TY_FAULT_NONE, 1}})).width, GPU_WORD);
  walk.operands[TY_DISPLACED] = matrix(TY_FLOAT16, 0, 64);
  walk.operands[TY_DISPLACEMENTS] = matrix(TY_INT64, 1, 64);
  ty_index_plan repeating = {true, 2, walk, {TY_FAULT_POSITION, 64, 2}, 2};
  CHECK_EQUAL(KEY_OF(gpu_index(&queue, &repeating)).kernel, GPU_KERNEL_scatter_along_lines);
  repeating.locator.size = 6400;
  CHECK_EQUAL(KEY_OF(gpu_index(&queue, &repeating)).kernel, GPU_KERNEL_map);
}

static void long_lines_take_a_launch_for_each_stage(void) {
  enum { LONG = 1 << 20 };
  for (ty_dtype dtype = TY_FLOAT32; dtype <= TY_FLOAT64; dtype++) {
    ty_locator locator = {TY_FAULT_POSITION, dtype == TY_FLOAT32 ? LONG : 100, 1};
    ty_accumulate_plan plan = {dtype, {1, LONG, 3}, ADDRESS, (int64_t *)ADDRESS, true, ADDRESS, locator, dtype};
    CHECK_EQUAL(KEY_OF(gpu_accumulate(&queue, &plan)).kernel, GPU_KERNEL_map);
    CHECK_EQUAL(launches, 4);
  }
}

static void each_edge_compiles(void) {
  for (int edge = TY_EDGE_CONSTANT; edge <= TY_EDGE_CIRCULAR; edge++) {
    ty_pad_plan plan = {edge % 2 ? TY_FLOAT64 : TY_BOOL, edge, 2, {{9, 7, 1, 8}, {3, 3, 0, 56}}, .count = 27};
    CHECK_EQUAL(KEY_OF(gpu_pad(&queue, &plan)).operation, edge);
  }
}

static void short_channels_take_one_launch(void) {
  for (int i = 0; i < 2; i++) {
    ty_batch_norm_plan plan = {i ? TY_FLOAT16 : TY_FLOAT32, {16, 4096, 1, true, .gradient = i ? ADDRESS : NULL}};
    CHECK(KEY_OF(gpu_batch_norm(&queue, &plan)).kernel == GPU_KERNEL_normalize_short_channels && launches == 1);
  }
}

static void searches_medians_and_triangles_compile(void) {
  for (int wanted = TY_SEARCH_LEFT; wanted <= TY_SEARCH_MEMBER; wanted++) {
    ty_search_plan plan = {wanted, TY_BFLOAT16, TY_INT8, TY_FLOAT32, 1, 10, 10, 1};
    CHECK_EQUAL(KEY_OF(gpu_search(&queue, &plan)).operation, wanted);
  }
  CHECK_EQUAL(KEY_OF(gpu_median(&queue, &(ty_median_plan){TY_FLOAT16, 3, 5})).kernel, GPU_KERNEL_sort_short_rows);
  CHECK_EQUAL(KEY_OF(gpu_triangle(&queue, &(ty_triangle_plan){TY_UINT16, true, 1, 8, 8})).width, 8);
  CHECK_EQUAL(KEY_OF(gpu_triangle(&queue, &(ty_triangle_plan){TY_UINT64, false, 1, 3, 3})).width, 1);
}

static void few_bins_are_counted_in_shared_memory(void) {
  CHECK_EQUAL(KEY_OF(gpu_histogram(&queue, &(ty_histogram_plan){TY_FLOAT16, 5, 8192})).shared_kib, 32);
  CHECK_EQUAL(KEY_OF(gpu_histogram(&queue, &(ty_histogram_plan){TY_INT8, 5, 8193})).kernel, GPU_KERNEL_put_in_bins);
  CHECK_EQUAL(KEY_OF(gpu_interp(&queue, &(ty_interp_plan){TY_INT64, TY_BFLOAT16, 5, 2})).math, TY_FLOAT64);
}

static void reductions_use_packs_and_split_long_axes(void) {
  const struct {
    ty_dtype dtype;
    int outputs, length;
    bool columns;
    int width, launches;
  } cases[] = {{TY_FLOAT32, 1, 1 << 24, false, 4, 2}, {TY_BFLOAT16, 5000, 1023, false, 8, 1},
               {TY_INT8, 5000, 16, false, 16, 1},     {TY_FLOAT64, 5000, 3, false, 1, 1},
               {TY_FLOAT16, 1024, 16384, true, 8, 2}, {TY_FLOAT16, 1024, 1024, true, 8, 1},
               {TY_BOOL, 3, 1 << 20, true, 1, 2}};
  for (int fold = TY_FOLD_SUM; fold <= TY_FOLD_MAX; fold++) {
    for (int i = 0; i < TY_COUNT_OF(cases); i++) {
      ty_dtype dtype = cases[i].dtype;
      int64_t size = ty_size_of(dtype), outputs = cases[i].outputs, length = cases[i].length;
      ty_reduce_plan plan = {fold, dtype, ty_math_dtype(dtype), ADDRESS, .outer = {1}, .values_dtype = dtype};
      plan.inner = (ty_reduce_axis){outputs, cases[i].columns ? size : size * length, 1};
      plan.along = (ty_reduce_axis){length, cases[i].columns ? size * outputs : size};
      plan.values = ADDRESS;
      plan.positions = fold == TY_FOLD_MAX ? (int64_t *)ADDRESS : NULL;
      gpu_key key = KEY_OF(gpu_reduce(&queue, &plan));
      CHECK_EQUAL(key.columns, cases[i].columns);
      CHECK_EQUAL(key.width, cases[i].width);
      CHECK_EQUAL(launches, cases[i].launches);
    }
  }
}

static void spreads_and_lengths_take_one_pass(void) {
  for (int columns = 0; columns < 2; columns++) {
    ty_reduce_plan plan = {TY_FOLD_SPREAD,
                           TY_BFLOAT16,
                           TY_FLOAT64,
                           ADDRESS,
                           .outer = {1},
                           .values = ADDRESS,
                           .values_dtype = TY_BFLOAT16,
                           .term = {true, TY_OP_sub, {{ADDRESS, 0, TY_BFLOAT16}}}};
    plan.inner = (ty_reduce_axis){16, columns ? 2 : 2 << 20, 1};
    plan.along = (ty_reduce_axis){1 << 20, columns ? 32 : 2};
    CHECK_EQUAL(KEY_OF(gpu_reduce(&queue, &plan)).term, TY_OP_sub + 1);
    CHECK_EQUAL(launches, 2);
    plan.fold = TY_FOLD_LENGTH;
    CHECK_EQUAL(KEY_OF(gpu_reduce(&queue, &plan)).columns, columns);
  }
}

static void products_reduce_like_sums(void) {
  const ty_dtype dtypes[] = {TY_INT64, TY_FLOAT32};
  for (int i = 0; i < TY_COUNT_OF(dtypes); i++) {
    ty_reduce_plan plan = {TY_FOLD_PRODUCT, dtypes[i], dtypes[i], ADDRESS, .outer = {1}, .inner = {1}};
    plan.along = (ty_reduce_axis){1000, ty_size_of(dtypes[i])};
    plan.values = ADDRESS;
    plan.values_dtype = dtypes[i];
    CHECK_EQUAL(KEY_OF(gpu_reduce(&queue, &plan)).operation, TY_FOLD_PRODUCT);
  }
}

static void a_row_that_fits_registers_is_normalized_in_one_launch(void) {
  const struct {
    ty_dtype dtype;
    int64_t length;
    int offset, width, ragged, launches;
  } cases[] = {{TY_FLOAT32, 3, 0, 1, false, 1},      {TY_FLOAT16, 64, 0, 8, false, 1},
               {TY_BFLOAT16, 1001, 0, 8, true, 1},   {TY_FLOAT32, 1024, 4, 1, false, 1},
               {TY_FLOAT64, 4096, 0, 2, false, 1},   {TY_FLOAT32, 50257, 0, 4, true, 1},
               {TY_FLOAT32, 1000001, 0, 4, true, 3}, {TY_FLOAT16, 1LL << 32, 0, 8, false, 3}};
  for (int i = 0; i < 2 * TY_COUNT_OF(cases); i++) {
    int at = i / 2;
    ty_normalize_plan plan = {(i + i / 4) % 4, cases[at].dtype, 10, cases[at].length, ADDRESS + cases[at].offset,
                              ADDRESS};
    gpu_key key = KEY_OF(gpu_normalize(&queue, &plan));
    CHECK_EQUAL(key.width, cases[at].width);
    CHECK_EQUAL(key.ragged, cases[at].ragged);
    CHECK_EQUAL(launches, cases[at].launches);
  }
}

static void the_gradient_of_rows_sums_for_the_parameters_in_a_second_launch(void) {
  const struct {
    ty_normalization rule;
    ty_dtype dtype;
    int64_t length;
    bool split;
  } cases[] = {{TY_SOFTMAX, TY_BFLOAT16, 64},
               {TY_LOG_SOFTMAX, TY_FLOAT32, 50257, true},
               {TY_LAYER_NORM, TY_FLOAT16, 8192},
               {TY_RMS_NORM, TY_FLOAT64, 8192, true}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_normalize_plan plan = {cases[i].rule, cases[i].dtype, 10, cases[i].length, .is_backward = true};
    if (ty_is_norm(plan.rule)) plan.weight_gradient = plan.bias_gradient = ADDRESS;
    CHECK_EQUAL(KEY_OF(gpu_normalize(&queue, &plan)).split, cases[i].split);
    CHECK_EQUAL(launches, 1 + ty_is_norm(plan.rule));
  }
}

static void softmax_takes_columns_in_the_packs_that_they_allow(void) {
  const struct {
    ty_dtype dtype;
    int inner, width;
  } cases[] = {{TY_BFLOAT16, 64, 4}, {TY_FLOAT16, 63, 1}, {TY_FLOAT32, 62, 2}, {TY_FLOAT64, 64, 1}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_softmax_columns_plan plan = {i % 2, cases[i].dtype, {3, 20, cases[i].inner}, ADDRESS, i < 2 ? ADDRESS : NULL};
    CHECK_EQUAL(KEY_OF(gpu_softmax_columns(&queue, &plan)).width, cases[i].width);
  }
}

static void distances_between_few_long_rows_are_split(void) {
  for (ty_norm_kind norm = TY_NORM_1; norm <= TY_NORM_2; norm++) {
    ty_cdist_plan plan = {norm == TY_NORM_2 ? TY_FLOAT64 : TY_FLOAT32, norm, 1, norm % 2 ? 10 : 10000, 100, 1000};
    CHECK_EQUAL(KEY_OF(gpu_cdist(&queue, &plan)).split, norm % 2);
    CHECK_OK(gpu_cdist_gradient(&queue, &(ty_cdist_gradient_plan){plan, norm % 2, 1, 128}));
  }
}

static void chains_stand_on_both_sides_of_rows_that_fit_registers(void) {
  for (int backward = 0; backward < 2; backward++) {
    ty_fused_normalize_plan fused = {{TY_LAYER_NORM, TY_FLOAT32, 100, 768, .is_backward = backward}};
    if (backward) fused.plan.weight_gradient = fused.plan.bias_gradient = ADDRESS;
    fused.before = fused.after = chain_over(768, 100, 1);
    add_operand(&fused.before, (ty_plan_operand){.dtype = TY_FLOAT32});
    add_operand(&fused.before, matrix(TY_BFLOAT16, 1, 768));
    add_link(&fused.before, TY_OP_add, TY_FLOAT32, TY_FLOAT32, 1, 1);
    add_operand(&fused.after, matrix(TY_BFLOAT16, 1, 768));
    add_operand(&fused.after, (ty_plan_operand){.dtype = TY_FLOAT32});
    add_operand(&fused.after, matrix(TY_FLOAT32, 1, 768));
    add_link(&fused.after, TY_OP_add, TY_FLOAT32, TY_BFLOAT16, 1, 2);
    CHECK(gpu_supports_fused_normalize(queue.device, &fused));
    CHECK_EQUAL(KEY_OF(gpu_fused_normalize(&queue, &fused)).width, 4);
    fused.plan.length = 767;
    CHECK(!gpu_supports_fused_normalize(queue.device, &fused));
  }
}

static void short_columns_get_their_extremes_and_positions_at_once(void) {
  ty_scan_plan plan = {TY_FOLD_MAX, TY_INT8, TY_INT64, TY_INT8, {3, 16, 1000}, ADDRESS, ADDRESS, (int64_t *)ADDRESS};
  CHECK(gpu_supports_scan(queue.device, &plan));
  CHECK_EQUAL(KEY_OF(gpu_scan(&queue, &plan)).kernel, GPU_KERNEL_scan_extremes);
  plan.sizes.along = 1000;
  CHECK(!gpu_supports_scan(queue.device, &plan));
}

static void each_layout_gets_its_kind_of_scan(void) {
  const struct {
    ty_dtype dtype, result;
    ty_around_axis sizes;
    int first_kernel, launches;
  } cases[] = {{TY_FLOAT32, TY_FLOAT32, {100, 16383, 1}, GPU_KERNEL_scan_rows, 1},
               {TY_INT8, TY_INT8, {100, 5, 1}, GPU_KERNEL_scan_rows, 1},
               {TY_BOOL, TY_INT64, {1, 1LL << 32, 1}, GPU_KERNEL_fill, 2},
               {TY_BFLOAT16, TY_BFLOAT16, {3, 100001, 1}, GPU_KERNEL_fill, 2},
               {TY_FLOAT64, TY_FLOAT64, {3, 100, 7}, GPU_KERNEL_scan_columns, 1},
               {TY_FLOAT16, TY_FLOAT16, {1, 5000, 64}, GPU_KERNEL_total_runs, 3}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_scan_plan plan = {i % 2 ? TY_FOLD_PRODUCT : TY_FOLD_SUM,
                         cases[i].dtype,
                         ty_math_dtype(cases[i].result),
                         cases[i].result,
                         cases[i].sizes,
                         ADDRESS,
                         ADDRESS};
    CHECK_EQUAL(KEY_OF(gpu_scan(&queue, &plan)).kernel, cases[i].first_kernel);
    CHECK_EQUAL(launches, cases[i].launches);
  }
  ty_scan_plan extremes = {TY_FOLD_MAX, TY_BOOL, TY_INT64, TY_BOOL, {100, 5, 1}, ADDRESS, ADDRESS};
  CHECK_EQUAL(KEY_OF(gpu_scan(&queue, &extremes)).kernel, GPU_KERNEL_scan_rows);
}

static void the_length_and_what_is_kept_choose_the_sort(void) {
  const struct {
    ty_dtype dtype;
    int first_kernel;
    int64_t length, kept;
  } cases[] = {{TY_BOOL, GPU_KERNEL_sort_short_rows, 1, 1},
               {TY_FLOAT64, GPU_KERNEL_sort_short_rows, 100, 5},
               {TY_INT64, GPU_KERNEL_sort_tiles, 4096, 4096},
               {TY_FLOAT16, GPU_KERNEL_count_digits, 50000, 50000},
               {TY_FLOAT64, GPU_KERNEL_count_digits, 1LL << 32, 1LL << 32},
               {TY_FLOAT32, GPU_KERNEL_select_in_tiles, 50000, 10},
               {TY_INT8, GPU_KERNEL_count_candidates, 50000, 2000}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_sort_plan plan = {cases[i].dtype, i % 2, 2, cases[i].length, cases[i].kept, ADDRESS, ADDRESS};
    plan.positions = cases[i].dtype == TY_FLOAT16 ? NULL : (int64_t *)ADDRESS;
    gpu_key key = KEY_OF(gpu_sort(&queue, &plan));
    CHECK_EQUAL(key.kernel, cases[i].first_kernel);
    CHECK_EQUAL(key.wide, cases[i].length > INT32_MAX);
  }
}

static void only_integers_are_accumulated_atomically(void) {
  const struct {
    ty_dtype dtype;
    int first_kernel;
    ty_around_axis sizes;
    int64_t target_along;
  } cases[] = {{TY_INT64, GPU_KERNEL_add_to_few, {1, 1 << 20, 1}, 10},
               {TY_INT32, GPU_KERNEL_add_atomically, {2, 100, 3}, 10000},
               {TY_FLOAT32, GPU_KERNEL_list_targets, {1, 100, 768}, 50000},
               {TY_INT8, GPU_KERNEL_list_targets, {1, 200, 1}, 1LL << 32},
               {TY_BFLOAT16, GPU_KERNEL_list_targets, {1, 100, 768}, 50000},
               {TY_FLOAT16, GPU_KERNEL_add_few_terms, {100, 20, 1}, 50},
               {TY_FLOAT16, GPU_KERNEL_add_along_lines, {100, 200, 1}, 50}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_accumulate_plan plan = {cases[i].dtype,
                               cases[i].sizes,
                               ADDRESS,
                               (int64_t *)ADDRESS,
                               i % 2,
                               ADDRESS,
                               {TY_FAULT_POSITION, cases[i].target_along, 1},
                               cases[i].dtype};
    CHECK_EQUAL(KEY_OF(gpu_accumulate(&queue, &plan)).kernel, cases[i].first_kernel);
  }
}

static void extremes_are_accumulated_atomically_and_products_in_order(void) {
  ty_accumulate_plan plan = {TY_INT64, {1, 100, 1}, .locator.size = 9, .source_dtype = TY_INT64, TY_FOLD_MIN};
  CHECK_EQUAL(KEY_OF(gpu_accumulate(&queue, &plan)).kernel, GPU_KERNEL_keep_extremes);
  plan.fold = TY_FOLD_PRODUCT;
  CHECK_EQUAL(KEY_OF(gpu_accumulate(&queue, &plan)).kernel, GPU_KERNEL_list_targets);
}

static void every_update_compiles(void) {
  for (int rule = TY_UPDATE_DESCENT; rule <= TY_UPDATE_CLIP; rule++) {
    ty_update_plan plan = {rule, TY_FLOAT16 + (rule + 3) % 4, .list.chunks = 1};
    if (rule <= TY_UPDATE_COUNT) plan.list.steps = (ty_int64 *)ADDRESS;
    plan.has_wide_gradients = rule == TY_UPDATE_MOMENTUM && ty_is_half(plan.dtype);
    gpu_key key = KEY_OF(gpu_update(&queue, &plan));
    CHECK_EQUAL(key.operation, rule);
    CHECK_EQUAL(gpu_block_size(&key), GPU_THREADS);
  }
}

static void every_fill_compiles(void) {
  const ty_dtype dtypes[] = {
      [TY_INTEGER_STEPS] = TY_INT16,     [TY_REAL_STEPS] = TY_FLOAT16, [TY_EVEN_SPACING] = TY_FLOAT64,
      [TY_INTEGER_SPACING] = TY_INT64,   [TY_UNIFORM] = TY_BFLOAT16,   [TY_NORMAL] = TY_FLOAT32,
      [TY_UNIFORM_INTEGERS] = TY_UINT64, [TY_PERMUTATION] = TY_INT64,  [TY_DROPOUT] = TY_FLOAT32};
  for (int rule = 0; rule < TY_COUNT_OF(dtypes); rule++)
    CHECK_EQUAL(KEY_OF(gpu_fill(&queue, &(ty_fill_plan){rule, {10}, dtypes[rule], ADDRESS})).operation, rule);
  CHECK_EQUAL(KEY_OF(gpu_fill(&queue, &(ty_fill_plan){TY_NORMAL, {10}, TY_FLOAT64, ADDRESS})).width, 2);
}

static void every_distribution_compiles(void) {
  const ty_dtype dtypes[][2] = {
      [TY_BERNOULLI] = {TY_BOOL, TY_FLOAT64},      [TY_POISSON] = {TY_INT64, TY_FLOAT64},
      [TY_EXPONENTIAL] = {TY_FLOAT16, TY_FLOAT32}, [TY_GAMMA] = {TY_FLOAT32, TY_FLOAT32},
      [TY_BETA] = {TY_FLOAT64, TY_FLOAT64},        [TY_GAMMA_SLOPE] = {TY_FLOAT32, TY_FLOAT32}};
  for (int rule = 0; rule < TY_COUNT_OF(dtypes); rule++) {
    ty_parameter array = {ADDRESS, 0, rule % 2, TY_BFLOAT16};
    ty_distribution_plan plan = {rule,
                                 ty_parameter_count(rule),
                                 dtypes[rule][0],
                                 dtypes[rule][1],
                                 {10},
                                 .parameters = {array, {NULL, 1}, array}};
    CHECK_EQUAL(KEY_OF(gpu_distribution(&queue, &plan)).operation, rule);
  }
}

static void a_long_mask_is_counted_first(void) {
  CHECK_EQUAL(KEY_OF(gpu_compact(&queue, &(ty_compact_plan){ADDRESS, 100})).kernel, GPU_KERNEL_list_true);
  CHECK_EQUAL(KEY_OF(gpu_compact(&queue, &(ty_compact_plan){ADDRESS, 1 << 20})).kernel, GPU_KERNEL_count_true);
}

static void small_factorizations_compile_for_both_floats(void) {
  for (ty_dtype dtype = TY_FLOAT32; dtype <= TY_FLOAT64; dtype++) {
    int n = dtype == TY_FLOAT32 ? 100 : 5;
    CHECK_EQUAL(KEY_OF(gpu_solve_small_systems(&queue, &(ty_factor_plan){TY_LU, dtype, 100, n, n, 3})).math, dtype);
    CHECK_EQUAL(KEY_OF(gpu_factor_by_reflections(&queue, &(ty_factor_plan){TY_QR, dtype, 100, 5, 3, 3})).math, dtype);
  }
  ty_factor_plan of_complex = {TY_QR, TY_COMPLEX64, 100, 5, 3, 3};
  CHECK_EQUAL(KEY_OF(gpu_factor_by_reflections(&queue, &of_complex)).math, TY_FLOAT32);
  CHECK_EQUAL(KEY_OF(gpu_factor_by_elimination(&queue, &(ty_factor_plan){TY_LU, TY_COMPLEX64, 100, 5, 3})).warps, 1);
  CHECK_EQUAL(KEY_OF(gpu_factor_by_elimination(&queue, &(ty_factor_plan){TY_LU, TY_FLOAT64, 100, 99, 99})).warps, 16);
  CHECK_EQUAL(KEY_OF(gpu_row_places(&queue, &(ty_row_places_plan){100, 5, 3})).kernel, GPU_KERNEL_follow_rows);
}

/* ---- Products ---- */

/* Of contiguous factors, but that b may be transposed, as a linear layer has it. */
static ty_product_plan product_of(ty_dtype dtype, int64_t m, int64_t n, int64_t k, bool transposed) {
  return (ty_product_plan){
      dtype, 1, m, n, k, {ADDRESS, false, k}, {ADDRESS, transposed, transposed ? k : n}, {ADDRESS, false, n}};
}

static void the_shape_and_the_dtype_choose_the_product(void) {
  enum { ROW = GPU_KERNEL_multiply_row, TILES = GPU_KERNEL_multiply, BLAS = GPU_KERNEL_COUNT };
  const struct {
    ty_dtype dtype;
    int m, n, k, kernel, width;
  } cases[] = {
      {TY_BFLOAT16, 1, 1000, 1024, ROW, 8},  {TY_FLOAT16, 1, 5001, 1001, ROW, 1}, {TY_FLOAT64, 9000, 1, 9000, ROW, 2},
      {TY_FLOAT32, 1, 9002, 9002, ROW, 2},   {TY_FLOAT16, 3, 2000, 1000, ROW, 8}, {TY_FLOAT32, 1, 1, 1 << 24, BLAS},
      {TY_FLOAT32, 100, 500, 800, TILES, 4}, {TY_BFLOAT16, 100, 500, 800, BLAS},  {TY_FLOAT16, 5, 5, 5, TILES, 1},
      {TY_FLOAT64, 64, 64, 64, TILES, 2},    {TY_FLOAT32, 999, 999, 999, BLAS},   {TY_INT8, 1000, 1000, 1000, TILES, 4},
      {TY_UINT64, 9999, 3, 9, TILES, 1}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_product_plan plan = product_of(cases[i].dtype, cases[i].m, cases[i].n, cases[i].k, i % 2);
    blas_calls = 0;
    gpu_key key = KEY_OF(gpu_product(&queue, &plan));
    CHECK_EQUAL(launches + blas_calls, 1);
    CHECK_EQUAL(blas_calls ? BLAS : key.kernel, cases[i].kernel);
    CHECK_EQUAL(blas_calls ? 0 : key.width, cases[i].width);
  }
  ty_product_plan dot = product_of(TY_INT32, 1, 1, 1 << 20, false);
  CHECK_EQUAL(KEY_OF(gpu_product(&queue, &dot)).operation, GPU_PARTIAL_SUMS);
}

/* op(product + addend), where the addend's rows lie `down` elements apart. */
static ty_fused_product_plan layer_of(ty_dtype dtype, int64_t m, int64_t n, int64_t down, ty_op_id op) {
  uint8_t math = (uint8_t)ty_math_dtype(dtype);
  ty_fused_product_plan fused = {product_of(dtype, m, n, 1024, true)};
  fused.after = (ty_chain){2,
                           1,
                           3,
                           2,
                           .stored = {1},
                           .numel = m * n,
                           .sizes = {n, m},
                           .operands = {matrix(dtype, 1, n), matrix(dtype, 1, n), matrix(dtype, 1, down)}};
  fused.after.links[0] = (ty_link){TY_OP_add, math, dtype, {2, 1}, {dtype, dtype}};
  fused.after.links[1] = (ty_link){op, math, dtype, {TY_CHAIN_OPERANDS}, {dtype}};
  fused.plan.c.data = fused.after.operands[1].data = NULL;
  return fused;
}

/* Weights of 4096 by 4096, in the formats up to a negative one. */
static ty_projections_plan projections_of(ty_dtype dtype, int64_t m, const int *formats) {
  ty_projections_plan plan = {dtype, m, 4096, ADDRESS, 4096};
  for (; *formats >= 0; formats++)
    plan.parts[plan.count++] = (ty_projection){4096, *formats == GPU_DENSE, {*formats, ADDRESS, true}, NULL, ADDRESS};
  return plan;
}

static void projections_take_every_format_in_half_a_multiprocessor(void) {
  const int formats[][4] = {{GPU_DENSE, -1}, {TY_Q4_0, TY_Q5_0, TY_Q8_0, -1}, {TY_Q4_K, TY_Q5_K, TY_Q6_K, -1}};
  for (int i = 0; i < 2 * TY_COUNT_OF(formats); i++) {
    ty_projections_plan plan = projections_of(i % 3 ? TY_BFLOAT16 : TY_FLOAT16, i % 2 ? 16 : 1, formats[i / 2]);
    CHECK(gpu_supports_projections(queue.device, &plan));
    gpu_key key = KEY_OF(gpu_projections(&queue, &plan));
    CHECK_EQUAL(key.tile_rows, plan.m);
    CHECK(2 * (key.shared_kib + 2) <= 228);
  }
}

static void a_pair_of_projections_takes_a_norm_and_a_chain(void) {
  ty_projections_plan plan = projections_of(TY_BFLOAT16, 1, (int[]){TY_Q4_K, TY_Q4_K, -1});
  plan.normalizes = true;
  plan.norm = (ty_normalize_plan){TY_RMS_NORM, plan.dtype, 1, plan.k, ADDRESS, .weight = ADDRESS};
  plan.after = layer_of(plan.dtype, 1, 4096, 4096, TY_OP_silu).after;
  plan.second_input = 2;
  plan.x = plan.after.operands[2].data = NULL;
  CHECK_EQUAL(KEY_OF(gpu_projections(&queue, &plan)).operation, GPU_RMS_NORMED_ROW);
  CHECK_EQUAL(chains_launched.in_role[GPU_CHAIN_AFTER].accesses[2], GPU_PASSED);
}

static void a_few_rows_read_packed_weights_in_any_dtype(void) {
  ty_quantized_product_plan plan = {TY_FLOAT32, 3, 100, 512, ADDRESS, 512, {TY_Q6_K, ADDRESS}, NULL, ADDRESS};
  CHECK(gpu_supports_quantized_product(queue.device, &plan));
  CHECK_EQUAL(KEY_OF(gpu_quantized_product(&queue, &plan)).kernel, GPU_KERNEL_multiply_quantized);
  plan.m = 20;
  CHECK(!gpu_supports_quantized_product(queue.device, &plan));
  plan.dtype = TY_BFLOAT16;
  CHECK_EQUAL(KEY_OF(gpu_quantized_product(&queue, &plan)).kernel, GPU_KERNEL_project_rows);
  CHECK_EQUAL(launches, 2);
}

static void own_products_take_any_chain_and_a_row_its_norm(void) {
  for (int m = 1; m <= 64; m *= 64) {
    ty_fused_product_plan fused = layer_of(TY_FLOAT32, m, 300, 300, TY_OP_relu);
    CHECK(gpu_supports_fused_product(queue.device, &fused));
    CHECK_EQUAL(KEY_OF(gpu_fused_product(&queue, &fused)).kernel,
                m == 1 ? GPU_KERNEL_multiply_row : GPU_KERNEL_multiply);
    fused.normalizes = true;
    CHECK_EQUAL(gpu_supports_fused_product(queue.device, &fused), m == 1);
  }
  for (ty_normalization rule = TY_LAYER_NORM; rule <= TY_RMS_NORM; rule++) {
    ty_fused_product_plan fused = {
        product_of(TY_BFLOAT16, 1, 3000, 1000, rule == TY_RMS_NORM), true, {rule, TY_BFLOAT16, 1, 1000, ADDRESS}};
    CHECK_EQUAL(KEY_OF(gpu_fused_product(&queue, &fused)).operation,
                rule == TY_LAYER_NORM ? GPU_LAYER_NORMED_ROW : GPU_RMS_NORMED_ROW);
  }
}

static void cublas_takes_only_a_row_and_the_gelu_of_halves(void) {
  ty_fused_product_plan fused = layer_of(TY_BFLOAT16, 1000, 1000, 0, TY_OP_gelu_tanh);
  fused.after.operands[2].data += GPU_WORD;
  CHECK(gpu_supports_fused_product(queue.device, &fused));
  CHECK_OK(gpu_fused_product(&queue, &fused));
  CHECK(blas_activation == TY_OP_gelu_tanh && blas_plan.bias == ADDRESS + GPU_WORD && blas_plan.c.data == ADDRESS);
  fused.after.operands[2] = matrix(TY_BFLOAT16, 0, 1);
  CHECK(!gpu_supports_fused_product(queue.device, &fused));
  fused = layer_of(TY_BFLOAT16, 1000, 1000, 1000, TY_OP_gelu_tanh);
  CHECK(!gpu_supports_fused_product(queue.device, &fused));
  fused = layer_of(TY_BFLOAT16, 1000, 1000, 0, TY_OP_relu);
  CHECK(!gpu_supports_fused_product(queue.device, &fused));
  fused = layer_of(TY_FLOAT32, 1000, 1000, 0, TY_OP_gelu_tanh);
  CHECK(!gpu_supports_fused_product(queue.device, &fused));
  fused.after.link_count = 1;
  fused.after.stored[0] = 0;
  CHECK(gpu_supports_fused_product(queue.device, &fused));
}

static void hopper_takes_any_chain_after_a_product_of_halves_that_fills_the_card(void) {
  for (int i = 0; i < 2; i++) {
    ty_fused_product_plan fused = layer_of(i ? TY_FLOAT16 : TY_BFLOAT16, 16384, 3072, 3072, TY_OP_gelu_tanh);
    if (i) fused.plan.b = (ty_matrix){ADDRESS, false, 3072};
    fused.plan.alpha = bits_of_float(1);
    if (i) fused.after.links[0].input_dtypes[0] = TY_FLOAT32, fused.after.operands[2] = matrix(TY_FLOAT32, 1, 3072);
    CHECK(gpu_supports_fused_product(queue.device, &fused));
    CHECK_EQUAL(KEY_OF(gpu_fused_product(&queue, &fused)).kernel, GPU_KERNEL_multiply_on_hopper);
    is_hopper = false;
    CHECK(!gpu_supports_fused_product(queue.device, &fused));
    is_hopper = true;
  }
}

/* ---- Layers ---- */

static gpu_key pool_with(ty_dtype dtype, bool spreads, const char *guide, int stride) {
  ty_slide slide = {8, 6 / stride + 1, 2, stride, 0, 1};
  return KEY_OF(gpu_pool(&queue, &(ty_pool_plan){dtype, spreads, true, 3, slide, slide, ADDRESS, guide, ADDRESS}));
}

static void only_overlapping_maxima_are_noted_before_they_spread(void) {
  CHECK_EQUAL(pool_with(TY_FLOAT16, false, NULL, 2).operation, GPU_TAKE_MEAN);
  CHECK_EQUAL(pool_with(TY_FLOAT32, true, ADDRESS, 2).operation, GPU_SPREAD_MAXIMUM);
  CHECK_EQUAL(pool_with(TY_FLOAT64, true, ADDRESS, 1).operation, GPU_NOTE_MAXIMUM);
}

static void pooling_with_channels_last_takes_packs(void) {
  for (int kind = 0; kind < 6; kind++) {
    ty_slide slide = {8, 3, 3 + kind % 2, 2, 0, 1};
    const char *guides[] = {NULL, ADDRESS, ADDRESS + GPU_WORD};
    ty_pool_plan plan = {TY_BFLOAT16, kind >= 3, true, 24, slide, slide, ADDRESS, guides[kind % 3], ADDRESS, 24, true};
    CHECK_EQUAL(KEY_OF(gpu_pool(&queue, &plan)).width, 8);
  }
}

static int launches_to_resize(ty_dtype dtype, int filter, int taps, bool transposed, bool has_channels_last) {
  ty_resized_axis axis = {300, 600, 0.5, filter, taps, taps};
  ty_pass_order order = dtype == TY_UINT8 ? TY_DOWN_FIRST : TY_ANY_ORDER;
  ty_resample_plan plan = {dtype, transposed, order, axis, axis, 24, ADDRESS, ADDRESS, 24, has_channels_last};
  launches = 0;
  CHECK_OK(gpu_resample(&queue, &plan));
  return launches;
}

static void resizing_mixes_both_axes_at_once_unless_windows_are_wide(void) {
  CHECK_EQUAL(launches_to_resize(TY_FLOAT16, TY_NEAREST, 1, false, false), 1);
  CHECK_EQUAL(launches_to_resize(TY_UINT8, TY_CUBIC, 2, false, false), 2);
  CHECK_EQUAL(launches_to_resize(TY_BFLOAT16, TY_LANCZOS, 9, true, true), 4);
}

/* Adds an array to its first input, or if it comes before a kernel, to itself. */
static ty_chain residual_chain(ty_dtype dtype, int64_t count, bool comes_before) {
  ty_chain chain = chain_over(count, 1, 1);
  for (int i = 0; i < 3; i++)
    add_operand(&chain, i == !comes_before ? (ty_plan_operand){.dtype = dtype} : matrix(dtype, 1, 0));
  add_link(&chain, TY_OP_add, ty_math_dtype(dtype), dtype, 1, 2);
  return chain;
}

static void batch_norm_goes_down_columns_unless_planes_are_long(void) {
  const struct {
    ty_dtype dtype;
    int images, channels, area, width;
    bool columns;
  } cases[] = {{TY_BFLOAT16, 100000, 64, 1, 8, true},
               {TY_FLOAT16, 128, 32, 49, 8, true},
               {TY_FLOAT64, 128, 3, 1, 1, true},
               {TY_FLOAT32, 128, 32, 784, 4, false},
               {TY_BFLOAT16, 2, 32, 49, 1, false}};
  for (int i = 0; i < 2 * TY_COUNT_OF(cases); i++) {
    __typeof__(cases[0]) one = cases[i / 2];
    int64_t count = (int64_t)one.images * one.channels * one.area;
    ty_fused_batch_norm_plan fused = {{one.dtype, {one.images, one.channels, one.area, true, .x = ADDRESS}}};
    if (i % 2) fused.plan.job.gradient = ADDRESS;
    if (i % 4 < 2) *(i % 2 ? &fused.before : &fused.after) = residual_chain(one.dtype, count, i % 2);
    gpu_key key = KEY_OF(gpu_fused_batch_norm(&queue, &fused));
    CHECK(key.width == one.width && key.columns == one.columns && launches == 3);
  }
}

static void shallow_convolutions_take_a_norm_and_a_chain(void) {
  ty_slide slide = {8, 8, 3, 1, 1, 1};
  ty_fused_convolve_plan fused = {{{TY_CONV_OUTPUT, TY_BFLOAT16, 16, 128, 1, slide, slide, true}, 1}, true};
  fused.after = residual_chain(TY_BFLOAT16, 8192, false);
  CHECK(gpu_supports_fused_convolve(queue.device, &fused));
  CHECK_EQUAL(KEY_OF(gpu_fused_convolve(&queue, &fused)).tile, 128);
  fused.plan.convolution.filters = 64;
  CHECK_EQUAL(KEY_OF(gpu_fused_convolve(&queue, &fused)).tile, 64);
  fused.plan.convolution.channels = 256;
  CHECK(!gpu_supports_fused_convolve(queue.device, &fused));
  ty_convolve_plan stem = {{TY_CONV_OUTPUT, TY_FLOAT16, 3, 64, 1, slide, slide, true}, 1};
  CHECK_EQUAL(KEY_OF(gpu_convolve(&queue, &stem)).kernel, GPU_KERNEL_pad_channels);
  CHECK_EQUAL(launches, 2);
}

static void depthwise_convolution_has_kernels_for_all_three_arrays(void) {
  for (int i = 0; i < 2 * TY_CONV_ARRAYS; i++) {
    ty_slide slide = {14, 7 << i % 2, i % 2 ? 7 : 3, 2 - i % 2, i % 2 ? 3 : 1, 1};
    ty_convolve_plan plan = {{i / 2, TY_BFLOAT16, 96, 96, 96, slide, slide, true}, 2, {ADDRESS, ADDRESS, ADDRESS}};
    CHECK_EQUAL(KEY_OF(gpu_convolve(&queue, &plan)).width, 4);
    plan.convolution.has_channels_last = false;
    plan.convolution.dtype = TY_FLOAT32;
    if (i % 2) CHECK_EQUAL(KEY_OF(gpu_convolve(&queue, &plan)).width, 1);
  }
  ty_slide slide = {8, 8, 3, 1, 1, 1};
  ty_fused_convolve_plan fused = {{{TY_CONV_OUTPUT, TY_FLOAT16, 32, 32, 32, slide, slide, true}, 1}, true};
  fused.after = residual_chain(TY_FLOAT16, 2048, false);
  CHECK_EQUAL(KEY_OF(gpu_fused_convolve(&queue, &fused)).kernel, GPU_KERNEL_convolve_depthwise);
}

static void cross_entropy_takes_two_launches_each_way(void) {
  for (int backward = 0; backward < 2; backward++) {
    ty_dtype dtype = backward ? TY_FLOAT32 : TY_BFLOAT16;
    launches = 0;
    ty_cross_entropy_plan loss = {dtype, TY_UINT8, TY_FLOAT32, TY_LOSS_MEAN, 128, backward ? 1000 : 10};
    *(backward ? &loss.of_logits : &loss.losses) = ADDRESS;
    CHECK_OK(gpu_cross_entropy(&queue, &loss));
    CHECK_EQUAL(launches, 2);
  }
}

/* The first kernel, or GPU_KERNEL_COUNT if the plan is turned down. */
static ty_attend_plan attention_of(ty_dtype dtype, int64_t queries, int64_t head_dim) {
  ty_batched rows = {ADDRESS, {1024 * head_dim}, head_dim, 1};
  static int turn;
  ty_dtype of_mask = (ty_dtype[]){TY_BOOL, dtype, ty_math_dtype(dtype)}[turn++ % 3];
  ty_batched mask = {ADDRESS, {0}, turn % 2 * 1024, 1};
  return (ty_attend_plan){dtype,    true, of_mask, {2, 1, 1}, queries, 1024, head_dim,
                          head_dim, rows, rows,    rows,      mask,    rows, 0.125};
}

static int attend_with(ty_attend_plan plan) {
  return gpu_supports_attend(queue.device, &plan) ? KEY_OF(gpu_attend(&queue, &plan)).kernel : GPU_KERNEL_COUNT;
}

static int attend_back_with(ty_attend_plan forward) {
  ty_attend_gradient_plan plan = {forward, forward.q, forward.q, forward.q, forward.q};
  if (!gpu_supports_attend_gradient(queue.device, &plan)) return GPU_KERNEL_COUNT;
  return KEY_OF(gpu_attend_gradient(&queue, &plan)).kernel;
}

static void the_queries_and_the_dtype_choose_the_attention(void) {
  CHECK_EQUAL(attend_with(attention_of(TY_BFLOAT16, 1, 64)), GPU_KERNEL_attend_by_query);
  CHECK_EQUAL(attend_with(attention_of(TY_BFLOAT16, 1024, 32)), GPU_KERNEL_attend_on_hopper);
  ty_attend_plan padded = attention_of(TY_BFLOAT16, 256, 64);
  padded.batches[0] = 132, padded.mask.row_step = 0;
  CHECK_EQUAL(attend_with(padded), GPU_KERNEL_attend_on_hopper);
  CHECK_EQUAL(attend_with(attention_of(TY_FLOAT16, 1024, 7)), GPU_KERNEL_attend_in_tiles);
  CHECK_EQUAL(attend_with(attention_of(TY_FLOAT32, 1024, 64)), GPU_KERNEL_attend_in_tiles);
  CHECK_EQUAL(attend_with(attention_of(TY_FLOAT64, 1, 64)), GPU_KERNEL_attend_by_query);
  CHECK_EQUAL(attend_with(attention_of(TY_FLOAT64, 1024, 64)), GPU_KERNEL_COUNT);
  CHECK_EQUAL(attend_back_with(attention_of(TY_FLOAT16, 1024, 128)), GPU_KERNEL_find_query_terms);
  CHECK_EQUAL(attend_back_with(attention_of(TY_FLOAT32, 1024, 256)), GPU_KERNEL_COUNT);
}

static void older_cards_fuse_attention_and_its_gradient(void) {
  ty_attend_plan dropping = attention_of(TY_BFLOAT16, 1024, 32);
  dropping.dropout.seed = ADDRESS;
  is_hopper = false;
  CHECK_EQUAL(attend_with(dropping), GPU_KERNEL_attend_in_tiles);
  CHECK_EQUAL(attend_back_with(dropping), GPU_KERNEL_attend_back_to_queries);
  CHECK_EQUAL(attend_back_with(attention_of(TY_FLOAT16, 1024, 256)), GPU_KERNEL_attend_back_to_queries);
  is_hopper = true;
}

/* Eight groups of four heads, with a length. */
static ty_attend_plan cached_attention_of(ty_dtype dtype, int64_t queries, int64_t slots, int64_t head_dim) {
  ty_batched own = {ADDRESS, {head_dim, 4 * head_dim}, 32 * head_dim, 1};
  ty_batched shared = {ADDRESS, {0, slots * head_dim}, head_dim, 1};
  return (ty_attend_plan){dtype,      true, TY_BOOL, {4, 8, 1}, queries,       slots, head_dim,
                          head_dim,   own,  shared,  shared,    .result = own, 0.125, .length = {ADDRESS},
                          "attention"};
}

static void with_a_length_only_few_or_many_queries_choose_the_attention(void) {
  const struct {
    ty_dtype dtype;
    int head_dim, queries[2], kernel, launches;
  } cases[] = {{TY_BFLOAT16, 64, {1, 4}, GPU_KERNEL_attend_by_group, 1},
               {TY_BFLOAT16, 64, {5, 2048}, GPU_KERNEL_clear_tickets, 2},
               {TY_FLOAT32, 64, {1, 4}, GPU_KERNEL_attend_by_query, 2},
               {TY_FLOAT32, 64, {5, 2048}, GPU_KERNEL_attend_in_tiles, 1},
               {TY_FLOAT32, 256, {1, 2048}, GPU_KERNEL_attend_by_query, 2}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    gpu_key keys[2];
    for (int j = 0; j < 2; j++) {
      ty_attend_plan plan = cached_attention_of(cases[i].dtype, cases[i].queries[j], 1024 << 5 * j, cases[i].head_dim);
      CHECK_EQUAL(attend_with(plan), cases[i].kernel);
      CHECK_EQUAL(launches, cases[i].launches);
      keys[j] = last_launched;
    }
    CHECK(memcmp(&keys[0], &keys[1], sizeof keys[0]) == 0);
  }
  CHECK_EQUAL(attend_back_with(cached_attention_of(TY_BFLOAT16, 64, 1024, 64)), GPU_KERNEL_attend_back_to_queries);
  is_hopper = false;
  CHECK_EQUAL(attend_with(cached_attention_of(TY_FLOAT16, 1, 1024, 200)), GPU_KERNEL_attend_by_group);
  CHECK_EQUAL(last_launched.kernel, GPU_KERNEL_merge_groups);
  is_hopper = true;
}

static void rope_takes_packs_where_the_pairs_allow(void) {
  const struct {
    ty_dtype dtype;
    int pairs, width;
  } cases[] = {{TY_BFLOAT16, 32, 4}, {TY_FLOAT32, 5, 1}, {TY_FLOAT64, 8, 2}};
  for (int i = 0; i < TY_COUNT_OF(cases); i++) {
    ty_rope_plan plan = {cases[i].dtype,
                         TY_FLOAT64,
                         i % 2,
                         false,
                         1,
                         1,
                         64,
                         cases[i].pairs,
                         .base = 100,
                         .part_count = 1,
                         .parts = {{{ADDRESS, 0, 64}, {ADDRESS, 0, 64}, 8, true}}};
    CHECK_EQUAL(KEY_OF(gpu_rope(&queue, &plan)).width, cases[i].width);
  }
}

/* A kernel that needs more of its key than this has to be launched by a test above. */
static void spectra_are_mirrored_and_made_hermitian(void) {
  CHECK_OK(gpu_launch(&queue, gpu_key_of(GPU_KERNEL_finish_spectrum, GPU_MIRROR_SPECTRUM, TY_FLOAT32), 1, NULL));
  CHECK_OK(gpu_launch(&queue, gpu_key_of(GPU_KERNEL_finish_spectrum, GPU_MAKE_HERMITIAN, TY_FLOAT64), 1, NULL));
}

static void every_other_kernel_compiles_for_float32(void) {
  for (gpu_kernel_id kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++) {
    gpu_key key = gpu_key_of(kernel, 0, TY_FLOAT32);
    key.width = key.steps = 1;
    if (!compiled[kernel]) CHECK_OK(gpu_launch(&queue, key, 1, NULL));
  }
}

/* ---- Users' kernels ---- */

static ty_status compile_users(const char *text, const char *name, gpu_binary *binary) {
  char *source;
  TY_TRY(gpu_user_source(text, name, &source));
  ty_status status = gpu_compile(&(gpu_program){source, name, 90, true}, binary);
  free(source);
  return status;
}

static void the_compiler_describes_the_parameters(void) {
  const char *kernels[][2] = {
      {"__global__ void f(const float *__restrict__ a, unsigned short b, void *c) {}", "f"},
      {"#define Type 1\nextern \"C\" __global__ void f(float const *, const unsigned short, void *) {} // \\", "f"},
      {"namespace n { template <class T> __global__ void f(const volatile T *, unsigned short, void *) {} }",
       "n::f<float>"}};
  const int described[] = {0, 3, 0, 0, 'f', 4, 1, 1, 'u', 2, 0, 0, 0, 0, 1, 0};
  for (int i = 0; i < TY_COUNT_OF(kernels); i++) {
    gpu_binary binary;
    CHECK_OK(compile_users(kernels[i][0], kernels[i][1], &binary));
    CHECK(memmem(binary.bytes, binary.size, described, sizeof described));
    free(binary.bytes);
  }
}

static void errors_point_into_the_users_text(void) {
  gpu_binary binary;
  CHECK_FAILS(compile_users("\n__global__ void f() { x = 1; }", "f", &binary), TY_BAD_ARGUMENT, "source(2): error");
  CHECK_FAILS(compile_users("__global__ void f() {}", "other", &binary), TY_BAD_ARGUMENT, "\"other\" is undefined");
  CHECK_FAILS(compile_users("__device__ void f() {}", "f", &binary), TY_BAD_ARGUMENT, "__global__");
  CHECK_FAILS(compile_users("__global__ void f() {}", "f)> x; //", &binary), TY_BAD_ARGUMENT, "a kernel's name");
}

/* ---- The cache ---- */

static char folder[] = "/tmp/tycho-kernels-XXXXXX";

static void cache_in(const char *below) {
  char path[sizeof folder + 32];
  snprintf(path, sizeof path, "%s/%s", folder, below);
  CHECK_EQUAL(setenv("XDG_CACHE_HOME", path, 1), 0);
}

/* Compiles one kernel, and checks that it comes out the same every time. */
static void compile_sample(void) {
  static gpu_hash first;
  gpu_binary binary;
  CHECK_OK(compile_users("__global__ void f(int *x) { *x = 1; }", "f", &binary));
  gpu_hash hash = gpu_hash_more(0, binary.bytes, binary.size);
  free(binary.bytes);
  if (!first) first = hash;
  CHECK(hash == first);
}

/* Compiles the sample, and tells whether that replaced the file, as a miss does. */
static bool sample_misses(const char *path) {
  struct stat before, after;
  CHECK_EQUAL(stat(path, &before), 0);
  compile_sample();
  CHECK_EQUAL(stat(path, &after), 0);
  return before.st_ino != after.st_ino;
}

static void a_cached_kernel_is_reused_unless_it_is_damaged(void) {
  char pattern[sizeof folder + 32];
  glob_t found;
  cache_in("not/yet/there");
  compile_sample();
  snprintf(pattern, sizeof pattern, "%s/tycho/*", getenv("XDG_CACHE_HOME"));
  CHECK_EQUAL(glob(pattern, 0, NULL, &found), 0);
  CHECK_EQUAL(found.gl_pathc, 1);
  const char *path = found.gl_pathv[0];
  CHECK(!sample_misses(path));

  FILE *file = fopen(path, "r+");
  CHECK(file && fseek(file, 100, SEEK_SET) == 0 && fputs("damage", file) >= 0 && fclose(file) == 0);
  CHECK(sample_misses(path));
  for (off_t size = 0; size <= 1000; size += 1000) {
    CHECK_EQUAL(truncate(path, size), 0);
    CHECK(sample_misses(path));
  }
  CHECK(!sample_misses(path));
  globfree(&found);
}

static void a_cache_that_cannot_be_written_is_harmless(void) {
  CHECK_EQUAL(setenv("XDG_CACHE_HOME", "/dev/null", 1), 0);
  compile_sample();
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position) {
  (void)facts, (void)kind, (void)position;
  return remove(path);
}

int main(void) {
  CHECK(mkdtemp(folder));
  ty_set_scratch_source(no_scratch);
  cache_in("all");
  RUN(every_operation_compiles, NO_GPU);
  RUN(complex_maps_compile, NO_GPU);
  RUN(complex_products_compile, NO_GPU);
  RUN(every_dtype_can_be_cast_from_and_to, NO_GPU);
  RUN(each_layout_gets_its_kind_of_access, NO_GPU);
  RUN(a_chain_computes_in_every_dtype_at_once, NO_GPU);
  RUN(sizes_and_values_are_no_part_of_a_chains_kernel, NO_GPU);
  RUN(the_largest_chain_turns_only_the_inputs_that_fit, NO_GPU);
  RUN(chains_stand_on_both_sides_of_every_kind_of_reduction, NO_GPU);
  RUN(a_stencil_shares_its_loads_among_rows, NO_GPU);
  RUN(a_chain_of_broadcast_inputs_is_folded_in_patches, NO_GPU);
  RUN(rows_are_gathered_in_the_widest_words, NO_GPU);
  RUN(reductions_use_packs_and_split_long_axes, NO_GPU);
  RUN(spreads_and_lengths_take_one_pass, NO_GPU);
  RUN(products_reduce_like_sums, NO_GPU);
  RUN(a_row_that_fits_registers_is_normalized_in_one_launch, NO_GPU);
  RUN(the_gradient_of_rows_sums_for_the_parameters_in_a_second_launch, NO_GPU);
  RUN(softmax_takes_columns_in_the_packs_that_they_allow, NO_GPU);
  RUN(distances_between_few_long_rows_are_split, NO_GPU);
  RUN(chains_stand_on_both_sides_of_rows_that_fit_registers, NO_GPU);
  RUN(short_columns_get_their_extremes_and_positions_at_once, NO_GPU);
  RUN(each_layout_gets_its_kind_of_scan, NO_GPU);
  RUN(the_length_and_what_is_kept_choose_the_sort, NO_GPU);
  RUN(long_lines_take_a_launch_for_each_stage, NO_GPU);
  RUN(each_edge_compiles, NO_GPU);
  RUN(short_channels_take_one_launch, NO_GPU);
  RUN(only_integers_are_accumulated_atomically, NO_GPU);
  RUN(extremes_are_accumulated_atomically_and_products_in_order, NO_GPU);
  RUN(reversing_and_claiming_compile, NO_GPU);
  RUN(searches_medians_and_triangles_compile, NO_GPU);
  RUN(few_bins_are_counted_in_shared_memory, NO_GPU);
  RUN(every_update_compiles, NO_GPU);
  RUN(every_fill_compiles, NO_GPU);
  RUN(every_distribution_compiles, NO_GPU);
  RUN(a_long_mask_is_counted_first, NO_GPU);
  RUN(the_shape_and_the_dtype_choose_the_product, NO_GPU);
  RUN(projections_take_every_format_in_half_a_multiprocessor, NO_GPU);
  RUN(a_pair_of_projections_takes_a_norm_and_a_chain, NO_GPU);
  RUN(a_few_rows_read_packed_weights_in_any_dtype, NO_GPU);
  RUN(own_products_take_any_chain_and_a_row_its_norm, NO_GPU);
  RUN(cublas_takes_only_a_row_and_the_gelu_of_halves, NO_GPU);
  RUN(hopper_takes_any_chain_after_a_product_of_halves_that_fills_the_card, NO_GPU);
  RUN(small_factorizations_compile_for_both_floats, NO_GPU);
  RUN(only_overlapping_maxima_are_noted_before_they_spread, NO_GPU);
  RUN(pooling_with_channels_last_takes_packs, NO_GPU);
  RUN(resizing_mixes_both_axes_at_once_unless_windows_are_wide, NO_GPU);
  RUN(batch_norm_goes_down_columns_unless_planes_are_long, NO_GPU);
  RUN(shallow_convolutions_take_a_norm_and_a_chain, NO_GPU);
  RUN(depthwise_convolution_has_kernels_for_all_three_arrays, NO_GPU);
  RUN(cross_entropy_takes_two_launches_each_way, NO_GPU);
  RUN(the_queries_and_the_dtype_choose_the_attention, NO_GPU);
  RUN(older_cards_fuse_attention_and_its_gradient, NO_GPU);
  RUN(with_a_length_only_few_or_many_queries_choose_the_attention, NO_GPU);
  RUN(rope_takes_packs_where_the_pairs_allow, NO_GPU);
  RUN(spectra_are_mirrored_and_made_hermitian, NO_GPU);
  RUN(every_other_kernel_compiles_for_float32, NO_GPU);
  RUN(the_compiler_describes_the_parameters, NO_GPU);
  RUN(errors_point_into_the_users_text, NO_GPU);
  RUN(a_cached_kernel_is_reused_unless_it_is_damaged, NO_GPU);
  RUN(a_cache_that_cannot_be_written_is_harmless, NO_GPU);
  nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  return finish();
}
