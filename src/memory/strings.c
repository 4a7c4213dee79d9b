#include "memory/strings.h"

#include "memory/arena.h"
#include "memory/budget.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct ty_string {
  atomic_size_t references;
  ty_budget *budget;
  size_t length;
  char bytes[];
};

ty_scalar ty_string_scalar(const ty_string *string) {
  return (ty_scalar){TY_SCALAR_STRING, .bytes = string ? string->bytes : "", .length = string ? string->length : 0};
}

void ty_string_assign(ty_string **element, ty_string *string) {
  if (string) atomic_fetch_add(&string->references, 1);
  ty_string *old = *element;
  *element = string;
  if (old && atomic_fetch_sub(&old->references, 1) == 1) {
    ty_memory_count(TY_CPU, -(ptrdiff_t)(sizeof *old + old->length));
    if (old->budget) ty_budget_let_go(old->budget, TY_CPU, sizeof *old + old->length);
    free(old);
  }
}

static ty_status new_string(ty_scalar scalar, ty_string **result) {
  size_t bytes = sizeof(ty_string) + scalar.length;
  ty_budget *budget = ty_budget_selected();
  if (budget) TY_TRY(ty_budget_hold(budget, TY_CPU, bytes));
  ty_string *string = *result = malloc(bytes);
  if (!string && budget) ty_budget_let_go(budget, TY_CPU, bytes);
  if (!string) return TY_NO_HOST_MEMORY();
  atomic_init(&string->references, 0);
  string->budget = budget;
  string->length = scalar.length;
  memcpy(string->bytes, scalar.bytes, scalar.length);
  ty_memory_count(TY_CPU, (ptrdiff_t)bytes);
  return TY_OK;
}

ty_status ty_string_store(ty_string **element, ty_scalar scalar) {
  ty_string *string = NULL;
  if (scalar.length > 0) TY_TRY(new_string(scalar, &string));
  ty_string_assign(element, string);
  return TY_OK;
}

int ty_string_compare(const ty_string *a, const ty_string *b) {
  ty_scalar left = ty_string_scalar(a), right = ty_string_scalar(b);
  int order = memcmp(left.bytes, right.bytes, left.length < right.length ? left.length : right.length);
  return order != 0 ? order : (left.length > right.length) - (left.length < right.length);
}
