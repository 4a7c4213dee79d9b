-- Turns a function's entry in tycho.derivatives into what the tape needs at each call, worked out once.
-- A call is a list of its inputs: the parameters, then the options. Its results go under "=" and their names.
local checks = require "tycho.checks"
local derivatives = require "tycho.derivatives"

local plans = {}

plans.DROPS_GRADIENT = "reading a Lua value from a tensor that depends on the parameters would drop its gradient: "
  .. "use select for a 0-d tensor, or detach() to leave it out of the gradient"
local NO_DERIVATIVE = "it has no derivative, but got a tensor that depends on the parameters: use detach() on that"

local function words(text)
  local list = {}
  for word in (text or ""):gmatch("[%w_]+") do list[#list + 1] = word end
  return list
end

local function positions_in(list)
  local positions = {}
  for position, name in ipairs(list) do positions[name] = position end
  return positions
end

-- ---- Plans ----

local RENAMED = {g = "gradient", layout = "input_layout"}
-- What the backward pass supplies beside the contents of a step.
local IN_CONTEXT = positions_in{"input_layout", "shape", "shapes", "wanted", "nested"}
local MOST_PLAIN_NEEDS = 3

-- A derivative asks for its arguments by their names. `needs` has their keys. A plain one has few, all in its step.
local function read_derivative(plan, inputs, compute)
  local needs, is_result, is_plain = {}, positions_in(plan.result_names), true
  for position = 1, debug.getinfo(compute, "u").nparams do
    local name = assert(debug.getlocal(compute, position), "derivatives need their debug information")
    needs[position] = plan.positions[name] or is_result[name] and "=" .. name or RENAMED[name] or name
    plan.asks_for[name] = true
    is_plain = is_plain and position <= MOST_PLAIN_NEEDS and not IN_CONTEXT[needs[position]]
  end
  return {compute = compute, needs = needs, is_plain = is_plain, slots = #inputs > 1 and positions_in(inputs)}
end

local function read_rule(plan, rule)
  local parameters, results = rule[1]:match("^(.-) %-> (.*)")
  plan.inputs, plan.result_names = words(parameters or rule[1]), words(results or "result")
  plan.parameter_count, plan.is_variadic, plan.rewrite = #plan.inputs, rule[1]:find("...", 1, true) ~= nil, rule[2]
  while #plan.inputs < plan.listed do table.insert(plan.inputs, "argument " .. #plan.inputs + 1) end
  for _, name in ipairs(plan.options) do
    if name ~= "out" and not positions_in(plan.inputs)[name] then table.insert(plan.inputs, name) end
  end
  plan.positions = positions_in(plan.inputs)
  plan.copied, plan.repeats = plan.positions[rule.copies], rule.repeats
  for key, compute in pairs(rule) do
    local inputs = type(key) == "string" and key ~= "copies" and key ~= "repeats" and words(key) or {}
    local derivative = inputs[1] and compute and read_derivative(plan, inputs, compute)
    for _, name in ipairs(inputs) do plan.derivatives[name] = derivative end
  end
end

---Gives true for a function that the tape can ignore, and false for one that it follows through its parts.
function plans.make(name, required, listed, options, runs_lua)
  local rule = derivatives[name] or derivatives[name:match("(.*)_$")]
  if runs_lua and type(rule) ~= "string" then return false end -- a module's `to` is not a tensor's
  if not rule or rule == "read" then return {refusal = rule and plans.DROPS_GRADIENT or NO_DERIVATIVE} end
  local plan = {
    name = name, required = required, listed = listed, options = words(options), inputs = {}, positions = {},
    parameter_count = 0, writes_first = name:sub(-1) == "_" or name == "index assignment",
    derivatives = {}, asks_for = {}, variants = {},
  }
  if type(rule) == "table" then
    read_rule(plan, rule)
  elseif not plan.writes_first and not positions_in(plan.options).out then
    return true
  end
  return plan
end

-- ---- Variants: what a call takes, given which of its inputs depend on the parameters ----

local function add_edge(variant, position, needed)
  local name = variant.plan.inputs[position]
  local derivative = variant.plan.derivatives[name]
  if derivative == nil then
    checks.refuse("it has no derivative by '%s', which depends on the parameters: use detach() on that", name)
  end
  if not derivative then return end
  local slot = derivative.slots and derivative.slots[name]
  variant[#variant + 1] = {position = position, derivative = derivative, slot = slot}
  variant.wanted[name] = true
  for _, key in ipairs(derivative.needs) do needed[key] = true end
end

---`tracked` has a bit for each such input. The variant lists an edge for each that is sent a gradient.
function plans.variant(plan, tracked)
  local variant, needed = {plan = plan, wanted = {}, saved = {}, dropped = {}, saved_results = {}}, {}
  for position = 1, #plan.inputs do
    if tracked >> position & 1 == 1 then add_edge(variant, position, needed) end
  end
  for position = 1, #plan.inputs do table.insert(needed[position] and variant.saved or variant.dropped, position) end
  for position, name in ipairs(plan.result_names or {}) do
    if needed["=" .. name] then table.insert(variant.saved_results, {key = "=" .. name, position = position}) end
  end
  plan.variants[tracked] = variant
  return variant
end

return plans
