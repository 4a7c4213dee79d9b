/* A program as text. */
#include "compile/chains.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void write_links(FILE *out, const ty_chain *chain) {
  for (int i = 0; i < chain->link_count; i++) fprintf(out, "%s%s", i ? " " : "", ty_op_rows[chain->links[i].op].name);
}

static void write_reduction(FILE *out, const char *name, const ty_reduce_plan *plan) {
  fprintf(out, "%s of %" PRId64 " into %" PRId64, name, plan->outer.size * plan->inner.size * plan->along.size,
          plan->outer.size * plan->inner.size);
}

static void write_product(FILE *out, const char *name, const ty_product_plan *plan) {
  fprintf(out, "%s of {%" PRId64 ",%" PRId64 "} by {%" PRId64 ",%" PRId64 "}", name, plan->m, plan->k, plan->k,
          plan->n);
  if (plan->batches > 1) fprintf(out, " %" PRId64 " times", plan->batches);
}

static void write_after(FILE *out, const ty_chain *after) {
  if (after->link_count > 0) fputs(", then ", out);
  write_links(out, after);
}

static void write_before(FILE *out, const ty_chain *before) {
  write_links(out, before);
  if (before->link_count > 0) fputs(", then ", out);
}

static void write_norm(FILE *out, const ty_normalize_plan *norm) {
  fputs(norm->rule == TY_LAYER_NORM ? "layer_norm, then " : "rms_norm, then ", out);
}

static void write_projections(FILE *out, const char *name, const ty_projections_plan *plan) {
  if (plan->normalizes) write_norm(out, &plan->norm);
  fprintf(out, "%s of {%" PRId64 ",%" PRId64 "}", name, plan->m, plan->k);
  for (int i = 0; i < plan->count; i++)
    fprintf(out, " %s {%" PRId64 ",%" PRId64 "}", i ? "and" : "by", plan->k, plan->parts[i].n);
  write_after(out, &plan->after);
}

static void write_rope(FILE *out, const ty_rope_plan *plan) {
  for (const ty_rope_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
    fprintf(out, "%s%s%s", part > plan->parts ? ", and " : "", part->is_turned ? "rope" : "copy",
            part->is_indexed ? " by index" : "");
}

static void write_step(FILE *out, const ty_step *step) {
  const ty_any_plan *plan = step->plan;
  switch (step->kind) {
  case TY_STEP_map:
    fprintf(out, "%s of %" PRId64,
            ty_op_rows[plan->map.op].rule != TY_RULE_HIDDEN ? ty_op_rows[plan->map.op].name : step->name,
            plan->map.walk.numel);
    break;
  case TY_STEP_complex_map:
    fprintf(out, "complex %s of %" PRId64, ty_op_rows[plan->complex_map.op].name, plan->complex_map.walk.numel);
    break;
  case TY_STEP_chain:
    write_links(out, &plan->chain);
    fprintf(out, " of %" PRId64, plan->chain.numel);
    break;
  case TY_STEP_reduce: write_reduction(out, step->name, &plan->reduce); break;
  case TY_STEP_product: write_product(out, step->name, &plan->product); break;
  case TY_STEP_fused_reduce:
    write_before(out, &plan->fused_reduce.before);
    write_reduction(out, step->name, &plan->fused_reduce.plan);
    write_after(out, &plan->fused_reduce.after);
    break;
  case TY_STEP_fused_product:
    if (plan->fused_product.normalizes) write_norm(out, &plan->fused_product.norm);
    write_product(out, step->name, &plan->fused_product.plan);
    write_after(out, &plan->fused_product.after);
    break;
  case TY_STEP_projections: write_projections(out, step->name, &plan->projections); break;
  case TY_STEP_fused_normalize:
    write_before(out, &plan->fused_normalize.before);
    fputs(step->name, out);
    write_after(out, &plan->fused_normalize.after);
    break;
  case TY_STEP_cross_entropy:
    fprintf(out, "%s%s", step->name,
            plan->cross_entropy.losses && plan->cross_entropy.of_logits ? " and its gradient" : "");
    break;
  case TY_STEP_fused_batch_norm:
    write_before(out, &plan->fused_batch_norm.before);
    fputs(step->name, out);
    write_after(out, &plan->fused_batch_norm.after);
    break;
  case TY_STEP_convolve:
    fprintf(out, "%s%s", step->name, plan->convolve.convolution.has_channels_last ? " with channels last" : "");
    break;
  case TY_STEP_fused_convolve:
    fputs(plan->fused_convolve.normalizes ? "conv2d, then batch_norm" : "conv2d", out);
    write_after(out, &plan->fused_convolve.after);
    break;
  case TY_STEP_rope: write_rope(out, &plan->rope); break;
  case TY_STEP_transfer: fprintf(out, "transfer of %s", ty_bytes_text((size_t)plan->transfer.bytes, false).text); break;
  case TY_STEP_inspection: fprintf(out, "check for %s", step->name); break;
  default: fputs(step->name, out);
  }
}

static const char *plural(int count) { return count == 1 ? "" : "s"; }

static void write_program(FILE *out, const ty_program *program) {
  int64_t bytes = 0;
  TY_EACH(workspace, program->workspaces) bytes += workspace->bytes;
  fprintf(out, "%d kernel%s from %d recorded, with %s of workspace", program->steps.count, plural(program->steps.count),
          program->recorded_steps, ty_bytes_text((size_t)bytes, false).text);
  int graphs = 0;
  TY_EACH(segment, program->segments) {
    graphs += segment->wants_graph;
    for (int i = segment->first; i < segment->first + segment->count; i++) {
      fprintf(out, "\n%4d  %s", i + 1, ty_device_name(program->steps.items[i].device));
      if (segment->wants_graph) fprintf(out, " graph %d", graphs);
      fputs("  ", out);
      write_step(out, &program->steps.items[i]);
    }
  }
}

ty_status ty_program_explain(ty_program *program, char **text) {
  if (program->stage < TY_FINISHED) return TY_REFUSE("the program is not finished");
  TY_TRY(ty_cut_into_segments(program));
  size_t size;
  FILE *out = open_memstream(text, &size);
  if (!out) return TY_NO_HOST_MEMORY();
  write_program(out, program);
  bool is_complete = !ferror(out);
  if (fclose(out) == 0 && is_complete && *text) return TY_OK;
  free(*text);
  return TY_NO_HOST_MEMORY();
}
