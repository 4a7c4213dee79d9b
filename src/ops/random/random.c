/* Random tensors. A generator is a seed and a count of its uses, which together pick a stream of numbers. */
#include "ops/random/random.h"

#include "core/journal.h"
#include "core/recorder.h"
#include "ops/creation/create.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

struct ty_generator {
  _Atomic uint64_t seed, draws;
  atomic_int extra_owners;
};

static ty_generator process_generator;

static void seed_from_the_system(void) {
  uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, 0) == sizeof seed) process_generator.seed = seed;
}

static ty_generator *resolve(ty_generator *generator) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (generator) return generator;
  pthread_once(&once, seed_from_the_system);
  return &process_generator;
}

ty_status ty_generator_new(uint64_t seed, ty_generator **generator) {
  *generator = malloc(sizeof **generator);
  if (!*generator) return TY_NO_HOST_MEMORY();
  **generator = (ty_generator){seed};
  if (ty_is_compiling()) ty_thread_recorder()->use_generator(*generator, TY_GENERATOR_MADE, seed);
  return TY_OK;
}

void ty_generator_retain(ty_generator *generator) {
  if (generator != &process_generator) generator->extra_owners++;
}

int ty_generator_owners(const ty_generator *generator) { return generator->extra_owners + 1; }

void ty_generator_free(ty_generator *generator) {
  if (generator && generator != &process_generator && generator->extra_owners-- == 0) free(generator);
}

ty_generator *ty_default_generator(void) { return resolve(NULL); }

/* ---- States ---- */

ty_generator_state ty_state_of(ty_generator *generator) {
  return (ty_generator_state){generator->seed, generator->draws};
}

void ty_restore_state(ty_generator *generator, ty_generator_state state) {
  generator->seed = state.seed;
  generator->draws = state.draws;
}

static ty_status check_is_not_compiled(void) {
  return ty_is_compiling() ? TY_REFUSE("a generator's state cannot be compiled: do this outside the function") : TY_OK;
}

ty_status ty_generator_get_state(ty_generator *generator, ty_generator_state *state) {
  TY_TRY(check_is_not_compiled());
  *state = ty_state_of(resolve(generator));
  return TY_OK;
}

ty_status ty_generator_set_state(ty_generator *generator, ty_generator_state state) {
  TY_TRY(check_is_not_compiled());
  if (!ty_is_repeating()) ty_restore_state(resolve(generator), state);
  return TY_OK;
}

void ty_seed(ty_generator *generator, uint64_t seed) {
  if (ty_is_repeating()) return;
  generator = resolve(generator);
  if (ty_is_compiling()) {
    ty_thread_recorder()->use_generator(generator, TY_GENERATOR_SEEDED, seed);
    return;
  }
  ty_restore_state(generator, (ty_generator_state){seed});
}

/* ---- Draws ---- */

static _Thread_local uint64_t thread_draws;

static ty_noted_draw new_draw(ty_generator *generator) {
  if (ty_is_compiling())
    return (ty_noted_draw){0, ty_thread_recorder()->use_generator(generator, TY_GENERATOR_DRAWN, 0)};
  thread_draws++;
  return (ty_noted_draw){.number = generator->draws++, .seed = generator->seed};
}

ty_draw ty_begin_draw(ty_generator *generator) {
  generator = resolve(generator);
  ty_noted_draw draw = ty_is_repeating() ? ty_repeat_draw() : new_draw(generator);
  ty_note_draw(draw);
  return (ty_draw){generator, draw.seed, draw.number};
}

ty_status ty_end_draw(ty_draw draw, ty_status status) {
  if (status == TY_OK) return TY_OK;
  ty_forget_noted_draw();
  if (ty_is_repeating()) return status;
  uint64_t next = draw.number + 1;
  if (ty_is_compiling())
    ty_thread_recorder()->forget_latest_draw();
  else if (atomic_compare_exchange_strong(&draw.generator->draws, &next, draw.number))
    thread_draws--;
  return status;
}

ty_draw_mark ty_mark_draws(ty_generator *generator) {
  generator = resolve(generator);
  return (ty_draw_mark){generator, generator->draws, thread_draws};
}

void ty_give_back_draws(ty_draw_mark mark) {
  uint64_t next = mark.draws + (thread_draws - mark.thread_draws);
  if (atomic_compare_exchange_strong(&mark.generator->draws, &next, mark.draws)) thread_draws = mark.thread_draws;
}

static ty_status create_random(const ty_op *op, ty_generator *generator, ty_creation *creation, ty_arena *arena,
                               ty_tensor **result) {
  ty_draw draw = ty_begin_draw(generator);
  creation->fill.seed = draw.seed;
  creation->fill.draw = draw.number;
  return ty_end_draw(draw, ty_create(op, creation, arena, result));
}

