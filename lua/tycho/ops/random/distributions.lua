-- Draws from distributions whose parameters are numbers or tensors.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal

local DRAW = tools.options_of_new("generator?: Generator")
local SHAPE = "shape?...: Integers -- Of the result, if it is not that of the parameters. They broadcast to it."

local function drawn(rule, parameters)
  return ("draw_from(call, %s, generator, (ty_operand[]){%s}, has_shape ? &shape : NULL, dtype, result)")
    :format(rule, parameters)
end

local function by_rate(g, rate, result)
  return -g * (result / rate)
end

op "bernoulli" {
  "Draws 1 with probability p, and otherwise 0. The dtype may also be an integer or bool.",
  parameters = {"p: Operand", SHAPE}, options = DRAW, c = drawn("TY_BERNOULLI", "p"), derivative = "zero",
  samples = {{"a:abs():bernoulli{generator = ty.generator(1)}", {2, 3}}},
}

op "poisson" {
  "Draws counts from the Poisson distribution, whose mean is the rate. The dtype may also be an integer.",
  parameters = {"rate: Operand", SHAPE}, options = DRAW, c = drawn("TY_POISSON", "rate"), derivative = "zero",
  samples = {{"(a * 10 + 11):poisson{generator = ty.generator(1)}", {2, 3}}},
}

op "ty.exponential" {
  "Draws from the exponential distribution, whose mean is 1 / rate.",
  parameters = {"rate: Operand", SHAPE}, options = DRAW, c = drawn("TY_EXPONENTIAL", "rate"),
  derivative = {rate = by_rate},
  samples = {{"ty.exponential(a + 2, {generator = ty.generator(1)})", {2, 3}}},
}

-- The slopes hold a draw's quantile fixed, and a seed does not. So no sample can vary a concentration.
op "ty.gamma" {
  "Draws from the gamma distribution, whose mean is concentration / rate.",
  parameters = {"concentration: Operand", "rate: Operand = 1", SHAPE}, options = DRAW,
  c = drawn("TY_GAMMA", "concentration, rate"),
  derivative = {
    concentration = function(g, concentration, rate, result)
      return g * internal.slope_of_draws("gamma", concentration, rate, result)
    end,
    rate = by_rate,
  },
  samples = {
    {"ty.gamma(2.5, a + 2, {generator = ty.generator(1)})", {2, 3}},
    {"ty.gamma(a + 2, {generator = ty.generator(1)})", {2, 3}, is_right_on_average = true},
  },
}

op "ty.beta" {
  "Draws from the beta distribution, whose mean is a / (a + b).",
  parameters = {"a: Operand", "b: Operand", SHAPE}, options = DRAW, c = drawn("TY_BETA", "a, b"),
  derivative = {
    a = function(g, a, b, result) return g * internal.slope_of_draws("beta_by_a", a, b, result) end,
    b = function(g, a, b, result) return g * internal.slope_of_draws("beta_by_b", a, b, result) end,
  },
  samples = {{"ty.beta(a + 2, b + 2, {generator = ty.generator(1)})", {2, 3}, {2, 3}, is_right_on_average = true}},
}

op "internal.slope_of_draws" {
  "Gives the derivative of each draw by a concentration, with its quantile held fixed.",
  parameters = "rule: 'gamma'|'beta_by_a'|'beta_by_b', a: Operand, b: Operand, draws: Tensor",
  derivative = {["a b draws"] = function() checks.refuse("a draw has no second derivative by a concentration") end},
  c = "ty_slope_of_draws((ty_distribution_rule)(TY_GAMMA_SLOPE + rule), a, b, draws, result)",
}

return op
