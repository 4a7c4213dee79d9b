/* The text of a kernel: macros that spell out its key, and then the files, which are part of this library. */
#include "cuda/chain_source.h"
#include "generated/kernel_texts.h" /* each file, in a variable that is named for its path */

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  const char *const *files; /* those that it needs after the common ones, up to a NULL */
} kernels[GPU_KERNEL_COUNT] = {
#define X(name) {#name, files_of_##name},
    GPU_KERNELS(X)
#undef X
};

const char *gpu_kernel_name(const gpu_key *key) { return kernels[key->kernel].name; }

static void define_operands(FILE *out, const gpu_key *key) {
  fprintf(out, "#define RESULT %s_format\n", gpu_name_in_kernels(key->dtypes[0]));
  fprintf(out, "#define RESULT_ACCESS %d\n#define INPUTS(X)", key->accesses[0]);
  for (int i = 1; i < key->operand_count; i++)
    fprintf(out, " X(%d, %c, %s_format, %d)", i, 'a' + i - 1, gpu_name_in_kernels(key->dtypes[i]), key->accesses[i]);
  fputc('\n', out);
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
                 {"TILE_ROWS", key->tile_rows},
                 {"NORM_STEPS", key->norm_steps},
                 {"NORM_WIDTH", key->norm_width ? key->norm_width : 1},
                 {"STEADY", key->steady},
                 {"TRANSPOSED", key->transposed},
                 {"WIDE", key->wide},
                 {"RAGGED", key->ragged},
                 {"COLUMNS", key->columns},
                 {"LANES", 1 << key->lane_bits},
                 {"BLOCK_THREADS", gpu_block_size(key)},
                 {"SHARED_BYTES", key->shared_kib * 1024},
                 {"SPLIT", key->split},
                 {"POSITIONS", key->positions},
                 {"GIVEN_POSITIONS", key->given_positions}};
  for (int i = 0; i < TY_COUNT_OF(numbers); i++) fprintf(out, "#define %s %d\n", numbers[i].name, numbers[i].value);
}

static void define_complex_formula(FILE *out, ty_op_id op) {
#define X(name, arity, gives, expression) [TY_OP_##name] = #expression,
  static const char *const formulas[TY_OP_COUNT] = {TY_COMPLEX_OPS(X)};
#undef X
  fprintf(out, "#define COMPLEX_FORMULA %s\n", formulas[op]);
}

/* ---- Chains ---- */

/* The walk of a map or an index, and the one link of a map. */
static gpu_chain_key chain_in_key(const gpu_key *key) {
  gpu_chain_key chain = {key->kernel == GPU_KERNEL_map, 1, key->operand_count, key->axes, key->wide, key->ragged};
  memcpy(chain.dtypes, key->dtypes, sizeof key->dtypes);
  memcpy(chain.accesses, key->accesses, sizeof key->accesses);
  chain.links[0] = (ty_link){key->operation, key->math, key->dtypes[0], {1, 2, 3, 4}};
  memcpy(chain.links[0].input_dtypes, key->dtypes + 1, sizeof chain.links[0].input_dtypes);
  return chain;
}

static void write_formulas(FILE *out, const gpu_chains *chains, ty_dtype math) {
  fprintf(out, "#define ELEMENT %s\n%s%s%s%s", gpu_name_in_kernels(math), base_formulas_element_h,
          base_formulas_arithmetic_h, base_formulas_special_h, cuda_kernels_formats_cu);
  gpu_write_operations(out, chains, math);
}

/* The kernel's own come last, so that their macros stay. */
static void write_all_formulas(FILE *out, const gpu_chains *chains, ty_dtype own_math) {
  TY_EACH_DTYPE(math) {
    if (math == own_math || !gpu_chains_compute_in(chains, math)) continue;
    fprintf(out, "namespace %s_math {\n", gpu_name_in_kernels(math));
    write_formulas(out, chains, math);
    fprintf(out, "%s}\n", cuda_kernels_forget_cu);
  }
  write_formulas(out, chains, own_math);
}

static void write_chain(FILE *out, const gpu_chain_key *chain, ty_dtype own_math) {
  gpu_write_walk(out, chain);
  fputs(cuda_kernels_walk_cu, out);
  if (chain->link_count == 0) return;
  if (gpu_chain_can_fault(chain)) fputs(cuda_kernels_fault_cu, out);
  gpu_write_chain(out, chain, own_math);
  fputs(cuda_kernels_chain_cu, out);
}

static void write_chains(FILE *out, const gpu_chains *chains, ty_dtype own_math) {
  const struct {
    const char *macro, *scope, *text;
  } sides[] = {[GPU_CHAIN_BEFORE] = {"BEFORE", "before", cuda_kernels_before_cu},
               [GPU_CHAIN_AFTER] = {"AFTER", "after", cuda_kernels_after_cu}};
  if (chains->in_role[GPU_OWN_CHAIN].operand_count) write_chain(out, &chains->in_role[GPU_OWN_CHAIN], own_math);
  for (int role = GPU_CHAIN_BEFORE; role <= GPU_CHAIN_AFTER; role++) {
    bool is_used = chains->in_role[role].link_count > 0;
    fprintf(out, "#define %s %d\n", sides[role].macro, is_used);
    if (!is_used) continue;
    fprintf(out, "namespace %s {\n", sides[role].scope);
    write_chain(out, &chains->in_role[role], own_math);
    fprintf(out, "%s}\n", sides[role].text);
  }
  fputs(cuda_kernels_fused_cu, out);
}

/* ---- Whole sources ---- */

ty_status gpu_kernel_source(const gpu_key *key, const gpu_chains *chains, char **source) {
  gpu_chains implied = {0};
  if (key->kernel == GPU_KERNEL_map || key->kernel == GPU_KERNEL_move_by_index || key->kernel == GPU_KERNEL_complex_map)
    implied.in_role[GPU_OWN_CHAIN] = chain_in_key(key);
  if (!chains) chains = &implied;
  size_t size;
  FILE *out = open_memstream(source, &size);
  if (!out) return TY_NO_HOST_MEMORY();
  fprintf(out, "#define ENTRY \"%s\"\n", gpu_kernel_name(key));
  define_operands(out, key);
  define_layout(out, key);
  if (key->kernel == GPU_KERNEL_complex_map) define_complex_formula(out, key->operation);
  fprintf(out, "%s%s", base_formulas_types_h, cuda_kernels_parameters_h);
  write_all_formulas(out, chains, key->math);
  if (key->term) gpu_write_term(out, key->term - 1);
  fputs(cuda_kernels_common_cu, out);
  write_chains(out, chains, key->math);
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
                         cuda_kernels_signature_cu, text, name);
  return written < 0 ? TY_NO_HOST_MEMORY() : TY_OK;
}
