/* Draws and their slopes, a block at a time. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/random/loops.h"
#include "devices/stream.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
  _Alignas(64) char bytes[TY_DRAW_BLOCK * sizeof(double)];
} block;

typedef struct {
  const ty_distribution_plan *plan;
  atomic_bool has_fault;
} drawing;

static void read_elements(const ty_parameter *parameter, int64_t first, int64_t count, ty_dtype math, void *to) {
  const char *from = parameter->data ? parameter->data + first * parameter->step * ty_size_of(parameter->dtype)
                                     : (const char *)&parameter->value;
  ty_conversion(parameter->data ? parameter->dtype : TY_FLOAT64, math)(count, to, from);
}

/* Loops take whole vectors, so a short block is filled up with copies of what it has. */
static void read_block(const ty_parameter *parameter, int64_t first, int64_t count, ty_dtype math, block *to) {
  if (parameter->step == 0) count = 1;
  read_elements(parameter, first, count, math, to);
  for (int64_t size = ty_size_of(math); count < TY_DRAW_BLOCK; count *= 2)
    memcpy(to->bytes + count * size, to->bytes, (size_t)(ty_min(count, TY_DRAW_BLOCK - count) * size));
}

static void make_blocks(void *context, int64_t first_block, int64_t end_block) {
  drawing *shared = context;
  const ty_distribution_plan *plan = shared->plan;
  const ty_distribution_loops *loops = ty_distribution_loops_for(plan->math);
  block parameters[TY_MOST_PARAMETERS], made;
  for (int64_t at = first_block; at < end_block; at++) {
    int64_t first = at * TY_DRAW_BLOCK, count = ty_min(TY_DRAW_BLOCK, plan->fill.count - first);
    for (int i = 0; i < plan->parameter_count; i++) {
      if (at > first_block && plan->parameters[i].step == 0) continue;
      read_block(&plan->parameters[i], first, count, plan->math, &parameters[i]);
      if (ty_is_slope(plan->rule) || loops->are_in_domain(plan, &parameters[i])) continue;
      shared->has_fault = true;
      return;
    }
    loops->make(plan, first, (int)count, (void *[]){&parameters[0], &parameters[1], &parameters[2]}, &made);
    ty_conversion(plan->math, plan->dtype)(count, plan->result + first * ty_size_of(plan->dtype), &made);
  }
}

/* The first, whichever thread met one. */
static ty_status refuse_parameter(const ty_distribution_plan *plan) {
  ty_fault fault = {TY_FAULT_NONE};
  for (int64_t at = 0; at < plan->fill.count && fault.kind == TY_FAULT_NONE; at++) {
    for (int i = plan->parameter_count - 1; i >= 0; i--) {
      double value;
      read_elements(&plan->parameters[i], at, 1, TY_FLOAT64, &value);
      if (!TY_IS_IN_DOMAIN(plan->rule, value, plan->most)) fault = ty_fault_of_parameter(plan, i, value);
    }
  }
  return ty_fault_error(&fault, false);
}

ty_status ty_cpu_distribution(const ty_queue *queue, const ty_distribution_plan *plan) {
  (void)queue;
  bool is_cheap = plan->rule == TY_BERNOULLI || plan->rule == TY_EXPONENTIAL;
  int64_t blocks_per_thread = is_cheap ? 32 : ty_is_slope(plan->rule) ? 1 : 4;
  drawing shared = {plan};
  ty_parallel(ty_ceil_div(plan->fill.count, TY_DRAW_BLOCK), blocks_per_thread, make_blocks, &shared);
  return shared.has_fault ? refuse_parameter(plan) : TY_OK;
}
