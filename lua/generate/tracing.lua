-- Turns a Lua function of elementwise operations into the C of one kernel. The function is called on symbols, and each
-- operation that it does to them adds a step: a variable that holds that operation's formula.
local tracing = {}

local OPERAND_NAMES = {"a", "b", "c", "d"}
tracing.MOST_OPERANDS = #OPERAND_NAMES

local formulas = {} -- the elementwise operations, by their last name
local trace -- the one that is being made: its `steps`, and the C `type` of its numbers

local Symbol = {}

local function symbol(text, is_mask)
  return setmetatable({text = text, is_mask = is_mask or false}, Symbol)
end

local function text_of(value)
  if getmetatable(value) == Symbol then return value.text end
  if type(value) ~= "number" or math.abs(value) == math.huge or value ~= value then
    error(("expected a tensor or a finite number as an operand or a result, got %s"):format(value), 0)
  end
  return ("((%s)%.17g)"):format(trace.type, value)
end

---The formula, with these texts for the operation's parameters, or else with the names that a kernel has for them.
---@param operation tycho.Operation
---@param formula string
---@param texts? string[]
---@return string
function tracing.substituted(operation, formula, texts)
  return (formula:gsub("%f[%w_.][%a_][%w_]*", function(name)
    local position = operation.positions[name]
    return position and (texts or OPERAND_NAMES)[position]
  end))
end

-- The helpers in formulas/arithmetic.h take T, so they would round a double. C's own functions take either.
local function check_takes_doubles(formula)
  for name in formula:gmatch("([%a_][%w_]*)%(") do
    assert(formulas[name] or name == "fabs", ("%s does not compute in float64"):format(name))
  end
end

local function apply(name, ...)
  local operation, texts, are_masks = assert(formulas[name], name .. " is not an elementwise operation"), {}, true
  assert(select("#", ...) == #operation.parameters, ("%s takes %d operands here"):format(name, #operation.parameters))
  if type(operation.formula) == "function" then return operation.formula(...) end
  for position = 1, #operation.parameters do
    local operand = select(position, ...)
    texts[position], are_masks = text_of(operand), are_masks and type(operand) == "table" and operand.is_mask
  end
  local is_logic = operation.dtypes == "logic" or operation.dtypes == "bits"
  assert(are_masks or not is_logic, name .. " takes only masks here")
  if trace.type == "double" then check_takes_doubles(operation.formula) end
  local is_mask, variable = is_logic or operation.dtypes == "test", "v" .. #trace.steps + 1
  local formula = tracing.substituted(operation, operation.formula, texts)
  table.insert(trace.steps, ("%s %s = %s;"):format(is_mask and "bool" or trace.type, variable, formula))
  return symbol(variable, is_mask)
end

---By name, a function that does that operation to symbols.
---@type table<string, function>
tracing.methods = setmetatable({}, {__index = function(_, name)
  return function(...) return apply(name, ...) end
end})

Symbol.__index = tracing.methods

function Symbol.__lt()
  error("a tensor cannot be compared with < or >: use its methods lt and gt, with where", 0)
end

Symbol.__le = Symbol.__lt

---Makes an elementwise operation known, as a method and by its operator.
---@param operation tycho.Operation
function tracing.add(operation)
  assert(not formulas[operation.key], "two elementwise operations are named " .. operation.key)
  formulas[operation.key] = operation
  if not operation.operator then return end
  local arity = #operation.parameters
  Symbol[operation.operator] = function(...) return apply(operation.key, table.unpack({...}, 1, arity)) end
end

---Gives the steps, and the variable that has the result.
---@param f function
---@param arity integer
---@param needs_float64? boolean
---@return string[] steps
---@return string result
function tracing.trace(f, arity, needs_float64)
  assert(arity <= #OPERAND_NAMES, ("a kernel has at most %d operands"):format(#OPERAND_NAMES))
  trace = {steps = {}, type = needs_float64 and "double" or "T"}
  local operands = {}
  for position = 1, arity do
    operands[position] = symbol((needs_float64 and "((double)%s)" or "%s"):format(OPERAND_NAMES[position]))
  end
  local is_valid, result = pcall(function() return text_of((f(table.unpack(operands)))) end)
  local place = debug.getinfo(f, "S")
  if not is_valid then error(("the function at %s:%d: %s"):format(place.short_src, place.linedefined, result), 0) end
  return trace.steps, result
end

return tracing
