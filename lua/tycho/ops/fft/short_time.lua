-- The short-time Fourier transform and its inverse.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local fft, ty = core.fft, core.functions

local function options_with(...)
  return {
    "hop_length?: count -- The samples from one frame to the next; by default n_fft // 4.",
    "win_length?: count -- The length of the window, which is centred in the frame; by default n_fft.",
    "window?: Tensor -- By default all ones.",
    "center: boolean = true -- Frame t is centred on sample (t - 1) * hop_length + 1, rather than starting there.",
    "normalized: boolean = false -- Divides the spectra by the square root of n_fft.", ...,
  }
end

local function hop_of(n_fft, hop_length)
  checks.argument(n_fft > 0, "at least 1", "n_fft", n_fft)
  hop_length = hop_length or n_fft // 4
  checks.argument(hop_length > 0, "at least 1", "hop_length", hop_length)
  return hop_length
end

-- The window of a whole frame.
local function frame_window(n_fft, win_length, window, like)
  win_length = win_length or n_fft
  checks.argument(win_length > 0 and win_length <= n_fft, "1 to " .. n_fft, "win_length", win_length)
  window = window or ty.ones(win_length, {dtype = tools.traits(like).real, device = like:device()})
  if window:dim() ~= 1 or #window ~= win_length then
    tools.refuse_shape(("a window of %d elements, as 'win_length' or else n_fft says"):format(win_length), window)
  end
  local before = (n_fft - win_length) // 2
  return win_length < n_fft and window:pad{before, n_fft - win_length - before} or window
end

local function promoted(tensor)
  return tools.traits(tensor).is_complex and tensor or tools.widened(tensor:to(tools.float_dtype(tensor)))
end

op "fft.stft" {
  "Gives the spectra of overlapping frames along the last dimension, as {..., frequencies, frames}.",
  "That is a transposed view, in which each spectrum lies together.",
  parameters = "signal: Tensor, n_fft: count",
  options = options_with(
    "pad_mode: 'constant'|'reflect'|'replicate'|'circular' = 'reflect' -- How `center` extends the signal.",
    "onesided?: boolean -- Leaves out the negative frequencies; by default if the signal and the window are real.",
    "return_complex: boolean = true -- Otherwise each number is a pair of reals, along a further dimension."),
  lua = function(signal, n_fft, hop_length, win_length, window, center, normalized, pad_mode, onesided, return_complex)
    hop_length = hop_of(n_fft, hop_length)
    local margin = center and n_fft // 2 or 0
    local least = math.max(n_fft - 2 * margin, ({reflect = margin + 1, circular = margin})[pad_mode] or 1)
    if signal:dim() == 0 or signal:size(-1) < least then
      tools.refuse_shape(("a last dimension of at least %d"):format(least), signal)
    end
    signal = promoted(signal)
    local frames = (center and signal:pad({margin, margin}, {mode = pad_mode}) or signal):unfold(-1, n_fft, hop_length)
    if window or win_length then frames = frames * frame_window(n_fft, win_length, window, signal) end
    local is_complex = tools.traits(frames).is_complex
    if onesided and is_complex then checks.refuse("a complex signal or window has no one-sided spectrum") end
    local transform = (is_complex or onesided == false) and fft.fft or fft.rfft
    local spectra = tools.transposed(transform(frames, {norm = normalized and "ortho" or "backward"}))
    return return_complex and spectra or spectra:view_as_real()
  end,
  samples = {
    {"ty.fft.stft(a, 8, {window = b, return_complex = false}):narrow(2, 1, 5)", {2, 12}, {8}},
    {"ty.fft.stft(a, 5, {hop_length = 3, center = false, onesided = false, normalized = true}):view_as_real()", {12}},
  },
}

-- ---- The inverse ----

-- Adds up frames {batch, count, length}, each `hop` later than the one before. They are cut into blocks of `hop`, and
-- block j of frame i belongs at i + j. Padding the rows and reading them one block shorter shifts each by one more.
local function overlapped(frames, hop)
  local batch, count, length = table.unpack(frames:shape())
  local across = -(-length // hop)
  local blocks = (length % hop == 0 and frames or frames:pad{0, -length % hop}):reshape(batch, count, across, hop)
  local rows, sums = math.min(count, across), count + across - 1
  local padded = (rows == count and blocks or blocks:transpose(2, 3)):pad{0, 0, 0, rows}
  local shifted = padded:flatten(2):narrow(2, 1, rows * sums * hop):reshape(batch, rows, sums * hop)
  return shifted:sum(2)
end

op "internal.check_envelope" {
  "Refuses a sum of squared windows that is nearly 0 somewhere.",
  parameters = "envelope: Tensor", results = {}, c = "ty_check_envelope", derivative = "zero",
}

op "fft.istft" {
  "Gives the signal whose stft is closest to spectra {..., frequencies, frames}. Pass it the same options.",
  "It refuses windows that leave a sample uncovered.",
  parameters = "spectra: Tensor, n_fft: count",
  options = options_with(
    "onesided?: boolean -- By default if there are not n_fft frequencies.",
    "length?: count -- Cuts the signal or pads it with zeros. Without it, samples past the last whole hop are lost.",
    "return_complex: boolean = false -- Keeps the imaginary part, which needs spectra that are not one-sided."),
  lua = function(spectra, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex)
    hop_length = hop_of(n_fft, hop_length)
    if not spectra:is_complex() then
      checks.refuse("expected complex numbers, got %s; view_as_complex makes them of pairs", spectra:dtype())
    end
    if onesided == nil then onesided = spectra:dim() < 2 or spectra:size(-2) ~= n_fft end
    local bins = onesided and n_fft // 2 + 1 or n_fft
    if spectra:dim() < 2 or spectra:size(-2) ~= bins or spectra:size(-1) == 0 then
      tools.refuse_shape(("%d frequencies by some frames"):format(bins), spectra)
    end
    if return_complex and onesided then checks.refuse("one-sided spectra have no complex signal") end
    window = promoted(frame_window(n_fft, win_length, window, spectra))
    if tools.traits(window).is_complex then checks.refuse("expected a real window, got %s", window:dtype()) end
    checks.argument(hop_length <= (win_length or n_fft), "at most the window's length", "hop_length", hop_length)

    local count, margin, shape = spectra:size(-1), center and n_fft // 2 or 0, {table.unpack(spectra:shape())}
    local covered = n_fft + hop_length * (count - 1) - margin
    length = length or covered - margin
    shape[#shape - 1], shape[#shape] = length, nil
    local kept = math.min(length, covered)
    local inverse = return_complex and fft.ifft or fft.irfft
    local frames = inverse(tools.transposed(spectra), {n = n_fft, norm = normalized and "ortho" or "backward"}) * window
    local function added_up(each) return overlapped(each, hop_length):narrow(2, margin + 1, kept) end
    local envelope = added_up((window * window):expand(1, count, n_fft))
    if kept > 0 then core.internal.check_envelope(envelope) end
    local signal = added_up(frames:view(frames:numel() // (count * n_fft), count, n_fft)) / envelope
    return (kept < length and signal:pad{0, length - kept} or signal):view(shape)
  end,
  samples = {
    {"ty.fft.istft(ty.complex(a, b), 8, {window = c + 2})", {2, 5, 3}, {2, 5, 3}, {8}},
    {"ty.fft.istft(ty.complex(a, b), 5, {hop_length = 2, center = false, length = 12})", {5, 3}, {5, 3}},
  },
}

return op
