/* Choosing which intermediates lie with channels last. Convolutions ask for that layout, and it spreads from their
 * arrays to the others that the same steps walk over. An array keeps its recorded layout if any step cannot do without.
 * A step on images that is then left with both kinds works on transposed copies, which later passes may join to chains.
 */
#include "compile/layouts.h"

#include "core/walk.h"

#include <stdlib.h>
#include <string.h>

/* A layout seldom has to spread back and forth more than twice, and any choice of layouts is right. */
enum { MOST_SWEEPS = 8 };

typedef struct {
  ty_program *program;
  ty_layout *layouts; /* of each array */
  bool *is_fixed;     /* likewise: it stays as it was recorded */
  bool has_changed;
} chooser;

/* ---- What steps can take ---- */

#define PLANS_WITH_IMAGES(X) X(convolve) X(pool) X(batch_norm)

/* Gives the step's plan with channels last, and its images; or none of those, if it cannot run so. */
static ty_image_list images_of(const ty_step *step, ty_any_plan *plan) {
  ty_image_list list = {0};
  switch (step->kind) {
#define X(name)                                                                                                        \
  case TY_STEP_##name:                                                                                                 \
    ty_read_plan(step, plan);                                                                                          \
    ty_list_images_of_##name(&list, &plan->name);                                                                      \
    ty_put_channels_last_in_##name(&plan->name);                                                                       \
    break;
    PLANS_WITH_IMAGES(X)
#undef X
  default: return list;
  }
  return ty_backend_of(step->device)->supports(step->device, (ty_plan_kind)step->kind, plan) ? list
                                                                                             : (ty_image_list){0};
}

/* For the steps that go by strides. */
static bool walk_of(const ty_step *step, ty_chain *walk) {
  if (step->kind == TY_STEP_chain) memcpy(walk, step->plan, step->plan_bytes);
  return step->kind == TY_STEP_chain ||
         (step->kind == TY_STEP_reduce && ty_walk_of_reduction(&step->plan->reduce, walk));
}

static bool lay_out_walk(const chooser *c, const ty_step *step, ty_any_plan *plan) {
  ty_chain walk;
  if (!walk_of(step, &walk) || !ty_lay_out_chain(&walk, c->layouts)) return false;
  if (step->kind == TY_STEP_chain) return ty_prune_chain(&walk, 0, &plan->chain), true;
  ty_read_plan(step, plan);
  return ty_reduction_of_walk(&walk, &plan->reduce);
}

static bool has_one_layout(const ty_images *images) { return images->channels == 1 || images->area == 1; }

static ty_layout layout_for(const ty_images *images) {
  return (ty_layout){images->channels, images->area, ty_size_of(images->dtype)};
}

static bool has_channels_last(const chooser *c, const char *address) {
  return address && c->layouts[ty_array_at(address)].channels;
}

/* Whether they are whole images of an array that has their own layout. */
static bool lie_with_channels_last(const chooser *c, const ty_images *images) {
  ty_layout own = layout_for(images);
  return memcmp(&c->layouts[ty_array_at(*images->address)], &own, sizeof own) == 0 &&
         ty_offset_at(*images->address) % (own.channels * own.area * own.element_size) == 0;
}

static bool touches_channels_last(const chooser *c, const ty_step *step) {
  TY_EACH(use, step->uses)
    if (c->layouts[use->array].channels) return true;
  return false;
}

static bool wants_channels_last(const chooser *c, const ty_step *step) {
  return step->kind == TY_STEP_convolve || touches_channels_last(c, step);
}

/* ---- Fixing ---- */

static void fix(chooser *c, int array) {
  c->has_changed |= c->layouts[array].channels != 0;
  c->layouts[array] = (ty_layout){0};
  c->is_fixed[array] = true;
}

static const ty_images *images_at(const ty_image_list *list, const ty_any_plan *plan, const ty_use *use) {
  for (const ty_images *images = list->items; images < list->items + list->count; images++)
    if ((const char *)images->address == (const char *)plan + use->at) return images;
  return NULL;
}

