/* The text of a kernel: macros that spell out its key, and then the files, which are part of this library. */
#include "cuda/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `#line` makes the compiler's messages name the file. */
#define EMBED(name, path)                                                                                              \
  __asm__(".pushsection .rodata\n" #name ": .ascii \"#line 1 \\\"" path "\\\"\\n\"\n"                                  \
          ".incbin \"src/" path "\"\n.byte 0\n.popsection");                                                           \
  extern const char name[] __attribute__((visibility("hidden")))

EMBED(types_text, "core/formulas/types.h");
EMBED(element_text, "core/formulas/element.h");
EMBED(arithmetic_text, "core/formulas/arithmetic.h");
EMBED(series_formulas_text, "core/formulas/series.h");
EMBED(windows_text, "core/formulas/windows.h");
EMBED(channels_text, "core/formulas/channels.h");
EMBED(parameters_text, "cuda/kernels/parameters.h");
EMBED(common_text, "cuda/kernels/common.cu");
EMBED(walk_text, "cuda/kernels/walk.cu");
EMBED(map_text, "cuda/kernels/map.cu");
EMBED(index_text, "cuda/kernels/index.cu");
EMBED(fold_text, "cuda/kernels/fold.cu");
EMBED(reduce_text, "cuda/kernels/reduce.cu");
EMBED(compact_text, "cuda/kernels/compact.cu");
EMBED(team_text, "cuda/kernels/team.cu");
EMBED(rows_text, "cuda/kernels/rows.cu");
EMBED(normalize_text, "cuda/kernels/normalize.cu");
EMBED(scan_text, "cuda/kernels/scan.cu");
EMBED(order_text, "cuda/kernels/order.cu");
EMBED(network_text, "cuda/kernels/network.cu");
EMBED(radix_text, "cuda/kernels/radix.cu");
EMBED(select_text, "cuda/kernels/select.cu");
EMBED(accumulate_text, "cuda/kernels/accumulate.cu");
EMBED(update_list_text, "core/formulas/update_list.h");
EMBED(update_formulas_text, "core/formulas/updates.h");
EMBED(update_text, "cuda/kernels/update.cu");
EMBED(series_text, "cuda/kernels/series.cu");
EMBED(product_text, "cuda/kernels/product.cu");
EMBED(reflections_text, "cuda/kernels/reflections.cu");
EMBED(fault_text, "cuda/kernels/fault.cu");
EMBED(pool_text, "cuda/kernels/pool.cu");
EMBED(batch_norm_text, "cuda/kernels/batch_norm.cu");
EMBED(entropy_text, "cuda/kernels/entropy.cu");
EMBED(scores_text, "cuda/kernels/scores.cu");
EMBED(attend_text, "cuda/kernels/attend.cu");
EMBED(tensor_cores_text, "cuda/kernels/tensor_cores.cu");
EMBED(attend_tiles_text, "cuda/kernels/attend_tiles.cu");
EMBED(signature_text, "cuda/kernels/signature.cu");

static const struct {
  const char *name, *files[10];
} kernels[GPU_KERNEL_COUNT] = {
#define X(name, ...) {#name, {types_text, element_text, arithmetic_text, parameters_text, common_text, __VA_ARGS__}},
    GPU_KERNELS(X)
#undef X
};

const char *gpu_kernel_name(const gpu_key *key) { return kernels[key->kernel].name; }

static const char *name_in_kernels(ty_dtype dtype) { return dtype == TY_BOOL ? "boolean" : ty_dtype_name(dtype); }

static void define_operands(FILE *out, const gpu_key *key) {
  fprintf(out, "#define ELEMENT %s\n", name_in_kernels(key->math));
  fprintf(out, "#define RESULT %s_format\n", name_in_kernels(key->dtypes[0]));
  fprintf(out, "#define RESULT_ACCESS %d\n#define INPUTS(X)", key->accesses[0]);
  for (int i = 1; i < key->operand_count; i++)
    fprintf(out, " X(%d, %c, %s_format, %d)", i, 'a' + i - 1, name_in_kernels(key->dtypes[i]), key->accesses[i]);
  fputc('\n', out);
}

static void define_expression(FILE *out, const ty_op_row *row, bool on_floats) {
  fprintf(out, "#define EXPRESSION %s\n", on_floats ? row->float_expression : row->integer_expression);
  fprintf(out, "#define FAULT %d\n", on_floats ? TY_FAULT_NONE : row->fault);
}

static void define_layout(FILE *out, const gpu_key *key) {
  const struct {
    const char *name;
    int value;
  } numbers[] = {{"OPERATION", key->operation},
                 {"WIDTH", key->width},
                 {"STEPS", key->steps},
                 {"AXES", key->axes ? key->axes : 1},
                 {"TILE", key->tile},
                 {"WIDE", key->wide},
                 {"RAGGED", key->ragged},
                 {"COLUMNS", key->columns},
                 {"LANES", 1 << key->lane_bits},
                 {"SPLIT", key->split},
                 {"POSITIONS", key->positions},
                 {"GIVEN_POSITIONS", key->given_positions}};
  for (int i = 0; i < TY_COUNT_OF(numbers); i++) fprintf(out, "#define %s %d\n", numbers[i].name, numbers[i].value);
}

ty_status gpu_kernel_source(const gpu_key *key, char **source) {
  size_t size;
  FILE *out = open_memstream(source, &size);
  if (!out) return TY_NO_HOST_MEMORY();
  fprintf(out, "#define ENTRY \"%s\"\n", gpu_kernel_name(key));
  define_operands(out, key);
  define_layout(out, key);
  if (key->kernel == GPU_KERNEL_map) define_expression(out, &ty_op_rows[key->operation], ty_is_float(key->math));
  for (const char *const *file = kernels[key->kernel].files; *file; file++) fputs(*file, out);
  bool complete = !ferror(out);
  if (fclose(out) == 0 && complete && *source) return TY_OK;
  free(*source);
  return TY_NO_HOST_MEMORY();
}

ty_status gpu_user_source(const char *text, const char *name, char **source) {
  /* The name is pasted into code, so it must be unable to do more than name something. */
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:<>, ");
  if (length == 0 || name[length] != '\0')
    return TY_REFUSE("expected a kernel's name, such as axpy or scale<float>, got '%.80s'", name);
  int written = asprintf(source,
                         "%s#line 1 \"source\"\n%s\n\n#line 1 \"the kernel's name\"\n"
                         "__device__ tycho_signature::of<decltype(&%s)> " GPU_SIGNATURE ";\n",
                         signature_text, text, name);
  return written < 0 ? TY_NO_HOST_MEMORY() : TY_OK;
}
