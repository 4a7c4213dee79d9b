/* Tycho's engine: tensors and their memory, on the CPU and on CUDA GPUs.
 *
 * - A function that can fail returns a ty_status. On failure it has changed no tensor, owes the caller nothing, and
 *   ty_error_message() says why. The others cannot fail. The engine never prints, raises or aborts.
 * - Arguments are borrowed for the length of the call, and pointers must not be NULL, unless a comment says otherwise.
 * - What a ty_X_new gives is the caller's, to pass once to ty_X_free or ty_X_release, which also take NULL.
 * - A pointer that is returned is borrowed. It lasts as long as the object asked, or else as long as the process.
 * - Positions and dimensions count from 1, and from -1 at the end, as they do in Lua.
 * - A `ty_tensor **result` receives a new handle, which the caller frees with ty_free. Where a function also takes
 *   `out` and that is not NULL, the values go there instead, and `result` is not used.
 * - Any thread may call any function. Threads may share a tensor as long as none writes it while another uses it.
 *
 * A program that was built against this header runs with every later libtycho.so.0. Enums gain values only at their
 * end, so expect values that are not listed. Structs keep their size, and gain fields only in place of `spare`, which
 * the caller leaves zero, as an initialiser does. No other field has a default: an `epsilon` or a `scale` that is left
 * out is 0. Exported names that no header declares are the libraries' own, and may change. */
#ifndef TYCHO_H
#define TYCHO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define TY_VERSION "0.1.0"
#define TY_MAX_DIMS 16
#define TY_MAX_GPUS 32

/* ---- Errors ---- */

typedef enum { TY_OK, TY_BAD_ARGUMENT, TY_OUT_OF_MEMORY, TY_DEVICE_ERROR, TY_FILE_ERROR } ty_status;

/* The cause of this thread's last failure, valid until its next one. */
const char *ty_error_message(void);
/* The TY_VERSION that the library was built with. */
const char *ty_version(void);

/* ---- Plain values ---- */

typedef enum {
  TY_DEFAULT_DTYPE = -1, /* asks a function to choose */
  TY_BOOL,
  TY_INT8,
  TY_INT16,
  TY_INT32,
  TY_INT64,
  TY_UINT8,
  TY_UINT16,
  TY_UINT32,
  TY_UINT64,
  TY_FLOAT16,
  TY_BFLOAT16,
  TY_FLOAT32,
  TY_FLOAT64,
  TY_STRING
} ty_dtype;

const char *ty_dtype_name(ty_dtype dtype);
size_t ty_dtype_size(ty_dtype dtype);
ty_status ty_dtype_parse(const char *name, ty_dtype *dtype);

typedef enum { TY_CPU, TY_CUDA } ty_device_kind;

#define TY_CURRENT_GPU (-1)

typedef struct {
  ty_device_kind kind;
  int index; /* 0 for the CPU; a GPU's number or TY_CURRENT_GPU */
} ty_device;

const char *ty_device_name(ty_device device);
/* Reads "cpu", "cuda" or "cuda:N", and does not ask whether the device exists. */
ty_status ty_device_parse(const char *name, ty_device *device);

typedef struct {
  int ndim;
  int64_t sizes[TY_MAX_DIMS];
} ty_shape;

/* Fails for a negative size, and for more elements than a tensor can have. */
ty_status ty_shape_numel(const ty_shape *shape, int64_t *numel);

typedef enum { TY_SCALAR_BOOLEAN, TY_SCALAR_INTEGER, TY_SCALAR_FLOAT, TY_SCALAR_STRING } ty_scalar_kind;

/* One element outside a tensor. uint64 elements cross as integers, bit for bit. */
typedef struct {
  ty_scalar_kind kind;
  union {
    int64_t integer; /* 0 or 1 for a boolean */
    double real;
    const char *bytes; /* borrowed */
  };
  size_t length; /* of a string */
} ty_scalar;

typedef struct ty_tensor ty_tensor;

/* A tensor, or the scalar if `tensor` is NULL. */
typedef struct {
  const ty_tensor *tensor;
  ty_scalar scalar;
} ty_operand;

/* ---- Arenas: where tensors get their memory. A NULL arena argument means the default one for the CPU. ---- */

typedef struct ty_arena ty_arena;

#define TY_NO_LIMIT SIZE_MAX

typedef struct {
  ty_device device;
  bool pinned;   /* host memory that a GPU reads and writes directly */
  bool external; /* not from an arena */
  uint8_t spare[6];
} ty_location;

typedef struct {
  size_t in_use;   /* bytes asked for and not yet freed */
  size_t reserved; /* bytes held from the system */
  size_t peak_in_use, peak_reserved;
  size_t largest_free; /* the largest block to be had without asking the system */
  size_t limit;
  uint64_t allocs, frees, system_allocs;
  uint64_t spare[7];
} ty_arena_stats;