/* Fixes the arrays that the step can take in no other layout, or not in the one that they have been given. */
static void fix_arrays_of(chooser *c, const ty_step *step) {
  ty_any_plan plan;
  if (walk_of(step, &plan.chain) && (!touches_channels_last(c, step) || lay_out_walk(c, step, &plan))) return;
  ty_image_list list = images_of(step, &plan);
  TY_EACH(use, step->uses) {
    const ty_images *images = images_at(&list, &plan, use);
    if (!images || (c->layouts[use->array].channels && !lie_with_channels_last(c, images))) fix(c, use->array);
  }
}

static void fix_arrays(chooser *c) {
  do {
    c->has_changed = false;
    TY_EACH(step, c->program->steps) fix_arrays_of(c, step);
  } while (c->has_changed);
}

/* ---- Spreading ---- */

static bool is_open(const chooser *c, const char *address) {
  return address && !c->is_fixed[ty_array_at(address)] && !has_channels_last(c, address);
}

static void propose(chooser *c, const char *address, ty_layout layout) {
  int64_t bytes = c->program->arrays.items[ty_array_at(address)].bytes;
  if (!layout.channels || bytes % (layout.channels * layout.area * layout.element_size) != 0) return;
  c->layouts[ty_array_at(address)] = layout;
  c->has_changed = true;
}

static void spread_over_images(chooser *c, const ty_step *step) {
  ty_any_plan plan;
  ty_image_list list = images_of(step, &plan);
  for (const ty_images *images = list.items; images < list.items + list.count; images++)
    if (!has_one_layout(images) && is_open(c, *images->address)) propose(c, *images->address, layout_for(images));
}

static void spread(chooser *c, const ty_step *step) {
  ty_chain walk;
  if (!touches_channels_last(c, step)) return;
  spread_over_images(c, step);
  if (!walk_of(step, &walk)) return;
  for (int from = 0; from < walk.operand_count; from++)
    for (int to = 0; to < walk.operand_count && has_channels_last(c, walk.operands[from].data); to++) {
      ty_layout layout = c->layouts[ty_array_at(walk.operands[from].data)];
      if (is_open(c, walk.operands[to].data))
        propose(c, walk.operands[to].data, ty_matching_layout(c->program, &walk, from, layout, to));
    }
}

static void choose_layouts(chooser *c) {
  const ty_step *steps = c->program->steps.items;
  int count = c->program->steps.count;
  TY_EACH(array, c->program->outside) fix(c, *array);
  fix_arrays(c);
  for (int i = 0; i < count; i++)
    if (steps[i].kind == TY_STEP_convolve) spread_over_images(c, &steps[i]);
  for (int sweep = 0; sweep < MOST_SWEEPS && c->has_changed; sweep++) {
    c->has_changed = false;
    for (int i = 0; i < count; i++) spread(c, &steps[i]);
    for (int i = count - 1; i >= 0; i--) spread(c, &steps[i]);
  }
  fix_arrays(c);
}

/* ---- Rewriting ---- */

/* The new step is on the device of `like`, and has its name. */
static ty_status append_step(ty_program *program, const ty_step *like, ty_step_kind kind, ty_any_plan *plan) {
  TY_TRY(ty_program_charge(program, ty_plan_bytes(kind, plan)));
  TY_APPEND(program, program->steps, kind, like->device, like->name, like->recomputation);
  return ty_set_plan(program, &program->steps.items[program->steps.count - 1], kind, plan);
}

