-- Complex tensors for the specs, and their gradients against finite differences.
local ty = require "tycho"
local expect = require "spec.support.expect"
local samples = require "spec.support.samples"

local complex = {dtypes = {"complex64", "complex128"}}

---`pairs` is nested lists, whose innermost have a real and an imaginary part.
function complex.tensor(pairs, dtype, device)
  return ty.tensor(pairs, {dtype = dtype == "complex64" and "float32" or "float64", device = device}):view_as_complex()
end

---The same for what is expected, to within a few roundings of 1 unless it is `exact`.
function complex.expect(got, pairs, exact)
  local parts = got:view_as_real()
  local want = ty.tensor(pairs, {dtype = parts:dtype()})
  expect.values(parts, want:flatten():totable(), {
    shape = want:shape(), ulps = not exact and 8 or 0, atol = exact and 0 or got:element_size() == 8 and 1e-6 or 2e-15,
  })
end

-- ---- Gradients ----

local STEP, TOLERANCE = 1e-6, 4e-6

local function uniform_like(tensor, generator)
  local function draw() return samples.uniform(tensor:shape(), tensor:device(), generator) end
  return tensor:is_complex() and ty.complex(draw(), draw()) or draw()
end

-- One real number that both parts of each value count in, and not linearly.
local function summarised(values, seed)
  local total, generator = 0, ty.generator(seed)
  for _, value in ipairs(values) do
    if ty.is_tensor(value) and (value:dtype() == "float64" or value:dtype() == "complex128") then
      local parts = value:is_complex() and value:view_as_real() or value
      local weights = uniform_like(parts, generator)
      total = total + (weights * ((parts + weights) ^ 2 + 1):sqrt()):sum():cpu()
    end
  end
  return total
end

local function check_gradient(f, inputs, label)
  local gradients = ty.grad(f)(inputs)
  for position, input in ipairs(inputs) do
    local gradient, direction = gradients[position], uniform_like(input, ty.generator(position))
    local function at(step)
      local moved = {table.unpack(inputs)}
      moved[position] = input + direction * step
      return f(moved):item()
    end
    assert(gradient:shape() == input:shape() and gradient:dtype() == input:dtype(), "the gradient is unlike its input")
    local want, got = (at(STEP) - at(-STEP)) / (2 * STEP), (gradient:conj() * direction):real():sum():item()
    assert(math.abs(want - got) <= TOLERANCE * math.max(1, math.abs(want)),
      ("%s by input %d is %s, expected %s"):format(label, position, got, want))
  end
end

---`run` takes the list of inputs, which are float64 or complex128.
function complex.check_derivatives(run, inputs, compiles)
  local function first(given) return summarised({given[1], run(given)}, 1) end
  check_gradient(first, inputs, "the first derivative")
  check_gradient(function(given) return summarised(ty.grad(first)(given), 2) end, inputs, "the second derivative")
  if not compiles then return end
  local want, want_gradients = ty.value_and_grad(first)(inputs)
  local got, gradients = ty.compile(ty.value_and_grad(first))(inputs)
  ty.assert_close(got, want)
  for position, gradient in ipairs(gradients) do ty.assert_close(gradient, want_gradients[position]) end
end

return complex
