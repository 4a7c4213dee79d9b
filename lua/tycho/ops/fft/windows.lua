-- Windows, each a function of the position from -1 at one end to 1 at the other.
local checks = require "tycho.checks"
local floats = require "tycho.ops.fft.floats"
local op = require "tycho.ops.declare" ()

local PERIODIC = "periodic: boolean = true -- As for a spectrum: a symmetric window of n + 1 points, without its last."

-- Past this, the Bessel function overflows.
local LARGEST_BETA = 700

local function window(shape, n, periodic, dtype, device)
  local steps, points = periodic and n or n - 1, floats.counting(n, device)
  return floats.rounded(n > 1 and shape(points:mul_(2):sub_(steps):div_(steps)) or points:fill_(1), dtype)
end

local function sum_of_cosines(constant, first, second)
  return function(x)
    local sum = (x * math.pi):cos_():mul_(first)
    if second then sum:add_(x:mul_(2 * math.pi):cos_():mul_(second)) end
    return sum:add_(constant)
  end
end

-- I0(beta * sqrt(1 - x^2)) / I0(beta), by the power series of I0, whose terms are all positive.
local function kaiser(beta)
  local terms, total = {1}, 1
  repeat
    terms[#terms + 1] = terms[#terms] * (beta / (2 * #terms)) ^ 2
    total = total + terms[#terms]
  until terms[#terms] < total * 2 ^ -60
  return function(x)
    local squares, sum = 1 - x * x, x:zeros_like()
    for k = #terms, 1, -1 do sum:mul_(squares):add_(terms[k]) end
    return sum:div_(total)
  end
end

local function declare(name, about, options, body)
  for _, suffix in ipairs{"", "_window"} do
    op("fft." .. name .. suffix) {
      suffix == "" and about or ("The same as %s, by PyTorch's name."):format(name),
      parameters = "n: count", options = options, lua = body,
      samples = {{"ty.fft.@(8, {device = device}), ty.fft.@(5, {periodic = false, device = device})"}},
    }
  end
end

for _, row in ipairs{
  {"hann", "Makes a Hann window: a raised cosine that falls to 0.", sum_of_cosines(0.5, 0.5)},
  {"hamming", "Makes a Hamming window: a raised cosine that falls to 0.08.", sum_of_cosines(0.54, 0.46)},
  {"blackman", "Makes a Blackman window, whose side lobes are lower than Hann's.", sum_of_cosines(0.42, 0.5, 0.08)},
  {"bartlett", "Makes a triangular window that falls to 0.", function(x) return x:abs_():neg_():add_(1) end},
} do
  local name, about, shape = table.unpack(row)
  declare(name, about, floats.options(PERIODIC), function(n, periodic, dtype, device)
    return window(shape, n, periodic, dtype, device)
  end)
end

declare("kaiser", "Makes a Kaiser window.",
  floats.options(PERIODIC, "beta: magnitude = 12 -- Up to 700. The greater it is, the lower the side lobes."),
  function(n, periodic, beta, dtype, device)
    checks.argument(beta <= LARGEST_BETA, "at most " .. LARGEST_BETA, "beta", beta)
    return window(kaiser(beta), n, periodic, dtype, device)
  end)

return op
