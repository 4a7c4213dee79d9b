-- For the specs of ty.nn, which hold each device and dtype against a definition in float64 on the CPU.
local ty = require "tycho"

local layers = {}

local TOLERANCES = {float64 = 1e-11, float32 = 2e-5, float16 = 3e-3, bfloat16 = 2e-2}
local seed = 0

function layers.random(shape, dtype, device)
  seed = seed + 1
  return ty.randn(shape, {generator = ty.generator(seed)}):to{dtype = dtype, device = device}
end

function layers.exact(tensor)
  return tensor and tensor:to{device = "cpu", dtype = tensor:dtype():find("float") and "float64" or nil}
end

-- To within the rounding of the largest element.
function layers.expect_close(got, want, dtype)
  assert(got:dtype() == dtype and got:shape() == want:shape(), "the dtype or the shape is wrong")
  local largest = want:numel() > 0 and want:abs():max():item() or 0
  ty.assert_close(layers.exact(got), want, {rtol = 0, atol = TOLERANCES[dtype] * math.max(largest, 0.1)})
end

local function gradients_of(f, inputs, weights)
  return ty.grad(function(given) return (f(table.unpack(given)) * weights):sum() end)(inputs)
end

-- Compares the results of `f` and `definition`, and their gradients by each input.
function layers.expect_same(f, definition, ...)
  local inputs, exact_inputs = {...}, {}
  for i, input in ipairs(inputs) do exact_inputs[i] = layers.exact(input) end
  local got, dtype = f(...), inputs[1]:dtype()
  layers.expect_close(got, definition(table.unpack(exact_inputs)), dtype)
  local weights = layers.random(got:shape(), dtype, got:device())
  local wanted = gradients_of(definition, exact_inputs, layers.exact(weights))
  for i, gradient in ipairs(gradients_of(f, inputs, weights)) do layers.expect_close(gradient, wanted[i], dtype) end
end

-- How much more memory than before was in use, at the most, during a call.
function layers.peak_bytes(device, f, ...)
  collectgarbage()
  local arena = ty.allocator(device)
  local before = arena:stats().in_use
  arena:reset_peak()
  f(...)
  return arena:stats().peak_in_use - before
end

return layers
