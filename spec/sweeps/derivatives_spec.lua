-- The samples of every declared operation, against finite differences: to second order, and compiled too.
local ty = require "tycho"
local devices = require "spec.support.devices"
local samples = require "spec.support.samples"
local tools = require "tycho.ops.tools"

local uniform = samples.uniform

local STEP, TOLERANCE = 1e-6, 2e-6

-- One number that every float among the values counts in, and not linearly, with the same weights at each call.
local function summarised(values, seed)
  local total, generator = 0, ty.generator(seed)
  for _, value in ipairs(values) do
    if ty.is_tensor(value) and value:dtype() == "float64" then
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
  local inputs, run = samples.inputs(case.shapes, device), samples.compiled(case.text, device)
  -- An input counts by itself too, as an operation may have no float result.
  local function first(given) return summarised({given[1], run(given)}, 1) end
  check_gradient(first, inputs, "the first derivative")
  -- A card would spend minutes on compiling the kernels, and has the random programs for that.
  if not case.reads_values and not (devices.has_card and device ~= "cpu") then check_compiled(first, inputs) end
  check_gradient(function(given) return summarised(ty.grad(first)(given), 2) end, inputs, "the second derivative")
end

local function check_refusal(case, device)
  local run = samples.compiled(case.text, device)
  local differentiated = ty.grad(function(given) return given[1]:sum(), run(given) end)
  assert.error_matches(function() differentiated(samples.inputs(case.shapes, device)) end, "depends on the parameters")
end

devices.each("derivatives agree with finite differences", function(device)
  for _, operation in ipairs(samples.operations()) do
    local refuses = operation.derivative == "none" or operation.derivative == "reads"
    for _, case in ipairs(samples.cases_of(operation)) do
      if case.shapes[1] and not case.is_right_on_average and not (case.needs_gpu and device == "cpu") then
        it(case.text, function() ty.scope(refuses and check_refusal or check_case, case, device) end)
      end
    end
  end
end)

describe("the samples reach", function()
  local function called_by_gradients(operation)
    local called = {}
    for _, case in ipairs(samples.cases_of(operation)) do
      if case.shapes[1] and not case.needs_gpu then
        local run = samples.compiled(case.text, "cpu")
        local gradient = ty.grad(function(given) return summarised({given[1], run(given)}, 1) end)
        local inputs = samples.inputs(case.shapes, "cpu")
        debug.sethook(function() called[debug.getinfo(2, "f").func] = true end, "c")
        pcall(gradient, inputs)
        debug.sethook()
      end
    end
    return called
  end

  for _, operation in ipairs(samples.operations()) do
    if type(operation.derivative) == "table" and not operation.formula then
      it("each derivative of " .. operation.name, function()
        local called = called_by_gradients(operation)
        for input, derivative in pairs(operation.derivative) do
          local compute = type(derivative) == "table" and derivative.compute
          assert(not compute or compute == tools.same or called[compute], "no sample's input reaches " .. input)
        end
      end)
    end
  end
end)

devices.each("derivatives of writes through views", function(device)
  for _, row in ipairs{
    {"local y = a * 2; local row = y[1]; y:add_(b); row:mul_(3); y:t()[2]:sub_(c); return y, row", {2, 3}, {3}, {2}},
    {"local z = a:zeros_like(); local row = z[2]; z[{{}, {2, 3}}] = b; return row, z", {2, 3}, {2}},
    {"local y = a * 1; y:view(6):relu_(); return y:t() * 2", {2, 3}},
    {"local y = a * 1; y:t():add_(y); y[{{2, 3}}] = y[{{1, 2}}]; y[3]:fill_(0); return y", {3, 3}},
    {"local z = a:zeros_like(); ty.mul(b, c, {out = z[1]}); b:cumsum(1, {out = z[2]}); return z + a", {2, 3}, {3}, {3}},
    {"local y = a * 2; ty.matmul(a, b, {out = y}); b:floor{out = b:clone()}; return y", {2, 3}, {3, 3}},
    {"local z = a:zeros_like(); for i = 1, 3 do z[i] = a[i]:sin() + z[i > 1 and i - 1 or 3] end; return z", {3, 2}},
  } do
    it(row[1], function() ty.scope(check_case, {text = row[1], shapes = {table.unpack(row, 2)}}, device) end)
  end
end)
