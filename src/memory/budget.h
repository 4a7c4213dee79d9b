/* Budgets, as the engine's own memory is charged to them. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

extern atomic_int ty_budget_count;

/* Cheaper than asking which budget is selected, and false in most programs. */
static inline bool ty_budgets_exist(void) { return atomic_load_explicit(&ty_budget_count, memory_order_relaxed) > 0; }

/* A charge that keeps the budget alive, and its refund. */
ty_status ty_budget_hold(ty_budget *budget, ty_device_kind kind, size_t bytes);
void ty_budget_let_go(ty_budget *budget, ty_device_kind kind, size_t bytes);