/* Copies between the `recorded` images and their place with channels last: from there, if the step writes them. */
static ty_status append_transpose(ty_program *program, const ty_step *like, const ty_images *images, char *recorded) {
  int64_t size = ty_size_of(images->dtype), channels = images->channels, area = images->area;
  ty_dtype bits = ty_integer_dtype(size, true);
  ty_plan_operand ends[] = {{*images->address, 0, bits, {channels * size, size, channels * area * size}},
                            {recorded, 0, bits, {size, area * size, channels * area * size}}};
  ty_walk walk = {images->count * channels * area,
                  3,
                  2,
                  {area, channels, images->count},
                  {ends[images->is_written], ends[!images->is_written]}};
  ty_walk_simplify(&walk);
  ty_any_plan plan;
  ty_chain_from_map(&(ty_map_plan){TY_OP_copy, bits, NULL, walk}, &plan.chain);
  return append_step(program, &(ty_step){.device = like->device, "transpose", like->recomputation}, TY_STEP_chain,
                     &plan);
}

static ty_status add_copy(ty_program *program, ty_device device, const ty_images *images) {
  int64_t bytes = images->count * images->channels * images->area * ty_size_of(images->dtype);
  *images->address = ty_virtual(program->arrays.count, 0);
  return ty_add_array(program, (ty_array){TY_INTERMEDIATE, device, bytes, .is_used = true, .is_written = true});
}

static ty_status append_on_images(const chooser *c, const ty_step *step, ty_any_plan *plan, const ty_image_list *list) {
  char *recorded[TY_COUNT_OF(list->items)] = {NULL};
  for (int i = 0; i < list->count; i++) {
    const ty_images *images = &list->items[i];
    if (has_one_layout(images) || has_channels_last(c, *images->address)) continue;
    recorded[i] = *images->address;
    /* Pooling tells a plain maximum by its source being its guide. */
    if (step->kind == TY_STEP_pool && i == 1 && recorded[1] == recorded[0] && !plan->pool.spreads) {
      *images->address = *list->items[0].address;
      continue;
    }
    TY_TRY(add_copy(c->program, step->device, images));
    if (!images->is_written) TY_TRY(append_transpose(c->program, step, images, recorded[i]));
  }
  TY_TRY(append_step(c->program, step, step->kind, plan));
  for (int i = 0; i < list->count; i++)
    if (recorded[i] && list->items[i].is_written)
      TY_TRY(append_transpose(c->program, step, &list->items[i], recorded[i]));
  return TY_OK;
}

static ty_status append_laid_out(const chooser *c, const ty_step *step) {
  ty_any_plan plan;
  ty_image_list list = images_of(step, &plan);
  if (list.count > 0 && wants_channels_last(c, step)) return append_on_images(c, step, &plan, &list);
  if (!touches_channels_last(c, step) || !lay_out_walk(c, step, &plan)) ty_read_plan(step, &plan);
  return append_step(c->program, step, step->kind, &plan);
}

static ty_status rewrite_steps(const chooser *c) {
  ty_program *program = c->program;
  ty_step *steps = program->steps.items;
  int count = program->steps.count;
  ty_status status = TY_OK;
  memset(&program->steps, 0, sizeof program->steps);
  for (int i = 0; i < count; i++) {
    if (status == TY_OK) status = append_laid_out(c, &steps[i]);
    ty_drop_step(&steps[i]);
  }
  free(steps);
  return status;
}

ty_status ty_put_channels_last(ty_program *program) {
  bool convolves = false;
  TY_EACH(step, program->steps) convolves |= step->kind == TY_STEP_convolve;
  if (!convolves) return TY_OK;
  size_t arrays = (size_t)program->arrays.count;
  chooser c = {program, calloc(arrays, sizeof *c.layouts), calloc(arrays, sizeof *c.is_fixed)};
  ty_status status = c.layouts && c.is_fixed ? TY_OK : TY_NO_HOST_MEMORY();
  if (status == TY_OK) choose_layouts(&c), status = rewrite_steps(&c);
  free(c.layouts);
  free(c.is_fixed);
  /* A step and its gradients ask for the same transposes. */
  return status == TY_OK ? ty_drop_repeated_steps(program) : status;
}
