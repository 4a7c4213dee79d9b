/* Arenas, against a model that is just a list of the live blocks. */
#include "harness.h"
#include "random.h"

#include <string.h>

enum { SLOTS = 96, STREAMS = 3, STEPS = 6000 };
#define PAGE (2 * MIB)

typedef struct {
  ty_tensor *tensor;
  uintptr_t address;
  int64_t bytes;
  uint8_t stamp; /* in its last bytes */
} slot;

typedef struct {
  ty_arena *arena;
  ty_location where;
  ty_stream *streams[STREAMS];
  uint64_t random;
  slot slots[SLOTS];
  ty_arena_stats expected;
  size_t in_use_elsewhere;
  int refusals;
} model;

static ty_tensor *take(ty_arena *arena, int64_t bytes) {
  ty_tensor *buffer;
  CHECK_OK(ty_arena_alloc(arena, bytes, &buffer));
  return buffer;
}

static ty_tensor *end_of(const slot *block) {
  ty_tensor *end;
  int64_t length = block->bytes < 512 ? block->bytes : 512;
  CHECK_OK(ty_narrow(block->tensor, 1, -length, length, &end));
  return end;
}

/* Pinned memory gets its stamp from a GPU, so that it too is freed with work pending. */
static void stamp(const model *state, const slot *block) {
  ty_tensor *end = end_of(block), *source = NULL;
  if (state->where.pinned) {
    CHECK_OK(ty_full(ty_tensor_shape(end), INTEGER(block->stamp), TY_UINT8, default_arena(GPU(0)), &source));
    CHECK_OK(ty_copy(end, source, true));
  } else {
    CHECK_OK(ty_fill(end, INTEGER(block->stamp)));
  }
  ty_free(&source);
  ty_free(&end);
}

static void allocate(model *state, slot *block) {
  ty_arena_stats *expected = &state->expected;
  int64_t bytes = random_size(&state->random, 1, 6 * MIB);
  ty_status status = ty_arena_alloc(state->arena, bytes, &block->tensor);
  if (status != TY_OK || expected->in_use + (size_t)bytes > expected->limit) {
    CHECK_FAILS(status, TY_OUT_OF_MEMORY, "limit");
    CHECK(expected->limit != TY_NO_LIMIT);
    state->refusals++;
    return;
  }
  *block = (slot){block->tensor, (uintptr_t)ty_tensor_data(block->tensor), bytes, (uint8_t)expected->allocs++};
  CHECK_EQUAL(block->address % (state->where.device.kind == TY_CUDA ? 256 : 64), 0);
  for (const slot *other = state->slots; other < state->slots + SLOTS; other++)
    if (other != block && other->tensor)
      CHECK(other->address + other->bytes <= block->address || block->address + bytes <= other->address);
  expected->in_use += (size_t)bytes;
  if (expected->in_use > expected->peak_in_use) expected->peak_in_use = expected->in_use;
  stamp(state, block);
}

/* Reading waits for the block's work, so most are freed unread. */
static void release(model *state, slot *block, bool reads) {
  if (reads) {
    ty_tensor *end = end_of(block);
    CHECK_FILLED(end, block->stamp);
    ty_free(&end);
  }
  ty_free(&block->tensor);
  state->expected.in_use -= (size_t)block->bytes;
  state->expected.frees++;
}

static void compare(const model *state) {
  ty_arena_stats stats = ty_arena_get_stats(state->arena), expected = state->expected;
  CHECK_EQUAL(stats.in_use, expected.in_use);
  CHECK_EQUAL(stats.peak_in_use, expected.peak_in_use);
  CHECK_EQUAL(stats.allocs, expected.allocs);
  CHECK_EQUAL(stats.frees, expected.frees);
  CHECK_EQUAL(stats.limit, expected.limit);
  CHECK_EQUAL(ty_memory_in_use(state->where.device.kind), state->in_use_elsewhere + expected.in_use);
  CHECK(stats.in_use + stats.largest_free <= stats.reserved);
  CHECK(stats.reserved <= stats.peak_reserved && stats.peak_reserved <= stats.limit);
}

static void step(model *state) {
  slot *block = &state->slots[random_below(&state->random, SLOTS)];
  uint32_t chance = random_below(&state->random, 1000);
  if (state->streams[0]) use_stream(state->streams[random_below(&state->random, STREAMS)]);
  if (!block->tensor)
    allocate(state, block);
  else if (chance < 200)
    stamp(state, block);
  else
    release(state, block, chance < 300);
  if (chance >= 998) ty_arena_trim(state->arena);
  if (chance % 20 == 0) compare(state);
}

