-- Each operation is declared once, in a file of its family's folder:
--
--   local op = require "tycho.ops.declare" ()
--   op "nn.linear" {"What it does.", parameters = "x: Tensor, ...", c = "ty_linear(x, ...)", derivative = ..., ...}
--   return op
--
-- From that the build makes its binding, its annotations and its page of the reference (see lua/generate), the tape
-- takes its derivative, and the specs and benchmarks take its samples. A mistake is refused here, and so by the build.
local derivatives = require "tycho.ops.derivatives"
local variables = require "tycho.ops.variables"

---Lua text in the inputs a, b, c and d, then their shapes. They are float64, from -1 to 1. `@` stands for the
---operation's name, and `$` for each word of `each` in turn. `int(values)` makes a tensor on their device,
---`invertible(a)` matrices that have an inverse, and `symmetric(a)` Hermitian ones.
---@class tycho.Sample
---@field [integer] string|integer[]
---@field each? string
---@field reads_values? boolean It cannot be compiled, as its shapes or results depend on values.
---@field needs_gpu? boolean
---@field is_right_on_average? boolean Its gradient is that of a mean over draws, and not of each draw.

---@class tycho.Declaration
---@field [integer] string What it does, in sentences. Each entry is a line.
---@field parameters? string|string[] See tycho.ops.variables. For a formula they are operands, by default `a` alone.
---@field options? string|string[]
---@field results? string|string[] Tensors unless they say otherwise; by default one, `result`.
---@field out? boolean It has the option `out`.
---@field in_place? boolean It has a twin whose name ends in "_", which is given its first argument for `out`.
---@field c? string A C expression in its inputs, `has_NAME`, `out`, its results and `call`. It gives a ty_status, or
---else the one plain result. Or the name of a function that takes the inputs, `out` and the results in that order.
---@field lua? function Or a body that takes the inputs in that order, checked and with their defaults. It runs in a
---scope. The binding adds the name and the line to its errors.
---@field derivative? tycho.DerivativeWord|table<string, function|"zero"|"none"> See tycho.ops.derivatives.
---@field complex_derivative? "holomorphic"|"none"|table<string, function|"zero"|"none"> For calls on complex tensors.
---@field samples? tycho.Sample[] Calls for the sweeps. A formula needs none.
---@field autocast? "half"|"float32"|"widest"|"own" What ty.autocast does to a script's call; by default nothing, even
---to the parts of a body in Lua. "half" casts the parameters to the dtype in force. "float32" casts halves to that,
---unless it has the option `dtype`, whose default is then float32 for a half. "widest" casts them only beside a
---float32. With "own", its C has the variable `autocast` and its Lua takes that after the inputs: the dtype in force,
---or else TY_DEFAULT_DTYPE or nil.
---@field saves_copy? string An input that the tape saves as a copy, so that this call or a later one may overwrite it.
---@field is_cheap? boolean Its result is never saved. The backward pass computes it again from that copy.
---@field before_taping? fun(step: table) May rewrite the unchecked inputs, and `out`, that the tape is shown.
---@field shortcut? string A lua_CFunction that takes the commonest calls itself.
---@field reads_tables? boolean The named fields of its tables are not options.
---For elementwise operations, which have `out` and a twin unless told:
---@field formula? string|function An expression that is both C and CUDA C, in the parameters as type T: see
---formulas/arithmetic.h. Or, for a part of a derivative, a function of other elementwise operations.
---@field integer_formula? string For integers and bools, where it differs.
---@field complex_formula? string In the parameters as type Z: see complex_formulas.h. Without one they are refused.
---@field gives_real? boolean That formula gives a T.
---@field dtypes? string Which it takes and gives: a ty_rule, in lower case; by default "real".
---@field fault? string What it can meet in integers: a kind of ty_fault, in lower case.
---@field operator? string Its metamethod.
---@field chooses_kernels? boolean Its derivatives run as they are written. Otherwise the build makes a kernel of each.
---@field needs_float64? boolean The kernels that are made of its functions compute in float64.
---@field domain? number[] The least and the greatest input for the sweeps, if not -1 and 1.
---@field known? number[][] Operands and then their result, for one that spec/support/elementwise.lua does not compute.

