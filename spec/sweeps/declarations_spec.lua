-- What follows from each declaration apart from its derivative: its checks of arguments, and its known values.
local ty = require "tycho"
local core = require "tycho.core"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local elementwise = require "spec.support.elementwise"
local expect = require "spec.support.expect"
local samples = require "spec.support.samples"

local operations = samples.operations()

local function raises(fact, f, arguments, count)
  local succeeded, message = pcall(f, table.unpack(arguments, 1, count))
  assert.is_false(succeeded, fact)
  expect.contains(message, fact)
end

local function with(arguments, position, value)
  local copy = table.move(arguments, 1, arguments.n, 1, {})
  copy[position] = value
  return copy
end

local function check_parameters(operation, f, arguments)
  for position, parameter in ipairs(operation.parameters) do
    local is_self = position == 1 and parameter.name == "tensor"
    local count = math.max(position, arguments.n)
    if not parameter.is_unchecked then
      raises(is_self and "expected a tensor" or ("'%s'"):format(parameter.name), f, with(arguments, position, print),
        count)
    end
    if ty.is_tensor(arguments[position]) then
      local freed = arguments[position]:clone()
      freed:free()
      raises("freed", f, with(arguments, position, freed), count)
    end
  end
end

-- The options go into the sample's own table of them, or after its arguments.
local function with_option(arguments, name, value)
  local last, options = arguments[arguments.n], {}
  local has_options = type(last) == "table" and #last == 0
  local position = arguments.n + (has_options and 0 or 1)
  for key, given in pairs(has_options and last or {}) do options[key] = given end
  options[name] = value
  return with(arguments, position, options), position
end

local function check_options(operation, f, arguments)
  local function check(name, fact) raises(fact, f, with_option(arguments, name, print)) end
  for _, option in ipairs(operation.options) do
    if operation.positions[option.name] > #operation.parameters then
      check(option.name, ("'%s'"):format(option.name))
    end
  end
  if operation.out then check("out", "'out'") end
  if operation.options[1] or operation.out then check("no_such_option", "unknown option 'no_such_option'") end
end

local function seeded(f, arguments, count)
  ty.seed(1)
  return (f(table.unpack(arguments, 1, count)))
end

-- The twin is tried where the first argument can hold the result.
local function check_targets(operation, f, arguments)
  local want, first = seeded(f, arguments, arguments.n), arguments[1]
  if operation.out then
    local out = want:zeros_like()
    assert.equal(out, seeded(f, with_option(arguments, "out", out)))
    ty.assert_close(out, want)
  end
  if operation.in_place and first:shape() == want:shape() and first:dtype() == want:dtype() then
    local target = first:clone()
    assert.equal(target, seeded(ty[operation.key .. "_"], with(arguments, 1, target), arguments.n))
    ty.assert_close(target, want)
  end
end

devices.each("an operation's sample calls it, also with a target, and each wrong argument is named", function(device)
  for _, operation in ipairs(operations) do
    local case = samples.cases_of(operation)[1]
    if not (case.needs_gpu and device == "cpu") then
      it(operation.name, function()
        local f = samples.function_of(operation)
        local arguments = samples.first_call(operation, case, samples.inputs(case.shapes, device), device)
        assert(arguments, "its first sample does not call it")
        local count = select("#", f(table.unpack(arguments, 1, arguments.n)))
        assert(count > 0 or not operation.results[1], "it gives no result")
        check_parameters(operation, f, arguments)
        check_options(operation, f, arguments)
        check_targets(operation, f, arguments)
      end)
    end
  end
end)

