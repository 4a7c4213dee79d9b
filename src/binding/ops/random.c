/* Draws from distributions. */
#include "binding/declared.h"

ty_status draw_from(call *c, ty_distribution_rule rule, ty_generator *generator, const ty_operand *parameters,
                    const ty_shape *shape, ty_dtype dtype, ty_tensor **result) {
  ty_device device = CPU;
  for (int i = 0; i < ty_parameter_count(rule) && device.kind == TY_CPU; i++)
    if (parameters[i].tensor) device = ty_tensor_location(parameters[i].tensor).device;
  return ty_draw_from(rule, generator, parameters, shape, dtype, arena_option(c, device), result);
}
