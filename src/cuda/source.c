/* The text of a kernel: macros that spell out its key, and then the files, which are part of this library. */
#include "cuda/chain_source.h"

#include <stdlib.h>
#include <string.h>

/* `#line` makes the compiler's messages name the file. */
#define EMBED(name, path)                                                                                              \
  __asm__(".pushsection .rodata\n" #name ": .ascii \"#line 1 \\\"" path "\\\"\\n\"\n"                                  \
          ".incbin \"src/" path "\"\n.byte 0\n.popsection");                                                           \
  extern const char name[] __attribute__((visibility("hidden")))

EMBED(types_text, "base/formulas/types.h");
EMBED(element_text, "base/formulas/element.h");
EMBED(arithmetic_text, "base/formulas/arithmetic.h");
EMBED(fill_formulas_text, "base/formulas/fill.h");
EMBED(windows_text, "base/formulas/windows.h");
EMBED(channels_text, "base/formulas/channels.h");
EMBED(rescale_text, "base/formulas/rescale.h");
EMBED(parameters_text, "cuda/kernels/parameters.h");
EMBED(formats_text, "cuda/kernels/formats.cu");
EMBED(forget_text, "cuda/kernels/forget.cu");
EMBED(common_text, "cuda/kernels/common.cu");
EMBED(walk_text, "cuda/kernels/walk.cu");
EMBED(chain_text, "cuda/kernels/chain.cu");
EMBED(before_text, "cuda/kernels/before.cu");
EMBED(after_text, "cuda/kernels/after.cu");
EMBED(fused_text, "cuda/kernels/fused.cu");
EMBED(map_text, "cuda/elementwise/map.cu");
EMBED(index_text, "cuda/indexing/index.cu");
EMBED(fold_text, "cuda/reductions/fold.cu");
EMBED(reduce_text, "cuda/reductions/reduce.cu");
EMBED(compact_text, "cuda/indexing/compact.cu");
EMBED(team_text, "cuda/kernels/team.cu");
EMBED(rows_text, "cuda/kernels/rows.cu");
EMBED(extreme_row_text, "cuda/normalization/extreme_row.cu");
EMBED(normalize_text, "cuda/normalization/normalize.cu");
EMBED(scan_text, "cuda/reductions/scan.cu");
EMBED(order_text, "cuda/sorting/order.cu");
EMBED(network_text, "cuda/sorting/network.cu");
EMBED(radix_text, "cuda/sorting/radix.cu");
EMBED(select_text, "cuda/sorting/select.cu");
EMBED(accumulate_text, "cuda/indexing/accumulate.cu");
EMBED(update_list_text, "base/formulas/update_list.h");
EMBED(update_formulas_text, "base/formulas/updates.h");
EMBED(update_text, "cuda/optim/update.cu");
EMBED(fill_text, "cuda/creation/fill.cu");
EMBED(deliver_text, "cuda/products/deliver.cu");
EMBED(row_product_text, "cuda/products/row_product.cu");
EMBED(product_text, "cuda/products/product.cu");
EMBED(reflections_text, "cuda/linalg/reflections.cu");
EMBED(fault_text, "cuda/kernels/fault.cu");
EMBED(pool_text, "cuda/convolution/pool.cu");
EMBED(batch_norm_text, "cuda/normalization/batch_norm.cu");
EMBED(cross_entropy_text, "cuda/losses/cross_entropy.cu");
EMBED(scores_text, "cuda/attention/scores.cu");
EMBED(attend_text, "cuda/attention/attend.cu");
EMBED(tensor_cores_text, "cuda/attention/tensor_cores.cu");
EMBED(attend_tiles_text, "cuda/attention/attend_tiles.cu");
EMBED(signature_text, "cuda/kernels/signature.cu");

static const struct {
  const char *name, *files[10];
} kernels[GPU_KERNEL_COUNT] = {
#define X(name, ...) {#name, {__VA_ARGS__}},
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
                 {"STEADY", key->steady},
                 {"TURNED", key->turned},
                 {"WIDE", key->wide},
                 {"RAGGED", key->ragged},
                 {"COLUMNS", key->columns},
                 {"LANES", 1 << key->lane_bits},
                 {"SPLIT", key->split},
                 {"POSITIONS", key->positions},
                 {"GIVEN_POSITIONS", key->given_positions}};
  for (int i = 0; i < TY_COUNT_OF(numbers); i++) fprintf(out, "#define %s %d\n", numbers[i].name, numbers[i].value);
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
  fprintf(out, "#define ELEMENT %s\n%s%s%s", gpu_name_in_kernels(math), element_text, arithmetic_text, formats_text);
  gpu_write_operations(out, chains, math);
}

/* The kernel's own come last, so that their macros stay. */
static void write_all_formulas(FILE *out, const gpu_chains *chains, ty_dtype own_math) {
  TY_EACH_DTYPE(math) {
    if (math == own_math || !gpu_chains_compute_in(chains, math)) continue;
    fprintf(out, "namespace %s_math {\n", gpu_name_in_kernels(math));
    write_formulas(out, chains, math);
    fprintf(out, "%s}\n", forget_text);
  }
  write_formulas(out, chains, own_math);
}

static void write_chain(FILE *out, const gpu_chain_key *chain, ty_dtype own_math) {
  gpu_write_walk(out, chain);
  fputs(walk_text, out);
  if (chain->link_count == 0) return;
  if (gpu_chain_can_fault(chain)) fputs(fault_text, out);
  gpu_write_chain(out, chain, own_math);
  fputs(chain_text, out);
}

static void write_chains(FILE *out, const gpu_chains *chains, ty_dtype own_math) {
  const struct {
    const char *macro, *scope, *text;
  } sides[] = {
      [GPU_CHAIN_BEFORE] = {"BEFORE", "before", before_text}, [GPU_CHAIN_AFTER] = {"AFTER", "after", after_text}};
  if (chains->in_role[GPU_OWN_CHAIN].operand_count) write_chain(out, &chains->in_role[GPU_OWN_CHAIN], own_math);
  for (int role = GPU_CHAIN_BEFORE; role <= GPU_CHAIN_AFTER; role++) {
    bool is_used = chains->in_role[role].link_count > 0;
    fprintf(out, "#define %s %d\n", sides[role].macro, is_used);
    if (!is_used) continue;
    fprintf(out, "namespace %s {\n", sides[role].scope);
    write_chain(out, &chains->in_role[role], own_math);
    fprintf(out, "%s}\n", sides[role].text);
  }
  fputs(fused_text, out);
}

/* ---- Whole sources ---- */

ty_status gpu_kernel_source(const gpu_key *key, const gpu_chains *chains, char **source) {
  gpu_chains implied = {0};
  if (key->kernel == GPU_KERNEL_map || key->kernel == GPU_KERNEL_move_by_index)
    implied.in_role[GPU_OWN_CHAIN] = chain_in_key(key);
  if (!chains) chains = &implied;
  size_t size;
  FILE *out = open_memstream(source, &size);
  if (!out) return TY_NO_HOST_MEMORY();
  fprintf(out, "#define ENTRY \"%s\"\n", gpu_kernel_name(key));
  define_operands(out, key);
  define_layout(out, key);
  fprintf(out, "%s%s", types_text, parameters_text);
  write_all_formulas(out, chains, key->math);
  fputs(common_text, out);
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
                         signature_text, text, name);
  return written < 0 ? TY_NO_HOST_MEMORY() : TY_OK;
}