devices.each("an operation's samples give the same values", function(device)
  local function spaced(input)
    local shape = {table.unpack(input:shape())}
    shape[#shape + 1] = 2
    return ty.zeros(shape, {dtype = input:dtype(), device = device}):select(-1, 2):copy_(input)
  end

  local function results_of(case, change)
    local inputs = samples.inputs(case.shapes, device)
    for position, input in ipairs(inputs) do inputs[position] = change(input) end
    ty.seed(1)
    return {samples.compiled(case.text, device)(inputs)}
  end

  for _, operation in ipairs(operations) do
    local case = samples.cases_of(operation)[1]
    local has_values = operation.name ~= "empty_like"
    if case.shapes[1] and has_values and not (case.needs_gpu and device == "cpu") then
      it("for inputs with gaps: " .. operation.name, function()
        local got = results_of(case, spaced)
        for i, want in pairs(results_of(case, ty.clone)) do
          if ty.is_tensor(want) then ty.assert_close(got[i], want, {equal_nan = true}) end
        end
      end)
    end
  end
end)

devices.each("an elementwise operation", function(device)
  local has_reference = {}
  for _, list in ipairs{elementwise.unary, elementwise.binary} do
    for _, row in ipairs(list) do has_reference[row.name] = true end
  end

  local function check_known(operation, row, dtype)
    local operands = {}
    for i = 1, #row - 1 do operands[i] = ty.full({67}, row[i], {dtype = dtype, device = device}) end
    local result, want = samples.function_of(operation)(table.unpack(operands)), {}
    for i = 1, 67 do want[i] = dtypes.cast(row[#row], dtype) end
    expect.values(result, want, {ulps = 8, atol = 4 * dtypes.ulp(1, dtype), label = dtype .. " of " .. row[1]})
  end

  for _, operation in ipairs(operations) do
    if operation.formula and not has_reference[operation.key] and operation.dtypes ~= "select" then
      it(operation.name .. " gives its known values", function()
        assert(operation.known, "declare some, or add it to spec/support/elementwise.lua")
        for _, row in ipairs(operation.known) do
          for _, dtype in ipairs(dtypes.floats) do check_known(operation, row, dtype) end
        end
      end)
    end
  end
end)

describe("an elementwise derivative", function()
  local function count_operations(f)
    local calls = 0
    for _, total in ipairs((ty.profile(f))) do calls = calls + total.calls end
    return calls
  end

  -- The pullback of a function that gives its input copies the gradient.
  local function check(text, f, inputs)
    for position = 1, #inputs do
      local result, pullback = ty.vjp(function(x)
        local operands = {table.unpack(inputs)}
        operands[position] = x
        return f(table.unpack(operands))
      end, inputs[position])
      local g = result:ones_like()
      assert.equal(1, count_operations(function() pullback(g) end), ("%s by operand %d"):format(text, position))
    end
  end

  it("is one kernel", function()
    for _, operation in ipairs(operations) do
      if operation.formula and type(operation.derivative) == "table" and operation.dtypes ~= "select" then
        local inputs = {}
        for i = 1, #operation.parameters do inputs[i] = ty.full({5}, 0.25 * i) end
        check(operation.name, samples.function_of(operation), inputs)
      end
    end
    for _, text in ipairs{"a ^ 2", "a ^ 3", "a ^ 0.3", "a:gelu{approximate = 'tanh'}", "a:clamp(0)",
      "ty.sub(1, a, {alpha = 2})"} do
      check(text, load("local ty = require 'tycho'; local a = ...; return " .. text), {ty.ones(5)})
    end
  end)
end)

describe("a mistake in a declaration is refused", function()
  local declare = require "tycho.ops.declare"

  local function refuses(fact, changes)
    local declaration = {
      "Scales.", parameters = "tensor: Tensor, other: Tensor", options = "factor: number = 2", c = "ty_scale",
      derivative = {tensor = function(g, factor) return g * factor end, other = "zero"},
      samples = {{"a:scale(b)", {2}, {2}}},
    }
    declare() "scale" (declaration)
    for field, value in pairs(changes) do declaration[field] = value or nil end
    expect.error(function() declare() "scale" (declaration) end, "scale: ", fact)
  end

  it("in its fields", function()
    refuses("no field 'paramters'", {paramters = "a"})
    refuses("no field 'domain'", {domain = {0, 1}})
    refuses("expected a boolean for 'out'", {out = "yes"})
    refuses("sentences", {"scales"})
    refuses("expected `lua`, or else", {c = false})
    refuses("needs samples", {samples = false})
    refuses("it has no 'x'", {saves_copy = "x"})
    refuses("needs `saves_copy`", {is_cheap = true})
    refuses("no boolean field 'read_values'", {samples = {{"a:scale(b)", {2}, {2}, read_values = true}}})
    refuses("expected one of any, numeric", {formula = "tensor", dtypes = "float"})
    refuses("`known` is empty", {formula = "tensor", known = {}})
  end)

  it("in its parameters", function()
    refuses("unknown type 'Tensr'", {parameters = "tensor: Tensr"})
    refuses("expected 'name: type'", {parameters = "tensor"})
    refuses("cannot have the default 'two'", {options = "factor: number = 'two'"})
    refuses("cannot have the default 'c'", {options = "factor: 'a'|'b' = 'c'"})
    refuses("needs a default", {options = "factor: number"})
    refuses("two parameters", {parameters = "tensor: Tensor, tensor: Tensor"})
    refuses("must take (tensor, other, factor)", {c = false, derivative = false, lua = function(other, tensor)
      return tensor, other
    end})
  end)

  it("in its derivative", function()
    refuses("asks for 'facter', but can have only factor, g, ",
      {derivative = {tensor = function(g, facter) return g * facter end, other = "zero"}})
    refuses("asks for 'g_other'", {derivative = {tensor = function(g_other) return g_other end, other = "zero"}})
    refuses("no derivative by 'other'", {derivative = {tensor = function(g) return g end}})
    refuses("no derivative by 'tensor'", {derivative = false})
    refuses("by 'x', which is no input", {derivative = {x = "zero", tensor = "zero", other = "zero"}})
    refuses("cannot have the derivative constant", {derivative = "constant"})
  end)

  it("or in its name", function()
    local op, declaration = declare(), {"Copies.", formula = "a", derivative = "zero"}
    op "copy" (declaration)
    expect.error(function() op "copy" (declaration) end, "declared twice")
    expect.error(function() op "signal.copy" (declaration) end, "no table 'signal'")
  end)
end)

describe("the traits of a dtype", function()
  it("agree with its values", function()
    for _, dtype in ipairs(dtypes.floats) do
      local traits = core.dtypes[dtype]
      local function rounded(value) return ty.tensor(value, {dtype = dtype}):item() end
      assert.same({true, ty.zeros{0, dtype = dtype}:element_size()}, {traits.is_float, traits.size})
      assert.same({traits.largest, math.huge}, {rounded(traits.largest),
        rounded(traits.largest * (1 + traits.epsilon))})
      assert.same({1 + traits.epsilon, 1}, {rounded(1 + traits.epsilon), rounded(1 + traits.epsilon / 2)})
    end
    assert.same({"float32", true, false}, {core.dtypes.bfloat16.math, core.dtypes.uint8.is_integer,
      core.dtypes.bool.is_integer})
  end)
end)
