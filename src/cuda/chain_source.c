#include "cuda/chain_source.h"

#include "cuda/walk.h"
#include "generated/kernel_texts.h"

/* Such a link takes its formula from kernels/halves.cu, if that has one. */
static bool is_for_halves(const ty_link *link) {
  return link->math == TY_FLOAT32 && ty_is_half(link->dtype) && ty_op_rows[link->op].rule == TY_RULE_REAL;
}

#define EACH_LINK(link, chains)                                                                                        \
  for (const gpu_chain_key *chain = (chains)->in_role; chain < (chains)->in_role + GPU_CHAIN_ROLES; chain++)           \
    for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++)

bool gpu_chains_compute_in(const gpu_chains *chains, ty_dtype math) {
  EACH_LINK(link, chains)
  if (link->math == math) return true;
  return false;
}

bool gpu_chain_can_fault(const gpu_chain_key *chain) {
  for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++)
    if (gpu_fault_of(link->op, link->math)) return true;
  return false;
}

static void write_operation(FILE *out, const ty_op_row *row, ty_dtype math) {
  static const char *const parameters[] = {"", "T a", "T a, T b", "T a, T b, T c", "T a, T b, T c, T d"};
  fprintf(out, "template <int = 0> FORMULA T op_%s(%s) { %s return (T)(%s); }\n", row->name, parameters[row->arity],
          ty_is_float(math) ? row->float_steps : "",
          ty_is_float(math) ? row->float_expression : row->integer_expression);
}

void gpu_write_operations(FILE *out, const gpu_chains *chains, ty_dtype math) {
  bool is_exact[TY_OP_COUNT] = {false}, is_cheap[TY_OP_COUNT] = {false}, has_halves = false;
  EACH_LINK(link, chains) {
    if (link->math != math) continue;
    (is_for_halves(link) ? is_cheap : is_exact)[link->op] = true;
    has_halves |= is_for_halves(link);
  }
  for (int op = 0; op < TY_OP_COUNT; op++)
    if (is_exact[op]) write_operation(out, &ty_op_rows[op], math);
  if (!has_halves) return;
  fprintf(out, "namespace for_halves {\n%s", cuda_kernels_halves_cu);
  for (int op = 0; op < TY_OP_COUNT; op++)
    if (is_cheap[op]) write_operation(out, &ty_op_rows[op], math);
  fputs("}\n", out);
}

void gpu_write_term(FILE *out, ty_op_id op) {
  fputs("namespace of_term {\n", out);
  write_operation(out, &ty_op_rows[op], TY_FLOAT64);
  fprintf(out, "}\n#define TERM of_term::op_%s\n", ty_op_rows[op].name);
}

void gpu_write_walk(FILE *out, const gpu_chain_key *chain) {
  fprintf(out, "typedef ty_uint%d index_type;\n", chain->wide ? 64 : 32);
  fprintf(out, "constexpr int WALK_OPERANDS = %d, WALK_AXES = %d;\n", chain->operand_count, chain->axes);
  fprintf(out, "constexpr bool WALK_IS_RAGGED = %d;\n", chain->ragged);
}

static void start_macro(FILE *out, const char *name, const char *parameters) {
  fprintf(out, "\n#undef %s\n#define %s%s", name, name, parameters);
}

static void write_operand(FILE *out, const gpu_chain_key *chain, int index) {
  fprintf(out, " X(%d, v%d, %s_format, %d", index, index, gpu_name_in_kernels(chain->dtypes[index]),
          chain->accesses[index]);
  if (index < chain->output_count) fprintf(out, ", v%d", TY_CHAIN_OPERANDS + chain->stored[index]);
  fputc(')', out);
}

/* Link i gives the result ri, and the value vi that memory would have held. So a chain rounds just as its maps would.
 */
static void write_input(FILE *out, const gpu_chain_key *chain, const ty_link *link, int index, const char *scope) {
  int value = link->inputs[index];
  const ty_link *source = value < TY_CHAIN_OPERANDS ? NULL : &chain->links[value - TY_CHAIN_OPERANDS];
  const char *format = gpu_name_in_kernels(link->input_dtypes[index]);
  if (source && source->math == link->math && source->dtype == link->input_dtypes[index])
    fprintf(out, "%srounded(%s%s_format(), r%d);", scope, scope, format, value);
  else
    fprintf(out, "read_as<%s%s_format>(v%d);", scope, format, value);
}

static void write_link(FILE *out, const gpu_chain_key *chain, int number, ty_dtype own_math) {
  const ty_link *link = &chain->links[number];
  const ty_op_row *row = &ty_op_rows[link->op];
  int value = TY_CHAIN_OPERANDS + number, fault = gpu_fault_of(link->op, link->math);
  char scope[32] = "::";
  if (link->math != own_math) snprintf(scope, sizeof scope, "%s_math::", gpu_name_in_kernels(link->math));
  for (int i = 0; i < row->arity; i++) {
    fprintf(out, " \\\n  auto %c%d = ", 'a' + i, value);
    write_input(out, chain, link, i, scope);
  }
  if (fault)
    fprintf(out, " \\\n  if (%sfault_in(%d, a%d, b%d)) report(walk.fault, walk.blame, %d, a%d, b%d);", scope, fault,
            value, value, fault, value, value);
  fprintf(out, " \\\n  auto r%d = %s%sop_%s(", value, scope, is_for_halves(link) ? "for_halves::" : "", row->name);
  for (int i = 0; i < row->arity; i++) fprintf(out, "%s%c%d", i ? ", " : "", 'a' + i, value);
  fprintf(out, "); auto v%d = %swritten(%s%s_format(), r%d);", value, scope, scope, gpu_name_in_kernels(link->dtype),
          value);
}

static void write_patch(FILE *out, const gpu_chain_key *chain) {
  fprintf(out, "constexpr int PATCH_ROWS = %d, PATCH_PLANES = %d;\n", chain->patch[0], chain->patch[1]);
  fputs("constexpr gpu_operand_layout LAYOUTS[] = {", out);
  for (const gpu_operand_layout *layout = chain->layouts; layout < chain->layouts + chain->operand_count; layout++)
    fprintf(out, "{%d, %d, %d, %d, %d}, ", layout->broadcast_axes, layout->dense_axes, layout->leader, layout->rows,
            layout->elements);
  fprintf(out, "};\n%s", cuda_kernels_patch_cu);
}

void gpu_write_chain(FILE *out, const gpu_chain_key *chain, ty_dtype own_math) {
  fprintf(out, "constexpr int CHAIN_LENGTH = %d;", chain->link_count);
  start_macro(out, "CHAIN_OUTPUTS", "(X)");
  for (int i = 0; i < chain->output_count; i++) write_operand(out, chain, i);
  start_macro(out, "CHAIN_INPUTS", "(X)");
  for (int i = chain->output_count; i < chain->operand_count; i++) write_operand(out, chain, i);
  start_macro(out, "CHAIN_PASSED", "");
  const uint8_t *passed = memchr(chain->accesses, GPU_PASSED, chain->operand_count);
  if (passed) fprintf(out, " v%d", (int)(passed - chain->accesses));
  start_macro(out, "CHAIN_LINKS", "");
  for (int i = 0; i < chain->link_count; i++) write_link(out, chain, i, own_math);
  fputc('\n', out);
  if (chain->patch[0]) write_patch(out, chain);
}
