/* What programs that are already built rely on. A change to any number here needs a new SONAME. */
#include "harness.h"
#include "tycho_dlpack.h"
#include "tycho_lua.h"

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

/* Each AT(field, offset) is a check on that type. */
#define CHECK_LAYOUT(type, ...)                                                                                        \
  do {                                                                                                                 \
    typedef type checked;                                                                                              \
    __VA_ARGS__;                                                                                                       \
  } while (0)
#define AT(field, offset) CHECK_EQUAL(offsetof(checked, field), offset)

static void fields_keep_their_places(void) {
  CHECK_LAYOUT(ty_device, AT(kind, 0), AT(index, 4));
  CHECK_LAYOUT(ty_shape, AT(ndim, 0), AT(sizes, 8));
  CHECK_LAYOUT(ty_scalar, AT(kind, 0), AT(integer, 8), AT(length, 16));
  CHECK_LAYOUT(ty_operand, AT(tensor, 0), AT(scalar, 8));
  CHECK_LAYOUT(ty_location, AT(device, 0), AT(pinned, 8), AT(external, 9));
  CHECK_LAYOUT(ty_arena_stats, AT(in_use, 0), AT(reserved, 8), AT(peak_in_use, 16), AT(peak_reserved, 24),
               AT(largest_free, 32), AT(limit, 40), AT(allocs, 48), AT(frees, 56), AT(system_allocs, 64));
  CHECK_LAYOUT(ty_external_memory, AT(data, 0), AT(bytes, 8), AT(device, 16), AT(pinned, 24), AT(read_only, 25),
               AT(release, 32), AT(context, 40));
  CHECK_LAYOUT(ty_index_entry, AT(kind, 0), AT(first, 8), AT(last, 16), AT(step, 24), AT(tensor, 32));
  CHECK_LAYOUT(ty_window, AT(size, 0), AT(stride, 16), AT(padding, 32), AT(dilation, 48), AT(groups, 64),
               AT(ceil_mode, 72), AT(counts_padding, 73));
  CHECK_LAYOUT(ty_batch_norm_options, AT(training, 0), AT(momentum, 8), AT(epsilon, 16));
  CHECK_LAYOUT(ty_entropy_options, AT(reduction, 0), AT(ignore_index, 8), AT(label_smoothing, 16));
  CHECK_LAYOUT(ty_attention_options, AT(causal, 0), AT(scale, 8));
  CHECK_LAYOUT(ty_optimizer, AT(kind, 0), AT(rate, 8), AT(steps, 16), AT(weight_decay, 24), AT(momentum, 32),
               AT(dampening, 40), AT(nesterov, 48), AT(betas, 56), AT(epsilon, 72));
  CHECK_LAYOUT(ty_synced_state, AT(shape, 0), AT(dtype, 136), AT(gpu, 140), AT(head, 148), AT(nbytes, 152),
               AT(copies_to_gpu, 160), AT(copies_to_host, 168));
  CHECK_LAYOUT(ty_gpu_properties, AT(name, 0), AT(total_memory, 256), AT(major, 264), AT(minor, 268),
               AT(multiprocessors, 272));
  CHECK_LAYOUT(ty_cuda_selection, AT(device, 0), AT(stream, 8));
  CHECK_LAYOUT(ty_launch, AT(grid, 0), AT(block, 24), AT(shared_bytes, 48));
  CHECK_LAYOUT(ty_origin, AT(family, 0), AT(version, 8), AT(bytes, 16));
  CHECK_LAYOUT(ty_profile_entry, AT(name, 0), AT(device, 8), AT(bytes, 16), AT(start, 24), AT(seconds, 32),
               AT(host_start, 40), AT(host_seconds, 48));
  CHECK_LAYOUT(ty_named_tensor, AT(name, 0), AT(tensor, 8));
  CHECK_LAYOUT(ty_metadata_entry, AT(name, 0), AT(value, 8));
  CHECK_LAYOUT(ty_contents, AT(tensors, 0), AT(count, 8), AT(metadata, 16), AT(metadata_count, 24));
}

#define CHECK_COUNTS_FROM_0(...) check_counts(#__VA_ARGS__, (int[]){__VA_ARGS__, -1})

static void check_counts(const char *names, const int *values) {
  for (int i = 0; values[i] >= 0; i++)
    if (values[i] != i) FAIL("name %d of %s has the value %d", i + 1, names, values[i]);
}

