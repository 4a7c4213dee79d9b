/* The user's own CUDA kernels. */
#include "binding/binding.h"

enum { FIRST_ARGUMENT = 3 };

/* The engine keeps every kernel for the life of the process. */
static void release_kernel(object *self) { (void)self; }

const object_kind kernel_kind = {"kernel", "a kernel", release_kernel};

static ty_status compile(call *c) {
  need_permission(c, TY_LUA_KERNELS);
  const char *source = text_at(c, 1), *name = text_at(c, 2);
  lua_pushfstring(c->L, "kernel %s", name);
  describe_made(c);
  return ty_kernel_compile(source, name, &c->made->kernel);
}

static void read_extent(call *c, const char *name, int64_t extent[3]) {
  int index = option(c, name);
  if (index == ABSENT) refuse(c, "the launch needs a '%s'", name);
  ty_shape sizes = shape_at(c, index);
  if (sizes.ndim < 1 || sizes.ndim > 3) refuse(c, "'%s' takes 1 to 3 sizes, got %d", name, sizes.ndim);
  for (int axis = 0; axis < 3; axis++) extent[axis] = axis < sizes.ndim ? sizes.sizes[axis] : 1;
}

static ty_status launch(call *c) {
  if (list_length(c, 2) > 0) refuse_value(c, 2, "only grid, block and shared");
  int count = c->count - FIRST_ARGUMENT + 1;
  ty_operand *arguments = lua_newuserdatauv(c->L, (size_t)count * sizeof *arguments, 0);
  for (int i = 0; i < count; i++) arguments[i] = operand_at(c, FIRST_ARGUMENT + i);
  ty_launch geometry = {.shared_bytes = integer_or(c, option(c, "shared"), 0)};
  read_extent(c, "grid", geometry.grid);
  read_extent(c, "block", geometry.block);
  TRY(ty_kernel_launch(self_of(c), &geometry, arguments, count));
  lua_pop(c->L, 1);
  return TY_OK;
}

const function_row kernel_functions[] = {
    {"kernel", compile, "source name", NULL, &kernel_kind},
    {NULL},
};

const function_row kernel_methods[] = {
    {"__call", launch, "kernel launch arguments?...", "grid block shared"},
    {"__tostring", push_description, "kernel"},
    {NULL},
};
