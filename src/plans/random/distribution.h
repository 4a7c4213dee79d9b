/* Draws from a distribution whose parameters may differ for each element, and the derivatives of such draws. */
#pragma once

#include "plans/creation/fill.h"

/* A slope is the derivative of a draw by a parameter, with its quantile held fixed. */
typedef enum {
  TY_BERNOULLI,   /* of p */
  TY_POISSON,     /* of a rate */
  TY_EXPONENTIAL, /* of a rate */
  TY_GAMMA,       /* of a concentration and a rate */
  TY_BETA,        /* of two concentrations */
  TY_GAMMA_SLOPE, /* by the concentration. Slopes take the draws after the parameters. */
  TY_BETA_SLOPE_BY_A,
  TY_BETA_SLOPE_BY_B
} ty_distribution_rule;

enum { TY_MOST_PARAMETERS = 3 };

typedef struct {
  const char *data; /* contiguous, or NULL for `value` */
  double value;
  int64_t step; /* 1, or 0 if one element serves all */
  ty_dtype dtype;
} ty_parameter;

typedef struct {
  ty_distribution_rule rule;
  int parameter_count;
  ty_dtype dtype, math;    /* the math is float32 or float64, and always the second for Bernoulli and Poisson */
  ty_fill_parameters fill; /* its count, seed and draw */
  double least, most;      /* what continuous draws are clamped to. `most` is also Poisson's highest rate. */
  ty_parameter parameters[TY_MOST_PARAMETERS];
  char *result; /* contiguous */
  const char *blame;
} ty_distribution_plan;

FORMULA bool ty_is_slope(int rule) { return rule >= TY_GAMMA_SLOPE; }

/* The kind of fault that the parameter at `index` is, if it is outside its domain. */
FORMULA int ty_parameter_fault(int rule, int index) {
  if (rule == TY_BERNOULLI) return TY_FAULT_PROBABILITY;
  if (rule == TY_POISSON) return TY_FAULT_POISSON_RATE;
  return rule == TY_EXPONENTIAL || (rule == TY_GAMMA && index == 1) ? TY_FAULT_POSITIVE_RATE : TY_FAULT_CONCENTRATION;
}

/* A macro, so that float32 is compared as that. NaN is in no domain. */
#define TY_IS_IN_DOMAIN(rule, value, most)                                                                             \
  ((rule) <= TY_POISSON ? ((value) >= 0) & ((value) <= (most)) : ((value) > 0) & ((value) < INFINITY))

/* How many neighbouring elements share the 128 random bits of a counter. */
#define TY_DRAWS_PER_COUNTER(rule, math_size)                                                                          \
  ((rule) == TY_BERNOULLI ? 4 : (rule) == TY_EXPONENTIAL ? 16 / (int)(math_size) : 1)

static inline int ty_parameter_count(int rule) { return rule < TY_GAMMA ? 1 : ty_is_slope(rule) ? 3 : 2; }

static inline ty_fault ty_fault_of_parameter(const ty_distribution_plan *plan, int index, double value) {
  return (ty_fault){ty_parameter_fault(plan->rule, index), (ty_int64)bits_of_double(value),
                    (ty_int64)bits_of_double(plan->most), plan->blame};
}

static inline void ty_list_distribution(ty_operand_list *list, ty_distribution_plan *plan) {
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->fill.count);
  for (ty_parameter *parameter = plan->parameters; parameter < plan->parameters + plan->parameter_count; parameter++) {
    ty_list_array(list, TY_READS, &parameter->data, parameter->dtype, parameter->step ? plan->fill.count : 1);
    list->can_fault |= parameter->data && !ty_is_slope(plan->rule);
  }
}
