/* Copies, comparisons and indexing of strings, whose elements are counted references. */
#include "memory/strings.h"
#include "cpu/cpu.h"
#include "cpu/tiles.h"

typedef void element_visitor(const void *plan, char *a, char *b, char *c);

static void visit_elements(const ty_walk *walk, element_visitor *visit, const void *plan) {
  ty_tiling tiling = ty_tile_in_order(TY_VIEW_OF(walk), sizeof(ty_string *));
  ty_tile_cursor cursor;
  const ty_grid *a = cursor.tile.operands, *b = a + 1, *c = a + walk->operand_count - 1;
  for (ty_tiles_start(&cursor, &tiling, 0, tiling.count); ty_tiles_next(&cursor);)
    for (int64_t y = 0; y < cursor.tile.extent.height; y++)
      for (int64_t x = 0; x < cursor.tile.extent.width; x++)
        visit(plan, ty_grid_at(a, y, x), ty_grid_at(b, y, x), ty_grid_at(c, y, x));
}

static ty_string **string_at(char *element) { return (ty_string **)element; }

static void copy(const void *plan, char *to, char *from, char *unused) {
  (void)plan, (void)unused;
  ty_string_assign(string_at(to), *string_at(from));
}

/* Two strings compare as their order does with zero. */
static void compare(const void *plan, char *result, char *a, char *b) {
  int32_t order = ty_string_compare(*string_at(a), *string_at(b)), zero = 0;
  ty_loops_for(TY_INT32)->map[((const ty_map_plan *)plan)->op](1, result, &order, &zero, NULL, NULL);
}

static void gather_or_scatter(const void *plan, char *plain, char *displaced, char *displacement) {
  const ty_locator *locator = &((const ty_index_plan *)plan)->locator;
  int64_t place = ty_place_of(locator->fault, locator->size, *(int64_t *)displacement), bytes = place * locator->stride;
  if (!((const ty_index_plan *)plan)->scatters)
    ty_string_assign(string_at(plain), place < 0 ? NULL : *string_at(displaced + bytes));
  else if (place >= 0)
    ty_string_assign(string_at(displaced + bytes), *string_at(plain));
}

void ty_map_strings(const ty_map_plan *plan) {
  visit_elements(&plan->walk, plan->op == TY_OP_copy ? copy : compare, plan);
}

void ty_index_strings(const ty_index_plan *plan) { visit_elements(&plan->walk, gather_or_scatter, plan); }