static void enums_grow_only_at_their_end(void) {
  CHECK_COUNTS_FROM_0(TY_OK, TY_BAD_ARGUMENT, TY_OUT_OF_MEMORY, TY_DEVICE_ERROR, TY_FILE_ERROR);
  CHECK_COUNTS_FROM_0(TY_BOOL, TY_INT8, TY_INT16, TY_INT32, TY_INT64, TY_UINT8, TY_UINT16, TY_UINT32, TY_UINT64,
                      TY_FLOAT16, TY_BFLOAT16, TY_FLOAT32, TY_FLOAT64, TY_STRING);
  CHECK_COUNTS_FROM_0(TY_CPU, TY_CUDA);
  CHECK_COUNTS_FROM_0(TY_SCALAR_BOOLEAN, TY_SCALAR_INTEGER, TY_SCALAR_FLOAT, TY_SCALAR_STRING);
  CHECK_COUNTS_FROM_0(TY_INDEX_ALL, TY_INDEX_POSITION, TY_INDEX_RANGE, TY_INDEX_TENSOR);
  CHECK_COUNTS_FROM_0(TY_PAD_CONSTANT, TY_PAD_REFLECT, TY_PAD_REPLICATE, TY_PAD_CIRCULAR);
  CHECK_COUNTS_FROM_0(TY_SUM, TY_MEAN, TY_MIN, TY_MAX, TY_ARGMIN, TY_ARGMAX, TY_PROD, TY_ANY, TY_ALL);
  CHECK_COUNTS_FROM_0(TY_LOSS_MEAN, TY_LOSS_SUM, TY_LOSS_EACH);
  CHECK_COUNTS_FROM_0(TY_QR_REDUCED, TY_QR_COMPLETE, TY_QR_R);
  CHECK_COUNTS_FROM_0(TY_SGD, TY_ADAM, TY_ADAMW);
  CHECK_COUNTS_FROM_0(TY_HEAD_UNINITIALIZED, TY_HEAD_CPU, TY_HEAD_CUDA, TY_HEAD_SYNCED);
}

static void constants_keep_their_values(void) {
  CHECK_EQUAL(TY_DEFAULT_DTYPE, -1);
  CHECK_EQUAL(TY_CURRENT_GPU, -1);
  CHECK_EQUAL(TY_DEFAULT_TOLERANCE, -1);
  CHECK_EQUAL(TY_NO_LIMIT, SIZE_MAX);
  CHECK_EQUAL(TY_LUA_FILES, 1);
  CHECK_EQUAL(TY_LUA_KERNELS, 2);
  CHECK_EQUAL(TY_LUA_SETTINGS, 4);
}

static void spare_fields_must_be_zero(void) {
  ty_tensor *tensor;
  ty_external_memory memory = {.spare = {[3] = 1}};
  CHECK_FAILS(ty_from_memory(&memory, 0, VECTOR(0), NULL, TY_INT8, &tensor), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_optimize(&(ty_optimizer){.spare = {1}}, NULL, NULL, NULL, 1), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_kernel_launch(NULL, &(ty_launch){.spare = {1}}, NULL, 0), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_save("no/such/folder.npz", &(ty_contents){.spare = {1}}, false), TY_BAD_ARGUMENT, "spare");
}

static void so_must_those_of_layers(void) {
  ty_tensor *x, *labels, *a, *b, *c;
  CHECK_OK(ty_full(&(ty_shape){4, {1, 1, 1, 1}}, INTEGER(1), TY_FLOAT32, NULL, &x));
  CHECK_OK(ty_full(&(ty_shape){3, {1, 1, 1}}, INTEGER(1), TY_INT64, NULL, &labels));
  ty_window window = {{1, 1}, {1, 1}, {0, 0}, {1, 1}, .groups = 1, .spare = {[3] = 1}};
  ty_entropy_options entropy = {.spare = {[3] = 1}};
  ty_attention_options attention = {.spare = {[3] = 1}};
  CHECK_FAILS(ty_conv2d(x, x, NULL, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_conv2d_input_gradient(x, x, x, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_conv2d_weight_gradient(x, x, x, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_max_pool2d(x, NULL, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_max_pool2d_gradient(x, x, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_avg_pool2d(x, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_avg_pool2d_gradient(x, x, &window, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_batch_norm(x, NULL, NULL, NULL, NULL, &(ty_batch_norm_options){true, .spare = {1}}, &a),
              TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_cross_entropy(x, labels, NULL, &entropy, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_cross_entropy_gradient(x, labels, NULL, x, &entropy, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_attention(x, x, x, NULL, &attention, &a), TY_BAD_ARGUMENT, "spare");
  CHECK_FAILS(ty_attention_gradient(x, x, x, NULL, x, &attention, &a, &b, &c), TY_BAD_ARGUMENT, "spare");
  ty_free(&x), ty_free(&labels);
}

int main(void) {
  RUN(structs_keep_their_sizes, NO_GPU);
  RUN(fields_keep_their_places, NO_GPU);
  RUN(enums_grow_only_at_their_end, NO_GPU);
  RUN(constants_keep_their_values, NO_GPU);
  RUN(spare_fields_must_be_zero, NO_GPU);
  RUN(so_must_those_of_layers, NO_GPU);
  return finish();
}
