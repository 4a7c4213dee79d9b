#include "cuda/chain_source.h"

#include "cuda/walk.h"

enum { ANY_OP = -1 };

static bool has_link(const gpu_chains *chains, ty_dtype math, int op) {
  for (const gpu_chain_key *chain = chains->in_role; chain < chains->in_role + GPU_CHAIN_ROLES; chain++)
    for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++)
      if (link->math == math && (op == ANY_OP || link->op == op)) return true;
  return false;
}

bool gpu_chains_compute_in(const gpu_chains *chains, ty_dtype math) { return has_link(chains, math, ANY_OP); }

bool gpu_chain_can_fault(const gpu_chain_key *chain) {
  for (const ty_link *link = chain->links; link < chain->links + chain->link_count; link++)
    if (gpu_fault_of(link->op, link->math)) return true;
  return false;
}

void gpu_write_operations(FILE *out, const gpu_chains *chains, ty_dtype math) {
  static const char *const parameters[] = {"", "T a", "T a, T b", "T a, T b, T c", "T a, T b, T c, T d"};
  for (int op = 0; op < TY_OP_COUNT; op++) {
    const ty_op_row *row = &ty_op_rows[op];
    if (has_link(chains, math, op))
      fprintf(out, "FORMULA T op_%s(%s) { %s return (T)(%s); }\n", row->name, parameters[row->arity],
              ty_is_float(math) ? row->float_steps : "",
              ty_is_float(math) ? row->float_expression : row->integer_expression);
  }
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

/* Its value is what memory would have held, so that a chain rounds just as its maps would. */
static void write_link(FILE *out, const ty_link *link, int value, ty_dtype own_math) {
  char scope[32] = "::";
  if (link->math != own_math) snprintf(scope, sizeof scope, "%s_math::", gpu_name_in_kernels(link->math));
  const ty_op_row *row = &ty_op_rows[link->op];
  for (int i = 0; i < row->arity; i++)
    fprintf(out, " \\\n  auto %c%d = read_as<%s%s_format>(v%d);", 'a' + i, value, scope,
            gpu_name_in_kernels(link->input_dtypes[i]), link->inputs[i]);
  int fault = gpu_fault_of(link->op, link->math);
  if (fault)
    fprintf(out, " \\\n  if (%sfault_in(%d, a%d, b%d)) report(walk.fault, walk.blame, %d, a%d, b%d);", scope, fault,
            value, value, fault, value, value);
  fprintf(out, " \\\n  auto v%d = %swritten(%s%s_format(), %sop_%s(", value, scope, scope,
          gpu_name_in_kernels(link->dtype), scope, row->name);
  for (int i = 0; i < row->arity; i++) fprintf(out, "%s%c%d", i ? ", " : "", 'a' + i, value);
  fputs("));", out);
}

void gpu_write_chain(FILE *out, const gpu_chain_key *chain, ty_dtype own_math) {
  fprintf(out, "constexpr int CHAIN_LENGTH = %d;", chain->link_count);
  start_macro(out, "CHAIN_OUTPUTS", "(X)");
  for (int i = 0; i < chain->output_count; i++) write_operand(out, chain, i);
  start_macro(out, "CHAIN_INPUTS", "(X)");
  for (int i = chain->output_count; i < chain->operand_count; i++) write_operand(out, chain, i);
  start_macro(out, "CHAIN_PASSED", "");
  for (int i = 0; i < chain->operand_count; i++)
    if (chain->accesses[i] == GPU_PASSED) fprintf(out, " v%d", i);
  start_macro(out, "CHAIN_LINKS", "");
  for (int i = 0; i < chain->link_count; i++) write_link(out, &chain->links[i], TY_CHAIN_OPERANDS + i, own_math);
  fputc('\n', out);
}