/* The default arena for that memory. It lives as long as the process, and releasing it does nothing. */
ty_status ty_arena_default(ty_device device, bool pinned, ty_arena **arena);
/* An arena of the caller's own. It goes once it is released and its last tensor is freed. */
ty_status ty_arena_new(ty_device device, bool pinned, ty_arena **arena);
void ty_arena_release(ty_arena *arena);
ty_location ty_arena_location(const ty_arena *arena);
ty_arena_stats ty_arena_get_stats(ty_arena *arena);
/* Caps the bytes in use at `limit`, and those reserved at `limit` rounded up to whole pages. */
void ty_arena_set_limit(ty_arena *arena, size_t limit);
void ty_arena_reset_peak(ty_arena *arena);
/* Waits for the streams that use freed blocks, and returns every idle page to the system. */
void ty_arena_trim(ty_arena *arena);
/* A raw buffer: an uninitialised vector of uint8. */
ty_status ty_arena_alloc(ty_arena *arena, int64_t bytes, ty_tensor **result);

/* Bytes in use in all arenas of the host (strings too), or of all GPUs. Cheap enough to ask after every operation. */
size_t ty_memory_in_use(ty_device_kind kind);
/* About how many more bytes the host, or the fullest GPU in use, could give. */
size_t ty_memory_room(ty_device_kind kind);
/* Trims every arena: the last resort after TY_OUT_OF_MEMORY, as one arena may hold what another needs. */
void ty_memory_trim(void);
/* Books what this thread allocates from now on under `site` (copied), or under nothing if it is NULL. */
ty_status ty_memory_trace(const char *site);
/* Writes each arena's use, and the sites that hold the most, as snprintf does. */
size_t ty_memory_report(bool with_sites, char *text, size_t capacity);

/* ---- Budgets: a cap on what one user of the engine may hold, across all arenas ---- */

typedef struct ty_budget ty_budget;

/* The limits are bytes, or TY_NO_LIMIT: on the host, pinned or not, and on all GPUs together. */
ty_status ty_budget_new(size_t host_limit, size_t gpu_limit, ty_budget **budget);
/* Adds an owner, who releases it too. */
void ty_budget_retain(ty_budget *budget);
/* It goes once it is released and all that the engine charged to it is freed. */
void ty_budget_release(ty_budget *budget);
size_t ty_budget_limit(const ty_budget *budget, ty_device_kind kind);
size_t ty_budget_in_use(const ty_budget *budget, ty_device_kind kind);
/* Charges the tensors, strings, arenas and profiles that this thread makes from now on to `budget`, or to none if it is
 * NULL. Past a limit, making them fails with TY_OUT_OF_MEMORY. The budget is borrowed while it is selected. */
void ty_budget_select(ty_budget *budget);
ty_budget *ty_budget_selected(void);
/* For memory of the caller's own. What was charged must be refunded before the budget is released. */
ty_status ty_budget_charge(ty_budget *budget, ty_device_kind kind, size_t bytes);
void ty_budget_refund(ty_budget *budget, ty_device_kind kind, size_t bytes);

/* ---- Handles ---- */

/* Frees the handle and sets it to NULL, so that a second call does nothing. Other handles keep the memory alive. */
void ty_free(ty_tensor **tensor);
/* A second handle on the same elements. */
ty_status ty_share(const ty_tensor *tensor, ty_tensor **result);
/* One that refuses every write, as do its views. */
ty_status ty_share_read_only(const ty_tensor *tensor, ty_tensor **result);

const ty_shape *ty_tensor_shape(const ty_tensor *tensor);
const int64_t *ty_tensor_strides(const ty_tensor *tensor); /* in elements */
int64_t ty_tensor_numel(const ty_tensor *tensor);
ty_dtype ty_tensor_dtype(const ty_tensor *tensor);
ty_location ty_tensor_location(const ty_tensor *tensor);
int64_t ty_tensor_byte_offset(const ty_tensor *tensor);
bool ty_tensor_is_contiguous(const ty_tensor *tensor);
bool ty_tensor_is_read_only(const ty_tensor *tensor);
bool ty_tensor_is_revoked(const ty_tensor *tensor);
/* NULL for no elements, for strings and for revoked memory. ty_begin_access orders its use against GPU work. */
void *ty_tensor_data(const ty_tensor *tensor);
ty_status ty_tensor_size(const ty_tensor *tensor, int64_t dim, int64_t *size);

/* ---- Creation ---- */

