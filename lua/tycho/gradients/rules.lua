-- Turns an operation's declaration into what the tape needs at each call, worked out once.
-- A call is a list of its inputs: the parameters, then the options. Its results go under "=" and their names.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tools = require "tycho.ops.tools"

local ty, require = core.functions, require

local rules = {}

rules.DROPS_GRADIENT = "reading a Lua value from a tensor that depends on the parameters would drop its gradient: "
  .. "use select for a 0-d tensor, or detach() to leave it out of the gradient"
local NO_DERIVATIVE = "it has no derivative, but got a tensor that depends on the parameters: use detach() on that"

local function positions_in(list)
  local positions = {}
  for position, name in ipairs(list) do positions[name] = position end
  return positions
end

-- ---- Kernels that the build has made of Lua functions ----

-- Such a kernel has no derivative of its own. The tape follows the function, on tensors of the dtype it computes in.
local function by_its_parts(traced)
  return function(...)
    local operands, dtype = {...}, traced.needs_float64 and "float64" or "float32"
    for _, operand in ipairs(operands) do
      if ty.is_tensor(operand) and operand:dtype() == "float64" then dtype = "float64" end
    end
    for position, operand in ipairs(operands) do
      operands[position] = ty.is_tensor(operand) and operand:to(dtype) or ty.full({}, operand, {dtype = dtype})
    end
    return traced.compute(table.unpack(operands))
  end
end

-- ---- Holomorphic functions ----

local function conjugate(gradient)
  if type(gradient) ~= "table" then return tools.conj(gradient) end
  local list = {}
  for i, member in pairs(gradient) do list[i] = tools.conj(member) end
  return list
end

local function conjugating(declared)
  return function(...)
    local arguments = table.pack(...)
    for position, name in ipairs(declared.asks) do
      if name == "g" or name:find("^g_") then arguments[position] = tools.conj(arguments[position]) end
    end
    local gradients = table.pack(declared.compute(table.unpack(arguments, 1, arguments.n)))
    for i = 1, gradients.n do gradients[i] = conjugate(gradients[i]) end
    return table.unpack(gradients, 1, gradients.n)
  end
end

-- ---- Rules ----

-- What the backward pass supplies beside the contents of a step.
local IN_CONTEXT = positions_in{"input_layout", "input_shape", "input_shapes", "wanted", "nested"}
local MOST_PLAIN_NEEDS = 3

-- `needs` has the keys of a derivative's arguments. A plain one has few, all in its step.
local function read_derivative(rule, operation, declared)
  local needs, is_result, is_plain, takes_operands = {}, positions_in(rule.result_names), true, false
  for position, name in ipairs(declared.asks) do
    needs[position] = operation.positions[name] or is_result[name] and "=" .. name or name == "g" and "gradient" or name
    rule.asks_for[name] = true
    is_plain = is_plain and position <= MOST_PLAIN_NEEDS and not IN_CONTEXT[needs[position]]
    takes_operands = takes_operands or is_result[name] or operation.parameters[operation.positions[name]]
  end
  local kernel = declared.kernel and core.internal[declared.kernel]
  local is_identity = declared.compute == tools.same
  return {
    compute = kernel or declared.conjugates and not is_identity and conjugating(declared) or declared.compute,
    needs = needs, is_plain = is_plain and needs[1],
    slots = declared.inputs[2] and positions_in(declared.inputs),
    is_identity = is_identity,
    rounds = operation.formula and takes_operands,
  }
end

local function add_derivatives(rule, operation, derivative)
  local read = {}
  for position, input in ipairs(operation.inputs) do
    local declared = derivative[input.name]
    rule.inputs[position], rule.defaults[position] = input.name, input.default
    if declared then table.insert(rule.differentiable, position) end
    if type(declared) == "table" then
      read[declared] = read[declared] or read_derivative(rule, operation, declared)
      rule.derivatives[position] = read[declared]
    elseif declared == "zero" then
      rule.derivatives[position] = false
    end
  end
  rule.copied = operation.positions[operation.saves_copy]
  rule.repeats = operation.is_cheap and core.methods.tensor[operation.key] or nil
end

---A rule for a call with no inputs that matter. `places` has the key in a step of each option.
---@param name string For errors.
---@return table
function rules.new(name)
  return {
    name = name, inputs = {}, differentiable = {}, defaults = {}, derivatives = {}, places = {out = "out"},
    result_names = {}, asks_for = {}, variants = {},
  }
end

local WITHOUT_RULE = {parts = false, reads = rules.DROPS_GRADIENT, none = NO_DERIVATIVE}

---Says what the tape does with a function. That is true to ignore it, false to follow its parts, a string to refuse it,
---a function to follow in its place, or a rule.
---@param title string
---@param module? string Of its declaration, if it has one.
---@param name string
---@param is_complex? boolean For the calls that have a complex tensor.
---@return boolean|string|function|table
function rules.make(title, module, name, is_complex)
  if not module then return NO_DERIVATIVE .. (title == "kernel" and ", or ty.custom_vjp" or "") end
  local subject = require(module)
  if subject.traced[name] then return is_complex or by_its_parts(subject.traced[name]) end -- it will refuse them
  local operation = subject.named[name]
  local derivative = is_complex and operation.complex_derivative or operation.derivative
  if WITHOUT_RULE[derivative] ~= nil then return WITHOUT_RULE[derivative] end

  local rule = rules.new(title)
  rule.writes_first, rule.before_taping = title:sub(-1) == "_", operation.before_taping
  for input, position in pairs(operation.positions) do rule.places[input] = position end
  for position, result in ipairs(operation.results) do rule.result_names[position] = result.name end
  if type(derivative) == "table" then add_derivatives(rule, operation, derivative) end
  return (rule.inputs[1] or rule.writes_first or operation.out) and rule or true
end

-- ---- Variants: what a call takes, given which of its inputs depend on the parameters ----

local function add_edge(variant, position, needed)
  local name, derivative = variant.rule.inputs[position], variant.rule.derivatives[position]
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
function rules.variant(rule, tracked)
  local variant, needed = {rule = rule, wanted = {}, saved = {}, dropped = {}, saved_results = {}}, {}
  for position = 1, #rule.inputs do
    if tracked >> position & 1 == 1 then add_edge(variant, position, needed) end
  end
  for position = 1, #rule.inputs do table.insert(needed[position] and variant.saved or variant.dropped, position) end
  for position, name in ipairs(rule.result_names) do
    if needed["=" .. name] then table.insert(variant.saved_results, {key = "=" .. name, position = position}) end
  end
  rule.variants[tracked] = variant
  return variant
end

return rules
