-- Every declared operation on complex numbers. Each either refuses them in words, or takes them: then it agrees with
-- its real form on the real axis, with finite differences to second order, and with itself when compiled.
local ty = require "tycho"
local complex = require "spec.support.complex"
local devices = require "spec.support.devices"
local samples = require "spec.support.samples"

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

-- All the samples of these must run. Other samples may compare or round on their way to an operation that takes them.
local TAKE_COMPLEX = set_of [[
  abs acos acosh add angle asin asinh atan atanh cat clone conj contiguous copy_ cos cosh cov cumprod cumsum diag diff
  eq exp exp2 expm1 flip gather index_add index_copy index_select isclose isfinite isinf isnan lerp log log10 log1p log2
  mean ne neg norm pad pow prod reciprocal reshape roll rsqrt scatter scatter_add sigmoid sign sin sinh sqrt stack std
  sub sum tan tanh tile trace tril triu var
]]

local NO_MEANING = set_of [[
  argmax argmin argsort atan2 ceil clamp conv2d cummax cummin erf floor floor_divide fmod ge gelu gt hypot layer_norm le
  log_softmax lt max max_pool2d maximum median min minimum mse_loss relu remainder round softmax sort topk trunc
]]

local function is_refusal(message)
  return message:find("complex") or message:find("imaginary")
end

-- Gives the results, or nothing after a refusal.
local function attempt(run, ...)
  local results = table.pack(pcall(run, ...))
  if results[1] then return {table.unpack(results, 2, results.n)} end
  assert(is_refusal(tostring(results[2])), results[2])
end

local function complex_inputs(case, device, imaginary_scale)
  local inputs, generator = samples.inputs(case.shapes, device), ty.generator(11)
  for position, input in ipairs(inputs) do
    inputs[position] = ty.complex(input, samples.uniform(input:shape(), device, generator) * imaginary_scale)
  end
  return inputs
end

-- The vectors of a factorisation are settled only up to a phase, and a transform of reals may keep only one side.
local function check_real_axis(operation, case, run, device)
  local got = attempt(run, complex_inputs(case, device, 0))
  if not got or operation.namespace == "linalg" or operation.derivative == "zero" then return end
  for i, want in ipairs{run(samples.inputs(case.shapes, device))} do
    local is_alike = ty.is_tensor(want) and (operation.namespace ~= "fft" or want:shape() == got[i]:shape())
    if is_alike and not want:isnan():any() then ty.assert_close(got[i], want) end
  end
end

local function check_case(operation, case, device, compiles)
  local run, inputs = samples.compiled(case.text, device), complex_inputs(case, device, 0.5)
  local is_taken = attempt(run, inputs)
  assert(is_taken or not TAKE_COMPLEX[operation.key] or operation.namespace == "linalg", "it refuses complex numbers")
  assert(not (is_taken and NO_MEANING[operation.key]), "it takes complex numbers")
  if not is_taken or operation.derivative == "reads" or operation.derivative == "none" then return end
  check_real_axis(operation, case, run, device)
  complex.check_derivatives(run, inputs, compiles and not case.reads_values)
end

local function with_option(arguments, name, value)
  local copy, last = table.move(arguments, 1, arguments.n, 1, {}), arguments[arguments.n]
  local has_options = type(last) == "table" and #last == 0
  local position, options = arguments.n + (has_options and 0 or 1), {}
  for key, given in pairs(has_options and last or {}) do options[key] = given end
  options[name] = value
  copy[position] = options
  return table.unpack(copy, 1, position)
end

-- Real operands give the same numbers in a complex result.
local function check_complex_result(operation, case, device)
  local f, inputs = samples.function_of(operation), samples.inputs(case.shapes, device)
  local arguments = samples.first_call(operation, case, inputs, device)
  local want = f(table.unpack(arguments, 1, arguments.n))
  if not ty.is_tensor(want) then return end
  local has_values = not operation.key:find("^empty") and not operation.positions.generator
    and operation.key ~= "from_bytes"
  for _, dtype in ipairs{"complex64", "complex128"} do
    for name, value in pairs{
      out = operation.out and want:ones_like{dtype = dtype} or nil, dtype = operation.positions.dtype and dtype,
    } do
      local got = attempt(f, with_option(arguments, name, value))
      if got then assert.equal(dtype, got[1]:dtype()) end
      if got and has_values then ty.assert_close(got[1], want, {rtol = 1e-5, atol = 1e-5, equal_nan = true}) end
    end
  end
end

devices.each("complex numbers are taken or refused", function(device)
  for _, operation in ipairs(samples.operations()) do
    for position, case in ipairs(samples.cases_of(operation)) do
      -- The derivatives are the same Lua on a GPU, so one sample will do there.
      local can_run = device == "cpu" and not case.needs_gpu or device ~= "cpu" and position == 1
      if can_run and case.shapes[1] then
        local compiles = device == "cpu" and position == 1
        it("by " .. case.text, function() ty.scope(check_case, operation, case, device, compiles) end)
      end
      if can_run and position == 1 and (operation.out or operation.positions.dtype) then
        it("as the result of " .. operation.name, function()
          ty.scope(check_complex_result, operation, case, device)
        end)
      end
    end
  end
end)
