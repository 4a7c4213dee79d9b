local ty = require "tycho"
local cases = require "spec.support.gradient_cases"
local derivatives = require "tycho.derivatives"
local devices = require "spec.support.devices"

local STEP, TOLERANCE = 1e-6, 2e-6

local function compiled(text, device)
  local scope = setmetatable({ty = ty, device = device, on_gpu = device ~= "cpu"}, {__index = _G})
  function scope.int(values) return ty.tensor(values, {device = device}) end
  function scope.regular(a) return a + ty.eye(a:size(-1), {device = device}) * 4 end
  function scope.symmetric(a) return a + a:transpose(-2, -1) end
  local head = "local a, b, c, d = table.unpack((...)); "
  return load(head .. "return " .. text, text, "t", scope) or assert(load(head .. text, text, "t", scope))
end

local function uniform(shape, device, generator)
  return ty.rand(shape, {dtype = "float64", device = device, generator = generator}) * 2 - 1
end

-- One number that every float among the values counts in, and not linearly, with the same weights at each call.
local function summarised(values, seed)
  local total, generator = 0, ty.generator(seed)
  for _, value in ipairs(values) do
    if value:dtype() == "float64" then
      local weights = uniform(value:shape(), value:device(), generator)
      total = total + (weights * ((value + weights) ^ 2 + 1):sqrt()):sum():cpu()
    end
  end
  return total
end

local function moved(inputs, position, by)
  local copy = {table.unpack(inputs)}
  copy[position] = inputs[position] + by
  return copy
end

local function check_gradient(f, inputs, label)
  local gradients = ty.grad(f)(inputs)
  for position, input in ipairs(inputs) do
    local gradient, direction = gradients[position], uniform(input:shape(), input:device(), ty.generator(position))
    assert.equal(input:shape(), gradient:shape())
    assert.same({input:dtype(), input:device()}, {gradient:dtype(), gradient:device()})
    local rise = f(moved(inputs, position, direction * STEP)) - f(moved(inputs, position, direction * -STEP))
    local want, got = rise:item() / (2 * STEP), (gradient * direction):sum():item()
    assert.near(want, got, TOLERANCE * math.max(1, math.abs(want)), ("%s by input %d"):format(label, position))
  end
end

local function check_compiled(f, inputs)
  local differentiated = ty.compile(ty.value_and_grad(f))
  local want, want_gradients = ty.value_and_grad(f)(inputs)
  for _ = 1, 2 do
    local got, gradients = differentiated(inputs)
    ty.assert_close(got, want)
    for position, gradient in ipairs(gradients) do ty.assert_close(gradient, want_gradients[position]) end
  end
end

local function check_case(case, device)
  local inputs, generator, run = {}, ty.generator(7), compiled(case.text, device)
  for position, shape in ipairs(case.shapes) do inputs[position] = uniform(shape, device, generator) end
  local function first(given) return summarised({run(given)}, 1) end
  check_gradient(first, inputs, "the first derivative")
  -- A card would spend minutes on compiling the kernels, and has the random programs for that.
  local has_fixed_shapes = not case.text:find("a:gt(0)]", 1, true) and not case.text:find("bincount")
  if has_fixed_shapes and not (devices.has_card and device ~= "cpu") then check_compiled(first, inputs) end
  if case.first_order_only then return end
  check_gradient(function(given) return summarised(ty.grad(first)(given), 2) end, inputs, "the second derivative")
end

devices.each("derivatives agree with finite differences", function(device)
  for _, case in ipairs(cases) do
    it(case.text, function() ty.scope(check_case, case, device) end)
  end
end)

describe("every public function", function()
  local accounted_for = {}
  for _, case in ipairs(cases) do
    for name in case.text:gmatch("[.:]([%w_]+)[({]") do accounted_for[name] = true end
  end
  for name in cases.without_derivative:gmatch("%S+") do accounted_for[name] = true end

  local function is_accounted_for(name)
    return accounted_for[name] or derivatives[name] == "constant" or derivatives[name] == "read"
  end

  it("has its derivative checked, or is declared to have none", function()
    local missing = {}
    for _, functions in ipairs{ty, ty.blas, ty.linalg, ty.nn} do
      for name, value in pairs(functions) do
        local twin = name:match("(.*)_$")
        local is_known = is_accounted_for(name) or twin and is_accounted_for(twin)
        if type(value) == "function" and not is_known then missing[#missing + 1] = name end
      end
    end
    assert.same({}, missing)
  end)
end)
