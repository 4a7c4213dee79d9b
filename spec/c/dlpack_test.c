/* DLPack's structs, field by field. `make dlpack` exchanges them with other libraries. */
#include "harness.h"
#include "tycho_dlpack.h"

#include <string.h>

static int deletions;
static int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6};

static void count_deletion(DLManagedTensorVersioned *managed) { deletions += managed->manager_ctx == numbers; }

static void count_legacy_deletion(DLManagedTensor *managed) { deletions += managed->manager_ctx == numbers; }

static DLManagedTensorVersioned matrix_of_numbers(void) {
  static int64_t shape[] = {2, 3};
  deletions = 0;
  return (DLManagedTensorVersioned){{1, 2}, numbers, count_deletion, 0, {numbers, {kDLCPU}, 2, {kDLInt, 32, 1}, shape}};
}

static void check_numbers(const ty_tensor *tensor, const int32_t *want) {
  int32_t got[6];
  CHECK_OK(ty_read_bytes(tensor, got, sizeof got));
  CHECK_EQUAL(memcmp(got, want, sizeof got), 0);
}

static void an_import_keeps_strides_offset_and_flag(void) {
  DLManagedTensorVersioned managed = matrix_of_numbers();
  managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  managed.dl_tensor.strides = (int64_t[]){1, 2};
  managed.dl_tensor.byte_offset = sizeof *numbers;
  ty_tensor *tensor, *row;
  CHECK_OK(ty_from_dlpack(&managed, NULL, &tensor));
  CHECK(ty_tensor_data(tensor) == numbers + 1 && ty_tensor_is_read_only(tensor));
  check_numbers(tensor, (int32_t[]){1, 3, 5, 2, 4, 6});
  CHECK_OK(ty_select(tensor, 1, 1, &row));
  ty_free(&tensor);
  CHECK_EQUAL(deletions, 0);
  ty_free(&row);
  CHECK_EQUAL(deletions, 1);
}

static void a_legacy_import_is_deleted_once_when_revoked(void) {
  DLManagedTensor managed = {matrix_of_numbers().dl_tensor, numbers, count_legacy_deletion};
  ty_tensor *tensor;
  CHECK_OK(ty_from_dlpack_legacy(&managed, NULL, &tensor));
  check_numbers(tensor, numbers);
  CHECK_OK(ty_revoke(tensor));
  CHECK_EQUAL(deletions, 1);
  ty_free(&tensor);
  CHECK_EQUAL(deletions, 1);
}

#define CHECK_REFUSED(change, words)                                                                                   \
  do {                                                                                                                 \
    DLManagedTensorVersioned managed = matrix_of_numbers();                                                            \
    ty_tensor *tensor = NULL;                                                                                          \
    managed.change;                                                                                                    \
    CHECK_FAILS(ty_from_dlpack(&managed, NULL, &tensor), TY_BAD_ARGUMENT, words);                                      \
    CHECK(!tensor && deletions == 0);                                                                                  \
  } while (0)

static void a_refused_import_stays_the_callers(void) {
  int64_t backwards[] = {3, -1}, huge[] = {INT64_MAX, 2};
  CHECK_REFUSED(version.major = 2, "version 1, got 2");
  CHECK_REFUSED(dl_tensor.dtype.lanes = 4, "4 lanes");
  CHECK_REFUSED(dl_tensor.dtype.code = 3, "type code 3");
  CHECK_REFUSED(dl_tensor.device.device_type = 4, "of type 4");
  CHECK_REFUSED(dl_tensor.ndim = 17, "at most 16");
  CHECK_REFUSED(dl_tensor.data = NULL, "no data");
  CHECK_REFUSED(dl_tensor.shape = NULL, "no shape");
  CHECK_REFUSED(dl_tensor.shape = huge, "");
  CHECK_REFUSED(dl_tensor.strides = backwards, "negative");
  CHECK_REFUSED(dl_tensor.strides = huge, "too large");
}

