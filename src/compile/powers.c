/* Turning a small constant power into products and a root. pow takes as long as dozens of products. */
#include "compile/chains.h"

#include <math.h>

/* The roundings of the products add up to no more than what the rounding of the base already does to such a power. */
enum { MOST_EXPONENT = 16 };

/* By squaring, for an exponent of at least 1. */
static int add_whole_power(ty_chain *chain, ty_dtype math, int base, int exponent) {
  if (exponent == 1) return base;
  int half = add_whole_power(chain, math, base, exponent / 2);
  int square = ty_add_link(chain, TY_OP_mul, math, (int[]){half, half});
  return exponent % 2 ? ty_add_link(chain, TY_OP_mul, math, (int[]){square, base}) : square;
}

static int add_power(ty_chain *chain, ty_dtype math, int base, double exponent) {
  int whole = (int)exponent;
  if (whole == exponent) return add_whole_power(chain, math, base, whole);
  int root = ty_add_link(chain, TY_OP_power_of_half, math, &base);
  if (whole == 0) return root;
  int magnitude = ty_add_link(chain, TY_OP_abs, math, &base);
  return ty_add_link(chain, TY_OP_mul, math, (int[]){add_whole_power(chain, math, magnitude, whole), root});
}

bool ty_multiply_out_power(ty_chain *chain) {
  ty_link power = chain->links[0];
  const ty_plan_operand *given = &chain->operands[power.inputs[1]];
  if (power.op != TY_OP_pow || !ty_is_float(power.math) || given->data || !ty_is_float(given->dtype)) return false;
  double exponent = ty_scalar_real(ty_load_scalar(&given->value, given->dtype));
  if (exponent == 0 || exponent == 1 || fabs(exponent) > MOST_EXPONENT || 2 * exponent != floor(2 * exponent))
    return false;
  chain->link_count = 0;
  int result = add_power(chain, power.math, power.inputs[0], fabs(exponent));
  if (exponent < 0) ty_add_link(chain, TY_OP_reciprocal, power.math, &result);
  chain->links[chain->link_count - 1].dtype = power.dtype;
  return true;
}
