-- Turns a function's entry in tycho.derivatives into what the tape needs at each call.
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

-- A derivative asks for its arguments by their names.
local function read_derivative(plan, inputs, compute)
  local derivative = {compute = compute, slots = positions_in(inputs), is_shared = #inputs > 1, needs = {}}
  local given, made = positions_in(plan.names), positions_in(plan.results)
  derivative.saved_before, derivative.saved_after = {}, {}
  for position = 1, debug.getinfo(compute, "u").nparams do
    local name = assert(debug.getlocal(compute, position), "derivatives need their debug information")
    derivative.needs[position] = name
    if given[name] then table.insert(derivative.saved_before, name) end
    if made[name] then table.insert(derivative.saved_after, name) end
    plan.asks_for[name] = true
  end
  return derivative
end

local function read_rule(plan, rule)
  local parameters, results = rule[1]:match("^(.-) %-> (.*)")
  plan.parameters, plan.results = words(parameters or rule[1]), words(results or "result")
  plan.rewrite = rule[2]
  plan.is_variadic = rule[1]:find("...", 1, true) ~= nil
  plan.names = table.move(plan.parameters, 1, #plan.parameters, 1, {})
  local is_parameter = positions_in(plan.parameters)
  for _, name in ipairs(plan.options) do
    if name ~= "out" and not is_parameter[name] then table.insert(plan.names, name) end
  end
  for key, compute in pairs(rule) do
    local inputs = type(key) == "string" and words(key) or {}
    local derivative = inputs[1] and compute and read_derivative(plan, inputs, compute)
    for _, name in ipairs(inputs) do plan.derivatives[name] = derivative end
  end
end

---Gives true for a function that the tape can ignore, and false for one that it follows through its parts.
function plans.make(name, required, options, runs_lua)
  local rule = derivatives[name] or derivatives[name:match("(.*)_$")]
  local plan = {name = name, required = required, options = words(options), derivatives = {}, asks_for = {}}
  plan.writes_first = name:sub(-1) == "_" or name == "newindex"
  if not rule and runs_lua then return false end
  if not rule or rule == "read" then return {refusal = rule and plans.DROPS_GRADIENT or NO_DERIVATIVE} end
  if type(rule) == "table" then
    read_rule(plan, rule)
    return plan
  end
  if not plan.writes_first and not positions_in(plan.options).out then return true end
  plan.parameters, plan.names, plan.results = {}, {}, {}
  return plan
end

return plans