ty_status ty_empty(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
ty_status ty_zeros(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
ty_status ty_full(const ty_shape *shape, ty_scalar value, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
ty_status ty_eye(int64_t rows, int64_t columns, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* Both ends are included. */
ty_status ty_range(ty_scalar first, ty_scalar last, ty_scalar step, ty_dtype dtype, ty_arena *arena,
                   ty_tensor **result);
ty_status ty_linspace(double first, double last, int64_t count, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* Copies `bytes`, which must be exactly the size of the tensor. */
ty_status ty_from_bytes(const void *bytes, size_t size, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                        ty_tensor **result);
/* A tensor over the bytes of a contiguous tensor, from any offset, aligned or not. */
ty_status ty_from_buffer(const ty_tensor *buffer, int64_t byte_offset, const ty_shape *shape, ty_dtype dtype,
                         ty_tensor **result);

typedef struct {
  void *data;
  size_t bytes;
  ty_device device;
  bool pinned;
  bool read_only;
  /* Called once, on the thread that revokes the memory or frees the last tensor over it, when no GPU uses it; not if
   * ty_from_memory fails. With NULL the memory is borrowed, and must last until then. */
  void (*release)(void *context);
  void *context;
  uint64_t spare[4];
} ty_external_memory;

/* A tensor over the caller's memory. `strides` are in elements and not negative; NULL means contiguous. */
ty_status ty_from_memory(const ty_external_memory *memory, int64_t byte_offset, const ty_shape *shape,
                         const int64_t *strides, ty_dtype dtype, ty_tensor **result);
/* Takes back the memory under a tensor from ty_from_memory or DLPack, once the GPU is done with it. Every handle and
 * view over it then keeps its shape, fails whatever else is asked of it, and is still to be freed. For other threads
 * this counts as a write. It fails for an arena's memory, and while the memory is exported through DLPack. */
ty_status ty_revoke(ty_tensor *tensor);

/* These two go around the caller's own work on a tensor's memory. `stream` is a cudaStream_t of the tensor's GPU, or
 * for pinned memory of the current one. The first makes that stream, or with NULL this thread, wait for Tycho's work.
 * The second makes Tycho's later work wait for what is now queued on the stream; there NULL is the default stream. */
ty_status ty_begin_access(const ty_tensor *tensor, void *stream);
ty_status ty_end_access(const ty_tensor *tensor, void *stream);

/* ---- Random numbers: one seed gives the same on every device. A NULL generator means the process's own. ---- */

typedef struct ty_generator ty_generator;

ty_status ty_generator_new(uint64_t seed, ty_generator **generator);
void ty_generator_free(ty_generator *generator);
void ty_seed(ty_generator *generator, uint64_t seed);
ty_status ty_rand(ty_generator *generator, const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
ty_status ty_randn(ty_generator *generator, const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* Both ends are included. */
ty_status ty_randint(ty_generator *generator, int64_t low, int64_t high, const ty_shape *shape, ty_dtype dtype,
                     ty_arena *arena, ty_tensor **result);
ty_status ty_randperm(ty_generator *generator, int64_t count, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* Draws `count` positions from each row of `weights`, a vector or a matrix. */
ty_status ty_multinomial(ty_generator *generator, const ty_tensor *weights, int64_t count, bool replacement,
                         ty_tensor **result);

/* ---- Elements. These wait for pending GPU work. A string that is read stays valid until the tensor changes. ---- */

ty_status ty_item(const ty_tensor *tensor, ty_scalar *value);
ty_status ty_get(const ty_tensor *tensor, const int64_t *positions, int count, ty_scalar *value);
ty_status ty_set(ty_tensor *tensor, const int64_t *positions, int count, ty_scalar value);
/* Reads or writes `count` elements of a contiguous CPU tensor, after skipping `skip`. A write stops at the first value
 * that does not fit. */
ty_status ty_read_scalars(const ty_tensor *tensor, int64_t skip, int64_t count, ty_scalar *values);
ty_status ty_write_scalars(ty_tensor *tensor, int64_t skip, int64_t count, const ty_scalar *values);
/* Copies all elements, in row-major order, to or from host memory of exactly their size. */
ty_status ty_read_bytes(const ty_tensor *tensor, void *bytes, size_t size);
ty_status ty_write_bytes(ty_tensor *tensor, const void *bytes, size_t size);

/* ---- Copies and moves. `non_blocking` returns without waiting for a copy between a GPU and pinned memory. ---- */

/* Broadcasts and casts `source`, from any device. */
ty_status ty_copy(ty_tensor *target, const ty_tensor *source, bool non_blocking);
ty_status ty_fill(ty_tensor *target, ty_scalar value);
/* A contiguous copy with that dtype, in `arena`; with NULL, in the default arena of the tensor's device. */
ty_status ty_clone(const ty_tensor *tensor, ty_dtype dtype, ty_arena *arena, bool non_blocking, ty_tensor **result);
/* These give a handle on the same memory when nothing has to change. */
ty_status ty_to(const ty_tensor *tensor, ty_device device, ty_dtype dtype, bool non_blocking, ty_tensor **result);
ty_status ty_pin(const ty_tensor *tensor, ty_tensor **result);
ty_status ty_contiguous(const ty_tensor *tensor, ty_tensor **result);

/* ---- Views ---- */

/* One size may be -1. ty_reshape and ty_flatten copy where the strides allow no view; ty_view fails there. */
ty_status ty_view(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result);
ty_status ty_reshape(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result);
ty_status ty_flatten(const ty_tensor *tensor, int64_t first_dim, int64_t last_dim, ty_tensor **result);
ty_status ty_transpose(const ty_tensor *tensor, int64_t dim, int64_t other_dim, ty_tensor **result);
ty_status ty_permute(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result);
/* Drops those of `dims` whose size is 1; a count of 0 means all dimensions. */
ty_status ty_squeeze(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result);
ty_status ty_unsqueeze(const ty_tensor *tensor, int64_t dim, ty_tensor **result);
/* A size of -1 keeps that dimension. */
ty_status ty_expand(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result);
ty_status ty_narrow(const ty_tensor *tensor, int64_t dim, int64_t first, int64_t length, ty_tensor **result);
ty_status ty_select(const ty_tensor *tensor, int64_t dim, int64_t position, ty_tensor **result);
ty_status ty_unfold(const ty_tensor *tensor, int64_t dim, int64_t size, int64_t step, ty_tensor **result);
ty_status ty_diagonal(const ty_tensor *tensor, int64_t offset, int64_t dim, int64_t other_dim, ty_tensor **result);

/* ---- Indexing ---- */

typedef enum { TY_INDEX_ALL, TY_INDEX_POSITION, TY_INDEX_RANGE, TY_INDEX_TENSOR } ty_index_kind;

/* What to take of one dimension; a mask covers as many dimensions as it has. */
typedef struct {
  ty_index_kind kind;
  int64_t first, last, step; /* a position is `first` alone */
  const ty_tensor *tensor;   /* positions or a mask */
} ty_index_entry;

/* A view, or a copy if an entry is a tensor. */
ty_status ty_index(const ty_tensor *tensor, const ty_index_entry *entries, int count, ty_tensor **result);
ty_status ty_index_assign(ty_tensor *tensor, const ty_index_entry *entries, int count, ty_operand value);
ty_status ty_index_select(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out,
                          ty_tensor **result);
ty_status ty_gather(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out, ty_tensor **result);
/* The elements where the mask, broadcast with the tensor, is true. */
ty_status ty_masked_select(const ty_tensor *tensor, const ty_tensor *mask, ty_tensor **result);
/* A row of positions for each element that is not zero. */
ty_status ty_nonzero(const ty_tensor *tensor, ty_tensor **result);

/* These give `tensor` with some elements replaced or added to. To work in place, pass it as `out` too. */
ty_status ty_scatter(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_operand source, ty_tensor *out,
                     ty_tensor **result);
ty_status ty_scatter_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                         ty_tensor *out, ty_tensor **result);
ty_status ty_index_copy(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                        ty_tensor *out, ty_tensor **result);
ty_status ty_index_add(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, const ty_tensor *source,
                       ty_scalar alpha, ty_tensor *out, ty_tensor **result);
ty_status ty_masked_fill(const ty_tensor *tensor, const ty_tensor *mask, ty_operand value, ty_tensor *out,
                         ty_tensor **result);

/* ---- Arranging ---- */

ty_status ty_cat(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result);
ty_status ty_stack(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result);
/* `repeats` lines up with the last dimensions. */
ty_status ty_tile(const ty_tensor *tensor, const ty_shape *repeats, ty_tensor **result);
/* A count of 0 flips all dimensions. */
ty_status ty_flip(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result);
/* With NULL for `dims`, the one shift rolls the elements in row-major order. */
ty_status ty_roll(const ty_tensor *tensor, const int64_t *shifts, const int64_t *dims, int count, ty_tensor **result);

typedef enum { TY_PAD_CONSTANT, TY_PAD_REFLECT, TY_PAD_REPLICATE, TY_PAD_CIRCULAR } ty_pad_mode;

/* `amounts` are before and after the last dimension, then the one before it, and so on. A negative one crops. */
ty_status ty_pad(const ty_tensor *tensor, const int64_t *amounts, int count, ty_pad_mode mode, ty_scalar value,
                 ty_tensor **result);
/* Zeros above or below a diagonal of each matrix: 0 is the main one, and 1 the one above it. */
ty_status ty_tril(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result);
ty_status ty_triu(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result);

/* ---- Labels: positions that count from 1 only ---- */

/* With -1 for `classes`, the largest label says how many there are. */
ty_status ty_one_hot(const ty_tensor *labels, int64_t classes, ty_tensor **result);
/* Element i counts the labels that are i, or adds their weights unless those are NULL. */
ty_status ty_bincount(const ty_tensor *labels, const ty_tensor *weights, int64_t min_length, ty_tensor **result);
ty_status ty_embedding(const ty_tensor *labels, const ty_tensor *weight, ty_tensor **result);

/* ---- Arithmetic ---- */

/* Operations are named as in Lua, and live as long as the process. */
typedef struct ty_op ty_op;

/* The elementwise operations, from 1; NULL past the last. Their order may change between releases. */
const ty_op *ty_elementwise_at(int position);
/* NULL if there is none of that name. */
const ty_op *ty_elementwise_named(const char *name);
const char *ty_op_name(const ty_op *op);
int ty_op_arity(const ty_op *op);
/* `operands` has ty_op_arity(op) entries. For an in-place operation, pass the first as `out` too. */
ty_status ty_elementwise(const ty_op *op, const ty_operand *operands, ty_tensor *out, ty_tensor **result);

/* ---- Reductions. A count of 0 reduces all dimensions. ---- */

typedef enum { TY_SUM, TY_MEAN, TY_MIN, TY_MAX, TY_ARGMIN, TY_ARGMAX, TY_PROD, TY_ANY, TY_ALL } ty_reduction;

/* `dtype` is that of a sum, mean or product, and otherwise TY_DEFAULT_DTYPE. */
ty_status ty_reduce(ty_reduction reduction, const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim,
                    ty_dtype dtype, ty_tensor *out, ty_tensor **result);
/* The squared deviations are divided by their number less `correction`. */
ty_status ty_var(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result);
ty_status ty_std(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result);
/* The p-norm of the elements as one vector. `p` may be 0 or infinite. */
ty_status ty_norm(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double p, ty_tensor *out,
                  ty_tensor **result);
ty_status ty_logsumexp(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, ty_tensor *out,
                       ty_tensor **result);

/* ---- Along one dimension ---- */

ty_status ty_cumsum(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
ty_status ty_cumprod(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
ty_status ty_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
ty_status ty_log_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result);
/* Over the last dimensions, as many as `weight` or `bias` has. Both may be NULL, which means the last alone. */
ty_status ty_layer_norm(const ty_tensor *tensor, const ty_tensor *weight, const ty_tensor *bias, double epsilon,
                        ty_tensor **result);
ty_status ty_rms_norm(const ty_tensor *tensor, const ty_tensor *weight, double epsilon, ty_tensor **result);

/* ---- Ordering. It is stable, and NaN is the largest. A result that is not wanted may be NULL, but for the first. ----
 */

ty_status ty_sort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **values, ty_tensor **positions);
ty_status ty_argsort(const ty_tensor *tensor, int64_t dim, bool descending, ty_tensor **positions);
ty_status ty_topk(const ty_tensor *tensor, int64_t k, int64_t dim, bool largest, ty_tensor **values,
                  ty_tensor **positions);
/* The distinct elements in ascending order, each element's position among them, and how often each occurs. */
ty_status ty_unique(const ty_tensor *tensor, ty_tensor **values, ty_tensor **inverse, ty_tensor **counts);

/* ---- Products ---- */

ty_status ty_matmul(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
ty_status ty_dot(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
/* beta * c + alpha * (a times b). With a beta of 0, c is not read. */
ty_status ty_addmm(const ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta,
                   ty_tensor *out, ty_tensor **result);
ty_status ty_outer(const ty_tensor *a, const ty_tensor *b, ty_tensor *out, ty_tensor **result);
/* x times the transpose of `weight`, plus `bias` unless that is NULL. */
ty_status ty_linear(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, ty_tensor **result);

/* ---- Layers and losses, on floats. Each `_gradient` takes the gradient of that function's result. ---- */

/* How a window slides over images: down, then across. */
typedef struct {
  int64_t size[2], stride[2], padding[2], dilation[2];
  int64_t groups;                 /* for a convolution, which takes its size from its weight */
  bool ceil_mode, counts_padding; /* for pooling */
  uint64_t spare[4];
} ty_window;

/* `bias` may be NULL. The gradients use `x` and `weight`, respectively, for their shape alone. */
ty_status ty_conv2d(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, const ty_window *window,
                    ty_tensor **result);
ty_status ty_conv2d_input_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                   const ty_window *window, ty_tensor **result);
ty_status ty_conv2d_weight_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                    const ty_window *window, ty_tensor **result);
/* Takes from each window of `x` the element where `guide` is largest; with NULL, where `x` is. */
ty_status ty_max_pool2d(const ty_tensor *x, const ty_tensor *guide, const ty_window *window, ty_tensor **result);
ty_status ty_max_pool2d_gradient(const ty_tensor *guide, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result);
ty_status ty_avg_pool2d(const ty_tensor *x, const ty_window *window, ty_tensor **result);
ty_status ty_avg_pool2d_gradient(const ty_tensor *x, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result);
/* Each element is 0 with probability p, and otherwise 1 / (1 - p). */
ty_status ty_dropout_mask(ty_generator *generator, double p, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                          ty_tensor **result);

typedef struct {
  bool training; /* uses the batch's own statistics, and blends them into the running ones unless those are NULL */
  double momentum, epsilon;
  uint64_t spare[4];
} ty_batch_norm_options;

/* Normalizes each channel, which is dimension 2. `weight` and `bias` may be NULL. */
ty_status ty_batch_norm(const ty_tensor *x, ty_tensor *running_mean, ty_tensor *running_variance,
                        const ty_tensor *weight, const ty_tensor *bias, const ty_batch_norm_options *options,
                        ty_tensor **result);
/* In training. */
ty_status ty_batch_norm_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient, double epsilon,
                                 ty_tensor **of_x, ty_tensor **of_weight, ty_tensor **of_bias);

typedef enum { TY_LOSS_MEAN, TY_LOSS_SUM, TY_LOSS_EACH } ty_loss_reduction;

typedef struct {
  ty_loss_reduction reduction;
  int64_t ignore_index;
  double label_smoothing;
  uint64_t spare[4];
} ty_entropy_options;

/* The classes are dimension 2 of `logits`, or its only one. `weight` has an element for each, or is NULL. */
ty_status ty_cross_entropy(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                           const ty_entropy_options *options, ty_tensor **result);
ty_status ty_cross_entropy_gradient(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                                    const ty_tensor *gradient, const ty_entropy_options *options, ty_tensor **result);

typedef struct {
  bool causal;  /* the last query lines up with the last key */
  double scale; /* of the scores, usually 1 / sqrt(depth) */
  uint64_t spare[4];
} ty_attention_options;

/* `mask` is NULL, or bools that are true where attention is allowed, or floats to add to the scores. */
ty_status ty_attention(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                       const ty_attention_options *options, ty_tensor **result);
/* Gives those of q, k and v. */
ty_status ty_attention_gradient(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                                const ty_tensor *gradient, const ty_attention_options *options, ty_tensor **of_q,
                                ty_tensor **of_k, ty_tensor **of_v);

/* ---- BLAS. A first argument that is not const is written. With a beta of 0, its old values are not read. ---- */

ty_status ty_blas_nrm2(const ty_tensor *x, ty_tensor **result);
ty_status ty_blas_asum(const ty_tensor *x, ty_tensor **result);
/* The position of the first largest magnitude, or of the first NaN. */
ty_status ty_blas_iamax(const ty_tensor *x, ty_tensor **result);
ty_status ty_blas_scal(ty_tensor *x, ty_scalar alpha);
/* y += alpha * x */
ty_status ty_blas_axpy(ty_tensor *y, ty_scalar alpha, const ty_tensor *x);
/* a += alpha * (the outer product of x and y) */
ty_status ty_blas_ger(ty_tensor *a, ty_scalar alpha, const ty_tensor *x, const ty_tensor *y);
/* The target becomes beta times itself, plus alpha times the product. */
ty_status ty_blas_gemv(ty_tensor *y, const ty_tensor *a, const ty_tensor *x, ty_scalar alpha, ty_scalar beta);
ty_status ty_blas_gemm(ty_tensor *c, const ty_tensor *a, const ty_tensor *b, ty_scalar alpha, ty_scalar beta);
/* Likewise for a times its transpose, in one triangle of c. */
ty_status ty_blas_syrk(ty_tensor *c, const ty_tensor *a, ty_scalar alpha, ty_scalar beta, bool upper);
/* b becomes the x of a x = alpha b, or of x a = alpha b unless `left`. Only one triangle of a is read. */
ty_status ty_blas_trsm(ty_tensor *b, const ty_tensor *a, ty_scalar alpha, bool upper, bool left, bool unitriangular);

/* ---- Linear algebra, on batches of float32 or float64 matrices. A result but the first may be NULL. ---- */

/* The x of a x = b, or of x a = b unless `left`. */
ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result);
ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result);
ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result);
/* The determinant's sign, and the logarithm of its magnitude. */
ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm);
/* These two read one triangle. Eigenvalues ascend, and their vectors are columns. */
ty_status ty_cholesky(const ty_tensor *a, bool upper, ty_tensor *out, ty_tensor **result);
ty_status ty_eigh(const ty_tensor *a, bool upper, ty_tensor **values, ty_tensor **vectors);

/* For TY_QR_R, q is an empty vector. */
typedef enum { TY_QR_REDUCED, TY_QR_COMPLETE, TY_QR_R } ty_qr_mode;

ty_status ty_qr(const ty_tensor *a, ty_qr_mode mode, ty_tensor **q, ty_tensor **r);
/* a = u diag(values) vh, and the values descend. */
ty_status ty_svd(const ty_tensor *a, bool full_matrices, ty_tensor **u, ty_tensor **values, ty_tensor **vh);

/* For `rcond` and `rtol`: the dtype's epsilon times the longer side, or 0 beside a positive `atol`. */
#define TY_DEFAULT_TOLERANCE (-1.0)

/* The shortest x that brings a x nearest to b. Singular values up to `rcond` times the largest count as 0. */
ty_status ty_lstsq(const ty_tensor *a, const ty_tensor *b, double rcond, ty_tensor **solution, ty_tensor **residuals,
                   ty_tensor **rank, ty_tensor **singular_values);
/* Singular values up to `atol`, or `rtol` times the largest, count as 0. `hermitian` reads the lower triangle. */
ty_status ty_pinv(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out, ty_tensor **result);

/* ---- Training, on lists of `count` float tensors of one device. Those that are written must not overlap. ---- */

typedef enum { TY_SGD, TY_ADAM, TY_ADAMW } ty_optimizer_kind;

/* The settings are PyTorch's, and their ranges are the caller's to check. */
typedef struct {
  ty_optimizer_kind kind;
  const ty_tensor *rate; /* 0-d float64 */
  ty_tensor *steps;      /* 0-d int64: how many have been taken */
  double weight_decay;
  double momentum, dampening; /* these and `nesterov` are SGD's */
  bool nesterov;
  double betas[2], epsilon;
  uint64_t spare[4];
} ty_optimizer;

/* How many moments it keeps for each parameter. They start as zeros of its shape, and are float32 for half types. */
int ty_optimizer_moments(const ty_optimizer *optimizer);
/* Takes one step in place. `moments` has the first of every parameter, then the second. */
ty_status ty_optimize(const ty_optimizer *optimizer, ty_tensor *const *parameters, const ty_tensor *const *gradients,
                      ty_tensor *const *moments, int count);
/* Writes the tensors to `outs`, scaled down if the 2-norm of all their elements is above `max_norm`. */
ty_status ty_clip_by_norm(const ty_tensor *const *tensors, int count, double max_norm, ty_tensor *const *outs,
                          ty_tensor **norm);

/* ---- Synced memory: one array on the host and on a GPU, copied only when the side asked for is stale ---- */

/* It and its tensors are for one thread at a time. */
typedef struct ty_synced ty_synced;

typedef enum { TY_HEAD_UNINITIALIZED, TY_HEAD_CPU, TY_HEAD_CUDA, TY_HEAD_SYNCED } ty_head;

typedef struct {
  ty_shape shape;
  ty_dtype dtype;
  ty_device gpu;
  ty_head head;
  int64_t nbytes, copies_to_gpu, copies_to_host;
  uint64_t spare[4];
} ty_synced_state;

typedef struct ty_stream ty_stream;

ty_status ty_synced_new(const ty_shape *shape, ty_dtype dtype, ty_device gpu, ty_synced **synced);
/* Tensors that it gave stay valid, as ordinary ones. */
void ty_synced_free(ty_synced *synced);
ty_synced_state ty_synced_get_state(const ty_synced *synced);
/* One side, up to date. A writable one becomes the head. Writing to a side that has since gone stale is an error. */
ty_status ty_synced_side(ty_synced *synced, ty_device_kind side, bool writable, ty_tensor **result);
/* Makes the memory of `tensor` that side, with no copy, and the head. */
ty_status ty_synced_adopt(ty_synced *synced, ty_device_kind side, const ty_tensor *tensor);
/* Starts bringing the GPU side up to date on `stream` (NULL: the current one), and does not wait. */
ty_status ty_synced_push(ty_synced *synced, ty_stream *stream);

/* ---- GPUs. A `device` is a GPU's number or TY_CURRENT_GPU. ---- */

typedef struct {
  char name[256];
  size_t total_memory;
  int major, minor; /* compute capability */
  int multiprocessors;
  uint64_t spare[16];
} ty_gpu_properties;

/* Loads the CUDA backend if need be. With no usable GPU it gives the reason, and a count of 0. */
ty_status ty_cuda_device_count(int *count);
ty_status ty_cuda_properties(int device, ty_gpu_properties *properties);
ty_status ty_cuda_mem_info(int device, size_t *free_bytes, size_t *total_bytes);
/* Waits for all streams of the device. Like every wait, it reports a bad index or a division by zero that this
 * thread's earlier work met on a GPU. */
ty_status ty_cuda_synchronize(int device);
/* Lets float32 products round their inputs to TF32, in the whole process. Returns the previous setting. */
bool ty_cuda_allow_tf32(bool allow);

/* Where a thread's GPU work goes. Each thread starts on GPU 0, with a stream of its own for each GPU. */
typedef struct {
  int device;
  ty_stream *stream; /* replaces the thread's own on that stream's GPU, or NULL; borrowed while it is selected */
} ty_cuda_selection;

ty_cuda_selection ty_cuda_selected(void);
ty_status ty_cuda_select(ty_cuda_selection selection);
/* The stream that this thread's work on `device` goes to; borrowed. */
ty_status ty_cuda_current_stream(int device, ty_stream **stream);
/* This thread's cublasHandle_t for the current device, on the current stream and in host pointer mode; borrowed. */
ty_status ty_cuda_cublas(void **handle);

ty_status ty_stream_new(int device, ty_stream **stream);
/* Adds an owner, who releases it too. */
void ty_stream_retain(ty_stream *stream);
/* Work that is queued on it still runs. */
void ty_stream_release(ty_stream *stream);
int ty_stream_device(const ty_stream *stream);
void *ty_stream_native(const ty_stream *stream); /* a cudaStream_t */
ty_status ty_stream_synchronize(ty_stream *stream);
/* Later work on `stream` waits for what is now queued on `other`. */
ty_status ty_stream_wait(ty_stream *stream, ty_stream *other);

typedef struct ty_event ty_event;

ty_status ty_event_new(ty_event **event);
void ty_event_free(ty_event *event);
/* A NULL stream means the current one. An event that was never recorded counts as done. */
ty_status ty_event_record(ty_event *event, ty_stream *stream);
ty_status ty_event_query(ty_event *event, bool *done);
ty_status ty_event_synchronize(ty_event *event);
/* Waits for both events. */
ty_status ty_event_elapsed_ms(ty_event *earlier, ty_event *later, double *milliseconds);
ty_status ty_stream_wait_event(ty_stream *stream, ty_event *event);

/* A user's CUDA C kernel. Compiled kernels are cached, and live as long as the process. */
typedef struct ty_kernel ty_kernel;

typedef struct {
  int64_t grid[3], block[3];
  int64_t shared_bytes;
  uint64_t spare[5];
} ty_launch;

ty_status ty_kernel_compile(const char *source, const char *name, const ty_kernel **kernel);
/* Arguments are checked against the kernel's parameters: contiguous tensors for pointers, scalars for numbers. */
ty_status ty_kernel_launch(const ty_kernel *kernel, const ty_launch *launch, const ty_operand *arguments, int count);

/* ---- What gradients need of the engine ---- */

/* A new tensor starts a family, and its views belong to it. No number is given to two families. */
typedef struct {
  uint64_t family;
  uint64_t version; /* of the memory: every write to any part of it makes this larger */
  int64_t bytes;    /* of the memory, which byte offsets count from the start of */
  uint64_t spare[3];
} ty_origin;

ty_origin ty_tensor_origin(const ty_tensor *tensor);
/* A handle on the same elements that starts a family. */
ty_status ty_detach(const ty_tensor *tensor, ty_tensor **result);
/* Any view of the tensor's memory. `strides` are in elements and not negative. */
ty_status ty_strided(const ty_tensor *tensor, int64_t byte_offset, const ty_shape *shape, const int64_t *strides,
                     ty_tensor **result);

typedef struct ty_fence ty_fence;

/* Fails this thread's operations on each family that `is_tracked`, since they would drop its gradient. That thread must
 * free its fences and profiles, the latest first. */
ty_status ty_fence_start(bool (*is_tracked)(void *context, uint64_t family), void *context, ty_fence **fence);
void ty_fence_free(ty_fence *fence);

/* ---- Timing ---- */

/* Waits for every GPU that has been used, and loads nothing if none has. */
ty_status ty_synchronize(void);

typedef struct ty_profile ty_profile;

/* One operation. Times are seconds from the start of the profile: on its device, and as the host spent them. */
typedef struct {
  const char *name;
  ty_device device;
  int64_t bytes; /* of its operands and results */
  double start, seconds, host_start, host_seconds;
  uint64_t spare[3];
} ty_profile_entry;

/* Records this thread's operations, up to a million. That thread must stop or free its profiles, the latest first. */
ty_status ty_profile_start(ty_profile **profile);
/* Waits for the recorded work. The entries last as long as the profile. */
ty_status ty_profile_stop(ty_profile *profile, const ty_profile_entry **entries, int64_t *count);
void ty_profile_free(ty_profile *profile);

/* ---- Files ---- */

typedef struct {
  const char *name; /* NULL for the one tensor of a .npy or IDX file */
  ty_tensor *tensor;
} ty_named_tensor;

typedef struct {
  const char *name;
  ty_scalar value; /* a string; an index of shards may also hold numbers and booleans */
} ty_metadata_entry;

/* What a file holds. Names are UTF-8. */
typedef struct {
  ty_named_tensor *tensors;
  int64_t count;
  ty_metadata_entry *metadata; /* NULL if there is none */
  int64_t metadata_count;
  uint64_t spare[4]; /* zero */
} ty_contents;

/* Reads .npy, .npz, .safetensors or the .json index of its shards, by the extension, and any other file as IDX. Only
 * the tensors named in `keys` are read, unless that is NULL. The caller frees the contents with ty_contents_free. */
ty_status ty_load(const char *path, const char *const *keys, int64_t key_count, ty_arena *arena,
                  ty_contents **contents);
/* Frees what ty_load gave, and the tensors still in it: to keep one, take it and leave NULL. Accepts NULL. */
void ty_contents_free(ty_contents *contents);
/* Writes .npy, .npz or .safetensors, by the extension, and only borrows the contents. On failure a file that was there
 * is as it was. Only .npz can be compressed, and only .safetensors has metadata. */
ty_status ty_save(const char *path, const ty_contents *contents, bool compress);
/* Reads an IDX file, plain or gzipped, whatever its name. */
ty_status ty_load_idx(const char *path, ty_arena *arena, ty_tensor **result);

/* ---- The CPU ---- */

/* Sets the threads that CPU operations and BLAS use, in the whole process. */
ty_status ty_set_threads(int64_t count);
int ty_threads(void);
/* The vector instructions in use: "baseline", "avx2" or "avx512". */
const char *ty_cpu_isa(void);
/* Loads OpenBLAS if need be, and gives its version and the name of its kernel. */
ty_status ty_blas_info(const char **version, const char **kernel);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
