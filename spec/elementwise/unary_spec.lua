local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local elementwise = require "spec.support.elementwise"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

-- Long enough for a whole vector of bytes, and odd, so that a tail follows.
local LENGTH = 131

local function cases(op, dtype)
  local inputs, results = {}, {}
  for _, x in ipairs(dtypes.samples(dtype)) do
    if not op.accepts or op.accepts(x) then
      inputs[#inputs + 1], results[#results + 1] = x, elementwise.result(op, dtype, x)
    end
  end
  local period = #inputs
  for i = period + 1, LENGTH do inputs[i], results[i] = inputs[i - period], results[i - period] end
  return inputs, results
end

local function call(f, x, options)
  if options then return f(x, options) end
  return f(x)
end

devices.each("unary operations", function(device, tensor)
  for _, op in ipairs(elementwise.unary) do
    local title = op.name .. (op.options and " by tanh" or "")

    it(title .. " matches the reference in each dtype, aligned or not", function()
      for _, dtype in ipairs(op.dtypes) do
        local inputs, results = cases(op, dtype)
        layouts.each_placement(dtype, device, function(make, label)
          expect.values(call(ty[op.name], make(inputs), op.options), results, elementwise.expectation(op, dtype, label))
        end)
      end
    end)

    it(title .. " works as a method, into out and in place", function()
      local dtype = elementwise.usual_dtype(op)
      local inputs, results = cases(op, dtype)
      local expectation = elementwise.expectation(op, dtype)
      local x = tensor(inputs, dtype)
      expect.values(call(x[op.name], x, op.options), results, expectation)

      local out = ty.zeros{LENGTH, dtype = expectation.dtype, device = device}
      assert.is_true(rawequal(out, ty[op.name](x, {out = out, approximate = op.options and op.options.approximate})))
      expect.values(out, results, expectation)
      expect.values(x, inputs)

      expectation.dtype = dtype
      assert.is_true(rawequal(x, call(x[op.name .. "_"], x, op.options)))
      expect.values(x, reference.map(results, function(value) return dtypes.cast(value, dtype) end), expectation)
    end)
  end

  it("rounds halves to even", function()
    expect.tensor(tensor{-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 8388609.0}:round(), {-2, -2, 0, 0, 2, 2, 8388609})
  end)

  it("keeps the sign of zero", function()
    expect.tensor(tensor{0.0, -0.0}:neg():reciprocal(), {-math.huge, math.huge})
    expect.tensor(tensor{0.0, -0.0}:abs():reciprocal(), {math.huge, math.huge})
  end)

  it("keeps tiny arguments of expm1 and log1p", function()
    expect.values(tensor({1e-20}, "float64"):expm1(), {1e-20}, {ulps = 4})
    expect.values(tensor({1e-20}, "float64"):log1p(), {1e-20}, {ulps = 4})
  end)

  it("saturates without making NaN", function()
    local x = tensor{-1000.0, 1000.0}
    expect.tensor(x:sigmoid(), {0, 1})
    expect.tensor(x:tanh(), {-1, 1})
    expect.tensor(x:silu(), {0, 1000})
    expect.tensor(x:gelu(), {0, 1000})
    expect.tensor(x:gelu{approximate = "tanh"}, {0, 1000})
  end)

  it("refuses dtypes and options that make no sense", function()
    expect.error(function() tensor{true}:neg() end, "neg", "bool")
    expect.error(function() tensor{1.5}:bitwise_not() end, "bitwise_not", "float32")
    expect.error(function() tensor{4}:sqrt_() end, "sqrt", "int64")
    expect.error(function() tensor{1.5}:gelu{approximate = "cubic"} end, "gelu", "cubic")
  end)
end)
