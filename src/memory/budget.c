#include "memory/budget.h"

#include <stdlib.h>

struct ty_budget {
  atomic_size_t references;
  size_t limits[2]; /* by ty_device_kind */
  atomic_size_t in_use[2];
};

atomic_int ty_budget_count;
static _Thread_local ty_budget *selected;

ty_status ty_budget_new(size_t host_limit, size_t gpu_limit, ty_budget **budget) {
  *budget = malloc(sizeof **budget);
  if (!*budget) return TY_NO_HOST_MEMORY();
  **budget = (ty_budget){1, {host_limit, gpu_limit}};
  ty_budget_count++;
  return TY_OK;
}

void ty_budget_retain(ty_budget *budget) {
  if (budget) budget->references++;
}

void ty_budget_release(ty_budget *budget) {
  if (!budget || --budget->references > 0) return;
  ty_budget_count--;
  free(budget);
}

size_t ty_budget_limit(const ty_budget *budget, ty_device_kind kind) { return budget->limits[kind]; }

size_t ty_budget_in_use(const ty_budget *budget, ty_device_kind kind) { return budget->in_use[kind]; }

void ty_budget_select(ty_budget *budget) { selected = budget; }

ty_budget *ty_budget_selected(void) { return selected; }

ty_status ty_budget_charge(ty_budget *budget, ty_device_kind kind, size_t bytes) {
  size_t in_use = budget->in_use[kind], limit = budget->limits[kind];
  while (bytes <= limit - in_use)
    if (atomic_compare_exchange_weak(&budget->in_use[kind], &in_use, in_use + bytes)) return TY_OK;
  return TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on the %s: asked for %s, with %s in use of a budget of %s",
                 kind == TY_CPU ? "host" : "GPU", ty_bytes_text(bytes, true).text, ty_bytes_text(in_use, true).text,
                 ty_bytes_text(limit, true).text);
}

void ty_budget_refund(ty_budget *budget, ty_device_kind kind, size_t bytes) { budget->in_use[kind] -= bytes; }

ty_status ty_budget_hold(ty_budget *budget, ty_device_kind kind, size_t bytes) {
  TY_TRY(ty_budget_charge(budget, kind, bytes));
  ty_budget_retain(budget);
  return TY_OK;
}

void ty_budget_let_go(ty_budget *budget, ty_device_kind kind, size_t bytes) {
  ty_budget_refund(budget, kind, bytes);
  ty_budget_release(budget);
}
