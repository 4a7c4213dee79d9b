/* Saving any format. What would not come back as it went in is refused. */
#include "core/dispatch.h"
#include "io/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int ty_compare_names(const void *a, const void *b) {
  return strcmp(((const ty_named_tensor *)a)->name, ((const ty_named_tensor *)b)->name);
}

static bool has_names(const ty_contents *contents) { return contents->count != 1 || contents->tensors[0].name; }

static ty_status check_fits(const ty_format *format, const ty_save_request *asked) {
  const ty_full_contents *full = asked->contents;
  const ty_contents *contents = &full->plain;
  for (int64_t i = 0; !(format->flags & TY_HOLDS_QUANTIZED) && full->weights && i < contents->count; i++)
    if (full->weights[i].is_quantized)
      return TY_REFUSE("'%.200s' is a quantised matrix, which only .gguf holds", contents->tensors[i].name);
  for (int i = 0; i < asked->options.count; i++) {
    const ty_named_values *option = &asked->options.given[i];
    bool is_off = strcmp(option->name, "compress") == 0 && !option->is_list &&
                  option->values->kind == TY_SCALAR_BOOLEAN && !option->values->integer;
    if (!is_off) TY_TRY(ty_check_takes(format, true, option->name));
  }
  if (contents->metadata_count > 0) TY_TRY(ty_check_takes(format, true, "metadata"));
  if (has_names(contents) && !(format->flags & TY_HOLDS_NAMES))
    return TY_REFUSE(".%s holds one tensor; a table of them goes in .npz or .safetensors", format->name);
  if (!has_names(contents) && !(format->flags & TY_HOLDS_ONE))
    return TY_REFUSE(".%s holds a table of tensors by name; one alone goes in .npy", format->name);
  for (int64_t i = 0; has_names(contents) && i < contents->count; i++)
    if (!contents->tensors[i].name) return TY_REFUSE("each of several tensors needs a name");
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
  const ty_save_request *asked = job->call->arguments;
  const ty_format *format;
  TY_TRY(ty_format_to_save(asked->path, asked->format, &format));
  ty_contents contents = asked->contents->plain;
  TY_TRY(check_fits(format, asked));
  if (has_names(&contents)) TY_TRY(sort_by_name(&contents));
  ty_atomic_file file;
  ty_status status = ty_atomic_file_open(asked->path, &file);
  if (status == TY_OK) status = format->write(&file, &contents, asked);
  if (status == TY_OK) status = ty_atomic_file_publish(&file);
  ty_atomic_file_close(&file);
  return status;
}

ty_status ty_save_full(const ty_save_request *request) {
  static const ty_op op = {"save", save, TY_NEEDS_VALUES | TY_UNMANAGED | TY_TAKES_ANY_DTYPE};
  const ty_contents *contents = &request->contents->plain;
  if (contents->count < 0 || contents->count > INT_MAX)
    return TY_REFUSE("cannot save %" PRId64 " tensors", contents->count);
  ty_operand *operands = calloc((size_t)contents->count + 1, sizeof *operands);
  if (!operands) return TY_NO_HOST_MEMORY();
  for (int64_t i = 0; i < contents->count; i++) operands[i] = (ty_operand)TY_TENSOR(contents->tensors[i].tensor);
  ty_status status = ty_dispatch(&(ty_call){&op, operands, (int)contents->count, .arguments = request}, NULL);
  free(operands);
  return ty_failing_in(NULL, request->path, status);
}

ty_status ty_save(const char *path, const ty_contents *contents, bool compress) {
  ty_named_values option = {"compress", .count = 1, &(ty_scalar){TY_SCALAR_BOOLEAN, .integer = compress}};
  return ty_save_full(&(ty_save_request){path, &(ty_full_contents){*contents}, .options = {&option, 1}});
}
