-- Random numbers.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local GENERATOR = "generator?: Generator"
local DRAW = tools.options_of_new(GENERATOR)

op "ty.rand" {
  "Draws floats evenly from 0 up to, but without, 1.",
  parameters = "shape...: Integers", options = DRAW,
  c = "ty_rand(generator, &shape, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.rand(2, 3, {device = device})"}},
}

op "ty.randn" {
  "Draws floats from the standard normal distribution.",
  parameters = "shape...: Integers", options = DRAW,
  c = "ty_randn(generator, &shape, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.randn(2, 3, {device = device})"}},
}

op "ty.randint" {
  "Draws integers evenly from low to high, both included.",
  parameters = "low: integer, high: integer, shape...: Integers", options = DRAW,
  c = "ty_randint(generator, low, high, &shape, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.randint(1, 6, {2, 3}, {device = device})"}},
}

op "ty.randperm" {
  "Shuffles the integers from 1 to count.",
  parameters = "count: count", options = DRAW,
  c = "ty_randperm(generator, count, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.randperm(6, {device = device})"}},
}

op "multinomial" {
  "Draws positions from each row, in proportion to the weights there.",
  parameters = "tensor: Tensor, count: count", options = {GENERATOR, "replacement: boolean = false"},
  c = "ty_multinomial(generator, tensor, count, replacement, result)", derivative = "zero",
  samples = {{"(a + 2):multinomial(2)", {2, 3}}},
}

-- In logarithms, so that no positive weight can tie with one of 0.
op "c.race_score" {
  "Gives minus the logarithm of an exponential time, whose rate is the weight.",
  parameters = "weight, uniform", formula = "log(weight) - log(-log(larger(uniform, (T)0x1p-54)))",
}

op "nn.dropout" {
  "Zeroes each element with probability p, and divides the others by 1 - p.",
  parameters = "x: Tensor, p: number = 0.5",
  options = {"training: boolean = true -- With false, nothing is dropped.", GENERATOR},
  lua = function(x, p, training, generator)
    checks.argument(p >= 0 and p <= 1, "a probability", "p", p)
    if p == 0 or not training then return x:view(x:shape()) end
    return x * core.internal.dropout_mask(x, p, generator)
  end,
  samples = {{"ty.nn.dropout(a, 0.3, {generator = ty.generator(1)}), ty.nn.dropout(a, {training = false})", {2, 3, 4}}},
}

op "internal.dropout_mask" {
  "Gives what dropout multiplies x by.",
  parameters = {"x: Tensor", "p: number", GENERATOR}, derivative = "zero",
  c = "ty_dropout_mask(generator, p, ty_tensor_shape(x), ty_tensor_dtype(x), arena_like(call, x), result)",
}

return op
