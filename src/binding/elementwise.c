/* Each row of the engine's op table becomes a function, its in-place twin and perhaps an operator. */
#include "binding/binding.h"

#include <string.h>

enum { MOST_OPERANDS = 3 };

static ty_status apply_op(call *c, const ty_op *op, int arity) {
  ty_operand operands[MOST_OPERANDS];
  for (int i = 0; i < arity; i++) read_operand(c, i + 1, &operands[i]);
  return ty_elementwise(op, operands, out_of(c), result_of(c));
}

static ty_status apply(call *c) { return apply_op(c, c->function->op, c->function->listed); }

static ty_status clamp(call *c) {
  bool has_low = is_given(c, 2), has_high = is_given(c, 3);
  if (has_low && has_high) return apply(c);
  if (!has_low && !has_high) refuse(c, "expected a low bound, a high one or both");
  ty_operand operands[] = {operand_at(c, 1), operand_at(c, has_low ? 2 : 3)};
  return ty_elementwise(ty_elementwise_named(has_low ? "maximum" : "minimum"), operands, out_of(c), result_of(c));
}

static ty_status apply_with_alpha(call *c, const char *scaled_op) {
  int alpha = option(c, "alpha");
  if (alpha == ABSENT) return apply(c);
  if (lua_type(c->L, alpha) != LUA_TNUMBER) refuse_value(c, alpha, "a number");
  ty_operand operands[] = {operand_at(c, 1), operand_at(c, 2), operand_at(c, alpha)};
  return ty_elementwise(ty_elementwise_named(scaled_op), operands, out_of(c), result_of(c));
}

static ty_status add(call *c) { return apply_with_alpha(c, "add_scaled"); }
static ty_status subtract(call *c) { return apply_with_alpha(c, "sub_scaled"); }

static ty_status divide(call *c) {
  if (option(c, "rounding_mode") == ABSENT) return apply(c);
  bool floors = choice_option(c, "rounding_mode", (const char *[]){"trunc", "floor", NULL}, "'trunc' or 'floor'");
  return apply_op(c, ty_elementwise_named(floors ? "floor_divide" : "trunc_divide"), 2);
}

static ty_status apply_with_default(call *c, double second) {
  if (is_given(c, 2)) return apply(c);
  ty_operand operands[] = {operand_at(c, 1), {.scalar = {TY_SCALAR_FLOAT, .real = second}}};
  return ty_elementwise(c->function->op, operands, out_of(c), result_of(c));
}

static ty_status leaky_relu(call *c) { return apply_with_default(c, 0.01); }
static ty_status elu(call *c) { return apply_with_default(c, 1); }

static ty_status gelu(call *c) {
  bool is_approximate = choice_option(c, "approximate", (const char *[]){"none", "tanh", NULL}, "'none' or 'tanh'");
  return is_approximate ? apply_op(c, ty_elementwise_named("gelu_tanh"), 1) : apply(c);
}

/* ---- Making the functions ---- */

/* A function and its in-place twin. A form that is missing does not exist in Lua. */
typedef struct {
  const char *name;
  ty_status (*body)(call *c);
  const char *parameters, *options, *in_place_parameters, *in_place_options;
} op_form;

static const op_form usual_forms[MOST_OPERANDS] = {
    {NULL, apply, "a", "out", "tensor"},
    {NULL, apply, "a b", "out", "tensor b"},
    {NULL, apply, "a b c", "out", "tensor b c"},
};

static const op_form special_forms[] = {
    {"add", add, "a b", "alpha out", "tensor b", "alpha"},
    {"sub", subtract, "a b", "alpha out", "tensor b", "alpha"},
    {"div", divide, "a b", "rounding_mode out", "tensor b", "rounding_mode"},
    {"lerp", apply, "a b weight", "out", "tensor b weight"},
    {"leaky_relu", leaky_relu, "a slope?", "out", "tensor slope?"},
    {"elu", elu, "a alpha?", "out", "tensor alpha?"},
    {"clamp", clamp, "a low? high?", "out", "tensor low? high?"},
    {"where", apply, "mask a b", "out"},
    {"gelu", gelu, "a", "approximate out", "tensor", "approximate"},
    {"add_scaled"},
    {"sub_scaled"},
    {"trunc_divide"},
    {"gelu_tanh"},
    {"where_nonzero"},
    {"times_sech_squared"},
};