static void every_dtype_goes_out_and_comes_back(ty_location where) {
  const uint8_t codes[] = {6, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2, [TY_COMPLEX64] = 5, 5};
  ty_arena *arena = new_arena(where);
  for (ty_dtype dtype = TY_BOOL; dtype <= TY_COMPLEX128; dtype++) {
    if (dtype == TY_STRING) continue;
    ty_tensor *matrix, *column, *back, *reals;
    DLManagedTensorVersioned *managed;
    CHECK_OK(ty_full(&(ty_shape){2, {4, 3}}, INTEGER(1), dtype, arena, &matrix));
    CHECK_OK(ty_select(matrix, 2, 2, &column));
    CHECK_OK(ty_to_dlpack(column, NULL, &managed));
    const DLTensor *out = &managed->dl_tensor;
    CHECK(out->data == ty_tensor_data(column) && out->ndim == 1 && out->shape[0] == 4 && out->strides[0] == 3);
    CHECK(out->dtype.code == codes[dtype] && out->dtype.bits == 8 * ty_dtype_size(dtype) && managed->flags == 0);
    CHECK(out->device.device_type == (where.device.kind == TY_CPU ? 1 : 2));
    CHECK_EQUAL(out->device.device_id, where.device.index);
    ty_free(&matrix), ty_free(&column);

    CHECK_OK(ty_from_dlpack(managed, NULL, &back));
    CHECK(ty_tensor_data(back) == out->data && ty_tensor_dtype(back) == dtype);
    CHECK_OK(ty_real_part(back, &reals));
    CHECK_FILLED(reals, 1);
    ty_free(&reals), ty_free(&back);
    CHECK_EQUAL(ty_arena_get_stats(arena).in_use, 0);
  }
  ty_arena_release(arena);
}

static void an_export_says_or_refuses_what_it_must(void) {
  ty_tensor *tensor = filled(NULL, 2, 1), *read_only, *unaligned, *strings;
  DLManagedTensorVersioned *managed;
  DLManagedTensor *legacy;
  CHECK_OK(ty_share_read_only(tensor, &read_only));
  CHECK_OK(ty_to_dlpack(read_only, NULL, &managed));
  CHECK(managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY && managed->version.major == 1);
  managed->deleter(managed);
  CHECK_FAILS(ty_to_dlpack_legacy(read_only, NULL, &legacy), TY_BAD_ARGUMENT, "read-only");
  CHECK_OK(ty_from_buffer(tensor, 1, VECTOR(1), TY_INT32, &unaligned));
  CHECK_FAILS(ty_to_dlpack(unaligned, NULL, &managed), TY_BAD_ARGUMENT, "not aligned");
  CHECK_OK(ty_empty(VECTOR(1), TY_STRING, NULL, &strings));
  CHECK_FAILS(ty_to_dlpack(strings, NULL, &managed), TY_BAD_ARGUMENT, "no strings");
  ty_free(&tensor), ty_free(&read_only), ty_free(&unaligned), ty_free(&strings);
}

static void the_consumers_stream_waits_and_is_waited_for(void) {
  ty_stream *consumer;
  ty_tensor *tensor = filled(default_arena(GPU(0)), 4, 5), *raw;
  DLManagedTensor *managed;
  CHECK_OK(ty_stream_new(0, &consumer));
  CHECK_OK(ty_to_dlpack_legacy(tensor, ty_stream_native(consumer), &managed));
  ty_external_memory memory = {managed->dl_tensor.data, 16, GPU(0)};
  CHECK_OK(ty_from_memory(&memory, 0, VECTOR(4), NULL, TY_INT32, &raw));
  use_stream(consumer);
  plus(raw, 2, raw);
  use_stream(NULL);
  managed->deleter(managed);
  CHECK_FILLED(tensor, 7);
  ty_free(&raw), ty_free(&tensor), ty_stream_release(consumer);
}

/* Other libraries are built with their own copy of DLPack's header. */
static void the_structs_have_the_standards_sizes(void) {
  CHECK_EQUAL(sizeof(DLManagedTensor), 64);
  CHECK_EQUAL(sizeof(DLManagedTensorVersioned), 80);
}

int main(void) {
  RUN(the_structs_have_the_standards_sizes, NO_GPU);
  RUN(an_import_keeps_strides_offset_and_flag, NO_GPU);
  RUN(a_legacy_import_is_deleted_once_when_revoked, NO_GPU);
  RUN(a_refused_import_stays_the_callers, NO_GPU);
  RUN_EVERYWHERE(every_dtype_goes_out_and_comes_back);
  RUN(an_export_says_or_refuses_what_it_must, NO_GPU);
  RUN(the_consumers_stream_waits_and_is_waited_for, A_GPU);
  return finish();
}
