/* Which steps run as a graph, and which of those must wait for which.
 *
 * A graph holds addresses. When an argument or a result moves, the steps that touch it are captured again. A step that
 * cannot be, such as a call to a library, runs outside the graphs from then on. */
#include "compile/program.h"

#include <stdlib.h>

/* With fewer kernels than this, launching them one by one is faster. */
enum { SHORTEST_GRAPH = 4 };

/* ---- Graph segments ---- */

/* A factorization or a deferred operation may wait for the GPU halfway, which a graph cannot do. */
static bool can_be_in_graph(const ty_step *step) {
  return step->device.kind == TY_CUDA && step->kind != TY_STEP_transfer && step->kind != TY_STEP_factor &&
         step->kind != TY_STEP_deferral && !step->stays_out_of_graphs;
}

static bool belong_together(const ty_step *a, const ty_step *b) {
  return ty_same_device(a->device, b->device) && can_be_in_graph(a) == can_be_in_graph(b) &&
         a->kind != TY_STEP_transfer && b->kind != TY_STEP_transfer;
}

static ty_status add_touch(ty_program *program, ty_graph_segment *segment, int array, bool writes) {
  int *place = &program->arrays.items[array].touch;
  if (*place >= segment->touches.count || segment->touches.items[*place].array != array) {
    *place = segment->touches.count;
    TY_APPEND(NULL, segment->touches, array);
  }
  segment->touches.items[*place].writes |= writes;
  return TY_OK;
}

static ty_status list_touches(ty_program *program, ty_graph_segment *segment) {
  const ty_step *steps = &program->steps.items[segment->first];
  for (int i = 0; i < segment->count; i++)
    TY_EACH(use, steps[i].uses) {
      if (program->arrays.items[use->array].role != TY_INTERMEDIATE)
        TY_TRY(add_touch(program, segment, use->array, use->writes));
    }
  TY_EACH(tie, program->ties)
    for (int end = 0; end < 2; end++) {
      int index = end ? tie->second : tie->first;
      const ty_array *array = &program->arrays.items[index];
      if (ty_same_device(array->device, steps->device)) TY_TRY(add_touch(program, segment, index, array->is_written));
    }
  return TY_OK;
}

static ty_status cut(ty_program *program) {
  const ty_step *steps = program->steps.items;
  for (int first = 0, end; first < program->steps.count; first = end) {
    for (end = first + 1; end < program->steps.count && belong_together(&steps[first], &steps[end]);) end++;
    TY_APPEND(program, program->segments, first, end - first,
              .wants_graph = can_be_in_graph(&steps[first]) && end - first >= SHORTEST_GRAPH);
    TY_TRY(list_touches(program, &program->segments.items[program->segments.count - 1]));
  }
  return TY_OK;
}

ty_status ty_cut_into_segments(ty_program *program) {
  if (program->segments.count > 0) return TY_OK;
  ty_status status = cut(program);
  if (status != TY_OK) ty_drop_segments(program);
  return status;
}

void ty_drop_segments(ty_program *program) {
  TY_EACH(segment, program->segments) {
    if (segment->graph && !ty_gpu_is_out_of_reach()) ty_gpu->graph_free(segment->graph);
    free(segment->touches.items);
  }
  program->segments.count = 0;
}

/* ---- Order within a graph ---- */

/* The bytes of the workspace that a step has through one of its uses or, past the last of those, as scratch. */
static ty_use in_workspace(const ty_program *program, const ty_step *step, int index) {
  if (index == step->uses.count)
    return (ty_use){.array = -1, step->scratch_offset, step->scratch_offset + step->scratch_bytes};
  ty_use use = step->uses.items[index];
  const ty_array *array = &program->arrays.items[use.array];
  if (array->role != TY_INTERMEDIATE) return (ty_use){0};
  return (ty_use){.array = use.array, array->offset, array->offset + array->bytes};
}

static bool reuses_memory_of(const ty_program *program, const ty_step *later, const ty_step *earlier) {
  for (int i = 0; i <= later->uses.count; i++)
    for (int j = 0; j <= earlier->uses.count; j++) {
      ty_use a = in_workspace(program, later, i), b = in_workspace(program, earlier, j);
      if ((a.array != b.array || a.array < 0) && ty_max(a.begin, b.begin) < ty_min(a.end, b.end)) return true;
    }
  return false;
}

/* Only heavy kernels run side by side, as a fork in a graph costs more than a light kernel gains. */
static bool is_heavy(const ty_step *step) {
  const ty_product_plan *product = &step->plan->product;
  bool multiplies = step->kind == TY_STEP_product || step->kind == TY_STEP_fused_product;
  return step->kind == TY_STEP_convolve || (multiplies && product->m > 1 && product->n > 1);
}