static const struct {
  const char *metamethod, *op;
} operators[] = {
    {"__add", "add"},
    {"__sub", "sub"},
    {"__mul", "mul"},
    {"__div", "div"},
    {"__idiv", "floor_divide"},
    {"__mod", "remainder"},
    {"__pow", "pow"},
    {"__unm", "neg"},
    {"__band", "bitwise_and"},
    {"__bor", "bitwise_or"},
    {"__bxor", "bitwise_xor"},
    {"__bnot", "bitwise_not"},
    {"__shl", "bitwise_left_shift"},
    {"__shr", "bitwise_right_shift"},
};

enum { OPERATOR_COUNT = sizeof operators / sizeof *operators };

static const op_form *form_of(const ty_op *op) {
  for (size_t i = 0; i < sizeof special_forms / sizeof *special_forms; i++)
    if (strcmp(special_forms[i].name, ty_op_name(op)) == 0) return &special_forms[i];
  return &usual_forms[ty_op_arity(op) - 1];
}

static void add_op(lua_State *L, int methods, module_state *state, const ty_op *op, function_row row, function *slot) {
  if (!row.parameters) return;
  prepare_function(slot, &row, state, &tensor_kind);
  slot->op = op;
  if (slot->is_metamethod) slot->title = ty_op_name(op);
  add_tensor_function(L, methods, row.name, slot);
}

void add_elementwise_functions(lua_State *L, int methods, module_state *state) {
  int count = 0;
  while (ty_elementwise_at(count + 1)) count++;
  function *slot = new_functions(L, 2 * count + OPERATOR_COUNT);

  for (int position = 1; position <= count; position++) {
    const ty_op *op = ty_elementwise_at(position);
    const op_form *form = form_of(op);
    function_row plain = {ty_op_name(op), form->body, form->parameters, form->options, &tensor_kind};
    add_op(L, methods, state, op, plain, slot++);

    function_row in_place = {NULL, form->body, form->in_place_parameters, form->in_place_options};
    in_place.name = lua_pushfstring(L, "%s_", plain.name);
    lua_rawsetp(L, LUA_REGISTRYINDEX, slot); /* keeps the name alive */
    add_op(L, methods, state, op, in_place, slot++);
  }
  for (int i = 0; i < OPERATOR_COUNT; i++) {
    const ty_op *op = ty_elementwise_named(operators[i].op);
    function_row row = {operators[i].metamethod, apply, form_of(op)->parameters, NULL, &tensor_kind, 0, ANY_TABLES};
    add_op(L, methods, state, op, row, slot++);
  }
}

/* ---- < and <=, whose results Lua turns into booleans ---- */

static ty_status order(call *c) {
  const char *name = c->function->title;
  ty_operand operands[] = {operand_at(c, 1), operand_at(c, 2)};
  for (int i = 0; i < 2; i++)
    if (operands[i].tensor && ty_tensor_numel(operands[i].tensor) != 1)
      refuse(c, "<, <=, > and >= need tensors of one element, got %lld: for a mask, use :lt, :le, :gt or :ge",
             (long long)ty_tensor_numel(operands[i].tensor));
  ty_tensor *mask;
  ty_scalar verdict;
  TRY(ty_elementwise(ty_elementwise_named(name), operands, NULL, &mask));
  ty_status status = ty_item(mask, &verdict);
  ty_free(&mask);
  if (status == TY_OK) push_scalar(c->L, verdict);
  return status;
}

const function_row ordering_methods[] = {
    {"__lt", order, "a b", .flags = ANY_TABLES},
    {"__le", order, "a b", .flags = ANY_TABLES},
    {NULL},
};
