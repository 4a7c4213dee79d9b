/* What the C of a declaration in lua/tycho/ops can call, beside the engine. The functions are in binding/ops, in files
 * named for families. One that is given a `call` reads from it what it has not been given. An `int` is a stack index.
 */
#pragma once

#include "binding/complex_values.h"
#include "binding/quantized.h"
#include "ops/arranging/diagonals.h"
#include "ops/attention/attention.h"
#include "ops/elementwise/elementwise.h"
#include "ops/indexing/scatter.h"
#include "ops/linalg/saving.h"
#include "ops/losses/cross_entropy.h"
#include "ops/normalization/normalize.h"
#include "ops/random/distributions.h"
#include "ops/reductions/scan.h"
#include "ops/reductions/statistics.h"
#include "ops/sorting/bins.h"

#include <math.h>

/* `table` is that of tycho.core which gets it, or NULL for a tensor's methods. */
typedef struct {
  const char *table;
  function_row row;
} declared_row;

extern const declared_row declared_rows[];

/* ---- Bodies in Lua. Their arguments are pushed between these two. ---- */

void begin_lua_body(call *c);
ty_status end_lua_body(call *c);

/* ---- elementwise.c ---- */

/* For the operation that is the row's `variant`. */
ty_status map_operands(call *c);
#define MAP(name, ...) ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, out, result)

/* ---- reductions.c, sorting.c ---- */

ty_status push_verdict(call *c, ty_reduction reduction, const ty_shape *dims, bool keepdim);
ty_status norm_over(call *c, const ty_tensor *tensor, int dims, bool keepdim, bool has_p, double p, bool is_wide,
                    ty_tensor *out, ty_tensor **result);
/* Refuses a call that has left the dimension out, unless it is on a vector. */
int64_t dim_to_run_along(call *c, int64_t dim);
ty_status push_unique(call *c, bool has_inverse, bool has_counts);
ty_status push_median(call *c, const int64_t *dim, bool keepdim);

/* ---- indexing.c ---- */

ty_status push_indexed(call *c);
ty_status assign_indexed(call *c);
/* Refuses an argument that is given, and is not the position of a row of `weight`. */
void check_padding(call *c, ty_weight weight, int padding);
/* The shortcut of __index. */
int index_tensor(lua_State *L);

/* ---- arranging.c, views.c ---- */

ty_status roll_by(const ty_tensor *tensor, const ty_shape *shifts, const ty_shape *dims, ty_tensor **result);
ty_status pad_by(call *c, const ty_tensor *tensor, int amounts, int64_t mode, bool has_value, ty_operand value,
                 ty_tensor **result);
ty_status transpose_matrix(const ty_tensor *tensor, ty_tensor **result);
ty_status push_split(call *c, int sizes, int64_t dim);
ty_status push_chunks(call *c, int count, int64_t dim);
ty_status push_slices(call *c, int64_t dim);

/* ---- creation.c, copies.c ---- */

/* Where the options put a new tensor, which by default is on the device of `model`. */
ty_arena *arena_like(call *c, const ty_tensor *model);
ty_status full_of(const ty_shape *shape, ty_operand value, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
ty_status fill_with(ty_tensor *tensor, ty_operand value);
ty_status tensor_from(call *c, int values, ty_dtype dtype, ty_tensor **result);
ty_status tensor_from_bytes(call *c, int bytes, const ty_shape *shape, ty_dtype dtype, ty_tensor **result);
ty_status linspace_of(ty_scalar first, ty_scalar last, int64_t count, ty_dtype dtype, ty_arena *arena,
                      ty_tensor **result);
ty_device gpu_for(call *c, const ty_tensor *tensor, int index);
ty_status move_to(call *c, const ty_tensor *tensor, int target, ty_dtype dtype, bool non_blocking, ty_tensor **result);

/* ---- fft.c ---- */

/* A list that was not given is NULL. Without `dims`, it takes the last `count`, or for 0 as many as there are lengths.
 */
ty_status fft_over(ty_fft_kind kind, const ty_tensor *tensor, const ty_shape *n, const ty_shape *s,
                   const ty_shape *dims, int count, ty_fft_norm norm, ty_tensor **result);

/* ---- random.c ---- */

/* By default on the device of the parameters. */
ty_status draw_from(call *c, ty_distribution_rule rule, ty_generator *generator, const ty_operand *parameters,
                    const ty_shape *shape, ty_dtype dtype, ty_tensor **result);

/* ---- queries.c, reading.c ---- */

/* One for each dimension of the call's tensor, as a shape. */
ty_status push_sizes(call *c, const int64_t *sizes);
ty_status push_size(call *c, int64_t dim);
ty_status push_item(call *c);
ty_status push_element(call *c);
ty_scalar complex_at(call *c, int real, int imaginary);
ty_status set_element(call *c);
ty_status push_lists(call *c);

/* ---- Attention ---- */

static inline double usual_attention_scale(const ty_tensor *q) {
  const ty_shape *shape = ty_tensor_shape(q);
  return shape->ndim > 0 ? 1 / sqrt((double)shape->sizes[shape->ndim - 1]) : 1;
}

static inline bool is_a_tape_open(const call *c) { return c->state->tapes && lua_gettop(c->state->tapes) > 0; }
