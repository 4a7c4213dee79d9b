/* Copies, comparisons and indexing of strings, whose elements are counted references. */
#include "core/strings.h"
#include "cpu/cpu.h"
#include "cpu/tiles.h"

typedef void element_visitor(const void *plan, char *const *elements);

static void visit_elements(const ty_walk *walk, element_visitor *visit, const void *plan) {
  ty_tiling tiling = ty_tile_in_order(walk, sizeof(ty_string *));
  char *elements[TY_PLAN_OPERANDS];
  ty_tile_cursor cursor;
  for (ty_tiles_start(&cursor, &tiling, 0, tiling.count); ty_tiles_next(&cursor);) {
    for (int64_t row = 0; row < cursor.tile.extent.height; row++) {
      for (int64_t column = 0; column < cursor.tile.extent.width; column++) {
        for (int i = 0; i < walk->operand_count; i++) elements[i] = ty_grid_at(&cursor.tile.operands[i], row, column);
        visit(plan, elements);
      }
    }
  }
}

static ty_string **string_at(char *element) { return (ty_string **)element; }

static void copy(const void *plan, char *const *elements) {
  (void)plan;
  ty_string_assign(string_at(elements[0]), *string_at(elements[1]));
}

/* Two strings compare as their order does with zero. */
static void compare(const void *plan, char *const *elements) {
  int32_t order = ty_string_compare(*string_at(elements[1]), *string_at(elements[2])), zero = 0;
  ty_loops_for(TY_INT32)->map[((const ty_map_plan *)plan)->op](1, elements[0], &order, &zero, NULL);
}

static void gather(const void *plan, char *const *elements) {
  (void)plan;
  int64_t displacement = *(int64_t *)elements[TY_DISPLACEMENTS];
  ty_string *found = displacement < 0 ? NULL : *string_at(elements[TY_DISPLACED] + displacement);
  ty_string_assign(string_at(elements[TY_PLAIN]), found);
}

static void scatter(const void *plan, char *const *elements) {
  (void)plan;
  int64_t displacement = *(int64_t *)elements[TY_DISPLACEMENTS];
  if (displacement >= 0)
    ty_string_assign(string_at(elements[TY_DISPLACED] + displacement), *string_at(elements[TY_PLAIN]));
}

void ty_map_strings(const ty_map_plan *plan) {
  visit_elements(&plan->walk, plan->op == TY_OP_copy ? copy : compare, plan);
}

void ty_index_strings(const ty_index_plan *plan) {
  visit_elements(&plan->walk, plan->scatters ? scatter : gather, plan);
}
