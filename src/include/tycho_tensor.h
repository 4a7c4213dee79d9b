/* Making, reading, moving and viewing tensors. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_TENSOR_H
#define TYCHO_TENSOR_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- Handles ---- */

/* Frees the handle and sets it to NULL, so that a second call does nothing. Other handles keep the memory alive. */
void ty_free(ty_tensor **tensor);
/* A second handle on the same elements. */
ty_status ty_share(const ty_tensor *tensor, ty_tensor **result);
/* One that refuses every write, as do its views. */
ty_status ty_share_read_only(const ty_tensor *tensor, ty_tensor **result);
/* One that gradients do not pass through. */
ty_status ty_detach(const ty_tensor *tensor, ty_tensor **result);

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
/* first, first + step and so on, as far as `last`, which is included if a step lands on it to within rounding. It is
 * empty if the step leads away. The default dtype is int64 if `first` and `step` are integers, and else float32. */
ty_status ty_range(ty_scalar first, ty_scalar last, ty_scalar step, ty_dtype dtype, ty_arena *arena,
                   ty_tensor **result);
ty_status ty_linspace(double first, double last, int64_t count, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* The same, and exact for an integer dtype. */
ty_status ty_integer_linspace(int64_t first, int64_t last, int64_t count, ty_dtype dtype, ty_arena *arena,
                              ty_tensor **result);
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

ty_status ty_generator_new(uint64_t seed, ty_generator **generator);
void ty_generator_free(ty_generator *generator);
void ty_seed(ty_generator *generator, uint64_t seed);
/* The process's own, which ty_generator_free leaves alone. */
ty_generator *ty_default_generator(void);

typedef struct {
  uint64_t seed, draws;
} ty_generator_state;

ty_status ty_generator_get_state(ty_generator *generator, ty_generator_state *state);
ty_status ty_generator_set_state(ty_generator *generator, ty_generator_state state);

typedef struct {
  ty_generator *generator;
  uint64_t draws, thread_draws;
} ty_draw_mark;

/* An operation that fails draws nothing. These two do the same for several: if no other thread has drawn from the
 * generator since the mark, this one's draws are given back. */
ty_draw_mark ty_mark_draws(ty_generator *generator);
void ty_give_back_draws(ty_draw_mark mark);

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

/* Broadcasts and casts `source`, from any device. Complex numbers can be cast only to each other and to bool. */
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
/* The parts of complex numbers. A real tensor is its own real part, and has read-only zeros for the other. */
ty_status ty_real_part(const ty_tensor *tensor, ty_tensor **result);
ty_status ty_imaginary_part(const ty_tensor *tensor, ty_tensor **result);
/* Between complex numbers and pairs of reals along a last dimension. */
ty_status ty_view_as_real(const ty_tensor *tensor, ty_tensor **result);
ty_status ty_view_as_complex(const ty_tensor *tensor, ty_tensor **result);
/* Any view of the tensor's memory. `strides` are in elements and not negative. */
ty_status ty_strided(const ty_tensor *tensor, int64_t byte_offset, const ty_shape *shape, const int64_t *strides,
                     ty_tensor **result);

TY_END_PUBLIC

#endif
