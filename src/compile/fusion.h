/* What the rules that join two steps build on. */
#pragma once

#include "compile/chains.h"

#include <string.h>

typedef struct {
  ty_program *program;
  int *reads; /* of each array, by all steps */
  const ty_step *earlier, *later;
  ty_step_kind kind; /* of the step that the two become */
  ty_any_plan plan;
} fusion;

static inline int count_reads(const ty_step *step, int array) {
  int count = 0;
  TY_EACH(use, step->uses) count += use->reads && use->array == array;
  return count;
}

static inline int count_uses(const ty_step *step, int array) {
  int count = 0;
  TY_EACH(use, step->uses) count += use->array == array;
  return count;
}

static inline bool is_wanted_elsewhere(const fusion *f, const char *address) {
  int array = ty_array_at(address);
  return f->program->arrays.items[array].role != TY_INTERMEDIATE ||
         f->reads[array] > count_reads(f->earlier, array) + count_reads(f->later, array);
}

static inline uint32_t unwanted_outputs(const fusion *f) {
  const ty_chain *chain = &f->earlier->plan->chain;
  uint32_t unwanted = 0;
  for (int i = 0; i < chain->output_count; i++)
    unwanted |= (uint32_t)!is_wanted_elsewhere(f, chain->operands[i].data) << i;
  return unwanted;
}

/* In a fused kernel, one block stores results while another is still reading. So the arrays that are handed over are
 * the only memory that one step may write and the other use. */
static inline bool share_only(const fusion *f, const char *handed, const char *also_handed) {
  TY_EACH(one, f->earlier->uses)
    TY_EACH(other, f->later->uses) {
      bool is_handed_over = one->writes && !one->reads && other->array == one->array &&
                            (one->array == ty_array_at(handed) || one->array == ty_array_at(also_handed));
      if (!is_handed_over && (one->writes || other->writes) && ty_uses_overlap(f->program, one, other)) return false;
    }
  return true;
}

static inline bool share_nothing_else(const fusion *f, const char *handed) { return share_only(f, handed, handed); }

static inline bool is_whole_array(const fusion *f, const char *address, ty_dtype dtype, int64_t count) {
  return ty_offset_at(address) == 0 &&
         f->program->arrays.items[ty_array_at(address)].bytes == count * ty_size_of(dtype);
}

static inline bool add_chain_after(const fusion *f, char **result, ty_dtype dtype, int64_t count, ty_chain *after) {
  ty_plan_operand array = {*result, 0, dtype};
  if (!*result || !is_whole_array(f, *result, dtype, count) || !share_nothing_else(f, *result)) return false;
  *result = NULL;
  return ty_chain_after(f->program, array, count, is_wanted_elsewhere(f, array.data), &f->later->plan->chain, after);
}

/* Whether the earlier step is a norm that gives just this row, for the later step alone. */
static inline bool take_in_norm(const fusion *f, const char *row, ty_dtype dtype, int64_t length,
                                ty_normalize_plan *norm) {
  *norm = f->earlier->plan->normalize;
  bool gives_row = norm->result == row && norm->rows == 1 && norm->dtype == dtype && norm->length == length;
  norm->result = NULL;
  return gives_row && ty_is_norm(norm->rule) && !norm->is_backward && !is_wanted_elsewhere(f, row) &&
         count_uses(f->later, ty_array_at(row)) == 1 && share_nothing_else(f, row);
}

/* Starts from the step's plan, whether or not that has been joined to anything. */
static inline bool start_from(fusion *f, const ty_step *step, ty_step_kind plain, ty_step_kind fused) {
  if (step->kind != plain && step->kind != fused) return false;
  memset(&f->plan, 0, sizeof f->plan);
  ty_read_plan(step, &f->plan);
  f->kind = fused;
  return true;
}

/* ---- fuse_rows.c ---- */

bool ty_join_rows(fusion *f);

/* ---- fuse_images.c ---- */

bool ty_join_image_steps(fusion *f);

/* ---- fuse_projections.c ---- */

bool ty_both_multiply(const ty_step *earlier, const ty_step *later);
bool ty_join_siblings(fusion *f);
ty_status ty_project_lone_products(ty_program *program);
bool ty_join_to_projections(fusion *f);

/* ---- recompute.c ---- */

ty_status ty_recompute_idle_results(ty_program *program);
