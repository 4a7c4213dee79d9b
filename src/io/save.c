/* Saving any format. What would not come back as it went in is refused. */
#include "core/dispatch.h"
#include "io/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *path;
  const ty_full_contents *contents;
  bool compress;
} request;

int ty_compare_names(const void *a, const void *b) {
  return strcmp(((const ty_named_tensor *)a)->name, ((const ty_named_tensor *)b)->name);
}

static ty_status check_fits(const ty_format *format, const request *asked) {
  const ty_contents *contents = &asked->contents->plain;
  bool is_gguf = ty_is_gguf(asked->path);
  if (!format->write && !is_gguf) return TY_REFUSE("the extension must be .npy, .npz, .safetensors or .gguf");
  for (int64_t i = 0; !is_gguf && asked->contents->weights && i < contents->count; i++)
    if (asked->contents->weights[i].is_quantized)
      return TY_REFUSE("'%.200s' is a quantised matrix, which only .gguf holds", contents->tensors[i].name);
  if (contents->metadata_count > 0 && is_gguf) return TY_REFUSE("only Lua writes the metadata of .gguf");
  if (asked->compress && !format->compresses)
    return TY_REFUSE("%s is never compressed; .npz can be", format->extension);
  if (contents->metadata_count > 0 && !format->has_metadata)
    return TY_REFUSE("%s has no metadata; .safetensors has", format->extension);
  if (!format->has_names && (contents->count != 1 || contents->tensors[0].name))
    return TY_REFUSE("%s holds one tensor; a table of them goes in .npz or .safetensors", format->extension);
  for (int64_t i = 0; format->has_names && i < contents->count; i++)
    if (!contents->tensors[i].name)
      return TY_REFUSE("%s holds a table of tensors by name; one alone goes in .npy", format->extension);
  return TY_OK;
}

/* So that the same tensors always make the same file. */
static ty_status sort_by_name(ty_contents *contents) {
  ty_named_tensor *sorted;
  if (contents->count == 0) return TY_OK;
  TY_TRY(ty_host_scratch(contents->count * (int64_t)sizeof *sorted, &sorted));
  contents->tensors = memcpy(sorted, contents->tensors, (size_t)contents->count * sizeof *sorted);
  qsort(sorted, (size_t)contents->count, sizeof *sorted, ty_compare_names);
  for (int64_t i = 0; i < contents->count; i++) {
    const char *name = sorted[i].name;
    TY_TRY(ty_failing_in("tensor", name, ty_check_utf8(name, strlen(name), "name")));
    if (i > 0 && strcmp(name, sorted[i - 1].name) == 0) return TY_REFUSE("two tensors are named '%.200s'", name);
  }
  return TY_OK;
}

static ty_status save(ty_job *job) {
  const request *asked = job->call->arguments;
  const ty_format *format = ty_format_of(asked->path);
  ty_contents contents = asked->contents->plain;
  TY_TRY(check_fits(format, asked));
  if (format->has_names) TY_TRY(sort_by_name(&contents));
  ty_atomic_file file;
  ty_status status = ty_atomic_file_open(asked->path, &file);
  if (status == TY_OK)
    status = format->write ? format->write(&file, &contents, asked->compress) : ty_write_gguf(&file, asked->contents);
  if (status == TY_OK) status = ty_atomic_file_publish(&file);
  ty_atomic_file_close(&file);
  return status;
}

ty_status ty_save_full(const char *path, const ty_full_contents *full, bool compress) {
  static const ty_op op = {"save", save, TY_NEEDS_VALUES | TY_UNMANAGED | TY_TAKES_STRINGS};
  const ty_contents *contents = &full->plain;
  if (contents->count < 0 || contents->count > INT_MAX)
    return TY_REFUSE("cannot save %" PRId64 " tensors", contents->count);
  ty_operand *operands = calloc((size_t)contents->count + 1, sizeof *operands);
  if (!operands) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; i < contents->count; i++) operands[i] = (ty_operand)TY_TENSOR(contents->tensors[i].tensor);
  ty_status status =
      ty_dispatch(&(ty_call){&op, operands, (int)contents->count, .arguments = &(request){path, full, compress}}, NULL);
  free(operands);
  return ty_failing_in(NULL, path, status);
}

ty_status ty_save(const char *path, const ty_contents *contents, bool compress) {
  return ty_save_full(path, &(ty_full_contents){*contents}, compress);
}
