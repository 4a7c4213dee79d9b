-- Discrete Fourier transforms, along one dimension, two or any number.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local fft = core.fft

local NORM = "norm: 'backward'|'ortho'|'forward' = 'backward' -- Which direction is divided by the number of points. "
  .. 'With "ortho" both are, by its square root.'
local OPPOSITE_NORM = {backward = "forward", ortho = "ortho", forward = "backward"}

-- ---- Derivatives ----

-- The dimensions that a call transformed, and the lengths of its signal along them.
local function axes_of(count, n, dim, signal_shape)
  local dims, lengths = tools.as_list(dim), {}
  n = tools.as_list(n)
  if not dim then
    count = count or n[1] and #n or #signal_shape
    for i = 1, count do dims[i] = i - count - 1 end
  end
  for i, each in ipairs(dims) do
    lengths[i] = n[i] and n[i] ~= -1 and n[i] or signal_shape[tools.resolved(each, signal_shape)]
  end
  return dims, lengths
end

-- Undoes the cutting and padding of the input.
local function fitted(g, shape)
  local margins, differs = {}, false
  for dim = #shape, 1, -1 do
    table.insert(margins, 0)
    table.insert(margins, shape[dim] - g:size(dim))
    differs = differs or shape[dim] ~= g:size(dim)
  end
  return differs and g:pad(margins) or g
end

-- Multiplies those bins of a half spectrum that stand for their mirror images too.
local function with_pairs_times(factor, spectrum, dim, length)
  local options = {dtype = tools.traits(spectrum).real, device = spectrum:device()}
  local weights = core.functions.ones(spectrum:size(dim), options)
  if length > 2 then weights:narrow(1, 2, (length - 1) // 2):fill_(factor) end
  for _ = tools.resolved(dim, spectrum:shape()) + 1, spectrum:dim() do weights = weights:unsqueeze(-1) end
  return spectrum * weights
end

-- The adjoint of each transform is its inverse, with the same scale.
local ADJOINTS = {
  fft = function(g, options) return fft.ifftn(g, options) end,
  ifft = function(g, options) return fft.fftn(g, options) end,
  rfft = function(g, options, dim, length) return fft.irfftn(with_pairs_times(0.5, g, dim, length), options) end,
  irfft = function(g, options, dim, length) return with_pairs_times(2, fft.rfftn(g, options), dim, length) end,
}

local function gradient(name, count, g, n, dim, norm, input_shape)
  local dims, lengths = axes_of(count, n, dim, name == "rfft" and input_shape or g:shape())
  local options = {n = lengths, dim = dims, norm = OPPOSITE_NORM[norm]}
  return fitted(ADJOINTS[name](g, options, dims[#dims], lengths[#dims]), input_shape)
end

-- ---- The transforms ----

local LENGTH = "The length of the signal. The input is cut or padded with zeros to fit."
local EVEN = " By default the last is 2 * (bins - 1), so give it if it is odd."

local function options_of_one(name)
  local about = name:find("^irfft") and LENGTH .. EVEN:gsub("the last", "it") or LENGTH
  return {"n?: count -- " .. about, "dim: integer = -1", NORM}
end

local function options_of_several(name, count)
  return {
    "n?: Integers -- The signal's length along each dimension, where -1 keeps one." .. (name == "irfft" and EVEN or ""),
    "s?: Integers -- NumPy's name for `n`.",
    "dim?: Integers -- By default " .. (count and "the last two." or "all, or as many of the last as `n` has."), NORM,
  }
end

for _, row in ipairs{
  {"fft", "Gives the discrete Fourier transform along %s.", "ty.complex(a, b)"},
  {"ifft", "Gives the inverse Fourier transform along %s.", "ty.complex(a, b)"},
  {"rfft", "Gives the Fourier transform of reals along %s, with only the first n // 2 + 1 bins of the last.", "a + b"},
  {"irfft", "Gives the reals that have a half spectrum, along %s.", "ty.complex(a, b)"},
} do
  local name, about, input = table.unpack(row)
  local kind = "TY_" .. name:upper()
  local function sample(options)
    local call = ("ty.fft.@(%s, %s)"):format(input, options)
    return {name == "irfft" and call or call .. ":view_as_real()", {2, 3, 4}, {2, 3, 4}}
  end

  op("fft." .. name) {
    (about:format("a dimension"):gsub(" of the last", "")),
    parameters = "tensor: Tensor", options = options_of_one(name),
    c = ("ty_fft(%s, tensor, &dim, has_n ? &n : NULL, 1, norm, result)"):format(kind),
    derivative = {tensor = function(g, n, dim, norm, input_shape)
      return gradient(name, 1, g, n, dim, norm, input_shape)
    end},
    samples = {sample "{}", sample "{n = 5, dim = 2, norm = 'ortho'}"},
  }

  for _, suffix in ipairs{"2", "n"} do
    local count = math.tointeger(suffix)
    op("fft." .. name .. suffix) {
      about:format(count and "two dimensions" or "several dimensions"),
      parameters = "tensor: Tensor", options = options_of_several(name, count),
      c = ("fft_over(%s, tensor, has_n ? &n : NULL, has_s ? &s : NULL, has_dim ? &dim : NULL, %d, norm, result)")
        :format(kind, count or 0),
      derivative = {tensor = function(g, n, s, dim, norm, input_shape)
        return gradient(name, count, g, n or s, dim, norm, input_shape)
      end},
      samples = {sample(count and "{}" or "{n = {3, 3}, dim = {3, 1}, norm = 'forward'}")},
    }
  end
end

op "fft.hfft" {
  "Gives the real spectrum of a Hermitian signal, from the first half of that.",
  parameters = "tensor: Tensor", options = options_of_one("irfft"),
  lua = function(tensor, n, dim, norm)
    return fft.irfft(tools.conj(tensor), {n = n, dim = dim, norm = OPPOSITE_NORM[norm]})
  end,
  samples = {{"ty.fft.hfft(ty.complex(a, b))", {2, 4}, {2, 4}}},
}

op "fft.ihfft" {
  "Gives the first half of the Hermitian signal that has a real spectrum.",
  parameters = "tensor: Tensor", options = options_of_one("rfft"),
  lua = function(tensor, n, dim, norm)
    return fft.rfft(tensor, {n = n, dim = dim, norm = OPPOSITE_NORM[norm]}):conj()
  end,
  samples = {{"ty.fft.ihfft(a):view_as_real()", {2, 4}}},
}

return op
