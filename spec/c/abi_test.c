/* What programs that are already built rely on. A change to any number here needs a new SONAME. */
#include "harness.h"
#include "tycho_dlpack.h"

static void structs_keep_their_sizes(void) {
  CHECK_EQUAL(sizeof(ty_device), 8);
  CHECK_EQUAL(sizeof(ty_shape), 136);
  CHECK_EQUAL(sizeof(ty_scalar), 24);
  CHECK_EQUAL(sizeof(ty_operand), 32);
  CHECK_EQUAL(sizeof(ty_location), 16);
  CHECK_EQUAL(sizeof(ty_arena_stats), 128);
  CHECK_EQUAL(sizeof(ty_external_memory), 80);
  CHECK_EQUAL(sizeof(ty_index_entry), 40);
  CHECK_EQUAL(sizeof(ty_optimizer), 112);
  CHECK_EQUAL(sizeof(ty_synced_state), 208);
  CHECK_EQUAL(sizeof(ty_gpu_properties), 408);
  CHECK_EQUAL(sizeof(ty_cuda_selection), 16);
  CHECK_EQUAL(sizeof(ty_launch), 96);
  CHECK_EQUAL(sizeof(ty_origin), 48);
  CHECK_EQUAL(sizeof(ty_profile_entry), 80);
  CHECK_EQUAL(sizeof(ty_named_tensor), 16);
  CHECK_EQUAL(sizeof(ty_metadata_entry), 32);
  CHECK_EQUAL(sizeof(ty_contents), 64);
  CHECK_EQUAL(sizeof(ty_window), 112);
  CHECK_EQUAL(sizeof(ty_batch_norm_options), 56);
  CHECK_EQUAL(sizeof(ty_entropy_options), 56);
  CHECK_EQUAL(sizeof(ty_attention_options), 48);
  CHECK_EQUAL(sizeof(DLManagedTensor), 64);
  CHECK_EQUAL(sizeof(DLManagedTensorVersioned), 80);
}

static void enums_grow_only_at_their_end(void) {
  CHECK_EQUAL(TY_FILE_ERROR, 4);
  CHECK_EQUAL(TY_STRING, 13);
  CHECK_EQUAL(TY_CUDA, 1);
  CHECK_EQUAL(TY_SCALAR_STRING, 3);
  CHECK_EQUAL(TY_INDEX_TENSOR, 3);
  CHECK_EQUAL(TY_PAD_CIRCULAR, 3);
  CHECK_EQUAL(TY_ALL, 8);
  CHECK_EQUAL(TY_QR_R, 2);
  CHECK_EQUAL(TY_LOSS_EACH, 2);
  CHECK_EQUAL(TY_ADAMW, 2);
  CHECK_EQUAL(TY_HEAD_SYNCED, 3);
}

static void spare_fields_must_be_zero(void) {
  ty_tensor *tensor;
  ty_external_memory memory = {.spare = {[3] = 1}};
  CHECK_FAILS(ty_from_memory(&memory, 0, VECTOR(0), NULL, TY_INT8, &tensor), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_optimize(&(ty_optimizer){.spare = {1}}, NULL, NULL, NULL, 1), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_kernel_launch(NULL, &(ty_launch){.spare = {1}}, NULL, 0), TY_BAD_ARGUMENT, "spare");
}

int main(void) {
  RUN(structs_keep_their_sizes, NO_GPU);
  RUN(enums_grow_only_at_their_end, NO_GPU);
  RUN(spare_fields_must_be_zero, NO_GPU);
  return finish();
}