---A declaration that has been checked.
---@class tycho.Operation: tycho.Declaration
---@field name string As it was declared, such as "nn.linear".
---@field namespace string "tensor" for a method that is a function of `ty` too, and "c" for what Lua does not get.
---@field key string
---@field is_public boolean
---@field parameters tycho.Variable[]
---@field options tycho.Variable[]
---@field results tycho.Variable[]
---@field inputs tycho.Variable[] The parameters, then the options that are not parameters too.
---@field positions table<string, integer> Among the inputs.
---@field derivative tycho.DerivativeWord|table<string, tycho.Derivative|"zero"|"none">
---@field complex_derivative tycho.DerivativeWord|table<string, tycho.Derivative|"zero"|"none">

local IS_PUBLIC = {
  tensor = true, ty = true, nn = true, blas = true, linalg = true, fft = true, internal = false, c = false,
}

local FIELDS = {
  parameters = "string table", options = "string table", results = "string table", out = "boolean",
  in_place = "boolean", c = "string", lua = "function", derivative = "string table", samples = "table",
  saves_copy = "string", is_cheap = "boolean", before_taping = "function", shortcut = "string",
  reads_tables = "boolean", autocast = "string", complex_derivative = "string table",
}

local FIELDS_OF_FORMULAS = {
  formula = "string function", integer_formula = "string", dtypes = "string", fault = "string", operator = "string",
  chooses_kernels = "boolean", needs_float64 = "boolean", domain = "table", known = "table",
  complex_formula = "string", gives_real = "boolean",
}

local FIELDS_OF_SAMPLES = {
  each = "string", reads_values = "boolean", needs_gpu = "boolean", is_right_on_average = "boolean",
}

local WORDS = {
  dtypes = "any numeric real bits shift test logic select hidden", fault = "division position label rate order range",
  autocast = "half float32 widest own",
}

local function refuse(format, ...)
  error(format:format(...), 0)
end

local function check_fields(given)
  for field, value in pairs(given) do
    local kinds = math.type(field) and "string" or FIELDS[field] or given.formula and FIELDS_OF_FORMULAS[field]
    if not kinds then refuse("there is no field '%s'", field) end
    if not kinds:find(type(value)) then
      refuse("expected a %s for '%s', got %s", kinds:gsub(" ", " or a "), field, value)
    end
  end
  for field, words in pairs(WORDS) do
    if given[field] and not (" " .. words .. " "):find(" " .. given[field] .. " ", 1, true) then
      refuse("expected one of %s for '%s', got '%s'", words:gsub(" ", ", "), field, given[field])
    end
  end
  if given.known and not given.known[1] then refuse("`known` is empty") end
  if given.is_cheap and not given.saves_copy then refuse("`is_cheap` needs `saves_copy`") end
  if not table.concat(given, " "):find("^%u.*%.$") then refuse("it must start with sentences that say what it does") end
  if ((given.c or given.formula) == nil) == (given.lua == nil) then
    refuse("expected `lua`, or else `c` or `formula`")
  end
end

local function read_inputs(operation)
  local parameters = operation.parameters
  operation.inputs, operation.positions = {}, {}
  for position, input in ipairs(parameters) do
    if operation.positions[input.name] then refuse("it has two parameters '%s'", input.name) end
    if input.is_variadic and position < #parameters then refuse("only the last parameter can take the rest") end
    operation.inputs[position], operation.positions[input.name] = input, position
  end
  for _, option in ipairs(operation.options) do
    if not option.is_optional then refuse("the option '%s' needs a default or a '?'", option.name) end
    local position = operation.positions[option.name] or #operation.inputs + 1
    if position > #parameters and operation.inputs[position] then refuse("it has two options '%s'", option.name) end
    operation.inputs[position], operation.positions[option.name] = operation.inputs[position] or option, position
  end
