/* Tensors over a C host's own memory. A raw buffer stands in for that, as it can be had on every device. */
#include "harness.h"

#include <string.h>

enum { ELEMENTS = 24, BYTES = 256 };
static const ty_shape shape = {3, {3, 2, 4}};

static void count_release(void *releases) { ++*(int *)releases; }

static ty_external_memory memory_of(const ty_tensor *buffer, int *releases) {
  ty_location where = ty_tensor_location(buffer);
  ty_scalar element;
  CHECK_OK(ty_get(buffer, (int64_t[]){1}, 1, &element)); /* work on a raw pointer is its user's to order */
  return (ty_external_memory){
      ty_tensor_data(buffer), BYTES, where.device, where.pinned, .release = releases ? count_release : NULL,
      .context = releases};
}

static ty_tensor *zeroed_buffer(ty_location where) {
  ty_arena *arena = new_arena(where);
  ty_tensor *buffer;
  CHECK_OK(ty_zeros(VECTOR(BYTES), TY_UINT8, arena, &buffer));
  ty_arena_release(arena);
  return buffer;
}

static void check_write_lands(ty_location where, ty_dtype dtype, int64_t offset) {
  ty_tensor *buffer = zeroed_buffer(where), *tensor, *reference;
  ty_external_memory memory = memory_of(buffer, NULL);
  CHECK_OK(ty_from_memory(&memory, offset, &shape, NULL, dtype, &tensor));
  ty_location location = ty_tensor_location(tensor);
  CHECK(location.external && location.pinned == where.pinned);
  CHECK(location.device.kind == where.device.kind && location.device.index == where.device.index);
  CHECK(ty_tensor_dtype(tensor) == dtype && ty_tensor_numel(tensor) == ELEMENTS);
  CHECK(ty_tensor_data(tensor) == (char *)memory.data + offset);

  CHECK_OK(ty_fill(tensor, INTEGER(3)));
  plus(tensor, 4, tensor);
  ty_free(&tensor);

  char got[BYTES], want[BYTES] = {0};
  CHECK_OK(ty_full(&shape, INTEGER(7), dtype, NULL, &reference));
  CHECK_OK(ty_read_bytes(reference, want + offset, ELEMENTS * ty_dtype_size(dtype)));
  CHECK_OK(ty_read_bytes(buffer, got, BYTES));
  CHECK_EQUAL(memcmp(got, want, BYTES), 0);
  ty_free(&reference), ty_free(&buffer);
}

static void writes_land_in_borrowed_memory_at_the_offset(ty_location where) {
  for (ty_dtype dtype = TY_INT8; dtype <= TY_FLOAT64; dtype++) {
    check_write_lands(where, dtype, 0);
    check_write_lands(where, dtype, 5);
  }
}

static void owned_memory_is_released_once_by_its_last_tensor(ty_location where) {
  int releases = 0;
  ty_tensor *buffer = zeroed_buffer(where), *tensor, *second, *view;
  ty_external_memory memory = memory_of(buffer, &releases);
  size_t in_use = ty_memory_in_use(where.device.kind);
  CHECK_OK(ty_from_memory(&memory, 5, &shape, NULL, TY_FLOAT32, &tensor));
  CHECK_OK(ty_share(tensor, &second));
  CHECK_OK(ty_select(second, 1, 2, &view));
  CHECK(ty_tensor_data(second) == ty_tensor_data(tensor));
  CHECK_EQUAL(ty_memory_in_use(where.device.kind), in_use);
  ty_free(&tensor), ty_free(&tensor), ty_free(&second);
  CHECK_EQUAL(releases, 0);
  CHECK_FILLED(view, 0);
  ty_free(&view);
  CHECK_EQUAL(releases, 1);
  ty_free(&buffer);
}

