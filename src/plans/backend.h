/* What a device must be able to do: run each plan, or say that it does not support it. */
#pragma once

#include "generated/plans.h" /* every plan's header, and TY_PLANS(X) with their names */
#include "plans/scratch.h"

/* An ordered line of work on one GPU. The CPU's functions get NULL, and are done when they return. */
typedef struct {
  int device;
  void *native;
} ty_queue;

typedef enum {
#define X(name) TY_PLAN_##name,
  TY_PLANS(X)
#undef X
      TY_PLAN_COUNT
} ty_plan_kind;

typedef struct {
#define X(name) ty_status (*name)(const ty_queue *queue, const ty_##name##_plan *plan);
  TY_PLANS(X)
#undef X
  /* An operation that can also be composed of simpler plans asks this first. The answer depends on the plan's dtypes,
   * sizes and layout, and on which optional arrays it has. */
  bool (*supports)(ty_device device, ty_plan_kind kind, const void *plan);
} ty_backend;

TY_FOR_BACKENDS extern const ty_backend ty_cpu_backend;