end

local function check_takes_inputs(operation, body)
  local names = {}
  for position, input in ipairs(operation.inputs) do names[position] = input.name end
  names[#names + 1] = operation.autocast == "own" and "autocast" or nil
  local expected, got = table.concat(names, ", "), table.concat(derivatives.parameters_of(body), ", ")
  if got ~= expected then refuse("its function must take (%s), but takes (%s)", expected, got) end
end

local function check_samples(operation)
  if operation.is_public and not operation.formula and not (operation.samples or {})[1] then
    refuse("it needs samples")
  end
  for _, sample in ipairs(operation.samples or {}) do
    if type(sample) ~= "table" or type(sample[1]) ~= "string" then refuse("a sample is a list of text and shapes") end
    for field, value in pairs(sample) do
      if not math.type(field) and FIELDS_OF_SAMPLES[field] ~= type(value) then
        refuse("a sample has no %s field '%s'", type(value), field)
      end
    end
  end
end

local function checked(name, given)
  check_fields(given)
  local operation = {name = name}
  for field, value in pairs(given) do operation[field] = value end
  local namespace, key = name:match("^(%a+)%.([%w_]+)$")
  operation.namespace, operation.key = namespace or "tensor", key or name
  operation.is_public = IS_PUBLIC[operation.namespace]
  if operation.is_public == nil then refuse("there is no table '%s' for it", namespace) end

  if given.formula and operation.is_public then
    operation.out, operation.in_place = given.out ~= false, given.in_place ~= false
  end
  operation.parameters = variables.read(given.parameters or given.formula and "a", given.formula and "Operand")
  operation.options = variables.read(given.options)
  operation.results = variables.read(given.results or "result", "Tensor")
  read_inputs(operation)

  local body = given.lua or type(given.formula) == "function" and given.formula
  if body then check_takes_inputs(operation, body) end
  if given.lua and (given.out or given.in_place or type(given.derivative) == "table") then
    refuse("a body in Lua has no `out`, no twin, and the derivative of its parts")
  end
  if type(given.formula) == "function" and namespace ~= "internal" then
    refuse("only an internal formula is a function")
  end
  local usual = given.lua and "parts" or (body or namespace == "c") and "none" or nil
  operation.derivative = derivatives.read(operation, given.derivative or usual)
  operation.complex_derivative = derivatives.read_complex(operation, given.complex_derivative)
  if given.saves_copy and not operation.positions[given.saves_copy] then refuse("it has no '%s'", given.saves_copy) end
  check_samples(operation)
  return operation
end

---A file's operations, in order.
---@class tycho.Subject
---@field [integer] tycho.Operation
---@field named table<string, tycho.Operation>
---@field unfinished table<string, true> The names that no table has followed.
---@field traced table<string, {compute: function, needs_float64: boolean?}> What the build makes kernels of, by name.
---@overload fun(name: string): fun(declaration: tycho.Declaration)

local function add_traced(traced, operation)
  if type(operation.formula) == "function" then
    traced[operation.name] = {compute = operation.formula, needs_float64 = operation.needs_float64}
  end
  for _, derivative in pairs(type(operation.derivative) == "table" and operation.derivative or {}) do
    if type(derivative) == "table" and derivative.kernel then
      traced["internal." .. derivative.kernel] = {compute = derivative.compute, needs_float64 = operation.needs_float64}
    end
  end
end

local function declare(self, name)
  self.unfinished[name] = true
  return function(declaration)
    self.unfinished[name] = nil
    local is_valid, operation = pcall(checked, name, declaration)
    if not is_valid then error(("%s: %s"):format(name, operation), 2) end
    if self.named[name] then error(name .. ": it is declared twice", 2) end
    self[#self + 1], self.named[name] = operation, operation
    add_traced(self.traced, operation)
  end
end

---@return tycho.Subject
return function()
  return setmetatable({named = {}, traced = {}, unfinished = {}}, {__call = declare}) --[[@as tycho.Subject]]
end