static void refused_memory_stays_its_owners(void) {
  int releases = 0;
  int32_t data[ELEMENTS];
  ty_external_memory memory = {data, sizeof data, .release = count_release, .context = &releases};
  ty_tensor *tensor = NULL;
  CHECK_EQUAL(ty_from_memory(&memory, 1, &shape, NULL, TY_INT32, &tensor), TY_BAD_ARGUMENT);
  CHECK_EQUAL(ty_from_memory(&memory, -1, &shape, NULL, TY_INT8, &tensor), TY_BAD_ARGUMENT);
  CHECK_EQUAL(ty_from_memory(&memory, 0, &shape, (int64_t[]){9, 4, 1}, TY_INT32, &tensor), TY_BAD_ARGUMENT);
  CHECK_EQUAL(ty_from_memory(&memory, 0, &shape, (int64_t[]){8, -4, 1}, TY_INT32, &tensor), TY_BAD_ARGUMENT);
  CHECK_EQUAL(ty_from_memory(&memory, 0, &shape, (int64_t[]){INT64_MAX, 4, 1}, TY_INT32, &tensor), TY_BAD_ARGUMENT);
  CHECK_FAILS(ty_from_memory(&memory, 0, VECTOR(2), NULL, TY_STRING, &tensor), TY_BAD_ARGUMENT, "string");
  CHECK(!tensor && releases == 0);
}

static void strides_and_read_only_are_honoured(void) {
  int32_t data[] = {1, 2, 3, 4, 5, 6}, got[6];
  ty_external_memory memory = {data, sizeof data, .read_only = true};
  ty_tensor *columns;
  CHECK_OK(ty_from_memory(&memory, 0, &(ty_shape){2, {2, 3}}, (int64_t[]){1, 2}, TY_INT32, &columns));
  CHECK_FAILS(ty_fill(columns, INTEGER(0)), TY_BAD_ARGUMENT, "read-only");
  CHECK_OK(ty_read_bytes(columns, got, sizeof got));
  CHECK_EQUAL(memcmp(got, (int32_t[]){1, 3, 5, 2, 4, 6}, sizeof got), 0);
  ty_free(&columns);
}

static void two_wrappers_of_one_array_may_overlap(void) {
  int32_t data[] = {10, 20, 30, 40};
  ty_external_memory memory = {data, sizeof data};
  ty_tensor *front, *back;
  CHECK_OK(ty_from_memory(&memory, 0, VECTOR(3), NULL, TY_INT32, &front));
  CHECK_OK(ty_from_memory(&memory, sizeof *data, VECTOR(3), NULL, TY_INT32, &back));
  plus(front, 1, back);
  CHECK_EQUAL(memcmp(data, (int32_t[]){10, 11, 21, 31}, sizeof data), 0);
  ty_free(&front), ty_free(&back);
}

static void check_arrived(void *data) { CHECK_EQUAL(((int32_t *)data)[ELEMENTS - 1], 9); }

static void release_waits_for_the_gpu(void) {
  ty_tensor *buffer = zeroed_buffer((ty_location){CPU, true}), *target;
  ty_tensor *source = filled(default_arena(GPU(0)), ELEMENTS, 9);
  ty_external_memory memory = memory_of(buffer, NULL);
  memory.release = check_arrived;
  memory.context = memory.data;
  CHECK_OK(ty_from_memory(&memory, 0, VECTOR(ELEMENTS), NULL, TY_INT32, &target));
  CHECK_OK(ty_copy(target, source, true));
  ty_free(&target), ty_free(&source), ty_free(&buffer);
}

int main(void) {
  RUN_EVERYWHERE(writes_land_in_borrowed_memory_at_the_offset);
  RUN_EVERYWHERE(owned_memory_is_released_once_by_its_last_tensor);
  RUN(refused_memory_stays_its_owners, NO_GPU);
  RUN(strides_and_read_only_are_honoured, NO_GPU);
  RUN(two_wrappers_of_one_array_may_overlap, NO_GPU);
  RUN(release_waits_for_the_gpu, A_GPU);
  return finish();
}
