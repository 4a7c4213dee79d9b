/* Reading and writing single elements from the host. On the CPU none of this allocates. */
#include "ops/compose.h"

#include <inttypes.h>

enum { ORDERS_ITSELF = TY_TAKES_ANY_DTYPE | TY_UNMANAGED };

/* ---- One element, on any device ---- */

typedef struct {
  const int64_t *positions;
  int count;
  ty_scalar *value;
  bool only_element; /* whatever the dimensions, and with no positions */
} element_access;

static inline ty_status find_offset(const ty_tensor *tensor, const element_access *access, int64_t *offset) {
  *offset = 0;
  if (access->only_element) {
    if (ty_numel(tensor) == 1) return TY_OK;
    return TY_REFUSE("expected a tensor of one element, got shape %s", ty_shape_text(&tensor->shape).text);
  }
  if (access->count != ty_ndim(tensor))
    return TY_REFUSE("expected %d position%s for shape %s, got %d", ty_ndim(tensor), ty_ndim(tensor) == 1 ? "" : "s",
                     ty_shape_text(&tensor->shape).text, access->count);
  for (int axis = 0; axis < access->count; axis++) {
    int64_t index;
    TY_TRY(ty_resolve_position(access->positions[axis], &tensor->shape, axis, &index));
    *offset += index * ty_byte_stride(tensor, axis);
  }
  return TY_OK;
}

static ty_tensor element_at(const ty_tensor *tensor, int64_t offset) {
  ty_tensor element = *tensor;
  element.shape.ndim = 0;
  element.offset += offset;
  return element;
}

static inline ty_status get_on_host(const ty_tensor *tensor, const element_access *access) {
  int64_t offset;
  TY_TRY(find_offset(tensor, access, &offset));
  TY_TRY(ty_storage_await(tensor->storage, NULL, false));
  ty_load_scalars(ty_address(tensor) + offset, tensor->dtype, 1, access->value);
  return TY_OK;
}

static ty_status get(ty_job *job) {
  const element_access *access = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  if (ty_is_on_cpu(tensor)) return get_on_host(tensor, access);
  int64_t offset;
  TY_TRY(find_offset(tensor, access, &offset));
  ty_tensor element = element_at(tensor, offset);
  ty_element_bytes bytes;
  TY_TRY(ty_read_bytes(&element, &bytes, (size_t)ty_size_of(tensor->dtype)));
  ty_load_scalars((const char *)&bytes, tensor->dtype, 1, access->value);
  return TY_OK;
}

static ty_status read_element(const ty_tensor *tensor, const element_access *access) {
  static const ty_op op = {"get", get, ORDERS_ITSELF | TY_NEEDS_VALUES | TY_NO_TRAFFIC};
  /* On the host, a dispatch would cost more than the read, and do nothing but tell the interceptor. */
  if (tensor && ty_is_on_cpu(tensor) && !tensor->storage->revoked && !ty_is_observed())
    return get_on_host(tensor, access);
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = access}, NULL);
}

ty_status ty_item(const ty_tensor *tensor, ty_scalar *value) {
  return read_element(tensor, &(element_access){.value = value, .only_element = true});
}

ty_status ty_get(const ty_tensor *tensor, const int64_t *positions, int count, ty_scalar *value) {
  return read_element(tensor, &(element_access){positions, count, value});
}

static ty_status set(ty_job *job) {
  const element_access *access = job->call->arguments;
  const ty_tensor *tensor = job->out;
  int64_t offset;
  TY_TRY(find_offset(tensor, access, &offset));
  TY_TRY(ty_begin_write(tensor));
  if (ty_is_on_cpu(tensor) && !ty_is_compiling()) {
    TY_TRY(ty_storage_await(tensor->storage, NULL, true));
    return ty_store_scalar(ty_address(tensor) + offset, tensor->dtype, *access->value);
  }
  ty_tensor element = element_at(tensor, offset);
  return ty_fill(&element, *access->value);
}

ty_status ty_set(ty_tensor *tensor, const int64_t *positions, int count, ty_scalar value) {
  static const ty_op op = {"set_", set, ORDERS_ITSELF | TY_NO_TRAFFIC};
  element_access access = {positions, count, &value};
  return ty_dispatch(&(ty_call){&op, .out = tensor, .in_place = true, .arguments = &access}, NULL);
}

/* ---- A run of elements, on the CPU ---- */

typedef struct {
  int64_t skip, count;
  ty_scalar *values;
} run_access;

static ty_status find_run(const ty_tensor *tensor, const run_access *run, bool writes, char **first) {
  if (!ty_is_on_cpu(tensor) || !ty_tensor_is_contiguous(tensor))
    return TY_REFUSE("the tensor must be contiguous and on the CPU");
  if (run->skip < 0 || run->count < 0 || run->skip > ty_numel(tensor) - run->count)
    return TY_REFUSE("there are no %" PRId64 " elements after the first %" PRId64 " of %" PRId64, run->count, run->skip,
                     ty_numel(tensor));
  *first = run->count > 0 ? ty_address(tensor) + run->skip * ty_size_of(tensor->dtype) : NULL;
  return ty_storage_await(tensor->storage, NULL, writes);
}

static ty_status read_run(ty_job *job) {
  const run_access *run = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  char *first;
  TY_TRY(find_run(tensor, run, false, &first));
  ty_load_scalars(first, tensor->dtype, run->count, run->values);
  return TY_OK;
}

ty_status ty_read_scalars(const ty_tensor *tensor, int64_t skip, int64_t count, ty_scalar *values) {
  static const ty_op op = {"totable", read_run, ORDERS_ITSELF | TY_NEEDS_VALUES};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(run_access){skip, count, values}},
                     NULL);
}

static ty_status write_run(ty_job *job) {
  const run_access *run = job->call->arguments;
  char *first;
  TY_TRY(find_run(job->out, run, true, &first));
  TY_TRY(ty_begin_write(job->out));
  return ty_store_scalars(first, job->out->dtype, run->count, run->values);
}

ty_status ty_write_scalars(ty_tensor *tensor, int64_t skip, int64_t count, const ty_scalar *values) {
  static const ty_op op = {"write_", write_run, ORDERS_ITSELF | TY_NEEDS_VALUES};
  run_access run = {skip, count, (ty_scalar *)values};
  return ty_dispatch(&(ty_call){&op, .out = tensor, .in_place = true, .arguments = &run}, NULL);
}