/* ---- Floats ---- */

static ty_status plan_floats(int rule, const ty_shape *shape, ty_dtype dtype, ty_creation *creation) {
  dtype = ty_dtype_or(dtype, ty_default_float());
  TY_TRY(ty_check_dtype(dtype));
  if (!ty_is_inexact(dtype)) return TY_REFUSE("the dtype must be a float, got %s", ty_dtype_name(dtype));
  *creation = (ty_creation){shape, dtype, .rule = rule, .fill.precision = ty_dtypes[ty_real_dtype(dtype)].precision};
  return TY_OK;
}

static const ty_op uniform = {"rand", ty_make_filled, TY_TAKES_COMPLEX};

ty_status ty_rand(ty_generator *generator, const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  ty_creation creation;
  TY_TRY(plan_floats(TY_UNIFORM, shape, dtype, &creation));
  return create_random(&uniform, generator, &creation, arena, result);
}

ty_status ty_uniform_from(ty_draw draw, const ty_shape *shape, ty_device device, ty_tensor **result) {
  ty_creation creation;
  ty_arena *arena;
  TY_TRY(plan_floats(TY_UNIFORM, shape, TY_FLOAT64, &creation));
  TY_TRY(ty_arena_default(device, false, &arena));
  creation.fill.seed = draw.seed;
  creation.fill.draw = draw.number;
  return ty_create(&uniform, &creation, arena, result);
}

ty_status ty_randn(ty_generator *generator, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                   ty_tensor **result) {
  static const ty_op op = {"randn", ty_make_filled, TY_TAKES_COMPLEX};
  ty_creation creation;
  TY_TRY(plan_floats(TY_NORMAL, shape, dtype, &creation));
  return create_random(&op, generator, &creation, arena, result);
}

ty_status ty_dropout_mask(ty_generator *generator, double p, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                          ty_tensor **result) {
  static const ty_op op = {"dropout_mask", ty_make_filled};
  ty_creation creation;
  if (!(p >= 0 && p <= 1)) return TY_REFUSE("the probability must be from 0 to 1, got %g", p);
  TY_TRY(plan_floats(TY_DROPOUT, shape, dtype, &creation));
  creation.fill.start = (uint64_t)(p * UINT32_MAX);
  creation.fill.last = p < 1 ? 1 / (1 - p) : 0;
  return create_random(&op, generator, &creation, arena, result);
}

/* ---- Integers ---- */

static ty_status check_holds_each(int64_t low, int64_t high, ty_dtype dtype) {
  TY_TRY(ty_check_ends_fit(ty_integer(low), ty_integer(high), dtype));
  int64_t limit = ty_is_float(dtype) ? (int64_t)1 << ty_dtypes[dtype].precision : INT64_MAX;
  if (high > limit || (ty_is_float(dtype) && low < -limit) || (dtype == TY_BOOL && (low < 0 || high > 1)))
    return TY_REFUSE("%s cannot hold each integer from %" PRId64 " to %" PRId64, ty_dtype_name(dtype), low, high);
  return TY_OK;
}

ty_status ty_randint(ty_generator *generator, int64_t low, int64_t high, const ty_shape *shape, ty_dtype dtype,
                     ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"randint", ty_make_filled};
  ty_creation creation = {shape, ty_dtype_or(dtype, TY_INT64), .rule = TY_UNIFORM_INTEGERS,
                          .fill = {.start = (uint64_t)low, .increment = (uint64_t)high - (uint64_t)low + 1}};
  if (dtype == TY_UINT64 ? (uint64_t)low > (uint64_t)high : low > high)
    return TY_REFUSE("there is no integer from %" PRId64 " to %" PRId64, low, high);
  TY_TRY(check_holds_each(low, high, creation.dtype));
  return create_random(&op, generator, &creation, arena, result);
}

ty_status ty_randperm(ty_generator *generator, int64_t count, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"randperm", ty_make_filled};
  /* The permutation is a Feistel network. With fewer bits than these, some orders would come up more often than
   * others. */
  ty_creation creation = {&(ty_shape){1, {count}}, ty_dtype_or(dtype, TY_INT64), .rule = TY_PERMUTATION,
                          .fill.precision = 8};
  TY_TRY(ty_shape_numel(creation.shape, &count));
  TY_TRY(check_holds_each(0, count, creation.dtype));
  while ((int64_t)1 << creation.fill.precision < count) creation.fill.precision += 2;
  return create_random(&op, generator, &creation, arena, result);
}
