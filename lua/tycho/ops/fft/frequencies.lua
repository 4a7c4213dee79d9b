-- The frequencies of a spectrum's bins, and their order.
local checks = require "tycho.checks"
local floats = require "tycho.ops.fft.floats"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

for _, row in ipairs{
  {"fftshift", "Moves frequency 0 to the middle of a spectrum."}, {"ifftshift", "Undoes fftshift."},
} do
  local name, about = table.unpack(row)
  local direction = name == "fftshift" and 1 or -1
  op("fft." .. name) {
    about,
    parameters = "tensor: Tensor, dim?: Integers", options = {"dim?: Integers -- By default all."},
    lua = function(tensor, dim)
      local dims, shifts = tools.as_list(dim), {}
      for i = 1, dim and 0 or tensor:dim() do dims[i] = i end
      for i, each in ipairs(dims) do shifts[i] = direction * (tensor:size(each) // 2) end
      return dims[1] and tensor:roll(shifts, dims) or tensor:clone()
    end,
    samples = {{"ty.fft.@(a), ty.fft.@(a, {dim = 2})", {2, 3}}},
  }
end

for _, row in ipairs{
  {"fftfreq", "Gives the frequency of each bin of fft: from 0 up, and then from the most negative one up."},
  {"rfftfreq", "Gives the frequency of each of the n // 2 + 1 bins of rfft."},
} do
  local name, about = table.unpack(row)
  op("fft." .. name) {
    about,
    parameters = "n: count, d: number = 1",
    options = floats.options "d: number = 1 -- The time from one sample to the next.",
    lua = function(n, d, dtype, device)
      checks.argument(n > 0, "at least 1", "n", n)
      local bins = floats.counting(name == "fftfreq" and n or n // 2 + 1, device)
      if name == "fftfreq" and n > 1 then bins:narrow(1, -(n // 2), n // 2):sub_(n) end
      return floats.rounded(bins:div_(n * d), dtype)
    end,
    samples = {{"ty.fft.@(5, {device = device}), ty.fft.@(4, {d = 0.1, device = device})"}},
  }
end

return op