static int refusals_in_random_run(ty_location where, size_t limit, uint64_t seed) {
  model state = {new_arena(where), where, .random = seed, .expected.limit = limit,
                 .in_use_elsewhere = ty_memory_in_use(where.device.kind)};
  bool has_streams = where.pinned || where.device.kind == TY_CUDA;
  for (int i = 0; has_streams && i < STREAMS; i++) CHECK_OK(ty_stream_new(where.device.index, &state.streams[i]));
  ty_arena_set_limit(state.arena, limit);
  for (int i = 0; i < STEPS; i++) step(&state);
  for (slot *block = state.slots; block < state.slots + SLOTS; block++)
    if (block->tensor) release(&state, block, true);
  ty_arena_trim(state.arena);
  compare(&state);
  CHECK_EQUAL(ty_arena_get_stats(state.arena).reserved, 0);
  if (has_streams) use_stream(NULL);
  for (int i = 0; i < STREAMS; i++) ty_stream_release(state.streams[i]);
  ty_arena_release(state.arena);
  return state.refusals;
}

static void an_arena_follows_the_model(ty_location where) {
  CHECK_EQUAL(refusals_in_random_run(where, TY_NO_LIMIT, 1), 0);
}

static void an_arena_follows_the_model_under_a_limit(ty_location where) {
  CHECK(refusals_in_random_run(where, 24 * MIB, 2) > 0);
}

static void pieces_of_any_size_merge_again(ty_location where) {
  enum { PIECES = 512, COPRIME_STEP = 77 };
  ty_arena *arena = new_arena(where);
  ty_tensor *pieces[PIECES], *whole = take(arena, 8 * MIB);
  uint64_t random = 3;
  ty_free(&whole);
  for (int i = 0; i < PIECES; i++) pieces[i] = take(arena, random_size(&random, 1, 16 * KIB));
  for (int i = 0; i < PIECES; i++) ty_free(&pieces[i * COPRIME_STEP % PIECES]);
  whole = take(arena, 8 * MIB);
  CHECK_EQUAL(ty_arena_get_stats(arena).system_allocs, 1);
  ty_arena_release(arena);
  ty_free(&whole);
}

static void the_limit_can_be_used_to_the_byte(ty_location where) {
  ty_arena *arena = new_arena(where);
  ty_tensor *refused = NULL, *idle = take(arena, 5 * PAGE);
  ty_free(&idle);
  ty_arena_set_limit(arena, 2 * PAGE);
  CHECK(ty_arena_get_stats(arena).reserved <= 2 * PAGE);
  ty_tensor *all = take(arena, 2 * PAGE);
  CHECK_FAILS(ty_arena_alloc(arena, 1, &refused), TY_OUT_OF_MEMORY, "limit: 4.00 MiB");
  CHECK(!refused);
  ty_free(&all);
  ty_arena_release(arena);
}

static void a_trimmed_hole_is_filled_again(void) {
  ty_arena *arena = new_arena((ty_location){CPU});
  ty_arena_set_limit(arena, 6 * PAGE);
  ty_tensor *first = take(arena, MIB), *middle = take(arena, 5 * PAGE), *last = take(arena, MIB);
  ty_free(&middle);
  ty_arena_trim(arena);
  CHECK_EQUAL(ty_arena_get_stats(arena).reserved, 2 * PAGE);
  middle = take(arena, 5 * PAGE);
  memset(ty_tensor_data(middle), 1, 5 * PAGE);
  ty_arena_release(arena);
  ty_free(&first), ty_free(&middle), ty_free(&last);
}

static void a_heap_grows_past_its_first_region(void) {
  ty_arena *arena = new_arena((ty_location){CPU});
  ty_tensor *small = take(arena, 1), *large = take(arena, 300 * MIB), *next = take(arena, 1);
  ((char *)ty_tensor_data(large))[300 * MIB - 1] = 1;
  CHECK_EQUAL(ty_arena_get_stats(arena).reserved, PAGE + 300 * MIB);
  ty_free(&small), ty_free(&large), ty_free(&next);
  ty_arena_trim(arena);
  CHECK_EQUAL(ty_arena_get_stats(arena).reserved, 0);
  ty_arena_release(arena);
}

static void no_arena_means_the_default_one(void) {
  ty_tensor *buffer = take(NULL, 100), *refused;
  CHECK_EQUAL(ty_arena_get_stats(NULL).in_use, 100);
  ty_arena_set_limit(NULL, 100);
  CHECK_FAILS(ty_arena_alloc(default_arena(CPU), 1, &refused), TY_OUT_OF_MEMORY, "limit: 100 bytes");
  ty_arena_set_limit(NULL, TY_NO_LIMIT);
  ty_free(&buffer);
  ty_free(&buffer);
  ty_arena_trim(NULL);
  ty_arena_reset_peak(NULL);
  CHECK_EQUAL(ty_arena_get_stats(default_arena(CPU)).peak_reserved, 0);
}

int main(void) {
  RUN_EVERYWHERE(an_arena_follows_the_model);
  RUN_EVERYWHERE(an_arena_follows_the_model_under_a_limit);
  RUN_EVERYWHERE(pieces_of_any_size_merge_again);
  RUN_EVERYWHERE(the_limit_can_be_used_to_the_byte);
  RUN(a_trimmed_hole_is_filled_again, NO_GPU);
  RUN(a_heap_grows_past_its_first_region, NO_GPU);
  RUN(no_arena_means_the_default_one, NO_GPU);
  return finish();
}