static bool must_follow(const ty_program *program, const ty_step *later, const ty_step *earlier) {
  return (!is_heavy(later) && !is_heavy(earlier)) || ty_steps_conflict(program, later, earlier) ||
         reuses_memory_of(program, later, earlier);
}

/* Steps are ordered in rounds of TY_GRAPH_NEEDS, so a set of them is one word. The first of a round follows all before
 * it, and the others follow that one. */
typedef struct {
  const ty_program *program;
  const ty_step *steps;
  uint64_t ancestors[TY_GRAPH_NEEDS], loose_ends;
} capture;

static int list_needs(void *context, int step, int *needs) {
  capture *c = context;
  int own = step % TY_GRAPH_NEEDS, round = step - own, count = 0;
  uint64_t ancestors = 0;
  for (int other = 0; own == 0 && other < TY_GRAPH_NEEDS; other++)
    if (c->loose_ends >> other & 1) needs[count++] = round - TY_GRAPH_NEEDS + other;
  for (int other = own - 1; other >= 0; other--) {
    bool opens_round = other == 0 && round > 0;
    if ((ancestors >> other & 1) ||
        !(opens_round || must_follow(c->program, &c->steps[step], &c->steps[round + other])))
      continue;
    needs[count++] = round + other;
    ancestors |= c->ancestors[other] | (uint64_t)1 << other;
  }
  c->ancestors[own] = ancestors;
  c->loose_ends = (own == 0 ? 0 : c->loose_ends & ~ancestors) | (uint64_t)1 << own;
  return count;
}

/* ---- Capturing and renewing ---- */

static ty_status queue_step(void *context, int step, const ty_queue *queue) {
  const capture *c = context;
  ty_job *job = ty_running_job();
  ty_scratch_region scratch = ty_scratch_of(c->program, &c->steps[step]);
  scratch.is_all = true;
  job->scratch = &scratch;
  ty_status status = ty_queue_step(c->program, &c->steps[step], queue);
  job->scratch = NULL;
  return status;
}

/* A rehearsal runs no kernel, so its scratch needs no real memory. */
static ty_status rehearse_step(void *context, int index, const ty_queue *queue) {
  const capture *c = context;
  const ty_step *step = &c->steps[index];
  if (step->kind == TY_STEP_kernel) return TY_OK;
  ty_job *job = ty_running_job();
  job->scratch = &(ty_scratch_region){ty_virtual(0, 0), INT64_MAX};
  ty_status status = ty_queue_step(c->program, step, queue);
  job->scratch = NULL;
  return status;
}

void ty_load_kernels(const ty_program *program) {
  TY_EACH(segment, program->segments) {
    capture c = {program, &program->steps.items[segment->first]};
    if (can_be_in_graph(c.steps))
      ty_gpu->load_kernels(c.steps->device.index, &(ty_graph_steps){segment->count, rehearse_step, NULL, &c});
  }
}

static bool has_changed(const ty_program *program, const ty_step *step) {
  TY_EACH(use, step->uses)
    if (program->arrays.items[use->array].has_moved) return true;
  return ty_is_random(step);
}

static bool renew(ty_program *program, const ty_graph_segment *segment) {
  ty_step *steps = &program->steps.items[segment->first];
  capture c;
  c.program = program;
  c.steps = steps;
  bool is_whole = true;
  for (int i = 0; i < segment->count; i++) {
    if (!has_changed(program, &steps[i])) continue;
    steps[i].stays_out_of_graphs =
        ty_gpu->graph_renew(segment->graph, &(ty_graph_steps){segment->count, queue_step, NULL, &c}, i) != TY_OK;
    is_whole &= !steps[i].stays_out_of_graphs;
  }
  return is_whole;
}

/* If the graph cannot be made, the same kernels are launched one by one. */
static void make_graph(const ty_program *program, ty_graph_segment *segment) {
  capture c = {program, &program->steps.items[segment->first]};
  ty_graph_steps steps = {segment->count, queue_step, list_needs, &c};
  segment->wants_graph = ty_gpu->graph_new(c.steps->device.index, &steps, &segment->graph) == TY_OK;
}

/* Kernels report faults to the thread that captured them. */
static uint64_t this_thread(void) {
  static _Atomic uint64_t threads;
  static _Thread_local uint64_t number;
  return number ? number : (number = ++threads);
}

ty_status ty_prepare_graphs(ty_program *program) {
  bool are_whole = program->graphs_thread == this_thread();
  TY_EACH(segment, program->segments)
    if (segment->graph) are_whole &= renew(program, segment);
  if (!are_whole) ty_drop_segments(program);
  program->graphs_thread = this_thread();
  TY_TRY(ty_cut_into_segments(program));
  TY_EACH(segment, program->segments)
    if (segment->wants_graph && !segment->graph) make_graph(program, segment);
  return TY_OK;
}
