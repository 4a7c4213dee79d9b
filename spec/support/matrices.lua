-- For the specs of ty.linalg that hold in its real and its complex dtypes alike.
local ty = require "tycho"
local assert = require "luassert"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local matrices = {}

matrices.COMPLEX = {"complex64", "complex128"}
matrices.ALL = {"float32", "float64", "complex64", "complex128"}

-- Checks are computed on the host and in complex128, whatever is being checked.
function matrices.exact(t)
  return ty.is_tensor(t) and t:cpu():to("complex128") or ty.tensor(t, {dtype = "float64"}):to("complex128")
end

function matrices.adjoint(t) return t:transpose(-2, -1):conj() end
function matrices.identity(n) return ty.eye(n, {dtype = "float64"}) end

local function tools_for(device, dtype)
  local is_complex, is_narrow = dtype:find("complex"), dtype == "float32" or dtype == "complex64"
  local t = {
    device = device, dtype = dtype, epsilon = is_narrow and 2 ^ -23 or 2 ^ -52,
    real = is_narrow and "float32" or "float64", complex = is_narrow and "complex64" or "complex128",
  }

  function t.make(values)
    values = matrices.exact(values)
    return (is_complex and values or values:real()):to{device = device, dtype = dtype}
  end

  function t.random(...)
    local function part(...) return ty.rand{dtype = "float64", ...} * 2 - 1 end
    return t.make(ty.complex(part(...), part(...)))
  end

  ---Well conditioned, in either triangle too.
  function t.dominant(...)
    local a = t.random(...)
    return a / a:size(-1) + t.make(matrices.identity(a:size(-1)) * 2)
  end

  ---Within so many roundings of the largest element.
  function t.close(got, want, roundings)
    got, want = matrices.exact(got), matrices.exact(want)
    local distance, size = (got - want:expand(got:shape())):norm{p = math.huge}, want:norm{p = math.huge}
    assert.is_true(distance:item() <= (roundings or 200) * t.epsilon * size:item(),
      ("off by %g in %g, for shape %s"):format(distance:item(), size:item(), got:shape()))
  end

  function t.result(got, shape, own_dtype)
    expect.shape(got, shape)
    assert.are.same({own_dtype or dtype, device, true}, {got:dtype(), got:device(), got:is_contiguous()})
    return matrices.exact(got)
  end

  return t
end

function matrices.each(title, dtypes, body)
  for _, dtype in ipairs(dtypes) do
    devices.each(title .. " in " .. dtype, function(device) body(tools_for(device, dtype)) end)
  end
end

return matrices
