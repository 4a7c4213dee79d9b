#include "text/array.h"

#include "memory/budget.h"

#include <stdlib.h>

static ty_status grow(ty_array *array, size_t room) {
  ty_budget *budget = array->data ? array->budget : ty_budget_selected();
  if (budget) TY_TRY(ty_budget_hold(budget, TY_CPU, room));
  void *data = realloc(array->data, room);
  if (budget && (!data || array->room > 0)) ty_budget_let_go(budget, TY_CPU, data ? array->room : room);
  if (!data) return TY_NO_HOST_MEMORY();
  *array = (ty_array){data, array->size, room, budget};
  return TY_OK;
}

ty_status ty_array_resize(ty_array *array, size_t size) {
  enum { LEAST_ROOM = 64 };
  if (size > array->room || !array->data)
    TY_TRY(grow(array, (size_t)ty_max((int64_t)size, (int64_t)(array->room + array->room / 2 + LEAST_ROOM))));
  array->size = size;
  return TY_OK;
}

ty_status ty_array_zeros(ty_array *array, size_t size) {
  TY_TRY(ty_array_resize(array, size));
  memset(array->data, 0, size);
  return TY_OK;
}

void ty_array_free(ty_array *array) {
  if (array->budget) ty_budget_let_go(array->budget, TY_CPU, array->room);
  free(array->data);
  *array = (ty_array){NULL};
}
